//! The format of a typed buffer: a data format and a number format, which gfx10 made into one.

use crate::cursor::{Cursor, Fail, Parse};
use crate::isa::Isa;
use crate::parse::Assembly;
use crate::table::{Group, Slot, model};
use gcnkit_output::Text;

const DATA_PREFIX: &str = "BUF_DATA_FORMAT_";
const NUMBER_PREFIX: &str = "BUF_NUM_FORMAT_";
const DATA: [&str; 16] = [
    "INVALID",
    "8",
    "16",
    "8_8",
    "32",
    "16_16",
    "10_11_11",
    "11_11_10",
    "10_10_10_2",
    "2_10_10_10",
    "8_8_8_8",
    "32_32",
    "16_16_16_16",
    "32_32_32",
    "32_32_32_32",
    "RESERVED_15",
];
const NUMBER: [&str; 8] =
    ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT"];
const DEFAULT_DATA: usize = 1;
const DUPLICATE: &str = "duplicate format";

pub fn print(isa: Isa, value: u64, out: &mut Vec<u8>) {
    out.text("format:");
    if isa.since(model::GFX1010) {
        match Group::BufferFormat.name(isa, value) {
            Some(name) => out.text("[").text(name).text("]"),
            None => out.decimal(value),
        };
        return;
    }
    let (data, number) = (value as usize & 15, value as usize >> 4 & 7);
    out.push(b'[');
    if data != DEFAULT_DATA {
        out.text(DATA_PREFIX).text(DATA[data]).text(if number == 0 { "" } else { "," });
    }
    if number != 0 {
        out.text(NUMBER_PREFIX).text(NUMBER[number]);
    }
    out.push(b']');
}

/// What follows `format:`.
pub fn parse(assembly: &mut Assembly, slot: &Slot) -> Parse<u64> {
    let (isa, cursor) = (assembly.isa(), &mut *assembly.cursor);
    if assembly.written & slot.field.mask() != 0 {
        return Err(cursor.fail(DUPLICATE));
    } else if !cursor.eat(b'[') {
        return cursor.up_to(127, "out of range format");
    }
    let value = match Group::BufferFormat.value(isa, cursor.peek_name()) {
        Some(value) => {
            cursor.name();
            value
        }
        None => parse_pair(isa, cursor)?,
    };
    cursor.expect(b']', "expected a closing square bracket")?;
    Ok(value)
}

/// A data format, a number format, or both in either order.
fn parse_pair(isa: Isa, cursor: &mut Cursor) -> Parse<u64> {
    let unsupported = cursor.fail("unsupported format");
    let (mut data, mut number) = (None, None);
    loop {
        let (column, name) = (cursor.column(), cursor.name());
        let find = |prefix: &str, names: &[&str]| {
            let rest = name.strip_prefix(prefix.as_bytes())?;
            names.iter().position(|known| known.as_bytes() == rest)
        };
        let earlier = match (find(DATA_PREFIX, &DATA), find(NUMBER_PREFIX, &NUMBER)) {
            (Some(found), _) => data.replace(found),
            (_, Some(found)) => number.replace(found),
            _ => return Err(Fail { column, ..unsupported }),
        };
        if earlier.is_some() {
            return Err(Fail::new(column, DUPLICATE));
        } else if !cursor.eat(b',') {
            break;
        }
    }
    let (data, number) = (data.unwrap_or(DEFAULT_DATA), number.unwrap_or(0));
    if !isa.since(model::GFX1010) {
        return Ok((data | number << 4) as u64);
    }
    let name =
        format!("BUF_FMT_{}_{}", DATA[data], NUMBER[number]).replace("INVALID_UNORM", "INVALID");
    Group::BufferFormat.value(isa, name.as_bytes()).ok_or(unsupported)
}

/// The older syntax, before the scalar offset: `dfmt:4, nfmt:7,` or from gfx10 `format:22,`.
pub fn parse_leading(assembly: &mut Assembly) -> Parse<()> {
    let Some(slot) = assembly.form.shape().slot("format") else { return Ok(()) };
    let parts: &[(&str, u64, u32)] = match assembly.isa().since(model::GFX1010) {
        true => &[("format", 127, 0)],
        false => &[("dfmt", 15, 0), ("nfmt", 7, 4)],
    };
    let (mut value, mut seen) = (DEFAULT_DATA as u64, 0);
    while let Some(&(name, most, shift)) =
        parts.iter().find(|p| p.0.as_bytes() == assembly.cursor.peek_name())
    {
        let cursor = &mut *assembly.cursor;
        if seen & most << shift != 0 {
            return Err(cursor.fail(DUPLICATE));
        }
        cursor.advance(name.len());
        cursor.expect(b':', "expected a colon")?;
        value = value & !(most << shift) | cursor.up_to(most, "out of range format")? << shift;
        seen |= most << shift;
        cursor.eat(b',');
        assembly.put(slot.field, value);
    }
    Ok(())
}
