//! Timings of `symbolize`.

use std::process::Command;

use anyhow::Result;

use super::{Job, Race};
use crate::oracle::stdout;
use crate::workbench::{Workbench, llvm};

const PEER_VERSION: &str = "0.27.1";

pub const JOBS: &[Job] = &[
    Job {
        name: "symbolize < sort-pcs.txt",
        goal: 10.0,
        prepare: |workbench| {
            Ok(against_llvm(workbench, &[]).stdin(workbench.corpus("sort-pcs.txt")))
        },
    },
    Job { name: "symbolize --no-demangle < sort-pcs.txt", goal: 2.0, prepare: against_addr2line },
    Job {
        name: "symbolize one address of sort.co",
        goal: 3.0,
        prepare: |workbench| Ok(against_llvm(workbench, &["0x80000"])),
    },
];

fn against_llvm(workbench: &Workbench, arguments: &[&str]) -> Race {
    let [mut ours, mut theirs] = [workbench.gcnkit("symbolize"), llvm("llvm-symbolizer")];
    for command in [&mut ours, &mut theirs] {
        command.arg("--obj").arg(workbench.corpus("sort.co")).args(arguments);
    }
    Race::new(&ours).peer("llvm-symbolizer", &theirs)
}

fn against_addr2line(workbench: &Workbench) -> Result<Race> {
    let root = workbench.cached(&format!("addr2line-{PEER_VERSION}"), |root| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["install", "addr2line", "--features=bin", "--version", PEER_VERSION, "--root"]);
        stdout(cargo.arg(root)).map(drop)
    })?;
    let (mut ours, mut theirs) =
        (workbench.gcnkit("symbolize"), Command::new(root.join("bin/addr2line")));
    ours.args(["--no-demangle", "-e"]).arg(workbench.corpus("sort.co"));
    theirs.args(["--llvm", "--functions", "--inlines", "-e"]).arg(workbench.corpus("sort.co"));
    Ok(Race::new(&ours)
        .peer("addr2line (the crate)", &theirs)
        .stdin(workbench.corpus("sort-pcs.txt")))
}
