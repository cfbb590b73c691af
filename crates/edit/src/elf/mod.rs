//! An ELF file under revision, for the host or the device.
//!
//! All that its segments cover is the body, which keeps its layout unless [`Draft::place`] is asked
//! to change it. The other sections are laid out afresh behind it.

mod check;
mod front;
mod place;
mod renumber;
mod write;

use std::ops::Range;

use gcnkit_container::Bytes;
use gcnkit_object::{CodeObject, Section, elf};
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, Pod};
use rustc_hash::FxHashMap;

pub use check::{Expected, check_layout};
pub use place::Freed;

use crate::error::{Result, refuse};
use crate::rope::Rope;

const HEADER_SIZE: u64 = size_of::<elf::FileHeader64<LE>>() as u64;
const SEGMENT_HEADER_SIZE: u64 = size_of::<elf::ProgramHeader64<LE>>() as u64;

/// A program header.
#[derive(Clone, Copy)]
struct Segment {
    kind: elf::ProgramType,
    flags: elf::ProgramFlags,
    offset: u64,
    address: u64,
    physical_address: u64,
    file_size: u64,
    size: u64,
    align: u64,
}

impl Segment {
    fn all(object: &CodeObject) -> Vec<Self> {
        let read = |header: &elf::ProgramHeader64<LE>| Self {
            kind: header.p_type.get(LE),
            flags: header.p_flags.get(LE),
            offset: header.p_offset.get(LE),
            address: header.p_vaddr.get(LE),
            physical_address: header.p_paddr.get(LE),
            file_size: header.p_filesz.get(LE),
            size: header.p_memsz.get(LE),
            align: header.p_align.get(LE),
        };
        object.segments().iter().map(read).collect()
    }

    fn is_load(&self) -> bool {
        self.kind == elf::PT_LOAD
    }

    fn in_file(&self) -> Range<u64> {
        self.offset..self.offset + self.file_size
    }

    /// Whether it loads the bytes at `range` of the file.
    fn loads(&self, range: &Range<u64>) -> bool {
        self.is_load() && self.offset <= range.start && range.end <= self.in_file().end
    }

    fn address_of(&self, offset: u64) -> u64 {
        self.address + (offset - self.offset)
    }

    fn move_to(&mut self, offset: u64, address: u64) {
        let distance = address.wrapping_sub(self.address);
        self.physical_address = self.physical_address.wrapping_add(distance);
        (self.offset, self.address) = (offset, address);
    }
}

fn in_file(section: &Section) -> Range<u64> {
    section.offset..section.offset + section.file_size()
}

/// A section as it is to be.
struct Part<'a> {
    header: Section<'a>,
    name_offset: u32,
    contents: Rope,
    /// A copy of `contents` that has been written to, and takes their place.
    patched: Option<Vec<u8>>,
    /// Whether it lies in the body, at `header.offset`.
    is_in_body: bool,
    /// Whether the body lacks its contents.
    is_dirty: bool,
    is_removed: bool,
}

/// A relocation to add.
pub struct Rela {
    pub offset: u64,
    pub kind: u32,
    pub symbol: u32,
    pub addend: u64,
}

/// Sections and symbols keep their old numbers until [`Draft::finish`].
pub struct Draft<'a> {
    /// The file as it was.
    pub object: CodeObject<'a>,
    body: Rope,
    segments: Vec<Segment>,
    segment_table: u64,
    parts: Vec<Part<'a>>,
    names: Option<usize>,
    /// The symbol of each section that has one, once one is asked for.
    section_symbols: Option<FxHashMap<usize, u32>>,
    /// The sections that get a symbol. They are numbered on from the last old symbol.
    new_symbols: Vec<usize>,
}

impl<'a> Draft<'a> {
    pub fn new(bytes: &'a Bytes) -> Result<Self> {
        let object = CodeObject::parse(bytes)?;
        check_layout(&object)?;
        let (header, segments) = (object.header(), Segment::all(&object));
        let segment_table = if segments.is_empty() { 0 } else { header.e_phoff(LE) };
        let table_end = segment_table + segments.len() as u64 * SEGMENT_HEADER_SIZE;
        let ends = segments.iter().map(|segment| segment.in_file().end.min(bytes.len() as u64));
        let body_end = ends.fold(HEADER_SIZE.max(table_end), u64::max);

        let raw = header.section_headers(LE, &bytes[..]).unwrap_or_default();
        let part = |(header, raw): (Section<'a>, &elf::SectionHeader64<LE>)| Part {
            header,
            name_offset: raw.sh_name.get(LE),
            contents: Rope::from(bytes).slice(in_file(&header)),
            patched: None,
            is_in_body: !object.is_relocatable()
                && (header.has(elf::SHF_ALLOC) || header.offset < body_end),
            is_dirty: false,
            is_removed: false,
        };
        let parts: Vec<_> = object.sections().zip(raw).map(part).collect();
        let mut body = Rope::from(bytes).slice(0..body_end);
        let section_table = header.e_shoff(LE)..header.e_shoff(LE) + size_of_val(raw) as u64;
        for part in parts.iter().filter(|part| part.is_in_body && part.header.file_size() > 0) {
            body.append(Rope::from(bytes).slice(body.len()..in_file(&part.header).end));
        }
        let ends = parts.iter().filter(|part| part.header.file_size() > 0);
        let end = ends.map(|part| in_file(&part.header).end).fold(body.len(), u64::max);
        let end = end.max(section_table.end) as usize;
        if !parts.is_empty() && bytes[end..].iter().any(|&byte| byte != 0) {
            refuse!(
                "{} bytes that are no part of the ELF file follow it, such as a signature or an \
                 archive, and an edit would lose or break them",
                bytes.len() - end
            );
        }
        let names = header.shstrndx(LE, &bytes[..]).ok().map(|index| index as usize);
        let names = names.filter(|&index| {
            parts.get(index).is_some_and(|part| part.header.kind == elf::SHT_STRTAB)
        });
        let (section_symbols, new_symbols) = (None, Vec::new());
        Ok(Self {
            object,
            body,
            segments,
            segment_table,
            parts,
            names,
            section_symbols,
            new_symbols,
        })
    }

