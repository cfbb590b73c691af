//! Writes the ELF file, with its parts in the order in which LLVM writes them.

use gcnkit_object::elf::{
    SHF_INFO_LINK, SHN_LORESERVE, SHN_XINDEX, SHT_GROUP, SHT_REL, SHT_RELA, SHT_STRTAB, SHT_SYMTAB,
    SHT_SYMTAB_SHNDX, SectionType,
};
use gcnkit_target::Setting;
use rustc_hash::FxHashMap;

use super::relocate::Relocation;
use super::symbols::{Home, Listed};
use super::{push_leb, strings};
use crate::section::{OpenSection, flags};
use crate::{Binding, Emitter, Error, LateError, Os, SIZE_LIMIT, Symbol};

const HEADER_SIZE: usize = 64;
const ENTRY_SIZE: u64 = 24;
const SHT_LLVM_ADDRSIG: SectionType = SectionType(0x6fff_4c03);
const STRTAB_INDEX: usize = 1;

/// Appends numbers of any width in little-endian order.
macro_rules! put {
    ($out:expr, $($value:expr),+) => {{ $($out.extend_from_slice(&$value.to_le_bytes());)+ }};
}

#[derive(Default)]
struct Header {
    name: Vec<u8>,
    kind: SectionType,
    flags: u64,
    offset: u64,
    size: u64,
    link: u32,
    info: u32,
    alignment: u64,
    entry_size: u64,
}

impl Header {
    fn new(name: impl Into<Vec<u8>>, kind: SectionType, alignment: u64, entry_size: u64) -> Self {
        Self { name: name.into(), kind, alignment, entry_size, ..Self::default() }
    }
}

struct Group {
    signature: Symbol,
    header: usize,
    /// Its flags, then its members.
    words: Vec<u32>,
}

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    has_explicit_addends: bool,
    headers: Vec<Header>,
    /// The header of each of the emitter's sections. Its relocations' header is the next one.
    indices: Vec<usize>,
    groups: Vec<Group>,
    group_indices: FxHashMap<Symbol, usize>,
}

impl File {
    fn add(&mut self, header: Header) -> usize {
        self.headers.push(header);
        self.headers.len() - 1
    }

    /// Makes what `write` appends the content of section `index`.
    fn content(&mut self, index: usize, write: impl FnOnce(&mut Vec<u8>)) {
        let header = &mut self.headers[index];
        self.bytes.resize(self.bytes.len().next_multiple_of(header.alignment as usize), 0);
        header.offset = self.bytes.len() as u64;
        write(&mut self.bytes);
        header.size = self.bytes.len() as u64 - header.offset;
    }

    /// Adds the headers of `section`, its group and its relocations.
    fn declare(&mut self, section: &OpenSection, has_relocations: bool) {
        let source = &section.header;
        if let Some(signature) =
            source.group.filter(|group| !self.group_indices.contains_key(group))
        {
            let header = self.add(Header::new(".group", SHT_GROUP, 4, 4));
            self.group_indices.insert(signature, self.groups.len());
            self.groups.push(Group { signature, header, words: vec![source.comdat.into()] });
        }
        let kind = SectionType(source.kind.map_or(0, |kind| kind.0));
        let header = Header::new(&source.name[..], kind, section.alignment, source.entry_size);
        let index = self.add(Header { flags: source.flags, ..header });
        self.indices.push(index);
        if has_relocations {
            let header = match self.has_explicit_addends {
                true => Header::new([b".rela", &source.name[..]].concat(), SHT_RELA, 8, ENTRY_SIZE),
                false => {
                    Header::new([b".rel", &source.name[..]].concat(), SHT_REL, 8, ENTRY_SIZE - 8)
                }
            };
            self.add(Header {
                flags: if source.group.is_some() { flags::GROUP } else { SHF_INFO_LINK.0 },
                info: index as u32,
                ..header
            });
        }
        if let Some(signature) = source.group {
            self.groups[self.group_indices[&signature]]
                .words
                .extend(index as u32..self.headers.len() as u32);
        }
    }

    /// A symbol's section number, and the number itself if that must go in a table of its own.
    fn section_number(&self, entry: &Listed) -> (u16, u32) {
        let index = match entry.home {
            Home::Special(number) => return (number, 0),
            Home::Section(section) => self.indices[section],
            Home::Group => self.groups[self.group_indices[&entry.symbol]].header,
        } as u32;
        if index < SHN_LORESERVE.into() { (index as u16, 0) } else { (SHN_XINDEX.0, index) }
    }
}

