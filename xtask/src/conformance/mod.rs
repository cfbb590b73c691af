//! `cargo xtask conformance`: every check against an independent source.

mod asm;
pub mod audit;
pub mod codeview;
mod containers;
mod disasm;
mod dwarf;
pub mod edit;
mod isa;
mod limits;
pub mod link;
pub mod lint;
mod mutants;
mod objdump;
mod readelf;
pub mod run;
mod sim;
mod symbolize;
pub mod triage;

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::workbench::{Setup, Workbench};

const AREAS: &[&[Check]] = &[
    containers::CHECKS,
    readelf::CHECKS,
    dwarf::CHECKS,
    symbolize::CHECKS,
    isa::CHECKS,
    objdump::CHECKS,
    asm::CHECKS,
    link::CHECKS,
    disasm::CHECKS,
    triage::CHECKS,
    sim::CHECKS,
    run::CHECKS,
    audit::CHECKS,
    codeview::CHECKS,
    edit::CHECKS,
    lint::CHECKS,
    limits::CHECKS,
    mutants::CHECKS,
];

pub struct Check {
    /// The area, a slash, and what is checked.
    pub name: &'static str,
    /// Returns a line that says how much was compared.
    pub run: fn(&Workbench) -> Result<String>,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// Take every input, not a seeded sample
    #[arg(long)]
    full: bool,
}

pub fn run(Args { setup, full }: Args) -> Result<()> {
    let workbench = Workbench::prepare(&setup, full)?;
    let (mut passed, mut failed) = (0, 0);
    for check in AREAS.iter().copied().flatten().filter(|check| setup.wants(check.name)) {
        let start = Instant::now();
        let outcome = (check.run)(&workbench);
        let (verdict, count) =
            if outcome.is_ok() { ("ok", &mut passed) } else { ("FAIL", &mut failed) };
        *count += 1;
        let detail = outcome.unwrap_or_else(|error| format!("{error:#}"));
        println!("{verdict:4} {:32} {:5.1} s  {detail}", check.name, start.elapsed().as_secs_f64());
    }
    println!("{passed} passed, {failed} failed");
    ensure!(failed == 0 && passed > 0, "conformance failed");
    Ok(())
}
