//! `gcnkit cfi`.

mod backtrace;

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, ensure};
use gcnkit::debuginfo::Register;
use gcnkit::debuginfo::cfi::Fde;
use gcnkit::debuginfo::eval::{self, Location};
use gcnkit::debuginfo::frame::{Function, RuleRow};
use gcnkit::flow::cfi::{self, Rules};
use serde::Serialize;
use serde_json::json;

use super::eval::state::{Described, WaveFlags};
use super::locate::subject::{Opened, Subject, name_of, resolve};
use super::locate::text;
use crate::cli::console::{BOLD, Console, Status};
use crate::cli::select::KernelFlag;

/// Show where each function keeps its caller's registers, by its call frame information
///
/// With --state, follow those rules, or derived ones where they fall short, and show the wave's backtrace.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    kernel: KernelFlag,
    /// Only the row for this hexadecimal address, or FUNCTION+OFFSET
    #[arg(long, value_name = "ADDRESS", conflicts_with = "kernel")]
    pc: Option<String>,
    /// Derive the rules from the machine code, and ignore those given
    #[arg(long, conflicts_with_all = ["verify", "state"])]
    derive: bool,
    /// Check the given rules against the machine code; exit 1 if one is wrong
    #[arg(long, conflicts_with = "state")]
    verify: bool,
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
    findings: Vec<Finding>,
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

#[derive(Serialize)]
struct Finding {
    /// `error` or `note`.
    level: &'static str,
    pc: Option<String>,
    register: Option<String>,
    message: String,
}

impl Finding {
    fn note(message: impl ToString) -> Self {
        Self { level: "note", pc: None, register: None, message: message.to_string() }
    }
}

impl From<cfi::Finding> for Finding {
    fn from(finding: cfi::Finding) -> Self {
        Self {
            level: if finding.fault.is_error() { "error" } else { "note" },
            pc: Some(format!("{:#x}", finding.address)),
            register: Some(finding.register.map_or("cfa".into(), |register| register.to_string())),
            message: finding.to_string(),
        }
    }
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let described = args.wave.read()?;
    args.subject.open(args.pc.as_deref(), described.load_bias(), console, |opened, console| {
        let place =
            args.pc.as_ref().map(|text| resolve(opened.program, text, described.load_bias()));
        let (chosen, address) = place.transpose()?.unzip();
        if args.wave.state.is_some() {
            return backtrace::run(opened, described, address, args.json, console);
        }
        ensure!(
            !opened.program.functions().is_empty(),
            "it has no function with a symbol and a size"
        );
        let all = opened.program.functions().iter();
        let functions = match (chosen, &args.kernel.kernel) {
            (Some(function), _) => vec![function],
            (None, None) => all.collect(),
            (None, Some(filter)) => {
                let kept =
                    filter.keep(all, |function| str::from_utf8(function.name).unwrap_or_default());
                ensure!(
                    !kept.is_empty(),
                    "no function matches `{filter}`; `gcnkit cfi` alone lists them"
                );
                kept
            }
        };
        let (mut tables, mut errors) = (Vec::new(), 0);
        for &function in &functions {
            let (rows, findings) = match examine(&args, opened, &described, function)? {
                Ok(found) => found,
                Err(error) => {
                    console.error(format_args!("{}: {error}", opened.path.display()));
                    continue;
                }
            };
            errors += findings.iter().filter(|finding| finding.level == "error").count();
            let table = table(function, rows, findings, address);
            if args.json {
                tables.push(table);
            } else if !args.verify || !table.findings.is_empty() {
                print(&table, !args.verify, console)?;
            }
        }
        if args.json {
            console.json(json!({"functions": tables}))?;
        } else if args.verify {
            writeln!(console.out, "functions: {}, errors: {errors}", functions.len())?;
        }
        Ok(if errors == 0 { Status::Fine } else { Status::Finding })
    })
}

/// The rows and the findings of `function`. The inner error is that of a corrupt FDE.
fn examine(
    args: &Args,
    opened: Opened,
    described: &Described,
    function: &Function,
) -> Result<gcnkit::debuginfo::Result<(Vec<RuleRow>, Vec<Finding>)>> {
    let Opened { program, derivation, .. } = opened;
    let mut findings = Vec::new();
    let mut fde = function.fde;
    if !args.derive && !fde.is_some_and(|fde| fde.has_rules()) {
        findings.push(Finding::note(
            "its compiler gave it no rules; --derive reads them from its code",
        ));
    } else if args.derive || args.verify {
        let derivation = derivation.as_ref().map_err(Clone::clone)?;
        fde = fde.filter(|_| args.verify);
        match (derivation.of(function), fde) {
            (None, _) => findings.push(Finding::note("no rules are derived: it has no symbol")),
            (Some((_, Err(why))), _) => {
                findings.push(Finding::note(format_args!("no rules are derived: {why}")))
            }
            (Some((code, Ok(rules))), Some(given)) => {
                match cfi::verify(program, code, &rules.frames, given) {
                    Ok(found) => findings.extend(found.into_iter().map(Finding::from)),
                    Err(error) => return Ok(Err(error)),
                }
            }
            (Some((_, Ok(Rules { frames, instructions }))), None) => {
                let unknown = frames.rows().iter().filter(|row| !row.is_complete());
                findings.extend(unknown.map(|row| {
                    Finding::note(format_args!(
                        "the caller can't be found from {:#x}..{:#x}",
                        row.start, row.end
                    ))
                }));
                fde = Some(Fde::new(function.range, instructions));
            }
        }
    }
    let wave_size = described.wave_size(program.wave_size(Some(function)))?;
    Ok(program.rules(&Function { fde, ..*function }, wave_size).map(|rows| (rows, findings)))
}

fn table(
    function: &Function,
    mut rows: Vec<RuleRow>,
    findings: Vec<Finding>,
    only: Option<u64>,
) -> Table {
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
fn print(table: &Table, with_rows: bool, console: &mut Console) -> std::io::Result<()> {
    let out = &mut console.out;
    out.styled(BOLD, &table.demangled)?;
    writeln!(out, "  {}..{}", table.start, table.end)?;
    table
        .findings
        .iter()
        .try_for_each(|finding| writeln!(out, "  {}: {}", finding.level, finding.message))?;
    let blank = Row { pc: String::new(), cfa: String::new(), registers: BTreeMap::new() };
    for (row, before) in
        table.rows.iter().zip([&blank].into_iter().chain(&table.rows)).filter(|_| with_rows)
    {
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
