//! Follows each [`Sequence`] forward, with a bit for each scalar register.

use gcnkit_flow::Reg;
use gcnkit_isa::Register;

use super::distance::look_back;
use super::{Scalars, Sequence, Side, each_bit, scalars};
use crate::Finding;
use crate::code::{Code, Knowledge};
use crate::op::{Op, WRITE};
use crate::rules::ALU_HAZARD;
use crate::traits::CALL;

/// The most sequences that one GPU has.
pub const MOST_ROWS: usize = 8;

/// How far a sequence has got, for each register.
#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    /// Past the first instruction of three.
    armed: Scalars,
    /// Only the last instruction is still to come.
    open: Scalars,
}

impl Knowledge for [Progress; MOST_ROWS] {
    fn join(&mut self, other: &Self) -> bool {
        let before = *self;
        for (ours, theirs) in self.iter_mut().zip(other) {
            *ours = Progress { armed: ours.armed | theirs.armed, open: ours.open | theirs.open };
        }
        before != *self
    }
}

/// The aligned pairs that have any of `registers`.
fn pairs(registers: Scalars) -> Scalars {
    const EVEN: Scalars = Scalars::MAX / 3;
    registers | (registers & EVEN) << 1 | registers >> 1 & EVEN
}

impl Sequence {
    /// The registers with which `op` is `side`: all, if the sides needn't share any.
    fn registers(&self, side: &Side, op: &Op) -> Scalars {
        match self.is_linked {
            true if op.is(side.is) && !op.is(side.is_not) => scalars(side.registers(op)),
            false if side.fits(op) => Scalars::MAX,
            _ => 0,
        }
    }

    /// Returns the registers with which `op` completes the sequence.
    fn advance(&self, op: &Op, progress: &mut Progress) -> Scalars {
        let is_any = |sides: &[Side]| sides.iter().any(|side| side.fits(op));
        let mut hit = 0;
        if progress.open != 0 {
            hit = progress.open & self.registers(&self.then, op);
            // Going on as if the cure were there gives one finding for one missing cure.
            if hit != 0 || is_any(self.ended_by) {
                progress.open = 0;
            }
            let released =
                self.released_by.iter().fold(0, |all, side| all | self.registers(side, op));
            // VCC is one register, even in a wave of 32.
            progress.open &= !(released | pairs(released & 3 << Register::VCC));
        }
        let first = self.registers(&self.first, op);
        let Some(middle) = &self.middle else {
            progress.open |= first;
            return hit;
        };
        if self.stays_armed {
            progress.armed |= pairs(first);
            progress.open |= progress.armed & self.registers(middle, op);
            return hit;
        }
        if is_any(self.disarmed_by) || op.is(CALL) {
            progress.armed = 0;
        }
        progress.open |= progress.armed & self.registers(middle, op);
        let written = if self.is_linked { scalars(op.with(WRITE)) } else { 0 };
        progress.armed = (progress.armed | first) & !written;
        hit
    }
}

pub fn check(code: &Code<'_>) -> Vec<Finding> {
    let rows = &code.tables.sequences;
    let is_wave64 = code.unit.function.isa.wave_size() == 64;
    let applies = |row: &&Sequence| {
        (is_wave64 || !row.only_wave64)
            && row.first.is & code.traits != 0
            && row.then.is & code.traits != 0
    };
    let active = super::mask(rows.iter().map(applies));
    if active == 0 {
        return Vec::new();
    }
    let start = [Progress::default(); MOST_ROWS];
    let hits = code.flow((start, start), |step, all, hits| {
        let op = code.ops[step];
        for index in each_bit(active & u64::from(op.parts.sequences)) {
            let hit = rows[index].advance(op, &mut all[index]);
            if hit != 0 {
                hits.push((step, rows[index], hit));
            }
        }
        if op.is(CALL) {
            all.iter_mut().for_each(|progress| progress.open = 0);
        }
    });
    hits.into_iter().map(|(step, row, hit)| describe(code, step, row, hit)).collect()
}

fn describe(code: &Code<'_>, step: usize, row: &Sequence, hit: Scalars) -> Finding {
    /// How many instructions are searched for the one to show.
    const LONGEST_SEARCH: usize = 4096;
    let number = hit.trailing_zeros();
    let opener = row.middle.as_ref().filter(|_| row.is_linked).unwrap_or(&row.first);
    let (mut cause, mut searched) = (None, 0);
    look_back(code, (code.graph.block_of(step), step), (), |(), earlier| {
        let op = code.ops[earlier];
        if cause.is_none() && row.registers(opener, op) >> number & 1 != 0 {
            cause = Some(earlier);
        }
        searched += 1;
        cause.is_none()
            && searched < LONGEST_SEARCH
            && !row.ended_by.iter().any(|side| side.fits(op))
    });
    let message = row.message.replace("{}", &Reg::scalar(number as u8).to_string());
    code.finding(ALU_HAZARD, (step, cause), message, format!("insert `{}` before it", row.cure))
}
