// Each architecture feature of hip_common.h: what hipDeviceProp_t says of it, and a kernel that uses it.
// AMD's HIP reports funnel shifts and the __syncthreads variants as absent on every GPU, although they work.
#include "testing.h"

constexpr u32 threads = 512;

// Runs `update(cells, thread)` on every thread of one workgroup, with the cells in LDS or in global memory.
template <bool in_lds, class T, class Update> std::vector<T> contend(const std::vector<T> &initial, Update update) {
  Buffer<T> cells(initial);
  each_thread<<<in_lds ? 1 : 4, in_lds ? threads : threads / 4>>>(
      [=, cells = cells.data, count = initial.size()] __device__(u32 i) {
        if constexpr (in_lds) {
          __shared__ T shared[threads + 1];
          for (u32 j = i; j < count; j += threads) shared[j] = cells[j];
          __syncthreads();
          update(shared, i);
          __syncthreads();
          for (u32 j = i; j < count; j += threads) cells[j] = shared[j];
        } else {
          update(cells, i);
        }
      });
  return cells.read();
}

template <class T> __host__ __device__ T operand(u32 i) { return T(u64(mix(i)) << 31 ^ mix(~i)); }

template <bool in_lds, class T> void integer_atomics() {
  std::vector<T> expected = {5, T(-1), 0, T(-1), 0, 0, 1};
  const auto actual = contend<in_lds>(expected, [] __device__(T * cells, u32 i) {
    const T x = operand<T>(i);
    atomicAdd(&cells[0], x);
    atomicMin(&cells[1], x);
    atomicMax(&cells[2], x);
    atomicAnd(&cells[3], ~(T(1) << i % 29));
    atomicOr(&cells[4], T(1) << i % 27 * sizeof(T) / 4);
    atomicXor(&cells[5], x);
    for (T seen = 0, guess = 1; (seen = atomicCAS(&cells[6], guess, guess * (x | 1))) != guess;) guess = seen;
  });
  for (u32 i = 0; i < threads; i++) {
    const T x = operand<T>(i);
    expected[0] += x;
    expected[1] = std::min(expected[1], x);
    expected[2] = std::max(expected[2], x);
    expected[3] &= ~(T(1) << i % 29);
    expected[4] |= T(1) << i % 27 * sizeof(T) / 4;
    expected[5] ^= x;
    expected[6] *= x | 1;
  }
  expect_same(actual, expected);

  // Every thread must draw a different ticket.
  const auto tickets = contend<in_lds>(std::vector<T>(threads + 1), [] __device__(T * cells, u32) {
    atomicAdd(&cells[atomicAdd(&cells[threads], T(1))], T(1));
  });
  expect_each(tickets, [](u32 i) { return T(i < threads ? 1 : threads); });
}

template <bool in_lds> void wrapping_and_signed_atomics() {
  const auto actual = contend<in_lds>(std::vector<u32>(5), [] __device__(u32 * cells, u32 i) {
    atomicInc(&cells[0], 99);
    atomicDec(&cells[1], 99);
    atomicSub(&cells[2], 3u);
    atomicMin(reinterpret_cast<int *>(&cells[3]), 100 - int(i));
    atomicMax(reinterpret_cast<int *>(&cells[4]), 100 - int(i));
  });
  expect_same(actual, {threads % 100, 100 - threads % 100, -3 * threads, 101 - threads, 100});
}

// No value may be lost or doubled, whatever the order.
template <bool in_lds> void float_exchange() {
  auto values = contend<in_lds>(std::vector<float>(threads + 1), [] __device__(float *cells, u32 i) {
    cells[i] = atomicExch(&cells[threads], (i + 1) * 0.5f);
  });
  std::sort(values.begin(), values.end());
  expect_each(values, [](u32 i) { return i * 0.5f; });
}

// The sums are exact, so their order does not matter.
template <bool in_lds, class T> void float_add() {
  const auto sums = contend<in_lds>(std::vector<T>(2), [] __device__(T * cells, u32 i) {
    atomicAdd(&cells[i % 2], T(i) / 4);
  });
  expect_same(sums, {T(255 * 256) / 4, T(256 * 256) / 4});
}

CASE(global_int32_atomics) {
  EXPECT(properties().arch.hasGlobalInt32Atomics);
  integer_atomics<false, u32>();
  wrapping_and_signed_atomics<false>();
}

CASE(shared_int32_atomics) {
  EXPECT(properties().arch.hasSharedInt32Atomics);
  integer_atomics<true, u32>();
  wrapping_and_signed_atomics<true>();
}

CASE(global_int64_atomics) {
  EXPECT(properties().arch.hasGlobalInt64Atomics);
  integer_atomics<false, u64>();
}

CASE(shared_int64_atomics) {
  EXPECT(properties().arch.hasSharedInt64Atomics);
  integer_atomics<true, u64>();
}

CASE(global_float_exchange) {
  EXPECT(properties().arch.hasGlobalFloatAtomicExch);
  float_exchange<false>();
}

CASE(shared_float_exchange) {
  EXPECT(properties().arch.hasSharedFloatAtomicExch);
  float_exchange<true>();
}

CASE(float_atomic_add) {
  EXPECT(properties().arch.hasFloatAtomicAdd);
  float_add<false, float>();
  float_add<true, float>();
  float_add<false, double>();
  float_add<true, double>();
}

