//! Makes room for more program headers.
//!
//! The table stays right behind the ELF header, where kernels, `strip` and debuggers expect it. The
//! notes that follow it slide up, which keeps the build ID in the page that a core dump saves. A
//! table of the dynamic loader's that is then in the way moves out.

use std::ops::Range;

use gcnkit_object::{Section, elf};
use object::LittleEndian as LE;
use object::read::elf::{Dyn, ProgramHeader};

use super::{Draft, HEADER_SIZE, SEGMENT_HEADER_SIZE, in_file};

/// Sections that only program headers lead to. Other notes may hold relative addresses.
const NOTES: [&str; 7] = [
    ".interp",
    ".note.gnu.build-id",
    ".note.gnu.property",
    ".note.gnu.gold-version",
    ".note.ABI-tag",
    ".note.go.buildid",
    ".note.package",
];

/// The dynamic entries that alone lead to a table.
const TABLE_TAGS: [elf::DynamicTag; 9] = [
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_SYMTAB,
    elf::DT_STRTAB,
    elf::DT_VERSYM,
    elf::DT_VERNEED,
    elf::DT_VERDEF,
    elf::DT_RELA,
    elf::DT_RELR,
];

/// Sections that move together, with the segments that describe them.
#[derive(Clone)]
pub(super) struct Block {
    pub sections: Vec<usize>,
    pub segments: Vec<usize>,
    /// Where they are in the file.
    pub range: Range<u64>,
    pub align: u64,
}

impl Block {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }
}

/// How to free the start of the file.
pub(super) struct Room {
    /// The notes, and their new offset.
    pub slid: Option<(Block, u64)>,
    pub evicted: Vec<Block>,
    /// Where the headers and the notes then end.
    pub end: u64,
    /// How many program headers then fit.
    pub capacity: usize,
    /// Whether `PT_PHDR` must give up its place.
    pub drops_own_header: bool,
}

