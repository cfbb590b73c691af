//! Timings of the decoder and printer, with little else in the way.

use std::fmt::Write;
use std::fs;

use anyhow::Result;
use gcnkit_isa::Isa;

use super::{Job, Race};
use crate::workbench::{Workbench, llvm};

pub const JOBS: &[Job] =
    &[Job { name: "mc --disassemble (the bytes of dense.s)", goal: 10.0, prepare: disassemble }];

fn disassemble(workbench: &Workbench) -> Result<Race> {
    let (isa, mut listing) = (Isa::new("gfx942")?, String::new());
    for line in fs::read_to_string(workbench.corpus("dense.s"))?.lines() {
        for byte in isa.assemble(line)?.bytes() {
            write!(listing, "{byte:#04x} ")?;
        }
        listing.push('\n');
    }
    let input = workbench.scratch("dense.txt");
    fs::write(&input, listing)?;
    let flags = ["-triple=amdgcn", "-mcpu=gfx942", "--disassemble", "-show-encoding"];
    let race = Race::new(workbench.gcnkit("mc").args(flags).arg(&input));
    Ok(race.peer("llvm-mc", llvm("llvm-mc").args(flags).arg(&input)))
}
