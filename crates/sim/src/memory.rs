//! Global memory: regions with exact bounds, which all cores share.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use memmap2::{MmapMut, MmapRaw};

use crate::Error;

/// The first address that [`Memory::reserve`] gives.
const FIRST: u64 = 0x1000_0000_0000;
/// Reservations are this far apart, so that a stray 32-bit index stays nearest to its own buffer.
const GAP: u64 = 1 << 37;
/// Addresses from here on are apertures.
const END: u64 = 1 << 47;

/// What a kernel may do with a region. It may always read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only that.
    ReadOnly,
    /// Write too.
    ReadWrite,
    /// Execute too.
    Execute,
}

/// A run of bytes in [`Memory`].
pub struct Region {
    range: Range<u64>,
    access: Access,
    /// The bytes from the multiple of 8 at or below the start.
    pages: MmapRaw,
}

/// The address space of a process.
#[derive(Default)]
pub struct Memory {
    /// By address.
    regions: Vec<Region>,
    reserved: u64,
}

impl Memory {
    /// An address with room for `size` bytes, far from all others that this gave.
    pub fn reserve(&mut self, size: u64) -> Result<u64, Error> {
        let start = FIRST + self.reserved;
        let room = size.min(END).next_multiple_of(GAP);
        if start + room > END {
            return Err(Error::OutOfMemory(size));
        }
        self.reserved += room.max(GAP) + GAP;
        Ok(start)
    }

    /// Adds a region of zeros. Pages that are never written cost nothing.
    pub fn map(&mut self, address: u64, size: u64, access: Access) -> Result<(), Error> {
        let range = address..address.saturating_add(size);
        let index = self.regions.partition_point(|region| region.range.end <= address);
        let next = self.regions.get(index).map_or(END, |region| region.range.start);
        if range.end > next {
            return Err(Error::Overlap(range));
        }
        let length =
            usize::try_from((address % 8 + size).next_multiple_of(8)).unwrap_or(usize::MAX);
        let pages = MmapMut::map_anon(length).map_err(|_| Error::OutOfMemory(size))?;
        // Large pages save most faults, and the TLB misses of scattered lanes. It is only a hint.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        self.regions.insert(index, Region { range, access, pages: pages.into() });
        Ok(())
    }

    /// [Reserves](Self::reserve) and [maps](Self::map) a region, and returns its address.
    pub fn allocate(&mut self, size: u64, access: Access) -> Result<u64, Error> {
        let address = self.reserve(size)?;
        self.map(address, size, access).map(|()| address)
    }

    /// The regions, by address.
    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    /// The region that holds all `size` bytes at `address`.
    #[inline]
    pub fn region(&self, address: u64, size: u64) -> Option<&Region> {
        let after = self.regions.partition_point(|region| region.range.start <= address);
        let region = self.regions.get(after.checked_sub(1)?)?;
        (address.checked_add(size)? <= region.range.end).then_some(region)
    }

    /// Reads from one region, or returns false.
    #[must_use]
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        let region = self.region(address, bytes.len() as u64);
        region.map(|region| region.read(address, bytes)).is_some()
    }

    /// Writes to one region, whatever its [`Access`], or returns false.
    #[must_use]
    pub fn write(&self, address: u64, bytes: &[u8]) -> bool {
        let region = self.region(address, bytes.len() as u64);
        region.map(|region| region.write(address, bytes)).is_some()
    }
}

/// The low `size` bytes of a cell, for a size of 1 to 8.
#[inline(always)]
pub(crate) fn low_bytes(size: usize) -> u64 {
    u64::MAX >> (64 - 8 * size)
}

/// How many of `size` bytes at `address` come before a whole cell.
fn head_size(address: u64, size: usize) -> usize {
    size.min(address.wrapping_neg() as usize % 8)
}

/// Callers of the private methods have checked the bounds.
impl Region {
    /// Its addresses.
    #[inline]
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// What a kernel may do with it.
    #[inline]
    pub fn access(&self) -> Access {
        self.access
    }

    /// Kernels count on accesses of 64 bits not tearing.
    #[inline(always)]
    #[allow(unsafe_code)]
    fn cells(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is anonymous, writable, aligned to a page and zeroed, it lives as long
        // as `self`, and nothing reaches it but these atomics.
        unsafe { std::slice::from_raw_parts(self.pages.as_mut_ptr().cast(), self.pages.len() / 8) }
    }

    /// The cell that holds `address`, and the bit at which that starts.
    #[inline(always)]
    fn locate(&self, address: u64) -> (usize, usize) {
        ((address / 8 - self.range.start / 8) as usize, address as usize % 8 * 8)
    }

    #[inline(always)]
    pub(crate) fn load(&self, address: u64, size: usize) -> u64 {
        let (cell, shift) = self.locate(address);
        let mut value = self.cells()[cell].load(Acquire) >> shift;
        if shift + 8 * size > 64 {
            value |= self.cells()[cell + 1].load(Acquire) << (64 - shift);
        }
        value & low_bytes(size)
    }

