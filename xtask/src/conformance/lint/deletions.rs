//! Deletes one wait or `s_nop` from each of many compiled kernels, and counts those that are missed.
//!
//! Any instruction of the class `Wait` and any `s_nop` may be picked, whatever it is there for.
//! `GCNKIT_SHOW_MISSES=1` prints each miss with the code around it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use gcnkit_flow::{Function, Graph};
use gcnkit_isa::Class;
use gcnkit_object::CodeObject;

use super::findings;
use crate::workbench::Workbench;

/// The share that must be caught, in percent.
const GOAL: usize = 90;

/// The rules that say that a wait is missing.
const RULES: [&str; 7] = [
    "missing-wait",
    "barrier-wait",
    "wait-states",
    "mask-wait-states",
    "matrix-hazard",
    "alu-hazard",
    "xnack-replay",
];

pub fn check(bench: &Workbench) -> Result<String> {
    let mut files = bench.images_of("cub.so")?;
    // The older GPUs, from an older compiler.
    let is_older = |file: &_| {
        ["gfx803", "gfx900", "gfx906"].iter().any(|gpu| format!("{file:?}").contains(gpu))
    };
    files.extend(bench.images_of("librocrand.so")?.into_iter().filter(is_older));
    files.push(bench.corpus("sort.co"));
    let each = if bench.full { 400 } else { 100 };

    let mut by_gpu = BTreeMap::<_, (usize, usize)>::new();
    for file in &files {
        let (gpu, caught, all) = delete_in(bench, file, each)?;
        let counts = by_gpu.entry(gpu).or_default();
        *counts = (counts.0 + caught, counts.1 + all);
    }
    let (caught, all) = by_gpu.values().fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    let parts = by_gpu.iter().map(|(gpu, (caught, all))| format!("{gpu} {caught}/{all}"));
    let parts = parts.collect::<Vec<_>>().join(", ");
    let summary =
        format!("{caught} of {all} caught, {:.1}%: {parts}", 100.0 * caught as f64 / all as f64);
    ensure!(all > 1000 && 100 * caught >= GOAL * all, "{summary}");
    Ok(summary)
}

/// Returns the GPU, and of the deletions how many were caught and how many there were.
fn delete_in(bench: &Workbench, file: &Path, most: usize) -> Result<(&'static str, usize, usize)> {
    let original = fs::read(file)?;
    let object = CodeObject::parse(&original)?;
    let mut random = fastrand::Rng::with_seed(original.len() as u64);
    let mut functions = Function::all(&object)?;
    random.shuffle(&mut functions);

    let (mut bytes, mut deleted) = (original.clone(), Vec::new());
    for function in &functions {
        let graph = Graph::new(function);
        let is_wait = |&step: &usize| {
            let instruction = graph.steps[step].instruction;
            instruction.is_some_and(|one| one.class() == Class::Wait || one.mnemonic() == "s_nop")
        };
        let waits: Vec<_> = (0..graph.steps.len()).filter(is_wait).collect();
        // A far branch would have to be rewritten too.
        let has_far_branch = (graph.steps.iter().filter_map(|step| step.instruction))
            .any(|instruction| instruction.class() == Class::IndirectBranch);
        let Some(step) = random.choice(waits).filter(|_| !has_far_branch) else { continue };
        let code = &mut bytes[object.offset_of(function.code) as usize..][..function.code.len()];
        delete(function, &graph, step, code)?;
        let around = graph.steps[step.saturating_sub(8)..].iter().take(12);
        let around = around.filter_map(|one| {
            let mark = if one.address == graph.steps[step].address { ">" } else { " " };
            Some(format!("{mark} {:x} {}\n", one.address, one.instruction?))
        });
        deleted.push((String::from_utf8_lossy(function.name), around.collect::<String>()));
        if deleted.len() == most {
            break;
        }
    }

    let path = bench.scratch("deleted.co");
    fs::write(&path, bytes)?;
    let found = findings(bench.gcnkit("lint").arg(&path))?;
    let is_damaged =
        |one: &&serde_json::Value| deleted.iter().any(|(name, _)| one["kernel"] == **name);
    if let Some(stray) =
        found.iter().find(|one| !is_damaged(one) || !RULES.iter().any(|rule| one["rule"] == *rule))
    {
        anyhow::bail!("{}: no deletion explains {stray}", file.display());
    }
    let gpu = object.target().context("no target")?.processor.name;
    let missed = deleted.iter().filter(|(name, _)| found.iter().all(|one| one["kernel"] != **name));
    if std::env::var_os("GCNKIT_SHOW_MISSES").is_some() {
        missed.clone().for_each(|(_, around)| println!("{gpu}\n{around}"));
    }
    Ok((gpu, deleted.len() - missed.count(), deleted.len()))
}

/// Takes the step's four bytes out of `code`, mends the branches over it, and pads the end.
fn delete(function: &Function<'_>, graph: &Graph, step: usize, code: &mut [u8]) -> Result<()> {
    let gone = graph.steps[step].address;
    let moved = |address: u64| if address > gone { address - 4 } else { address };
    for step in &graph.steps {
        if let Some(target) = step.instruction.and_then(|one| one.branch_target(step.address)) {
            let words = (moved(target).wrapping_sub(moved(step.address) + 4) as i64 / 4) as i16;
            code[(step.address - function.address) as usize..][..2]
                .copy_from_slice(&words.to_le_bytes());
        }
    }
    let rest = &mut code[(gone - function.address) as usize..];
    rest.rotate_left(4);
    let end = rest.len() - 4;
    rest[end..].copy_from_slice(function.isa.assemble("s_endpgm")?.bytes());
    Ok(())
}
