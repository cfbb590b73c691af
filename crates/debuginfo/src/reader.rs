//! A cursor over little-endian DWARF data that knows where it is.

use crate::{Error, Problem, Result};
use gimli::Format;

/// A position in a section, and the end of the structure being read.
///
/// Positions stay relative to the section however often the reader is narrowed, so that every
/// error can give one.
#[derive(Debug, Clone, Copy)]
pub struct Reader<'a> {
    data: &'a [u8],
    position: usize,
    section: &'static str,
}

impl<'a> Reader<'a> {
    /// Reads `data` from its start. `section` names it in errors.
    pub fn new(section: &'static str, data: &'a [u8]) -> Self {
        Self { data, position: 0, section }
    }

    /// The same data, from `offset` on. If that is past the end, the first read fails.
    #[inline]
    pub fn at(self, offset: u64) -> Self {
        Self { position: usize::try_from(offset).unwrap_or(usize::MAX), ..self }
    }

    /// The same data, `distance` bytes further on.
    #[inline]
    pub fn ahead(self, distance: u64) -> Self {
        self.at(self.offset().saturating_add(distance))
    }

    /// The offset of the next byte.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.position as u64
    }

    /// The offset at which the data ends.
    pub fn end(&self) -> u64 {
        self.data.len() as u64
    }

    /// Whether nothing is left.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.position >= self.data.len()
    }

    /// The bytes that are left.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.data.get(self.position..).unwrap_or_default()
    }

    /// An error at the current position.
    #[cold]
    pub fn error(&self, problem: Problem) -> Error {
        Error::new(self.section, self.offset(), problem)
    }

    /// The next `length` bytes.
    #[inline]
    pub fn bytes(&mut self, length: u64) -> Result<&'a [u8]> {
        let bytes = usize::try_from(length).ok().and_then(|length| self.rest().get(..length));
        let bytes = bytes.ok_or_else(|| self.error(Problem::Truncated))?;
        self.position += bytes.len();
        Ok(bytes)
    }

    /// Splits off a reader for the next `length` bytes.
    pub fn take(&mut self, length: u64) -> Result<Self> {
        let start = self.position;
        self.bytes(length).map_err(|_| self.error(Problem::Length(length)))?;
        let data = self.data.get(..self.position).unwrap_or_default();
        Ok(Self { data, position: start, section: self.section })
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let array = *self.rest().first_chunk().ok_or_else(|| self.error(Problem::Truncated))?;
        self.position += N;
        Ok(array)
    }

    /// One byte.
    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        let byte = *self.data.get(self.position).ok_or_else(|| self.error(Problem::Truncated))?;
        self.position += 1;
        Ok(byte)
    }

    /// A 16-bit number.
    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    /// A 32-bit number.
    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// A 64-bit number.
    #[inline]
    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// An unsigned number of 1, 2, 3, 4 or 8 bytes.
    #[inline]
    pub fn unsigned(&mut self, size: u8) -> Result<u64> {
        if !matches!(size, 1..=4 | 8) {
            return Err(self.error(Problem::Invalid("field size", size.into())));
        }
        // A whole word and a mask take no branch on the size.
        let word = self.rest().first_chunk().map(|&word| u64::from_le_bytes(word));
        let bytes = self.bytes(size.into())?;
        let bytewise = || bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
        Ok(word.map_or_else(bytewise, |word| word & u64::MAX >> (64 - 8 * size)))
    }

    /// A signed number of 1, 2, 3, 4 or 8 bytes.
    #[inline]
    pub fn signed(&mut self, size: u8) -> Result<i64> {
        let value = self.unsigned(size)?;
        let unused = 64 - 8 * u32::from(size);
        Ok((value << unused) as i64 >> unused)
    }

    /// An offset or length: 4 bytes in DWARF32 and 8 in DWARF64.
    #[inline]
    pub fn word(&mut self, format: Format) -> Result<u64> {
        self.unsigned(format.word_size())
    }

    /// An unsigned LEB128 number.
    #[inline]
    pub fn uleb(&mut self) -> Result<u64> {
        match self.u8()? {
            byte @ ..0x80 => Ok(byte.into()),
            byte => self.leb_tail(byte, false),
        }
    }

    /// A signed LEB128 number.
    #[inline]
    pub fn sleb(&mut self) -> Result<i64> {
        match self.u8()? {
            byte @ ..0x80 => Ok(((byte << 1) as i8 >> 1).into()),
            byte => self.leb_tail(byte, true).map(|value| value as i64),
        }
    }

    fn leb_tail(&mut self, first: u8, signed: bool) -> Result<u64> {
        let mut value = u64::from(first & 0x7f);
        for shift in (7..64).step_by(7) {
            let byte = self.u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if shift == 63 && byte != 0 && byte != if signed { 0x7f } else { 1 } {
                break;
            }
            if byte < 0x80 {
                let negative = signed && byte & 0x40 != 0 && shift < 57;
                return Ok(if negative { value | u64::MAX << (shift + 7) } else { value });
            }
        }
        Err(self.error(Problem::Malformed("LEB128 number is wider than 64 bits")))
    }

    /// A block that starts with its length as an unsigned LEB128 number.
    #[inline]
    pub fn block(&mut self) -> Result<&'a [u8]> {
        let length = self.uleb()?;
        self.bytes(length)
    }

    /// A string, without the zero byte that ends it.
    #[inline]
    pub fn string(&mut self) -> Result<&'a [u8]> {
        let rest = self.rest();
        let length = memchr::memchr(0, rest).ok_or_else(|| self.error(Problem::Truncated))?;
        self.position += length + 1;
        Ok(&rest[..length])
    }

    /// Splits off a structure that starts with an initial length.
    pub fn contribution(&mut self) -> Result<Contribution<'a>> {
        let start = *self;
        let (format, length) = match self.u32()? {
            0xffff_ffff => (Format::Dwarf64, self.u64()?),
            length @ 0xffff_fff0.. => {
                return Err(start.error(Problem::Invalid("initial length", length.into())));
            }
            length => (Format::Dwarf32, length.into()),
        };
        let body = self.take(length).map_err(|_| start.error(Problem::Length(length)))?;
        Ok(Contribution { offset: start.offset(), length, format, body })
    }

    /// The structures that follow one another from here on. The first error is the last item.
    pub fn contributions(mut self) -> impl Iterator<Item = Result<Contribution<'a>>> + Clone {
        std::iter::from_fn(move || {
            (!self.is_empty()).then(|| self.contribution().inspect_err(|_| self.finish()))
        })
    }

    /// Skips what is left.
    pub(crate) fn finish(&mut self) {
        self.position = self.data.len();
    }

    /// The size of an address, which must be 2, 4 or 8.
    pub fn address_size(&mut self) -> Result<u8> {
        let start = *self;
        match self.u8()? {
            size @ (2 | 4 | 8) => Ok(size),
            size => Err(start.error(Problem::Invalid("address size", size.into()))),
        }
    }

    /// A 16-bit version number, which must be one of those `known`.
    pub fn version(&mut self, known: std::ops::RangeInclusive<u16>) -> Result<u16> {
        let start = *self;
        let version = self.u16()?;
        if known.contains(&version) {
            Ok(version)
        } else {
            Err(start.error(Problem::Unknown("version", version.into())))
        }
    }
}

