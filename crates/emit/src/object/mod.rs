//! From sections with gaps and fixups to an ELF file.

mod elf;
mod layout;
mod relocate;
mod strings;
mod symbols;

pub(crate) use layout::{Gap, GapKind};

use crate::section::Place;
use crate::{Emitter, Expr, LateError};

/// One subsection: bytes, with gaps between them whose sizes the layout decides.
pub(crate) struct Part {
    pub section: usize,
    pub number: u32,
    pub data: Vec<u8>,
    pub gaps: Vec<Gap>,
    pub fixups: Vec<Fixup>,
    /// Its offset in its section, once laid out.
    pub start: u64,
}

impl Part {
    pub fn new(section: usize, number: u32) -> Self {
        Self { section, number, data: Vec::new(), gaps: Vec::new(), fixups: Vec::new(), start: 0 }
    }

    /// Appends `data`, which stands for this part's, with the gaps in it. Returns what is wrong with those.
    fn write(&self, data: &[u8], out: &mut Vec<u8>) -> Vec<LateError> {
        let (mut copied, mut errors) = (0, Vec::new());
        for gap in &self.gaps {
            out.extend_from_slice(&data[copied..gap.offset as usize]);
            copied = gap.offset as usize;
            let start = out.len();
            out.resize(start + gap.size as usize, 0);
            errors.extend(
                gap.write(&mut out[start..])
                    .err()
                    .map(|error| LateError { origin: gap.origin, error }),
            );
        }
        out.extend_from_slice(&data[copied..]);
        errors
    }
}

/// Bytes that get their value at the end, or from the linker.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixup {
    pub place: Place,
    pub value: Expr,
    pub kind: FixupKind,
    pub origin: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FixupKind {
    Data {
        size: u8,
        pc_relative: bool,
    },
    /// The low half of a branch instruction.
    Branch,
    /// A relocation of this type, whatever the value is.
    Given {
        kind: u8,
        /// Whether its place is a number rather than a label. Such relocations come first.
        at_number: bool,
    },
}

impl Fixup {
    /// Writes `value` at its place in `data`, which is its part's.
    fn patch(self, data: &mut [u8], value: i64) {
        let size = match self.kind {
            FixupKind::Data { size, .. } => size.into(),
            FixupKind::Branch => 2,
            FixupKind::Given { .. } => 0,
        };
        let start = self.place.offset as usize;
        if let Some(bytes) = data.get_mut(start..start + size) {
            bytes.copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }
}

/// Whether `size` bytes hold `value`, as a signed or an unsigned number.
#[inline]
pub(crate) fn fits(value: i64, size: u8) -> bool {
    size >= 8 || (-1 << (8 * size - 1)..1 << (8 * size)).contains(&value)
}

#[inline]
pub(crate) fn push_leb(out: &mut Vec<u8>, value: i64, signed: bool) {
    use gimli::leb128::write::Leb128;
    match value {
        0..64 => out.push(value as u8),
        _ if signed => out.extend_from_slice(Leb128::signed(value).bytes()),
        _ => out.extend_from_slice(Leb128::unsigned(value as u64).bytes()),
    }
}

impl Emitter {
    /// Adds a fixup `ahead` bytes past the current place.
    #[inline]
    pub(crate) fn add_fixup(&mut self, ahead: u32, value: Expr, kind: FixupKind) {
        let mut place = self.place();
        place.offset = place.offset.wrapping_add(ahead);
        self.parts[self.part as usize].fixups.push(Fixup {
            place,
            value,
            kind,
            origin: self.origin,
        });
    }

    pub(crate) fn add_gap(&mut self, kind: GapKind) {
        let part = &mut self.parts[self.part as usize];
        part.gaps.push(Gap::new(kind, part.data.len() as u32, self.origin));
    }
}
