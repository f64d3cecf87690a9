// What ordinary kernels are made of: arithmetic, divergence, LDS, barriers, scratch, flat pointers and calls.
#include <hip/hip_fp16.h>

#include "testing.h"

CASE(integer_arithmetic) {
  expect_same_as_host([](u32 x) {
    const u32 y = mix(x) >> x % 31 | 1;
    return (x / y) ^ (x % y) * 3 ^ u32(int(x) / int(y >> 1 | 1)) ^ u32(u64(x) * y >> 32) ^ u32(int(x) >> y % 32) ^
           __builtin_popcount(x) << 7 ^ __builtin_clz(y) << 13 ^ __builtin_bitreverse32(x) ^ __builtin_bswap32(y);
  });
}

CASE(wide_integer_arithmetic) {
  expect_same_as_host([](u32 x) {
    const u64 a = u64(x) << 32 | mix(x), b = a * 0x9e3779b97f4a7c15 >> x % 61 | 1;
    return a / b + a % b * 5 + (a << b % 64) + u64((long long)a >> x % 64) + u64((unsigned __int128)a * b >> 64);
  });
}

CASE(float_arithmetic) {
  expect_same_as_host([](u32 x) {
    const float a = int(x) / 65536.0f, b = (mix(x) % 1000 + 1) * 0.37f;
    return __builtin_fmaf(a / b, __builtin_floorf(b), -__builtin_fabsf(a)) + __builtin_rintf(a) * float(int(a) % 7);
  });
  expect_same_as_host([](u32 x) { return float(x % 4096) * 1e-41f + 1e-44f; });
}

CASE(approximate_functions) {
  Buffer<float> out(512);
  each_thread<<<2, 256>>>([out = out.data] __device__(u32 i) {
    const float x = (i + 1) / 128.0f;
    out[i] = __sinf(x) + __cosf(x) + __expf(-x) + __logf(x) + rsqrtf(x);
  });
  const auto values = out.read();
  for (u32 i = 0; i < values.size(); i++) {
    const double x = (i + 1) / 128.0;
    EXPECT(std::abs(values[i] - (sin(x) + cos(x) + exp(-x) + log(x) + 1 / sqrt(x))) < 1e-5);
  }
  record(values);
}

CASE(packed_halves) {
  Buffer<float> out(256);
  each_thread<<<1, 256>>>([out = out.data] __device__(u32 i) {
    const __half2 sum = __hfma2(__floats2half2_rn(i, i % 16), __floats2half2_rn(2, -3), __floats2half2_rn(1, 0.5f));
    out[i] = __low2float(sum) * __high2float(sum);
  });
  expect_each(out.read(), [](u32 i) { return (2.0f * i + 1) * (0.5f - 3.0f * (i % 16)); });
}

