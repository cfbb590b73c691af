//! Branches, calls, barriers and the ways a wave ends.

use gcnkit_isa::Class;
use gcnkit_target::Generation;

use super::operands::{Destination, Parts, Source};
use super::{Context, Executed, Flow, Op, Translated, Translator};
use crate::wave::place;
use crate::{Call, Reason, State, Wave, code};

/// Far more than any stack that a launch can have has room for.
const DEEPEST_CALL: usize = 1 << 20;
const STACK_POINTER: u8 = 32;
const DEBUG_TRAP: u32 = 3;
/// From gfx11 on, the message that frees a wave's VGPRs just before it ends.
const DEALLOCATE: u32 = 3;

/// Each branch looks at a mask of lanes, or `scc`, and is taken if that isn't zero or, with `false`,
/// if it is. No debugger is attached.
const BRANCHES: [(&str, u8, bool); 11] = [
    ("s_branch", place::ZERO, false),
    ("s_cbranch_scc0", place::SCC, false),
    ("s_cbranch_scc1", place::SCC, true),
    ("s_cbranch_vccz", place::VCC, false),
    ("s_cbranch_vccnz", place::VCC, true),
    ("s_cbranch_execz", place::EXEC, false),
    ("s_cbranch_execnz", place::EXEC, true),
    ("s_cbranch_cdbgsys", place::ZERO, true),
    ("s_cbranch_cdbguser", place::ZERO, true),
    ("s_cbranch_cdbgsys_or_user", place::ZERO, true),
    ("s_cbranch_cdbgsys_and_user", place::ZERO, true),
];

pub enum Control {
    Branch { condition: u8, when: bool, target: u64 },
    Jump(Source),
    Call { target: Source, link: Destination, return_address: u64 },
    Barrier { signals: bool, waits: bool },
    Sleep,
    End,
}

impl Control {
    pub fn execute(&self, context: &Context, wave: &mut Wave) -> Executed<Flow> {
        match *self {
            Control::Branch { condition, when, target } => {
                if (wave.mask(condition) != 0) != when {
                    return Ok(Flow::Next);
                }
                wave.pc = target;
            }
            Control::Jump(target) => {
                wave.pc = checked(context, target.read(wave))?;
                wave.calls.pop_if(|call| call.return_address == wave.pc);
            }
            Control::Call { target, link, return_address } => {
                let target = checked(context, target.read(wave))?;
                if wave.calls.len() == DEEPEST_CALL {
                    return Err(Box::new(Reason::Runaway));
                }
                let (site, stack_pointer, exec) =
                    (wave.pc, wave.scalar(STACK_POINTER), wave.exec());
                wave.calls.push(Call { site, return_address, target, stack_pointer, exec });
                link.write(wave, return_address);
                wave.pc = target;
            }
            Control::Barrier { signals, waits } => {
                wave.signals += u32::from(signals);
                if !waits {
                    return Ok(Flow::Next);
                }
                (wave.state, wave.waits) = (State::AtBarrier, wave.waits + 1);
                return Ok(Flow::Halted);
            }
            Control::Sleep => return Ok(Flow::Sleep),
            Control::End => {
                wave.state = State::Ended;
                return Ok(Flow::Halted);
            }
        }
        Ok(Flow::Jumped)
    }
}

/// A bad pointer is reported at the jump through it, where there is a source line to show.
fn checked(context: &Context, target: u64) -> Executed<u64> {
    Ok(code::fetch(context.launch.memory, target).map(|_| target)?)
}

pub fn translate(translator: &Translator, parts: &Parts, address: u64) -> Translated<Option<Op>> {
    let (instruction, name) = (&parts.instruction, parts.name.as_str());
    let target = instruction.branch_target(address);
    if let Some((&(_, condition, when), target)) = BRANCHES.iter().find(|r| r.0 == name).zip(target)
    {
        return Ok(Some(Op::Control(Control::Branch { condition, when, target })));
    }
    let is_of_group = || Ok::<_, Reason>(parts.immediate()? as i16 == -1);
    Ok(Some(Op::Control(match name {
        _ if instruction.class() == Class::End => Control::End,
        _ if instruction.class() == Class::Call => Control::Call {
            target: target
                .map_or_else(|| parts.scalar(parts.source(0)?), |t| Ok(Source::Constant(t)))?,
            link: parts.destination(parts.result(0)?)?,
            return_address: address + instruction.size() as u64,
        },
        "s_setpc_b64" => Control::Jump(parts.scalar(parts.source(0)?)?),
        "s_barrier" => Control::Barrier { signals: true, waits: true },
        "s_barrier_signal" if is_of_group()? => Control::Barrier { signals: true, waits: false },
        "s_barrier_wait" if is_of_group()? => Control::Barrier { signals: false, waits: true },
        "s_sleep" | "s_sleep_var" => Control::Sleep,
        "s_trap" if parts.immediate()? == DEBUG_TRAP => return Ok(Some(Op::Nothing)),
        "s_trap" => return Err(Reason::Trap(parts.immediate()? as u16)),
        "s_sethalt" | "s_setkill" if parts.immediate()? & 1 == 1 => return Err(Reason::Halt),
        "s_sethalt" | "s_setkill" => return Ok(Some(Op::Nothing)),
        "s_code_end" | "v_illegal" => return Err(Reason::IllegalInstruction),
        "s_sendmsg"
            if translator.generation >= Generation::Gfx11 && parts.immediate()? == DEALLOCATE =>
        {
            return Ok(Some(Op::Nothing));
        }
        _ => return Ok(None),
    })))
}
