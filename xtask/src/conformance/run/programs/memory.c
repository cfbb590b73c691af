// Loads and stores of every width, in global, constant and private memory.
#include "common.h"

struct __attribute__((packed)) odd {
  u8 byte;
  u32 word;
  i16 half;
  u64 wide;
};
struct three {
  u32 x, y, z;
};

static const u16 primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31};
static const char *const names[] = {"zero", "one", "two", "three"};
u32 initialised[4] = {10, 20, 30, 40}, zeroed[300];

CASE(loads) {
  u32 at = in[7];
  PUT(((const u8 *)in)[at % 32]);
  PUT(((const i8 *)in)[at % 31]);
  PUT(((const u16 *)in)[at % 16]);
  PUT(((const i16 *)in)[at % 15]);
  PUT(((const u16 *)in)[3] | (u32)((const u16 *)in)[at % 13] << 16);
  const struct odd *odd = (const void *)((const u8 *)in + at % 16);
  PUT(odd->byte), PUT(odd->word), PUT(odd->half);
  PUT64(odd->wide);
  PUT(primes[at % 11]);
  PUT(names[at % 4][at % 3]);
  PUT(initialised[at % 4] + zeroed[at % 300]);
}

CASE(stores) {
  u8 *bytes = (u8 *)out;
  bytes[in[0] % 16] = in[1];
  bytes[16 + in[1] % 16] = in[2] >> 16;
  ((u16 *)out)[16 + in[2] % 8] = in[3] >> 16;
  *(struct three *)(out + 12) = *(const struct three *)(in + 1);
  *(struct odd *)(bytes + 64 + in[4] % 8) = (struct odd){in[0], in[1], in[2], IN64(3)};
  __builtin_memcpy(out + 32, in, 32);
  __builtin_memset(out + 48, in[5], in[6] % 23);
}

NOINLINE void insert(u32 *sorted, int count, u32 value) {
  for (; count > 0 && sorted[count - 1] > value; count--)
    sorted[count] = sorted[count - 1];
  sorted[count] = value;
}

CASE(stack_arrays) {
  u32 sorted[5];
  for (int i = 0; i < 5; i++)
    insert(sorted, i, in[i]);
  for (int i = 0; i < 5; i++)
    PUT(sorted[i]);
  volatile i8 bytes[67];
  volatile u16 halves[33];
  volatile u64 wides[19];
  volatile VECTOR(u32, 4) quads[9];
  u32 at = in[5];
  bytes[at % 67] = in[0], halves[at % 33] = in[1], wides[at % 19] = IN64(2);
  quads[at % 9] = (VECTOR(u32, 4)){in[0], in[1], in[2], in[3]};
  PUT(bytes[at % 67]), PUT(halves[at % 33]), PUT(__builtin_reduce_xor(quads[at % 9]));
  PUT64(wides[at % 19]);
}

NOINLINE u32 bump(u32 *anywhere) { return *anywhere += 5; }

// One flat instruction whose lanes go to three address spaces.
GRID(generic, {2, 1, 1}, {70, 1, 1}) {
  SHARED u32 shared[70];
  u32 own = in[0];
  shared[ITEM(x)] = in[1], out[9] = in[2];
  PUT(bump(in[3] % 3 == 0 ? &own : in[3] % 3 == 1 ? (u32 *)&shared[ITEM(x)] : all + SLOTS * GLOBAL_ID + 9));
  PUT(own), PUT(shared[ITEM(x)]);
}
