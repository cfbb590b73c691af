//! Loads, stores and atomics. Every lane's address is worked out and checked before any is used.

mod address;
mod atomic;
mod scalar;
mod spaces;
mod translate;

use std::ops::Range;
use std::sync::PoisonError;

pub use scalar::ScalarLoad;
use smallvec::SmallVec;
pub use translate::translate;

use super::vector::{Write, selection};
use super::{Context, Executed};
use crate::row::{Lanes, Row, lanes_of};
use crate::{Access, Direction, Memory, Problem, Reason, Region, Space, Violation, Wave};
use address::{Address, Addresses, Route};
use spaces::{Job, Local, Private, perform};

/// The most accesses that a lane makes in one instruction, and the most dwords in all of them.
const MOST: usize = 4;

#[derive(Clone, Copy)]
enum Kind {
    Load,
    Store,
    Atomic(atomic::Operation),
}

pub struct Transfer {
    kind: Kind,
    address: Address,
    /// What each access adds to the address.
    offsets: SmallVec<[i32; MOST]>,
    /// The bytes of each.
    size: usize,
    /// The registers that are sent, in their places among the data, each from this bit on.
    sent: SmallVec<[(usize, usize, u32); MOST]>,
    received: SmallVec<[Write; MOST]>,
    /// Whether it is wider than a cell of memory, and yet used as if it were atomic.
    is_wide_and_coherent: bool,
}

pub struct Buffers {
    addresses: [Addresses; MOST],
    data: [Row; MOST],
    active: Row,
}

impl Default for Buffers {
    fn default() -> Self {
        Self { addresses: [[0; 64]; MOST], data: [Row::ZERO; MOST], active: Row::ZERO }
    }
}

/// The lanes that go to each region. Nearly always there is one.
type Regions<'a> = SmallVec<[(usize, &'a Region, u64); MOST]>;

impl Transfer {
    #[inline(never)]
    pub fn execute(
        &self,
        context: &mut Context,
        wave: &mut Wave,
        lds: &mut [u8],
        buffers: &mut Buffers,
    ) -> Executed {
        if wave.exec() == 0 {
            return Ok(());
        }
        wave.lanes.vectorized(
            buffers,
            #[inline(always)]
            |buffers| {
                for &(index, row, shift) in &self.sent {
                    let (data, register) = (&mut buffers.data[index], &wave.vectors[row]);
                    wave.lanes.update(data, [register], |_, [value]| value >> (shift % 32));
                }
                if !self.stream(context, wave, &mut buffers.data[0]) {
                    self.run(context, wave, lds, buffers)?;
                }
                let active = selection(wave.lanes, wave.exec(), &mut buffers.active);
                for (write, data) in self.received.iter().zip(&buffers.data) {
                    write.apply(wave, data, active);
                }
                Ok(())
            },
        )
    }

