//! Registers: their operand codes, their names, and reading them from text.

use crate::cursor::{Cursor, Fail, Parse};
use crate::isa::Isa;
use crate::table::model::*;
use gcnkit_output::Text;
use std::fmt;

/// A set of registers that share a numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegisterFile {
    /// `s0`…
    Scalar,
    /// `v0`…
    Vector,
    /// `a0`…
    Accumulator,
    /// `ttmp0`…
    Trap,
    /// `vcc`, `exec`, `m0` and so on, numbered by their operand codes on gfx10: see the constants
    /// of [`Register`].
    Special,
}

/// A run of 32-bit registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    /// Which kind.
    pub file: RegisterFile,
    /// The first one.
    pub index: u16,
    /// How many.
    pub count: u8,
}

/// A special register: its code, its name, the name of the pair that starts with it, and the first
/// and last model whose assembler takes it. One whose pair has its own name fits any width.
type Special = (u16, &'static str, &'static str, u8, u8);

const SPECIALS: [Special; 25] = [
    (106, "vcc_lo", "vcc", GFX803, GFX1251),
    (107, "vcc_hi", "", GFX803, GFX1251),
    (126, "exec_lo", "exec", GFX803, GFX1251),
    (127, "exec_hi", "", GFX803, GFX1251),
    (124, "m0", "", GFX803, GFX1251),
    (125, "null", "null", GFX1010, GFX1251),
    (102, "flat_scratch_lo", "flat_scratch", GFX803, GFX950),
    (103, "flat_scratch_hi", "", GFX803, GFX950),
    (104, "xnack_mask_lo", "xnack_mask", GFX803, GFX950),
    (105, "xnack_mask_hi", "", GFX803, GFX950),
    (108, "tba_lo", "tba", GFX803, GFX810),
    (109, "tba_hi", "", GFX803, GFX810),
    (110, "tma_lo", "tma", GFX803, GFX810),
    (111, "tma_hi", "", GFX803, GFX810),
    (230, "src_flat_scratch_base_lo", "src_flat_scratch_base_lo", GFX1250, GFX1251),
    (231, "src_flat_scratch_base_hi", "", GFX1250, GFX1251),
    (235, "src_shared_base", "src_shared_base", GFX900, GFX1251),
    (236, "src_shared_limit", "src_shared_limit", GFX900, GFX1251),
    (237, "src_private_base", "src_private_base", GFX900, GFX1251),
    (238, "src_private_limit", "src_private_limit", GFX900, GFX1251),
    (239, "src_pops_exiting_wave_id", "src_pops_exiting_wave_id", GFX900, GFX1030),
    (251, "src_vccz", "src_vccz", GFX803, GFX1030),
    (252, "src_execz", "src_execz", GFX803, GFX1030),
    (253, "src_scc", "src_scc", GFX803, GFX1251),
    (254, "src_lds_direct", "", GFX803, GFX1251),
];

/// The place of each code in [`SPECIALS`].
const SPECIAL_BY_CODE: [u8; 256] = {
    let (mut places, mut place) = ([u8::MAX; 256], 0);
    while place < SPECIALS.len() {
        places[SPECIALS[place].0 as usize] = place as u8;
        place += 1;
    }
    places
};

/// The digits of each register number as bytes of a word, and how many bits they take.
const NUMBERS: [(u32, u8); 512] = {
    let (mut numbers, mut n) = ([(0, 0); 512], 0);
    while n < 512 {
        let digits = 0x30_3030 | (n / 100) | (n / 10 % 10) << 8 | (n % 10) << 16;
        let skipped = 8 * ((n < 10) as u8 + (n < 100) as u8);
        numbers[n as usize] = (digits >> skipped, 24 - skipped);
        n += 1;
    }
    numbers
};

/// Appends a number under 512.
#[inline]
pub fn print_small(number: u16, out: &mut Vec<u8>) {
    let (digits, bits) = NUMBERS[usize::from(number) % NUMBERS.len()];
    let end = out.len() + usize::from(bits / 8);
    out.extend_from_slice(&digits.to_le_bytes());
    out.truncate(end);
}

