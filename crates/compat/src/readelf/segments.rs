//! Program headers, and which sections each segment holds.

use gcnkit_object::{Section, elf};
use gcnkit_output::Text;
use object::LittleEndian as LE;
use object::read::elf::{FileHeader, ProgramHeader};

use super::file::File;
use super::layout::Row;
use super::names::{self, FILE_TYPES, Name, SEGMENT_FLAGS, SEGMENT_TYPES};
use super::tree::Tree;

type Segment = elf::ProgramHeader64<LE>;

pub fn type_name(kind: u32) -> Option<&'static str> {
    names::gnu(SEGMENT_TYPES, kind)
}

pub fn gnu(file: &File, out: &mut Vec<u8>) {
    let (header, segments) = (file.object.header(), file.object.segments());
    if segments.is_empty() {
        out.text("\nThere are no program headers in this file.\n");
        return;
    }
    let kind = header.e_type(LE).0;
    match names::gnu(FILE_TYPES, kind) {
        Some(name) => out.text("\nElf file type is ").text(name),
        None => out.text("\nElf file type is ").hex(kind.into(), 0),
    };
    out.text("\nEntry point 0x").hex(header.e_entry(LE), 0);
    out.text("\nThere are ").decimal(segments.len());
    out.text(" program headers, starting at offset ").decimal(header.e_phoff(LE));
    out.text("\n\nProgram Headers:\n  Type           Offset   VirtAddr           PhysAddr");
    out.text("           FileSiz  MemSiz   Flg Align\n");
    segments.iter().for_each(|segment| gnu_row(file, segment, out));
}

fn gnu_row(file: &File, segment: &Segment, out: &mut Vec<u8>) {
    let mut row = Row::new(out);
    let kind = segment.p_type(LE).0;
    match type_name(kind) {
        Some(name) => row.at(2).text(name),
        None => row.at(2).text("<unknown>: 0x").hex(kind.into(), 0),
    };
    row.at(17).text("0x").hex(segment.p_offset(LE), 6);
    row.at(26).text("0x").hex(segment.p_vaddr(LE), 16);
    row.at(45).text("0x").hex(segment.p_paddr(LE), 16);
    row.at(64).text("0x").hex(segment.p_filesz(LE), 6);
    row.at(73).text("0x").hex(segment.p_memsz(LE), 6);
    let letters = row.at(82);
    for &Name(bit, letter, _) in SEGMENT_FLAGS {
        letters.text(if u64::from(segment.p_flags(LE).0) & bit != 0 { letter } else { " " });
    }
    row.at(86).text("0x").hex(segment.p_align(LE), 0).push(b'\n');
    if let Some(Some(path)) = file.or_warn(segment.interpreter(LE, file.object.data())) {
        out.text("      [Requesting program interpreter: ").text(path).text("]\n");
    }
}

/// `--section-mapping`.
pub fn mapping(file: &File, out: &mut Vec<u8>) {
    out.text("\n Section to Segment mapping:\n  Segment Sections...\n");
    let mut unmapped: Vec<_> = file.sections.iter().map(|s| s.kind != elf::SHT_NULL).collect();
    for (index, segment) in file.object.segments().iter().enumerate() {
        out.format(format_args!("   {index:02}     "));
        for section in file.sections.iter().filter(|section| holds(segment, section)) {
            unmapped[section.index] = false;
            out.text(section.name).push(b' ');
        }
        out.push(b'\n');
    }
    if unmapped.contains(&true) {
        out.text("   None   ");
        for section in file.sections.iter().filter(|section| unmapped[section.index]) {
            out.text(section.name).push(b' ');
        }
        out.push(b'\n');
    }
}

/// Whether `section` lies in `segment`, both in the file and in memory.
pub fn holds(segment: &Segment, section: &Section) -> bool {
    let kind = segment.p_type(LE);
    let kinds_agree = match (section.has(elf::SHF_TLS), section.kind) {
        (_, elf::SHT_NULL) => false,
        (true, elf::SHT_NOBITS) => kind == elf::PT_TLS,
        (true, _) => matches!(kind, elf::PT_TLS | elf::PT_LOAD | elf::PT_GNU_RELRO),
        (false, _) => kind != elf::PT_TLS,
    };
    // An empty section isn't in a segment that ends at it, nor in a dynamic one that starts there.
    let least_gap = u64::from(section.size == 0 && kind == elf::PT_DYNAMIC);
    let within = |start: u64, base, length| {
        let gap = start.checked_sub(base).filter(|&gap| gap >= least_gap);
        gap.and_then(|gap| gap.checked_add(section.size.max(1))).is_some_and(|end| end <= length)
    };
    kinds_agree
        && (section.kind == elf::SHT_NOBITS
            || within(section.offset, segment.p_offset(LE), segment.p_filesz(LE)))
        && (!section.has(elf::SHF_ALLOC)
            || within(section.address, segment.p_vaddr(LE), segment.p_memsz(LE)))
}

pub fn llvm(file: &File, tree: &mut Tree) {
    tree.list("ProgramHeaders", |tree| {
        for segment in file.object.segments() {
            let (kind, flags) = (segment.p_type(LE).0, segment.p_flags(LE).0.into());
            tree.record("ProgramHeader", |tree| {
                tree.named("Type", names::llvm(SEGMENT_TYPES, kind).or(Some("Unknown")), kind);
                tree.hex("Offset", segment.p_offset(LE));
                tree.hex("VirtualAddress", segment.p_vaddr(LE));
                tree.hex("PhysicalAddress", segment.p_paddr(LE));
                tree.number("FileSize", segment.p_filesz(LE));
                tree.number("MemSize", segment.p_memsz(LE));
                tree.flags("Flags", flags, names::llvm_flags(SEGMENT_FLAGS, flags));
                tree.number("Alignment", segment.p_align(LE));
            });
        }
    });
}
