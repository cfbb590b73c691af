//! An LLVM bitcode module, read as far as listing it needs.

mod stream;

use stream::{Bits, Reader, Record};

/// The first bytes of a module.
pub const MAGIC: &[u8] = b"BC\xc0\xde";

const MODULE_BLOCK: u64 = 8;
const ATTRIBUTE_GROUP_BLOCK: u64 = 10;
const METADATA_BLOCK: u64 = 15;

const TRIPLE: u64 = 2;
const COMPILE_UNIT: u64 = 20;
const STRINGS: u64 = 35;
/// The operand of a compile unit that is 0 for `NoDebug`.
const EMISSION_KIND: usize = 8;
const FULL_DEBUG: u64 = 1;

/// The bitstream is cut off or malformed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the bitcode is truncated or malformed at {offset:#x}")]
pub struct BadBitcode {
    /// The offset in the module at which reading stopped.
    pub offset: usize,
}

/// What a module is for.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Its target triple.
    pub triple: String,
    /// The `target-cpu` of its functions, if they have one.
    pub processor: Option<String>,
    /// Whether a compile unit asks for debug information.
    pub has_debug_info: bool,
    /// Whether the module asks for that as CodeView.
    pub asks_for_codeview: bool,
    /// Whether it names a version of DWARF, as one that asks only for CodeView doesn't.
    pub asks_for_dwarf: bool,
    /// Whether that information is more than line tables.
    pub has_variables: bool,
}

impl Summary {
    /// Reads the module's own records, attributes and metadata, and skips its functions.
    pub fn of(module: &[u8]) -> Result<Self, BadBitcode> {
        let mut summary = Self::default();
        let inner = [ATTRIBUTE_GROUP_BLOCK, METADATA_BLOCK];
        Reader::read(module, MODULE_BLOCK, &inner, &mut |record| summary.note(&record))?;
        Ok(summary)
    }

    fn note(&mut self, record: &Record<'_, '_>) -> Option<()> {
        let text =
            || record.operands.iter().map(|&unit| char::from(unit as u8)).collect::<String>();
        match (record.block, record.code) {
            (MODULE_BLOCK, TRIPLE) => self.triple = text(),
            (ATTRIBUTE_GROUP_BLOCK, _) if self.processor.is_none() => {
                let value = |(_, rest): (&str, &str)| Some(rest.split('\0').next()?.to_owned());
                self.processor = text().split_once("target-cpu\0").and_then(value);
            }
            (METADATA_BLOCK, COMPILE_UNIT) => {
                let kind = *record.operands.get(EMISSION_KIND)?;
                self.has_debug_info |= kind != 0;
                self.has_variables |= kind == FULL_DEBUG;
            }
            (METADATA_BLOCK, STRINGS) => {
                self.asks_for_codeview |= has_string(record, b"CodeView")?;
                self.asks_for_dwarf |= has_string(record, b"Dwarf Version")?;
            }
            _ => {}
        }
        Some(())
    }
}

/// Whether `wanted` is in a record of metadata strings: their lengths as bits, then their text.
fn has_string(record: &Record<'_, '_>, wanted: &[u8]) -> Option<bool> {
    let &[count, text_offset] = record.operands else { return None };
    let (lengths, mut text) = record.blob.split_at_checked(usize::try_from(text_offset).ok()?)?;
    let mut lengths = Bits::new(lengths);
    for _ in 0..count {
        if text.split_off(..usize::try_from(lengths.variable(6).ok()?).ok()?)? == wanted {
            return Some(true);
        }
    }
    Some(false)
}