const FIRST_VGPR: u16 = 256;
const LAST_TRAP: u16 = 123;
/// Scalar tuples are read up to here even where the last codes have other meanings.
const MOST_SGPRS: u16 = 106;

impl Isa {
    #[inline]
    fn sgprs(self) -> u16 {
        if self.since(GFX1010) { MOST_SGPRS } else { 102 }
    }

    #[inline]
    fn first_trap(self) -> u16 {
        if self.since(GFX900) { 108 } else { 112 }
    }

    /// `m0` and `null` changed places in gfx11.
    #[inline]
    fn swap_m0(self, code: u16) -> u16 {
        if code & !1 == Register::M0 && self.since(GFX1100) { code ^ 1 } else { code }
    }
}

impl Register {
    /// The index of `vcc_lo` in [`RegisterFile::Special`].
    pub const VCC: u16 = 106;
    /// The index of `m0`.
    pub const M0: u16 = 124;
    /// The index of `null`, which reads as zero and drops what is written.
    pub const NULL: u16 = 125;
    /// The index of `exec_lo`.
    pub const EXEC: u16 = 126;
    /// The index of the scalar condition code.
    pub const SCC: u16 = 253;
    /// The index of `src_lds_direct`.
    pub const LDS_DIRECT: u16 = 254;

    /// Whether the two have a register in common.
    pub fn overlaps(self, other: Register) -> bool {
        self.file == other.file && self.index < other.end() && other.index < self.end()
    }

    pub(crate) const fn special(index: u16, count: u8) -> Register {
        Register { file: RegisterFile::Special, index, count }
    }

    pub(crate) const fn vector(index: u16, count: u8) -> Register {
        Register { file: RegisterFile::Vector, index, count }
    }

    /// The index after its last.
    #[inline]
    pub fn end(self) -> u16 {
        self.index.saturating_add(self.count.into())
    }

    /// Whether it has a dword for each lane: a VGPR or an AGPR.
    #[inline]
    pub fn is_vector(self) -> bool {
        matches!(self.file, RegisterFile::Vector | RegisterFile::Accumulator)
    }

    #[inline]
    pub(crate) fn is_special(self, index: u16) -> bool {
        self.file == RegisterFile::Special && self.index == index
    }

    /// The register with an operand code under 256. Tuples drop the low bits of their number.
    #[inline(always)]
    pub(crate) fn from_scalar_code(isa: Isa, code: u16, count: u8) -> Option<Register> {
        let (file, index, limit) = if code < isa.sgprs() {
            (RegisterFile::Scalar, code, MOST_SGPRS)
        } else if (isa.first_trap()..=LAST_TRAP).contains(&code) {
            (RegisterFile::Trap, code - isa.first_trap(), 16)
        } else {
            let register = Register::special(isa.swap_m0(code), count);
            return register.special_name().map(|_| register);
        };
        let register = Register { file, index: index & !(alignment(count) - 1), count };
        (register.end() <= limit).then_some(register)
    }

    /// Its operand code; vector registers of both files start at 256.
    #[inline]
    pub(crate) fn code(self, isa: Isa) -> u16 {
        match self.file {
            RegisterFile::Scalar => self.index,
            RegisterFile::Vector | RegisterFile::Accumulator => FIRST_VGPR + self.index,
            RegisterFile::Trap => isa.first_trap() + self.index,
            RegisterFile::Special => isa.swap_m0(self.index),
        }
    }

