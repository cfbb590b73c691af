//! Decides the size of every gap, and so the offset of every label.
//!
//! Gaps start at their smallest. Each round measures those that depend on expressions against the
//! last round's offsets, then places everything again, until nothing changes. LEB128 numbers and
//! branch padding never shrink, so that rounds can't alternate for ever.

use super::push_leb;
use crate::section::Place;
use crate::{Emitter, Error, Expr, LateError, Pattern, Symbol};

const MAX_ROUNDS: usize = 200;

/// `s_nop 0`, which is the same on every generation.
const NOP: Pattern = Pattern { value: 0xbf80_0000, size: 4 };

/// The distance in words that a branch on gfx10.1 must not have.
const FAULTY_BRANCH_DISTANCE: i64 = 0x3f;

#[derive(Clone, Copy, Debug)]
pub(crate) enum GapKind {
    Align {
        alignment: u64,
        pattern: Option<Pattern>,
        most: u64,
    },
    Fill {
        count: Expr,
        pattern: Pattern,
    },
    Advance {
        offset: Expr,
        byte: u8,
    },
    Leb {
        value: Expr,
        signed: bool,
    },
    /// Room for an `s_nop` after a branch.
    AfterBranch {
        target: Expr,
    },
}

/// Bytes between those of a part's data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gap {
    kind: GapKind,
    /// How many bytes of data come before it.
    pub offset: u32,
    pub origin: u32,
    pub size: u64,
    /// The sizes of this gap and the part's earlier ones.
    total: u64,
    /// What its expression came to.
    value: i64,
}

impl Gap {
    pub fn new(kind: GapKind, offset: u32, origin: u32) -> Self {
        let size = matches!(kind, GapKind::Leb { .. }).into();
        Self { kind, offset, origin, size, total: 0, value: 0 }
    }

    /// A gap at a known `address`.
    pub fn padding(kind: GapKind, address: u64) -> Self {
        let mut gap = Self::new(kind, 0, 0);
        gap.place_at(address);
        gap
    }

    fn place_at(&mut self, address: u64) {
        match self.kind {
            GapKind::Align { alignment, most, .. } => {
                let size = address.wrapping_neg() & (alignment - 1);
                self.size = if size <= most { size } else { 0 };
            }
            GapKind::Advance { .. } => {
                self.size = (self.value.max(0) as u64).saturating_sub(address)
            }
            _ => {}
        }
    }

    /// Whether it holds nothing but zeros.
    pub fn is_blank(&self) -> bool {
        match self.kind {
            GapKind::Align { .. } => true,
            GapKind::Fill { pattern, .. } => pattern.value == 0,
            GapKind::Advance { byte, .. } => byte == 0,
            _ => false,
        }
    }

    /// Writes its content over `bytes`, which are as many as its size, and zero.
    pub fn write(&self, bytes: &mut [u8]) -> Result<(), Error> {
        match self.kind {
            GapKind::Align { pattern: Some(pattern), .. }
                if !self.size.is_multiple_of(pattern.size.into()) =>
            {
                return Err(Error::Invalid("the padding is no multiple of its pattern's size"));
            }
            GapKind::Align { pattern: Some(pattern), .. } | GapKind::Fill { pattern, .. } => {
                pattern.write(bytes)
            }
            GapKind::Align { .. } | GapKind::AfterBranch { .. } => {
                NOP.write(&mut bytes[self.size as usize % 4..])
            }
            GapKind::Advance { byte, .. } => bytes.fill(byte),
            GapKind::Leb { signed, .. } => {
                let value =
                    if signed { i128::from(self.value) } else { i128::from(self.value as u64) };
                for (index, byte) in bytes.iter_mut().enumerate() {
                    let more = if index as u64 + 1 < self.size { 0x80 } else { 0 };
                    *byte = (value >> (7 * index)) as u8 & 0x7f | more;
                }
            }
        }
        Ok(())
    }
}

impl Emitter {
    /// The offset of `place` in its section, once laid out.
    #[inline]
    pub(crate) fn address(&self, place: Place) -> u64 {
        let part = &self.parts[place.part as usize];
        let gaps = place.gaps.checked_sub(1).and_then(|last| part.gaps.get(last as usize));
        part.start.wrapping_add(place.offset.into()).wrapping_add(gaps.map_or(0, |gap| gap.total))
    }

