//! Checks of `as`, `mc` and the emitter.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use gcnkit_emit::Format;
use gcnkit_object::CodeObject;

use super::Check;
use crate::oracle::{output, same_output, stdout};
use crate::workbench::{Workbench, files_in, llvm};

#[allow(dead_code)]
#[path = "../../../crates/emit/examples/kernel.rs"]
mod example;

pub const CHECKS: &[Check] = &[
    Check { name: "asm/llvm-suite", run: suite },
    Check { name: "asm/fixtures", run: fixtures },
    Check { name: "asm/corpus", run: corpus },
    Check { name: "asm/clang-22", run: clang_22 },
    Check { name: "asm/newer-compilers", run: newer_compilers },
    Check { name: "asm/source-debug-info", run: source_debug_info },
    Check { name: "asm/emit-example", run: emit_example },
    Check { name: "asm/retarget", run: retarget },
];

const GENERATIONS: [&str; 11] = [
    "gfx803", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100",
    "gfx1200", "gfx1250",
];

/// All of LLVM's tests of `mc`: directives, instructions and disassembly.
fn suite(bench: &Workbench) -> Result<String> {
    bench.llvm_suite(&["--tool", "mc"])
}

/// gcnkit's `mc` and LLVM's, with the same arguments.
fn assemblers(bench: &Workbench, source: &Path, gpu: &str, flags: &[&str]) -> [Command; 2] {
    [bench.gcnkit("mc"), llvm("llvm-mc")].map(|mut command| {
        command.args(["-triple=amdgcn-amd-amdhsa", "-mcpu", gpu]).args(flags).arg(source);
        command.current_dir(source.with_file_name("")).env("DEBUG_PRODUCER", "an assembler");
        command
    })
}

fn bytes(command: &mut Command) -> Result<Vec<u8>> {
    let result = output(command)?;
    ensure!(
        result.status.success(),
        "{command:?}: {:.2000}",
        String::from_utf8_lossy(&result.stderr)
    );
    Ok(result.stdout)
}

/// Returns the object that both assemblers make.
fn same_object(bench: &Workbench, source: &Path, gpu: &str, flags: &[&str]) -> Result<Vec<u8>> {
    let [ours, theirs] = assemblers(bench, source, gpu, flags)
        .map(|mut command| bytes(command.arg("-filetype=obj")));
    let (ours, theirs) = (ours?, theirs?);
    let common = ours.iter().zip(&theirs).take_while(|(ours, theirs)| ours == theirs).count();
    ensure!(ours == theirs, "{} for {gpu} differs at byte {common:#x}", source.display());
    Ok(ours)
}

fn same_listing(bench: &Workbench, source: &Path, gpu: &str) -> Result<usize> {
    let [mut ours, mut theirs] = assemblers(bench, source, gpu, &["-show-encoding"]);
    same_output(&mut ours, &mut theirs)
}

fn fixtures(bench: &Workbench) -> Result<String> {
    let sources = files_in(&bench.root.join("fixtures/asm"), |name| name.ends_with(".s"))?;
    for source in &sources {
        let is_current =
            same_object(bench, source, "gfx90a", &[])? == fs::read(source.with_extension("o"))?;
        ensure!(is_current, "the object of {} is out of date", source.display());
        same_listing(bench, source, "gfx90a")?;
    }
    Ok(format!("{} sources give LLVM's object and text", sources.len()))
}

fn corpus(bench: &Workbench) -> Result<String> {
    let sort = same_object(bench, &bench.corpus("sort.s"), "gfx90a", &[])?.len();
    let dense = same_object(bench, &bench.corpus("dense.s"), "gfx942", &[])?.len();
    Ok(format!("sort.s ({sort} bytes) and dense.s ({dense} bytes) give LLVM's objects"))
}

