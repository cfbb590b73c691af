//! Relocations, from sections or through the dynamic table.

use gcnkit_object::{Relocation, Section, Symbol, elf};
use gcnkit_output::Text;
use object::LittleEndian as LE;

use super::file::{File, Symbols};
use super::layout::Row;
use super::tree::Tree;

/// Packed forms, which no AMDGPU loader reads.
const PACKED_TYPES: [u32; 4] = [19, 0x4000_0014, 0x6000_0001, 0x6000_0002];

/// Appends the name of a relocation's type; an unknown type shows its number.
#[inline]
pub fn write_type<'o>(out: &'o mut Vec<u8>, relocation: &Relocation) -> &'o mut Vec<u8> {
    match relocation.kind() {
        Some(kind) => out.text(kind.name),
        None => out.text("Unknown(").decimal(relocation.number).text(")"),
    }
}

impl<'a> File<'a> {
    /// The `SHT_REL` and `SHT_RELA` sections.
    pub fn relocation_tables(&self) -> impl Iterator<Item = &Section<'a>> {
        for section in self.sections.iter().filter(|s| PACKED_TYPES.contains(&s.kind.0)) {
            self.warn(format_args!("{section}: packed relocations are not supported"));
        }
        self.sections.iter().filter(|section| section.is_relocation_table())
    }

    /// The relocation tables that the dynamic table points to, as sections named by their tags.
    pub fn dynamic_relocation_tables(&self) -> Vec<Section<'a>> {
        let plt_has_addends = self.dynamic.get(elf::DT_PLTREL) == Some(elf::DT_RELA.0 as u64);
        let plt_kind = if plt_has_addends { elf::SHT_RELA } else { elf::SHT_REL };
        let tables = [
            ("RELA", elf::DT_RELA, elf::DT_RELASZ, elf::SHT_RELA),
            ("REL", elf::DT_REL, elf::DT_RELSZ, elf::SHT_REL),
            ("PLT", elf::DT_JMPREL, elf::DT_PLTRELSZ, plt_kind),
        ];
        let describe = |(name, start, size, kind): (&'static str, _, _, _)| {
            Some(Section {
                index: 0,
                name: name.as_bytes(),
                kind,
                flags: elf::SHF_ALLOC,
                address: self.dynamic.get(start)?,
                offset: self.object.offset_of(self.pointed_to(start)?),
                size: self.dynamic.get(size).filter(|&size| size > 0)?,
                link: 0,
                info: 0,
                align: 8,
                entry_size: 0,
            })
        };
        tables.into_iter().filter_map(describe).collect()
    }

    /// Calls `visit` on each entry of `table` whose symbol exists, or that has none.
    #[inline]
    pub fn each_relocation(
        &self,
        table: &Section,
        symbols: &Symbols<'a>,
        mut visit: impl FnMut(Relocation, Option<Symbol<'a>>),
    ) {
        let Some(entries) = self.or_warn(self.object.relocations(table)) else { return };
        entries.enumerate().for_each(|(number, entry)| match entry.symbol {
            0 => visit(entry, None),
            index => match symbols.table.get(index) {
                None => self.warn(format_args!(
                    "relocation {number} of {table} refers to symbol {index}, which doesn't exist"
                )),
                symbol => visit(entry, symbol),
            },
        });
    }

    #[inline]
    fn write_target(&self, out: &mut Vec<u8>, symbols: &Symbols, symbol: &Symbol<'a>) {
        let start = out.len();
        self.write_name(out, symbols, symbol);
        if out.len() == start {
            out.text("<null>");
        }
    }
}

/// Finds the symbols that relocation sections link to, which are nearly always the same ones.
#[derive(Default)]
pub struct LinkedSymbols<'a>(u32, Symbols<'a>);

