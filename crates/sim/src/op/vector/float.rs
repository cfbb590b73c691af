//! What the vector unit's floating-point instructions compute.

use std::f64::consts::TAU;

use half::{bf16, f16};
use num_traits::Float;

use super::kernel::{Definition, Half, Parameter, definitions};
use crate::op::operands::predicate::holds;

/// The 1,201 bits of 2/π after the point that the hardware has.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

#[inline(always)]
pub fn flushed(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value }
}

/// The lesser, where a NaN loses and -0 is less than 0.
#[inline(always)]
pub fn least<F: Float>(a: F, b: F) -> F {
    if (a < b) | b.is_nan() | (a == b) & a.is_sign_negative() { a } else { b }
}

#[inline(always)]
pub fn greatest<F: Float>(a: F, b: F) -> F {
    if (a > b) | b.is_nan() | (a == b) & a.is_sign_positive() { a } else { b }
}

/// The lesser, where a NaN wins.
#[inline(always)]
fn minimum<F: Float>(a: F, b: F) -> F {
    if a.is_nan() | b.is_nan() { a + b } else { least(a, b) }
}

#[inline(always)]
fn maximum<F: Float>(a: F, b: F) -> F {
    if a.is_nan() | b.is_nan() { a + b } else { greatest(a, b) }
}

#[inline(always)]
fn median(a: f32, b: f32, c: f32) -> f32 {
    match a.is_nan() | b.is_nan() | c.is_nan() {
        true => least(least(a, b), c),
        false => greatest(least(a, b), least(greatest(a, b), c)),
    }
}

/// What is left above the floor, which stays at most `below_one`.
#[inline(always)]
fn fraction<F: Float>(value: F, below_one: F) -> F {
    let rest = value - value.floor();
    if rest > below_one { below_one } else { rest }
}

/// The product of graphics before DirectX 10, in which 0 beats infinity and NaN.
#[inline(always)]
fn legacy_product(a: f32, b: f32) -> f32 {
    if (a == 0.0) | (b == 0.0) { 0.0 } else { a * b }
}

/// `value` in single precision with its last bit set if any was lost, so that rounding it on to
/// half precision gives what rounding once would.
#[inline(always)]
fn sticky(value: f64) -> Half {
    let near = value as f32;
    let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
    let is_exact = f64::from(near) == value || !near.is_finite();
    Half(if is_exact { near } else { f32::from_bits(toward_zero | 1) })
}

/// `a × b + c` of half-precision values. Double precision holds enough of the sum to round it right.
#[inline(always)]
fn fused_half(a: f32, b: f32, c: f32) -> Half {
    sticky(f64::from(a) * f64::from(b) + f64::from(c))
}

#[inline(always)]
fn scaled(value: f32, exponent: i32) -> f32 {
    let power = f64::from_bits(((exponent.clamp(-400, 400) + 1023) as u64) << 52);
    (f64::from(value) * power) as f32
}

#[inline(always)]
fn exponent(value: f64) -> i32 {
    if value.is_finite() { libm::frexp(value).1 } else { 0 }
}

/// The sine of so many turns, and of `quarters` more. It is exact at each quarter.
fn sine(turns: f32, quarters: f64) -> f32 {
    let turns = f64::from(turns);
    let part = turns - turns.trunc() + quarters / 4.0;
    let halves = (2.0 * part).round();
    let value = libm::sin((part - halves / 2.0) * TAU);
    (if halves % 2.0 == 0.0 { value } else { 0.0 - value }) as f32
}

/// The 53 bits of 2/π, of this segment, that matter to reducing `argument` to a turn.
fn two_over_pi(argument: f64, segment: u32) -> f64 {
    let exponent = (argument.to_bits() >> 52 & 0x7ff) as usize;
    let shift = segment as usize % 32 * 53 + exponent.saturating_sub(1077);
    let word = |index: usize| u128::from(TWO_OVER_PI.get(shift / 64 + index).copied().unwrap_or(0));
    let bits = (word(0) << 64 | word(1)) << (shift % 64) >> (128 - 53);
    libm::scalbn(bits as f64, if exponent >= 1968 { 128 } else { 0 } - 53 - shift as i32)
}

/// Whether a value is of one of the `classes`, given its sign and the rest of its bits, and those
/// of infinity and of the least normal number.
#[inline(always)]
fn is_of(classes: u32, is_negative: bool, rest: u64, infinity: u64, normal: u64) -> bool {
    let rank = u32::from(rest > 0) + u32::from(rest >= normal) + u32::from(rest == infinity);
    let number = if is_negative { 5 - rank } else { 6 + rank };
    let nan = u32::from(rest & (normal / 2) != 0);
    classes >> (if rest > infinity { nan } else { number }) & 1 == 1
}

