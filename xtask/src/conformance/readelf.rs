//! Checks of `readelf` and `readobj`.

use std::path::PathBuf;

use anyhow::Result;

use super::Check;
use crate::oracle::same_output;
use crate::workbench::{Workbench, files_in, llvm};

pub const CHECKS: &[Check] = &[
    Check {
        name: "readelf/llvm-suite",
        run: |bench| bench.llvm_suite(&["--tool", "readelf", "--tool", "readobj"]),
    },
    Check {
        name: "readelf/corpus",
        run: |bench| compare(bench, &bench.sample(bench.code_objects()?, 40 << 20), &EVERYTHING),
    },
    Check {
        name: "readelf/relocatable",
        run: |bench| {
            compare(bench, &["libgfortran.a", "sort.o"].map(|n| bench.corpus(n)), &EVERYTHING)
        },
    },
    Check { name: "readelf/fixtures", run: fixtures },
];

const EVERYTHING: [&str; 2] = ["readelf -a -W", "readobj --all"];

/// What `--all` leaves out.
const THE_REST: &str = "-a -t -X -C --sd --sr --st --dyn-syms --dyn-relocations --expand-relocs \
    --needed-libs --hash-symbols --hash-table --gnu-hash-table --addrsig --stack-sizes -z \
    -x .text -x 1 -p .strtab";

/// The code objects among the fixtures: four compilers, every version and many processors.
pub fn fixture_objects(bench: &Workbench) -> Result<Vec<PathBuf>> {
    let is_object = |name: &str| name.starts_with("co-") || name.ends_with(".co");
    let mut all = files_in(&bench.shared("fixtures/containers"), is_object)?;
    all.extend(files_in(&bench.shared("fixtures/cores"), is_object)?);
    for folder in [bench.shared("fixtures/dwarf"), bench.root.join("fixtures/listings")] {
        all.extend(files_in(&folder, |name| {
            [".co", ".o", ".so"].iter().any(|e| name.ends_with(e))
        })?);
    }
    Ok(all)
}

fn fixtures(bench: &Workbench) -> Result<String> {
    let commands = [
        &format!("readelf {THE_REST}"),
        &format!("readobj {THE_REST}"),
        "readobj --elf-output-style=JSON -h -l -S -s -r -d -n -g -I --sd",
        "readelf --elf-output-style=JSON --pretty-print -h -S --dyn-syms -n",
    ];
    // LLVM fails to relocate the `.eh_frame` of clang 23's objects; their linked forms are compared.
    let mut files = fixture_objects(bench)?;
    let has_frames = |name: &str| name.starts_with("clang23") && name.ends_with(".o");
    files.retain(|file| !file.file_name().is_some_and(|name| has_frames(&name.to_string_lossy())));
    compare(bench, &files, &[&EVERYTHING[..], &commands].concat())
}

/// Runs each of `commands`, which start with a tool's name, on `files` in gcnkit and in LLVM.
pub fn compare(bench: &Workbench, files: &[PathBuf], commands: &[&str]) -> Result<String> {
    // Several files to a run save start-up time, but llvm-objdump reads them all as code for the
    // first one's processor.
    let most =
        if commands.iter().any(|command| command.starts_with("objdump")) { 1 } else { 4 << 20 };
    let (mut lines, mut bytes) = (0, 0);
    let is_enough = |file: &PathBuf| {
        bytes = bytes % most + file.metadata().map_or(0, |metadata| metadata.len());
        bytes >= most
    };
    for files in files.split_inclusive(is_enough) {
        for command in commands {
            let (tool, flags) = command.split_once(' ').unwrap_or((command, ""));
            let (mut ours, mut theirs) = (bench.gcnkit(tool), llvm(&format!("llvm-{tool}")));
            let [ours, theirs] = [&mut ours, &mut theirs]
                .map(|run| run.args(flags.split(' ')).args(files).current_dir(bench.corpus("")));
            lines += same_output(ours, theirs)?;
        }
    }
    Ok(format!("{} files, {lines} lines equal", files.len()))
}
