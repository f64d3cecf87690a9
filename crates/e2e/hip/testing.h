// The frame of every HIP test program. A program runs the cases named on its command line, or all of them.
// Each case prints one line with a digest of the values that it compared, so that tiers can be compared bit for bit.
#pragma once
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

// The host is the reference, so both sides must round alike.
#pragma clang fp contract(off)

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

struct Case {
  const char *name;
  void (*run)();
  bool by_default;
};
inline std::vector<Case> cases;
inline u64 digest;

#define LISTED_CASE(name, by_default)                                                   \
  static void name();                                                                   \
  static const bool name##_listed = (cases.push_back({#name, name, by_default}), true); \
  static void name()
#define CASE(name) LISTED_CASE(name, true)
#define CASE_ON_REQUEST(name) LISTED_CASE(name, false)

[[noreturn]] inline void fail(int line, const std::string &what) {
  throw std::runtime_error("line " + std::to_string(line) + ": " + what);
}

#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

inline void check(hipError_t status, int line = __builtin_LINE()) {
  if (status != hipSuccess) fail(line, hipGetErrorName(status));
}

// Waits for every launch so far.
inline void finish(int line = __builtin_LINE()) {
  check(hipGetLastError(), line);
  check(hipDeviceSynchronize(), line);
}

// Makes sure that earlier launches have been submitted, without waiting for them.
inline void nudge() {
  if (hipStreamQuery(nullptr) == hipErrorNotReady) (void)hipGetLastError();
}

// Adds values to the case's digest: the tiers must agree on them, whatever the host would compute.
template <class T> void record(const std::vector<T> &values) {
  const u8 *bytes = reinterpret_cast<const u8 *>(values.data());
  for (size_t i = 0; i < values.size() * sizeof(T); i++) digest = (digest ^ bytes[i]) * 0x100000001b3;
}

// Requires `actual[i]` to have the bits of `expected(i)`.
template <class T, class Expected>
void expect_each(const std::vector<T> &actual, Expected expected, int line = __builtin_LINE()) {
  for (u32 i = 0; i < actual.size(); i++) {
    const T wanted = expected(i);
    if (!std::memcmp(&actual[i], &wanted, sizeof wanted)) continue;
    std::ostringstream text;
    text.precision(17);
    text << "element " << i << " is " << +actual[i] << ", not " << +wanted;
    fail(line, text.str());
  }
  record(actual);
}

template <class T>
void expect_same(const std::vector<T> &actual, const std::vector<T> &expected, int line = __builtin_LINE()) {
  if (actual.size() != expected.size()) fail(line, "the sizes differ");
  expect_each(actual, [&](u32 i) { return expected[i]; }, line);
}

// Well-mixed bits that depend on `x` alone.
__host__ __device__ inline u32 mix(u32 x) {
  x = (x + 0x9e3779b9) * 0x85ebca6b;
  x = (x ^ x >> 15) * 0xc2b2ae35;
  return x ^ x >> 13;
}

template <class Element> auto tabulate(u32 count, Element element) {
  std::vector<decltype(element(0u))> values(count);
  for (u32 i = 0; i < count; i++) values[i] = element(i);
  return values;
}

inline std::vector<u32> noise(u32 count) { return tabulate(count, [](u32 i) { return mix(i); }); }

// An array in device memory.
template <class T> struct Buffer {
  T *data = nullptr;
  size_t count;

  explicit Buffer(const std::vector<T> &values) : count(values.size()) {
    check(hipMalloc(&data, bytes()));
    check(hipMemcpy(data, values.data(), bytes(), hipMemcpyHostToDevice));
  }
  explicit Buffer(size_t count) : Buffer(std::vector<T>(count)) {}
  Buffer(const Buffer &) = delete;
  ~Buffer() { (void)hipFree(data); }

  size_t bytes() const { return count * sizeof(T); }

  std::vector<T> read(int line = __builtin_LINE()) const {
    finish(line);
    std::vector<T> values(count);
    check(hipMemcpy(values.data(), data, bytes(), hipMemcpyDeviceToHost), line);
    return values;
  }
};

__device__ inline u32 global_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class Body> __global__ void each_thread(Body body) { body(global_id()); }

template <class T, class Function> __global__ void apply(T *out, const u32 *in, u32 count, Function function) {
  if (global_id() < count) out[global_id()] = function(in[global_id()]);
}

// Runs a pure function of one random word on both sides. The last wave is partly empty.
template <class Function> void expect_same_as_host(Function function, int line = __builtin_LINE()) {
  const u32 count = 1000;
  Buffer<u32> in(noise(count));
  Buffer<decltype(function(0u))> out(count);
  apply<<<(count + 255) / 256, 256>>>(out.data, in.data, count, function);
  expect_each(out.read(line), [&](u32 i) { return function(mix(i)); }, line);
}

inline hipDeviceProp_t properties(int device = 0) {
  hipDeviceProp_t found;
  check(hipGetDeviceProperties(&found, device));
  return found;
}

int main(int argc, char **argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  int ran = 0, failed = 0;
  for (const Case &test : cases) {
    if (argc > 1 ? !std::count(argv + 1, argv + argc, std::string(test.name)) : !test.by_default) continue;
    ran++;
    digest = 0xcbf29ce484222325;
    std::fprintf(stderr, "running %s\n", test.name);
    try {
      test.run();
      finish();
      std::printf("ok %s %016llx\n", test.name, digest);
    } catch (const std::exception &error) {
      std::printf("FAILED %s: %s\n", test.name, error.what());
      failed++;
    }
  }
  return failed || !ran;
}
