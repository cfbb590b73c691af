//! `.symtab` and `.strtab`.

use gcnkit_object::{Symbol, elf};

use crate::input::File;
use crate::record::Record;
use crate::sections::Role;
use crate::symbols::{Definition, Global, GlobalId};
use crate::{Discard, Linked};

pub(crate) const SYMBOL_SIZE: u64 = 24;

impl<'a> Linked<'a> {
    /// The global symbols that the output lists.
    pub(crate) fn output_globals(&self) -> impl Iterator<Item = (GlobalId, &Global<'a>)> {
        (0..).zip(&self.symbols.all).filter(|(_, symbol)| {
            let wanted = symbol.definition.is_here() || symbol.used || !self.options.gc_sections;
            symbol.mentioned && wanted && self.survives(symbol.definition)
        })
    }

    fn survives(&self, definition: Definition<'a>) -> bool {
        let Definition::Section { file, section, offset } = definition else { return true };
        let section = &self.files[file as usize].sections[section as usize];
        !self.is_discarded(definition) && section.translate(offset).is_some()
    }

    fn keeps_local(&self, file: &File<'a>, symbol: &Symbol<'a>) -> bool {
        let is_merged =
            symbol.section.is_some_and(|section| file.sections[section].header.has(elf::SHF_MERGE));
        let discarded = match self.options.discard {
            Discard::Nothing => false,
            Discard::MergedLabels => is_merged && symbol.name.starts_with(b".L"),
            Discard::Labels => symbol.name.starts_with(b".L"),
            Discard::All => true,
        };
        !discarded && symbol.kind != elf::STT_SECTION && symbol.shndx != elf::SHN_UNDEF
    }

    /// Lists local symbols by file, hidden ones among them, and then the global ones.
    pub(crate) fn write_symbol_table(&mut self) {
        if self.section(Role::Symbols).is_none() {
            return;
        }
        // Growing a large table would copy it, and touch twice the memory.
        let mut strings = Vec::with_capacity(
            self.symbols.all.iter().map(|symbol| symbol.name.len() + 1).sum::<usize>() * 2,
        );
        strings.push(0);
        let mut name = |name: &[u8]| if name.is_empty() { 0 } else { strings.string(name) };
        // Each file's symbols, in the order in which files first have one.
        let mut groups: Vec<Vec<u8>> = Vec::new();
        let mut group_of = vec![None; self.files.len() + 1];
        let mut group = |groups: &mut Vec<Vec<u8>>, file: u32| {
            *group_of[self.files.len().min(file as usize)].get_or_insert_with(|| {
                groups.push(Vec::new());
                groups.len() - 1
            })
        };
        for (file_index, file) in (0..).zip(&self.files) {
            for symbol in file.symbols[..file.first_global]
                .iter()
                .filter(|symbol| self.keeps_local(file, symbol))
            {
                let definition = Definition::of(file_index, symbol);
                if self.survives(definition) {
                    let index = group(&mut groups, file_index);
                    let entry = groups[index]
                        .u32(name(symbol.name))
                        .u8(symbol.kind.0)
                        .u8(symbol.visibility.0);
                    self.write_location(entry, definition, symbol.size);
                }
            }
        }
        let mut globals = Vec::new();
        for (_, symbol) in self.output_globals() {
            let index = (!symbol.is_dynamic()).then(|| group(&mut groups, symbol.file));
            self.write_global(
                index.map_or(&mut globals, |index| &mut groups[index]),
                name(symbol.name),
                symbol,
            );
        }
        groups.insert(0, vec![0; SYMBOL_SIZE as usize]);
        let mut table = groups.concat();
        self.set_first_global(Role::Symbols, (table.len() as u64 / SYMBOL_SIZE) as u32);
        table.extend(globals);
        self.fill(Role::Symbols, table);
        self.fill(Role::Strings, strings);
    }

    pub(crate) fn set_first_global(&mut self, table: Role, index: u32) {
        if let Some(position) = self.position(table) {
            self.sections[position].info = index;
        }
    }

    pub(crate) fn write_global(&self, table: &mut Vec<u8>, name: u32, symbol: &Global<'a>) {
        let binding = if symbol.is_dynamic() { symbol.binding } else { elf::STB_LOCAL };
        table.u32(name).u8(binding.0 << 4 | symbol.kind.0).u8(symbol.visibility.0);
        self.write_location(table, symbol.definition, symbol.size);
    }

    /// Writes `st_shndx`, `st_value` and `st_size`.
    fn write_location(&self, table: &mut Vec<u8>, definition: Definition<'a>, size: u64) {
        match self.locate(definition) {
            Some((section, address)) => table
                .u16(section.map_or(elf::SHN_ABS.0, |index| index as u16 + 1))
                .u64(address)
                .u64(size),
            None => table.u16(elf::SHN_UNDEF.0).u64(0).u64(0),
        };
    }
}
