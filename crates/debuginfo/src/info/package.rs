//! The indices of a DWARF package (`.dwp`): which slice of each section belongs to which unit.

use crate::{Problem, Reader, Result, SectionId};
use std::ops::Range;

/// `.debug_cu_index` or `.debug_tu_index`.
#[derive(Debug, Clone, Default)]
pub struct PackageIndex {
    /// 2 for GNU's format, or 5.
    pub version: u16,
    /// The number of units.
    pub unit_count: u32,
    /// The size of the hash table.
    pub slot_count: u32,
    /// The section of each column, or its number if that is unknown.
    pub columns: Vec<Result<SectionId, u32>>,
    /// The slots that are in use.
    pub rows: Vec<PackageRow>,
}

/// One unit of a package.
#[derive(Debug, Clone)]
pub struct PackageRow {
    /// Its place in the hash table.
    pub slot: u32,
    /// Its identifier or type signature.
    pub signature: u64,
    /// Its slice of the section of each column.
    pub slices: Vec<Range<u64>>,
}

/// Column numbers from 1 on, in version 2 and in version 5.
const COLUMNS: [[SectionId; 2]; 8] = [
    [SectionId::InfoDwo; 2],
    [SectionId::TypesDwo; 2],
    [SectionId::AbbrevDwo; 2],
    [SectionId::LineDwo; 2],
    [SectionId::LocDwo, SectionId::LoclistsDwo],
    [SectionId::StrOffsetsDwo; 2],
    [SectionId::MacinfoDwo, SectionId::MacroDwo],
    [SectionId::MacroDwo, SectionId::RnglistsDwo],
];

impl PackageIndex {
    /// Reads an index section. An empty one has no rows.
    pub fn read(mut reader: Reader) -> Result<Self> {
        if reader.is_empty() {
            return Ok(Self::default());
        }
        let version = reader.version(2..=5)?;
        reader.u16()?;
        let (column_count, unit_count, slot_count) = (reader.u32()?, reader.u32()?, reader.u32()?);
        if column_count > 64 {
            return Err(reader.error(Problem::Invalid("number of columns", column_count.into())));
        }
        let row_size = 4 * u64::from(column_count);
        let mut signatures = reader.take(8 * u64::from(slot_count))?;
        let mut row_numbers = reader.take(4 * u64::from(slot_count))?;
        let column = |number: u32| {
            let both = COLUMNS.get((number as usize).wrapping_sub(1)).ok_or(number)?;
            Ok(both[usize::from(version == 5)])
        };
        let columns = (0..column_count).map(|_| reader.u32().map(column)).collect::<Result<_>>()?;
        let offsets = reader.take(row_size * u64::from(unit_count))?;
        let mut rows = Vec::new();
        for slot in 0..slot_count {
            let signature = signatures.u64()?;
            let Some(row) = row_numbers.u32()?.checked_sub(1) else { continue };
            let [mut offsets, mut sizes] =
                [offsets, reader].map(|r| r.ahead(row_size * u64::from(row)));
            let slice = |_| {
                let start = u64::from(offsets.u32()?);
                Ok(start..start + u64::from(sizes.u32()?))
            };
            let slices = (0..column_count).map(slice).collect::<Result<_>>()?;
            rows.push(PackageRow { slot, signature, slices });
        }
        Ok(Self { version, unit_count, slot_count, columns, rows })
    }

    /// For each unit, where its slices start.
    pub(super) fn starts(&self) -> impl Iterator<Item = Vec<(SectionId, u64)>> {
        self.rows.iter().map(|row| {
            let cells = self.columns.iter().zip(&row.slices);
            cells.filter_map(|(column, slice)| Some((column.ok()?, slice.start))).collect()
        })
    }
}
