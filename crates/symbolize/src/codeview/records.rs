//! CodeView's framing: records, subsections, and the numbers that name their kinds.

use gcnkit_debuginfo::{Problem, Reader, Result};

/// The first word of `.debug$S`, of `.debug$T` and of a module's symbols.
const SIGNATURE: u32 = 4;

/// Kinds of subsections.
pub mod subsection {
    pub const SYMBOLS: u32 = 0xf1;
    pub const LINES: u32 = 0xf2;
    pub const STRINGS: u32 = 0xf3;
    pub const FILES: u32 = 0xf4;
    pub const INLINEES: u32 = 0xf6;
}

/// Kinds of symbol records.
pub mod symbol {
    /// Local and global procedures, with a type and with an ID.
    pub const PROCEDURES: [u16; 4] = [0x110f, 0x1110, 0x1146, 0x1147];
    pub const PROCEDURE_END: u16 = 0x114f;
    /// Cold code that was moved out of a procedure, and has offsets of its own.
    pub const SEPARATED_CODE: u16 = 0x1132;
    pub const INLINE_SITE: u16 = 0x114d;
    /// An inline site with a count of calls.
    pub const COUNTED_INLINE_SITE: u16 = 0x115d;
    pub const INLINE_SITE_END: u16 = 0x114e;
    pub const PUBLIC: u16 = 0x110e;
    /// Local and global data.
    pub const DATA: [u16; 2] = [0x110c, 0x110d];
    /// A local variable in its newer form, and relative to a register, and to the frame pointer.
    pub const LOCALS: [u16; 3] = [0x113e, 0x1111, 0x110b];
}

/// Passes over the signature at the start of `reader`.
pub fn signed(mut reader: Reader<'_>) -> Result<Reader<'_>> {
    match reader.u32()? {
        SIGNATURE => Ok(reader),
        other => Err(reader.error(Problem::Unknown("CodeView signature", other.into()))),
    }
}

/// What `read` takes from `reader` until that is empty. An error is the last item.
pub fn each<'a, T>(
    mut reader: Reader<'a>,
    read: impl Fn(&mut Reader<'a>) -> Result<T>,
) -> impl Iterator<Item = Result<T>> {
    let mut has_failed = false;
    std::iter::from_fn(move || {
        let item = (!has_failed && !reader.is_empty()).then(|| read(&mut reader))?;
        has_failed = item.is_err();
        Some(item)
    })
}

/// Reads a symbol or a type: its kind and its fields.
#[inline]
pub fn record<'a>(reader: &mut Reader<'a>) -> Result<(u16, Reader<'a>)> {
    let length = reader.u16()?;
    let mut fields = reader.take(length.into())?;
    Ok((fields.u16()?, fields))
}

/// Reads a subsection: its kind and its contents.
pub fn next_subsection<'a>(reader: &mut Reader<'a>) -> Result<(u32, Reader<'a>)> {
    let (kind, length) = (reader.u32()?, u64::from(reader.u32()?));
    let contents = reader.take(length)?;
    skip_padding(reader, length)?;
    Ok((kind, contents))
}

/// Passes over what pads `length` bytes to a multiple of four. The last item may have none.
pub fn skip_padding(reader: &mut Reader<'_>, length: u64) -> Result<()> {
    reader.bytes((length.wrapping_neg() % 4).min(reader.rest().len() as u64)).map(drop)
}
