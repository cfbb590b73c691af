//! The kinds of operand and modifier. Each prints and parses in one of the modules here.

pub mod constant;
mod counters;
mod dpp;
pub mod export;
mod format;
pub mod image;
pub mod immediate;
mod message;
pub mod modifier;
pub mod policy;
pub mod source;
mod swizzle;

pub use counters::waits;

use crate::cursor::{Fail, Parse};
use crate::instruction::{Instruction, Symbol};
use crate::parse::Assembly;
use crate::register::Register;
use crate::table::Slot;
use gcnkit_output::Text;

/// What a slot holds. `tables/formats.txt` names these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Registers or a constant, by operand code.
    Register,
    /// `vcc`, which the encoding implies.
    Vcc,
    /// The word `off`.
    Off,
    /// A literal that the instruction always has, as a source or as a plain number.
    Literal,
    Word,
    Branch,
    Hex,
    /// A number printed in decimal if it could be an inline constant.
    Small,
    /// A number printed only if not zero.
    Optional,
    Displacement,
    Version,
    IndexMode,
    Counters,
    Dependencies,
    Delay,
    Hwreg,
    Message,
    Attribute,
    Parameter,
    ExportTarget,
    ExportSource(u8),
    ImageData,
    ImageAddress,
    RayAddress,

    // Modifiers.
    Flag,
    Number,
    HexNumber,
    /// The truth table of a bitwise operation.
    Table,
    /// A bit for each operand: `op_sel:[0,1]`.
    Array,
    Named(modifier::Choices),
    Omod,
    DppControl,
    Dpp8,
    Dpp8Inactive,
    BoundControl,
    Swizzle,
    BufferFormat,
    Dimension,
    Hint(policy::Transfer),
}

/// Checks an operand of a word, and notes what it needs beyond the word.
#[inline(always)]
pub fn decode(instruction: &mut Instruction, slot: &Slot) -> Option<()> {
    match slot.kind {
        Kind::Register => source::decode(instruction, slot),
        Kind::Literal | Kind::Word => constant::decode_literal(instruction, slot),
        Kind::Displacement => immediate::decode_displacement(instruction, slot),
        Kind::ImageAddress => image::decode(instruction, slot),
        Kind::RayAddress => image::decode_ray(instruction, slot),
        _ => Some(()),
    }
}

pub fn decode_modifier(instruction: &Instruction, slot: &Slot) -> Option<()> {
    let value = slot.field.get(instruction.word);
    let is_valid = match slot.kind {
        Kind::Dpp8Inactive => matches!(value, 1 | 2),
        Kind::Named(modifier::Choices::Select) => value != 7,
        _ => true,
    };
    is_valid.then_some(())
}

/// Encodes an operand again in `canonical`, and returns the literal that it then needs.
pub fn canonicalize(
    instruction: &Instruction,
    slot: &Slot,
    canonical: &mut Instruction,
) -> Option<(u64, u8)> {
    match slot.kind {
        Kind::Register => return source::canonicalize(instruction, slot, &mut canonical.word),
        Kind::Literal | Kind::Word => {
            return Some((instruction.literal.value, instruction.literal_size));
        }
        Kind::ImageAddress | Kind::RayAddress => image::canonicalize(canonical, slot),
        _ => {}
    }
    None
}

#[inline(always)]
pub fn print(instruction: &Instruction, slot: &Slot, out: &mut Vec<u8>, symbol: &mut Symbol) {
    match slot.kind {
        Kind::Register => source::print(instruction, slot, out, symbol),
        _ => print_other(instruction, slot, out, symbol),
    }
}

fn print_other(instruction: &Instruction, slot: &Slot, out: &mut Vec<u8>, symbol: &mut Symbol) {
    let (isa, value) = (instruction.isa, slot.field.get(instruction.word));
    match (slot.kind, symbol) {
        (Kind::Branch | Kind::Literal | Kind::Word, Some(symbol)) => symbol(out),
        (Kind::Vcc, _) => {
            Register::special(Register::VCC, instruction.mask_dwords(slot)).print(out)
        }
        (Kind::Off, _) => _ = out.text("off"),
        (Kind::Literal | Kind::Word, _) => constant::print_literal(instruction, slot, out),
        (Kind::Version, _) => immediate::print_version(instruction, value, out),
        (Kind::IndexMode, _) => immediate::print_index_mode(value, out),
        (Kind::Counters, _) => counters::print_counters(isa, value, out),
        (Kind::Dependencies, _) => counters::print_dependencies(isa, value, out),
        (Kind::Delay, _) => counters::print_delay(value, out),
        (Kind::Hwreg, _) => message::print_hwreg(isa, value, out),
        (Kind::Message, _) => message::print_message(isa, value, out),
        (Kind::Attribute, _) => export::print_attribute(value, out),
        (Kind::Parameter, _) => export::print_parameter(value, out),
        (Kind::ExportTarget, _) => export::print_target(isa, value, out),
        (Kind::ExportSource(index), _) => export::print_source(instruction, index, out),
        (Kind::ImageData | Kind::ImageAddress | Kind::RayAddress, _) => {
            image::print(instruction, slot, out)
        }
        _ => immediate::print(instruction, slot, out),
    }
}

