//! Timings of `dwarfdump`.

use std::path::PathBuf;

use anyhow::Result;

use super::{Job, Race};
use crate::workbench::{Workbench, llvm};

pub const JOBS: &[Job] = &[
    Job {
        name: "dwarfdump --all sort.co",
        goal: 4.0,
        prepare: |bench| race(bench, "--all", bench.corpus("sort.co")),
    },
    Job {
        name: "dwarfdump --all libgfortran.a",
        goal: 4.0,
        prepare: |bench| race(bench, "--all", bench.corpus("libgfortran.a")),
    },
    Job {
        name: "dwarfdump -v sort.o",
        goal: 4.0,
        prepare: |bench| race(bench, "-v", bench.corpus("sort.o")),
    },
    Job {
        name: "dwarfdump --verify sort.co",
        goal: 4.0,
        prepare: |bench| race(bench, "--verify", bench.corpus("sort.co")),
    },
    Job {
        name: "dwarfdump --all, one small kernel",
        goal: 4.0,
        prepare: |bench| race(bench, "--all", bench.shared("fixtures/dwarf/fork-gfx90a-O2.co")),
    },
];

fn race(bench: &Workbench, flag: &str, file: PathBuf) -> Result<Race> {
    Ok(Race::new(bench.gcnkit("dwarfdump").arg(flag).arg(&file))
        .peer("llvm-dwarfdump", llvm("llvm-dwarfdump").arg(flag).arg(&file)))
}
