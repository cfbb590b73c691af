//! `gcnkit completions`.

use anyhow::Result;
use clap_complete::{Generator, Shell};

use crate::cli::console::{Console, Status};
use crate::cli::outline;

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example: source <(gcnkit completions bash)")]
pub struct Args {
    /// The shell that will read it
    shell: Shell,
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let mut cli = outline::whole().bin_name("gcnkit");
    cli.build();
    args.shell.try_generate(&cli, &mut console.out)?;
    Ok(Status::Fine)
}
