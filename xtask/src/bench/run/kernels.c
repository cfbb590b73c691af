// The kernels of the benchmark. Natively, a loop runs their work-items one after another.
typedef unsigned u32;

#ifdef __AMDGCN__
#define KERNEL(name) __attribute__((amdgpu_kernel, visibility("protected"))) void name(const u32 *in, u32 *out)
#define ID (__builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x())
#else
#define KERNEL(name) static inline void name(const u32 *in, u32 *out, u32 ID)
#endif

// Integer hashing and a chaotic map in floating point.
KERNEL(arithmetic) {
  u32 hash = in[ID];
  float x = (hash & 0xffff) / 65536.f, sum = 0;
  for (int round = 0; round < 256; round++) {
    hash = (hash ^ hash >> 15) * 0x2c1b3c6d + round;
    x = 3.9f * x * (1 - x);
    sum += hash & 64 ? x : x * x;
  }
  out[ID] = hash + (u32)sum;
}

// Streams, and gathers from all over 16 MB.
KERNEL(memory) {
  u32 mask = (1 << 22) - 1, sum = 0;
  for (u32 step = 0; step < 8; step++) {
    u32 value = in[(ID + step * 65537) & mask];
    sum += value ^ in[value & mask];
  }
  out[ID] = sum;
}

// Little but loads and stores in order, which is the host's best case.
KERNEL(stencil) {
  u32 mask = (1 << 22) - 1, sum = 0;
  for (int row = -1; row <= 1; row++)
    for (int column = -1; column <= 1; column++)
      sum += in[(ID + 2048 * row + column) & mask];
  out[ID] = sum;
}

#ifndef __AMDGCN__
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

// native INPUT OUTPUT, with NAME and ITEMS defined
int main(int count, char **arguments) {
  const u32 *in = mmap(0, 4ul * ITEMS, PROT_READ, MAP_PRIVATE, open(arguments[1], O_RDONLY), 0);
  u32 *out = malloc(4ul * ITEMS);
  for (u32 id = 0; id < ITEMS; id++)
    NAME(in, out, id);
  return fwrite(out, 4, ITEMS, fopen(arguments[2], "w")) != ITEMS;
}
#endif
