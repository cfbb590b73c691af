//! `--syms` and `--dynamic-syms`.

use gcnkit_object::{STT_AMDGPU_HSA_KERNEL, Symbol, elf};
use gcnkit_output::Text;

use super::options::Options;
use crate::readelf::{File, Symbols};

const VISIBILITIES: [&str; 4] = ["", " .internal", " .hidden", " .protected"];

pub fn static_table(file: &File, options: &Options, out: &mut Vec<u8>) {
    out.text("\nSYMBOL TABLE:\n");
    table(file, &file.static_symbols(), options, out);
}

pub fn dynamic_table(file: &File, options: &Options, out: &mut Vec<u8>) {
    out.text("\nDYNAMIC SYMBOL TABLE:\n");
    // As in LLVM, they aren't looked for in a file with no section headers.
    if !file.sections.is_empty() {
        table(file, &file.dynamic_symbols(), options, out);
    }
}

/// A symbol's address. In a relocatable object its value counts from its section's address.
pub fn address(file: &File, symbol: &Symbol) -> u64 {
    let section = symbol.section.filter(|_| file.object.is_relocatable());
    let section = section.and_then(|index| file.sections.get(index));
    symbol.value.wrapping_add(section.map_or(0, |section| section.address))
}

fn table<'a>(file: &File<'a>, symbols: &Symbols<'a>, options: &Options, out: &mut Vec<u8>) {
    for symbol in symbols.table.iter().skip(1) {
        // A common symbol's value is its alignment, which is shown in the size's column.
        let (address, size) = match symbol.shndx {
            elf::SHN_COMMON => (symbol.size, symbol.value),
            _ => (address(file, &symbol), symbol.size),
        };
        if !(options.start_address..=options.stop_address).contains(&address) {
            continue;
        }
        out.hex(address, 16).text(" ").text(letters(&symbol, symbols.versioned)).push(b' ');
        out.text(match (symbol.shndx, symbol.section) {
            (elf::SHN_ABS, _) => b"*ABS*",
            (elf::SHN_COMMON, _) => b"*COM*",
            (_, Some(index)) => file.section_name(index),
            _ => b"*UND*",
        });
        out.text("\t").hex(size, 16);
        if symbols.versioned && !file.versions.of_symbols.is_empty() {
            let version = match file.versions.of(&symbol) {
                Some((name, true)) => [b" ", name].concat(),
                Some((name, false)) => [b"(", name, b")"].concat(),
                None => Vec::new(),
            };
            out.text(" ").left(version, 12);
        }
        let other = symbols.other(&symbol);
        match VISIBILITIES.get(usize::from(other)) {
            Some(visibility) => out.text(visibility),
            None => out.text(" 0x").hex(other.into(), 2),
        };
        gcnkit_disasm::write_name(out.text(" "), file.plain_name(&symbol), file.demangle);
        out.push(b'\n');
    }
}

fn letters(symbol: &Symbol, is_dynamic: bool) -> [u8; 7] {
    let is_defined = symbol.section.is_some() || symbol.shndx == elf::SHN_ABS;
    let scope = match symbol.binding {
        elf::STB_GNU_UNIQUE => b'u',
        elf::STB_LOCAL if is_defined => b'l',
        binding if is_defined && binding != elf::STB_WEAK => b'g',
        _ => b' ',
    };
    let purpose = match symbol.kind {
        _ if is_dynamic => b'D',
        elf::STT_SECTION | elf::STT_FILE => b'd',
        _ => b' ',
    };
    let kind = match symbol.kind {
        elf::STT_FILE => b'f',
        elf::STT_FUNC => b'F',
        elf::STT_OBJECT | elf::STT_COMMON => b'O',
        _ => b' ',
    };
    let mark = |letter, is_set| if is_set { letter } else { b' ' };
    let weak = mark(b'w', symbol.binding == elf::STB_WEAK);
    [scope, weak, b' ', b' ', mark(b'i', symbol.kind == STT_AMDGPU_HSA_KERNEL), purpose, kind]
}
