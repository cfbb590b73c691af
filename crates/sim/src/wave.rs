//! The registers and scratch of one wave.

use gcnkit_isa::Register;

use crate::row::{Lanes, Row, join};

/// What registers, LDS and scratch hold before a kernel writes them: as a float it is a NaN, and as
/// an address or an index it is far out of bounds.
pub(crate) const UNDEFINED: u32 = 0xffba_dbad;

/// Places in [`Wave::scalars`], which are the operand codes of gfx10 where those exist.
pub(crate) mod place {
    use super::Register;

    pub const VCC: u8 = Register::VCC as u8;
    pub const TTMP: u8 = 108;
    pub const M0: u8 = Register::M0 as u8;
    pub const EXEC: u8 = Register::EXEC as u8;
    pub const FLAT_SCRATCH: u8 = 128;
    pub const XNACK_MASK: u8 = 130;
    /// Takes what is written to `null`, up to 16 dwords.
    pub const DISCARD: u8 = 132;
    pub const MODE: u8 = 150;
    pub const SCC: u8 = Register::SCC as u8;
    /// Two that are always zero, the first of which lets `scc` be read as a mask.
    pub const ZERO: u8 = SCC + 1;
}

/// Whether a wave can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It can.
    Ready,
    /// It waits at the barrier instruction at its `pc`.
    AtBarrier,
    /// It has ended.
    Ended,
}

/// A call that hasn't returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// The address of the call instruction.
    pub site: u64,
    /// The address after it.
    pub return_address: u64,
    /// Where it went.
    pub target: u64,
    /// The stack pointer, `s32`, at the call.
    pub stack_pointer: u32,
    /// The lanes that were active.
    pub exec: u64,
}

/// One wave.
#[derive(Clone)]
pub struct Wave {
    pub(crate) pc: u64,
    pub(crate) state: State,
    pub(crate) lanes: Lanes,
    pub(crate) scalars: [u32; 256],
    /// The VGPRs, then the AGPRs.
    pub(crate) vectors: Vec<Row>,
    pub(crate) vgpr_count: usize,
    pub(crate) sgpr_count: usize,
    /// A row for each dword of a lane's scratch, as far as any was touched.
    pub(crate) scratch: Vec<Row>,
    pub(crate) scratch_address: u64,
    pub(crate) calls: Vec<Call>,
    pub(crate) workgroup: [u32; 3],
    pub(crate) wave_in_group: u32,
    /// How often it has arrived at the barrier, and waited there.
    pub(crate) signals: u32,
    pub(crate) waits: u32,
    /// Whether its last turn ended in the middle of its work.
    pub(crate) was_interrupted: bool,
}

impl Wave {
    pub(crate) fn new(lanes: Lanes) -> Wave {
        Wave {
            pc: 0,
            state: State::Ended,
            lanes,
            scalars: [0; 256],
            vectors: Vec::new(),
            vgpr_count: 0,
            sgpr_count: 0,
            scratch: Vec::new(),
            scratch_address: 0,
            calls: Vec::new(),
            workgroup: [0; 3],
            wave_in_group: 0,
            signals: 0,
            waits: 0,
            was_interrupted: false,
        }
    }

    /// The address of its next instruction.
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// Whether it can go on.
    pub fn state(&self) -> State {
        self.state
    }

    /// Its lanes: 32 or 64.
    pub fn size(&self) -> u32 {
        self.lanes.count() as u32
    }

    /// The index of its work-group.
    pub fn workgroup(&self) -> [u32; 3] {
        self.workgroup
    }

    /// Its number in that.
    pub fn wave_in_group(&self) -> u32 {
        self.wave_in_group
    }

    /// The calls that led to `pc`, outermost first. A tail call leaves no trace.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// `s0` and up: 102 of them on gfx9, and 106 later.
    pub fn sgprs(&self) -> &[u32] {
        &self.scalars[..self.sgpr_count]
    }

