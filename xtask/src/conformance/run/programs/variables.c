// Variables of each kind, in calls that are inlined, recursive and divergent.
#include "common.h"

struct sample {
  i32 id;
  i16 charge;
  u8 kind;
  u64 key;
  f32 weight;
};
typedef VECTOR(f32, 4) f32x4;

INLINE i32 square(i32 value) {
  FRAME;
  WATCH(value);
  LET(i32, product, value * value);
  PROBE;
  return product + value;
}

NOINLINE u32 descend(u32 depth, u32 seed) {
  FRAME;
  WATCH(depth);
  WATCH(seed);
  LET(u32, here, seed + depth);
  PROBE;
  if (depth == 0)
    return here;
  LET(u32, below, descend(depth - 1, here * 3));
  PROBE;
  return below * 2 - here + seed;
}

NOINLINE f64 widths(i8 byte, u16 half, i64 wide, f32 single, f64 real) {
  FRAME;
  WATCH(byte);
  WATCH(half);
  WATCH(wide);
  WATCH(single);
  WATCH(real);
  LET(i64, sum, wide + byte + half);
  LET(f64, scaled, real * single);
  LET(f16, small, byte);
  PROBE;
  LET(u32, deep, descend(half % 3, byte));
  PROBE;
  return scaled + sum + deep + small + real + wide;
}

NOINLINE u32 aggregates(struct sample sample, f32x4 vector) {
  FRAME;
  WATCH_AS(sample, "ihBQf");
  WATCH_AS(vector, "f");
  const u32 table[4] = {sample.id, square(sample.charge), sample.kind, 7};
  WATCH_EACH(table);
  if (sample.id & 1) {
    LET(f64, odd, widths(sample.kind, sample.charge, sample.key, sample.weight, vector.x));
    PROBE;
    return bits64(odd) + table[sample.kind & 3];
  }
  LET(u32, even, table[sample.kind & 3] + (i32)vector.z);
  PROBE;
  return even + sample.key + (i32)vector.y;
}

CASE(variables) {
  FRAME;
  LET(u32, same, GROUP(y) * 100 + 5);
  LET(i32, constant, -12);
  LET(u64, key, IN64(2));
  const struct sample sample = {in[0], in[1], in[4], key, (i16)in[5] / 8.f};
  WATCH_AS(sample, "ihBQf");
  const f32x4 vector = {(u8)in[6], 0.5f, (i8)in[7], -2};
  WATCH_AS(vector, "f");
  PROBE;
  for (u32 round = 0; round < in[7] % 3; round++) {
    LET(u32, turn, round * 2 + in[round]);
    PUT(square(turn));
  }
  PUT(aggregates(sample, vector) + same + constant);
  PROBE;
  PUT64(key);
}
