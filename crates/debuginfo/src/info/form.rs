//! Attribute values, by form.

use super::AttributeSpec;
use crate::constants::DW_FORM_LLVM_ADDRX_OFFSET;
use crate::{Problem, Reader, Result, expr};
use gimli::{DwAt, DwForm};

/// An attribute, as it is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attribute<'a> {
    /// What it describes.
    pub name: DwAt,
    /// How it is encoded; never `DW_FORM_indirect`.
    pub form: DwForm,
    /// Where its value starts in the section.
    pub offset: u64,
    /// Its value.
    pub value: Value<'a>,
}

/// The value of an attribute, with indices and offsets not yet followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value<'a> {
    /// An address.
    Address(u64),
    /// An index into `.debug_addr`, and an offset from the address there.
    AddressIndex(u64, u32),
    /// A constant of unknown sign, or before DWARF 4 an offset into another section.
    Constant(u64),
    /// A signed constant.
    Signed(i64),
    /// A flag: true unless zero.
    Flag(u8),
    /// Bytes, which may be an expression.
    Block(&'a [u8]),
    /// A string, in place.
    String(&'a [u8]),
    /// An offset into `.debug_str`.
    StringOffset(u64),
    /// An offset into `.debug_line_str`.
    LineStringOffset(u64),
    /// An index into `.debug_str_offsets`.
    StringIndex(u64),
    /// The offset of an entry from the start of its unit.
    UnitReference(u64),
    /// The offset of an entry in `.debug_info`.
    SectionReference(u64),
    /// The signature of a type unit.
    Signature(u64),
    /// An offset into the section that the attribute implies.
    SectionOffset(u64),
    /// An index into the unit's location or range lists.
    ListIndex(u64),
    /// An offset into a supplementary file.
    Supplementary(u64),
}

impl<'a> Attribute<'a> {
    /// Reads the value that `spec` announces.
    #[inline]
    pub fn read(
        reader: &mut Reader<'a>,
        spec: AttributeSpec,
        unit: gimli::Encoding,
    ) -> Result<Self> {
        let mut form = spec.form;
        while form == gimli::DW_FORM_indirect {
            form = DwForm(reader.uleb()?.try_into().unwrap_or(u16::MAX));
        }
        let offset = reader.offset();
        let value = Value::read(reader, form, spec.implicit, unit)?;
        Ok(Self { name: spec.name, form, offset, value })
    }

    /// Reads a value that belongs to no attribute, as in line tables and name indices.
    pub fn read_bare(reader: &mut Reader<'a>, form: DwForm, unit: gimli::Encoding) -> Result<Self> {
        Self::read(reader, AttributeSpec { name: DwAt(0), form, implicit: 0 }, unit)
    }

    /// The value of a constant or flag that isn't negative.
    pub fn unsigned(&self) -> Option<u64> {
        match self.value {
            Value::Constant(value) => Some(value),
            Value::Signed(value) => value.try_into().ok(),
            Value::Flag(value) => Some(value.into()),
            _ => None,
        }
    }

    /// The value of a constant, with the sign extended from the size of its form.
    pub fn signed(&self) -> Option<i64> {
        match (self.value, self.form) {
            (Value::Signed(value), _) => Some(value),
            (Value::Constant(value), gimli::DW_FORM_data1) => Some((value as i8).into()),
            (Value::Constant(value), gimli::DW_FORM_data2) => Some((value as i16).into()),
            (Value::Constant(value), gimli::DW_FORM_data4) => Some((value as i32).into()),
            (Value::Constant(value), _) => Some(value as i64),
            _ => None,
        }
    }

    /// The bytes of an expression, if the value is one.
    pub fn expression(&self) -> Option<&'a [u8]> {
        let Value::Block(bytes) = self.value else { return None };
        let is_expression = match self.form {
            gimli::DW_FORM_exprloc => true,
            gimli::DW_FORM_data16 => false,
            _ => self.may_be_location_list() || COMPUTED.contains(&self.name),
        };
        is_expression.then_some(bytes)
    }

    /// Whether an offset or index in this attribute leads to a location list.
    pub fn may_be_location_list(&self) -> bool {
        LOCATIONS.contains(&self.name)
    }
}

/// Attributes whose value is an expression or a location list.
const LOCATIONS: [DwAt; 10] = [
    gimli::DW_AT_location,
    gimli::DW_AT_frame_base,
    gimli::DW_AT_data_member_location,
    gimli::DW_AT_string_length,
    gimli::DW_AT_return_addr,
    gimli::DW_AT_segment,
    gimli::DW_AT_static_link,
    gimli::DW_AT_use_location,
    gimli::DW_AT_vtable_elem_location,
    crate::constants::DW_AT_LLVM_LANE_PC,
];

