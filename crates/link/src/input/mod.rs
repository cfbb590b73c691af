//! A relocatable object, read and checked.
//!
//! Most sections of a C++ object are tables or second copies of COMDAT groups. So symbols and
//! groups are read first, and then only the sections that are left, numbered anew from 1.
//! Number 0 stands for every section that was dropped.

mod fixup;
mod section;

use std::fmt::Display;

use gcnkit_object::{CodeObject, Section, Symbol, elf};
use object::LittleEndian as LE;
use object::read::elf::{FileHeader, SectionHeader};

pub(crate) use fixup::Fixup;
pub(crate) use section::{InputSection, State};

use crate::error::demangled;
use crate::merge;
use crate::symbols::{GlobalId, NameHash};
use crate::{Error, MAX_ALIGNMENT, MAX_IMAGE_SIZE, Options, Strip};

/// The section index of a variable that `.amdgpu_lds` declares.
const SHN_AMDGPU_LDS: u16 = 0xff00;

/// Sections that describe the object, and are no part of its content.
const TABLES: [elf::SectionType; 8] = [
    elf::SHT_NULL,
    elf::SHT_RELA,
    elf::SHT_REL,
    elf::SHT_GROUP,
    elf::SHT_SYMTAB,
    elf::SHT_STRTAB,
    elf::SHT_SYMTAB_SHNDX,
    elf::SHT_LLVM_DEPENDENT_LIBRARIES,
];

/// Notes to a host's linker, which have no place in the output.
const MARKER_SECTIONS: [&[u8]; 2] = [b".note.GNU-stack", b".note.gnu.property"];

pub(crate) struct Group<'a> {
    /// The index of the symbol that names it, if it is a COMDAT group. Of those with one name, only
    /// the first is kept.
    pub signature: Option<u32>,
    /// Section indices, as the file has them.
    pub members: &'a [[u8; 4]],
}

pub(crate) struct File<'a> {
    pub name: String,
    pub object: CodeObject<'a>,
    headers: &'a [elf::SectionHeader64<LE>],
    /// Its sections by number, then those that the linker adds.
    pub sections: Vec<InputSection<'a>>,
    /// The number of each section of the file.
    numbers: Vec<u32>,
    pub groups: Vec<Group<'a>>,
    /// Once sections are numbered, these refer to them by number.
    pub symbols: Vec<Symbol<'a>>,
    pub first_global: usize,
    /// The entries of the link's symbol table for the symbols from `first_global` on.
    pub globals: Vec<GlobalId>,
    /// The hashes of their names, until they are entered.
    pub hashes: Vec<NameHash>,
}

/// Reads the header of an AMDGPU ELF file, and says what else the file is if it is not one.
pub(crate) fn parse_header<'a>(name: &str, data: &'a [u8]) -> Result<CodeObject<'a>, Error> {
    const OTHER_FORMATS: &[(&[u8], &str)] = &[
        (
            b"BC\xc0\xde",
            "is LLVM bitcode, which must be compiled to an object first: gcnkit does no LTO",
        ),
        (b"__CLANG_OFFLOAD_BUNDLE__", "is an offload bundle: extract its objects first"),
        (b"CCOB", "is a compressed offload bundle: extract its objects first"),
    ];
    if let Some((_, cause)) = OTHER_FORMATS.iter().find(|(magic, _)| data.starts_with(magic)) {
        return Err(Error::input(name, cause));
    }
    let object = CodeObject::parse(data).map_err(|cause| Error::input(name, cause))?;
    match object.header().e_machine.get(LE) {
        elf::EM_AMDGPU => Ok(object),
        other => Err(Error::input(name, format!("is for ELF machine {}, not AMDGPU", other.0))),
    }
}

impl<'a> File<'a> {
    /// Reads the symbols and groups.
    pub fn parse(name: String, object: CodeObject<'a>, options: &Options) -> Result<Self, Error> {
        let (sections, numbers, groups, symbols, globals, hashes) = Default::default();
        let headers = object.header().section_headers(LE, object.data()).unwrap_or_default();
        let mut file = Self {
            name,
            object,
            headers,
            sections,
            numbers,
            groups,
            symbols,
            first_global: 0,
            globals,
            hashes,
        };
        if !object.is_relocatable() {
            return Err(file.error("is not a relocatable object"));
        }
        file.read_symbols()?;
        let globals = file.symbols[file.first_global..].iter();
        file.hashes = globals.map(|symbol| NameHash::of(symbol.name)).collect();
        file.numbers.reserve_exact(headers.len());
        for (index, header) in headers.iter().enumerate() {
            file.numbers.push(u32::from(file.is_content(index, options)));
            if header.sh_type(LE) == elf::SHT_GROUP {
                file.read_group(&file.header(index)?)?;
            }
        }
        Ok(file)
    }