CASE(divergent_loops) {
  expect_same_as_host([](u32 x) {
    u32 steps = 0;
    for (u64 n = x % 5000 + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
  });
}

CASE(nested_divergence) {
  expect_same_as_host([](u32 x) {
    u32 sum = 0;
    for (u32 i = 0; i < x % 9; i++) {
      for (u32 j = i; j < 12; j++) {
        const u32 choice = mix(x + i * 16 + j);
        if (choice % 7 == 0) break;
        if (choice % 5 == 0) continue;
        if (choice % 97 == 0) return ~sum;
        switch (choice >> 29) {
          case 0: sum += j; break;
          case 1: sum ^= choice; [[fallthrough]];
          case 2: sum *= 3; break;
          case 5: sum = sum / (j + 1); break;
          default: sum -= i;
        }
      }
    }
    return sum;
  });
}

CASE(private_array_in_scratch) {
  expect_same_as_host([](u32 x) {
    u32 words[200];
    u8 bytes[67];
#pragma nounroll
    for (u32 i = 0; i < 200; i++) words[i] = x + i, bytes[i % 67] = x >> i % 24;
#pragma nounroll
    for (u32 i = 0; i < 50; i++) words[mix(x + i) % 200] += bytes[words[mix(x - i) % 200] % 67]++;
    u32 sum = 0;
#pragma nounroll
    for (u32 i = 0; i < 200; i++) sum = sum * 31 + words[i];
    return sum;
  });
}

CASE(private_array_in_registers) {
  expect_same_as_host([](u32 x) {
    typedef u32 Words __attribute__((ext_vector_type(16)));
    Words words = x;
    for (u32 i = 0; i < 20; i++) words[mix(x + i) % 16] += words[mix(x - i) % 16] >> 3;
    return words[x % 16];
  });
}

CASE(narrow_and_unaligned_accesses) {
  const auto input = tabulate(2048, [](u32 i) { return u8(mix(i)); });
  const auto gather = [](const u8 *bytes, u32 i) {
    u64 wide;
    __builtin_memcpy(&wide, bytes + 3 * i + 1, 8);
    return short(wide % 1009 + (signed char)bytes[i] + reinterpret_cast<const short *>(bytes)[511 - i]);
  };
  Buffer<u8> in(input);
  Buffer<short> out(512);
  each_thread<<<4, 128>>>([=, in = in.data, out = out.data](u32 i) { out[i] = gather(in, i); });
  expect_each(out.read(), [&](u32 i) { return gather(input.data(), i); });
}

__global__ void block_sums(u32 *out, const u32 *in) {
  extern __shared__ u32 partial[];
  partial[threadIdx.x] = in[global_id()];
  for (u32 half = blockDim.x / 2; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (!threadIdx.x) out[blockIdx.x] = partial[0];
}

CASE(reduction_in_dynamic_lds) {
  Buffer<u32> in(noise(4096));
  for (u32 size : {1, 16, 64, 256, 1024}) {
    Buffer<u32> out(4096 / size);
    block_sums<<<4096 / size, size, size * sizeof(u32)>>>(out.data, in.data);
    expect_each(out.read(), [&](u32 block) {
      u32 sum = 0;
      for (u32 i = 0; i < size; i++) sum += mix(block * size + i);
      return sum;
    });
  }
}

__global__ void multiply_tiles(float *c, const float *a, const float *b, u32 n) {
  __shared__ float left[16][17], right[16][17];
  const u32 x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
  float sum = 0;
  for (u32 tile = 0; tile < n; tile += 16) {
    left[y][x] = a[row * n + tile + x];
    right[y][x] = b[(tile + y) * n + column];
    __syncthreads();
    for (u32 k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

CASE(tiled_matrix_product) {
  const u32 n = 48;
  const auto matrix = tabulate(2 * n * n, [](u32 i) { return int(mix(i)) / 1e9f; });
  Buffer<float> in(matrix), out(n * n);
  multiply_tiles<<<dim3(3, 3), dim3(16, 16)>>>(out.data, in.data, in.data + n * n, n);
  expect_each(out.read(), [&](u32 i) {
    float sum = 0;
    for (u32 k = 0; k < n; k++) sum += matrix[i / n * n + k] * matrix[n * n + k * n + i % n];
    return sum;
  });
}

CASE(all_of_lds) {
  Buffer<u64> out(2048);
  each_thread<<<2, 1024>>>([out = out.data] __device__(u32 i) {
    __shared__ u64 all[8192];
    for (u32 j = threadIdx.x; j < 8192; j += 1024) all[j] = u64(j + blockIdx.x) << 29;
    __syncthreads();
    out[i] = all[mix(i) % 8192];
  });
  expect_each(out.read(), [](u32 i) { return u64(mix(i) % 8192 + i / 1024) << 29; });
}

// A GPU gives out LDS in blocks of 512 bytes or more, and programs that ask for too little rely on that.
// It is on request because `wavelift check` rightly reports it.
CASE_ON_REQUEST(lds_comes_in_whole_blocks) {
  Buffer<u32> out(128);
  each_thread<<<1, 128, 8>>>([out = out.data] __device__(u32 i) {
    extern __shared__ u32 block[];
    block[i] = mix(i);
    __syncthreads();
    out[i] = block[127 - i];
  });
  expect_each(out.read(), [](u32 i) { return mix(127 - i); });
}

CASE(barrier_after_some_waves_have_ended) {
  Buffer<u32> out(128);
  each_thread<<<1, 256>>>([out = out.data] __device__(u32 i) {
    __shared__ u32 words[128];
    if (i >= 128) return;
    words[i] = mix(i);
    __syncthreads();
    out[i] = words[127 - i];
  });
  expect_each(out.read(), [](u32 i) { return mix(127 - i); });
}

__device__ __noinline__ u32 swap_through(u32 *somewhere, u32 value) {
  const u32 old = *somewhere;
  *somewhere = value;
  return old;
}

CASE(flat_pointers_into_three_spaces) {
  Buffer<u32> global(std::vector<u32>(256, 3)), out(256);
  each_thread<<<2, 128>>>([global = global.data, out = out.data] __device__(u32 i) {
    __shared__ u32 shared[128];
    u32 own = 1;
    shared[threadIdx.x] = 2;
    u32 *const spaces[] = {&own, &shared[threadIdx.x], &global[i]};
    const u32 old = swap_through(spaces[mix(i) % 3], 9);
    out[i] = old * 1000 + own * 100 + shared[threadIdx.x] * 10 + global[i];
  });
  expect_each(out.read(), [](u32 i) { return std::vector<u32>{1923, 2193, 3129}[mix(i) % 3]; });
}

struct Record {
  u32 words[40];
  double weight;
};

__host__ __device__ __noinline__ Record stir(Record record, u32 salt) {
  for (u32 i = 0; i < salt % 40; i++) record.words[i] += mix(record.words[39 - i] + salt);
  record.weight = record.weight / 3 + salt;
  return record;
}

CASE(calls_with_arguments_on_the_stack) {
  expect_same_as_host([](u32 x) {
    Record record = stir({{x, 1, 2}, 0.5}, x);
    if (x & 64) record = stir(record, x >> 8);
    return record.weight + record.words[x % 40];
  });
}

CASE(large_kernel_arguments) {
  struct {
    u8 tag;
    u64 values[300];
  } table{7, {}};
  for (u32 i = 0; i < 300; i++) table.values[i] = u64(mix(i)) << 9;
  expect_same_as_host([=](u32 x) { return table.values[x % 300] + table.tag; });
}

__constant__ u32 weights[64];
__device__ u32 initialised[4] = {11, 22, 33, 44};
__device__ u32 *relocated = &initialised[2];

CASE(global_variables) {
  check(hipMemcpyToSymbol(HIP_SYMBOL(weights), noise(64).data(), sizeof weights));
  Buffer<u32> out(64);
  each_thread<<<1, 64>>>([out = out.data] __device__(u32 i) {
    out[i] = weights[63 - i] + initialised[i % 2] + *relocated;
    if (!i) initialised[3]++;
  });
  expect_each(out.read(), [](u32 i) { return mix(63 - i) + (i % 2 ? 22 : 11) + 33; });
  std::vector<u32> words(4);
  check(hipMemcpyFromSymbol(words.data(), HIP_SYMBOL(initialised), sizeof initialised));
  expect_same(words, {11, 22, 33, 45});
}

CASE(one_kernel_with_many_shapes) {
  for (u32 size : {1, 7, 33, 64, 100, 1023}) {
    Buffer<u32> out(3 * size + 1);
    each_thread<<<3, size>>>([out = out.data](u32 i) { out[i] = i + 1; });
    expect_each(out.read(), [&](u32 i) { return i < 3 * size ? i + 1 : 0; });
  }
}
