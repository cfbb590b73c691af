//! Inline constants and literals.

use super::Kind;
use super::source::Signs;
use crate::cursor::{Cursor, Fail, Parse};
use crate::inspect::ValueType::{self, *};
use crate::instruction::Instruction;
use crate::isa::Isa;
use crate::parse::Assembly;
use crate::register::print_small;
use crate::statement::{Evaluated, Fixup, FixupKind, Warning};
use crate::table::{Slot, flag, model, traits};
use gcnkit_output::Text;
use half::{bf16, f16};

const ZERO: u8 = 128;
const MINUS_ONE: u8 = 193;
const FIRST_FLOAT: u8 = 240;
const INVERSE_TWO_PI: u8 = 248;
const LITERAL64: u8 = 254;
const LITERAL: u8 = 255;

/// The inline floats in the order of their codes: text, and bits as f16, bf16, f32 and f64.
const FLOATS: [(&str, u16, u16, u32, u64); 9] = [
    ("0.5", 0x3800, 0x3f00, 0x3f00_0000, 0x3fe0 << 48),
    ("-0.5", 0xb800, 0xbf00, 0xbf00_0000, 0xbfe0 << 48),
    ("1.0", 0x3c00, 0x3f80, 0x3f80_0000, 0x3ff0 << 48),
    ("-1.0", 0xbc00, 0xbf80, 0xbf80_0000, 0xbff0 << 48),
    ("2.0", 0x4000, 0x4000, 0x4000_0000, 0x4000 << 48),
    ("-2.0", 0xc000, 0xc000, 0xc000_0000, 0xc000 << 48),
    ("4.0", 0x4400, 0x4080, 0x4080_0000, 0x4010 << 48),
    ("-4.0", 0xc400, 0xc080, 0xc080_0000, 0xc010 << 48),
    ("0.15915494", 0x3118, 0x3e22, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];

/// What keeps a value from being taken as an inline constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrap {
    None,
    Lit,
    Lit64,
}

/// The bits of a constant operand. Those of a wrapped one are the literal's own.
#[derive(Clone, Copy, Debug)]
pub struct Constant {
    pub value: u64,
    pub wrap: Wrap,
}

#[inline]
pub fn is_constant(isa: Isa, code: u8) -> bool {
    matches!(code, ZERO..=208 | FIRST_FLOAT..=INVERSE_TWO_PI | LITERAL)
        || code == LITERAL64 && isa.since(model::GFX1250)
}

/// The bytes of literal that a constant's code calls for.
#[inline]
pub fn literal_size(code: u8) -> u8 {
    match code {
        LITERAL => 4,
        LITERAL64 => 8,
        _ => 0,
    }
}

impl ValueType {
    fn is_wide(self) -> bool {
        matches!(self, I64 | F64)
    }

    fn is_narrow(self) -> bool {
        matches!(self, I16 | F16 | Bf16)
    }

    /// The bits of an inline constant in an operand of this type.
    pub(crate) fn inline_value(self, code: u8) -> u64 {
        match FLOATS.get(usize::from(code.wrapping_sub(FIRST_FLOAT))) {
            None if code < MINUS_ONE => u64::from(code - ZERO),
            None => (i64::from(MINUS_ONE) - 1 - i64::from(code)) as u64,
            Some(float) => match self {
                F16 | F16x2 => float.1.into(),
                F16Pair => 0x1_0001 * u64::from(float.1),
                Bf16 | Bf16x2 => float.2.into(),
                B32 | I16 => float.3.into(),
                I64 | F64 => float.4,
            },
        }
    }

    #[inline]
    fn inline_code(self, value: u64) -> Option<u8> {
        let (signed, bits) = match self {
            F16 | Bf16 => (i64::from(value as i16), value & 0xffff),
            I64 | F64 => (value as i64, value),
            _ => (i64::from(value as i32), value & 0xffff_ffff),
        };
        match signed {
            0..=64 => Some(ZERO + signed as u8),
            -16..0 => Some(MINUS_ONE + (-1 - signed) as u8),
            _ => (FIRST_FLOAT..=INVERSE_TWO_PI).find(|&code| self.inline_value(code) == bits),
        }
    }
}

