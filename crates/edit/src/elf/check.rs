//! What must hold of an ELF file before it is edited, and after.

use gcnkit_container::Bytes;
use gcnkit_object::{CodeObject, Section, elf};

use super::{Segment, in_file};
use crate::error::{Result, refuse};
use crate::rope::Rope;

/// No real address comes near this, and sums of a few numbers below it can't overflow.
const MAX_ADDRESS: u64 = 1 << 57;
const MAX_ALIGNMENT: u64 = 1 << 30;

/// Checks that sections and segments lie in the file, don't overlap, and agree with each other.
pub fn check_layout(object: &CodeObject) -> Result<()> {
    let is_sane = |numbers: [u64; 3], align: u64| {
        numbers.iter().all(|&number| number < MAX_ADDRESS)
            && align <= MAX_ALIGNMENT
            && align.max(1).is_power_of_two()
    };
    let segments = Segment::all(object);
    let mut loaded_end = 0;
    for (index, segment) in segments.iter().enumerate() {
        let Segment { offset, address, file_size, size, align, .. } = *segment;
        if !is_sane([offset, address, size.max(file_size)], align) {
            refuse!("segment {index} has an impossible address, size or alignment");
        }
        if file_size > 0 {
            object.range(format_args!("segment {index}"), offset, file_size)?;
        }
        if segment.is_load() {
            let is_congruent = address.wrapping_sub(offset).is_multiple_of(align.max(1));
            if address < loaded_end || file_size > size || file_size > 0 && !is_congruent {
                refuse!("segment {index} is misaligned, or overlaps the one before it");
            }
            loaded_end = address + size;
        }
    }
    if object.is_relocatable() && !segments.is_empty() {
        refuse!("it is a relocatable object, yet has segments");
    }
    let mut filled = Vec::new();
    for section in object.sections() {
        if !is_sane([section.offset, section.address, section.size], section.align) {
            refuse!("{section} has an impossible address, size or alignment");
        }
        if section.file_size() > 0 {
            object.range(section, section.offset, section.size)?;
            filled.push(section);
            if is_loaded(object, &section) && loader_of(&segments, &section).is_none() {
                refuse!("no segment loads {section} at its address");
            }
        }
    }
    filled.sort_by_key(|section| section.offset);
    let mut end = super::HEADER_SIZE;
    for section in filled {
        if section.offset < end {
            refuse!("{section} overlaps what comes before it");
        }
        end = in_file(&section).end;
    }
    Ok(())
}

fn is_loaded(object: &CodeObject, section: &Section) -> bool {
    !object.is_relocatable() && section.has(elf::SHF_ALLOC)
}

fn loader_of<'s>(segments: &'s [Segment], section: &Section) -> Option<&'s Segment> {
    segments.iter().find(|segment| {
        segment.loads(&in_file(section)) && segment.address_of(section.offset) == section.address
    })
}

/// How many segments have an offset and an address that lead to different bytes.
pub(super) fn stray_segments(object: &CodeObject) -> usize {
    let is_stray = |segment: &&Segment| {
        let loaded = object.loaded_bytes(segment.address);
        segment.file_size > 0
            && loaded.is_none_or(|bytes| object.offset_of(bytes) != segment.offset)
    };
    Segment::all(object).iter().filter(is_stray).count()
}

/// What a reader must find in a file that was written.
pub struct Expected {
    /// The address and the contents of each section.
    pub(super) sections: Vec<(u64, Rope)>,
    pub(super) stray_segments: usize,
}

impl Expected {
    pub fn check(&self, bytes: &Bytes) -> Result<()> {
        let object = CodeObject::parse(bytes)?;
        check_layout(&object)?;
        if object.sections().len() != self.sections.len() {
            refuse!("it has the wrong number of sections");
        }
        if stray_segments(&object) > self.stray_segments {
            refuse!("a segment's offset and address disagree");
        }
        for (section, (address, contents)) in object.sections().zip(&self.sections) {
            let found = bytes.slice(section.offset, section.file_size());
            let is_same = section.file_size() == contents.len()
                && (contents.len() == 0 || found.is_some_and(|found| contents.equals(&found)));
            if section.address != *address || !is_same {
                refuse!("{section} has the wrong address or contents");
            }
        }
        Ok(())
    }
}