fn dot(a: u32, b: u32, c: f64, widen: impl Fn(u16) -> f64) -> f64 {
    let term = |shift: u32| widen((a >> shift) as u16) * widen((b >> shift) as u16);
    term(0) + term(16) + c
}

fn half(bits: u16) -> f64 {
    f16::from_bits(bits).to_f64()
}

fn bfloat(bits: u16) -> f64 {
    bf16::from_bits(bits).to_f64()
}

/// Operations whose `_f16` form is their `_f32` form between two conversions. Single precision has
/// more than twice the bits, so rounding twice does no harm to these.
pub const SAME_IN_HALF: &[&str] = &[
    "v_add",
    "v_sub",
    "v_subrev",
    "v_mul",
    "v_min",
    "v_max",
    "v_min3",
    "v_max3",
    "v_med3",
    "v_minmax",
    "v_maxmin",
    "v_minimum",
    "v_maximum",
    "v_minimum3",
    "v_maximum3",
    "v_minimummaximum",
    "v_maximumminimum",
    "v_floor",
    "v_ceil",
    "v_trunc",
    "v_rndne",
    "v_rcp",
    "v_rsq",
    "v_sqrt",
    "v_exp",
    "v_log",
    "v_sin",
    "v_cos",
    "v_frexp_mant",
    "v_div_fixup",
    "v_div_fixup_legacy",
    "v_cmp",
];

