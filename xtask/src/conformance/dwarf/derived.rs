//! Derived unwind rules: that they agree with the compilers', and how much code they cover.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use gcnkit_debuginfo::cfi::Fde;
use gcnkit_debuginfo::frame::Program;
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_debuginfo::{Register, Sections};
use gcnkit_flow::cfi::{Derivation, Fault, verify};
use gcnkit_flow::{Frames, Function};
use gcnkit_object::CodeObject;
use rayon::prelude::*;

use crate::oracle::stdout;
use crate::workbench::{Workbench, files_in};

/// The fixtures that have rules, and in a full run more programs from AMD's fork.
fn programs(bench: &Workbench) -> Result<Vec<PathBuf>> {
    let has_rules = |name: &str| {
        (name.starts_with("clang23") || name.starts_with("fork")) && name.ends_with(".co")
    };
    let mut files = files_in(&bench.shared("fixtures/dwarf"), has_rules)?;
    files.extend(files_in(&bench.root.join("fixtures/dwarf"), |name| name.starts_with("calls-"))?);
    for processor in ["gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"]
        .iter()
        .filter(|_| bench.full)
    {
        for (source, level) in
            [("calls", "-O0"), ("calls", "-O2"), ("kinds", "-O0"), ("kinds", "-O2")]
        {
            let object = bench.scratch(&format!("{source}-{processor}{level}.o"));
            let mut fork = Command::new("python3");
            fork.arg(bench.shared("tools/amd-clang")).args(["--mcpu", processor, level, "-g"]);
            stdout(
                fork.arg(bench.root.join(format!("fixtures/dwarf/{source}.hip")))
                    .arg("-o")
                    .arg(&object),
            )?;
            files.push(object);
        }
    }
    Ok(files)
}

fn instruction_count(function: &Function, from: u64, to: u64) -> usize {
    let code = &function.code[(from - function.address) as usize..(to - function.address) as usize];
    function.isa.instructions(code).count()
}

/// Returns the number of instructions, and adds those at which the CFA or the return address of
/// the compiler differs to `gaps`.
fn compare(file: &Path, gaps: &mut BTreeMap<String, usize>) -> Result<usize> {
    let bytes = std::fs::read(file)?;
    let object = CodeObject::parse(&bytes)?;
    let (sections, derivation) = (Sections::new(&object), Derivation::new(&object)?);
    let dwarf = Dwarf::new(&sections);
    let (program, mut instructions) = (Program::new(&dwarf, 0), 0);
    for function in program.functions() {
        let (code, rules) = derivation.of(function).context("a function has no symbol")?;
        let rules = rules?;
        instructions += instruction_count(code, code.address, code.end());
        ensure!(
            rules.frames.rows().iter().all(|row| row.is_complete()),
            "the rules at {:#x} are incomplete",
            code.address
        );
        for finding in
            verify(&program, code, &rules.frames, function.fde.context("a function has no FDE")?)?
        {
            ensure!(!finding.fault.is_error(), "{finding}");
            if finding.register.is_none_or(|register| register == Register::PC) {
                *gaps.entry(format!("{:?}", finding.fault)).or_default() += finding.instructions;
            }
        }
        // Written as an FDE, our own rules must have none of the compilers' gaps.
        let own =
            verify(&program, code, &rules.frames, Fde::new(function.range, &rules.instructions))?;
        let is_lost = |fault| matches!(fault, Fault::Undecided | Fault::Undescribed | Fault::Early);
        let is_excused =
            |register: Option<Register>| register.is_some_and(|register| register != Register::PC);
        let wrong =
            own.iter().find(|finding| !(is_lost(finding.fault) && is_excused(finding.register)));
        ensure!(wrong.is_none(), "in the derived rules: {wrong:?}");
    }
    Ok(instructions)
}

pub fn agreement(bench: &Workbench) -> Result<String> {
    let (files, mut gaps, mut instructions) = (programs(bench)?, BTreeMap::new(), 0);
    for file in &files {
        instructions += compare(file, &mut gaps).with_context(|| file.display().to_string())?;
    }
    Ok(format!(
        "{} files, {instructions} instructions; the CFA or return address differs in known gaps: {gaps:?}",
        files.len()
    ))
}

/// The instructions with complete rules and all instructions, in kernels and in other functions.
fn covered(file: &Path) -> Result<[[usize; 2]; 2]> {
    let (bytes, mut counts) = (std::fs::read(file)?, [[0; 2]; 2]);
    for function in Function::all(&CodeObject::parse(&bytes)?)? {
        let [complete, all] = &mut counts[usize::from(!function.is_kernel)];
        *all += instruction_count(&function, function.address, function.end());
        if let Ok(frames) = Frames::derive(&function) {
            let rows = frames.rows().iter().filter(|row| row.is_complete());
            *complete +=
                rows.map(|row| instruction_count(&function, row.start, row.end)).sum::<usize>();
        }
    }
    Ok(counts)
}

pub fn coverage(bench: &Workbench) -> Result<String> {
    let files = bench.sample(bench.code_objects()?, 40 << 20);
    let counts: Vec<_> = files.par_iter().map(|file| covered(file)).collect::<Result<_>>()?;
    let sum =
        |kind: usize, column: usize| counts.iter().map(|count| count[kind][column]).sum::<usize>();
    let (complete, all) = (sum(0, 0) + sum(1, 0), sum(0, 1) + sum(1, 1));
    let report =
        format!("{complete} of {all} instructions; outside kernels {} of {}", sum(1, 0), sum(1, 1));
    ensure!(all > 0 && complete * 1000 >= all * 999, "only {report}");
    Ok(report)
}
