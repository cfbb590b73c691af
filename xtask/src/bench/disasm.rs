//! Timings of `disasm`. LLVM has nothing that reassembles, so its listing is the peer.

use super::{Job, Race};
use crate::workbench::llvm;

pub const JOBS: &[Job] = &[Job {
    name: "disasm cub-gfx942.co",
    goal: 5.0,
    prepare: |bench| {
        let file = bench.corpus("cub-gfx942.co");
        Ok(Race::new(bench.gcnkit("disasm").arg(&file))
            .peer("llvm-objdump -d", llvm("llvm-objdump").arg("-d").arg(&file)))
    },
}];