pub static DEFINITIONS: &[Definition] = definitions! {
    "v_add_f32" (a: f32, b: f32) -> f32 = a + b;
    "v_add_f64" (a: f64, b: f64) -> f64 = a + b;
    "v_sub_f32" (a: f32, b: f32) -> f32 = a - b;
    "v_subrev_f32" (a: f32, b: f32) -> f32 = b - a;
    "v_mul_f32" (a: f32, b: f32) -> f32 = a * b;
    "v_mul_f64" (a: f64, b: f64) -> f64 = a * b;
    "v_fma_f32" "v_fmac_f32" "v_fmaak_f32" "v_fmamk_f32" (a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
    "v_fma_f64" "v_fmac_f64" (a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c);
    "v_fma_f16" "v_fmac_f16" "v_fmaak_f16" "v_fmamk_f16" "v_fma_legacy_f16"
        (a: Half, b: Half, c: Half) -> Half = fused_half(a.0, b.0, c.0);
    "v_mad_f32" "v_mac_f32" "v_madak_f32" "v_madmk_f32"
        (a: f32, b: f32, c: f32) -> f32 = flushed(flushed(flushed(a) * flushed(b)) + flushed(c));
    "v_mul_legacy_f32" "v_mul_dx9_zero_f32" (a: f32, b: f32) -> f32 = legacy_product(a, b);
    "v_fma_legacy_f32" "v_fmac_legacy_f32" "v_fma_dx9_zero_f32" "v_fmac_dx9_zero_f32"
        (a: f32, b: f32, c: f32) -> f32 = if (a == 0.0) | (b == 0.0) { c + 0.0 } else { a.mul_add(b, c) };
    "v_dot2_f32_f16" "v_dot2c_f32_f16" "v_dot2acc_f32_f16"
        (a: u32, b: u32, c: f32) -> f32 = dot(a, b, c.into(), half) as f32;
    "v_dot2_f32_bf16" "v_dot2c_f32_bf16" (a: u32, b: u32, c: f32) -> f32 = dot(a, b, c.into(), bfloat) as f32;
    "v_dot2_f16_f16" (a: u32, b: u32, c: Half) -> Half = sticky(dot(a, b, c.0.into(), half));

    "v_min_f32" (a: f32, b: f32) -> f32 = least(a, b);
    "v_min_f64" (a: f64, b: f64) -> f64 = least(a, b);
    "v_max_f32" (a: f32, b: f32) -> f32 = greatest(a, b);
    "v_max_f64" (a: f64, b: f64) -> f64 = greatest(a, b);
    "v_min3_f32" (a: f32, b: f32, c: f32) -> f32 = least(least(a, b), c);
    "v_max3_f32" (a: f32, b: f32, c: f32) -> f32 = greatest(greatest(a, b), c);
    "v_med3_f32" (a: f32, b: f32, c: f32) -> f32 = median(a, b, c);
    "v_minmax_f32" (a: f32, b: f32, c: f32) -> f32 = greatest(least(a, b), c);
    "v_maxmin_f32" (a: f32, b: f32, c: f32) -> f32 = least(greatest(a, b), c);
    "v_minimum_f32" (a: f32, b: f32) -> f32 = minimum(a, b);
    "v_minimum_f64" (a: f64, b: f64) -> f64 = minimum(a, b);
    "v_maximum_f32" (a: f32, b: f32) -> f32 = maximum(a, b);
    "v_maximum_f64" (a: f64, b: f64) -> f64 = maximum(a, b);
    "v_minimum3_f32" (a: f32, b: f32, c: f32) -> f32 = minimum(minimum(a, b), c);
    "v_maximum3_f32" (a: f32, b: f32, c: f32) -> f32 = maximum(maximum(a, b), c);
    "v_minimummaximum_f32" (a: f32, b: f32, c: f32) -> f32 = maximum(minimum(a, b), c);
    "v_maximumminimum_f32" (a: f32, b: f32, c: f32) -> f32 = minimum(maximum(a, b), c);

    "v_floor_f32" (a: f32) -> f32 = a.floor();
    "v_floor_f64" (a: f64) -> f64 = a.floor();
    "v_ceil_f32" (a: f32) -> f32 = a.ceil();
    "v_ceil_f64" (a: f64) -> f64 = a.ceil();
    "v_trunc_f32" (a: f32) -> f32 = a.trunc();
    "v_trunc_f64" (a: f64) -> f64 = a.trunc();
    "v_rndne_f32" (a: f32) -> f32 = a.round_ties_even();
    "v_rndne_f64" (a: f64) -> f64 = a.round_ties_even();
    "v_fract_f16" (a: Half) -> Half = Half(fraction(a.0, 1.0 - 1.0 / 2048.0));
    "v_fract_f32" (a: f32) -> f32 = fraction(a, 1f32.next_down());
    "v_fract_f64" (a: f64) -> f64 = fraction(a, 1f64.next_down());
    "v_ldexp_f16" (a: Half, b: i16) -> Half = Half(scaled(a.0, b.into()));
    "v_ldexp_f32" (a: f32, b: i32) -> f32 = scaled(a, b);
    "v_ldexp_f64" (a: f64, b: i32) -> f64 = libm::scalbn(a, b);
    "v_frexp_mant_f32" (a: f32) -> f32 = libm::frexpf(a).0;
    "v_frexp_mant_f64" (a: f64) -> f64 = libm::frexp(a).0;
    "v_frexp_exp_i16_f16" (a: Half) -> i16 = exponent(a.0.into()) as i16;
    "v_frexp_exp_i32_f32" (a: f32) -> i32 = exponent(a.into());
    "v_frexp_exp_i32_f64" (a: f64) -> i32 = exponent(a);

    // The hardware only approximates these. Those of single precision flush denormals in any mode.
    "v_rcp_f32" "v_rcp_iflag_f32" (a: f32) -> f32 = flushed(1.0 / flushed(a));
    "v_rcp_f64" (a: f64) -> f64 = 1.0 / a;
    "v_rsq_f32" (a: f32) -> f32 = (1.0 / f64::from(flushed(a)).sqrt()) as f32;
    "v_rsq_f64" (a: f64) -> f64 = 1.0 / a.sqrt();
    "v_sqrt_f32" (a: f32) -> f32 = flushed(a).sqrt();
    "v_sqrt_f64" (a: f64) -> f64 = a.sqrt();
    "v_exp_f32" "v_exp_legacy_f32" (a: f32) -> f32 = flushed(libm::exp2f(a));
    "v_log_f32" "v_log_legacy_f32" (a: f32) -> f32 = libm::log2f(flushed(a));
    "v_sin_f32" (turns: f32) -> f32 = if turns == 0.0 { turns } else { sine(turns, 0.0) };
    "v_cos_f32" (turns: f32) -> f32 = sine(turns, 1.0);
    "v_trig_preop_f64" (a: f64, segment: u32) -> f64 = two_over_pi(a, segment);

    "v_cmp_f32" (a: f32, b: f32, relations: Parameter) -> bool = holds(a, b, relations.0);
    "v_cmp_f64" (a: f64, b: f64, relations: Parameter) -> bool = holds(a, b, relations.0);
    "v_cmp_class_f16" "v_cmpx_class_f16" (a: i16, classes: u16) -> bool
        = is_of(classes.into(), a < 0, (a & i16::MAX) as u64, 0x7c00, 1 << 10);
    "v_cmp_class_f32" "v_cmpx_class_f32" (a: i32, classes: u32) -> bool
        = is_of(classes, a < 0, (a & i32::MAX) as u64, 0xff << 23, 1 << 23);
    "v_cmp_class_f64" "v_cmpx_class_f64" (a: i64, classes: u32) -> bool
        = is_of(classes, a < 0, (a & i64::MAX) as u64, 0x7ff << 52, 1 << 52);
};
