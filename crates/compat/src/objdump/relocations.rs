//! `--reloc` and `--dynamic-reloc`.

use std::collections::BTreeMap;

use gcnkit_object::{Relocation, Section, elf};
use gcnkit_output::Text;

use super::options::Options;
use crate::readelf::{File, LinkedSymbols, Symbols, write_relocation_type};

const TITLES: &str = "OFFSET           TYPE                     VALUE\n";

/// A relocation, with the name of its symbol.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub entry: Relocation,
    symbol: &'a [u8],
}

impl Named<'_> {
    /// Appends the symbol and the addend.
    pub fn write_value(&self, out: &mut Vec<u8>, demangle: bool) {
        gcnkit_disasm::write_name(out, self.symbol, demangle);
        if let Some(addend) = self.entry.addend.filter(|&addend| addend != 0) {
            out.text(if addend < 0 { "-0x" } else { "+0x" }).hex(addend.unsigned_abs(), 0);
        }
        out.push(b'\n');
    }

    fn write_row(&self, out: &mut Vec<u8>, demangle: bool) {
        let column = out.hex(self.entry.offset, 16).text(" ").len() + 24;
        let length = write_relocation_type(out, &self.entry).len();
        self.write_value(out.spaces(column.saturating_sub(length) + 1), demangle);
    }
}

/// Calls `visit` on each entry of `table`.
pub fn each<'a>(
    file: &File<'a>,
    table: &Section,
    symbols: &Symbols<'a>,
    mut visit: impl FnMut(Named<'a>),
) {
    file.each_relocation(table, symbols, |entry, symbol| {
        visit(Named { entry, symbol: symbol.map_or(b"*ABS*", |symbol| file.plain_name(&symbol)) });
    });
}

/// The tables that aren't the dynamic linker's, by the index of the section that they apply to.
pub fn static_tables<'f>(file: &'f File) -> BTreeMap<usize, Vec<&'f Section<'f>>> {
    let mut tables = BTreeMap::<_, Vec<_>>::new();
    for table in file.relocation_tables().filter(|t| !t.has(elf::SHF_ALLOC) && t.size > 0) {
        tables.entry(table.info as usize).or_default().push(table);
    }
    tables
}

pub fn static_records(file: &File, options: &Options, out: &mut Vec<u8>) {
    let (mut linked, mut groups) = (LinkedSymbols::default(), Vec::from_iter(static_tables(file)));
    groups.sort_by_key(|(_, tables)| tables[0].index);
    for (target, mut tables) in groups {
        tables.retain(|table| options.selects(table.name));
        if !tables.is_empty() {
            out.text("\nRELOCATION RECORDS FOR [").text(file.section_name(target));
            out.text("]:\n").text(TITLES);
        }
        for table in tables {
            each(file, table, linked.of(file, table), |relocation| {
                if (options.start_address..=options.stop_address).contains(&relocation.entry.offset)
                {
                    relocation.write_row(out, file.demangle);
                }
            });
        }
    }
}

/// Fails if the file has no dynamic table.
pub fn dynamic_records(file: &File, out: &mut Vec<u8>) -> Result<(), &'static str> {
    file.dynamic.entries().next().ok_or("not a dynamic object")?;
    let (tables, symbols) = (file.dynamic_relocation_tables(), file.dynamic_symbols());
    if !tables.is_empty() {
        out.text("\nDYNAMIC RELOCATION RECORDS\n").text(TITLES);
    }
    for table in tables {
        each(file, &table, &symbols, |relocation| relocation.write_row(out, file.demangle));
    }
    Ok(())
}
