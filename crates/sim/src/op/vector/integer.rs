//! What the vector unit's integer and bitwise instructions compute.

use super::kernel::{Definition, LowerLanes, Parameter, definitions};
use crate::op::operands::predicate::holds;
use crate::op::scalar::found;
use crate::row::join;

#[inline(always)]
fn u24(value: u32) -> u64 {
    (value & 0xff_ffff).into()
}

#[inline(always)]
fn i24(value: i32) -> i64 {
    (value << 8 >> 8).into()
}

#[inline(always)]
fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (sum < a) | (carry & (sum == a)))
}

#[inline(always)]
fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (a.wrapping_sub(b).wrapping_sub(borrow.into()), (a < b) | (borrow & (a == b)))
}

#[inline(always)]
fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

#[inline(always)]
fn ones(count: u32) -> u32 {
    !u32::MAX.wrapping_shl(count)
}

#[inline(always)]
fn signed_field(value: i32, offset: u32, width: u32) -> i32 {
    let spare = width.wrapping_neg();
    let field = value.wrapping_shr(offset).wrapping_shl(spare).wrapping_shr(spare);
    if width.is_multiple_of(32) { 0 } else { field }
}

/// Picks a byte of eight, the sign of an odd one, or a constant, for each byte of `selects`.
#[inline(always)]
fn permute(bytes: u64, selects: u32) -> u32 {
    let mut result = 0;
    for shift in [0, 8, 16, 24] {
        let select = selects >> shift & 0xff;
        let byte = match select {
            0..8 => bytes.wrapping_shr(8 * select) as u32 & 0xff,
            8..12 => (bytes.wrapping_shr(16 * (select % 4) + 15) as u32 & 1) * 0xff,
            12 => 0,
            _ => 0xff,
        };
        result |= byte << shift;
    }
    result
}

/// The function of three bits with this truth table, in each bit.
#[inline(always)]
fn look_up(a: u32, b: u32, c: u32, table: u32) -> u32 {
    let pick = |select: u32, set: u32, clear: u32| select & set | !select & clear;
    let entry = |index: u32| (table >> index & 1).wrapping_neg();
    let by_c = |index: u32| pick(c, entry(index + 1), entry(index));
    pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)))
}

/// The fields of `width` bits in `a` and `b`, put through `term` and added up. The low two bits of
/// `signs` say whether each is signed.
#[inline(always)]
fn sum(a: u32, b: u32, width: u32, signs: u32, term: impl Fn(i64, i64) -> i64) -> i64 {
    let field = |value: u32, index: u32, is_signed: bool| match is_signed {
        true => signed_field(value as i32, index * width, width).into(),
        false => i64::from(value >> (index * width) & ones(width)),
    };
    (0..32 / width).map(|at| term(field(a, at, signs & 1 != 0), field(b, at, signs & 2 != 0))).sum()
}

#[inline(always)]
fn dot(a: u32, b: u32, width: u32, signs: u32, c: impl Into<i64>) -> i64 {
    sum(a, b, width, signs, |a, b| a * b) + c.into()
}

#[inline(always)]
fn distance(a: u32, b: u32, width: u32) -> u32 {
    sum(a, b, width, 0, |a, b| (a - b).abs()) as u32
}

