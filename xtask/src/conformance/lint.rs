//! `lint`, against compilers: silent on what they write, and not once a wait is taken out of it.

mod deletions;
mod hazards;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde_json::Value;

use super::Check;
use crate::oracle::{output, stdout};
use crate::workbench::{Workbench, llvm};

pub const CHECKS: &[Check] = &[
    Check { name: "lint/corpus", run: corpus },
    Check { name: "lint/gcc", run: gcc },
    Check { name: "lint/functions", run: functions },
    Check { name: "lint/deletions", run: deletions::check },
    Check { name: "lint/sequences", run: hazards::sequences },
    Check { name: "lint/products", run: hazards::products },
];

/// A GPU of each set of rules, with its wave size.
const GPUS: [(&str, u32); 12] = [
    ("gfx803", 64),
    ("gfx906", 64),
    ("gfx908", 64),
    ("gfx90a", 64),
    ("gfx942", 64),
    ("gfx950", 64),
    ("gfx1010", 32),
    ("gfx1030", 32),
    ("gfx1100", 32),
    ("gfx1100", 64),
    ("gfx1151", 32),
    ("gfx1201", 32),
];

/// The findings of a `gcnkit lint` command, which must not fail.
fn findings(lint: &mut Command) -> Result<Vec<Value>> {
    let run = output(lint.arg("--json"))?;
    let errors = String::from_utf8_lossy(&run.stderr);
    ensure!(
        matches!(run.status.code(), Some(0 | 1)) && errors.is_empty(),
        "{lint:?}: {errors:.2000}"
    );
    let mut report: Value = serde_json::from_slice(&run.stdout)?;
    Ok(std::mem::take(report["findings"].as_array_mut().context("no findings list")?))
}

fn expect_silence(bench: &Workbench, files: &[PathBuf]) -> Result<()> {
    let found = findings(bench.gcnkit("lint").args(files))?;
    ensure!(found.is_empty(), "{} findings, such as {}", found.len(), found[0]);
    Ok(())
}

fn corpus(bench: &Workbench) -> Result<String> {
    let files = bench.sample(bench.code_objects()?, 60 << 20);
    expect_silence(bench, &files)?;
    let bytes: u64 = files.iter().filter_map(|file| Some(fs::metadata(file).ok()?.len())).sum();
    Ok(format!("no finding in {} code objects, {} MB", files.len(), bytes >> 20))
}

/// GCC 12 leaves out two kinds of wait state that LLVM adds, as `lint/sequences` shows.
fn gcc(bench: &Workbench) -> Result<String> {
    let found = findings(bench.gcnkit("lint").arg(bench.corpus("libgfortran.a")))?;
    let count = |part| found.iter().filter(|one| one["message"].to_string().contains(part)).count();
    let (stores, addresses) = (count("a wide store still reads"), count("vector memory reads s"));
    ensure!(stores > 0 && stores + addresses == found.len(), "other findings than the known ones");
    Ok(format!("{stores} wide stores are overwritten early, and {addresses} SGPRs read early"))
}

/// Silent on functions at -O0 and -O2, and not once they fail to restore a register.
fn functions(bench: &Workbench) -> Result<String> {
    let source = bench.root.join("xtask/src/conformance/lint/functions.c");
    let compile = |&((gpu, lanes), level): &((&str, u32), &str)| {
        let assembly = bench.scratch(&format!("lint-{gpu}-{lanes}{level}.s"));
        let mut clang = llvm("clang");
        clang.args([
            "--target=amdgcn-amd-amdhsa",
            "-nogpulib",
            "-S",
            level,
            &format!("-mcpu={gpu}"),
        ]);
        clang.args((lanes == 64).then_some("-mwavefrontsize64"));
        stdout(clang.arg(&source).arg("-o").arg(&assembly)).map(|_| assembly)
    };
    let builds: Vec<_> = GPUS.iter().flat_map(|&gpu| [(gpu, "-O0"), (gpu, "-O2")]).collect();
    let files = builds.par_iter().map(compile).collect::<Result<Vec<_>>>()?;
    expect_silence(bench, &files)?;
    let restores = files.par_iter().map(|file| without_restores(bench, file));
    let restores: usize = restores.collect::<Result<Vec<_>>>()?.iter().sum();
    Ok(format!("no finding in {} builds; {restores} lost restores are all found", files.len()))
}

/// Takes from each function the last instruction that puts its frame pointer back.
fn without_restores(bench: &Workbench, assembly: &Path) -> Result<usize> {
    let (mut text, mut damaged) = (String::new(), Vec::new());
    for function in fs::read_to_string(assembly)?.split_inclusive("; -- End function") {
        let name =
            function.split_once("; -- Begin function ").and_then(|rest| rest.1.lines().next());
        let restore = function.rfind("\ts_mov_b32 s33, s").filter(|&at| {
            function[..at].contains("\ts_mov_b32 s33, s32")
                || function[..at].contains("\ts_and_b32 s33")
        });
        match name.zip(restore).filter(|(name, _)| *name != "private_function") {
            Some((name, at)) if function[at..].contains("s_setpc_b64 s[30:31]") => {
                text.extend([&function[..at], ";", &function[at..]]);
                damaged.push(name.to_owned());
            }
            _ => text += function,
        }
    }
    let path = assembly.with_extension("damaged.s");
    fs::write(&path, text)?;
    let found = findings(bench.gcnkit("lint").arg(&path))?;
    ensure!(!damaged.is_empty(), "{} has no frame pointer to lose", assembly.display());
    for name in &damaged {
        let is_found = |one: &Value| one["kernel"] == *name && one["rule"] == "callee-saved";
        ensure!(found.iter().any(is_found), "{}: {name} loses s33 unnoticed", path.display());
    }
    Ok(damaged.len())
}
