//! A dword in each lane, and loops over lanes that compile to the host's vector instructions.

use std::ops::{Index, IndexMut};

/// Lanes that a loop takes at once. A fixed count lets the compiler leave out the remainder.
const CHUNK: usize = 16;

/// One vector register, or anything of its shape. A wave of 32 uses the first half.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(64))]
pub struct Row(pub [u32; 64]);

impl Row {
    pub const ZERO: Row = Row::splat(0);

    pub const fn splat(value: u32) -> Row {
        Row([value; 64])
    }
}

impl Index<usize> for Row {
    type Output = u32;

    #[inline(always)]
    fn index(&self, lane: usize) -> &u32 {
        &self.0[lane % 64]
    }
}

impl IndexMut<usize> for Row {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut u32 {
        &mut self.0[lane % 64]
    }
}

/// One lane of a pair of rows.
#[inline(always)]
pub fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// The lanes whose bits are set, in order.
#[inline(always)]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 64);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// A wave size, and which vector instructions the host has.
#[derive(Clone, Copy)]
pub struct Lanes {
    is_64: bool,
    has_avx2: bool,
}

impl Lanes {
    pub fn new(count: u32) -> Lanes {
        Lanes { is_64: count == 64, has_avx2: avx2::is_present() }
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        if self.is_64 { 64 } else { 32 }
    }

    /// The mask of all lanes.
    #[inline(always)]
    pub fn all(self) -> u64 {
        u64::MAX >> (64 - self.count())
    }

    /// Runs `work` compiled for the host's vectors. That holds for what is inlined into it. `out`
    /// is passed rather than captured, so that the compiler knows that nothing overlaps it.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn vectorized<O, R>(self, out: &mut O, work: impl FnOnce(&mut O) -> R) -> R {
        if self.has_avx2 {
            // SAFETY: only `new` sets `has_avx2`, when the host has every feature that this enables.
            return unsafe { avx2::run(out, work) };
        }
        work(out)
    }

    /// Calls `body` for each lane, active or not.
    #[inline(always)]
    pub fn each(self, mut body: impl FnMut(usize)) {
        for chunk in 0..self.count() / CHUNK {
            for index in 0..CHUNK {
                body(chunk % (64 / CHUNK) * CHUNK + index);
            }
        }
    }

    /// The mask of the lanes for which `test` holds.
    #[inline(always)]
    pub fn mask(self, test: impl Fn(usize) -> bool) -> u64 {
        let mut mask = 0;
        for half in 0..self.count() / 32 {
            let bit = |index| if test(half % 2 * 32 + index) { 1u32 << index } else { 0 };
            let mut bits = 0;
            for index in 0..32 {
                bits |= bit(index);
            }
            mask |= u64::from(bits) << (32 * half);
        }
        mask
    }

    /// Whether `test` holds for each lane of `mask`. For a whole wave this is quicker than a mask.
    #[inline(always)]
    pub fn every(self, mask: u64, test: impl Fn(usize) -> bool) -> bool {
        if mask != self.all() {
            return mask & !self.mask(test) == 0;
        }
        let mut failures = 0;
        for lane in 0..self.count() {
            failures |= u64::from(!test(lane % 64));
        }
        failures == 0
    }

    /// Makes each lane of `row` what `new` gives for its old value and those of `others`. The rows
    /// are read before any is written, so the compiler needn't prove that they don't overlap.
    #[inline(always)]
    pub fn update<const N: usize>(
        self,
        row: &mut Row,
        others: [&Row; N],
        new: impl Fn(u32, [u32; N]) -> u32,
    ) {
        for half in 0..self.count() / 32 {
            let first = half % 2 * 32;
            let mut values = [0; 32];
            for (index, value) in values.iter_mut().enumerate() {
                let lane = first + index;
                *value = new(row[lane], std::array::from_fn(|other| others[other][lane]));
            }
            row.0[first..first + 32].copy_from_slice(&values);
        }
    }

    /// Sets all bits in the lanes of `mask`, and none in the others.
    #[inline(always)]
    pub fn spread(self, mask: u64, row: &mut Row) {
        for (half, lanes) in row.0.as_chunks_mut::<32>().0.iter_mut().enumerate() {
            let bits = (mask >> (32 * half)) as u32;
            for (index, lane) in lanes.iter_mut().enumerate() {
                *lane = if bits & 1 << index != 0 { u32::MAX } else { 0 };
            }
            if !self.is_64 {
                break;
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::is_x86_feature_detected as has;

    pub fn is_present() -> bool {
        has!("avx2") && has!("fma") && has!("bmi1") && has!("lzcnt") && has!("popcnt")
    }

    #[target_feature(enable = "avx2,fma,bmi1,lzcnt,popcnt")]
    pub fn run<O, R>(out: &mut O, work: impl FnOnce(&mut O) -> R) -> R {
        work(out)
    }
}

/// Other hosts have their vector instructions from the start.
#[cfg(not(target_arch = "x86_64"))]
#[allow(unsafe_code)]
mod avx2 {
    pub fn is_present() -> bool {
        false
    }

    /// # Safety
    ///
    /// None; this has the signature of its twin.
    pub unsafe fn run<O, R>(out: &mut O, work: impl FnOnce(&mut O) -> R) -> R {
        work(out)
    }
}
