//! Global and local variables, as far as their places need no evaluation.

use gcnkit_debuginfo::Reader;
use gcnkit_debuginfo::info::Die;
use rustc_hash::FxHashMap;

use super::DwarfIndex;
use crate::intervals::key;
use crate::{Address, Location, Variable};

/// How many qualifiers, typedefs and array types are followed, so that a cycle of them ends.
const MAX_TYPE_DEPTH: usize = 64;

impl<'a> DwarfIndex<'a> {
    pub fn declaration(&self, address: Address) -> Option<Location<'_>> {
        let globals = self.globals.get_or_init(|| {
            let mut globals = FxHashMap::default();
            for (position, index) in self.units.iter().enumerate().rev() {
                let variables = self
                    .full_unit(index)
                    .entries()
                    .filter(|entry| entry.tag() == gimli::DW_TAG_variable);
                globals.extend(variables.filter_map(|entry| {
                    let address = static_address(entry)?;
                    Some((key(address.section, address.value), (position, entry)))
                }));
            }
            globals
        });
        let &(position, entry) = globals.get(&key(address.section, address.value))?;
        Some(self.declaration_of(&self.units[position], entry))
    }

    pub fn locals(&self, address: Address) -> Vec<Variable<'_>> {
        let Some(index) = self.unit_at(address) else { return Vec::new() };
        let entries = self.innermost_entry(index, address).into_iter().flat_map(Die::subtree);
        let variables = entries.filter(|entry| {
            matches!(entry.tag(), gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter)
        });
        let is_function = |scope: &Die<'_>| {
            matches!(scope.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine)
        };
        let describe = |entry: Die<'a>| Variable {
            function: entry.ancestors().find(is_function).and_then(Die::name),
            name: entry.name(),
            declaration: self.declaration_of(index, entry),
            frame_offset: frame_offset(entry),
            size: entry.type_entry().and_then(size_of),
        };
        variables.map(describe).collect()
    }
}

/// The address of a variable whose location is an address and at most an offset from it.
fn static_address(entry: Die<'_>) -> Option<Address> {
    let (unit, attribute) = (entry.unit(), entry.attribute(gimli::DW_AT_location)?);
    let expression = attribute.expression()?;
    let mut reader = Reader::new("", expression);
    let mut address = match gimli::DwOp(reader.u8().ok()?) {
        gimli::DW_OP_addrx | gimli::DW_OP_GNU_addr_index => {
            unit.indexed_address(reader.uleb().ok()?)?
        }
        gimli::DW_OP_addr => {
            // The operand follows the expression's length and the opcode, a byte each.
            let section = unit.section().target_at(attribute.offset + 2);
            Address { value: reader.unsigned(unit.header().encoding.address_size).ok()?, section }
        }
        _ => return None,
    };
    if let Ok(opcode) = reader.u8() {
        (opcode == gimli::DW_OP_plus_uconst.0).then_some(())?;
        address = address.plus(reader.uleb().ok()?);
    }
    reader.is_empty().then_some(address)
}

/// A variable's slot in the frame, if any of its locations is one.
fn frame_offset(entry: Die<'_>) -> Option<i64> {
    let location = entry.attribute(gimli::DW_AT_location)?;
    let list = entry.unit().location_list(&location).and_then(Result::ok).into_iter().flatten();
    let listed = list.map_while(Result::ok).filter_map(|(entry, _)| entry.expression);
    location.expression().into_iter().chain(listed).find_map(offset_from_frame_base)
}

/// The offset in an expression that is only that, or reads an address from there.
fn offset_from_frame_base(expression: &[u8]) -> Option<i64> {
    let mut reader = Reader::new("", expression);
    (reader.u8().ok()? == gimli::DW_OP_fbreg.0).then_some(())?;
    let offset = reader.sleb().ok()?;
    (reader.is_empty() || reader.rest() == [gimli::DW_OP_deref.0]).then_some(offset)
}

fn size_of(mut type_: Die<'_>) -> Option<u64> {
    let mut count = 1u64;
    for _ in 0..MAX_TYPE_DEPTH {
        if let Some(size) = type_.unsigned(gimli::DW_AT_byte_size) {
            return count.checked_mul(size);
        }
        match type_.tag() {
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type
            | gimli::DW_TAG_ptr_to_member_type => {
                let is_method = type_.tag() == gimli::DW_TAG_ptr_to_member_type
                    && type_
                        .type_entry()
                        .is_some_and(|member| member.tag() == gimli::DW_TAG_subroutine_type);
                return count.checked_mul(
                    u64::from(type_.unit().header().encoding.address_size) << u8::from(is_method),
                );
            }
            gimli::DW_TAG_array_type => {
                let mut bounds =
                    type_.children().filter(|child| child.tag() == gimli::DW_TAG_subrange_type);
                count = bounds.try_fold(count, |count, bound| count.checked_mul(extent(bound)?))?;
            }
            _ => {}
        }
        type_ = type_.type_entry()?;
    }
    None
}

fn extent(bound: Die<'_>) -> Option<u64> {
    bound.unsigned(gimli::DW_AT_count).or_else(|| {
        let lower = bound.unsigned(gimli::DW_AT_lower_bound).unwrap_or(0);
        bound.unsigned(gimli::DW_AT_upper_bound)?.checked_add(1)?.checked_sub(lower)
    })
}