impl Emitter {
    /// The object, which is of no use if [`Emitter::errors`] isn't empty afterwards.
    pub(crate) fn write_object(&mut self) -> Vec<u8> {
        let stored = |section: &OpenSection| if section.is_nobits() { 0 } else { section.size };
        let size = self.sections.iter().fold(0u64, |size, section| {
            size.saturating_add(stored(section)).saturating_add(section.alignment - 1)
        });
        if size > SIZE_LIMIT {
            let largest = self.parts.iter().flat_map(|part| &part.gaps).max_by_key(|gap| gap.size);
            self.errors.push(LateError {
                origin: largest.map_or(0, |gap| gap.origin),
                error: Error::TooLarge,
            });
            return Vec::new();
        }
        let relocations = self.resolve_fixups();
        let symbols = self.list_symbols(&relocations);
        let mut file = File {
            bytes: vec![0; HEADER_SIZE],
            has_explicit_addends: self.has_explicit_addends(),
            ..File::default()
        };
        let entries = symbols.len() + relocations.iter().map(Vec::len).sum::<usize>();
        file.bytes.reserve(size as usize + entries * ENTRY_SIZE as usize);
        file.headers.extend([Header::default(), Header::new(".strtab", SHT_STRTAB, 1, 0)]);
        for (index, relocations) in relocations.iter().enumerate() {
            file.declare(&self.sections[index], !relocations.is_empty());
            file.content(file.indices[index], |bytes| {
                self.write_section(index, bytes, !relocations.is_empty())
            });
            file.headers[file.indices[index]].size = self.sections[index].size;
        }
        self.write_tables(&mut file, &symbols, &relocations);
        file.bytes
    }

    fn write_section(&mut self, index: usize, out: &mut Vec<u8>, has_relocations: bool) {
        let section = &self.sections[index];
        for &(_, part) in &section.parts {
            let part = &mut self.parts[part as usize];
            let data = std::mem::take(&mut part.data);
            if section.is_nobits() {
                if has_relocations
                    || data.iter().any(|&byte| byte != 0)
                    || !part.gaps.iter().all(|gap| gap.is_blank())
                {
                    self.errors.push(LateError {
                        origin: 0,
                        error: section.error("can hold nothing but zeros"),
                    });
                }
                continue;
            }
            self.errors.extend(part.write(&data, out));
        }
    }

    /// Writes everything that follows the sections' own bytes, and the file header.
    fn write_tables(&self, file: &mut File, symbols: &[Listed], relocations: &[Vec<Relocation>]) {
        let numbers: FxHashMap<Symbol, u32> =
            symbols.iter().map(|entry| entry.symbol).zip(1..).collect();
        let number = |symbol: Symbol| numbers.get(&symbol).copied();
        let address_table = self.has_address_table.then(|| {
            file.add(Header {
                flags: flags::EXCLUDE,
                ..Header::new(".llvm_addrsig", SHT_LLVM_ADDRSIG, 1, 0)
            })
        });
        let locals =
            symbols.iter().filter(|entry| entry.binding == Binding::Local).count() as u32 + 1;
        let symtab = Header::new(".symtab", SHT_SYMTAB, 8, ENTRY_SIZE);
        let symtab = file.add(Header { link: STRTAB_INDEX as u32, info: locals, ..symtab });
        let sections: Vec<(u16, u32)> =
            symbols.iter().map(|entry| file.section_number(entry)).collect();
        let large_numbers = sections
            .iter()
            .any(|section| section.1 != 0)
            .then(|| file.add(Header::new(".symtab_shndx", SHT_SYMTAB_SHNDX, 4, 4)));
        self.link_headers(file, symtab);

        let symbol_name = |entry: &Listed| match self.symbols[entry.symbol].is_section {
            true => &[][..],
            false => self.symbols.name(entry.symbol),
        };
        let section_names = file.headers.iter().map(|header| &header.name[..]);
        let names: Vec<&[u8]> = symbols.iter().map(symbol_name).chain(section_names).collect();
        let (strtab, offsets) = strings::build(&names);

        for group in std::mem::take(&mut file.groups) {
            file.headers[group.header].info = number(group.signature).unwrap_or(0);
            file.content(group.header, |out| group.words.iter().for_each(|word| put!(out, word)));
        }
        file.content(symtab, |out| {
            out.extend([0; ENTRY_SIZE as usize]);
            for ((entry, name), section) in symbols.iter().zip(&offsets).zip(&sections) {
                let (info, other) = (
                    (entry.binding as u8) << 4 | entry.kind,
                    self.symbols[entry.symbol].visibility as u8,
                );
                put!(out, name, info, other, section.0, entry.value, entry.size);
            }
        });
        if let Some(index) = large_numbers {
            file.content(index, |out| {
                [(0, 0)].iter().chain(&sections).for_each(|section| put!(out, section.1))
            });
        }
        for (section, entries) in
            relocations.iter().enumerate().filter(|(_, entries)| !entries.is_empty())
        {
            file.content(file.indices[section] + 1, |out| {
                for entry in entries {
                    put!(out, entry.offset, entry.kind, entry.symbol.and_then(number).unwrap_or(0));
                    if self.has_explicit_addends() {
                        put!(out, entry.addend);
                    }
                }
            });
        }
        if let Some(index) = address_table {
            let significant = self.significant.iter().filter_map(|&symbol| number(symbol));
            file.content(index, |out| {
                significant.for_each(|number| push_leb(out, number.into(), false))
            });
        }
        file.content(STRTAB_INDEX, |out| out.extend(strtab));
        self.write_headers(file, &offsets[symbols.len()..]);
    }

