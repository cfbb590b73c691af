//! Checks of `objdump`.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Check;
use super::readelf::{compare, fixture_objects};
use crate::oracle::{same_text, stdout};
use crate::workbench::{Workbench, files_in, llvm};

pub const CHECKS: &[Check] = &[
    Check { name: "objdump/llvm-suite", run: |bench| bench.llvm_suite(&["--tool", "objdump"]) },
    Check {
        name: "objdump/corpus",
        run: |bench| {
            compare(bench, &bench.sample(bench.code_objects()?, 10 << 20), &["objdump -d"])
        },
    },
    Check { name: "objdump/libgfortran", run: libgfortran },
    Check {
        name: "objdump/source",
        run: |bench| compare(bench, &[bench.corpus("sort.co")], &["objdump -l -S"]),
    },
    Check { name: "objdump/flags", run: flags },
    Check { name: "objdump/descriptors", run: descriptors },
    Check { name: "objdump/offloading", run: offloading },
];

fn libgfortran(bench: &Workbench) -> Result<String> {
    let flags = if bench.full { "objdump -d -r -t -h" } else { "objdump -r -t -h" };
    compare(bench, &[bench.corpus("libgfortran.a")], &[flags])
}

fn flags(bench: &Workbench) -> Result<String> {
    let commands = [
        "objdump -x -T -s -d -C",
        "objdump -d -z --symbolize-operands --show-all-symbols --no-leading-addr --no-show-raw-insn",
        "objdump -d -r -t --start-address=0x1a10 --stop-address=0x1b00 --mattr=+wavefrontsize64",
    ];
    let mut files = fixture_objects(bench)?;
    // For a version 2 kernel header, LLVM lists the wrong bytes.
    files.retain(|file| !file.ends_with("co-v2.hsaco"));
    compare(bench, &bench.sample(files, 400 << 10), &commands)
}

/// A descriptor with no bit set, and one for each single bit, on each kind of processor.
fn descriptors(bench: &Workbench) -> Result<String> {
    let mut source = String::from(".rodata\n");
    for bit in 0..=512 {
        let bytes = (0..64).map(|byte| (u8::from(bit / 8 == byte) << (bit % 8)).to_string());
        writeln!(
            source,
            ".type k{bit}.kd,@object\nk{bit}.kd: .byte {}",
            Vec::from_iter(bytes).join(",")
        )?;
    }
    fs::write(bench.scratch("bits.s"), source)?;
    let assemble = |(processor, version)| -> Result<PathBuf> {
        let object = bench.scratch(&format!("bits-{processor}.o"));
        let mut mc = llvm("llvm-mc");
        mc.args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-mcpu", processor]);
        mc.arg(format!("--amdhsa-code-object-version={version}")).arg(bench.scratch("bits.s"));
        stdout(mc.arg("-o").arg(&object)).map(|_| object)
    };
    #[rustfmt::skip]
    let targets = [
        ("gfx803", 5), ("gfx900", 4), ("gfx90a", 5), ("gfx942", 6), ("gfx950", 6), ("gfx1010", 5),
        ("gfx1030", 4), ("gfx1100", 6), ("gfx1201", 6), ("gfx1250", 6), ("gfx11-generic", 6),
    ];
    for target in targets {
        let object = assemble(target)?;
        // For a descriptor that it can't decode, LLVM lists the wrong bytes.
        let list = |command: &mut Command| {
            without(stdout(command.args(["-D", "-j", ".rodata"]).arg(&object)), "\t.byte\t")
        };
        let (ours, theirs) =
            (list(&mut bench.gcnkit("objdump"))?, list(&mut llvm("llvm-objdump"))?);
        same_text(&ours, &theirs).context(target.0)?;
    }
    Ok(format!("{} descriptors equal", 513 * targets.len()))
}

/// `text` without the lines that hold `mark`.
fn without(text: Result<String>, mark: &str) -> Result<String> {
    Ok(text?.split_inclusive('\n').filter(|line| !line.contains(mark)).collect())
}

/// Where LLVM's `--offloading` works, the same text and the same files.
fn offloading(bench: &Workbench) -> Result<String> {
    let inputs = ["libmulti.so", "hip.o", "libopenmp.so", "openmp.o", "rdc-new-driver.o"];
    let [ours, theirs] = ["offloading-ours", "offloading-llvm"].map(|name| bench.scratch(name));
    for folder in [&ours, &theirs] {
        fs::create_dir(folder)?;
        for name in inputs {
            fs::copy(bench.shared("fixtures/containers").join(name), folder.join(name))?;
        }
    }
    let (mut gcnkit, mut objdump) = (bench.gcnkit("objdump"), llvm("llvm-objdump"));
    // The host's entry is empty, and we leave it out.
    same_text(
        &stdout(gcnkit.arg("--offloading").args(inputs).current_dir(&ours))?,
        &without(stdout(objdump.arg("--offloading").args(inputs).current_dir(&theirs)), ".host-")?,
    )?;
    let files = files_in(&theirs, |name| name.contains("amdgcn"))?;
    for file in &files {
        let ours = ours.join(file.strip_prefix(&theirs)?);
        ensure!(fs::read(&ours)? == fs::read(file)?, "{} differs", ours.display());
    }
    Ok(format!("{} files equal", files.len()))
}
