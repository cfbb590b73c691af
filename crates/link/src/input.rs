//! A relocatable object, read and checked.
//!
//! Most sections of a C++ object are tables or second copies of COMDAT groups. So symbols and
//! groups are read first, and then only the sections that are left, numbered anew from 1.
//! Number 0 stands for every section that was dropped.

use std::borrow::Cow;
use std::fmt::Display;

use gcnkit_object::{CodeObject, Relocation, RelocationKind, Section, Symbol, elf};
use object::LittleEndian as LE;

use crate::error::{demangled, text};
use crate::merge::{self, Piece};
use crate::symbols::GlobalId;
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// Not content, stripped, or a second copy of a COMDAT group.
    Dropped,
    /// Not reached by garbage collection, or not yet.
    Unused,
    Live,
}

pub(crate) struct InputSection<'a> {
    pub header: Section<'a>,
    pub data: Cow<'a, [u8]>,
    pub state: State,
    /// The index that its relocation section has in the file.
    pub relocations: Option<u32>,
    /// The index of its group in [`File::groups`].
    pub group: Option<u32>,
    /// Its strings or constants, if it is merged with others.
    pub pieces: Vec<Piece>,
    /// The piece in which each block of its bytes starts.
    pub piece_index: Vec<u32>,
    /// The index of the output section that holds it.
    pub output: u32,
    /// Where it, or the merged data that holds its pieces, starts in that section.
    pub offset: u64,
}

impl<'a> InputSection<'a> {
    fn new(header: Section<'a>, data: Cow<'a, [u8]>) -> Self {
        Self {
            header,
            data,
            state: State::Unused,
            relocations: None,
            group: None,
            pieces: Vec::new(),
            piece_index: Vec::new(),
            output: 0,
            offset: 0,
        }
    }

    /// A section that the linker adds to a file.
    pub fn added(
        name: &'a [u8],
        kind: elf::SectionType,
        flags: elf::SectionFlags,
        size: u64,
        align: u64,
    ) -> Self {
        let (index, address, offset, link, info, entry_size) = Default::default();
        let header = Section {
            index,
            name,
            kind,
            flags,
            address,
            offset,
            size,
            link,
            info,
            align,
            entry_size,
        };
        Self::new(header, Cow::Borrowed(&[]))
    }

    pub fn is_loaded(&self) -> bool {
        self.header.has(elf::SHF_ALLOC)
    }

    /// Whether the linker added it for a common symbol.
    pub fn is_common(&self) -> bool {
        self.header.index == 0 && self.header.kind == elf::SHT_NOBITS
    }

    pub fn is_eh_frame(&self) -> bool {
        self.header.name == b".eh_frame"
    }

    pub fn is_debug(&self) -> bool {
        is_debug(&self.header)
    }
}

pub(crate) struct Group<'a> {
    /// Of the groups with one signature, only the first is kept. `None` if it is no COMDAT group.
    pub signature: Option<&'a [u8]>,
    /// Section indices, as the file has them.
    pub members: &'a [[u8; 4]],
}

pub(crate) struct File<'a> {
    pub name: String,
    pub object: CodeObject<'a>,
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
}

/// A relocation whose type, symbol and place have been checked.
#[derive(Clone, Copy)]
pub(crate) struct Fixup {
    pub offset: usize,
    pub kind: &'static RelocationKind,
    pub symbol: usize,
    pub addend: i64,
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

/// Whether a section goes to the output, unless it is a duplicate or unused.
fn is_content(header: &Section<'_>, options: &Options) -> bool {
    !(TABLES.contains(&header.kind)
        || header.has(elf::SHF_EXCLUDE)
        || MARKER_SECTIONS.contains(&header.name)
        || options.strip != Strip::Nothing && is_debug(header))
}

fn is_debug(header: &Section<'_>) -> bool {
    !header.has(elf::SHF_ALLOC) && header.name.starts_with(b".debug")
}

impl<'a> File<'a> {
    /// Reads the symbols and groups.
    pub fn parse(name: String, object: CodeObject<'a>, options: &Options) -> Result<Self, Error> {
        let (sections, numbers, groups, symbols, globals) = Default::default();
        let mut file =
            Self { name, object, sections, numbers, groups, symbols, first_global: 0, globals };
        if !object.is_relocatable() {
            return Err(file.error("is not a relocatable object"));
        }
        file.read_symbols()?;
        file.numbers.reserve_exact(object.sections().len());
        for header in object.sections() {
            file.numbers.push(u32::from(is_content(&header, options)));
            if header.kind == elf::SHT_GROUP {
                file.read_group(&header)?;
            }
        }
        Ok(file)
    }

