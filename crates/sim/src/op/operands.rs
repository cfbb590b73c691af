//! An instruction taken apart, and its operands as places in a wave.

use gcnkit_isa::{Access, Instruction, Operand, Register, RegisterFile, Value};
use smallvec::SmallVec;

use super::{Translated, Translator};
use crate::wave::place;
use crate::{LOCAL_APERTURE, PRIVATE_APERTURE, Reason, Wave};

const ENCODINGS: [&str; 5] = ["_e64_dpp", "_e32", "_e64", "_sdwa", "_dpp"];

/// Pieces of names that say nothing about the result, and what stands for each in the tables.
const SPELLINGS: [(&str, &str); 7] = [
    ("v_dual_", "v_"),
    ("_nc_", "_"),
    ("_num_", "_"),
    ("_and_not1_", "_andn2_"),
    ("_and_not0_", "_andn1_"),
    ("_or_not1_", "_orn2_"),
    ("_or_not0_", "_orn1_"),
];

/// Special registers that the wave keeps elsewhere than at their codes.
const MOVED: [(u16, u8); 2] = [(102, place::FLAT_SCRATCH), (104, place::XNACK_MASK)];

/// Special registers that can only be read.
const READ_ONLY: [(u16, Source); 5] = [
    (Register::NULL, Source::Constant(0)),
    (235, Source::Constant(LOCAL_APERTURE.start)),
    (236, Source::Constant(LOCAL_APERTURE.end - 1)),
    (237, Source::Constant(PRIVATE_APERTURE.start)),
    (238, Source::Constant(PRIVATE_APERTURE.end - 1)),
];

/// A value that is the same in all lanes.
#[derive(Clone, Copy)]
pub enum Source {
    Constant(u64),
    /// It is sign-extended, so that one bitwise operation serves both widths.
    Dword(u8),
    Pair(u8),
}

impl Source {
    #[inline(always)]
    pub fn read(self, wave: &Wave) -> u64 {
        match self {
            Source::Constant(value) => value,
            Source::Dword(place) => wave.scalar(place) as i32 as u64,
            Source::Pair(place) => wave.pair(place),
        }
    }
}

/// One or two scalar registers that are written.
#[derive(Clone, Copy)]
pub struct Destination {
    pub place: u8,
    pub is_pair: bool,
}

impl Destination {
    pub const NONE: Destination = Destination { place: place::DISCARD, is_pair: false };

    #[inline(always)]
    pub fn write(self, wave: &mut Wave, value: u64) {
        match self.is_pair {
            true => wave.set_pair(self.place, value),
            false => wave.set_scalar(self.place, value as u32),
        }
    }
}

pub struct Parts {
    pub instruction: Instruction,
    /// The mnemonic, as the tables spell it.
    pub name: String,
    /// The operands that are only read, and those that are written, each in the order of the text.
    pub sources: SmallVec<[Operand; 4]>,
    pub results: SmallVec<[Operand; 2]>,
}

impl Parts {
    pub fn of(instruction: &Instruction) -> Parts {
        let mnemonic = instruction.mnemonic();
        let bare = ENCODINGS.iter().find_map(|suffix| mnemonic.strip_suffix(suffix));
        let mut name = bare.unwrap_or(mnemonic).to_owned();
        for (piece, plain) in SPELLINGS {
            if name.contains(piece) {
                name = name.replace(piece, plain);
            }
        }
        let (mut sources, mut results) = (SmallVec::new(), SmallVec::new());
        instruction.operands().for_each(|operand| match operand.access {
            Access::Read => sources.push(operand),
            _ => results.push(operand),
        });
        Parts { instruction: *instruction, name, sources, results }
    }

    pub fn unimplemented(&self) -> Reason {
        Reason::Unimplemented(self.instruction.mnemonic().into())
    }

    /// The instruction exists here, but not `how` it is used.
    pub fn lacks(&self, how: &str) -> Reason {
        Reason::Unimplemented(format!("{} {how}", self.instruction.mnemonic()))
    }

    /// The value of a modifier, if the instruction allows it.
    pub fn modifier(&self, name: &str) -> Option<i64> {
        self.instruction.modifiers().find(|row| bare(row.0) == name).map(|row| row.1)
    }

    pub fn number(&self, name: &str) -> i64 {
        self.modifier(name).unwrap_or(0)
    }

    /// Whether an element of a list such as `op_sel` is set.
    pub fn element(&self, name: &str, index: usize) -> bool {
        self.number(name) >> index & 1 == 1
    }

    pub fn named(&self, name: &str) -> Option<&Operand> {
        self.sources.iter().chain(&self.results).find(|operand| bare(operand.name) == name)
    }

    pub fn source(&self, index: usize) -> Translated<&Operand> {
        self.sources.get(index).ok_or_else(|| self.unimplemented())
    }

    pub fn result(&self, index: usize) -> Translated<&Operand> {
        self.results.get(index).ok_or_else(|| self.unimplemented())
    }

