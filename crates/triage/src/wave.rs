//! One wave, the same whichever input it came from.

use std::borrow::Cow;
use std::ops::Range;

use gcnkit_container::Bytes;
use gcnkit_debuginfo::wave::{AddressSpace, Apertures, WaveState};
use gcnkit_debuginfo::{Register, RegisterKind};
use gcnkit_flow::{Reg, RegisterSet};
use gcnkit_target::Processor;
use serde::{Serialize, Serializer};

use crate::Memory;
use crate::memory::{bit, bits, integer};
use crate::report::{Diagnosis, Hex, Line};

/// A run of dwords, of which some may be unknown.
#[derive(Clone)]
pub enum Words {
    /// As they lie in memory.
    Saved(Bytes),
    /// As they were given one by one.
    Listed(Vec<Option<u32>>),
}

impl Default for Words {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

impl Words {
    /// How many there are, known or not.
    pub fn count(&self) -> usize {
        match self {
            Self::Saved(bytes) => bytes.len() / 4,
            Self::Listed(words) => words.len(),
        }
    }

    /// The dword with this index.
    pub fn get(&self, index: usize) -> Option<u32> {
        match self {
            Self::Saved(bytes) => integer(bytes, index.checked_mul(4)?, 4).map(|word| word as u32),
            Self::Listed(words) => *words.get(index)?,
        }
    }

    pub(crate) fn hex(&self, indices: Range<usize>) -> Vec<Option<Hex>> {
        indices.map(|index| self.get(index).map(|word| Hex(word.into()))).collect()
    }

    /// Sets a dword of a list.
    pub(crate) fn set(&mut self, index: usize, word: u32) {
        if let Self::Listed(words) = self {
            match words.get_mut(index) {
                Some(known) => *known = Some(word),
                None => {
                    words.resize(index, None);
                    words.push(Some(word));
                }
            }
        }
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> bool {
        bytes.iter_mut().zip(0..).all(|(byte, index)| {
            let at = offset.saturating_add(index) as usize;
            self.get(at / 4).map(|word| *byte = word.to_le_bytes()[at % 4]).is_some()
        })
    }
}

/// The registers of a wave. They serialise as a map from names to values or to lists of them.
#[derive(Clone, Default)]
pub struct Registers {
    /// The lanes of each vector register: 32 or 64.
    pub lanes: u32,
    /// `s0` and up.
    pub sgprs: Words,
    /// `v0` and up, each with all its lanes.
    pub vgprs: Words,
    /// `a0` and up, likewise.
    pub agprs: Words,
    /// `ttmp0` and up.
    pub ttmps: Words,
    /// `exec`, `vcc`, `m0` and the rest, by ROCdbgapi's names.
    pub special: Vec<(Cow<'static, str>, u64)>,
}

impl Registers {
    /// The special register called `name`.
    pub fn named(&self, name: &str) -> Option<u64> {
        self.special.iter().find(|(own, _)| own == name).map(|&(_, value)| value)
    }

    /// Each known register of one value, with its name.
    pub fn scalars(&self) -> impl Iterator<Item = (String, Hex)> {
        let numbered = [("s", &self.sgprs), ("ttmp", &self.ttmps)].into_iter();
        let numbered = numbered.flat_map(|(prefix, words)| {
            (0..words.count()).filter_map(move |index| {
                Some((format!("{prefix}{index}"), Hex(words.get(index)?.into())))
            })
        });
        numbered.chain(self.special.iter().map(|(name, value)| (name.to_string(), Hex(*value))))
    }

    /// Each vector register, with its name and the value in each lane.
    pub fn vectors(&self) -> impl Iterator<Item = (String, Vec<Option<Hex>>)> {
        let lanes = self.lanes.max(1) as usize;
        [("v", &self.vgprs), ("a", &self.agprs)].into_iter().flat_map(move |(prefix, words)| {
            (0..words.count().div_ceil(lanes)).map(move |index| {
                (format!("{prefix}{index}"), words.hex(index * lanes..(index + 1) * lanes))
            })
        })
    }
}

impl Serialize for Registers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut map = serializer.serialize_map(None)?;
        self.scalars().try_for_each(|(name, value)| map.serialize_entry(&name, &value))?;
        self.vectors().try_for_each(|(name, lanes)| map.serialize_entry(&name, &lanes))?;
        map.end()
    }
}

/// Where a wave is in its grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The index of its work-group.
    pub workgroup: [u32; 3],
    /// Its number in that.
    pub wave_in_group: u32,
}

impl Position {
    /// What the hardware left in the trap handler's registers at launch.
    pub(crate) fn in_ttmps(ttmps: &Words, is_gfx12: bool) -> Option<Self> {
        let [t7, t8, t9, t10, t11] = [7, 8, 9, 10, 11].map(|index| ttmps.get(index));
        if !is_gfx12 {
            return Some(Self { workgroup: [t8?, t9?, t10?], wave_in_group: bits(t11?, (5, 0)) });
        }
        let rest = if bit(t8?, 30) { t7? } else { 0 };
        let workgroup = [t9?, rest & 0xffff, rest >> 16];
        Some(Self { workgroup, wave_in_group: bits(t8?, (29, 25)) })
    }

    /// The index in its work-group of the work-item in `lane`, if the lane has one.
    pub(crate) fn work_item(self, shape: &Shape, lanes: u32, lane: u32) -> Option<[u32; 3]> {
        // A work-group at the grid's edge is clipped.
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let size = shape.workgroup_size[axis];
            size.min(shape.grid[axis].saturating_sub(self.workgroup[axis].saturating_mul(size)))
        });
        let flat = self.wave_in_group.checked_mul(lanes)?.checked_add(lane)?;
        let row = flat.checked_div(x)?;
        Some([flat % x, row.checked_rem(y)?, row / y]).filter(|item| item[2] < z)
    }
}

