//! The address that each lane computes, and the kind of memory that it leads to.

use crate::op::Executed;
use crate::op::operands::Source;
use crate::row::{Row, join, lanes_of};
use crate::{LOCAL_APERTURE, PRIVATE_APERTURE, Reason, Space, Wave};

pub type Addresses = [u64; 64];

/// The active lanes that go to each kind of memory.
#[derive(Clone, Copy, Default)]
pub struct Route {
    pub global: u64,
    pub local: u64,
    pub private: u64,
}

impl Route {
    #[inline(always)]
    pub fn all(self) -> u64 {
        self.global | self.local | self.private
    }

    pub fn space_of(self, lane_bit: u64) -> Space {
        let spaces = [(self.local, Space::Local), (self.private, Space::Private)];
        spaces.into_iter().find(|row| row.0 & lane_bit != 0).map_or(Space::Global, |row| row.1)
    }
}

/// Fields of type `usize` are rows of vector registers.
pub enum Address {
    /// A pointer in each lane. A flat one may lie in an aperture.
    Pointer {
        row: usize,
        is_flat: bool,
    },
    /// One pointer, and an unsigned offset in each lane.
    Based {
        base: Source,
        row: Option<usize>,
    },
    /// A sum of 32 bits, in LDS or scratch.
    Short {
        base: Source,
        row: Option<usize>,
        space: Space,
    },
    Buffer {
        descriptor: u8,
        base: Source,
        index: Option<usize>,
        row: Option<usize>,
    },
}

/// The four dwords that describe a buffer.
pub struct Descriptor {
    pub base: u64,
    pub stride: u64,
    pub records: u64,
    swizzles: bool,
    adds_lane: bool,
}

impl Descriptor {
    pub fn read(wave: &Wave, place: u8) -> Descriptor {
        let (low, high) = (wave.pair(place), wave.pair(place.wrapping_add(2)));
        Descriptor {
            base: low & ((1 << 48) - 1),
            stride: low >> 48 & 0x3fff,
            records: high & 0xffff_ffff,
            swizzles: low >> 63 == 1,
            adds_lane: high >> (32 + 23) & 1 == 1,
        }
    }
}

impl Address {
    /// The first lane's global address, if all lanes are active and each is a dword further.
    #[inline(always)]
    pub fn start_of_dwords(&self, wave: &Wave, offset: i32) -> Option<u64> {
        let (lanes, base, low, high) = match *self {
            Address::Pointer { row, .. } => {
                (wave.lanes, 0, &wave.vectors[row], &wave.vectors[row + 1])
            }
            Address::Based { base, row: Some(row) } => {
                (wave.lanes, base.read(wave), &wave.vectors[row], &Row::ZERO)
            }
            _ => return None,
        };
        let (first, mut differences) = (low[0], 0);
        first.checked_add(64 * 4)?;
        for lane in 0..lanes.count() {
            differences |= (low[lane] ^ (first + lane as u32 * 4)) | (high[lane] ^ high[0]);
        }
        let start = base.wrapping_add(join(high[0], first));
        (differences == 0 && wave.exec() == lanes.all())
            .then_some(start.wrapping_add_signed(offset.into()))
    }

    /// Fills `out` for an access of `size` bytes at `offset`. A lane that a buffer's own range
    /// excludes goes nowhere.
    #[inline(always)]
    pub fn resolve(
        &self,
        wave: &Wave,
        offset: i32,
        size: usize,
        out: &mut Addresses,
    ) -> Executed<Route> {
        let (lanes, exec) = (wave.lanes, wave.exec());
        let row_or_zero = |row: Option<usize>| row.map_or(&Row::ZERO, |row| &wave.vectors[row]);
        let mut route = Route::default();
        let (base, row) = match *self {
            Address::Pointer { row, is_flat } => {
                let (low, high) = (&wave.vectors[row], &wave.vectors[row + 1]);
                lanes.each(|lane| {
                    let pointer = join(high[lane], low[lane]);
                    out[lane] = pointer.wrapping_add_signed(offset.into());
                });
                if is_flat {
                    // The pointer picks the aperture, before the offset is added.
                    let within =
                        |start: u64| exec & lanes.mask(|lane| high[lane] == (start >> 32) as u32);
                    (route.local, route.private) =
                        (within(LOCAL_APERTURE.start), within(PRIVATE_APERTURE.start));
                    for lane in lanes_of(route.all()) {
                        out[lane] &= 0xffff_ffff;
                    }
                }
                return Ok(Route { global: exec & !route.all(), ..route });
            }
            Address::Based { base, row } => {
                let (base, row) =
                    (base.read(wave).wrapping_add_signed(offset.into()), row_or_zero(row));
                lanes.each(|lane| out[lane] = base.wrapping_add(row[lane].into()));
                return Ok(Route { global: exec, ..route });
            }
            Address::Short { base, row, space } => {
                *(if space == Space::Local { &mut route.local } else { &mut route.private }) = exec;
                (base.read(wave) as u32, row_or_zero(row))
            }
            Address::Buffer { descriptor, base, index, row } => {
                let descriptor = Descriptor::read(wave, descriptor);
                let (base, row) = (base.read(wave) as u32, row_or_zero(row));
                if !descriptor.swizzles && !descriptor.adds_lane {
                    let place = (index.map(|row| &wave.vectors[row]), row, offset as u32);
                    route.global = exec & plain_buffer(wave, &descriptor, base, place, size, out);
                    return Ok(route);
                }
                route.private = exec;
                (scratch_offset(wave, &descriptor, base, index.is_some())?, row)
            }
        };
        let base = base.wrapping_add_signed(offset);
        lanes.each(|lane| out[lane] = base.wrapping_add(row[lane]).into());
        Ok(route)
    }
}

/// Where in each lane's scratch a descriptor and its scalar offset point. Both count for the whole
/// wave.
fn scratch_offset(
    wave: &Wave,
    descriptor: &Descriptor,
    base: u32,
    is_indexed: bool,
) -> Executed<u32> {
    let offset = descriptor.base.wrapping_sub(wave.scratch_address) as i64;
    match i32::try_from(offset) {
        Ok(offset) if descriptor.swizzles && descriptor.adds_lane && !is_indexed => {
            Ok((offset.wrapping_add(base as i32) >> wave.size().ilog2()) as u32)
        }
        _ => Err(Box::new(Reason::Unimplemented("a swizzled buffer other than scratch".into()))),
    }
}

/// Fills `out`, and returns the lanes within the buffer's range. That counts records if there is an
/// index and a stride, and otherwise bytes, without the scalar offset.
fn plain_buffer(
    wave: &Wave,
    descriptor: &Descriptor,
    base: u32,
    (index, row, offset): (Option<&Row>, &Row, u32),
    size: usize,
    out: &mut Addresses,
) -> u64 {
    let mut inside = 0;
    for (lane, address) in out.iter_mut().enumerate().take(wave.lanes.count()) {
        let within = u64::from(row[lane].wrapping_add(offset));
        let record = index.map(|index| u64::from(index[lane])).filter(|_| descriptor.stride != 0);
        *address =
            descriptor.base + u64::from(base) + record.unwrap_or(0) * descriptor.stride + within;
        if record.unwrap_or(within + size as u64 - 1) < descriptor.records {
            inside |= 1 << lane;
        }
    }
    inside
}