    /// Does the commonest access, a whole wave's adjacent dwords, without an address for each lane.
    #[inline(always)]
    fn stream(&self, context: &mut Context, wave: &Wave, data: &mut Row) -> bool {
        let (4, Kind::Load | Kind::Store, &[offset]) = (self.size, self.kind, &self.offsets[..])
        else {
            return false;
        };
        let Some(address) = self.address.start_of_dwords(wave, offset) else { return false };
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut data.0[..wave.lanes.count()]);
        match context.launch.memory.region(address, bytes.len() as u64) {
            Some(region) if matches!(self.kind, Kind::Load) => region.read(address, bytes),
            Some(region) if self.may_use(region) => {
                region.write(address, bytes);
                context.has_effects = true;
            }
            _ => return false,
        }
        true
    }

    #[inline(always)]
    fn run(
        &self,
        context: &mut Context,
        wave: &mut Wave,
        lds: &mut [u8],
        buffers: &mut Buffers,
    ) -> Executed {
        let (launch, lanes, exec) = (context.launch, wave.lanes, wave.exec());
        let (mut routes, mut regions) = ([Route::default(); MOST], Regions::new());
        let mut faults = [0; MOST];
        for (part, &offset) in self.offsets.iter().enumerate().take(MOST) {
            let addresses = &mut buffers.addresses[part];
            let route = self.address.resolve(wave, offset, self.size, addresses)?;
            faults[part] = self.misaligned(lanes, route.all(), addresses)
                | self.outside(lanes, route.local, lds.len() as u64, addresses)
                | self.outside(
                    lanes,
                    route.private,
                    launch.dispatch.private_size.into(),
                    addresses,
                )
                | self.sort(launch.memory, lanes, (part, route.global), addresses, &mut regions);
            routes[part] = route;
        }
        if faults != [0; MOST] {
            return Err(self.violation(launch.memory, faults, routes, &buffers.addresses));
        }

        let lock = || launch.wide_access.lock().unwrap_or_else(PoisonError::into_inner);
        let _guard = self.is_wide_and_coherent.then(lock);
        let (kind, size, dwords) = (self.kind, self.size, self.size.div_ceil(4));
        for (part, route) in routes.into_iter().enumerate().take(self.offsets.len()) {
            let (addresses, data) = (&buffers.addresses[part], &mut buffers.data[part * dwords..]);
            let job = |mask| Job { kind, size, lanes, mask, addresses };
            for &(_, mut region, mask) in regions.iter().filter(|row| row.0 == part) {
                context.has_effects |= perform(&mut region, job(mask), data);
            }
            if route.local != 0 {
                perform(&mut Local(lds), job(route.local), data);
            }
            if route.private != 0 {
                perform(&mut Private(&mut wave.scratch), job(route.private), data);
            }
            // What is outside a buffer's own range reads as zero.
            for lane in lanes_of(exec & !route.all()) {
                data[..dwords].iter_mut().for_each(|row| row[lane] = 0);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn misaligned(&self, lanes: Lanes, mask: u64, addresses: &Addresses) -> u64 {
        match self.kind {
            Kind::Atomic(_) => {
                mask & lanes.mask(|lane| addresses[lane] & (self.size as u64 - 1) != 0)
            }
            _ => 0,
        }
    }

    /// The lanes of `mask` that go past the first `limit` bytes.
    #[inline(always)]
    fn outside(&self, lanes: Lanes, mask: u64, limit: u64, addresses: &Addresses) -> u64 {
        if mask == 0 { 0 } else { mask & !self.within(lanes, mask, 0..limit, addresses) }
    }

    /// The lanes of `mask` that stay within `range`.
    #[inline(always)]
    fn within(&self, lanes: Lanes, mask: u64, range: Range<u64>, addresses: &Addresses) -> u64 {
        let starts = (range.end - range.start + 1).saturating_sub(self.size as u64);
        let is_within = |lane: usize| addresses[lane].wrapping_sub(range.start) < starts;
        if lanes.every(mask, is_within) { mask } else { mask & lanes.mask(is_within) }
    }

    /// Sorts the lanes of `mask` into `regions`, and returns those that have none to go to.
    #[inline(always)]
    fn sort<'a>(
        &self,
        memory: &'a Memory,
        lanes: Lanes,
        (part, mut mask): (usize, u64),
        addresses: &Addresses,
        regions: &mut Regions<'a>,
    ) -> u64 {
        let mut faults = 0;
        while let Some(lane) = lanes_of(mask).next() {
            let mut done = 1 << lane;
            match memory.region(addresses[lane], self.size as u64).filter(|&r| self.may_use(r)) {
                Some(region) => {
                    done = self.within(lanes, mask, region.range(), addresses);
                    regions.push((part, region, done));
                }
                None => faults |= done,
            }
            mask &= !done;
        }
        faults
    }

    fn may_use(&self, region: &Region) -> bool {
        matches!(self.kind, Kind::Load) || region.access() == Access::ReadWrite
    }

    #[cold]
    fn violation(
        &self,
        memory: &Memory,
        faults: [u64; MOST],
        routes: [Route; MOST],
        addresses: &[Addresses; MOST],
    ) -> Box<Reason> {
        let lanes = faults.into_iter().fold(0, |all, mask| all | mask);
        let (lane, bit) = (lanes.trailing_zeros(), lanes & lanes.wrapping_neg());
        let part = faults.iter().position(|mask| mask & bit != 0).unwrap_or(0);
        let (address, size) = (addresses[part][lane as usize % 64], self.size as u32);
        let space = routes[part].space_of(bit);
        let region = memory.region(address, size.into()).filter(|_| space == Space::Global);
        let (direction, problem) = match (self.kind, region) {
            (Kind::Atomic(_), _) if !address.is_multiple_of(size.into()) => {
                (Direction::Atomic, Problem::Misaligned)
            }
            (kind, Some(_)) => (kind.direction(), Problem::Forbidden),
            (kind, None) => (kind.direction(), Problem::OutOfBounds),
        };
        let lane = Some(lane);
        Box::new(Reason::Violation(Violation {
            lane,
            lanes,
            space,
            address,
            size,
            direction,
            problem,
        }))
    }
}

impl Kind {
    fn direction(self) -> Direction {
        match self {
            Kind::Load => Direction::Load,
            Kind::Store => Direction::Store,
            Kind::Atomic(_) => Direction::Atomic,
        }
    }
}
