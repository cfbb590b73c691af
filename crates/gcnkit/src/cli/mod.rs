//! From arguments to a command, and from its outcome to an exit status.

mod commands;
mod console;
mod outline;
mod progress;
mod scan;
mod select;
mod table;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use clap::{CommandFactory, FromArgMatches, Parser};
use gcnkit::compat::{self, Streams, Tool};

use console::{Console, Status};

/// Inspects, disassembles, assembles and links AMD GPU binaries, and reads their debug information.
#[derive(Parser)]
#[command(name = "gcnkit", version, max_term_width = 100, arg_required_else_help = true)]
#[command(
    override_usage = "gcnkit FILE...            an overview\n       gcnkit COMMAND [OPTIONS]"
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Runs a command line, the program's name first, on the standard streams. Returns its exit status.
pub fn run(arguments: Vec<OsString>) -> u8 {
    run_on(arguments, Console::standard())
}

/// Runs `gcnkit ARGUMENTS` for its exit status, and throws away what it prints.
///
/// ```
/// let arguments = ["check", "../../examples/libdemo.so", "--gpu", "MI300X"];
/// assert_eq!(gcnkit::cli::run_silently(arguments), 0);
/// ```
pub fn run_silently(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let arguments = std::iter::once("gcnkit".into()).chain(arguments.into_iter().map(Into::into));
    run_on(arguments.collect(), Console::silent())
}

fn run_on(arguments: Vec<OsString>, mut console: Console) -> u8 {
    let (outcome, on_error) = match drop_in(&arguments) {
        Some((tool, arguments)) => (run_drop_in(tool, arguments, &mut console), Status::Finding),
        None => (run_native(arguments, &mut console), Status::Trouble),
    };
    outcome.unwrap_or_else(|error| {
        // An error of a file has been given that file's name on its way here.
        match error.chain().next().and_then(|cause| cause.downcast_ref::<io::Error>()) {
            Some(cause) if cause.kind() == io::ErrorKind::BrokenPipe => return Status::Fine as u8,
            Some(cause) => console.error(format_args!("a standard stream: {cause}")),
            None => console.error(format_args!("{error:#}")),
        }
        on_error as u8
    })
}

/// The drop-in that the program's own name or its first argument selects, with its arguments.
fn drop_in(arguments: &[OsString]) -> Option<(&'static Tool, &[OsString])> {
    let (program, rest) = arguments.split_first()?;
    if let Some(tool) =
        Path::new(program).file_name().and_then(|name| Tool::by_link(name.to_str()?))
    {
        return Some((tool, rest));
    }
    let (command, rest) = rest.split_first()?;
    Some((Tool::by_name(command.to_str()?)?, rest))
}

fn run_drop_in(tool: &Tool, arguments: &[OsString], console: &mut Console) -> anyhow::Result<u8> {
    // Not locked, since a drop-in may also open `-` as a file.
    let stdin = &mut io::BufReader::new(io::stdin());
    let mut streams = Streams { stdin, out: &mut console.out, err: &mut console.err };
    Ok(tool.run(arguments, &mut streams)?)
}

/// Whether the first argument is a file. A word that is neither goes to clap, as a misspelt command.
fn starts_with_file(arguments: &[OsString], cli: &clap::Command) -> bool {
    arguments.iter().skip(1).find(|&word| word != "--json").is_some_and(|first| {
        let text = first.to_string_lossy();
        let is_command =
            text.starts_with('-') || text == "help" || cli.find_subcommand(first).is_some();
        text == "-" || !is_command && (text.contains(['.', '/', '\\']) || Path::new(first).exists())
    })
}

fn run_native(mut arguments: Vec<OsString>, console: &mut Console) -> anyhow::Result<u8> {
    if let Some(launch) = commands::plain_launch(&arguments) {
        return Ok(launch.run(console)? as u8);
    }
    // The drop-ins are here only to be listed in the help.
    let drop_ins = compat::tools().map(|tool| clap::Command::new(tool.name).about(tool.about));
    let cli = Cli::command().subcommands(drop_ins);
    if starts_with_file(&arguments, &cli) {
        arguments.insert(1, "overview".into());
    }
    let matches = match cli.try_get_matches_from(arguments) {
        Ok(matches) => matches,
        Err(answer) => return Ok(console.usage(&answer)? as u8),
    };
    let status = Cli::from_arg_matches(&matches)?.command.run(console)?;
    Ok(console.finish(status)? as u8)
}
