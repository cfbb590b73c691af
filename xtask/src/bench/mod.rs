//! `cargo xtask bench`: gcnkit and its peers, timed side by side.

mod asm;
mod audit;
mod codeview;
mod containers;
mod disasm;
mod dwarf;
mod edit;
mod isa;
mod link;
mod lint;
pub mod measure;
mod objdump;
mod readelf;
mod run;
mod symbolize;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::workbench::{Setup, Workbench};

const AREAS: &[&[Job]] = &[
    containers::JOBS,
    readelf::JOBS,
    dwarf::JOBS,
    symbolize::JOBS,
    isa::JOBS,
    objdump::JOBS,
    asm::JOBS,
    link::JOBS,
    disasm::JOBS,
    run::JOBS,
    audit::JOBS,
    codeview::JOBS,
    edit::JOBS,
    lint::JOBS,
];

/// Each command is run again and again for this long.
const PATIENCE: Duration = Duration::from_millis(1500);

pub struct Job {
    /// The command and its input, such as `objdump -d cub-gfx942.co`.
    pub name: &'static str,
    /// How many times as fast as the fastest peer gcnkit should be.
    pub goal: f64,
    pub prepare: fn(&Workbench) -> Result<Race>,
}

/// The commands that do one job. Their output is thrown away.
pub struct Race {
    ours: Command,
    peers: Vec<(&'static str, Command)>,
    files: measure::Files,
}

impl Race {
    pub fn new(ours: &Command) -> Self {
        Self { ours: copy(ours), peers: Vec::new(), files: measure::Files::default() }
    }

    pub fn peer(mut self, name: &'static str, command: &Command) -> Self {
        self.peers.push((name, copy(command)));
        self
    }

    /// Feeds `file` to every command.
    pub fn stdin(mut self, file: PathBuf) -> Self {
        self.files.stdin = Some(file);
        self
    }

    /// Removes `file` before each run, as the cost of replacing a file is the file system's.
    pub fn writing(mut self, file: PathBuf) -> Self {
        self.files.output = Some(file);
        self
    }

    /// Confines every command to one core.
    pub fn on_one_core(mut self) -> Self {
        for command in self.peers.iter_mut().map(|(_, command)| command).chain([&mut self.ours]) {
            *command = behind(&["taskset", "-c", "0"], command);
        }
        self
    }
}

fn copy(command: &Command) -> Command {
    behind(&[], command)
}

/// `command` as the last arguments of `prefix`.
fn behind(prefix: &[&str], command: &Command) -> Command {
    let mut words =
        prefix.iter().map(AsRef::as_ref).chain([command.get_program()]).chain(command.get_args());
    let mut whole = Command::new(words.next().unwrap_or_default());
    whole.args(words).envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    if let Some(folder) = command.get_current_dir() {
        whole.current_dir(folder);
    }
    whole
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
}

pub fn run(Args { setup }: Args) -> Result<()> {
    let workbench = Workbench::prepare(&setup, false)?;
    let jobs: Vec<_> =
        AREAS.iter().copied().flatten().filter(|job| setup.wants(job.name)).collect();
    ensure!(!jobs.is_empty(), "no job matches");
    println!("| Job | gcnkit | Fastest peer | Its time | Ratio | Goal | Memory | Peer's memory |");
    println!("|---|--:|---|--:|--:|--:|--:|--:|");
    for Job { name, goal, prepare } in jobs {
        let Race { ours, peers, files } = prepare(&workbench).context(name)?;
        let commands: Vec<_> = peers.iter().map(|peer| &peer.1).chain([&ours]).collect();
        let mut costs = measure::measure(&commands, &files, PATIENCE, &workbench).context(name)?;
        let ours = costs.pop().context("gcnkit wasn't timed")?;
        let peers = peers.iter().map(|peer| peer.0).zip(costs);
        let (peer, theirs) =
            peers.min_by_key(|(_, cost)| cost.time).context("the job has no peer")?;
        let ratio = theirs.time.div_duration_f64(ours.time);
        let missed = if ratio < *goal { " (missed)" } else { "" };
        println!(
            "| `{name}` | {:.1?} | {peer} | {:.1?} | {ratio:.1}× | {goal}×{missed} | {} MB | {} MB |",
            ours.time, theirs.time, ours.megabytes, theirs.megabytes
        );
    }
    Ok(())
}