    fn header(&self, index: usize) -> Result<Section<'a>, Error> {
        self.object.section(index).map_err(|cause| self.error(cause))
    }

    /// Whether a section goes to the output, unless it is a duplicate or unused.
    fn is_content(&self, index: usize, options: &Options) -> bool {
        let (kind, flags) = (self.headers[index].sh_type(LE), self.headers[index].sh_flags(LE).0);
        let is_unwanted = |Section { name, .. }: Section<'_>| {
            MARKER_SECTIONS.contains(&name)
                || options.strip != Strip::Nothing && name.starts_with(b".debug")
        };
        let is_code_or_data = flags & elf::SHF_ALLOC.0 != 0 && kind != elf::SHT_NOTE;
        !TABLES.contains(&kind)
            && flags & elf::SHF_EXCLUDE.0 == 0
            && (is_code_or_data || !self.object.section(index).is_ok_and(is_unwanted))
    }

    /// Drops the groups for which `is_first` is false, and numbers the sections that are left. It
    /// gets each signature's name and, if that is global, its entry.
    pub fn number_sections(
        &mut self,
        mut is_first: impl FnMut(&'a [u8], Option<GlobalId>) -> bool,
    ) {
        self.groups.retain(|group| {
            let is_kept = group.signature.is_none_or(|index| {
                let global = (index as usize).checked_sub(self.first_global);
                is_first(self.symbols[index as usize].name, global.map(|at| self.globals[at]))
            });
            for &member in group.members.iter().filter(|_| !is_kept) {
                self.numbers[u32::from_le_bytes(member) as usize] = 0;
            }
            is_kept
        });
        for (next, number) in (1..).zip(self.numbers.iter_mut().filter(|number| **number != 0)) {
            *number = next;
        }
        for section in self.symbols.iter_mut().filter_map(|symbol| symbol.section.as_mut()) {
            *section = self.numbers[*section] as usize;
        }
    }

    /// The numbers of the members of a group.
    pub fn members(&self, group: &[[u8; 4]]) -> impl Iterator<Item = u32> {
        group.iter().map(|&member| self.numbers[u32::from_le_bytes(member) as usize])
    }

    /// The number of the section that `SHF_LINK_ORDER` attaches this one to.
    pub fn owner_of(&self, number: usize) -> Option<usize> {
        let header = &self.sections[number].header;
        let owner = self.numbers.get(header.link as usize)?;
        (header.has(elf::SHF_LINK_ORDER) && header.link != 0).then_some(*owner as usize)
    }

    /// Reads the sections that have a number.
    pub fn read_sections(&mut self, options: &Options) -> Result<(), Error> {
        let dropped = InputSection::added(b"", elf::SHT_NULL, elf::SectionFlags(0), 0, 1);
        // There is room for the linker's signature.
        self.sections.reserve_exact(self.numbers.iter().filter(|&&number| number != 0).count() + 2);
        self.sections.push(InputSection { state: State::Dropped, ..dropped });
        let mut tables = Vec::new();
        for (index, header) in self.headers.iter().enumerate() {
            if matches!(header.sh_type(LE), elf::SHT_REL | elf::SHT_RELA) {
                tables.push((header.sh_info(LE), index as u32));
            } else if self.numbers[index] != 0 {
                self.sections.push(self.read_section(self.header(index)?)?);
            }
        }
        tables
            .into_iter()
            .try_for_each(|(target, table)| self.attach_relocations(target, table))?;
        for (index, group) in (0..).zip(&self.groups) {
            for &member in group.members {
                self.sections[self.numbers[u32::from_le_bytes(member) as usize] as usize].group =
                    Some(index);
            }
        }
        for section in self.sections.iter_mut().filter(|_| options.merge) {
            merge::split(section).map_err(|cause| {
                Error::input(&self.name, format!("{}: {cause}", section.header))
            })?;
        }
        Ok(())
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::input(&self.name, cause)
    }

    fn read_section(&self, mut header: Section<'a>) -> Result<InputSection<'a>, Error> {
        const SHT_CREL: u32 = 0x4000_0014;
        if header.kind.0 == SHT_CREL {
            return Err(
                self.error(format!("{header}: compact relocations (CREL) are not supported"))
            );
        }
        if header.has(elf::SHF_TLS) {
            return Err(self.error(format!("{header}: AMDGPU has no thread-local storage")));
        }
        let data = self.object.uncompressed_data(&header).map_err(|cause| self.error(cause))?;
        if header.has(elf::SHF_COMPRESSED) {
            let compressed = self.object.section_data(&header).unwrap_or_default();
            if let Ok((original, _)) =
                object::from_bytes::<elf::CompressionHeader64<LE>>(compressed)
            {
                header.align = original.ch_addralign.get(LE);
            }
        }
        if header.kind != elf::SHT_NOBITS {
            header.size = data.len() as u64;
        }
        header.align = self.checked_layout(header, header.size, header.align)?;
        Ok(InputSection::new(header, data))
    }

    /// Checks a size and an alignment against the limits, and gives the alignment with 0 as 1.
    pub fn checked_layout(&self, what: impl Display, size: u64, align: u64) -> Result<u64, Error> {
        if !align.max(1).is_power_of_two() || align > MAX_ALIGNMENT {
            return Err(
                self.error(format!("{what}: alignment {align} is not a power of two up to 16 MiB"))
            );
        }
        if size > MAX_IMAGE_SIZE {
            return Err(self.error(format!("{what}: size {size} exceeds the limit of 64 GiB")));
        }
        Ok(align.max(1))
    }

    fn read_symbols(&mut self) -> Result<(), Error> {
        self.symbols = self.object.symbols().map_err(|cause| self.error(cause))?.iter().collect();
        self.first_global =
            self.symbols.iter().take_while(|symbol| symbol.binding == elf::STB_LOCAL).count();
        for symbol in &mut self.symbols {
            if let (elf::STT_SECTION, Some(section)) = (symbol.kind, symbol.section) {
                symbol.name =
                    self.object.section(section).map_or(symbol.name, |section| section.name);
            }
            let cause = if symbol.shndx.0 == SHN_AMDGPU_LDS {
                "is in LDS, which the compiler must allocate, not the linker"
            } else if symbol.index >= self.first_global && symbol.binding == elf::STB_LOCAL {
                "is local, but follows the global symbols"
            } else if symbol.section.map_or_else(
                || !matches!(symbol.shndx, elf::SHN_UNDEF | elf::SHN_ABS | elf::SHN_COMMON),
                |section| section >= self.headers.len(),
            ) {
                "has an invalid section index"
            } else {
                continue;
            };
            return Err(Error::input(
                &self.name,
                format!("symbol {} ({}) {cause}", symbol.index, demangled(symbol.name)),
            ));
        }
        Ok(())
    }

    fn read_group(&mut self, header: &Section<'a>) -> Result<(), Error> {
        let data = self.object.section_data(header).map_err(|cause| self.error(cause))?;
        let Some((&flags, members)) = data.as_chunks().0.split_first() else { return Ok(()) };
        let exists = |&member| (u32::from_le_bytes(member) as usize) < self.headers.len();
        if header.info as usize >= self.symbols.len() || !members.iter().all(exists) {
            return Err(self.error(format!("{header} refers to a missing symbol or section")));
        }
        let is_comdat = u32::from_le_bytes(flags) & elf::GRP_COMDAT.0 != 0;
        self.groups.push(Group { signature: is_comdat.then_some(header.info), members });
        Ok(())
    }

    fn attach_relocations(&mut self, target: u32, table: u32) -> Result<(), Error> {
        match self.numbers.get(target as usize) {
            Some(0) => Ok(()),
            Some(&number)
                if self.sections[number as usize].relocations.replace(table).is_none() =>
            {
                Ok(())
            }
            _ => Err(self.error(format!(
                "section {table} relocates a missing section, or one that has relocations already"
            ))),
        }
    }
}
