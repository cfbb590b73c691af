//! `gcnkit triage`.

mod messages;
pub(super) mod waves;

use std::path::PathBuf;

use anyhow::{Result, bail};
use gcnkit::container::Input;
use gcnkit::triage::{Crash, Options};

use crate::cli::console::{Console, Status};

/// Explain a GPU crash from a core file or a log
///
/// Reads core files (merged, or a gpucore with its host core), the ROCm debug agent's output, and
/// the fault messages of the runtime and the kernel. The exit status is 1 if there is a fault.
#[derive(clap::Args)]
pub struct Args {
    /// The cores of one process, and logs; each may be compressed with zstd. `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Programs, libraries, code objects or folders that hold the GPU code
    #[arg(long, num_args = 1.., value_name = "FILE")]
    with: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportFlags,
}

// What the report shows, here and in `run`.
#[derive(clap::Args, Clone, Copy)]
pub struct ReportFlags {
    /// The lane whose variables are shown [default: the one at fault, else the first active]
    #[arg(long, value_name = "N")]
    lane: Option<u32>,
    /// Add the registers
    #[arg(long)]
    registers: bool,
    /// Add each wave's LDS and scratch to the JSON
    #[arg(long, requires = "json")]
    memory: bool,
    /// Describe the waves that were running in full too
    #[arg(long)]
    pub all: bool,
    /// Print JSON, with every wave
    #[arg(long)]
    pub json: bool,
}

impl ReportFlags {
    /// Refuses a lane that the `widest` wave lacks.
    pub fn options(&self, widest: Option<u32>, with: Vec<PathBuf>) -> Result<Options> {
        let Self { lane, registers, memory, json, .. } = *self;
        if let Some((lane, widest)) = lane.zip(widest).filter(|(lane, widest)| lane >= widest) {
            bail!("a wave of {widest} has no lane {lane}");
        }
        Ok(Options { with, lane, registers, memory, every_wave: json })
    }
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let inputs = args.inputs.iter().map(|path| Input::open(path)).collect::<Result<Vec<_>, _>>()?;
    let crash = Crash::read(&inputs)?;
    let widest = crash.waves.iter().map(|wave| wave.registers.lanes).max();
    let (has_files, ReportFlags { all, json, .. }) = (!args.with.is_empty(), args.report);
    let report = crash.report(&args.report.options(widest, args.with)?);
    if json {
        console.json(&report)?;
    } else {
        waves::print(&report, all, &mut console.out)?;
        messages::print(&report, has_files, &mut console.out)?;
    }
    report.errors.iter().for_each(|error| console.error(error));
    Ok(match report.has_fault() {
        true => Status::Finding,
        // What was lost may have held the fault.
        false if !report.missing.is_empty() => Status::Trouble,
        false => Status::Fine,
    })
}
