//! The temporal hints of gfx12: `th:TH_LOAD_NT`.

use crate::cursor::{Fail, Parse};
use crate::instruction::Instruction;
use crate::parse::Assembly;
use crate::table::Slot;
use gcnkit_output::Text;

/// What an instruction does with memory, which decides what its hints mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Load,
    Store,
    Atomic,
}

const TRANSFERS: [(&str, [&str; 8]); 3] = [
    ("TH_LOAD_", ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""]),
    ("TH_STORE_", ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"]),
    ("TH_ATOMIC_", ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""]),
];
/// At system scope this hint of a load or store means, and is called, bypass.
const BYPASS: u64 = 3;
const CASCADE: u64 = 4;
const DEVICE: u64 = 2;
const SYSTEM: u64 = 3;

fn scope(instruction: &Instruction) -> u64 {
    instruction.form.shape().value("scope", instruction.word)
}

pub fn print(instruction: &Instruction, transfer: Transfer, value: u64, out: &mut Vec<u8>) {
    let (prefix, names) = &TRANSFERS[transfer as usize];
    let name = |value: u64| names[value as usize % names.len()];
    out.text("th:");
    match transfer {
        Transfer::Atomic if value < CASCADE => out.text(prefix).text(name(value)),
        Transfer::Atomic if scope(instruction) >= DEVICE => out.text(prefix).text(name(value & !1)),
        Transfer::Atomic => out.text(prefix).text("0x").hex(value, 1),
        _ if value == BYPASS && scope(instruction) == SYSTEM => out.text(prefix).text("BYPASS"),
        _ if name(value).is_empty() => out.text("0x").hex(value, 1),
        _ => out.text(prefix).text(name(value)),
    };
}

pub fn parse(assembly: &mut Assembly, slot: &Slot, transfer: Transfer) -> Parse<u64> {
    let (column, name) = (assembly.cursor.column(), assembly.cursor.name());
    let fail = |message| Fail::new(column, message);
    if name == b"TH_DEFAULT" {
        return Ok(0);
    }
    let kinds = TRANSFERS.iter().enumerate();
    let mut kinds =
        kinds.filter_map(|(kind, row)| Some((kind, name.strip_prefix(row.0.as_bytes())?)));
    let (kind, rest) = kinds.next().ok_or(fail("invalid th value"))?;
    let is_atomic = kind == Transfer::Atomic as usize;
    let value = match rest {
        b"BYPASS" if !is_atomic => Some(BYPASS),
        b"RT_RETURN" if is_atomic => Some(1),
        b"" => None,
        _ => {
            TRANSFERS[kind].1.iter().position(|known| known.as_bytes() == rest).map(|at| at as u64)
        }
    };
    let value = value.ok_or(fail("invalid th value"))?;
    if value != 0 && kind != transfer as usize || value > slot.field.max() {
        return Err(fail("this th value is not for this kind of instruction"));
    }
    if value == BYPASS && !is_atomic {
        assembly.bypasses = Some((column, rest == b"BYPASS"));
    }
    Ok(value)
}

/// A hint is called bypass at system scope, and only there.
pub fn check_bypass(instruction: &Instruction, (column, is_named): (usize, bool)) -> Parse<()> {
    let is_valid = is_named == (scope(instruction) == SYSTEM);
    is_valid.then_some(()).ok_or(Fail::new(column, "scope and th combination is not valid"))
}
