//! Runs instructions on a [`State`], over every path, until nothing changes.
//!
//! Only the moves, sums, lane transfers and stack accesses that prologues, epilogues and spills are
//! made of have a meaning here. Any other instruction makes what it writes unknown. A store through
//! a vector address is taken not to hit a save slot, as it can't in a correct program.

use std::collections::BTreeSet;

use gcnkit_isa::{Class, Instruction, Operand, Value};
use gcnkit_target::{Accumulators, Processor};
use rustc_hash::FxHashMap;

use super::Lanes;
use super::state::{Base, Content, Known, Spot, State};
use crate::{Function, Graph, Liveness, Reg, RegisterSet};

/// A call returns its results in this many VGPRs, from v0.
const RESULT_VGPRS: u8 = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Move,
    Add,
    Subtract,
    And,
    /// Saves EXEC, then ORs into it.
    WidenExec,
    /// Saves EXEC, then changes it in some other way.
    SaveExec,
    ReadLane,
    ReadFirstLane,
    WriteLane,
    VectorMove,
    /// Writes a register at a distance that M0 gives.
    IndexedWrite,
    /// Makes vector instructions write such registers.
    IndexedMode,
}

impl Operation {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let mnemonic = instruction.mnemonic();
        Some(
            match mnemonic
                .strip_suffix("_e32")
                .or_else(|| mnemonic.strip_suffix("_e64"))
                .unwrap_or(mnemonic)
            {
                "s_mov_b32" | "s_mov_b64" | "s_movk_i32" => Self::Move,
                "s_add_i32" | "s_add_u32" | "s_add_co_i32" | "s_add_co_u32" | "s_addk_i32"
                | "s_addk_co_i32" => Self::Add,
                "s_sub_i32" | "s_sub_u32" | "s_sub_co_i32" | "s_sub_co_u32" => Self::Subtract,
                "s_and_b32" => Self::And,
                "s_or_saveexec_b32" | "s_or_saveexec_b64" => Self::WidenExec,
                "s_and_saveexec_b32" | "s_and_saveexec_b64" | "s_xor_saveexec_b32"
                | "s_xor_saveexec_b64" => Self::SaveExec,
                "v_readlane_b32" => Self::ReadLane,
                "v_readfirstlane_b32" => Self::ReadFirstLane,
                "v_writelane_b32" => Self::WriteLane,
                "v_mov_b32"
                | "v_accvgpr_write_b32"
                | "v_accvgpr_read_b32"
                | "v_accvgpr_mov_b32" => Self::VectorMove,
                "s_movreld_b32" | "s_movreld_b64" | "v_movreld_b32" | "v_movrelsd_b32" => {
                    Self::IndexedWrite
                }
                "s_set_gpr_idx_on" => Self::IndexedMode,
                _ => return None,
            },
        )
    }
}

/// A load or store of scratch at an address that is the same in every lane.
pub(crate) struct StackAccess {
    /// The address of the first dword.
    pub address: Known,
    pub data: gcnkit_isa::Register,
    pub is_store: bool,
    /// Whether it moves whole registers.
    pub is_whole: bool,
}

pub(crate) struct Machine {
    pub graph: Graph,
    /// What one byte of a lane's stack adds to a stack pointer.
    pub stack_unit: u32,
    pub callee_saved: RegisterSet,
    wave_size: u32,
    /// What each call leaves as it was, by the index of its step.
    survivors: FxHashMap<usize, RegisterSet>,
    /// What is known at the start of each block that can be reached.
    at_block_starts: Vec<Option<Box<State>>>,
}

impl Machine {
    pub fn run(function: &Function<'_>) -> Self {
        let graph = Graph::new(function);
        let processor = Processor::by_name(function.isa.processor());
        let instructions = || graph.steps.iter().filter_map(|step| step.instruction.as_ref());
        let has_flat_stack = processor.is_some_and(|processor| {
            gcnkit_object::descriptor::Targets::ArchitectedScratch.include(processor)
        }) || instructions()
            .any(|instruction| instruction.mnemonic().starts_with("scratch_"));
        let with_agprs = processor
            .is_some_and(|processor| processor.resources.accumulators == Accumulators::Unified);
        let (wave_size, callee_saved) =
            (function.isa.wave_size(), RegisterSet::callee_saved(with_agprs));
        let mut machine = Self {
            stack_unit: if has_flat_stack { 1 } else { wave_size },
            survivors: if instructions().any(is_call) {
                survivors(&graph, callee_saved)
            } else {
                FxHashMap::default()
            },
            at_block_starts: vec![None; graph.blocks.len()],
            graph,
            callee_saved,
            wave_size,
        };
        machine.solve();
        machine
    }

