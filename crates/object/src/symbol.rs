//! Symbol tables.

use object::read::elf::{Dyn, ProgramHeader, Sym};
use object::{LittleEndian as LE, U32, elf};

use crate::code_object::string_at;
use crate::{CodeObject, Error, Section};

/// The type of a kernel's symbol in code object version 2.
pub const STT_AMDGPU_HSA_KERNEL: elf::SymbolType = elf::SymbolType(10);

/// A symbol, with its name and section looked up.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<'a> {
    /// Its place in its table.
    pub index: usize,
    /// Its name; empty for a section symbol, or if `st_name` points outside the string table.
    pub name: &'a [u8],
    /// Its address or, in a relocatable object, its offset in its section.
    pub value: u64,
    /// `st_size`.
    pub size: u64,
    /// Function, object, section and so on.
    pub kind: elf::SymbolType,
    /// Local, global or weak.
    pub binding: elf::SymbolBind,
    /// Default, hidden or protected.
    pub visibility: elf::SymbolVisibility,
    /// The raw `st_shndx`, which tells undefined, absolute and common symbols apart.
    pub shndx: elf::SymbolSection,
    /// The index of the section that holds it, if one does.
    pub section: Option<usize>,
}

/// `.symtab` or `.dynsym`.
#[derive(Clone, Copy, Default)]
pub struct SymbolTable<'a> {
    entries: &'a [elf::Sym64<LE>],
    names: &'a [u8],
    extended_sections: &'a [U32<LE>],
}

impl<'a> SymbolTable<'a> {
    /// The number of symbols, the null one included.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether the table is absent.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The symbol with this index.
    pub fn get(&self, index: usize) -> Option<Symbol<'a>> {
        Some(self.describe(index, self.entries.get(index)?))
    }

    /// Every symbol, the null one at index 0 included.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Symbol<'a>> + Clone + use<'a> {
        let table = *self;
        self.entries.iter().enumerate().map(move |(index, entry)| table.describe(index, entry))
    }

    fn describe(&self, index: usize, entry: &elf::Sym64<LE>) -> Symbol<'a> {
        const FIRST_RESERVED: u16 = 0xff00;
        let shndx = entry.st_shndx(LE);
        let section = match shndx {
            elf::SHN_XINDEX => {
                self.extended_sections.get(index).map(|section| section.get(LE) as usize)
            }
            _ => (1..FIRST_RESERVED).contains(&shndx.0).then_some(shndx.0.into()),
        };
        Symbol {
            index,
            name: string_at(self.names, entry.st_name(LE).into()).unwrap_or_default(),
            value: entry.st_value(LE),
            size: entry.st_size(LE),
            kind: entry.st_type(),
            binding: entry.st_bind(),
            visibility: entry.st_visibility(),
            shndx,
            section,
        }
    }
}

impl<'a> CodeObject<'a> {
    /// The fullest table there is: `.symtab`, or else the dynamic symbols.
    pub fn symbols(&self) -> Result<SymbolTable<'a>, Error> {
        match self.sections().find(|section| section.kind == elf::SHT_SYMTAB) {
            Some(section) => self.symbol_table(&section),
            None => self.dynamic_symbols(),
        }
    }

    /// The dynamic symbols, found through `PT_DYNAMIC` if there are no section headers.
    pub fn dynamic_symbols(&self) -> Result<SymbolTable<'a>, Error> {
        match self.sections().find(|section| section.kind == elf::SHT_DYNSYM) {
            Some(section) => self.symbol_table(&section),
            None => Ok(self.symbols_of_dynamic_segment().unwrap_or_default()),
        }
    }

    /// The symbols in a section of type `SHT_SYMTAB` or `SHT_DYNSYM`.
    pub fn symbol_table(&self, section: &Section<'_>) -> Result<SymbolTable<'a>, Error> {
        let extended = self.sections().find(|other| {
            other.kind == elf::SHT_SYMTAB_SHNDX && other.link as usize == section.index
        });
        Ok(SymbolTable {
            entries: self.section_records(section)?,
            names: self.section_data(&self.section(section.link as usize)?)?,
            extended_sections: extended
                .map_or(Ok(&[][..]), |other| self.section_records(&other))?,
        })
    }

    /// The bytes from a symbol to the end of its section or segment.
    pub fn bytes_from(&self, symbol: &Symbol<'_>) -> Option<&'a [u8]> {
        if !self.is_relocatable() {
            return self.loaded_bytes(symbol.value);
        }
        let data = self.section_data(&self.section(symbol.section?).ok()?).ok()?;
        data.get(usize::try_from(symbol.value).ok()?..)
    }

    fn symbols_of_dynamic_segment(&self) -> Option<SymbolTable<'a>> {
        let entries =
            self.segments().iter().find_map(|segment| segment.dynamic(LE, self.data()).ok()?)?;
        let pointed_to =
            |tag| self.loaded_bytes(entries.iter().find(|entry| entry.d_tag(LE) == tag)?.d_val(LE));
        // Only a hash table knows how many symbols there are.
        let count = match pointed_to(elf::DT_HASH) {
            Some(hash) => {
                object::from_bytes::<elf::HashHeader<LE>>(hash).ok()?.0.chain_count.get(LE)
            }
            None => object::read::elf::GnuHashTable::<elf::FileHeader64<LE>>::parse(
                LE,
                pointed_to(elf::DT_GNU_HASH)?,
            )
            .ok()?
            .symbol_table_length(LE)?,
        };
        Some(SymbolTable {
            entries: object::slice_from_bytes(pointed_to(elf::DT_SYMTAB)?, count as usize).ok()?.0,
            names: pointed_to(elf::DT_STRTAB)?,
            extended_sections: &[],
        })
    }
}
