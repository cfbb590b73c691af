//! Values, their types, and arithmetic on them.

use super::{Error, Pointee, Result, Term};
use crate::expr::Opcode;
use half::{bf16, f16};
use std::cmp::Ordering;

/// How the bits of a number are read.
// Tags of a whole word, here and in `Value`, `Entry` and `Storage`, make entries move as whole words,
// which is twice as fast.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub enum NumberKind {
    /// An integer whose sign each operation decides.
    Generic,
    /// A signed integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// An IEEE 754 number.
    Float,
    /// A `bfloat16`.
    BrainFloat,
}

use NumberKind::*;

/// The type of a value on the stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BaseType {
    /// Where its entry is in the unit; 0 for the generic type.
    pub offset: u32,
    /// How its bits are read.
    pub kind: NumberKind,
    /// Its size in bytes, from 1 to 16.
    pub size: u8,
}

impl BaseType {
    /// The type of addresses and of constants that name no type.
    pub const GENERIC: Self = Self { offset: 0, kind: Generic, size: 8 };

    pub(super) fn bits(self) -> u32 {
        8 * u32::from(self.size.clamp(1, 16))
    }

    /// Whether it is no floating-point type.
    pub fn is_integer(self) -> bool {
        !matches!(self.kind, Float | BrainFloat)
    }
}

/// A value whose bits are known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Number {
    /// Its type.
    pub base: BaseType,
    /// The low and the high half of its bits. Two words keep a stack entry small.
    halves: [u64; 2],
}

/// A value on the stack.
#[derive(Debug, Clone, PartialEq, Eq)]
#[repr(u64)]
pub enum Value {
    /// A number.
    Known(Number),
    /// What was read from an implicit pointer: it has no bits, but it can be followed.
    Pointer(Pointee),
    /// In a symbolic context, a value of this type that only the running wave has.
    Unknown(BaseType, Term),
}

impl Number {
    /// A number of the generic type.
    #[inline]
    pub const fn generic(value: u64) -> Self {
        Self { base: BaseType::GENERIC, halves: [value, 0] }
    }

    /// As many of the low `bits` as `base` holds.
    #[inline]
    pub fn new(base: BaseType, bits: u128) -> Self {
        let bits = bits & (u128::MAX >> (128 - base.bits()));
        Self { base, halves: [bits as u64, (bits >> 64) as u64] }
    }

    /// The number of type `base` in the little-endian `bytes`.
    pub fn from_bytes(base: BaseType, bytes: &[u8]) -> Self {
        Self::new(base, bytes.iter().take(16).rfold(0, |bits, &byte| bits << 8 | u128::from(byte)))
    }

    /// Its bits, extended with zeros.
    #[inline]
    pub fn bits(self) -> u128 {
        u128::from(self.halves[1]) << 64 | u128::from(self.halves[0])
    }

    /// Its bits, extended with the highest.
    #[inline]
    pub fn signed(self) -> i128 {
        let unused = 128 - self.base.bits();
        (self.bits() << unused) as i128 >> unused
    }

    /// Its value as a displacement or count, where the generic type is signed.
    pub(super) fn integer(self) -> i128 {
        if self.base.kind == Unsigned {
            self.bits().try_into().unwrap_or(i128::MAX)
        } else {
            self.signed()
        }
    }

