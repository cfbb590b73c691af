//! What can be wrong with an input.

use std::fmt;
use std::io;
use std::sync::Arc;

use crate::{Place, limits};

/// A fault in an input: the file, the place in it and the cause.
#[derive(Debug)]
pub struct Error {
    /// The file, and the member in it.
    pub place: Arc<Place>,
    /// The offset in that file or member. For inflated data, that of the compressed stream.
    pub offset: Option<u64>,
    /// What is wrong.
    pub cause: Cause,
}

/// What is wrong with an input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// It can't be read.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// It has no bytes.
    #[error("the file is empty")]
    Empty,
    /// Its first bytes are of no known format.
    #[error("not a code object, bundle, ELF, COFF or PE file, archive or wheel")]
    Unrecognised,
    /// A code object URI is malformed or names no file.
    #[error("{0}")]
    BadUri(&'static str),
    /// A part lies outside what holds it.
    #[error(
        "{what} ({size} bytes at {start:#x}) runs past the end ({available} bytes): truncated or corrupt"
    )]
    OutOfBounds {
        /// The part.
        what: String,
        /// Where it starts, counted from the start of what holds it.
        start: u64,
        /// How long it claims to be.
        size: u64,
        /// The size of what holds it.
        available: u64,
    },
    /// A structure contradicts itself or its format.
    #[error("{what}: {why}")]
    Malformed {
        /// The structure.
        what: String,
        /// What is wrong with it.
        why: String,
    },
    /// Compressed data claims a size past its limit.
    #[error("{what} claims to inflate to {size} bytes; the limit is {} GiB", limit >> 30)]
    TooLarge {
        /// The compressed part.
        what: &'static str,
        /// What it claims.
        size: u64,
        /// The limit, in bytes.
        limit: u64,
    },
    /// Containers are nested past [`limits::MAX_DEPTH`].
    #[error("containers are nested more than {} deep", limits::MAX_DEPTH)]
    TooDeep,
    /// The containers inside a file are past [`limits::MAX_EXPANSION`].
    #[error("its contents are more than {} times its size", limits::MAX_EXPANSION)]
    Bomb,
}

impl Error {
    /// A fault of a file or member as a whole.
    pub(crate) fn of(place: &Arc<Place>, cause: impl Into<Cause>) -> Self {
        Self { place: place.clone(), offset: None, cause: cause.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            Some(offset) => write!(f, "{}: at {offset:#x}: {}", self.place, self.cause),
            None => write!(f, "{}: {}", self.place, self.cause),
        }
    }
}

impl std::error::Error for Error {}
