//! Applies an input section's relocations to a copy of it.

use std::fmt::Display;

use gcnkit_object::{Base, Relocation, RelocationKind, elf};

use crate::input::{File, Fixup, InputSection, State};
use crate::scan::Resolver;

use crate::symbols::Subject;
use crate::{Error, Linked};

/// What a debug section holds in place of the address of discarded code, where 0 won't do: it
/// would end a list, or be a valid offset.
const TOMBSTONES: [(&[u8], u64); 3] =
    [(b".debug_loc", 1), (b".debug_ranges", 1), (b".debug_names", u64::MAX)];

/// How many section symbols [`Linked::relocate_unloaded`] remembers.
const REMEMBERED: usize = 64;

/// The live section that a section symbol names, and the address of its start.
type Named<'s, 'a> = (&'s InputSection<'a>, u64);

impl<'a> Linked<'a> {
    /// Relocates `bytes`, which are a copy of the section.
    pub(crate) fn relocate(
        &self,
        file: u32,
        section: &InputSection<'a>,
        bytes: &mut [u8],
    ) -> Result<(), Error> {
        if !section.is_loaded() && section.relocations.is_some() {
            return self.relocate_unloaded(file, section, bytes);
        }
        self.files[file as usize]
            .for_each_fixup(section, |fixup| self.apply(file, section, fixup, bytes))
    }

    /// Nearly all relocations are in debug sections, and are plain offsets into a few others.
    fn relocate_unloaded(
        &self,
        file_index: u32,
        section: &InputSection<'a>,
        bytes: &mut [u8],
    ) -> Result<(), Error> {
        let file = &self.files[file_index as usize];
        let mut remembered: [(usize, Option<Named<'_, 'a>>); REMEMBERED] = [(0, None); REMEMBERED];
        file.relocations(section)?.try_for_each(|relocation| {
            let (symbol, named) = &mut remembered[relocation.symbol % REMEMBERED];
            if *symbol != relocation.symbol {
                (*symbol, *named) =
                    (relocation.symbol, self.named_section(file, relocation.symbol));
            }
            match named.and_then(|named| store_offset(named, relocation, bytes)) {
                Some(()) => Ok(()),
                None => self.apply(file_index, section, file.fixup(section, relocation)?, bytes),
            }
        })
    }

    #[inline]
    fn named_section<'s>(&self, file: &'s File<'a>, symbol: usize) -> Option<Named<'s, 'a>> {
        let symbol = file.symbols[..file.first_global].get(symbol)?;
        let section = &file.sections[symbol.section?];
        let is_plain =
            symbol.kind == elf::STT_SECTION && symbol.value == 0 && section.state == State::Live;
        is_plain.then(|| (section, self.start_of(section)))
    }

    #[inline(never)]
    fn apply(
        &self,
        file: u32,
        section: &InputSection<'a>,
        fixup: Fixup,
        bytes: &mut [u8],
    ) -> Result<(), Error> {
        let subject = self.subject(file, fixup.symbol);
        let fail =
            |cause: &dyn Display| self.files[file as usize].fixup_error(section, fixup, cause);
        let value = if fixup.kind.base == Base::GotSlot {
            let slot =
                self.references.got.binary_search(&subject).ok().filter(|_| section.is_loaded());
            let slot = slot.ok_or_else(|| fail(&"only loaded sections can use the GOT"))?;
            (self.references.got_address + 8 * slot as u64).wrapping_add_signed(fixup.addend)
        } else if section.is_loaded() {
            let resolver = self.resolver(subject, fixup.kind).unwrap_or(Resolver::Linker);
            if resolver != Resolver::Linker && !self.options.apply_dynamic_relocations {
                return Ok(());
            }
            self.stored_value(resolver, subject, fixup.addend)
        } else {
            self.address_of(subject, fixup.addend).unwrap_or_else(|| tombstone(section, fixup))
        };
        let place = self.start_of(section) + fixup.offset as u64;
        fixup.kind.apply(&mut bytes[fixup.offset..], value, 0, place).map_err(|cause| fail(&cause))
    }

    /// What the file holds at a place in a loaded section. An undefined weak symbol is 0.
    #[inline]
    pub(crate) fn stored_value(&self, resolver: Resolver, subject: Subject, addend: i64) -> u64 {
        match resolver {
            Resolver::Relative | Resolver::Symbolic(_)
                if !self.options.apply_dynamic_relocations =>
            {
                0
            }
            Resolver::Symbolic(_) => addend as u64,
            Resolver::Relative | Resolver::Linker => {
                self.address_of(subject, addend).unwrap_or(addend as u64)
            }
        }
    }
}

/// Applies an `ABS32` or `ABS64` against a section. Gives `None` for any other, or any trouble.
#[inline]
fn store_offset(
    (section, start): Named<'_, '_>,
    relocation: Relocation,
    bytes: &mut [u8],
) -> Option<()> {
    let value = start.wrapping_add(section.translate(relocation.addend? as u64)?);
    let place = bytes.get_mut(usize::try_from(relocation.offset).ok()?..)?;
    if relocation.number == RelocationKind::ABS32.number {
        *place.first_chunk_mut()? = u32::try_from(value).ok()?.to_le_bytes();
    } else if relocation.number == RelocationKind::ABS64.number {
        *place.first_chunk_mut()? = value.to_le_bytes();
    } else {
        return None;
    }
    Some(())
}

#[cold]
fn tombstone(section: &InputSection<'_>, fixup: Fixup) -> u64 {
    if !section.is_debug() {
        return fixup.addend as u64;
    }
    TOMBSTONES.iter().find(|(name, _)| *name == section.header.name).map_or(0, |&(_, value)| value)
}
