//! `--unwind`: `.eh_frame` and its index, which look the same in every style of text.

use gcnkit_debuginfo::cfi::{Cie, Entry, Fde, FrameTable, Instructions};
use gcnkit_debuginfo::{Error, SectionId, Sections};
use gcnkit_object::elf;
use gcnkit_output::Text;
use object::read::elf::ProgramHeader;
use object::{I32, LittleEndian as LE};

use super::file::{File, records};
use crate::dwarfdump::write_frame_program;

/// The version and the encodings of `.eh_frame_hdr` that every linker writes.
const INDEX_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

pub fn write(file: &File, out: &mut Vec<u8>) {
    for segment in file.object.segments().iter().filter(|s| s.p_type(LE) == elf::PT_GNU_EH_FRAME) {
        let unknown = "the frame index is cut short or has an unknown encoding";
        file.or_warn(index(file, segment, out).ok_or(unknown));
    }
    if let Some(section) = file.object.section_by_name(".eh_frame") {
        out.text(".eh_frame section at offset 0x").hex(section.offset, 0);
        out.text(" address 0x").hex(section.address, 0).text(":\n");
        file.or_warn(entries(&Sections::new(&file.object), section.address, out));
    }
}

fn index(file: &File, segment: &elf::ProgramHeader64<LE>, out: &mut Vec<u8>) -> Option<()> {
    let bytes = segment.data(LE, file.object.data()).ok()?.strip_prefix(&INDEX_HEADER)?;
    let ([frames, count], table) = records::<I32<LE>>(bytes).split_first_chunk()?;
    let (address, (offset, size)) = (segment.p_vaddr(LE), segment.file_range(LE));
    let target = |field: &I32<LE>| address.wrapping_add_signed(field.get(LE).into());
    let section = file.sections.iter().find(|section| section.address == address);
    out.format(format_args!(
        "EHFrameHeader {{\n  Address: {address:#x}\n  Offset: {offset:#x}\n  Size: {size:#x}\n"
    ));
    out.text("  Corresponding Section: ").text(section.map_or(&[][..], |section| section.name));
    out.text("\n  Header {\n    version: 1\n    eh_frame_ptr_enc: 0x1b\n    fde_count_enc: 0x3\n");
    out.text("    table_enc: 0x3b\n    eh_frame_ptr: 0x").hex(target(frames).wrapping_add(4), 0);
    out.text("\n    fde_count: ").decimal(count.get(LE)).push(b'\n');
    for (number, [start, entry]) in (0..count.get(LE)).zip(table.as_chunks().0) {
        out.text("    entry ").decimal(number).text(" {\n      initial_location: 0x");
        out.hex(target(start), 0).text("\n      address: 0x").hex(target(entry), 0);
        out.text("\n    }\n");
    }
    out.text("  }\n}\n");
    Some(())
}

fn entries(sections: &Sections, address: u64, out: &mut Vec<u8>) -> Result<(), Error> {
    let place = |offset: u64| address.wrapping_add(offset);
    let cie_header = |out: &mut Vec<u8>, offset, length: u64, cie: Option<&Cie>| {
        out.text("  [0x").hex(place(offset), 0).text("] CIE length=").decimal(length);
        out.text("\n    version: ").decimal(cie.map_or(0, |cie| cie.version));
        out.text("\n    augmentation: ").text(cie.map_or(&[][..], |cie| cie.augmentation));
        out.text("\n    code_alignment_factor: ").decimal(cie.map_or(0, |cie| cie.code_alignment));
        out.text("\n    data_alignment_factor: ").decimal(cie.map_or(0, |cie| cie.data_alignment));
        out.text("\n    return_address_register: ");
        out.decimal(cie.map_or(0, |cie| cie.return_column.0)).text("\n\n    Program:\n");
    };
    for entry in FrameTable::new(sections.get(SectionId::EhFrame)?).entries() {
        match entry? {
            // LLVM shows the end mark as an empty CIE.
            Entry::Terminator(offset) => {
                cie_header(out, offset, 0, None);
                out.push(b'\n');
                break;
            }
            Entry::Cie(cie) => {
                cie_header(out, cie.extent.offset, cie.extent.length, Some(&cie));
                program(sections, cie.instructions(), None, out)?;
            }
            Entry::Fde(fde @ Fde { extent, cie, start, size, .. }) => {
                out.text("  [0x").hex(place(extent.offset), 0).text("] FDE length=");
                out.decimal(extent.length).text(" cie=[0x").hex(place(cie.extent.offset), 0);
                out.text("]\n    initial_location: 0x").hex(start.value, 0);
                out.text("\n    address_range: 0x").hex(size, 0);
                out.text(" (end : 0x").hex(fde.end(), 0).text(")\n\n    Program:\n");
                program(sections, fde.instructions(), Some(start.value), out)?;
            }
        }
    }
    Ok(())
}

fn program(
    sections: &Sections,
    instructions: Instructions,
    start: Option<u64>,
    out: &mut Vec<u8>,
) -> Result<(), Error> {
    let mut text = Vec::new();
    let result = write_frame_program(&mut text, sections, instructions, start);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        out.spaces(if line == b"\n" { 0 } else { 4 }).text(line);
    }
    result
}
