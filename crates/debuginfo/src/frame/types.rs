//! What the entries of types say about sizes and layout.

use super::producer::Producer;
use crate::constants::DW_AT_LLVM_ADDRESS_SPACE;
use crate::eval::{BaseType, NumberKind};
use crate::info::Die;
use crate::wave::AddressSpace;

/// How many types in a row are followed, so that a cycle of them ends.
const MAX_CHAIN: usize = 64;

const ALIASES: [gimli::DwTag; 7] = [
    gimli::DW_TAG_typedef,
    gimli::DW_TAG_const_type,
    gimli::DW_TAG_volatile_type,
    gimli::DW_TAG_restrict_type,
    gimli::DW_TAG_atomic_type,
    gimli::DW_TAG_immutable_type,
    gimli::DW_TAG_template_alias,
];

fn chain(entry: Option<Die<'_>>) -> impl Iterator<Item = Die<'_>> {
    std::iter::successors(entry, |entry| entry.type_entry())
        .take(MAX_CHAIN)
        .filter(|entry| !ALIASES.contains(&entry.tag()))
}

/// A type without its typedefs and qualifiers.
pub(super) fn underlying(entry: Option<Die>) -> Option<Die> {
    chain(entry).next()
}

pub(super) fn is_record(entry: Die) -> bool {
    matches!(
        entry.tag(),
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type
    )
}

pub(super) fn is_pointer(entry: Die) -> bool {
    matches!(
        entry.tag(),
        gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type
    )
}

pub(super) fn is_aggregate(entry: Option<Die>) -> bool {
    underlying(entry).is_some_and(|entry| {
        is_record(entry)
            || entry.tag() == gimli::DW_TAG_array_type && !entry.has(gimli::DW_AT_GNU_vector)
    })
}

/// The address space that a pointer type points into.
pub(super) fn pointer_space(pointer: Die) -> AddressSpace {
    let by_class = || {
        Producer::of(pointer.unit()).address_space(pointer.unsigned(gimli::DW_AT_address_class)?)
    };
    let stated = pointer.unsigned(DW_AT_LLVM_ADDRESS_SPACE).and_then(AddressSpace::from_number);
    stated.or_else(by_class).unwrap_or(AddressSpace::Global)
}

/// The number of elements in each dimension of an array type, where that is a constant.
pub(super) fn dimensions(array: Die<'_>) -> impl Iterator<Item = Option<u64>> {
    array.children().filter(|child| child.tag() == gimli::DW_TAG_subrange_type).map(|subrange| {
        let language =
            subrange.unit().top(gimli::DW_AT_language).and_then(|language| language.unsigned());
        let usual = language
            .and_then(|language| gimli::DwLang(language as u16).default_lower_bound())
            .unwrap_or(0);
        let lower = subrange
            .attribute(gimli::DW_AT_lower_bound)
            .map_or(Some(usual as i64), |lower| lower.signed());
        let by_bounds = || {
            Some(
                subrange
                    .unsigned(gimli::DW_AT_upper_bound)?
                    .wrapping_sub(lower? as u64)
                    .wrapping_add(1),
            )
        };
        subrange.unsigned(gimli::DW_AT_count).or_else(by_bounds)
    })
}

/// The size of a type in bits, if that is a constant.
pub fn size_in_bits(entry: Option<Die>) -> Option<u64> {
    let mut count = 1u64;
    for entry in chain(entry) {
        let bytes = match (entry.unsigned(gimli::DW_AT_byte_size), entry.tag()) {
            (Some(bytes), _) => bytes,
            (None, gimli::DW_TAG_array_type) => {
                count = dimensions(entry)
                    .try_fold(count, |count, length| count.checked_mul(length?))?;
                continue;
            }
            (None, gimli::DW_TAG_enumeration_type) => continue,
            (None, gimli::DW_TAG_unspecified_type) => 8,
            (None, gimli::DW_TAG_ptr_to_member_type) => match entry.type_entry().map(Die::tag) {
                Some(gimli::DW_TAG_subroutine_type) => 16,
                _ => 8,
            },
            (None, _) if is_pointer(entry) => pointer_space(entry).address_size().into(),
            (None, _) => return None,
        };
        return count.checked_mul(bytes)?.checked_mul(8);
    }
    None
}

/// How the bits of a base type are read. For a complex type, those of each half.
pub(super) fn base_type(entry: Die) -> Option<BaseType> {
    let encoding = gimli::DwAte(entry.unsigned(gimli::DW_AT_encoding)?.try_into().ok()?);
    let mut size = entry.unsigned(gimli::DW_AT_byte_size)?;
    if encoding == gimli::DW_ATE_complex_float {
        size /= 2;
    }
    let kind = match encoding {
        // DWARF has no encoding for bfloat16, so only the name tells.
        gimli::DW_ATE_float
            if matches!(entry.name(), Some(b"__bf16" | b"bfloat16_t" | b"bfloat")) =>
        {
            NumberKind::BrainFloat
        }
        gimli::DW_ATE_float | gimli::DW_ATE_complex_float => NumberKind::Float,
        gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => NumberKind::Signed,
        _ => NumberKind::Unsigned,
    };
    (entry.tag() == gimli::DW_TAG_base_type && (1..=16).contains(&size)).then_some(BaseType {
        offset: 0,
        kind,
        size: size as u8,
    })
}

/// How many bits after its `DW_AT_data_member_location` a bit field starts.
pub(super) fn bit_field_offset(member: Die) -> Option<i128> {
    // Before DWARF 4, the offset counts from the most significant bit of a storage unit.
    let from_top = || {
        let unit = member.unsigned(gimli::DW_AT_byte_size).map(|bytes| bytes.saturating_mul(8));
        let unit = i128::from(unit.or_else(|| size_in_bits(member.type_entry()))?);
        let offset = i128::from(member.attribute(gimli::DW_AT_bit_offset)?.signed()?);
        Some(unit - offset - i128::from(member.unsigned(gimli::DW_AT_bit_size)?))
    };
    member.unsigned(gimli::DW_AT_data_bit_offset).map(i128::from).or_else(from_top)
}