    /// How far label `to` is past label `from`, if that is known.
    #[inline]
    pub(crate) fn distance(&self, from: Symbol, to: Symbol) -> Option<i64> {
        let (from, to) = (self.symbols[from].place()?, self.symbols[to].place()?);
        if (from.part, from.gaps) == (to.part, to.gaps) {
            return Some(i64::from(to.offset) - i64::from(from.offset));
        }
        let is_known = self.is_laid_out && self.section_of(from) == self.section_of(to);
        is_known.then(|| self.address(to).wrapping_sub(self.address(from)) as i64)
    }

    /// Lays out every section, and returns what is wrong with the gaps.
    pub(crate) fn lay_out(&mut self) -> Vec<LateError> {
        self.is_laid_out = true;
        let mut errors = Vec::new();
        for _ in 0..MAX_ROUNDS {
            self.place_parts();
            errors.clear();
            let mut changed = false;
            for part in 0..self.parts.len() {
                for index in 0..self.parts[part].gaps.len() {
                    let old = self.parts[part].gaps[index];
                    let place = Place { part: part as u32, offset: old.offset, gaps: index as u32 };
                    match self.measure(old, place) {
                        Ok(new) => {
                            let is_moved = matches!(old.kind, GapKind::Advance { .. })
                                && new.value != old.value;
                            changed |= new.size != old.size || is_moved;
                            self.parts[part].gaps[index] = new;
                        }
                        Err(error) => errors.push(LateError { origin: old.origin, error }),
                    }
                }
            }
            if !changed {
                return errors;
            }
        }
        self.place_parts();
        vec![LateError {
            origin: 0,
            error: Error::Invalid("sizes that depend on each other never settle"),
        }]
    }

    fn place_parts(&mut self) {
        for section in &mut self.sections {
            section.size = 0;
            for &(_, part) in &section.parts {
                let part = &mut self.parts[part as usize];
                part.start = section.size;
                let mut total = 0u64;
                for gap in &mut part.gaps {
                    gap.place_at(
                        part.start.saturating_add(total).saturating_add(gap.offset.into()),
                    );
                    total = total.saturating_add(gap.size);
                    gap.total = total;
                }
                section.size =
                    part.start.saturating_add(total).saturating_add(part.data.len() as u64);
            }
        }
    }

    /// `gap`, which starts at `place`, with its expression evaluated.
    fn measure(&self, mut gap: Gap, place: Place) -> Result<Gap, Error> {
        let absolute = |expr| {
            let value = self.evaluate(expr)?.as_number();
            value.ok_or(Error::Expression("expected assembly-time absolute expression"))
        };
        match gap.kind {
            GapKind::Align { .. } => {}
            GapKind::Fill { count, pattern } => {
                let count = u64::try_from(absolute(count)?);
                let count = count.map_err(|_| Error::Expression("invalid number of bytes"))?;
                gap.size = count.saturating_mul(pattern.size.into());
            }
            GapKind::Leb { value, signed } => {
                gap.value = absolute(value)?;
                let mut bytes = Vec::new();
                push_leb(&mut bytes, gap.value, signed);
                gap.size = gap.size.max(bytes.len() as u64);
            }
            GapKind::Advance { offset, .. } => {
                gap.value =
                    self.offset_beside(offset, place).map_or_else(|| absolute(offset), Ok)?;
                if gap.value < self.address(place) as i64 {
                    return Err(Error::Invalid(".org can't move backwards"));
                }
            }
            GapKind::AfterBranch { target } => {
                let words = |offset: i64| offset.wrapping_sub(self.address(place) as i64) / 4;
                // The linker may give any distance to a branch that it resolves.
                let is_local = self.evaluate(target).is_ok_and(|value| self.is_local_label(value));
                let distance = self.offset_beside(target, place).filter(|_| is_local).map(words);
                if distance.is_none_or(|words| words == FAULTY_BRANCH_DISTANCE) {
                    gap.size = 4;
                }
            }
        }
        Ok(gap)
    }

    /// The offset that `expr` names, if it is in the section of `place`.
    fn offset_beside(&self, expr: Expr, place: Place) -> Option<i64> {
        let (section, offset) = self.locate(self.evaluate(expr).ok()?)?;
        (section == self.section_of(place)).then_some(offset as i64)
    }
}
