//! SYCL wrapped images: bare images end to end in a section, each described by a record elsewhere.
//!
//! Only the records know where an image ends and what it is for. Stripped files have no symbols to
//! find them by, so this looks for a pair of pointers into the section with a record's header
//! before it.

use std::collections::HashMap;

use object::{
    BinaryFormat, File, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationKind,
    RelocationTarget, Section, SectionKind,
};

use super::{Entries, first_word};
use crate::Error;
use crate::region::{Region, c_string, little_endian};
use crate::stream::Stream;
use crate::walk::Node;

/// Each record version, and the offset of its pointers to the image's start and end.
const IMAGE_FIELDS: [(u64, u64); 3] = [(1, 48), (2, 48), (3, 32)];
/// The offload kinds of Intel's compilers and of clang.
const SYCL_KINDS: [u8; 2] = [4, 8];
const FORMAT_COMPRESSED: u8 = 4;
const TARGET_FIELD: u64 = 8;
const MAX_TARGET_SIZE: usize = 256;

/// A host file as it would be in memory. An object's sections lie at their file offsets.
struct Memory<'a> {
    /// The address and the bytes of each data section, by address.
    sections: Vec<(u64, &'a [u8])>,
    /// The pointers that relocations fill in.
    relocated: HashMap<u64, u64>,
}

fn address_of(file: &File<'_>, section: &Section<'_, '_>) -> u64 {
    match section.file_range() {
        Some((offset, _)) if file.kind() == ObjectKind::Relocatable => offset,
        _ => section.address(),
    }
}

impl<'a> Memory<'a> {
    fn new(file: &File<'a>, images: &Section<'_, '_>) -> Self {
        let mut memory = Self { sections: Vec::new(), relocated: HashMap::new() };
        let is_data = |section: &Section<'_, '_>| {
            use SectionKind::*;
            matches!(section.kind(), Data | ReadOnlyData | ReadOnlyDataWithRel | ReadOnlyString)
        };
        let data_sections = || {
            file.sections().filter(|section| is_data(section) && section.index() != images.index())
        };
        memory.sections =
            data_sections().filter_map(|s| Some((address_of(file, &s), s.data().ok()?))).collect();
        memory.sections.sort_by_key(|&(address, _)| address);
        if file.kind() == ObjectKind::Relocatable {
            for section in data_sections() {
                memory.apply_static_relocations(file, &section);
            }
        } else if file.format() == BinaryFormat::Elf {
            let relative =
                file.dynamic_relocations().into_iter().flatten().filter(|(_, relocation)| {
                    relocation.target() == RelocationTarget::Absolute
                        && !relocation.has_implicit_addend()
                });
            memory
                .relocated
                .extend(relative.map(|(slot, relocation)| (slot, relocation.addend() as u64)));
        }
        memory
    }

    fn apply_static_relocations(&mut self, file: &File<'a>, section: &Section<'a, '_>) {
        for (offset, relocation) in section.relocations() {
            let slot = address_of(file, section).wrapping_add(offset);
            let value = || {
                let RelocationTarget::Symbol(index) = relocation.target() else { return None };
                let symbol = file.symbol_by_index(index).ok()?;
                let home = file.section_by_index(symbol.section_index()?).ok()?;
                let implicit =
                    if relocation.has_implicit_addend() { self.pointer(slot)? } else { 0 };
                let address = address_of(file, &home)
                    .wrapping_add(symbol.address().wrapping_sub(home.address()));
                Some(address.wrapping_add(implicit).wrapping_add_signed(relocation.addend()))
            };
            if let Some(value) = value().filter(|_| relocation.kind() == RelocationKind::Absolute) {
                self.relocated.insert(slot, value);
            }
        }
    }

    fn bytes_at(&self, address: u64) -> Option<&'a [u8]> {
        let after = self.sections.partition_point(|&(start, _)| start <= address);
        let (start, bytes) = self.sections.get(after.checked_sub(1)?)?;
        bytes.get(usize::try_from(address - start).ok()?..)
    }

    fn pointer(&self, slot: u64) -> Option<u64> {
        self.relocated
            .get(&slot)
            .copied()
            .or_else(|| Some(little_endian(self.bytes_at(slot)?.first_chunk::<8>()?)))
    }

    /// Every slot that points into `range`.
    fn pointers_into(&self, range: &std::ops::Range<u64>) -> Vec<u64> {
        let stored = self.sections.iter().flat_map(|&(start, bytes)| {
            let words = bytes.as_chunks::<8>().0.iter().enumerate();
            words.map(move |(index, word)| {
                (start.wrapping_add(8 * index as u64), u64::from_le_bytes(*word))
            })
        });
        let relocated = self.relocated.iter().map(|(&slot, &value)| (slot, value));
        stored
            .chain(relocated)
            .filter(|(_, value)| range.contains(value))
            .map(|(slot, _)| slot)
            .collect()
    }

    /// The record whose pointer to its image is at `slot`, if there is one.
    fn record(&self, slot: u64) -> Option<Record> {
        IMAGE_FIELDS.iter().find_map(|&(version, field)| {
            let address = slot.checked_sub(field)?;
            let [header @ .., kind, format] = self.bytes_at(address)?.first_chunk::<4>()?;
            if little_endian(header) != version || !SYCL_KINDS.contains(kind) {
                return None;
            }
            let triple = self.bytes_at(self.pointer(address + TARGET_FIELD)?)?;
            Some(Record {
                start: self.pointer(slot)?,
                end: self.pointer(slot.checked_add(8)?)?,
                target: first_word(&c_string(&triple[..triple.len().min(MAX_TARGET_SIZE)]))
                    .to_owned(),
                is_compressed: *format == FORMAT_COMPRESSED,
            })
        })
    }
}

struct Record {
    start: u64,
    end: u64,
    target: String,
    is_compressed: bool,
}

pub(super) fn read(
    file: &File<'_>,
    section: &Section<'_, '_>,
    contents: &Region,
    out: &mut Vec<Node>,
) -> Result<(), Error> {
    let memory = Memory::new(file, section);
    let base = address_of(file, section);
    let range = base..base.saturating_add(contents.len());
    let slots = memory.pointers_into(&range);
    let mut records: Vec<_> = slots
        .into_iter()
        .filter_map(|slot| memory.record(slot))
        .filter(|record| range.contains(&record.start))
        .collect();
    records.sort_by_key(|record| record.start);
    records.dedup_by_key(|record| record.start);
    if records.is_empty() && contents.bytes.iter().any(|&byte| byte != 0) {
        return Err(contents
            .malformed("the offloading section", "it holds no offload binary and no SYCL image"));
    }
    for Record { start, end, target, is_compressed } in records {
        let mut entries = Entries::new(&contents.place, out);
        let image = contents.part("the SYCL image", start - base, end.wrapping_sub(start));
        if is_compressed {
            entries.add_image(image.and_then(
                |frame| match zstd::zstd_safe::get_frame_content_size(&frame.bytes) {
                    Ok(Some(size)) => Ok(Stream::frame_as_image(frame, target, size)),
                    _ => {
                        Err(frame.malformed(
                            "the compressed SYCL image",
                            "it is no zstd frame with a size",
                        ))
                    }
                },
            ));
        } else {
            entries.add_image(image.map(|image| image.into_image(target)));
        }
    }
    Ok(())
}
