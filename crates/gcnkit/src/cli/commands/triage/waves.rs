//! The text for waves: a paragraph for each group that stopped alike.

use std::collections::BTreeSet;
use std::io::{Result, Write};

use gcnkit::demangle::demangle;
use gcnkit::triage::report::{Cause, Evidence, Frame, Hex, Variable, WaveReport};
use gcnkit::triage::{Registers, Report};

use super::messages::shape;
use crate::cli::console::{BAD, BOLD, Stream};

/// How many work-groups, processes, lanes and candidates a paragraph names.
const MOST_NAMED: usize = 6;
/// How many places of running waves are listed.
const MOST_RUNNING: usize = 20;
/// Longer names and types don't widen their column.
const MAX_COLUMN: usize = 32;

pub fn print(report: &Report, in_full: bool, out: &mut Stream) -> Result<()> {
    let groups =
        report.groups.iter().map(|group| group.iter().map(|&index| &report.waves[index]).collect());
    let (stopped, running): (Vec<Vec<_>>, _) =
        groups.partition(|waves: &Vec<&WaveReport>| in_full || waves[0].has_stopped());
    stopped.iter().try_for_each(|waves| paragraph(waves, out))?;
    if running.is_empty() {
        return Ok(());
    }
    out.styled(BOLD, format_args!("Running: {}", count(&running.concat())))?;
    writeln!(out, " (--all describes them)")?;
    for waves in running.iter().take(MOST_RUNNING) {
        let frame = waves[0].frames.first().map(|frame| format!(", {}", place(frame)));
        let (kernel, pc) = (kernel(waves[0]), waves[0].pc);
        writeln!(out, "  {} of {kernel} at {pc}{}", count(waves), frame.unwrap_or_default())?;
    }
    if let rest @ 1.. = running.len().saturating_sub(MOST_RUNNING) {
        writeln!(out, "  places not shown: {rest}")?;
    }
    if stopped.is_empty() && !report.faults.is_empty() {
        writeln!(out, "  None had stopped: a store can fault after its wave has ended.")?;
    }
    writeln!(out)
}

fn count(waves: &[&WaveReport]) -> String {
    match waves
        .iter()
        .map(|wave| wave.unlisted.unwrap_or(0).saturating_add(1))
        .fold(0, u64::saturating_add)
    {
        1 => "1 wave".into(),
        count => format!("{count} waves"),
    }
}

fn kernel(wave: &WaveReport) -> String {
    wave.kernel.as_ref().map_or_else(|| "an unknown kernel".into(), |name| demangle(name).into())
}

fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

/// The first few of `items`, and how many more there are.
fn some(items: impl ExactSizeIterator<Item = String>) -> String {
    let rest = items.len().saturating_sub(MOST_NAMED);
    let named = items.take(MOST_NAMED).collect::<Vec<_>>().join(", ");
    if rest > 0 { format!("{named} and {rest} more") } else { named }
}

/// A mask as `lanes 0-3, 9`.
fn lanes(Hex(mask): Hex) -> String {
    let all: Vec<u32> = (0..64).filter(|lane| mask >> lane & 1 == 1).collect();
    let runs = all.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    match all.len() {
        0 => "no lane".into(),
        1 => format!("lane {}", all[0]),
        _ => format!("lanes {}", runs.collect::<Vec<_>>().join(", ")),
    }
}

fn place(frame: &Frame) -> String {
    let line = frame.line.map(|line| format!(":{line}")).unwrap_or_default();
    let file = frame.file.as_ref().map(|file| format!(" at {file}{line}")).unwrap_or_default();
    let inlined = if frame.inlined { " (inlined)" } else { "" };
    format!("{}{inlined}{file}", frame.function.as_deref().unwrap_or("?"))
}

