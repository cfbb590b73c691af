//! Finds the caller of a frame from the call frame information.

use super::Frame;
use super::rules::{ReturnRule, Unwinder, Unwound};
use crate::Register;
use crate::cfi::Fde;
use crate::eval::{self, BaseType, Context, Error, Location};
use crate::wave::WaveState;
use std::cell::OnceCell;

/// How many frames a backtrace may have.
pub const MAX_FRAMES: usize = 4096;

/// The frames of a wave, innermost first.
#[derive(Debug, Clone)]
pub struct Backtrace<'a> {
    /// The frames that were found.
    pub frames: Vec<Frame<'a>>,
    /// Whether they are all.
    pub end: End,
}

/// How a backtrace ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    /// The last frame is the kernel's.
    Complete,
    /// The last frame has a caller that couldn't be found.
    Stopped(Stop),
}

/// Why the caller of a frame couldn't be found.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// No FDE covers the address.
    #[error("no call frame information covers {0:#x}")]
    NoFde(u64),
    /// The FDE has no rule for the return address, as with clang 22.
    #[error("the call frame information at {0:#x} has no rule for the return address")]
    NoRule(u64),
    /// The FDE is corrupt.
    #[error(transparent)]
    Malformed(#[from] crate::Error),
    /// The return address couldn't be read.
    #[error("the return address is unknown: {}", .0.cause())]
    Unreadable(#[from] Error),
    /// The return address is in no function, so the state or the rules are wrong.
    #[error("the return address {0:#x} is in no function of the code object")]
    OutsideCode(u64),
    /// The caller is the frame itself.
    #[error("the caller is the same frame again")]
    NoProgress,
    /// There are more than [`MAX_FRAMES`] frames.
    #[error("there are more than {MAX_FRAMES} frames")]
    TooDeep,
}

impl<'a> Frame<'a> {
    fn unwound(&self) -> Result<&Unwound, Stop> {
        self.unwound.get_or_init(|| self.unwind()).as_ref().map_err(Stop::clone)
    }

    fn unwind(&self) -> Result<Unwound, Stop> {
        let address = self.lookup_address();
        let function = self.function().ok_or(Stop::NoFde(address))?;
        let row_of = |fde: Fde<'a>| Ok((fde, fde.row_at(address)?.ok_or(Stop::NoRule(address))?));
        let given = function.fde.ok_or(Stop::NoFde(address)).and_then(row_of);
        let derived = self.program.deriver.and_then(|deriver| deriver.derive(function, address));
        // The compilers' rules have gaps in prologues and epilogues, and at any address omit the
        // registers that a function changes without saving. Derived ones don't, so they come first.
        let unwinder = match derived.as_ref().filter(|derived| derived.is_complete) {
            Some(derived) => row_of(Fde::new(function.range, derived.instructions))
                .map(|(fde, row)| Unwinder::new(self, fde, row))?,
            None => given.map(|(fde, row)| Unwinder::new(self, fde, row).repaired())?,
        };
        Ok(unwinder.finish(derived.as_ref().map_or(&[], |derived| &derived.untouched)))
    }

    /// The canonical frame address: where the frame starts in the stack.
    pub fn cfa(&self) -> eval::Result<Location> {
        self.unwound().map_err(|stop| Error::unavailable(stop.to_string()))?.cfa.clone()
    }

    /// Where the contents that `register` had on entry to the function are.
    pub fn entry_register(&self, register: Register) -> eval::Result<Location> {
        let is_at_entry =
            self.function().is_some_and(|function| function.range.start == self.lookup_address());
        if is_at_entry && register != Register::PC {
            return self.register(register);
        }
        self.unwound().map_err(|stop| Error::unavailable(stop.to_string()))?.caller.get(register)
    }

    /// The frame that called this one, or `None` if this is a kernel's.
    pub fn caller(&self) -> Result<Option<Self>, Stop> {
        if self.function().is_some_and(|function| function.descriptor.is_some()) {
            return Ok(None);
        }
        let unwound = self.unwound()?;
        let column = match unwound.return_rule.ok_or(Stop::NoRule(self.lookup_address()))? {
            ReturnRule::Outermost => return Ok(None),
            ReturnRule::In(column) => column,
        };
        let pc = unwound
            .caller
            .get(column)?
            .read_value(&Captured(self.wave), BaseType::GENERIC, 8)?
            .number()?
            .bits() as u64;
        let caller = Self {
            pc,
            outer: Some(unwound.caller.clone()),
            unwound: OnceCell::new(),
            ..self.program.frame(self.wave, self.lane, pc)
        };
        if caller.function().is_none() {
            return Err(Stop::OutsideCode(pc));
        }
        if pc == self.pc && unwound.cfa.is_ok() && caller.cfa() == unwound.cfa {
            return Err(Stop::NoProgress);
        }
        Ok(Some(caller))
    }

    /// This frame and its callers.
    pub fn backtrace(self) -> Backtrace<'a> {
        let (mut frames, mut next) = (Vec::new(), Ok(Some(self)));
        while let Ok(Some(frame)) = next {
            next = if frames.len() + 1 < MAX_FRAMES { frame.caller() } else { Err(Stop::TooDeep) };
            frames.push(frame);
        }
        Backtrace { frames, end: next.map_or_else(End::Stopped, |_| End::Complete) }
    }
}

/// A context for reads that must find bits.
struct Captured<'a>(&'a dyn WaveState);

impl Context for Captured<'_> {
    fn wave(&self) -> &dyn WaveState {
        self.0
    }
}
