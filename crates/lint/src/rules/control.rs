//! Paths that leave the instructions: by a branch, off the end, or into a word that is none.

use gcnkit_flow::Block;
use gcnkit_isa::Class;

use super::{BAD_BRANCH, FALLS_OFF_END, INVALID_INSTRUCTION};
use crate::Finding;
use crate::code::Code;
use crate::traits::{CALL, TRAP};
use crate::units::Kind;

pub fn check(code: &Code<'_>) -> Vec<Finding> {
    let is_reached = code.reachable();
    let blocks = code.graph.blocks.iter().zip(is_reached);
    let exits = blocks.filter(|(block, is_reached)| *is_reached && block.exit.is_some());
    exits.flat_map(|(block, _)| [branch(code, block), end(code, block)]).flatten().collect()
}

fn branch(code: &Code<'_>, block: &Block) -> Option<Finding> {
    let (last, function) = (block.steps.end - 1, &code.unit.function);
    let step = &code.graph.steps[last];
    let target =
        step.instruction?.branch_target(step.address).filter(|_| block.target.is_none())?;
    if code.ops[last].is(CALL) || target == function.end() {
        return None;
    }
    let fix = "branch to a label, and let the assembler work out the distance";
    let Some(unit) = code.program.unit_at((function.section, target)) else {
        let message = format!("the branch goes to {target:#x}, where there is no code");
        let is_whole = code.unit.kind != Kind::Fragment;
        return is_whole.then(|| code.finding(BAD_BRANCH, (last, None), message, fix));
    };
    let cause = code.graph.step_at(target);
    let is_start = cause.is_none() && {
        let offset = (target - unit.function.address) as usize;
        let mut starts = unit.function.isa.instructions(unit.function.code).map(|one| one.0);
        starts.find(|&start| start >= offset) == Some(offset)
    };
    let message = format!("the branch goes to {target:#x}, the middle of an instruction");
    (!is_start).then(|| code.finding(BAD_BRANCH, (last, cause), message, fix))
}

fn end(code: &Code<'_>, block: &Block) -> Option<Finding> {
    let last = block.steps.end - 1;
    let step = &code.graph.steps[last];
    // A trap or a call may never come back, and a compiler writes nothing after one that doesn't.
    let may_stop = code.ops[block.steps.clone()].iter().any(|op| op.is(TRAP | CALL));
    let Some(instruction) = step.instruction else {
        let message = format!("this word is no instruction of {}", code.processor().name);
        let fix = "check the target, or branch around the data";
        return Some(code.finding(INVALID_INSTRUCTION, (last, None), message, fix));
    };
    let runs_on =
        !matches!(instruction.class(), Class::Branch | Class::IndirectBranch | Class::End);
    let leaves = runs_on && last + 1 == code.ops.len()
        || instruction.branch_target(step.address) == Some(code.unit.function.end());
    let fix = match code.unit.kind {
        _ if !leaves || may_stop => return None,
        Kind::Fragment => return None,
        Kind::Kernel => "end the path with `s_endpgm`",
        Kind::Public | Kind::Private => {
            "end the path with a return, such as `s_setpc_b64 s[30:31]`"
        }
    };
    Some(code.finding(FALLS_OFF_END, (last, None), "execution runs past the end of the code", fix))
}
