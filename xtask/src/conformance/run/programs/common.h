// What lets one source be both a GPU kernel and a native program (see native.c).
//
// A work-item has INPUTS dwords of its own at `in`, and PUTs up to SLOTS dwords at `out`.
//   CASE(name)      needs no other work-item. Optimised, it is also built with the same values in
//                   every lane, as name_uniform, which makes the compiler use scalar instructions.
//   GRID(name, …)   has its own numbers of groups and group size, and all of the output as `all`.
//   FRAME, WATCH    name the calls and variables whose values the native run logs at each PROBE.
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

#define INPUTS 8
#define SLOTS 128
#define VECTOR(type, count) type __attribute__((ext_vector_type(count)))
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline))
#define AS(type, value) __builtin_bit_cast(type, value)
#define IN64(index) ((u64)in[index] | (u64)in[(index) + 1] << 32)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#ifdef __AMDGCN__
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define LOCAL __attribute__((address_space(3)))
#define SHARED static __attribute__((loader_uninitialized)) LOCAL
#define ITEM(axis) __builtin_amdgcn_workitem_id_##axis()
#define GROUP(axis) __builtin_amdgcn_workgroup_id_##axis()
#define SIZE(axis) __builtin_amdgcn_workgroup_size_##axis()
#define GROUPS(axis) (__builtin_amdgcn_grid_size_##axis() / SIZE(axis))
#define WAVE __builtin_amdgcn_wavefrontsize()
#define BARRIER()                                                                                  \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(),            \
   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#define PUT(value) (*out++ = (u32)(value))
#define FRAME
#define WATCH_AS(name, layout)
// The checks know a probe by this instruction. The comment keeps two probes from being merged.
#define TEXT(number) #number
#define MARK(line) "s_sleep 0 ; " TEXT(line)
#define PROBE                                                                                      \
  do {                                                                                             \
    __builtin_amdgcn_sched_barrier(0);                                                             \
    __asm__ volatile(MARK(__LINE__)::: "memory");                                                  \
    __builtin_amdgcn_sched_barrier(0);                                                             \
  } while (0)
#define LIST(...)
#else
#include "native.h"
#endif

#define WATCH(name) WATCH_AS(name, LAYOUT(name))
#define WATCH_EACH(name) WATCH_AS(name, LAYOUT(name[0]))
#define LET(type, name, ...)                                                                       \
  const type name = __VA_ARGS__;                                                                   \
  WATCH(name)

#define LOCAL_ID (ITEM(x) + SIZE(x) * (ITEM(y) + SIZE(y) * ITEM(z)))
#define GROUP_ID (GROUP(x) + GROUPS(x) * (GROUP(y) + GROUPS(y) * GROUP(z)))
#define GLOBAL_ID (GROUP_ID * SIZE(x) * SIZE(y) * SIZE(z) + LOCAL_ID)

#define ENTRY(kernel, name, index)                                                                 \
  KERNEL kernel(const u32 *restrict input, u32 *restrict output) {                                 \
    u32 id = index;                                                                                \
    name##_body(input + INPUTS * id, output + SLOTS * id, output);                                 \
  }
#define BODY(name) INLINE void name##_body(const u32 *in, u32 *out, u32 *all)

#if defined __AMDGCN__ && defined __OPTIMIZE__
#define UNIFORM(name) ENTRY(name##_uniform, name, GROUP(x))
#else
#define UNIFORM(name)
#endif

// 80 work-items leave the last wave of a group partly empty.
#define CASE(name)                                                                                 \
  BODY(name);                                                                                      \
  ENTRY(name, name, GROUP(x) * 80 + ITEM(x))                                                       \
  UNIFORM(name) LIST(name, 1, {2, 1, 1}, {80, 1, 1}) BODY(name)
#define GRID(name, ...)                                                                            \
  BODY(name);                                                                                      \
  ENTRY(name, name, GLOBAL_ID) LIST(name, 0, __VA_ARGS__) BODY(name)

// Which NaN an operation gives is left open, by C and by IEEE 754.
INLINE u32 bits16(f16 value) { return value != value ? 0x7e00 : AS(u16, value); }
INLINE u32 bits32(f32 value) { return value != value ? 0x7fc00000 : AS(u32, value); }
INLINE u64 bits64(f64 value) { return value != value ? 0x7ff8ull << 48 : AS(u64, value); }
#define PUT64(value)                                                                               \
  do {                                                                                             \
    u64 whole_ = (value);                                                                          \
    PUT(whole_), PUT(whole_ >> 32);                                                                \
  } while (0)
#define PUT_F16(value) PUT(bits16(value))
#define PUT_F32(value) PUT(bits32(value))
#define PUT_F64(value) PUT64(bits64(value))
