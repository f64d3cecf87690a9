// Small kernels with one planted bug each, for `wavelift check`. With PLANT_BUGS unset, each is its own corrected twin.
// A comment `finds CHECK` marks every line that a report must name. A case on request ends the process.
#include <cstdlib>

#include "testing.h"

static const int bug = std::getenv("PLANT_BUGS") != nullptr;

#define KERNEL(name) __global__ void name##_kernel(u32 *out, u32 *in, int bug)
#define ID threadIdx.x

// `out` and `in` have 256 words. `in` counts from 0, or is left unwritten when the bug is planted and `fresh` is set.
static void launch(void (*kernel)(u32 *, u32 *, int), bool fresh = false, u32 groups = 1, u32 lds = 0) {
  Buffer<u32> out(256), in(tabulate(256, [](u32 i) { return i; }));
  u32 *unwritten;
  check(hipMalloc(&unwritten, 1024));
  kernel<<<groups, 256, lds>>>(out.data, fresh && bug ? unwritten : in.data, bug);
  finish();
  check(hipFree(unwritten));
}

#define PLANTED(name, ...)                          \
  KERNEL(name);                                     \
  CASE(name) { launch(name##_kernel, ##__VA_ARGS__); } \
  KERNEL(name)
#define FRESH true

// Memory.

PLANTED(read_past_the_end) {
  out[ID] = in[ID + bug];  // finds memory
}

PLANTED(write_past_the_end) {
  out[ID + bug] = ID;  // finds memory
}

PLANTED(one_byte_past_the_end) {
  reinterpret_cast<u8 *>(out)[768 + ID + bug] = 1;  // finds memory
}

PLANTED(vector_straddles_the_end) {
  if (ID < 64) reinterpret_cast<uint4 *>(out + bug)[ID] = make_uint4(ID, 1, 2, 3);  // finds memory
}

PLANTED(atomic_past_the_end) {
  atomicAdd(&out[ID + bug], 1);  // finds memory
}

PLANTED(uniform_read_past_the_end) {
  const u32 last = in[255 + bug];  // finds memory
  out[ID] = last;
}

PLANTED(missing_guard_in_the_last_workgroup, false, 2) {
  const u32 i = global_id();
  if (bug || i < 256) out[i] = i;  // finds memory
}

PLANTED(loop_runs_once_too_often) {
  u32 sum = 0;
#pragma nounroll
  for (u32 i = ID; i < 256 + bug; i += 16) sum += in[i];  // finds memory
  out[ID] = sum;
}

PLANTED(lds_write_past_the_end) {
  __shared__ u32 tile[256];
  tile[ID + bug] = ID;  // finds memory
  __syncthreads();
  out[ID] = tile[ID | 1];
}

PLANTED(lds_read_before_the_start) {
  __shared__ u32 tile[256];
  tile[ID] = ID;
  __syncthreads();
  out[ID] = tile[int(ID) - bug];  // finds memory
}

PLANTED(too_little_dynamic_lds, false, 1, bug ? 1020 : 1024) {
  extern __shared__ u32 dynamic[];
  dynamic[ID] = ID;  // finds memory
  __syncthreads();
  out[ID] = dynamic[ID / 2];
}

PLANTED(scratch_read_past_the_end) {
  u32 own[80];
  for (u32 i = 0; i < 80; i++) own[i] = in[i] + ID;
  const u32 found = own[ID % 80 + 40 * bug];  // finds memory
  out[ID] = found;
}

PLANTED(flat_pointer_past_the_end_of_lds) {
  __shared__ u32 tile[256];
  u32 *either = in[ID] % 2 ? tile + bug : out;
  either[ID] = ID;  // finds memory
  __syncthreads();
  if (ID % 2) out[ID] = either[ID - bug];
}

KERNEL(store) {
  out[ID] = ID;  // finds memory when dying
}

static void store_to(u32 *pointer) {
  store_kernel<<<1, 256>>>(pointer, nullptr, bug);
  finish();
}

CASE_ON_REQUEST(use_after_free) {
  u32 *pointer;
  check(hipMalloc(&pointer, 1024));
  if (bug) check(hipFree(pointer));
  store_to(pointer);
}

CASE_ON_REQUEST(host_pointer) {
  std::vector<u32> host(256);
  store_to(bug ? host.data() : Buffer<u32>(256).data);
}

CASE_ON_REQUEST(null_pointer) { store_to(bug ? nullptr : Buffer<u32>(256).data); }

CASE_ON_REQUEST(write_before_the_start) { store_to(Buffer<u32>(256).data - bug); }

KERNEL(misaligned_atomic) {
  atomicAdd(reinterpret_cast<u32 *>(reinterpret_cast<u8 *>(out) + 2 * bug), ID);  // finds memory when dying
}
CASE_ON_REQUEST(misaligned_atomic) { launch(misaligned_atomic_kernel); }

// Races.

#define BARRIER_UNLESS_BUG() \
  if (!bug) __syncthreads(); \
  asm volatile("" ::: "memory")

PLANTED(read_after_write) {
  __shared__ u32 tile[256];
  tile[ID] = in[ID];  // finds race
  BARRIER_UNLESS_BUG();
  out[ID] = tile[255 - ID];  // finds race
}

PLANTED(write_after_read) {
  __shared__ u32 tile[256];
  tile[ID] = in[ID];
  __syncthreads();
  out[ID] = tile[255 - ID];  // finds race
  BARRIER_UNLESS_BUG();
  tile[ID] = 7;  // finds race
  __syncthreads();
  in[ID] = tile[ID ^ 1];
}

PLANTED(write_after_write) {
  __shared__ u32 tile[256];
  tile[bug ? ID % 64 : ID] = ID;  // finds race
  __syncthreads();
  out[ID] = tile[ID % 64];
}

PLANTED(first_lane_publishes_late) {
  __shared__ u32 value;
  if (ID == 0) value = in[3];  // finds race
  BARRIER_UNLESS_BUG();
  out[ID] = value;  // finds race
}

PLANTED(last_lane_publishes_late) {
  __shared__ u32 value;
  if (ID == 255) value = in[3];  // finds race
  BARRIER_UNLESS_BUG();
  out[ID] = value;  // finds race
}

PLANTED(reduction_drops_its_barriers_too_early) {
  __shared__ u32 sums[256];
  sums[ID] = in[ID];
  __syncthreads();
#pragma nounroll
  for (u32 half = 128; half; half /= 2) {
    if (ID < half) sums[ID] += sums[ID + half];  // finds race
    if (!bug || half <= 64) __syncthreads();
  }
  if (ID == 0) *out = sums[0];
}

PLANTED(tile_is_refilled_while_in_use) {
  __shared__ u32 tile[256];
  u32 sum = 0;
#pragma nounroll
  for (u32 round = 0; round < 3; round++) {
    tile[ID] = in[ID] + round;  // finds race
    __syncthreads();
    sum += tile[ID ^ 128];  // finds race
    BARRIER_UNLESS_BUG();
  }
  out[ID] = sum;
}

PLANTED(histogram_is_cleared_while_in_use) {
  __shared__ u32 bins[256];
  bins[ID] = 0;  // finds race
  BARRIER_UNLESS_BUG();
  atomicAdd(&bins[in[ID] * 7 % 256], 1);  // finds race
  __syncthreads();
  out[ID] = bins[ID];
}

PLANTED(counter_is_not_atomic) {
  __shared__ u32 count;
  if (ID == 0) count = 0;
  __syncthreads();
  if (bug && ID % 64 == 0) count += in[ID] + 1;  // finds race
  if (!bug) atomicAdd(&count, in[ID]);
  __syncthreads();
  out[ID] = count;
}

PLANTED(bytes_of_one_dword_are_apart) {
  __shared__ u8 bytes[256];
  bytes[ID % 64 * 4 + ID / 64 / (1 + bug)] = ID;  // finds race
  __syncthreads();
  out[ID] = bytes[ID & ~3];
}

PLANTED(neighbours_across_a_wave_boundary) {
  __shared__ u32 tile[257];
  tile[ID] = in[ID];  // finds race
  asm volatile("" ::: "memory");
  out[ID] = tile[bug ? (ID + 1) % 256 : ID ^ 1];  // finds race
}

PLANTED(workgroups_write_the_same_words, false, 2) {
  if (ID < 128) out[ID + (bug ? 0 : 128 * blockIdx.x)] = blockIdx.x + 1;  // finds global-race
}

// Values that were never written.

#define SIDE_EFFECT(text) asm volatile("s_nop 0 ; " text ::: "memory")

PLANTED(unwritten_memory_decides_a_mask, FRESH) {
  if (in[ID] > 5)  // finds uninit
    SIDE_EFFECT("mask");
}

PLANTED(unwritten_memory_decides_a_branch, FRESH) {
  if (in[0] == 0)  // finds uninit
    SIDE_EFFECT("branch");
}

PLANTED(unwritten_memory_is_an_index, FRESH) {
  const u32 index = in[ID] % 256;
  out[index] = 1;  // finds uninit
}

PLANTED(unwritten_float_goes_through_arithmetic, FRESH) {
  const float x = __uint_as_float(in[ID]) * 2.0f + 1.0f;
  if (x * x > 3.0f)  // finds uninit
    SIDE_EFFECT("float");
}

PLANTED(unwritten_memory_goes_through_lds, FRESH) {
  __shared__ u32 tile[256];
  tile[ID] = in[ID];
  __syncthreads();
  if (tile[255 - ID] & 1)  // finds uninit
    SIDE_EFFECT("lds");
}

PLANTED(unwritten_memory_goes_through_a_shuffle, FRESH) {
  const u32 theirs = __shfl_xor(in[ID], 1);
  out[theirs & 255] = 1;  // finds uninit
}

PLANTED(counter_was_never_cleared, FRESH) {
  const u32 slot = atomicAdd(&in[ID], 1) % 256;
  out[slot] = 1;  // finds uninit
}

PLANTED(one_word_of_lds_is_left_out) {
  __shared__ u32 tile[256];
  if (ID >= bug) tile[ID] = in[ID];
  __syncthreads();
  if (tile[255 - ID] > 9)  // finds uninit
    SIDE_EFFECT("word");
}

PLANTED(private_array_is_partly_filled) {
  u32 own[80];
#pragma nounroll
  for (u32 i = 0; i < 80 - bug; i++) own[i] = in[i];
  out[own[ID % 80] % 256] = 1;  // finds uninit
}

PLANTED(register_was_never_written) {
  u32 value = ID;
  if (bug) asm volatile("v_mov_b32 %0, v77" : "=v"(value)::"v77");
  if (value > 3)  // finds uninit
    SIDE_EFFECT("register");
}

struct Padded {
  u8 tag;
  u8 padding[3];
};

KERNEL(write_tags) { reinterpret_cast<Padded *>(in)[ID].tag = ID; }
KERNEL(copy_words) { out[ID] = in[ID]; }
KERNEL(test_words) {
  if ((out[ID] >> 8 * bug & 0xff) > 3)  // finds uninit
    SIDE_EFFECT("padding");
}

CASE(padding_is_copied_freely_but_not_tested) {
  u32 *first, *second, *third;
  for (u32 **pointer : {&first, &second, &third}) check(hipMalloc(pointer, 1024));
  write_tags_kernel<<<1, 256>>>(nullptr, first, bug);
  copy_words_kernel<<<1, 256>>>(second, first, bug);
  check(hipMemcpy(third, second, 1024, hipMemcpyDeviceToDevice));
  test_words_kernel<<<1, 256>>>(third, nullptr, bug);
  finish();
  for (u32 *pointer : {first, second, third}) check(hipFree(pointer));
}

// Waits. Each instruction sequence is one statement, so that the compiler adds no waits of its own.

#if defined(__gfx1200__) || defined(__gfx1201__)
#define WAIT_FOR_LOADS(count) "s_wait_loadcnt " #count "\n"
#define WAIT_FOR_LDS "s_wait_dscnt 0\n"
#define WAIT_FOR_SCALARS(count) "s_wait_kmcnt " #count "\n"
#define BARE_BARRIER "s_barrier_signal -1\n s_barrier_wait -1\n"
#else
#define WAIT_FOR_LOADS(count) "s_waitcnt vmcnt(" #count ")\n"
#define WAIT_FOR_LDS "s_waitcnt lgkmcnt(0)\n"
#define WAIT_FOR_SCALARS(count) "s_waitcnt lgkmcnt(" #count ")\n"
#define BARE_BARRIER "s_barrier\n"
#endif

// Runs `before`, then `wait` unless the bug is planted, then `after`. %0 and %1 are vector registers, %2 a scalar one.
#define SEQUENCE(before, wait, after)                                                                       \
  u32 first, second, scalar;                                                                                \
  asm volatile(before "s_cmp_lg_u32 %6, 0\n s_cbranch_scc1 1f\n" wait "1:\n" after WAIT_FOR_LOADS(0)        \
                   WAIT_FOR_LDS WAIT_FOR_SCALARS(0)                                                         \
               : "=&v"(first), "=&v"(second), "=&s"(scalar)                                                 \
               : "v"(in + ID), "v"(4 * ID), "s"(in), "s"(bug), "v"(4 * (255 - ID))                          \
               : "memory", "scc");                                                                          \
  out[ID] = first
#define LOAD(to) "global_load_dword " to ", %3, off\n"

PLANTED(loaded_register_is_read_too_early) {
  SEQUENCE(LOAD("%1"), WAIT_FOR_LOADS(0), "v_mov_b32 %0, %1\n");  // finds wait
}

PLANTED(count_leaves_the_wrong_load_in_flight) {
  SEQUENCE(LOAD("%0") LOAD("%1") WAIT_FOR_LOADS(1), WAIT_FOR_LOADS(0), "v_xor_b32 %0, %0, %1\n");  // finds wait
}

PLANTED(loaded_register_is_overwritten_too_early) {
  SEQUENCE(LOAD("%0"), WAIT_FOR_LOADS(0), "v_mov_b32 %0, 1\n");  // finds wait
}

PLANTED(lds_result_is_read_too_early, false, 1, 1024) {
  SEQUENCE("ds_read_b32 %1, %4\n" WAIT_FOR_LOADS(0), WAIT_FOR_LDS, "v_mov_b32 %0, %1\n");  // finds wait
}

PLANTED(scalar_loads_return_in_any_order) {
  SEQUENCE("s_load_dword %2, %5, 0\n" WAIT_FOR_SCALARS(1), WAIT_FOR_SCALARS(0), "v_mov_b32 %0, %2\n");  // finds wait
}

PLANTED(lds_write_is_in_flight_at_the_barrier, false, 1, 1024) {
  SEQUENCE("ds_write_b32 %4, %4\n", WAIT_FOR_LDS, BARE_BARRIER "ds_read_b32 %0, %7\n");  // finds wait
}

// Hangs.

KERNEL(flag_is_never_set) {
  while (atomicAdd(&in[1 - bug], 0) == 0) {}  // finds hang when dying
}
CASE_ON_REQUEST(flag_is_never_set) { launch(flag_is_never_set_kernel); }

KERNEL(wave_never_comes_to_the_barrier) {
  if (ID >= 192) while (atomicAdd(&in[1 - bug], 0) == 0) {}  // finds hang when dying
  __syncthreads();  // finds hang when dying
  out[ID] = in[255 - ID];
}
CASE_ON_REQUEST(wave_never_comes_to_the_barrier) { launch(wave_never_comes_to_the_barrier_kernel); }

// Leaks.

CASE(allocation_is_never_freed) {
  void *pointer;
  check(hipMalloc(&pointer, 1234));  // finds leak
  if (!bug) check(hipFree(pointer));
}
