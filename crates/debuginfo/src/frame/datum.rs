//! The value of a variable, read and formatted by its type.

use super::{Frame, types};
use crate::constants::DW_AT_LLVM_VECTOR_SIZE;
use crate::eval::{self, BaseType, Location, Number, NumberKind, Storage};
use crate::info::Die;
use crate::wave::AddressSpace;
use std::fmt;

/// How many elements and members of one variable are read. `...` stands for the rest.
pub const MAX_ELEMENTS: usize = 1000;

/// How deeply arrays and structures are opened.
const MAX_DEPTH: usize = 32;

/// A value. It displays as a debugger shows it: `{id = 5, next = private_lane#0x10}`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Datum {
    /// A number, character, enumerator or pointer, as text.
    Scalar(String),
    /// The elements of an array or vector, or the members of a structure with their names.
    Aggregate(Vec<(Option<String>, Datum)>),
    /// There is no value to show.
    Missing(Missing),
    /// The rest of an aggregate that is too large to show.
    Elided,
}

/// Why a value can't be shown.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Missing {
    /// Some of its bits don't exist.
    #[error("optimized out")]
    OptimizedOut,
    /// Some of its bits aren't in the wave's state.
    #[error("not captured")]
    NotCaptured,
    /// Its type has no size, or is one that we can't show.
    #[error("unknown type")]
    UnknownType,
    /// Its location couldn't be found.
    #[error("{}", .0.cause())]
    Unlocated(#[from] eval::Error),
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(text) => f.write_str(text),
            Self::Missing(why) => write!(f, "<{why}>"),
            Self::Elided => f.write_str("..."),
            Self::Aggregate(items) => {
                f.write_str("{")?;
                for (index, (name, item)) in items.iter().enumerate() {
                    f.write_str(if index == 0 { "" } else { ", " })?;
                    name.iter().try_for_each(|name| write!(f, "{name} = "))?;
                    item.fmt(f)?;
                }
                f.write_str("}")
            }
        }
    }
}

impl Frame<'_> {
    /// The value of `variable`.
    pub fn read(&self, variable: Die) -> Datum {
        Reader { frame: self, elements: 0, depth: 0 }.datum(
            variable.type_entry(),
            self.locate(variable),
            None,
        )
    }
}

