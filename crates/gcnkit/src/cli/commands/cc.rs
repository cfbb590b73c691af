//! `gcnkit cc`: a compiler launcher that keeps host and device debuggable.

use std::ffi::OsString;
use std::io::Write;
use std::process;

use anyhow::{Context, Result};
use gcnkit::driver::{Command, Compiler, Job, Plan};

use crate::cli::console::{BAD, Console, GOOD, Status};
use crate::cli::table::{Table, one_line};

/// Run a compiler so that host and device both get usable debug information
///
/// For CMake: -DCMAKE_HIP_COMPILER_LAUNCHER="gcnkit;cc;--"
#[derive(clap::Args)]
pub struct Args {
    /// Run nothing; say what each job gets and why, and what would be added
    #[arg(long)]
    explain: bool,
    /// Explain as JSON
    #[arg(long, requires = "explain")]
    json: bool,
    /// Which compiler it is, if its name and folder don't say: clang, icpx-2025.1, icpx-2025.3
    #[arg(long, value_name = "NAME")]
    compiler: Option<Compiler>,
    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER ARG")]
    words: Vec<OsString>,
}

/// `gcnkit cc -- COMPILER…`, read without clap, whose tables would take a third of a launcher's time.
pub fn plain_launch(arguments: &[OsString]) -> Option<super::Command> {
    let [_, command, dashes, words @ ..] = arguments else { return None };
    let args = || Args { explain: false, json: false, compiler: None, words: words.to_vec() };
    (command == "cc" && dashes == "--" && !words.is_empty()).then(|| super::Command::Cc(args()))
}

pub fn run(
    Args { explain, json, compiler, mut words }: Args,
    console: &mut Console,
) -> Result<Status> {
    let texts: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let command = Command::parse(&texts, ".".as_ref(), compiler);
    if explain {
        let plan = command?.plan();
        if json {
            console.json(&plan)?
        } else {
            print(&plan, &texts[0], console)?
        }
        return Ok(Status::Fine);
    }
    // A command that we can't read is the compiler's to judge.
    if let Ok(command) = command {
        let (at, added) = (command.insertion, command.plan().added);
        words.splice(at..at, added.into_iter().map(OsString::from));
    }
    launch(process::Command::new(&words[0]).args(&words[1..]))
        .with_context(|| format!("can't run {}", words[0].display()))
}

/// Becomes the compiler, which so has our streams, signals and exit status.
#[cfg(unix)]
fn launch(compiler: &mut process::Command) -> std::io::Result<Status> {
    Err(std::os::unix::process::CommandExt::exec(compiler))
}

#[cfg(not(unix))]
fn launch(compiler: &mut process::Command) -> std::io::Result<Status> {
    process::exit(compiler.status()?.code().unwrap_or(1))
}

/// The format, with DWARF's version: `dwarf 5+codeview`.
fn format_of(job: &Job) -> String {
    let version = job.dwarf_version.map(|version| format!("dwarf {version}"));
    job.format.to_string().replace("dwarf", &version.unwrap_or_default())
}

fn print(plan: &Plan, program: &str, console: &mut Console) -> Result<()> {
    let out = &mut console.out;
    if plan.toolchain.is_none() {
        writeln!(
            out,
            "{} is no clang or Intel driver that we know; see --compiler",
            one_line(program)
        )?;
    } else if plan.host.is_none() && plan.devices.is_empty() {
        writeln!(out, "the command compiles no source to code")?;
    }
    let mut table = Table::new(&["job", "triple", "gpu", "level", "format"]);
    let host = plan.host.iter().map(|job| ("host", job));
    for (side, job) in host.chain(plan.devices.iter().map(|job| ("device", job))) {
        table.cell(side).cell(&job.triple).cell(job.arch.as_deref().unwrap_or_default());
        table.cell(job.level.to_string()).cell(format_of(job));
        job.why.iter().for_each(|reason| table.note(reason.clone()));
    }
    table.print(out)?;
    for word in &plan.ignored {
        writeln!(out, "a cl-style driver ignores {}", one_line(word))?;
    }
    for problem in &plan.problems {
        out.styled(BAD, <&str>::from(problem.rule))?;
        writeln!(out, ": {}", problem.message)?;
        if !problem.fix.is_empty()
            && !plan.added.windows(problem.fix.len()).any(|words| words == problem.fix)
        {
            writeln!(
                out,
                "    left as the command has it; {} would mend it",
                one_line(&problem.fix.join(" "))
            )?;
        }
    }
    out.styled(GOOD, "adds")?;
    let added = if plan.added.is_empty() { "nothing".to_owned() } else { plan.added.join(" ") };
    Ok(writeln!(out, ": {}", one_line(&added))?)
}