CASE(doubles) {
  EXPECT(properties().arch.hasDoubles);
  expect_same_as_host([](u32 x) {
    const double a = int(x) / 777.0, b = mix(x) * 1e-3 + 1;
    return __builtin_fma(a / b, __builtin_trunc(a), float(b)) + double((long long)(a * b) % 1000);
  });
}

// The votes of thread `i`'s wave.
template <class Vote> u64 ballot_on_host(u32 i, Vote vote) {
  static const u32 wave = properties().warpSize;
  u64 mask = 0;
  for (u32 lane = 0; lane < wave; lane++) mask |= u64(vote(i - i % wave + lane)) << lane;
  return mask;
}

CASE(warp_vote) {
  EXPECT(properties().arch.hasWarpVote);
  Buffer<int> out(threads);
  each_thread<<<2, threads / 2>>>([out = out.data] __device__(u32 i) {
    out[i] = __any(mix(i) % 61 == 0) + 2 * __all(mix(i) % 67 != 0);
  });
  expect_each(out.read(), [](u32 i) {
    return !!ballot_on_host(i, [](u32 j) { return mix(j) % 61 == 0; }) +
           2 * !ballot_on_host(i, [](u32 j) { return mix(j) % 67 == 0; });
  });
}

CASE(warp_ballot) {
  EXPECT(properties().arch.hasWarpBallot);
  Buffer<u64> out(threads);
  each_thread<<<2, threads / 2>>>([out = out.data] __device__(u32 i) {
    if (i % 3) out[i] = __ballot(mix(i) & 1);
  });
  expect_each(out.read(), [](u32 i) { return i % 3 ? ballot_on_host(i, [](u32 j) { return j % 3 && mix(j) & 1; }) : 0; });
}

CASE(warp_shuffle) {
  EXPECT(properties().arch.hasWarpShuffle);
  const u32 wave = properties().warpSize;
  Buffer<u64> out(threads);
  each_thread<<<2, threads / 2>>>([=, out = out.data] __device__(u32 i) {
    const u64 x = operand<u64>(i);
    out[i] = __shfl(x, mix(i) % wave) + 3 * __shfl_up(x, 5) + 5 * __shfl_down(x, 3, 16) + 7 * __shfl_xor(x, wave - 2);
  });
  expect_each(out.read(), [&](u32 i) {
    const auto x = operand<u64>;
    return x(i - i % wave + mix(i) % wave) + 3 * x(i % wave >= 5 ? i - 5 : i) + 5 * x(i % 16 < 13 ? i + 3 : i) +
           7 * x(i ^ (wave - 2));
  });
}

CASE(funnel_shift) {
  EXPECT(!properties().arch.hasFunnelShift);
  Buffer<u32> out(threads);
  each_thread<<<2, threads / 2>>>([out = out.data] __device__(u32 i) {
    out[i] = __funnelshift_l(mix(i), mix(~i), i) + 3 * __funnelshift_r(mix(i), mix(~i), i);
  });
  expect_each(out.read(), [](u32 i) {
    const u64 both = u64(mix(~i)) << 32 | mix(i);
    return u32(both << i % 32 >> 32) + 3 * u32(both >> i % 32);
  });
}

CASE(system_fence) {
  EXPECT(properties().arch.hasThreadFenceSystem);
  u32 *words;
  check(hipHostMalloc(&words, (threads + 1) * sizeof(u32), hipHostMallocCoherent));
  words[threads] = 0;
  each_thread<<<4, threads / 4>>>([=] __device__(u32 i) {
    words[i] = mix(i);
    __threadfence_system();
    atomicAdd_system(&words[threads], 1u);
  });
  while (__atomic_load_n(&words[threads], __ATOMIC_ACQUIRE) < threads) nudge();
  expect_same(std::vector<u32>(words, words + threads), noise(threads));
  finish();
  check(hipHostFree(words));
}

CASE(syncthreads_variants) {
  EXPECT(!properties().arch.hasSyncThreadsExt);
  Buffer<int> out(3 * 200);
  each_thread<<<3, 200>>>([out = out.data] __device__(u32 i) {
    const int count = __syncthreads_count(i % 5 == 0), all = __syncthreads_and(i != 399);
    out[i] = count * 100 + !!all * 10 + !!__syncthreads_or(i == 470);
  });
  expect_each(out.read(), [](u32 i) { return 4000 + (i / 200 != 1) * 10 + (i / 200 == 2); });
}

CASE(three_dimensional_grid) {
  EXPECT(properties().arch.has3dGrid);
  Buffer<u32> out(2 * 3 * 4 * 5 * 6 * 7);
  each_thread<<<dim3(2, 3, 4), dim3(5, 6, 7)>>>([out = out.data] __device__(u32) {
    const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[block * 210 + thread] += (block * 210 + thread) * 100 + gridDim.z * 10 + blockDim.z;
  });
  expect_each(out.read(), [](u32 i) { return i * 100 + 47; });
}

CASE(wave_size) {
  const hipDeviceProp_t gpu = properties();
  EXPECT(gpu.warpSize == (gpu.gcnArchName[3] == '9' ? 64 : 32));
  Buffer<int> out(1);
  each_thread<<<1, 256>>>([out = out.data] __device__(u32) { atomicMax(out, __popcll(__ballot(1))); });
  expect_same(out.read(), {gpu.warpSize});
}
