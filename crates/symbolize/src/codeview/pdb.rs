//! A program database: the CodeView of a linked PE file.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use gcnkit_debuginfo::{Address, AddressRange, Problem, Reader, Result};

use super::module::{Parts, Placement};
use super::msf::Streams;
use super::records::{each, next_subsection, record, signed, skip_padding, subsection, symbol};
use crate::Symbol;

const INFO: (usize, &str) = (1, "the PDB's info stream");
pub(super) const TYPES: (usize, &str) = (2, "the PDB's type stream");
const DBI: (usize, &str) = (3, "the PDB's DBI stream");
pub(super) const IDS: (usize, &str) = (4, "the PDB's ID stream");

/// Positions in the DBI stream's list of optional streams.
const ADDRESS_MAP: u64 = 4;
const SECTION_HEADERS: u64 = 5;
const NO_STREAM: u16 = u16::MAX;

/// The version of section contributions that have one more word.
const LONG_CONTRIBUTIONS: u32 = 0xeffe_0000 + 20_140_516;
const SECTION_IS_EXECUTABLE: u32 = 0x2000_0000;

/// What ties a PDB to the PE file that it was linked with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PdbId {
    /// New at each full link.
    pub guid: [u8; 16],
    /// Counts incremental links.
    pub age: u32,
}

impl fmt::Display for PdbId {
    /// As symbol servers spell it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ORDER: [usize; 16] = [3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15];
        ORDER.iter().try_for_each(|&index| write!(f, "{:02X}", self.guid[index]))?;
        write!(f, "{:X}", self.age)
    }
}

/// A PDB file. Its streams are read when they are first needed.
pub struct Pdb<'a> {
    streams: Streams<'a>,
}

/// The parts of the DBI stream, which lists what went into the link.
pub(super) struct Directory<'a> {
    global_symbols: u16,
    modules: Reader<'a>,
    contributions: Reader<'a>,
    optional_streams: Reader<'a>,
}

/// Where the CodeView of one object file is.
#[derive(Clone, Copy)]
pub(super) struct ModuleEntry {
    stream: u16,
    symbols_size: u32,
    old_lines_size: u32,
    lines_size: u32,
}

/// A section of the PE file.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub start: u64,
    pub size: u32,
    pub is_code: bool,
}