impl Instruction {
    /// The constant that a code stands for in a slot, as LLVM reads it.
    pub(crate) fn constant(&self, slot: &Slot, code: u8) -> Constant {
        let (kind, raw) = (slot.value_type, self.literal.value);
        match (code, kind) {
            (LITERAL | LITERAL64, _) if self.literal.wrap != Wrap::None => self.literal,
            (LITERAL, F64) => Constant::plain(raw << 32),
            (LITERAL64, F64) if raw >> 32 == 0 => Constant { value: raw, wrap: Wrap::Lit64 },
            (LITERAL | LITERAL64, _) if self.is_parsed => self.literal,
            (LITERAL64, _) if raw >> 32 == 0 => Constant { value: raw, wrap: Wrap::Lit64 },
            (LITERAL64, I64 | F64) => Constant::plain(raw),
            (LITERAL | LITERAL64, _) => Constant {
                value: raw,
                wrap: kind.inline_code(raw).map_or(Wrap::None, |_| Wrap::Lit),
            },
            // LLVM's disassembler takes these as the bits of an f16, which no inline constant has.
            (FIRST_FLOAT.., I16) if !self.is_parsed => Constant::plain(F16.inline_value(code)),
            _ => Constant::plain(kind.inline_value(code)),
        }
    }
}

impl Constant {
    pub const fn plain(value: u64) -> Constant {
        Constant { value, wrap: Wrap::None }
    }

    /// Its operand code, and the value and size of the literal that it needs.
    pub fn encode(self, instruction: &Instruction, slot: &Slot) -> (u8, Option<(u64, u8)>) {
        let (kind, is_wrapped) = (slot.value_type, self.wrap != Wrap::None);
        if let Some(code) = kind.inline_code(self.value).filter(|_| !is_wrapped) {
            return (code, None);
        }
        let has_wide = instruction.isa.since(model::GFX1250);
        let is_short = instruction.form.shape().size == 4;
        let low = match kind {
            I64 | F64 if has_wide && is_wrapped => None,
            I64 if has_wide && is_short && self.value > i32::MAX as u64 => None,
            F64 if has_wide && self.value as u32 != 0
                || instruction.form.is(traits::WIDE_LITERAL) =>
            {
                None
            }
            F64 if !is_wrapped => Some(self.value >> 32),
            F16 | Bf16 => Some(self.value & 0xffff),
            _ => Some(self.value & 0xffff_ffff),
        };
        low.map_or((LITERAL64, Some((self.value, 8))), |low| (LITERAL, Some((low, 4))))
    }

    fn print(self, isa: Isa, kind: ValueType, out: &mut Vec<u8>) {
        match kind.inline_code(self.value).filter(|_| self.wrap == Wrap::None) {
            Some(code) => print_inline(kind, code, out),
            None => self.print_bits(isa, kind, out),
        }
    }

    fn print_bits(self, isa: Isa, kind: ValueType, out: &mut Vec<u8>) {
        let (before, after) = [("0x", ""), ("lit(0x", ")"), ("lit64(0x", ")")][self.wrap as usize];
        let bits = match (self.wrap, kind) {
            (Wrap::Lit | Wrap::Lit64, _) => self.value,
            (_, I16 | F16) => self.value & 0xffff,
            (_, F64) if self.value as u32 == 0 => self.value >> 32,
            (_, I64 | F64) if isa.since(model::GFX1250) => self.value,
            _ => self.value & 0xffff_ffff,
        };
        out.text(before).hex(bits, 1).text(after);
    }
}

#[inline]
fn print_inline(kind: ValueType, code: u8, out: &mut Vec<u8>) {
    match FLOATS.get(usize::from(code.wrapping_sub(FIRST_FLOAT))) {
        None if code < MINUS_ONE => print_small((code - ZERO).into(), out),
        None => print_small((code - MINUS_ONE + 1).into(), out.text("-")),
        Some(_) if code == INVERSE_TWO_PI && kind.is_wide() => _ = out.text("0.15915494309189532"),
        Some(float) => _ = out.text(float.0),
    }
}

#[inline]
pub fn print(instruction: &Instruction, slot: &Slot, code: u8, out: &mut Vec<u8>) {
    if code < FIRST_FLOAT {
        print_inline(slot.value_type, code, out);
    } else {
        instruction.constant(slot, code).print(instruction.isa, slot.value_type, out);
    }
}

/// A number as written.
#[derive(Clone, Copy)]
pub enum Number {
    Integer(i64),
    Float(f64),
    Deferred(u32),
}

