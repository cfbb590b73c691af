//! `gcnkit cfi`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use gcnkit::debuginfo::Register;
use gcnkit::debuginfo::eval::{self, Location};
use gcnkit::debuginfo::frame::{End, Frame, Function, Program, RuleRow};
use serde::Serialize;
use serde_json::json;

use super::eval::state::{Described, WaveFlags};
use super::locate::subject::{Subject, function_at, name_of, resolve};
use super::locate::{in_unit, text};
use crate::cli::console::{BOLD, Console, Status};
use crate::cli::select::KernelFlag;

/// Show where each function keeps its caller's registers, by its call frame information
///
/// With --state, follow those rules and show the wave's backtrace.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    kernel: KernelFlag,
    /// Only the row for this hexadecimal address, or FUNCTION+OFFSET
    #[arg(long, value_name = "ADDRESS", conflicts_with = "kernel")]
    pc: Option<String>,
    #[command(flatten)]
    wave: WaveFlags,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Table {
    name: String,
    demangled: String,
    start: String,
    end: String,
    rows: Vec<Row>,
    findings: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    pc: String,
    cfa: String,
    #[serde(serialize_with = "by_name")]
    registers: BTreeMap<Register, String>,
}

fn by_name<S: serde::Serializer>(
    registers: &BTreeMap<Register, String>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(registers.iter().map(|(register, rule)| (register.to_string(), rule)))
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let described = args.wave.read()?;
    args.subject.open(described.load_bias(), console, |program, path, console| {
        let place = args
            .pc
            .as_ref()
            .map(|text| resolve(program, text, described.load_bias()))
            .transpose()?;
        if args.wave.state.is_some() {
            return backtrace(
                program,
                path,
                described,
                place.map(|place| place.1),
                args.json,
                console,
            );
        }
        let functions = match (place, &args.kernel.kernel) {
            (Some((function, _)), _) => vec![function],
            (None, None) => program.functions().iter().collect(),
            (None, Some(filter)) => {
                let kept = filter.keep(program.functions(), |function| {
                    str::from_utf8(function.name).unwrap_or_default()
                });
                ensure!(
                    !kept.is_empty(),
                    "no function matches `{filter}`; `gcnkit cfi` alone lists them"
                );
                kept
            }
        };
        let mut tables = Vec::new();
        for function in functions {
            let rows =
                program.rules(function, described.wave_size(program.wave_size(Some(function)))?);
            let rows = rows.unwrap_or_else(|error| {
                console.error(format_args!("{}: {error}", path.display()));
                Vec::new()
            });
            let table = table(function, rows, place.map(|place| place.1));
            if args.json { tables.push(table) } else { print(&table, console)? }
        }
        if args.json {
            console.json(json!({"functions": tables}))?;
        }
        Ok(Status::Fine)
    })
}

fn table(function: &Function, mut rows: Vec<RuleRow>, only: Option<u64>) -> Table {
    let findings = match function.fde {
        None => vec!["no call frame information".to_owned()],
        Some(_) if rows.is_empty() => vec!["its call frame information has no rules".to_owned()],
        Some(_) => Vec::new(),
    };
    if let Some(address) = only {
        rows = rows.into_iter().rfind(|row| row.start <= address).into_iter().collect();
    }
    let shown = |rule: &eval::Result<Location>, is_scalar| match rule {
        Ok(location) if is_scalar => format!("{location:#}"),
        Ok(location) => location.to_string(),
        Err(error) => format!("<{error}>"),
    };
    let row = |row: &RuleRow| Row {
        pc: format!("{:#x}", row.start),
        cfa: shown(&row.cfa, false),
        registers: row
            .registers
            .iter()
            .map(|(register, rule)| (*register, shown(rule, register.size() <= Some(8))))
            .collect(),
    };
    let [start, end] =
        [function.range.start, function.range.end].map(|address| format!("{address:#x}"));
    Table {
        name: text(function.name),
        demangled: name_of(function),
        start,
        end,
        rows: rows.iter().map(row).collect(),
        findings,
    }
}

