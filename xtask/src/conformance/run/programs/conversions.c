// Conversions between all the types.
#include "common.h"

#define FROM_INTEGER(value) PUT_F16((f16)(value)), PUT_F32((f32)(value)); PUT_F64((f64)(value))

CASE(from_integers) {
  FROM_INTEGER((i8)in[0]);
  FROM_INTEGER((u8)in[0]);
  FROM_INTEGER((u8)(in[0] >> 8));
  FROM_INTEGER((u8)(in[0] >> 16));
  FROM_INTEGER(in[0] >> 24);
  FROM_INTEGER((i16)in[1]);
  FROM_INTEGER((u16)(in[1] >> 16));
  FROM_INTEGER((i32)in[2] >> (in[7] & 15));
  FROM_INTEGER(in[3]);
  FROM_INTEGER((i64)IN64(4) >> (in[7] & 31));
  FROM_INTEGER(IN64(5));
  FROM_INTEGER(in[0] < in[1]);
}

// C leaves a conversion open where the value doesn't fit.
#define TO(type, value, low, high) PUT64((value) > (low) && (value) < (high) ? (type)(value) : 1)
#define TO_INTEGERS(value)                                                                         \
  TO(i8, value, -128, 127);                                                                        \
  TO(u8, value, -1, 255);                                                                          \
  TO(i16, value, -32768, 32767);                                                                   \
  TO(u16, value, -1, 65000);                                                                       \
  TO(i32, value, -0x1p31, 0x1p31);                                                                 \
  TO(u32, value, -1, 0x1p32);                                                                      \
  TO(i64, value, -0x1p63, 0x1p63);                                                                 \
  TO(u64, value, -1, 0x1p64)

CASE(to_integers) {
  f16 half = AS(f16, (u16)in[0]);
  f32 single = __builtin_ldexpf((i32)in[1], in[2] % 70 - 34);
  f64 wide = __builtin_ldexp((i64)IN64(3), in[5] % 70 - 66);
  TO_INTEGERS(half);
  TO_INTEGERS(single);
  TO_INTEGERS(wide);
}

CASE(between_floats) {
  f16 half = AS(f16, (u16)(in[0] >> 16));
  f32 single = AS(f32, in[1]), small = __builtin_ldexpf((i32)in[1], in[2] % 46 - 58);
  f64 wide = AS(f64, IN64(3)), near = __builtin_ldexp((i64)IN64(3), in[5] % 300 - 220);
  PUT_F32(half);
  PUT_F64(half);
  PUT_F16(single), PUT_F16(small);
  PUT_F64(single);
  PUT_F32(wide), PUT_F32(near);
  PUT_F16(wide), PUT_F16(near);
  PUT_F32((__bf16)single), PUT_F32((__bf16)small);
  PUT_F32(__builtin_fmaf(half, (f16)small, single));
}
