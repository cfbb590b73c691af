//! Reads of a register that nothing on any path has written.
//!
//! Compilers move such values about on purpose: the unused half of a pair, the padding of a struct,
//! the old bits under a mask. So a copy only passes the fault on, and merging is no fault.

use gcnkit_flow::{Reg, RegisterSet};
use gcnkit_object::descriptor::Targets;

use super::{UNDEFINED_REGISTER, convention};
use crate::Finding;
use crate::code::{Code, Knowledge};
use crate::op::{DATA, IMPLIED, M0, Op, READ, Use};
use crate::traits::*;
use crate::units::Launch;

/// The descriptor's bits that each add an SGPR after the user SGPRs.
const SYSTEM_SGPRS: [&str; 5] = [
    ".amdhsa_system_sgpr_workgroup_id_x",
    ".amdhsa_system_sgpr_workgroup_id_y",
    ".amdhsa_system_sgpr_workgroup_id_z",
    ".amdhsa_system_sgpr_workgroup_info",
    ".amdhsa_system_sgpr_private_segment_wavefront_offset",
];

/// The registers that some path has written.
impl Knowledge for RegisterSet {
    fn join(&mut self, other: &Self) -> bool {
        let before = std::mem::replace(self, *self | *other);
        before != *self
    }
}

pub fn check(code: &Code<'_>) -> Vec<Finding> {
    let at_entry = match code.launch() {
        Some(launch) => set_at_launch(code, launch),
        None => convention::applies(code).then(|| set_by_caller(code)),
    };
    let Some(at_entry) = at_entry else { return Vec::new() };
    let reads = code.flow((at_entry, RegisterSet::ALL), |step, written, reads| {
        let op = code.ops[step];
        let undefined = op.reads - *written;
        if !undefined.is_empty() && !sets_up_absent_scratch(code, op) {
            if op.is(COPIES) && op.with(READ).any(|source| is_all_in(source, &undefined)) {
                return;
            }
            reads.extend(needed(op, &undefined).map(|register| (step, register, undefined)));
        }
        *written = if op.is(CALL | INDEXES) { RegisterSet::ALL } else { *written | op.writes };
    });
    let mut reported = RegisterSet::default();
    let is_new = |&(_, register, undefined): &(usize, Reg, RegisterSet)| {
        let is_new = !reported.contains(register);
        reported = reported | undefined;
        is_new
    };
    reads
        .into_iter()
        .filter(is_new)
        .map(|(step, register, _)| describe(code, step, register))
        .collect()
}

/// A prologue may add the wave's offset to the scratch address in s0 even where the stack has been
/// optimised away, and with it the SGPR for that offset.
fn sets_up_absent_scratch(code: &Code<'_>, op: &Op) -> bool {
    let has_buffer =
        |launch: &Launch<'_>| launch.field(".amdhsa_user_sgpr_private_segment_buffer") == Some(1);
    op.is(SALU)
        && (op.reads & op.writes).contains(Reg::scalar(0))
        && code.launch().is_some_and(has_buffer)
}

fn is_all_in(used: &Use, set: &RegisterSet) -> bool {
    Reg::each(used.register).all(|register| set.contains(register))
}

/// One of the `undefined` registers whose value matters to `op`.
fn needed(op: &Op, undefined: &RegisterSet) -> Option<Reg> {
    let matters = |used: &&Use| match used.roles {
        // Only some messages have a part in M0.
        roles if roles & M0 != 0 && op.is(SALU) => roles & READ != 0,
        roles if roles & DATA != 0 => !op.is(SPILLS) && is_all_in(used, undefined),
        _ if op.is(MEMORY | SMEM | BRANCH | CALL | MFMA | WMMA) => true,
        _ => !op.is(COPIES | MERGES) && is_all_in(used, undefined),
    };
    let sources = op.with(READ | IMPLIED).filter(matters);
    sources.flat_map(|used| Reg::each(used.register)).find(|&register| undefined.contains(register))
}

fn describe(code: &Code<'_>, step: usize, register: Reg) -> Finding {
    let copy = (0..step).rfind(|&other| code.ops[other].writes.contains(register));
    let copy = copy.filter(|&other| code.ops[other].is(COPIES));
    let message = match copy.and_then(|copy| code.ops[copy].with(READ).next()) {
        Some(source) => format!("{register} is a copy of {}, which nothing wrote", source.register),
        None => format!("{register} is read before anything wrote it"),
    };
    let fix = match code.launch() {
        Some(_) => {
            "write it first or, if the hardware should set it, enable that in the descriptor"
        }
        None => "write it first: no argument is passed in it",
    };
    code.finding(UNDEFINED_REGISTER, (step, copy), message, fix)
}

fn set_at_launch(code: &Code<'_>, launch: &Launch<'_>) -> Option<RegisterSet> {
    let system: u32 = SYSTEM_SGPRS.iter().filter_map(|directive| launch.field(directive)).sum();
    let sgprs = launch.field(".amdhsa_user_sgpr_count")? + system;
    let packs_ids = Targets::UnifiedRegisters.include(code.processor()) || code.generation() >= 11;
    let last_id = if packs_ids { 0 } else { launch.field(".amdhsa_system_vgpr_workitem_id")? };
    let (scalars, vectors) = (0..sgprs as u8, 0..=last_id as u8);
    let registers = scalars.map(Reg::scalar).chain(vectors.map(Reg::vector));
    Some(registers.chain([Reg::EXEC_LO, Reg::EXEC_HI]).collect())
}

/// The arguments, the return address, and what a function may read in order to save it.
fn set_by_caller(code: &Code<'_>) -> RegisterSet {
    let arguments = (0..32).flat_map(|index| [Reg::scalar(index), Reg::vector(index)]);
    let arguments = arguments.chain([Reg::EXEC_LO, Reg::EXEC_HI]).collect();
    convention::callee_saved(code) | arguments
}
