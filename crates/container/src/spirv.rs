//! The words of a SPIR-V module, read as far as listing it needs.

use crate::region::{c_string, little_endian};

/// The first bytes of a little-endian module.
pub const MAGIC: &[u8] = b"\x03\x02\x23\x07";

const HEADER_SIZE: usize = 20;
const OP_LINE: u16 = 8;
const OP_EXT_INST_IMPORT: u16 = 11;
const OP_ENTRY_POINT: u16 = 15;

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

/// What a module holds.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The names of its entry points.
    pub kernels: Vec<String>,
    /// Its debug information.
    pub debug: DebugInfo,
}

impl Summary {
    /// Walks the instructions of `module`.
    pub fn of(module: &[u8]) -> Result<Self, BadInstruction> {
        let mut summary = Self::default();
        let mut rest = module.get(HEADER_SIZE..).ok_or(BadInstruction { offset: 0 })?;
        while !rest.is_empty() {
            let bad = BadInstruction { offset: module.len() - rest.len() };
            let first = little_endian(rest.first_chunk::<4>().ok_or(bad)?);
            let size = 4 * (first >> 16) as usize;
            let (instruction, after) =
                rest.split_at_checked(size).filter(|_| size > 0).ok_or(bad)?;
            let text_at_word = |word: usize| instruction.get(4 * word..).map(c_string).ok_or(bad);
            match first as u16 {
                OP_LINE => summary.debug = summary.debug.max(DebugInfo::Lines),
                OP_ENTRY_POINT => summary.kernels.push(text_at_word(3)?),
                OP_EXT_INST_IMPORT => {
                    let name = text_at_word(2)?;
                    let set = DEBUG_SETS.iter().find(|(prefix, _)| name.starts_with(prefix));
                    summary.debug =
                        summary.debug.max(set.map_or(DebugInfo::None, |&(_, kind)| kind));
                }
                _ => {}
            }
            rest = after;
        }
        Ok(summary)
    }
}
