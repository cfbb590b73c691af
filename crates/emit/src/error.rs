//! Why a call is refused, or a result can't be finished.

use crate::SIZE_LIMIT;
use crate::syntax::SyntaxError;

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The triple is not one of AMDGPU's.
    #[error("unsupported triple '{0}': expected one such as amdgcn-amd-amdhsa")]
    Triple(String),
    /// The processor or a feature is not supported.
    #[error(transparent)]
    Isa(#[from] gcnkit_isa::IsaError),
    /// The text of an instruction or expression is wrong.
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    /// The symbol already has a definition.
    #[error("symbol '{0}' is already defined")]
    Redefined(String),
    /// A label that the linker can't supply is never defined.
    #[error("undefined label '{0}'")]
    UndefinedLabel(String),
    /// A reference such as `1f` has no label to go to.
    #[error("directional label undefined")]
    UndefinedNumberedLabel,
    /// The symbol's value depends on itself.
    #[error("cyclic dependency detected for symbol '{0}'")]
    Cycle(String),
    /// An expression has no value that an object can hold.
    #[error("{0}")]
    Expression(&'static str),
    /// A value is too large for its place.
    #[error("value {value} is out of range for {place}")]
    OutOfRange {
        /// The value.
        value: i64,
        /// Where it was to go.
        place: String,
    },
    /// The sections would pass [`SIZE_LIMIT`].
    #[error("the object would be larger than the limit of {} MiB", SIZE_LIMIT >> 20)]
    TooLarge,
    /// A section is misused, or declared in two ways.
    #[error("section '{name}' {problem}")]
    Section {
        /// Its name.
        name: String,
        /// What is wrong.
        problem: String,
    },
    /// A kernel descriptor is incomplete or contradicts itself or the target.
    #[error("{problem}")]
    Descriptor {
        /// The index of the setting at fault, if one is.
        setting: Option<usize>,
        /// What is wrong.
        problem: String,
    },
    /// Metadata doesn't follow its schema.
    #[error("invalid metadata: {0}")]
    Metadata(String),
    /// The call makes no sense with these arguments, or at this point.
    #[error("{0}")]
    Invalid(&'static str),
}

/// An error that shows only when everything is known.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{error}")]
pub struct LateError {
    /// What [`Emitter::set_origin`](crate::Emitter::set_origin) last said before the call at fault.
    pub origin: u32,
    /// What went wrong.
    pub error: Error,
}

/// Every error that kept [`Emitter::finish`](crate::Emitter::finish) from finishing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
pub struct FinishError {
    /// The errors, of which there is at least one.
    pub errors: Vec<LateError>,
    /// The text so far, if the format is text.
    pub text: Vec<u8>,
}

pub(crate) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
