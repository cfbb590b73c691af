//! Moving bytes between lanes and each kind of memory, at addresses that have been checked.

use super::Kind;
use super::address::Addresses;
use crate::Region;
use crate::op::vector::blend;
use crate::row::{Lanes, Row, join, lanes_of};
use crate::wave::UNDEFINED;

/// The lanes of an access that go to one place.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub kind: Kind,
    pub size: usize,
    pub lanes: Lanes,
    pub mask: u64,
    pub addresses: &'a Addresses,
}

impl Job<'_> {
    /// The address of the first lane, if each further one is `step` bytes on.
    #[inline(always)]
    fn progression(&self, step: u64) -> Option<u64> {
        let first = self.mask.trailing_zeros() as usize % 64;
        let origin = self.addresses[first].wrapping_sub(first as u64 * step);
        let fits = |lane: usize| self.addresses[lane] == origin.wrapping_add(lane as u64 * step);
        let last = 63 - self.mask.leading_zeros() as usize % 64;
        (fits(last) && self.lanes.every(self.mask, fits)).then_some(self.addresses[first])
    }

    /// The address and the lanes, if adjacent lanes go to adjacent bytes.
    #[inline(always)]
    fn run(&self) -> Option<(u64, std::ops::Range<usize>)> {
        let lanes = self.mask.trailing_zeros() as usize..64 - self.mask.leading_zeros() as usize;
        let has_no_gap = lanes.len() == self.mask.count_ones() as usize;
        Some((self.progression(self.size as u64).filter(|_| has_no_gap)?, lanes))
    }
}

/// Sizes are 1, 2, 4 or 8 bytes.
pub trait Storage {
    fn load(&mut self, lane: usize, address: u64, size: usize) -> u64;

    fn store(&mut self, lane: usize, address: u64, size: usize, value: u64);

    /// Replaces a value, and returns the old one.
    #[inline(always)]
    fn update(&mut self, lane: usize, address: u64, size: usize, new: impl Fn(u64) -> u64) -> u64 {
        let old = self.load(lane, address, size);
        self.store(lane, address, size, new(old));
        old
    }

    /// Does a load or store for all lanes at once, if they are laid out for that.
    fn in_bulk(&mut self, job: Job, data: &mut [Row]) -> bool;
}

/// Returns whether memory may have changed.
#[inline(always)]
pub fn perform(storage: &mut impl Storage, job: Job, data: &mut [Row]) -> bool {
    if let (Kind::Atomic(operation), [low, high, other_low, other_high]) = (job.kind, &mut *data) {
        let mut has_changed = false;
        for lane in lanes_of(job.mask) {
            let pair = |low: &Row, high: &Row| join(high[lane], low[lane]);
            let (value, other) = (pair(low, high), pair(other_low, other_high));
            let new = |old| operation(old, value, other);
            let old = storage.update(lane, job.addresses[lane], job.size, new);
            has_changed |= (new(old) ^ old) << (64 - 8 * job.size) != 0;
            (low[lane], high[lane]) = (old as u32, (old >> 32) as u32);
        }
        return has_changed;
    }
    if !storage.in_bulk(job, data) {
        for (offset, rows) in (0..job.size).step_by(8).zip(data.chunks_mut(2)) {
            match job.size - offset {
                1 => each_lane::<1>(storage, job, offset as u64, rows),
                2 => each_lane::<2>(storage, job, offset as u64, rows),
                4 => each_lane::<4>(storage, job, offset as u64, rows),
                _ => each_lane::<8>(storage, job, offset as u64, rows),
            }
        }
    }
    matches!(job.kind, Kind::Store)
}

#[inline(always)]
fn each_lane<const SIZE: usize>(
    storage: &mut impl Storage,
    job: Job,
    offset: u64,
    rows: &mut [Row],
) {
    let rows = &mut rows[..SIZE.div_ceil(4)];
    if matches!(job.kind, Kind::Load) {
        for lane in lanes_of(job.mask) {
            let value = storage.load(lane, job.addresses[lane] + offset, SIZE);
            rows[0][lane] = value as u32;
            if SIZE == 8 {
                rows[1][lane] = (value >> 32) as u32;
            }
        }
    } else {
        for lane in lanes_of(job.mask) {
            let high = if SIZE == 8 { u64::from(rows[1][lane]) << 32 } else { 0 };
            storage.store(
                lane,
                job.addresses[lane] + offset,
                SIZE,
                high | u64::from(rows[0][lane]),
            );
        }
    }
}

impl Storage for &Region {
    #[inline(always)]
    fn load(&mut self, _: usize, address: u64, size: usize) -> u64 {
        Region::load(self, address, size)
    }

    #[inline(always)]
    fn store(&mut self, _: usize, address: u64, size: usize, value: u64) {
        Region::store(self, address, size, value);
    }

    #[inline(always)]
    fn update(&mut self, _: usize, address: u64, size: usize, new: impl Fn(u64) -> u64) -> u64 {
        Region::update(self, address, size, new)
    }