fn clang_22(bench: &Workbench) -> Result<String> {
    let (source, mut lines) = (bench.scratch("compiled.s"), 0);
    for (gpu, level) in GENERATIONS.into_iter().flat_map(|gpu| [(gpu, "-O0"), (gpu, "-O2")]) {
        let mut clang = llvm("clang");
        clang
            .args(["-x", "hip", "--cuda-device-only", "-nogpulib", "-nogpuinc", "-g", "-S", level])
            .arg(format!("--offload-arch={gpu}"));
        clang.arg("-include").arg(bench.shared("fixtures/dwarf/frames.hip"));
        stdout(clang.arg(bench.root.join("fixtures/asm/templates.hip")).arg("-o").arg(&source))?;
        same_object(bench, &source, gpu, &[])?;
        lines += same_listing(bench, &source, gpu)?;
    }
    Ok(format!(
        "{} GPUs at -O0 and -O2 give LLVM's objects and its {lines} lines of text",
        GENERATIONS.len()
    ))
}

/// A section's bytes, and its relocations with names in place of symbol numbers.
fn content(object: &[u8], name: &str) -> Result<(Vec<u8>, Vec<String>)> {
    let object = CodeObject::parse(object)?;
    let section = object.section_by_name(name).with_context(|| format!("no {name}"))?;
    let (symbols, mut relocations) = (object.symbols()?, Vec::new());
    if let Some(table) = object.section_by_name(&format!(".rela{name}")) {
        for entry in object.relocations(&table)? {
            let symbol = symbols.get(entry.symbol).context("no such symbol")?;
            let home = symbol
                .section
                .map(|index| object.section(index))
                .transpose()?
                .map(|home| home.name);
            relocations.push(format!(
                "{} {} {:?} {home:?} {:?}",
                entry.offset, entry.number, symbol.name, entry.addend
            ));
        }
    }
    Ok((object.section_data(&section)?.into(), relocations))
}

/// Whether the code is the same, but for clang 23's 0x80 in unused third sources of VOP3.
fn same_but_for_filler(ours: &[u8], theirs: &[u8]) -> bool {
    let words = |bytes: &[u8]| -> Vec<u32> {
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    };
    let (ours, theirs) = (words(ours), words(theirs));
    let is_filler = |index: usize| {
        let differing = ours[index] ^ theirs[index];
        index > 0
            && ours[index - 1] >> 26 == 0x35
            && differing & !(0x80 << 18 | 0x80 << 9) == 0
            && ours[index] & differing == 0
    };
    ours.len() == theirs.len()
        && (0..ours.len()).all(|index| ours[index] == theirs[index] || is_filler(index))
}

fn newer_compilers(bench: &Workbench) -> Result<String> {
    let is_newer = |name: &str| name.ends_with(".s") && !name.starts_with("clang22");
    let (sources, mut sections, mut whole) =
        (files_in(&bench.shared("fixtures/dwarf"), is_newer)?, 0, 0);
    for source in &sources {
        let label = source.file_name().unwrap_or_default().to_string_lossy();
        let (is_fork, has_filler) =
            (label.starts_with("fork"), label.starts_with("clang23-gfx1100"));
        let augmentation = if is_fork { "[llvm:v0.0]" } else { "" };
        let ours = bytes(bench.gcnkit("as").arg(source).args([
            "-o",
            "-",
            "--frame-augmentation",
            augmentation,
        ]))?;
        let theirs = fs::read(source.with_extension("o"))?;
        ensure!(is_fork || has_filler || ours == theirs, "{label}: the objects differ");
        whole += usize::from(ours == theirs);
        for section in CodeObject::parse(&theirs)?.sections() {
            let name = str::from_utf8(section.name)?;
            let is_comparable = [".text", ".rodata", ".data", ".note", ".eh_frame"].contains(&name)
                || name.starts_with(".debug") && !(is_fork && name == ".debug_line");
            if is_comparable {
                let (ours, theirs) = (content(&ours, name)?, content(&theirs, name)?);
                let is_same = ours.0 == theirs.0
                    || has_filler && name == ".text" && same_but_for_filler(&ours.0, &theirs.0);
                ensure!(is_same && ours.1 == theirs.1, "{label}: {name} differs");
                sections += 1;
            }
        }
    }
    Ok(format!(
        "{sections} sections of {} objects are equal, and {whole} whole files",
        sources.len()
    ))
}