/// A float, an expression, or either within `lit()` or `lit64()`.
#[inline]
pub fn read(cursor: &mut Cursor, primary: bool) -> Parse<(Number, Wrap)> {
    let wrap = match () {
        _ if cursor.peek() != b'l' => Wrap::None,
        _ if cursor.eat_call("lit") => Wrap::Lit,
        _ if cursor.eat_call("lit64") => Wrap::Lit64,
        _ => Wrap::None,
    };
    let number = match cursor.float() {
        Some(float) => Number::Float(float),
        None => match cursor.expression(primary && wrap == Wrap::None)? {
            Evaluated::Constant(value) => Number::Integer(value),
            Evaluated::Deferred(handle) => Number::Deferred(handle),
        },
    };
    if wrap != Wrap::None {
        cursor.close()?;
    }
    Ok((number, wrap))
}

/// Whether an integer fits in `bits`, signed or not.
pub fn fits(value: i64, bits: u32) -> bool {
    (-(1 << (bits - 1))..1 << bits).contains(&value)
}

/// The bits of a float in an operand, unless it overflows or underflows there.
fn float_bits(float: f64, kind: ValueType) -> Option<u64> {
    let (single, half) = (float as f32, f16::from_f64(float));
    let (bits, rounded, least) = match kind {
        I64 | F64 => return Some(float.to_bits()),
        Bf16 | Bf16x2 if single.to_bits() == FLOATS[8].3 => return Some(FLOATS[8].2.into()),
        Bf16 | Bf16x2 => {
            let brain = bf16::from_f64(float);
            (brain.to_bits().into(), brain.to_f64(), bf16::MIN_POSITIVE.to_f64())
        }
        F16 | F16x2 | F16Pair => (half.to_bits().into(), half.to_f64(), f16::MIN_POSITIVE.to_f64()),
        I16 => (single.to_bits().into(), half.to_f64(), f16::MIN_POSITIVE.to_f64()),
        B32 => (single.to_bits().into(), single.into(), f32::MIN_POSITIVE.into()),
    };
    (rounded == float || rounded.is_finite() && rounded.abs() >= least).then_some(bits)
}

/// The constant that a number means in an operand, with `signs` folded into it.
fn convert(
    isa: Isa,
    kind: ValueType,
    (number, wrap): (Number, Wrap),
    signs: Signs,
) -> Option<Constant> {
    let signed = |bits: u64, sign: u64| {
        (if signs.abs { bits & !sign } else { bits }) ^ if signs.neg { sign } else { 0 }
    };
    let value = match number {
        Number::Deferred(_) => return None,
        Number::Float(float) => {
            let bits = float_bits(f64::from_bits(signed(float.to_bits(), 1 << 63)), kind)?;
            match kind {
                I64 if wrap != Wrap::None || kind.inline_code(bits).is_none() => return None,
                F64 if wrap == Wrap::Lit => bits >> 32,
                _ => bits,
            }
        }
        Number::Integer(_) if kind.is_wide() && (signs.neg || signs.abs) => return None,
        Number::Integer(value) if kind.is_wide() => match wrap {
            Wrap::None if kind.inline_code(value as u64).is_some() => value as u64,
            Wrap::Lit if fits(value, 32) => value as u64 & 0xffff_ffff,
            Wrap::None if fits(value, 32) && kind == F64 => (value as u64) << 32,
            _ => (fits(value, 32) || isa.since(model::GFX1250)).then_some(value as u64)?,
        },
        Number::Integer(value) => {
            let width = if kind.is_narrow() { 16 } else { 32 };
            fits(value, width).then(|| signed(value as u64, 1 << (width - 1)))?
        }
    };
    // Where literals have 32 bits, `lit64` is taken only of what would be such a literal anyway.
    let needs_wide =
        wrap == Wrap::Lit64 && kind.is_wide() && (kind == F64 || kind.inline_code(value).is_some());
    (!needs_wide || isa.since(model::GFX1250)).then_some(Constant { value, wrap })
}

