//! Timings of `symbolize` on a PDB.

use anyhow::Result;

use super::{Job, Race};
use crate::conformance::codeview::{large_program, seeded_requests};
use crate::workbench::{Workbench, llvm};

pub const JOBS: &[Job] = &[
    Job {
        name: "symbolize 100,000 addresses by a PDB",
        goal: 2.0,
        prepare: |workbench| race(workbench, 100_000),
    },
    Job {
        name: "symbolize one address by a PDB",
        goal: 2.0,
        prepare: |workbench| race(workbench, 1),
    },
];

fn race(workbench: &Workbench, count: usize) -> Result<Race> {
    let library = large_program(workbench)?;
    let race = Race::new(workbench.gcnkit("symbolize").arg("--obj").arg(&library));
    Ok(race
        .peer("llvm-symbolizer", llvm("llvm-symbolizer").arg("--obj").arg(&library))
        .stdin(seeded_requests(workbench, &library, count)?))
}