    pub fn is_changed(&self) -> bool {
        self.parts.iter().any(|part| part.is_dirty || part.is_removed)
    }

    /// A section's header as it is now.
    pub fn section(&self, index: usize) -> &Section<'a> {
        &self.parts[index].header
    }

    /// Also removes, in the end, its relocations and symbols.
    pub fn remove(&mut self, index: usize) {
        self.take_out_of_body(index);
        self.parts[index].is_removed = true;
    }

    fn take_out_of_body(&mut self, index: usize) {
        let part = &mut self.parts[index];
        if std::mem::take(&mut part.is_in_body) {
            self.body.blank(in_file(&part.header));
        }
    }

    /// Gives new contents to a section that isn't loaded.
    pub fn resize(&mut self, index: usize, contents: Rope) {
        self.take_out_of_body(index);
        self.parts[index].set(contents);
    }

    /// Adds a section that isn't loaded, and returns its index.
    pub fn add(
        &mut self,
        name: &str,
        kind: elf::SectionType,
        align: u64,
        contents: Rope,
    ) -> Result<usize> {
        let Some(names) = self.names.filter(|&names| !self.section(names).has(elf::SHF_ALLOC))
        else {
            refuse!("it has no section headers to add {name} to");
        };
        let mut strings = self.parts[names].current();
        let Ok(name_offset) = u32::try_from(strings.len()) else {
            refuse!("its section names take over 4 GiB");
        };
        strings.append([name.as_bytes(), b"\0"].concat());
        self.resize(names, strings);
        let index = self.parts.len();
        let header = Section {
            index,
            name: b"",
            kind,
            flags: elf::SectionFlags(0),
            address: 0,
            // New sections go last.
            offset: self.object.data().len() as u64,
            size: contents.len(),
            link: 0,
            info: 0,
            align,
            entry_size: 0,
        };
        let (patched, is_in_body, is_dirty, is_removed) = (None, false, true, false);
        self.parts.push(Part {
            header,
            name_offset,
            contents,
            patched,
            is_in_body,
            is_dirty,
            is_removed,
        });
        Ok(index)
    }

    fn symbol_table(&self) -> Result<Section<'a>> {
        match self.object.sections().find(|section| section.kind == elf::SHT_SYMTAB) {
            Some(table) => Ok(table),
            None => refuse!("it has no symbol table"),
        }
    }

    /// The symbol that stands for a section in relocations. It is added if there is none.
    pub fn section_symbol(&mut self, section: usize) -> Result<u32> {
        if self.section_symbols.is_none() {
            let symbols = self.object.symbols()?.iter();
            let own = symbols.filter(|symbol| symbol.kind == elf::STT_SECTION && symbol.value == 0);
            let own = own.filter_map(|symbol| Some((symbol.section?, symbol.index as u32)));
            self.section_symbols = Some(own.collect());
        }
        if let Some(&known) = self.section_symbols.as_ref().and_then(|all| all.get(&section)) {
            return Ok(known);
        }
        let number = (self.object.symbols()?.len() + self.new_symbols.len()) as u32;
        self.new_symbols.push(section);
        self.section_symbols.get_or_insert_default().insert(section, number);
        Ok(number)
    }

    pub fn add_relocations(&mut self, name: &str, section: usize, entries: &[Rela]) -> Result<()> {
        let encode = |entry: &Rela| {
            [entry.offset, u64::from(entry.symbol) << 32 | u64::from(entry.kind), entry.addend]
        };
        let bytes: Vec<u8> = entries.iter().flat_map(encode).flat_map(u64::to_le_bytes).collect();
        let link = self.symbol_table()?.index as u32;
        let index = self.add(name, elf::SHT_RELA, 8, bytes.into())?;
        let header = &mut self.parts[index].header;
        (header.link, header.info, header.flags) = (link, section as u32, elf::SHF_INFO_LINK);
        header.entry_size = size_of::<elf::Rela64<LE>>() as u64;
        Ok(())
    }

    /// The contents of a section as whole records, to write to.
    pub fn records<T: Pod>(&mut self, index: usize) -> &mut [T] {
        let part = &mut self.parts[index];
        part.is_dirty = true;
        let bytes = part.patched.get_or_insert_with(|| part.contents.to_vec());
        let count = bytes.len() / size_of::<T>();
        object::slice_from_bytes_mut(bytes, count).map_or(&mut [], |(records, _)| records)
    }
}

impl Part<'_> {
    fn set(&mut self, contents: Rope) {
        (self.header.size, self.is_dirty) = (contents.len(), true);
        (self.contents, self.patched) = (contents, None);
    }

    fn current(&mut self) -> Rope {
        if let Some(patched) = self.patched.take() {
            self.contents = patched.into();
        }
        self.contents.clone()
    }
}
