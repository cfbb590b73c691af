//! Numbers, strings, padding and notes.

use gcnkit_object::RelocationKind;

use crate::object::{Fixup, FixupKind, Gap, GapKind, fits, push_leb};
use crate::section::flags;
use crate::{Emitter, Error, Expr, SIZE_LIMIT, Section, SectionType};

/// Each size of number, with its directive.
const DIRECTIVES: [(u8, &str); 4] = [(1, ".byte"), (2, ".short"), (4, ".long"), (8, ".quad")];

/// Past this many bytes, filling and padding aren't written out until the end, and in `.bss` never
/// are. So a source that runs away meets the limit before it has used much memory.
const MOST_INLINE_FILL: u64 = 1 << 24;

/// Bytes that repeat: the low `size` bytes of `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// The bytes, as a little-endian number.
    pub value: i64,
    /// How many there are, up to 8.
    pub size: u8,
}

impl Pattern {
    /// One byte.
    pub fn byte(value: u8) -> Self {
        Self { value: value.into(), size: 1 }
    }

    fn bits(self) -> u64 {
        self.value as u64 & !u64::MAX.unbounded_shl(8 * u32::from(self.size))
    }

    /// Fills `bytes` with as many whole copies as fit.
    pub(crate) fn write(self, bytes: &mut [u8]) {
        let size = usize::from(self.size.clamp(1, 8));
        if self.value != 0 {
            for copy in bytes.chunks_exact_mut(size) {
                copy.copy_from_slice(&self.value.to_le_bytes()[..size]);
            }
        }
    }
}

impl Emitter {
    /// The bytes of the current section, to which something is about to be added.
    #[inline]
    pub(crate) fn data(&mut self) -> &mut Vec<u8> {
        self.progress += 1;
        if self.lines.is_pending {
            self.add_line_row();
        }
        &mut self.parts[self.part as usize].data
    }

