//! Large inputs, for comparing and timing linkers.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use object::read::archive::ArchiveFile;
use rayon::prelude::*;

use crate::oracle::stdout;
use crate::workbench::{Workbench, files_in, llvm};

/// Objects compiled from one C++ source with different parameters. They share templates in COMDAT
/// groups, strings, virtual tables and debug information, and each calls the next.
pub fn program(workbench: &Workbench, units: usize) -> Result<Vec<PathBuf>> {
    let source = workbench.root.join("fixtures/link/unit.cpp");
    let folder = workbench.cached(&format!("link-{units}-{}", fs::metadata(&source)?.len()), |folder| {
        (0..units).into_par_iter().try_for_each(|unit| {
            let mut clang = llvm("clang");
            clang.args("--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -c -fno-rtti -fno-exceptions".split(' '));
            clang.args([["-O0", "-O1", "-O2"][unit % 3], ["-gdwarf-4", "-gdwarf-5"][unit % 2]]);
            clang.args(["-ffunction-sections", "-fdata-sections", "-fstack-size-section"].iter().take(unit % 4));
            clang.arg(format!("-DUNIT={unit}")).arg(format!("-DNEXT={}", (unit + 1) % units));
            stdout(clang.arg(&source).arg("-o").arg(folder.join(format!("{unit:04}.o")))).map(drop)
        })
    })?;
    files_in(&folder, |name| name.ends_with(".o"))
}

/// `libgfortran.a`, after an object with empty functions for all that it needs of the C library.
pub fn fortran_library(workbench: &Workbench) -> Result<[PathBuf; 2]> {
    /// `EI_ABIVERSION` and `e_flags`. LLVM 22 can't write the code object version that GCC does.
    const TARGET_FIELDS: [std::ops::Range<usize>; 2] = [8..9, 48..52];
    let library = workbench.corpus("libgfortran.a");
    let folder = workbench.cached("fortran-stubs", |folder| {
        let list = |kind| stdout(llvm("llvm-nm").args(["-j", "-g", kind]).arg(&library));
        let (undefined, defined) = (list("--undefined-only")?, list("--defined-only")?);
        let defined: BTreeSet<_> = defined.lines().collect();
        let missing: BTreeSet<_> =
            undefined.lines().filter(|name| !defined.contains(name)).collect();
        let stubs = missing.iter().map(|name| format!(".globl {name}\n{name}: s_endpgm\n"));
        fs::write(folder.join("stubs.s"), stubs.collect::<String>())?;
        let flags = "-triple=amdgcn-amd-amdhsa -mcpu=gfx906 -filetype=obj stubs.s -o stubs.o";
        stdout(llvm("llvm-mc").args(flags.split(' ')).current_dir(folder))?;
        let (mut object, archive) = (fs::read(folder.join("stubs.o"))?, fs::read(&library)?);
        let member = ArchiveFile::parse(&*archive)?.members().next().context("no members")??;
        for field in TARGET_FIELDS {
            object[field.clone()].copy_from_slice(&member.data(&*archive)?[field]);
        }
        Ok(fs::write(folder.join("stubs.o"), object)?)
    })?;
    Ok([folder.join("stubs.o"), library])
}

/// Small objects with one kernel each.
pub fn kernels(workbench: &Workbench, count: usize) -> Result<Vec<PathBuf>> {
    let source = fs::read_to_string(workbench.root.join("fixtures/link/kernel.s"))?;
    let folder = workbench.cached(&format!("kernels-{count}-{}", source.len()), |folder| {
        (0..count).into_par_iter().try_for_each(|index| {
            let path = folder.join(format!("{index:04}.s"));
            let name = regex::Regex::new(r"( |\n)kernel\b")?;
            fs::write(&path, name.replace_all(&source, format!("${{1}}kernel{index}")).as_bytes())?;
            let mut assembler = llvm("llvm-mc");
            assembler.args(["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-filetype=obj", "-I"]);
            assembler.arg(workbench.root.join("fixtures/link")).arg(&path);
            stdout(assembler.arg("-o").arg(path.with_extension("o"))).map(drop)
        })
    })?;
    let mut files = files_in(&folder, |name| name.ends_with(".o"))?;
    files.push(workbench.root.join("fixtures/link/library.a"));
    Ok(files)
}
