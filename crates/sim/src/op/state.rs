//! Instructions that read or set the wave's own state: modes, clocks, the program counter.

use gcnkit_isa::Value;
use gcnkit_target::Generation::{self, Gfx9, Gfx10, Gfx11, Gfx12};
use std::ops::RangeInclusive;

use super::operands::{Destination, Parts, Source};
use super::{Context, Op, Translated, Translator};
use crate::wave::place;
use crate::{LOCAL_APERTURE, PRIVATE_APERTURE, Reason, Wave};

/// The bit of `MODE` that makes `m0` an index into the VGPRs.
pub const INDEXES_VGPRS: u32 = 27;
/// The message that asks for the time.
const REAL_TIME: u32 = 0x83;

/// What a hardware register holds.
#[derive(Clone, Copy)]
pub enum Holds {
    Value(Source),
    /// The clock, from this bit on.
    Clock(u8),
}

const APERTURES: u64 = LOCAL_APERTURE.start >> 48 << 16 | PRIVATE_APERTURE.start >> 48;
const ZERO: Holds = Holds::Value(Source::Constant(0));

/// By number. The hardware IDs say that every wave is in the first slot of the first unit.
const HARDWARE_REGISTERS: [(u32, RangeInclusive<Generation>, Holds); 11] = [
    (1, Gfx9..=Gfx12, Holds::Value(Source::Dword(place::MODE))),
    (4, Gfx9..=Gfx9, ZERO),
    (15, Gfx9..=Gfx11, Holds::Value(Source::Constant(APERTURES))),
    (20, Gfx9..=Gfx9, ZERO),
    (20, Gfx10..=Gfx12, Holds::Value(Source::Dword(place::FLAT_SCRATCH))),
    (21, Gfx10..=Gfx12, Holds::Value(Source::Dword(place::FLAT_SCRATCH + 1))),
    (23, Gfx10..=Gfx12, ZERO),
    (24, Gfx10..=Gfx12, ZERO),
    (26, Gfx12..=Gfx12, Holds::Value(Source::Dword(place::DISCARD))),
    (29, Gfx10..=Gfx12, Holds::Clock(0)),
    (30, Gfx12..=Gfx12, Holds::Clock(32)),
];

/// Adjacent bits of a scalar register, and the value for them.
pub struct Setting {
    place: u8,
    shift: u32,
    width: u32,
    value: Source,
}

pub enum Change {
    Get {
        from: Holds,
        shift: u32,
        width: u32,
        to: Destination,
    },
    Set(Box<[Setting]>),
    /// A move in which `m0` adds to the number of the source, or of the destination.
    Relative {
        from: Source,
        to: Destination,
        moves_source: bool,
    },
}

fn ones(width: u32) -> u64 {
    !u64::MAX.unbounded_shl(width)
}

impl Change {
    pub fn execute(&self, context: &mut Context, wave: &mut Wave) {
        match *self {
            Change::Get { from, shift, width, to } => {
                let value = match from {
                    Holds::Value(source) => source.read(wave),
                    Holds::Clock(first) => {
                        context.has_effects = true;
                        context.executed >> first
                    }
                };
                to.write(wave, value >> shift & ones(width));
            }
            Change::Set(ref settings) => {
                for &Setting { place, shift, width, value } in settings {
                    let (bits, value) = (ones(width) << shift, value.read(wave) << shift);
                    wave.set_scalar(
                        place,
                        wave.scalar(place) & !bits as u32 | (value & bits) as u32,
                    );
                }
            }
            Change::Relative { mut from, mut to, moves_source } => {
                // Past the last SGPR, hardware reads the first and drops a write.
                let moved = |place: u8| {
                    let index = u32::from(place).saturating_add(wave.m0()) as usize;
                    (index + usize::from(to.is_pair) < wave.sgpr_count).then_some(index as u8)
                };
                match &mut from {
                    Source::Dword(place) | Source::Pair(place) if moves_source => {
                        *place = moved(*place).unwrap_or(0);
                    }
                    _ if moves_source => {}
                    _ => to.place = moved(to.place).unwrap_or(place::DISCARD),
                }
                to.write(wave, from.read(wave));
            }
        }
    }
}

/// The register that `hwreg(…)` names, its first bit and its width.
fn hardware_register(generation: Generation, parts: &Parts) -> Translated<(Holds, u32, u32)> {
    let Some(Value::Immediate(field)) = parts.named("hwreg").map(|operand| operand.value) else {
        return Err(parts.unimplemented());
    };
    let (number, shift) = (field as u32 & 63, field as u32 >> 6 & 31);
    let row = HARDWARE_REGISTERS.iter().find(|row| row.0 == number && row.1.contains(&generation));
    let row = row.ok_or_else(|| parts.lacks(&format!("of hardware register {number}")))?;
    Ok((row.2, shift, ((field as u32 >> 11 & 31) + 1).min(32 - shift)))
}

pub fn translate(translator: &Translator, parts: &Parts, address: u64) -> Translated<Option<Op>> {
    let source = |index| parts.scalar(parts.source(index)?);
    let get = |from, shift, width| {
        Ok::<_, Reason>(Change::Get {
            from,
            shift,
            width,
            to: parts.destination(parts.result(0)?)?,
        })
    };
    let bits = |place, shift, width, value| Setting { place, shift, width, value };
    let indexing = |is_on| bits(place::MODE, INDEXES_VGPRS, 1, Source::Constant(is_on));
    let (index, which) =
        (|value| bits(place::M0, 0, 8, value), |value| bits(place::M0, 12, 4, value));
    Ok(Some(Op::State(match parts.name.as_str() {
        "s_getpc_b64" => get(Holds::Value(Source::Constant(address + 4)), 0, 64)?,
        "s_memtime" | "s_memrealtime" => get(Holds::Clock(0), 0, 64)?,
        "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64" if parts.immediate()? == REAL_TIME => {
            get(Holds::Clock(0), 0, 64)?
        }
        "s_getreg_b32" => {
            let (from, shift, width) = hardware_register(translator.generation, parts)?;
            get(from, shift, width)?
        }
        "s_setreg_b32" | "s_setreg_imm32_b32" => {
            let register = hardware_register(translator.generation, parts)?;
            let (Holds::Value(Source::Dword(place)), shift, width) = register else {
                return Err(parts.lacks("of this hardware register"));
            };
            Change::Set([bits(place, shift, width, source(1)?)].into())
        }
        "s_round_mode" => Change::Set([bits(place::MODE, 0, 4, source(0)?)].into()),
        "s_denorm_mode" => Change::Set([bits(place::MODE, 4, 4, source(0)?)].into()),
        "s_set_gpr_idx_on" => {
            Change::Set([index(source(0)?), which(source(1)?), indexing(1)].into())
        }
        "s_set_gpr_idx_off" => Change::Set([indexing(0)].into()),
        "s_set_gpr_idx_idx" => Change::Set([index(source(0)?)].into()),
        "s_set_gpr_idx_mode" => Change::Set([which(source(0)?)].into()),
        name @ ("s_movrels_b32" | "s_movrels_b64" | "s_movreld_b32" | "s_movreld_b64") => {
            let (from, to) = (source(0)?, parts.destination(parts.result(0)?)?);
            Change::Relative { from, to, moves_source: name.starts_with("s_movrels") }
        }
        _ => return Ok(None),
    })))
}
