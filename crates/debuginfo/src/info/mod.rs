//! Units and their entries.
//!
//! A dump and a verifier must show how things are encoded and go on past what is broken, which
//! gimli hides and refuses. So this reader keeps forms, offsets and relocation targets.

mod abbrev;
mod die;
mod form;
mod header;
mod package;
mod tree;
mod unit;

pub use abbrev::{Abbreviation, Abbreviations, AttributeSpec};
pub use die::{Attributes, Die};
pub use form::{Attribute, Value};
pub use header::UnitHeader;
pub use package::{PackageIndex, PackageRow};
pub use tree::MAX_DEPTH;
pub use unit::Unit;

use crate::{Contribution, Error, Result, SectionId, Sections};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use unit::UnitData;

/// The units of one object. Only their headers and first entries are read in advance.
#[derive(Debug)]
pub struct Dwarf<'a> {
    sections: &'a Sections<'a>,
    /// In order of section, then of offset.
    units: Vec<UnitData<'a>>,
    by_signature: FxHashMap<(u64, bool), usize>,
    skeleton: Option<Unit<'a>>,
    errors: Vec<Error>,
}

/// The sections that hold units, in the order in which their units are listed.
const UNIT_SECTIONS: [SectionId; 4] =
    [SectionId::Info, SectionId::Types, SectionId::InfoDwo, SectionId::TypesDwo];

impl<'a> Dwarf<'a> {
    /// Finds the units. Those that are broken are left out and listed in [`Self::errors`].
    pub fn new(sections: &'a Sections<'a>) -> Self {
        let mut dwarf = Self {
            sections,
            units: Vec::new(),
            by_signature: FxHashMap::default(),
            skeleton: None,
            errors: Vec::new(),
        };
        let mut slices = dwarf.package_slices();
        let mut tables: FxHashMap<(bool, u64), Result<Arc<Abbreviations>>> = FxHashMap::default();
        let all = UNIT_SECTIONS.into_iter().flat_map(|id| sections.all(id));
        for (ordinal, section) in all.enumerate() {
            let Some(section) = dwarf.note(section) else { continue };
            for extent in section.reader().contributions() {
                let header = extent.and_then(|extent| UnitHeader::read(extent, section.id));
                let Some((header, body)) = dwarf.note(header) else { continue };
                let slices = slices.remove(&(section.id, header.offset)).unwrap_or_default();
                let mut unit = UnitData::new(header, body, section, ordinal, slices);
                let (id, start) = unit.slice(SectionId::Abbrev);
                let offset = start.saturating_add(header.abbreviations_offset);
                let read =
                    || Abbreviations::read(&mut sections.reader(id)?.at(offset)).map(Arc::new);
                unit.set_abbreviations(tables.entry((id.is_split(), offset)).or_insert_with(read));
                if let Some((signature, _)) = header.described_type {
                    let key = (signature, section.id.is_split());
                    dwarf.by_signature.entry(key).or_insert(dwarf.units.len());
                }
                dwarf.units.push(unit);
            }
        }
        dwarf
    }

    /// The units of a `.dwo` or `.dwp` file, where the one that belongs to `skeleton` takes its
    /// addresses and lines from there.
    pub fn with_skeleton(sections: &'a Sections<'a>, skeleton: Unit<'a>) -> Self {
        Self { skeleton: Some(skeleton), ..Self::new(sections) }
    }

    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    /// The starts of each packaged unit's slices, by the place of the unit.
    fn package_slices(&mut self) -> FxHashMap<(SectionId, u64), Vec<(SectionId, u64)>> {
        let mut by_place = FxHashMap::default();
        for id in [SectionId::CuIndex, SectionId::TuIndex] {
            let index = self.note(self.sections.reader(id).and_then(PackageIndex::read));
            for starts in index.iter().flat_map(PackageIndex::starts) {
                if let Some(&place) = starts.iter().find(|(id, _)| UNIT_SECTIONS.contains(id)) {
                    by_place.insert(place, starts);
                }
            }
        }
        by_place
    }

    /// The sections that the units are in.
    pub fn sections(&self) -> &'a Sections<'a> {
        self.sections
    }

    /// Why some units are missing from [`Self::units`].
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// The units of `.debug_info`, `.debug_types` and their `.dwo` forms, in that order.
    pub fn units(&self) -> impl ExactSizeIterator<Item = Unit<'_>> + Clone {
        self.units.iter().map(|data| Unit { dwarf: self, data })
    }

    /// The split unit of the skeleton given to [`Self::with_skeleton`].
    pub fn split_unit(&self) -> Option<Unit<'_>> {
        self.units().find(|unit| unit.section().id.is_split() && unit.skeleton().is_some())
    }

    /// The first compilation unit whose code covers `address`.
    pub fn unit_at(&self, address: u64) -> Option<Unit<'_>> {
        let covers = |unit: &Unit| match unit.top_ranges() {
            Ok(ranges) if !ranges.is_empty() => ranges.iter().any(|range| range.contains(address)),
            _ => unit.entries().any(|entry| entry.covers(address)),
        };
        self.units().filter(|unit| unit.header().described_type.is_none()).find(covers)
    }

    /// The unit that holds `offset` of the section with this ordinal.
    fn unit_holding(&self, ordinal: usize, offset: u64) -> Option<Unit<'_>> {
        let is_before = |unit: &UnitData| (unit.ordinal, unit.header.end) <= (ordinal, offset);
        let data = self.units.get(self.units.partition_point(is_before))?;
        (data.ordinal == ordinal).then_some(Unit { dwarf: self, data })
    }

    /// The tables of `.debug_str_offsets` or its `.dwo` form, each with its version and with its
    /// body narrowed to the offsets.
    pub fn string_offset_tables(&self, id: SectionId) -> Vec<Result<(Contribution<'a>, u16)>> {
        let reader = match self.sections.reader(id) {
            Ok(reader) => reader,
            Err(error) => return vec![Err(error)],
        };
        let users = self.units().filter(|unit| id.is_split() && unit.section().id.is_split());
        let Some(old) =
            users.clone().map(|unit| unit.header().encoding).find(|unit| unit.version < 5)
        else {
            let read = |extent: Result<Contribution<'a>>| {
                let mut extent = extent?;
                let version = extent.body.version(5..=5)?;
                extent.body.u16().map(|_| (extent, version))
            };
            return reader.contributions().map(read).collect();
        };
        // GNU's tables have no headers, so only the units tell where they start.
        let mut bounds: Vec<u64> =
            users.map(|unit| unit.slice(id).1).chain([reader.end()]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        let between = |pair: &[u64]| {
            let (offset, length) = (pair[0], pair[1] - pair[0]);
            let body = reader.at(offset).take(length)?;
            Ok((Contribution { offset, length, format: old.format, body }, old.version))
        };
        bounds.windows(2).map(between).collect()
    }

    /// The string at `offset` of a string section.
    #[inline]
    pub fn string_at(&self, section: SectionId, offset: u64) -> Result<&'a [u8]> {
        self.sections.reader(section)?.at(offset).string()
    }

    /// The string that `value` holds or points to, where no unit gives a context.
    pub fn string(&self, value: Value<'a>) -> Option<Result<&'a [u8]>> {
        match value {
            Value::String(text) => Some(Ok(text)),
            Value::StringOffset(offset) => Some(self.string_at(SectionId::Str, offset)),
            Value::LineStringOffset(offset) => Some(self.string_at(SectionId::LineStr, offset)),
            _ => None,
        }
    }
}
