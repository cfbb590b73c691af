//! A relocatable object, read and checked.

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
    /// The index of its relocation section.
    pub relocations: Option<u32>,
    /// The index of its group in [`File::groups`].
    pub group: Option<u32>,
    /// Its strings or constants, if it is merged with others.
    pub pieces: Vec<Piece>,
    /// The index of the output section that holds it.
    pub output: u32,
    /// Where it, or the merged data that holds its pieces, starts in that section.
    pub offset: u64,
}

impl<'a> InputSection<'a> {
    fn new(header: Section<'a>, data: Cow<'a, [u8]>, state: State) -> Self {
        Self {
            header,
            data,
            state,
            relocations: None,
            group: None,
            pieces: Vec::new(),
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
        Self::new(header, Cow::Borrowed(&[]), State::Unused)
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
        !self.is_loaded() && self.header.name.starts_with(b".debug")
    }
}

pub(crate) struct Group<'a> {
    /// Of the groups with one signature, only the first is kept. `None` if it is no COMDAT group.
    pub signature: Option<&'a [u8]>,
    pub members: Vec<u32>,
}

pub(crate) struct File<'a> {
    pub name: String,
    pub object: CodeObject<'a>,
    /// Its sections by index, then those that the linker adds.
    pub sections: Vec<InputSection<'a>>,
    pub groups: Vec<Group<'a>>,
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

impl<'a> File<'a> {
    pub fn parse(name: String, object: CodeObject<'a>, options: &Options) -> Result<Self, Error> {
        let (sections, groups, symbols, globals) = Default::default();
        let mut file = Self { name, object, sections, groups, symbols, first_global: 0, globals };
        if !object.is_relocatable() {
            return Err(file.error("is not a relocatable object"));
        }
        file.sections.reserve_exact(object.sections().len());
        for header in object.sections() {
            file.sections.push(file.read_section(header, options)?);
        }
        file.read_symbols()?;
        for index in 0..file.sections.len() {
            let header = file.sections[index].header;
            if header.kind == elf::SHT_GROUP {
                file.read_group(&header)?;
            } else if header.is_relocation_table() {
                file.attach_relocations(&header)?;
            }
        }
        if options.merge {
            for section in &mut file.sections {
                merge::split(section).map_err(|cause| {
                    Error::input(&file.name, format!("{}: {cause}", section.header))
                })?;
            }
        }
        Ok(file)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::input(&self.name, cause)
    }

    fn read_section(
        &self,
        mut header: Section<'a>,
        options: &Options,
    ) -> Result<InputSection<'a>, Error> {
        const SHT_CREL: u32 = 0x4000_0014;
        if header.kind.0 == SHT_CREL {
            return Err(
                self.error(format!("{header}: compact relocations (CREL) are not supported"))
            );
        }
        if header.has(elf::SHF_TLS) {
            return Err(self.error(format!("{header}: AMDGPU has no thread-local storage")));
        }
        let is_table = header.is_relocation_table()
            || matches!(
                header.kind,
                elf::SHT_NULL
                    | elf::SHT_SYMTAB
                    | elf::SHT_STRTAB
                    | elf::SHT_SYMTAB_SHNDX
                    | elf::SHT_GROUP
            )
            || header.kind == elf::SHT_LLVM_DEPENDENT_LIBRARIES;
        let mut section = InputSection::new(header, Cow::Borrowed(&[]), State::Dropped);
        if is_table
            || header.has(elf::SHF_EXCLUDE)
            || MARKER_SECTIONS.contains(&header.name)
            || options.strip != Strip::Nothing && section.is_debug()
        {
            return Ok(section);
        }
        section.data = self.object.uncompressed_data(&header).map_err(|cause| self.error(cause))?;
        if header.has(elf::SHF_COMPRESSED) {
            let compressed = self.object.section_data(&header).unwrap_or_default();
            if let Ok((original, _)) =
                object::from_bytes::<elf::CompressionHeader64<LE>>(compressed)
            {
                header.align = original.ch_addralign.get(LE);
            }
        }
        if header.kind != elf::SHT_NOBITS {
            header.size = section.data.len() as u64;
        }
        header.align = self.checked_layout(header, header.size, header.align)?;
        Ok(InputSection { header, state: State::Unused, ..section })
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
        for symbol in &self.symbols {
            let cause = if symbol.shndx.0 == SHN_AMDGPU_LDS {
                "is in LDS, which the compiler must allocate, not the linker"
            } else if symbol.index >= self.first_global && symbol.binding == elf::STB_LOCAL {
                "is local, but follows the global symbols"
            } else if symbol.section.map_or_else(
                || !matches!(symbol.shndx, elf::SHN_UNDEF | elf::SHN_ABS | elf::SHN_COMMON),
                |section| section >= self.sections.len(),
            ) {
                "has an invalid section index"
            } else {
                continue;
            };
            return Err(self.error(format!(
                "symbol {} ({}) {cause}",
                symbol.index,
                demangled(symbol.name)
            )));
        }
        Ok(())
    }

    fn read_group(&mut self, header: &Section<'a>) -> Result<(), Error> {
        let data = self.object.section_data(header).map_err(|cause| self.error(cause))?;
        let mut words = data.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let is_comdat = words.next().is_some_and(|flags| flags & elf::GRP_COMDAT.0 != 0);
        let members: Vec<u32> = words.collect();
        let malformed =
            || Error::input(&self.name, format!("{header} refers to a missing symbol or section"));
        let signature = self.symbols.get(header.info as usize).ok_or_else(malformed)?;
        for &member in &members {
            self.sections.get_mut(member as usize).ok_or_else(malformed)?.group =
                Some(self.groups.len() as u32);
        }
        self.groups.push(Group { signature: is_comdat.then(|| self.name_of(signature)), members });
        Ok(())
    }

    fn attach_relocations(&mut self, table: &Section<'a>) -> Result<(), Error> {
        let target = self
            .sections
            .get_mut(table.info as usize)
            .filter(|target| target.relocations.is_none());
        let cause = || {
            format!("{table} applies to a missing section, or to one that has relocations already")
        };
        target.ok_or_else(|| Error::input(&self.name, cause()))?.relocations =
            Some(table.index as u32);
        Ok(())
    }

    /// A symbol's name, which for a section symbol is its section's.
    pub fn name_of(&self, symbol: &Symbol<'a>) -> &'a [u8] {
        match symbol.section {
            Some(section) if symbol.kind == elf::STT_SECTION => self.sections[section].header.name,
            _ => symbol.name,
        }
    }

    /// The size of a section's relocation table, as a measure of the work that it takes.
    pub fn relocation_bytes(&self, section: &InputSection<'a>) -> usize {
        let table = section.relocations.map(|table| &self.sections[table as usize]);
        table.map_or(0, |table| self.object.data().len().min(table.header.size as usize))
    }

    /// Calls `visit` on each relocation of `section`.
    #[inline]
    pub fn for_each_fixup(
        &self,
        section: &InputSection<'a>,
        mut visit: impl FnMut(Fixup) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(table) = section.relocations else { return Ok(()) };
        let table = &self.sections[table as usize].header;
        self.object.relocations(table).map_err(|cause| self.error(cause))?.try_for_each(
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
            symbol: demangled(self.name_of(&self.symbols[fixup.symbol])),
            cause: cause.to_string(),
        }
    }
}