    /// `ttmp0` to `ttmp15`. They hold the wave's identity only on gfx12, where code reads it.
    pub fn ttmps(&self) -> &[u32] {
        &self.scalars[place::TTMP.into()..][..16]
    }

    /// `v0` and up, as many as the descriptor asks for, each with a dword for each lane.
    pub fn vgprs(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.vectors[..self.vgpr_count].iter().map(|row| &row.0[..self.lanes.count()])
    }

    /// `a0` and up, likewise.
    pub fn agprs(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.vectors[self.vgpr_count..].iter().map(|row| &row.0[..self.lanes.count()])
    }

    /// The mask of its active lanes.
    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.mask(place::EXEC)
    }

    /// The vector condition code.
    #[inline(always)]
    pub fn vcc(&self) -> u64 {
        self.mask(place::VCC)
    }

    /// The scalar condition code.
    #[inline(always)]
    pub fn scc(&self) -> bool {
        self.scalar(place::SCC) != 0
    }

    /// `m0`.
    pub fn m0(&self) -> u32 {
        self.scalar(place::M0)
    }

    /// The `MODE` register.
    #[inline(always)]
    pub fn mode(&self) -> u32 {
        self.scalar(place::MODE)
    }

    /// `flat_scratch`, as the hardware or the kernel set it.
    pub fn flat_scratch(&self) -> u64 {
        self.pair(place::FLAT_SCRATCH)
    }

    /// Where its scratch would be in global memory: see [`Dispatch::scratch`](crate::Dispatch).
    pub fn scratch_address(&self) -> u64 {
        self.scratch_address
    }

    /// How many bytes of its scratch, from the start, hold all that it has touched.
    pub fn scratch_used(&self) -> u64 {
        (self.scratch.len() * self.lanes.count() * 4) as u64
    }

    /// Reads its scratch as it would lie in memory, with the lanes' dwords interleaved.
    pub fn read_scratch(&self, offset: u64, bytes: &mut [u8]) {
        let lanes = self.lanes.count() as u64;
        for (byte, index) in bytes.iter_mut().zip(0..) {
            let at = offset.saturating_add(index);
            let row = self.scratch.get((at / 4 / lanes) as usize);
            let word = row.map_or(UNDEFINED, |row| row[(at / 4 % lanes) as usize]);
            *byte = word.to_le_bytes()[at as usize % 4];
        }
    }

    /// Whether it would do from here just what `other` would.
    pub(crate) fn is_same_as(&self, other: &Wave) -> bool {
        (self.pc, self.state, self.signals) == (other.pc, other.state, other.signals)
            && self.scalars == other.scalars
            && self.vectors == other.vectors
            && self.scratch == other.scratch
    }

    #[inline(always)]
    pub(crate) fn scalar(&self, place: u8) -> u32 {
        self.scalars[usize::from(place)]
    }

    #[inline(always)]
    pub(crate) fn set_scalar(&mut self, place: u8, value: u32) {
        self.scalars[usize::from(place)] = value;
    }

    #[inline(always)]
    pub(crate) fn pair(&self, place: u8) -> u64 {
        join(self.scalar(place.wrapping_add(1)), self.scalar(place))
    }

    #[inline(always)]
    pub(crate) fn set_pair(&mut self, place: u8, value: u64) {
        self.set_scalar(place, value as u32);
        self.set_scalar(place.wrapping_add(1), (value >> 32) as u32);
    }

    /// The one or two registers at `place` that have a bit for each lane.
    #[inline(always)]
    pub(crate) fn mask(&self, place: u8) -> u64 {
        self.pair(place) & self.lanes.all()
    }

    #[inline(always)]
    pub(crate) fn set_mask(&mut self, place: u8, mask: u64) {
        match self.lanes.count() {
            64 => self.set_pair(place, mask),
            _ => self.set_scalar(place, mask as u32),
        }
    }
}
