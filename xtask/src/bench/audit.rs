//! Timings of `audit` and `cc`.

use std::process::Command;

use anyhow::Result;

use super::{Job, Race};
use crate::conformance::audit::WHEEL;
use crate::workbench::{Workbench, require};

pub const JOBS: &[Job] = &[
    Job { name: "audit dpctl-0.21.1.whl", goal: 1.0, prepare: wheel },
    Job { name: "cc -- true, with 200 arguments", goal: 1.0, prepare: launcher },
];

fn wheel(workbench: &Workbench) -> Result<Race> {
    require("unzip", "unzip")?;
    let wheel = workbench.corpus(WHEEL);
    Ok(Race::new(workbench.gcnkit("audit").arg(&wheel))
        .peer("unzip -t", Command::new("unzip").arg("-t").arg(&wheel)))
}

/// The launcher may add 2 ms to a program that does nothing, so its peer is one that waits so long.
fn launcher(workbench: &Workbench) -> Result<Race> {
    let mut cc = workbench.gcnkit("cc");
    cc.args("-- true --target=x86_64-pc-windows-msvc -g -gcodeview".split(' '));
    cc.args((0..194).map(|index| format!("-I/opt/project/libraries/part{index}/include")));
    cc.args(["--offload-arch=gfx1100,gfx1201", "-c", "a.hip"]);
    Ok(Race::new(&cc).peer("sleep 0.002", Command::new("sleep").arg("0.002")))
}
