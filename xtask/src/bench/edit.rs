//! Timings of `edit`.

use std::process::Command;

use super::{Job, Race};
use crate::conformance::edit::keep_one_gpu;

pub const JOBS: &[Job] = &[Job {
    name: "edit librocsparse.so --keep-gpu gfx90a:xnack-",
    goal: 0.5,
    prepare: |workbench| {
        let (output, mut copy) = (workbench.scratch("edited.so"), Command::new("cp"));
        // A file system that shares blocks would copy nothing.
        copy.arg("--reflink=never").arg(workbench.corpus("librocsparse.so")).arg(&output);
        Ok(Race::new(&keep_one_gpu(workbench, &output)).peer("cp", &copy).writing(output))
    },
}];
