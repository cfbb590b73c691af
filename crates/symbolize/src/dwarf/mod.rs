//! Indexes over DWARF, each built when it is first needed.

mod lines;
mod scopes;
mod variables;

use std::sync::OnceLock;

use gcnkit_debuginfo::AddressRange;
use gcnkit_debuginfo::info::{Die, Dwarf, Unit};
use rustc_hash::FxHashMap;

use crate::faults::Faults;
use crate::intervals::IntervalMap;
use crate::{Address, Line, Location, SourceFile};

/// Finds the split unit that belongs to a skeleton. It is called once for each.
pub type SplitUnits<'a> = Box<dyn Fn(Unit<'a>) -> Option<Unit<'a>> + Send + Sync + 'a>;

pub(crate) struct DwarfIndex<'a> {
    pub split_units: Option<SplitUnits<'a>>,
    is_relocatable: bool,
    units: Vec<UnitIndex<'a>>,
    /// Counts units from the last, so that the first wins where they overlap.
    by_address: OnceLock<IntervalMap>,
    /// The unit and entry of each global variable, by address.
    globals: OnceLock<FxHashMap<u128, (usize, Die<'a>)>>,
    pub faults: Faults,
}

struct UnitIndex<'a> {
    unit: Unit<'a>,
    /// The unit that holds the entries, which for a skeleton is another.
    full: OnceLock<Unit<'a>>,
    files: OnceLock<Vec<Option<SourceFile<'a>>>>,
    lines: OnceLock<lines::LineTable>,
    functions: OnceLock<scopes::Functions<'a>>,
}

impl<'a> DwarfIndex<'a> {
    pub fn new(dwarf: &'a Dwarf<'a>, is_relocatable: bool) -> Self {
        let units = dwarf
            .units()
            .filter(|unit| unit.header().described_type.is_none() && !unit.section().id.is_split());
        let index = |unit| {
            let (full, files, lines, functions) = Default::default();
            UnitIndex { unit, full, files, lines, functions }
        };
        Self {
            split_units: None,
            is_relocatable,
            units: units.map(index).collect(),
            by_address: OnceLock::new(),
            globals: OnceLock::new(),
            faults: Faults::new(dwarf.errors().to_vec()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    /// A linker leaves the code that it discards at address 0, where it could hide what was kept.
    fn is_kept(&self, range: &AddressRange) -> bool {
        self.is_relocatable || range.start != 0
    }

    fn unit_at(&self, address: Address) -> Option<&UnitIndex<'a>> {
        let map = self.by_address.get_or_init(|| {
            IntervalMap::new(self.units.iter().rev().enumerate().flat_map(|(number, index)| {
                let mut ranges = self.faults.note(index.unit.top_ranges()).unwrap_or_default();
                if ranges.is_empty() {
                    ranges.extend(self.line_table(index).ranges());
                }
                ranges
                    .into_iter()
                    .filter(|range| self.is_kept(range))
                    .map(move |range| (range, number))
            }))
        });
        self.units.iter().nth_back(map.get(address)?)
    }

    /// The unit that holds the entries of `index`.
    fn full_unit(&self, index: &UnitIndex<'a>) -> Unit<'a> {
        *index.full.get_or_init(|| {
            let split = self.split_units.as_ref().filter(|_| index.unit.dwo_name().is_some());
            let unit = split.and_then(|find| find(index.unit)).unwrap_or(index.unit);
            unit.error().into_iter().for_each(|error| self.faults.report(error.clone()));
            unit
        })
    }

    pub fn line(&self, address: Address, skip_line_zero: bool) -> Option<Line<'_>> {
        self.line_in(self.unit_at(address)?, address, skip_line_zero)
    }

    /// Where an entry is declared. Its origin may be in another unit, with other file numbers.
    fn declaration_of<'s>(&'s self, index: &'s UnitIndex<'a>, entry: Die<'a>) -> Location<'s> {
        self.resolve_declaration(self.read_declaration(index, entry))
    }

    fn read_declaration(&self, index: &UnitIndex<'a>, entry: Die<'a>) -> Declaration {
        let number = |name| {
            entry.holder_of(name).and_then(|holder| Some((holder.unit(), holder.unsigned(name)?)))
        };
        let file = number(gimli::DW_AT_decl_file).and_then(|(unit, file)| {
            let unit = if unit.section().id.is_split() { index.unit } else { unit };
            let position = self
                .units
                .binary_search_by_key(&unit.header().offset, |index| index.unit.header().offset);
            Some((position.ok()?, file))
        });
        Declaration {
            file,
            line: number(gimli::DW_AT_decl_line).map_or(0, |(_, line)| line as u32),
        }
    }

    fn resolve_declaration(&self, declaration: Declaration) -> Location<'_> {
        let file = declaration.file.and_then(|(unit, file)| self.file(&self.units[unit], file));
        Location { file, line: declaration.line, ..Location::default() }
    }
}

/// A declaration, with its file as the positions of a unit and of a file in that.
#[derive(Clone, Copy)]
struct Declaration {
    file: Option<(usize, u64)>,
    line: u32,
}
