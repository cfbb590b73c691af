//! Data-parallel primitives: which lane each lane reads.

use super::modifier::{parse_list, print_list};
use crate::cursor::{Cursor, Fail, Parse};
use crate::isa::Isa;
use crate::table::model::*;
use crate::table::{Slot, flag};
use gcnkit_output::Text;

/// A pattern: its name, its first code, the least and greatest number after the name (none if the
/// least is the greater), and the first and last model that has it.
type Control = (&'static str, u64, (u64, u64), (u8, u8));

const NO_NUMBER: (u64, u64) = (1, 0);
const ALL: (u8, u8) = (GFX803, GFX1251);
const BEFORE_GFX10: (u8, u8) = (GFX803, GFX950);
/// The one pattern that 64-bit operands allow.
const BROADCAST: u64 = 0x150;

const CONTROLS: [Control; 14] = [
    ("row_shl", 0x101, (1, 15), ALL),
    ("row_shr", 0x111, (1, 15), ALL),
    ("row_ror", 0x121, (1, 15), ALL),
    ("wave_shl", 0x130, (1, 1), BEFORE_GFX10),
    ("wave_rol", 0x134, (1, 1), BEFORE_GFX10),
    ("wave_shr", 0x138, (1, 1), BEFORE_GFX10),
    ("wave_ror", 0x13c, (1, 1), BEFORE_GFX10),
    ("row_mirror", 0x140, NO_NUMBER, ALL),
    ("row_half_mirror", 0x141, NO_NUMBER, ALL),
    ("row_bcast", 0x142, (15, 15), BEFORE_GFX10),
    ("row_bcast", 0x143, (31, 31), BEFORE_GFX10),
    ("row_newbcast", BROADCAST, (0, 15), (GFX90A, GFX950)),
    ("row_share", BROADCAST, (0, 15), (GFX1010, GFX1251)),
    ("row_xmask", 0x160, (0, 15), (GFX1010, GFX1251)),
];

fn controls(isa: Isa, slot: &Slot) -> impl Iterator<Item = &'static Control> + Clone {
    let allows_all = !slot.is(flag::BROADCAST);
    CONTROLS
        .iter()
        .filter(move |row| isa.within(row.3.0, row.3.1) && (allows_all || row.1 == BROADCAST))
}

pub fn is_control(name: &[u8]) -> bool {
    name == b"quad_perm" || CONTROLS.iter().any(|row| row.0.as_bytes() == name)
}

pub fn print_control(isa: Isa, slot: &Slot, value: u64, out: &mut Vec<u8>) {
    if value < 0x100 && !slot.is(flag::BROADCAST) {
        out.text("quad_perm:");
        return print_list(value, 4, 2, out);
    }
    let holds = |row: &&Control| (row.1..=row.1 + row.2.1.saturating_sub(row.2.0)).contains(&value);
    match controls(isa, slot).find(holds) {
        Some((name, _, NO_NUMBER, _)) => out.text(name),
        Some((name, first, (least, _), _)) => {
            out.text(name).text(":").decimal(least + value - first)
        }
        None => out.text("/* Invalid dpp_ctrl value */"),
    };
}

pub fn parse_control(
    isa: Isa,
    slot: &Slot,
    (column, name): (usize, &[u8]),
    cursor: &mut Cursor,
) -> Parse<u64> {
    if name == b"quad_perm" && !slot.is(flag::BROADCAST) {
        cursor.expect(b':', "expected a colon")?;
        return parse_list(cursor, 4..=4, 2);
    }
    let mut rows = controls(isa, slot).filter(|row| row.0.as_bytes() == name);
    let unsupported =
        Fail::new(column + 1, "this instruction doesn't have this DPP pattern on this GPU");
    if let (_, code, NO_NUMBER, _) = *rows.clone().next().ok_or(unsupported)? {
        return Ok(code);
    }
    cursor.expect(b':', "expected a colon")?;
    let (fail, number) =
        (cursor.fail("invalid value for this DPP pattern"), cursor.integer()? as u64);
    let (_, first, (least, _), _) =
        rows.find(|row| (row.2.0..=row.2.1).contains(&number)).ok_or(fail)?;
    Ok(first + number - least)
}

pub fn print_lanes(value: u64, out: &mut Vec<u8>) {
    out.text("dpp8:");
    print_list(value, 8, 3, out);
}

pub fn parse_lanes(cursor: &mut Cursor) -> Parse<u64> {
    parse_list(cursor, 8..=8, 3)
}
