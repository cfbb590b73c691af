//! `gcnkit audit`: the debug formats of host and device, and what is wrong with them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use gcnkit::driver::{Compiler, Format};
use gcnkit::inspect::audit::{self, FileAudit, Finding, PdbAudit, PdbStatus};

use crate::cli::console::{BAD, BOLD, Console, GOOD, JsonList, Status, Stream};
use crate::cli::progress::Progress;
use crate::cli::scan::note_if_empty;
use crate::cli::select::Inputs;
use crate::cli::table::{Table, counted, human_size, one_line};

/// A finding names this many of its images or sources in text.
const NAMED: usize = 4;

/// Show the debug formats of host and device, and what keeps either from being debugged
///
/// Takes binaries, wheels, folders and compile_commands.json. Exits with 1 if there is a finding.
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The compiler of every command in a database: clang, icpx-2025.1, icpx-2025.3
    #[arg(long, value_name = "NAME")]
    compiler: Option<Compiler>,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let query = args.inputs.query();
    let bar = Progress::new(&query.inputs, console.err.is_terminal);
    let (files, survey) = audit::audit(&query, args.compiler, |progress| match progress {
        audit::Progress::Reached(image) => bar.reached(image),
        audit::Progress::Broken(error) => bar.suspend(|| console.error(error)),
    })?;
    drop(bar);
    let count: usize = files.iter().map(|file| file.findings.len()).sum();
    let status = if count > 0 { Status::Finding } else { Status::Fine };
    let out = &mut console.out;
    if args.json {
        let mut list = JsonList::new("files");
        files.iter().try_for_each(|file| list.write(out, &JsonList::encode(&[file])))?;
        list.finish(out)?;
        return Ok(status);
    }
    let has_device = |file: &FileAudit| !file.images.is_empty() || !file.commands.is_empty();
    let is_named =
        |file: &FileAudit| query.inputs.iter().any(|input| *input.to_string_lossy() == file.file);
    for file in files.iter().filter(|file| has_device(file) || is_named(file)) {
        print(file, out)?;
    }
    if files.iter().any(has_device) {
        out.styled(if count > 0 { BAD } else { GOOD }, counted(count, "finding"))?;
        writeln!(out)?;
    } else if !files.is_empty() || query.inputs.iter().all(|input| input.is_dir()) {
        note_if_empty(&query, &survey, console);
    }
    Ok(status)
}

fn print(file: &FileAudit, out: &mut Stream) -> io::Result<()> {
    out.styled(BOLD, one_line(&file.file))?;
    writeln!(out)?;
    if file.commands.is_empty() { binary_table(file) } else { command_table(file) }.print(out)?;
    for finding in &file.findings {
        out.styled(BAD, finding.rule)?;
        let size = finding
            .bytes
            .filter(|&bytes| bytes > 0)
            .map(|bytes| format!(": {}", human_size(bytes)));
        writeln!(out, ": {}{}", one_line(&finding.message), size.unwrap_or_default())?;
        for (label, text) in [("in", &place(finding)), ("fix", &finding.fix)] {
            if !text.is_empty() {
                writeln!(out, "    {label}: {}", one_line(text))?;
            }
        }
    }
    writeln!(out)
}

/// A row for each host file that matters, and for each set of like images in it.
fn binary_table(file: &FileAudit) -> Table {
    let mut members: BTreeMap<_, (Vec<_>, BTreeMap<_, (usize, u64)>)> = BTreeMap::new();
    for image in &file.images {
        let (_, sets) = members.entry(&image.info.member).or_default();
        let (count, size) =
            sets.entry((&image.info.target, image.info.debug, image.level)).or_default();
        (*count, *size) = (*count + 1, size.saturating_add(image.debug_size.unwrap_or(0)));
    }
    for host in &file.hosts {
        if host.format != Format::None
            || host.member.is_none()
            || members.contains_key(&host.member)
        {
            members.entry(&host.member).or_default().0.push(host);
        }
    }
    let size_of = |bytes| if bytes > 0 { human_size(bytes) } else { String::new() };
    let mut table = Table::new(&["code", ">images", "debug", "level", ">size", "in"]);
    for (member, (hosts, sets)) in members {
        let member = member.as_deref().unwrap_or_default();
        for host in hosts {
            table
                .cell("host")
                .cell("")
                .cell(host.format.to_string())
                .cell(<&str>::from(host.level));
            table.cell(size_of(host.debug_size)).cell(member);
            if let Some(PdbAudit { status: PdbStatus::Matches, found: Some(found), .. }) = &host.pdb
            {
                table.note(format!("its PDB is {found}"));
            }
        }
        for ((target, debug, level), (count, size)) in sets {
            table.cell(target).number(count).cell(<&str>::from(debug)).cell(<&str>::from(level));
            table.cell(size_of(size)).cell(member);
        }
    }
    table
}

/// A row for each kind of job.
fn command_table(file: &FileAudit) -> Table {
    let mut kinds: BTreeMap<_, usize> = BTreeMap::new();
    for plan in file.commands.iter().map(|command| &command.plan) {
        let host = plan.host.iter().map(|job| (false, job));
        for (is_device, job) in host.chain(plan.devices.iter().map(|job| (true, job))) {
            let target = job.arch.as_ref().unwrap_or(&job.triple);
            *kinds.entry((is_device, target, <&str>::from(job.format), job.level)).or_default() +=
                1;
        }
    }
    let mut table = Table::new(&["job", "target", ">commands", "format", "level"]);
    for ((is_device, target, format, level), count) in kinds {
        table.cell(if is_device { "device" } else { "host" }).cell(target).number(count);
        table.cell(format).cell(level.to_string());
    }
    table
}

fn place(Finding { member, images, sources, .. }: &Finding) -> String {
    let images = images.iter().map(|index| format!("image {index}"));
    let mut all = images.chain(sources.iter().cloned());
    let mut parts: Vec<_> = member.iter().cloned().chain(all.by_ref().take(NAMED)).collect();
    parts.extend(Some(all.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
    parts.join(", ")
}
