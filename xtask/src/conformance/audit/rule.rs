//! The debug-format rule, through `cc --explain`, against what drivers pass to their jobs.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde_json::Value;

use super::{cell, list};
use crate::oracle::{output, stdout};
use crate::workbench::{Workbench, llvm};

const HOSTS: [(&str, &str); 3] = [
    ("linux-gnu", "x86_64-pc-linux-gnu"),
    ("windows-msvc", "x86_64-pc-windows-msvc"),
    ("windows-gnu", "x86_64-w64-windows-gnu"),
];

/// The models of the table, and then more for the random commands. `%` passes a word to a cl-style driver.
const MODELS: [(&str, &str); 9] = [
    ("none", "a.cpp"),
    ("hip", "--offload-arch=gfx90a a.hip"),
    ("hip-spirv", "--offload-arch=amdgcnspirv a.hip"),
    ("cuda", "--offload-arch=sm_70 a.cu"),
    ("openmp", "%-fopenmp --offload-arch=gfx90a a.cpp"),
    ("sycl", "-fsycl a.cpp"),
    ("", "--offload-arch=gfx90a,gfx1100 -x hip a.cpp"),
    ("", "--offload-arch=gfx942:xnack+ --offload-arch=gfx90a --offload-new-driver a.hip"),
    ("", "%-fopenmp %-fopenmp-targets=amdgcn-amd-amdhsa %-Xopenmp-target %-march=gfx90a a.cpp"),
];

/// Those that matter most come more than once.
const FLAGS: &str = "-g -g -g -gcodeview -gcodeview -gcodeview -gdwarf -gdwarf -g0 -g0 -gline-tables-only \
    -gline-tables-only -g1 -g2 -g3 -gmlt -ggdb -ggdb0 -ggdb1 -ggdb3 -glldb -gsce -gdwarf-2 -gdwarf-3 -gdwarf-4 \
    -gdwarf-5 -gline-directives-only -gfull -gmodules -gcolumn-info -gz -gcodeview-ghash -gsplit-dwarf \
    -fstandalone-debug -fno-standalone-debug -fno-limit-debug-info -fno-eliminate-unused-debug-types \
    -fdebug-default-version=3 --cuda-noopt-device-debug -O0 -O2 -O2";
const CL_FLAGS: &str = "/Z7 /Z7 /Zi -Z7 /ZI /O2 /Od";
const SCOPES: [&str; 6] = [
    "-Xarch_device",
    "-Xarch_device",
    "-Xarch_host",
    "-Xarch_host",
    "-Xarch_gfx90a",
    "-Xarch_amdgcn",
];

/// A job: its triple, level, format and version of DWARF.
type Job = [String; 4];

