//! `gcnkit check`: will this run on that GPU?

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use gcnkit::demangle::demangle;
use gcnkit::inspect::check::{self, KFD_TOPOLOGY, Missing, Verdict};
use gcnkit::target::Device;
use serde_json::json;

use crate::cli::console::{BAD, BOLD, Console, GOOD, Status, Stream};
use crate::cli::progress::Progress;
use crate::cli::table::{counted, one_line, shorten};

const KERNELS_SHOWN: usize = 8;

/// Say whether files will run on a GPU, and what is missing if not
#[derive(clap::Args)]
pub struct Args {
    /// Files, folders or code object URIs
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A target ID (gfx90a:xnack-) or a product (MI300X, "RX 7900 XTX"); may be repeated
    /// [default: this machine's GPUs]
    #[arg(long, value_name = "GPU", conflicts_with = "topology")]
    gpu: Vec<Device>,
    /// Where the kernel driver describes this machine's GPUs
    #[arg(long, value_name = "DIR", default_value = KFD_TOPOLOGY)]
    topology: PathBuf,
    /// Print JSON, which lists every missing kernel
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let of_this_machine = args.gpu.is_empty();
    let devices = if of_this_machine { check::devices_in(&args.topology, |name| std::env::var(name).ok())? } else { args.gpu };
    let progress = Progress::new(&args.files, console.err.is_terminal);
    let mut reported = std::collections::HashSet::new();
    let mut report = |error: gcnkit::inspect::Error| {
        if reported.insert(error.to_string()) {
            progress.suspend(|| console.error(error));
        }
    };
    let verdicts: Vec<_> = devices.into_iter().map(|device| check::check(&args.files, device, &mut report)).collect();
    drop(progress);

    let runs = verdicts.iter().all(|verdict| verdict.runs);
    if args.json {
        let missing: Vec<_> = verdicts.iter().flat_map(|verdict| &verdict.missing).collect();
        console.json(json!({ "runs": runs, "missing": missing, "gpus": verdicts }))?;
    } else {
        for (index, verdict) in verdicts.iter().enumerate() {
            console.out.write_all(if index > 0 { b"\n" } else { b"" })?;
            print(verdict, &mut console.out)?;
        }
        if of_this_machine && !runs && verdicts.iter().any(|verdict| verdict.runs) {
            writeln!(console.out, "\nROCR_VISIBLE_DEVICES hides the GPUs that it doesn't run on from the runtime.")?;
        }
    }
    Ok(if runs { Status::Fine } else { Status::Finding })
}

fn print(verdict: &Verdict, out: &mut Stream) -> io::Result<()> {
    let gpu = &verdict.gpu;
    if verdict.runs {
        out.styled(GOOD, "Runs")?;
        write!(out, " on {gpu}: {} of {} can be loaded", verdict.bundles, counted(verdict.bundles, "bundle"))?;
        let routes = [(verdict.through_generic, "generic code"), (verdict.through_spirv, "SPIR-V that is compiled as it loads")];
        for (count, route) in routes.into_iter().filter(|&(count, _)| count > 0) {
            write!(out, ", {count} as {route}")?;
        }
        writeln!(out, ".")?;
    } else if let Some(instead) = &verdict.no_code {
        out.styled(BAD, "Nothing to run")?;
        writeln!(out, " on {gpu}: there is {}.", one_line(instead))?;
    } else if verdict.missing.is_empty() {
        writeln!(out, "Can't tell whether it runs on {gpu}: part of it couldn't be read.")?;
    } else {
        out.styled(BAD, "Won't run")?;
        writeln!(out, " on {gpu}: code for it is missing from {}.", counted(verdict.missing.len(), "file"))?;
        verdict.missing.iter().try_for_each(|missing| print_missing(missing, out))?;
    }
    verdict.advice.iter().try_for_each(|advice| writeln!(out, "\n{advice}"))
}

fn print_missing(missing: &Missing, out: &mut Stream) -> io::Result<()> {
    let member = missing.member.as_ref().map(|member| format!("({member})")).unwrap_or_default();
    writeln!(out)?;
    out.styled(BOLD, one_line(&format!("{}{member}", missing.file)))?;
    writeln!(out)?;
    if !missing.targets.is_empty() {
        let targets = Vec::from_iter(missing.targets.iter().map(String::as_str)).join(", ");
        let which = match (missing.failing_bundles, missing.bundles) {
            (failing, all) if failing == all => String::new(),
            (failing, all) => format!("{failing} of {all} bundles "),
        };
        writeln!(out, "  {which}built only for {}", one_line(&targets))?;
    }
    if let Some(reason) = &missing.reason {
        writeln!(out, "  {}", one_line(reason))?;
    }
    if !missing.kernels.is_empty() {
        writeln!(out, "  {} would be missing:", counted(missing.kernels.len(), "kernel"))?;
    }
    let room = out.width.map_or(usize::MAX, |width| width.max(40) - 4);
    for name in missing.kernels.iter().take(KERNELS_SHOWN) {
        writeln!(out, "    {}", shorten(&one_line(&demangle(name)), room))?;
    }
    match missing.kernels.len().saturating_sub(KERNELS_SHOWN) {
        0 => Ok(()),
        more => writeln!(out, "    and {more} more, which --json lists"),
    }
}
