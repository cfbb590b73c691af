//! The header of a unit.

use crate::{Contribution, Problem, Reader, Result, SectionId};
use gimli::DwUt;

/// The header of a compilation or type unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UnitHeader {
    /// Where the unit starts in its section.
    pub offset: u64,
    /// The value of the length field.
    pub length: u64,
    /// Where the next unit starts.
    pub end: u64,
    /// The version, and the sizes of offsets and addresses.
    pub encoding: gimli::Encoding,
    /// The kind of unit. Before DWARF 5 the section decides it.
    pub kind: DwUt,
    /// Where its table starts in `.debug_abbrev`.
    pub abbreviations_offset: u64,
    /// What ties a DWARF 5 skeleton and its split unit together.
    pub dwo_id: Option<u64>,
    /// For a type unit, the type's signature and its offset in the unit.
    pub described_type: Option<(u64, u64)>,
}

impl UnitHeader {
    /// Returns the header and the entries after it.
    pub(super) fn read(extent: Contribution<'_>, section: SectionId) -> Result<(Self, Reader<'_>)> {
        let Contribution { offset, length, format, mut body } = extent;
        if length > u64::from(u32::MAX) - 16 {
            return Err(body.error(Problem::Limit("the size of a unit", u32::MAX as usize)));
        }
        let version = body.version(2..=5)?;
        let (kind, address_size, abbreviations_offset) = if version == 5 {
            (DwUt(body.u8()?), body.address_size()?, body.word(format)?)
        } else {
            let holds_types = matches!(section, SectionId::Types | SectionId::TypesDwo);
            let kind = if holds_types { gimli::DW_UT_type } else { gimli::DW_UT_compile };
            let abbreviations_offset = body.word(format)?;
            (kind, body.address_size()?, abbreviations_offset)
        };
        let (mut dwo_id, mut described_type) = (None, None);
        match kind {
            gimli::DW_UT_compile | gimli::DW_UT_partial => {}
            gimli::DW_UT_skeleton | gimli::DW_UT_split_compile => dwo_id = Some(body.u64()?),
            gimli::DW_UT_type | gimli::DW_UT_split_type => {
                described_type = Some((body.u64()?, body.word(format)?));
            }
            DwUt(number) => {
                return Err(extent
                    .body
                    .ahead(2)
                    .error(Problem::Unknown("unit type", number.into())));
            }
        }
        let encoding = gimli::Encoding { address_size, format, version };
        let end = body.end();
        let header = Self {
            offset,
            length,
            end,
            encoding,
            kind,
            abbreviations_offset,
            dwo_id,
            described_type,
        };
        Ok((header, body))
    }
}
