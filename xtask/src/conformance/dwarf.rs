//! Checks of `dwarfdump` against LLVM's, of the evaluator on every location of the corpus, and of
//! derived unwind rules against the compilers'.

mod allowance;
mod derived;
mod locations;
mod variants;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

use super::Check;
use crate::oracle::stdout;
use crate::workbench::{Workbench, files_in, llvm};
use allowance::compare;

pub const CHECKS: &[Check] = &[
    Check { name: "dwarf/corpus", run: corpus },
    Check { name: "dwarf/variants", run: variants::check },
    Check { name: "dwarf/verify", run: verify },
    Check { name: "dwarf/llvm-suite", run: |bench| bench.llvm_suite(&["--tool", "dwarfdump"]) },
    Check { name: "dwarf/digests", run: digests },
    Check { name: "dwarf/vectors", run: vectors },
    Check { name: "dwarf/locations", run: locations::check },
    Check { name: "dwarf/derived-agreement", run: derived::agreement },
    Check { name: "dwarf/derived-coverage", run: derived::coverage },
];

/// The corpus's files with debug information, and the four producers' fixtures.
fn inputs(bench: &Workbench) -> Result<Vec<PathBuf>> {
    let mut files: Vec<_> =
        ["sort.co", "sort.o", "libgfortran.a"].map(|name| bench.corpus(name)).into();
    files.extend(bench.sample(bench.images_of("librocrand.so")?, 4 << 20));
    files.extend(files_in(&bench.shared("fixtures/dwarf"), |name| {
        name.ends_with(".o") || name.ends_with(".co")
    })?);
    Ok(files)
}

fn corpus(bench: &Workbench) -> Result<String> {
    let (files, mut total) = (inputs(bench)?, allowance::Count::default());
    for file in &files {
        for flag in ["--all", "-v"] {
            total += compare(bench, &[flag], file)?;
        }
    }
    Ok(format!("{} files: {total}", files.len()))
}

fn verify(bench: &Workbench) -> Result<String> {
    let report = stdout(bench.gcnkit("dwarfdump").arg("--verify").args(inputs(bench)?))?;
    let count = |start| report.lines().filter(|line| line.starts_with(start)).count();
    ensure!(count("Verifying unit") > 0, "no unit was verified");
    Ok(format!("{} objects with {} units accepted", count("No errors."), count("Verifying unit")))
}

/// The tests of the binary compare it with these digests, so they must be those of LLVM's output.
fn digests(bench: &Workbench) -> Result<String> {
    let folder = bench.root.join("fixtures");
    let table = std::fs::read_to_string(folder.join("dwarf/llvm-22.tsv"))?;
    for (digest, arguments) in table.lines().filter_map(|line| line.split_once('\t')) {
        let text = stdout(llvm("llvm-dwarfdump").args(arguments.split(' ')).current_dir(&folder))?;
        let found: String = Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect();
        ensure!(found == digest, "LLVM's output for `{arguments}` has the digest {found}");
    }
    Ok(format!("{} digests", table.lines().count()))
}

fn vectors(bench: &Workbench) -> Result<String> {
    let (passed, failures) =
        crate::vectors::run_file(&bench.shared("fixtures/dwarf/expressions.tsv"))?;
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(format!("{passed} passed, 0 failed"))
}
