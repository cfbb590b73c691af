//! Type and ID records, read only for the names of inlined functions.

use std::sync::OnceLock;

use gcnkit_debuginfo::{Problem, Reader, Result};

use super::records::record;

const FIRST_INDEX: u32 = 0x1000;

const FUNCTION_ID: u16 = 0x1601;
const METHOD_ID: u16 = 0x1602;
const STRING_ID: u16 = 0x1605;
/// Stands for the records of a precompiled header, which are in another object.
const PRECOMPILED: u16 = 0x1509;

/// Classes, structures, interfaces and unions: the bytes before the size and the name.
const AGGREGATES: [(u16, u64); 4] = [(0x1504, 16), (0x1505, 16), (0x1519, 16), (0x1506, 8)];

/// A number from 0x8000 up says what kind of number follows. These are their sizes.
const NUMBER_SIZES: [(u16, u64); 7] =
    [(0x8000, 1), (0x8001, 2), (0x8002, 2), (0x8003, 4), (0x8004, 4), (0x8009, 8), (0x800a, 8)];

/// Records, which others refer to by their position.
pub struct Table<'a> {
    records: Reader<'a>,
    /// The first index, and the offset of each record.
    index: OnceLock<Result<(u32, Vec<u32>)>>,
}

impl<'a> Table<'a> {
    pub fn new(records: Reader<'a>) -> Self {
        Self { records, index: OnceLock::new() }
    }

    fn build_index(&self) -> Result<(u32, Vec<u32>)> {
        let (mut first, mut offsets, mut rest) = (FIRST_INDEX, Vec::new(), self.records);
        while !rest.is_empty() {
            let offset = rest.offset() as u32;
            match record(&mut rest)? {
                (PRECOMPILED, mut fields) => first = fields.u32()?.saturating_add(fields.u32()?),
                _ => offsets.push(offset),
            }
        }
        Ok((first, offsets))
    }

    /// `None` for a record that is elsewhere, as those of an object made with `/Zi` are.
    fn get(&self, index: u32) -> Result<Option<(u16, Reader<'a>)>> {
        let (first, offsets) =
            self.index.get_or_init(|| self.build_index()).as_ref().map_err(Clone::clone)?;
        let offset = index.checked_sub(*first).and_then(|index| offsets.get(index as usize));
        offset.map(|&offset| record(&mut self.records.at(offset.into()))).transpose()
    }

    fn aggregate_name(&self, index: u32) -> Result<Option<&'a [u8]>> {
        let Some((kind, fields)) = self.get(index)? else { return Ok(None) };
        let Some(&(_, skipped)) = AGGREGATES.iter().find(|row| row.0 == kind) else {
            return Ok(None);
        };
        let mut fields = fields.ahead(skipped);
        let size = fields.u16()?;
        if size >= NUMBER_SIZES[0].0 {
            let row = NUMBER_SIZES.iter().find(|row| row.0 == size);
            let unknown = || fields.error(Problem::Unknown("kind of number", size.into()));
            fields.bytes(row.ok_or_else(unknown)?.1)?;
        }
        fields.string().map(Some)
    }

    /// The qualified name of the function with this ID. Its class is in `types`.
    pub fn function_name(&self, id: u32, types: &Self) -> Result<Option<Vec<u8>>> {
        let Some((kind @ (FUNCTION_ID | METHOD_ID), mut fields)) = self.get(id)? else {
            return Ok(None);
        };
        let (parent, name) = (fields.u32()?, fields.ahead(4).string()?);
        let scope = if kind == METHOD_ID {
            types.aggregate_name(parent)?
        } else if let Some((STRING_ID, fields)) = self.get(parent)? {
            Some(fields.ahead(4).string()?)
        } else {
            None
        };
        Ok(Some(scope.map_or_else(|| name.to_vec(), |scope| [scope, b"::", name].concat())))
    }
}
