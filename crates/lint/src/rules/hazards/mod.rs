//! Hazards: dependencies between instructions that the hardware doesn't detect.
//!
//! `table` has them all as data, in two shapes. A [`Distance`] is two instructions that must be some
//! way apart. A [`Sequence`] is two or three that are dangerous at any distance, until a cure.

mod distance;
mod errata;
mod sequence;
mod table;

pub use distance::check as check_distances;
pub use errata::check as check_errata;
use gcnkit_isa::RegisterFile;
use gcnkit_target::TargetId;
use rustc_hash::FxHashMap;
pub use sequence::check as check_sequences;

use super::Rule;
use crate::op::{IMPLIED, Op, READ, Roles, SCALAR, Use, WRITE};
use crate::traits::{Traits, bits};

/// A set of GPUs that have the same hazards.
type Gpus = u16;

bits!(Gpus, 0;
    GFX8, GFX900, GFX908, GFX90A, GFX942, GFX950,
    GFX10_1, GFX10_3, GFX11_0, GFX11_5, GFX12_0, GFX12_5,
);

fn gpus_of(target: TargetId) -> Gpus {
    use gcnkit_target::Design::*;
    match target.processor.design {
        Gfx6 | Gfx7 | Gfx8 => GFX8,
        Gfx900 => GFX900,
        Gfx908 => GFX908,
        Gfx90a => GFX90A,
        Gfx942 => GFX942,
        Gfx950 => GFX950,
        Gfx101 => GFX10_1,
        Gfx103 => GFX10_3,
        Gfx110 => GFX11_0,
        Gfx115 => GFX11_5,
        Gfx120 => GFX12_0,
        Gfx125 => GFX12_5,
    }
}

/// One of the instructions of a hazard, and its registers that matter.
#[derive(Clone, Copy)]
struct Side {
    /// It has one of these traits.
    is: Traits,
    /// It has none of these.
    is_not: Traits,
    /// The registers have one of these roles. With none, no register matters.
    roles: Roles,
    /// They are in one of these files.
    files: Roles,
}

impl Side {
    fn has(&self, used: &Use) -> bool {
        used.roles & self.roles != 0 && used.roles & self.files != 0
    }

    fn registers<'o>(&'o self, op: &'o Op) -> impl Iterator<Item = &'o Use> {
        op.uses.iter().filter(|used| self.has(used))
    }

    fn fits(&self, op: &Op) -> bool {
        op.is(self.is)
            && !op.is(self.is_not)
            && (self.roles == 0 || self.registers(op).next().is_some())
    }
}

/// How the registers of two sides must be related for there to be a hazard.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// Not at all.
    None,
    /// They overlap.
    Overlap,
    /// They are exactly the same.
    Same,
    /// They overlap, and aren't exactly the same.
    Partial,
    /// They overlap, and the opcodes differ.
    OtherOpcode,
    /// One of them is the hardware register with this number.
    Hardware(u16),
}

/// What must lie between two instructions.
#[derive(Clone, Copy)]
enum Gap {
    /// Wait states after a first instruction of up to 2, 4, 8 and 16 passes.
    States([u8; 4]),
    /// This many VALU instructions, or this many transcendental ones; `cure` is the usual way.
    Valus { any: u8, transcendental: u8, cure: &'static str },
}

/// Two instructions that must be some way apart.
struct Distance {
    rule: &'static Rule,
    gpus: Gpus,
    first: Side,
    then: Side,
    link: Link,
    gap: Gap,
    /// An instruction between them that has one of these traits ends the hazard.
    ended_by: Traits,
    /// What happens, with `{}` for the register.
    message: &'static str,
}

/// Instructions that are dangerous in this order, however far apart. Their registers are scalar.
struct Sequence {
    gpus: Gpus,
    only_wave64: bool,
    first: Side,
    /// With one, the hazard is between it and `then`, and `first` only prepares it.
    middle: Option<Side>,
    then: Side,
    /// Whether the sides must have a register in common.
    is_linked: bool,
    /// Whether `first` holds for a whole pair of registers and for good, not just up to a write.
    stays_armed: bool,
    /// What undoes `first`, before `middle`.
    disarmed_by: &'static [Side],
    /// What ends the hazard.
    ended_by: &'static [Side],
    /// What ends it for its own registers.
    released_by: &'static [Side],
    /// What happens, with `{}` for the register.
    message: &'static str,
    cure: &'static str,
}

/// For one instruction, a bit for each row of the [`Tables`] in which it may play each part.
#[derive(Clone, Copy, Default)]
pub struct Parts {
    first: u64,
    then: u64,
    /// Any part in a sequence.
    sequences: u16,
}

/// The rows for one GPU.
pub struct Tables {
    gpus: Gpus,
    distances: Vec<&'static Distance>,
    sequences: Vec<&'static Sequence>,
    /// Few instructions differ in their traits and the roles of their registers.
    known: FxHashMap<(Traits, [Roles; 3]), Parts>,
}

impl Tables {
    pub fn new(target: TargetId) -> Self {
        let gpus = gpus_of(target);
        Self {
            gpus,
            distances: table::DISTANCES.iter().filter(|row| row.gpus & gpus != 0).collect(),
            sequences: table::SEQUENCES.iter().filter(|row| row.gpus & gpus != 0).collect(),
            known: FxHashMap::default(),
        }
    }

    /// It may give an instruction a part that a closer look at its registers denies.
    pub fn parts_of(&mut self, op: &Op) -> Parts {
        let together = |access| op.with(access).fold(0, |all, used| all | used.roles);
        let roles = [READ, IMPLIED, WRITE].map(together);
        *self.known.entry((op.traits, roles)).or_insert_with(|| {
            let may_fit = |side: &Side| {
                let has = |all: &Roles| all & side.roles != 0 && all & side.files != 0;
                op.is(side.is) && !op.is(side.is_not) && (side.roles == 0 || roles.iter().any(has))
            };
            let in_sequence = |row: &&Sequence| {
                let cures = [row.disarmed_by, row.ended_by, row.released_by].into_iter().flatten();
                [&row.first, &row.then].into_iter().chain(&row.middle).chain(cures).any(may_fit)
            };
            Parts {
                first: mask(self.distances.iter().map(|row| may_fit(&row.first))),
                then: mask(self.distances.iter().map(|row| may_fit(&row.then))),
                sequences: mask(self.sequences.iter().map(in_sequence)) as u16,
            }
        })
    }
}

/// A bit for each scalar register, by its operand code.
type Scalars = u128;

fn scalars<'o>(uses: impl IntoIterator<Item = &'o Use>) -> Scalars {
    let is_followed =
        |used: &&Use| used.roles & SCALAR != 0 && used.register.file != RegisterFile::Trap;
    uses.into_iter().filter(is_followed).fold(0, |all, used| {
        let run: Scalars = (1 << used.register.count.min(32)) - 1;
        all | run.checked_shl(used.register.index.into()).unwrap_or(0)
    })
}

/// The first of `bits` is the lowest.
fn mask(bits: impl DoubleEndedIterator<Item = bool>) -> u64 {
    bits.rfold(0, |mask, is_set| if is_set { mask << 1 | 1 } else { mask << 1 })
}

/// The numbers of the bits that are set.
fn each_bit(mask: u64) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rows_of_each_gpu_fit_their_masks() {
        for processor in gcnkit_target::PROCESSORS {
            let tables = Tables::new(TargetId::new(processor));
            assert!(tables.distances.len() <= 64, "{processor}");
            assert!(tables.sequences.len() <= sequence::MOST_ROWS, "{processor}");
        }
    }
}
