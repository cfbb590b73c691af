//! The CodeView of one object file: its procedures, lines, files and inlined functions.

use std::sync::{Arc, OnceLock};

use gcnkit_debuginfo::{Address, AddressRange, Problem, Reader, Result};
use rustc_hash::FxHashMap;

use super::inlines::Sites;
use super::pdb::Segment;
use super::range;
use super::records::{each, record, skip_padding, subsection, symbol};
use crate::intervals::IntervalMap;
use crate::{Line, Location, SourceFile};

const HAS_COLUMNS: u16 = 1;
const LINE_BITS: u32 = 0xff_ffff;
/// The signature of a list of inlinees in which each names further files.
const INLINEES_WITH_FILES: u32 = 1;

/// How an offset and a segment become an address.
#[derive(Clone)]
pub enum Placement {
    Linked(Arc<[Segment]>),
    /// The target of each relocation of the section, by offset.
    Relocated(Arc<[(u64, Address)]>),
}

impl Placement {
    /// Reads an offset and a segment. Code that the linker discarded has no address.
    pub fn address(&self, fields: &mut Reader<'_>) -> Result<Option<Address>> {
        let (at, offset, segment) = (fields.offset(), fields.u32()?, fields.u16()?);
        let base = match self {
            Self::Linked(segments) => segments
                .get(usize::from(segment).wrapping_sub(1))
                .map(|segment| Address { value: segment.start, section: None }),
            Self::Relocated(targets) => {
                targets.binary_search_by_key(&at, |target| target.0).ok().map(|row| targets[row].1)
            }
        };
        Ok(base.map(|base| base.plus(offset.into())))
    }
}

/// The subsections of a module, not yet read.
#[derive(Default)]
pub struct Parts<'a>(Vec<(u32, Reader<'a>, Placement)>);

impl<'a> Parts<'a> {
    pub fn add(&mut self, kind: u32, contents: Reader<'a>, placement: Placement) {
        self.0.push((kind, contents, placement));
    }

    fn of_kind(&self, kind: u32) -> impl Iterator<Item = (Reader<'a>, &Placement)> {
        self.0.iter().filter(move |part| part.0 == kind).map(|part| (part.1, &part.2))
    }

    /// An object's own string table.
    pub fn strings(&self) -> Reader<'a> {
        let found = self.of_kind(subsection::STRINGS).next();
        found.map_or(Reader::new("the CodeView string table", &[]), |(strings, _)| strings)
    }

    pub fn has_variables(&self) -> Result<bool> {
        for found in self.of_kind(subsection::SYMBOLS).flat_map(|(list, _)| each(list, record)) {
            let (kind, _) = found?;
            if symbol::LOCALS.contains(&kind) || symbol::DATA.contains(&kind) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub struct Procedure<'a> {
    pub name: &'a [u8],
    pub start: Address,
    pub size: u32,
    /// The records after its own, up to the next procedure or further.
    pub body: Reader<'a>,
    pub sites: OnceLock<Sites>,
    pub linkage_name: OnceLock<Option<&'a [u8]>>,
}

/// A function that is inlined somewhere in the module.
pub struct Inlinee {
    pub file: u32,
    pub line: u32,
    pub name: OnceLock<Option<Vec<u8>>>,
}

struct Row {
    range: AddressRange,
    file: u32,
    line: u32,
    column: u16,
}

#[derive(Default)]
pub struct Module<'a> {
    pub procedures: Vec<Procedure<'a>>,
    /// Counts procedures from the last, so that the first wins where a linker folded several.
    by_address: IntervalMap,
    /// By address, one for each.
    rows: Vec<Row>,
    /// Where each path is, by its offset in the subsection that lists them. Most are never used.
    files: FxHashMap<u32, (Reader<'a>, OnceLock<Option<SourceFile<'a>>>)>,
    pub inlinees: FxHashMap<u32, Inlinee>,
}

impl<'a> Module<'a> {
    /// Reads as much as can be read, and tells `report` of the rest.
    pub fn read(parts: &Parts<'a>, strings: Reader<'a>, report: impl Fn(Result<()>)) -> Self {
        let mut module = Self::default();
        for (kind, contents, placement) in &parts.0 {
            report(match *kind {
                subsection::SYMBOLS => module.read_procedures(*contents, placement),
                subsection::LINES => module.read_lines(*contents, placement),
                subsection::FILES => module.read_files(*contents, strings),
                subsection::INLINEES => module.read_inlinees(*contents),
                _ => Ok(()),
            });
        }
        module.rows.sort_by_key(|row| (row.range.section, row.range.start));
        module.rows.dedup_by_key(|row| (row.range.section, row.range.start));
        let ranges = module.procedures.iter().rev().map(|found| range(found.start, found.size));
        module.by_address = IntervalMap::new(ranges.zip(0..));
        module
    }