    /// Fills in the headers that refer to other sections.
    fn link_headers(&self, file: &mut File, symtab: usize) {
        for header in &mut file.headers {
            if matches!(
                header.kind,
                SHT_RELA | SHT_REL | SHT_GROUP | SHT_LLVM_ADDRSIG | SHT_SYMTAB_SHNDX
            ) {
                header.link = symtab as u32;
            }
        }
        for (section, &index) in self.sections.iter().zip(&file.indices) {
            if let Some(place) =
                section.header.linked_to.and_then(|symbol| self.symbols[symbol].place())
            {
                file.headers[index].link = file.indices[self.section_of(place)] as u32;
            }
        }
    }

    fn write_headers(&self, file: &mut File, names: &[u32]) {
        let File { bytes, headers, .. } = file;
        let mut count = headers.len() as u32;
        if count >= SHN_LORESERVE.into() {
            (headers[0].size, count) = (count.into(), 0);
        }
        let table = bytes.len().next_multiple_of(8);
        bytes.resize(table, 0);
        for (header, name) in headers.iter().zip(names) {
            put!(bytes, name, header.kind.0, header.flags, 0u64, header.offset, header.size);
            put!(bytes, header.link, header.info, header.alignment, header.entry_size);
        }
        let (os_abi, abi_version, flags) = self.identity();
        let mut start =
            vec![0x7f, b'E', b'L', b'F', 2, 1, 1, os_abi, abi_version, 0, 0, 0, 0, 0, 0, 0];
        let (relocatable, amdgpu, version, size) = (1u16, 224u16, 1u32, HEADER_SIZE as u16);
        put!(
            start,
            relocatable,
            amdgpu,
            version,
            0u64,
            0u64,
            table as u64,
            flags,
            size,
            0u16,
            0u16
        );
        put!(start, size, count as u16, STRTAB_INDEX as u16);
        bytes[..HEADER_SIZE].copy_from_slice(&start);
    }

    /// `EI_OSABI`, `EI_ABIVERSION` and `e_flags`.
    fn identity(&self) -> (u8, u8, u32) {
        let (target, version) = (self.config.target, self.config.code_object_version);
        // Before version 4, and outside HSA, a mode has one bit: whether it may be on.
        let may_be_on = |setting| u32::from(matches!(setting, Setting::Any | Setting::On));
        let short = u32::from(target.processor.machine)
            | may_be_on(target.xnack) << 8
            | may_be_on(target.sramecc) << 9;
        let uses_gnu_flag =
            self.sections.iter().any(|section| section.header.flags & flags::RETAIN != 0);
        match self.config.triple.os {
            Os::Hsa => (
                64,
                version.saturating_sub(2),
                if version < 4 { short } else { target.elf_flags() },
            ),
            Os::Pal => (65, 0, short),
            Os::Mesa => (66, 0, short),
            Os::Unknown => (if uses_gnu_flag { 3 } else { 0 }, 0, short),
        }
    }
}
