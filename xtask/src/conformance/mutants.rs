//! No damaged input makes the binary panic, hang or allocate without bound.

use anyhow::{Result, bail};
use gcnkit_mutants::{FORMATS, Format, is_answer};
use rayon::prelude::*;

use super::Check;
use crate::workbench::Workbench;

pub const CHECKS: &[Check] = &[Check { name: "mutants/survive", run: survive }];

/// What one run may take, for inputs of at most 3 MB.
const SECONDS: u32 = 10;
const MEGABYTES: u64 = 1024;

fn survive(workbench: &Workbench) -> Result<String> {
    let count = if workbench.full { 10_000 } else { 100 };
    let only = std::env::var("FORMAT").ok();
    let formats: Vec<_> = FORMATS
        .iter()
        .filter(|format| only.as_ref().is_none_or(|only| only == format.name))
        .collect();
    let (mut runs, mut refusals) = (0, 0);
    for format in &formats {
        let mutants = format.mutants()?.take(count).enumerate().par_bridge();
        let outcomes = mutants.map(|(number, bytes)| try_mutant(workbench, format, number, &bytes));
        let answered: Vec<_> = outcomes.collect::<Result<Vec<_>>>()?.concat();
        if !answered.contains(&true) {
            bail!("every mutant of {} was refused", format.name);
        }
        runs += answered.len();
        refusals += answered.iter().filter(|&&answered| !answered).count();
    }
    anyhow::ensure!(runs > 0, "FORMAT names no format");
    let formats = formats.len();
    Ok(format!("{count} files of each of {formats} formats: {runs} runs, {refusals} refused"))
}

/// Whether each command gave an answer. The folder of a mutant that fails is kept.
fn try_mutant(
    workbench: &Workbench,
    format: &Format,
    number: usize,
    bytes: &[u8],
) -> Result<Vec<bool>> {
    let scratch = tempfile::tempdir()?;
    let mut answered = Vec::new();
    for arguments in format.stage(bytes, scratch.path())? {
        let output = workbench.capped(SECONDS, MEGABYTES).args(&arguments).output()?;
        let Some(status @ 0..=2) = output.status.code() else {
            let (name, status, _kept) = (format.name, output.status, scratch.keep());
            let said = String::from_utf8_lossy(&output.stderr);
            let said = said.rfind("thread '").map_or("", |at| &said[at..]);
            bail!("mutant {number} of {name}: {arguments:?}: {status}\n{said}");
        };
        answered.push(is_answer(&arguments, status as u8));
    }
    Ok(answered)
}
