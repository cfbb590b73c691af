//! Operands given by an operand code: registers and constants, with their source modifiers.

use super::constant::{self, Number, Wrap};
use crate::cursor::{Cursor, Fail, Parse};
use crate::instruction::{Instruction, Symbol};
use crate::isa::Isa;
use crate::parse::Assembly;
use crate::register::{Register, RegisterFile, Written};
use crate::table::flag::*;
use crate::table::{Role, Slot, Suffix, model};
use gcnkit_output::Text;

const FIRST_VGPR: u16 = 256;
/// The flags that make a slot's code or width depend on more than its field.
const INDIRECT: u64 =
    MASK | HALF | OPPOSITE | ACCUMULATOR | SCALAR | UNLESS_VCC | PLUS | COUNT | MATRIX;
/// Eighths of its registers that a matrix takes in each format: FP8, BF8, FP6, BF6 and FP4.
const MATRIX_EIGHTHS: [u8; 5] = [8, 8, 6, 6, 4];

/// What an operand code stands for.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Register(Register),
    /// The code of an inline constant or of the literal.
    Constant(u8),
    Off,
}

pub fn vcc(isa: Isa) -> Register {
    Register::special(Register::VCC, isa.mask_dwords())
}

/// Short encodings keep the choice of half in the top bit of the register's number.
#[inline]
fn has_half_within(slot: &Slot) -> bool {
    slot.is(HALF) && slot.high.0 == slot.field.0[0].0 + 7
}

/// A bit for each place where a lane mask may lie.
fn mask_place(slot: &Slot) -> u8 {
    1 << (slot.field.0[0].0 / 16 % 8)
}

impl Instruction {
    #[inline]
    pub(crate) fn mask_dwords(&self, slot: &Slot) -> u8 {
        self.isa.mask_dwords() ^ if self.other_wave & mask_place(slot) != 0 { 3 } else { 0 }
    }

    /// How many registers a slot names.
    #[inline]
    pub(crate) fn dwords(&self, slot: &Slot) -> u8 {
        if !slot.is(MASK | PLUS | COUNT | MATRIX) {
            return slot.dwords;
        }
        let by = slot.resize.get(self.word);
        match () {
            _ if slot.is(MASK) => self.mask_dwords(slot),
            _ if slot.is(PLUS) => slot.dwords + by as u8,
            _ if slot.is(COUNT) => by.count_ones() as u8,
            _ => slot.dwords / 8 * MATRIX_EIGHTHS.get(by as usize).unwrap_or(&8),
        }
    }

    #[inline(always)]
    pub(crate) fn source(&self, slot: &Slot) -> Option<Source> {
        let mut code = (slot.field.get(self.word) as u16) << slot.shift;
        let (mut count, mut is_accumulator) = (slot.dwords, slot.is(AGPR));
        if slot.is(VECTOR) {
            code += FIRST_VGPR;
        }
        if slot.is(INDIRECT) {
            let is_other_bank = slot.bank.is_set(self.word);
            count = self.dwords(slot);
            is_accumulator |= slot.is(ACCUMULATOR) && is_other_bank;
            match () {
                _ if count == 0 => return Some(Source::Off),
                _ if slot.is(SCALAR) && is_other_bank => code -= FIRST_VGPR,
                _ if slot.is(UNLESS_VCC) && !is_other_bank => code = Register::VCC,
                _ if slot.is(OPPOSITE) => code ^= 1,
                _ if code >= FIRST_VGPR && has_half_within(slot) => code &= !0x80,
                _ => {}
            }
        }
        if let Some(index) = code.checked_sub(FIRST_VGPR) {
            let file =
                if is_accumulator { RegisterFile::Accumulator } else { RegisterFile::Vector };
            let register = Register { file, index, count };
            (!is_accumulator || register.end() <= 256).then_some(Source::Register(register))
        } else if constant::is_constant(self.isa, code as u8) {
            Some(Source::Constant(code as u8))
        } else {
            Register::from_scalar_code(self.isa, code, count.min(16)).map(Source::Register)
        }
    }
}

