//! `gcnkit audit`: the debug formats of host and device, and what is wrong with them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anyhow::Result;
use gcnkit::driver::{Compiler, Format};
use gcnkit::inspect::audit::{self, FileAudit, Finding, ImageAudit, PdbAudit, PdbStatus};

use crate::cli::console::{BAD, BOLD, Console, GOOD, JsonList, Status, Stream};
use crate::cli::progress::Progress;
use crate::cli::scan::note_if_empty;
use crate::cli::select::Inputs;
use crate::cli::table::{Table, counted, human_size, one_line};

/// A finding names this many of its images or sources in text.
const NAMED: usize = 4;
/// With more members than this, a file's rows sum over them.
const LISTED_MEMBERS: usize = 20;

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
    let has_device = |file: &FileAudit| {
        !file.images.is_empty() || !file.commands.is_empty() || !file.unknown_compilers.is_empty()
    };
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
    for (program, &count) in &file.unknown_compilers {
        let (commands, program) = (counted(count, "command"), one_line(program));
        writeln!(
            out,
            "not judged: {commands} of {program}, which is no clang or Intel driver that we know"
        )?;
    }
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

/// A row for each set of like host files, and of like images.
fn binary_table(file: &FileAudit) -> Table {
    let holders: BTreeSet<_> = file.images.iter().map(|image| &image.info.member).collect();
    let hosts = file.hosts.iter().filter(|host| {
        host.format != Format::None || host.member.is_none() || holders.contains(&host.member)
    });
    let members: BTreeSet<_> =
        hosts.clone().map(|host| &host.member).chain(holders.iter().copied()).collect();
    let hosts =
        hosts.map(|host| (&host.member, None, host.format.into(), host.level, host.debug_size));
    let images = file.images.iter().map(|ImageAudit { info, level, debug_size, .. }| {
        (
            &info.member,
            Some(&info.target),
            <&str>::from(info.debug),
            *level,
            debug_size.unwrap_or(0),
        )
    });
    let mut sets: BTreeMap<_, (usize, u64)> = BTreeMap::new();
    for (member, target, format, level, bytes) in hosts.chain(images) {
        let member = member.as_deref().filter(|_| members.len() <= LISTED_MEMBERS);
        let (count, size) = sets.entry((member, target, format, level)).or_default();
        (*count, *size) = (*count + 1, size.saturating_add(bytes));
    }
    let mut table = Table::new(&["code", ">count", "debug", "level", ">size", "in"]);
    for ((member, target, format, level), (count, size)) in sets {
        table
            .cell(target.map_or("host", String::as_str))
            .number(count)
            .cell(format)
            .cell(<&str>::from(level));
        table
            .cell(if size > 0 { human_size(size) } else { String::new() })
            .cell(member.unwrap_or_default());
        if let ([only], None) = (&file.hosts[..], target)
            && let Some(PdbAudit { status: PdbStatus::Matches, found: Some(found), .. }) = &only.pdb
        {
            table.note(format!("its PDB is {found}"));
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
