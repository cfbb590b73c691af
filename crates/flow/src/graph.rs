//! Basic blocks and the edges between them.

use std::ops::Range;

use gcnkit_isa::{Class, Instruction, Value};

use crate::Function;

/// An instruction at its address.
#[derive(Clone, Copy)]
pub struct Step {
    /// Its address.
    pub address: u64,
    /// What it is; `None` for a word that is no instruction.
    pub instruction: Option<Instruction>,
}

/// How control leaves a function from a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The wave ends.
    End,
    /// A return or a tail call: to an address in registers, or outside the function.
    Jump,
    /// Into the middle of an instruction, into a word that is none, or off the end.
    Astray,
}

/// Instructions that run together.
#[derive(Clone, Debug)]
pub struct Block {
    /// Its part of [`Graph::steps`].
    pub steps: Range<usize>,
    /// The block that it runs on into.
    pub next: Option<usize>,
    /// The block that it branches to.
    pub target: Option<usize>,
    /// How it can leave the function.
    pub exit: Option<Exit>,
}

impl Block {
    /// The blocks that can follow it.
    pub fn successors(&self) -> impl Iterator<Item = usize> + use<> {
        self.next.into_iter().chain(self.target)
    }
}

/// The control-flow graph of a function. A call doesn't end a block.
pub struct Graph {
    /// Every instruction, by address.
    pub steps: Vec<Step>,
    /// Every block, by address; the first is the entry.
    pub blocks: Vec<Block>,
    predecessors: Vec<Vec<usize>>,
}

/// Where control goes from the last instruction of a block.
#[derive(Clone, Copy, Default)]
struct Transfer {
    runs_on: bool,
    target: Option<usize>,
    exit: Option<Exit>,
}

impl Graph {
    /// Decodes `function` and finds its blocks.
    pub fn new(function: &Function<'_>) -> Self {
        let step = |(offset, decoded): (usize, Result<_, _>)| Step {
            address: function.address.wrapping_add(offset as u64),
            instruction: decoded.ok(),
        };
        let steps: Vec<_> = function.isa.instructions(function.code).map(step).collect();
        let transfers: Vec<_> = (0..steps.len())
            .filter_map(|index| Some((index, transfer(&steps, index, function)?)))
            .collect();
        let after_transfers =
            transfers.iter().flat_map(|&(index, transfer)| [Some(index + 1), transfer.target]);
        let mut starts: Vec<_> = after_transfers.flatten().chain([0, steps.len()]).collect();
        starts.sort_unstable();
        starts.dedup();

        let mut transfers = transfers.into_iter().peekable();
        let block_at =
            |step: usize| starts.binary_search(&step).ok().filter(|_| step < steps.len());
        let block = |bounds: &[usize]| {
            let last = transfers.next_if(|&(index, _)| index + 1 == bounds[1]);
            let transfer = last
                .map_or(Transfer { runs_on: true, ..Transfer::default() }, |(_, transfer)| {
                    transfer
                });
            let next = block_at(bounds[1]).filter(|_| transfer.runs_on);
            let runs_off = (transfer.runs_on && next.is_none()).then_some(Exit::Astray);
            Block {
                steps: bounds[0]..bounds[1],
                next,
                target: transfer.target.and_then(block_at),
                exit: transfer.exit.or(runs_off),
            }
        };
        let blocks: Vec<_> = starts.windows(2).map(block).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (index, block) in blocks.iter().enumerate() {
            block.successors().for_each(|successor| predecessors[successor].push(index));
        }
        Self { steps, blocks, predecessors }
    }

    /// The blocks that can come before `block`.
    pub fn predecessors(&self, block: usize) -> &[usize] {
        &self.predecessors[block]
    }

    /// The index of the step that covers `address`.
    pub fn step_at(&self, address: u64) -> Option<usize> {
        let index = self.steps.partition_point(|step| step.address <= address).checked_sub(1)?;
        let step = &self.steps[index];
        (address - step.address
            < step.instruction.map_or(4, |instruction| instruction.size() as u64))
        .then_some(index)
    }

    /// The index of the block that holds a step.
    pub fn block_of(&self, step: usize) -> usize {
        self.blocks.partition_point(|block| block.steps.end <= step)
    }
}

/// `None` for an instruction that only runs on.
fn transfer(steps: &[Step], index: usize, function: &Function<'_>) -> Option<Transfer> {
    let leave = |exit| Some(Transfer { exit: Some(exit), ..Transfer::default() });
    let Step { address, instruction: Some(instruction) } = &steps[index] else {
        return leave(Exit::Astray);
    };
    let class = instruction.class();
    let target = match class {
        Class::End => return leave(Exit::End),
        Class::Branch | Class::ConditionalBranch => instruction.branch_target(*address),
        Class::IndirectBranch => long_branch_target(&steps[..=index]),
        _ => return None,
    };
    let inside = target.filter(|target| (function.address..function.end()).contains(target));
    // A function that tail-calls itself has left its frame first, so that is no edge.
    let inside =
        inside.filter(|&target| class != Class::IndirectBranch || target != function.address);
    let target =
        inside.and_then(|target| steps.binary_search_by_key(&target, |step| step.address).ok());
    let exit = if inside.is_some() { Exit::Astray } else { Exit::Jump };
    Some(Transfer {
        runs_on: class == Class::ConditionalBranch,
        target,
        exit: target.is_none().then_some(exit),
    })
}

/// Where the last of `steps` jumps, if that is `s_add_pc_i64` or ends the sequence that compilers
/// write for a far target: get the PC, add to it, jump.
fn long_branch_target(steps: &[Step]) -> Option<u64> {
    /// Waits and a sign extension may lie between the parts.
    const LONGEST_SEQUENCE: usize = 10;
    let (jump, before) = steps.split_last()?;
    let constant = |instruction: &Instruction| match instruction.operands().last()?.value {
        Value::Inline(bits) | Value::Literal(bits) => Some(bits),
        Value::Register(_) | Value::Immediate(_) => None,
    };
    let after = |step: &Step| Some(step.address.wrapping_add(step.instruction?.size() as u64));
    let Value::Register(pair) = jump.instruction?.operands().next()?.value else {
        let (bits, is_short) = (constant(&jump.instruction?)?, jump.instruction?.size() <= 8);
        return Some(after(jump)?.wrapping_add(if is_short { bits as i32 as u64 } else { bits }));
    };
    let mut distance = None;
    for step in before.iter().rev().take(LONGEST_SEQUENCE) {
        let instruction = step.instruction?;
        let Some(Value::Register(written)) =
            instruction.operands().next().map(|operand| operand.value)
        else {
            continue;
        };
        match instruction.mnemonic() {
            _ if !written.overlaps(pair) => {}
            // In an unlinked object the distance is still zero, and the target is elsewhere.
            "s_getpc_b64" | "s_get_pc_i64" => {
                return after(step)?.checked_add_signed(distance.filter(|&bytes| bytes != 0)?);
            }
            // A function is shorter than 2 GiB, so the low half says all.
            "s_add_u32" | "s_add_co_u32" | "s_add_nc_u64" => {
                distance = Some((constant(&instruction)? as i32).into())
            }
            "s_sub_u32" | "s_sub_co_u32" => {
                distance = Some(-i64::from(constant(&instruction)? as i32))
            }
            "s_addc_u32" | "s_add_co_ci_u32" | "s_subb_u32" | "s_sub_co_ci_u32"
            | "s_sext_i32_i16" => {}
            _ => return None,
        }
    }
    None
}
