//! Timings of `readelf` and `readobj`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::{Job, Race};
use crate::workbench::{Workbench, llvm, require};

pub const JOBS: &[Job] = &[
    Job {
        name: "readelf -a -W libgfortran.a",
        goal: 2.0,
        prepare: |bench| against_all(bench, bench.corpus("libgfortran.a")),
    },
    Job {
        name: "readelf -a -W sort.o",
        goal: 2.0,
        prepare: |bench| against_all(bench, bench.corpus("sort.o")),
    },
    // Only LLVM's tools print metadata as YAML.
    Job {
        name: "readelf --notes cub-gfx942.co",
        goal: 2.0,
        prepare: |bench| Ok(against_llvm(bench, "readelf --notes", bench.corpus("cub-gfx942.co"))),
    },
    Job {
        name: "readobj --all libgfortran.a",
        goal: 2.0,
        prepare: |bench| Ok(against_llvm(bench, "readobj --all", bench.corpus("libgfortran.a"))),
    },
    Job {
        name: "readelf -a -W co-v5.hsaco",
        goal: 5.0,
        prepare: |bench| Ok(against_llvm(bench, "readelf -a -W", tiny_file(bench))),
    },
];

pub fn tiny_file(bench: &Workbench) -> PathBuf {
    bench.shared("fixtures/containers/co-v5.hsaco")
}

/// `command`, which starts with a tool's name, in gcnkit and in LLVM.
pub fn against_llvm(bench: &Workbench, command: &str, file: PathBuf) -> Race {
    let (tool, flags) = command.split_once(' ').unwrap_or((command, ""));
    let mut theirs = llvm(&format!("llvm-{tool}"));
    Race::new(bench.gcnkit(tool).args(flags.split(' ')).arg(&file))
        .peer("LLVM", theirs.args(flags.split(' ')).arg(&file))
}

fn against_all(bench: &Workbench, file: PathBuf) -> Result<Race> {
    require("readelf", "binutils")?;
    require("eu-readelf", "elfutils")?;
    Ok(against_llvm(bench, "readelf -a -W", file.clone())
        .peer("GNU readelf", Command::new("readelf").args(["-a", "-W"]).arg(&file))
        .peer("eu-readelf", Command::new("eu-readelf").args(["-a", "-W"]).arg(&file)))
}
