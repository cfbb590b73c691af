//! `--file-headers`, `--private-headers`, `--section-headers` and `--full-contents`.

use std::borrow::Cow;
use std::io::{self, Write};

use gcnkit_object::{Section, elf};
use gcnkit_output::{Text, ordered};
use object::LittleEndian as LE;
use object::read::elf::{FileHeader, ProgramHeader};

use super::options::Options;
use crate::readelf::{File, hex_words, printable, segment_holds, segment_type_name};

/// A section, and the name that it is shown under.
pub struct Listed<'a> {
    pub name: Cow<'a, [u8]>,
    pub header: Section<'a>,
}

/// The sections of `file`. With no section headers, each executable segment stands for one.
pub fn sections<'a>(file: &File<'a>) -> Vec<Listed<'a>> {
    if !file.sections.is_empty() {
        return file
            .sections
            .iter()
            .map(|&header| Listed { name: header.name.into(), header })
            .collect();
    }
    let is_code = |(_, segment): &(_, &elf::ProgramHeader64<LE>)| {
        segment.p_type(LE) == elf::PT_LOAD && segment.p_flags(LE).contains(elf::PF_X)
    };
    let code = file.object.segments().iter().enumerate().filter(is_code);
    let describe = |(index, (number, segment)): (_, (_, &elf::ProgramHeader64<LE>))| Listed {
        name: format!("PT_LOAD#{number}").into_bytes().into(),
        header: Section {
            index,
            flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR,
            address: segment.p_vaddr(LE),
            offset: segment.p_offset(LE),
            size: segment.p_filesz(LE),
            name: b"",
            kind: elf::SHT_PROGBITS,
            link: 0,
            info: 0,
            align: segment.p_align(LE),
            entry_size: 0,
        },
    };
    code.enumerate().map(describe).collect()
}

pub fn file_header(file: &File, out: &mut Vec<u8>) {
    out.text("architecture: ").text(file.architecture());
    out.text("\nstart address: 0x").hex(file.object.header().e_entry(LE), 16).push(b'\n');
}

pub fn private_headers(file: &File, out: &mut Vec<u8>) {
    out.text("\nProgram Header:\n");
    for segment in file.object.segments() {
        let name = segment_type_name(segment.p_type(LE).0).filter(|&name| name != "NULL");
        out.right(name.unwrap_or("UNKNOWN").trim_start_matches("GNU_"), 8);
        out.text(" off    0x").hex(segment.p_offset(LE), 16);
        out.text(" vaddr 0x").hex(segment.p_vaddr(LE), 16);
        out.text(" paddr 0x").hex(segment.p_paddr(LE), 16);
        out.text(" align 2**").decimal(segment.p_align(LE).trailing_zeros());
        out.text("\n         filesz 0x").hex(segment.p_filesz(LE), 16);
        out.text(" memsz 0x").hex(segment.p_memsz(LE), 16).text(" flags ");
        for (flag, letter) in [(elf::PF_R, b'r'), (elf::PF_W, b'w'), (elf::PF_X, b'x')] {
            out.push(if segment.p_flags(LE).contains(flag) { letter } else { b'-' });
        }
        out.push(b'\n');
    }
    out.text("\nDynamic Section:\n");
    let width = file.dynamic.name_width() + 1;
    for entry in file.dynamic.entries().filter(|entry| entry.tag != elf::DT_NULL.0) {
        out.text("  ").left(&*entry.name, width);
        match entry.is_string() {
            true => out.text(file.dynamic.string(entry.value)),
            false => out.text("0x").hex(entry.value, 16),
        }
        .push(b'\n');
    }
    versions(file, out);
}

