//! No damaged input makes the binary panic, hang or allocate without bound.
//!
//! Starting a process costs more than reading a mutant, so a format's commands take turns.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use gcnkit_mutants::{FORMATS, Format, is_answer};
use rayon::prelude::*;

use super::Check;
use crate::workbench::Workbench;

pub const CHECKS: &[Check] = &[Check { name: "mutants/survive", run: survive }];

/// What one run may take, for inputs of at most 3 MB.
const SECONDS: u32 = 10;
const MEGABYTES: u64 = 1024;

#[derive(Default)]
struct Tally {
    answers: usize,
    refusals: usize,
    /// The first case of each different failure. Its folder is kept.
    failures: BTreeMap<String, String>,
}

fn survive(workbench: &Workbench) -> Result<String> {
    let count = if workbench.full { 10_000 } else { 100 };
    let only = std::env::var("FORMAT").ok();
    let wanted = |format: &&Format| only.as_ref().is_none_or(|only| only == format.name);
    let (tally, mut formats) = (Mutex::new(Tally::default()), 0);
    let answers = || tally.lock().map_or(0, |tally| tally.answers);
    for format in FORMATS.iter().filter(wanted) {
        let before = answers();
        let mutants = format.mutants()?.take(count).enumerate().par_bridge();
        mutants.try_for_each(|mutant| try_mutant(workbench, format, mutant, &tally))?;
        ensure!(answers() > before, "every mutant of {} was refused", format.name);
        formats += 1;
    }
    let Tally { answers, refusals, failures } = tally.into_inner()?;
    let failures: String =
        failures.iter().map(|(what, case)| format!("\n{what}\n  {case}")).collect();
    ensure!(failures.is_empty(), failures);
    ensure!(formats > 0, "FORMAT names no format");
    Ok(format!(
        "{count} files of each of {formats} formats: {answers} answers, {refusals} refusals"
    ))
}

fn try_mutant(
    workbench: &Workbench,
    format: &Format,
    (turn, bytes): (usize, Vec<u8>),
    tally: &Mutex<Tally>,
) -> Result<()> {
    let mut scratch = tempfile::tempdir()?;
    for arguments in format.stage_turn(turn, &bytes, scratch.path())? {
        let mut command = workbench.capped(SECONDS, MEGABYTES);
        let output = command.args(&arguments).env("RUST_BACKTRACE", "0").output()?;
        let mut tally = tally.lock().expect("nothing panics while it is held");
        match output.status.code() {
            Some(status @ 0..=2) if is_answer(&arguments, status as u8) => tally.answers += 1,
            Some(0..=2) => tally.refusals += 1,
            _ => {
                let said = String::from_utf8_lossy(&output.stderr);
                let place = said.split("panicked at ").nth(1).and_then(|rest| rest.lines().next());
                let what =
                    format!("{:?}: {} {}", arguments[0], output.status, place.unwrap_or_default());
                tally.failures.entry(what).or_insert_with(|| {
                    scratch.disable_cleanup(true);
                    format!("{arguments:?}")
                });
            }
        }
    }
    Ok(())
}
