//! Which compiler a program is, told by its name and its folder.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;

/// The compilers whose drivers differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Compiler {
    /// clang 22, and what is built on it, such as `hipcc` and `amdclang++`.
    #[serde(rename = "clang")]
    Clang,
    /// Intel's oneAPI compiler before 2025.3.
    #[serde(rename = "icpx-2025.1")]
    Intel2025_1,
    /// Intel's oneAPI compiler from 2025.3.
    #[serde(rename = "icpx-2025.3")]
    Intel2025_3,
}

/// How a driver spells its options.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// As gcc does.
    Gcc,
    /// As Microsoft's `cl` does.
    Cl,
}

/// The name is none of a [`Compiler`].
#[derive(Debug, thiserror::Error)]
#[error("expected clang or icpx, with or without a version, as in icpx-2025.1")]
pub struct UnknownCompiler;

impl FromStr for Compiler {
    type Err = UnknownCompiler;

    fn from_str(name: &str) -> Result<Self, UnknownCompiler> {
        Program::named(name).map(|program| program.compiler).ok_or(UnknownCompiler)
    }
}

impl Compiler {
    pub(crate) fn is_intel(self) -> bool {
        self != Self::Clang
    }

    /// By the last part of `path` that is a release, such as `2025.1`.
    fn intel_in(path: &str) -> Option<Self> {
        path.rsplit(['/', '\\', '-', '_']).find_map(|part| {
            let mut numbers = part.split('.').map(str::parse::<u32>);
            let release = (numbers.next()?.ok()?, numbers.next()?.ok()?);
            let compiler = if release < (2025, 3) { Self::Intel2025_1 } else { Self::Intel2025_3 };
            (2020..2100).contains(&release.0).then_some(compiler)
        })
    }
}

/// What the name of a program says.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub compiler: Compiler,
    pub mode: Mode,
    /// The target in a name such as `x86_64-w64-mingw32-clang++`.
    pub triple: Option<String>,
    /// Whether it takes C++ sources for HIP.
    pub is_hipcc: bool,
    pub is_for_windows: bool,
}

/// A name comes before those that it ends with.
const NAMES: [(&str, Compiler, Mode); 13] = [
    ("amdclang-cl", Compiler::Clang, Mode::Cl),
    ("amdclang", Compiler::Clang, Mode::Gcc),
    ("clang-cl", Compiler::Clang, Mode::Cl),
    ("clang", Compiler::Clang, Mode::Gcc),
    ("hipcc", Compiler::Clang, Mode::Gcc),
    ("icx-cl", Compiler::Intel2025_3, Mode::Cl),
    ("icx-cc", Compiler::Intel2025_3, Mode::Gcc),
    ("mpiicpx", Compiler::Intel2025_3, Mode::Gcc),
    ("mpiicx", Compiler::Intel2025_3, Mode::Gcc),
    ("icpx", Compiler::Intel2025_3, Mode::Gcc),
    ("icx", Compiler::Intel2025_3, Mode::Gcc),
    ("dpcpp-cl", Compiler::Intel2025_3, Mode::Cl),
    ("dpcpp", Compiler::Intel2025_3, Mode::Gcc),
];

impl Program {
    /// A program whose name says nothing, though its options are clang's.
    pub const UNNAMED: Self = Self {
        compiler: Compiler::Clang,
        mode: Mode::Gcc,
        triple: None,
        is_hipcc: false,
        is_for_windows: cfg!(windows),
    };

    pub fn named(path: &str) -> Option<Self> {
        let file = path.rsplit(['/', '\\']).next()?.to_ascii_lowercase();
        let on_windows = file.strip_suffix(".exe").or(file.strip_suffix(".bat"));
        let stem = on_windows.unwrap_or(&file).trim_end_matches(".bin");
        let stem = stem.trim_end_matches(|c: char| c.is_ascii_digit() || ".-+".contains(c));
        let (prefix, &(name, compiler, mode)) = NAMES.iter().find_map(|row| {
            let prefix = stem.strip_suffix(row.0)?;
            Some((if prefix.is_empty() { prefix } else { prefix.strip_suffix('-')? }, row))
        })?;
        let is_for_windows = cfg!(windows) || on_windows.is_some();
        Some(Self {
            compiler: compiler
                .is_intel()
                .then(|| Compiler::intel_in(path))
                .flatten()
                .unwrap_or(compiler),
            mode: if name == "icx" && is_for_windows { Mode::Cl } else { mode },
            triple: prefix.contains('-').then(|| prefix.to_owned()),
            is_hipcc: name == "hipcc",
            is_for_windows,
        })
    }

    /// As [`Self::named`], but finds Intel's release by where the program really is. Asking the
    /// program would take longer than all else that a launcher does.
    pub fn installed(path: &str, directory: &Path) -> Option<Self> {
        let mut program = Self::named(path)?;
        if program.compiler.is_intel() && Compiler::intel_in(path).is_none() {
            let folders: Vec<PathBuf> = match std::env::var_os("PATH") {
                Some(folders) if !path.contains(['/', '\\']) => {
                    std::env::split_paths(&folders).collect()
                }
                _ => vec![directory.to_owned()],
            };
            let real = folders.iter().find_map(|folder| folder.join(path).canonicalize().ok());
            let found = real.and_then(|real| Compiler::intel_in(&real.to_string_lossy()));
            program.compiler = found.unwrap_or(program.compiler);
        }
        Some(program)
    }
}
