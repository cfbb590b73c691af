//! Why a link fails.

use std::borrow::Cow;
use std::fmt;

/// One reason for which a link fails. Symbols are demangled, and a place reads
/// `file:(section+0x10)`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file is malformed, or not something that can be linked.
    #[error("{file}: {cause}")]
    Input {
        /// The file, or `archive(member)`.
        file: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Two files can't be part of one code object.
    #[error("incompatible {what}: {first} has {first_value}, but {second} has {second_value}")]
    Incompatible {
        /// The property in which they differ.
        what: &'static str,
        /// The earlier file.
        first: String,
        /// Its value.
        first_value: String,
        /// The later file.
        second: String,
        /// Its value.
        second_value: String,
    },
    /// A symbol has two strong definitions.
    #[error("duplicate symbol: {symbol}\n>>> defined in {first}\n>>> defined in {second}")]
    Duplicate {
        /// Its name.
        symbol: String,
        /// The earlier file.
        first: String,
        /// The later file.
        second: String,
    },
    /// A symbol has no definition, and the loader can't or may not be left to find one.
    #[error("undefined symbol: {symbol}\n>>> referenced by {place}")]
    Undefined {
        /// Its name.
        symbol: String,
        /// The first reference to it.
        place: String,
    },
    /// A relocation can't be applied.
    #[error("{place}: relocation {kind} against {symbol}: {cause}")]
    Relocation {
        /// Where it applies.
        place: String,
        /// Its type.
        kind: &'static str,
        /// What it refers to.
        symbol: String,
        /// Why it can't.
        cause: String,
    },
    /// The output would pass a limit, or an option is out of range.
    #[error("{0}")]
    Limit(&'static str),
    /// The output could not be written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn input(file: &str, cause: impl ToString) -> Self {
        Self::Input { file: file.to_owned(), cause: cause.to_string() }
    }
}

/// Every error of the first phase that had any, in the order of the inputs. Never empty.
#[derive(Debug)]
pub struct Errors(pub Vec<Error>);

impl Errors {
    pub(crate) fn check(errors: Vec<Error>) -> Result<(), Self> {
        if errors.is_empty() { Ok(()) } else { Err(Self(errors)) }
    }
}

impl<E: Into<Error>> From<E> for Errors {
    fn from(error: E) -> Self {
        Self(vec![error.into()])
    }
}

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, error) in self.0.iter().enumerate() {
            write!(f, "{}{error}", if index == 0 { "" } else { "\n" })?;
        }
        Ok(())
    }
}

impl std::error::Error for Errors {}

pub(crate) fn text(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name)
}

pub(crate) fn demangled(name: &[u8]) -> String {
    gcnkit_demangle::demangle(&text(name)).into_owned()
}
