//! Evaluates DWARF 5 expressions and the extensions for heterogeneous debugging, in which
//! locations are entries on the stack like values.
//!
//! An [`Evaluator`] asks a [`Context`] for the wave, the lane and the frame, and yields an
//! [`Entry`]. A [`Location`] can then be read, bit by bit.
//!
//! ```
//! use gcnkit_debuginfo::eval::{Context, Evaluator};
//! use gcnkit_debuginfo::expr::{Expression, assemble};
//! use gcnkit_debuginfo::wave::{Uncaptured, WaveState};
//!
//! struct LaneFive;
//! impl Context for LaneFive {
//!     fn wave(&self) -> &dyn WaveState { &Uncaptured(64) }
//!     fn lane(&self) -> Option<u32> { Some(5) }
//! }
//!
//! let bytes = assemble("regx v2; push_lane; lit4; mul; offset", 64)?;
//! let location = Evaluator::new(&LaneFive).location(Expression::new(&bytes, Default::default()))?;
//! assert_eq!(location.to_string(), "v2[5]");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod composite;
mod display;
mod location;
mod machine;
mod read;
mod stack;
mod term;
mod value;

pub use location::{Composite, Location, Part, Pointee, Storage};
pub use location::{MAX_COMPOSITE_DEPTH, MAX_PARTS};
pub use machine::{Evaluator, MAX_CALL_DEPTH, MAX_STEPS};
pub use read::Bits;
pub use stack::Entry;
pub use term::Term;
pub use value::{BaseType, Number, NumberKind, Value};

use crate::Register;
use crate::expr::Expression;
use crate::wave::WaveState;
use std::borrow::Cow;

/// The result of an evaluation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an evaluation has no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}: {}", .0.kind, .0.cause)]
pub struct Error(Box<Failure>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Failure {
    kind: ErrorKind,
    cause: Cow<'static, str>,
    offset: Option<usize>,
}

/// Whose fault an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ErrorKind {
    /// The producer's: the expression has no meaning in any context.
    #[error("ill-formed")]
    IllFormed,
    /// Nobody's: the expression is sound, but its result isn't available in this context.
    #[error("evaluation error")]
    Unavailable,
    /// The expression takes more steps, calls or parts than a stated limit allows.
    #[error("limit exceeded")]
    Limit,
}

impl Error {
    #[cold]
    fn new(kind: ErrorKind, cause: Cow<'static, str>) -> Self {
        Self(Box::new(Failure { kind, cause, offset: None }))
    }

    /// An expression that has no meaning.
    pub fn ill_formed(cause: impl Into<Cow<'static, str>>) -> Self {
        Self::new(ErrorKind::IllFormed, cause.into())
    }

    /// A result that isn't available.
    pub fn unavailable(cause: impl Into<Cow<'static, str>>) -> Self {
        Self::new(ErrorKind::Unavailable, cause.into())
    }

    fn limit(what: &str, limit: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Limit, format!("more than {limit} {what}").into())
    }

    fn at(mut self, offset: usize) -> Self {
        self.0.offset = Some(offset);
        self
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// Where in the outermost expression the operation that failed starts.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset
    }
}

/// Debug information that can't be read makes whatever needs it ill-formed.
impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::ill_formed(error.to_string())
    }
}

/// How an operation names a debugging information entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reference {
    /// By its offset in the current unit.
    InUnit(u64),
    /// By its offset in `.debug_info`.
    InSection(u64),
}

/// What an entry offers to an expression that calls it or points to it.
#[derive(Debug, Clone)]
pub enum Procedure<'a> {
    /// An expression that works on the caller's stack.
    Shared(Expression<'a>),
    /// An expression, from a location list, that starts with an empty stack.
    Separate(Expression<'a>),
    /// A location.
    Located(Location),
    /// Nothing: the entry has neither a location nor a value.
    Nothing,
}

fn missing<T>(what: &str) -> Result<T> {
    Err(Error::unavailable(format!("there is no {what} in this context")))
}

/// All that an expression can ask about. What a context doesn't provide is an evaluation error.
pub trait Context {
    /// The registers and memory.
    fn wave(&self) -> &dyn WaveState;

    /// The lane that stands for the source thread.
    fn lane(&self) -> Option<u32> {
        None
    }

    /// The current one of several concurrent loop iterations.
    fn iteration(&self) -> Option<u64> {
        None
    }

    /// Where the contents that `register` has in the current frame are. In an outer frame that is
    /// what unwinding finds.
    fn register(&self, register: Register) -> Result<Location> {
        Location::register(register)
    }

    /// Where the contents that `register` had on entry to the current function are.
    fn entry_register(&self, _register: Register) -> Result<Location> {
        missing("call frame information")
    }

    /// The canonical frame address.
    fn cfa(&self) -> Result<Location> {
        missing("call frame")
    }

    /// What `DW_OP_fbreg` counts from.
    fn frame_base(&self) -> Result<Location> {
        missing("frame base")
    }

    /// The object that is being described.
    fn object(&self) -> Result<Location> {
        missing("current object")
    }

    /// What to add to an address in the file to get one in memory.
    fn load_bias(&self) -> u64 {
        0
    }

    /// Entry `index` of the unit's address table.
    fn indexed_address(&self, _index: u64) -> Result<u64> {
        missing("address table")
    }

    /// The base type at `offset` in the unit.
    fn base_type(&self, _offset: u64) -> Result<BaseType> {
        missing("base type")
    }

    /// The location or value of an entry.
    fn procedure(&self, _entry: Reference) -> Result<Procedure<'_>> {
        missing("debugging information entry")
    }

    /// Whether an operation on values of different types is done on generic ones, as clang
    /// expects, and is not ill-formed.
    fn mixes_types(&self) -> bool {
        false
    }

    /// Whether what the wave doesn't hold, and the lane, become [`Term`]s and not errors.
    fn is_symbolic(&self) -> bool {
        false
    }
}
