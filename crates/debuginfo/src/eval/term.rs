//! Formulas that stand for values which only a running wave has: `(s33 >> 6) + 16`.

use super::{Error, Result};
use std::fmt;
use std::sync::Arc;

/// The longest formula that is built. Doubling a term in a loop would otherwise fill memory.
const MAX_LENGTH: usize = 4096;

/// A value that isn't known, as the formula that would give it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Term(Arc<Formula>);

#[derive(Debug, PartialEq, Eq)]
struct Formula {
    text: String,
    /// Whether it needs parentheses as an operand.
    is_compound: bool,
    /// The bits of its widest input.
    bits: u32,
}

impl Term {
    /// A register, a place in memory or a call, of this many bits.
    pub(super) fn atom(text: impl fmt::Display, bits: u32) -> Result<Self> {
        Self::new(text.to_string(), false, bits)
    }

    fn new(text: String, is_compound: bool, bits: u32) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            return Err(Error::limit("characters in a formula", MAX_LENGTH));
        }
        Ok(Self(Arc::new(Formula { text, is_compound, bits })))
    }

    pub(super) fn number(value: i128) -> Result<Self> {
        match value {
            -4095..=4095 => Self::atom(value, 0),
            -0xffff_ffff..=-4096 => Self::atom(format_args!("-{:#x}", -value), 0),
            _ => Self::atom(format_args!("{:#x}", value as u64), 0),
        }
    }

    /// `self`, `sign`, `other`.
    pub(super) fn infix(&self, sign: &str, other: &Self) -> Result<Self> {
        let text = match (sign, other.0.text.strip_prefix('-').filter(|_| !other.0.is_compound)) {
            ("+" | "-" | "<<" | ">>", _) if other.0.text == "0" => return Ok(self.clone()),
            ("+", _) if self.0.text == "0" => return Ok(other.clone()),
            ("+", Some(magnitude)) => format!("{self:#} - {magnitude}"),
            _ => format!("{self:#} {sign} {other:#}"),
        };
        Self::new(text, true, self.bits().max(other.bits()))
    }

    /// The low `bits` bits.
    pub(super) fn truncated(&self, bits: u32) -> Result<Self> {
        if bits >= self.bits() {
            Ok(self.clone())
        } else {
            Self::atom(format_args!("u{bits}({self})"), bits)
        }
    }

    pub(super) fn bits(&self) -> u32 {
        self.0.bits
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0.text
    }
}

/// The alternate form has parentheses if it needs them as an operand.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() && self.0.is_compound {
            write!(f, "({})", self.0.text)
        } else {
            f.write_str(&self.0.text)
        }
    }
}
