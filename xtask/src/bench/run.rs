//! Timings of `run` and `triage`.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Job, Race};
use crate::conformance::run::command;
use crate::conformance::run::program::{STRICT, device_compiler};
use crate::conformance::triage::multiply_waves;
use crate::oracle::stdout;
use crate::workbench::{Workbench, llvm};

/// At most three times as long as native code.
const NEAR_NATIVE: f64 = 0.33;

pub const JOBS: &[Job] = &[
    Job {
        name: "run arithmetic, gfx942",
        goal: NEAR_NATIVE,
        prepare: |bench| kernel(bench, "arithmetic", 1 << 19, ("gfx942", 64)),
    },
    Job {
        name: "run arithmetic, gfx1100",
        goal: NEAR_NATIVE,
        prepare: |bench| kernel(bench, "arithmetic", 1 << 19, ("gfx1100", 32)),
    },
    Job {
        name: "run memory, gfx942",
        goal: NEAR_NATIVE,
        prepare: |bench| kernel(bench, "memory", 1 << 22, ("gfx942", 64)),
    },
    Job {
        name: "run memory, gfx1100",
        goal: NEAR_NATIVE,
        prepare: |bench| kernel(bench, "memory", 1 << 22, ("gfx1100", 32)),
    },
    Job {
        name: "run stencil, gfx942",
        goal: NEAR_NATIVE,
        prepare: |bench| kernel(bench, "stencil", 1 << 22, ("gfx942", 64)),
    },
    Job {
        name: "run (tiny)",
        goal: NEAR_NATIVE,
        prepare: |bench| kernel(bench, "arithmetic", 256, ("gfx942", 64)),
    },
    Job { name: "triage 10,000 waves", goal: 1.0, prepare: many_waves },
];

/// Against the same source as scalar code on one core. Both read and write the same files.
fn kernel(bench: &Workbench, name: &str, items: u32, target: (&str, u32)) -> Result<Race> {
    let source = bench.root.join("xtask/src/bench/run/kernels.c");
    let [code, program, input, output] =
        ["kernels.co", "native", "input", "output"].map(|name| bench.scratch(name));
    stdout(device_compiler(target, "-O2").arg(&source).arg("-o").arg(&code))?;
    let mut clang = llvm("clang");
    clang.args(STRICT).args(["-O2", "-fno-vectorize", "-fno-slp-vectorize"]);
    stdout(
        clang
            .args([format!("-DNAME={name}"), format!("-DITEMS={items}")])
            .arg(&source)
            .arg("-o")
            .arg(&program),
    )?;
    let mut bytes = vec![0; 4 * items as usize];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    fs::write(&input, bytes)?;

    let (mut ours, mut native) =
        (command(bench, &code, name, [items / 256, 1, 1], [256, 1, 1]), Command::new(program));
    ours.args([
        format!("in:{}", input.display()),
        format!("out:{}:{}", 4 * items, output.display()),
    ]);
    native.args([&input, &output]);
    let [simulated, expected] =
        [&mut ours, &mut native].map(|run| stdout(run).and_then(|_| Ok(fs::read(&output)?)));
    ensure!(simulated? == expected?, "the results differ");
    Ok(Race::new(&ours).peer("native", &native).writing(output))
}

/// No other tool reads such a core without ROCm, so the peer is the goal itself: one second.
fn many_waves(bench: &Workbench) -> Result<Race> {
    let mut core =
        zstd::decode_all(fs::File::open(bench.shared("fixtures/cores/gfx90a.core.zst"))?)?;
    multiply_waves(&mut core, 1429, 0).context("the core has no waves")?;
    fs::write(bench.scratch("many.core"), core)?;
    // A core with a fault gives the exit status 1.
    let mut ours = Command::new("sh");
    ours.args(["-c", r#""$0" triage "$1"; test $? = 1"#])
        .arg(&bench.binary)
        .arg(bench.scratch("many.core"));
    Ok(Race::new(&ours).peer("one second", Command::new("sleep").arg("1")))
}
