//! The kernel descriptor: the 64 bytes at `NAME.kd` from which the hardware launches a kernel.
//!
//! [`FIELDS`] has a row for each `.amdhsa_*` directive. The assembler writes descriptors from it,
//! and the disassemblers read them through it.
//!
//! ```
//! use gcnkit_object::descriptor::{self, Field};
//! use gcnkit_target::Processor;
//!
//! let gfx1100 = Processor::by_name("gfx1100").unwrap();
//! let mut bytes = [0; descriptor::SIZE];
//! bytes[57] = 4;
//! let wave32 = Field::by_directive(b".amdhsa_wavefront_size32", gfx1100).unwrap();
//! assert_eq!(wave32.bits.unwrap().read(&bytes), 1);
//! assert!(Field::by_directive(b".amdhsa_tg_split", gfx1100).is_none());
//! ```

mod fields;

pub use fields::{FIELDS, Targets};
use gcnkit_target::Processor;

/// The bytes of a descriptor.
pub const SIZE: usize = 64;

/// The offset of the signed 64-bit distance from the descriptor to the kernel's code.
pub const ENTRY_OFFSET: usize = 16;

/// The unit of the SGPR count, before gfx10.
pub const SGPR_UNIT: u32 = 8;

/// A little-endian word of the descriptor, numbered by its offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// Bytes of LDS.
    GroupSegmentSize = 0,
    /// Bytes of scratch for each lane.
    PrivateSegmentSize = 4,
    /// Bytes of kernel arguments.
    KernargSize = 8,
    /// `COMPUTE_PGM_RSRC3`.
    Rsrc3 = 44,
    /// `COMPUTE_PGM_RSRC1`.
    Rsrc1 = 48,
    /// `COMPUTE_PGM_RSRC2`.
    Rsrc2 = 52,
    /// The kernel code properties.
    Properties = 56,
    /// Which kernel arguments are loaded into SGPRs before launch.
    KernargPreload = 58,
}

impl Word {
    /// Every word, by offset.
    pub const ALL: [Word; 8] = [
        Word::GroupSegmentSize,
        Word::PrivateSegmentSize,
        Word::KernargSize,
        Word::Rsrc3,
        Word::Rsrc1,
        Word::Rsrc2,
        Word::Properties,
        Word::KernargPreload,
    ];

    /// Its offset in the descriptor.
    pub fn offset(self) -> usize {
        self as usize
    }

    /// Its size in bytes.
    pub fn size(self) -> usize {
        if matches!(self, Word::Properties | Word::KernargPreload) { 2 } else { 4 }
    }

    /// Its value in `descriptor`.
    pub fn read(self, descriptor: &[u8; SIZE]) -> u32 {
        let bytes = &descriptor[self.offset()..][..self.size()];
        bytes.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte))
    }
}

/// Adjacent bits of a [`Word`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    /// The word that holds them.
    pub word: Word,
    /// The lowest bit.
    pub shift: u8,
    /// How many.
    pub width: u8,
}

impl Bits {
    /// The largest value that they hold.
    pub fn max(self) -> u32 {
        u32::MAX >> (32 - self.width)
    }

    /// The bits, in place in their word.
    pub fn mask(self) -> u32 {
        self.max() << self.shift
    }

    /// Their value in `descriptor`.
    pub fn read(self, descriptor: &[u8; SIZE]) -> u32 {
        self.word.read(descriptor) >> self.shift & self.max()
    }

    /// Sets them to the low bits of `value`.
    pub fn write(self, descriptor: &mut [u8; SIZE], value: u32) {
        let word = self.word.read(descriptor) & !self.mask() | value << self.shift & self.mask();
        let size = self.word.size();
        descriptor[self.word.offset()..][..size].copy_from_slice(&word.to_le_bytes()[..size]);
    }
}

