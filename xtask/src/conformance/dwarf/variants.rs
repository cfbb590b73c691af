//! One source in every format of DWARF that clang writes, dumped with every kind of flag.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rayon::prelude::*;

use super::allowance::{Count, compare};
use crate::oracle::stdout;
use crate::workbench::{Workbench, llvm};

const HIP: &str = "-x hip --offload-arch=gfx90a --cuda-device-only --no-gpu-bundle-output -nogpulib \
    -nogpuinc -fuse-cuid=none -fdebug-compilation-dir=/src -O2 -S";

/// A name, the compiler's flags and the assembler's. `DWO` stands for the name of the split file.
const VARIANTS: [(&str, &str, &str); 16] = [
    ("v2", "-gdwarf-2 -ffunction-sections -gdwarf-aranges", "--dwarf-version=2"),
    ("v3", "-gdwarf-3", "--dwarf-version=3"),
    ("v4", "-gdwarf-4 -gpubnames -fdebug-macro", ""),
    ("v5", "-gdwarf-5 -gpubnames -ffunction-sections", ""),
    ("wide4", "-gdwarf-4 -Xclang -gdwarf64 -gpubnames -gdwarf-aranges", "--dwarf64"),
    (
        "wide5",
        "-gdwarf-5 -Xclang -gdwarf64 -gpubnames -fdebug-macro",
        "--dwarf-version=5 --dwarf64",
    ),
    (
        "split4",
        "-gdwarf-4 -ggnu-pubnames -Xclang -split-dwarf-file -Xclang DWO",
        "--split-dwarf-file=DWO",
    ),
    (
        "split5",
        "-gdwarf-5 -Xclang -split-dwarf-file -Xclang DWO",
        "--dwarf-version=5 --split-dwarf-file=DWO",
    ),
    ("types4", "-gdwarf-4 -mllvm -generate-type-units", ""),
    ("types5", "-gdwarf-5 -mllvm -generate-type-units", ""),
    ("zlib", "-g", "--compress-debug-sections=zlib"),
    ("zstd", "-g -gembed-source", "--compress-debug-sections=zstd"),
    ("apple", "-gdwarf-4 -mllvm -accel-tables=Apple", ""),
    ("simple", "-g -Xclang -gsimple-template-names=simple", ""),
    ("lines", "-gline-tables-only -fdebug-info-for-profiling", ""),
    ("unoptimised", "-g -O0", ""),
];

/// Each runs on every variant in a full run, and on every third otherwise.
const FLAGS: [&str; 12] = [
    "--all --diff",
    "--show-form --recurse-depth=2",
    "--name=square --show-children",
    "--regex --ignore-case --name=^P.*T$ --show-parents",
    "--name=product -p --parent-recurse-depth=1 -v",
    "--debug-info=0xc --debug-frame=0x10 --debug-line=0",
    "--debug-types --debug-macro --debug-str --debug-loc --debug-names",
    "--summarize-types",
    "--show-sources",
    "--show-section-sizes",
    "--verify",
    "--verify --debug-line",
];

fn build(folder: &Path, (name, compile, assemble): (&str, &str, &str)) -> Result<Vec<PathBuf>> {
    let [source, object, linked, split] =
        ["s", "o", "co", "dwo"].map(|end| format!("kinds-{name}.{end}"));
    let run = |program, words: String| {
        stdout(
            llvm(program).args(words.replace("DWO", &split).split_whitespace()).current_dir(folder),
        )
    };
    run("clang", format!("{HIP} {compile} kinds.hip -o {source}"))?;
    run(
        "llvm-mc",
        format!(
            "-triple amdgcn-amd-amdhsa -mcpu=gfx90a -filetype=obj {assemble} {source} -o {object}"
        ),
    )?;
    run(
        "ld.lld",
        format!(
            "-shared {} {object} -o {linked}",
            if name == "split4" { "--gdb-index" } else { "" }
        ),
    )?;
    let mut files = vec![folder.join(object), folder.join(linked)];
    if assemble.contains("DWO") {
        run("llvm-dwp", format!("DWO -o {name}.dwp"))?;
        files.extend([folder.join(split), folder.join(format!("{name}.dwp"))]);
    }
    Ok(files)
}

pub fn check(bench: &Workbench) -> Result<String> {
    let folder = bench.scratch("dwarf-variants");
    std::fs::create_dir_all(&folder)?;
    std::fs::copy(bench.root.join("fixtures/dwarf/kinds.hip"), folder.join("kinds.hip"))?;
    let built: Result<Vec<_>> =
        VARIANTS.par_iter().map(|&variant| build(&folder, variant)).collect();
    let mut files = built?.concat();
    if bench.full {
        let mut fork = Command::new("python3");
        fork.arg(bench.shared("tools/amd-clang"))
            .args("--mcpu gfx942 -O2 -g kinds.hip -o fork.o".split(' '));
        stdout(fork.current_dir(&folder))?;
        files.push(folder.join("fork.o"));
    }
    let (mut total, mut runs) = (Count::default(), 0);
    for (number, file) in files.iter().enumerate() {
        let sampled = FLAGS
            .iter()
            .skip(if bench.full { 0 } else { number % 3 })
            .step_by(if bench.full { 1 } else { 3 });
        for flags in sampled.chain(&["--all", "-v"]).filter(|flags| !is_beyond_llvm(flags, file)) {
            total += compare(bench, &flags.split(' ').collect::<Vec<_>>(), file)?;
            runs += 1;
        }
    }
    Ok(format!("{} files, {runs} runs: {total}", files.len()))
}

/// LLVM rejects sound GNU split units, whose range lists are with the skeleton, and checks a
/// package's indices and Apple's tables, which we don't.
fn is_beyond_llvm(flags: &str, file: &Path) -> bool {
    let name = file.to_string_lossy();
    flags.starts_with("--verify")
        && ["split4.dwo", ".dwp", "kinds-apple"].iter().any(|part| name.contains(part))
}