#[inline(always)]
fn to_i32(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

#[inline(always)]
fn to_u32(value: i64) -> u32 {
    value.clamp(0, u32::MAX.into()) as u32
}

pub static DEFINITIONS: &[Definition] = definitions! {
    "v_mov_b32" "v_accvgpr_mov_b32" "v_accvgpr_read_b32" "v_accvgpr_write_b32"
    "v_movrels_b32" "v_movreld_b32" "v_movrelsd_b32" (a: u32) -> u32 = a;
    "v_mov_b16" (a: u16) -> u16 = a;
    "v_mov_b64" (a: u64) -> u64 = a;
    "v_cndmask_b32" (a: u32, b: u32, select: bool) -> u32 = if select { b } else { a };
    "v_cndmask_b16" (a: u16, b: u16, select: bool) -> u16 = if select { b } else { a };

    "v_add_u32" "v_add_i32" (a: u32, b: u32) -> u32 = a.wrapping_add(b);
    "v_sub_u32" "v_sub_i32" (a: u32, b: u32) -> u32 = a.wrapping_sub(b);
    "v_subrev_u32" (a: u32, b: u32) -> u32 = b.wrapping_sub(a);
    "v_add_u32 clamp" (a: u32, b: u32) -> u32 = a.saturating_add(b);
    "v_sub_u32 clamp" (a: u32, b: u32) -> u32 = a.saturating_sub(b);
    "v_subrev_u32 clamp" (a: u32, b: u32) -> u32 = b.saturating_sub(a);
    "v_add_i32 clamp" (a: i32, b: i32) -> i32 = a.saturating_add(b);
    "v_sub_i32 clamp" (a: i32, b: i32) -> i32 = a.saturating_sub(b);
    "v_add_co_u32" (a: u32, b: u32) -> (u32, bool) = add_with_carry(a, b, false);
    "v_sub_co_u32" (a: u32, b: u32) -> (u32, bool) = subtract_with_borrow(a, b, false);
    "v_subrev_co_u32" (a: u32, b: u32) -> (u32, bool) = subtract_with_borrow(b, a, false);
    "v_add_co_u32 clamp" (a: u32, b: u32) -> (u32, bool) = (a.saturating_add(b), a > !b);
    "v_sub_co_u32 clamp" (a: u32, b: u32) -> (u32, bool) = (a.saturating_sub(b), a < b);
    "v_addc_co_u32" "v_add_co_ci_u32"
        (a: u32, b: u32, carry: bool) -> (u32, bool) = add_with_carry(a, b, carry);
    "v_subb_co_u32" "v_sub_co_ci_u32"
        (a: u32, b: u32, borrow: bool) -> (u32, bool) = subtract_with_borrow(a, b, borrow);
    "v_subbrev_co_u32" "v_subrev_co_ci_u32"
        (a: u32, b: u32, borrow: bool) -> (u32, bool) = subtract_with_borrow(b, a, borrow);
    "v_add3_u32" (a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b).wrapping_add(c);
    "v_add_lshl_u32" (a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b).wrapping_shl(c);
    "v_lshl_add_u32" (a: u32, b: u32, c: u32) -> u32 = a.wrapping_shl(b).wrapping_add(c);
    "v_lshl_add_u64" (a: u64, b: u32, c: u64) -> u64 = (a << (b & 7)).wrapping_add(c);
    "v_xad_u32" (a: u32, b: u32, c: u32) -> u32 = (a ^ b).wrapping_add(c);
    "v_add_u16" "v_add_i16" (a: u16, b: u16) -> u16 = a.wrapping_add(b);
    "v_sub_u16" "v_sub_i16" (a: u16, b: u16) -> u16 = a.wrapping_sub(b);
    "v_subrev_u16" (a: u16, b: u16) -> u16 = b.wrapping_sub(a);
    "v_add_u16 clamp" (a: u16, b: u16) -> u16 = a.saturating_add(b);
    "v_sub_u16 clamp" (a: u16, b: u16) -> u16 = a.saturating_sub(b);
    "v_subrev_u16 clamp" (a: u16, b: u16) -> u16 = b.saturating_sub(a);
    "v_add_i16 clamp" (a: i16, b: i16) -> i16 = a.saturating_add(b);
    "v_sub_i16 clamp" (a: i16, b: i16) -> i16 = a.saturating_sub(b);

    "v_mul_lo_u32" "v_mul_lo_i32" (a: u32, b: u32) -> u32 = a.wrapping_mul(b);
    "v_mul_hi_u32" (a: u32, b: u32) -> u32 = ((a as u64 * b as u64) >> 32) as u32;
    "v_mul_hi_i32" (a: i32, b: i32) -> i32 = ((a as i64 * b as i64) >> 32) as i32;
    "v_mul_u32_u24" (a: u32, b: u32) -> u32 = (u24(a) * u24(b)) as u32;
    "v_mul_i32_i24" (a: i32, b: i32) -> i32 = (i24(a) * i24(b)) as i32;
    "v_mul_hi_u32_u24" (a: u32, b: u32) -> u32 = ((u24(a) * u24(b)) >> 32) as u32;
    "v_mul_hi_i32_i24" (a: i32, b: i32) -> i32 = ((i24(a) * i24(b)) >> 32) as i32;
    "v_mad_u32_u24" (a: u32, b: u32, c: u32) -> u32 = c.wrapping_add((u24(a) * u24(b)) as u32);
    "v_mad_i32_i24" (a: i32, b: i32, c: i32) -> i32 = c.wrapping_add((i24(a) * i24(b)) as i32);
    "v_mad_u32_u16" (a: u16, b: u16, c: u32) -> u32 = c.wrapping_add(a as u32 * b as u32);
    "v_mad_i32_i16" (a: i16, b: i16, c: i32) -> i32 = c.wrapping_add(a as i32 * b as i32);
    "v_mad_u64_u32" "v_mad_co_u64_u32" (a: u32, b: u32, c: u64) -> (u64, bool) = {
        let sum = c.wrapping_add(a as u64 * b as u64);
        (sum, sum < c)
    };
    "v_mad_i64_i32" "v_mad_co_i64_i32" (a: i32, b: i32, c: i64) -> (i64, bool) = {
        let product = a as i64 * b as i64;
        (c.wrapping_add(product), c < -product)
    };
    "v_mul_lo_u16" (a: u16, b: u16) -> u16 = a.wrapping_mul(b);
    "v_mad_u16" "v_mad_i16" "v_mad_legacy_u16" "v_mad_legacy_i16"
        (a: u16, b: u16, c: u16) -> u16 = a.wrapping_mul(b).wrapping_add(c);
    "v_mad_u16 clamp" "v_mad_legacy_u16 clamp"
        (a: u16, b: u16, c: u16) -> u16 = a.saturating_mul(b).saturating_add(c);
    "v_mad_i16 clamp" "v_mad_legacy_i16 clamp" (a: i16, b: i16, c: i16) -> i16
        = (a as i32 * b as i32 + c as i32).clamp(-0x8000, 0x7fff) as i16;

    "v_min_u32" (a: u32, b: u32) -> u32 = a.min(b);
    "v_min_i32" (a: i32, b: i32) -> i32 = a.min(b);
    "v_min_u16" (a: u16, b: u16) -> u16 = a.min(b);
    "v_min_i16" (a: i16, b: i16) -> i16 = a.min(b);
    "v_max_u32" (a: u32, b: u32) -> u32 = a.max(b);
    "v_max_i32" (a: i32, b: i32) -> i32 = a.max(b);
    "v_max_u16" (a: u16, b: u16) -> u16 = a.max(b);
    "v_max_i16" (a: i16, b: i16) -> i16 = a.max(b);
    "v_min3_u32" (a: u32, b: u32, c: u32) -> u32 = a.min(b).min(c);
    "v_min3_i32" (a: i32, b: i32, c: i32) -> i32 = a.min(b).min(c);
    "v_min3_u16" (a: u16, b: u16, c: u16) -> u16 = a.min(b).min(c);
    "v_min3_i16" (a: i16, b: i16, c: i16) -> i16 = a.min(b).min(c);
    "v_max3_u32" (a: u32, b: u32, c: u32) -> u32 = a.max(b).max(c);
    "v_max3_i32" (a: i32, b: i32, c: i32) -> i32 = a.max(b).max(c);
    "v_max3_u16" (a: u16, b: u16, c: u16) -> u16 = a.max(b).max(c);
    "v_max3_i16" (a: i16, b: i16, c: i16) -> i16 = a.max(b).max(c);
    "v_med3_u32" (a: u32, b: u32, c: u32) -> u32 = median(a, b, c);
    "v_med3_i32" (a: i32, b: i32, c: i32) -> i32 = median(a, b, c);
    "v_med3_u16" (a: u16, b: u16, c: u16) -> u16 = median(a, b, c);
    "v_med3_i16" (a: i16, b: i16, c: i16) -> i16 = median(a, b, c);
    "v_minmax_u32" (a: u32, b: u32, c: u32) -> u32 = a.min(b).max(c);
    "v_minmax_i32" (a: i32, b: i32, c: i32) -> i32 = a.min(b).max(c);
    "v_maxmin_u32" (a: u32, b: u32, c: u32) -> u32 = a.max(b).min(c);
    "v_maxmin_i32" (a: i32, b: i32, c: i32) -> i32 = a.max(b).min(c);

    "v_not_b32" (a: u32) -> u32 = !a;
    "v_and_b32" (a: u32, b: u32) -> u32 = a & b;
    "v_or_b32" (a: u32, b: u32) -> u32 = a | b;
    "v_xor_b32" (a: u32, b: u32) -> u32 = a ^ b;
    "v_xnor_b32" (a: u32, b: u32) -> u32 = !(a ^ b);
    "v_not_b16" (a: u16) -> u16 = !a;
    "v_and_b16" (a: u16, b: u16) -> u16 = a & b;
    "v_or_b16" (a: u16, b: u16) -> u16 = a | b;
    "v_xor_b16" (a: u16, b: u16) -> u16 = a ^ b;
    "v_or3_b32" (a: u32, b: u32, c: u32) -> u32 = a | b | c;
    "v_xor3_b32" (a: u32, b: u32, c: u32) -> u32 = a ^ b ^ c;
    "v_and_or_b32" (a: u32, b: u32, c: u32) -> u32 = a & b | c;
    "v_bfi_b32" (a: u32, b: u32, c: u32) -> u32 = a & b | !a & c;
    "v_bitop3_b32" (a: u32, b: u32, c: u32, table: Parameter) -> u32 = look_up(a, b, c, table.0);
    "v_bitop3_b16" (a: u16, b: u16, c: u16, table: Parameter) -> u16
        = look_up(a.into(), b.into(), c.into(), table.0) as u16;

    "v_lshlrev_b32" (count: u32, a: u32) -> u32 = a.wrapping_shl(count);
    "v_lshrrev_b32" (count: u32, a: u32) -> u32 = a.wrapping_shr(count);
    "v_ashrrev_i32" (count: u32, a: i32) -> i32 = a.wrapping_shr(count);
    "v_lshlrev_b64" (count: u32, a: u64) -> u64 = a.wrapping_shl(count);
    "v_lshrrev_b64" (count: u32, a: u64) -> u64 = a.wrapping_shr(count);
    "v_ashrrev_i64" (count: u32, a: i64) -> i64 = a.wrapping_shr(count);
    "v_lshlrev_b16" (count: u16, a: u16) -> u16 = a.wrapping_shl(count.into());
    "v_lshrrev_b16" (count: u16, a: u16) -> u16 = a.wrapping_shr(count.into());
    "v_ashrrev_i16" (count: u16, a: i16) -> i16 = a.wrapping_shr(count.into());
    "v_lshl_or_b32" (a: u32, b: u32, c: u32) -> u32 = a.wrapping_shl(b) | c;
    "v_alignbit_b32" (a: u32, b: u32, c: u32) -> u32 = (a << 1).wrapping_shl(!c) | b.wrapping_shr(c);
    "v_alignbyte_b32" (a: u32, b: u32, c: u32) -> u32 = (join(a, b) >> (c % 4 * 8)) as u32;
    "v_bfe_u32" (a: u32, offset: u32, width: u32) -> u32 = a.wrapping_shr(offset) & ones(width);
    "v_bfe_i32" (a: i32, offset: u32, width: u32) -> i32 = signed_field(a, offset, width);
    "v_bfm_b32" (width: u32, offset: u32) -> u32 = ones(width).wrapping_shl(offset);
    "v_perm_b32" (a: u32, b: u32, selects: u32) -> u32 = permute(join(a, b), selects);
    "v_bfrev_b32" (a: u32) -> u32 = a.reverse_bits();
    "v_bcnt_u32_b32" (a: u32, b: u32) -> u32 = b.wrapping_add(a.count_ones());
    "v_ffbl_b32" "v_ctz_i32_b32" (a: u32) -> u32 = found(a.trailing_zeros(), 32);
    "v_ffbh_u32" "v_clz_i32_u32" (a: u32) -> u32 = found(a.leading_zeros(), 32);
    "v_ffbh_i32" "v_cls_i32" (a: i32) -> u32 = found((a ^ a >> 31).leading_zeros(), 32);
    "v_mbcnt_lo_u32_b32" (a: u32, b: u32, lower: LowerLanes) -> u32
        = b.wrapping_add((a & lower.0 as u32).count_ones());
    "v_mbcnt_hi_u32_b32" (a: u32, b: u32, lower: LowerLanes) -> u32
        = b.wrapping_add((a & (lower.0 >> 32) as u32).count_ones());

    "v_sad_u8" (a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(distance(a, b, 8));
    "v_sad_hi_u8" (a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(distance(a, b, 8) << 16);
    "v_sad_u16" (a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(distance(a, b, 16));
    "v_sad_u32" (a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(a.abs_diff(b));
    "v_msad_u8" (a: u32, b: u32, c: u32) -> u32
        = c.wrapping_add(sum(a, b, 8, 0, |a, b| if b == 0 { 0 } else { (a - b).abs() }) as u32);
    "v_dot2_i32_i16" "v_dot2c_i32_i16" (a: u32, b: u32, c: i32) -> i32 = dot(a, b, 16, 3, c) as i32;
    "v_dot4_i32_i8" "v_dot4c_i32_i8" (a: u32, b: u32, c: i32) -> i32 = dot(a, b, 8, 3, c) as i32;
    "v_dot8_i32_i4" "v_dot8c_i32_i4" (a: u32, b: u32, c: i32) -> i32 = dot(a, b, 4, 3, c) as i32;
    "v_dot2_u32_u16" (a: u32, b: u32, c: u32) -> u32 = dot(a, b, 16, 0, c) as u32;
    "v_dot4_u32_u8" (a: u32, b: u32, c: u32) -> u32 = dot(a, b, 8, 0, c) as u32;
    "v_dot8_u32_u4" (a: u32, b: u32, c: u32) -> u32 = dot(a, b, 4, 0, c) as u32;
    "v_dot4_i32_iu8" (a: u32, b: u32, c: i32, signs: Parameter) -> i32 = dot(a, b, 8, signs.0, c) as i32;
    "v_dot8_i32_iu4" (a: u32, b: u32, c: i32, signs: Parameter) -> i32 = dot(a, b, 4, signs.0, c) as i32;
    "v_dot2_i32_i16 clamp" (a: u32, b: u32, c: i32) -> i32 = to_i32(dot(a, b, 16, 3, c));
    "v_dot4_i32_i8 clamp" (a: u32, b: u32, c: i32) -> i32 = to_i32(dot(a, b, 8, 3, c));
    "v_dot8_i32_i4 clamp" (a: u32, b: u32, c: i32) -> i32 = to_i32(dot(a, b, 4, 3, c));
    "v_dot2_u32_u16 clamp" (a: u32, b: u32, c: u32) -> u32 = to_u32(dot(a, b, 16, 0, c));
    "v_dot4_u32_u8 clamp" (a: u32, b: u32, c: u32) -> u32 = to_u32(dot(a, b, 8, 0, c));
    "v_dot8_u32_u4 clamp" (a: u32, b: u32, c: u32) -> u32 = to_u32(dot(a, b, 4, 0, c));
    "v_dot4_i32_iu8 clamp"
        (a: u32, b: u32, c: i32, signs: Parameter) -> i32 = to_i32(dot(a, b, 8, signs.0, c));
    "v_dot8_i32_iu4 clamp"
        (a: u32, b: u32, c: i32, signs: Parameter) -> i32 = to_i32(dot(a, b, 4, signs.0, c));

    "v_cmp_u16" (a: u16, b: u16, relations: Parameter) -> bool = holds(a, b, relations.0);
    "v_cmp_i16" (a: i16, b: i16, relations: Parameter) -> bool = holds(a, b, relations.0);
    "v_cmp_u32" (a: u32, b: u32, relations: Parameter) -> bool = holds(a, b, relations.0);
    "v_cmp_i32" (a: i32, b: i32, relations: Parameter) -> bool = holds(a, b, relations.0);
    "v_cmp_u64" (a: u64, b: u64, relations: Parameter) -> bool = holds(a, b, relations.0);
    "v_cmp_i64" (a: i64, b: i64, relations: Parameter) -> bool = holds(a, b, relations.0);
};
