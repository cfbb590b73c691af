//! What the vector unit's conversions compute. To an integer they saturate and turn NaN into 0, as
//! `as` does.

use half::{bf16, f16};

use super::kernel::{Definition, Half, definitions};

#[inline(always)]
fn pack(low: u16, high: u16) -> u32 {
    u32::from(high) << 16 | u32::from(low)
}

fn half_toward_zero(value: f32) -> u16 {
    let near = f16::from_f32(value);
    near.to_bits() - u16::from(near.to_f32().abs() > value.abs())
}

#[inline(always)]
fn signed_norm(value: f32) -> u16 {
    (value.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

#[inline(always)]
fn unsigned_norm(value: f32) -> u16 {
    (value * 65535.0).round_ties_even() as u16
}

#[inline(always)]
fn to_i16(value: i32) -> u16 {
    value.clamp(-0x8000, 0x7fff) as u16
}

#[inline(always)]
fn bytes(low: i32, high: i32, least: i32) -> u16 {
    let byte = |value: i32| u16::from(value.clamp(least, least + 255) as u8);
    byte(high) << 8 | byte(low)
}

pub static DEFINITIONS: &[Definition] = definitions! {
    "v_cvt_f32_f16" (a: Half) -> f32 = a.0;
    "v_cvt_f16_f32" (a: f32) -> Half = Half(a);
    "v_cvt_f32_f64" (a: f64) -> f32 = a as f32;
    "v_cvt_f64_f32" (a: f32) -> f64 = a.into();
    "v_cvt_f32_bf16" (a: u16) -> f32 = f32::from_bits(pack(0, a));
    "v_cvt_hi_f32_f16" (a: u32) -> f32 = f16::from_bits((a >> 16) as u16).to_f32();

    "v_cvt_f16_i16" (a: i16) -> Half = Half(a.into());
    "v_cvt_f16_u16" (a: u16) -> Half = Half(a.into());
    "v_cvt_f32_i32" (a: i32) -> f32 = a as f32;
    "v_cvt_f32_u32" (a: u32) -> f32 = a as f32;
    "v_cvt_f64_i32" (a: i32) -> f64 = a.into();
    "v_cvt_f64_u32" (a: u32) -> f64 = a.into();
    "v_cvt_f32_ubyte0" (a: u32) -> f32 = (a as u8).into();
    "v_cvt_f32_ubyte1" (a: u32) -> f32 = ((a >> 8) as u8).into();
    "v_cvt_f32_ubyte2" (a: u32) -> f32 = ((a >> 16) as u8).into();
    "v_cvt_f32_ubyte3" (a: u32) -> f32 = ((a >> 24) as u8).into();
    "v_cvt_off_f32_i4" (a: i32) -> f32 = (a << 28 >> 28) as f32 / 16.0;

    "v_cvt_i16_f16" (a: Half) -> i16 = a.0 as i16;
    "v_cvt_u16_f16" (a: Half) -> u16 = a.0 as u16;
    "v_cvt_i32_f32" (a: f32) -> i32 = a as i32;
    "v_cvt_u32_f32" (a: f32) -> u32 = a as u32;
    "v_cvt_i32_f64" (a: f64) -> i32 = a as i32;
    "v_cvt_u32_f64" (a: f64) -> u32 = a as u32;
    "v_cvt_flr_i32_f32" "v_cvt_floor_i32_f32" (a: f32) -> i32 = a.floor() as i32;
    "v_cvt_rpi_i32_f32" "v_cvt_nearest_i32_f32" (a: f32) -> i32 = (a + 0.5).floor() as i32;
    "v_cvt_norm_i16_f16" (a: Half) -> u16 = signed_norm(a.0);
    "v_cvt_norm_u16_f16" (a: Half) -> u16 = unsigned_norm(a.0);
    "v_cvt_i32_i16" (a: i16) -> i32 = a.into();
    "v_cvt_u32_u16" (a: u16) -> u32 = a.into();

    "v_pack_b32_f16" (a: u16, b: u16) -> u32 = pack(a, b);
    "v_cvt_pkrtz_f16_f32" "v_cvt_pk_rtz_f16_f32"
        (a: f32, b: f32) -> u32 = pack(half_toward_zero(a), half_toward_zero(b));
    "v_cvt_pk_f16_f32"
        (a: f32, b: f32) -> u32 = pack(f16::from_f32(a).to_bits(), f16::from_f32(b).to_bits());
    "v_cvt_pk_bf16_f32"
        (a: f32, b: f32) -> u32 = pack(bf16::from_f32(a).to_bits(), bf16::from_f32(b).to_bits());
    "v_cvt_pknorm_i16_f32" "v_cvt_pk_norm_i16_f32"
        (a: f32, b: f32) -> u32 = pack(signed_norm(a), signed_norm(b));
    "v_cvt_pknorm_u16_f32" "v_cvt_pk_norm_u16_f32"
        (a: f32, b: f32) -> u32 = pack(unsigned_norm(a), unsigned_norm(b));
    "v_cvt_pknorm_i16_f16" "v_cvt_pk_norm_i16_f16"
        (a: Half, b: Half) -> u32 = pack(signed_norm(a.0), signed_norm(b.0));
    "v_cvt_pknorm_u16_f16" "v_cvt_pk_norm_u16_f16"
        (a: Half, b: Half) -> u32 = pack(unsigned_norm(a.0), unsigned_norm(b.0));
    "v_cvt_pk_i16_f32" (a: f32, b: f32) -> u32 = pack(a as i16 as u16, b as i16 as u16);
    "v_cvt_pk_u16_f32" (a: f32, b: f32) -> u32 = pack(a as u16, b as u16);
    "v_cvt_pk_i16_i32" (a: i32, b: i32) -> u32 = pack(to_i16(a), to_i16(b));
    "v_cvt_pk_u16_u32" (a: u32, b: u32) -> u32 = pack(a.min(0xffff) as u16, b.min(0xffff) as u16);
    "v_sat_pk_u8_i16" (a: i32) -> u16 = bytes((a as i16).into(), a >> 16, 0);
    "v_ashr_pk_i8_i32" (a: i32, b: i32, c: u32) -> u16 = bytes(a.wrapping_shr(c), b.wrapping_shr(c), -128);
    "v_ashr_pk_u8_i32" (a: i32, b: i32, c: u32) -> u16 = bytes(a.wrapping_shr(c), b.wrapping_shr(c), 0);
};