fn paragraph(waves: &[&WaveReport], out: &mut Stream) -> Result<()> {
    let wave = waves[0];
    let kind = wave.diagnosis.as_ref().map(|own| own.kind.clone());
    let reasons = kind.unwrap_or_else(|| wave.stop_reason.join(" and ")).replace('_', " ");
    let (style, reasons) = match &*reasons {
        "" => (BOLD, "running"),
        "breakpoint" => (BOLD, "breakpoint"),
        reasons => (BAD, reasons),
    };
    out.styled(style, format_args!("{reasons} in {}", kernel(wave)))?;
    let target = wave.target.map(|name| format!(" on {name}")).unwrap_or_default();
    writeln!(out, ": {}{target}", count(waves))?;
    wave.diagnosis.iter().try_for_each(|own| writeln!(out, "  {}", own.message))?;
    identity(waves, out)?;
    causes(wave, out)?;
    listing(wave, out)?;
    let blamed =
        wave.causes.first().filter(|cause| cause.evidence.is_some() || cause.addresses.is_empty());
    let (pc, frames) = blamed.map_or((wave.pc, &wave.frames), |cause| (cause.pc, &cause.frames));
    if !frames.is_empty() {
        let lane = wave.lane.map(|lane| format!(", lane {lane}")).unwrap_or_default();
        let item = wave.work_item.map(|item| format!(", work-item {}", triple(item)));
        writeln!(out, "\n  Backtrace at {pc}{lane}{}:", item.unwrap_or_default())?;
    }
    for (number, frame) in frames.iter().enumerate() {
        writeln!(out, "    #{number} {}", place(frame))?;
        frame.source.iter().try_for_each(|text| writeln!(out, "       | {text}"))?;
        variables(&frame.variables, out)?;
    }
    wave.backtrace_stops.iter().try_for_each(|why| writeln!(out, "    it stops here: {why}"))?;
    // With debug information, the kernel's frame has shown them by name.
    let outermost = frames.last().map_or(&[][..], |frame| &frame.variables);
    let shown = outermost.iter().take(wave.arguments.len()).filter(|own| own.value.is_some());
    if shown.count() < wave.arguments.len() {
        writeln!(out, "\n  Kernel arguments:")?;
        variables(&wave.arguments, out)?;
    }
    wave.registers.iter().try_for_each(|all| registers(all, wave.lane.unwrap_or(0), out))?;
    writeln!(out)
}

fn identity(waves: &[&WaveReport], out: &mut Stream) -> Result<()> {
    let wave = waves[0];
    let processes: BTreeSet<_> = waves.iter().filter_map(|wave| wave.process.as_ref()).collect();
    if !processes.is_empty() {
        writeln!(out, "  in {}", some(processes.into_iter().cloned()))?;
    }
    let workgroups: BTreeSet<_> = waves.iter().filter_map(|wave| wave.workgroup).collect();
    if workgroups.len() > 1 {
        writeln!(out, "  in work-groups {}", some(workgroups.into_iter().map(triple)))?;
    }
    let first = if waves.len() > 1 || wave.unlisted.is_some() { "the first: " } else { "" };
    let active = wave.exec.map(|exec| format!("; {} active", lanes(exec))).unwrap_or_default();
    match wave.workgroup.zip(wave.wave_in_group) {
        Some((group, number)) => {
            writeln!(out, "  {first}work-group {}, wave {number}{active}", triple(group))?
        }
        None => writeln!(out, "  {first}work-group unknown{active}")?,
    }
    let sizes = wave.dispatch.and_then(|dispatch| dispatch.shape);
    sizes.iter().try_for_each(|&sizes| writeln!(out, "  {}", shape(sizes)))
}

fn causes(wave: &WaveReport, out: &mut Stream) -> Result<()> {
    let is_late =
        wave.stop_reason.iter().any(|own| own == "memory_violation" || own == "address_error");
    let heading = match &wave.causes[..] {
        [] if is_late && !wave.listing.is_empty() => {
            "Faults are reported late, and no access in this code was in flight: look in its caller or callees."
        }
        [] => return Ok(()),
        [only] if !is_late || only.pc == wave.pc => "Cause:",
        [_] => "Faults are reported late. One access was in flight:",
        _ => {
            "Faults are reported late. These accesses may have been in flight, the likeliest first:"
        }
    };
    writeln!(out, "\n  {heading}")?;
    for cause in wave.causes.iter().take(MOST_NAMED) {
        write!(out, "    {}  ", cause.pc)?;
        out.styled(BOLD, &cause.instruction)?;
        writeln!(out)?;
        cause
            .frames
            .iter()
            .take(1)
            .try_for_each(|frame| writeln!(out, "      in {}", place(frame)))?;
        addresses(cause, out)?;
    }
    match wave.causes.len().saturating_sub(MOST_NAMED) + wave.more_causes.unwrap_or(0) {
        0 => Ok(()),
        rest => writeln!(out, "    and {rest} more"),
    }
}

