//! Which sections the source holds: code and data, but not what a linker makes or debug information.

use gcnkit_object::{CodeObject, Error, elf};
use object::read::elf::{Dyn, ProgramHeader};
use object::{LittleEndian as LE, U32};
use rustc_hash::FxHashMap;

/// What a linker makes.
const LEFT_OUT: [&str; 3] = [".got", ".got.plt", ".relro_padding"];

/// Frame information goes stale once an instruction moves. But it lies between the constants and
/// the code, whose bytes depend on their distance, so in a linked object zeros take its place.
const BLANKED: [(&str, &str); 2] =
    [(".eh_frame", ".was.eh_frame"), (".eh_frame_hdr", ".was.eh_frame_hdr")];

pub struct Section<'a> {
    pub header: gcnkit_object::Section<'a>,
    /// Empty in a section like `.bss`.
    pub data: &'a [u8],
    /// The signature of its COMDAT group.
    pub group: Option<&'a [u8]>,
    /// Whether an earlier section has the same name and group.
    pub is_repeat: bool,
    /// Whether it is written as zeros.
    pub is_blank: bool,
}

impl Section<'_> {
    pub fn is_code(&self) -> bool {
        self.header.has(elf::SHF_EXECINSTR) && self.header.kind != elf::SHT_NOBITS
    }

    pub fn is_loaded(&self) -> bool {
        self.header.has(elf::SHF_ALLOC)
    }

    /// Its alignment, as a power of two that an assembler accepts.
    pub fn align(&self) -> u64 {
        1 << self.header.align.max(1).trailing_zeros().min(16)
    }
}

fn is_kept(object: &CodeObject, header: &gcnkit_object::Section) -> bool {
    let is_content = matches!(
        header.kind,
        elf::SHT_PROGBITS | elf::SHT_NOBITS | elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY
    );
    let is_wanted = match header.has(elf::SHF_ALLOC) {
        true if header.name.starts_with(b".eh_frame") => !object.is_relocatable(),
        true => !LEFT_OUT.iter().any(|name| name.as_bytes() == header.name),
        false => header.name.starts_with(b".AMDGPU.") && header.size > 0,
    };
    is_content && is_wanted
}

pub fn read<'a>(object: &CodeObject<'a>) -> Result<Vec<Section<'a>>, Error> {
    let headers = match object.sections().len() {
        0 => from_segments(object),
        _ => object.sections().filter(|header| is_kept(object, header)).collect(),
    };
    let (groups, mut seen) = (groups(object)?, rustc_hash::FxHashSet::default());
    let describe = |mut header: gcnkit_object::Section<'a>| {
        // What a linker has merged must not be merged, and so moved, again.
        if !object.is_relocatable() || header.entry_size == 0 {
            header.flags.remove(elf::SHF_MERGE | elf::SHF_STRINGS);
        }
        let blanked = BLANKED.iter().find(|names| names.0.as_bytes() == header.name);
        header.name = blanked.map_or(header.name, |names| names.1.as_bytes());
        let is_blank = blanked.is_some() || header.kind == elf::SHT_NOBITS;
        let group = groups.get(&header.index).copied();
        let is_repeat = !seen.insert((header.name, group));
        Ok(Section { header, data: object.section_data(&header)?, group, is_repeat, is_blank })
    };
    headers.into_iter().map(describe).collect()
}

/// The signature of the group of each section that is in one.
fn groups<'a>(object: &CodeObject<'a>) -> Result<FxHashMap<usize, &'a [u8]>, Error> {
    let (mut signatures, symbols) = (FxHashMap::default(), object.symbols()?);
    for group in object.sections().filter(|section| section.kind == elf::SHT_GROUP) {
        let missing = || Error::malformed(group, group.offset, "its signature is no symbol");
        let symbol = symbols.get(group.info as usize).ok_or_else(missing)?;
        let signature = match symbol.section {
            Some(index) if symbol.name.is_empty() => object.section(index)?.name,
            _ => symbol.name,
        };
        let words: &[U32<LE>] =
            object::pod::slice_from_all_bytes(object.section_data(&group)?).unwrap_or_default();
        signatures.extend(words.iter().skip(1).map(|member| (member.get(LE) as usize, signature)));
    }
    Ok(signatures)
}

/// A value of the dynamic table.
pub fn dynamic_entry(object: &CodeObject, tag: elf::DynamicTag) -> Option<u64> {
    let entries = object.segments().iter().find_map(|s| s.dynamic(LE, object.data()).ok()?)?;
    entries.iter().find(|entry| entry.d_tag(LE) == tag).map(|entry| entry.d_val(LE))
}

/// A header for bytes that have none.
pub fn made_up(name: &'static str, kind: elf::SectionType) -> gcnkit_object::Section<'static> {
    gcnkit_object::Section {
        index: 0,
        name: name.as_bytes(),
        kind,
        flags: elf::SHF_ALLOC,
        address: 0,
        offset: 0,
        size: 0,
        link: 0,
        info: 0,
        align: 1,
        entry_size: 0,
    }
}

/// The sections of an object with no section headers, as linkers lay them out in its segments.
fn from_segments(object: &CodeObject) -> Vec<gcnkit_object::Section<'static>> {
    let end_of =
        |start, size| dynamic_entry(object, start)?.checked_add(dynamic_entry(object, size)?);
    // Constants follow the dynamic linker's tables in the first segment.
    let tables_end =
        end_of(elf::DT_STRTAB, elf::DT_STRSZ).max(end_of(elf::DT_RELA, elf::DT_RELASZ));
    let constants = tables_end.and_then(|end| end.checked_next_multiple_of(64)).unwrap_or(0);
    let of_type = |kind| object.segments().iter().filter(move |s| s.p_type(LE) == kind);
    let dynamic = of_type(elf::PT_DYNAMIC).next().map(|segment| segment.p_vaddr(LE));
    let mut sections = Vec::new();
    for segment in of_type(elf::PT_LOAD) {
        let start = segment.p_vaddr(LE);
        let [file_end, end] =
            [segment.p_filesz(LE), segment.p_memsz(LE)].map(|size| start.saturating_add(size));
        let mut add = |name, kind, flags: elf::SectionFlags, range: std::ops::Range<u64>| {
            sections.extend((!range.is_empty()).then(|| gcnkit_object::Section {
                flags: elf::SHF_ALLOC | flags,
                address: range.start,
                offset: segment.p_offset(LE).saturating_add(range.start - start),
                size: range.end - range.start,
                align: 1 << range.start.trailing_zeros().min(if flags.0 == 0 { 6 } else { 8 }),
                ..made_up(name, kind)
            }));
        };
        if segment.p_flags(LE).contains(elf::PF_X) {
            add(".text", elf::SHT_PROGBITS, elf::SHF_EXECINSTR, start..file_end);
        } else if !segment.p_flags(LE).contains(elf::PF_W) {
            add(".rodata", elf::SHT_PROGBITS, elf::SectionFlags(0), constants.max(start)..file_end);
        } else if let Some(dynamic) = dynamic.filter(|dynamic| (start..end).contains(dynamic)) {
            add(".data.rel.ro", elf::SHT_PROGBITS, elf::SHF_WRITE, start..dynamic);
        } else {
            add(".data", elf::SHT_PROGBITS, elf::SHF_WRITE, start..file_end);
            add(".bss", elf::SHT_NOBITS, elf::SHF_WRITE, file_end..end);
        }
    }
    sections
}
