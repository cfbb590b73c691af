//! The public interface, ahead of the tables behind it: nothing decodes or parses yet.

/// Why no [`Isa`] could be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IsaError {
    /// The processor is unknown, or older than gfx8.
    #[error("the instructions of {0} are not supported (gfx8 to gfx12 are)")]
    Processor(String),
    /// A feature that isn't implemented.
    #[error("the target feature '{0}' is not supported")]
    Feature(String),
}

/// An instruction set: a processor, a wave size and the features that change bytes or text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa {
    wave_size: u32,
}

impl Isa {
    /// The instruction set of a processor (`gfx90a`, `fiji`, `gfx11-generic`), with LLVM's defaults.
    pub fn new(processor: &str) -> Result<Isa, IsaError> {
        Err(IsaError::Processor(processor.into()))
    }

    /// Applies a list such as `+wavefrontsize64,-real-true16,+xnack`, as `-mattr` takes it.
    pub fn with_features(self, features: &str) -> Result<Isa, IsaError> {
        Err(IsaError::Feature(features.into()))
    }

    /// Selects 32 or 64 lanes. Processors before gfx10 stay at 64.
    pub fn with_wave_size(self, lanes: u32) -> Isa {
        Isa { wave_size: lanes }
    }

    /// Lanes in a wave.
    pub fn wave_size(self) -> u32 {
        self.wave_size
    }

    /// Decodes the instruction that `bytes` starts with. After `None`, skip four bytes.
    pub fn decode(self, _bytes: &[u8]) -> Option<Instruction> {
        None
    }

    /// Parses one statement: a mnemonic and its operands, without label or comment.
    pub fn parse(self, _text: &[u8], _: &mut dyn Expressions) -> Result<Parsed, ParseError> {
        Err(ParseError { column: 0, message: "no tables".into(), help: None })
    }

    /// Parses the register that `text` starts with (`s4`, `v[2:3]`, `exec_lo`) and says where it
    /// ends; `None` if it starts with something else.
    pub fn parse_register(
        self,
        _text: &[u8],
        _: &mut dyn Expressions,
    ) -> Result<Option<(Register, usize)>, ParseError> {
        Ok(None)
    }
}

/// One instruction. It is `Copy` and holds its own bytes.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    bytes: [u8; 4],
}

impl Instruction {
    /// The bytes it was decoded from or assembles to, its literal included.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its length in bytes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The mnemonic as printed, such as `v_add_f32_e32`.
    pub fn mnemonic(&self) -> &'static str {
        ""
    }

    /// Appends LLVM's text, with no indent and no newline.
    pub fn print(&self, _out: &mut Vec<u8>) {}

    /// As [`print`](Self::print), but `symbol` writes the branch target or the literal.
    pub fn print_symbolic(&self, _out: &mut Vec<u8>, _symbol: &mut dyn FnMut(&mut Vec<u8>)) {}

    /// Where a direct branch or call at `address` goes.
    pub fn branch_target(&self, _address: u64) -> Option<u64> {
        None
    }

    /// The offset of its literal in [`bytes`](Self::bytes), where a relocation may apply.
    pub fn literal_offset(&self) -> Option<usize> {
        None
    }

    /// Whether its text assembles back to exactly its bytes.
    pub fn round_trips(&self) -> bool {
        false
    }
}

/// A set of registers that share a numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegisterFile {
    /// `s0`…
    Scalar,
    /// `v0`…
    Vector,
    /// `a0`…
    Accumulator,
    /// `ttmp0`…
    Trap,
    /// `vcc`, `exec`, `m0` and so on, numbered by operand code: `vcc_lo` is 106, `exec_lo` 126.
    Special,
}

/// A run of 32-bit registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    /// Which kind.
    pub file: RegisterFile,
    /// The first one.
    pub index: u16,
    /// How many.
    pub count: u8,
}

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