    /// Its value, if it is of a floating-point type of up to 64 bits.
    pub fn float(self) -> Option<f64> {
        let bits = self.halves[0];
        match (self.base.kind, self.base.size) {
            (BrainFloat, 2) => Some(bf16::from_bits(bits as u16).into()),
            (Float, 2) => Some(f16::from_bits(bits as u16).into()),
            (Float, 4) => Some(f32::from_bits(bits as u32).into()),
            (Float, 8) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    fn real(self) -> Result<f64> {
        self.float().ok_or_else(|| {
            Error::unavailable("arithmetic on this floating-point type isn't implemented")
        })
    }

    /// Rounding the exact `f64` result of `+ - * /` once more gives the narrower type's own result.
    fn from_real(base: BaseType, value: f64) -> Result<Self> {
        let bits = match (base.kind, base.size) {
            (BrainFloat, _) => bf16::from_f64(value).to_bits().into(),
            (_, 2) => f16::from_f64(value).to_bits().into(),
            (_, 4) => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        let number = Self::new(base, bits.into());
        number.real().map(|_| number)
    }

    /// Becomes the same quantity in the type `base`.
    // Arithmetic is done in place, since copying a number that was just written stalls the processor.
    #[inline(always)]
    pub(super) fn convert(&mut self, base: BaseType) -> Result<()> {
        if !self.base.is_integer() || !base.is_integer() {
            return self.real_convert(base);
        }
        let widened = if self.base.kind == Signed { self.signed() as u128 } else { self.bits() };
        *self = Self::new(base, widened);
        Ok(())
    }

    #[inline(never)]
    fn real_convert(&mut self, base: BaseType) -> Result<()> {
        *self = match self.base.kind {
            Signed => Self::from_real(base, self.signed() as f64)?,
            Generic | Unsigned => Self::from_real(base, self.bits() as f64)?,
            _ if base.is_integer() => Self::new(base, self.real()? as i128 as u128),
            _ => Self::from_real(base, self.real()?)?,
        };
        Ok(())
    }

    #[inline]
    pub(super) fn unary(&mut self, opcode: Opcode) -> Result<()> {
        let sign_bit = 1 << (self.base.bits() - 1);
        let bits = match (opcode, self.base.is_integer()) {
            (Opcode::NOT, true) => !self.bits(),
            (Opcode::NEG, true) => self.bits().wrapping_neg(),
            (Opcode::ABS, true) if self.base.kind == Unsigned => self.bits(),
            (Opcode::ABS, true) => self.signed().unsigned_abs(),
            (Opcode::NEG, false) => self.bits() ^ sign_bit,
            (Opcode::ABS, false) => self.bits() & !sign_bit,
            _ => return Err(not_integral()),
        };
        *self = Self::new(self.base, bits);
        Ok(())
    }

    /// Becomes `self opcode other`, in its own type.
    #[inline(always)]
    pub(super) fn binary(&mut self, opcode: Opcode, other: &Self) -> Result<()> {
        if !self.base.is_integer() || !other.base.is_integer() {
            return self.real_binary(opcode, other);
        }
        let (a, b, kind) = (self.bits(), other.bits(), self.base.kind);
        let shift = || b.try_into().unwrap_or(u32::MAX);
        let bits = match opcode {
            Opcode::PLUS => a.wrapping_add(b),
            Opcode::MINUS => a.wrapping_sub(b),
            Opcode::MUL => a.wrapping_mul(b),
            Opcode::AND => a & b,
            Opcode::OR => a | b,
            Opcode::XOR => a ^ b,
            Opcode::SHL => a.unbounded_shl(shift()),
            Opcode::SHR => a.unbounded_shr(shift()),
            Opcode::SHRA => self.signed().unbounded_shr(shift()) as u128,
            Opcode::DIV | Opcode::MOD if b == 0 => {
                return Err(Error::unavailable("division by zero"));
            }
            Opcode::DIV if kind == Unsigned => a / b,
            Opcode::DIV => self.signed().wrapping_div(other.signed()) as u128,
            Opcode::MOD if kind == Signed => self.signed().wrapping_rem(other.signed()) as u128,
            Opcode::MOD => a % b,
            _ => {
                let order =
                    if kind == Unsigned { a.cmp(&b) } else { self.signed().cmp(&other.signed()) };
                *self = Self::truth(opcode, Some(order));
                return Ok(());
            }
        };
        self.halves = Self::new(self.base, bits).halves;
        Ok(())
    }

    #[inline(never)]
    fn real_binary(&mut self, opcode: Opcode, other: &Self) -> Result<()> {
        if self.base.is_integer() || other.base.is_integer() {
            return Err(not_integral());
        }
        let (a, b) = (self.real()?, other.real()?);
        *self = match opcode {
            Opcode::PLUS => Self::from_real(self.base, a + b)?,
            Opcode::MINUS => Self::from_real(self.base, a - b)?,
            Opcode::MUL => Self::from_real(self.base, a * b)?,
            Opcode::DIV => Self::from_real(self.base, a / b)?,
            _ if is_comparison(opcode) => Self::truth(opcode, a.partial_cmp(&b)),
            _ => return Err(not_integral()),
        };
        Ok(())
    }

    fn truth(comparison: Opcode, order: Option<Ordering>) -> Self {
        // For `eq` to `ne`, a bit for each of less, equal, greater and unordered. A table costs no branch.
        const HOLDS_IF: [u8; 6] = [0b0010, 0b0110, 0b0100, 0b0011, 0b0001, 0b1101];
        let row = HOLDS_IF.get(usize::from(comparison.0.wrapping_sub(Opcode::EQ.0))).unwrap_or(&0);
        Self::generic((row >> order.map_or(3, |order| order as i8 + 1) & 1).into())
    }
}

fn is_comparison(opcode: Opcode) -> bool {
    (Opcode::EQ..=Opcode::NE).contains(&opcode)
}

pub(super) fn not_integral() -> Error {
    Error::ill_formed("the operation needs a value of an integer type")
}

/// The operations on two values, and how a formula writes them.
pub(super) const SIGNS: [(Opcode, &str); 17] = [
    (Opcode::PLUS, "+"),
    (Opcode::MINUS, "-"),
    (Opcode::MUL, "*"),
    (Opcode::DIV, "/"),
    (Opcode::MOD, "%"),
    (Opcode::AND, "&"),
    (Opcode::OR, "|"),
    (Opcode::XOR, "^"),
    (Opcode::SHL, "<<"),
    (Opcode::SHR, ">>"),
    (Opcode::SHRA, ">>s"),
    (Opcode::EQ, "=="),
    (Opcode::NE, "!="),
    (Opcode::LT, "<"),
    (Opcode::LE, "<="),
    (Opcode::GT, ">"),
    (Opcode::GE, ">="),
];

impl From<Number> for Value {
    #[inline]
    fn from(number: Number) -> Self {
        Self::Known(number)
    }
}

impl Value {
    /// Its type.
    pub fn base(&self) -> BaseType {
        match self {
            Self::Known(number) => number.base,
            Self::Pointer(_) => BaseType::GENERIC,
            Self::Unknown(base, _) => *base,
        }
    }

    /// The number, if it is known.
    pub fn number(&self) -> Result<Number> {
        match self {
            Self::Known(number) => Ok(*number),
            Self::Pointer(_) => Err(Error::unavailable("an implicit pointer has no bits")),
            Self::Unknown(_, term) => Err(Error::unavailable(format!("it depends on {term}"))),
        }
    }

    fn changed(&self, change: impl FnOnce(&mut Number) -> Result<()>) -> Result<Self> {
        let mut number = self.number()?;
        change(&mut number).map(|()| Self::Known(number))
    }

    pub(super) fn term(&self) -> Result<Term> {
        match self {
            Self::Unknown(_, term) => Ok(term.clone()),
            _ => {
                let number = self.number()?;
                number.float().map_or_else(
                    || Term::number(number.integer()),
                    |real| Term::atom(format_args!("{real:?}"), 0),
                )
            }
        }
    }

    pub(super) fn unary(&self, opcode: Opcode) -> Result<Self> {
        match self {
            Self::Unknown(base, term) => Ok(Self::Unknown(
                *base,
                Term::atom(format_args!("{}({term})", opcode.name()), term.bits())?,
            )),
            _ => self.changed(|number| number.unary(opcode)),
        }
    }

    /// `mixes_types`: values of different types are made generic.
    pub(super) fn binary(&self, opcode: Opcode, other: &Self, mixes_types: bool) -> Result<Self> {
        let (a, b) = (self.base(), other.base());
        if (a.kind, a.size) != (b.kind, b.size) && !(Opcode::SHL..=Opcode::SHRA).contains(&opcode) {
            if !mixes_types {
                return Err(Error::ill_formed("the operands have different types"));
            }
            return self.convert(BaseType::GENERIC)?.binary(
                opcode,
                &other.convert(BaseType::GENERIC)?,
                false,
            );
        }
        if let (Self::Known(_), Self::Known(other)) = (self, other) {
            return self.changed(|number| number.binary(opcode, other));
        }
        let sign = SIGNS.iter().find(|row| row.0 == opcode).map_or("?", |row| row.1);
        let base = if is_comparison(opcode) { BaseType::GENERIC } else { a };
        Ok(Self::Unknown(base, self.term()?.infix(sign, &other.term()?)?))
    }

    pub(super) fn convert(&self, base: BaseType) -> Result<Self> {
        match self {
            Self::Unknown(from, term)
                if base.kind == Signed || !base.is_integer() || !from.is_integer() =>
            {
                Ok(Self::Unknown(base, Term::atom(format_args!("{base}({term})"), base.bits())?))
            }
            Self::Unknown(_, term) => Ok(Self::Unknown(base, term.truncated(base.bits())?)),
            _ => self.changed(|number| number.convert(base)),
        }
    }

    pub(super) fn reinterpret(&self, base: BaseType) -> Result<Self> {
        match self {
            _ if base.size != self.base().size => {
                Err(Error::ill_formed("the types differ in size"))
            }
            Self::Unknown(_, term) => Ok(Self::Unknown(base, term.clone())),
            _ => Ok(Number::new(base, self.number()?.bits()).into()),
        }
    }
}
