//! Timings of `objdump`.

use anyhow::{Context, Result};

use super::readelf::{against_llvm, tiny_file};
use super::{Job, Race};
use crate::oracle::stdout;
use crate::workbench::Workbench;

/// A job on a file of the corpus, named as it is typed.
macro_rules! job {
    ($command:literal, $file:literal, $goal:literal) => {
        Job {
            name: concat!($command, " ", $file),
            goal: $goal,
            prepare: |bench| Ok(against_llvm(bench, $command, bench.corpus($file))),
        }
    };
}

pub const JOBS: &[Job] = &[
    job!("objdump -d", "cub-gfx942.co", 20.0),
    Job {
        name: "objdump -d cub-gfx942.co, one core",
        goal: 10.0,
        prepare: |bench| {
            Ok(against_llvm(bench, "objdump -d", bench.corpus("cub-gfx942.co")).on_one_core())
        },
    },
    job!("objdump -d", "cub-gfx908.co", 20.0),
    job!("objdump -d", "cub-gfx1030.co", 20.0),
    job!("objdump -d", "cub-gfx1100.co", 20.0),
    job!("objdump -d", "cub-gfx1201.co", 20.0),
    job!("objdump -dl", "sort.co", 10.0),
    job!("objdump -dr", "libgfortran.a", 10.0),
    Job {
        name: "objdump -d co-v5.hsaco",
        goal: 5.0,
        prepare: |bench| Ok(against_llvm(bench, "objdump -d", tiny_file(bench))),
    },
    Job { name: "objdump --disassemble-symbols librocsparse.so", goal: 1.0, prepare: one_kernel },
];

/// The library's last kernel, in every image that has it, against the listing of all kernels.
fn one_kernel(bench: &Workbench) -> Result<Race> {
    let library = bench.corpus("librocsparse.so");
    let mut kernels = bench.gcnkit("kernels");
    kernels.arg(&library);
    let listing =
        stdout(bench.gcnkit("kernels").arg(&library).args(["--json", "--gpu", "gfx906"]))?;
    let listing: serde_json::Value = serde_json::from_str(&listing)?;
    let last = listing["kernels"].as_array().and_then(|kernels| kernels.last()?["name"].as_str());
    let flag = format!("--disassemble-symbols={}", last.context("the library has no kernels")?);
    Ok(Race::new(bench.gcnkit("objdump").arg(flag).arg(&library)).peer("gcnkit kernels", &kernels))
}
