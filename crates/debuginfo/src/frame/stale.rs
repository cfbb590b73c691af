//! Locations that LLVM states too late.
//!
//! Its scheduler can move the note that an argument is in the register where it arrived past code
//! that reuses this register. A true location there follows the instruction that put it there.

use super::Frame;
use crate::expr::{Expression, Opcode};
use crate::info::Die;
use crate::lists::Coverage;
use crate::{Register, RegisterKind};

/// Arguments arrive in the VGPRs below this.
const ARGUMENT_REGISTERS: u32 = 32;

fn argument_registers(expression: Expression) -> Vec<Register> {
    let operations = expression.operations().map_while(Result::ok);
    let named = operations.filter(|own| matches!(own.opcode, Opcode::REGX | Opcode::BREGX));
    let is_for_arguments = |register: &Register| {
        matches!(register.identity(), Some((RegisterKind::Vgpr, ..ARGUMENT_REGISTERS)))
    };
    named.map(|operation| operation.register()).filter(is_for_arguments).collect()
}

impl Frame<'_> {
    /// Whether the location that `variable` has here may be such a one.
    pub(super) fn has_stale_location(&self, variable: Die) -> Option<bool> {
        let (deriver, function) = (self.program.deriver?, self.function()?);
        if variable.tag() != gimli::DW_TAG_formal_parameter
            || variable.parent()?.tag() != gimli::DW_TAG_subprogram
        {
            return None;
        }
        let (unit, attribute) = (variable.unit(), variable.attribute(gimli::DW_AT_location)?);
        // Each register of the last range, and the address since which the list has named it.
        let (mut named, mut end) = (Vec::<(Register, u64)>::new(), 0);
        for (item, coverage) in unit.location_list(&attribute)?.ok()?.map_while(Result::ok) {
            let (Some(bytes), Coverage::Range(range)) = (item.expression, coverage) else {
                continue;
            };
            let since = |register| {
                let earlier = named.iter().find(|own| own.0 == register && end == range.start);
                earlier.copied().unwrap_or((register, range.start))
            };
            named = argument_registers(unit.expression(bytes)).into_iter().map(since).collect();
            end = range.end;
            if range.contains(self.lookup_address()) {
                let is_stale =
                    |&(register, since)| deriver.has_changed_earlier(function, since, register);
                return Some(named.iter().any(is_stale));
            }
        }
        None
    }
}
