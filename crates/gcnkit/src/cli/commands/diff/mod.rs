//! `gcnkit diff`: what a change did to the kernels.

mod render;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use gcnkit::container::Input;
use gcnkit::inspect::diff::{Diff, Failure, Gate, read_baseline};
use gcnkit::inspect::{Detail, Error, KernelInfo, Subject};

use crate::cli::console::{Console, Status};
use crate::cli::scan::scan;
use crate::cli::select::SelectFlags;

/// Compare the kernels of two builds
#[derive(clap::Args)]
pub struct Args {
    /// A file, a folder, or saved `kernels --json` output
    old: PathBuf,
    /// Likewise
    new: PathBuf,
    /// Exit 1 if any of these gets worse: spills, vgpr_spills, sgpr_spills, occupancy, vgprs,
    /// agprs, sgprs, lds, scratch, code_size; or if a kernel is added or removed
    #[arg(long, value_name = "WHAT,...", value_delimiter = ',')]
    fail_on: Vec<Gate>,
    /// Print Markdown, for a comment on a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    select: SelectFlags,
}

#[derive(serde::Serialize)]
struct Report {
    #[serde(flatten)]
    diff: Diff,
    failed: Vec<Failure>,
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let (old, new) = (kernels_of(&args.old, &args.select, console)?, kernels_of(&args.new, &args.select, console)?);
    // A selection may match one side alone, as when a kernel or a target is new.
    let diff = match (old, new) {
        (Err(nothing), Err(_)) => return Err(nothing.into()),
        (old, new) => Diff::new(old.unwrap_or_default(), new.unwrap_or_default()),
    };
    let report = Report { failed: diff.failures(&args.fail_on), diff };
    match (args.json, args.markdown) {
        (true, _) => console.json(&report)?,
        (_, true) => render::markdown(&report, &mut console.out)?,
        _ => render::text(&report, &mut console.out)?,
    }
    Ok(if report.failed.is_empty() { Status::Fine } else { Status::Finding })
}

/// The inner error says that the selection matches nothing on this side.
fn kernels_of(file: &Path, select: &SelectFlags, console: &mut Console) -> Result<Result<Vec<KernelInfo>, Error>> {
    let query = select.query(vec![file.to_owned()]);
    if !file.is_dir()
        && let Some(baseline) = read_baseline(&Input::open(file)?, &query).transpose()
    {
        return inner_if_unselected(baseline.map_err(Into::into));
    }
    let (mut kernels, mut has_machine_code) = (Vec::new(), false);
    let gather = |_: &mut _, _, (is_machine_code, found)| {
        has_machine_code |= is_machine_code;
        kernels.extend(found);
        Ok(())
    };
    let detail = Detail { code_hash: true, ..Detail::default() };
    let read = |subject: &mut Subject<'_>| Ok((subject.code_object()?.is_some(), subject.kernels(detail)?));
    let scanned = scan(&query, console, read, gather);
    // The wrong file must not pass a gate by having nothing to regress.
    if let Some(survey) = scanned.as_ref().ok().filter(|_| !has_machine_code) {
        let why = survey.why_empty().unwrap_or_else(|| "no AMDGPU code object to compare".to_owned());
        bail!("{}: {why}", query.name());
    }
    inner_if_unselected(scanned.map(|_| kernels))
}

fn inner_if_unselected<T>(outcome: Result<T>) -> Result<Result<T, Error>> {
    match outcome.map_err(anyhow::Error::downcast) {
        Ok(found) => Ok(Ok(found)),
        Err(Ok(nothing @ Error::NothingSelected { .. })) => Ok(Err(nothing)),
        Err(Ok(other)) => Err(other.into()),
        Err(Err(other)) => Err(other),
    }
}
