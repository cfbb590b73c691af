//! The offset of `ds_swizzle_b32`, which says which lane each lane reads.

use crate::cursor::{Cursor, Fail, Parse};
use crate::isa::Isa;
use crate::table::model;
use gcnkit_output::Text;

const QUAD: u64 = 0x8000;
const ROTATE: u64 = 0xc000;
const FFT: u64 = 0xe000;
const LANES: u64 = 31;

/// A lane reads the one whose number is `(own & and | or) ^ xor`.
fn masks(and: u64, or: u64, xor: u64) -> u64 {
    and | or << 5 | xor << 10
}

pub fn print(isa: Isa, value: u64, out: &mut Vec<u8>) {
    let (and, or, xor) = (value & LANES, value >> 5 & LANES, value >> 10 & LANES);
    let has_rotation = isa.since(model::GFX900);
    if value >= QUAD + 0x100 && !(has_rotation && value >= ROTATE) {
        out.text("offset:").decimal(value);
        return;
    }
    out.text("offset:swizzle(");
    let (group, only_flips) = (LANES - and + 1, and == LANES && or == 0);
    match value {
        FFT.. => out.text("FFT,").decimal(and),
        ROTATE.. => out.text("ROTATE,").decimal(xor & 1).text(",").decimal(or),
        QUAD.. => (0..4).fold(out.text("QUAD_PERM"), |out, lane| {
            out.text(",").decimal(value >> (2 * lane) & 3)
        }),
        _ if only_flips && xor.is_power_of_two() => out.text("SWAP,").decimal(xor),
        _ if only_flips && xor > 0 && (xor + 1).is_power_of_two() => {
            out.text("REVERSE,").decimal(xor + 1)
        }
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
            out.text("BROADCAST,").decimal(group).text(",").decimal(or)
        }
        _ => {
            // What becomes of a clear bit and of a set one tells the four cases apart.
            let (clear, set) = (or ^ xor, (and | or) ^ xor);
            let letter = |bit: u32| b"0pi1"[(2 * (clear >> bit & 1) + (set >> bit & 1)) as usize];
            out.text("BITMASK_PERM,\"").text([4, 3, 2, 1, 0].map(letter)).text("\"")
        }
    };
    out.push(b')');
}

pub fn parse(isa: Isa, cursor: &mut Cursor) -> Parse<u64> {
    if !cursor.eat_call("swizzle") {
        return cursor.up_to(0xffff, "expected a 16-bit offset");
    }
    let column = cursor.column();
    let value = match cursor.name() {
        b"QUAD_PERM" => {
            (0..4).try_fold(QUAD, |all, lane| Ok(all | argument(cursor, 3)? << (2 * lane)))?
        }
        b"BITMASK_PERM" => bitmask(cursor)?,
        b"SWAP" => masks(LANES, 0, group_size(cursor, 1, 16)?),
        b"REVERSE" => masks(LANES, 0, group_size(cursor, 2, 32)? - 1),
        b"BROADCAST" => {
            let group = group_size(cursor, 2, 32)?;
            masks(LANES + 1 - group, argument(cursor, group - 1)?, 0)
        }
        b"FFT" if isa.since(model::GFX900) => FFT | argument(cursor, LANES)?,
        b"ROTATE" if isa.since(model::GFX900) => {
            ROTATE | argument(cursor, 1)? << 10 | argument(cursor, LANES)? << 5
        }
        _ => return Err(Fail::new(column, "expected a swizzle mode of this GPU")),
    };
    cursor.close()?;
    Ok(value)
}

fn argument(cursor: &mut Cursor, most: u64) -> Parse<u64> {
    cursor.comma()?;
    cursor.up_to(most, "this value is out of range for the swizzle mode")
}

fn group_size(cursor: &mut Cursor, least: u64, most: u64) -> Parse<u64> {
    let fail = cursor.fail("the group size must be a power of two that the swizzle mode allows");
    Some(argument(cursor, most)?)
        .filter(|size| *size >= least && size.is_power_of_two())
        .ok_or(fail)
}

fn bitmask(cursor: &mut Cursor) -> Parse<u64> {
    cursor.comma()?;
    let fail = cursor.fail("expected a mask of five of 0, 1, p and i");
    let letters = Some(cursor.string()?).filter(|letters| letters.len() == 5).ok_or(fail)?;
    letters.iter().try_fold(0, |value, letter| match letter {
        b'0' => Ok(value << 1),
        b'1' => Ok(value << 1 | masks(0, 1, 0)),
        b'p' => Ok(value << 1 | masks(1, 0, 0)),
        b'i' => Ok(value << 1 | masks(1, 0, 1)),
        _ => Err(fail),
    })
}
