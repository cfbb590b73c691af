//! `gcnkit man`.

use anyhow::{Result, bail};

use crate::cli::console::{Console, Status};

/// Not implemented
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

pub fn run(_: Args, _: &mut Console) -> Result<Status> {
    bail!("`man` is not implemented")
}