/// The sizes that a kernel was launched with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Shape {
    /// The grid, in work-items.
    pub grid: [u32; 3],
    /// A work-group, in work-items.
    pub workgroup_size: [u32; 3],
    /// Bytes of scratch for each lane.
    pub private_size: u32,
    /// Bytes of LDS for each work-group.
    pub group_size: u32,
}

/// The launch that a wave belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Dispatch {
    /// The number of its packet in its queue.
    pub packet_id: Option<u64>,
    /// The kernel's first instruction.
    pub entry: Option<Hex>,
    /// The kernel's arguments.
    pub kernarg: Option<Hex>,
    /// Its sizes.
    #[serde(flatten)]
    pub shape: Option<Shape>,
}

/// A wave, as far as it was captured.
#[derive(Clone, Default)]
pub struct Wave {
    /// The rank or log that it is from, where there are several processes.
    pub process: Option<String>,
    /// The number that the debug agent gave it.
    pub id: Option<u64>,
    /// The GPU.
    pub processor: Option<&'static Processor>,
    /// Its queue's number.
    pub queue: Option<u32>,
    /// The address at which it would go on.
    pub pc: u64,
    /// Whether the instruction at `pc` is itself the one that faulted.
    pub is_at_fault: bool,
    /// What a simulator found wrong with that instruction.
    pub diagnosis: Option<Diagnosis>,
    /// Why it stopped, by ROCdbgapi's names in lower case; empty if it was running.
    pub stop_reason: Vec<String>,
    /// How many more waves stopped at `pc` than the input describes.
    pub unlisted: u64,
    /// Its place in the grid.
    pub position: Option<Position>,
    /// Its launch.
    pub dispatch: Option<Dispatch>,
    /// Its kernel, if the input names it.
    pub kernel: Option<String>,
    /// Its function, if the input names it.
    pub function: Option<String>,
    /// Its registers.
    pub registers: Registers,
    /// The LDS of its work-group.
    pub lds: Words,
    /// Global memory that was captured with it: an address and what is there.
    pub global: (u64, Words),
    /// Its scratch, in global memory.
    pub scratch: Option<Range<u64>>,
    /// Where LDS and scratch appear among flat addresses.
    pub apertures: Apertures,
    /// The instructions around `pc`, if the input lists them.
    pub listing: Vec<Line>,
}

impl Wave {
    /// The mask of its active lanes.
    pub fn exec(&self) -> Option<u64> {
        self.registers.named("exec")
    }

    pub(crate) fn is_active(&self, lane: u32) -> bool {
        self.exec().is_none_or(|exec| exec >> lane & 1 == 1)
    }

    pub(crate) fn first_active_lane(&self) -> Option<u32> {
        self.exec().filter(|&exec| exec != 0).map(u64::trailing_zeros)
    }
}

/// A wave with its process's memory, as the unwinder reads it.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub wave: &'a Wave,
    pub memory: &'a Memory,
    /// Registers that have changed since the moment of interest.
    pub stale: RegisterSet,
}

impl WaveState for View<'_> {
    fn wave_size(&self) -> u32 {
        self.wave.registers.lanes
    }

    fn read_register(&self, register: Register, offset: u32, bytes: &mut [u8]) -> bool {
        let Some((kind, index)) = register.identity() else { return false };
        let registers = &self.wave.registers;
        let (words, stride, own) = match kind {
            RegisterKind::Sgpr => (&registers.sgprs, 1, Reg::scalar(index as u8)),
            RegisterKind::Vgpr => (&registers.vgprs, registers.lanes, Reg::vector(index as u8)),
            RegisterKind::Agpr => {
                (&registers.agprs, registers.lanes, Reg::accumulator(index as u8))
            }
            _ => {
                let value = match kind {
                    RegisterKind::Pc => Some(self.wave.pc),
                    RegisterKind::Exec if self.stale.contains(Reg::EXEC_LO) => None,
                    RegisterKind::Exec => self.wave.exec(),
                    _ if !self.stale.is_empty() => None,
                    RegisterKind::Vcc => registers.named("vcc"),
                    _ => registers.named("status"),
                };
                let halves = [0, 32].map(|shift| value.map(|value| (value >> shift) as u32));
                return Words::Listed(halves.into()).read(offset.into(), bytes);
            }
        };
        register.lanes().is_none_or(|lanes| lanes == registers.lanes)
            && !self.stale.contains(own)
            && words.read(u64::from(4 * index * stride) + u64::from(offset), bytes)
    }

    fn read_memory(&self, space: AddressSpace, address: u64, bytes: &mut [u8]) -> bool {
        let size = bytes.len() as u64;
        match (space, &self.wave.scratch) {
            (AddressSpace::Local, _) => self.wave.lds.read(address, bytes),
            (AddressSpace::PrivateWave, Some(scratch)) => {
                let start = scratch.start.saturating_add(address);
                start.saturating_add(size) <= scratch.end
                    && self.read_memory(AddressSpace::Global, start, bytes)
            }
            (AddressSpace::Global, _) => {
                let (start, words) = &self.wave.global;
                self.memory.get(address, size).map(|saved| bytes.copy_from_slice(&saved)).is_some()
                    || words.read(address.wrapping_sub(*start), bytes)
            }
            _ => false,
        }
    }

    fn apertures(&self) -> Apertures {
        self.wave.apertures.clone()
    }
}