    /// The place in a wave of a scalar register that can be read and written.
    pub fn place(&self, operand: &Operand) -> Translated<u8> {
        let Value::Register(Register { file, index, .. }) = operand.value else {
            return Err(Reason::IllegalInstruction);
        };
        let moved = MOVED.iter().find(|row| row.0 == index & !1);
        Ok(match (file, index, moved) {
            (RegisterFile::Scalar, ..) => index as u8,
            (RegisterFile::Trap, ..) => place::TTMP + index as u8,
            (RegisterFile::Special, _, Some(row)) => row.1 + (index & 1) as u8,
            (RegisterFile::Special, Register::NULL, _) => place::DISCARD,
            (RegisterFile::Special, 106..128, _) => index as u8,
            _ => return Err(self.lacks("with this operand")),
        })
    }

    pub fn destination(&self, operand: &Operand) -> Translated<Destination> {
        Ok(Destination { place: self.place(operand)?, is_pair: dwords(operand) > 1 })
    }

    /// An operand that is the same in all lanes.
    pub fn scalar(&self, operand: &Operand) -> Translated<Source> {
        let is_signed = self.name.contains("_i64");
        let register = match operand.value {
            Value::Literal(bits) if is_signed => return Ok(Source::Constant(bits as i32 as u64)),
            Value::Inline(bits) | Value::Literal(bits) => return Ok(Source::Constant(bits)),
            Value::Immediate(value) => return Ok(Source::Constant(value as u64)),
            Value::Register(register) => register,
        };
        let is_special = register.file == RegisterFile::Special;
        match READ_ONLY.iter().find(|row| is_special && row.0 == register.index) {
            Some(row) => Ok(row.1),
            None if is_special && register.index == Register::SCC => Ok(Source::Dword(place::SCC)),
            None if register.count > 1 => self.place(operand).map(Source::Pair),
            None => self.place(operand).map(Source::Dword),
        }
    }

    /// The first source, which is a field of the instruction or a constant.
    pub fn immediate(&self) -> Translated<u32> {
        match self.scalar(self.source(0)?)? {
            Source::Constant(value) => Ok(value as u32),
            _ => Err(self.lacks("with a register")),
        }
    }
}

/// A slot's name, without what tells it from its namesakes.
fn bare(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

pub fn dwords(operand: &Operand) -> usize {
    match operand.value {
        Value::Register(register) => register.count.into(),
        _ => 1,
    }
}

pub fn is_vector(operand: &Operand) -> bool {
    matches!(operand.value, Value::Register(register) if register.is_vector())
}

impl Translator {
    /// The first row in a wave of the vector registers of `operand`, which the wave has all of.
    pub(super) fn row(&self, operand: &Operand) -> Translated<usize> {
        let (register, first, count) = match operand.value {
            Value::Register(own) if own.file == RegisterFile::Vector => (own, 0, self.vgprs),
            Value::Register(own) if own.is_vector() => (own, self.vgprs, self.agprs),
            _ => return Err(Reason::IllegalInstruction),
        };
        match usize::from(register.end()) <= count {
            true => Ok(first + usize::from(register.index)),
            false => Err(Reason::Unallocated(register.to_string())),
        }
    }
}

/// The relations between two values for which each comparison holds.
pub mod predicate {
    const LESS: u32 = 1;
    const EQUAL: u32 = 2;
    const GREATER: u32 = 4;
    const UNORDERED: u32 = 8;

    const NAMES: [(&str, u32); 18] = [
        ("f", 0),
        ("lt", LESS),
        ("eq", EQUAL),
        ("le", LESS | EQUAL),
        ("gt", GREATER),
        ("lg", LESS | GREATER),
        ("ne", LESS | GREATER),
        ("ge", GREATER | EQUAL),
        ("o", LESS | EQUAL | GREATER),
        ("u", UNORDERED),
        ("nge", UNORDERED | LESS),
        ("nlg", UNORDERED | EQUAL),
        ("ngt", UNORDERED | LESS | EQUAL),
        ("nle", UNORDERED | GREATER),
        ("neq", UNORDERED | LESS | GREATER),
        ("nlt", UNORDERED | GREATER | EQUAL),
        ("t", u32::MAX),
        ("tru", u32::MAX),
    ];

    /// From a name such as `v_cmpx_lt_f32`, the table's name `v_cmp_f32` and the relations.
    pub fn split(name: &str) -> Option<(String, u32)> {
        let mut pieces = name.split('_');
        let (unit, stem, relation) = (pieces.next()?, pieces.next()?, pieces.next()?);
        let row = NAMES.iter().find(|row| stem.starts_with("cmp") && row.0 == relation)?;
        Some((format!("{unit}_cmp_{}", pieces.next()?), row.1))
    }

    #[inline(always)]
    pub fn holds<T: PartialOrd>(a: T, b: T, relations: u32) -> bool {
        let bit = |holds: bool, relation| if holds { relation } else { 0 };
        let ordered = bit(a < b, LESS) | bit(a == b, EQUAL) | bit(a > b, GREATER);
        (ordered | bit(ordered == 0, UNORDERED)) & relations != 0
    }
}
