//! Executes one wave for a while.

use crate::dispatch::Launch;
use crate::{Reason, Watcher, Wave};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    Idle,
    Working,
}

pub struct Machine<'a>(&'a Launch<'a>);

impl<'a> Machine<'a> {
    pub fn new(launch: &'a Launch, _: Option<Watcher<'a>>, _: bool) -> Self {
        Machine(launch)
    }
    pub fn executed(&self) -> u64 {
        0
    }
    pub fn profile(&self) -> Vec<(u64, u64)> {
        Vec::new()
    }
    pub fn turn(&mut self, _: &mut Wave, _: &mut [u8]) -> Result<Pace, Reason> {
        Err(Reason::Unimplemented("any instruction".into()))
    }
}
