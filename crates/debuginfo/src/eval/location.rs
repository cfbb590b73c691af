//! Locations: a storage, and a position in it in bits.

use super::{Error, Result, Term};
use crate::Register;
use crate::wave::AddressSpace;
use std::sync::Arc;

/// How many parts a composite may have, those of the composites in it included.
pub const MAX_PARTS: u64 = 1 << 16;

/// How deeply composites may nest.
pub const MAX_COMPOSITE_DEPTH: u32 = 64;

/// The bits in the largest address space, and in any storage that has no end.
const UNBOUNDED: u128 = 1 << 67;

/// Where something is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// What it is in.
    pub storage: Storage,
    /// The low and high half of the offset. Two words keep a stack entry small.
    offset: [u64; 2],
}

/// Something that holds bits.
#[derive(Debug, Clone, PartialEq, Eq)]
#[repr(u64)]
pub enum Storage {
    /// Nothing: the object was optimised out.
    Undefined,
    /// An address space, as the lane for which the location was made sees it.
    Memory(AddressSpace, Option<u32>),
    /// A register of the innermost frame, with all its lanes.
    Register(Register),
    /// Bytes that exist only in the debug information.
    Implicit(Arc<[u8]>),
    /// A pointer that was optimised out, although what it points to was not.
    ImplicitPointer(Pointee),
    /// Parts of other storages, one after another.
    Composite(Arc<Composite>),
    /// In a symbolic context, the storage that starts this many bytes after this location.
    Displaced(Arc<(Location, Term)>),
    /// In a symbolic context, this many bits that a formula gives.
    Computed(Term, u32),
}

/// What an implicit pointer points to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pointee {
    /// The offset in `.debug_info` of the entry that describes the object.
    pub entry: u64,
    /// The offset in the object, in bytes.
    pub displacement: i64,
    /// The address space of the pointer.
    pub space: AddressSpace,
}

/// So many bits at a location.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Part {
    /// The size.
    pub bits: u128,
    /// Where the first is.
    pub location: Location,
}

/// The parts of a composite, as the expression gave them: neither merged nor flattened.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Composite {
    parts: Vec<Part>,
    bits: u128,
    weight: u64,
    depth: u32,
}

impl Composite {
    /// The parts in order.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Appends the first `bits` bits at `location`.
    pub fn push(&mut self, location: Location, bits: u128) -> Result<()> {
        if bits > location.remaining() {
            return Err(Error::ill_formed(format!(
                "a part of {bits} bits ends past its storage, {location}"
            )));
        }
        let inner = location.composite();
        self.weight += 1 + inner.map_or(0, |inner| inner.weight);
        self.depth = self.depth.max(inner.map_or(0, |inner| inner.depth + 1));
        if self.weight > MAX_PARTS {
            return Err(Error::limit("parts in a composite", MAX_PARTS));
        }
        if self.depth >= MAX_COMPOSITE_DEPTH {
            return Err(Error::limit("levels of composites", MAX_COMPOSITE_DEPTH));
        }
        self.bits = self.bits.saturating_add(bits).min(UNBOUNDED << 16);
        self.parts.push(Part { bits, location });
        Ok(())
    }
}

impl From<Storage> for Location {
    #[inline]
    fn from(storage: Storage) -> Self {
        Self { storage, offset: [0; 2] }
    }
}

impl From<Composite> for Location {
    fn from(composite: Composite) -> Self {
        Storage::Composite(Arc::new(composite)).into()
    }
}

impl Location {
    /// The location of what was optimised out.
    pub const UNDEFINED: Self = Self { storage: Storage::Undefined, offset: [0; 2] };

    /// The start of `register`.
    #[inline]
    pub fn register(register: Register) -> Result<Self> {
        match register.size() {
            Some(_) => Ok(Storage::Register(register).into()),
            None => Err(Error::ill_formed(format!("{} is no AMDGPU register number", register.0))),
        }
    }

    /// The byte at `address`, cut to the width of `space`, as `lane` sees it.
    #[inline]
    pub fn memory(space: AddressSpace, lane: Option<u32>, address: u64) -> Self {
        let lane =
            lane.filter(|_| matches!(space, AddressSpace::Generic | AddressSpace::PrivateLane));
        Self::from(Storage::Memory(space, lane)).at(u128::from(space.wrap(address)) * 8)
    }

    /// A storage that holds `bytes`.
    pub fn implicit(bytes: &[u8]) -> Self {
        Storage::Implicit(bytes.into()).into()
    }

