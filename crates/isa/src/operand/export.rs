//! The operands of exports and of interpolation.

use super::Kind;
use crate::cursor::{Cursor, Fail, Parse};
use crate::instruction::Instruction;
use crate::isa::Isa;
use crate::parse::Assembly;
use crate::register::{Register, RegisterFile};
use crate::table::{Group, Slot};
use gcnkit_output::Text;

const CHANNELS: &[u8; 4] = b"xyzw";
const PARAMETERS: [&str; 3] = ["p10", "p20", "p0"];
/// A source's field holds its register and, above that, whether it is enabled.
const ENABLED: u64 = 0x100;

pub fn print_attribute(value: u64, out: &mut Vec<u8>) {
    out.text("attr").decimal(value & 63).text([b'.', CHANNELS[value as usize >> 6 & 3]]);
}

pub fn parse_attribute(cursor: &mut Cursor) -> Parse<u64> {
    let fail = cursor.fail("expected an attribute from attr0.x to attr32.w");
    let Some([digits @ .., b'.', channel]) = cursor.name().strip_prefix(b"attr") else {
        return Err(fail);
    };
    let number = std::str::from_utf8(digits).ok().and_then(|digits| digits.parse::<u64>().ok());
    let channel = CHANNELS.iter().position(|known| known == channel).ok_or(fail)?;
    Ok(number.filter(|&number| number <= 32).ok_or(fail)? | (channel as u64) << 6)
}

pub fn print_parameter(value: u64, out: &mut Vec<u8>) {
    match PARAMETERS.get(value as usize) {
        Some(name) => out.text(name),
        None => out.text("invalid_param_").decimal(value),
    };
}

pub fn parse_parameter(cursor: &mut Cursor) -> Parse<u64> {
    cursor.choice(&PARAMETERS).ok_or(cursor.fail("expected p0, p10 or p20"))
}

pub fn print_target(isa: Isa, value: u64, out: &mut Vec<u8>) {
    match Group::ExportTarget.name(isa, value) {
        Some(name) => out.text(name),
        None => out.text("invalid_target_").decimal(value),
    };
}

pub fn parse_target(isa: Isa, cursor: &mut Cursor) -> Parse<u64> {
    let fail = cursor.fail("expected an export target of this GPU");
    Group::ExportTarget.value(isa, cursor.name()).ok_or(fail)
}

fn source_slot(instruction: &Instruction, index: u8) -> Option<&'static Slot> {
    instruction.form.shape().operands().find(|slot| slot.kind == Kind::ExportSource(index))
}

fn is_compressed(instruction: &Instruction) -> bool {
    instruction.form.shape().value("compr", instruction.word) != 0
}

/// The register of an enabled source. A compressed export has two sources in each.
pub fn source(instruction: &Instruction, index: u8) -> Option<Register> {
    let value = |index| Some(source_slot(instruction, index)?.field.get(instruction.word));
    let holder = if is_compressed(instruction) { index / 2 } else { index };
    (value(index)? & ENABLED != 0).then_some(Register::vector(value(holder)? as u16 & 0xff, 1))
}

pub fn print_source(instruction: &Instruction, index: u8, out: &mut Vec<u8>) {
    match source(instruction, index) {
        Some(register) => register.print(out),
        None => _ = out.text("off"),
    }
}

pub fn parse_source(assembly: &mut Assembly, slot: &'static Slot) -> Parse<()> {
    if assembly.cursor.eat_name("off") {
        return Ok(());
    }
    let (isa, column) = (assembly.isa(), assembly.column());
    let written = assembly.cursor.register(isa)?.filter(|written| written.half.is_none());
    let register =
        written.map(|w| w.register).filter(|r| r.file == RegisterFile::Vector && r.count == 1);
    let register = register.ok_or(Fail::new(column, "expected a VGPR or off"))?;
    assembly.note(register);
    assembly.put(slot.field, ENABLED | u64::from(register.index));
    Ok(())
}

/// Moves the sources of a compressed export, of which the first and third count, to their places.
pub fn compress(assembly: &mut Assembly) {
    let slots = [0, 1, 2, 3].map(|index| source_slot(&assembly.instruction, index));
    let [Some(first), Some(second), Some(third), Some(fourth)] = slots else { return };
    let [low, high] = [first, third].map(|slot| slot.field.get(assembly.instruction.word));
    assembly.put(second.field, low & ENABLED | high & !ENABLED);
    assembly.put(third.field, high & ENABLED);
    assembly.put(fourth.field, high & ENABLED);
}
