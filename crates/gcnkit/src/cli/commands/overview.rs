//! `gcnkit FILE`: what is in a file, at a glance.

use std::io::{self, Write};

use anyhow::Result;
use gcnkit::inspect::overview::{Overview, Part};
use gcnkit::inspect::{DebugFormat, Query};

use crate::cli::console::{BOLD, Console, Status, Stream};
use crate::cli::scan::scan;
use crate::cli::select::Inputs;
use crate::cli::table::{Table, counted, human_size};

/// Show targets, kernels, the worst spills and debug information; `gcnkit FILE` does the same
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let query = args.inputs.query();
    let mut overview = Overview::default();
    let survey = scan(&query, console, Part::of, |_, _, part| {
        overview.add(part);
        Ok(())
    })?;
    if args.json {
        console.json(&overview)?;
    } else if let Some(why) = survey.why_empty() {
        writeln!(console.out, "{}: {why}", query.name())?;
    } else if !overview.targets.is_empty() {
        print_targets(&overview, &query, &mut console.out)?;
        print_spills(&overview, &mut console.out)?;
        print_next_steps(&overview, &query, &mut console.out)?;
    }
    Ok(Status::Fine)
}

fn print_targets(overview: &Overview, query: &Query, out: &mut Stream) -> io::Result<()> {
    let totals = || overview.targets.values();
    let images = counted(totals().map(|totals| totals.images).sum(), "image");
    let size = human_size(totals().map(|totals| totals.bytes).sum());
    let is_nvidia = |target: &String| target.starts_with("sm_") || target.starts_with("nvptx");
    let vendor = if overview.targets.keys().all(is_nvidia) { "only NVIDIA " } else { "" };
    let targets = counted(overview.targets.len(), "target");
    writeln!(out, "{}: {size} of {vendor}GPU code in {images} for {targets}\n", query.name())?;

    let mut table = Table::new(&["target", "format", ">images", ">kernels", ">spilling", ">size", "debug"]);
    for (target, totals) in &overview.targets {
        let debug: Vec<&str> = totals.debug.iter().map(|&format| format.into()).collect();
        table.cell(target).cell(Vec::from_iter(totals.formats.iter().copied()).join(", "));
        table.number(totals.images).number::<usize>(totals.kernels);
        table.number::<usize>(totals.formats.contains("amdgpu-elf").then_some(totals.spilling));
        table.cell(human_size(totals.bytes)).cell(debug.join(", "));
    }
    table.print(out)
}

fn print_spills(overview: &Overview, out: &mut Stream) -> io::Result<()> {
    if overview.worst_spills.is_empty() {
        return Ok(());
    }
    out.styled(BOLD, "\nWorst spills")?;
    writeln!(out)?;
    let mut table = Table::new(&[">vgprs", ">sgprs", ">scratch", "target", "kernel"]);
    for kernel in &overview.worst_spills {
        table.number::<u32>(kernel.vgpr_spills).number::<u32>(kernel.sgpr_spills).number::<u32>(kernel.scratch);
        table.cell(&kernel.target).cell(&kernel.demangled);
    }
    table.print(out)
}

fn print_next_steps(overview: &Overview, query: &Query, out: &mut Stream) -> io::Result<()> {
    let totals = || overview.targets.values();
    let has_code_objects = totals().any(|totals| totals.formats.contains("amdgpu-elf"));
    let has_dwarf = totals().any(|totals| totals.debug.contains(&DebugFormat::Dwarf));
    let sorted = if overview.worst_spills.is_empty() { "" } else { " --sort spills" };
    let steps = [
        (has_code_objects, "kernels", sorted, "registers, spills and occupancy"),
        (has_code_objects, "check", " --gpu MI300X", "will it run there?"),
        (true, "ls", "", "each image"),
        (true, "size", " --by section", "where the bytes go"),
        (has_code_objects && has_dwarf, "symbolize --obj", " ADDRESS", "the source of an address"),
    ];
    let names: Vec<_> = query.inputs.iter().map(|input| input.to_string_lossy()).collect();
    let file = match &names[..] {
        [name] if name.len() < 40 => shlex::try_quote(name).unwrap_or("FILE".into()),
        _ => "FILE".into(),
    };
    let mut table = Table::new(&["Try next", ""]);
    for (_, command, flags, purpose) in steps.into_iter().filter(|(applies, ..)| *applies) {
        table.cell(format!("gcnkit {command} {file}{flags}")).cell(format!("# {purpose}"));
    }
    writeln!(out)?;
    table.print(out)
}
