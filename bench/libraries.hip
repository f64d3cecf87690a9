// AMD's libraries beside the host's own: rocBLAS against OpenBLAS on all cores, rocPRIM against the C++ library on one.
//
//   libraries [sgemm | reduce | scan | sort]...
#include <cblas.h>
#include <hip/hip_runtime.h>
#include <rocblas/rocblas.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_scan.hpp>
#include <string>
#include <thread>

#include "timing.hpp"

void require(bool succeeded, int line = __builtin_LINE()) {
  if (succeeded) return;
  std::fprintf(stderr, "libraries.hip:%d failed\n", line);
  std::exit(2);
}

template <class T> T *upload(const std::vector<T> &host) {
  T *device;
  require(hipMalloc(&device, host.size() * sizeof(T)) == hipSuccess);
  require(hipMemcpy(device, host.data(), host.size() * sizeof(T), hipMemcpyHostToDevice) == hipSuccess);
  return device;
}

// Times both sides, and checks that `result` then holds what `expected` does.
template <class T, class Ours, class Theirs>
void compare(const char *name, const T *result, const std::vector<T> &expected, Ours ours, Theirs theirs) {
  const auto launch = [&] {
    ours();
    require(hipDeviceSynchronize() == hipSuccess);
  };
  const double first = seconds(launch), own = median_seconds(3, launch), peer = median_seconds(3, theirs);
  std::vector<T> found(expected.size());
  require(hipMemcpy(found.data(), result, found.size() * sizeof(T), hipMemcpyDeviceToHost) == hipSuccess);
  require(found == expected);
  std::printf("%-8s %10.1f %12.1f %7.2fx %16.1f\n", name, peer * 1e3, own * 1e3, peer / own, first * 1e3);
  // OpenBLAS's threads spin for a while.
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
}

void sgemm(std::mt19937 &random) {
  constexpr int n = 2048;
  // Small integers, so that the order of the sums does not matter.
  std::vector<float> a(n * n), b(n * n), c(n * n);
  for (int i = 0; i < n * n; i++) a[i] = random() % 8, b[i] = random() % 8;
  float *da = upload(a), *db = upload(b), *dc = upload(c), one = 1, zero = 0;
  rocblas_handle handle;
  require(rocblas_create_handle(&handle) == rocblas_status_success);
  const auto plain = rocblas_operation_none;
  compare(
      "sgemm", dc, c,
      [&] { require(rocblas_sgemm(handle, plain, plain, n, n, n, &one, da, n, db, n, &zero, dc, n) == rocblas_status_success); },
      [&] { cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a.data(), n, b.data(), n, 0, c.data(), n); });
}

void primitive(const std::string &name, std::mt19937 &random) {
  constexpr size_t n = 16 << 20;
  std::vector<unsigned> in(n), out(name == "reduce" ? 1 : n);
  for (unsigned &value : in) value = random();
  unsigned *from = upload(in), *to = upload(out);
  const auto contest = [&](auto ours, auto theirs) {
    size_t size;
    require(ours(nullptr, size) == hipSuccess);
    void *scratch = upload(std::vector<char>(size));
    compare(name.c_str(), to, out, [&] { require(ours(scratch, size) == hipSuccess); }, theirs);
  };
  if (name == "reduce") {
    contest([&](void *scratch, size_t &size) { return rocprim::reduce(scratch, size, from, to, 0u, n); },
            [&] { out[0] = std::reduce(in.begin(), in.end()); });
  } else if (name == "scan") {
    contest([&](void *scratch, size_t &size) { return rocprim::inclusive_scan(scratch, size, from, to, n); },
            [&] { std::inclusive_scan(in.begin(), in.end(), out.begin()); });
  } else {
    require(name == "sort");
    contest([&](void *scratch, size_t &size) { return rocprim::radix_sort_keys(scratch, size, from, to, n); },
            [&] { out = in, std::sort(out.begin(), out.end()); });
  }
}

int main(int argc, char **argv) {
  std::vector<std::string> names(argv + 1, argv + argc);
  if (names.empty()) names = {"sgemm", "reduce", "scan", "sort"};
  std::mt19937 random(1);
  std::printf("%-8s %10s %12s %8s %16s\n", "", "peer ms", "wavelift ms", "speed", "first launch ms");
  for (const std::string &name : names) name == "sgemm" ? sgemm(random) : primitive(name, random);
}
