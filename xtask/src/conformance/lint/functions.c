// Functions that other code may call, so that the calling convention binds them: the corpus has only
// kernels. Each needs a different prologue.
#define PUBLIC __attribute__((noinline, visibility("default")))
#define KERNEL __attribute__((amdgpu_kernel)) void
#define VECTOR(type, count) type __attribute__((ext_vector_type(count)))
#define LOCAL __attribute__((address_space(3)))
#define GLOBAL __attribute__((address_space(1)))

typedef VECTOR(float, 32) wide;
struct big { double values[40]; char tag; };
extern int elsewhere(int);
extern __attribute__((noreturn)) void fail(int);

PUBLIC int leaf(int a, int b) { return a * b + (a >> 3); }
PUBLIC float loads(const float *from, LOCAL float *shared, int i) { return from[i] + shared[i]; }
PUBLIC int recursive(int n) { return n < 2 ? n : recursive(n - 1) * 3 + recursive(n - 2); }
PUBLIC int indirect(int (*pick)(int), int x) { return pick(x) + pick(x + 1); }
PUBLIC int tail(int x) { return elsewhere(x + 1); }
PUBLIC int checked(int x) { if (x < 0) fail(x); return x + 1; }
PUBLIC int trapping(int x) { if (x == 7) __builtin_trap(); return x; }
PUBLIC int impossible(int x) { switch (x) { case 1: return elsewhere(4); case 5: return 9; } __builtin_unreachable(); }
PUBLIC struct big by_value(struct big in, int i) { in.values[i] += elsewhere(i); return in; }
PUBLIC int aligned(int i) { _Alignas(256) volatile int slots[9]; slots[i] = elsewhere(i); return slots[3]; }
PUBLIC int dynamic(int n) { volatile int *slots = __builtin_alloca(4 * n); slots[n / 2] = elsewhere(n); return slots[0]; }
PUBLIC wide across_call(wide a, wide b) { wide c = a * b; return c * (float)elsewhere(1) + a - b; }
PUBLIC float indexed(wide a, int i) { a[i & 31] = 2; return a[(i >> 5) & 31] + elsewhere(i); }
PUBLIC double divides(double a, float b, long c, long d) { return a / b + c / d + __builtin_sqrtf(b); }
PUBLIC int swaps(int *at, int x) { return __atomic_exchange_n(at, x, __ATOMIC_SEQ_CST); }
PUBLIC void clobbers(void) { __asm__ volatile("" ::: "s34", "s35", "s36", "s48", "s64", "v40", "v41", "v56"); }
PUBLIC int loops(const int *from, int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += from[i] & 1 ? elsewhere(sum) : from[sum & 63];
  return sum;
}

static __attribute__((noinline)) wide private_function(wide a, const wide *from) {
  return a * from[0] + from[1] * from[2] - from[3];
}

KERNEL calls(GLOBAL wide *data, GLOBAL int *out) {
  int lane = __builtin_amdgcn_workitem_id_x();
  data[lane] = private_function(data[lane + 1], (const wide *)data) + across_call(data[2], data[3]);
  out[lane] = recursive(out[0]) + indirect(tail, lane) + loops((const int *)out, lane);
}

#if __has_builtin(__builtin_amdgcn_mfma_f32_32x32x8f16)
typedef VECTOR(_Float16, 4) factor;
typedef VECTOR(float, 16) tile;

KERNEL products(GLOBAL factor *in, GLOBAL tile *out, int n) {
  int lane = __builtin_amdgcn_workitem_id_x();
  tile sum = out[lane];
  VECTOR(float, 4) small = 0;
  for (int i = 0; i < n; i++) {
    sum = __builtin_amdgcn_mfma_f32_32x32x8f16(in[i + lane], in[i], sum, 0, 0, 0);
    small = __builtin_amdgcn_mfma_f32_4x4x1f32(sum[0], sum[5], small, 0, 0, 0);
    small = __builtin_amdgcn_mfma_f32_16x16x4f32(small[1], sum[2], small * 2, 0, 0, 0);
  }
  out[lane] = sum + small[3];
}
#endif
