//! Errors that give the section and offset at which debug information stops making sense.

/// The result of reading debug information.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault in debug information, and its place.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{} at offset {:#010x}: {}", .0.section, .0.offset, .0.problem)]
pub struct Error(Box<Located>);

// Boxed, so that the results of the innermost reads fit in registers.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Located {
    section: &'static str,
    offset: u64,
    problem: Problem,
}

impl Error {
    /// A `problem` at `offset` in `section`.
    #[cold]
    pub fn new(section: &'static str, offset: u64, problem: Problem) -> Self {
        Self(Box::new(Located { section, offset, problem }))
    }

    /// The name of the section, such as `.debug_info`.
    pub fn section(&self) -> &'static str {
        self.0.section
    }

    /// The offset in that section.
    pub fn offset(&self) -> u64 {
        self.0.offset
    }

    /// What is wrong there.
    pub fn problem(&self) -> &Problem {
        &self.0.problem
    }
}

/// What is wrong with a piece of debug information.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The data ends inside a field, or before an offset that points into it.
    #[error("unexpected end of data")]
    Truncated,
    /// A length field claims more bytes than remain.
    #[error("length {0:#x} runs past the end of the data")]
    Length(u64),
    /// A field has a value that is reserved or that we don't know.
    #[error("unknown {0} {1:#x}")]
    Unknown(&'static str, u64),
    /// A field has a value that it can't have here.
    #[error("invalid {0} {1:#x}")]
    Invalid(&'static str, u64),
    /// A structure breaks a rule of DWARF.
    #[error("{0}")]
    Malformed(&'static str),
    /// A structure is larger or deeper than a stated limit.
    #[error("{0} exceeds the limit of {1}")]
    Limit(&'static str, usize),
    /// The section could not be decompressed or relocated.
    #[error("{0}")]
    Unloadable(String),
}
