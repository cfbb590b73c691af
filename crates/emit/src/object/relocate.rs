//! Resolves each fixup to a number or a relocation.

use gcnkit_object::{Base, RelocationKind};

use super::{Fixup, FixupKind, fits};
use crate::expr::{Specifier, Value};
use crate::section::flags;
use crate::{Binding, Emitter, Error, Expr, LateError, Symbol, SymbolType};

/// Graphics drivers patch the scratch descriptor in through these, however they are written.
const SCRATCH_SYMBOLS: [&[u8]; 2] = [b"SCRATCH_RSRC_DWORD0", b"SCRATCH_RSRC_DWORD1"];

pub(super) struct Relocation {
    pub offset: u64,
    pub addend: i64,
    pub symbol: Option<Symbol>,
    pub kind: u32,
}

enum Resolved {
    Number(i64),
    Relocation(Relocation),
}

/// A branch counts words from the next instruction.
fn branch_words(distance: i64) -> i64 {
    distance.wrapping_sub(4) / 4
}

fn number(value: i64, size: u8, is_branch: bool) -> Result<Resolved, Error> {
    let place = match is_branch {
        true if i16::try_from(value).is_err() => "a branch, which reaches 32767 words".into(),
        // A literal keeps the low half of a larger value, as in `(a-b)>>32`.
        false if size < 4 && !fits(value, size) => format!("{} bits", 8 * size),
        _ => return Ok(Resolved::Number(value)),
    };
    Err(Error::OutOfRange { value, place })
}

impl Emitter {
    /// The section and offset that `value` names, if it is a label plus a constant.
    pub(crate) fn locate(&self, value: Value) -> Option<(usize, u64)> {
        let place = self.symbols[value.plus.filter(|_| value.minus.is_none())?].place()?;
        Some((self.section_of(place), self.address(place).wrapping_add_signed(value.constant)))
    }

    /// Whether `value` counts from a symbol that no other object can replace.
    pub(super) fn is_local_label(&self, value: Value) -> bool {
        value.alias.map(|alias| alias.0).or(value.plus).is_some_and(|symbol| {
            let entry = &self.symbols[symbol];
            matches!(entry.binding, None | Some(Binding::Local))
                && entry.kind != SymbolType::IndirectFunction
        })
    }

    /// Whether relocations hold their addends. Outside HSA, the bytes that they change do.
    pub(super) fn has_explicit_addends(&self) -> bool {
        self.config.triple.os == crate::Os::Hsa
    }

    /// Writes the fixups that are numbers into their parts, and returns each section's relocations.
    pub(super) fn resolve_fixups(&mut self) -> Vec<Vec<Relocation>> {
        let mut relocations: Vec<Vec<Relocation>> =
            self.sections.iter().map(|_| Vec::new()).collect();
        for (place, fixup) in std::mem::take(&mut self.given_relocations) {
            match self.given_place(place, fixup) {
                Ok(fixup) => self.parts[fixup.place.part as usize].fixups.push(fixup),
                Err(error) => self.errors.push(LateError { origin: fixup.origin, error }),
            }
        }
        let parts: Vec<u32> =
            self.sections.iter().flat_map(|section| &section.parts).map(|part| part.1).collect();
        for part in parts.into_iter().map(|part| part as usize) {
            let mut fixups = std::mem::take(&mut self.parts[part].fixups);
            // LLVM's order: given relocations follow the others that lie between the same gaps.
            fixups.sort_by_key(|fixup| match fixup.kind {
                FixupKind::Given { at_number: true, .. } => None,
                _ => Some(fixup.place.gaps),
            });
            for fixup in fixups {
                match self.resolve(fixup) {
                    Ok(Resolved::Number(value)) => fixup.patch(&mut self.parts[part].data, value),
                    Ok(Resolved::Relocation(relocation)) => {
                        let addend =
                            if self.has_explicit_addends() { 0 } else { relocation.addend };
                        let is_branch = fixup.kind == FixupKind::Branch;
                        fixup.patch(
                            &mut self.parts[part].data,
                            if is_branch { branch_words(addend) } else { addend },
                        );
                        relocations[self.parts[part].section].push(relocation);
                    }
                    Err(error) => self.errors.push(LateError { origin: fixup.origin, error }),
                }
            }
        }
        relocations
    }

    /// The bytes that a section will have, once laid out; none if it is too large to be written.
    pub(crate) fn preview_section(&self, index: usize) -> Vec<u8> {
        let (section, mut bytes) = (&self.sections[index], Vec::new());
        for &(_, part) in section.parts.iter().filter(|_| section.size <= crate::SIZE_LIMIT) {
            let part = &self.parts[part as usize];
            let mut data = part.data.clone();
            for &fixup in &part.fixups {
                if let Ok(Resolved::Number(value)) = self.resolve(fixup) {
                    fixup.patch(&mut data, value);
                }
            }
            part.write(&data, &mut bytes);
        }
        bytes
    }

