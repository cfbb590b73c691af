// Vectors, which become packed instructions.
#include "common.h"

typedef VECTOR(u8, 4) u8x4;
typedef VECTOR(i16, 2) i16x2;
typedef VECTOR(u16, 2) u16x2;
typedef VECTOR(f16, 2) f16x2;
typedef VECTOR(f32, 2) f32x2;
typedef VECTOR(u32, 8) u32x8;

#define E(name) __builtin_elementwise_##name
#define INTEGERS(T)                                                                                \
  T a = AS(T, in[0]), b = AS(T, in[1]), c = AS(T, in[2]);                                          \
  PUT(AS(u32, a + b));                                                                             \
  PUT(AS(u32, a - c));                                                                             \
  PUT(AS(u32, a * b));                                                                             \
  PUT(AS(u32, a * b + c));                                                                         \
  PUT(AS(u32, a + 3));                                                                             \
  PUT(AS(u32, b - 100));                                                                           \
  PUT(AS(u32, a << (b & 7)));                                                                      \
  PUT(AS(u32, a >> (c & 7)));                                                                      \
  PUT(AS(u32, b >> 3));                                                                            \
  PUT(AS(u32, E(min)(a, b)));                                                                      \
  PUT(AS(u32, E(max)(a, c)));                                                                      \
  PUT(AS(u32, E(add_sat)(a, b)));                                                                  \
  PUT(AS(u32, E(sub_sat)(a, c)));                                                                  \
  PUT(AS(u32, a < b));                                                                             \
  a.xy = b.yx + c.xx;                                                                              \
  PUT(AS(u32, a))

CASE(bytes) { INTEGERS(u8x4); }
CASE(shorts) { INTEGERS(i16x2); }
CASE(words) { INTEGERS(u16x2); }

#define BOTH(T, WRITE, value)                                                                      \
  do {                                                                                             \
    T pair = value;                                                                                \
    WRITE(pair.x), WRITE(pair.y);                                                                  \
  } while (0)
#define FLOATS(T, WRITE)                                                                           \
  T a = __builtin_convertvector(AS(i16x2, in[0]), T) / 128;                                        \
  T b = __builtin_convertvector(AS(i16x2, in[1]), T) / 512;                                        \
  T c = __builtin_convertvector(AS(u16x2, in[2]) >> 4, T);                                         \
  BOTH(T, WRITE, a + b);                                                                           \
  BOTH(T, WRITE, a - c.yx);                                                                        \
  BOTH(T, WRITE, a.yy * b);                                                                        \
  BOTH(T, WRITE, a * 2 + 1);                                                                       \
  BOTH(T, WRITE, (b * (T){0.5, -3}));                                                              \
  BOTH(T, WRITE, E(fma)(a, -b, c));                                                                \
  BOTH(T, WRITE, E(fma)((T){-a.y, a.x}, b.xx, c));                                                 \
  BOTH(T, WRITE, E(min)(a, b) + 0);                                                                \
  BOTH(T, WRITE, E(max)(E(abs)(a), c));                                                            \
  BOTH(T, WRITE, a / b)

CASE(halves) { FLOATS(f16x2, PUT_F16); }
CASE(singles) { FLOATS(f32x2, PUT_F32); }

// A register that is chosen at run time.
CASE(indexed) {
  u32x8 all_inputs = {in[0], in[1], in[2], in[3], in[4], in[5], in[6], in[7]};
  VECTOR(u32, 16) wide = __builtin_shufflevector(all_inputs, all_inputs * 3, 0, 9, 2, 11, 4, 13, 6,
                                                 15, 8, 1, 10, 3, 12, 5, 14, 7);
  wide[in[0] & 15] = 42;
  PUT(wide[in[1] & 15]);
  PUT(__builtin_reduce_add(wide));
  PUT(__builtin_reduce_max(all_inputs));
}
