//! Single 32-bit registers, sets of them, and what the calling convention says of each.

use std::fmt;
use std::ops::{BitAnd, BitOr, Range, Sub};

use gcnkit_isa::{Access, Instruction, Register, RegisterFile, Value};

const SGPRS: u16 = 106;
/// The numbered SGPRs, then VCC, M0 and EXEC at their operand codes.
pub(crate) const SCALARS: u16 = 128;
const VECTORS: u16 = 256;
const COUNT: u16 = SCALARS + 2 * VECTORS;

/// One 32-bit register: scalar, vector or accumulation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub(crate) u16);

impl Reg {
    /// The low half of EXEC, and all of it in a wave of 32.
    pub const EXEC_LO: Self = Self(Register::EXEC);
    /// The high half of EXEC.
    pub const EXEC_HI: Self = Self(Register::EXEC + 1);
    /// s30 and s31, where a call leaves the return address.
    pub const RETURN_ADDRESS: [Self; 2] = [Self(30), Self(31)];
    /// s32.
    pub const STACK_POINTER: Self = Self(32);

    /// The SGPR with this number.
    pub const fn scalar(index: u8) -> Self {
        Self(index as u16 % SCALARS)
    }

    /// The VGPR with this number.
    pub const fn vector(index: u8) -> Self {
        Self(SCALARS + index as u16)
    }

    /// The AGPR with this number.
    pub const fn accumulator(index: u8) -> Self {
        Self(SCALARS + VECTORS + index as u16)
    }

    /// The registers of an operand. Those that no program allocates, such as SCC, are left out.
    pub fn each(register: Register) -> impl Iterator<Item = Self> + Clone {
        span(register).map(Self)
    }

    /// The same register as the instruction set names it.
    pub fn register(self) -> Register {
        let (file, index) = match self.0 {
            ..SGPRS => (RegisterFile::Scalar, self.0),
            SGPRS..SCALARS => (RegisterFile::Special, self.0),
            code if code < SCALARS + VECTORS => (RegisterFile::Vector, code - SCALARS),
            code => (RegisterFile::Accumulator, code - SCALARS - VECTORS),
        };
        Register { file, index, count: 1 }
    }

    /// Whether it holds one value for the whole wave.
    pub fn is_scalar(self) -> bool {
        self.0 < SCALARS
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.register().fmt(f)
    }
}

fn span(Register { file, index, count }: Register) -> Range<u16> {
    let (first, size) = match file {
        RegisterFile::Scalar => (0, SGPRS),
        RegisterFile::Special if index >= SGPRS && index != Register::NULL => (0, SCALARS),
        RegisterFile::Vector => (SCALARS, VECTORS),
        RegisterFile::Accumulator => (SCALARS + VECTORS, VECTORS),
        RegisterFile::Special | RegisterFile::Trap => (0, 0),
    };
    first + index.min(size)..first + index.saturating_add(count.into()).min(size)
}

/// A set of registers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; COUNT as usize / 64]);

impl RegisterSet {
    /// Every register.
    pub const ALL: Self = Self([u64::MAX; _]);

    /// What a call preserves under every version of LLVM's convention: s32 to s39, then eight of
    /// each sixteen SGPRs, and all from s96; eight of each sixteen VGPRs from v40. The AGPRs from
    /// a32 are preserved only where they share the VGPRs' file.
    pub fn callee_saved(with_agprs: bool) -> Self {
        const EIGHT_OF_SIXTEEN: u64 = 0xff00_ff00_ff00_ff00;
        let (low_agprs, agprs) = if with_agprs { (u64::MAX << 32, u64::MAX) } else { (0, 0) };
        let scalars = [0x00ff_00ff_0000_0000, 0x0000_03ff_00ff_00ff];
        let vectors =
            [EIGHT_OF_SIXTEEN >> 32 << 32, EIGHT_OF_SIXTEEN, EIGHT_OF_SIXTEEN, EIGHT_OF_SIXTEEN];
        let ([s0, s1], [v0, v1, v2, v3]) = (scalars, vectors);
        Self([s0, s1, v0, v1, v2, v3, low_agprs, agprs, agprs, agprs])
    }

    /// What `instruction` reads and what it writes, implicit operands included.
    pub fn accessed_by(instruction: &Instruction) -> (Self, Self) {
        let (mut reads, mut writes) = (Self::default(), Self::default());
        instruction.operands().chain(instruction.implicit_operands()).for_each(|operand| {
            let Value::Register(register) = operand.value else { return };
            if operand.access != Access::Write {
                reads.extend(Reg::each(register));
            }
            if operand.access != Access::Read {
                writes.extend(Reg::each(register));
            }
        });
        (reads, writes)
    }

    /// Whether `register` is in it.
    pub fn contains(&self, register: Reg) -> bool {
        self.0[usize::from(register.0 / 64)] >> (register.0 % 64) & 1 != 0
    }

    /// Puts `register` in, or takes it out.
    pub fn set(&mut self, register: Reg, is_in: bool) {
        let (word, bit) = (&mut self.0[usize::from(register.0 / 64)], register.0 % 64);
        *word = *word & !(1 << bit) | u64::from(is_in) << bit;
    }

    /// Whether it has no register.
    pub fn is_empty(&self) -> bool {
        self.0 == Self::default().0
    }

    /// Its registers: scalar, vector and accumulation, each by number.
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        self.0.into_iter().zip((0..).step_by(64)).flat_map(|(word, first): (u64, u16)| {
            let words = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            words
                .take_while(|&rest| rest != 0)
                .map(move |rest| Reg(first + rest.trailing_zeros() as u16))
        })
    }

    /// How many numbered SGPRs, VGPRs and AGPRs it has.
    pub fn counts(&self) -> [u32; 3] {
        let count = |words: &[u64]| words.iter().map(|word| word.count_ones()).sum();
        let numbered = self.0[1] & ((1 << (SGPRS - 64)) - 1);
        [count(&[self.0[0], numbered]), count(&self.0[2..6]), count(&self.0[6..])]
    }

    fn combine(self, other: Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|index| operation(self.0[index], other.0[index])))
    }
}

impl Extend<Reg> for RegisterSet {
    fn extend<I: IntoIterator<Item = Reg>>(&mut self, registers: I) {
        registers.into_iter().for_each(|register| self.set(register, true));
    }
}

impl FromIterator<Reg> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(registers: I) -> Self {
        let mut set = Self::default();
        set.extend(registers);
        set
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.combine(other, |a, b| a | b)
    }
}

impl BitAnd for RegisterSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.combine(other, |a, b| a & b)
    }
}

impl Sub for RegisterSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, |a, b| a & !b)
    }
}

impl fmt::Debug for RegisterSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callee_saved_registers_are_those_of_the_convention() {
        let scalars =
            [32..40, 48..56, 64..72, 80..88, 96..106].into_iter().flatten().map(Reg::scalar);
        let vectors = (40..=255).filter(|index| index % 16 >= 8).map(Reg::vector);
        let expected: RegisterSet =
            scalars.chain(vectors).chain((32..=255).map(Reg::accumulator)).collect();
        assert_eq!(RegisterSet::callee_saved(true), expected);
        assert_eq!(expected.counts(), [42, 112, 224]);
    }
}
