//! Section headers.

use gcnkit_object::{Section, elf};
use gcnkit_output::Text;
use object::LittleEndian as LE;
use object::read::elf::{FileHeader, SectionHeader};

use super::file::{File, Symbols, records};
use super::layout::Row;
use super::names::{self, SECTION_FLAG_WORDS, SECTION_FLAGS, SECTION_TYPES};
use super::options::Options;
use super::tree::Tree;
use super::{relocations, symbols};

const OS_FLAGS: u64 = 0x0ff0_0000;
const PROCESSOR_FLAGS: u64 = 0xf000_0000;

const KEY: &str = "Key to Flags:
  W (write), A (alloc), X (execute), M (merge), S (strings), I (info),
  L (link order), O (extra OS processing required), G (group), T (TLS),
  C (compressed), x (unknown), o (OS specific), E (exclude),
  R (retain), p (processor specific)
";

/// Writes the title, and says whether there is a table to follow.
fn title(file: &File, out: &mut Vec<u8>) -> bool {
    if file.sections.is_empty() {
        out.text("\nThere are no sections in this file.\n");
        return false;
    }
    out.text("There are ").decimal(file.sections.len());
    out.text(" section headers, starting at offset 0x").hex(file.object.header().e_shoff(LE), 0);
    out.text(":\n\nSection Headers:\n");
    true
}

pub fn gnu(file: &File, out: &mut Vec<u8>) {
    if !title(file, out) {
        return;
    }
    out.text("  [Nr] Name              Type            Address          Off    Size   ES Flg Lk Inf Al\n");
    let mut letters = Vec::new();
    for section in &file.sections {
        let mut row = Row::new(out);
        row.at(2).text("[").decimal_right(section.index, 2).text("]");
        row.at(7).text(section.name);
        write_type(row.at(25), section.kind.0);
        row.at(41).hex(section.address, 16);
        row.at(58).hex(section.offset, 6);
        row.at(65).hex(section.size, 6);
        row.at(72).hex(section.entry_size, 2);
        row.at(75).right(flag_letters(&mut letters, section.flags.0), 3);
        row.at(79).decimal_right(section.link, 2);
        row.at(82).decimal_right(section.info, 3);
        row.at(86).decimal_right(section.align, 2).push(b'\n');
    }
    out.text(KEY);
}

fn write_type(out: &mut Vec<u8>, kind: u32) {
    match (names::gnu(SECTION_TYPES, kind), u64::from(kind)) {
        (Some(name), _) => out.text(name),
        (_, kind @ 0x8000_0000..) => out.text("LOUSER+0x").upper_hex(kind - 0x8000_0000, 0),
        (_, kind @ 0x7000_0000..) => out.text("LOPROC+0x").upper_hex(kind - 0x7000_0000, 0),
        (_, kind @ 0x6000_0000..) => out.text("LOOS+0x").upper_hex(kind - 0x6000_0000, 0),
        (_, kind) => out.text("0x").upper_hex(kind, 0).text(": <unknown>"),
    };
}

fn flag_letters(letters: &mut Vec<u8>, mut flags: u64) -> &[u8] {
    letters.clear();
    while flags != 0 {
        let lowest = 1 << flags.trailing_zeros();
        // One letter stands for all the unnamed flags of a range, and those above them in it.
        let (letter, covered) = match names::gnu(SECTION_FLAGS, lowest) {
            Some(letter) => (letter, lowest),
            None if lowest & OS_FLAGS != 0 => ("o", OS_FLAGS),
            None if lowest & PROCESSOR_FLAGS != 0 => ("p", PROCESSOR_FLAGS),
            None => ("x", lowest),
        };
        letters.text(letter);
        flags &= !covered;
    }
    if letters.contains(&b'x') {
        letters.retain(|&letter| letter != b'x');
        letters.push(b'x');
    }
    letters
}

