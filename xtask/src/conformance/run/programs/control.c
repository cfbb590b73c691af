// Branches and loops in which the lanes go different ways.
#include "common.h"

CASE(collatz) {
  u32 value = in[0] % 97 + 1, steps = 0;
  while (value != 1 && steps < 40) {
    value = value & 1 ? 3 * value + 1 : value / 2;
    steps++;
  }
  PUT(steps), PUT(value);
}

CASE(nested) {
  u32 sum = 0;
  for (u32 i = 0; i < in[0] % 5; i++) {
    if (in[1] >> i & 1)
      continue;
    for (u32 j = i; j < in[2] % 7; j++) {
      sum = sum * 31 + in[j];
      if (sum % 11 == 0)
        goto done;
      if (sum % 5 == 0)
        break;
    }
    PUT(sum);
  }
  sum ^= 0x55;
done:
  if (in[3] & 1 && (in[4] & 2 || sum > in[5]))
    return;
  PUT(sum);
}

CASE(switches) {
  u32 state = in[0];
  for (int round = 0; round < 4; round++) {
    switch (in[round] % 9) {
    case 0: state += in[5]; // falls through
    case 1: state *= 3; break;
    case 2: state = ~state; continue;
    case 3:
    case 5: state >>= 3; break;
    case 7: PUT(7); return;
    default: state -= round;
    }
    PUT(state);
  }
}

CASE(irreducible) {
  u32 value = in[0], fuel = in[1] % 6;
  if (value & 1)
    goto second;
first:
  value = value * 5 + 1;
second:
  value ^= value >> 7;
  if (fuel--)
    goto first;
  PUT(value);
}

GRID(indices, {2, 3, 2}, {5, 4, 3}) {
  PUT(ITEM(x)), PUT(ITEM(y)), PUT(ITEM(z));
  PUT(GROUP(x)), PUT(GROUP(y)), PUT(GROUP(z));
  PUT(SIZE(x)), PUT(SIZE(y)), PUT(SIZE(z));
  PUT(GROUPS(x)), PUT(GROUPS(y)), PUT(GROUPS(z));
}