fn verify(object: &Path) -> Result<()> {
    stdout(llvm("llvm-dwarfdump").arg("--verify").arg(object)).map(drop)
}

fn source_debug_info(bench: &Workbench) -> Result<String> {
    let (source, object) = (bench.root.join("fixtures/asm/tiles.s"), bench.scratch("tiles.o"));
    for version in ["-dwarf-version=2", "-dwarf-version=3", "-dwarf-version=4", "-dwarf-version=5"]
    {
        same_object(bench, &source, "gfx90a", &["-g", version])?;
    }
    stdout(bench.gcnkit("as").arg(&source).arg("-g").arg("-o").arg(&object))?;
    verify(&object)?;
    stdout(bench.gcnkit("cfi").arg("--verify").arg(&object))?;
    let frames = stdout(llvm("llvm-dwarfdump").arg("--debug-frame").arg(&object))?;
    ensure!(
        frames.matches(" FDE ").count() == 1 && frames.trim_end().ends_with(".eh_frame contents:"),
        "{frames}"
    );
    Ok("mc -g gives LLVM's objects in DWARF 2 to 5, and LLVM verifies as -g".into())
}

fn emit_example(bench: &Workbench) -> Result<String> {
    let build = |format| example::build(format).map_err(|error| anyhow::anyhow!("{error}"));
    let (object, text) = (bench.scratch("iota.o"), bench.scratch("iota.s"));
    fs::write(&object, build(Format::Object)?)?;
    fs::write(&text, build(Format::Text)?)?;
    verify(&object)?;
    ensure!(
        same_object(bench, &text, "gfx942", &[])? == fs::read(&object)?,
        "the text gives another object"
    );
    let entries = stdout(llvm("llvm-dwarfdump").arg(&object))?;
    ensure!(
        entries.contains("DW_OP_regx SGPR0, DW_OP_piece 0x4, DW_OP_regx SGPR1, DW_OP_piece 0x4"),
        "{entries}"
    );
    Ok("LLVM verifies the object, and makes the same one from the text".into())
}

/// The numbers of the lines that `command` reports errors on.
fn refused_lines(command: &mut Command) -> Result<BTreeSet<usize>> {
    let report = String::from_utf8(output(command)?.stderr)?;
    report
        .lines()
        .filter(|line| line.contains(": error: "))
        .map(|line| Ok(line.split(':').nth(1).context("no line")?.parse()?))
        .collect()
}

fn retarget(bench: &Workbench) -> Result<String> {
    let (source, bare) = (bench.scratch("gfx942.s"), bench.scratch("instructions.s"));
    let text =
        stdout(bench.gcnkit("disasm").arg(bench.shared("fixtures/dwarf/clang22-gfx942-O2.co")))?;
    fs::write(&source, &text)?;
    // LLVM gets the instructions alone, on the same lines.
    let is_instruction = |line: &&str| {
        ["s_", "v_", "ds_", "flat_", "global_", "scratch_", "buffer_"]
            .iter()
            .any(|prefix| line.trim_start().starts_with(prefix))
    };
    fs::write(
        &bare,
        text.lines()
            .map(|line| Some(line).filter(is_instruction).unwrap_or(""))
            .collect::<Vec<_>>()
            .join("\n"),
    )?;
    let ours = refused_lines(bench.gcnkit("as").arg(&source).args(["--gpu", "gfx90a", "-o", "-"]))?;
    let theirs =
        refused_lines(llvm("llvm-mc").args(["-triple=amdgcn", "-mcpu=gfx90a"]).arg(&bare))?;
    ensure!(
        ours == theirs && !ours.is_empty(),
        "lines differ: {:?}",
        ours.symmetric_difference(&theirs)
    );
    Ok(format!("exactly the {} instructions that gfx90a lacks are refused", ours.len()))
}