    fn read_procedures(&mut self, mut list: Reader<'a>, placement: &Placement) -> Result<()> {
        while !list.is_empty() {
            let (kind, fields) = record(&mut list)?;
            if !symbol::PROCEDURES.contains(&kind) {
                continue;
            }
            let (size, mut fields) = (fields.ahead(12).u32()?, fields.ahead(28));
            if let Some(start) = placement.address(&mut fields)? {
                let (name, (sites, linkage_name)) = (fields.ahead(1).string()?, Default::default());
                self.procedures.push(Procedure {
                    name,
                    start,
                    size,
                    body: list,
                    sites,
                    linkage_name,
                });
            }
        }
        Ok(())
    }

    fn read_lines(&mut self, mut blocks: Reader<'_>, placement: &Placement) -> Result<()> {
        let Some(start) = placement.address(&mut blocks)? else { return Ok(()) };
        let (flags, size) = (blocks.u16()?, blocks.u32()?);
        let mut entries = Vec::new();
        while !blocks.is_empty() {
            let (file, count, _size) = (blocks.u32()?, u64::from(blocks.u32()?), blocks.u32()?);
            let mut lines = blocks.take(8 * count)?;
            let mut columns = blocks.take(if flags & HAS_COLUMNS != 0 { 4 * count } else { 0 })?;
            while !lines.is_empty() {
                let column = if columns.is_empty() { 0 } else { columns.u32()? as u16 };
                entries.push((lines.u32()?, file, lines.u32()? & LINE_BITS, column));
            }
        }
        entries.sort_by_key(|entry| entry.0);
        let ends = entries.iter().skip(1).map(|entry| entry.0).chain([size]);
        let mut taken = 0;
        for (&(offset, file, line, column), end) in entries.iter().zip(ends) {
            // Of several lines at one offset, the first gets that byte and the last the rest.
            let (first, end) = (offset.max(taken), end.max(offset.saturating_add(1)).min(size));
            if first < end {
                self.rows.push(Row {
                    range: range(start.plus(first.into()), end - first),
                    file,
                    line,
                    column,
                });
                taken = end;
            }
        }
        Ok(())
    }

    fn read_files(&mut self, mut list: Reader<'_>, strings: Reader<'a>) -> Result<()> {
        let first = list.offset();
        while !list.is_empty() {
            let id = (list.offset() - first) as u32;
            let path = strings.ahead(list.u32()?.into());
            if path.is_empty() {
                return Err(path.error(Problem::Truncated));
            }
            let checksum_size = u64::from(list.u8()?);
            list.bytes(1 + checksum_size)?;
            skip_padding(&mut list, 6 + checksum_size)?;
            self.files.insert(id, (path, OnceLock::new()));
        }
        Ok(())
    }

    fn read_inlinees(&mut self, mut list: Reader<'_>) -> Result<()> {
        let has_files = list.u32()? == INLINEES_WITH_FILES;
        while !list.is_empty() {
            let (id, file, line) = (list.u32()?, list.u32()?, list.u32()?);
            let more_files = if has_files { list.u32()? } else { 0 };
            list.bytes(4 * u64::from(more_files))?;
            self.inlinees.entry(id).or_insert(Inlinee { file, line, name: OnceLock::new() });
        }
        Ok(())
    }

    pub fn procedure_at(&self, address: Address) -> Option<&Procedure<'a>> {
        self.procedures.iter().nth_back(self.by_address.get(address)?)
    }

    pub fn location(&self, file: u32, line: u32, column: u16) -> Location<'_> {
        let file = self.files.get(&file).and_then(|&(mut path, ref file)| {
            let read = |path: &[u8]| SourceFile {
                path: path.to_vec(),
                relative_path: path.to_vec(),
                text: None,
            };
            file.get_or_init(|| path.string().ok().map(read)).as_ref()
        });
        Location { file, line, column: column.into(), discriminator: 0 }
    }

    /// The line in the procedure itself: for inlined code, that of the outermost call.
    pub fn line(&self, Address { value, section }: Address) -> Option<Line<'_>> {
        let after = self
            .rows
            .partition_point(|row| (row.range.section, row.range.start) <= (section, value));
        let row = self.rows[..after].last()?;
        (row.range.section == section && value < row.range.end).then(|| Line {
            location: self.location(row.file, row.line, row.column),
            end: row.range.end,
            is_approximate: false,
        })
    }
}
