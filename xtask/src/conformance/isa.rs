//! Checks of the instruction tables, the decoder and the parser.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;

use super::Check;
use crate::isa::compare::{self, Score, Statements};
use crate::isa::oracle::Oracle;
use crate::isa::spec::models::Models;
use crate::oracle::stdout;
use crate::workbench::{Workbench, files_in};

pub const CHECKS: &[Check] = &[
    Check { name: "isa/flipped-words", run: flipped_words },
    Check { name: "isa/statements", run: statements },
];

/// Other modes than the defaults, which each model is tried in.
const MODES: [(&str, &str); 5] = [
    ("gfx1030", "+wavefrontsize64"),
    ("gfx1100", "+wavefrontsize64,-real-true16"),
    ("gfx1200", "+wavefrontsize64"),
    ("gfx1200", "+real-true16"),
    ("gfx1250", "+real-true16"),
];
const SAMPLED: [&str; 6] = ["gfx803", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1250"];

/// Runs `compare` on each target, and fails if it agrees with LLVM on less than 99.9% on any.
fn on_targets(
    workbench: &Workbench,
    compare: impl Fn(&Oracle, &Statements, &mut Rng) -> Result<Score> + Sync,
) -> Result<String> {
    let statements = Statements::read(&test_sources(workbench)?)?;
    let defaults = Models::load().0.into_iter().map(|model| (model.processors[0], ""));
    let is_wanted =
        |(name, mode): &(&str, &str)| workbench.full || mode.is_empty() && SAMPLED.contains(name);
    let targets: Vec<(&str, &str)> = defaults.chain(MODES).filter(is_wanted).collect();
    let score = |&(processor, features): &(&'static str, &str)| {
        let oracle = Oracle { processor, features: features.into(), cache: None };
        let score = compare(&oracle, &statements, &mut Rng::with_seed(1))?;
        let (wrong, compared) = (score.differences.len(), score.compared);
        let examples = score.differences[..wrong.min(10)].join("\n");
        ensure!(
            1000 * wrong < compared,
            "{processor} {features}: {wrong} of {compared} differ\n{examples}"
        );
        Ok((100.0 - 100.0 * wrong as f64 / compared as f64, processor, score))
    };
    let scores: Vec<_> = targets.par_iter().map(score).collect::<Result<_>>()?;
    let compared: usize = scores.iter().map(|row| row.2.compared).sum();
    let crashes: usize = scores.iter().map(|row| row.2.crashes).sum();
    let least = scores
        .iter()
        .fold((100.0, "any"), |least, row| if row.0 < least.0 { (row.0, row.1) } else { least });
    Ok(format!(
        "{compared} on {} targets, at least {:.3}% alike ({}); LLVM crashed on {crashes} more",
        scores.len(),
        least.0,
        least.1
    ))
}

/// The sources of LLVM's assembler tests, which have every instruction.
fn test_sources(workbench: &Workbench) -> Result<Vec<PathBuf>> {
    const FOLDER: &str = "llvm/test/MC/AMDGPU";
    let archive = workbench.shared("fixtures/llvm-tests.tar.zst");
    let tests = workbench.cached("assembler-tests", |folder| {
        let mut tar = Command::new("tar");
        tar.args(["--zstd", "--wildcards", "-xf"]).arg(archive).arg(format!("*{FOLDER}/*"));
        stdout(tar.current_dir(folder)).map(drop)
    })?;
    files_in(&tests.join(FOLDER), |name| name.ends_with(".s"))
}

fn flipped_words(workbench: &Workbench) -> Result<String> {
    let (each, words) = if workbench.full { (8, 1_000_000) } else { (1, 20_000) };
    on_targets(workbench, |oracle, statements, rng| {
        compare::flipped_words(oracle, &statements.sample(each, rng), words, rng)
    })
}

/// Each line is tried on every target, not only on those that its test is for.
fn statements(workbench: &Workbench) -> Result<String> {
    let each = if workbench.full { 20 } else { 2 };
    on_targets(workbench, |oracle, all, rng| compare::statements(oracle, &all.sample(each, rng)))
}
