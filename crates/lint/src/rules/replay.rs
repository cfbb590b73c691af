//! With XNACK on, a page fault makes the GPU run a whole clause again: adjacent scalar memory
//! instructions, or adjacent vector ones. So none of them may overwrite what any of them reads.

use gcnkit_flow::RegisterSet;
use gcnkit_target::Setting;

use super::XNACK_REPLAY;
use crate::Finding;
use crate::code::Code;
use crate::traits::{SMEM, VECTOR_MEMORY};

/// How many instructions before each are taken to be in its clause. The hardware's limit is not
/// published, and this is as far as LLVM always looks.
const CLAUSE: usize = 5;

pub fn check(code: &Code<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let may_replay = code.processor().has_xnack && code.program.target.xnack != Setting::Off;
    let kinds = match code.generation() {
        ..10 => SMEM | VECTOR_MEMORY,
        10 => SMEM,
        _ => 0,
    };
    if !may_replay {
        return findings;
    }
    let mut start = 0;
    for (step, op) in code.ops.iter().enumerate().filter(|(_, op)| op.is(kinds)) {
        let kind = if op.is(SMEM) { SMEM } else { VECTOR_MEMORY };
        let mut clause = (start.max(step.saturating_sub(CLAUSE))..step).rev();
        let earlier =
            clause.clone().map(|other| code.ops[other]).take_while(|other| other.is(kind));
        let (reads, writes) = earlier.fold((op.reads, RegisterSet::default()), |all, other| {
            (all.0 | other.reads, all.1 | other.writes)
        });
        // A load that is alone, or has only stores before it, may overwrite its own address.
        let overwritten = reads & (writes | op.writes);
        if writes.is_empty() || overwritten.is_empty() {
            continue;
        }
        let Some(register) = overwritten.iter().next() else { continue };
        let touches =
            |&other: &usize| (code.ops[other].reads | code.ops[other].writes).contains(register);
        findings.push(code.finding(
            XNACK_REPLAY,
            (
                step,
                clause.find(touches).filter(|&other| code.ops[other].is(kind)).or(Some(step - 1)),
            ),
            format!(
                "this run of memory instructions overwrites {register}, which a replay would read"
            ),
            "insert `s_nop 0` before it, load into other registers, or build for xnack-",
        ));
        start = step;
    }
    findings
}
