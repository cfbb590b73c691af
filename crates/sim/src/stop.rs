//! Why a run stopped.

use crate::{Group, Wave};

/// A run that didn't complete.
#[derive(Clone)]
pub struct Stop {
    /// Why.
    pub reason: Reason,
    /// The work-group that stopped, with all its waves.
    pub group: Group,
    /// Which of them stopped it.
    pub wave_in_group: usize,
}

impl Stop {
    /// The wave that stopped. The instruction at its `pc` has had no effect.
    pub fn wave(&self) -> &Wave {
        &self.group.waves()[self.wave_in_group]
    }
}

/// What stopped a wave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// An access, or the fetch of an instruction, that isn't allowed.
    Violation(Violation),
    /// `s_trap`, with its number. A failed assertion is 2; 3 is for debuggers, and is passed over.
    Trap(u16),
    /// `s_sethalt` or `s_setkill`.
    Halt,
    /// Bytes that are no instruction, or one that is meant to be illegal.
    IllegalInstruction,
    /// An instruction, or a mode of one, that the simulator lacks. This names it.
    Unimplemented(String),
    /// A register, here by name, past those that the kernel's descriptor asks for.
    Unallocated(String),
    /// The wave waits at a barrier that another wave of its group will never reach.
    BarrierDeadlock,
    /// The wave is in a loop that changes nothing, and no other wave can end it.
    EndlessLoop,
    /// The work-group has passed [`Options::instruction_limit`](crate::Options), or the wave has
    /// made a million calls that haven't returned.
    Runaway,
    /// The [`Watcher`](crate::Watcher) asked for it.
    Watched,
}

impl Reason {
    /// Whether it may only be the result of another work-group's stop.
    pub(crate) fn is_hang(&self) -> bool {
        matches!(self, Self::BarrierDeadlock | Self::EndlessLoop | Self::Runaway)
    }
}

/// An access that isn't allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The first lane at fault; none for a scalar access.
    pub lane: Option<u32>,
    /// The mask of all lanes at fault.
    pub lanes: u64,
    /// Where the first one went, after any aperture.
    pub space: Space,
    /// Its address there. In scratch, that is the lane's own.
    pub address: u64,
    /// The bytes that it accessed.
    pub size: u32,
    /// What it did.
    pub direction: Direction,
    /// What is wrong with that.
    pub problem: Problem,
}

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// The regions of [`Memory`](crate::Memory).
    Global,
    /// The work-group's LDS.
    Local,
    /// A lane's scratch.
    Private,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// It reads.
    Load,
    /// It writes.
    Store,
    /// It does both.
    Atomic,
    /// It reads an instruction. The wave's `pc` is that of the jump to it, if there was one.
    Fetch,
}

/// What is wrong with an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// Not all of it is in one region, or within the LDS or scratch that the launch asked for.
    OutOfBounds,
    /// The region's [`Access`](crate::Access) doesn't allow it.
    Forbidden,
    /// An atomic or a fetch isn't aligned to its size.
    Misaligned,
}
