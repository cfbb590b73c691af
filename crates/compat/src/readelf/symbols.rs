//! Symbol tables.

use gcnkit_object::{Symbol, elf};
use gcnkit_output::Text;
use object::LittleEndian as LE;

use super::file::{File, Symbols};
use super::layout::Row;
use super::names::{
    self, Name, RESERVED_SECTIONS, SPECIAL_SECTIONS, SYMBOL_BINDINGS, SYMBOL_TYPES, VISIBILITIES,
};
use super::options::Options;
use super::tree::Tree;

const VISIBILITY_BITS: u8 = 3;

impl Symbols<'_> {
    /// A symbol's whole `st_other`.
    pub fn other(&self, symbol: &Symbol) -> u8 {
        self.raw.get(symbol.index).map_or(0, |raw| raw.st_other.0)
    }
}

pub fn gnu(file: &File, options: &Options, out: &mut Vec<u8>) {
    let name = |kind| file.sections_of(kind).next().map(|section| section.name);
    gnu_table(file, name(elf::SHT_DYNSYM), &file.dynamic_symbols(), options, out);
    if options.symbols {
        gnu_table(file, name(elf::SHT_SYMTAB), &file.static_symbols(), options, out);
    }
}

fn gnu_table(
    file: &File,
    name: Option<&[u8]>,
    symbols: &Symbols,
    options: &Options,
    out: &mut Vec<u8>,
) {
    match name {
        _ if symbols.table.is_empty() => return,
        Some(name) => out.text("\nSymbol table '").text(name).text("'"),
        None => out.text("\nSymbol table for image"),
    };
    out.text(" contains ").decimal(symbols.table.len()).text(" entries:\n");
    let has_other = symbols.raw.iter().any(|raw| raw.st_other.0 & !VISIBILITY_BITS != 0);
    let extra = options.extra_symbol_info;
    let section_column = if has_other { 69 } else { 56 };
    let name_column = if extra { 69 } else { section_column + 4 };
    let (visibility, rest) = match extra {
        true => ("Vis+Other", "Ndx(SecName) Name [+ Version Info]\n"),
        false => ("Vis", "Ndx Name\n"),
    };
    out.text("   Num:    Value          Size Type    Bind   ");
    out.left(visibility, section_column - 46).text(rest);
    for symbol in symbols.table.iter() {
        let mut row = Row::new(out);
        row.at(0).decimal_right(symbol.index, 6).push(b':');
        gnu_attributes(&symbol, symbols.other(&symbol), 8, &mut row);
        let place = write_section(row.at(section_column), &symbol);
        if let Some(section) = symbol.section.filter(|_| extra).and_then(|i| file.sections.get(i)) {
            place.text(" (").text(section.name).text(")");
        }
        file.write_name(row.at(name_column), symbols, &symbol);
        out.push(b'\n');
    }
}

/// The value, size, type, binding and visibility, from `column` on.
#[inline]
pub fn gnu_attributes(symbol: &Symbol, other: u8, column: usize, row: &mut Row) {
    let write = |out: &mut Vec<u8>, table, value: u8| match names::gnu(table, value) {
        Some(name) => _ = out.text(name),
        None => _ = out.hex(value.into(), 0),
    };
    row.at(column).hex(symbol.value, 16);
    row.at(column + 17).decimal_right(symbol.size, 5);
    write(row.at(column + 23), SYMBOL_TYPES, symbol.kind.0);
    write(row.at(column + 31), SYMBOL_BINDINGS, symbol.binding.0);
    let out = row.at(column + 38).text(VISIBILITIES[usize::from(other & VISIBILITY_BITS)].1);
    if other & !VISIBILITY_BITS != 0 {
        out.text(" [<other: 0x").hex(other.into(), 0).text(">]");
    }
}

#[inline]
pub fn write_section<'o>(out: &'o mut Vec<u8>, symbol: &Symbol) -> &'o mut Vec<u8> {
    let index = symbol.shndx.0;
    match (symbol.section, names::gnu(SPECIAL_SECTIONS, index)) {
        (Some(section), _) => out.decimal_right(section, 3),
        (_, Some(name)) => out.text(name),
        _ => out.text(reserved_range(index).1).text("[0x").hex(index.into(), 4).text("]"),
    }
}

fn reserved_range(index: u16) -> &'static Name {
    &RESERVED_SECTIONS[RESERVED_SECTIONS.partition_point(|range| range.0 < index.into())]
}

pub fn llvm(file: &File, options: &Options, tree: &mut Tree) {
    if options.symbols {
        let symbols = file.static_symbols();
        llvm_list(file, "Symbols", &symbols, symbols.table.iter(), tree);
    }
    if options.dynamic_symbols {
        let symbols = file.dynamic_symbols();
        llvm_list(file, "DynamicSymbols", &symbols, symbols.table.iter(), tree);
    }
}

pub fn llvm_list<'a>(
    file: &File<'a>,
    label: &str,
    symbols: &Symbols<'a>,
    listed: impl Iterator<Item = Symbol<'a>>,
    tree: &mut Tree,
) {
    let mut name = Vec::new();
    tree.list(label, |tree| {
        for symbol in listed {
            name.clear();
            file.write_name(&mut name, symbols, &symbol);
            let name_offset = symbols.raw.get(symbol.index).map_or(0, |raw| raw.st_name.get(LE));
            tree.record("Symbol", |tree| {
                tree.indexed("Name", &name, name_offset);
                llvm_attributes(file, &symbol, symbols.other(&symbol), tree);
            });
        }
    });
}

fn llvm_attributes(file: &File, symbol: &Symbol, other: u8, tree: &mut Tree) {
    tree.hex("Value", symbol.value);
    tree.number("Size", symbol.size);
    tree.named("Binding", names::llvm(SYMBOL_BINDINGS, symbol.binding.0), symbol.binding.0);
    tree.named("Type", names::llvm(SYMBOL_TYPES, symbol.kind.0), symbol.kind.0);
    if other == 0 && !tree.is_json() {
        tree.number("Other", other);
    } else {
        let Name(bits, _, name) = VISIBILITIES[usize::from(other & VISIBILITY_BITS)];
        tree.flags("Other", other.into(), (bits != 0).then_some((name, bits)));
    }
    let index = symbol.shndx.0;
    match (symbol.section, names::llvm(SPECIAL_SECTIONS, index)) {
        (Some(index), _) => tree.named("Section", Some(file.section_name(index)), index as u64),
        (_, name) => tree.named("Section", name.or(Some(reserved_range(index).2)), index),
    }
}
