//! Finds and changes the pointers in a host file's data, however they are stored.

use std::ops::RangeInclusive;

use gcnkit_object::{CodeObject, Section, Symbol, elf};
use object::LittleEndian as LE;
use object::read::elf::RelrIterator;

use crate::elf::Draft;
use crate::error::{Result, refuse};

/// Each machine, its relocation for a whole address, and the one relative to the load address.
const MACHINES: [(elf::Machine, elf::RelocationType, elf::RelocationType); 3] = [
    (elf::EM_X86_64, elf::R_X86_64_64, elf::R_X86_64_RELATIVE),
    (elf::EM_AARCH64, elf::R_AARCH64_ABS64, elf::R_AARCH64_RELATIVE),
    (elf::EM_PPC64, elf::R_PPC64_ADDR64, elf::R_PPC64_RELATIVE),
];

/// A relocatable object has no addresses, so each section is given a range of this many bits.
const SECTION_BITS: u32 = 40;

pub const POINTER_SIZE: u64 = 8;

/// A word of data that holds an address once the file is loaded.
#[derive(Clone, Copy)]
pub struct Pointer<'a> {
    /// Its own address.
    pub slot: u64,
    pub target: u64,
    pub form: Form<'a>,
}

#[derive(Clone, Copy)]
pub enum Form<'a> {
    /// The addend of this entry of this table, added to the symbol if there is one.
    Addend { table: usize, entry: usize, symbol: Option<Symbol<'a>> },
    /// The word itself, which `SHT_RELR` lists.
    Listed,
    /// The word itself, in a program with a fixed address. It may be a mere number.
    Guessed,
}

/// A host file as it was, by address.
pub struct Memory<'a> {
    object: CodeObject<'a>,
    /// The sections that are loaded from the file, by address.
    sections: Vec<Section<'a>>,
    absolute: u32,
    relative: u32,
}

impl<'a> Memory<'a> {
    pub fn new(object: &CodeObject<'a>) -> Result<Self> {
        let machine = object.header().e_machine.get(LE);
        let Some(&(_, absolute, relative)) = MACHINES.iter().find(|row| row.0 == machine) else {
            refuse!("the relocations of ELF machine {} are unknown", machine.0);
        };
        let (absolute, relative) = (absolute.0, relative.0);
        let mut memory = Self { object: *object, sections: Vec::new(), absolute, relative };
        let is_filled = |section: &Section| section.has(elf::SHF_ALLOC) && section.file_size() > 0;
        let mut sections: Vec<_> = object.sections().filter(is_filled).collect();
        sections.sort_by_key(|section| memory.address_of(section));
        memory.sections = sections;
        Ok(memory)
    }

    pub fn is_linked(&self) -> bool {
        !self.object.is_relocatable()
    }

    pub fn address_of(&self, section: &Section) -> u64 {
        if self.is_linked() { section.address } else { (section.index as u64) << SECTION_BITS }
    }

    /// What a symbol's value, or a relocation's offset, in this section counts from.
    fn origin(&self, section: usize) -> u64 {
        if self.is_linked() { 0 } else { (section as u64) << SECTION_BITS }
    }

    pub fn symbol_address(&self, symbol: &Symbol) -> Option<u64> {
        Some(self.origin(symbol.section?).wrapping_add(symbol.value))
    }

    /// The section that holds an address, and the offset in it.
    pub fn locate(&self, address: u64) -> Option<(&Section<'a>, u64)> {
        let after = self.sections.partition_point(|section| self.address_of(section) <= address);
        let section = &self.sections[after.checked_sub(1)?];
        Some((section, address - self.address_of(section))).filter(|found| found.1 < section.size)
    }

    pub fn read<const SIZE: usize>(&self, address: u64) -> Option<[u8; SIZE]> {
        let (section, offset) = self.locate(address)?;
        self.object.section_data(section).ok()?.get(offset as usize..)?.first_chunk().copied()
    }

    pub fn write(&self, draft: &mut Draft, address: u64, bytes: &[u8]) -> Result<()> {
        let place = self.locate(address).and_then(|(section, offset)| {
            draft.records::<u8>(section.index).get_mut(offset as usize..)?.get_mut(..bytes.len())
        });
        match place {
            Some(place) => place.copy_from_slice(bytes),
            None => refuse!("the word at {address:#x} lies in no section"),
        }
        Ok(())
    }

