//! A wave that holds just what the analysis knows at one instruction, with a distinct number for
//! each value from the entry. Rules of any form can be checked by evaluating them on it.

use gcnkit_debuginfo::Register;
use gcnkit_debuginfo::wave::{AddressSpace, WaveState};

use super::parts;
use crate::Reg;
use crate::frames::state::{Base, Content, Known, Spot, State};

/// In each half of EXEC, the lanes that were active on entry.
pub const ENTRY_MASK: u32 = 0x5555_5555;

pub struct SymbolicWave<'s> {
    pub state: &'s State,
    pub wave_size: u32,
    /// What one byte of a lane's stack adds to a stack pointer.
    pub stack_unit: u32,
}

/// The number that stands for `lane` of what `register` held on entry.
pub fn entry_value(register: Reg, lane: u32) -> u32 {
    match register {
        Reg::EXEC_LO => ENTRY_MASK,
        Reg::EXEC_HI => ENTRY_MASK | 2,
        // Far apart, yet small enough to be stack pointers on any target.
        _ if register.is_scalar() => (u32::from(register.0) + 1) << 18,
        _ => 0x8000_0000 | u32::from(register.0) << 8 | lane,
    }
}

fn number(value: Known) -> u32 {
    let base = match value.base {
        Base::Zero => 0,
        Base::Entry(register) => entry_value(register, 0),
        Base::Aligned(step) => (130 + step % 120) << 18,
    };
    base.wrapping_add_signed(value.offset)
}

impl SymbolicWave<'_> {
    /// Where in the wave's scratch the stack address that counts from `base` starts.
    pub fn stack_address(&self, base: Base) -> u64 {
        u64::from(number(Known { base, offset: 0 })) * u64::from(self.wave_size / self.stack_unit)
    }

    fn lane(&self, spot: Spot, lane: u32) -> Option<u32> {
        self.state.contents(spot).find_map(|content| match content {
            Content::Lane(held, value) => (u32::from(held) == lane).then(|| number(value)),
            Content::Uniform(value) => Some(number(value)),
            Content::Original(register, _) => Some(entry_value(register, lane)),
        })
    }

    fn dword(&self, register: Reg, lane: u32) -> Option<u32> {
        match register {
            _ if self.state.intact.contains(register) => Some(entry_value(register, lane)),
            // A mask that isn't known is taken as that on entry, which is as much as clang's rules tell.
            Reg::EXEC_LO | Reg::EXEC_HI => {
                Some(self.state.scalar(register).map_or(entry_value(register, 0), number))
            }
            _ if register.is_scalar() => self.state.scalar(register).map(number),
            _ => self.lane(Spot::Register(register), lane),
        }
    }
}

fn fill(bytes: &mut [u8], start: u64, dword: impl Fn(u64) -> Option<u32>) -> bool {
    let read = |(byte, at): (&mut u8, u64)| {
        dword(at / 4).map(|dword| *byte = (dword >> (at % 4 * 8)) as u8)
    };
    bytes.iter_mut().zip(start..).map(read).all(|found| found.is_some())
}

impl WaveState for SymbolicWave<'_> {
    fn wave_size(&self) -> u32 {
        self.wave_size
    }

    fn read_register(&self, register: Register, offset: u32, bytes: &mut [u8]) -> bool {
        let is_foreign = register == Register::PC
            || register.lanes().is_some_and(|lanes| lanes != self.wave_size);
        let parts = if is_foreign { Vec::new() } else { parts(register) };
        fill(bytes, offset.into(), |dword| match parts[..] {
            [vector] if !vector.is_scalar() => self.dword(vector, dword as u32),
            _ => self.dword(*parts.get(dword as usize)?, 0),
        })
    }

    fn read_memory(&self, space: AddressSpace, address: u64, bytes: &mut [u8]) -> bool {
        let width = u64::from(self.wave_size);
        let holding = |&(spot, _): &(Spot, Content)| {
            let Spot::Stack(Known { base, offset }) = spot else { return None };
            let start =
                self.stack_address(base).wrapping_add_signed(i64::from(offset) * width as i64);
            Some((spot, address.wrapping_sub(start))).filter(|found| found.1 < 4 * width)
        };
        let found = self
            .state
            .facts
            .iter()
            .find_map(holding)
            .filter(|_| space == AddressSpace::PrivateWave);
        found.is_some_and(|(spot, skip)| {
            fill(bytes, skip, |lane| self.lane(spot, (lane < width).then_some(lane as u32)?))
        })
    }
}
