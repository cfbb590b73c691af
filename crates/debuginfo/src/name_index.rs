//! `.debug_names`: the table that finds entries by name.

use crate::info::{Attribute, Value};
use crate::{Contribution, Problem, Reader, Result};
use gimli::{DwForm, DwIdx, DwTag};

/// One index of `.debug_names`.
#[derive(Debug, Clone)]
pub struct NameIndex<'a> {
    /// Its place and size.
    pub extent: Contribution<'a>,
    /// The producer's signature.
    pub augmentation: &'a [u8],
    /// The offsets of the compilation units.
    pub units: Vec<u64>,
    /// The offsets of the type units in this file.
    pub local_types: Vec<u64>,
    /// The signatures of the type units in other files.
    pub foreign_types: Vec<u64>,
    /// For each bucket, the number of its first name, from 1; 0 if it is empty.
    pub buckets: Vec<u64>,
    /// The hash of each name. Empty if there are no buckets.
    pub hashes: Vec<u64>,
    /// Where each name is in `.debug_str`.
    pub strings: Vec<u64>,
    /// The size of the table of abbreviations.
    pub abbreviations_size: u32,
    /// The shapes of the entries, in the order of the table.
    pub abbreviations: Vec<NameAbbreviation>,
    by_code: rustc_hash::FxHashMap<u64, usize>,
    entry_offsets: Vec<u64>,
    pool: Reader<'a>,
}

/// The shape of entries of a name index.
#[derive(Debug, Clone)]
pub struct NameAbbreviation {
    /// The number by which entries refer to it.
    pub code: u64,
    /// The tag of what they name.
    pub tag: DwTag,
    /// Their fields.
    pub fields: Vec<(DwIdx, DwForm)>,
}

/// One thing that has a name.
#[derive(Debug, Clone)]
pub struct NameEntry<'i, 'a> {
    /// Where it starts in the section.
    pub offset: u64,
    /// Its shape.
    pub abbreviation: &'i NameAbbreviation,
    /// The value of each field.
    pub values: Vec<Attribute<'a>>,
}

impl NameEntry<'_, '_> {
    fn field(&self, wanted: DwIdx) -> Option<u64> {
        let position = self.abbreviation.fields.iter().position(|field| field.0 == wanted)?;
        match self.values[position].value {
            Value::Constant(value) | Value::UnitReference(value) => Some(value),
            _ => None,
        }
    }
}

fn numbers(reader: &mut Reader, count: u32, size: u8) -> Result<Vec<u64>> {
    let mut array = reader.take(u64::from(count) * u64::from(size))?;
    (0..count).map(|_| array.unsigned(size)).collect()
}

fn abbreviations(mut reader: Reader) -> Result<Vec<NameAbbreviation>> {
    let mut table = Vec::new();
    while let code @ 1.. = reader.uleb()? {
        let tag = DwTag(reader.uleb()? as u16);
        let mut fields = Vec::new();
        while let (index @ 1.., form) = (reader.uleb()?, reader.uleb()?) {
            fields.push((DwIdx(index as u16), DwForm(form as u16)));
        }
        table.push(NameAbbreviation { code, tag, fields });
    }
    Ok(table)
}

impl<'a> NameIndex<'a> {
    /// Reads the header and the arrays.
    pub fn read(extent: Contribution<'a>) -> Result<Self> {
        let (body, word) = (&mut { extent.body }, extent.format.word_size());
        body.version(5..=5)?;
        body.u16()?;
        let (units, local_types, foreign_types) = (body.u32()?, body.u32()?, body.u32()?);
        let (buckets, names, abbreviations_size) = (body.u32()?, body.u32()?, body.u32()?);
        let augmentation_size = u64::from(body.u32()?).next_multiple_of(4);
        let mut index = Self {
            extent,
            augmentation: body.bytes(augmentation_size)?,
            units: numbers(body, units, word)?,
            local_types: numbers(body, local_types, word)?,
            foreign_types: numbers(body, foreign_types, 8)?,
            buckets: numbers(body, buckets, 4)?,
            hashes: numbers(body, if buckets == 0 { 0 } else { names }, 4)?,
            strings: numbers(body, names, word)?,
            entry_offsets: numbers(body, names, word)?,
            abbreviations_size,
            abbreviations: abbreviations(body.take(abbreviations_size.into())?)?,
            by_code: Default::default(),
            pool: *body,
        };
        index.by_code = index.abbreviations.iter().map(|shape| shape.code).zip(0..).collect();
        Ok(index)
    }

    /// Where the entries start in the section. A `DW_IDX_parent` counts from here.
    pub fn pool_offset(&self) -> u64 {
        self.pool.offset()
    }

    /// The entries of name `position`, which counts from 0.
    pub fn entries(&self, position: usize) -> Result<Vec<NameEntry<'_, 'a>>> {
        let mut reader = self.pool.ahead(*self.entry_offsets.get(position).unwrap_or(&u64::MAX));
        let encoding = gimli::Encoding { address_size: 8, format: self.extent.format, version: 5 };
        let mut entries = Vec::new();
        while let (start, code @ 1..) = (reader, reader.uleb()?) {
            let unknown = || start.error(Problem::Unknown("abbreviation code", code));
            let abbreviation = &self.abbreviations[*self.by_code.get(&code).ok_or_else(unknown)?];
            let read = |&(_, form)| Attribute::read_bare(&mut reader, form, encoding);
            let values = abbreviation.fields.iter().map(read).collect::<Result<_>>()?;
            entries.push(NameEntry { offset: start.offset(), abbreviation, values });
        }
        Ok(entries)
    }

    /// The offset of the unit that `entry` points into, and the offset in that unit. `None` if
    /// that is in another file.
    pub fn place(&self, entry: &NameEntry) -> Option<(u64, u64)> {
        let unit = match entry.field(gimli::DW_IDX_type_unit) {
            Some(index) => self.local_types.get(usize::try_from(index).ok()?),
            None => self
                .units
                .get(usize::try_from(entry.field(gimli::DW_IDX_compile_unit).unwrap_or(0)).ok()?),
        };
        Some((*unit?, entry.field(gimli::DW_IDX_die_offset)?))
    }
}
