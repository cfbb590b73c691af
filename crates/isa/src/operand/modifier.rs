//! Modifiers that are a flag, a number, a name or a list of bits.

use super::{Kind, export, immediate};
use crate::cursor::{Cursor, Fail, Parse};
use crate::instruction::Instruction;
use crate::parse::Assembly;
use crate::table::{Slot, flag, traits};
use gcnkit_output::Text;

/// A set of names for the values of a modifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choices {
    Select,
    Unused,
    Scope,
    MatrixFormat,
    MatrixScale,
    ScaleFormat,
}

impl Choices {
    fn names(self) -> &'static [&'static str] {
        match self {
            Choices::Select => {
                &["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"]
            }
            Choices::Unused => &["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"],
            Choices::Scope => &["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"],
            Choices::MatrixFormat => &[
                "MATRIX_FMT_FP8",
                "MATRIX_FMT_BF8",
                "MATRIX_FMT_FP6",
                "MATRIX_FMT_BF6",
                "MATRIX_FMT_FP4",
            ],
            Choices::MatrixScale => &["MATRIX_SCALE_ROW0", "MATRIX_SCALE_ROW1"],
            Choices::ScaleFormat => {
                &["MATRIX_SCALE_FMT_E8", "MATRIX_SCALE_FMT_E5M3", "MATRIX_SCALE_FMT_E4M3"]
            }
        }
    }
}

const OUTPUT_SCALES: [&str; 4] = ["mul:1", "mul:2", "mul:4", "div:2"];

/// The element of `op_sel` for a third source.
const THIRD: u64 = 4;

/// The value to print for a modifier, if any.
#[inline]
pub fn shown(instruction: &Instruction, slot: &Slot) -> Option<u64> {
    let mut value = slot.field.get(instruction.word);
    if instruction.is_parsed && (slot.kind == Kind::Array || slot.is(flag::IGNORED)) {
        value = if slot.is(flag::AS_WRITTEN | flag::IGNORED) {
            instruction.literal.value
        } else {
            value | echo(instruction, slot)
        };
    }
    (value != u64::from(slot.default) || slot.is(flag::ALWAYS | flag::REQUIRED)).then_some(value)
}

/// Where the destination is the third source too, `op_sel` has the choice of its half twice.
fn echo(instruction: &Instruction, slot: &Slot) -> u64 {
    let is_tied = instruction.form.is(traits::TIED) && slot.field.place(THIRD) == 0;
    if is_tied { slot.field.get(instruction.word) >> 1 & THIRD } else { 0 }
}

pub fn print(instruction: &Instruction, slot: &Slot, value: u64, out: &mut Vec<u8>) {
    if slot.kind == Kind::Omod {
        out.text(OUTPUT_SCALES[value as usize & 3]);
        return;
    }
    slot.name.print(out);
    if slot.kind != Kind::Flag {
        out.push(b':');
    }
    match slot.kind {
        Kind::Flag => {}
        Kind::HexNumber => immediate::print_signed_hex(instruction.number(slot), out),
        Kind::Table if value > 10 => immediate::print_signed_hex(value as i64, out),
        Kind::Dpp8Inactive => out.push(b'1'),
        Kind::Array => print_list(value, slot.field.width(), 1, out),
        Kind::Named(choices) => match choices.names().get(value as usize) {
            Some(name) => _ = out.text(name),
            None if choices == Choices::Unused => _ = out.text(choices.names()[0]),
            None => _ = out.decimal(value),
        },
        _ => _ = out.decimal(instruction.number(slot)),
    }
}

/// `[a,b,…]`: `count` numbers of at most three `bits` each, the lowest first.
pub fn print_list(value: u64, count: u8, bits: u8, out: &mut Vec<u8>) {
    for index in 0..count {
        let digit = b'0' + (value >> (index * bits)) as u8 % (1 << bits);
        out.text([if index == 0 { b'[' } else { b',' }, digit]);
    }
    out.push(b']');
}

/// The inverse of [`print_list`], for a list whose length is in `counts`.
pub fn parse_list(
    cursor: &mut Cursor,
    counts: std::ops::RangeInclusive<u8>,
    bits: u8,
) -> Parse<u64> {
    cursor.expect(b'[', "expected an opening square bracket")?;
    let mut value = 0;
    for index in 0..*counts.end() {
        if index >= *counts.start() && cursor.peek() == b']' {
            break;
        } else if index > 0 {
            cursor.comma()?;
        }
        value |= cursor.up_to((1 << bits) - 1, "this element is out of range")? << (index * bits);
    }
    cursor.expect(b']', "expected a closing square bracket")?;
    Ok(value)
}

fn parse_array(assembly: &mut Assembly, slot: &Slot) -> Parse<u64> {
    let (column, value) = (assembly.cursor.column(), parse_list(assembly.cursor, 1..=4, 1)?);
    if slot.is(flag::AS_WRITTEN) {
        assembly.instruction.literal.value = value;
    }
    // A half that an operand chose stays; the list may only repeat it.
    let chosen = slot.field.get(assembly.written);
    let halves = slot.field.get(assembly.instruction.word) & chosen;
    let changed = if slot.is(flag::INVERTED) { !value & slot.field.max() } else { value };
    if changed & u64::from(slot.refuses) & !echo(&assembly.instruction, slot) != 0 {
        Err(Fail::new(column, "this instruction has no such element"))
    } else if value & chosen & !halves != 0 {
        Err(Fail::new(column, "op_sel conflicts with the half that an operand names"))
    } else {
        Ok(value | halves)
    }
}

/// Reads what follows the name of a modifier and its colon.
pub fn parse(assembly: &mut Assembly, slot: &Slot, name: &[u8]) -> Parse<u64> {
    let cursor = &mut *assembly.cursor;
    let column = cursor.column();
    match slot.kind {
        Kind::Flag if name == b"compr" => {
            export::compress(assembly);
            Ok(1)
        }
        Kind::Flag => {
            let value = u64::from(name == slot.name.bytes());
            if slot.is(flag::IGNORED) {
                assembly.instruction.literal.value = value;
            }
            Ok(value)
        }
        Kind::Omod => match (name, cursor.integer()?) {
            (_, 1) => Ok(0),
            (b"mul", 2) => Ok(1),
            (b"mul", 4) => Ok(2),
            (b"div", 2) => Ok(3),
            _ => Err(Fail::new(column, "expected mul:2, mul:4 or div:2")),
        },
        // Old sources write `bound_ctrl:0` for the same thing.
        Kind::BoundControl => {
            let value = cursor.up_to(1, "invalid bound_ctrl value")?;
            Ok(if assembly.isa().since(crate::table::model::GFX1100) { value } else { 1 })
        }
        Kind::Dpp8Inactive => Ok(1 + cursor.up_to(1, "invalid fi value")?),
        Kind::Array => parse_array(assembly, slot),
        Kind::Named(choices) => match cursor.choice(choices.names()) {
            Some(value) => Ok(value),
            None => {
                cursor.up_to(choices.names().len() as u64 - 1, "invalid value for this modifier")
            }
        },
        _ => Ok(immediate::read(cursor, slot, false)? as u64),
    }
}