#[inline(always)]
pub fn decode(instruction: &mut Instruction, slot: &Slot) -> Option<()> {
    let code = slot.field.get(instruction.word) << slot.shift;
    let is_plain = slot.is(VECTOR) | ALWAYS_VALID[code as usize % ALWAYS_VALID.len()];
    if is_plain && !slot.is(AGPR | ACCUMULATOR | SCALAR) {
        Some(())
    } else {
        decode_rare(instruction, slot)
    }
}

/// Codes that stand alone and suit any width: low SGPRs, inline integers and VGPRs.
const ALWAYS_VALID: [bool; 512] = {
    let (mut table, mut code) = ([false; 512], 0);
    while code < table.len() {
        table[code] = matches!(code, 0..=88 | 128..=208 | 256..);
        code += 1;
    }
    table
};

fn decode_rare(instruction: &mut Instruction, slot: &Slot) -> Option<()> {
    if let Source::Constant(code) = instruction.source(slot)? {
        instruction.literal_size = instruction.literal_size.max(constant::literal_size(code));
    }
    Some(())
}

pub fn canonicalize(instruction: &Instruction, slot: &Slot, word: &mut u128) -> Option<(u64, u8)> {
    let (code, literal) = match instruction.source(slot)? {
        Source::Register(register) if register.is_vector() => return None,
        Source::Register(register) if slot.is(UNLESS_VCC) && register.is_special(Register::VCC) => {
            *word &= !slot.bank.mask();
            (0, None)
        }
        Source::Register(register) => (register.code(instruction.isa), None),
        Source::Constant(code) => {
            let (code, literal) = instruction.constant(slot, code).encode(instruction, slot);
            (code.into(), literal)
        }
        Source::Off => (0, None),
    };
    *word = *word & !slot.field.mask() | slot.field.place((code >> slot.shift).into());
    literal
}

#[inline(always)]
pub fn print(instruction: &Instruction, slot: &Slot, out: &mut Vec<u8>, symbol: &mut Symbol) {
    let word = instruction.word;
    match instruction.source(slot) {
        Some(Source::Register(register)) if !slot.is(HALF | SIGNS) => register.print(out),
        Some(Source::Constant(code @ 0..=208)) if !slot.is(SIGNS) => {
            constant::print(instruction, slot, code, out)
        }
        Some(source) => {
            let signs = Signs {
                neg: slot.neg.is_set(word),
                abs: slot.abs.is_set(word),
                sext: slot.sext.is_set(word),
            };
            print_decorated(instruction, slot, (source, signs), out, symbol);
        }
        None => {}
    }
}

/// The modifiers around a source.
#[derive(Clone, Copy, Default)]
pub struct Signs {
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
}

fn print_decorated(
    instruction: &Instruction,
    slot: &Slot,
    (source, signs): (Source, Signs),
    out: &mut Vec<u8>,
    symbol: &mut Symbol,
) {
    // A minus before a number would read as part of it.
    let is_number = |code| instruction.constant(slot, code).wrap == Wrap::None;
    let spells_neg =
        signs.neg && !signs.abs && matches!(source, Source::Constant(code) if is_number(code));
    if signs.sext || signs.neg {
        out.text(if signs.sext {
            "sext("
        } else if spells_neg {
            "neg("
        } else {
            "-"
        });
    }
    if signs.abs {
        out.push(b'|');
    }
    match (source, symbol) {
        (Source::Register(register), _) => {
            register.print(out);
            if slot.is(HALF) && register.is_vector() {
                out.text(if slot.high.is_set(instruction.word) { ".h" } else { ".l" });
            }
        }
        (Source::Constant(code), Some(symbol)) if constant::literal_size(code) != 0 => symbol(out),
        (Source::Constant(code), _) => constant::print(instruction, slot, code, out),
        (Source::Off, _) => _ = out.text("off"),
    }
    if signs.abs {
        out.push(b'|');
    }
    if signs.sext || spells_neg {
        out.push(b')');
    }
}

/// A source as written, before it is fitted to a slot.
enum Body {
    Register(Written),
    Number(Number, Wrap),
}

