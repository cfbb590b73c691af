//! The operators, functions and relocation specifiers of expressions.

use gcnkit_object::descriptor::{Field, extra_sgprs};
use gcnkit_object::{RELOCATION_KINDS, RelocationKind};
use gcnkit_target::{Accumulators, Processor};

/// The bytes of a line of the instruction cache, from gfx11 on.
const CACHE_LINE: u64 = 128;

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    /// `-`
    Negate,
    /// `+`
    Plus,
    /// `~`
    Not,
    /// `!`
    LogicalNot,
}

impl Unary {
    pub(crate) fn spelling(self) -> &'static str {
        ["-", "+", "~", "!"][self as usize]
    }

    pub(crate) fn apply(self, value: i64) -> i64 {
        match self {
            Unary::Negate => value.wrapping_neg(),
            Unary::Plus => value,
            Unary::Not => !value,
            Unary::LogicalNot => (value == 0).into(),
        }
    }
}

/// An operator with two signed 64-bit operands. Comparisons give -1 for true, the logical
/// operators give 1, and `ShiftRight` brings in zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    OrNot,
    Xor,
    LogicalAnd,
    LogicalOr,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Binary {
    pub(crate) fn spelling(self) -> &'static str {
        const SPELLINGS: [&str; 19] = [
            "+", "-", "*", "/", "%", "<<", ">>", "&", "|", "!", "^", "&&", "||", "==", "!=", "<",
            "<=", ">", ">=",
        ];
        SPELLINGS[self as usize]
    }

    /// `None` for a division by zero.
    #[inline]
    pub(crate) fn apply(self, left: i64, right: i64) -> Option<i64> {
        use Binary::*;
        Some(match self {
            Add => left.wrapping_add(right),
            Subtract => left.wrapping_sub(right),
            Multiply => left.wrapping_mul(right),
            Divide | Remainder if right == 0 => return None,
            Divide => left.wrapping_div(right),
            Remainder => left.wrapping_rem(right),
            ShiftLeft => left.wrapping_shl(right as u32),
            ShiftRight => (left as u64).wrapping_shr(right as u32) as i64,
            And => left & right,
            Or => left | right,
            OrNot => left | !right,
            Xor => left ^ right,
            LogicalAnd => (left != 0 && right != 0).into(),
            LogicalOr => (left != 0 || right != 0).into(),
            Equal => -i64::from(left == right),
            NotEqual => -i64::from(left != right),
            Less => -i64::from(left < right),
            LessOrEqual => -i64::from(left <= right),
            Greater => -i64::from(left > right),
            GreaterOrEqual => -i64::from(left >= right),
        })
    }
}

/// A function with which compilers pass resource use from callee to caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// `max(a, …)`
    Max,
    /// `or(a, …)`, bit by bit.
    Or,
    /// `alignto(value, multiple)`
    AlignTo,
    /// `extrasgprs(vcc, flat_scratch, xnack)`: the SGPRs that those reservations take.
    ExtraSgprs,
    /// `totalnumvgprs(agprs, vgprs)`: what both take of the VGPR file.
    TotalVgprs,
    /// `occupancy(max_waves, granule, file_size, generation, limit, sgprs, vgprs)`
    Occupancy,
    /// `instprefsize(bytes)`: the cache lines of that much code that a descriptor can ask to prefetch.
    PrefetchSize,
}

/// Each function with its name and, unless it takes any number, how many arguments it takes.
const FUNCTIONS: [(Function, &str, Option<usize>); 7] = [
    (Function::Max, "max", None),
    (Function::Or, "or", None),
    (Function::AlignTo, "alignto", Some(2)),
    (Function::ExtraSgprs, "extrasgprs", Some(3)),
    (Function::TotalVgprs, "totalnumvgprs", Some(2)),
    (Function::Occupancy, "occupancy", Some(7)),
    (Function::PrefetchSize, "instprefsize", Some(1)),
];

impl Function {
    pub(crate) fn by_name(name: &[u8]) -> Option<Self> {
        FUNCTIONS.iter().find(|row| row.1.as_bytes() == name).map(|row| row.0)
    }

    pub(crate) fn name(self) -> &'static str {
        FUNCTIONS[self as usize].1
    }

    pub(crate) fn takes(self, count: usize) -> bool {
        FUNCTIONS[self as usize].2.map_or(count > 0, |expected| count == expected)
    }

    /// `None` if it would divide by zero or overflow.
    pub(crate) fn apply(self, arguments: &[i64], processor: &Processor) -> Option<i64> {
        let round_up = |value: i64, unit: i64| {
            (value as u64).checked_next_multiple_of(unit as u64).map(|value| value as i64)
        };
        match (self, arguments) {
            (Function::Max, _) => arguments.iter().copied().max(),
            (Function::Or, _) => Some(arguments.iter().fold(0, |all, one| all | one)),
            (Function::AlignTo, &[value, unit]) => round_up(value, unit),
            (Function::ExtraSgprs, &[vcc, scratch, xnack]) => {
                Some(extra_sgprs(processor, vcc != 0, scratch != 0, xnack != 0).into())
            }
            (Function::TotalVgprs, &[agprs, vgprs]) => match processor.resources.accumulators {
                Accumulators::Unified if agprs != 0 => round_up(vgprs, 4)?.checked_add(agprs),
                _ => Some(agprs.max(vgprs)),
            },
            (Function::Occupancy, &[slots, granule, file, generation, limit, sgprs, vgprs]) => {
                let by_sgprs =
                    if sgprs == 0 { limit } else { sgpr_waves(sgprs, generation, slots) };
                let by_vgprs = match vgprs {
                    0 => limit,
                    _ if vgprs < granule => slots,
                    _ => file.checked_div(round_up(vgprs, granule)?)?.max(1).min(slots),
                };
                Some(limit.min(by_sgprs).min(by_vgprs))
            }
            (Function::PrefetchSize, &[bytes]) => {
                let most = Field::by_directive(b".amdhsa_inst_pref_size", processor)?.bits?.max();
                Some((bytes as u64).div_ceil(CACHE_LINE).min(most.into()) as i64)
            }
            _ => None,
        }
    }
}

/// The waves that `sgprs` allow. The function numbers generations in its own way: gfx8 is 7.
fn sgpr_waves(sgprs: i64, generation: i64, slots: i64) -> i64 {
    let steps: &[i64] = match generation {
        9.. => return slots,
        7.. => &[80, 88, 100],
        _ => &[48, 56, 64, 72, 80],
    };
    10 - steps.iter().filter(|&&most| sgprs > most).count() as i64
}

/// What follows a symbol's `@`, such as `rel32@lo`, and asks for a type of relocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Specifier(u8);

impl Specifier {
    /// No specifier: the place of the value decides the relocation.
    pub const NONE: Self = Self(0);

    /// The specifier written `name`, in any letter case.
    pub fn by_name(name: impl AsRef<[u8]>) -> Option<Self> {
        let matches = |known: &str| known.as_bytes().eq_ignore_ascii_case(name.as_ref());
        let kind = RELOCATION_KINDS.iter().find(|kind| kind.specifier.is_some_and(matches))?;
        Some(Self(kind.number as u8))
    }

    pub(crate) fn relocation(self) -> Option<&'static RelocationKind> {
        RelocationKind::by_number(self.0.into()).filter(|_| self != Self::NONE)
    }
}

impl From<&RelocationKind> for Specifier {
    /// [`Specifier::NONE`] if no specifier asks for `kind`.
    fn from(kind: &RelocationKind) -> Self {
        Self(kind.specifier.map_or(0, |_| kind.number as u8))
    }
}
