//! Instructions, translated for execution.
//!
//! A [`Translator`] settles all that the bytes decide: the meaning, the registers, the modifiers
//! and what differs between generations. Executing an [`Op`] only moves and computes values. One
//! that fails has changed nothing.

mod control;
mod cross;
mod operands;
mod scalar;
mod shuffle;
mod state;
mod transfer;
mod vector;

use std::rc::Rc;

use gcnkit_isa::{Class, Instruction};
use gcnkit_target::{Generation, Processor};
use rustc_hash::FxHashMap;

use crate::dispatch::Launch;
use crate::row::Row;
use crate::{Reason, Wave};
use operands::Parts;

/// Instructions that change only timing or caches, by the start of their names. Waits are such too.
const WITHOUT_EFFECT: &[&str] = &[
    "s_nop",
    "v_nop",
    "ds_nop",
    "s_clause",
    "s_delay_alu",
    "s_version",
    "s_setprio",
    "s_wakeup",
    "s_incperflevel",
    "s_decperflevel",
    "s_ttracedata",
    "s_inst_prefetch",
    "s_set_inst_prefetch_distance",
    "s_prefetch_",
    "s_buffer_prefetch_",
    "s_atc_probe",
    "s_dcache_inv",
    "s_dcache_wb",
    "s_gl1_inv",
    "s_icache_inv",
    "v_pipeflush",
    "v_clrexcp",
    "buffer_gl",
    "buffer_inv",
    "buffer_wb",
    "global_inv",
    "global_wb",
];

#[repr(u8)]
pub enum Op {
    Nothing,
    Scalar(scalar::Scalar),
    State(state::Change),
    Control(control::Control),
    Vector(Rc<vector::Vector>),
    Cross(cross::Cross),
    Transfer(Box<transfer::Transfer>),
    ScalarLoad(transfer::ScalarLoad),
    Stop(Box<Reason>),
}

/// Where a wave goes after an instruction.
#[derive(Clone, Copy)]
pub enum Flow {
    Next,
    /// To its new `pc`.
    Jumped,
    /// On, but it would like others to go first.
    Sleep,
    /// Nowhere: it has ended, or waits at a barrier.
    Halted,
}

/// What instructions reach besides their wave and its LDS.
pub struct Context<'a> {
    pub launch: &'a Launch<'a>,
    /// Instructions so far. It serves as the clock.
    pub executed: u64,
    /// Is set by a change to global memory, and by a look at the clock.
    pub has_effects: bool,
}

/// Room for values on their way.
#[derive(Default)]
pub struct Buffers {
    vector: vector::Buffers,
    transfer: transfer::Buffers,
}

type Executed<T = ()> = Result<T, Box<Reason>>;
type Translated<T = Op> = Result<T, Reason>;

impl Op {
    /// A copy, if it is arithmetic.
    fn arithmetic(&self) -> Option<Op> {
        match self {
            Op::Scalar(op) => Some(Op::Scalar(*op)),
            Op::Vector(op) => Some(Op::Vector(op.clone())),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn execute(
        &self,
        context: &mut Context,
        wave: &mut Wave,
        lds: &mut [u8],
        buffers: &mut Buffers,
    ) -> Executed<Flow> {
        // Two tests cost less than a jump through a table, which virtual machines predict badly.
        match self {
            Op::Vector(op) => op.execute(wave, &mut buffers.vector)?,
            Op::Scalar(op) => op.execute(wave),
            _ => return self.execute_other(context, wave, lds, buffers),
        }
        Ok(Flow::Next)
    }

    #[inline(never)]
    fn execute_other(
        &self,
        context: &mut Context,
        wave: &mut Wave,
        lds: &mut [u8],
        buffers: &mut Buffers,
    ) -> Executed<Flow> {
        match self {
            Op::Nothing | Op::Vector(_) | Op::Scalar(_) => {}
            Op::State(op) => op.execute(context, wave),
            Op::Control(op) => return op.execute(context, wave),
            Op::Cross(op) => op.execute(wave),
            Op::Transfer(op) => op.execute(context, wave, lds, &mut buffers.transfer)?,
            Op::ScalarLoad(op) => op.execute(context, wave)?,
            Op::Stop(reason) => return Err(reason.clone()),
        }
        Ok(Flow::Next)
    }
}

pub struct Translator {
    generation: Generation,
    vgprs: usize,
    agprs: usize,
    /// Constants are spread over the lanes once.
    constants: FxHashMap<u32, Rc<Row>>,
    /// Unrolled code repeats its arithmetic, which means the same at any address.
    arithmetic: FxHashMap<Box<[u8]>, Op>,
}

impl Translator {
    pub fn new(generation: Generation, vgprs: usize, agprs: usize) -> Self {
        Self {
            generation,
            vgprs,
            agprs,
            constants: FxHashMap::default(),
            arithmetic: FxHashMap::default(),
        }
    }

    pub fn translate(&mut self, instruction: &Instruction, address: u64) -> Translated {
        if let Some(known) = self.arithmetic.get(instruction.bytes()).and_then(Op::arithmetic) {
            return Ok(known);
        }
        let op = self.translate_anew(instruction, address)?;
        self.arithmetic.extend(op.arithmetic().map(|op| (instruction.bytes().into(), op)));
        Ok(op)
    }

    fn translate_anew(&mut self, instruction: &Instruction, address: u64) -> Translated {
        let parts = Parts::of(instruction);
        let name = parts.name.as_str();
        if instruction.class() == Class::Wait || WITHOUT_EFFECT.iter().any(|s| name.starts_with(s))
        {
            return Ok(Op::Nothing);
        }
        let special = [control::translate, state::translate, cross::translate];
        for translate in special {
            if let Some(op) = translate(self, &parts, address)? {
                return Ok(op);
            }
        }
        match instruction.class() {
            Class::ScalarAlu => match scalar::translate(&parts)? {
                Some(op) => Ok(Op::Scalar(op)),
                None => vector::translate(self, &parts),
            },
            Class::VectorAlu => vector::translate(self, &parts),
            Class::Load | Class::Store | Class::Atomic => transfer::translate(self, &parts),
            _ => Err(parts.unimplemented()),
        }
    }

    fn constant(&mut self, value: u32) -> Rc<Row> {
        self.constants.entry(value).or_insert_with(|| Rc::new(Row::splat(value))).clone()
    }
}

/// Whether the simulator can execute `instruction`, with the modifiers that it has.
pub fn is_implemented(instruction: &Instruction) -> bool {
    Processor::by_name(instruction.isa().processor()).is_some_and(|processor| {
        let op = Translator::new(processor.generation(), 256, 256).translate(instruction, 0);
        !matches!(op, Err(Reason::Unimplemented(_)))
    })
}
