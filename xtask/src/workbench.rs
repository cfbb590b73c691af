//! What the checks and the benchmark work with: the binary, LLVM 22, the corpus and the fixtures.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::oracle::{output, stdout};

#[derive(clap::Args)]
pub struct Setup {
    /// Use this binary, and don't build one
    #[arg(long, value_name = "PATH")]
    gcnkit: Option<PathBuf>,
    /// Only what has this in its name
    filter: Option<String>,
}

impl Setup {
    pub fn wants(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| name.contains(filter))
    }
}

pub struct Workbench {
    /// The repository.
    pub root: PathBuf,
    /// The gcnkit binary.
    pub binary: PathBuf,
    /// Whether to take every input rather than a sample.
    pub full: bool,
    shared: PathBuf,
    corpus: PathBuf,
    scratch: tempfile::TempDir,
}

/// The repository.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// A program of LLVM 22, such as `llvm-mc`, `clang` or `ld.lld`.
pub fn llvm(program: &str) -> Command {
    let folder =
        std::env::var_os("GCNKIT_LLVM_BIN").unwrap_or_else(|| "/usr/lib/llvm-22/bin".into());
    Command::new(Path::new(&folder).join(program))
}

/// Installs the Debian package that has `program`, unless that is there.
pub fn require(program: &str, package: &str) -> Result<()> {
    if Command::new(program).arg("--version").output().is_err() {
        output(Command::new("apt-get").args(["update", "-qq"]))?;
        stdout(
            Command::new("apt-get")
                .args(["install", "-y", "-qq", package])
                .env("DEBIAN_FRONTEND", "noninteractive"),
        )?;
    }
    Ok(())
}

impl Workbench {
    /// Builds the binary, installs LLVM 22 and builds the corpus, as far as they are missing.
    pub fn prepare(setup: &Setup, full: bool) -> Result<Self> {
        let root = root();
        let shared =
            std::env::var_os("GCNKIT_SHARED").map_or_else(|| root.join("../shared"), PathBuf::from);
        let shared = shared
            .canonicalize()
            .with_context(|| format!("no shared folder at {}", shared.display()))?;
        let corpus = stdout(Command::new("bash").arg(shared.join("tools/corpus")))?;
        let version = stdout(llvm("llvm-mc").arg("--version"))?;
        ensure!(
            version.contains("LLVM version 22."),
            "the oracle must be LLVM 22, not:\n{version}"
        );
        let binary = match &setup.gcnkit {
            Some(binary) => binary.canonicalize()?,
            None => build_release(&root)?,
        };
        Ok(Self {
            root,
            binary,
            full,
            shared,
            corpus: corpus.trim().into(),
            scratch: tempfile::tempdir()?,
        })
    }

    /// `gcnkit COMMAND`.
    pub fn gcnkit(&self, command: impl AsRef<OsStr>) -> Command {
        let mut gcnkit = Command::new(&self.binary);
        gcnkit.arg(command);
        gcnkit
    }

    /// `gcnkit`, set to be killed after `seconds` of CPU time, and to be refused more than
    /// `megabytes` of heap.
    pub fn capped(&self, seconds: u32, megabytes: u64) -> Command {
        let mut prlimit = Command::new("prlimit");
        prlimit.arg(format!("--cpu={seconds}")).arg(format!("--data={}", megabytes << 20));
        prlimit.arg("--core=0").arg(&self.binary).env_remove("LD_LIBRARY_PATH");
        prlimit
    }

    /// A file of the corpus, such as `sort.co`.
    pub fn corpus(&self, name: &str) -> PathBuf {
        self.corpus.join(name)
    }

    /// A file in the shared folder, such as `fixtures/dwarf/frames.hip`.
    pub fn shared(&self, name: &str) -> PathBuf {
        self.shared.join(name)
    }

    /// A path in a folder that is removed after the run.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// A folder beside the corpus that `fill` makes once, and that later runs find again.
    pub fn cached(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.corpus.join("derived").join(name);
        if !folder.exists() {
            fs::create_dir_all(self.corpus.join("derived"))?;
            let building = tempfile::tempdir_in(&self.corpus)?;
            fill(building.path())?;
            // Another run may have been faster.
            fs::rename(building.path(), &folder)
                .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(folder)
    }

    /// The code objects of a library of the corpus, as LLVM takes them out.
    pub fn images_of(&self, library: &str) -> Result<Vec<PathBuf>> {
        let folder = self.cached(library, |folder| {
            std::os::unix::fs::symlink(self.corpus(library), folder.join(library))?;
            stdout(llvm("llvm-objdump").args(["--offloading", library]).current_dir(folder))
                .map(drop)
        })?;
        files_in(&folder, |name| name.contains("amdgcn"))
    }

    /// Every linked code object of the corpus: `sort.co` and the images of its three libraries.
    pub fn code_objects(&self) -> Result<Vec<PathBuf>> {
        let mut all = vec![self.corpus("sort.co")];
        for library in ["librocrand.so", "cub.so", "librocsparse.so"] {
            all.extend(self.images_of(library)?);
        }
        Ok(all)
    }

    /// All of `files` in a full run; otherwise a seeded sample of about `bytes` in all.
    pub fn sample(&self, mut files: Vec<PathBuf>, bytes: u64) -> Vec<PathBuf> {
        if !self.full {
            fastrand::Rng::with_seed(1).shuffle(&mut files);
            let mut left = bytes;
            let size = |file: &PathBuf| fs::metadata(file).map_or(0, |metadata| metadata.len());
            files
                .retain(|file| left.checked_sub(size(file)).inspect(|&rest| left = rest).is_some());
        }
        files
    }

    /// Runs LLVM's own tests with `arguments`, such as `--tool readelf`. The runs that may differ
    /// are listed, each with its reason, in `xtask/accepted/`.
    pub fn llvm_suite(&self, arguments: &[&str]) -> Result<String> {
        let lists = files_in(&self.root.join("xtask/accepted"), |name| name.ends_with(".txt"))?;
        let accepted = self.scratch("accepted.txt");
        fs::write(
            &accepted,
            lists.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?.join("\n"),
        )?;
        let mut suite = Command::new("python3");
        suite
            .arg(self.shared("tools/llvm-suite"))
            .arg("--gcnkit")
            .arg(&self.binary)
            .arg("--accept")
            .arg(accepted);
        let report = stdout(suite.arg("-v").args(arguments))?;
        let totals =
            report.lines().filter(|line| line.starts_with("runs") || line.starts_with("accepted"));
        Ok(totals.rev().collect::<Vec<_>>().join(", "))
    }
}

/// The files in `folder` whose names pass `keep`, sorted. Finding none is an error.
pub fn files_in(folder: &Path, keep: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| folder.display().to_string())?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.file_name().is_some_and(|name| keep(&name.to_string_lossy())));
    ensure!(!files.is_empty(), "{} has none of the expected files", folder.display());
    files.sort();
    Ok(files)
}

fn build_release(root: &Path) -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--release",
        "--package",
        "gcnkit",
        "--message-format=json-render-diagnostics",
    ]);
    let messages = stdout(cargo.current_dir(root))?;
    let executable = |line| {
        Some(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?.into())
    };
    messages.lines().rev().find_map(executable).context("cargo built no executable")
}
