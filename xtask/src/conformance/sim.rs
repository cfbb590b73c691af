//! The simulator has every instruction that the corpus uses on the GPUs that it is meant for.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use gcnkit_flow::Function;
use gcnkit_object::CodeObject;
use rayon::prelude::*;

use super::Check;
use crate::workbench::Workbench;

pub const CHECKS: &[Check] = &[Check { name: "sim/mnemonics", run: mnemonics }];

const GPUS: [&str; 6] = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"];
/// Besides the first use of each mnemonic, one in this many is tried, with whatever modifiers.
const STRIDE: usize = 499;

/// Mnemonics by GPU, each with whether it is implemented.
type Uses = BTreeSet<(&'static str, &'static str, bool)>;

fn uses(path: &PathBuf) -> Result<Uses> {
    let (bytes, mut uses, mut seen) = (fs::read(path)?, Uses::new(), HashSet::new());
    let functions = Function::all(&CodeObject::parse(&bytes)?)?;
    let functions = functions.iter().filter(|function| GPUS.contains(&function.isa.processor()));
    let decoded = functions.flat_map(|function| function.isa.instructions(function.code));
    for (index, instruction) in decoded.flat_map(|(_, instruction)| instruction).enumerate() {
        let names = instruction.halves().unwrap_or([instruction; 2]).map(|half| half.mnemonic());
        if seen.insert(names.map(str::as_ptr)) || index % STRIDE == 0 {
            let (gpu, works) =
                (instruction.isa().processor(), gcnkit_sim::is_implemented(&instruction));
            uses.extend(names.map(|name| (gpu, name, works)));
        }
    }
    Ok(uses)
}

fn mnemonics(bench: &Workbench) -> Result<String> {
    let mut files = bench.sample(bench.code_objects()?, 50 << 20);
    files.extend(GPUS.map(|gpu| bench.corpus(&format!("cub-{gpu}.co"))));
    let all: Uses =
        files.par_iter().map(uses).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let lacking: Vec<_> = all.iter().filter(|row| !row.2).map(|row| (row.0, row.1)).collect();
    ensure!(lacking.is_empty(), "not implemented: {lacking:?}");
    ensure!(GPUS.iter().all(|gpu| all.iter().any(|row| row.0 == *gpu)), "a GPU has no code");
    let names: BTreeSet<_> = all.iter().map(|row| row.1).collect();
    Ok(format!("{} mnemonics, {} counted by GPU", names.len(), all.len()))
}