    fn solve(&mut self) {
        let Some(entry) = self.at_block_starts.first_mut() else { return };
        *entry = Some(Box::new(State::at_entry()));
        let mut pending = BTreeSet::from([0]);
        while let Some(block) = pending.pop_first() {
            let Some(state) = self.replay(block, |_, _| {}) else { continue };
            for successor in self.graph.blocks[block].successors() {
                let known = &mut self.at_block_starts[successor];
                if known.as_mut().is_none_or(|known| known.meet(&state)) {
                    known.get_or_insert_with(|| Box::new(state.clone()));
                    pending.insert(successor);
                }
            }
        }
    }

    /// Calls `visit` on each step of a block with the state before it, and returns the state after
    /// them all; `None` if the block can't be reached. At a call `visit` gets only what outlasts it.
    pub fn replay(&self, block: usize, mut visit: impl FnMut(usize, &State)) -> Option<State> {
        let mut state = State::clone(self.at_block_starts[block].as_ref()?);
        for index in self.graph.blocks[block].steps.clone() {
            let instruction = self.graph.steps[index].instruction.as_ref();
            if instruction.is_some_and(is_call) {
                let survivors = self.survivors.get(&index).copied().unwrap_or_default();
                (RegisterSet::ALL - survivors).iter().for_each(|register| state.forget(register));
                for result in (0..RESULT_VGPRS).map(Reg::vector) {
                    // A register with spilled scalars is set aside for them, so it is no result.
                    if !state
                        .contents(Spot::Register(result))
                        .any(|held| matches!(held, Content::Lane(..)))
                    {
                        state.forget(result);
                    }
                }
            }
            visit(index, &state);
            instruction.inspect(|instruction| self.execute(instruction, index, &mut state));
        }
        Some(state)
    }

    fn execute(&self, instruction: &Instruction, index: usize, state: &mut State) {
        let is_done = match (Operation::of(instruction), self.stack_access(instruction, state)) {
            (Some(operation), _) => self.operate(operation, instruction, index, state).is_some(),
            (None, Some(access)) => self.access_stack(&access, state).is_some(),
            (None, None) => false,
        };
        if !is_done {
            RegisterSet::accessed_by(instruction)
                .1
                .iter()
                .for_each(|register| state.forget(register));
        }
    }