#[inline(always)]
pub fn parse(assembly: &mut Assembly, slot: &'static Slot) -> Parse<()> {
    match slot.kind {
        Kind::Register => {
            if slot.is(crate::table::flag::AFTER_FORMAT) {
                format::parse_leading(assembly)?;
            }
            source::parse(assembly, slot)
        }
        _ => parse_other(assembly, slot),
    }
}

fn parse_other(assembly: &mut Assembly, slot: &'static Slot) -> Parse<()> {
    let (isa, unsuited) = (assembly.isa(), Fail::unsuited(assembly.column(), slot));
    let cursor = &mut *assembly.cursor;
    let value = match slot.kind {
        _ if cursor.at_end() && !matches!(slot.kind, Kind::Optional | Kind::Displacement) => {
            return Err(unsuited);
        }
        Kind::Vcc => return source::parse_vcc(assembly, slot),
        Kind::Off => return cursor.eat_name("off").then_some(()).ok_or(unsuited),
        Kind::ExportSource(_) => return export::parse_source(assembly, slot),
        Kind::ImageData | Kind::ImageAddress | Kind::RayAddress => {
            return image::parse(assembly, slot);
        }
        Kind::ExportTarget => export::parse_target(isa, cursor)?,
        // Within an operand such a name may be a symbol, but not as the whole of one.
        _ if cursor.at_register() => return Err(unsuited),
        Kind::Literal | Kind::Word => return constant::parse_literal(assembly, slot),
        Kind::Version => immediate::parse_version(cursor)?,
        Kind::IndexMode => immediate::parse_index_mode(cursor)?,
        Kind::Counters => counters::parse_counters(isa, cursor)?,
        Kind::Dependencies => counters::parse_dependencies(isa, cursor)?,
        Kind::Delay => counters::parse_delay(cursor)?,
        Kind::Hwreg => message::parse_hwreg(isa, cursor)?,
        Kind::Message => message::parse_message(isa, slot, cursor)?,
        Kind::Attribute => export::parse_attribute(cursor)?,
        Kind::Parameter => export::parse_parameter(cursor)?,
        _ => return immediate::parse(assembly, slot),
    };
    assembly.put(slot.field, value);
    Ok(())
}

/// Prints a modifier with the space before it, or nothing.
#[inline]
pub fn print_modifier(instruction: &Instruction, slot: &Slot, out: &mut Vec<u8>) {
    let Some(value) = modifier::shown(instruction, slot) else { return };
    let isa = instruction.isa;
    out.push(b' ');
    match slot.kind {
        Kind::DppControl => dpp::print_control(isa, slot, value, out),
        Kind::Dpp8 => dpp::print_lanes(value, out),
        Kind::Swizzle => swizzle::print(isa, value, out),
        Kind::BufferFormat => format::print(isa, value, out),
        Kind::Dimension => image::print_dimension(value, out),
        Kind::Hint(transfer) => policy::print(instruction, transfer, value, out),
        _ => modifier::print(instruction, slot, value, out),
    }
}

/// Whether a modifier that starts with `name` is this slot's.
#[inline]
pub fn answers_to(slot: &Slot, name: &[u8]) -> bool {
    let own = slot.name.bytes();
    match slot.kind {
        Kind::Flag => name == own || name.strip_prefix(b"no") == Some(own),
        Kind::Omod => name == b"mul" || name == b"div",
        Kind::DppControl => dpp::is_control(name),
        Kind::Number if own == b"offset" => name == own || name == b"inst_offset",
        _ => name == own,
    }
}

pub fn parse_modifier(assembly: &mut Assembly, slot: &'static Slot) -> Parse<()> {
    let (isa, cursor) = (assembly.isa(), &mut *assembly.cursor);
    let (column, name) = (cursor.column(), cursor.name());
    if !matches!(slot.kind, Kind::Flag | Kind::DppControl) {
        cursor.expect(b':', "expected a colon")?;
    }
    let value = match slot.kind {
        Kind::DppControl => dpp::parse_control(isa, slot, (column, name), cursor)?,
        Kind::Dpp8 => dpp::parse_lanes(cursor)?,
        Kind::Swizzle => swizzle::parse(isa, cursor)?,
        Kind::BufferFormat => format::parse(assembly, slot)?,
        Kind::Dimension => image::parse_dimension(cursor)?,
        Kind::Hint(transfer) => policy::parse(assembly, slot, transfer)?,
        _ => modifier::parse(assembly, slot, name)?,
    };
    assembly.put(slot.field, value);
    Ok(())
}