impl<'a> Pdb<'a> {
    /// Reads the directory of streams.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self { streams: Streams::parse(bytes)? })
    }

    /// What a PE file must name for this PDB to describe it.
    pub fn id(&self) -> Result<PdbId> {
        let mut info = self.stream(INFO)?.ahead(8);
        let (age, mut guid) = (info.u32()?, [0; 16]);
        guid.copy_from_slice(info.bytes(16)?);
        // Tools that edit a PDB raise the age in its info stream, and leave the linker's here.
        let linked_age = self.stream(DBI)?.ahead(8).u32().ok().filter(|&age| age != 0);
        Ok(PdbId { guid, age: linked_age.unwrap_or(age) })
    }

    /// Whether any function has a local variable, which line tables alone don't describe.
    pub fn has_variables(&self) -> Result<bool> {
        for entry in self.directory()?.modules()? {
            if self.module(entry, Placement::Linked(Arc::default()))?.has_variables()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn stream(&self, (index, name): (usize, &'static str)) -> Result<Reader<'_>> {
        self.streams.get(index, name)
    }

    /// The records of the type stream or the ID stream.
    pub(super) fn records(&self, stream: (usize, &'static str)) -> Result<Reader<'_>> {
        let stream = self.stream(stream)?;
        if stream.is_empty() {
            return Ok(stream);
        }
        stream.at(stream.ahead(4).u32()?.into()).take(stream.ahead(16).u32()?.into())
    }

    pub(super) fn directory(&self) -> Result<Directory<'_>> {
        let header = self.stream(DBI)?;
        let mut rest = header.ahead(64);
        let mut part = |size_at| rest.take(header.ahead(size_at).u32()?.into());
        let (modules, contributions) = (part(24)?, part(28)?);
        // The section map, the source files, the type servers, and names for edit-and-continue.
        [32, 36, 40, 52].into_iter().try_for_each(|size_at| part(size_at).map(drop))?;
        let global_symbols = header.ahead(20).u16()?;
        Ok(Directory { global_symbols, modules, contributions, optional_streams: part(48)? })
    }

    /// The strings that modules name their files by.
    pub(super) fn strings(&self) -> Result<Reader<'_>> {
        const NAME: &str = "the PDB's string table";
        let mut info = self.stream(INFO)?.ahead(28);
        let size = info.u32()?;
        let names = info.take(size.into())?;
        let (count, _capacity) = (info.u32()?, info.u32()?);
        // A hash table's bit sets of present and deleted entries come before the entries.
        for _ in 0..2 {
            let words = info.u32()?;
            info.bytes(4 * u64::from(words))?;
        }
        for _ in 0..count {
            let (name, stream) = (info.u32()?, info.u32()?);
            if names.ahead(name.into()).rest().starts_with(b"/names\0") {
                return Ok(self.streams.get(stream as usize, NAME)?.ahead(12));
            }
        }
        Ok(Reader::new(NAME, &[]))
    }

    /// The sections of the PE file, once that is loaded at `base`.
    pub(super) fn segments(&self, directory: &Directory<'_>, base: u64) -> Result<Arc<[Segment]>> {
        let optional = |position: u64| {
            let index = directory.optional_streams.ahead(2 * position).u16().unwrap_or(NO_STREAM);
            self.streams.get(index.into(), "the PDB's section headers")
        };
        if !optional(ADDRESS_MAP)?.is_empty() {
            let problem = "the code was moved after linking (OMAP), which isn't supported";
            return Err(directory.optional_streams.error(Problem::Malformed(problem)));
        }
        let segment = |headers: &mut Reader<'_>| {
            let mut header = headers.take(40)?.ahead(8);
            let (size, start) = (header.u32()?, base.wrapping_add(header.u32()?.into()));
            Ok(Segment {
                start,
                size,
                is_code: header.ahead(20).u32()? & SECTION_IS_EXECUTABLE != 0,
            })
        };
        each(optional(SECTION_HEADERS)?, segment).collect()
    }

    pub(super) fn module(&self, entry: ModuleEntry, placement: Placement) -> Result<Parts<'_>> {
        let mut stream = self.streams.get(entry.stream.into(), "a module of the PDB")?;
        let mut parts = Parts::default();
        if entry.stream == NO_STREAM {
            return Ok(parts);
        }
        let symbols = stream.take(entry.symbols_size.into())?;
        if !symbols.is_empty() {
            parts.add(subsection::SYMBOLS, signed(symbols)?, placement.clone());
        }
        let lines = stream.ahead(entry.old_lines_size.into()).take(entry.lines_size.into())?;
        for subsection in each(lines, next_subsection) {
            let (kind, contents) = subsection?;
            parts.add(kind, contents, placement.clone());
        }
        Ok(parts)
    }

    /// The public symbols, and the variables that have none.
    pub(super) fn symbols(
        &self,
        directory: &Directory<'_>,
        segments: &Arc<[Segment]>,
    ) -> Result<Vec<Symbol<'_>>> {
        let placement = Placement::Linked(segments.clone());
        let records = self.streams.get(directory.global_symbols.into(), "the PDB's symbols")?;
        let (mut publics, mut variables) = (Vec::new(), Vec::new());
        for found in each(records, record) {
            let (list, mut fields) = match found? {
                (symbol::PUBLIC, fields) => (&mut publics, fields.ahead(4)),
                (kind, fields) if symbol::DATA.contains(&kind) => (&mut variables, fields.ahead(4)),
                _ => continue,
            };
            if let Some(address) = placement.address(&mut fields)? {
                list.push(Symbol { name: fields.string()?, address, size: 0, file: None });
            }
        }
        // Of the names for one address the last is kept, as LLVM does.
        publics.sort_unstable_by_key(|symbol| (symbol.address.value, Reverse(symbol.name)));
        publics.extend(variables);
        publics.sort_by_key(|symbol| symbol.address.value);
        publics.dedup_by_key(|symbol| symbol.address.value);
        Ok(publics)
    }
}

impl Directory<'_> {
    pub fn modules(&self) -> Result<Vec<ModuleEntry>> {
        let entry = |list: &mut Reader<'_>| {
            let mut fields = list.take(64)?.ahead(34);
            let names = list.string()?.len() + list.string()?.len() + 2;
            skip_padding(list, names as u64)?;
            Ok(ModuleEntry {
                stream: fields.u16()?,
                symbols_size: fields.u32()?,
                old_lines_size: fields.u32()?,
                lines_size: fields.u32()?,
            })
        };
        each(self.modules, entry).collect()
    }

    /// The module that each piece of code came from.
    pub fn code_ranges(&self, segments: &[Segment]) -> Result<Vec<(AddressRange, usize)>> {
        let (mut rest, mut ranges) = (self.contributions, Vec::new());
        let size = if !rest.is_empty() && rest.u32()? == LONG_CONTRIBUTIONS { 32 } else { 28 };
        while !rest.is_empty() {
            let mut fields = rest.take(size)?;
            let segment = segments.get(usize::from(fields.u32()? as u16).wrapping_sub(1));
            if let Some(segment) = segment.filter(|segment| segment.is_code) {
                let start = Address { value: segment.start, section: None };
                let range = super::range(start.plus(fields.u32()?.into()), fields.u32()?);
                ranges.push((range, fields.ahead(4).u16()?.into()));
            }
        }
        Ok(ranges)
    }
}
