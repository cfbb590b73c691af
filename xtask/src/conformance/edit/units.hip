// Two source files in one, chosen by UNIT. The host code reaches across the device code in every
// way that an edit could break: data, tables of pointers, thread-local storage and exceptions.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int printf(const char *, ...);

#if UNIT == 1
__device__ int weights[4] = {2, 3, 5, 7};
__device__ __attribute__((noinline)) int weigh(int i) { return i < 2 ? weights[i] : weigh(i - 1) * i; }
extern "C" __global__ void scale(int *data, int factor) { *data *= weigh(factor); }
#ifdef LARGER
__device__ const int ballast[20000] = {1};
extern "C" __global__ void extra(int *data) { *data = ballast[*data]; }
#endif

int fail(int code) { throw code; }
#else
extern "C" __global__ void fill(float *data, float value) { *data = value; }

int fail(int code);
static thread_local int calls = 40;
static int twice(int x) { return calls++, 2 * x; }
int (*volatile table[])(int) = {twice, fail};
const char *volatile words[] = {"intact", "broken"};
static int zeros[5000];

int main() {
  int caught = 0;
  try { table[1](table[0](21)); } catch (int code) { caught = code; }
  printf("answers %d %d %s %d\n", caught, calls, words[0], ((volatile int *)zeros)[4999]);
  return 0;
}
#endif