/// Further attributes in which a block is an expression.
const COMPUTED: [DwAt; 21] = [
    gimli::DW_AT_byte_size,
    gimli::DW_AT_bit_offset,
    gimli::DW_AT_bit_size,
    gimli::DW_AT_lower_bound,
    gimli::DW_AT_upper_bound,
    gimli::DW_AT_count,
    gimli::DW_AT_bit_stride,
    gimli::DW_AT_byte_stride,
    gimli::DW_AT_allocated,
    gimli::DW_AT_associated,
    gimli::DW_AT_data_location,
    gimli::DW_AT_rank,
    gimli::DW_AT_call_value,
    gimli::DW_AT_call_origin,
    gimli::DW_AT_call_target,
    gimli::DW_AT_call_target_clobbered,
    gimli::DW_AT_call_data_location,
    gimli::DW_AT_call_data_value,
    gimli::DW_AT_GNU_call_site_value,
    gimli::DW_AT_GNU_call_site_target,
    gimli::DW_AT_GNU_call_site_target_clobbered,
];

impl<'a> Value<'a> {
    #[inline]
    fn read(
        reader: &mut Reader<'a>,
        form: DwForm,
        implicit: i64,
        unit: gimli::Encoding,
    ) -> Result<Self> {
        let sized_block = |reader: &mut Reader<'a>, size| {
            let length = reader.unsigned(size)?;
            reader.bytes(length).map(Self::Block)
        };
        Ok(match form {
            gimli::DW_FORM_addr => Self::Address(reader.unsigned(unit.address_size)?),
            gimli::DW_FORM_addrx | gimli::DW_FORM_GNU_addr_index => {
                Self::AddressIndex(reader.uleb()?, 0)
            }
            DwForm(addrx @ 0x29..=0x2c) => {
                Self::AddressIndex(reader.unsigned(addrx as u8 - 0x28)?, 0)
            }
            DW_FORM_LLVM_ADDRX_OFFSET => Self::AddressIndex(reader.uleb()?, reader.u32()?),
            gimli::DW_FORM_data1 => Self::Constant(reader.u8()?.into()),
            gimli::DW_FORM_data2 => Self::Constant(reader.u16()?.into()),
            gimli::DW_FORM_data4 => Self::Constant(reader.u32()?.into()),
            gimli::DW_FORM_data8 => Self::Constant(reader.u64()?),
            gimli::DW_FORM_udata => Self::Constant(reader.uleb()?),
            gimli::DW_FORM_sdata => Self::Signed(reader.sleb()?),
            gimli::DW_FORM_implicit_const => Self::Signed(implicit),
            gimli::DW_FORM_flag => Self::Flag(reader.u8()?),
            gimli::DW_FORM_flag_present => Self::Flag(1),
            gimli::DW_FORM_block | gimli::DW_FORM_exprloc => Self::Block(reader.block()?),
            gimli::DW_FORM_block1 => sized_block(reader, 1)?,
            gimli::DW_FORM_block2 => sized_block(reader, 2)?,
            gimli::DW_FORM_block4 => sized_block(reader, 4)?,
            gimli::DW_FORM_data16 => Self::Block(reader.bytes(16)?),
            gimli::DW_FORM_string => Self::String(reader.string()?),
            gimli::DW_FORM_strp => Self::StringOffset(reader.word(unit.format)?),
            gimli::DW_FORM_line_strp => Self::LineStringOffset(reader.word(unit.format)?),
            gimli::DW_FORM_strx | gimli::DW_FORM_GNU_str_index => Self::StringIndex(reader.uleb()?),
            DwForm(strx @ 0x25..=0x28) => Self::StringIndex(reader.unsigned(strx as u8 - 0x24)?),
            DwForm(fixed @ 0x11..=0x14) => {
                Self::UnitReference(reader.unsigned(1 << (fixed - 0x11))?)
            }
            gimli::DW_FORM_ref_udata => Self::UnitReference(reader.uleb()?),
            gimli::DW_FORM_ref_addr => {
                Self::SectionReference(reader.unsigned(expr::Encoding::from(unit).reference_size)?)
            }
            gimli::DW_FORM_ref_sig8 => Self::Signature(reader.u64()?),
            gimli::DW_FORM_sec_offset => Self::SectionOffset(reader.word(unit.format)?),
            gimli::DW_FORM_loclistx | gimli::DW_FORM_rnglistx => Self::ListIndex(reader.uleb()?),
            gimli::DW_FORM_ref_sup4 => Self::Supplementary(reader.u32()?.into()),
            gimli::DW_FORM_ref_sup8 => Self::Supplementary(reader.u64()?),
            gimli::DW_FORM_strp_sup | gimli::DW_FORM_GNU_ref_alt | gimli::DW_FORM_GNU_strp_alt => {
                Self::Supplementary(reader.word(unit.format)?)
            }
            DwForm(number) => return Err(reader.error(Problem::Unknown("form", number.into()))),
        })
    }
}
