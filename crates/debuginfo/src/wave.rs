//! A stopped wave, as the evaluator and the unwinder see it, and its address spaces.

use crate::Register;
use rustc_hash::FxHashMap;
use std::fmt;
use std::ops::Range;

/// An AMDGPU address space, with its DWARF number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    /// Global memory, code included.
    Global = 0,
    /// Flat addresses: global memory, or local or private memory inside their apertures.
    Generic = 1,
    /// The global data share.
    Region = 2,
    /// The local data share of the wave's work-group.
    Local = 3,
    /// Scratch as one lane sees it.
    PrivateLane = 5,
    /// The scratch of the whole wave, where the lanes' dwords are interleaved.
    PrivateWave = 6,
}

const SPACES: [(AddressSpace, &str); 6] = [
    (AddressSpace::Global, "global"),
    (AddressSpace::Generic, "generic"),
    (AddressSpace::Region, "region"),
    (AddressSpace::Local, "local"),
    (AddressSpace::PrivateLane, "private_lane"),
    (AddressSpace::PrivateWave, "private_wave"),
];

impl AddressSpace {
    /// The space with this DWARF number.
    pub fn from_number(number: u64) -> Option<Self> {
        SPACES.iter().map(|row| row.0).find(|&space| space as u64 == number)
    }

    /// The space that is displayed as `name`.
    pub fn named(name: &str) -> Option<Self> {
        SPACES.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// The bytes in an address.
    #[inline]
    pub fn address_size(self) -> u8 {
        if matches!(self, Self::Global | Self::Generic) { 8 } else { 4 }
    }

    /// `address`, cut to the width of this space.
    #[inline]
    pub fn wrap(self, address: u64) -> u64 {
        address & (u64::MAX >> (64 - 8 * self.address_size()))
    }
}

impl fmt::Display for AddressSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(SPACES.iter().find(|row| row.0 == *self).map_or("", |row| row.1))
    }
}

/// The generic addresses that stand for local and for private memory.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Apertures {
    /// Where the work-group's local memory appears.
    pub local: Range<u64>,
    /// Where each lane's own private memory appears.
    pub private: Range<u64>,
}

/// The registers and memory of one stopped wave, from a core file, a log or a simulator.
///
/// Any part may be missing. A read that can't be served whole returns false, and what it left in
/// `bytes` is ignored.
pub trait WaveState {
    /// The number of lanes: 32 or 64.
    fn wave_size(&self) -> u32;

    /// Reads from `register`, starting `offset` bytes in. The read is within the register's size.
    fn read_register(&self, register: Register, offset: u32, bytes: &mut [u8]) -> bool;

    /// Reads memory. `space` is never `Generic` or `PrivateLane`: [`read_memory`] translates those.
    fn read_memory(&self, space: AddressSpace, address: u64, bytes: &mut [u8]) -> bool;

    /// The apertures of the generic address space. With none, every generic address is global.
    fn apertures(&self) -> Apertures {
        Apertures::default()
    }
}

/// A wave of this size of which nothing else is known.
#[derive(Debug, Clone, Copy)]
pub struct Uncaptured(pub u32);

impl WaveState for Uncaptured {
    fn wave_size(&self) -> u32 {
        self.0
    }

    fn read_register(&self, _: Register, _: u32, _: &mut [u8]) -> bool {
        false
    }

    fn read_memory(&self, _: AddressSpace, _: u64, _: &mut [u8]) -> bool {
        false
    }
}

/// Where byte `address` of `lane`'s private memory is in the wave's, which interleaves dwords.
pub fn swizzle(address: u64, lane: u32, wave_size: u32) -> u64 {
    let address = AddressSpace::PrivateLane.wrap(address);
    address / 4 * 4 * u64::from(wave_size) + 4 * u64::from(lane) + address % 4
}

/// A wave whose state is given piece by piece.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    /// The number of lanes.
    pub wave_size: u32,
    /// The apertures of the generic address space.
    pub apertures: Apertures,
    registers: FxHashMap<(Register, u32), u8>,
    /// Each space's memory, in short lines by address.
    memory: FxHashMap<(AddressSpace, u64), [Option<u8>; LINE as usize]>,
}

const LINE: u64 = 32;

impl Snapshot {
    /// A wave of which nothing is known yet.
    pub fn new(wave_size: u32) -> Self {
        Self { wave_size, ..Self::default() }
    }

    /// Sets the bytes of `register` from `offset` on.
    pub fn set_register(&mut self, register: Register, offset: u32, bytes: &[u8]) {
        self.registers
            .extend(bytes.iter().zip(offset..).map(|(&byte, offset)| ((register, offset), byte)));
    }

    /// Sets memory. `lane` counts only in `PrivateLane`; `Generic` is taken as global.
    pub fn set_memory(&mut self, space: AddressSpace, lane: u32, address: u64, bytes: &[u8]) {
        for (&byte, index) in bytes.iter().zip(0..) {
            let address = address.wrapping_add(index);
            let (space, address) = match space {
                AddressSpace::PrivateLane => {
                    (AddressSpace::PrivateWave, swizzle(address, lane, self.wave_size))
                }
                AddressSpace::Generic => (AddressSpace::Global, address),
                _ => (space, address),
            };
            self.memory.entry((space, address / LINE)).or_default()[(address % LINE) as usize] =
                Some(byte);
        }
    }
}

fn fill(bytes: &mut [u8], find: impl Fn(u64) -> Option<u8>) -> bool {
    bytes.iter_mut().zip(0..).all(|(byte, index)| find(index).map(|found| *byte = found).is_some())
}

impl WaveState for Snapshot {
    fn wave_size(&self) -> u32 {
        self.wave_size
    }

    fn read_register(&self, register: Register, offset: u32, bytes: &mut [u8]) -> bool {
        fill(bytes, |index| self.registers.get(&(register, offset + index as u32)).copied())
    }

    fn read_memory(&self, space: AddressSpace, address: u64, bytes: &mut [u8]) -> bool {
        fill(bytes, |index| {
            let address = address.checked_add(index)?;
            self.memory.get(&(space, address / LINE))?[(address % LINE) as usize]
        })
    }

    fn apertures(&self) -> Apertures {
        self.apertures.clone()
    }
}

/// Reads memory in any address space as `lane` sees it, translating as the hardware does.
pub fn read_memory(
    wave: &dyn WaveState,
    space: AddressSpace,
    lane: Option<u32>,
    address: u64,
    bytes: &mut [u8],
) -> bool {
    match (space, lane) {
        (AddressSpace::Generic, _) => {
            let Apertures { local, private } = wave.apertures();
            let windows = [(local, AddressSpace::Local), (private, AddressSpace::PrivateLane)];
            match windows.into_iter().find(|(window, _)| window.contains(&address)) {
                Some((window, space)) => {
                    read_memory(wave, space, lane, address - window.start, bytes)
                }
                None => wave.read_memory(AddressSpace::Global, address, bytes),
            }
        }
        (AddressSpace::PrivateLane, Some(lane)) => {
            let (first, rest) = bytes.split_at_mut(bytes.len().min(4 - address as usize % 4));
            let mut address = space.wrap(address);
            std::iter::once(first).chain(rest.chunks_mut(4)).all(|dword| {
                let swizzled = swizzle(address, lane, wave.wave_size());
                address += dword.len() as u64;
                wave.read_memory(AddressSpace::PrivateWave, swizzled, dword)
            })
        }
        (AddressSpace::PrivateLane, None) => false,
        _ => wave.read_memory(space, address, bytes),
    }
}