    /// The pointers to `targets`, by slot. In a program with a fixed address, nothing lists them,
    /// so every word of the sections that pass `is_searched` is a candidate.
    pub fn pointers_to(
        &self,
        targets: RangeInclusive<u64>,
        is_searched: impl Fn(&Section) -> bool,
    ) -> Result<Vec<Pointer<'a>>> {
        let mut found = Vec::new();
        let is_fixed = self.object.header().e_type.get(LE) == elf::ET_EXEC;
        for section in self.object.sections() {
            let data = || self.object.section_data(&section);
            let mut add = |slot, target, form| {
                found.extend(targets.contains(&target).then_some(Pointer { slot, target, form }));
            };
            if section.kind == elf::SHT_RELA {
                self.relocated(&section, add)?;
            } else if section.kind == elf::SHT_RELR {
                let entries = object::slice_from_all_bytes(data()?).unwrap_or_default();
                for slot in RelrIterator::<elf::FileHeader64<LE>>::new(LE, entries) {
                    add(slot, self.read(slot).map_or(0, u64::from_le_bytes), Form::Listed);
                }
            } else if section.kind == elf::SHT_CREL {
                refuse!("compact relocations (SHT_CREL) can't be edited");
            } else if is_fixed && section.has(elf::SHF_ALLOC) && is_searched(&section) {
                let skipped = section.address.wrapping_neg() % POINTER_SIZE;
                let words = data()?.get(skipped as usize..).unwrap_or_default().as_chunks().0;
                for (word, slot) in words.iter().zip((section.address + skipped..).step_by(8)) {
                    add(slot, u64::from_le_bytes(*word), Form::Guessed);
                }
            }
        }
        found.sort_by_key(|pointer| pointer.slot);
        Ok(found)
    }

    fn relocated(&self, table: &Section, mut add: impl FnMut(u64, u64, Form<'a>)) -> Result<()> {
        let applies_to = self.object.section(table.info as usize)?;
        if !table.has(elf::SHF_ALLOC) && !applies_to.has(elf::SHF_ALLOC) {
            return Ok(());
        }
        let symbols = match table.link {
            0 => Default::default(),
            link => self.object.symbol_table(&self.object.section(link as usize)?)?,
        };
        for (entry, relocation) in self.object.relocations(table)?.enumerate() {
            let slot = self.origin(applies_to.index).wrapping_add(relocation.offset);
            let addend = relocation.addend.unwrap_or(0) as u64;
            let form = |symbol| Form::Addend { table: table.index, entry, symbol };
            if relocation.number == self.relative {
                add(slot, addend, form(None));
            } else if let Some(symbol) = symbols.get(relocation.symbol)
                && let Some(address) = self.symbol_address(&symbol)
            {
                if relocation.number == self.absolute {
                    add(slot, address.wrapping_add(addend), form(Some(symbol)));
                } else if symbol.kind == elf::STT_SECTION && self.is_device_section(&symbol) {
                    refuse!(
                        "host code refers into it by a relocation of type {}",
                        relocation.number
                    );
                }
            }
        }
        Ok(())
    }

    fn is_device_section(&self, symbol: &Symbol) -> bool {
        let section = symbol.section.and_then(|index| self.object.section(index).ok());
        section.is_some_and(|section| super::FAT_BINARY_SECTIONS.contains(&section.name))
    }

    /// Points `pointer` at `target`. The symbols of `draft` must have their new values.
    pub fn retarget(&self, draft: &mut Draft, pointer: &Pointer, target: u64) -> Result<()> {
        if let Form::Addend { table, entry, symbol } = pointer.form {
            let base = symbol.and_then(|symbol| {
                let symbols = draft.records::<elf::Sym64<LE>>(draft.section(table).link as usize);
                let value = symbols.get(symbol.index)?.st_value.get(LE);
                self.symbol_address(&Symbol { value, ..symbol })
            });
            let addend = target.wrapping_sub(base.unwrap_or(0)) as i64;
            draft.records::<elf::Rela64<LE>>(table)[entry].r_addend.set(LE, addend);
        }
        // Some linkers store the value as well as the relocation.
        if self.is_linked() && self.read(pointer.slot) == Some(pointer.target.to_le_bytes()) {
            self.write(draft, pointer.slot, &target.to_le_bytes())?;
        }
        Ok(())
    }
}
