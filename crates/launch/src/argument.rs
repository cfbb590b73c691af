//! Kernel arguments, as a command line spells them.

use std::path::PathBuf;
use std::str::FromStr;

use half::{bf16, f16};

use crate::Array;

const FORMS: &str = "i32:5 (or u8 … u64, f16, bf16, f32, f64), bytes:HEX, in:PATH, out:BYTES:PATH, \
    inout:PATH:OUTPATH, null, same:N[+OFFSET], local:BYTES or struct:ARG,ARG,…";

/// The value of one explicit argument of a kernel.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// A number.
    Number(Number),
    /// Bytes, by value.
    Bytes(Vec<u8>),
    /// A pointer to a buffer of its own.
    Buffer(Buffer),
    /// A null pointer.
    Null,
    /// A pointer into the buffer of another argument.
    Same {
        /// That argument, from 0.
        index: usize,
        /// The bytes from the start of its buffer.
        offset: u64,
    },
    /// A pointer to this many bytes of LDS, for OpenCL's `__local`.
    Local(u32),
    /// Members by value, each aligned as in C.
    Struct(Vec<Argument>),
}

/// A number of some type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    /// Its bits.
    pub bits: u64,
    /// Its size in bytes.
    pub size: usize,
    /// Whether it is floating point.
    pub is_float: bool,
}

/// Global memory for an argument.
#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    /// What it starts with.
    pub contents: Contents,
    /// The file that it is meant for, once the run has completed.
    pub output: Option<PathBuf>,
}

/// What a buffer starts with.
#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    /// Zeros in this shape.
    Zeros(Array),
    /// A file's bytes or, if its name ends in `.npy`, its array.
    File(PathBuf),
}

/// A number in decimal, or in hexadecimal after `0x`.
fn integer(text: &str) -> Option<i128> {
    let text = text.to_ascii_lowercase();
    let (sign, digits) = text.strip_prefix('-').map_or((1, &*text), |digits| (-1, digits));
    let size: u64 = match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => digits.parse().ok()?,
    };
    Some(sign * i128::from(size))
}

/// A number of bytes, such as `4096`, `0x1000` or `4K`.
pub fn byte_count<T: TryFrom<i128>>(text: &str) -> Result<T, String> {
    let lower = text.to_ascii_lowercase();
    let scaled = [("k", 10), ("m", 20), ("g", 30)].into_iter().find_map(|(unit, shift)| {
        Some((lower.strip_suffix("ib").unwrap_or(&lower).strip_suffix(unit)?, shift))
    });
    let (digits, shift) = scaled.unwrap_or((&lower, 0));
    let count = integer(digits).filter(|&count| count >= 0);
    let count = count.ok_or_else(|| format!("`{text}` is no number of bytes"))?;
    T::try_from(count << shift).map_err(|_| format!("{text} is too many bytes"))
}

impl Number {
    /// `None` if `kind` is no type.
    fn parse(kind: &str, text: &str) -> Option<Result<Self, String>> {
        let (bits, size) = match kind {
            "f16" => (float(text, |value: f16| (value.to_bits().into(), value.is_finite())), 2),
            "bf16" => (float(text, |value: bf16| (value.to_bits().into(), value.is_finite())), 2),
            "f32" => (float(text, |value: f32| (value.to_bits().into(), value.is_finite())), 4),
            "f64" => (float(text, |value: f64| (value.to_bits(), value.is_finite())), 8),
            _ => {
                let width = kind.strip_prefix(['i', 'u'])?.parse().ok();
                let width: u32 = width.filter(|width| matches!(width, 8 | 16 | 32 | 64))?;
                let least = if kind.starts_with('i') { -1 << (width - 1) } else { 0 };
                // Hexadecimal gives bits, so it may set the sign.
                let is_bits = text.to_ascii_lowercase().starts_with("0x");
                let end = (1 << width) + if is_bits { 0 } else { least };
                let value = integer(text).filter(|value| (least..end).contains(value));
                (value.map(|value| value as u64), width as usize / 8)
            }
        };
        let number = bits.map(|bits| Self { bits, size, is_float: kind.contains('f') });
        Some(number.ok_or_else(|| format!("`{text}` is no value of {kind}")))
    }
}

/// The bits of a number that doesn't overflow. `inspect` gives them, and whether it is finite.
fn float<T: FromStr>(text: &str, inspect: fn(T) -> (u64, bool)) -> Option<u64> {
    let (bits, is_finite) = inspect(text.parse().ok()?);
    (is_finite || !text.contains(|c: char| c.is_ascii_digit())).then_some(bits)
}

fn path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("a path is missing".into()) } else { Ok(text.into()) }
}

/// Splits at the first colon that isn't that of a Windows drive.
fn two_paths(text: &str) -> Option<(&str, &str)> {
    let is_drive = |at: usize| cfg!(windows) && at == 1;
    let (at, _) = text.match_indices(':').find(|&(at, _)| !is_drive(at))?;
    Some((&text[..at], &text[at + 1..]))
}

impl FromStr for Argument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        let buffer = |contents, output| Self::Buffer(Buffer { contents, output });
        Ok(match &*kind.to_ascii_lowercase() {
            "null" if rest.is_empty() => Self::Null,
            "bytes" => {
                let bytes = hex::decode(rest.strip_prefix("0x").unwrap_or(rest));
                Self::Bytes(bytes.map_err(|_| "bytes: takes two hexadecimal digits for each byte")?)
            }
            "in" => buffer(Contents::File(path(rest)?), None),
            "out" => {
                let (size, to) = rest.split_once(':').ok_or("expected out:BYTES:PATH")?;
                buffer(Contents::Zeros(size.parse()?), Some(path(to)?))
            }
            "inout" => {
                let (from, to) = two_paths(rest).ok_or("expected inout:PATH:OUTPATH")?;
                buffer(Contents::File(path(from)?), Some(path(to)?))
            }
            "same" => {
                let (index, offset) = rest.split_once('+').unwrap_or((rest, "0"));
                let index = index.parse().map_err(|_| "expected same:N or same:N+OFFSET")?;
                Self::Same { index, offset: byte_count(offset)? }
            }
            "local" => Self::Local(byte_count(rest)?),
            "struct" if rest.is_empty() => Self::Struct(Vec::new()),
            "struct" => Self::Struct(rest.split(',').map(member).collect::<Result<_, _>>()?),
            kind => {
                Self::Number(Number::parse(kind, rest).ok_or_else(|| format!("expected {FORMS}"))??)
            }
        })
    }
}

fn member(text: &str) -> Result<Argument, String> {
    if text.to_ascii_lowercase().starts_with("struct:") {
        return Err(
            "a struct: can't hold another; list its members, with bytes: for any padding".into()
        );
    }
    text.trim().parse().map_err(|why| format!("member `{text}`: {why}"))
}
