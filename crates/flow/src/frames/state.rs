//! What is known at one point of a function, in terms of what it was entered with.

use super::Lanes;
use crate::registers::SCALARS;
use crate::{Reg, RegisterSet};

/// What a scalar value is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Base {
    Zero,
    /// A register's value on entry.
    Entry(Reg),
    /// What the step with this index got by aligning a stack address.
    Aligned(u32),
}

/// A 32-bit value that is known as a base plus a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Known {
    pub base: Base,
    pub offset: i32,
}

impl Known {
    pub const fn constant(offset: i32) -> Self {
        Self { base: Base::Zero, offset }
    }

    pub const fn entry(register: Reg) -> Self {
        Self { base: Base::Entry(register), offset: 0 }
    }

    pub fn as_constant(self) -> Option<i32> {
        (self.base == Base::Zero).then_some(self.offset)
    }

    pub fn plus(self, amount: i32) -> Self {
        Self { offset: self.offset.wrapping_add(amount), ..self }
    }
}

/// Something that has a dword for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Spot {
    Register(Reg),
    /// Scratch at this address, whose offset counts the bytes of one lane.
    Stack(Known),
}

/// Something that a spot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Content {
    /// A scalar in one lane.
    Lane(u8, Known),
    /// A scalar in every lane that was active.
    Uniform(Known),
    /// What another vector register held on entry.
    Original(Reg, Lanes),
}

/// Everything that is known.
#[derive(Clone, PartialEq)]
pub(crate) struct State {
    pub scalars: [Option<Known>; SCALARS as usize],
    /// The registers that hold their own values from the entry.
    pub intact: RegisterSet,
    /// Sorted.
    pub facts: Vec<(Spot, Content)>,
}

/// More facts than any compiler's saves and spills are not kept, which bounds the work.
const MAX_FACTS: usize = 1024;

impl State {
    pub fn at_entry() -> Self {
        let scalars = std::array::from_fn(|index| Some(Known::entry(Reg(index as u16))));
        Self { scalars, intact: RegisterSet::ALL, facts: Vec::new() }
    }

    pub fn scalar(&self, register: Reg) -> Option<Known> {
        *self.scalars.get(usize::from(register.0))?
    }

    pub fn set_scalar(&mut self, register: Reg, value: Option<Known>) {
        if let Some(place) = self.scalars.get_mut(usize::from(register.0)) {
            *place = value;
            self.intact.set(register, value == Some(Known::entry(register)));
        }
    }

    fn range_of(&self, spot: Spot) -> std::ops::Range<usize> {
        self.facts.partition_point(|fact| fact.0 < spot)
            ..self.facts.partition_point(|fact| fact.0 <= spot)
    }

    pub fn contents(&self, spot: Spot) -> impl Iterator<Item = Content> + '_ {
        self.facts[self.range_of(spot)].iter().map(|fact| fact.1)
    }

    /// Makes `contents`, which are sorted, all that is known of `spot`.
    pub fn replace(&mut self, spot: Spot, contents: impl IntoIterator<Item = Content>) {
        let room = MAX_FACTS.saturating_sub(self.facts.len());
        self.facts.splice(
            self.range_of(spot),
            contents.into_iter().take(room).map(|content| (spot, content)),
        );
        if let Spot::Register(register) = spot {
            self.intact.set(register, false);
        }
    }

    pub fn forget(&mut self, register: Reg) {
        if register.is_scalar() {
            self.set_scalar(register, None)
        } else {
            self.replace(Spot::Register(register), [])
        }
    }

    /// Keeps what `other` knows too, and says whether that lost anything.
    pub fn meet(&mut self, other: &Self) -> bool {
        let (before, mut changed) = (self.facts.len(), !(self.intact - other.intact).is_empty());
        for (ours, theirs) in self.scalars.iter_mut().zip(&other.scalars) {
            changed |= ours.take_if(|ours| Some(*ours) != *theirs).is_some();
        }
        self.intact = self.intact & other.intact;
        self.facts.retain(|fact| other.facts.binary_search(fact).is_ok());
        changed || self.facts.len() < before
    }
}