/// Each row shows only what differs from the one before.
fn print(table: &Table, console: &mut Console) -> std::io::Result<()> {
    let out = &mut console.out;
    out.styled(BOLD, &table.demangled)?;
    writeln!(out, "  {}..{}", table.start, table.end)?;
    table.findings.iter().try_for_each(|finding| writeln!(out, "  {finding}"))?;
    let blank = Row { pc: String::new(), cfa: String::new(), registers: BTreeMap::new() };
    for (row, before) in table.rows.iter().zip([&blank].into_iter().chain(&table.rows)) {
        let changed = row
            .registers
            .iter()
            .filter(|(register, rule)| before.registers.get(register) != Some(rule));
        let (lost, kept): (Vec<_>, Vec<_>) = changed.partition(|(_, rule)| *rule == "undefined");
        let mut lines: Vec<_> =
            (row.cfa != before.cfa).then(|| format!("cfa = {}", row.cfa)).into_iter().collect();
        lines.extend(kept.iter().map(|(register, rule)| format!("{register} = {rule}")));
        let restored =
            before.registers.keys().filter(|register| !row.registers.contains_key(register));
        lines.extend(restored.map(|register| format!("{register} = {register}")));
        if !lost.is_empty() {
            lines.push(format!("undefined: {}", runs(lost.iter().map(|lost| *lost.0).collect())));
        }
        for (index, line) in lines.iter().enumerate() {
            writeln!(
                out,
                "  {:1$}  {line}",
                if index == 0 { &row.pc } else { "" },
                table.end.len()
            )?;
        }
    }
    Ok(())
}

/// `s0-s29, v0-v39`.
fn runs(registers: Vec<Register>) -> String {
    let run = |run: &[Register]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    registers
        .chunk_by(|a, b| a.0 + 1 == b.0 && a.kind() == b.kind())
        .map(run)
        .collect::<Vec<_>>()
        .join(", ")
}

/// A frame, or a call that was inlined into it.
#[derive(Serialize)]
struct Level {
    frame: usize,
    pc: String,
    cfa: Option<String>,
    function: Option<String>,
    inlined: bool,
    file: Option<String>,
    line: Option<u64>,
}

fn levels(frame: &Frame, number: usize, path: &Path) -> Vec<Level> {
    let bare = || Level {
        frame: number,
        pc: format!("{:#x}", frame.pc()),
        cfa: frame.cfa().ok().map(|cfa| cfa.to_string()),
        function: frame.function().map(name_of),
        inlined: false,
        file: None,
        line: None,
    };
    let calls = in_unit(frame, path, |unit| {
        let calls = frame.calls_in(unit).into_iter();
        let levels = calls.map(|call| Level {
            function: call.entry.name().map(text),
            inlined: call.is_inlined(),
            file: call.file.map(text),
            line: call.line,
            ..bare()
        });
        levels.collect::<Vec<_>>()
    });
    calls.ok().filter(|calls| !calls.is_empty()).unwrap_or_else(|| vec![bare()])
}

fn backtrace(
    program: &Program,
    path: &Path,
    described: Described,
    address: Option<u64>,
    as_json: bool,
    console: &mut Console,
) -> Result<Status> {
    let load_bias = described.load_bias();
    let pc = address
        .map(|address| address.wrapping_add(load_bias))
        .or(described.pc())
        .context("the state has no `pc`; give --pc")?;
    let (function, _) = function_at(program, pc.wrapping_sub(load_bias))?;
    let state = described.build(program.wave_size(Some(function)))?;
    let backtrace = program.frame(&state.wave, state.lane, pc).backtrace();
    let levels: Vec<_> = backtrace
        .frames
        .iter()
        .enumerate()
        .flat_map(|(number, frame)| levels(frame, number, path))
        .collect();
    let stopped = match backtrace.end {
        End::Complete => None,
        End::Stopped(why) => Some(why.to_string()),
    };
    if as_json {
        console
            .json(json!({"frames": levels, "complete": stopped.is_none(), "stopped": stopped}))?;
    } else {
        for Level { frame, pc, function, inlined, file, line, .. } in &levels {
            let place = file.as_ref().map(|file| {
                format!(" at {file}{}", line.map(|line| format!(":{line}")).unwrap_or_default())
            });
            let (function, inlined) =
                (function.as_deref().unwrap_or("?"), if *inlined { " (inlined)" } else { "" });
            writeln!(
                console.out,
                "#{frame:<2} {pc} {function}{inlined}{}",
                place.unwrap_or_default()
            )?;
        }
        stopped
            .iter()
            .try_for_each(|why| writeln!(console.out, "the backtrace stops here: {why}"))?;
    }
    Ok(if stopped.is_none() { Status::Fine } else { Status::Finding })
}
