//! Remembers which instructions assemble back to their bytes, since finding out takes a parse.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gcnkit_isa::Instruction;

/// Short instructions that are known to be exact, in a table for each wave size. Threads share it,
/// and a newcomer takes the place of whatever has its hash.
pub struct Exactness(Vec<[AtomicU64; 2]>);

impl Exactness {
    /// A table that suits this much code.
    pub fn new(code_bytes: usize) -> Self {
        Self((0..(code_bytes / 16).clamp(1, 1 << 16)).map(|_| Default::default()).collect())
    }

    #[inline]
    pub fn holds_for(&self, instruction: &Instruction, wave_size: u32) -> bool {
        let bits = match *instruction.bytes() {
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            _ => return instruction.round_trips(),
        };
        // No instruction has every bit set, so a key is never the 0 of an empty slot.
        let key = !bits;
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let slot =
            &self.0[((hash * self.0.len() as u64) >> 32) as usize][usize::from(wave_size == 64)];
        let is_known = slot.load(Relaxed) == key;
        if !is_known && instruction.round_trips() {
            slot.store(key, Relaxed);
            return true;
        }
        is_known
    }
}
