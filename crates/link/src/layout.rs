//! Addresses, file offsets and segments.
//!
//! The file has no padding between segments. Each starts on a new page of memory, at the offset
//! in that page that it has in the file.

use std::ops::Range;

use gcnkit_object::elf;

use crate::sections::{OutputSection, Role};
use crate::{Error, Linked, MAX_ALIGNMENT, MAX_IMAGE_SIZE};

pub(crate) const TOO_LARGE: Error = Error::Limit("the output would exceed the limit of 64 GiB");

pub(crate) const FILE_HEADER_SIZE: u64 = 64;
pub(crate) const SEGMENT_HEADER_SIZE: u64 = 56;

/// The page size that `PT_GNU_RELRO` is padded to.
const COMMON_PAGE_SIZE: u64 = 0x1000;

const READ: u32 = elf::PF_R.0;
const WRITE: u32 = elf::PF_W.0;

pub(crate) struct Segment {
    pub kind: elf::ProgramType,
    pub flags: u32,
    pub align: u64,
    /// Indices of output sections.
    pub sections: Range<usize>,
}

fn permissions(section: &OutputSection<'_>) -> u32 {
    READ | if section.has(elf::SHF_WRITE) { WRITE } else { 0 }
        | if section.has(elf::SHF_EXECINSTR) { elf::PF_X.0 } else { 0 }
}

impl Linked<'_> {
    /// Places the loaded sections, in memory and in the file.
    pub(crate) fn assign_addresses(&mut self) -> Result<(), Error> {
        let page = self.options.page_size;
        if !page.is_power_of_two() || page > MAX_ALIGNMENT {
            return Err(Error::Limit("the page size must be a power of two up to 16 MiB"));
        }
        self.segments = self.plan_segments();
        let headers = FILE_HEADER_SIZE + SEGMENT_HEADER_SIZE * self.segments.len() as u64;
        let (mut address, mut offset) = (headers, headers);
        for segment in self.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD) {
            // The first segment starts with the headers, at offset and address 0.
            let mut distance = (segment.sections.start == 0).then_some(0);
            if distance.is_none() {
                address = address.next_multiple_of(page) + address % page;
            }
            for section in &mut self.sections[segment.sections.clone()] {
                section.address = address.next_multiple_of(section.align);
                section.offset = match distance {
                    None => offset + section.address.wrapping_sub(offset) % segment.align,
                    Some(_) if section.kind == elf::SHT_NOBITS => offset,
                    Some(distance) => section.address.wrapping_sub(distance),
                };
                distance.get_or_insert(section.address.wrapping_sub(section.offset));
                offset = section.offset + section.file_size();
                address = section.address + section.size;
                if section.role == Role::RelroPadding {
                    section.size = address.next_multiple_of(COMMON_PAGE_SIZE.min(page)) - address;
                }
                if address.max(offset) > MAX_IMAGE_SIZE {
                    return Err(TOO_LARGE);
                }
            }
        }
        let sections = &self.sections;
        let is_empty = |segment: &Segment| {
            sections[segment.sections.clone()].iter().all(|section| section.size == 0)
        };
        self.segments.retain(|segment| segment.kind != elf::PT_LOAD || !is_empty(segment));
        Ok(())
    }

    /// Places the sections that aren't loaded, and gives the end of the last.
    pub(crate) fn assign_remaining_offsets(&mut self) -> Result<u64, Error> {
        let mut end = 0u64;
        for section in &mut self.sections {
            if !section.is_loaded() {
                section.offset = if section.kind == elf::SHT_NOBITS {
                    end
                } else {
                    end.next_multiple_of(section.align)
                };
            }
            end = section.offset + section.file_size();
            if end > MAX_IMAGE_SIZE {
                return Err(TOO_LARGE);
            }
        }
        Ok(end)
    }

    fn plan_segments(&self) -> Vec<Segment> {
        let bare = |kind, flags, align| Segment { kind, flags, align, sections: 0..0 };
        let mut segments = vec![bare(elf::PT_PHDR, READ, 8)];
        let loads =
            self.runs(elf::PT_LOAD, |section| Some((permissions(section), self.is_relro(section))));
        segments.extend(
            loads.map(|load| Segment { align: load.align.max(self.options.page_size), ..load }),
        );
        segments.extend(
            self.runs(elf::PT_DYNAMIC, |section| (section.role == Role::Dynamic).then_some(())),
        );
        let relro = self.runs(elf::PT_GNU_RELRO, |section| self.is_relro(section).then_some(()));
        segments.extend(relro.map(|relro| Segment { flags: READ, align: 1, ..relro }));
        segments.extend(self.runs(elf::PT_GNU_EH_FRAME, |section| {
            (section.role == Role::EhFrameIndex).then_some(())
        }));
        segments.push(bare(elf::PT_GNU_STACK, READ | WRITE, 0));
        segments.extend(self.runs(elf::PT_NOTE, |section| {
            (section.kind == elf::SHT_NOTE).then_some(section.align)
        }));
        segments
    }

    /// A segment for each run of loaded sections that have the same key.
    fn runs<K: PartialEq>(
        &self,
        kind: elf::ProgramType,
        key: impl Fn(&OutputSection<'_>) -> Option<K> + Copy,
    ) -> impl Iterator<Item = Segment> {
        let loaded = &self.sections[..self.sections.partition_point(OutputSection::is_loaded)];
        let mut end = 0;
        loaded.chunk_by(move |one, next| key(one) == key(next)).filter_map(move |run| {
            end += run.len();
            let align = run.iter().map(|section| section.align).fold(1, u64::max);
            key(&run[0]).map(|_| Segment {
                kind,
                flags: permissions(&run[0]),
                align,
                sections: end - run.len()..end,
            })
        })
    }
}
