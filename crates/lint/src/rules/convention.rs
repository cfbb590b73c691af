//! What LLVM's calling convention has a function keep for its caller.

use gcnkit_flow::{Frames, Home, Pointer, Reg, RegisterSet, ReturnAddress, Row};
use gcnkit_object::descriptor::Targets;

use super::CALLEE_SAVED;
use crate::Finding;
use crate::code::Code;
use crate::op::Op;
use crate::traits::{BRANCH, CALL};
use crate::units::Kind;

pub fn is_return(op: &Op) -> bool {
    op.is(BRANCH) && op.reads.contains(Reg::RETURN_ADDRESS[0])
}

/// Whether the code is a function that returns as the convention has it.
pub fn applies(code: &Code<'_>) -> bool {
    matches!(code.unit.kind, Kind::Public | Kind::Private)
        && code.unit.function.follows_llvm
        && code.ops.iter().any(|op| is_return(op))
}

pub fn callee_saved(code: &Code<'_>) -> RegisterSet {
    RegisterSet::callee_saved(Targets::UnifiedRegisters.include(code.processor()))
}

pub fn check(code: &Code<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if code.unit.kind != Kind::Public || !applies(code) {
        return findings;
    }
    let kept = callee_saved(code) | Reg::RETURN_ADDRESS.into_iter().collect();
    if (code.writes & kept).is_empty() && code.traits & CALL == 0 {
        return findings;
    }
    let Ok(frames) = Frames::derive(&code.unit.function) else { return findings };
    let is_reached = code.reachable();
    let mut reported = RegisterSet::default();
    for step in (0..code.ops.len()).filter(|&step| is_return(code.ops[step])) {
        let row = frames.row_at(code.graph.steps[step].address);
        let Some(row) = row.filter(|_| is_reached[code.graph.block_of(step)]) else { continue };
        let mut changed = (changed_registers(row) & kept) - reported;
        reported = reported | changed;
        while let Some(register) = changed.iter().next() {
            let writes = |&other: &usize| code.ops[other].writes.contains(register);
            let cause = (0..step).rfind(writes).or_else(|| (step..code.ops.len()).find(writes));
            changed.set(register, false);
            changed = changed - cause.map(|cause| code.ops[cause].writes).unwrap_or_default();
            let (message, fix) = explain(register);
            findings.push(code.finding(CALLEE_SAVED, (step, cause), message, fix));
        }
    }
    findings
}

fn changed_registers(row: &Row) -> RegisterSet {
    let mut changed: RegisterSet = row.saved.iter().map(|&(register, _)| register).collect();
    changed.set(Reg::STACK_POINTER, row.cfa.is_none());
    let is_in_place = row.return_address == ReturnAddress::In([Home::Scalar(30), Home::Scalar(31)]);
    changed.set(Reg::RETURN_ADDRESS[0], !is_in_place);
    if let Some(Pointer { sgpr: 32, offset }) = row.cfa {
        changed.set(Reg::STACK_POINTER, offset != 0);
    }
    changed
}

fn explain(register: Reg) -> (String, &'static str) {
    match register {
        Reg::STACK_POINTER => (
            "the function returns with the stack pointer, s32, changed".into(),
            "take from s32 what was added to it",
        ),
        _ if register == Reg::RETURN_ADDRESS[0] => (
            "s[30:31] no longer holds the return address".into(),
            "save s[30:31] first, and restore it before the return",
        ),
        _ => (
            format!(
                "the function returns with {register} changed, which its caller expects it to keep"
            ),
            "save and restore it, or use a register that is free, such as v0 to v39 or s4 to s29",
        ),
    }
}