    /// Appends `bytes`.
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.progress += 1;
        let Some(mut text) = self.printer() else { return self.data().extend_from_slice(bytes) };
        match bytes {
            [] => {}
            [byte] => text.directive(".byte").number(*byte).end(),
            [string @ .., 0] => text.directive(".asciz").string(string).end(),
            _ => text.directive(".ascii").string(bytes).end(),
        }
    }

    /// Appends the low `size` bytes of `value`; `size` is 1, 2, 4 or 8.
    #[inline]
    pub(crate) fn integer(&mut self, value: impl Into<i64>, size: u8) {
        let value = value.into();
        if self.is_text() {
            return self.print_value(value.into(), size);
        }
        let data = self.data();
        let end = data.len() + usize::from(size);
        data.extend_from_slice(&value.to_le_bytes());
        data.truncate(end);
    }

    fn print_value(&mut self, value: Expr, size: u8) {
        self.progress += 1;
        let directive = DIRECTIVES.iter().find(|row| row.0 == size);
        if let Some((mut text, row)) = self.printer().zip(directive) {
            text.directive(row.1).expr(value).end();
        }
    }

    /// Appends `value` in 1, 2, 4 or 8 bytes. What isn't known by the end becomes a relocation.
    #[inline]
    pub fn value(&mut self, value: impl Into<Expr>, size: u8) -> Result<(), Error> {
        match value.into() {
            _ if !matches!(size, 1 | 2 | 4 | 8) => {
                Err(Error::Invalid("a value takes 1, 2, 4 or 8 bytes"))
            }
            Expr::Constant(number) if fits(number, size) => {
                self.integer(number, size);
                Ok(())
            }
            other => self.symbolic_value(other, size),
        }
    }

    fn symbolic_value(&mut self, value: Expr, size: u8) -> Result<(), Error> {
        self.use_symbols(value);
        match self.absolute(value) {
            Some(value) if !fits(value, size) => {
                return Err(Error::OutOfRange { value, place: format!("{} bits", 8 * size) });
            }
            _ if self.is_text() => self.print_value(value, size),
            Some(number) => self.integer(number, size),
            None => {
                self.add_fixup(0, value, FixupKind::Data { size, pc_relative: false });
                self.integer(0, size);
            }
        }
        Ok(())
    }

    /// Appends `value` in LEB128, in as few bytes as it turns out to need.
    #[inline]
    pub fn leb128(&mut self, value: impl Into<Expr>, signed: bool) {
        let value = value.into();
        self.use_symbols(value);
        match self.absolute(value) {
            Some(number) if !self.is_text() => push_leb(self.data(), number, signed),
            Some(number) => {
                let mut bytes = Vec::new();
                push_leb(&mut bytes, number, signed);
                self.bytes(&bytes);
            }
            None => match self.printer() {
                Some(mut text) => {
                    text.text(if signed { "\t.sleb128 " } else { "\t.uleb128 " }).expr(value).end()
                }
                None => self.add_gap(GapKind::Leb { value, signed }),
            },
        }
    }

    /// Appends `count` copies of `byte`.
    pub fn space(&mut self, count: Expr, byte: u8) -> Result<(), Error> {
        self.progress += 1;
        match self.printer() {
            Some(_) if count == Expr::Constant(0) => {}
            Some(mut text) if byte == 0 => text.directive(".zero").expr(count).end(),
            Some(mut text) => text.directive(".zero").expr(count).text(",").number(byte).end(),
            None => return self.fill(count, Pattern::byte(byte)),
        }
        Ok(())
    }

    /// Appends `count` copies of `pattern`, of which only the low four bytes may be other than zero.
    pub fn fill(&mut self, count: Expr, pattern: Pattern) -> Result<(), Error> {
        self.progress += 1;
        let pattern = Pattern { value: pattern.value & 0xffff_ffff, size: pattern.size.min(8) };
        if let Some(mut text) = self.printer() {
            text.directive(".fill").expr(count).text(", ").number(pattern.size).text(", ");
            text.hex(pattern.value as u64, 1).end();
            return Ok(());
        }
        let Some(known) = self.absolute(count) else {
            self.add_gap(GapKind::Fill { count, pattern });
            return Ok(());
        };
        let size =
            u64::try_from(known).map_err(|_| Error::Expression("invalid number of bytes"))?;
        let size = size.saturating_mul(pattern.size.into());
        let is_stored = !self.section().is_nobits();
        self.reserve(if is_stored { size } else { 0 })?;
        self.filled = self.filled.saturating_add(size);
        if self.filled > MOST_INLINE_FILL && size > size_of::<Gap>() as u64 {
            self.add_gap(GapKind::Fill { count: known.into(), pattern });
            return Ok(());
        }
        let data = self.data();
        let start = data.len();
        data.resize(start + size as usize, 0);
        pattern.write(&mut data[start..]);
        Ok(())
    }

    /// Counts `size` bytes, about to be added at little cost in source, towards [`SIZE_LIMIT`].
    pub fn reserve(&mut self, size: u64) -> Result<(), Error> {
        self.reserved = self.reserved.saturating_add(size);
        if self.reserved > SIZE_LIMIT { Err(Error::TooLarge) } else { Ok(()) }
    }

    /// Pads to a multiple of `alignment` bytes: with `s_nop 0` in code, and zeros elsewhere.
    pub fn align(&mut self, alignment: u64) -> Result<(), Error> {
        self.align_with(alignment, (!self.is_in_code()).then(|| Pattern::byte(0)), None)
    }

    /// Pads to a multiple of `alignment` bytes with `pattern`, or with `s_nop 0` if there is none.
    /// Adds nothing if that would take more than `most` bytes.
    pub fn align_with(
        &mut self,
        alignment: u64,
        pattern: Option<Pattern>,
        most: Option<u64>,
    ) -> Result<(), Error> {
        if !alignment.is_power_of_two() {
            return Err(Error::Invalid("alignment must be a power of 2"));
        }
        if let Some(mut text) = self.printer() {
            text.text(match pattern.map(|pattern| pattern.size) {
                Some(2) => ".p2alignw ",
                Some(4) => ".p2alignl ",
                _ => "\t.p2align\t",
            });
            text.number(alignment.ilog2());
            match pattern {
                Some(pattern) => text.text(", ").hex(pattern.bits(), 1),
                None => text.text(most.map_or("", |_| ", ")),
            };
            if let Some(most) = most {
                text.text(", ").number(most);
            }
            text.end();
            return Ok(());
        }
        let index = self.section_index();
        self.sections[index].alignment = self.sections[index].alignment.max(alignment);
        let kind = GapKind::Align { alignment, pattern, most: most.unwrap_or(u64::MAX) };
        let part = &self.parts[self.part as usize];
        // Padding whose size is known now keeps later distances known too.
        if part.number != 0
            || !part.gaps.is_empty()
            || self.filled.saturating_add(alignment) > MOST_INLINE_FILL
        {
            self.add_gap(kind);
            return Ok(());
        }
        let start = part.data.len();
        let gap = Gap::padding(kind, start as u64);
        self.filled += gap.size;
        let data = &mut self.parts[self.part as usize].data;
        data.resize(start + gap.size as usize, 0);
        gap.write(&mut data[start..])
    }

    /// Pads with `byte` up to `offset` in the current section.
    pub fn advance_to(&mut self, offset: Expr, byte: u8) {
        match self.printer() {
            Some(mut text) => text.text(".org ").expr(offset).text(", ").number(byte).end(),
            None => self.add_gap(GapKind::Advance { offset, byte }),
        }
    }

    /// Adds a relocation at `place`, which is a label or an offset in the current section.
    pub fn relocation(&mut self, place: Expr, kind: &'static RelocationKind, target: Option<Expr>) {
        if let Some(mut text) = self.printer() {
            text.text("\t.reloc ").expr(place).text(", ").text(kind.name);
            if let Some(target) = target {
                text.text(", ").expr(target);
            }
            return text.end();
        }
        let target = target.unwrap_or(0.into());
        self.use_symbols(target);
        let fixup = Fixup {
            place: self.place(),
            value: target,
            kind: FixupKind::Given {
                kind: kind.number as u8,
                at_number: matches!(place, Expr::Constant(_)),
            },
            origin: self.origin,
        };
        self.given_relocations.push((place, fixup));
    }

    /// Appends an ELF note to `.note`.
    pub fn note(
        &mut self,
        owner: &[u8],
        kind: u32,
        content: &[u8],
        loaded: bool,
    ) -> Result<(), Error> {
        let flags = if loaded { flags::ALLOC } else { 0 };
        let section = Section::named(".note").with_type(SectionType::NOTE).with_flags(flags);
        self.in_section(&section, |emitter| {
            for word in [owner.len() as i64 + 1, content.len() as i64, kind.into()] {
                emitter.integer(word, 4);
            }
            emitter.bytes(owner);
            emitter.integer(0, 1);
            emitter.align(4)?;
            emitter.bytes(content);
            if content.is_empty() { Ok(()) } else { emitter.align(4) }
        })
    }

    /// Adds a line to `.comment`, which names the tools that made the object.
    pub fn identify(&mut self, tool: &[u8]) -> Result<(), Error> {
        if let Some(mut text) = self.printer() {
            text.directive(".ident").string(tool).end();
            return Ok(());
        }
        let section = Section::named(".comment").with_flags(flags::MERGE | flags::STRINGS);
        let is_first = !std::mem::replace(&mut self.is_identified, true);
        self.in_section(&Section { entry_size: 1, ..section }, |emitter| {
            emitter.bytes(&[&[0][..usize::from(is_first)], tool, &[0]].concat());
            Ok(())
        })
    }
}