    /// `None` leaves it to the caller to forget what the instruction writes.
    fn operate(
        &self,
        operation: Operation,
        instruction: &Instruction,
        index: usize,
        state: &mut State,
    ) -> Option<()> {
        let mut operands = instruction.operands();
        let (destination, first, second) = (operands.next()?, operands.next(), operands.next());
        let Value::Register(written) = destination.value else { return None };
        let target = Reg::each(written).next()?;
        let value = |operand: Option<Operand>, half| scalar_value(&operand?, half, state);
        // A SOPK instruction's destination is its first source too.
        let (left, right) =
            if second.is_some() { (first, second) } else { (Some(destination), first) };
        let result = match operation {
            Operation::Move => [0, 1].map(|half| value(first, half)),
            Operation::Add => match (value(left, 0)?, value(right, 0)?) {
                (Known { base: Base::Zero, offset }, other)
                | (other, Known { base: Base::Zero, offset }) => [Some(other.plus(offset)), None],
                _ => return None,
            },
            Operation::Subtract => {
                [Some(value(left, 0)?.plus(value(right, 0)?.as_constant()?.wrapping_neg())), None]
            }
            Operation::And => {
                let is_alignment = value(right, 0)?.as_constant()?.wrapping_neg().count_ones() == 1;
                let is_stack = matches!(
                    value(left, 0)?.base,
                    Base::Entry(Reg::STACK_POINTER) | Base::Aligned(_)
                );
                [
                    (is_alignment && is_stack)
                        .then_some(Known { base: Base::Aligned(index as u32), offset: 0 }),
                    None,
                ]
            }
            Operation::WidenExec | Operation::SaveExec => {
                let halves = [Reg::EXEC_LO, Reg::EXEC_HI];
                let (old, mask) =
                    (halves.map(|half| state.scalar(half)), [0, 1].map(|half| value(first, half)));
                for (half, mask) in halves.into_iter().zip(mask).take(written.count.into()) {
                    state.set_scalar(
                        half,
                        mask.filter(|&mask| {
                            operation == Operation::WidenExec && mask == Known::constant(-1)
                        }),
                    );
                }
                old
            }
            Operation::ReadLane | Operation::ReadFirstLane => {
                let lane = value(second, 0).and_then(Known::as_constant);
                let holds = |content| match content {
                    Content::Lane(held, value) if lane == Some(held.into()) => Some(value),
                    Content::Uniform(value) if operation == Operation::ReadFirstLane => Some(value),
                    _ => None,
                };
                [state.contents(Spot::Register(only_register(&first?)?)).find_map(holds), None]
            }
            Operation::WriteLane => {
                let lane = u8::try_from(value(second, 0)?.as_constant()?).ok()?;
                let is_elsewhere = |content: &Content| matches!(*content, Content::Lane(other, _) if other != lane);
                let written = value(first, 0)
                    .filter(|value| value.base != Base::Zero)
                    .map(|value| Content::Lane(lane, value));
                let mut contents: Vec<_> = state
                    .contents(Spot::Register(target))
                    .filter(is_elsewhere)
                    .chain(written)
                    .collect();
                contents.sort_unstable();
                state.replace(Spot::Register(target), contents);
                return Some(());
            }
            Operation::VectorMove => {
                match only_register(&first?).filter(|source| !source.is_scalar()) {
                    Some(source) => {
                        self.copy(Spot::Register(source), Spot::Register(target), state)
                    }
                    None => state.replace(
                        Spot::Register(target),
                        [Content::Uniform(
                            value(first, 0).filter(|value| value.base != Base::Zero)?,
                        )],
                    ),
                }
                return Some(());
            }
            Operation::IndexedWrite | Operation::IndexedMode => {
                // The compiler has saved whichever callee-saved registers the array takes.
                let is_hit = |register: &Reg| match operation {
                    Operation::IndexedWrite => {
                        register.is_scalar() == target.is_scalar()
                            && (target.0..target.0 + 32).contains(&register.0)
                    }
                    _ => !register.is_scalar(),
                };
                let hit: RegisterSet =
                    (RegisterSet::ALL - self.callee_saved).iter().filter(is_hit).collect();
                state.intact = state.intact - (hit - Reg::RETURN_ADDRESS.into_iter().collect());
                return None;
            }
        };
        Reg::each(written)
            .zip(result)
            .for_each(|(register, value)| state.set_scalar(register, value));
        Some(())
    }

    /// The access that `instruction` makes to the stack, if its address is known.
    pub fn stack_access(&self, instruction: &Instruction, state: &State) -> Option<StackAccess> {
        let (class, mnemonic) = (instruction.class(), instruction.mnemonic());
        let rest = mnemonic.strip_prefix(if self.stack_unit == 1 { "scratch_" } else { "buffer_" });
        let (_, width) =
            rest.filter(|_| matches!(class, Class::Load | Class::Store))?.split_once('_')?;
        let (mut base, mut data) = (Known::constant(0), None);
        for operand in instruction.operands() {
            match (operand.name, operand.value) {
                ("vaddr", _) => return None,
                ("saddr" | "soffset", _) => base = scalar_value(&operand, 0, state)?,
                ("vdata" | "vdst", Value::Register(register)) => data = Some(register),
                _ => {}
            }
        }
        let offset = instruction
            .modifiers()
            .find(|&(name, _)| name == "offset")
            .map_or(0, |(_, bytes)| bytes as i32);
        let address = Known { offset: base.offset / self.stack_unit as i32, ..base }.plus(offset);
        let is_whole = width.starts_with("dword") || ["b32", "b64", "b96", "b128"].contains(&width);
        Some(StackAccess { address, data: data?, is_store: class == Class::Store, is_whole })
    }

