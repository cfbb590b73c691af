//! What the instruction parser asks of its caller, and what it gives back.

use crate::instruction::Instruction;

/// What an expression came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evaluated {
    /// A number known now.
    Constant(i64),
    /// The caller's handle for an expression that is resolved later.
    Deferred(u32),
}

/// The caller's expression language. Plain integers and floats never come here.
pub trait Expressions {
    /// Parses the longest expression at `text[start..]`, and returns it with the offset of its
    /// end. With `primary` it stops before any binary operator, as in `|a|`. It may be asked
    /// about one place more than once.
    fn parse(
        &mut self,
        text: &[u8],
        start: usize,
        primary: bool,
    ) -> Result<(Evaluated, usize), ParseError>;
}

/// Why a statement is not an instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// The byte offset in the statement.
    pub column: usize,
    /// What is wrong.
    pub message: String,
    /// A suggestion, such as "exists on gfx90a, not gfx908".
    pub help: Option<String>,
}

/// An assembled statement.
#[derive(Clone, Copy, Debug)]
pub struct Parsed {
    /// The instruction. The bytes under a fixup are zero.
    pub instruction: Instruction,
    /// The operand that is still an expression.
    pub fixup: Option<Fixup>,
    /// One past the highest register of each file that the statement names.
    pub next_free: RegisterCounts,
    /// What is doubtful about it.
    pub warning: Option<Warning>,
}

/// A number of registers in each file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterCounts {
    /// SGPRs.
    pub scalar: u16,
    /// VGPRs.
    pub vector: u16,
    /// AGPRs.
    pub accumulator: u16,
}

/// Bytes of an instruction that an expression fills in later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixup {
    /// The offset in the instruction.
    pub offset: u8,
    /// What goes there.
    pub kind: FixupKind,
    /// The handle from [`Evaluated::Deferred`].
    pub expression: u32,
}

/// The shape of a [`Fixup`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixupKind {
    /// 16 signed bits: (target − address of the instruction − 4) / 4.
    Branch,
    /// A 32-bit literal.
    Literal32,
    /// A 64-bit literal (gfx1250).
    Literal64,
}

/// Something that assembles, but perhaps not as meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Warning {
    /// The byte offset in the statement.
    pub column: usize,
    /// What is doubtful.
    pub message: &'static str,
}

/// The expression language that has nothing but plain numbers.
pub(crate) struct NumbersOnly;

impl Expressions for NumbersOnly {
    fn parse(&mut self, _: &[u8], start: usize, _: bool) -> Result<(Evaluated, usize), ParseError> {
        Err(ParseError { column: start, message: "expected a plain number".into(), help: None })
    }
}