#[inline]
pub fn parse(assembly: &mut Assembly, slot: &'static Slot) -> Parse<()> {
    let isa = assembly.isa();
    let unsuited = Fail::unsuited(assembly.cursor.column(), slot);
    let (body, signs) = match assembly.cursor.register(isa)? {
        Some(written) => (Body::Register(written), Signs::default()),
        None if slot.is(COUNT) && assembly.cursor.eat_name("off") => return Ok(()),
        None if slot.is(INLINE | SIGNS) && !assembly.cursor.at_end() => {
            decorated(assembly.cursor, isa, slot)?
        }
        None => return Err(unsuited),
    };
    let is_negatable =
        |signs: Signs| (!signs.neg || slot.neg.exists()) && (!signs.abs || slot.abs.exists());
    let (signs, folded) = match body {
        _ if is_negatable(signs) && (!signs.sext || slot.sext.exists()) => {
            (signs, Signs::default())
        }
        Body::Number(..) if slot.is(FOLD) && !signs.sext => (Signs::default(), signs),
        _ => return Err(unsuited),
    };
    if signs.neg | signs.abs | signs.sext {
        let bits = [(signs.neg, slot.neg), (signs.abs, slot.abs), (signs.sext, slot.sext)];
        bits.into_iter().filter(|bit| bit.0).for_each(|bit| _ = assembly.agree(bit.1, true));
    }
    let code = match body {
        Body::Register(written) => fit_register(assembly, slot, written).ok_or(unsuited)?,
        Body::Number(number, wrap) => {
            let has_signs = signs.neg | signs.abs | signs.sext;
            constant::fit(assembly, slot, (number, wrap), folded, has_signs).ok_or(unsuited)?.into()
        }
    };
    if slot.is(SCALAR) {
        assembly.agree(slot.bank, code < FIRST_VGPR);
    }
    assembly.put(slot.field, (code >> slot.shift).into());
    Ok(())
}

/// `-|v0|`, `neg(abs(1.0))`, `sext(v0)`, `lit(1)` or a plain number.
fn decorated(cursor: &mut Cursor, isa: Isa, slot: &'static Slot) -> Parse<(Body, Signs)> {
    let unsuited = Fail::unsuited(cursor.column(), slot);
    let has_minus = cursor.eat_minus(slot)?;
    let is_word = cursor.peek().is_ascii_lowercase();
    let sext = is_word && !has_minus && cursor.eat_call("sext");
    let neg = is_word && !has_minus && !sext && cursor.eat_call("neg");
    let abs = !sext && cursor.eat_call("abs");
    let has_bars = !sext && !abs && cursor.eat(b'|');
    let signs = Signs { neg: has_minus || neg, abs: abs || has_bars, sext };
    let body = match cursor.register(isa)? {
        Some(written) => Body::Register(written),
        None if slot.is(INLINE) => {
            let (number, wrap) = constant::read(cursor, has_bars)?;
            Body::Number(number, wrap)
        }
        None => return Err(unsuited),
    };
    if has_bars {
        cursor.expect(b'|', "expected a vertical bar")?;
    }
    [abs, neg, sext].into_iter().filter(|&is_open| is_open).try_for_each(|_| cursor.close())?;
    Ok((body, signs))
}

impl Cursor<'_> {
    /// Takes a minus that is a modifier, and not the sign of a number or expression.
    fn eat_minus(&mut self, slot: &Slot) -> Parse<bool> {
        let start = self.column();
        if !self.eat(b'-') {
            return Ok(false);
        } else if self.peek() == b'-' && slot.is(SIGNS | FOLD) {
            return Err(Fail::new(start, "invalid syntax, expected 'neg' modifier"));
        }
        let is_modifier = self.peek() == b'|' || self.peek_name() == b"abs" || self.at_register();
        if !is_modifier {
            self.seek(start);
        }
        Ok(is_modifier)
    }
}

