//! Numbers that lie within the word: offsets, counts, branch targets and small sets of flags.

use super::{Kind, answers_to};
use crate::cursor::{Cursor, Fail, Parse};
use crate::instruction::Instruction;
use crate::parse::Assembly;
use crate::register::print_small;
use crate::statement::{Evaluated, Fixup, FixupKind};
use crate::table::{Slot, flag, model};
use gcnkit_output::Text;

/// A scalar load with neither register nor displacement reads as one with the register `null`.
pub fn decode_displacement(instruction: &Instruction, slot: &Slot) -> Option<()> {
    let prefers_null = instruction.isa.within(model::GFX1010, model::GFX1150);
    (!prefers_null || slot.field.get(instruction.word) != 0).then_some(())
}

pub fn print_signed_hex(value: i64, out: &mut Vec<u8>) {
    out.text(if value < 0 { "-0x" } else { "0x" }).hex(value.unsigned_abs(), 1);
}

impl Instruction {
    /// The number in a slot, with its sign if it has one.
    pub(crate) fn number(&self, slot: &Slot) -> i64 {
        match slot.is(flag::SIGNED) {
            true => slot.field.get_signed(self.word),
            false => slot.field.get(self.word) as i64,
        }
    }
}

pub fn print(instruction: &Instruction, slot: &Slot, out: &mut Vec<u8>) {
    let value = instruction.number(slot);
    let written = if instruction.is_parsed { instruction.literal.value as i64 } else { value };
    match slot.kind {
        Kind::Small if (0..=64).contains(&written) => print_small(written as u16, out),
        Kind::Small if (-16..0).contains(&written) => _ = out.decimal(written),
        Kind::Small => _ = out.text("0x").hex(u64::from(written as u32), 1),
        Kind::Branch => _ = out.decimal(written),
        Kind::Optional if value == 0 => _ = out.pop(),
        Kind::Optional => _ = out.decimal(value),
        _ => print_signed_hex(value, out),
    }
}

/// A number for the field of a slot. If `either`, it may be written signed or unsigned.
#[inline]
pub fn read(cursor: &mut Cursor, slot: &Slot, either: bool) -> Parse<i64> {
    let most = slot.field.max() as i64;
    let range = match slot.is(flag::SIGNED) {
        true => -most / 2 - 1..=most / 2,
        false if either => -most / 2 - 1..=most,
        false => 0..=most,
    };
    cursor.integer_in(range, "this value is out of range for its field")
}

pub fn parse(assembly: &mut Assembly, slot: &'static Slot) -> Parse<()> {
    let (form, cursor) = (assembly.form, &mut *assembly.cursor);
    let is_omitted = |cursor: &Cursor| {
        cursor.at_end() || form.shape().modifiers().any(|slot| answers_to(slot, cursor.peek_name()))
    };
    let start = cursor.column();
    let value = match slot.kind {
        Kind::Optional | Kind::Displacement if is_omitted(cursor) => 0,
        Kind::Optional | Kind::Displacement => read(cursor, slot, false)?,
        Kind::Branch => match cursor.expression(false)? {
            Evaluated::Constant(value) if super::constant::fits(value, 16) => value,
            Evaluated::Constant(_) => {
                return Err(Fail::new(start, "expected a 16-bit signed jump offset"));
            }
            Evaluated::Deferred(expression) if cursor.is_one_name_since(start) => {
                assembly.fixup = Some(Fixup { offset: 0, kind: FixupKind::Branch, expression });
                0
            }
            _ => return Err(Fail::new(start, "expected an absolute expression or a label")),
        },
        _ => read(cursor, slot, !slot.is(flag::UNSIGNED))?,
    };
    if matches!(slot.kind, Kind::Small | Kind::Branch) {
        assembly.instruction.literal.value = value as u64;
    }
    assembly.put(slot.field, value as u64);
    Ok(())
}

/// The symbols that LLVM defines for `s_version`: codes, then flags.
pub const VERSIONS: [(&str, u64); 7] = [
    ("UC_VERSION_GFX7", 0),
    ("UC_VERSION_GFX10", 4),
    ("UC_VERSION_GFX11", 6),
    ("UC_VERSION_GFX12", 9),
    ("UC_VERSION_W64_BIT", 0x2000),
    ("UC_VERSION_W32_BIT", 0x4000),
    ("UC_VERSION_MDP_BIT", 0x8000),
];

pub fn print_version(instruction: &Instruction, value: u64, out: &mut Vec<u8>) {
    if instruction.is_parsed || value & 0x1f00 != 0 {
        return print_signed_hex(value as i64, out);
    }
    let (codes, flags) = VERSIONS.split_at(4);
    let flags = flags.iter().filter(|flag| value & flag.1 != 0);
    out.extend(flags.clone().skip(1).map(|_| b'('));
    match codes.iter().find(|code| code.1 == value & 0xff) {
        Some(code) => out.text(code.0),
        None => out.decimal(value & 0xff),
    };
    for (index, flag) in flags.enumerate() {
        out.text(if index == 0 { "|" } else { ")|" }).text(flag.0);
    }
}

pub fn parse_version(cursor: &mut Cursor) -> Parse<u64> {
    let start = cursor.column();
    version_terms(cursor).filter(|_| cursor.at_end()).map(Ok).unwrap_or_else(|| {
        cursor.seek(start);
        Ok(cursor.integer_in(-0x8000..=0xffff, "expected a 16-bit value")? as u64)
    })
}

/// Names and numbers joined by `|`, among which parentheses change nothing.
fn version_terms(cursor: &mut Cursor) -> Option<u64> {
    let (mut value, mut depth) = (0, 0_usize);
    loop {
        while cursor.eat(b'(') {
            depth += 1;
        }
        let name = cursor.name();
        let number =
            || std::str::from_utf8(name).ok()?.parse::<u8>().ok().filter(|_| name[0] != b'0');
        let known = VERSIONS.iter().find(|known| known.0.as_bytes() == name);
        value |= known.map(|known| known.1).or_else(|| number().map(u64::from))?;
        while depth > 0 && cursor.eat(b')') {
            depth -= 1;
        }
        if !cursor.eat(b'|') {
            return (depth == 0).then_some(value);
        }
    }
}

const INDEX_MODES: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];

pub fn print_index_mode(value: u64, out: &mut Vec<u8>) {
    if value > 15 {
        return print_signed_hex(value as i64, out);
    }
    out.text("gpr_idx(");
    for (place, bit) in (0..4).filter(|bit| value >> bit & 1 == 1).enumerate() {
        out.text(if place == 0 { "" } else { "," }).text(INDEX_MODES[bit]);
    }
    out.push(b')');
}

pub fn parse_index_mode(cursor: &mut Cursor) -> Parse<u64> {
    if !cursor.eat_call("gpr_idx") {
        return cursor.up_to(15, "only 4-bit values are legal");
    }
    let mut value = 0;
    while !cursor.eat(b')') {
        if value != 0 {
            cursor.expect(b',', "expected a comma or a closing parenthesis")?;
        }
        let fail = cursor.fail("expected SRC0, SRC1, SRC2 or DST, once each");
        value |=
            1 << cursor.choice(&INDEX_MODES).filter(|bit| value >> bit & 1 == 0).ok_or(fail)?;
    }
    Ok(value)
}