    #[inline]
    fn special_name(self) -> Option<&'static str> {
        let row = SPECIALS.get(usize::from(*SPECIAL_BY_CODE.get(usize::from(self.index))?))?;
        let name = if self.count == 1 { row.1 } else { row.2 };
        (!name.is_empty() && (self.count <= 2 || self.index == Register::NULL)).then_some(name)
    }

    #[inline(always)]
    pub(crate) fn print(self, out: &mut Vec<u8>) {
        let letter = match self.file {
            RegisterFile::Scalar => b's',
            RegisterFile::Vector => b'v',
            RegisterFile::Accumulator => b'a',
            RegisterFile::Trap => {
                out.text("ttm");
                b'p'
            }
            RegisterFile::Special => {
                // Text of a known length is stored without a call.
                match (self.index, self.count) {
                    (Register::VCC, 2) => out.text("vcc"),
                    (Register::VCC, 1) => out.text("vcc_lo"),
                    (Register::EXEC, 2) => out.text("exec"),
                    (Register::EXEC, 1) => out.text("exec_lo"),
                    _ => out.text(self.special_name().unwrap_or("?")),
                };
                return;
            }
        };
        // The name is put together in a number, and stored at once.
        let number = |index: u16| NUMBERS[usize::from(index) % NUMBERS.len()];
        let (first, first_bits) = number(self.index);
        let (text, bits) = if self.count == 1 {
            (u128::from(first) << 8, 8 + first_bits)
        } else {
            let (last, last_bits) = number(self.end().wrapping_sub(1));
            let tail = u64::from(b':') | u64::from(last) << 8 | u64::from(b']') << (8 + last_bits);
            let range = u64::from(first) | tail << first_bits;
            (u128::from(b'[') << 8 | u128::from(range) << 16, 32 + first_bits + last_bits)
        };
        let end = out.len() + usize::from(bits / 8);
        out.extend_from_slice(&(text | u128::from(letter)).to_le_bytes());
        out.truncate(end);
    }
}

impl fmt::Display for Register {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.print(&mut text);
        formatter.pad(&String::from_utf8_lossy(&text))
    }
}

#[inline]
fn alignment(count: u8) -> u16 {
    match count {
        0 | 1 => 1,
        2 => 2,
        _ => 4,
    }
}

/// A register as it was written.
#[derive(Clone, Copy)]
pub struct Written {
    pub register: Register,
    /// Whether it is the high half, if it has `.l` or `.h`.
    pub half: Option<bool>,
}

/// How a register's name begins.
enum Start {
    One(Written),
    /// A range in brackets follows.
    Range(RegisterFile),
}

#[inline]
fn start(name: &[u8], next: u8) -> Option<Start> {
    let (file, rest) = match name {
        [b'v', rest @ ..] => (RegisterFile::Vector, rest),
        [b's', rest @ ..] => (RegisterFile::Scalar, rest),
        [b'a', b'c', b'c', rest @ ..] | [b'a', rest @ ..] => (RegisterFile::Accumulator, rest),
        [b't', b't', b'm', b'p', rest @ ..] => (RegisterFile::Trap, rest),
        _ => return special(name),
    };
    let (digits, half) = match rest {
        [] => return (next == b'[').then_some(Start::Range(file)),
        [digits @ .., b'.', half @ (b'l' | b'h')] if !digits.is_empty() => {
            (digits, Some(*half == b'h'))
        }
        _ => (rest, None),
    };
    let add = |index: u16, digit: &u8| {
        digit
            .is_ascii_digit()
            .then(|| index.saturating_mul(10).saturating_add((digit - b'0').into()))
    };
    match digits.iter().try_fold(0, add) {
        Some(index) => {
            Some(Start::One(Written { register: Register { file, index, count: 1 }, half }))
        }
        None => special(name),
    }
}

fn special(name: &[u8]) -> Option<Start> {
    // Most of what comes here is a number.
    name.first().filter(|first| first.is_ascii_lowercase())?;
    let is_named = |own: &str| match own.as_bytes() {
        [b's', b'r', b'c', b'_', short @ ..] if short.len() == name.len() => {
            short == name && name[0] != b'f'
        }
        own => own == name,
    };
    let (index, count) = SPECIALS.iter().find_map(|row| {
        (is_named(row.1).then_some((row.0, 1))).or((row.2.as_bytes() == name).then_some((row.0, 2)))
    })?;
    Some(Start::One(Written { register: Register::special(index, count), half: None }))
}

