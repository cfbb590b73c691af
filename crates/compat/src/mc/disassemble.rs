//! `mc --disassemble`.

use super::Settings;
use crate::Streams;
use crate::tool::{Status, Stop};

pub(super) fn run(_: &Settings, _: &[u8], _: &str, _: &mut Streams<'_>) -> Result<Status, Stop> {
    Err(Stop::fatal("--disassemble is not implemented"))
}