    /// Loads the cell of each address. The loop is short, so that many cache misses overlap.
    #[inline(always)]
    pub(crate) fn gather(&self, addresses: &[u64], values: &mut [u64]) {
        let (cells, first) = (self.cells(), self.range.start / 8);
        for (value, address) in values.iter_mut().zip(addresses) {
            *value = cells[(address / 8 - first) as usize].load(Acquire);
        }
    }

    #[inline(always)]
    pub(crate) fn store(&self, address: u64, size: usize, value: u64) {
        let (cell, shift) = self.locate(address);
        if size == 8 && shift == 0 {
            return self.cells()[cell].store(value, Release);
        }
        self.merge(cell, low_bytes(size) << shift, |_| value << shift);
        if shift + 8 * size > 64 {
            self.merge(cell + 1, low_bytes(size) >> (64 - shift), |_| value >> (64 - shift));
        }
    }

    /// Replaces an aligned value in one step, and returns the old one.
    #[inline(always)]
    pub(crate) fn update(&self, address: u64, size: usize, new: impl Fn(u64) -> u64) -> u64 {
        let (cell, shift) = self.locate(address);
        let old = |whole: u64| whole >> shift & low_bytes(size);
        old(self.merge(cell, low_bytes(size) << shift, |whole| new(old(whole)) << shift))
    }

    /// Changes some bits of a cell, whose others another core may be changing.
    #[inline(always)]
    fn merge(&self, cell: usize, bits: u64, new: impl Fn(u64) -> u64) -> u64 {
        let changed = |old| Some(old & !bits | new(old) & bits).filter(|&new| new != old);
        self.cells()[cell].fetch_update(AcqRel, Acquire, changed).unwrap_or_else(|same| same)
    }

    #[inline]
    pub(crate) fn read(&self, address: u64, bytes: &mut [u8]) {
        let (head, rest) = bytes.split_at_mut(head_size(address, bytes.len()));
        let (body, tail) = rest.as_chunks_mut::<8>();
        let middle = address + head.len() as u64;
        for (address, part) in [(address, head), (middle + 8 * body.len() as u64, tail)] {
            if !part.is_empty() {
                part.copy_from_slice(&self.load(address, part.len()).to_le_bytes()[..part.len()]);
            }
        }
        for (chunk, cell) in body.iter_mut().zip(&self.cells()[self.locate(middle).0..]) {
            *chunk = cell.load(Acquire).to_le_bytes();
        }
    }

    #[inline]
    pub(crate) fn write(&self, address: u64, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(head_size(address, bytes.len()));
        let (body, tail) = rest.as_chunks::<8>();
        let middle = address + head.len() as u64;
        for (address, part) in [(address, head), (middle + 8 * body.len() as u64, tail)] {
            if !part.is_empty() {
                let value = part.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
                self.store(address, part.len(), value);
            }
        }
        for (chunk, cell) in body.iter().zip(&self.cells()[self.locate(middle).0..]) {
            cell.store(u64::from_le_bytes(*chunk), Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_at_any_alignment_behaves_as_a_vector_of_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        for start in 0x1000..0x1008 {
            let (mut memory, mut model) = (Memory::default(), [0; 45]);
            memory.map(start, 45, Access::ReadWrite).unwrap();
            for _ in 0..500 {
                let (at, size) = (random.usize(..37), random.usize(1..=8));
                let (region, value) = (&memory.regions[0], random.u64(..));
                region.store(start + at as u64, size, value);
                model[at..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
                assert_eq!(region.load(start + at as u64, size), value & low_bytes(size));

                let part = &mut model[at..][..random.usize(..=45 - at)];
                random.fill(part);
                assert!(memory.write(start + at as u64, part));
                let (from, mut bytes) = (random.usize(..=45), [0; 45]);
                assert!(memory.read(start + from as u64, &mut bytes[from..]));
                assert_eq!(bytes[from..], model[from..]);
            }
            assert!(!memory.read(start - 1, &mut [0]) && !memory.write(start + 44, &[0, 0]));
        }
    }

    #[test]
    fn regions_may_touch_but_not_overlap() {
        let mut memory = Memory::default();
        memory.map(0x100, 0x10, Access::ReadOnly).unwrap();
        assert!(memory.map(0xf8, 9, Access::ReadOnly).is_err());
        assert!(memory.map(0x10f, 1, Access::ReadOnly).is_err());
        assert!(memory.map(u64::MAX, 2, Access::ReadOnly).is_err());
        memory.map(0x110, 1, Access::ReadOnly).unwrap();
        memory.map(0xf8, 8, Access::ReadOnly).unwrap();
        assert!(memory.allocate(u64::MAX, Access::ReadOnly).is_err());
    }
}
