//! Inputs of any size, made by LLVM from the sources in `fixtures/sweep`.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use object::{Object, ObjectSection};

use crate::conformance::triage::multiply_waves;
use crate::oracle::stdout;
use crate::workbench::{Workbench, llvm};

/// How much of everything one set of inputs has.
pub struct Size {
    /// Translation units, of two kernels and two functions each.
    pub units: usize,
    /// Blocks of 12 instructions, in each of the two long functions.
    pub blocks: usize,
    /// Copies of the fixtures' seven waves.
    pub crashes: usize,
    pub addresses: usize,
}

const HIP: &str = "-x hip -nogpuinc -nogpulib -O2 -g -fdebug-compilation-dir=. -c";

/// Fills `folder` with every input that the jobs name.
pub fn make(workbench: &Workbench, size: &Size, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for source in ["sweep/unit.hip", "sweep/long.s", "cores/gather-gfx90a.co"] {
        let source = workbench.root.join("fixtures").join(source);
        fs::copy(&source, folder.join(source.file_name().unwrap_or_default()))?;
    }
    let run =
        |program, words: &str| stdout(llvm(program).args(words.split(' ')).current_dir(folder));

    let device =
        "--offload-arch=gfx942 --cuda-device-only --no-gpu-bundle-output -Xclang -emit-obj";
    run("clang", &format!("{HIP} {device} -S unit.hip -o unit.o"))?;
    copy_unit(folder, "unit.o", "objects", size.units)?;
    run("ld.lld", "-shared --allow-multiple-definition @objects.txt -o units.co")?;

    run(
        "clang",
        &format!("{HIP} --offload-arch=gfx942 --offload-arch=gfx1100 -fPIC unit.hip -o host.o"),
    )?;
    copy_unit(folder, "host.o", "hosts", size.units)?;
    run("ld.lld", "-shared --allow-multiple-definition @hosts.txt -o library.so")?;
    fs::remove_dir_all(folder.join("hosts"))?;
    let baseline =
        stdout(workbench.gcnkit("kernels").args(["--json", "library.so"]).current_dir(folder))?;
    fs::write(folder.join("baseline.json"), baseline)?;

    let target = "-triple=amdgcn-amd-amdhsa -mcpu=gfx942";
    run("llvm-mc", &format!("{target} -defsym=BLOCKS={} long.s -o flat.s", size.blocks))?;
    run("llvm-mc", &format!("{target} -g -filetype=obj flat.s -o long.o"))?;
    run("ld.lld", "-shared long.o -o long.co")?;

    write_addresses(folder, size.addresses)?;
    write_crashes(workbench, folder, size.crashes)
}

/// Copies `unit` into the folder `name`, each time under other names, and lists the copies.
fn copy_unit(folder: &Path, unit: &str, name: &str, count: usize) -> Result<()> {
    let (bytes, mut list) = (fs::read(folder.join(unit))?, String::new());
    let placeholder = regex::bytes::Regex::new("u00000")?;
    fs::create_dir(folder.join(name))?;
    for number in 0..count {
        let path = format!("{name}/{number}.o");
        fs::write(
            folder.join(&path),
            placeholder.replace_all(&bytes, format!("u{number:05}").as_bytes()),
        )?;
        writeln!(list, "{path}")?;
    }
    Ok(fs::write(folder.join(format!("{name}.txt")), list)?)
}

fn write_addresses(folder: &Path, count: usize) -> Result<()> {
    let bytes = fs::read(folder.join("units.co"))?;
    let file = object::File::parse(&*bytes)?;
    let text = file.section_by_name(".text").context("no .text")?;
    let mut random = fastrand::Rng::with_seed(1);
    let address = |_| format!("{:#x}\n", text.address() + (random.u64(..text.size()) & !3));
    Ok(fs::write(folder.join("addresses.txt"), (0..count).map(address).collect::<String>())?)
}

fn write_crashes(workbench: &Workbench, folder: &Path, copies: usize) -> Result<()> {
    let fixture = |name| workbench.root.join("fixtures").join(name);
    let mut core = zstd::decode_all(fs::File::open(fixture("cores/gfx90a.core.zst"))?)?;
    multiply_waves(&mut core, copies, 0).context("the core has no waves")?;
    fs::write(folder.join("crash.core"), core)?;
    let log = fs::read_to_string(fixture("agent-logs/gfx90a-gather.log"))?;
    let renumbered = |copy| log.replace("wave_", &format!("wave_{copy}"));
    Ok(fs::write(folder.join("crash.log"), (1..=copies).map(renumbered).collect::<String>())?)
}
