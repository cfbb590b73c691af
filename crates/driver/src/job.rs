//! One compilation, and the debug information that it is asked for.

use std::fmt;

use serde::Serialize;

/// How much is described, by the names of clang's `-debug-info-kind`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Level {
    /// Nothing.
    #[default]
    None,
    /// Line directives in the assembly, and no entries.
    LineDirectivesOnly,
    /// Lines and inlined calls.
    LineTablesOnly,
    /// Variables too; a class is described where its constructor is.
    Constructor,
    /// A class is described where it must be complete.
    Limited,
    /// Every type that is used is described.
    Standalone,
    /// So is every type that isn't.
    UnusedTypes,
}

impl From<Level> for &str {
    fn from(level: Level) -> Self {
        const NAMES: [&str; 7] = [
            "none",
            "line-directives-only",
            "line-tables-only",
            "constructor",
            "limited",
            "standalone",
            "unused-types",
        ];
        NAMES[level as usize]
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad((*self).into())
    }
}

/// The formats of debug information. A compilation may have both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
#[allow(missing_docs)]
pub enum Format {
    #[default]
    None,
    Dwarf,
    CodeView,
    Both,
}

impl Format {
    /// The one that has just these.
    pub fn new(dwarf: bool, codeview: bool) -> Self {
        [[Self::None, Self::CodeView], [Self::Dwarf, Self::Both]][usize::from(dwarf)]
            [usize::from(codeview)]
    }

    /// Whether DWARF is among them.
    pub fn has_dwarf(self) -> bool {
        matches!(self, Self::Dwarf | Self::Both)
    }

    /// Whether CodeView is among them.
    pub fn has_codeview(self) -> bool {
        matches!(self, Self::CodeView | Self::Both)
    }

    /// The formats of either.
    pub fn union(self, other: Self) -> Self {
        Self::new(
            self.has_dwarf() || other.has_dwarf(),
            self.has_codeview() || other.has_codeview(),
        )
    }
}

impl From<Format> for &str {
    fn from(format: Format) -> Self {
        ["none", "dwarf", "codeview", "dwarf+codeview"][format as usize]
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad((*self).into())
    }
}

/// What the driver asks of one job. Its back end may not be able to write that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Job {
    /// Its target triple.
    pub triple: String,
    /// The GPU that it is for, if the command names one.
    pub arch: Option<String>,
    /// How much is described.
    pub level: Level,
    /// In which formats.
    pub format: Format,
    /// The version of DWARF, if that is one of them.
    pub dwarf_version: Option<u8>,
    /// What decided these, a sentence each.
    pub why: Vec<String>,
    /// Whether the compiler drops a level that a flag asks of this job.
    #[serde(skip)]
    pub(crate) is_denied: bool,
}
