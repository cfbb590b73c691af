//! Which lane each lane reads: DPP, and the patterns of the instructions that only move lanes.

use super::Translated;
use super::operands::Parts;
use crate::row::{Lanes, Row};

#[derive(Clone)]
pub struct Shuffle {
    from: [u8; 64],
    /// The lanes for which there is a lane to read.
    has_source: u64,
    /// The lanes that take part.
    enabled: u64,
    /// Whether a lane that can't read gets zero, rather than sitting out.
    zeroes: bool,
    reads_inactive: bool,
}

impl Shuffle {
    #[inline(always)]
    pub fn new(zeroes: bool, reads_inactive: bool, from: impl Fn(usize) -> Option<usize>) -> Self {
        let mut shuffle =
            Self { from: [0; 64], has_source: 0, enabled: !0, zeroes, reads_inactive };
        for lane in 0..64 {
            if let Some(source) = from(lane) {
                shuffle.from[lane] = source as u8 % 64;
                shuffle.has_source |= 1 << lane;
            }
        }
        shuffle
    }

    /// The DPP of an instruction, if it has any.
    pub fn dpp(parts: &Parts) -> Translated<Option<Self>> {
        if let Some(selects) = parts.modifier("dpp8") {
            // Its `fi` is part of an operand code, whose other value is 1.
            let from = |lane: usize| Some(lane & !7 | selects as usize >> (lane % 8 * 3) & 7);
            return Ok(Some(Self::new(true, parts.number("fi") == 2, from)));
        }
        let Some(control) = parts.modifier("control") else { return Ok(None) };
        let (zeroes, reads_inactive) = (parts.number("bound_ctrl") != 0, parts.number("fi") != 0);
        let mut shuffle = Self::new(zeroes, reads_inactive, |lane| dpp(control as usize, lane));
        if shuffle.has_source == 0 {
            return Err(parts.lacks("with this DPP pattern"));
        }
        let (rows, banks) = (parts.number("row_mask"), parts.number("bank_mask"));
        let is_enabled = |lane: usize| rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 1;
        shuffle.enabled = Lanes::new(64).mask(is_enabled);
        Ok(Some(shuffle))
    }

    /// The pattern of `ds_swizzle_b32`, but for the one that serves FFTs.
    pub fn swizzle(pattern: usize) -> Option<Self> {
        let [low, middle, high] = [0, 5, 10].map(|shift| pattern >> shift & 31);
        let rotation = if high & 1 == 1 { 32 - middle } else { middle };
        let from = |lane: usize| match pattern >> 12 {
            0..8 => Some(lane & 32 | (lane & low | middle) ^ high),
            8..12 => dpp(pattern & 0xff, lane),
            _ => Some(lane & (32 | low) | (lane + rotation) & !low & 31),
        };
        (pattern < 0xe000).then(|| Self::new(true, false, from))
    }

    /// The lanes that can read theirs, and those that are written.
    #[inline(always)]
    pub fn masks(&self, lanes: Lanes, exec: u64) -> (u64, u64) {
        let readable = match self.reads_inactive || exec == lanes.all() {
            true => self.has_source,
            false => self.has_source & lanes.mask(|lane| exec >> self.from[lane] & 1 == 1),
        };
        (readable, exec & self.enabled & if self.zeroes { !0 } else { readable })
    }

    #[inline(always)]
    pub fn gather(&self, lanes: Lanes, readable: u64, source: &Row, out: &mut Row) {
        lanes.spread(readable, out);
        lanes.each(|lane| out[lane] &= source[self.from[lane % 64].into()]);
    }
}

/// The lane that `lane` reads under a DPP control. A row is 16 lanes.
fn dpp(control: usize, lane: usize) -> Option<usize> {
    let (row, column, count) = (lane & !15, lane % 16, control % 16);
    match control {
        0..=0xff => Some(lane & !3 | control >> (lane % 4 * 2) & 3),
        0x101..=0x10f => (column + count < 16).then_some(lane + count),
        0x111..=0x11f => column.checked_sub(count).map(|column| row + column),
        0x121..=0x12f => Some(row + (column + 16 - count) % 16),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some(lane + 1),
        0x138 => lane.checked_sub(1),
        0x13c => Some(lane + 63),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row + count),
        0x160..=0x16f => Some(lane ^ count),
        _ => None,
    }
}
