//! The operations that build composites.

use super::machine::Evaluator;
use super::{Composite, Entry, Error, Location, MAX_PARTS, Result, Storage, Term, Value};

impl Evaluator<'_> {
    /// Adds a part, and charges it as a step: one operation can make thousands.
    fn add_part(
        &mut self,
        composite: &mut Composite,
        location: Location,
        bits: u128,
    ) -> Result<()> {
        self.spend()?;
        composite.push(location, bits)
    }

    /// `DW_OP_piece` and `DW_OP_bit_piece`.
    pub(super) fn piece(&mut self, bits: u128, skip: u64) -> Result<()> {
        let location = match self.entries().last() {
            None | Some(Entry::Incomplete(_)) => Location::UNDEFINED,
            Some(_) if skip == 0 => self.pop_location()?,
            Some(_) => self.pop_location()?.moved(skip.into())?,
        };
        if let Some(Entry::Incomplete(composite)) = self.entries().last_mut() {
            return composite.push(location, bits);
        }
        let mut composite = Box::<Composite>::default();
        composite.push(location, bits)?;
        self.stack.push(Entry::Incomplete(composite));
        Ok(())
    }

    pub(super) fn piece_end(&mut self) -> Result<()> {
        match self.entries().last() {
            Some(Entry::Incomplete(_)) => {
                self.conclude();
                Ok(())
            }
            _ => Err(Error::ill_formed("piece_end finds no incomplete composite")),
        }
    }

    pub(super) fn extend(&mut self, bits: u64, count: u64) -> Result<Location> {
        check_shape(bits, count)?;
        let (location, mut composite) = (self.pop_location()?, Composite::default());
        (0..count)
            .try_for_each(|_| self.add_part(&mut composite, location.clone(), bits.into()))?;
        Ok(composite.into())
    }

    pub(super) fn select(&mut self, bits: u64, count: u64) -> Result<Location> {
        check_shape(bits, count)?;
        let (mask, one, zero) = (self.pop_integral()?, self.pop_location()?, self.pop_location()?);
        if u64::from(mask.base().bits()) < count {
            return Err(Error::ill_formed("the mask has fewer bits than there are parts"));
        }
        if let Value::Unknown(_, mask) = &mask {
            let size = bits.saturating_mul(count).try_into().unwrap_or(u32::MAX);
            return Ok(Storage::Computed(
                Term::atom(format_args!("select({mask}, {one}, {zero})"), size)?,
                size,
            )
            .into());
        }
        let (mask, mut composite) = (mask.number()?.bits(), Composite::default());
        for index in 0..count {
            let source = if mask >> index & 1 == 1 { &one } else { &zero };
            let location = source.clone().moved(i128::from(index) * i128::from(bits))?;
            self.add_part(&mut composite, location, bits.into())?;
        }
        Ok(composite.into())
    }

    /// `DW_OP_LLVM_overlay` and `DW_OP_LLVM_bit_overlay`, whose operands count `unit` bits.
    pub(super) fn overlay(&mut self, unit: u128) -> Result<Location> {
        let mut pop_bits = || {
            let count = u128::try_from(self.pop_integral()?.number()?.integer());
            count
                .map(|count| count.saturating_mul(unit))
                .map_err(|_| Error::ill_formed("an overlay's size or offset is negative"))
        };
        let (size, start) = (pop_bits()?, pop_bits()?);
        let (over, base) = (self.pop_location()?, self.pop_location()?);
        let rest = base.remaining().checked_sub(start.saturating_add(size));
        let rest = rest.ok_or_else(|| Error::ill_formed("the overlay ends past its base"))?;
        if size == 0 {
            return Ok(base);
        }
        if start == 0 && rest == 0 && size <= over.remaining() {
            return Ok(over);
        }
        let mut composite = Composite::default();
        if start > 0 {
            composite.push(base.clone(), start)?;
        }
        composite.push(over, size)?;
        if rest > 0 {
            composite.push(base.moved((start + size) as i128)?, rest)?;
        }
        Ok(composite.into())
    }
}

fn check_shape(bits: u64, count: u64) -> Result<()> {
    match (bits, count) {
        (0, _) | (_, 0) => Err(Error::ill_formed("the size or the count is zero")),
        _ if count > MAX_PARTS => Err(Error::limit("parts in a composite", MAX_PARTS)),
        _ => Ok(()),
    }
}