struct Reader<'r> {
    frame: &'r Frame<'r>,
    elements: usize,
    depth: usize,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Reader<'_> {
    /// `width` is that of a bit field.
    fn datum(
        &mut self,
        kind: Option<Die>,
        location: eval::Result<Location>,
        width: Option<u64>,
    ) -> Datum {
        let read = |location| self.located(kind, location, width);
        location.map_err(Missing::from).and_then(read).unwrap_or_else(Datum::Missing)
    }

    fn located(
        &mut self,
        kind: Option<Die>,
        location: Location,
        width: Option<u64>,
    ) -> Result<Datum, Missing> {
        if location.storage == Storage::Undefined {
            return Err(Missing::OptimizedOut);
        }
        let kind = types::underlying(kind).ok_or(Missing::UnknownType)?;
        match kind.tag() {
            gimli::DW_TAG_base_type => self.base(kind, &location, width),
            gimli::DW_TAG_enumeration_type => {
                self.enumerator(kind, &location, width).map(Datum::Scalar)
            }
            gimli::DW_TAG_array_type => {
                let dimensions: Vec<_> = types::dimensions(kind).take(MAX_DEPTH).collect();
                self.array(kind.type_entry(), &dimensions, &location)
            }
            _ if types::is_record(kind) && !kind.has(gimli::DW_AT_declaration) => {
                Ok(self.record(kind, &location))
            }
            _ => self.pointer(kind, &location).map(Datum::Scalar),
        }
    }

    fn number(
        &self,
        base: BaseType,
        location: &Location,
        width: Option<u64>,
    ) -> Result<Number, Missing> {
        let bits = width.unwrap_or(u64::MAX).clamp(1, 8 * u64::from(base.size)) as u32;
        let found = location.read(self.frame.wave, bits);
        if found.has_undefined() {
            return Err(Missing::OptimizedOut);
        }
        if found.has_uncaptured() {
            return Err(Missing::NotCaptured);
        }
        let number = Number::from_bytes(base, &found.bytes);
        let unused = if base.kind == NumberKind::Signed { 128 - bits } else { 0 };
        Ok(Number::new(base, ((number.bits() << unused) as i128 >> unused) as u128))
    }

    fn base(
        &mut self,
        kind: Die,
        location: &Location,
        width: Option<u64>,
    ) -> Result<Datum, Missing> {
        let base = types::base_type(kind).ok_or(Missing::UnknownType)?;
        let encoding = gimli::DwAte(kind.unsigned(gimli::DW_AT_encoding).unwrap_or(0) as u8);
        let scalar = |this: &Self, index: u64| {
            let location = location.clone().moved(8 * i128::from(base.size) * i128::from(index))?;
            let number = this.number(base, &location, width)?;
            Ok(match (encoding, u8::try_from(number.bits())) {
                (gimli::DW_ATE_boolean, Ok(flag @ (0 | 1))) => (flag == 1).to_string(),
                (
                    gimli::DW_ATE_signed_char | gimli::DW_ATE_unsigned_char,
                    Ok(byte @ b' '..=b'~'),
                ) => format!("{number} {:?}", char::from(byte)),
                _ => number.to_string(),
            })
        };
        match kind.unsigned(DW_AT_LLVM_VECTOR_SIZE) {
            Some(count) => Ok(self.aggregate(0..count, |this, index| {
                (None, scalar(this, index).map_or_else(Datum::Missing, Datum::Scalar))
            })),
            None if encoding == gimli::DW_ATE_complex_float => {
                Ok(Datum::Scalar(format!("{} + {}i", scalar(self, 0)?, scalar(self, 1)?)))
            }
            None => scalar(self, 0).map(Datum::Scalar),
        }
    }

    fn enumerator(
        &self,
        kind: Die,
        location: &Location,
        width: Option<u64>,
    ) -> Result<String, Missing> {
        let size = types::size_in_bits(Some(kind))
            .map(|bits| bits / 8)
            .filter(|size| (1..=16).contains(size));
        let plain =
            size.map(|size| BaseType { offset: 0, kind: NumberKind::Signed, size: size as u8 });
        let base = types::underlying(kind.type_entry())
            .and_then(types::base_type)
            .or(plain)
            .ok_or(Missing::UnknownType)?;
        let number = self.number(base, location, width)?;
        let is_match = |enumerator: &Die| {
            let Some(value) = enumerator.attribute(gimli::DW_AT_const_value) else { return false };
            let value = value.unsigned().map(i128::from).or(value.signed().map(i128::from));
            value.is_some_and(|value| Number::new(base, value as u128) == number)
        };
        Ok(kind
            .children()
            .find(is_match)
            .and_then(Die::name)
            .map_or_else(|| number.to_string(), text))
    }

    /// A pointer outside global memory starts with its address space, as in ROCgdb.
    fn pointer(&self, kind: Die, location: &Location) -> Result<String, Missing> {
        let bits = types::size_in_bits(Some(kind))
            .filter(|bits| (8..=128).contains(bits))
            .ok_or(Missing::UnknownType)?;
        if let [part] = &location.flatten(bits.into())[..]
            && matches!(part.location.storage, Storage::ImplicitPointer(_))
        {
            return Ok("<synthetic pointer>".into());
        }
        let address = self
            .number(BaseType { size: (bits / 8) as u8, ..BaseType::GENERIC }, location, None)?
            .bits();
        Ok(match types::pointer_space(kind) {
            AddressSpace::Global | AddressSpace::Generic => format!("{address:#x}"),
            space => format!("{space}#{address:#x}"),
        })
    }

    fn aggregate<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        read: impl Fn(&mut Self, T) -> (Option<String>, Datum),
    ) -> Datum {
        let mut found = Vec::new();
        self.depth += 1;
        for item in items {
            if self.elements >= MAX_ELEMENTS || self.depth > MAX_DEPTH {
                found.push((None, Datum::Elided));
                break;
            }
            self.elements += 1;
            found.push(read(self, item));
        }
        self.depth -= 1;
        // If nothing of it is there, and all for one reason, that is said once.
        match found.first() {
            Some((_, first @ Datum::Missing(_)))
                if found.iter().all(|item| item.1 == *first || item.1 == Datum::Elided) =>
            {
                first.clone()
            }
            _ => Datum::Aggregate(found),
        }
    }

    fn array(
        &mut self,
        element: Option<Die>,
        dimensions: &[Option<u64>],
        location: &Location,
    ) -> Result<Datum, Missing> {
        let Some((count, inner)) = dimensions.split_first() else {
            return Ok(self.datum(element, Ok(location.clone()), None));
        };
        let stride = types::size_in_bits(element)
            .and_then(|bits| inner.iter().try_fold(bits, |bits, &count| bits.checked_mul(count?)));
        let (count, stride) = count.zip(stride).ok_or(Missing::UnknownType)?;
        Ok(self.aggregate(0..count, |this, index| {
            let place = location.clone().moved(i128::from(stride) * i128::from(index));
            (
                None,
                place
                    .map_or(Err(Missing::OptimizedOut), |place| this.array(element, inner, &place))
                    .unwrap_or_else(Datum::Missing),
            )
        }))
    }

    fn record(&mut self, kind: Die, location: &Location) -> Datum {
        let is_stored = |child: &Die| {
            matches!(child.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
                && !child.has(gimli::DW_AT_declaration)
        };
        // A composite may end early: the members past its end were optimised out.
        let size = types::size_in_bits(Some(kind)).map_or(0, u128::from);
        let padded = (location.remaining() < size)
            .then(|| Location::of_parts(location.flatten(size)).ok())
            .flatten();
        self.aggregate(kind.children().filter(is_stored), |this, member| {
            let base_name = || {
                Some(format!(
                    "<{}>",
                    text(
                        member
                            .type_entry()
                            .filter(|_| member.tag() == gimli::DW_TAG_inheritance)?
                            .name()?
                    )
                ))
            };
            let place = this.frame.locate_member(member, padded.as_ref().unwrap_or(location));
            (
                member.name().map(text).or_else(base_name),
                this.datum(member.type_entry(), place, member.unsigned(gimli::DW_AT_bit_size)),
            )
        })
    }
}