    /// A composite of these parts.
    pub fn of_parts(parts: impl IntoIterator<Item = Part>) -> Result<Self> {
        let mut composite = Composite::default();
        parts.into_iter().try_for_each(|part| composite.push(part.location, part.bits))?;
        Ok(composite.into())
    }

    /// The position in the storage, in bits. That of memory needs 67.
    #[inline]
    pub fn offset(&self) -> u128 {
        u128::from(self.offset[1]) << 64 | u128::from(self.offset[0])
    }

    #[inline]
    fn at(self, offset: u128) -> Self {
        Self { offset: [offset as u64, (offset >> 64) as u64], ..self }
    }

    /// The space and the address, if this is a whole byte of memory.
    #[inline]
    pub fn address(&self) -> Option<(AddressSpace, u64)> {
        let Storage::Memory(space, _) = self.storage else { return None };
        self.offset().is_multiple_of(8).then(|| (space, (self.offset() / 8) as u64))
    }

    fn composite(&self) -> Option<&Composite> {
        match &self.storage {
            Storage::Composite(composite) => Some(composite),
            _ => None,
        }
    }

    #[inline]
    fn storage_bits(&self) -> u128 {
        match &self.storage {
            Storage::Undefined | Storage::Displaced(_) => UNBOUNDED,
            Storage::Memory(space, _) => 8 << (8 * space.address_size()),
            Storage::Register(register) => 8 * u128::from(register.size().unwrap_or(0)),
            Storage::Implicit(bytes) => 8 * bytes.len() as u128,
            Storage::ImplicitPointer(pointee) => 8 * u128::from(pointee.space.address_size()),
            Storage::Composite(composite) => composite.bits,
            Storage::Computed(_, bits) => (*bits).into(),
        }
    }

    /// The bits from here to the end of the storage.
    #[inline]
    pub fn remaining(&self) -> u128 {
        self.storage_bits() - self.offset()
    }

    /// The location `bits` further on, which must be inside the storage.
    pub fn moved(self, bits: i128) -> Result<Self> {
        match &self.storage {
            Storage::Undefined => return Ok(self),
            Storage::Displaced(place) if bits % 8 == 0 => {
                let (base, distance) = &**place;
                let place = (base.clone(), distance.infix("+", &Term::number(bits / 8)?)?);
                return Ok(Self { storage: Storage::Displaced(place.into()), ..self });
            }
            _ => {}
        }
        match self.offset().checked_add_signed(bits).filter(|&offset| offset < self.storage_bits())
        {
            Some(offset) => Ok(self.at(offset)),
            None => {
                Err(Error::unavailable(format!("moving {self} by {bits} bits leaves its storage")))
            }
        }
    }

    /// The location an unknown number of bytes further on.
    pub(super) fn displaced(self, bytes: Term) -> Result<Self> {
        match &self.storage {
            Storage::Undefined => Ok(self),
            Storage::Displaced(place) => {
                let place = (place.0.clone(), place.1.infix("+", &bytes)?);
                Ok(Self { storage: Storage::Displaced(place.into()), ..self })
            }
            Storage::Composite(_) => Err(Error::unavailable(format!("it depends on {bytes}"))),
            _ => Ok(Storage::Displaced((self, bytes).into()).into()),
        }
    }

    /// The first `bits` bits from here, as parts that are no composites. Neighbours in one storage
    /// are joined, and what lies past the end of the storage is undefined.
    pub fn flatten(&self, bits: u128) -> Vec<Part> {
        let mut parts = Vec::new();
        let held = bits.min(self.remaining());
        self.flatten_into(0, held, &mut parts);
        Self::UNDEFINED.flatten_into(0, bits - held, &mut parts);
        parts
    }

    fn flatten_into(&self, skip: u128, mut bits: u128, parts: &mut Vec<Part>) {
        let mut skip = if self.storage == Storage::Undefined { 0 } else { self.offset() + skip };
        if let Some(composite) = self.composite() {
            for part in &composite.parts {
                let taken = bits.min(part.bits.saturating_sub(skip));
                if taken > 0 {
                    part.location.flatten_into(skip, taken, parts);
                }
                (skip, bits) = (skip.saturating_sub(part.bits), bits - taken);
            }
            return;
        }
        let continues = |last: &&mut Part| {
            last.location.storage == self.storage
                && (self.storage == Storage::Undefined
                    || last.location.offset() + last.bits == skip)
        };
        match parts.last_mut().filter(continues) {
            Some(last) => last.bits += bits,
            None if bits > 0 => parts.push(Part { bits, location: self.clone().at(skip) }),
            None => {}
        }
    }
}
