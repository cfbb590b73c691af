// The source of libdemo.so, the README's example. It needs no ROCm headers:
//   clang-22 -x hip -nogpuinc -nogpulib -no-hip-rt -O2 -g -fdebug-compilation-dir=. -fPIC -shared -nostdlib \
//     --offload-arch=gfx942 --offload-arch=gfx1100 --offload-compress demo.hip -o libdemo.so
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))

struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

__device__ static unsigned thread() {
  return __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
}

extern "C" __global__ void saxpy(float a, const float *x, float *y, unsigned n) {
  unsigned i = thread();
  if (i < n)
    y[i] += a * x[i];
}

// Large tiles run out of registers.
template <int Tile> __global__ void smooth(float *data, int rounds) {
  float tile[Tile];
#pragma unroll
  for (int i = 0; i < Tile; i++)
    tile[i] = data[thread() * Tile + i];
  while (rounds--)
#pragma unroll
    for (int i = 0; i < Tile; i++)
      tile[i] = 0.5f * (tile[i] + tile[(i + 1) % Tile]);
#pragma unroll
  for (int i = 0; i < Tile; i++)
    data[thread() * Tile + i] = tile[i];
}
template __global__ void smooth<48>(float *, int);
template __global__ void smooth<128>(float *, int);