impl Cursor<'_> {
    /// Whether a register comes next.
    pub fn at_register(&self) -> bool {
        let name = self.peek_name();
        self.peek() == b'[' || start(name, self.peek_after(name.len())).is_some()
    }

    /// Reads the register that comes next, if one does.
    #[inline]
    pub fn register(&mut self, isa: Isa) -> Parse<Option<Written>> {
        let column = self.column();
        let written = if self.peek() == b'[' { Some(self.list()?) } else { self.plain()? };
        if let Some(Written { register, half }) = written {
            check(isa, register, half).map_err(|why| Fail::new(column, why))?;
        }
        Ok(written)
    }

    #[inline]
    fn plain(&mut self) -> Parse<Option<Written>> {
        let name = self.peek_name();
        let Some(start) = start(name, self.peek_after(name.len())) else { return Ok(None) };
        self.advance(name.len());
        match start {
            Start::One(written) => Ok(Some(written)),
            Start::Range(file) => self.range(file).map(Some),
        }
    }

    fn range(&mut self, file: RegisterFile) -> Parse<Written> {
        self.advance(1);
        let column = self.column();
        let first = self.integer_in(0..=u16::MAX.into(), "register index is out of range")?;
        let last = if self.eat(b':') { self.integer()? } else { first };
        self.expect(b']', "expected a closing square bracket")?;
        if last < first {
            return Err(Fail::new(column, "the first register index exceeds the second"));
        }
        let count = (last - first).saturating_add(1).min(u8::MAX.into()) as u8;
        let half = [".l", ".h"].iter().position(|half| self.eat_name(half)).map(|half| half == 1);
        Ok(Written { register: Register { file, index: first as u16, count }, half })
    }

    /// `[s0, s1]`: consecutive registers, one by one.
    fn list(&mut self) -> Parse<Written> {
        self.advance(1);
        let mut list = self.list_item()?;
        while self.eat(b',') {
            let (column, next) = (self.column(), self.list_item()?.register);
            if next.file != list.register.file || next.index != list.register.end() {
                return Err(Fail::new(column, "registers in a list must be consecutive"));
            }
            list.register.count = list.register.count.saturating_add(1);
        }
        self.expect(b']', "expected a comma or a closing square bracket")?;
        Ok(list)
    }

    fn list_item(&mut self) -> Parse<Written> {
        let fail = self.fail("expected a single 32-bit register");
        self.plain()?.filter(|written| written.register.count == 1).ok_or(fail)
    }
}

/// Whether the assembler has such a register.
#[inline]
fn check(isa: Isa, register: Register, half: Option<bool>) -> Result<(), &'static str> {
    let Register { file, index, count } = register;
    let available = match file {
        RegisterFile::Special => return check_special(isa, register),
        RegisterFile::Scalar => isa.sgprs(),
        RegisterFile::Trap => LAST_TRAP + 1 - isa.first_trap(),
        // A tuple may reach into the next bank of 256.
        RegisterFile::Vector if isa.since(GFX1250) => 255 + u16::from(count),
        _ => 256,
    };
    if !matches!(count, 1..=12 | 16 | 32) || file == RegisterFile::Trap && !count.is_power_of_two()
    {
        Err("invalid or unsupported register size")
    } else if register.end() > available {
        Err("register index is out of range for this GPU")
    } else if !register.is_vector() && index % alignment(count) != 0 {
        Err("invalid register alignment")
    } else if half.is_some() && (count != 1 || file != RegisterFile::Vector) {
        Err("only a single VGPR has halves")
    } else {
        Ok(())
    }
}

fn check_special(isa: Isa, register: Register) -> Result<(), &'static str> {
    let row = SPECIALS.iter().find(|row| row.0 == register.index);
    let is_there = row.is_some_and(|row| isa.within(row.3, row.4));
    if register.count > 1 && row.is_none_or(|row| row.2.is_empty() || row.1 == row.2)
        || register.count > 2
    {
        Err("these registers don't form a pair")
    } else if !is_there || register.index & !1 == 104 && !isa.has_xnack {
        Err("register not available on this GPU")
    } else {
        Ok(())
    }
}
