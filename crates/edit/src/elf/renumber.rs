//! Takes the removed sections out, and mends every section and symbol number that this shifts.

use gcnkit_object::{Section, elf};
use object::{LittleEndian as LE, Pod, U32, U64, bytes_of_slice};

use super::Draft;
use crate::error::{Result, refuse};

const SHT_LLVM_ADDRSIG: elf::SectionType = elf::SectionType(0x6fff_4c03);
const SHT_LLVM_CALL_GRAPH_PROFILE: elf::SectionType = elf::SectionType(0x6fff_4c09);

/// The new number of each old one, unless it is removed.
struct Numbers(Vec<Option<u32>>);

impl Numbers {
    fn of(&self, old: impl TryInto<usize>) -> Option<u32> {
        *self.0.get(old.try_into().ok()?)?
    }
}

/// Whether `sh_info` is the index of a section.
fn applies_to_section(section: &Section) -> bool {
    section.is_relocation_table()
        || section.kind == elf::SHT_CREL
        || section.has(elf::SHF_INFO_LINK)
}

impl Draft<'_> {
    pub(super) fn renumber(&mut self) -> Result<()> {
        if self.new_symbols.is_empty() && !self.parts.iter().any(|part| part.is_removed) {
            return Ok(());
        }
        self.remove_dependants();
        let mut next = 0..;
        let parts = self.parts.iter();
        let sections =
            Numbers(parts.map(|part| (!part.is_removed).then(|| next.next())?).collect());
        if sections.of(0).is_none() {
            refuse!("its first section isn't the null one");
        }
        for table in self.surviving(|kind| matches!(kind, elf::SHT_SYMTAB | elf::SHT_DYNSYM)) {
            self.renumber_symbols(&table, &sections)?;
        }
        for group in self.surviving(|kind| kind == elf::SHT_GROUP) {
            let words = self.records::<U32<LE>>(group.index).to_vec();
            let members = words.iter().skip(1).filter_map(|member| sections.of(member.get(LE)));
            let members = members.map(|member| U32::new(LE, member));
            self.store(
                group.index,
                &words.iter().copied().take(1).chain(members).collect::<Vec<_>>(),
            );
        }
        self.parts.retain(|part| !part.is_removed);
        for section in self.parts.iter_mut().skip(1).map(|part| &mut part.header) {
            let info = if applies_to_section(section) {
                sections.of(section.info)
            } else {
                Some(section.info)
            };
            let (Some(link), Some(info)) = (sections.of(section.link), info) else {
                refuse!("{section} refers to a section that is removed");
            };
            (section.link, section.info) = (link, info);
        }
        self.names = self.names.and_then(|names| Some(sections.of(names)? as usize));
        Ok(())
    }

    fn surviving(&self, is_wanted: impl Fn(elf::SectionType) -> bool) -> Vec<Section<'static>> {
        let parts =
            self.parts.iter().filter(|part| !part.is_removed && is_wanted(part.header.kind));
        parts.map(|part| Section { name: b"", ..part.header }).collect()
    }

    fn is_removed(&self, index: u32) -> bool {
        self.parts.get(index as usize).is_some_and(|part| part.is_removed)
    }

    /// Removes the relocations of removed sections, and the groups that lose all their members.
    fn remove_dependants(&mut self) {
        for section in self.surviving(|_| true) {
            if applies_to_section(&section) && self.is_removed(section.info) {
                self.remove(section.index);
            }
        }
        for group in self.surviving(|kind| kind == elf::SHT_GROUP) {
            let words = self.records::<U32<LE>>(group.index).to_vec();
            if words.len() > 1 && words[1..].iter().all(|member| self.is_removed(member.get(LE))) {
                self.remove(group.index);
            }
        }
    }

    /// Replaces a table. One that keeps its size keeps its place, since it may be loaded.
    fn store<T: Pod>(&mut self, index: usize, records: &[T]) {
        let contents = bytes_of_slice(records).to_vec();
        match contents.len() as u64 == self.section(index).size {
            true => self.parts[index].set(contents.into()),
            false => self.resize(index, contents.into()),
        }
    }

    fn renumber_symbols(&mut self, table: &Section, sections: &Numbers) -> Result<()> {
        let old = self.object.symbol_table(table)?;
        let entries = self.records::<elf::Sym64<LE>>(table.index).to_vec();
        // Each symbol's old number, its entry, and its section if that doesn't fit in the entry.
        let mut symbols = Vec::with_capacity(entries.len());
        for (symbol, mut entry) in old.iter().zip(entries) {
            let mut large = 0;
            match symbol.section.map(|section| sections.of(section)) {
                Some(None) => continue,
                Some(Some(section)) if symbol.shndx == elf::SHN_XINDEX => large = section,
                Some(Some(section)) => entry.st_shndx.set(LE, elf::SymbolSection(section as u16)),
                None => {}
            }
            symbols.push((symbol.index, entry, U32::new(LE, large)));
        }
        let mut locals = symbols.partition_point(|symbol| symbol.0 < table.info as usize);
        let added = if table.kind == elf::SHT_SYMTAB { &self.new_symbols[..] } else { &[] };
        let mut new = Vec::new();
        for (number, &section) in (old.len()..).zip(added) {
            let Some(section) = sections.of(section).filter(|&n| n < elf::SHN_LORESERVE.into())
            else {
                refuse!("it has too many sections to add symbols for them");
            };
            let mut entry = elf::Sym64::default();
            entry.set_st_info(elf::STB_LOCAL, elf::STT_SECTION);
            entry.st_shndx.set(LE, elf::SymbolSection(section as u16));
            new.push((number, entry, U32::new(LE, 0)));
        }
        let is_reordered = symbols.len() != old.len() || !new.is_empty();
        if is_reordered && table.has(elf::SHF_ALLOC) {
            refuse!("it exports a symbol from a section that is removed");
        }
        let mut numbers = Numbers(vec![None; old.len() + new.len()]);
        symbols.splice(locals..locals, new);
        locals += added.len();
        (0..).zip(&symbols).for_each(|(number, symbol)| numbers.0[symbol.0] = Some(number));
        self.parts[table.index].header.info = locals as u32;
        self.store(table.index, &symbols.iter().map(|symbol| symbol.1).collect::<Vec<_>>());
        let users = self.surviving(|_| true).into_iter().skip(1);
        for user in users.filter(|user| user.link as usize == table.index) {
            if user.kind == elf::SHT_SYMTAB_SHNDX {
                self.store(user.index, &symbols.iter().map(|symbol| symbol.2).collect::<Vec<_>>());
            } else if is_reordered {
                self.follow_symbols(&user, &numbers)?;
            }
        }
        Ok(())
    }

    /// Mends a section that refers to symbols by number.
    fn follow_symbols(&mut self, user: &Section, symbols: &Numbers) -> Result<()> {
        let shown = *self.section(user.index);
        let follow = |old: u32| match symbols.of(old) {
            Some(new) => Ok(new),
            None => refuse!("{shown} refers to a symbol in a section that is removed"),
        };
        match user.kind {
            elf::SHT_REL | elf::SHT_RELA => {
                let words = if user.kind == elf::SHT_REL { 2 } else { 3 };
                for entry in self.records::<U64<LE>>(user.index).chunks_exact_mut(words) {
                    let info = entry[1].get(LE);
                    entry[1].set(
                        LE,
                        u64::from(follow((info >> 32) as u32)?) << 32 | info & 0xffff_ffff,
                    );
                }
            }
            elf::SHT_GROUP => self.parts[user.index].header.info = follow(user.info)?,
            // This tells a linker that the table is stale, as objcopy does.
            SHT_LLVM_ADDRSIG => self.parts[user.index].header.link = 0,
            // Its symbols are in its relocations.
            SHT_LLVM_CALL_GRAPH_PROFILE => {}
            _ => refuse!("{shown} refers to symbols in a form that can't be renumbered"),
        }
        Ok(())
    }
}
