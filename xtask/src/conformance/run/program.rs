//! Builds the programs of `programs/`, and random ones, for the host and for each GPU.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::{each, random};
use crate::oracle::stdout;
use crate::workbench::{Workbench, files_in, llvm, root};

/// As in `common.h` and `native.c`.
pub const SLOTS: usize = 128;
const INPUT_DWORDS: usize = 8 * 1024;
const HARNESS: [&str; 3] = ["common.h", "native.h", "native.c"];

/// With these, C leaves nothing in the programs to the compiler's choice.
pub const STRICT: [&str; 5] =
    ["-w", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"];

/// Each processor, with each wave size that it has.
pub const TARGETS: [(&str, u32); 9] = [
    ("gfx90a", 64),
    ("gfx942", 64),
    ("gfx950", 64),
    ("gfx1030", 32),
    ("gfx1030", 64),
    ("gfx1100", 32),
    ("gfx1100", 64),
    ("gfx1201", 32),
    ("gfx1201", 64),
];

/// The values at which arithmetic has its edges, as integers and as floats of each width.
const EDGES: [u32; 16] = [
    0,
    1,
    2,
    0x7c00,
    0x8000,
    0xffff,
    0x40_0000,
    0x3f80_0000,
    0x7f80_0000,
    0x7fc0_0000,
    0x7ff0_0000,
    0x7fff_ffff,
    0x8000_0000,
    0xff80_0000,
    0xffff_fffe,
    0xffff_ffff,
];

/// A kernel, and its launch.
#[derive(Clone)]
pub struct Kernel {
    /// That of the native run, whose results it must give.
    pub name: String,
    pub symbol: String,
    pub groups: [u32; 3],
    pub size: [u32; 3],
}

/// A program, compiled for one target at one level.
pub struct Build {
    name: String,
    pub file: PathBuf,
    pub wave_size: u32,
    pub is_optimised: bool,
    pub kernels: Vec<Kernel>,
    /// The folder of the native run.
    native: PathBuf,
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Build {
    pub fn native_file(&self, kernel: &Kernel, extension: &str) -> PathBuf {
        self.native.join(format!("{}.{}.{extension}", kernel.name, self.wave_size))
    }

    pub fn arguments(&self, kernel: &Kernel, output: &Path) -> [String; 2] {
        let items: u32 = kernel.groups.iter().chain(&kernel.size).product();
        let size = 4 * SLOTS * items as usize;
        [
            format!("in:{}", self.native.join("input").display()),
            format!("out:{size}:{}", output.display()),
        ]
    }
}

pub fn folder() -> PathBuf {
    root().join("xtask/src/conformance/run/programs")
}

/// clang, set to make a code object with debug information.
pub fn device_compiler((processor, wave_size): (&str, u32), level: &str) -> Command {
    let mut clang = llvm("clang");
    clang.args(STRICT).args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-g", level]);
    clang.arg(format!("-mcpu={processor}")).args((wave_size == 64).then_some("-mwavefrontsize64"));
    clang
}

fn input() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let dword = |_| match random.u8(..20) {
        0..3 => EDGES[random.usize(..EDGES.len())],
        3..6 => random.u32(..) >> random.u32(..32),
        _ => random.u32(..),
    };
    (0..INPUT_DWORDS).map(dword).flat_map(u32::to_le_bytes).collect()
}

struct Program {
    name: String,
    /// Its name, and a hash of all that goes into its builds.
    key: String,
    /// The folder of its source and its native run.
    native: PathBuf,
}

impl Program {
    fn new(bench: &Workbench, name: &str, source: &str) -> Result<Self> {
        let mut hash = Sha256::new_with_prefix(
            [source.as_bytes(), &input(), STRICT.concat().as_bytes()].concat(),
        );
        for file in HARNESS {
            hash.update(fs::read(folder().join(file))?);
        }
        let key = format!("run-{name}-{}", hex::encode(&hash.finalize()[..6]));
        let native = bench.cached(&key, |to| {
            fs::write(to.join("input"), input())?;
            fs::write(to.join(format!("{name}.c")), source)?;
            let mut clang = llvm("clang");
            clang.args(STRICT).args([
                "-fexcess-precision=16",
                "--rtlib=compiler-rt",
                "-lm",
                "-o",
                "native",
                "-I",
            ]);
            stdout(
                clang
                    .arg(folder())
                    .arg(format!("{name}.c"))
                    .arg(folder().join("native.c"))
                    .current_dir(to),
            )?;
            Ok(fs::write(
                to.join("kernels"),
                stdout(Command::new(to.join("native")).current_dir(to))?,
            )?)
        })?;
        Ok(Self { name: name.into(), key, native })
    }

    fn kernels(&self, is_optimised: bool) -> Result<Vec<Kernel>> {
        let mut kernels = Vec::new();
        for line in fs::read_to_string(self.native.join("kernels"))?.lines() {
            let (name, rest) = line.split_once(' ').context("a kernel has no sizes")?;
            let numbers = rest.split(' ').map(str::parse).collect::<Result<Vec<u32>, _>>()?;
            let (groups, size) = (numbers[1..4].try_into()?, numbers[4..].try_into()?);
            let kernel = Kernel { name: name.into(), symbol: name.into(), groups, size };
            if numbers[0] == 1 && is_optimised {
                let (symbol, groups) = (format!("{name}_uniform"), [groups[0] * size[0], 1, 1]);
                kernels.push(Kernel { symbol, groups, size: [1; 3], ..kernel.clone() });
            }
            kernels.push(kernel);
        }
        Ok(kernels)
    }

    fn build(&self, bench: &Workbench, target: (&str, u32), level: &str) -> Result<Build> {
        let variant = format!("{}-w{}{level}", target.0, target.1);
        // At -O0, clang 22 copies only half of some registers if it may name the halves.
        let repairs: &[&str] = match (target.0, level) {
            ("gfx1100", "-O0") => &["-Xclang", "-target-feature", "-Xclang", "-real-true16"],
            _ => &[],
        };
        let built = bench.cached(&format!("{}-{variant}{}", self.key, repairs.concat()), |to| {
            let mut clang = device_compiler(target, level);
            clang.args(repairs);
            clang.arg("-I").arg(folder()).arg(self.native.join(format!("{}.c", self.name)));
            stdout(clang.arg("-o").arg(to.join("kernels.co"))).map(drop)
        })?;
        let is_optimised = level != "-O0";
        Ok(Build {
            name: format!("{}-{variant}", self.name),
            file: built.join("kernels.co"),
            wave_size: target.1,
            is_optimised,
            kernels: self.kernels(is_optimised)?,
            native: self.native.clone(),
        })
    }
}

/// In a full run, every program for every target at both levels. Otherwise a few of those for each
/// program, which between them still have every target at both levels.
pub fn builds(bench: &Workbench) -> Result<Vec<Build>> {
    let mut sources = Vec::new();
    for path in files_in(&folder(), |name| !HARNESS.contains(&name))? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        sources.push((name, fs::read_to_string(&path)?));
    }
    // LLVM 22 miscompiles seed 0 at -O2: its IR, built for the host, goes wrong at `structurizecfg`.
    let seeds = 1..if bench.full { 12 } else { 5 };
    sources.extend(seeds.map(|seed| (format!("random{seed}"), random::program(seed))));
    let programs = each(&sources, |(name, source)| Program::new(bench, name, source))?;
    let mut jobs = Vec::new();
    for (number, program) in programs.iter().enumerate() {
        for (level, turn) in [("-O0", number), ("-O2", number + 4)] {
            let targets = TARGETS
                .iter()
                .enumerate()
                .filter(|(index, _)| bench.full || *index == turn % TARGETS.len());
            jobs.extend(targets.map(|(_, &target)| (program, target, level)));
        }
    }
    each(&jobs, |&(program, target, level)| program.build(bench, target, level))
}
