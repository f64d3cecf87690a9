// What generated kernels are written in. Every operation here is defined for all inputs, and has the same result on
// the host as on an AMD GPU. NaNs differ between the two, so none lets a NaN's sign or payload be seen.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long s64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

enum { INPUT_WORDS = 4096, OUTPUT_WORDS = 16, COUNTERS = 16, MOST_THREADS = 512 };

// The host's view of one kernel.
struct Kernel {
  const char *name;
  void (*run)(u64 *out, const u32 *in, const f32 *reals, u32 *counters, u32 scalar);
  u32 groups, width, height;
};

#ifndef __cplusplus
typedef u16 u16x2 __attribute__((ext_vector_type(2)));
typedef s16 s16x2 __attribute__((ext_vector_type(2)));
typedef f16 f16x2 __attribute__((ext_vector_type(2)));
typedef f32 f32x2 __attribute__((ext_vector_type(2)));
typedef u32 u32x4 __attribute__((ext_vector_type(4)));

#define INLINE static inline __attribute__((always_inline))
#define CALLED static __attribute__((noinline))

#ifdef __AMDGCN__
#define KERNEL(size) __attribute__((amdgpu_kernel, visibility("protected"), amdgpu_flat_work_group_size(1, size))) void
#define GLOBAL __attribute__((address_space(1)))
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
#define thread_id(width) (__builtin_amdgcn_workitem_id_y() * width + __builtin_amdgcn_workitem_id_x())
#define group_id __builtin_amdgcn_workgroup_id_x
#define ballot __builtin_amdgcn_ballot_w64
#define read_lane __builtin_amdgcn_readlane
INLINE void barrier(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
// On RDNA the permute stays within 32 lanes, so it does here on every target.
INLINE u32 shuffle(u32 value, u32 thread, u32 from) {
  return __builtin_amdgcn_ds_bpermute(((thread & (WAVE - 32)) | from % 32) * 4, value);
}
#define rotate_row(value, thread, by) (u32)__builtin_amdgcn_update_dpp(0, (int)(value), 0x120 + by, 15, 15, 0)
#else
// The runner gives each thread a stack, and switches between them at barriers.
u32 host_thread(void), group_id(void);
void barrier(void);
u32 host_exchange(u32 value, u32 thread);
u64 host_ballot(_Bool vote, u32 wave_size);
#define KERNEL(size) static void
#define GLOBAL
#define SHARED static
#define thread_id(width) host_thread()
#define ballot(vote) host_ballot(vote, WAVE)
#define read_lane(value, lane) host_exchange(value, host_thread() / WAVE * WAVE + (lane))
#define shuffle(value, thread, from) host_exchange(value, thread / 32 * 32 + (from) % 32)
#define rotate_row(value, thread, by) host_exchange(value, thread / 16 * 16 + (thread - by) % 16)
#endif

#define atomic(operation, place, value) \
  __scoped_atomic_fetch_##operation(place, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
#define min __builtin_elementwise_min
#define max __builtin_elementwise_max
#define add_sat __builtin_elementwise_add_sat
#define sub_sat __builtin_elementwise_sub_sat
#define fma __builtin_elementwise_fma

// W is the type in which U's arithmetic wraps, where C would promote it to int.
#define INTEGER_OPERATIONS(U, S, W)                                                       \
  INLINE U divide_##U(U a, U b) { return a / (b ? b : 1); }                               \
  INLINE U modulo_##U(U a, U b) { return a % (b ? b : 1); }                               \
  INLINE U divide_signed_##U(S a, S b) { return a / (b == 0 || b == -1 ? 1 : b); }        \
  INLINE U modulo_signed_##U(S a, S b) { return a % (b == 0 || b == -1 ? 1 : b); }        \
  INLINE U magnitude_##U(S a) { return a < 0 ? -(W)a : (W)a; }                            \
  INLINE U distance_##U(U a, U b) { return a > b ? a - b : b - a; }                       \
  INLINE U choose_##U(U mask, U a, U b) { return (mask & a) | (~mask & b); }
INTEGER_OPERATIONS(u8, s8, u32)
INTEGER_OPERATIONS(u16, s16, u32)
INTEGER_OPERATIONS(u32, s32, u32)
INTEGER_OPERATIONS(u64, s64, u64)

// Adding zero hides which of two zeros a minimum chose, which C leaves open.
#define FLOAT_OPERATIONS(F, U)                                                                                   \
  INLINE U bits_##F(F a) { return a == a ? ((union { F real; U bits; }){.real = a}).bits : 1; }                   \
  INLINE F from_bits_##F(U bits) {                                                                               \
    const F a = ((union { F real; U bits; }){.bits = bits}).real;                                                \
    return a == a ? a : (F)1;                                                                                    \
  }                                                                                                              \
  INLINE F least_##F(F a, F b) { return __builtin_elementwise_minnum(a, b) + (F)0; }                             \
  INLINE F greatest_##F(F a, F b) { return __builtin_elementwise_maxnum(a, b) + (F)0; }                          \
  INLINE F with_sign_##F(F a, F b) { return __builtin_elementwise_copysign(a, b == b ? b : (F)1); }              \
  INLINE F within_##F(F a, f32 low, f32 high) { return a > low && a < high ? a : (F)0; }
FLOAT_OPERATIONS(f16, u16)
FLOAT_OPERATIONS(f32, u32)
FLOAT_OPERATIONS(f64, u64)

// Keeps the compiler from fusing a conversion with the operation before it, which would round once instead of twice.
INLINE f32 rounded(f32 a) {
#ifdef __AMDGCN__
  __asm__("" : "+v"(a));
#endif
  return a;
}

INLINE u64 bits_f16x2(f16x2 a) { return bits_f16(a.x) | (u32)bits_f16(a.y) << 16; }
INLINE u64 bits_f32x2(f32x2 a) { return bits_f32(a.x) | (u64)bits_f32(a.y) << 32; }
INLINE u64 bits_u16x2(u16x2 a) { return a.x | (u32)a.y << 16; }
INLINE u32 fold(u32x4 a) { return a.x + (a.y ^ a.z) - a.w; }
#endif
