//! `cargo xtask sweep`: how the time and memory of every command grow with its input.

mod inputs;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::bench::measure::{Cost, Files, measure};
use crate::workbench::{Setup, Workbench};
use inputs::Size;

const SIZES: [(&str, Size); 3] = [
    ("tiny", Size { units: 1, blocks: 1, crashes: 1, addresses: 1 }),
    ("usual", Size { units: 500, blocks: 2_000, crashes: 100, addresses: 20_000 }),
    ("large", Size { units: 5_000, blocks: 20_000, crashes: 1_000, addresses: 200_000 }),
];

/// Each command line, and the flag that makes it print JSON if there is one. `<` gives standard
/// input, and `out` is removed before each run.
const JOBS: &[(&str, Option<&str>)] = &[
    ("library.so", JSON),
    ("ls library.so", JSON),
    ("extract library.so --gpu gfx942 -o out", None),
    ("size library.so --by template", JSON),
    ("kernels library.so", JSON),
    ("kernels units.co --args --spills", JSON),
    ("kernels long.co --spills", JSON),
    ("check library.so --gpu gfx90a", JSON),
    ("diff baseline.json library.so", JSON),
    ("symbolize --obj units.co < addresses.txt", Some("--output-style=JSON")),
    ("locate units.co --pc _ZN6u000006windowIfEET_NS_4SpanIS1_EEii+0x20", JSON),
    ("eval lit4;push_lane;mul", JSON),
    ("cfi units.co", JSON),
    ("cfi units.co --verify", JSON),
    ("cfi long.co --derive", JSON),
    ("triage crash.core", JSON),
    ("triage crash.log --with gather-gfx90a.co", JSON),
    (
        "run units.co --kernel u000004blurIf --groups 1 --group-size 64 struct:null,u32:0 struct:null,u32:0 i32:1",
        JSON,
    ),
    ("run long.co --groups 4 --group-size 256 out:1024:out", JSON),
    ("lint units.co", JSON),
    ("lint long.co", JSON),
    ("lint flat.s", JSON),
    ("audit library.so", JSON),
    ("cc --explain -- clang++ -x hip -g -c unit.hip @objects.txt", None),
    ("edit library.so --keep-gpu gfx942 --compress -o out", None),
    ("edit library.so --strip-debug -o out", JSON),
    ("edit units.co --add-cfi -o out", None),
    ("disasm units.co --source", None),
    ("disasm long.co --live", None),
    ("disasm long.co --graph", None),
    ("as flat.s -g -o out", None),
    ("mc -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -show-encoding flat.s", None),
    ("link @objects.txt --allow-multiple-definition -o out", None),
    ("readelf --all library.so", None),
    ("readobj --all units.co", Some("--elf-output-style=JSON")),
    ("objdump -dl units.co", None),
    ("objdump -d --symbolize-operands long.co", None),
    ("dwarfdump --all units.co", None),
    ("dwarfdump --verify units.co", None),
];

/// The commands whose inputs here hold a finding, so that they exit with 1.
const FINDERS: [&str; 3] = ["audit", "check", "triage"];

const JSON: Option<&str> = Some("--json");

/// Each cell's runs are repeated for this long.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// Make the inputs in this folder, unless they are there, and keep them
    #[arg(long, value_name = "DIR")]
    keep: Option<std::path::PathBuf>,
}

pub fn run(Args { setup, keep }: Args) -> Result<()> {
    let workbench = Workbench::prepare(&setup, false)?;
    let as_json = |&(line, json): &(&str, Option<&str>)| json.map(|flag| format!("{line} {flag}"));
    let lines = JOBS.iter().flat_map(|job| [Some(job.0.to_owned()), as_json(job)]).flatten();
    let lines: Vec<_> = lines.filter(|line| setup.wants(line)).collect();
    ensure!(!lines.is_empty(), "no job matches");
    let root = std::path::absolute(keep.unwrap_or_else(|| workbench.scratch("sweep")))?;
    for (name, size) in SIZES.iter().filter(|(name, _)| !root.join(name).exists()) {
        inputs::make(&workbench, size, &root.join(name))?;
    }
    println!("| Command | Tiny | Usual | 10× | Time grows | Usual memory | 10× memory |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for line in lines {
        let cost =
            |size: usize| cost(&workbench, &line, &root.join(SIZES[size].0)).context(line.clone());
        let (tiny, usual, large) = (cost(0)?, cost(1)?, cost(2)?);
        let [tiny_time, usual_time, large_time] =
            [&tiny, &usual, &large].map(|cost| cost.time.as_secs_f64() * 1e3);
        println!(
            "| `{line}` | {tiny_time:.1} ms | {usual_time:.0} ms | {large_time:.0} ms | {:.1}× | {} MB | {} MB |",
            large_time / usual_time,
            usual.megabytes,
            large.megabytes
        );
    }
    Ok(())
}

fn cost(workbench: &Workbench, line: &str, folder: &Path) -> Result<Cost> {
    let mut files = Files { output: Some(folder.join("out")), ..Files::default() };
    let mut command = std::process::Command::new(&workbench.binary);
    let mut words = line.split(' ');
    files.status = i32::from(FINDERS.iter().any(|finder| line.starts_with(finder)));
    while let Some(word) = words.next() {
        match word {
            "<" => files.stdin = words.next().map(|name| folder.join(name)),
            _ => _ = command.arg(word),
        }
    }
    Ok(measure(&[command.current_dir(folder)], &files, PATIENCE, workbench)?.remove(0))
}
