//! The instructions that spill registers and bring them back.
//!
//! Nothing in the code marks a spill, so they are known by their shape. A vector spill is a store of
//! whole registers to a fixed place in the stack that is loaded from again in the same way. A scalar
//! spill is a write to a fixed lane that is read from again.

use gcnkit_isa::{Instruction, Register, Value};
use rustc_hash::FxHashSet;

use crate::frames::machine::{Machine, Operation};
use crate::frames::state::{Known, State};
use crate::{Function, Graph};

/// What a spill instruction moves, and which way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SpillKind {
    /// Vector registers to the stack.
    VectorSpill,
    /// Back again.
    VectorReload,
    /// An SGPR to a lane of a VGPR.
    ScalarSpill,
    /// Back again.
    ScalarReload,
}

/// One instruction that spills or reloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spill {
    /// Its index in [`Graph::steps`].
    pub step: usize,
    /// What it does.
    pub kind: SpillKind,
    /// How many 32-bit registers it moves.
    pub registers: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Stack(Known),
    /// The compiler moves the VGPRs that hold lanes about, so only the lane tells.
    Lane(u64),
}

struct Access {
    step: usize,
    is_write: bool,
    first: Place,
    registers: u32,
}

impl Access {
    fn places(&self) -> impl Iterator<Item = Place> {
        (0..self.registers as i32).map(|dword| match self.first {
            Place::Stack(address) => Place::Stack(address.plus(4 * dword)),
            lane => lane,
        })
    }
}

/// The graph of `function`, and its spills and reloads in order.
pub fn spills(function: &Function<'_>) -> (Graph, Vec<Spill>) {
    let machine = Machine::run(function);
    let mut accesses = Vec::new();
    for block in 0..machine.graph.blocks.len() {
        machine.replay(block, |step, state| {
            let instruction = machine.graph.steps[step].instruction.as_ref();
            accesses.extend(
                instruction.and_then(|instruction| access(&machine, instruction, step, state)),
            );
        });
    }
    let touched: FxHashSet<_> = accesses
        .iter()
        .flat_map(|access| access.places().map(|place| (place, access.is_write)))
        .collect();
    let spill = |access: &Access| {
        let kind = match (access.first, access.is_write) {
            (Place::Stack(_), true) => SpillKind::VectorSpill,
            (Place::Stack(_), false) => SpillKind::VectorReload,
            (Place::Lane(_), true) => SpillKind::ScalarSpill,
            (Place::Lane(_), false) => SpillKind::ScalarReload,
        };
        let has_partner = access.places().any(|place| touched.contains(&(place, !access.is_write)));
        has_partner.then_some(Spill { step: access.step, kind, registers: access.registers })
    };
    let spills = accesses.iter().filter_map(spill).collect();
    (machine.graph, spills)
}

fn access(
    machine: &Machine,
    instruction: &Instruction,
    step: usize,
    state: &State,
) -> Option<Access> {
    if let Some(access) = machine.stack_access(instruction, state).filter(|access| access.is_whole)
    {
        let Register { count, .. } = access.data;
        return Some(Access {
            step,
            is_write: access.is_store,
            first: Place::Stack(access.address),
            registers: count.into(),
        });
    }
    let operation = Operation::of(instruction)
        .filter(|found| matches!(found, Operation::WriteLane | Operation::ReadLane))?;
    let Value::Inline(lane) = instruction.operands().nth(2)?.value else { return None };
    Some(Access {
        step,
        is_write: operation == Operation::WriteLane,
        first: Place::Lane(lane),
        registers: 1,
    })
}
