// Operations across lanes. Natively, each is the exchange that the instruction set defines.
#include "common.h"

#define LANE (LOCAL_ID % WAVE)

#ifdef __AMDGCN__
#define B(name) __builtin_amdgcn_##name
#define BALLOT_IF(is_active, vote) ((is_active) ? B(ballot_w64)(vote) : 0)
#define FIRST_IF(is_active, value) ((is_active) ? B(readfirstlane)(value) : 0)
#define READ_LANE(value, lane) B(readlane)(value, lane)
#define COUNT_BELOW(mask) B(mbcnt_hi)((mask) >> 32, B(mbcnt_lo)(mask, 0))
#define PULL(value, lane) B(ds_bpermute)((lane) * 4, value)
#define PUSH_XOR(value, mask) B(ds_permute)((LANE ^ (mask)) * 4, value)
#define SWIZZLE(value, pattern, source) B(ds_swizzle)(value, pattern)
#define DPP(value, control, rows, banks, zero, source) B(update_dpp)(99, value, control, rows, banks, zero)
#else
static u64 ballot(u32 vote) {
  u64 mask = 0;
  for (u32 lane = 0; lane < WAVE; lane++)
    mask |= (u64)exchange(vote, lane) << lane;
  return mask;
}
static u32 dpp(u32 value, u32 rows, u32 banks, u32 zero, i32 source) {
  u32 fetched = exchange(value, source);
  if (!(rows >> LANE / 16 & banks >> LANE / 4 % 4 & 1))
    return 99;
  return source >= 0 ? fetched : zero ? 0 : 99;
}
#define BALLOT_IF(is_active, vote) (ballot((is_active) && (vote)) * !!(is_active))
#define FIRST_IF(is_active, value) (exchange(value, __builtin_ctzg(ballot(!!(is_active)), 0)) * !!(is_active))
#define READ_LANE exchange
#define COUNT_BELOW(mask) __builtin_popcountll((mask) & ((1ull << LANE) - 1))
#define PULL exchange
#define PUSH_XOR(value, mask) exchange(value, LANE ^ (mask))
#define SWIZZLE(value, pattern, source) exchange(value, source)
#define DPP(value, control, rows, banks, zero, source) dpp(value, rows, banks, zero, source)
#endif

GRID(votes, {1, 1, 1}, {128, 1, 1}) {
  u64 mask = BALLOT_IF(1, in[0] & 1);
  PUT64(mask);
  PUT(COUNT_BELOW(mask));
  PUT64(BALLOT_IF(in[1] % 3, in[2] > in[3]));
  PUT(FIRST_IF(in[4] % 5 == 0, in[5]));
  PUT(READ_LANE(in[6], 19));
  PUT(READ_LANE(in[6], __builtin_popcountll(mask) % WAVE));
}

// From gfx10 on a permute stays within its half of a wave of 64, so these do too.
GRID(permutes, {1, 1, 1}, {128, 1, 1}) {
  PUT(PULL(in[0], (LANE & 32) | in[1] % 32));
  PUT(PUSH_XOR(in[2], 21));
  PUT(SWIZZLE(in[3], 0x1f | 5 << 10, LANE ^ 5));
  PUT(SWIZZLE(in[3], 0x18 | 3 << 5, (LANE & ~7) | 3));
  PUT(SWIZZLE(in[4], 0x801b, LANE ^ 3));
  u32 sum = in[5];
  for (u32 step = 1; step < 32; step *= 2)
    sum += PULL(sum, LANE ^ step);
  PUT(sum);
}

GRID(rows, {1, 1, 1}, {128, 1, 1}) {
  i32 lane = LANE, column = lane % 16, row = lane - column;
  PUT(DPP(in[0], 0xb1, 15, 15, 0, lane ^ 1));
  PUT(DPP(in[0], 0x103, 15, 15, 0, column < 13 ? lane + 3 : -1));
  PUT(DPP(in[1], 0x111, 15, 15, 1, column > 0 ? lane - 1 : -1) + in[2]);
  PUT(DPP(in[1], 0x114, 5, 14, 0, column > 3 ? lane - 4 : -1));
  PUT(DPP(in[2], 0x125, 15, 15, 0, row + (column + 11) % 16));
  PUT(DPP(in[3], 0x140, 15, 9, 1, lane ^ 15));
  PUT(DPP(in[3], 0x141, 15, 15, 1, lane ^ 7) ^ in[4]);
}
