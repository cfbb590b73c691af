//! The static data that the build script makes of `tables/`.

use crate::field::{Bit, Field};
use crate::inspect::{Access, Class, ValueType};
use crate::isa::Isa;
use crate::operand::Kind;
use crate::operand::modifier::Choices::*;
use crate::operand::policy::Transfer::*;

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

/// Declares constants that each take one bit.
macro_rules! bits {
    ($type:ty, $bit:expr;) => {};
    ($type:ty, $bit:expr; $(#[$doc:meta])* $name:ident, $($rest:tt)*) => {
        $(#[$doc])* pub const $name: $type = 1 << $bit;
        bits!($type, $bit + 1; $($rest)*);
    };
}

/// Flags of a [`Slot`]. `tables/README.md` says what each means.
pub mod flag {
    bits!(u64, 0;
        VGPR, AGPR, SGPR, INLINE, LITERAL, SYMBOL, LDS, FOLD,
        M0, NULL, STATUS, NO_M0, NO_EXEC, NO_EXEC_HI, NO_NULL, NO_STATUS,
        VECTOR, SIGNS, MASK, HALF, LOW, UNALIGNED, OPPOSITE, AFTER_FORMAT,
        ACCUMULATOR, SCALAR, UNLESS_VCC, PLUS, COUNT, MATRIX,
        SIGNED, UNSIGNED, CACHE, ALWAYS, REQUIRED, INVERTED, BROADCAST, AS_WRITTEN, IGNORED,
    );
}

/// Flags of a [`Shape`].
pub mod shape {
    bits!(u8, 0;
        /// The assembler fills in `vcc` operands that are left out.
        OPTIONAL_VCC,
        /// It prints a modifier even when all have their defaults.
        VERBOSE,
    );
}

/// The bare words of `effects.txt`.
pub mod traits {
    bits!(u32, 0;
        VALU, SWAPS, ONE_SCALAR, FREE_M0, WIDE_LITERAL, SPACED, TIED, LOW_SCALARS, WHOLE_DESTINATION, ACCUMULATES, EVEN_DATA,
        OPTIONAL_DATA, GATHER, MULTISAMPLED, OFFSET, BIAS, COMPARE, GRADIENTS, G16, LEVEL, NO_COORDINATES,
    );
}

/// Registers that an instruction uses without naming them.
pub mod implicit {
    bits!(u8, 0; EXEC, VCC, SCC, M0,);
}

/// The kinds of operation that wait counters count.
pub mod counts {
    bits!(u8, 0; SCALAR, VECTOR, LDS, EXPORT,);
}

/// The start and length of a string in [`STRINGS`].
#[derive(Clone, Copy, Debug)]
pub struct Span(u32, u8);

impl Span {
    pub fn text(self) -> &'static str {
        &STRINGS[self.0 as usize..][..self.1.into()]
    }

    #[inline]
    pub fn bytes(self) -> &'static [u8] {
        &STRINGS.as_bytes()[self.0 as usize..][..self.1.into()]
    }

    /// Appends it with a copy of fixed size, which is a few moves and no call.
    #[inline]
    pub fn print(self, out: &mut Vec<u8>) {
        let end = out.len() + usize::from(self.1);
        out.extend_from_slice(&STRINGS.as_bytes()[self.0 as usize..][..48]);
        out.truncate(end);
    }
}

/// One mnemonic with one opcode and shape.
#[derive(Debug)]
pub struct Form {
    pub mnemonic: Span,
    /// A bit for each model that has it, and for each mode.
    pub targets: u32,
    shape: u16,
    pub opcode: u16,
    effects: u8,
}

impl Form {
    const fn new(mnemonic: Span, targets: u32, shape: u16, opcode: u16, effects: u8) -> Form {
        Form { mnemonic, targets, shape, opcode, effects }
    }

    #[inline]
    pub fn shape(&self) -> &'static Shape {
        &SHAPES[usize::from(self.shape)]
    }

    #[inline]
    pub fn effects(&self) -> &'static Effects {
        &EFFECTS[usize::from(self.effects)]
    }

    /// Whether it has any of these [`traits`].
    #[inline]
    pub fn is(&self, traits: u32) -> bool {
        self.effects().traits & traits != 0
    }

    /// The [`implicit`] registers that it reads. The long dual encoding names its lane mask.
    #[inline]
    pub fn implicit_reads(&self) -> u8 {
        let names_mask = self.shape().half != Half::Whole && self.shape().size == 12;
        self.effects().reads & !if names_mask { implicit::VCC } else { 0 }
    }

    /// The bits that it always has.
    #[inline]
    pub fn ones(&self) -> u128 {
        self.shape().ones | self.shape().opcode.place(self.opcode.into())
    }
}

