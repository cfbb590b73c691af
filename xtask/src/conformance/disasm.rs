//! Checks that `disasm` loses nothing.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gcnkit_object::{CodeObject, elf};

use super::Check;
use super::readelf::fixture_objects;
use crate::oracle::stdout;
use crate::workbench::{Workbench, files_in, llvm};

pub const CHECKS: &[Check] = &[
    Check {
        name: "disasm/corpus",
        run: |bench| round_trip(bench, &bench.sample(bench.code_objects()?, 60 << 20), with_gcnkit),
    },
    Check {
        name: "disasm/fixtures",
        run: |bench| round_trip(bench, &supported_fixtures(bench)?, with_gcnkit),
    },
    Check { name: "disasm/libgfortran", run: libgfortran },
    Check { name: "disasm/through-llvm", run: through_llvm },
];

/// Makes `output` from `source`: a linked code object or, if `is_relocatable`, an object.
type Build = fn(&Workbench, &Path, &Path, bool) -> Result<()>;

fn with_gcnkit(
    bench: &Workbench,
    source: &Path,
    output: &Path,
    is_relocatable: bool,
) -> Result<()> {
    let mut build = bench.gcnkit(if is_relocatable { "as" } else { "link" });
    let flags = if is_relocatable { None } else { Some("-shared") };
    stdout(build.args(flags).arg(source).arg("-o").arg(output)).map(drop)
}

fn with_llvm(_: &Workbench, source: &Path, output: &Path, _: bool) -> Result<()> {
    let text = std::fs::read_to_string(source)?;
    let target = text.split(['"']).nth(1).and_then(|id| id.split_once("--"));
    let (_, target) = target.context("the source names no target")?;
    let mut parts = target.split(':');
    let processor = parts.next().unwrap_or_default();
    let features =
        parts.map(|mode| format!("-mattr={}{}", &mode[mode.len() - 1..], &mode[..mode.len() - 1]));
    let object = output.with_extension("o");
    let mut mc = llvm("llvm-mc");
    mc.args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-mcpu", processor]).args(features);
    stdout(mc.arg(source).arg("-o").arg(&object))?;
    stdout(llvm("ld.lld").arg("-shared").arg(object).arg("-o").arg(output)).map(drop)
}

fn supported_fixtures(bench: &Workbench) -> Result<Vec<PathBuf>> {
    let mut files = fixture_objects(bench)?;
    // Version 2 is refused, and symbol versions take room that moves the code.
    files.retain(|file| !file.ends_with("co-v2.hsaco") && !file.ends_with("tables.so"));
    Ok(files)
}

fn libgfortran(bench: &Workbench) -> Result<String> {
    let folder = bench.cached("libgfortran-members", |folder| {
        stdout(llvm("llvm-ar").arg("x").arg(bench.corpus("libgfortran.a")).current_dir(folder))
            .map(drop)
    })?;
    round_trip(bench, &bench.sample(files_in(&folder, |_| true)?, 3 << 20), with_gcnkit)
}

/// The source means the same to LLVM's assembler and linker as to ours.
fn through_llvm(bench: &Workbench) -> Result<String> {
    let calls = |gpu| bench.root.join(format!("fixtures/listings/calls-{gpu}.co"));
    let mut files = Vec::from(["gfx942", "gfx1200", "gfx1250"].map(calls));
    files.extend([bench.corpus("sort.co"), bench.shared("fixtures/dwarf/clang22-gfx90a-O0.co")]);
    round_trip(bench, &files, with_llvm)
}

fn round_trip(bench: &Workbench, files: &[PathBuf], build: Build) -> Result<String> {
    let (source, rebuilt, mut bytes) = (bench.scratch("disasm.s"), bench.scratch("disasm.co"), 0);
    for file in files {
        let mut compare = || -> Result<()> {
            let original = std::fs::read(file)?;
            let original = CodeObject::parse(&original)?;
            stdout(bench.gcnkit("disasm").arg(file).arg("-o").arg(&source))?;
            build(bench, &source, &rebuilt, original.is_relocatable())?;
            bytes += same_contents(&original, &CodeObject::parse(&std::fs::read(&rebuilt)?)?)?;
            Ok(())
        };
        compare().with_context(|| file.display().to_string())?;
    }
    ensure!(bytes > 0, "nothing was compared");
    Ok(format!("{} files, {bytes} bytes of code, data and metadata equal", files.len()))
}

/// Compares notes, the sections that are loaded, and their relocations. Returns the bytes.
fn same_contents(original: &CodeObject, rebuilt: &CodeObject) -> Result<usize> {
    ensure!(original.flags() == rebuilt.flags(), "the target differs");
    // A file with no section headers is compared symbol by symbol.
    let by_symbol = original.sections().len() == 0;
    let (wanted, got) = (contents(original, by_symbol)?, contents(rebuilt, by_symbol)?);
    for (name, bytes) in &wanted {
        let Some((_, other)) = got.iter().find(|(other, _)| other == name) else {
            bail!("{name} is missing");
        };
        let place = bytes.iter().zip(other).position(|(a, b)| a != b);
        ensure!(
            bytes == other,
            "{name} differs from {:#x}",
            place.unwrap_or(bytes.len().min(other.len()))
        );
    }
    Ok(wanted.iter().map(|(_, bytes)| bytes.len()).sum())
}

fn contents(object: &CodeObject, by_symbol: bool) -> Result<Vec<(String, Vec<u8>)>> {
    let notes = object.notes()?.into_iter().filter(|note| note.name != b"GNU");
    let mut all = vec![("the notes".into(), notes.flat_map(|note| note.data).copied().collect())];
    let is_content = |section: &gcnkit_object::Section| {
        section.has(elf::SHF_ALLOC)
            && section.kind == elf::SHT_PROGBITS
            && !section.name.starts_with(b".eh_frame")
    };
    for section in object.sections().filter(is_content) {
        all.push((section.to_string(), object.section_data(&section)?.to_vec()));
    }
    for symbol in object.dynamic_symbols()?.iter().filter(|symbol| by_symbol && symbol.size > 0) {
        let bytes = object.bytes_from(&symbol).and_then(|bytes| bytes.get(..symbol.size as usize));
        if let Some(bytes) = bytes {
            all.push((String::from_utf8_lossy(symbol.name).into_owned(), bytes.to_vec()));
        }
    }
    let symbols = object.symbols()?;
    for table in object.sections().filter(|s| s.is_relocation_table() && object.is_relocatable()) {
        let target = object.section(table.info as usize)?;
        let describe = |entry: gcnkit_object::Relocation| {
            // What is meant, whether a local symbol or its section is named.
            let symbol = symbols.get(entry.symbol).context("a relocation has no symbol")?;
            let (name, value) = match symbol.section.filter(|_| symbol.binding == elf::STB_LOCAL) {
                Some(index) => (object.section(index)?.name, symbol.value as i64),
                None => (symbol.name, 0),
            };
            let (name, addend) = (name.escape_ascii(), value + entry.addend.unwrap_or(0));
            Ok(format!("{:08x} {} {name} {addend}\n", entry.offset, entry.number))
        };
        if is_content(&target) {
            let mut lines =
                object.relocations(&table)?.map(describe).collect::<Result<Vec<_>>>()?;
            lines.sort();
            all.push((format!("the relocations of {target}"), lines.concat().into_bytes()));
        }
    }
    Ok(all)
}
