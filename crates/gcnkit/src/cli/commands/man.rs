//! `gcnkit man`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Command;
use clap_mangen::Man;

use crate::cli::console::{Console, Status};
use crate::cli::outline;

/// Print a manual page, or write them all to a folder
#[derive(clap::Args)]
#[command(after_help = "Example: gcnkit man kernels | man -l -")]
pub struct Args {
    /// The command to describe [default: gcnkit itself]
    command: Option<String>,
    /// Write every page to this folder, such as ~/.local/share/man/man1
    #[arg(short, long, value_name = "DIR", conflicts_with = "command")]
    output: Option<PathBuf>,
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let mut cli = outline::whole();
    cli.build();
    let listed = || cli.get_subcommands().filter(|command| !command.is_hide_set());
    match (args.output, args.command) {
        (Some(folder), _) => write_all(listed().chain([&cli]), &folder)
            .with_context(|| folder.display().to_string())?,
        (None, Some(name)) => {
            let command = listed().find(|command| command.get_name() == name);
            let unknown = || format!("there is no command `{name}`; `gcnkit --help` lists them");
            page(command.with_context(unknown)?).render(&mut console.out)?;
        }
        (None, None) => page(&cli).render(&mut console.out)?,
    }
    Ok(Status::Fine)
}

fn page(command: &Command) -> Man {
    Man::new(command.clone()).source(concat!("gcnkit ", env!("CARGO_PKG_VERSION")))
}

fn write_all<'a>(commands: impl Iterator<Item = &'a Command>, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for page in commands.map(page) {
        let mut text = Vec::new();
        page.render(&mut text)?;
        gcnkit::output::write_file(&folder.join(page.get_filename()), &text)?;
    }
    Ok(())
}
