//! Timings of `lint`. Nothing else does its job, so the peer is our own listing of the same code.

use std::path::PathBuf;

use anyhow::Result;

use super::{Job, Race};
use crate::workbench::Workbench;

/// It may take five times as long as the listing.
const GOAL: f64 = 0.2;

macro_rules! job {
    ($file:literal) => {
        Job {
            name: concat!("lint ", $file),
            goal: GOAL,
            prepare: |bench| race(bench, bench.corpus($file)),
        }
    };
}

pub const JOBS: &[Job] = &[
    job!("cub-gfx942.co"),
    job!("cub-gfx1100.co"),
    job!("cub-gfx1201.co"),
    job!("librocrand.so"),
    Job {
        name: "lint calls-gfx942.co",
        goal: GOAL,
        prepare: |bench| race(bench, bench.root.join("fixtures/listings/calls-gfx942.co")),
    },
];

fn race(bench: &Workbench, file: PathBuf) -> Result<Race> {
    Ok(Race::new(bench.gcnkit("lint").arg(&file))
        .peer("gcnkit objdump -d", bench.gcnkit("objdump").arg("-d").arg(&file)))
}
