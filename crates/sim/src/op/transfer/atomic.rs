//! What atomics compute, in any memory.

use half::{bf16, f16};

use crate::op::vector::{greatest, least};

/// From the old value and the instruction's two operands to the new value.
pub type Operation = fn(u64, u64, u64) -> u64;

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn double(bits: u64) -> f64 {
    f64::from_bits(bits)
}

fn in_halves(a: u64, b: u64, add: impl Fn(u16, u16) -> u16) -> u64 {
    let sum = |shift: u32| u64::from(add((a >> shift) as u16, (b >> shift) as u16)) << shift;
    sum(0) | sum(16)
}

/// Names are what follows `_atomic_` or `ds_`, without `_rtn`. Only the low 32 bits of an operand
/// count for an operation of that size.
const OPERATIONS: &[(&[&str], Operation)] = &[
    (&["add", "add_x2", "add_u32", "add_u64"], |old, a, _| old.wrapping_add(a)),
    (&["sub", "sub_x2", "sub_u32", "sub_u64"], |old, a, _| old.wrapping_sub(a)),
    (&["rsub_u32", "rsub_u64"], |old, a, _| a.wrapping_sub(old)),
    (&["csub", "csub_u32", "sub_clamp_u32"], |old, a, _| old.saturating_sub((a as u32).into())),
    (&["cond_sub_u32"], |old, a, _| old.checked_sub((a as u32).into()).unwrap_or(old)),
    (&["inc", "inc_u32"], |old, a, _| if old as u32 >= a as u32 { 0 } else { old + 1 }),
    (&["inc_x2", "inc_u64"], |old, a, _| if old >= a { 0 } else { old + 1 }),
    (&["dec", "dec_u32"], |old, a, _| (old as u32).wrapping_sub(1).min(a as u32).into()),
    (&["dec_x2", "dec_u64"], |old, a, _| old.wrapping_sub(1).min(a)),
    (&["smin", "min_i32"], |old, a, _| (old as i32).min(a as i32) as u64),
    (&["smax", "max_i32"], |old, a, _| (old as i32).max(a as i32) as u64),
    (&["umin", "min_u32"], |old, a, _| (old as u32).min(a as u32).into()),
    (&["umax", "max_u32"], |old, a, _| (old as u32).max(a as u32).into()),
    (&["smin_x2", "min_i64"], |old, a, _| (old as i64).min(a as i64) as u64),
    (&["smax_x2", "max_i64"], |old, a, _| (old as i64).max(a as i64) as u64),
    (&["umin_x2", "min_u64"], |old, a, _| old.min(a)),
    (&["umax_x2", "max_u64"], |old, a, _| old.max(a)),
    (&["and", "and_x2", "and_b32", "and_b64"], |old, a, _| old & a),
    (&["or", "or_x2", "or_b32", "or_b64"], |old, a, _| old | a),
    (&["xor", "xor_x2", "xor_b32", "xor_b64"], |old, a, _| old ^ a),
    (&["mskor_b32", "mskor_b64"], |old, a, b| old & !a | b),
    (&["swap", "swap_x2", "swap_b32", "swap_b64"], |_, a, _| a),
    (&["wrxchg_b32", "wrxchg_b64", "storexchg_b32", "storexchg_b64"], |_, a, _| a),
    (
        &["cmpswap", "cmpswap_b32", "cmpstore_b32"],
        |old, a, b| if old as u32 == b as u32 { a } else { old },
    ),
    (&["cmpswap_x2", "cmpswap_b64", "cmpstore_b64"], |old, a, b| if old == b { a } else { old }),
    (&["cmpst_b32"], |old, a, b| if old as u32 == a as u32 { b } else { old }),
    (&["cmpst_b64"], |old, a, b| if old == a { b } else { old }),
    (&["add_f32"], |old, a, _| (single(old) + single(a)).to_bits().into()),
    (&["add_f64"], |old, a, _| (double(old) + double(a)).to_bits()),
    (&["fmin", "min_f32"], |old, a, _| least(single(old), single(a)).to_bits().into()),
    (&["fmax", "max_f32"], |old, a, _| greatest(single(old), single(a)).to_bits().into()),
    (&["fmin_x2", "min_f64"], |old, a, _| least(double(old), double(a)).to_bits()),
    (&["fmax_x2", "max_f64"], |old, a, _| greatest(double(old), double(a)).to_bits()),
    (&["pk_add_f16"], |old, a, _| {
        in_halves(old, a, |a, b| (f16::from_bits(a) + f16::from_bits(b)).to_bits())
    }),
    (&["pk_add_bf16"], |old, a, _| {
        in_halves(old, a, |a, b| (bf16::from_bits(a) + bf16::from_bits(b)).to_bits())
    }),
];

/// The operation with this name, and its size in bytes.
pub fn named(name: &str) -> Option<(Operation, usize)> {
    let row = OPERATIONS.iter().find(|row| row.0.contains(&name))?;
    Some((row.1, if name.ends_with("_x2") || name.ends_with("64") { 8 } else { 4 }))
}
