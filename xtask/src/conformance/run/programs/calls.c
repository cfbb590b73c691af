// Calls of every kind, and the frames that they need.
#include "common.h"

struct big {
  u64 key;
  u32 values[20];
  u8 tag;
};

NOINLINE u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + 2 * fibonacci(n - 2); }
NOINLINE u32 is_odd(u32 n);
NOINLINE u32 is_even(u32 n) { return n == 0 ? 1 : is_odd(n - 1); }
NOINLINE u32 is_odd(u32 n) { return n == 0 ? 0 : is_even(n - 1); }

CASE(recursion) {
  PUT(fibonacci(in[0] % 6));
  PUT(is_even(in[1] % 7));
}

NOINLINE u32 add(u32 a, u32 b) { return a + b; }
NOINLINE u32 multiply(u32 a, u32 b) { return a * b; }
NOINLINE u32 mix(u32 a, u32 b) { return add(a, 1) ^ multiply(b, 3); }
NOINLINE u32 forward(u32 a, u32 b) { return mix(b, a); }
// The loader has to relocate this.
u32 (*operations[])(u32, u32) = {add, multiply, mix, forward};
NOINLINE u32 apply(u32 (*operation)(u32, u32), u32 a) { return operation(a, a >> 3) + 1; }

CASE(pointers) {
  PUT(operations[in[0] & 3](in[1], in[2]));
  PUT(apply(in[3] & 1 ? mix : add, in[4]));
}

NOINLINE struct big make(const u32 *in) {
  struct big made = {IN64(0), {0}, in[2]};
  for (int i = 0; i < 20; i += 3)
    made.values[i] = in[i % INPUTS] + i;
  return made;
}
NOINLINE u64 consume(struct big big, u32 index) {
  big.values[index % 20] += big.tag;
  return big.key + big.values[index * 7 % 20];
}
#define EIGHT(p) u64 p##0, u64 p##1, u64 p##2, u64 p##3, u64 p##4, u64 p##5, u64 p##6, u64 p##7
#define MIXED(p) (p##0 + 2 * p##1 + 3 * p##2 + (p##3 ^ p##4) - p##5 + (p##6 | p##7))
#define SPREAD(k) IN64(0) + k, IN64(1), IN64(2) * k, IN64(3), IN64(4), IN64(5), IN64(6), k
// More than fit in registers.
NOINLINE u64 many(EIGHT(a), EIGHT(b), EIGHT(c), f16 half, i8 byte) {
  return MIXED(a) ^ MIXED(b) * MIXED(c) + bits16(half) + byte;
}

CASE(arguments) {
  struct big big = make(in);
  PUT64(consume(big, in[3]));
  PUT(big.values[in[3] % 20]);
  PUT64(many(SPREAD(1), SPREAD(2), SPREAD(3), (i8)in[0], in[1]));
}

NOINLINE u32 sum(const u32 *values, u32 count) {
  u32 total = 0;
  while (count--)
    total = total * 3 + values[count];
  return total;
}
NOINLINE u32 realigned(u32 seed) {
  __attribute__((aligned(128))) u32 block[4] = {seed, 1, seed * 5, 3};
  return sum(block, seed % 5) + (u64)block % 128;
}
NOINLINE u32 dynamic(u32 count) {
  u32 block[count];
  for (u32 i = 0; i < count; i++)
    block[i] = i * i + count;
  return sum(block, count) + realigned(count);
}
NOINLINE u32 large(u32 seed) {
  u32 block[1500];
  block[seed % 1499] = seed, block[seed % 1499 + 1] = 9;
  return sum(block + seed % 1499, 2) * seed;
}
// What it keeps across the call goes to registers that it must save.
NOINLINE u32 crowded(const u32 *in) {
  u32 kept[24], result = 0;
#pragma unroll
  for (int i = 0; i < 24; i++)
    kept[i] = ((const volatile u32 *)in)[i % INPUTS] + i;
  u32 factor = dynamic(kept[0] % 5 + 1);
#pragma unroll
  for (int i = 0; i < 24; i++)
    result = result * factor + kept[i];
  return result;
}

CASE(frames) {
  PUT(realigned(in[0]));
  if (in[1] & 3)
    PUT(crowded(in));
  PUT(large(in[2]));
}
