//! Not implemented yet.

use anyhow::{Result, bail};

use crate::cli::console::{Console, Status};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &mut Console) -> Result<Status> {
    bail!("this command is not implemented")
}