    /// Storing part of a cell takes a locked instruction, which whole cells save.
    #[inline(always)]
    fn in_bulk(&mut self, job: Job, data: &mut [Row]) -> bool {
        let is_load = matches!(job.kind, Kind::Load);
        let helps = job.size == 4 || job.size < 4 && !is_load;
        let Some((address, lanes)) = (if helps { job.run() } else { None }) else {
            return is_load && gather(self, job, data);
        };
        let (values, count) = (&mut data[0].0, lanes.len());
        match job.size {
            4 if is_load => self.read(address, bytemuck::cast_slice_mut(&mut values[lanes])),
            4 => self.write(address, bytemuck::cast_slice(&values[lanes])),
            2 => {
                let halves = values.map(|value| (value as u16).to_le_bytes());
                self.write(address, halves[lanes].as_flattened());
            }
            _ => self.write(address, &values.map(|value| value as u8)[lanes.start..][..count]),
        }
        true
    }
}

/// Loads for a whole wave, if no lane's bytes lie in two cells.
#[inline(always)]
fn gather(region: &Region, job: Job, data: &mut [Row]) -> bool {
    let Job { size, lanes, mask, addresses, .. } = job;
    let fits = |lane: usize| addresses[lane] % 8 + size as u64 <= 8;
    if mask != lanes.all() || !lanes.every(mask, fits) {
        return false;
    }
    let mut cells = [0; 64];
    region.gather(&addresses[..lanes.count()], &mut cells);
    // What lies above a value of less than a dword is dropped when that is extended.
    for (row, shift) in data.iter_mut().zip([0, 32]).take(size.div_ceil(4)) {
        lanes.each(|lane| row[lane] = (cells[lane] >> (addresses[lane] % 8 * 8) >> shift) as u32);
    }
    true
}

pub struct Local<'a>(pub &'a mut [u8]);

impl Storage for Local<'_> {
    #[inline(always)]
    fn load(&mut self, _: usize, address: u64, size: usize) -> u64 {
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(&self.0[address as usize..][..size]);
        u64::from_le_bytes(bytes)
    }

    #[inline(always)]
    fn store(&mut self, _: usize, address: u64, size: usize, value: u64) {
        self.0[address as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }

    #[inline(always)]
    fn in_bulk(&mut self, job: Job, data: &mut [Row]) -> bool {
        let Some((address, lanes)) = (if job.size == 4 { job.run() } else { None }) else {
            return false;
        };
        let values: &mut [u8] = bytemuck::cast_slice_mut(&mut data[0].0[lanes]);
        let bytes = &mut self.0[address as usize..][..values.len()];
        match job.kind {
            Kind::Load => values.copy_from_slice(bytes),
            _ => bytes.copy_from_slice(values),
        }
        true
    }
}

/// A row for each dword. Rows are added as they are touched, since a stack is large and little used.
pub struct Private<'a>(pub &'a mut Vec<Row>);

impl Private<'_> {
    /// The rows that hold `size` bytes at `address`.
    #[inline(always)]
    fn rows(&mut self, address: u64, size: usize) -> &mut [Row] {
        let end = (address as usize + size).div_ceil(4);
        if self.0.len() < end {
            self.0.resize(end, Row::splat(UNDEFINED));
        }
        &mut self.0[address as usize / 4..end]
    }
}

impl Storage for Private<'_> {
    #[inline(always)]
    fn load(&mut self, lane: usize, address: u64, size: usize) -> u64 {
        let dwords =
            self.rows(address, size).iter().rfold(0, |all, row| all << 32 | u128::from(row[lane]));
        (dwords >> (address % 4 * 8)) as u64 & crate::memory::low_bytes(size)
    }

    #[inline(always)]
    fn store(&mut self, lane: usize, address: u64, size: usize, value: u64) {
        let shift = address % 4 * 8;
        let mut bits = u128::from(crate::memory::low_bytes(size)) << shift;
        let mut value = u128::from(value) << shift & bits;
        for row in self.rows(address, size) {
            row[lane] = row[lane] & !bits as u32 | value as u32;
            (bits, value) = (bits >> 32, value >> 32);
        }
    }

    /// All lanes have a stack slot at the same address.
    #[inline(always)]
    fn in_bulk(&mut self, job: Job, data: &mut [Row]) -> bool {
        let is_aligned = |address: &u64| (address | job.size as u64).is_multiple_of(4);
        let Some(address) = job.progression(0).filter(is_aligned) else { return false };
        let mut active = Row::ZERO;
        job.lanes.spread(job.mask, &mut active);
        for (slot, values) in self.rows(address, job.size).iter_mut().zip(data) {
            let is_load = matches!(job.kind, Kind::Load);
            let (from, to) = if is_load { (&*slot, values) } else { (&*values, slot) };
            job.lanes.update(to, [from, &active], |old, [new, active]| blend(old, new, active));
        }
        true
    }
}