impl<'a> LinkedSymbols<'a> {
    pub fn of(&mut self, file: &File<'a>, table: &Section) -> &Symbols<'a> {
        if self.0 != table.link {
            *self = Self(table.link, file.symbols_in(table.link as usize));
        }
        &self.1
    }
}

pub fn gnu(file: &File, out: &mut Vec<u8>) {
    let (start, mut linked) = (out.len(), LinkedSymbols::default());
    for table in file.relocation_tables() {
        let entry_size = match table.kind {
            elf::SHT_REL => size_of::<elf::Rel64<LE>>(),
            _ => size_of::<elf::Rela64<LE>>(),
        };
        out.text("\nRelocation section '").text(table.name).text("' at offset 0x");
        out.hex(table.offset, 0).text(" contains ").decimal(table.size / entry_size as u64);
        gnu_entries(file, table, linked.of(file, table), out.text(" entries:\n"));
    }
    if out.len() == start {
        out.text("\nThere are no relocations in this file.\n");
    }
}

pub fn gnu_dynamic(file: &File, out: &mut Vec<u8>) {
    let symbols = Symbols { versioned: false, ..file.dynamic_symbols() };
    for table in file.dynamic_relocation_tables() {
        out.text("\n'").text(table.name).text("' relocation section at offset 0x");
        out.hex(table.offset, 0).text(" contains ").decimal(table.size).text(" bytes:\n");
        gnu_entries(file, &table, &symbols, out);
    }
}

fn gnu_entries<'a>(file: &File<'a>, table: &Section, symbols: &Symbols<'a>, out: &mut Vec<u8>) {
    out.text("    Offset             Info             Type               Symbol's Value");
    out.text("  Symbol's Name").text(if table.kind == elf::SHT_REL { "\n" } else { " + Addend\n" });
    file.each_relocation(table, symbols, |entry, symbol| {
        let mut row = Row::new(out);
        let info = (entry.symbol as u64) << 32 | u64::from(entry.number);
        write_type(row.at(0).hex(entry.offset, 16).text("  ").hex(info, 16).text(" "), &entry);
        let value = row.at(58);
        if let Some(symbol) = &symbol {
            file.write_target(value.hex(symbol.value, 16).text(" "), symbols, symbol);
        } else {
            row.at(69);
        }
        match entry.addend {
            None => &mut *out,
            Some(addend) if symbol.is_none() => out.hex(addend as u64, 0),
            Some(addend @ 0..) => out.text(" + ").hex(addend as u64, 0),
            Some(addend) => out.text(" - ").hex(addend.unsigned_abs(), 0),
        }
        .push(b'\n');
    });
}

pub fn llvm(file: &File, expand: bool, tree: &mut Tree) {
    let mut linked = LinkedSymbols::default();
    tree.list("Relocations", |tree| {
        for table in file.relocation_tables() {
            let symbols = linked.of(file, table);
            let entries = |tree: &mut Tree| llvm_table(file, table, symbols, expand, tree);
            if tree.is_json() {
                tree.record("", |tree| {
                    tree.number("SectionIndex", table.index as u64);
                    tree.list("Relocs", entries);
                });
            } else {
                let name = String::from_utf8_lossy(table.name);
                tree.record(&format!("Section ({}) {name}", table.index), entries);
            }
        }
    });
}

pub fn llvm_dynamic(file: &File, expand: bool, tree: &mut Tree) {
    let symbols = Symbols { versioned: false, ..file.dynamic_symbols() };
    let entries = |tree: &mut Tree| {
        for table in file.dynamic_relocation_tables() {
            llvm_table(file, &table, &symbols, expand, tree);
        }
    };
    match tree.is_json() {
        true => tree.list("DynamicRelocations", entries),
        false => tree.record("Dynamic Relocations", entries),
    }
}

/// The entries of `section`, if it holds relocations.
pub fn llvm_entries(file: &File, section: &Section, expand: bool, tree: &mut Tree) {
    if section.is_relocation_table() {
        llvm_table(file, section, &file.symbols_in(section.link as usize), expand, tree);
    }
}

fn llvm_table<'a>(
    file: &File<'a>,
    table: &Section,
    symbols: &Symbols<'a>,
    expand: bool,
    tree: &mut Tree,
) {
    let write_target = |out: &mut Vec<u8>, symbol: Option<Symbol<'a>>| match symbol {
        Some(symbol) => file.write_target(out, symbols, &symbol),
        None => out.push(b'-'),
    };
    file.each_relocation(table, symbols, |entry, symbol| {
        if !expand && !tree.is_json() {
            return tree.line(|out| {
                write_type(out.text("0x").upper_hex(entry.offset, 0).text(" "), &entry).push(b' ');
                write_target(out, symbol);
                entry.addend.map(|addend| out.text(" 0x").upper_hex(addend as u64, 0));
            });
        }
        let mut name = Vec::new();
        write_target(&mut name, symbol);
        tree.record("Relocation", |tree| {
            tree.hex("Offset", entry.offset);
            let kind = entry.kind().map_or("Unknown", |kind| kind.name);
            tree.indexed("Type", kind.as_bytes(), entry.number);
            tree.indexed("Symbol", &name, entry.symbol as u64);
            if let Some(addend) = entry.addend {
                tree.hex("Addend", addend as u64);
            }
        });
    });
}
