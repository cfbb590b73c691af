//! Timings of `dwarfdump`, of the evaluator and of deriving unwind rules.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Job, Race};
use crate::oracle::{same_output, stdout};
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
    Job {
        name: "cfi --derive cub-gfx942.co",
        goal: 0.34,
        prepare: |bench| derive(bench, bench.corpus("cub-gfx942.co")),
    },
    Job {
        name: "cfi --derive, functions at -O0",
        goal: 0.34,
        prepare: |bench| derive(bench, bench.shared("fixtures/dwarf/clang22-gfx90a-O0.co")),
    },
    Job { name: "evaluate 2 million standard DWARF expressions", goal: 1.0, prepare: evaluate },
];

fn derive(bench: &Workbench, file: PathBuf) -> Result<Race> {
    Ok(Race::new(bench.gcnkit("cfi").arg("--derive").arg(&file))
        .peer("gcnkit objdump -d", bench.gcnkit("objdump").arg("-d").arg(&file)))
}

fn evaluate(bench: &Workbench) -> Result<Race> {
    let example = |arguments: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "build",
            "--release",
            "--package",
            "gcnkit-debuginfo",
            "--example",
            "evaluate",
        ]);
        let messages = stdout(cargo.arg("--message-format=json").current_dir(&bench.root))?;
        let executable = |line| {
            Some(
                serde_json::from_str::<serde_json::Value>(line).ok()?["executable"]
                    .as_str()?
                    .to_owned(),
            )
        };
        let mut command = Command::new(
            messages.lines().rev().find_map(executable).context("cargo built no example")?,
        );
        command.args(arguments);
        anyhow::Ok(command)
    };
    let (mut ours, mut gimlis) = (example(&[])?, example(&["gimli"])?);
    same_output(&mut ours, &mut gimlis)?;
    Ok(Race::new(&ours).peer("gimli", &gimlis))
}

fn race(bench: &Workbench, flag: &str, file: PathBuf) -> Result<Race> {
    Ok(Race::new(bench.gcnkit("dwarfdump").arg(flag).arg(&file))
        .peer("llvm-dwarfdump", llvm("llvm-dwarfdump").arg(flag).arg(&file)))
}
