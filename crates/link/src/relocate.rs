//! Applies an input section's relocations to a copy of it.

use gcnkit_object::Base;

use crate::input::{Fixup, InputSection};
use crate::scan::Resolver;
use crate::sections::Role;
use crate::symbols::Subject;
use crate::{Error, Linked};

/// What a debug section holds in place of the address of discarded code, where 0 won't do: it
/// would end a list, or be a valid offset.
const TOMBSTONES: [(&[u8], u64); 3] =
    [(b".debug_loc", 1), (b".debug_ranges", 1), (b".debug_names", u64::MAX)];

impl<'a> Linked<'a> {
    /// Relocates `bytes`, which are a copy of the section.
    pub(crate) fn relocate(
        &self,
        file_index: u32,
        section: &InputSection<'a>,
        bytes: &mut [u8],
    ) -> Result<(), Error> {
        let file = &self.files[file_index as usize];
        let address = self.sections[section.output as usize].address + section.offset;
        let (mut got, is_loaded) = (None, section.is_loaded());
        file.for_each_fixup(section, |fixup| {
            let subject = self.subject(file_index, fixup.symbol);
            let value = if fixup.kind.base == Base::GotSlot {
                let got = *got
                    .get_or_insert_with(|| self.section(Role::Got).map_or(0, |got| got.address));
                let slot = self.references.got.binary_search(&subject).ok().filter(|_| is_loaded);
                let slot = slot.ok_or_else(|| {
                    file.fixup_error(section, fixup, "only loaded sections can use the GOT")
                })?;
                (got + 8 * slot as u64).wrapping_add_signed(fixup.addend)
            } else if is_loaded {
                let resolver = self.resolver(subject, fixup.kind).unwrap_or(Resolver::Linker);
                if resolver != Resolver::Linker && !self.options.apply_dynamic_relocations {
                    return Ok(());
                }
                self.stored_value(resolver, subject, fixup.addend)
            } else {
                self.address_of(subject, fixup.addend).unwrap_or_else(|| tombstone(section, fixup))
            };
            let applied = fixup.kind.apply(
                &mut bytes[fixup.offset..],
                value,
                0,
                address + fixup.offset as u64,
            );
            applied.map_err(|cause| file.fixup_error(section, fixup, cause))
        })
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

#[cold]
fn tombstone(section: &InputSection<'_>, fixup: Fixup) -> u64 {
    if !section.is_debug() {
        return fixup.addend as u64;
    }
    TOMBSTONES.iter().find(|(name, _)| *name == section.header.name).map_or(0, |&(_, value)| value)
}
