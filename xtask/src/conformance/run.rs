//! `run`, against the same source run natively, and the simulator as the oracle of the unwinder.

mod backtraces;
mod fixture;
pub mod program;
mod random;
mod rocprim;
mod stops;
mod variables;
mod watch;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::Check;
use crate::oracle::stdout;
use crate::workbench::Workbench;
use program::{Build, Kernel, SLOTS};

pub const CHECKS: &[Check] = &[
    Check { name: "run/native", run: same_as_native },
    Check { name: "run/rocprim", run: rocprim::check },
    Check { name: "run/backtraces", run: backtraces::check },
    Check { name: "run/variables", run: variables::check },
    Check { name: "run/stops", run: stops::check },
];

/// How many failures a check describes.
const MOST_FAILURES: usize = 12;

/// `gcnkit run`, with all but the kernel's arguments.
pub fn command(
    bench: &Workbench,
    file: &Path,
    kernel: &str,
    groups: [u32; 3],
    size: [u32; 3],
) -> Command {
    let [groups, size] = [groups, size].map(|[x, y, z]| format!("{x},{y},{z}"));
    let mut run = bench.gcnkit("run");
    run.arg(file).args(["--kernel", kernel, "--groups", &groups, "--group-size", &size]);
    run
}

fn dwords(path: &Path) -> Result<Vec<u32>> {
    let bytes = fs::read(path).with_context(|| path.display().to_string())?;
    Ok(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

/// Does `work` on each job, on all cores. One failure doesn't hide the others.
fn each<J: Sync, R: Send>(jobs: &[J], work: impl Fn(&J) -> Result<R> + Sync) -> Result<Vec<R>> {
    let results: Vec<_> = jobs.par_iter().with_max_len(1).map(&work).collect();
    let failures: Vec<_> =
        results.iter().filter_map(|result| Some(format!("{:#}", result.as_ref().err()?))).collect();
    let described = failures[..failures.len().min(MOST_FAILURES)].join("\n  ");
    ensure!(failures.is_empty(), "{} of {} fail:\n  {described}", failures.len(), jobs.len());
    results.into_iter().collect()
}

/// Returns how many dwords the kernel wrote.
fn compare(bench: &Workbench, build: &Build, kernel: &Kernel) -> Result<usize> {
    let expected = dwords(&build.native_file(kernel, "out"))?;
    let output = bench.scratch(&format!("{build}-{}.out", kernel.symbol));
    let mut run = command(bench, &build.file, &kernel.symbol, kernel.groups, kernel.size);
    stdout(run.args(build.arguments(kernel, &output)))?;
    let (ours, lines) = (dwords(&output)?, dwords(&build.native_file(kernel, "lines"))?);
    fs::remove_file(output)?;
    ensure!(ours.len() == expected.len() && expected.iter().any(|&dword| dword != 0));
    if let Some(at) = ours.iter().zip(&expected).position(|(ours, expected)| ours != expected) {
        let (item, line) = (at / SLOTS, lines[at]);
        bail!(
            "line {line}, work-item {item}: {:#x}, but natively {:#x}: {run:?}",
            ours[at],
            expected[at]
        );
    }
    Ok(expected.iter().zip(lines).filter(|&(&dword, line)| dword != 0 || line != 0).count())
}

fn same_as_native(bench: &Workbench) -> Result<String> {
    let builds = program::builds(bench)?;
    let runs: Vec<_> = builds
        .iter()
        .flat_map(|build| build.kernels.iter().map(move |kernel| (build, kernel)))
        .collect();
    let counts = each(&runs, |(build, kernel)| {
        compare(bench, build, kernel).with_context(|| format!("{build}, {}", kernel.symbol))
    })?;
    Ok(format!(
        "{} builds, {} kernels, {} results equal",
        builds.len(),
        runs.len(),
        counts.iter().sum::<usize>()
    ))
}
