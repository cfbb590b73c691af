//! Locations and values as text for people: `v2[5]`, `private_lane[(s33 >> 6) + 16]`.

use super::{
    BaseType, Composite, Entry, Location, Number, NumberKind, Part, Pointee, Storage, Value,
};
use crate::RegisterKind;
use std::fmt::{self, Display, Formatter};

/// A composite shows this many of its parts, and counts the rest.
const MAX_SHOWN_PARTS: usize = 8;

/// Bytes of an implicit storage past this many are left out.
const MAX_SHOWN_BYTES: usize = 32;

fn write_offset(f: &mut Formatter, bits: u128) -> fmt::Result {
    match bits {
        0 => Ok(()),
        _ if bits.is_multiple_of(8) => write!(f, " + {}", bits / 8),
        _ => write!(f, " + {bits} bits"),
    }
}

fn write_parts(f: &mut Formatter, parts: &[Part]) -> fmt::Result {
    for (index, part) in parts.iter().take(MAX_SHOWN_PARTS).enumerate() {
        write!(f, "{}{part}", if index == 0 { "" } else { ", " })?;
    }
    match parts.len().saturating_sub(MAX_SHOWN_PARTS) {
        0 => Ok(()),
        rest => write!(f, ", and {rest} more"),
    }
}

impl Location {
    /// `parts` as one phrase.
    pub(super) fn describe(parts: &[Part]) -> String {
        parts.iter().map(|part| part.location.to_string()).collect::<Vec<_>>().join(", ")
    }
}

/// The alternate form, for what fits in a lane, names lane 0 too.
impl Display for Location {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut offset = self.offset();
        match &self.storage {
            Storage::Undefined => f.write_str("undefined")?,
            Storage::Memory(space, _) => {
                write!(f, "{space}[{:#x}]", offset / 8)?;
                offset %= 8;
            }
            Storage::Register(register)
                if register.kind().is_some_and(RegisterKind::is_vector)
                    && (offset > 0 || f.alternate()) =>
            {
                write!(f, "{register}[{}]", offset / 32)?;
                offset %= 32;
            }
            Storage::Register(register) => write!(f, "{register}")?,
            Storage::Implicit(bytes) if bytes.len() <= 16 => {
                write!(
                    f,
                    "constant {:#x}",
                    Number::from_bytes(BaseType { size: 16, ..BaseType::GENERIC }, bytes).bits()
                )?;
            }
            Storage::Implicit(bytes) => {
                let shown = &bytes[..bytes.len().min(MAX_SHOWN_BYTES)];
                write!(
                    f,
                    "bytes {}{}",
                    hex::encode(shown),
                    if shown.len() < bytes.len() { "..." } else { "" }
                )?;
            }
            Storage::ImplicitPointer(pointee) => write!(f, "{pointee}")?,
            Storage::Composite(composite) => write!(f, "{{{composite}}}")?,
            Storage::Computed(term, _) => write!(f, "computed {term}")?,
            Storage::Displaced(place) => match (&place.0.storage, place.0.offset(), &place.1) {
                (Storage::Memory(space, _), 0, address) => write!(f, "{space}[{address}]")?,
                (Storage::Register(register), 0, distance) if distance.as_str() == "lane * 4" => {
                    write!(f, "{register}[lane]")?
                }
                (_, _, distance) => write!(f, "{} + {distance:#}", place.0)?,
            },
        }
        write_offset(f, offset)
    }
}

/// `32: v2[5]`. The alternate form, for formulas, gives the size only where it isn't plain.
impl Display for Part {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { bits, location } = self;
        let natural = match &location.storage {
            Storage::Register(register) if register.kind().is_some_and(RegisterKind::is_vector) => {
                32
            }
            Storage::Register(register) => register.size().map_or(0, |size| 8 * u128::from(size)),
            Storage::Displaced(place) if matches!(place.0.storage, Storage::Register(_)) => 32,
            _ => 0,
        };
        match f.alternate() {
            false => write!(f, "{bits}: {location:#}"),
            true if *bits == natural => write!(f, "{location:#}"),
            true => write!(f, "u{bits}({location:#})"),
        }
    }
}

impl Display for Composite {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_parts(f, self.parts())
    }
}

impl Display for Pointee {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "pointer to entry {:#x}", self.entry)?;
        if self.displacement != 0 { write!(f, " {:+}", self.displacement) } else { Ok(()) }
    }
}

impl Display for BaseType {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let letter = match self.kind {
            NumberKind::Generic => return f.write_str("generic"),
            NumberKind::Signed => "i",
            NumberKind::Unsigned => "u",
            NumberKind::Float => "f",
            NumberKind::BrainFloat => "bf",
        };
        write!(f, "{letter}{}", self.bits())
    }
}

/// The number alone, as its type reads it. A generic one is in hexadecimal from 10 on.
impl Display for Number {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.base.kind, self.float()) {
            (_, Some(real)) if self.base.size == 8 => write!(f, "{real:?}"),
            (_, Some(real)) => write!(f, "{:?}", real as f32),
            (NumberKind::Signed, _) => write!(f, "{}", self.signed()),
            (kind, _) if kind == NumberKind::Unsigned || self.bits() < 10 => {
                write!(f, "{}", self.bits())
            }
            _ => write!(f, "{:#x}", self.bits()),
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Known(number) if number.base.kind == NumberKind::Generic => write!(f, "{number}"),
            Self::Known(number) => write!(f, "{}({number})", number.base),
            Self::Pointer(pointee) => write!(f, "{pointee}"),
            Self::Unknown(_, term) => write!(f, "{term}"),
        }
    }
}

/// A location is marked with `@`, and an incomplete composite is left open.
impl Display for Entry {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Value(value) => write!(f, "{value}"),
            Self::Location(location) => write!(f, "@{location}"),
            Self::Incomplete(composite) => write!(f, "@{{{composite}, ..."),
        }
    }
}
