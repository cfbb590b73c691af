//! Unwind rules, derived from what the code does.
//!
//! The code is run on symbols: each register starts as "its value on entry", and is followed
//! through moves, sums, lanes and the stack, on all paths at once. A rule then says where that
//! value is now. Unlike a compiler's, the rules hold at every instruction of a prologue or epilogue.

pub(crate) mod machine;
mod rows;
pub(crate) mod state;

use gcnkit_isa::{Class, Value};
use machine::Machine;
use state::Base;

use crate::{Function, Reg, RegisterSet};

/// An SGPR's contents plus a constant, in the unit of the stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Pointer {
    pub sgpr: u8,
    pub offset: i32,
}

/// A dword for each lane, in the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// What it is counted from: the CFA or, in a realigned frame, this.
    pub base: Option<Pointer>,
    /// Its distance from there, in bytes of one lane.
    pub offset: i32,
}

/// Which lanes of a vector register were copied. The others are still in the register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lanes {
    /// Those that were active on entry to the function.
    ActiveOnEntry,
    /// All.
    All,
}

/// Where the value that a register had on entry is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// A scalar, in the SGPR with this number.
    Scalar(u8),
    /// A scalar, in one lane of a vector register.
    Lane(Reg, u8),
    /// A scalar, in one lane of a stack slot; with no lane given, in each lane active on entry.
    StackLane(Slot, Option<u8>),
    /// A vector, in another register.
    Vector(Reg, Lanes),
    /// A vector, in a stack slot.
    Stack(Slot, Lanes),
    /// Nowhere that the analysis can tell.
    Unknown,
}

/// Where the caller goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReturnAddress {
    /// There is no caller: this is a kernel.
    None,
    /// The homes of its low and its high half, neither unknown.
    In([Home; 2]),
    /// The analysis can't tell, as in a function that never returns and so didn't save it.
    Unknown,
}

/// The rules for a range of addresses. Those at a call hold for as long as the call lasts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
    /// The canonical frame address: the stack pointer on entry, also in a realigned frame. `None`
    /// in a kernel, where it is 0, and where the analysis can't tell.
    pub cfa: Option<Pointer>,
    /// The return address.
    pub return_address: ReturnAddress,
    /// By register: each callee-saved one that no longer holds its value, and the halves of EXEC
    /// likewise or while a lane has a copy. s32 is left to [`Row::cfa`].
    pub saved: Vec<(Reg, Home)>,
}

impl Row {
    /// Whether it is enough to find the caller, or says that there is none.
    pub fn is_complete(&self) -> bool {
        match self.return_address {
            ReturnAddress::None => true,
            ReturnAddress::In(_) => self.cfa.is_some(),
            ReturnAddress::Unknown => false,
        }
    }
}

/// Why a function gets no rules at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Undecided {
    /// It was built by GCC, or returns through other registers than s30 and s31.
    #[error("it doesn't follow LLVM's calling convention")]
    OtherConvention,
    /// It reaches the VGPRs from v256 on by switching banks, which isn't followed.
    #[error("it switches banks of VGPRs")]
    BankedRegisters,
}

/// The unwind rules of one function.
pub struct Frames {
    rows: Vec<Row>,
    /// A kernel needs no analysis.
    machine: Option<Machine>,
}

impl Frames {
    /// Derives the rules.
    pub fn derive(function: &Function<'_>) -> Result<Self, Undecided> {
        if function.is_kernel {
            let (start, end) = (function.address, function.end());
            let row = Row {
                start,
                end,
                cfa: None,
                return_address: ReturnAddress::None,
                saved: Vec::new(),
            };
            return Ok(Self { rows: vec![row], machine: None });
        }
        if !function.follows_llvm {
            return Err(Undecided::OtherConvention);
        }
        let machine = Machine::run(function);
        let mut rows = rows::Builder::new(&machine, function.end());
        let mut obstacle = None;
        for (number, block) in machine.graph.blocks.iter().enumerate() {
            let reached = machine.replay(number, |index, state| {
                obstacle = obstacle.or_else(|| {
                    find_obstacle(machine.graph.steps[index].instruction.as_ref()?, state)
                });
                rows.add(index, Some(state));
            });
            if reached.is_none() {
                rows.add(block.steps.start, None);
            }
        }
        let rows = rows.finish();
        obstacle.map_or(Ok(Self { rows, machine: Some(machine) }), Err)
    }

    /// The analysis, which a kernel doesn't need.
    pub(crate) fn machine(&self) -> Option<&Machine> {
        self.machine.as_ref()
    }

    /// The rows, which cover the function in order. Where no path leads, nothing is known.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The row that covers `address`.
    pub fn row_at(&self, address: u64) -> Option<&Row> {
        self.rows
            .get(self.rows.partition_point(|row| row.end <= address))
            .filter(|row| row.start <= address)
    }

    /// What one byte of a lane's stack adds to a stack pointer: 1 with flat scratch, and the wave
    /// size with buffer scratch. `None` for a kernel.
    pub fn stack_unit(&self) -> Option<u32> {
        self.machine.as_ref().map(|machine| machine.stack_unit)
    }

    /// The registers that at `address` hold what they did on entry, whatever the convention says.
    pub fn untouched_at(&self, address: u64) -> RegisterSet {
        let mut untouched = RegisterSet::default();
        if let Some(machine) = &self.machine
            && let Some(step) = machine.graph.step_at(address)
        {
            machine.replay(machine.graph.block_of(step), |index, state| {
                if index == step {
                    untouched = state.intact;
                }
            });
        }
        untouched
    }
}

fn find_obstacle(instruction: &gcnkit_isa::Instruction, state: &state::State) -> Option<Undecided> {
    let is_jump = instruction.class() == Class::IndirectBranch;
    if !is_jump && instruction.mnemonic() != "s_set_vgpr_msb" {
        return None;
    }
    match instruction.operands().next()?.value {
        Value::Register(target) => match state.scalar(Reg::each(target).next()?)?.base {
            Base::Entry(from) if from != Reg::RETURN_ADDRESS[0] => Some(Undecided::OtherConvention),
            _ => None,
        },
        banks => (!is_jump && banks != Value::Immediate(0)).then_some(Undecided::BankedRegisters),
    }
}