/// How a directive's operand reaches the descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is stored as it is.
    Plain,
    /// It is stored, and each unit of it takes this many user SGPRs.
    UserSgprs(u8),
    /// It is stored; left out, it is what the [`Role::UserSgprs`] fields add up to.
    UserSgprCount,
    /// It is stored, and decides the unit of the VGPR count. Left out, it follows the assembler's
    /// wave size.
    Wave32,
    /// It is stored. Left out, it is 1 unless the assembler is in CU mode.
    WorkgroupProcessorMode,
    /// It is stored. Left out, it is the assembler's `tgsplit` feature.
    ThreadGroupSplit,
    /// Required. Stored in the register file's descriptor units, rounded up, less one.
    NextFreeVgpr,
    /// Required. With [`extra_sgprs`] added, stored in units of [`SGPR_UNIT`], rounded up, less
    /// one. From gfx10 on, 0 is stored.
    NextFreeSgpr,
    /// Required. Stored in units of four, less one.
    AccumOffset,
    /// Counts towards [`extra_sgprs`].
    ReserveVcc,
    /// Counts towards [`extra_sgprs`].
    ReserveFlatScratch,
    /// Counts towards [`extra_sgprs`]. It must be 1 just when xnack may be on.
    ReserveXnackMask,
}

/// One `.amdhsa_*` directive, on the processors that store it in one way.
#[derive(Debug)]
#[non_exhaustive]
pub struct Field {
    /// The directive, with its dot.
    pub directive: &'static str,
    /// Where it is stored, if it is.
    pub bits: Option<Bits>,
    /// What is done to its operand.
    pub role: Role,
    /// Its operand when it is left out, unless [`Field::role`] says otherwise.
    pub default: u32,
    /// The processors that have it.
    pub targets: Targets,
}

impl Field {
    /// The fields that `processor` has, in the order in which LLVM's assembler prints them.
    pub fn all(processor: &Processor) -> impl Iterator<Item = &'static Field> {
        FIELDS.iter().filter(|field| field.targets.include(processor))
    }

    /// The field that `directive` sets on `processor`.
    pub fn by_directive(directive: &[u8], processor: &Processor) -> Option<&'static Field> {
        Self::all(processor).find(|field| field.directive.as_bytes() == directive)
    }
}

/// The SGPRs that a kernel takes beyond those that it numbers. They lie at the top of its
/// allocation in a fixed order, so reserving one reserves those before it.
pub fn extra_sgprs(processor: &Processor, vcc: bool, flat_scratch: bool, xnack: bool) -> u32 {
    let flat_scratch = flat_scratch || Targets::ArchitectedScratch.include(processor);
    match processor.version.major {
        8 | 9 if flat_scratch => 6,
        8 | 9 if xnack => 4,
        ..8 if flat_scratch => 4,
        _ => 2 * u32::from(vcc),
    }
}

#[cfg(test)]
mod tests {
    use gcnkit_target::PROCESSORS;

    use super::*;

    #[test]
    fn no_two_fields_of_a_processor_share_a_bit_or_a_name() {
        for processor in PROCESSORS {
            let mut used = [0; SIZE];
            for field in Field::all(processor) {
                let found = Field::by_directive(field.directive.as_bytes(), processor);
                assert!(found.is_some_and(|found| std::ptr::eq(found, field)));
                let Some(bits) = field.bits else { continue };
                let word = &mut used[bits.word.offset()];
                assert_eq!(*word & bits.mask(), 0, "{} on {processor}", field.directive);
                *word |= bits.mask();
            }
        }
    }

    #[test]
    fn defaults_are_those_of_llvm() {
        let cases = [("gfx900", 0x00ac_0000), ("gfx1100", 0xe0ac_0000), ("gfx1250", 0xc00c_0000)];
        for (name, expected) in cases {
            let rsrc1: u32 = Field::all(Processor::by_name(name).unwrap())
                .filter_map(|field| Some((field.bits?, field.default)))
                .filter(|(bits, _)| bits.word == Word::Rsrc1)
                .map(|(bits, default)| default << bits.shift)
                .sum();
            assert_eq!(rsrc1, expected, "{name}");
        }
    }
}
