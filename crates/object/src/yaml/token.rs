//! MessagePack as a stream of borrowed tokens.

use std::cmp::Ordering;

use rmp::Marker;

/// Why bytes aren't a metadata document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes end inside a value.
    #[error("the MessagePack data ends inside a value")]
    Truncated,
    /// A binary or extension value, which metadata can't hold.
    #[error("MessagePack type {0:#04x} is not used in metadata")]
    Unsupported(u8),
    /// The document is a single scalar.
    #[error("the metadata is neither a map nor a list")]
    NotACollection,
    /// A map has the same key twice, or a key that isn't a scalar.
    #[error("a map has a repeated key, or a key that is not a scalar")]
    BadKey,
    /// Lists and maps nest too deeply.
    #[error("the metadata nests more than {} deep", super::MAX_DEPTH)]
    TooDeep,
}

/// A scalar, or the start of a collection with its length.
///
/// The variants stand in the order in which LLVM sorts map keys.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Token<'a> {
    Negative(i64),
    Unsigned(u64),
    Nil,
    Bool(bool),
    Float(f64),
    Text(&'a [u8]),
    List(u32),
    Map(u32),
}

impl Token<'_> {
    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::List(_) | Self::Map(_))
    }

    /// The order of two map keys.
    pub fn key_order(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => a.total_cmp(&b),
            _ => self.partial_cmp(&other).unwrap_or(Ordering::Equal),
        }
    }

    fn signed(value: i64) -> Self {
        u64::try_from(value).map_or(Self::Negative(value), Self::Unsigned)
    }
}

/// The unread part of a document.
#[derive(Clone, Copy)]
pub(crate) struct Tokens<'a>(pub &'a [u8]);

impl<'a> Tokens<'a> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<Token<'a>, DecodeError> {
        let [byte] = self.bytes()?;
        match Marker::from_u8(byte) {
            Marker::FixStr(length) => self.text(length.into()),
            Marker::FixPos(value) => Ok(Token::Unsigned(value.into())),
            Marker::FixMap(length) => Ok(Token::Map(length.into())),
            marker => self.uncommon(marker),
        }
    }

    fn uncommon(&mut self, marker: Marker) -> Result<Token<'a>, DecodeError> {
        Ok(match marker {
            Marker::FixNeg(value) => Token::signed(value.into()),
            Marker::FixArray(length) => Token::List(length.into()),
            Marker::Null => Token::Nil,
            Marker::False => Token::Bool(false),
            Marker::True => Token::Bool(true),
            Marker::F32 => Token::Float(f32::from_be_bytes(self.bytes()?).into()),
            Marker::F64 => Token::Float(f64::from_be_bytes(self.bytes()?)),
            Marker::U8 => Token::Unsigned(u8::from_be_bytes(self.bytes()?).into()),
            Marker::U16 => Token::Unsigned(u16::from_be_bytes(self.bytes()?).into()),
            Marker::U32 => Token::Unsigned(u32::from_be_bytes(self.bytes()?).into()),
            Marker::U64 => Token::Unsigned(u64::from_be_bytes(self.bytes()?)),
            Marker::I8 => Token::signed(i8::from_be_bytes(self.bytes()?).into()),
            Marker::I16 => Token::signed(i16::from_be_bytes(self.bytes()?).into()),
            Marker::I32 => Token::signed(i32::from_be_bytes(self.bytes()?).into()),
            Marker::I64 => Token::signed(i64::from_be_bytes(self.bytes()?)),
            Marker::Str8 => self.length::<1>().and_then(|length| self.text(length))?,
            Marker::Str16 => self.length::<2>().and_then(|length| self.text(length))?,
            Marker::Str32 => self.length::<4>().and_then(|length| self.text(length))?,
            Marker::Array16 => Token::List(self.length::<2>()?),
            Marker::Array32 => Token::List(self.length::<4>()?),
            Marker::Map16 => Token::Map(self.length::<2>()?),
            Marker::Map32 => Token::Map(self.length::<4>()?),
            other => return Err(DecodeError::Unsupported(other.to_u8())),
        })
    }

    /// Skips the contents of `opened`, the token just read.
    pub fn skip_contents(&mut self, mut opened: Token<'a>) -> Result<(), DecodeError> {
        let mut pending = 0u64;
        loop {
            pending = pending.saturating_add(match opened {
                Token::List(length) => length.into(),
                Token::Map(length) => 2 * u64::from(length),
                _ => 0,
            });
            let Some(rest) = pending.checked_sub(1) else { return Ok(()) };
            (pending, opened) = (rest, self.next()?);
        }
    }

    #[inline(always)]
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.0 = rest;
        Ok(*bytes)
    }

    fn length<const N: usize>(&mut self) -> Result<u32, DecodeError> {
        Ok(self.bytes::<N>()?.iter().fold(0, |length, &byte| length << 8 | u32::from(byte)))
    }

    #[inline(always)]
    fn text(&mut self, length: u32) -> Result<Token<'a>, DecodeError> {
        self.0.split_off(..length as usize).map(Token::Text).ok_or(DecodeError::Truncated)
    }
}
