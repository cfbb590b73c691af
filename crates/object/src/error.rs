//! What can be wrong with a code object.

/// What is wrong with a code object, and where in it. Callers add the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes aren't little-endian ELF64.
    #[error("not a 64-bit little-endian ELF file")]
    NotElf64,
    /// Something lies outside the image.
    #[error(
        "{what} at {offset:#x} ({size} bytes) runs past the end at {end:#x}: truncated or corrupt"
    )]
    OutOfBounds {
        /// The table or section.
        what: String,
        /// Where it starts.
        offset: u64,
        /// How long it claims to be.
        size: u64,
        /// The size of the image.
        end: u64,
    },
    /// A structure contradicts itself or its format.
    #[error("{what} at {offset:#x}: {cause}")]
    Malformed {
        /// The structure.
        what: String,
        /// Its offset in the image.
        offset: u64,
        /// What is wrong with it.
        cause: String,
    },
}

impl Error {
    /// An [`Error::Malformed`].
    pub fn malformed(what: impl ToString, offset: u64, cause: impl ToString) -> Self {
        Self::Malformed { what: what.to_string(), offset, cause: cause.to_string() }
    }
}
