//! Gives loaded sections a new size, without moving the code and data around them.
//!
//! A section that shrinks leaves a hole. Its segment is split in two around that, so the hole stays
//! in the address space and leaves the file. A section that outgrows its place gets a new segment
//! above all others.

use std::ops::Range;

use gcnkit_object::elf;

use super::front::{Block, Room};
use super::{Draft, HEADER_SIZE, SEGMENT_HEADER_SIZE, Segment, in_file};
use crate::error::{Result, refuse};
use crate::fat_binary::PAGE;
use crate::rope::Rope;

/// Linkers write one for HIP and one for OpenMP.
const MAX_SECTIONS: usize = 8;

const NO_ROOM: &str = "the device code outgrows its section, and no program header can be added \
                       for it: what follows the table can't be moved";

/// Free bytes in a loaded segment.
struct Hole {
    segment: usize,
    range: Range<u64>,
}

/// What became of the bytes that were freed.
#[derive(PartialEq)]
pub enum Freed {
    /// They left the file, or were too few to be worth it.
    Released,
    /// They stay as zeros, since no program header can be added.
    Stuck,
}

impl Draft<'_> {
    /// Gives each of these loaded sections its new contents. Their addresses may change, and those
    /// of the tables that only the loader reads; the caller mends pointers and symbols.
    pub fn place(&mut self, sections: Vec<(usize, Rope)>) -> Result<Freed> {
        if sections.len() > MAX_SECTIONS {
            refuse!("device code is in more than {MAX_SECTIONS} loaded sections");
        }
        let page = self.loads().map(|segment| segment.align).fold(PAGE, u64::max);
        let (mut holes, mut blocks) = (Vec::new(), Vec::new());
        for (index, contents) in sections {
            holes.push(self.vacate(index)?);
            self.parts[index].set(contents);
            let (range, align) = (in_file(self.section(index)), self.section(index).align.max(1));
            blocks.push(Block { sections: vec![index], segments: Vec::new(), range, align });
        }
        let spare = |(hole, block): (&Hole, &Block)| hole.range.end.checked_sub(block.range.end);
        let spare: Option<Vec<u64>> = holes.iter().zip(&blocks).map(spare).collect();
        // With nothing outgrown, the aim is to free a page at least. Evicted tables use the same space.
        let budget = spare.map(|spare| spare.into_iter().max()?.checked_sub(page));
        let Some(limit) = budget.unwrap_or(Some(u64::MAX)) else { return Ok(Freed::Released) };
        let vacating: Vec<_> = blocks.iter().map(|block| block.sections[0]).collect();
        let room = match self.find_room(holes.len() + 1, &vacating, limit) {
            Some(room) => room,
            None if budget.is_some() => return Ok(Freed::Stuck),
            None => refuse!("{NO_ROOM}"),
        };

        self.clear_front(&room);
        let mut homeless = Vec::new();
        for (hole, block) in holes.iter_mut().zip(&blocks) {
            hole.range.start = hole.range.start.max(room.end).min(hole.range.end);
            homeless.extend((!self.fill(hole, block)).then_some(block));
        }
        for block in &room.evicted {
            homeless
                .extend((!holes.iter_mut().any(|hole| self.fill(hole, block))).then_some(block));
        }
        // From the back, so that the holes still to be cut stay where they are.
        holes.sort_by_key(|hole| std::cmp::Reverse(hole.range.start));
        let mut freed = Freed::Released;
        for hole in &holes {
            let whole = self.segments[hole.segment].in_file();
            let splits = whole.start < hole.range.start && hole.range.end < whole.end;
            match !splits || self.used() + usize::from(!homeless.is_empty()) < room.capacity {
                true => self.cut(hole, page, &homeless),
                false => freed = Freed::Stuck,
            }
        }
        self.add_segment(&homeless, page)?;
        if self.used() > room.capacity {
            refuse!("{NO_ROOM}");
        }
        self.follow_tables(&room.evicted);
        self.order_segments();
        Ok(freed)
    }

    /// The number of program headers needed.
    fn used(&self) -> usize {
        self.segments.iter().filter(|segment| segment.kind != elf::PT_NULL).count()
    }

    fn loads(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.is_load())
    }

    /// Blanks a section, and returns its bytes with the padding after them.
    fn vacate(&mut self, index: usize) -> Result<Hole> {
        let section = self.object.section(index)?;
        let Range { start, end } = in_file(&section);
        let is_shared = self.segments.iter().any(|other| {
            !other.is_load() && other.in_file().start < end && start < other.in_file().end
        });
        let segment = self.segments.iter().position(|segment| segment.loads(&(start..end)));
        let Some(segment) = segment.filter(|_| !is_shared) else {
            refuse!("{section} is part of a segment that isn't for loading");
        };
        let others = self.object.sections().map(|other| other.offset);
        let others = others.chain(self.segments.iter().map(|other| other.offset));
        let next = others.filter(|&offset| offset >= end);
        let next = next.fold(self.segments[segment].in_file().end, u64::min);
        let is_padding = self.object.range("padding", end, next - end)?.iter().all(|&b| b == 0);
        self.body.blank(start..end);
        Ok(Hole { segment, range: start..if is_padding { next } else { end } })
    }

    /// Puts the program header table behind the ELF header.
    fn clear_front(&mut self, room: &Room) {
        let table_size = self.segments.len() as u64 * SEGMENT_HEADER_SIZE;
        self.body.blank(self.segment_table..self.segment_table + table_size);
        self.body.blank(HEADER_SIZE..room.end);
        room.evicted.iter().for_each(|block| self.body.blank(block.range.clone()));
        self.segment_table = HEADER_SIZE;
        for own in self.segments.iter_mut().filter(|segment| segment.kind == elf::PT_PHDR) {
            own.kind = if room.drops_own_header { elf::PT_NULL } else { own.kind };
        }
        let first = self.loads().next().copied();
        if let Some(((notes, offset), first)) = room.slid.as_ref().zip(first) {
            self.move_block(notes, *offset, first.address_of(*offset));
        }
    }

    fn move_block(&mut self, block: &Block, offset: u64, address: u64) {
        for &index in &block.sections {
            let part = &mut self.parts[index];
            let inside = part.header.offset - block.range.start;
            (part.header.offset, part.header.address) = (offset + inside, address + inside);
            part.is_dirty = true;
        }
        for &index in &block.segments {
            let inside = self.segments[index].offset - block.range.start;
            self.segments[index].move_to(offset + inside, address + inside);
        }
    }

    /// The first offset from `start` that leaves `block` aligned as it is now.
    fn offset_for(block: &Block, start: u64) -> u64 {
        start + (block.range.start.wrapping_sub(start) & (block.align - 1))
    }

    /// Moves `block` to the start of `hole`, if it fits.
    fn fill(&mut self, hole: &mut Hole, block: &Block) -> bool {
        let offset = Self::offset_for(block, hole.range.start);
        if offset + block.size() > hole.range.end {
            return false;
        }
        self.move_block(block, offset, self.segments[hole.segment].address_of(offset));
        hole.range.start = offset + block.size();
        true
    }

    /// Takes the whole pages of `hole` out of the file. The `homeless` don't move with the rest.
    fn cut(&mut self, hole: &Hole, page: u64, homeless: &[&Block]) {
        let (whole, Range { start, end }) = (self.segments[hole.segment], hole.range.clone());
        let is_last = end == whole.in_file().end;
        let mut removed = (end - start) / page * page;
        if is_last && whole.size > whole.file_size || !is_last && removed == 0 {
            return;
        }
        if end == self.body.len() {
            removed = end - start;
        }
        if !is_last {
            let skipped = end - whole.offset;
            let (file_size, size) = (whole.file_size - skipped, whole.size - skipped);
            let mut tail = Segment { file_size, size, ..whole };
            tail.move_to(end, whole.address_of(end));
            self.segments.push(tail);
        }
        let head = &mut self.segments[hole.segment];
        (head.file_size, head.size) = (start - whole.offset, start - whole.offset);
        if head.size == 0 {
            head.kind = elf::PT_NULL;
        }
        self.body.splice_zeros(end - removed..end, 0);
        let stays = |members: fn(&Block) -> &Vec<usize>, index| {
            homeless.iter().any(|block| members(block).contains(&index))
        };
        for (index, segment) in self.segments.iter_mut().enumerate() {
            if segment.offset >= end && !stays(|block| &block.segments, index) {
                segment.offset -= removed;
            }
        }
        for (index, part) in self.parts.iter_mut().enumerate() {
            if part.header.offset >= end && !stays(|block| &block.sections, index) {
                part.header.offset -= removed;
            }
        }
    }

    /// Loads `blocks` from the end of the file, read-only and above everything else.
    fn add_segment(&mut self, blocks: &[&Block], page: u64) -> Result<()> {
        let Some(first) = blocks.first() else { return Ok(()) };
        if blocks.iter().any(|block| block.align > page) {
            refuse!("a section that must move is aligned to more than a page");
        }
        let top = self.loads().map(|segment| segment.address + segment.size).fold(0, u64::max);
        let start = Self::offset_for(first, self.body.len());
        let address = top.next_multiple_of(page) + start % page;
        let mut flags = elf::PF_R;
        for block in blocks {
            let offset = Self::offset_for(block, self.body.len());
            self.move_block(block, offset, address + (offset - start));
            self.body.pad_to(offset + block.size());
            if block.sections.iter().any(|&index| self.section(index).has(elf::SHF_WRITE)) {
                flags = elf::PF_R | elf::PF_W;
            }
        }
        let size = self.body.len() - start;
        self.segments.push(Segment {
            kind: elf::PT_LOAD,
            flags,
            offset: start,
            address,
            physical_address: address,
            file_size: size,
            size,
            align: page,
        });
        Ok(())
    }

    /// Loaded segments must be listed by address, and `PT_PHDR` must describe the table.
    fn order_segments(&mut self) {
        self.segments.retain(|segment| segment.kind != elf::PT_NULL);
        let position = self.segments.iter().position(Segment::is_load).unwrap_or(0);
        let mut loads: Vec<_> = self.segments.extract_if(.., |segment| segment.is_load()).collect();
        loads.sort_by_key(|segment| segment.address);
        let base = loads.first().map_or(0, |first| first.address);
        self.segments.splice(position..position, loads);
        let size = self.segments.len() as u64 * SEGMENT_HEADER_SIZE;
        for table in self.segments.iter_mut().filter(|segment| segment.kind == elf::PT_PHDR) {
            table.move_to(HEADER_SIZE, base + HEADER_SIZE);
            (table.file_size, table.size) = (size, size);
        }
    }
}
