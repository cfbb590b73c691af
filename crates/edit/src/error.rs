//! Why an edit isn't made.

use std::fmt;
use std::sync::Arc;

use gcnkit_container::Place;

pub(crate) type Result<T, E = Cause> = std::result::Result<T, E>;

/// Returns a [`Cause::Refused`] with a formatted reason.
macro_rules! refuse {
    ($($reason:tt)*) => {
        return Err($crate::Cause::Refused(format!($($reason)*)))
    };
}
pub(crate) use refuse;

/// An edit that wasn't made: the input, and the cause. No output has changed.
#[derive(Debug)]
pub struct Error {
    /// The input.
    pub place: Arc<Place>,
    /// What went wrong.
    pub cause: Cause,
}

/// Why an edit wasn't made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// It can't be done, or not safely.
    #[error("{0}")]
    Refused(String),
    /// A container is broken.
    #[error(transparent)]
    Container(#[from] gcnkit_container::Error),
    /// An ELF file is broken.
    #[error(transparent)]
    Elf(#[from] gcnkit_object::Error),
    /// Call frame information is broken.
    #[error(transparent)]
    Frames(#[from] gcnkit_debuginfo::Error),
    /// Compressing or writing failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// What was written isn't what was meant.
    #[error("the result failed its check when read back, and was discarded: {0}")]
    ReadBack(Box<Cause>),
    /// Another cause, and what it concerns: an image, a section or the output.
    #[error("{0}: {1}")]
    In(String, Box<Cause>),
}

impl Cause {
    pub(crate) fn within(self, what: impl ToString) -> Self {
        Self::In(what.to_string(), Box::new(self))
    }
}

impl Error {
    pub(crate) fn new(place: &Arc<Place>, cause: Cause) -> Self {
        Self { place: place.clone(), cause }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            // It names its own file.
            Cause::Container(error) => error.fmt(f),
            cause => write!(f, "{}: {cause}", self.place),
        }
    }
}

impl std::error::Error for Error {}