    /// Drops the groups for which `is_first` is false, and numbers the sections that are left.
    pub fn number_sections(&mut self, mut is_first: impl FnMut(&'a [u8]) -> bool) {
        self.groups.retain(|group| {
            let is_kept = group.signature.is_none_or(&mut is_first);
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
        for header in self.object.sections() {
            if header.is_relocation_table() {
                tables.push((header.info, header.index as u32));
            } else if self.numbers[header.index] != 0 {
                self.sections.push(self.read_section(header)?);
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
                |section| section >= self.object.sections().len(),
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
        let exists = |&member| (u32::from_le_bytes(member) as usize) < self.object.sections().len();
        let signature =
            self.symbols.get(header.info as usize).filter(|_| members.iter().all(exists));
        let signature = signature
            .ok_or_else(|| self.error(format!("{header} refers to a missing symbol or section")))?;
        let is_comdat = u32::from_le_bytes(flags) & elf::GRP_COMDAT.0 != 0;
        self.groups.push(Group { signature: is_comdat.then_some(signature.name), members });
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

    fn relocation_table(&self, section: &InputSection<'a>) -> Option<Section<'a>> {
        self.object.section(section.relocations? as usize).ok()
    }

    /// Calls `visit` on each relocation of `section`.
    #[inline]
    pub fn for_each_fixup(
        &self,
        section: &InputSection<'a>,
        mut visit: impl FnMut(Fixup) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(table) = self.relocation_table(section) else { return Ok(()) };
        self.object.relocations(&table).map_err(|cause| self.error(cause))?.try_for_each(
            |relocation| {
                let fixup = self.check(section, relocation).map_err(|cause| {
                    let place = self.place(section, relocation.offset as usize);
                    Error::input(
                        &place,
                        format!("relocation of type {} {cause}", relocation.number),
                    )
                })?;
                if fixup.kind.size() == 0 && fixup.symbol == 0 { Ok(()) } else { visit(fixup) }
            },
        )
    }

    #[inline]
    fn check(
        &self,
        section: &InputSection<'a>,
        relocation: Relocation,
    ) -> Result<Fixup, &'static str> {
        let Relocation { offset, symbol, addend, .. } = relocation;
        let kind = relocation.kind().ok_or("is unknown")?;
        if kind.base == gcnkit_object::Base::LoadAddress {
            return Err("is for the loader, and can't be in an object");
        }
        if symbol >= self.symbols.len() {
            return Err("refers to a missing symbol");
        }
        let offset = usize::try_from(offset).unwrap_or(usize::MAX);
        let bytes = section.data.get(offset..).filter(|bytes| bytes.len() >= kind.size());
        let bytes = bytes.ok_or("lies outside its section")?;
        let addend = addend.unwrap_or_else(|| kind.implicit_addend(bytes).unwrap_or(0));
        Ok(Fixup { offset, kind, symbol, addend })
    }

    pub fn place(&self, section: &InputSection<'a>, offset: usize) -> String {
        format!("{}:({}+{offset:#x})", self.name, text(section.header.name))
    }

    #[cold]
    pub fn fixup_error(
        &self,
        section: &InputSection<'a>,
        fixup: Fixup,
        cause: impl Display,
    ) -> Error {
        Error::Relocation {
            place: self.place(section, fixup.offset),
            kind: fixup.kind.name,
            symbol: demangled(self.symbols[fixup.symbol].name),
            cause: cause.to_string(),
        }
    }
}