fn addresses(cause: &Cause, out: &mut Stream) -> Result<()> {
    let known =
        (0u32..).zip(&cause.addresses).filter_map(|(lane, address)| Some((lane, (*address)?)));
    let (blamed, others): (Vec<_>, Vec<_>) =
        known.partition(|(lane, _)| cause.lanes.0 >> lane & 1 == 1);
    let span = |some: &[(u32, Hex)]| {
        let addresses = || some.iter().map(|own| own.1);
        let (low, high) = (addresses().min()?, addresses().max()?);
        Some(if low == high { low.to_string() } else { format!("{low} to {high}") })
    };
    if let Some((evidence, span)) = cause.evidence.zip(span(&blamed)) {
        let why = match evidence {
            Evidence::Checked if blamed.len() < cause.lanes.0.count_ones() as usize => {
                " in the first"
            }
            Evidence::Checked => "",
            Evidence::ReportedPage => ", in the page that faulted",
            Evidence::Invalid => ", outside every address space",
            Evidence::Unmapped => ", where the core has no mapping",
        };
        writeln!(out, "      {}: {span}{why}", lanes(cause.lanes))?;
    }
    if let Some(span) = span(&others) {
        let which = if blamed.is_empty() { "active" } else { "other" };
        writeln!(out, "      the {which} lanes: {span}")?;
    }
    cause.caveat.iter().try_for_each(|caveat| writeln!(out, "      ({caveat})"))
}

fn listing(wave: &WaveReport, out: &mut Stream) -> Result<()> {
    if wave.listing.is_empty() {
        return writeln!(out, "  at {}, in code that isn't available", wave.pc);
    }
    writeln!(out, "\n  Code (=> is where it stopped):")?;
    let mut next = None;
    for line in &wave.listing {
        if next.is_some_and(|next| next != line.pc) {
            writeln!(out, "       ...")?;
        }
        next = Some(line.pc.wrapping_add(line.bytes.len() as u64)).filter(|&next| next != line.pc);
        let mark = match wave.causes.iter().any(|cause| cause.pc.0 == line.pc) {
            _ if line.pc == wave.pc.0 => "=>",
            true => " *",
            false => "  ",
        };
        writeln!(out, "    {mark} {:#x}  {}", line.pc, line.instruction)?;
    }
    Ok(())
}

fn variables(all: &[Variable], out: &mut Stream) -> Result<()> {
    let width = |cell: fn(&Variable) -> &str| {
        all.iter()
            .map(|own| cell(own).chars().count())
            .filter(|&own| own <= MAX_COLUMN)
            .max()
            .unwrap_or(0)
    };
    let (name_width, type_width) = (width(|own| &own.name), width(|own| &own.r#type));
    for Variable { name, r#type, value, why } in all {
        let value =
            value.clone().or_else(|| Some(format!("<{}>", why.as_ref()?))).unwrap_or_default();
        writeln!(out, "       {name:name_width$}  {type:type_width$}  {value}")?;
    }
    Ok(())
}

fn registers(all: &Registers, lane: u32, out: &mut Stream) -> Result<()> {
    writeln!(out, "\n  Registers, the vector ones in lane {lane}:")?;
    let vectors =
        all.vectors().filter_map(|(name, lanes)| Some((name, (*lanes.get(lane as usize)?)?)));
    let cells: Vec<_> = all
        .scalars()
        .chain(vectors)
        .map(|(name, Hex(value))| format!("{name:>14} {:18}", format!("{value:#010x}")))
        .collect();
    cells.chunks(3).try_for_each(|row| writeln!(out, "  {}", row.concat().trim_end()))
}
