//! The stack, and the conversions between values and locations that popping applies.

use super::machine::Evaluator;
use super::value::not_integral;
use super::{
    BaseType, Composite, Error, Location, Number, NumberKind, Procedure, Reference, Result,
    Storage, Value,
};
use crate::wave::AddressSpace;

/// An entry of the stack.
#[derive(Debug, Clone, PartialEq, Eq)]
#[repr(u64)]
pub enum Entry {
    /// A value.
    Value(Value),
    /// A location.
    Location(Location),
    /// A composite to which `DW_OP_piece` can still add. No result is one.
    Incomplete(Box<Composite>),
}

fn underflow() -> Error {
    Error::ill_formed("the stack has too few entries")
}

fn incomplete() -> Error {
    Error::ill_formed("only piece, bit_piece and piece_end may use an incomplete composite")
}

impl Entry {
    /// The number that it is, or that it becomes where a value is needed.
    #[inline(always)]
    pub(super) fn as_number(&mut self) -> Option<&mut Number> {
        if let Self::Location(location) = self
            && let Some((AddressSpace::Global, address)) = location.address()
        {
            *self = Self::Value(Number::generic(address).into());
        }
        match self {
            Self::Value(Value::Known(number)) => Some(number),
            _ => None,
        }
    }
}

impl Evaluator<'_> {
    /// Replaces the value on top. A number is changed in place, which is most of the speed.
    #[inline(always)]
    pub(super) fn replace_top(
        &mut self,
        known: impl FnOnce(&mut Number) -> Result<()>,
        other: impl FnOnce(Value) -> Result<Value>,
    ) -> Result<()> {
        match self.entries().last_mut().and_then(Entry::as_number) {
            Some(number) => known(number)?,
            None => {
                let value = other(self.pop_value()?)?;
                self.push_value(value);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn push_value(&mut self, value: impl Into<Value>) {
        self.stack.push(Entry::Value(value.into()));
    }

    /// Pushes a constant and then changes it, which saves building the entry and copying it.
    #[inline(always)]
    pub(super) fn push_generic(&mut self, value: u64) {
        self.stack.push(const { Entry::Value(Value::Known(Number::generic(0))) });
        if let Some(Entry::Value(Value::Known(number))) = self.stack.last_mut() {
            *number = Number::generic(value);
        }
    }

    #[inline]
    pub(super) fn push_location(&mut self, location: Location) {
        self.stack.push(Entry::Location(location));
    }

    /// The entries of the current expression. Those below `floor` belong to one that waits for it.
    #[inline]
    pub(super) fn entries(&mut self) -> &mut [Entry] {
        &mut self.stack[self.floor..]
    }

    /// The top `count` entries, to be moved as they are.
    #[inline]
    pub(super) fn movable(&mut self, count: usize) -> Result<&mut [Entry]> {
        let entries = self.entries();
        let start = entries.len().checked_sub(count).ok_or_else(underflow)?;
        if entries[start..].iter().any(|entry| matches!(entry, Entry::Incomplete(_))) {
            return Err(incomplete());
        }
        Ok(&mut entries[start..])
    }

    /// Pushes a copy of the entry that has `index` others above it.
    #[inline]
    pub(super) fn pick(&mut self, index: usize) -> Result<()> {
        match self.entries().iter().nth_back(index).ok_or_else(underflow)? {
            Entry::Incomplete(_) => Err(incomplete()),
            entry => {
                let copy = entry.clone();
                self.stack.push(copy);
                Ok(())
            }
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Result<Entry> {
        let is_own = self.stack.len() > self.floor;
        is_own.then(|| self.stack.pop()).flatten().ok_or_else(underflow)
    }

    #[inline]
    pub(super) fn pop_value(&mut self) -> Result<Value> {
        match self.pop()? {
            Entry::Value(value) => Ok(value),
            Entry::Location(location) => address_of(&location),
            Entry::Incomplete(_) => Err(incomplete()),
        }
    }

    pub(super) fn pop_integral(&mut self) -> Result<Value> {
        Some(self.pop_value()?).filter(|value| value.base().is_integer()).ok_or_else(not_integral)
    }

    pub(super) fn pop_space(&mut self) -> Result<AddressSpace> {
        let number = self.pop_integral()?.number()?.bits();
        let space = number.try_into().ok().and_then(AddressSpace::from_number);
        space.ok_or_else(|| Error::ill_formed(format!("{number} is no AMDGPU address space")))
    }

    #[inline]
    pub(super) fn pop_location(&mut self) -> Result<Location> {
        match self.pop()? {
            Entry::Location(location) => Ok(location),
            Entry::Value(value) if value.base().kind == NumberKind::Generic => {
                self.memory_at(AddressSpace::Global, value)
            }
            Entry::Value(_) => {
                Err(Error::ill_formed("a value of a base type is used as a location"))
            }
            Entry::Incomplete(_) => Err(incomplete()),
        }
    }

    /// The location that `address` means in `space`.
    #[inline]
    pub(super) fn memory_at(&mut self, space: AddressSpace, address: Value) -> Result<Location> {
        let lane = if space == AddressSpace::Global { None } else { self.context.lane() };
        if space == AddressSpace::PrivateLane && lane.is_none() && !self.context.is_symbolic() {
            return Err(Error::unavailable("there is no current lane in this context"));
        }
        match address {
            Value::Known(number) => Ok(Location::memory(space, lane, number.bits() as u64)),
            Value::Unknown(_, term) => Location::memory(space, lane, 0).displaced(term),
            Value::Pointer(pointee) if pointee.space != space => {
                Err(Error::unavailable("an implicit pointer is used in another address space"))
            }
            Value::Pointer(pointee) => {
                let object = match self.context.procedure(Reference::InSection(pointee.entry))? {
                    Procedure::Shared(expression) | Procedure::Separate(expression) => {
                        self.separately(expression, Self::pop_location)?
                    }
                    Procedure::Located(location) => location,
                    Procedure::Nothing => Location::UNDEFINED,
                };
                object.moved(8 * i128::from(pointee.displacement))
            }
        }
    }

    /// Makes the top entry a result: no entry is the undefined location, and a composite is complete.
    #[inline]
    pub(super) fn conclude(&mut self) {
        match self.entries().last_mut() {
            None => self.push_location(Location::UNDEFINED),
            Some(top) => {
                if let Entry::Incomplete(composite) = top {
                    *top = Entry::Location(std::mem::take(&mut **composite).into());
                }
            }
        }
    }
}

/// The value that a location converts to: only a whole byte of global memory has one.
fn address_of(location: &Location) -> Result<Value> {
    match (&location.storage, location.address()) {
        (_, Some((AddressSpace::Global, address))) => Ok(Number::generic(address).into()),
        (Storage::Displaced(place), _)
            if location.offset() == 0
                && place.0.address().is_some_and(|at| at.0 == AddressSpace::Global) =>
        {
            Ok(Value::Unknown(
                BaseType::GENERIC,
                address_of(&place.0)?.term()?.infix("+", &place.1)?,
            ))
        }
        _ => Err(Error::ill_formed(format!(
            "a value is needed, but the entry is the location {location}"
        ))),
    }
}
