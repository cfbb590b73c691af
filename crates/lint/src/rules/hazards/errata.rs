//! Faults of single GPUs that fit neither table.

use gcnkit_flow::Reg;
use gcnkit_isa::{Register, RegisterFile, Value};

use super::distance::look_back;
use super::{GFX10_1, GFX11_0, GFX11_5, GFX90A, Gpus};
use crate::Finding;
use crate::code::Code;
use crate::op::{READ, VGPR};
use crate::rules::{ALU_HAZARD, ERRATUM};
use crate::traits::*;

/// The GPUs, the instructions to look at, and the check of one such step.
type Erratum = (Gpus, Traits, fn(&Code<'_>, usize) -> Option<Finding>);

const ERRATA: &[Erratum] = &[
    (GFX90A, SHIFT_64, shift_count_in_last_register),
    (GFX10_1, BRANCH, branch_offset),
    (GFX10_1, INST_PREFETCH, instruction_prefetch),
    (GFX11_0 | GFX11_5, VALU, partial_forwarding),
];

pub fn check(code: &Code<'_>) -> Vec<Finding> {
    let errata =
        ERRATA.iter().filter(|row| row.0 & code.tables.gpus != 0 && row.1 & code.traits != 0);
    let findings = errata.flat_map(|&(_, traits, check)| {
        let steps = (0..code.ops.len()).filter(move |&step| code.ops[step].is(traits));
        steps.filter_map(move |step| check(code, step))
    });
    findings.collect()
}

fn shift_count_in_last_register(code: &Code<'_>, step: usize) -> Option<Finding> {
    let count = code.graph.steps[step].instruction?.operands().nth(1)?.value;
    let Value::Register(count @ Register { file: RegisterFile::Vector, index, .. }) = count else {
        return None;
    };
    (code.launch()?.vgprs()? == u32::from(index) + 1).then(|| {
        let message =
            format!("a 64-bit shift takes its count from {count}, the last allocated VGPR");
        code.finding(ERRATUM, (step, None), message, "keep the count in another register")
    })
}

fn branch_offset(code: &Code<'_>, step: usize) -> Option<Finding> {
    (code.graph.steps[step].instruction?.branch_target(0)? == 4 + 4 * 0x3f).then(|| {
        let message = "gfx10.1 mishandles a branch offset of 0x3f";
        code.finding(ERRATUM, (step, None), message, "insert `s_nop 0` after it")
    })
}

fn instruction_prefetch(code: &Code<'_>, step: usize) -> Option<Finding> {
    Some(code.finding(ERRATUM, (step, None), "s_inst_prefetch can hang gfx10.1", "remove it"))
}

/// In a wave of 64, a VALU instruction reads two VGPRs that were written on either side of a scalar
/// write of EXEC: the later within 4 VALU instructions of it, the earlier within 2 of the later.
fn partial_forwarding(code: &Code<'_>, step: usize) -> Option<Finding> {
    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    struct Path {
        /// VALU instructions since the reader or, once there is one, since the later write.
        valus: u8,
        later: Option<Register>,
        is_past_exec: bool,
    }
    if code.unit.function.isa.wave_size() != 64 {
        return None;
    }
    let sources = || code.ops[step].with(READ).filter(|used| used.roles & VGPR != 0);
    let first = sources().next()?.register;
    sources().find(|other| other.register != first)?;
    let mut cause = None;
    let start = Path { valus: 0, later: None, is_past_exec: false };
    look_back(code, (code.graph.block_of(step), step), start, |path, earlier| {
        let op = code.ops[earlier];
        if op.is(SALU) && op.writes.contains(Reg::EXEC_LO) {
            path.is_past_exec = true;
            return path.later.is_some();
        }
        if !op.is(VALU) {
            return !op.is(MEMORY | VA_VDST);
        }
        let is_written = |source: &Register| Reg::each(*source).any(|one| op.writes.contains(one));
        let mut written = sources().map(|used| used.register).filter(is_written);
        match written.find(|&source| Some(source) != path.later) {
            Some(_) if path.is_past_exec => cause = Some(earlier),
            Some(source) if path.later.is_none() => (path.later, path.valus) = (Some(source), 0),
            _ => path.valus += 1,
        }
        cause.is_none() && path.valus <= if path.later.is_some() { 2 } else { 4 }
    });
    Some(code.finding(
        ALU_HAZARD,
        (step, Some(cause?)),
        "two VGPRs are read that were written just before and just after a change of EXEC",
        "insert `s_waitcnt_depctr depctr_va_vdst(0)` before it",
    ))
}
