// Start-up and copies, as a HIP program sees them.
//
//   latency init | hello | copy
#include <hip/hip_runtime.h>
#include <hsa/hsa.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "timing.hpp"

void require(bool succeeded, int line = __builtin_LINE()) {
  if (succeeded) return;
  std::fprintf(stderr, "latency.hip:%d failed\n", line);
  std::exit(2);
}

__global__ void count_up(int *out) { out[threadIdx.x] = threadIdx.x; }

void hello() {
  int *device, host[64];
  require(hipMalloc(&device, sizeof host) == hipSuccess);
  count_up<<<1, 64>>>(device);
  require(hipMemcpy(host, device, sizeof host, hipMemcpyDeviceToHost) == hipSuccess && host[63] == 63);
}

void copy(size_t size) {
  std::vector<char> from(size, 1), to(size, 2);
  void *device, *other;
  require(hipMalloc(&device, size) == hipSuccess && hipMalloc(&other, size) == hipSuccess);
  const double plain = median_seconds(15, [&] {
    std::memcpy(to.data(), from.data(), size);
    asm volatile("" ::"r"(to.data()) : "memory");
  });
  const auto speed = [&](void *destination, const void *source) {
    return plain / median_seconds(15, [&] {
      require(hipMemcpy(destination, source, size, hipMemcpyDefault) == hipSuccess);
      require(hipDeviceSynchronize() == hipSuccess);
    });
  };
  from.assign(size, 3);
  const double in = speed(device, from.data()), within = speed(other, device), out = speed(to.data(), other);
  require(to == from);
  std::printf("hipMemcpy of %zu MiB over memcpy (%.1f GB/s): to the device %.2fx, within it %.2fx, back %.2fx\n",
              size >> 20, size / plain / 1e9, in, within, out);
}

int main(int argc, char **argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "init") {
    std::printf("hsa_init: %.2f ms\n", seconds([] { require(hsa_init() == HSA_STATUS_SUCCESS); }) * 1e3);
  } else if (mode == "hello") {
    hello();
  } else {
    require(mode == "copy");
    for (size_t mebibytes : {1, 16, 256}) copy(mebibytes << 20);
  }
}
