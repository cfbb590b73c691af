//! The `R_AMDGPU_*` relocations: their names, formulas and entries.

use object::{LittleEndian as LE, elf};

use crate::{CodeObject, Error, Section};

/// What a relocation adds its addend to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// The symbol's address.
    Symbol,
    /// The address of the symbol's slot in the global offset table.
    GotSlot,
    /// The address at which the code object is loaded.
    LoadAddress,
}

/// Which bits of the value are stored, and in how many bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// Nothing is.
    None,
    /// All of it in 32 bits, which it must fit.
    Word32,
    /// The low half.
    Low32,
    /// The high half.
    High32,
    /// All 64 bits.
    Word64,
    /// A branch's signed 16-bit count of words from the next instruction.
    Branch16,
}

/// One relocation type.
#[derive(Debug, PartialEq, Eq)]
pub struct RelocationKind {
    /// `r_type`.
    pub number: u32,
    /// The full name, such as `R_AMDGPU_ABS64`.
    pub name: &'static str,
    /// What the addend is added to.
    pub base: Base,
    /// Whether the address of the place is subtracted.
    pub pc_relative: bool,
    /// What is stored.
    pub field: Field,
    /// What follows `symbol@` in assembly to ask for it.
    pub specifier: Option<&'static str>,
}

macro_rules! kinds {
    ($($constant:ident = $number:literal, $base:ident, $pc_relative:literal, $field:ident, $specifier:expr;)*) => {
        impl RelocationKind {
            $(
                #[doc = concat!("`R_AMDGPU_", stringify!($constant), "`.")]
                pub const $constant: &'static Self = &Self {
                    number: $number,
                    name: concat!("R_AMDGPU_", stringify!($constant)),
                    base: Base::$base,
                    pc_relative: $pc_relative,
                    field: Field::$field,
                    specifier: $specifier,
                };
            )*
        }

        /// Every relocation type, by number. 12 is reserved.
        pub static RELOCATION_KINDS: &[&RelocationKind] = &[$(RelocationKind::$constant),*];
    };
}

kinds! {
    NONE          = 0,  Symbol,      false, None,     None;
    ABS32_LO      = 1,  Symbol,      false, Low32,    Some("abs32@lo");
    ABS32_HI      = 2,  Symbol,      false, High32,   Some("abs32@hi");
    ABS64         = 3,  Symbol,      false, Word64,   Some("abs64");
    REL32         = 4,  Symbol,      true,  Word32,   None;
    REL64         = 5,  Symbol,      true,  Word64,   Some("rel64");
    ABS32         = 6,  Symbol,      false, Word32,   None;
    GOTPCREL      = 7,  GotSlot,     true,  Word32,   Some("gotpcrel");
    GOTPCREL32_LO = 8,  GotSlot,     true,  Low32,    Some("gotpcrel32@lo");
    GOTPCREL32_HI = 9,  GotSlot,     true,  High32,   Some("gotpcrel32@hi");
    REL32_LO      = 10, Symbol,      true,  Low32,    Some("rel32@lo");
    REL32_HI      = 11, Symbol,      true,  High32,   Some("rel32@hi");
    RELATIVE64    = 13, LoadAddress, false, Word64,   None;
    REL16         = 14, Symbol,      true,  Branch16, None;
}

/// Why a relocation can't be applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RelocationError {
    /// The place isn't inside the section.
    #[error("the place is outside its section")]
    OutsideSection,
    /// The value needs more bits than the field has.
    #[error("{value} doesn't fit in {bits} bits")]
    Overflow {
        /// What was to be stored.
        value: i64,
        /// The width of the field.
        bits: u32,
    },
}