/// The operands and modifiers of some forms, and their bits.
#[derive(Debug)]
pub struct Shape {
    /// A word is of this shape if its bits under `mask` are `value`.
    pub mask: u128,
    pub value: u128,
    /// The bits that its slots read.
    pub used: u128,
    /// What the other bits are when encoded, but for the opcode.
    pub ones: u128,
    /// Bits that the assembler won't change.
    pub refused: u128,
    /// The bits of its modifiers, and their values when none is written.
    pub optional: u128,
    pub defaults: u128,
    pub opcode: Field,
    pub format: Span,
    first_slot: u16,
    operands: u8,
    modifiers: u8,
    /// Bytes, without a literal or further addresses.
    pub size: u8,
    pub suffix: Suffix,
    pub half: Half,
    pub flags: u8,
}

impl Shape {
    #[inline]
    fn slots(&self, skip: u8, count: u8) -> impl Slots + use<> {
        let list = &SLOT_LISTS[usize::from(self.first_slot) + usize::from(skip)..][..count.into()];
        list.iter().map(|&index| &SLOTS[usize::from(index)])
    }

    #[inline]
    pub fn operands(&self) -> impl Slots + use<> {
        self.slots(0, self.operands)
    }

    #[inline]
    pub fn modifiers(&self) -> impl Slots + use<> {
        self.slots(self.operands, self.modifiers)
    }

    /// The operand or modifier of this name.
    pub fn slot(&self, name: &str) -> Option<&'static Slot> {
        self.slots(0, self.operands + self.modifiers).find(|s| s.name.bytes() == name.as_bytes())
    }

    /// The value of a modifier in `word`; zero if there is no such modifier.
    pub fn value(&self, name: &str, word: u128) -> u64 {
        self.slot(name).map_or(0, |slot| slot.field.get(word))
    }
}

/// Some of a shape's slots.
pub trait Slots: ExactSizeIterator<Item = &'static Slot> + Clone {}
impl<T: ExactSizeIterator<Item = &'static Slot> + Clone> Slots for T {}

/// What may be added to a mnemonic to ask for an encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suffix {
    E32,
    E64,
    Sdwa,
    Dpp,
    E64Dpp,
}

/// Which part of a dual instruction a form is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Whole,
    X,
    Y,
}

/// An operand or modifier of a shape.
#[derive(Debug)]
pub struct Slot {
    pub flags: u64,
    /// The size of each group of registers in a ray's address, a nibble each.
    pub groups: u64,
    pub name: Span,
    pub field: Field,
    /// The modifier bits on which the number of its registers depends.
    pub resize: Field,
    /// Bit `n - 1` says that an image operand may be `n` registers in a row, or in a list.
    pub sizes: u16,
    pub lists: u16,
    /// The elements of a list that have no bit, and that may not be changed all the same.
    pub refuses: u8,
    pub kind: Kind,
    pub role: Role,
    pub value_type: ValueType,
    pub dwords: u8,
    /// How many low bits of a register's number the field leaves out.
    pub shift: u8,
    pub default: u8,
    pub neg: Bit,
    pub abs: Bit,
    pub sext: Bit,
    pub high: Bit,
    /// The bit that chooses another register file.
    pub bank: Bit,
}

impl Slot {
    /// Whether it has any of these [`flag`]s.
    #[inline(always)]
    pub fn is(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }
}

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Source,
    /// The first operand, which most instructions only write: see [`Effects::destination`].
    Destination,
    /// Always written.
    Result,
    /// What is loaded or stored.
    Data,
}

/// The lines of `effects.txt` that apply to a mnemonic.
#[derive(Debug)]
pub struct Effects {
    pub class: Class,
    pub destination: Access,
    pub traits: u32,
    pub reads: u8,
    pub writes: u8,
    pub counts: u8,
}

/// A set of symbolic values in `names.txt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Hwreg,
    HwregAlias,
    Message,
    SystemOperation,
    GeometryOperation,
    ExportTarget,
    BufferFormat,
}

/// A symbolic value.
pub struct Name {
    group: Group,
    name: Span,
    value: u8,
    targets: u32,
}

impl Group {
    fn names(self, isa: Isa) -> impl Iterator<Item = &'static Name> {
        NAMES.iter().filter(move |name| name.group == self && isa.has(name.targets))
    }

    pub fn name(self, isa: Isa, value: u64) -> Option<&'static str> {
        self.names(isa).find(|name| u64::from(name.value) == value).map(|name| name.name.text())
    }

    pub fn value(self, isa: Isa, text: &[u8]) -> Option<u64> {
        self.names(isa).find(|name| name.name.bytes() == text).map(|name| name.value.into())
    }

    /// Whether any processor has this name.
    pub fn knows(self, text: &[u8]) -> bool {
        NAMES.iter().any(|name| name.group == self && name.name.bytes() == text)
    }
}
