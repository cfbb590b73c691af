//! Reads through a location, at any bit, and tells which bits are missing and why.

use super::{BaseType, Context, Error, Location, Number, Part, Result, Storage, Term, Value};
use crate::wave::{WaveState, read_memory};

/// What a read found. Bit `i` of each field is bit `i % 8` of its byte `i / 8`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bits {
    /// The bits, 0 where they are missing.
    pub bytes: Vec<u8>,
    /// Set for each bit that doesn't exist: it was optimised out, or belongs to an implicit pointer.
    pub undefined: Vec<u8>,
    /// Set for each bit that exists but that the wave's state doesn't hold.
    pub uncaptured: Vec<u8>,
}

impl Bits {
    /// Whether any bit doesn't exist.
    pub fn has_undefined(&self) -> bool {
        self.undefined.iter().any(|&mask| mask != 0)
    }

    /// Whether any bit wasn't captured.
    pub fn has_uncaptured(&self) -> bool {
        self.uncaptured.iter().any(|&mask| mask != 0)
    }

    /// Each byte, or `None` if a bit of it is missing.
    pub fn known_bytes(&self) -> impl Iterator<Item = Option<u8>> {
        let masks = self.undefined.iter().zip(&self.uncaptured);
        self.bytes
            .iter()
            .zip(masks)
            .map(|(&byte, (undefined, uncaptured))| (undefined | uncaptured == 0).then_some(byte))
    }
}

/// Sets bits `to..to + count` of `target` where bits `from..from + count` of the source are set.
fn copy_bits(
    target: &mut [u8],
    to: usize,
    source: impl Fn(usize) -> u8,
    from: usize,
    count: usize,
) {
    let mut done = 0;
    while done < count {
        let (to, from) = (to + done, from + done);
        let length = (8 - to % 8).min(8 - from % 8).min(count - done);
        target[to / 8] |= (source(from / 8) >> (from % 8) & (u8::MAX >> (8 - length))) << (to % 8);
        done += length;
    }
}

impl Location {
    /// Fills `bytes` from the storage, starting `skip` bytes after the byte that this points into.
    fn fetch(&self, wave: &dyn WaveState, skip: usize, bytes: &mut [u8]) -> bool {
        let start = (self.offset() / 8) as u64 + skip as u64;
        match &self.storage {
            Storage::Memory(space, lane) => read_memory(wave, *space, *lane, start, bytes),
            Storage::Register(register) => wave.read_register(*register, start as u32, bytes),
            Storage::Implicit(held) => {
                bytes.copy_from_slice(&held[start as usize..][..bytes.len()]);
                true
            }
            _ => false,
        }
    }

    /// Reads `bits` bits. Those past the end of the storage are undefined.
    pub fn read(&self, wave: &dyn WaveState, bits: u32) -> Bits {
        let zeros = vec![0; bits.div_ceil(8) as usize];
        let mut found = Bits { bytes: zeros.clone(), undefined: zeros.clone(), uncaptured: zeros };
        let mut position = 0;
        for Part { bits, location } in self.flatten(bits.into()) {
            let (count, shift) = (bits as usize, (location.offset() % 8) as usize);
            let mut held = vec![0; (shift + count).div_ceil(8)];
            if matches!(location.storage, Storage::Undefined | Storage::ImplicitPointer(_)) {
                copy_bits(&mut found.undefined, position, |_| u8::MAX, 0, count);
            } else if location.fetch(wave, 0, &mut held) {
                copy_bits(&mut found.bytes, position, |index| held[index], shift, count);
            } else {
                let mut byte = [0];
                let each: Vec<_> = (0..held.len())
                    .map(|index| location.fetch(wave, index, &mut byte).then_some(byte[0]))
                    .collect();
                copy_bits(
                    &mut found.bytes,
                    position,
                    |index| each[index].unwrap_or(0),
                    shift,
                    count,
                );
                copy_bits(
                    &mut found.uncaptured,
                    position,
                    |index| each[index].map_or(u8::MAX, |_| 0),
                    shift,
                    count,
                );
            }
            position += count;
        }
        found
    }

    /// Reads a value of type `base` from `size` bytes, extended with zeros. All must be there.
    #[inline]
    pub fn read_value(&self, context: &dyn Context, base: BaseType, size: u8) -> Result<Value> {
        let mut bytes = [0; 16];
        let bits = 8 * u32::from(size.min(16));
        if self.remaining() < bits.into() {
            return Err(Error::unavailable(format!(
                "reading {size} bytes at {self} passes the end of its storage"
            )));
        }
        if self.offset().is_multiple_of(8)
            && self.fetch(context.wave(), 0, &mut bytes[..bits as usize / 8])
        {
            return Ok(Number::new(base, u128::from_le_bytes(bytes)).into());
        }
        self.read_scattered(context, base, bits)
    }

    fn read_scattered(&self, context: &dyn Context, base: BaseType, bits: u32) -> Result<Value> {
        let parts = self.flatten(bits.into());
        if let [Part { location, .. }] = &parts[..]
            && let Storage::ImplicitPointer(pointee) = location.storage
        {
            let is_whole = bits == 8 * u32::from(pointee.space.address_size());
            return is_whole
                .then_some(Value::Pointer(pointee))
                .ok_or_else(|| Error::unavailable("only part of an implicit pointer is read"));
        }
        let found = self.read(context.wave(), bits);
        if found.has_undefined() {
            Err(Error::unavailable("an undefined bit is read"))
        } else if !found.has_uncaptured() {
            Ok(Number::from_bytes(base, &found.bytes).into())
        } else if context.is_symbolic() {
            formula(&parts).map(|term| Value::Unknown(base, term))
        } else {
            Err(Error::unavailable(format!("{} was not captured", Location::describe(&parts))))
        }
    }
}

/// The parts as one number, with the most significant first: `s31:s30`.
fn formula(parts: &[Part]) -> Result<Term> {
    let is_zero = |part: &Part| matches!(&part.location.storage, Storage::Implicit(bytes) if bytes.iter().all(|&byte| byte == 0));
    let significant =
        &parts[..parts.iter().rposition(|part| !is_zero(part)).map_or(0, |last| last + 1)];
    let bits = significant.iter().map(|part| part.bits as u32).sum();
    match significant {
        [
            Part {
                location: location @ Location { storage: Storage::Computed(term, _), .. }, ..
            },
        ] if location.offset() == 0 => term.truncated(bits),
        _ => Term::atom(
            significant.iter().rev().map(|part| format!("{part:#}")).collect::<Vec<_>>().join(":"),
            bits,
        ),
    }
}
