//! The time and memory that one command takes.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{behind, copy};
use crate::workbench::{Workbench, require};

const TURNS: u32 = 10;
const MOST_RUNS_IN_A_TURN: u32 = 20;

/// What a command reads and writes besides its arguments.
#[derive(Default)]
pub struct Files {
    pub stdin: Option<PathBuf>,
    /// A file or a folder.
    pub output: Option<PathBuf>,
    /// The exit status that it must have.
    pub status: i32,
}

pub struct Cost {
    /// The median wall-clock time.
    pub time: Duration,
    /// The peak resident memory.
    pub megabytes: u64,
}

/// The cost of each command. Its first run warms the page cache and gives the memory; the rest give
/// the time, and are repeated for as long as `patience`. The commands take turns, so that a change
/// in the machine's speed falls on all alike.
pub fn measure(
    commands: &[&Command],
    files: &Files,
    patience: Duration,
    workbench: &Workbench,
) -> Result<Vec<Cost>> {
    let memories = commands.iter().map(|command| peak_megabytes(command, files, workbench));
    let memories = memories.collect::<Result<Vec<_>>>()?;
    let mut runs = vec![Vec::new(); commands.len()];
    for turn in 1..=TURNS {
        for (command, times) in commands.iter().zip(&mut runs) {
            while times.iter().sum::<Duration>() < patience * turn / TURNS
                && times.len() < (MOST_RUNS_IN_A_TURN * turn) as usize
            {
                times.push(time(copy(command), files)?);
            }
        }
    }
    let cost = |(mut times, megabytes): (Vec<Duration>, _)| {
        times.sort();
        Cost { time: times[times.len() / 2], megabytes }
    };
    Ok(runs.into_iter().zip(memories).map(cost).collect())
}

fn peak_megabytes(command: &Command, files: &Files, workbench: &Workbench) -> Result<u64> {
    require("/usr/bin/time", "time")?;
    let report = workbench.scratch("peak-memory");
    let report_name = report.to_str().context("the scratch folder's name isn't UTF-8")?;
    time(
        behind(&["/usr/bin/time", "--quiet", "--format=%M", "--output", report_name], command),
        files,
    )?;
    let kibibytes: u64 = fs::read_to_string(&report)?.trim().parse()?;
    Ok((kibibytes * 1024).div_ceil(1_000_000))
}

fn time(mut command: Command, files: &Files) -> Result<Duration> {
    match &files.output {
        Some(folder) if folder.is_dir() => fs::remove_dir_all(folder)?,
        Some(file) if file.exists() => fs::remove_file(file)?,
        _ => {}
    }
    let stdin =
        files.stdin.as_ref().map(File::open).transpose()?.map_or_else(Stdio::null, Stdio::from);
    // cargo sets a library path, which would slow every program's start.
    command.stdin(stdin).stdout(Stdio::null()).stderr(Stdio::null()).env_remove("LD_LIBRARY_PATH");
    let start = Instant::now();
    let status = command.status().with_context(|| format!("can't run {command:?}"))?;
    let elapsed = start.elapsed();
    ensure!(status.code() == Some(files.status), "{command:?}: {status}");
    Ok(elapsed)
}
