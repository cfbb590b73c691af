// Floating point in three widths: on any bits, and on numbers of like size, where rounding shows.
#include "common.h"

#define E(name) __builtin_elementwise_##name
// Adding 0 drops the sign of a zero, which min and max may take from either side. The product
// quiets a signalling NaN, which they may or may not ignore.
#define ARITHMETIC(T, WRITE)                                                                       \
  WRITE(a + b);                                                                                    \
  WRITE(a - b);                                                                                    \
  WRITE(a * b);                                                                                    \
  WRITE(a / b);                                                                                    \
  WRITE(1 / c);                                                                                    \
  WRITE(E(fma)(a, b, c));                                                                          \
  WRITE(E(fma)(-a, E(abs)(b), (T)1.25));                                                           \
  WRITE(E(fma)(a, (T)3.5, c));                                                                     \
  WRITE(-E(abs)(a) * (T)0.5 + b);                                                                  \
  WRITE((a + c) * 4);                                                                              \
  WRITE(E(sqrt)(E(abs)(a)));                                                                       \
  WRITE(E(floor)(a));                                                                              \
  WRITE(E(ceil)(b));                                                                               \
  WRITE(E(trunc)(c));                                                                              \
  WRITE(E(rint)(a));                                                                               \
  WRITE(E(round)(b));                                                                              \
  WRITE(E(copysign)(a, b == b ? b : 1));                                                           \
  T x = a * 3, y = b * 3, z = c * 3;                                                               \
  WRITE(E(min)(x, y) + 0);                                                                         \
  WRITE(E(max)(E(max)(x, y), z) + 0);                                                              \
  WRITE(E(min)(E(max)(x, (T)0), (T)1) + 0);                                                        \
  WRITE(E(min)(E(max)(y, (T)-2), (T)4) + 0);                                                       \
  WRITE(E(maximum)(a, b));                                                                         \
  WRITE(E(minimum)(E(minimum)(a, b), c));                                                          \
  WRITE(a < b ? c : a);                                                                            \
  PUT((a < b) | (a <= c) << 1 | (b > c) << 2 | (a >= 2) << 3 | (a == b) << 4 | (b != c) << 5 |     \
      !(a < c) << 6 | !(b >= c) << 7 | __builtin_isunordered(a, b) << 8 |                          \
      __builtin_islessgreater(a, c) << 9);                                                         \
  PUT(__builtin_fpclassify(0, 1, 2, 3, 4, a) | __builtin_isfinite(b) << 3 |                        \
      __builtin_isfpclass(c, 0x94) << 4)

CASE(any16) {
  f16 a = AS(f16, (u16)in[0]), b = AS(f16, (u16)(in[1] >> 16)), c = AS(f16, (u16)in[2]);
  ARITHMETIC(f16, PUT_F16);
}
CASE(near16) {
  f16 a = (i16)in[0] / 512.f, b = (i16)in[1] / 512.f, c = (i16)in[2] / 512.f;
  ARITHMETIC(f16, PUT_F16);
}
CASE(any32) {
  f32 a = AS(f32, in[0]), b = AS(f32, in[1]), c = AS(f32, in[2]);
  ARITHMETIC(f32, PUT_F32);
}
CASE(near32) {
  f32 a = (i32)in[0] * 0x1p-24f, b = (i32)in[1] * 0x1p-26f, c = (i32)in[2] * 0x1p-22f;
  ARITHMETIC(f32, PUT_F32);
}
CASE(any64) {
  f64 a = AS(f64, IN64(0)), b = AS(f64, IN64(2)), c = AS(f64, IN64(4));
  ARITHMETIC(f64, PUT_F64);
}
CASE(near64) {
  f64 a = (i64)IN64(0) * 0x1p-56, b = (i64)IN64(2) * 0x1p-58, c = (i64)IN64(4) * 0x1p-54;
  ARITHMETIC(f64, PUT_F64);
}

CASE(exponents) {
  f32 narrow = AS(f32, in[0]);
  f64 wide = AS(f64, IN64(2));
  int exponent;
  PUT_F32(__builtin_ldexpf(narrow, (i8)in[1]));
  PUT_F64(__builtin_ldexp(wide, (i32)in[1] % 1200));
  PUT_F32(__builtin_frexpf(narrow, &exponent));
  PUT(__builtin_isfinite(narrow) ? exponent : 0);
  PUT_F64(__builtin_frexp(wide, &exponent));
  PUT(__builtin_isfinite(wide) ? exponent : 0);
}

// The hardware's logarithms and powers are within an ulp or so, as are the host's.
#define IS_NEAR(value, exact) (E(abs)((value) - (exact)) <= E(abs)(exact) * 1e-5f + 1e-5f)
CASE(transcendentals) {
  f32 x = (u16)in[0] / 4096.f + 0.25f, y = (i8)in[1] / 16.f;
  PUT(IS_NEAR(__builtin_exp2f(__builtin_log2f(x)), x));
  PUT(IS_NEAR(__builtin_logf(__builtin_expf(y)), y));
  PUT(__builtin_exp2f((i8)in[2] / 8) + 0.5f);
  f32 sine = __builtin_sinf(y), cosine = __builtin_cosf(y);
  PUT(IS_NEAR(sine * sine + cosine * cosine, 1.f));
  PUT((i32)(sine * 16 + 0.3f)), PUT((i32)(cosine * 16 + 0.3f));
}