impl Draft<'_> {
    /// Finds room for as many as it can of `wanted` more program headers. The sections in
    /// `vacating` are no obstacle. At most `budget` bytes are evicted.
    pub(super) fn find_room(&self, wanted: usize, vacating: &[usize], budget: u64) -> Option<Room> {
        let has = |kind| self.segments.iter().any(|segment| segment.kind == kind);
        // Only a program with an interpreter needs it, and GNU ld writes it for no other file.
        let can_drop = has(elf::PT_PHDR) && !has(elf::PT_INTERP);
        (0..=wanted).rev().find_map(|more| {
            let count = self.segments.len() + more;
            self.room_for(count, vacating, budget).or_else(|| {
                let room =
                    self.room_for(count.checked_sub(1)?, vacating, budget).filter(|_| can_drop)?;
                Some(Room { drops_own_header: true, ..room })
            })
        })
    }

    fn room_for(&self, capacity: usize, vacating: &[usize], budget: u64) -> Option<Room> {
        let table_end = HEADER_SIZE + capacity as u64 * SEGMENT_HEADER_SIZE;
        let parts = self.parts.iter().filter(|part| part.is_in_body && part.header.file_size() > 0);
        let mut sections: Vec<_> = parts.map(|part| part.header).collect();
        sections.sort_by_key(|section| section.offset);
        let is_note = |section: &&Section| {
            section.has(elf::SHF_ALLOC) && NOTES.iter().any(|name| section.name == name.as_bytes())
        };
        let (notes, rest) = sections.split_at(sections.iter().take_while(is_note).count());
        let clear = |end: u64| {
            let first = self.segments.iter().find(|segment| segment.is_load())?;
            first.loads(&(0..end)).then_some(())?;
            let in_way = rest.iter().take_while(|section| section.offset < end);
            let in_way = in_way.filter(|section| !vacating.contains(&section.index));
            let evict = |table| self.is_loader_table(table).then(|| self.block(&[*table]))?;
            let evicted = in_way.map(evict).collect::<Option<_>>()?;
            let room = Room { slid: None, evicted, end, capacity, drops_own_header: false };
            (room.evicted.iter().map(Block::size).sum::<u64>() <= budget).then_some(room)
        };
        if notes.first().is_none_or(|first| first.offset >= table_end) {
            return clear(table_end);
        }
        let notes = self.block(notes)?;
        let distance = (table_end - notes.range.start).next_multiple_of(notes.align);
        let slid = clear(notes.range.end + distance)
            .map(|room| Room { slid: Some((notes.clone(), notes.range.start + distance)), ..room });
        slid.or_else(|| {
            let mut room = clear(table_end)?;
            room.evicted.push(notes);
            Some(room)
        })
    }

    /// `None` if a segment holds some of `sections` and something else too.
    fn block(&self, sections: &[Section]) -> Option<Block> {
        let align = sections.iter().map(|section| section.align).fold(1, u64::max);
        let range = sections.first()?.offset..in_file(sections.last()?).end;
        self.segments.iter().find(|segment| segment.loads(&range))?;
        let mut segments = Vec::new();
        for (index, segment) in self.segments.iter().enumerate() {
            let own = segment.in_file();
            if !segment.is_load() && own.start < range.end && range.start < own.end {
                (range.start <= own.start && own.end <= range.end).then_some(())?;
                segments.push(index);
            }
        }
        let sections = sections.iter().map(|section| section.index).collect();
        Some(Block { sections, segments, range, align })
    }

    fn dynamic_entries(&self) -> &[elf::Dyn64<LE>] {
        let mut segments = self.object.segments().iter();
        segments.find_map(|segment| segment.dynamic(LE, self.object.data()).ok()?).unwrap_or(&[])
    }

    fn is_loader_table(&self, section: &Section) -> bool {
        let leads_here = |entry: &elf::Dyn64<LE>| {
            TABLE_TAGS.contains(&entry.d_tag(LE)) && entry.d_val(LE) == section.address
        };
        // The range of relocations may run on into the next section.
        let runs_on = |entry: &elf::Dyn64<LE>| {
            section.kind == elf::SHT_RELA
                && entry.d_tag(LE) == elf::DT_RELASZ
                && entry.d_val(LE) != section.size
        };
        let entries = self.dynamic_entries();
        section.has(elf::SHF_ALLOC)
            && entries.iter().any(leads_here)
            && !entries.iter().any(runs_on)
    }

    /// Points the dynamic entries at where the tables of `blocks` are now.
    pub(super) fn follow_tables(&mut self, blocks: &[Block]) {
        let moved = blocks.iter().flat_map(|block| &block.sections).filter_map(|&index| {
            Some((self.object.section(index).ok()?.address, self.section(index).address))
        });
        let moved: Vec<_> = moved.collect();
        for dynamic in self.object.sections().filter(|section| section.kind == elf::SHT_DYNAMIC) {
            for entry in self.records::<elf::Dyn64<LE>>(dynamic.index) {
                let found = moved.iter().find(|(old, _)| *old == entry.d_val(LE));
                if let Some((_, new)) = found.filter(|_| TABLE_TAGS.contains(&entry.d_tag(LE))) {
                    entry.d_val.set(LE, *new);
                }
            }
        }
    }

    /// Whether the dynamic section names a library that starts with `prefix`.
    pub fn needs_library(&self, prefix: &str) -> bool {
        let entries = self.dynamic_entries();
        let strings = entries.iter().find(|entry| entry.d_tag(LE) == elf::DT_STRTAB);
        let strings = strings.and_then(|entry| self.object.loaded_bytes(entry.d_val(LE)));
        let needed = entries.iter().filter(|entry| entry.d_tag(LE) == elf::DT_NEEDED);
        let mut names = needed.filter_map(|entry| strings?.get(entry.d_val(LE) as usize..));
        names.any(|name| name.starts_with(prefix.as_bytes()))
    }
}
