//! Builds the stand-in runtime and the small HIP program, and runs files against them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::oracle::stdout;
use crate::workbench::{Workbench, llvm};

/// The name by which the corpus's libraries ask for the runtime.
pub const RUNTIME: &str = "libamdhip64.so.5";

pub struct StandIn {
    /// It holds the runtime, the loader and the objects.
    pub folder: PathBuf,
    sources: PathBuf,
}

impl StandIn {
    pub fn new(workbench: &Workbench) -> Result<Self> {
        let sources = workbench.root.join("xtask/src/conformance/edit");
        let stand_in = Self { folder: workbench.scratch("stand-in"), sources };
        if stand_in.path("loader").exists() {
            return Ok(stand_in);
        }
        fs::create_dir_all(&stand_in.folder)?;
        fs::write(stand_in.path("versions"), "hip_4.2 { global: *; };")?;
        let shared = "-O2 -DSHARED -shared -fPIC -Wl,--version-script=versions,--no-as-needed";
        let shared = format!("{shared} -l:libzstd.so.1 -Wl,-soname,{RUNTIME} -o {RUNTIME}");
        stand_in.compile("runtime.c", &shared)?;
        stand_in.compile("runtime.c", "-c -o runtime.o")?;
        stand_in.compile("loader.c", &format!("-Wl,--no-as-needed {RUNTIME} -o loader"))?;
        Ok(stand_in)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Runs `command` with the words of `arguments`, in the folder.
    pub fn run(&self, mut command: Command, arguments: &str) -> Result<String> {
        stdout(command.args(arguments.split_whitespace()).current_dir(&self.folder))
    }

    fn compile(&self, source: &str, flags: &str) -> Result<()> {
        let mut clang = llvm("clang");
        clang.arg(self.sources.join(source));
        self.run(clang, flags).map(drop)
    }

    /// Compiles one unit of the HIP program to `name`, unless that is there.
    pub fn unit(&self, number: u32, flags: &str, name: &str) -> Result<()> {
        match self.path(name).exists() {
            true => Ok(()),
            false => {
                let common = "-nogpuinc -nogpulib -O1 -fPIC -c";
                self.compile("units.hip", &format!("{common} -DUNIT={number} {flags} -o {name}"))
            }
        }
    }

    /// What a library or program registers for `gpu`, and what its host functions answer.
    pub fn observe(&self, file: &Path, gpu: &str) -> Result<String> {
        let is_library = file.extension().is_some_and(|ending| ending == "so");
        let mut command = Command::new(if is_library { self.path("loader") } else { file.into() });
        stdout(command.arg(file).env("STAND_IN_GPU", gpu).env("LD_LIBRARY_PATH", &self.folder))
    }
}

/// What the runtime prints for an image that it takes.
pub fn line_for(image: &[u8]) -> String {
    let (words, rest) = image.as_chunks();
    let values = words.iter().map(|word| u64::from_le_bytes(*word));
    let values = values.chain(rest.iter().map(|&byte| byte.into()));
    let sum = values
        .fold(0xcbf2_9ce4_8422_2325, |sum: u64, value| (sum ^ value).wrapping_mul(0x100_0000_01b3));
    format!("image {} {sum:016x}\n", image.len())
}

/// What the runtime would print if it were given no other GPU's images.
pub fn without_others(observed: &str) -> String {
    observed.replace("other\n", "")
}
