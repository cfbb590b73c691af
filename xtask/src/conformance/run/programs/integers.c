// Arithmetic on integers of every width.
#include "common.h"

#define ARITHMETIC(T, WRITE)                                                                       \
  T a = (T)IN64(0), b = (T)IN64(2), c = (T)IN64(4);                                                \
  u32 shift = in[6] % (8 * sizeof(T));                                                             \
  WRITE((T)(a + b));                                                                               \
  WRITE((T)(a - b));                                                                               \
  WRITE((T)(a * b));                                                                               \
  WRITE((T)(a * b + c));                                                                           \
  WRITE((T)(a + b + c));                                                                           \
  WRITE((T)(17 - a));                                                                              \
  WRITE((T)((a & b) | (~a & c)));                                                                  \
  WRITE((T)(a ^ b ^ c));                                                                           \
  WRITE((T)~(a | b));                                                                              \
  WRITE((T)((u64)a << shift));                                                                     \
  WRITE((T)(a >> shift));                                                                          \
  WRITE((T)MIN(a, b));                                                                             \
  WRITE((T)MAX(MAX(a, b), c));                                                                     \
  WRITE((T)MAX(MIN(a, (T)100), (T)5));                                                             \
  WRITE((T)(a > b ? a - b : b - a));                                                               \
  WRITE(__builtin_elementwise_add_sat(a, b));                                                      \
  WRITE(__builtin_elementwise_sub_sat(a, b));                                                      \
  PUT((a < b) | (a <= c) << 1 | (b > c) << 2 | (a >= 7) << 3 | (a == b) << 4 | (b != c) << 5);     \
  T result;                                                                                        \
  PUT(__builtin_add_overflow(a, b, &result));                                                      \
  PUT(__builtin_sub_overflow(a, c, &result));                                                      \
  PUT(__builtin_mul_overflow(b, c, &result));                                                      \
  WRITE(result);                                                                                   \
  T divisor = b >> shift;                                                                          \
  if (divisor != 0 && divisor != (T)-1) {                                                          \
    WRITE((T)(a / divisor));                                                                       \
    WRITE((T)(c % divisor));                                                                       \
  }                                                                                                \
  WRITE((T)(a / 7));                                                                               \
  WRITE((T)(a % 10));                                                                              \
  WRITE((T)(c / 16))

CASE(signed8) { ARITHMETIC(i8, PUT); }
CASE(unsigned8) { ARITHMETIC(u8, PUT); }
CASE(signed16) { ARITHMETIC(i16, PUT); }
CASE(unsigned16) { ARITHMETIC(u16, PUT); }
CASE(signed32) { ARITHMETIC(i32, PUT); }
CASE(unsigned32) { ARITHMETIC(u32, PUT); }
CASE(signed64) { ARITHMETIC(i64, PUT64); }
CASE(unsigned64) { ARITHMETIC(u64, PUT64); }

CASE(widening) {
  u32 a = in[0], b = in[1];
  i32 a24 = (i32)(a << 8) >> 8, b24 = (i32)(b << 8) >> 8;
  PUT((u64)a * b >> 32);
  PUT((i64)(i32)a * (i32)b >> 32);
  PUT64((u64)a * b + IN64(2));
  PUT64((i64)(i32)a * (i32)b + (i64)IN64(4));
  PUT((a & 0xffffff) * (b & 0xffffff) + in[2]);
  PUT(a24 * b24 + (i32)in[3]);
  PUT64((i64)a24 * b24);
  PUT64((u64)(a & 0xffffff) * (b & 0xffffff));
  PUT((u16)a * (u32)(u16)b + in[4]);
  PUT((i16)a * (i16)b + (i32)in[5]);
  PUT64((IN64(0) << 3) + IN64(2));
  unsigned __int128 wide = (unsigned __int128)IN64(0) * IN64(2) + IN64(4);
  wide -= (unsigned __int128)IN64(6) << (a & 63);
  PUT64(wide);
  PUT64(wide >> 64);
  PUT64((__int128)wide >> (b & 127));
}
