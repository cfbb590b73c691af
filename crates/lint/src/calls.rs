//! The functions that a kernel calls, as far as its code names them.

use gcnkit_flow::RegisterSet;
use gcnkit_isa::{Instruction, Value};
use gcnkit_object::{CodeObject, Error};
use rustc_hash::FxHashSet;

use crate::units::{Kind, Program, Unit};

/// An address and, in a relocatable object, its section.
pub type Place = (Option<usize>, u64);

/// What a run of code uses.
pub struct Usage {
    pub registers: RegisterSet,
    /// The places whose address it works out.
    references: Vec<Place>,
}

/// For each relocation of a relocatable object, by place: that place, and its symbol's.
pub fn relocations(object: &CodeObject<'_>) -> Result<Vec<(Place, Place)>, Error> {
    let (symbols, mut all) = (object.symbols()?, Vec::new());
    for table in
        object.sections().filter(|table| object.is_relocatable() && table.is_relocation_table())
    {
        all.extend(object.relocations(&table)?.filter_map(|relocation| {
            let symbol = symbols.get(relocation.symbol)?;
            // A local function is named by its section and an addend. That is 4 too high for the low
            // half of a relative address, and the high half adds nothing new.
            if relocation.kind()?.name.ends_with("_HI") {
                return None;
            }
            let addend = relocation.addend.unwrap_or(0).saturating_sub(4).max(0);
            let target = symbol.value.wrapping_add_signed(addend);
            Some(((Some(table.info as usize), relocation.offset), (Some(symbol.section?), target)))
        }));
    }
    all.sort_unstable();
    Ok(all)
}

impl<'a> Program<'a> {
    /// The functions that `caller` names, and those that they name.
    pub fn callees<'p>(&'p self, caller: &'p Unit<'a>) -> Vec<(&'p Unit<'a>, &'p Usage)> {
        let usage = |unit: &'p Unit<'a>| unit.usage.get_or_init(|| self.usage(unit));
        let (mut seen, mut callees) = (FxHashSet::default(), Vec::new());
        let mut pending = usage(caller).references.clone();
        while let Some(place) = pending.pop() {
            if let Some(unit) = self.unit_at(place).filter(|unit| unit.kind != Kind::Kernel)
                && seen.insert((unit.function.section, unit.function.address))
            {
                pending.extend(&usage(unit).references);
                callees.push((unit, usage(unit)));
            }
        }
        callees
    }

    fn usage(&self, Unit { function, .. }: &Unit<'_>) -> Usage {
        let place = |address| (function.section, address);
        let after = |address| self.relocations.partition_point(|row| row.0 < place(address));
        let relocated = &self.relocations[after(function.address)..after(function.end())];
        let mut references: Vec<_> = relocated.iter().map(|row| row.1).collect();
        let (mut registers, mut counter) = (RegisterSet::default(), None);
        for (offset, instruction) in function.isa.instructions(function.code) {
            let Ok(instruction) = instruction else { continue };
            let address = function.address.wrapping_add(offset as u64);
            let (reads, writes) = RegisterSet::accessed_by(&instruction);
            registers = registers | reads | writes;
            if matches!(instruction.mnemonic(), "s_getpc_b64" | "s_get_pc_i64") {
                counter = Some(address.wrapping_add(4));
            } else if let Some(distance) = counter.and_then(|_| added_literal(&instruction)) {
                references
                    .extend(counter.take().map(|from| place(from.wrapping_add_signed(distance))));
            }
            let target = instruction.branch_target(address);
            references.extend(
                target
                    .filter(|target| !(function.address..function.end()).contains(target))
                    .map(place),
            );
        }
        Usage { registers, references }
    }
}

fn added_literal(instruction: &Instruction) -> Option<i64> {
    let Value::Literal(bits) = instruction.operands().last()?.value else { return None };
    instruction.mnemonic().starts_with("s_add_").then_some((bits as i32).into())
}
