//! Instructions that move values between lanes, or between a lane and a scalar register.

use gcnkit_target::Generation;

use super::operands::{Destination, Parts, Source};
use super::shuffle::Shuffle;
use super::{Op, Translated, Translator};
use crate::Wave;
use crate::row::{Row, lanes_of};

pub enum Cross {
    /// Without a lane, it reads the first that is active.
    ReadLane {
        from: usize,
        lane: Option<Source>,
        to: Destination,
    },
    WriteLane {
        from: Source,
        lane: Source,
        to: usize,
    },
    Gather {
        from: usize,
        pattern: Box<Pattern>,
        to: usize,
    },
    /// Each lane sends its value to the lane at an address.
    Scatter {
        from: usize,
        addresses: Addresses,
        to: usize,
    },
    /// The lanes of `first` with this bit set change places with those of `second` without it.
    Swap {
        first: usize,
        second: usize,
        bit: usize,
    },
}

/// Lanes as the LDS unit addresses them: by byte, and on some GPUs within each half of a wave.
#[derive(Clone, Copy)]
pub struct Addresses {
    row: usize,
    offset: u32,
    span: usize,
}

pub enum Pattern {
    Fixed(Shuffle),
    Addressed {
        addresses: Addresses,
        reads_inactive: bool,
    },
    /// Each lane picks one of its own row of 16, or with `flip` of the neighbouring row.
    InRow {
        selects: Selects,
        flip: usize,
        zeroes: bool,
        reads_inactive: bool,
    },
}

pub enum Selects {
    /// Four bits for each lane of a row.
    Packed([Source; 2]),
    EachLane(usize),
}

impl Addresses {
    fn lane(self, wave: &Wave, lane: usize) -> usize {
        let number = wave.vectors[self.row][lane].wrapping_add(self.offset) as usize / 4;
        lane & !(self.span - 1) | number & (self.span - 1)
    }
}

impl Pattern {
    fn shuffle(&self, wave: &Wave) -> Shuffle {
        match *self {
            Pattern::Fixed(ref shuffle) => shuffle.clone(),
            Pattern::Addressed { addresses, reads_inactive } => {
                Shuffle::new(true, reads_inactive, |lane| Some(addresses.lane(wave, lane)))
            }
            Pattern::InRow { ref selects, flip, zeroes, reads_inactive } => {
                let select = |lane: usize| match *selects {
                    Selects::Packed(halves) => halves[lane / 8 % 2].read(wave) >> (lane % 8 * 4),
                    Selects::EachLane(row) => wave.vectors[row][lane].into(),
                };
                let from = |lane: usize| Some((lane & !15 ^ flip) + select(lane) as usize % 16);
                Shuffle::new(zeroes, reads_inactive, from)
            }
        }
    }
}

impl Cross {
    pub fn execute(&self, wave: &mut Wave) {
        let (lanes, exec) = (wave.lanes, wave.exec());
        let number = |lane: Source, wave: &Wave| lane.read(wave) as usize % lanes.count();
        match *self {
            Cross::ReadLane { from, lane, to } => {
                let lane = lane.map(|lane| number(lane, wave)).or(lanes_of(exec).next());
                to.write(wave, wave.vectors[from][lane.unwrap_or(0)].into());
            }
            Cross::WriteLane { from, lane, to } => {
                let (lane, value) = (number(lane, wave), from.read(wave));
                wave.vectors[to][lane] = value as u32;
            }
            Cross::Gather { from, ref pattern, to } => {
                let (shuffle, mut values) = (pattern.shuffle(wave), Row::ZERO);
                let (readable, written) = shuffle.masks(lanes, exec);
                shuffle.gather(lanes, readable, &wave.vectors[from], &mut values);
                lanes_of(written).for_each(|lane| wave.vectors[to][lane] = values[lane]);
            }
            Cross::Scatter { from, addresses, to } => {
                let mut values = Row::ZERO;
                for lane in lanes_of(exec) {
                    values[addresses.lane(wave, lane)] = wave.vectors[from][lane];
                }
                lanes_of(exec).for_each(|lane| wave.vectors[to][lane] = values[lane]);
            }
            Cross::Swap { first, second, bit } => {
                let old = [wave.vectors[first], wave.vectors[second]];
                for lane in lanes_of(exec) {
                    let (row, other) = if lane & bit != 0 { (first, 1) } else { (second, 0) };
                    wave.vectors[row][lane] = old[other][lane ^ bit];
                }
            }
        }
    }
}

pub fn translate(translator: &Translator, parts: &Parts, _: u64) -> Translated<Option<Op>> {
    let scalar = |index| parts.scalar(parts.source(index)?);
    let source = |index| translator.row(parts.source(index)?);
    let result = |index| translator.row(parts.result(index)?);
    let gather = |from, pattern| {
        Translated::Ok(Cross::Gather {
            from: source(from)?,
            pattern: Box::new(pattern),
            to: result(0)?,
        })
    };
    let wave_size = parts.instruction.isa().wave_size() as usize;
    let addresses = || {
        let in_halves = matches!(translator.generation, Generation::Gfx10 | Generation::Gfx11);
        let span = if in_halves { 32 } else { wave_size };
        Translated::Ok(Addresses { row: source(0)?, offset: parts.number("offset") as u32, span })
    };
    let name = parts.name.as_str();
    let in_row = |selects| Pattern::InRow {
        selects,
        flip: if name.starts_with("v_permlanex") { 16 } else { 0 },
        reads_inactive: parts.element("op_sel", 0),
        zeroes: parts.element("op_sel", 1),
    };
    Ok(Some(Op::Cross(match name {
        "v_readlane_b32" | "v_readfirstlane_b32" => Cross::ReadLane {
            from: source(0)?,
            lane: parts.sources.get(1).map(|lane| parts.scalar(lane)).transpose()?,
            to: parts.destination(parts.result(0)?)?,
        },
        "v_writelane_b32" => {
            Cross::WriteLane { from: scalar(0)?, lane: scalar(1)?, to: result(0)? }
        }
        "v_permlane16_b32" | "v_permlanex16_b32" => {
            gather(0, in_row(Selects::Packed([scalar(1)?, scalar(2)?])))?
        }
        "v_permlane16_var_b32" | "v_permlanex16_var_b32" => {
            gather(0, in_row(Selects::EachLane(source(1)?)))?
        }
        "v_permlane64_b32" if wave_size == 32 => return Ok(Some(Op::Nothing)),
        "v_permlane64_b32" => {
            gather(0, Pattern::Fixed(Shuffle::new(true, true, |lane| Some(lane ^ 32))))?
        }
        "v_permlane16_swap_b32" => Cross::Swap { first: result(0)?, second: result(1)?, bit: 16 },
        "v_permlane32_swap_b32" => Cross::Swap { first: result(0)?, second: result(1)?, bit: 32 },
        "ds_swizzle_b32" => {
            let shuffle = Shuffle::swizzle(parts.number("offset") as usize);
            gather(0, Pattern::Fixed(shuffle.ok_or_else(|| parts.lacks("in its FFT mode"))?))?
        }
        "ds_bpermute_b32" | "ds_bpermute_fi_b32" => {
            let reads_inactive = name.contains("_fi_");
            gather(1, Pattern::Addressed { addresses: addresses()?, reads_inactive })?
        }
        "ds_permute_b32" => {
            Cross::Scatter { from: source(1)?, addresses: addresses()?, to: result(0)? }
        }
        _ => return Ok(None),
    })))
}
