//! The words of a SPIR-V module: its instructions, its kernels and its kind of debug information.

mod kernels;

pub use kernels::{Kernel, Parameter, kernels};

/// The first bytes of a little-endian module.
pub const MAGIC: &[u8] = b"\x03\x02\x23\x07";

const HEADER_WORDS: usize = 5;

/// The opcodes that gcnkit reads, by the specification's names.
#[allow(missing_docs)]
pub mod op {
    pub const NAME: u16 = 5;
    pub const STRING: u16 = 7;
    pub const LINE: u16 = 8;
    pub const EXT_INST_IMPORT: u16 = 11;
    pub const EXT_INST: u16 = 12;
    pub const ENTRY_POINT: u16 = 15;
    pub const EXECUTION_MODE: u16 = 16;
    pub const TYPE_VOID: u16 = 19;
    pub const TYPE_BOOL: u16 = 20;
    pub const TYPE_INT: u16 = 21;
    pub const TYPE_FLOAT: u16 = 22;
    pub const TYPE_VECTOR: u16 = 23;
    pub const TYPE_ARRAY: u16 = 28;
    pub const TYPE_STRUCT: u16 = 30;
    pub const TYPE_POINTER: u16 = 32;
    pub const TYPE_FORWARD_POINTER: u16 = 39;
    pub const MEMORY_MODEL: u16 = 14;
    pub const CONSTANT: u16 = 43;
    pub const FUNCTION: u16 = 54;
    pub const FUNCTION_PARAMETER: u16 = 55;
    pub const FUNCTION_END: u16 = 56;
    pub const DECORATE: u16 = 71;
    pub const LABEL: u16 = 248;
    pub const NO_LINE: u16 = 317;
    pub const TYPE_UNTYPED_POINTER: u16 = 4417;
    pub const EXT_INST_WITH_FORWARD_REFS: u16 = 4433;
}

/// One instruction.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    /// Its offset from the start of the module, in words.
    pub offset: usize,
    /// One of [`op`], or another.
    pub opcode: u16,
    /// The words after the first.
    pub operands: &'a [[u8; 4]],
}

impl<'a> Instruction<'a> {
    /// The operand word at `index`, if there is one.
    #[inline]
    pub fn get(&self, index: usize) -> Option<u32> {
        self.operands.get(index).copied().map(u32::from_le_bytes)
    }

    /// An operand word that must be there.
    #[inline]
    pub fn word(&self, index: usize) -> Result<u32, BadInstruction> {
        self.get(index).ok_or(self.bad())
    }

    /// The string that starts at operand `index`.
    pub fn text(&self, index: usize) -> Result<&'a [u8], BadInstruction> {
        let bytes = self.operands.get(index..).ok_or(self.bad())?.as_flattened();
        Ok(&bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())])
    }

    /// The offset of the next instruction, in words.
    pub fn end(&self) -> usize {
        self.offset + 1 + self.operands.len()
    }

    fn bad(&self) -> BadInstruction {
        BadInstruction { offset: 4 * self.offset }
    }
}

/// The instructions of `module`. An error is the last item.
pub fn instructions(
    module: &[u8],
) -> impl Iterator<Item = Result<Instruction<'_>, BadInstruction>> {
    let (words, odd_bytes) = module.as_chunks::<4>();
    let mut next = Some(HEADER_WORDS);
    std::iter::from_fn(move || {
        let offset = next.take().filter(|&next| next != words.len() || !odd_bytes.is_empty())?;
        let instruction = words.get(offset).and_then(|&first| {
            let first = u32::from_le_bytes(first);
            let operands = words.get(offset + 1..offset + (first >> 16) as usize)?;
            Some(Instruction { offset, opcode: first as u16, operands })
        });
        next = instruction.as_ref().map(Instruction::end);
        let offset = if offset > words.len() { 0 } else { 4 * offset };
        Some(instruction.ok_or(BadInstruction { offset }))
    })
}

/// An instruction is cut off or claims no length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the SPIR-V instruction at {offset:#x} is truncated or has no length")]
pub struct BadInstruction {
    /// Its offset in the module.
    pub offset: usize,
}

/// The kinds of debug information, from the least to the one that takes precedence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum DebugInfo {
    /// None.
    #[default]
    None,
    /// `OpLine` alone.
    Lines,
    /// `OpenCL.DebugInfo.100` or its forerunner.
    OpenCl,
    /// `NonSemantic.Shader.DebugInfo`.
    NonSemantic,
}

const DEBUG_SETS: [(&str, DebugInfo); 3] = [
    ("NonSemantic.Shader.DebugInfo.", DebugInfo::NonSemantic),
    ("OpenCL.DebugInfo.", DebugInfo::OpenCl),
    ("SPIRV.debug", DebugInfo::OpenCl),
];

impl DebugInfo {
    /// What the extended instruction set with this name describes.
    pub fn of_set(name: &[u8]) -> Self {
        let set = DEBUG_SETS.iter().find(|(prefix, _)| name.starts_with(prefix.as_bytes()));
        set.map_or(Self::None, |&(_, kind)| kind)
    }
}

/// What a module holds.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The names of its entry points.
    pub kernels: Vec<String>,
    /// Its debug information.
    pub debug: DebugInfo,
    /// The bytes that its lines and debug instructions take, without their strings and constants.
    pub debug_size: u64,
    /// Whether those describe variables or types, and not only lines and functions.
    pub has_variables: bool,
}

/// `DebugTypeBasic` to `DebugTypeEnum`, `DebugGlobalVariable` and `DebugLocalVariable`. Line tables
/// have `DebugTypeFunction`, which is 8.
const DESCRIBE_DATA: [u32; 10] = [2, 3, 4, 5, 6, 7, 9, 10, 18, 26];

impl Summary {
    /// Walks the instructions of `module`.
    pub fn of(module: &[u8]) -> Result<Self, BadInstruction> {
        let (mut summary, mut debug_set) = (Self::default(), None);
        for instruction in instructions(module) {
            let instruction = instruction?;
            let size = 4 * (1 + instruction.operands.len() as u64);
            match instruction.opcode {
                op::LINE => {
                    summary.debug = summary.debug.max(DebugInfo::Lines);
                    summary.debug_size += size;
                }
                op::ENTRY_POINT => {
                    summary.kernels.push(String::from_utf8_lossy(instruction.text(2)?).into());
                }
                op::EXT_INST_IMPORT => {
                    let kind = DebugInfo::of_set(instruction.text(1)?);
                    if kind > summary.debug {
                        (summary.debug, debug_set) = (kind, instruction.get(0));
                    }
                }
                op::EXT_INST if debug_set.is_some() && instruction.get(2) == debug_set => {
                    summary.debug_size += size;
                    summary.has_variables |= DESCRIBE_DATA.contains(&instruction.word(3)?);
                }
                _ => {}
            }
        }
        Ok(summary)
    }
}
