//! The text for fault messages, launches, and what is missing.

use std::io::{Result, Write};

use gcnkit::demangle::demangle;
use gcnkit::triage::report::{Fault, Launch};
use gcnkit::triage::{Report, Shape};

use crate::cli::console::{BAD, BOLD, Stream};

/// A fault tends to be logged for page after page.
const MOST_FAULTS: usize = 5;

const HOW_TO_CAPTURE: &str = "\
There are no waves to look at. To get some, compile with -g, run again in one of these ways,
and give gcnkit triage the result:
  a log of the waves   HSA_TOOLS_LIB=librocm-debug-agent.so.2 HSA_ENABLE_DEBUG=1 \\
                       ROCM_DEBUG_AGENT_OPTIONS=--save-code-objects PROGRAM 2> crash.log
  a core file          ulimit -c unlimited; HSA_ENABLE_DEBUG=1 PROGRAM
                       (ROCm 6.2 or later, not on gfx110x; give both core and gpucore)
  the kernel's name    AMD_SERIALIZE_KERNEL=3 AMD_LOG_LEVEL=4 PROGRAM 2> crash.log";

pub fn print(report: &Report, has_files: bool, out: &mut Stream) -> Result<()> {
    report.faults.iter().take(MOST_FAULTS).try_for_each(|own| fault(own, out))?;
    if let rest @ 1.. = report.faults.len().saturating_sub(MOST_FAULTS) {
        writeln!(out, "Fault messages not shown: {rest}; --json lists all.\n")?;
    }
    report.launches.iter().try_for_each(|own| launch(own, has_files, out))?;
    if report.waves.is_empty() {
        writeln!(out, "{HOW_TO_CAPTURE}")?;
    }
    for what in &report.missing {
        out.styled(BOLD, "Missing")?;
        writeln!(out, ": {what}")?;
    }
    Ok(())
}

fn of_process(process: &Option<String>) -> String {
    process.as_ref().map(|name| format!(" ({name})")).unwrap_or_default()
}

fn fault(fault: &Fault, out: &mut Stream) -> Result<()> {
    out.styled(BAD, &fault.message)?;
    let times = if fault.count > 1 { format!(" ({} times)", fault.count) } else { String::new() };
    writeln!(out, "{}{times}", of_process(&fault.process))?;
    fault.meaning.iter().try_for_each(|sentence| writeln!(out, "  {sentence}"))?;
    if let Some(address) = fault.address {
        writeln!(out, "  The access was somewhere in the page at {address}.")?;
    }
    writeln!(out)
}

pub fn shape(Shape { grid, workgroup_size, private_size, group_size }: Shape) -> String {
    let [grid, group] = [grid, workgroup_size].map(|[x, y, z]| format!("{x}x{y}x{z}"));
    format!(
        "grid {grid} in groups of {group}; {group_size} bytes of LDS, {private_size} of scratch a lane"
    )
}

fn launch(launch: &Launch, has_files: bool, out: &mut Stream) -> Result<()> {
    let role = if launch.is_blamed { "The runtime blames" } else { "The last kernel launched was" };
    out.styled(BOLD, format_args!("{role} {}", demangle(&launch.kernel)))?;
    writeln!(out, "{}", of_process(&launch.process))?;
    if !launch.is_blamed {
        writeln!(out, "  Launches are asynchronous, so an earlier one may be at fault.")?;
    }
    launch.shape.iter().try_for_each(|&sizes| writeln!(out, "  {}", shape(sizes)))?;
    for check in &launch.checks {
        let verdict = match launch.shape {
            _ if !check.findings.is_empty() => check.findings.join("; "),
            Some(_) => "the launch fits the kernel's metadata".into(),
            None => "found, but the log doesn't give the launch's sizes".into(),
        };
        writeln!(out, "  {} ({}): {verdict}", check.file, check.target)?;
    }
    match (launch.checks.is_empty(), has_files) {
        (true, true) => writeln!(out, "  It is in none of the files of --with.\n"),
        (true, false) => {
            writeln!(out, "  Give its program or library with --with to check the launch.\n")
        }
        _ => writeln!(out),
    }
}