    /// `fixup`, moved to the place that `.reloc` names.
    fn given_place(&self, place: Expr, mut fixup: Fixup) -> Result<Fixup, Error> {
        let value = self.evaluate(place)?;
        let unusable = || Error::Expression(".reloc offset is not absolute nor a label");
        let start = self.sections[self.section_of(fixup.place)].symbol;
        let label = Some(value.plus.unwrap_or(start)).filter(|_| value.minus.is_none());
        fixup.place = label.and_then(|label| self.symbols[label].place()).ok_or_else(unusable)?;
        let offset = i64::from(fixup.place.offset).saturating_add(value.constant);
        fixup.place.offset = offset.try_into().map_err(|_| unusable())?;
        Ok(fixup)
    }

    fn resolve(&self, fixup: Fixup) -> Result<Resolved, Error> {
        let mut value = self.evaluate(fixup.value)?;
        let (section, offset) = (self.section_of(fixup.place), self.address(fixup.place));
        let is_branch = fixup.kind == FixupKind::Branch;
        let (size, mut pc_relative) = match fixup.kind {
            FixupKind::Data { size, pc_relative } => (size, pc_relative),
            FixupKind::Branch => (2, true),
            FixupKind::Given { kind, .. } => return self.relocation_to(value, offset, kind.into()),
        };
        if let Some(value) = value.as_number() {
            return number(value, size, is_branch);
        }
        if let Some(minus) = value.minus.take() {
            let Some(from) = self.symbols[minus].place() else {
                return Err(Error::UndefinedLabel(self.symbols.display(minus)));
            };
            if self.section_of(from) != section || pc_relative {
                return Err(Error::Expression("cannot represent a difference across sections"));
            }
            value.constant =
                value.constant.wrapping_add(offset.wrapping_sub(self.address(from)) as i64);
            pc_relative = true;
        } else if pc_relative
            && value.specifier == Specifier::NONE
            && self.is_local_label(value)
            && let Some((_, target)) = self.locate(value).filter(|target| target.0 == section)
        {
            let distance = target.wrapping_sub(offset) as i64;
            return number(
                if is_branch { branch_words(distance) } else { distance },
                size,
                is_branch,
            );
        }
        let is_scratch =
            value.plus.is_some_and(|symbol| SCRATCH_SYMBOLS.contains(&self.symbols.name(symbol)));
        let kind = match (value.specifier.relocation(), size, pc_relative) {
            _ if is_scratch => RelocationKind::ABS32_LO,
            (Some(kind), ..) => kind,
            (None, 4, false) => RelocationKind::ABS32,
            (None, 4, true) => RelocationKind::REL32,
            (None, 8, false) => RelocationKind::ABS64,
            (None, 8, true) => RelocationKind::REL64,
            _ => match value.plus.filter(|&symbol| !self.symbols[symbol].is_defined()) {
                Some(symbol) => return Err(Error::UndefinedLabel(self.symbols.display(symbol))),
                None if is_branch => RelocationKind::REL16,
                None => {
                    return Err(Error::Expression("no relocation fits in fewer than four bytes"));
                }
            },
        };
        self.relocation_to(value, offset, kind.number)
    }

    /// A relocation against `value`'s symbol, or against its section if that comes to the same.
    fn relocation_to(&self, value: Value, offset: u64, kind: u32) -> Result<Resolved, Error> {
        let (mut symbol, mut addend) = match value.alias {
            _ if value.minus.is_some() => {
                return Err(Error::Expression("expected relocatable expression"));
            }
            Some((alias, shift)) => (Some(alias), value.constant.wrapping_sub(shift)),
            None => (value.plus, value.constant),
        };
        if let Some(named) = symbol
            .filter(|&named| self.symbols[named].temporary && !self.symbols[named].is_defined())
        {
            return Err(Error::UndefinedLabel(self.symbols.display(named)));
        }
        if let Some((section, target)) = self.locate(value).filter(|_| self.is_local_label(value)) {
            let section = &self.sections[section];
            // The linker moves merged entries one by one, so it must know which one is meant.
            let is_into_entry = section.header.flags & flags::MERGE != 0 && addend != 0;
            // A slot in the global offset table holds the address of a symbol, with no addend.
            let is_slot =
                RelocationKind::by_number(kind).is_some_and(|kind| kind.base == Base::GotSlot);
            if !is_into_entry && !is_slot && section.header.flags & flags::TLS == 0 {
                (symbol, addend) = (Some(section.symbol), target as i64);
            }
        }
        Ok(Resolved::Relocation(Relocation { offset, addend, symbol, kind }))
    }
}