    fn access_stack(&self, access: &StackAccess, state: &mut State) -> Option<()> {
        let slot = |dword: usize| Spot::Stack(access.address.plus(4 * dword as i32));
        if !access.is_whole || access.address.offset % 4 != 0 {
            let aligned = Known { offset: access.address.offset & !3, ..access.address };
            let touched = (0..i32::from(access.data.count) + i32::from(access.is_whole))
                .filter(|_| access.is_store);
            touched.for_each(|dword| state.replace(Spot::Stack(aligned.plus(4 * dword)), []));
            return None;
        }
        for (dword, register) in Reg::each(access.data).map(Spot::Register).enumerate() {
            if access.is_store {
                self.copy(register, slot(dword), state)
            } else {
                self.copy(slot(dword), register, state)
            }
        }
        Some(())
    }

    /// Copies the active lanes.
    fn copy(&self, from: Spot, to: Spot, state: &mut State) {
        let halves = &[Reg::EXEC_LO, Reg::EXEC_HI][..self.wave_size as usize / 32];
        let mask = |lane: u8| state.scalar(*halves.get(usize::from(lane / 32))?)?.as_constant();
        let is_on = |lane: u8| mask(lane).is_some_and(|mask| mask >> (lane % 32) & 1 != 0);
        let lanes = if halves.iter().all(|&half| state.scalar(half) == Some(Known::constant(-1))) {
            Some(Lanes::All)
        } else {
            halves.iter().all(|&half| state.intact.contains(half)).then_some(Lanes::ActiveOnEntry)
        };
        let own = match from {
            Spot::Register(register) if (state.intact & self.callee_saved).contains(register) => {
                Some(Content::Original(register, Lanes::All))
            }
            _ => None,
        };
        let mut is_restored = false;
        let carry = |content| match content {
            Content::Lane(lane, _) => is_on(lane).then_some(content),
            Content::Uniform(_) => Some(content),
            // Only an epilogue puts a register back, and it has EXEC as on entry, traced or not.
            Content::Original(register, _) if to == Spot::Register(register) => {
                is_restored = true;
                None
            }
            Content::Original(register, held) => {
                Some(Content::Original(register, held.min(lanes?)))
            }
        };
        let contents: Vec<_> = state.contents(from).chain(own).filter_map(carry).collect();
        state.replace(to, contents);
        if let Spot::Register(register) = to {
            state.intact.set(register, is_restored);
        }
    }
}

fn is_call(instruction: &Instruction) -> bool {
    instruction.class() == Class::Call
}

/// A call keeps the callee-saved registers and EXEC. It also keeps whatever is read after it
/// without being written, as a compiler arranges when it has seen the callee, unless it is a result.
fn survivors(graph: &Graph, callee_saved: RegisterSet) -> FxHashMap<usize, RegisterSet> {
    let kept = callee_saved | [Reg::EXEC_LO, Reg::EXEC_HI].into_iter().collect();
    let never: RegisterSet = Reg::RETURN_ADDRESS.into_iter().collect();
    let mut survivors = FxHashMap::default();
    Liveness::new(graph, callee_saved).for_each(|index, _, after| {
        if graph.steps[index].instruction.as_ref().is_some_and(is_call) {
            survivors.insert(index, kept | (after - never));
        }
    });
    survivors
}

fn only_register(operand: &Operand) -> Option<Reg> {
    match operand.value {
        Value::Register(register) if !operand.negated && !operand.absolute => {
            Reg::each(register).next()
        }
        _ => None,
    }
}

/// The low (0) or high (1) half of a scalar operand.
fn scalar_value(operand: &Operand, half: usize, state: &State) -> Option<Known> {
    match operand.value {
        Value::Register(register) => state.scalar(Reg::each(register).nth(half)?),
        Value::Inline(bits) | Value::Literal(bits) => {
            Some(Known::constant((bits >> (32 * half)) as i32))
        }
        Value::Immediate(bits) => Some(Known::constant((bits as i16).into())),
    }
}
