//! Timings of `link`.

use std::ffi::OsStr;

use anyhow::Result;

use super::{Job, Race};
use crate::conformance::link::program::{fortran_library, kernels, program};
use crate::workbench::{Workbench, llvm};

pub const JOBS: &[Job] = &[
    Job {
        name: "link sort.o",
        goal: 2.0,
        prepare: |workbench| race(workbench, &[], &[workbench.corpus("sort.o")]),
    },
    Job {
        name: "link 500 objects of one kernel each",
        goal: 2.0,
        prepare: |workbench| race(workbench, &[], &kernels(workbench, 500)?),
    },
    Job {
        name: "link 300 C++ objects",
        goal: 2.0,
        prepare: |workbench| race(workbench, &[], &program(workbench, 300)?),
    },
    Job {
        name: "link --gc-sections 300 C++ objects",
        goal: 2.0,
        prepare: |workbench| race(workbench, &["--gc-sections"], &program(workbench, 300)?),
    },
    Job {
        name: "link --whole-archive libgfortran.a",
        goal: 2.0,
        prepare: |workbench| {
            race(workbench, &["-Bsymbolic", "--whole-archive"], &fortran_library(workbench)?)
        },
    },
];

fn race(workbench: &Workbench, flags: &[&str], inputs: &[impl AsRef<OsStr>]) -> Result<Race> {
    let [mut ours, mut theirs] = [workbench.gcnkit("link"), llvm("ld.lld")];
    for linker in [&mut ours, &mut theirs] {
        linker
            .arg("-shared")
            .args(flags)
            .args(inputs)
            .arg("-o")
            .arg(workbench.scratch("linked.co"));
    }
    Ok(Race::new(&ours).peer("ld.lld", &theirs).writing(workbench.scratch("linked.co")))
}
