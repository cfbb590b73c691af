// Work-items that work together: LDS, barriers and atomics.
#include "common.h"

typedef VECTOR(u32, 4) u32x4;

GRID(reduction, {3, 1, 1}, {256, 1, 1}) {
  SHARED u64 sums[256];
  u32 id = ITEM(x);
  sums[id] = IN64(0);
  for (u32 step = 128; step; step /= 2) {
    BARRIER();
    if (id < step)
      sums[id] += sums[id + step];
  }
  BARRIER();
  PUT64(sums[0]);
}

GRID(transpose, {2, 2, 1}, {12, 12, 1}) {
  SHARED u32 words[12][13];
  SHARED i8 bytes[12][12];
  SHARED i16 halves[12][12];
  SHARED u32x4 quads[144];
  u32 x = ITEM(x), y = ITEM(y);
  words[y][x] = in[0], bytes[y][x] = in[1], halves[y][x] = in[2] >> 16;
  quads[LOCAL_ID] = (u32x4){in[3], in[4], in[5], in[6]};
  BARRIER();
  PUT(words[x][y]), PUT(bytes[x][y]), PUT((u8)bytes[x][0]), PUT(halves[x][y]);
  PUT(words[x][0] + words[x][7]);
  PUT(__builtin_reduce_add(quads[143 - LOCAL_ID]));
  PUT(quads[x].y ^ quads[x + 64].y);
}

NOINLINE void order(LOCAL u32 *keys, u32 id, u32 run, u32 step) {
  u32 other = id ^ step, mine = keys[id], theirs = keys[other];
  BARRIER();
  keys[id] = (id < other) == !(id & run) ? MIN(mine, theirs) : MAX(mine, theirs);
  BARRIER();
}

GRID(bitonic, {1, 1, 1}, {128, 1, 1}) {
  SHARED u32 keys[128];
  keys[ITEM(x)] = in[0];
  BARRIER();
  for (u32 run = 2; run <= 128; run *= 2)
    for (u32 step = run / 2; step; step /= 2)
      order(keys, ITEM(x), run, step);
  PUT(keys[ITEM(x)]);
}

// Only what doesn't depend on the order of the work-items is kept.
#define ATOMIC(name, ...) __atomic_##name(__VA_ARGS__, __ATOMIC_RELAXED)
#define ATOMICS(SPACE, U, I, F, cells, value)                                                      \
  do {                                                                                             \
    SPACE U *cell = (SPACE U *)(cells) + 10 * (in[7] % 3);                                         \
    ATOMIC(fetch_add, cell, value);                                                                \
    ATOMIC(fetch_sub, cell + 1, value);                                                            \
    ATOMIC(fetch_or, cell + 2, value & in[2] & in[3] & in[4] & in[5] & 0x1f0f);                    \
    ATOMIC(fetch_xor, cell + 3, value);                                                            \
    ATOMIC(fetch_max, cell + 4, value);                                                            \
    ATOMIC(fetch_min, (SPACE I *)cell + 5, (I)value);                                              \
    ATOMIC(fetch_max, (SPACE I *)cell + 6, (I)value);                                              \
    ATOMIC(fetch_add, (SPACE F *)cell + 7, (F)(i8)value);                                          \
    ATOMIC(fetch_xor, cell + 8, ATOMIC(exchange_n, cell + 9, value) ^ value);                      \
  } while (0)
// Whichever value was exchanged last is in both of the last two cells, so they cancel.
#define SETTLED(cells, index) ((index) % 10 == 9 ? 0 : (cells)[index] ^ ((index) % 10 == 8 ? (cells)[(index) + 1] : 0))

GRID(local_atomics, {2, 1, 1}, {100, 1, 1}) {
  SHARED u32 narrow[30], product, tickets, taken[100];
  SHARED u64 wide[30];
  u32 id = ITEM(x);
  narrow[id % 30] = wide[id % 30] = tickets = 0, product = 1;
  BARRIER();
  ATOMICS(LOCAL, u32, i32, f32, narrow, in[0]);
  ATOMICS(LOCAL, u64, i64, f64, wide, IN64(0));
  taken[ATOMIC(fetch_add, &tickets, 1)] = 7;
  u32 seen = 0;
  while (!ATOMIC(compare_exchange_n, &product, &seen, seen * (in[1] | 1), 0, __ATOMIC_RELAXED)) {}
  BARRIER();
  PUT(SETTLED(narrow, id % 30)), PUT(product), PUT(taken[id]);
  PUT64(SETTLED(wide, id % 30));
}

// The last work-group to finish tidies up.
GRID(global_atomics, {4, 1, 1}, {50, 1, 1}) {
  u32 *narrow = all + 8;
  u64 *wide = (u64 *)(all + 40);
  ATOMICS(, u32, i32, f32, narrow, in[0]);
  ATOMICS(, u64, i64, f64, wide, IN64(0));
  ATOMIC(fetch_add, (u8 *)(all + 1) + in[1] % 4, in[2]);
  ATOMIC(fetch_add, (u16 *)(all + 2) + in[1] % 2, in[2]);
  u64 seen = 0;
  while (!ATOMIC(compare_exchange_n, (u64 *)all + 2, &seen, (seen + 1) * (IN64(3) | 1) - 1, 0,
                 __ATOMIC_RELAXED)) {}
  if (__atomic_fetch_add(all, 1, __ATOMIC_ACQ_REL) == 199)
    for (int i = 0; i < 30; i++)
      narrow[i] = SETTLED(narrow, i), wide[i] = SETTLED(wide, i);
}
