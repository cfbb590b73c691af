//! The operands of `s_waitcnt`, `s_wait_alu` and `s_delay_alu`.

use super::immediate::print_signed_hex;
use crate::cursor::{Cursor, Fail, Parse};
use crate::field::Field;
use crate::isa::Isa;
use crate::table::model::*;
use gcnkit_output::Text;

type Counter = (&'static str, Field);

const fn run(low: u8, width: u8) -> Field {
    Field([(low, width), (0, 0), (0, 0), (0, 0)])
}

/// The counters of `s_waitcnt`: vector memory, exports, and the rest.
fn counters(isa: Isa) -> &'static [Counter; 3] {
    const SPLIT: Field = Field([(0, 4), (14, 2), (0, 0), (0, 0)]);
    match isa.model {
        GFX1100.. => {
            &const { [("vmcnt", run(10, 6)), ("expcnt", run(0, 3)), ("lgkmcnt", run(4, 6))] }
        }
        GFX1010.. => &const { [("vmcnt", SPLIT), ("expcnt", run(4, 3)), ("lgkmcnt", run(8, 6))] },
        GFX900.. => &const { [("vmcnt", SPLIT), ("expcnt", run(4, 3)), ("lgkmcnt", run(8, 4))] },
        _ => &const { [("vmcnt", run(0, 4)), ("expcnt", run(4, 3)), ("lgkmcnt", run(8, 4))] },
    }
}

fn dependencies(isa: Isa) -> &'static [Counter] {
    static ALL: [Counter; 7] = [
        ("depctr_hold_cnt", run(7, 1)),
        ("depctr_sa_sdst", run(0, 1)),
        ("depctr_va_vdst", run(12, 4)),
        ("depctr_va_sdst", run(9, 3)),
        ("depctr_va_ssrc", run(8, 1)),
        ("depctr_va_vcc", run(1, 1)),
        ("depctr_vm_vsrc", run(2, 3)),
    ];
    &ALL[usize::from(!isa.since(GFX1030))..]
}

/// What `s_waitcnt` waits for on each counter, in the order vmcnt, expcnt, lgkmcnt.
pub fn waits(isa: Isa, value: u64) -> [Option<u64>; 3] {
    counters(isa)
        .map(|(_, field)| Some(field.get(value.into())).filter(|&count| count != field.max()))
}

/// The value that waits for nothing.
fn no_wait(counters: &[Counter]) -> u64 {
    counters.iter().fold(0, |value, counter| value | counter.1.mask() as u64)
}

/// Prints the counters that are waited for; if none is, all.
fn print_list(counters: &[Counter], value: u64, out: &mut Vec<u8>) {
    let waits_for_none = !value & no_wait(counters) == 0;
    for (name, field) in counters {
        let count = field.get(value.into());
        if waits_for_none || count != field.max() {
            out.text(name).text("(").decimal(count as u8).text(") ");
        }
    }
    out.pop();
}

pub fn print_counters(isa: Isa, value: u64, out: &mut Vec<u8>) {
    print_list(counters(isa), value, out);
}

pub fn print_dependencies(isa: Isa, value: u64, out: &mut Vec<u8>) {
    match value & !no_wait(dependencies(isa)) {
        0 => print_list(dependencies(isa), value, out),
        _ => print_signed_hex(value as i64, out),
    }
}

fn at_call(cursor: &Cursor) -> bool {
    let name = cursor.peek_name();
    !name.is_empty() && cursor.peek_after(name.len()) == b'('
}

fn parse_number(cursor: &mut Cursor) -> Parse<u64> {
    Ok(cursor.integer_in(-0x8000..=0xffff, "expected a 16-bit value")? as u64)
}

/// `a(1) & b(2)`. Those of `s_waitcnt` may repeat, and may saturate as in `vmcnt_sat(99)`.
fn parse_list(counters: &[Counter], is_lenient: bool, cursor: &mut Cursor) -> Parse<u64> {
    if !at_call(cursor) {
        return parse_number(cursor);
    }
    let (mut value, mut seen) = (no_wait(counters), 0);
    loop {
        let (column, name) = (cursor.column(), cursor.name());
        let stem = name.strip_suffix(b"_sat").filter(|_| is_lenient);
        let known = counters.iter().find(|counter| counter.0.as_bytes() == stem.unwrap_or(name));
        let field = known.ok_or(Fail::new(column, "expected the name of a counter of this GPU"))?.1;
        let mask = field.mask() as u64;
        if seen & mask != 0 && !is_lenient {
            return Err(Fail::new(column, "duplicate counter name"));
        }
        cursor.expect(b'(', "expected a left parenthesis")?;
        let count = match stem {
            Some(_) => (cursor.integer()? as u64).min(field.max()),
            None => cursor.up_to(field.max(), "too large a value for this counter")?,
        };
        cursor.close()?;
        (value, seen) = (value & !mask | field.place(count) as u64, seen | mask);
        if !(cursor.eat(b'&') || cursor.eat(b',')) && cursor.at_end() {
            return Ok(value);
        }
    }
}

pub fn parse_counters(isa: Isa, cursor: &mut Cursor) -> Parse<u64> {
    parse_list(counters(isa), true, cursor)
}

pub fn parse_dependencies(isa: Isa, cursor: &mut Cursor) -> Parse<u64> {
    parse_list(dependencies(isa), false, cursor)
}

const CAUSES: [&str; 12] = [
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];
const SKIPS: [&str; 6] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];
const DELAYS: [(&str, Field, &[&str]); 3] = [
    ("instid0", run(0, 4), &CAUSES),
    ("instskip", run(4, 3), &SKIPS),
    ("instid1", run(7, 4), &CAUSES),
];

pub fn print_delay(value: u64, out: &mut Vec<u8>) {
    let mut separator = "";
    for (name, field, values) in &DELAYS {
        let part = field.get(value.into()) as usize;
        if part != 0 {
            out.text(separator).text(name).text("(");
            match values.get(part) {
                Some(value) => out.text(value),
                None => out
                    .text("/* invalid ")
                    .text(name.trim_end_matches(['0', '1']))
                    .text(" value */"),
            };
            out.push(b')');
            separator = " | ";
        }
    }
    if separator.is_empty() {
        out.push(b'0');
    }
}

pub fn parse_delay(cursor: &mut Cursor) -> Parse<u64> {
    if !at_call(cursor) {
        return parse_number(cursor);
    }
    let mut value = 0;
    loop {
        let fail = cursor.fail("expected instid0, instskip or instid1");
        let (_, field, values) = DELAYS.iter().find(|part| cursor.eat_call(part.0)).ok_or(fail)?;
        let fail = cursor.fail("invalid value name");
        value |= field.place(cursor.choice(values).ok_or(fail)?) as u64;
        cursor.close()?;
        if !cursor.eat(b'|') {
            return Ok(value);
        }
    }
}