impl RelocationKind {
    /// The type with this number.
    pub fn by_number(number: u32) -> Option<&'static Self> {
        RELOCATION_KINDS.iter().copied().find(|kind| kind.number == number)
    }

    /// The bytes that it changes.
    pub fn size(&self) -> usize {
        match self.field {
            Field::None => 0,
            Field::Branch16 => 2,
            Field::Word32 | Field::Low32 | Field::High32 => 4,
            Field::Word64 => 8,
        }
    }

    /// Stores the relocated value at the start of `bytes`. `base` is the address that
    /// [`RelocationKind::base`] names, and `place` is that of `bytes`.
    #[inline]
    pub fn apply(
        &self,
        bytes: &mut [u8],
        base: u64,
        addend: i64,
        place: u64,
    ) -> Result<(), RelocationError> {
        let origin = if self.pc_relative { place } else { 0 };
        let value = base.wrapping_add_signed(addend).wrapping_sub(origin) as i64;
        let (value, fits) = match self.field {
            Field::High32 => (value >> 32, true),
            Field::Word32 => (
                value,
                i32::try_from(value).is_ok() || !self.pc_relative && u32::try_from(value).is_ok(),
            ),
            Field::Branch16 => {
                let words = value.wrapping_sub(4) / 4;
                (words, i16::try_from(words).is_ok())
            }
            Field::None | Field::Low32 | Field::Word64 => (value, true),
        };
        let field = bytes.get_mut(..self.size()).ok_or(RelocationError::OutsideSection)?;
        if !fits {
            return Err(RelocationError::Overflow { value, bits: 8 * field.len() as u32 });
        }
        field.copy_from_slice(&value.to_le_bytes()[..self.size()]);
        Ok(())
    }

    /// The addend of a `SHT_REL` entry, which is what `bytes` start with before it is applied.
    pub fn implicit_addend(&self, bytes: &[u8]) -> Result<i64, RelocationError> {
        let field = bytes.get(..self.size()).ok_or(RelocationError::OutsideSection)?;
        let negative = field.last().is_some_and(|&top| top >= 0x80);
        let mut extended = [if negative { 0xff } else { 0 }; 8];
        extended[..field.len()].copy_from_slice(field);
        Ok(i64::from_le_bytes(extended))
    }
}

/// An entry of a `SHT_REL` or `SHT_RELA` section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// The place: an offset in the relocated section or, in a linked file, an address.
    pub offset: u64,
    /// `r_type`.
    pub number: u32,
    /// The index of the symbol in the table that the section links to.
    pub symbol: usize,
    /// The addend; `None` in a `SHT_REL` section.
    pub addend: Option<i64>,
}

impl Relocation {
    /// Its type, if that is known.
    pub fn kind(&self) -> Option<&'static RelocationKind> {
        RelocationKind::by_number(self.number)
    }

    fn new(offset: u64, info: u64, addend: Option<i64>) -> Self {
        Self { offset, number: info as u32, symbol: (info >> 32) as usize, addend }
    }
}

impl Section<'_> {
    /// Whether it holds relocations. [`Section::info`] is then the section that they apply to.
    pub fn is_relocation_table(&self) -> bool {
        matches!(self.kind, elf::SHT_REL | elf::SHT_RELA)
    }
}

impl<'a> CodeObject<'a> {
    /// The entries of a relocation section; none for a section of another type.
    pub fn relocations(
        &self,
        table: &Section<'_>,
    ) -> Result<impl Iterator<Item = Relocation> + Clone + use<'a>, Error> {
        let rel: &[elf::Rel64<LE>] =
            if table.kind == elf::SHT_REL { self.section_records(table)? } else { &[] };
        let rela: &[elf::Rela64<LE>] =
            if table.kind == elf::SHT_RELA { self.section_records(table)? } else { &[] };
        let rel = rel
            .iter()
            .map(|entry| Relocation::new(entry.r_offset.get(LE), entry.r_info.get(LE), None));
        Ok(rel.chain(rela.iter().map(|entry| {
            Relocation::new(
                entry.r_offset.get(LE),
                entry.r_info.get(LE),
                Some(entry.r_addend.get(LE)),
            )
        })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(
        kind: &RelocationKind,
        base: u64,
        addend: i64,
        place: u64,
    ) -> Result<u64, RelocationError> {
        let mut bytes = [0; 8];
        kind.apply(&mut bytes, base, addend, place).map(|()| u64::from_le_bytes(bytes))
    }

    #[test]
    fn formulas_follow_the_abi() {
        assert_eq!(applied(RelocationKind::ABS32_HI, 0x1_0000_0000, 4, 9), Ok(1));
        assert_eq!(applied(RelocationKind::REL32_LO, 0x100, 4, 0x200), Ok(0xffff_ff04));
        assert_eq!(applied(RelocationKind::REL32_HI, 0x100, 12, 0x200), Ok(0xffff_ffff));
        assert_eq!(applied(RelocationKind::REL64, 0x1000, 16, 0x10), Ok(0x1000));
        assert_eq!(applied(RelocationKind::REL16, 0x100, 0, 0x100), Ok(0xffff));
    }

    #[test]
    fn values_that_do_not_fit_are_refused() {
        let overflow = |value, bits| Err(RelocationError::Overflow { value, bits });
        assert_eq!(applied(RelocationKind::ABS32, 1 << 32, 0, 0), overflow(1 << 32, 32));
        assert_eq!(applied(RelocationKind::REL32, 1 << 31, 0, 0), overflow(1 << 31, 32));
        assert_eq!(applied(RelocationKind::REL16, 0x20004, 0, 0), overflow(0x8000, 16));
        assert_eq!(
            RelocationKind::ABS64.apply(&mut [0; 4], 0, 0, 0),
            Err(RelocationError::OutsideSection)
        );
    }
}
