// Bit tricks, and the bytes and halves of registers.
#include "common.h"

CASE(counts) {
  u32 a = in[0], b = in[1];
  u64 wide = IN64(2);
  PUT(__builtin_popcount(a) + b);
  PUT(__builtin_popcountll(wide));
  PUT(__builtin_clzg(a, 32));
  PUT(__builtin_ctzg(a, 32));
  PUT(__builtin_clzg(wide, 64));
  PUT(__builtin_ctzg(wide, 64));
  PUT(__builtin_clzg((u16)a, 16));
  PUT(__builtin_ffs(b));
  PUT(__builtin_clrsb(b));
  PUT(__builtin_parityll(wide));
  PUT(__builtin_popcount(~a));
  PUT(__builtin_elementwise_abs((i32)a));
  PUT64(__builtin_elementwise_abs((i64)wide));
}

CASE(shuffles) {
  u32 a = in[0], b = in[1], c = in[2], n = in[3] & 31, m = in[4] & 31;
  u64 wide = IN64(5);
  PUT(__builtin_bitreverse32(a));
  PUT64(__builtin_bitreverse64(wide));
  PUT(__builtin_bitreverse8(a));
  PUT(__builtin_bswap32(a));
  PUT(__builtin_bswap16(b));
  PUT64(__builtin_bswap64(wide));
  PUT(__builtin_rotateleft32(a, n));
  PUT(__builtin_rotateright32(a, 7));
  PUT(__builtin_rotateleft16(a, m));
  PUT64(__builtin_rotateright64(wide, c));
  PUT(((u64)a << 32 | b) >> n);
  PUT(a >> n & ((1u << m) - 1));
  PUT(((1u << m) - 1) << n);
  PUT((i32)(a << 5) >> 20);
  PUT64((i64)(wide << 9) >> 30);
  PUT64(wide >> 13 & 0xfffff);
  PUT((a << n) + b);
  PUT((a + b) << m);
  PUT(a << 4 | c);
  PUT((a & b) | c);
  PUT(a | b | c);
  PUT((a ^ b) + c);
  PUT(~(a ^ b));
  PUT(~(a & c));
  PUT(a | ~b);
  PUT((a & b) ^ (a & c) ^ (b & c));
  PUT(a | 1u << n);
  PUT(a & ~(1u << m));
  PUT64(wide & ~IN64(0));
  PUT(wide >> (c & 63) & 1 ? a : b);
  PUT((a << 2) + c);
}

CASE(subwords) {
  u32 a = in[0], b = in[1], c = in[2];
  PUT((a & 0xff00ff) | (b << 8 & 0xff00) | (c >> 8 << 24));
  PUT(a >> 16 | b << 16);
  PUT((a & 0xffff) | (b & 0xffff0000));
  PUT((a >> 16) + (b >> 8 & 255));
  PUT((i8)(a >> 16) * (i16)(b >> 16));
  PUT((a >> 24) ^ (u32)(i8)c);
  PUT((u16)((a >> 16) - b) << 16);
  PUT((u8)a < (u8)(b >> 8) ? c >> 16 : a & 0xff);
  u32 dot = c, distance = c;
  i32 signed_dot = c;
  for (int shift = 0; shift < 32; shift += 8) {
    u8 x = a >> shift, y = b >> shift;
    dot += x * y, signed_dot += (i8)x * (i8)y, distance += MAX(x, y) - MIN(x, y);
  }
  PUT(dot), PUT(signed_dot), PUT(distance);
  struct {
    u32 low : 3;
    i32 middle : 11;
    u32 high : 18;
  } fields = {a, b, c};
  fields.middle += fields.low;
  PUT(AS(u32, fields)), PUT(fields.middle);
}