/// The code of a number, if the slot takes it. `folded` are applied to its bits.
#[inline]
pub fn fit(
    assembly: &mut Assembly,
    slot: &Slot,
    written: (Number, Wrap),
    folded: Signs,
    has_signs: bool,
) -> Option<u8> {
    let (isa, kind) = (assembly.isa(), slot.value_type);
    if let (Number::Deferred(expression), wrap) = written {
        let is_plain = wrap == Wrap::None && !(has_signs || folded.neg || folded.abs);
        return (slot.is(flag::SYMBOL) && is_plain).then(|| defer(assembly, slot, expression));
    }
    let mut constant = convert(isa, kind, written, folded)?;
    if constant.wrap != Wrap::None || kind.inline_code(constant.value).is_none() {
        let is_integer = matches!(written.0, Number::Integer(_));
        if has_signs && kind == F64 && is_integer {
            return None;
        }
        let has_room = isa.since(model::GFX1250) && assembly.form.shape().size == 4;
        let is_cut = match kind {
            F64 => constant.value as u32 != 0,
            _ => kind == I64 && !fits(constant.value as i64, 32),
        };
        if is_cut && !has_room && constant.wrap == Wrap::None {
            constant.value = (!is_integer).then_some(constant.value & !0xffff_ffff)?;
            let message =
                "a literal holds only the high 32 bits of this number: the rest become zero";
            assembly.warning = Some(Warning { column: assembly.column(), message });
        }
        if !slot.is(flag::LITERAL) {
            // Before gfx10 VOP3 takes no literal, but LLVM warns of the rounding before it says so.
            if assembly.warning.is_some() && assembly.instruction.format() == "vop3" {
                assembly.cursor.warning = assembly.warning;
            }
            return None;
        }
    }
    let (code, literal) = constant.encode(&assembly.instruction, slot);
    if let Some(literal) = literal {
        assembly.use_literal(slot, constant, literal);
    }
    Some(code)
}

fn defer(assembly: &mut Assembly, slot: &Slot, expression: u32) -> u8 {
    let is_wide = slot.value_type.is_wide() && assembly.isa().since(model::GFX1250);
    let (code, kind) =
        if is_wide { (LITERAL64, FixupKind::Literal64) } else { (LITERAL, FixupKind::Literal32) };
    if assembly.literal.is_some() {
        assembly.object(ONE_LITERAL);
    }
    assembly.use_literal(slot, Constant::plain(0), (0, literal_size(code)));
    assembly.fixup = Some(Fixup { offset: assembly.form.shape().size, kind, expression });
    code
}

const ONE_LITERAL: &str = "only one unique literal operand is allowed";

impl Assembly<'_, '_> {
    fn use_literal(&mut self, slot: &Slot, constant: Constant, literal: (u64, u8)) {
        let is_high_half = slot.value_type == F64 && literal.1 == 4;
        let constant =
            if is_high_half { Constant { value: literal.0, ..constant } } else { constant };
        let difference = (constant.value ^ self.instruction.literal.value) << (64 - 8 * literal.1);
        match self.literal {
            None => self.instruction.literal = constant,
            Some((_, size)) if size == literal.1 && difference == 0 && self.fixup.is_none() => {}
            Some(_) => self.object(ONE_LITERAL),
        }
        // A 16-bit source may have cleared bits that another operand reads.
        self.literal = self.literal.max(Some(literal));
        let is_wide = slot.dwords > 1 || slot.value_type.is_wide();
        self.bus.read_literal(1 + u8::from(is_wide), self.column());
    }
}

// The literal that an instruction such as `v_fmaak_f32` always has.

pub fn decode_literal(instruction: &mut Instruction, slot: &Slot) -> Option<()> {
    let size = if slot.value_type.is_wide() { 8 } else { 4 };
    instruction.literal_size = instruction.literal_size.max(size);
    Some(())
}

pub fn print_literal(instruction: &Instruction, slot: &Slot, out: &mut Vec<u8>) {
    let (isa, literal) =
        (instruction.isa, Constant { wrap: instruction.constant_wrap, ..instruction.literal });
    match slot.value_type {
        _ if slot.kind == Kind::Word => literal.print(isa, B32, out),
        F16 if !instruction.is_parsed => literal.print_bits(isa, B32, out),
        F64 if literal.wrap == Wrap::None && literal.value >> 32 == 0 => {
            Constant { wrap: Wrap::Lit64, ..literal }.print_bits(isa, F64, out);
        }
        kind => literal.print_bits(isa, kind, out),
    }
}

pub fn parse_literal(assembly: &mut Assembly, slot: &'static Slot) -> Parse<()> {
    let (isa, kind, unsuited) =
        (assembly.isa(), slot.value_type, Fail::unsuited(assembly.column(), slot));
    let written = read(assembly.cursor, false)?;
    let constant = match written {
        (Number::Integer(value), wrap @ (Wrap::None | Wrap::Lit))
            if kind == F64 && fits(value, 32) =>
        {
            Constant { value: (value as u64) << 32, wrap }
        }
        (Number::Float(float), wrap) if kind == F64 => Constant { value: float.to_bits(), wrap },
        _ => convert(isa, kind, written, Signs::default()).ok_or(unsuited)?,
    };
    let literal = if kind == F64 { (constant.value, 8) } else { (constant.value & 0xffff_ffff, 4) };
    assembly.instruction.constant_wrap = constant.wrap;
    assembly.use_literal(slot, constant, literal);
    Ok(())
}
