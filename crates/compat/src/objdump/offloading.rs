//! `--offloading`.

use super::options::Options;
use crate::tool::{Status, Stop, Streams};

pub fn run(_: &Options, _: &mut Streams) -> Result<Status, Stop> {
    Err(Stop::fatal("--offloading is not implemented"))
}
