//! Checks the tables around the units: abbreviations, lines, string offsets and names.

use super::{Fault, Finding};
use crate::info::{Abbreviations, Dwarf, Unit};
use crate::line::LineProgram;
use crate::name_index::NameIndex;
use crate::{Contribution, Error, Problem, Result, SectionId, Sections};
use rustc_hash::{FxHashMap, FxHashSet};

/// The faults in `.debug_abbrev` and its `.dwo` form.
pub fn abbreviations<'a>(sections: &Sections) -> Vec<Finding<'a>> {
    let mut findings = Vec::new();
    for id in [SectionId::Abbrev, SectionId::AbbrevDwo] {
        let read =
            sections.reader(id).and_then(|mut reader| {
                while !reader.is_empty() {
                    for abbreviation in Abbreviations::read(&mut reader)?.declared() {
                        let mut seen = FxHashSet::default();
                        let repeated =
                            abbreviation.attributes.iter().find(|spec| !seen.insert(spec.name));
                        findings.extend(repeated.map(|spec| {
                            Fault::RepeatedAttribute(abbreviation.code, spec.name).into()
                        }));
                    }
                }
                Ok(())
            });
        findings.extend(read.err().map(Finding::from));
    }
    findings
}

/// The first fault of each line program.
pub fn lines<'a>(dwarf: &'a Dwarf<'a>) -> Vec<Finding<'a>> {
    match LineProgram::all(dwarf, SectionId::Line) {
        Ok(programs) => programs
            .filter_map(|program| program.and_then(line_program).err())
            .map(Finding::from)
            .collect(),
        Err(error) => vec![error.into()],
    }
}

fn line_program(program: LineProgram) -> Result<()> {
    let at = |offset, problem| Err(Error::new(program.section().name(), offset, problem));
    let is_lost = |index| index != 0 && program.directory(index).is_none();
    if let Some(file) = program.files.iter().find(|file| is_lost(file.directory)) {
        return at(file.name.offset, Problem::Invalid("directory index", file.directory));
    }
    let mut last_address = None;
    for step in program.steps() {
        let step = step?;
        let Some(row) = step.row else { continue };
        if !row.ends_sequence && program.file(row.file).is_none() {
            return at(step.offset, Problem::Invalid("file index", row.file));
        }
        if last_address > Some(row.address) {
            return at(step.offset, Problem::Malformed("the address decreases within a sequence"));
        }
        last_address = Some(row.address).filter(|_| !row.ends_sequence);
    }
    last_address.map_or(Ok(()), |_| {
        at(program.extent.offset, Problem::Malformed("the last sequence has no end"))
    })
}

/// The first fault of each table in `.debug_str_offsets` and its `.dwo` form.
pub fn string_offsets<'a>(dwarf: &Dwarf) -> Vec<Finding<'a>> {
    let mut errors = Vec::new();
    for (id, strings) in
        [(SectionId::StrOffsets, SectionId::Str), (SectionId::StrOffsetsDwo, SectionId::StrDwo)]
    {
        let check = |table: Result<Contribution>| {
            let (Contribution { mut body, format, .. }, text) =
                (table?, dwarf.sections().reader(strings)?.rest());
            while !body.is_empty() {
                let (place, offset) = (body, body.word(format)?);
                // It may point into another string: linkers merge those that end alike.
                if offset >= text.len() as u64 {
                    return Err(place.error(Problem::Invalid("string offset", offset)));
                }
            }
            Ok(())
        };
        errors.extend(
            dwarf
                .string_offset_tables(id)
                .into_iter()
                .filter_map(|table| check(table.map(|t| t.0)).err()),
        );
    }
    errors.into_iter().map(Finding::from).collect()
}

/// The first fault of each index in `.debug_names`.
pub fn names<'a>(dwarf: &'a Dwarf<'a>) -> Vec<Finding<'a>> {
    let in_info = dwarf.units().filter(|unit| unit.section().id == SectionId::Info);
    // Type units of a relocatable object all start at 0, each in a section of its own.
    let mut units: FxHashMap<u64, Vec<Unit>> = FxHashMap::default();
    in_info.for_each(|unit| units.entry(unit.header().offset).or_default().push(unit));
    let check = |extent: Result<_>| name_index(dwarf, &units, &NameIndex::read(extent?)?);
    match dwarf.sections().reader(SectionId::Names) {
        Ok(reader) => reader
            .contributions()
            .filter_map(|extent| check(extent).err())
            .map(Finding::from)
            .collect(),
        Err(error) => vec![error.into()],
    }
}

fn name_index(dwarf: &Dwarf, units: &FxHashMap<u64, Vec<Unit>>, index: &NameIndex) -> Result<()> {
    for (position, &string) in index.strings.iter().enumerate() {
        dwarf.string_at(SectionId::Str, string)?;
        for entry in index.entries(position)? {
            let Some((unit, offset)) = index.place(&entry) else { continue };
            let holds = |unit: &Unit| {
                unit.dwo_name().is_some()
                    || unit.entry_at(offset).is_some_and(|die| die.tag() == entry.abbreviation.tag)
            };
            if !units.get(&unit).is_some_and(|units| units.iter().any(holds)) {
                return Err(Error::new(
                    SectionId::Names.name(),
                    entry.offset,
                    Problem::Invalid("entry reference", offset),
                ));
            }
        }
    }
    Ok(())
}
