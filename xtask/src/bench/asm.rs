//! Timings of `asm`.

use std::path::Path;

use anyhow::Result;

use super::{Job, Race};
use crate::workbench::{Workbench, llvm};

pub const JOBS: &[Job] = &[
    Job {
        name: "mc dense.s",
        goal: 10.0,
        prepare: |bench| race(bench, &bench.corpus("dense.s"), &["-mcpu=gfx942"]),
    },
    Job {
        name: "mc sort.s",
        goal: 5.0,
        prepare: |bench| race(bench, &bench.corpus("sort.s"), &["-mcpu=gfx90a"]),
    },
    Job {
        name: "mc tiles.s, 10,000 steps of macros",
        goal: 5.0,
        prepare: |bench| tiles(bench, "-defsym=STEPS=10000"),
    },
    Job {
        name: "mc tiles.s, 2 steps",
        goal: 1.0,
        prepare: |bench| tiles(bench, "-defsym=STEPS=2"),
    },
];

fn tiles(bench: &Workbench, steps: &str) -> Result<Race> {
    race(bench, &bench.root.join("fixtures/asm/tiles.s"), &["-mcpu=gfx90a", steps])
}

fn race(bench: &Workbench, source: &Path, flags: &[&str]) -> Result<Race> {
    let [mut ours, mut theirs] = [bench.gcnkit("mc"), llvm("llvm-mc")];
    for command in [&mut ours, &mut theirs] {
        command
            .args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-o"])
            .arg(bench.scratch("out.o"))
            .args(flags)
            .arg(source);
    }
    Ok(Race::new(&ours).peer("llvm-mc", &theirs).writing(bench.scratch("out.o")))
}
