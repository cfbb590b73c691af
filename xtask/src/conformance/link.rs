//! Checks of `link`: every section, segment and header field against `ld.lld`'s.

#[path = "../../../crates/link/tests/compare/mod.rs"]
mod compare;
pub mod program;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::Check;
use crate::oracle::stdout;
use crate::workbench::{Workbench, files_in, llvm};
use program::{fortran_library, kernels, program};

pub const CHECKS: &[Check] = &[
    Check { name: "link/llvm-suite", run: |workbench| workbench.llvm_suite(&["--tool", "link"]) },
    Check { name: "link/single-objects", run: single_objects },
    Check { name: "link/many-objects", run: many_objects },
    Check { name: "link/many-kernels", run: many_kernels },
    Check { name: "link/libgfortran", run: libgfortran },
    Check { name: "link/clang", run: as_clangs_linker },
];

const FLAG_SETS: &[&str] = &[
    "",
    "--gc-sections --eh-frame-hdr",
    "-Bsymbolic --apply-dynamic-relocs --hash-style=sysv -S -X",
    "-s -z norelro -z now --hash-style=gnu -soname name --build-id=0x0123abcd -z max-page-size=65536",
    "-O0 --discard-none --defsym alias=0x10",
];

/// Links with both linkers, once for each set of flags.
fn compare_links(
    workbench: &Workbench,
    arguments: &[OsString],
    flag_sets: &[&str],
) -> Result<usize> {
    flag_sets.par_iter().try_for_each(|flags| {
        let [ours, theirs] =
            [workbench.gcnkit("link"), llvm("ld.lld")].map(|mut linker| -> Result<_> {
                let output =
                    tempfile::NamedTempFile::new_in(workbench.scratch(""))?.into_temp_path();
                stdout(
                    linker
                        .arg("-shared")
                        .args(flags.split_whitespace())
                        .args(arguments)
                        .arg("-o")
                        .arg(&output),
                )?;
                Ok(fs::read(output)?)
            });
        match compare::difference(&ours?, &theirs?) {
            Some(difference) => bail!("{flags} {:?}…: {difference}", arguments.last()),
            None => Ok(()),
        }
    })?;
    Ok(flag_sets.len())
}

fn single_objects(workbench: &Workbench) -> Result<String> {
    let mut objects = files_in(&workbench.shared("fixtures/dwarf"), |name| name.ends_with(".o"))?;
    objects.extend([workbench.corpus("sort.o"), workbench.root.join("fixtures/link/mixed.o")]);
    let compare = |object: &PathBuf| compare_links(workbench, &[object.into()], FLAG_SETS);
    Ok(format!("{} links", objects.iter().map(compare).sum::<Result<usize>>()?))
}

fn many_objects(workbench: &Workbench) -> Result<String> {
    let objects = program(workbench, if workbench.full { 300 } else { 12 })?;
    let archive = workbench.scratch("libprogram.a");
    stdout(llvm("llvm-ar").arg("rc").arg(&archive).args(objects[1..].iter().rev()))?;
    let all: Vec<OsString> = objects.iter().map(Into::into).collect();
    let folder = workbench.scratch("");
    // ld.lld's debug information puts a string that was collected at the address of another.
    let flag_sets: Vec<_> = FLAG_SETS
        .iter()
        .map(|&flags| if flags.contains("--gc") { "--gc-sections -S" } else { flags })
        .collect();
    let mut links = compare_links(workbench, &all, &flag_sets)?;
    links += compare_links(workbench, &[all[0].clone(), archive.into()], &flag_sets)?;
    links += compare_links(
        workbench,
        &["-L".into(), folder.into(), "-lprogram".into(), all[0].clone()],
        &[""],
    )?;
    Ok(format!("{links} links of {} objects", objects.len()))
}

fn many_kernels(workbench: &Workbench) -> Result<String> {
    let count = if workbench.full { 500 } else { 20 };
    let files: Vec<OsString> = kernels(workbench, count)?.into_iter().map(Into::into).collect();
    let links = compare_links(workbench, &files, FLAG_SETS)?;
    let output = workbench.scratch("kernels.co");
    stdout(workbench.gcnkit("link").args(&files).arg("-o").arg(&output))?;
    let listed =
        stdout(llvm("llvm-readelf").arg("--notes").arg(output))?.matches(".symbol:").count();
    ensure!(listed == count, "the metadata lists {listed} of {count} kernels");
    Ok(format!("{links} links of {count} kernels"))
}

fn libgfortran(workbench: &Workbench) -> Result<String> {
    let [stubs, library] = fortran_library(workbench)?;
    let arguments = ["-Bsymbolic".into(), stubs.into(), library.into()];
    let selections = [
        "--whole-archive",
        "--whole-archive --gc-sections",
        "-u _gfortran_st_write -u _gfortran_matmul_r8",
    ];
    Ok(format!("{} links", compare_links(workbench, &arguments, &selections)?))
}

fn as_clangs_linker(workbench: &Workbench) -> Result<String> {
    const DRIVERS: [&str; 2] = [
        "--target=amdgcn-amd-amdhsa -mcpu=gfx942 -x c++ -w",
        "-x hip --offload-arch=gfx1100 --cuda-device-only --no-gpu-bundle-output -nogpuinc -fuse-cuid=none",
    ];
    let folder = workbench.scratch("linker");
    fs::create_dir_all(&folder)?;
    for name in ["ld.lld", "lld"] {
        std::os::unix::fs::symlink(&workbench.binary, folder.join(name))?;
    }
    for flags in DRIVERS {
        let build = |programs: Option<&Path>| -> Result<Vec<u8>> {
            let mut clang = llvm("clang");
            clang.args(flags.split(' ')).args(["-nogpulib", "-g", "-O2"]);
            clang.args(programs.map(|folder| format!("-B{}", folder.display())));
            let output = folder.join("frames.co");
            stdout(
                clang.arg(workbench.shared("fixtures/dwarf/frames.hip")).arg("-o").arg(&output),
            )?;
            fs::read(output).context("clang wrote nothing")
        };
        let (ours, theirs) = (build(Some(&folder))?, build(None)?);
        ensure!(
            ours.windows(14).any(|text| text == b"Linker: gcnkit"),
            "{flags}: clang used another linker"
        );
        if let Some(difference) = compare::difference(&ours, &theirs) {
            bail!("{flags}: {difference}");
        }
    }
    Ok("C++ and HIP".to_owned())
}
