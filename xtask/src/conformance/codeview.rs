//! Checks of `symbolize` on CodeView, PDB files and SPIR-V.

mod msvc;
mod program;

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol};
use regex::Regex;

use super::Check;
use super::symbolize::same_answers;
use crate::oracle::{same_text, stdout};
use crate::workbench::{Workbench, llvm, require};

pub const CHECKS: &[Check] = &[
    Check { name: "codeview/pdb", run: pdbs },
    Check { name: "codeview/objects", run: objects },
    Check { name: "codeview/msvc", run: msvc::check },
    Check { name: "codeview/spirv", run: spirv },
];

const BUILDS: [&str; 3] =
    ["-O2 -g", "-O0 -g -gcolumn-info", "-O2 -gline-tables-only -ffunction-sections -gcolumn-info"];

/// `A` stands for `addr2line`.
const FLAG_SETS: [&str; 7] = [
    "",
    "-a -p --no-demangle --skip-line-zero",
    "--no-inlines --verbose",
    "--output-style=JSON",
    "--functions=none --print-source-context-lines=2",
    "A",
    "A -afipC",
];

/// The addresses of `.text`.
fn code_of(file: &Path) -> Result<Range<u64>> {
    let bytes = fs::read(file)?;
    let file = object::File::parse(&bytes[..])?;
    let text = file.section_by_name(".text").context("no .text")?;
    Ok(text.address()..text.address() + text.size())
}

/// A scratch file with an address on each line.
fn request_file(
    workbench: &Workbench,
    name: &str,
    addresses: impl Iterator<Item = u64>,
) -> Result<PathBuf> {
    let path = workbench.scratch(&format!("{name}-requests.txt"));
    fs::write(&path, addresses.map(|address| format!("{address:#x}\n")).collect::<String>())?;
    Ok(path)
}

/// The library that the benchmark takes.
pub fn large_program(workbench: &Workbench) -> Result<PathBuf> {
    let build = |folder: &Path| program::build(folder, 16, 250, "-O2 -g").map(drop);
    Ok(workbench.cached("codeview-16-250", build)?.join("program.dll"))
}

/// `count` seeded addresses in the code of `file`.
pub fn seeded_requests(workbench: &Workbench, file: &Path, count: usize) -> Result<PathBuf> {
    let (code, mut random) = (code_of(file)?, fastrand::Rng::with_seed(1));
    request_file(workbench, "pdb", (0..count).map(|_| random.u64(code.clone())))
}

fn pdbs(workbench: &Workbench) -> Result<String> {
    let count = if workbench.full { 20_000 } else { 400 };
    let fixtures = ["win-pdb.dll", "sycl-v3-pdb.dll"]
        .map(|name| workbench.shared("fixtures/containers").join(name));
    let mut cases: Vec<_> =
        fixtures.into_iter().map(|file| (file, count, &FLAG_SETS[..])).collect();
    for (index, flags) in BUILDS.iter().enumerate() {
        cases.push((
            program::build(&workbench.scratch(&format!("pdb-{index}")), 3, 20, flags)?,
            count,
            &FLAG_SETS,
        ));
    }
    if workbench.full {
        cases.push((large_program(workbench)?, 100_000, &FLAG_SETS[..1]));
    }
    let mut answers = 0;
    for (file, count, flag_sets) in &cases {
        let requests = seeded_requests(workbench, file, *count)?;
        for flags in *flag_sets {
            same_answers(workbench, flags, file, &requests, Path::new("."))?;
            answers += count;
        }
    }
    Ok(format!("{} files, {answers} answers", cases.len()))
}

/// LLVM reads no CodeView from an object, so its answers are those for the linked file.
fn objects(workbench: &Workbench) -> Result<String> {
    let folder = workbench.scratch("coff");
    let linked = program::build(&folder, 1, 40, "-O2 -g -gcolumn-info")?;
    let object = folder.join("unit0.obj");
    let bytes = fs::read(&object)?;
    let file = object::File::parse(&bytes[..])?;
    let text = file.section_by_name(".text").context("no .text")?;
    let starts =
        file.symbols().filter(|symbol| symbol.section_index() == Some(text.index())).count();
    let ask = |mut command: Command, file: &Path, base| {
        let requests = request_file(workbench, "coff", base..base + text.size())?;
        stdout(command.arg("-e").arg(file).stdin(File::open(requests)?))
    };
    let theirs = ask(llvm("llvm-symbolizer"), &linked, code_of(&linked)?.start)?;
    ensure!(theirs.contains("lib::help"), "nothing was inlined");
    same_text(&ask(workbench.gcnkit("symbolizer"), &object, 0)?, &theirs)?;
    Ok(format!("{} addresses under {starts} symbols", text.size()))
}

/// Each instruction has the position of the `OpLine` before it, as `spirv-dis` lists them. The
/// forms that have no `OpLine` must give the same positions for the same source.
fn spirv(workbench: &Workbench) -> Result<String> {
    require("spirv-dis", "spirv-tools")?;
    let row = Regex::new(r"(?m)(Op\w+)(.*?) *; 0x(\w+)$")?;
    let is_code = |name: &str| ["OpLoad", "OpStore", "OpFMul", "OpSelect"].contains(&name);
    let mut sequences = Vec::new();
    for form in ["lines", "opencl-100", "nonsemantic-100", "nonsemantic-200"] {
        let file = workbench.shared(&format!("fixtures/containers/spirv-{form}.spv"));
        let listing = stdout(Command::new("spirv-dis").arg("--offsets").arg(&file))?;
        let (mut position, mut words, mut expected) = (None, Vec::new(), Vec::new());
        for found in row.captures_iter(&listing) {
            if &found[1] == "OpLine" {
                position = Some(found[2].split(' ').skip(2).collect::<Vec<_>>().join(":"));
            } else if is_code(&found[1]) {
                words.push(u64::from_str_radix(&found[3], 16)? / 4);
                expected.extend(position.clone());
            }
        }
        let mut symbolize = workbench.gcnkit("symbolize");
        symbolize.args(["--no-inlines", "--functions=none", "--obj"]).arg(&file);
        let answers = stdout(symbolize.stdin(File::open(request_file(
            workbench,
            "spirv",
            words.into_iter(),
        )?)?))?;
        let ours: Vec<_> = answers
            .lines()
            .filter_map(|line| Some(line.split_once(".cl:")?.1.to_owned()))
            .collect();
        let expected = if form.starts_with("nonsemantic") {
            sequences.last().context("no form came before")?
        } else {
            &expected
        };
        ensure!(!ours.is_empty() && ours == *expected, "{form}: {ours:?}, not {expected:?}");
        sequences.push(ours);
    }
    Ok(format!("{} instructions in 4 forms", sequences.concat().len()))
}