/// `--section-details`.
pub fn details(file: &File, out: &mut Vec<u8>) {
    if !title(file, out) {
        return;
    }
    out.text("  [Nr] Name\n       Type            Address          Off    Size   ES   Lk Inf Al\n");
    out.text("       Flags\n");
    for section in &file.sections {
        out.text("  [").decimal_right(section.index, 2).text("] ").text(section.name).push(b'\n');
        let mut row = Row::new(out);
        write_type(row.at(7), section.kind.0);
        row.at(23).hex(section.address, 16);
        row.at(40).hex(section.offset, 6);
        row.at(47).hex(section.size, 6);
        row.at(54).hex(section.entry_size, 2);
        row.at(59).decimal(section.link);
        row.at(63).decimal(section.info);
        row.at(66).decimal(section.align);
        out.text("\n       [").hex(section.flags.0, 16).text("]: ");
        out.text(flag_words(section.flags.0).join(", ")).push(b'\n');
        if section.has(elf::SHF_COMPRESSED) {
            write_compression(file, section, out.spaces(7));
        }
    }
}

fn flag_words(flags: u64) -> Vec<String> {
    let named = SECTION_FLAG_WORDS.iter().filter(|(bit, _)| flags & bit != 0);
    let rest = named.clone().fold(flags, |rest, (bit, _)| rest & !bit);
    let ranges =
        [("OS", OS_FLAGS), ("PROC", PROCESSOR_FLAGS), ("UNKNOWN", !(OS_FLAGS | PROCESSOR_FLAGS))];
    let unnamed = ranges.iter().filter(|(_, mask)| rest & mask != 0);
    let unnamed = unnamed.map(|(range, mask)| format!("{range} ({:016x})", rest & mask));
    named.map(|(_, word)| word.to_string()).chain(unnamed).collect()
}

fn write_compression(file: &File, section: &Section, out: &mut Vec<u8>) {
    let Some(header) = records::<elf::CompressionHeader64<LE>>(file.data(section)).first() else {
        file.warn(format_args!("{section} is too short for a compression header"));
        out.text("[<corrupt>]\n");
        return;
    };
    match header.ch_type.get(LE) {
        elf::ELFCOMPRESS_ZLIB => out.text("ZLIB"),
        elf::ELFCOMPRESS_ZSTD => out.text("ZSTD"),
        other => out.text("[<unknown>: 0x").hex(other.0.into(), 0).text("]"),
    };
    out.text(", ").hex(header.ch_size.get(LE), 16);
    out.text(", ").decimal(header.ch_addralign.get(LE)).push(b'\n');
}

pub fn llvm(file: &File, options: &Options, tree: &mut Tree) {
    let table = if options.section_symbols { file.static_symbols() } else { Symbols::default() };
    let mut by_section: Vec<_> = table.table.iter().collect();
    by_section.sort_by_key(|symbol| symbol.section);
    tree.list("Sections", |tree| {
        for section in &file.sections {
            tree.record("Section", |tree| {
                llvm_header(file, section, tree);
                if options.section_relocations {
                    tree.list("Relocations", |tree| {
                        relocations::llvm_entries(file, section, options.expand_relocations, tree);
                    });
                }
                if options.section_symbols {
                    let index = Some(section.index);
                    let rest = &by_section[by_section.partition_point(|s| s.section < index)..];
                    let own = rest.iter().take_while(|symbol| symbol.section == index).copied();
                    symbols::llvm_list(file, "Symbols", &table, own, tree);
                }
                if options.section_data && section.kind != elf::SHT_NOBITS {
                    tree.bytes("SectionData", file.data(section));
                }
            });
        }
    });
}

/// A section's `sh_name`.
pub fn name_offset(file: &File, section: &Section) -> u32 {
    let headers = file.object.header().section_headers(LE, file.object.data());
    headers.ok().and_then(|headers| headers.get(section.index)).map_or(0, |raw| raw.sh_name(LE))
}

fn llvm_header(file: &File, section: &Section, tree: &mut Tree) {
    let (kind, flags) = (section.kind.0, section.flags.0);
    tree.number("Index", section.index as u64);
    tree.indexed("Name", section.name, name_offset(file, section));
    tree.named("Type", names::llvm(SECTION_TYPES, kind).or(Some("Unknown")), kind);
    tree.flags("Flags", flags, names::llvm_flags(SECTION_FLAGS, flags));
    tree.hex("Address", section.address);
    tree.hex("Offset", section.offset);
    tree.number("Size", section.size);
    tree.number("Link", section.link);
    tree.number("Info", section.info);
    tree.number("AddressAlignment", section.align);
    tree.number("EntrySize", section.entry_size);
}