fn versions(file: &File, out: &mut Vec<u8>) {
    let (definitions, dependencies) = (&file.versions.definitions, &file.versions.dependencies);
    let width = definitions.len().to_string().len();
    out.text(if definitions.is_empty() { "" } else { "\nVersion definitions:\n" });
    for (number, version) in (1..).zip(definitions) {
        out.decimal_right(number, width).text(" 0x").hex(version.flags.into(), 2);
        out.text(" 0x").hex(version.hash.into(), 8).text(" ").text(version.name).push(b'\n');
        version.parents.iter().for_each(|parent| out.spaces(width + 17).text(parent.1).push(b'\n'));
    }
    out.text(if dependencies.is_empty() { "" } else { "\nVersion References:\n" });
    for dependency in dependencies {
        out.text("  required from ").text(dependency.file).text(":\n");
        for version in &dependency.versions {
            let (hash, flags, index) = (version.hash, version.flags, version.index);
            out.format(format_args!("    {hash:#010x} {flags:#04x} {index:02} "));
            out.text(version.name).push(b'\n');
        }
    }
}

/// Where a section is loaded, if its segment's physical address isn't its virtual one.
fn load_address(file: &File, section: &Section) -> u64 {
    let mut loaded = file.object.segments().iter().filter(|s| s.p_type(LE) == elf::PT_LOAD);
    let segment = loaded.find(|s| section.has(elf::SHF_ALLOC) && segment_holds(s, section));
    let shift = segment.map_or(0, |segment| segment.p_paddr(LE).wrapping_sub(segment.p_vaddr(LE)));
    section.address.wrapping_add(shift)
}

pub fn section_headers(file: &File, sections: &[Listed], options: &Options, out: &mut Vec<u8>) {
    let shown = || sections.iter().filter(|section| options.selects(&section.name));
    let width = shown().map(|section| section.name.len()).fold(13, usize::max);
    let has_lma = options.show_lma
        || shown().any(|section| load_address(file, &section.header) != section.header.address);
    out.text("\nSections:\nIdx ").left("Name", width).text(" Size     VMA              ");
    out.text(if has_lma { "LMA              Type\n" } else { "Type\n" });
    for Listed { name, header } in shown() {
        out.decimal_right(header.index, 3).text(" ").left(name, width).text(" ");
        out.hex(header.size, 8).text(" ").hex(header.address, 16).push(b' ');
        if has_lma {
            out.hex(load_address(file, header), 16).push(b' ');
        }
        let (is_code, is_bss) = (header.has(elf::SHF_EXECINSTR), is_bss(header));
        let kinds = [
            ("TEXT", is_code),
            ("DATA", !is_code && header.has(elf::SHF_ALLOC) && header.kind != elf::SHT_NOBITS),
            ("BSS", is_bss),
            ("DEBUG", name.starts_with(b".debug") || name.starts_with(b".zdebug")),
        ];
        let kinds: Vec<_> = kinds.iter().filter(|kind| kind.1).map(|kind| kind.0).collect();
        out.text(kinds.join(", ")).push(b'\n');
    }
}

fn is_bss(section: &Section) -> bool {
    section.kind == elf::SHT_NOBITS && (section.has(elf::SHF_ALLOC) || section.has(elf::SHF_WRITE))
}

pub fn contents(
    file: &File,
    sections: &[Listed],
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    const JOB_BYTES: usize = 128 << 10;
    for Listed { name, header } in sections.iter().filter(|s| options.selects(&s.name)) {
        if header.size == 0 || header.kind == elf::SHT_NULL {
            continue;
        }
        let mut title = Vec::new();
        title.text("Contents of section ").text(name).text(":\n");
        if is_bss(header) {
            title.text("<skipping contents of bss section at [").hex(header.address, 4).text(", ");
            title.hex(header.address.wrapping_add(header.size), 4).text(")>\n");
        }
        out.write_all(&title)?;
        let jobs = file.data(header).chunks(JOB_BYTES).enumerate();
        ordered::write(out, jobs, |(number, bytes), text| {
            for (offset, row) in (number * JOB_BYTES..).step_by(16).zip(bytes.chunks(16)) {
                text.text(" ").hex(header.address.wrapping_add(offset as u64), 4).push(b' ');
                hex_words(text, row, false);
                printable(text.text("  "), row).push(b'\n');
            }
        })?;
    }
    Ok(())
}