/// A unit, table or frame entry: anything that starts with an initial length.
#[derive(Debug, Clone, Copy)]
pub struct Contribution<'a> {
    /// The offset of the length field.
    pub offset: u64,
    /// The number of bytes after the length field.
    pub length: u64,
    /// Whether offsets in it have 32 or 64 bits.
    pub format: Format,
    /// The bytes after the length field.
    pub body: Reader<'a>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reader(data: &[u8]) -> Reader<'_> {
        Reader::new(".test", data)
    }

    #[test]
    fn leb128_follows_the_examples_of_the_standard() {
        assert_eq!(reader(&[0xb9, 0x64]).uleb(), Ok(12857));
        assert_eq!(reader(&[0x7e]).sleb(), Ok(-2));
        assert_eq!(reader(&[0xff, 0x00]).sleb(), Ok(127));
        assert_eq!(reader(&[0xff, 0x7e]).sleb(), Ok(-129));
    }

    #[test]
    fn leb128_holds_64_bits_and_no_more() {
        let ending = |fill, last| [[fill; 9].as_slice(), &[last]].concat();
        assert_eq!(reader(&ending(0xff, 1)).uleb(), Ok(u64::MAX));
        assert_eq!(reader(&ending(0x80, 0x7f)).sleb(), Ok(i64::MIN));
        assert!(reader(&ending(0xff, 2)).uleb().is_err());
    }

    #[test]
    fn errors_give_section_and_offset() {
        let error = reader(&[0, 0, 9, 0, 0, 0, 1]).at(2).contribution().unwrap_err();
        let text = ".test at offset 0x00000002: length 0x9 runs past the end of the data";
        assert_eq!(error.to_string(), text);
    }
}