fn command_line(host: &str, model: &str, flags: &str, is_cl: bool) -> Vec<String> {
    let line = format!("--target={host} %-nogpuinc %-nogpulib -c {model} {flags}");
    line.replace('%', if is_cl { "/clang:" } else { "" })
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

fn explain(
    workbench: &Workbench,
    options: &[&str],
    driver: &str,
    words: &[String],
) -> Result<Value> {
    let mut cc = workbench.gcnkit("cc");
    cc.args(["--explain", "--json"]).args(options).args(["--", driver]).args(words);
    Ok(serde_json::from_str(&stdout(&mut cc)?)?)
}

/// The host job first.
fn jobs_of(plan: &Value) -> Vec<Job> {
    let jobs = [&plan["host"]].into_iter().chain(list(&plan["devices"]));
    jobs.map(|job| ["triple", "level", "format", "dwarf_version"].map(|key| cell(&job[key])))
        .collect()
}

pub fn table(workbench: &Workbench) -> Result<String> {
    let table = fs::read_to_string(workbench.shared("fixtures/containers/debug-formats.tsv"))?;
    let rows: Vec<_> = table.lines().skip(1).collect();
    let check = |row: &&str| -> Result<()> {
        let cells: Vec<_> = row.split('\t').collect();
        let named = |table: &[(&str, &'static str)], name| {
            table.iter().find(|row| row.0 == name).map(|row| row.1)
        };
        let (host, model) =
            named(&HOSTS, cells[1]).zip(named(&MODELS, cells[3])).context("an unknown row")?;
        let flags = if cells[4] == "-" { "" } else { cells[4] };
        let words = command_line(host, model, flags, cells[2] == "clang-cl");
        let jobs = jobs_of(&explain(workbench, &["--compiler", cells[0]], cells[2], &words)?);
        let expected = &cells[5..if cells[8] == "-" { 8 } else { 12 }];
        ensure!(jobs.concat()[1..] == *expected, "{row}\n  gcnkit {jobs:?}");
        Ok(())
    };
    rows.par_iter().try_for_each(check)?;
    Ok(format!("{} rows", rows.len()))
}

/// What `-###` shows, or `None` if the driver refuses the command. OpenMP has the host job twice.
fn clang_jobs(workbench: &Workbench, driver: &str, words: &[String]) -> Result<Option<Vec<Job>>> {
    let run = output(llvm(driver).arg("-###").args(words).current_dir(workbench.scratch("")))?;
    let text = String::from_utf8_lossy(&run.stderr);
    let job = |line: &str| {
        let words: Vec<_> = line.split("\" \"").collect();
        let value = |name| words.iter().rev().find_map(|word| word.strip_prefix(name));
        let triple = words.iter().skip_while(|&&word| word != "-triple").nth(1)?;
        let triple = triple.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let level = value("-debug-info-kind=");
        let version = level.and(value("-dwarf-version="));
        let formats = [
            version.map(|_| "dwarf"),
            level.filter(|_| words.contains(&"-gcodeview")).map(|_| "codeview"),
        ];
        let format = formats.into_iter().flatten().collect::<Vec<_>>().join("+");
        let format = if format.is_empty() { "none" } else { &format };
        Some([triple, level.unwrap_or("none"), format, version.unwrap_or("-")].map(str::to_owned))
    };
    let mut jobs: Vec<_> =
        text.lines().filter(|line| line.contains("\"-cc1\"")).filter_map(job).collect();
    let host = jobs.pop();
    jobs.retain(|job| !job[0].starts_with("x86_64"));
    Ok(host
        .filter(|_| !text.contains("error: "))
        .map(|host| [host].into_iter().chain(jobs).collect()))
}

fn random_flags(random: &mut fastrand::Rng, is_cl: bool) -> String {
    let mut flags = String::new();
    for _ in 0..random.usize(..7) {
        let pool = if is_cl && random.u8(..3) == 0 { CL_FLAGS } else { FLAGS };
        let flag = random.choice(pool.split_whitespace().collect::<Vec<_>>()).unwrap_or_default();
        flags += &match random.u8(..if pool == FLAGS { 24 } else { 1 }) {
            1..6 => format!(" %{} %{flag}", SCOPES[random.usize(..SCOPES.len())]),
            6..10 => format!(" %{flag}"),
            10 => " -Xclang -gcodeview".to_owned(),
            _ => format!(" {flag}"),
        };
    }
    flags
}

/// Returns whether clang took the command, and whether `cc` added to it.
fn check_seed(workbench: &Workbench, seed: u64) -> Result<(bool, bool)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let is_cl = random.u8(..3) == 0;
    let driver = if is_cl { "clang-cl" } else { "clang" };
    let (host, model) =
        (HOSTS[random.usize(..HOSTS.len())].1, MODELS[random.usize(..MODELS.len())].1);
    let mut words = command_line(host, model, &random_flags(&mut random, is_cl), is_cl);
    let Some(before) = clang_jobs(workbench, driver, &words)? else { return Ok((false, false)) };
    let plan = explain(workbench, &[], driver, &words)?;
    let ours = jobs_of(&plan);
    ensure!(ours == before, "{driver} {}\n  gcnkit {ours:?}\n  clang  {before:?}", words.join(" "));

    // With what is added every job keeps its level, and has a format that its back end writes.
    let added = list(&plan["added"]);
    words.extend(added.iter().map(cell));
    let after = if added.is_empty() {
        Some(before.clone())
    } else {
        clang_jobs(workbench, driver, &words)?
    };
    let after = after.with_context(|| format!("{driver} refuses {}", words.join(" ")))?;
    let is_sound = |(old, [triple, level, format, _]): (&Job, &Job)| {
        let takes_codeview = triple.contains("windows") || triple.starts_with("spirv64-unknown");
        old[1] == *level && (format != "codeview" || takes_codeview)
    };
    ensure!(
        before.iter().zip(&after).all(is_sound),
        "{driver} {}\n  from {before:?}\n  to   {after:?}",
        words.join(" ")
    );
    Ok((true, !added.is_empty()))
}

pub fn random(workbench: &Workbench) -> Result<String> {
    ["a.cpp", "a.hip", "a.cu"]
        .into_iter()
        .try_for_each(|name| fs::write(workbench.scratch(name), ""))?;
    let count = if workbench.full { 5000 } else { 300 };
    let outcomes: Vec<_> =
        (0..count).into_par_iter().map(|seed| check_seed(workbench, seed)).collect();
    let failures: BTreeSet<_> = outcomes
        .iter()
        .filter_map(|outcome| outcome.as_ref().err())
        .map(|why| (why.to_string().len(), why.to_string()))
        .collect();
    let shortest: Vec<_> = failures.iter().take(8).map(|failure| &*failure.1).collect();
    ensure!(failures.is_empty(), "{} commands differ:\n{}", failures.len(), shortest.join("\n"));
    let taken = outcomes.iter().flatten().filter(|outcome| outcome.0).count();
    let mended = outcomes.iter().flatten().filter(|outcome| outcome.1).count();
    ensure!(
        taken as u64 > count * 3 / 4 && mended > 0,
        "clang took only {taken}; {mended} were mended"
    );
    Ok(format!("{taken} commands, of which cc mended {mended}"))
}
