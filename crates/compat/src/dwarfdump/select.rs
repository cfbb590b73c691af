//! Finding entries: `--name`, `--find` and `--lookup`; and `--show-sources`.

use super::options::Pattern;
use super::printer::{Plan, Printer};
use gcnkit_debuginfo::info::{Die, Dwarf, Unit};
use gcnkit_debuginfo::line::LineProgram;
use gcnkit_debuginfo::name_index::NameIndex;
use gcnkit_debuginfo::{Result, SectionId};
use gcnkit_output::Text;
use std::collections::BTreeSet;
use std::path::Path;

const ENTRIES_PER_JOB: usize = 8192;

/// The entries whose name or linkage name matches.
pub fn by_name<'a>(plan: &mut Plan<'a, '_>, dwarf: &'a Dwarf<'a>, pattern: &'a Pattern) {
    for unit in dwarf.units() {
        plan.each(unit.entries(), ENTRIES_PER_JOB, move |printer, entry| {
            let matches = |name: Option<&[u8]>| name.is_some_and(|name| pattern.matches(name));
            if matches(entry.name()) || matches(entry.linkage_name()) {
                printer.selected(entry);
            }
            Ok(())
        });
        plan.note(unit.error().cloned().map_or(Ok(()), Err));
    }
    dwarf.errors().iter().for_each(|error| plan.add(|_| Err(error.clone())));
}

impl<'a> Printer<'a> {
    /// The entries that `.debug_names` lists under one of `names`.
    pub fn find(&mut self, dwarf: &'a Dwarf<'a>, names: &[String]) -> Result<()> {
        let mut places = BTreeSet::new();
        for extent in dwarf.sections().reader(SectionId::Names)?.contributions() {
            let index = NameIndex::read(extent?)?;
            for (position, &string) in index.strings.iter().enumerate() {
                let listed = dwarf.string_at(SectionId::Str, string)?;
                if names.iter().any(|name| name.as_bytes() == listed) {
                    places.extend(
                        index.entries(position)?.iter().filter_map(|entry| index.place(entry)),
                    );
                }
            }
        }
        for unit in dwarf.units().filter(|unit| unit.section().id == SectionId::Info) {
            let start = unit.header().offset;
            let offsets = places.range((start, 0)..=(start, u64::MAX));
            offsets
                .filter_map(|place| unit.entry_at(place.1))
                .for_each(|entry| self.selected(entry));
        }
        Ok(())
    }

    /// The unit, function, block and line at `address`. Returns whether any unit covers it.
    pub fn lookup(&mut self, dwarf: &'a Dwarf<'a>, address: u64, path: &Path) -> bool {
        let Some(unit) = dwarf.unit_at(address) else { return false };
        if !self.with_split_unit(unit, path, |printer, split| printer.describe(split, address)) {
            self.describe(unit, address);
        }
        true
    }

    fn describe(&mut self, unit: Unit<'a>, address: u64) {
        self.unit_header(unit);
        unit.root().into_iter().for_each(|root| self.entry(root, 0));
        let scopes = unit.scopes_at(address);
        let is_block = |scope: &Die| scope.tag() == gimli::DW_TAG_lexical_block;
        let function = scopes.iter().rposition(|scope| !is_block(scope));
        for (&scope, indent) in scopes[function.unwrap_or(scopes.len())..].iter().zip([2, 4]) {
            let indent = self.parents(scope, indent);
            self.entry(scope, indent);
        }
        let Some(program) = unit.line_program().and_then(|program| self.note(program)) else {
            return;
        };
        let Some(row) = program.row_at(address) else { return };
        let file_name = |index| program.text(&program.file(index)?.name);
        self.out.text("Line info: ");
        if let Some(name) = file_name(row.file) {
            self.out.text("file '").text(name).text("', ");
        }
        self.out.text("line ").decimal(row.line).text(", column ").decimal(row.column).text(", ");
        let declared = |name| scopes[function?].holder_of(name)?.unsigned(name);
        if let Some(name) = declared(gimli::DW_AT_decl_file).and_then(file_name) {
            self.out.text("start file '").text(name).text("', ");
        }
        self.out
            .text("start line ")
            .decimal(declared(gimli::DW_AT_decl_line).unwrap_or(0))
            .text("\n");
    }

    /// The source files of all units, sorted.
    pub fn sources(&mut self, dwarf: &'a Dwarf<'a>) -> Result<()> {
        let mut paths = BTreeSet::new();
        for program in LineProgram::all(dwarf, SectionId::Line)? {
            if let Some(program) = self.note(program) {
                paths.extend(
                    (0..=program.files.len() as u64).filter_map(|index| program.path(index)),
                );
            }
        }
        paths.iter().for_each(|path| _ = self.out.text(path).text("\n"));
        Ok(())
    }
}