/// The code of a register, if the slot takes it.
#[inline]
fn fit_register(assembly: &mut Assembly, slot: &Slot, written: Written) -> Option<u16> {
    let (isa, register) = (assembly.isa(), written.register);
    assembly.counts[assembly.position] = register.count;
    assembly.note(register);
    if !register.is_vector() {
        return fit_scalar(assembly, slot, register);
    }
    let is_accumulator = register.file == RegisterFile::Accumulator;
    let suits = slot.is(if is_accumulator { AGPR | ACCUMULATOR } else { VGPR })
        && (register.count == slot.dwords || slot.is(PLUS | COUNT | MATRIX))
        && written.half.is_some() == slot.is(HALF)
        && (!slot.is(ACCUMULATOR) || assembly.agree(slot.bank, is_accumulator));
    if register.count > 1 && register.index % 2 == 1 && isa.aligns_tuples() && !slot.is(UNALIGNED) {
        assembly.object("invalid register class: vgpr tuples must be 64 bit aligned");
    }
    let mut code = register.code(isa);
    if slot.is(HALF | LOW | OPPOSITE) {
        let is_high = written.half == Some(true);
        if slot.is(OPPOSITE) {
            code ^= 1;
            let low_bit = crate::field::Bit(slot.field.0[0].0);
            assembly.agree(low_bit, code & 1 == 1).then_some(())?;
        } else if slot.is(LOW) || has_half_within(slot) {
            code = (register.index < 128).then_some(code | u16::from(is_high) << 7)?;
        } else if is_high && !slot.high.exists() {
            return None;
        } else {
            assembly.agree(slot.high, is_high);
        }
    }
    suits.then_some(code)
}

#[inline]
fn fit_scalar(assembly: &mut Assembly, slot: &Slot, register: Register) -> Option<u16> {
    let isa = assembly.isa();
    let count = if slot.is(MASK) { isa.mask_dwords() } else { slot.dwords };
    let takes = |unless: u64, or: u64| if slot.is(SGPR) { !slot.is(unless) } else { slot.is(or) };
    let has_width = register.count == count
        || slot.is(MASK) && isa.any_wave && assembly.takes_other_wave(slot, register);
    let suits = match (register.file, register.index) {
        (RegisterFile::Special, Register::NULL) => {
            takes(NO_NULL, NULL) && register.code(isa).trailing_zeros() >= slot.shift.into()
        }
        (RegisterFile::Special, Register::M0) => has_width && takes(NO_M0, M0),
        (RegisterFile::Special, Register::EXEC) => has_width && takes(NO_EXEC, 0),
        (RegisterFile::Special, 127) => has_width && takes(NO_EXEC | NO_EXEC_HI, 0),
        (RegisterFile::Special, Register::LDS_DIRECT) => slot.is(LDS),
        (RegisterFile::Special, 128..) => {
            Register::from_scalar_code(isa, register.index, count).is_some()
                && slot.role == Role::Source
                && slot.field.width() >= 8
                && takes(NO_STATUS, STATUS)
        }
        _ => has_width && slot.is(SGPR),
    };
    assembly.read_scalar(slot, register);
    if slot.is(UNLESS_VCC) {
        let is_vcc = register.is_special(Register::VCC);
        assembly.agree(slot.bank, !is_vcc);
        return suits.then_some(if is_vcc { 0 } else { register.code(isa) });
    }
    suits.then_some(register.code(isa))
}

pub fn parse_vcc(assembly: &mut Assembly, slot: &'static Slot) -> Parse<()> {
    let (isa, unsuited) = (assembly.isa(), Fail::unsuited(assembly.column(), slot));
    let register = assembly.cursor.register(isa)?.ok_or(unsuited)?.register;
    assembly.read_scalar(slot, register);
    let suits = register == vcc(isa)
        || register.is_special(Register::VCC) && assembly.takes_other_wave(slot, register);
    if assembly.form.shape().suffix == Suffix::E32 {
        assembly.instruction.other_wave = 0;
    }
    suits.then_some(()).ok_or(unsuited)
}

impl Assembly<'_, '_> {
    fn takes_other_wave(&mut self, slot: &Slot, register: Register) -> bool {
        self.instruction.other_wave |= mask_place(slot);
        self.isa().any_wave && register.count <= 2
    }
}

impl Isa {
    /// Whether tuples of vector registers must start at an even one.
    #[inline]
    pub(crate) fn aligns_tuples(self) -> bool {
        self.within(model::GFX90A, model::GFX950) || self.since(model::GFX1250)
    }
}
