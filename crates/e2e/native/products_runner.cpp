// Runs the kernel of products.c and prints each row of its results, so that tiers can be compared.
//
//   PROGRAM CODE_OBJECT
#include "hsa_client.hpp"

int main(int argc, char **argv) {
  if (argc != 2) return std::fprintf(stderr, "usage: %s CODE_OBJECT\n", argv[0]), 2;
  constexpr uint32_t threads = 128, rounds = 3;
  static double results[128][threads];
  HsaGpu gpu;
  gpu.load(argv[1]);
  void *out = gpu.allocate(sizeof results);
  Arguments arguments;
  arguments.add(&out, sizeof out);
  arguments.add(&rounds, sizeof rounds);
  gpu.select("products", {1, 1}, {threads, 1}, arguments);
  gpu.launch();
  require(hsa_memory_copy(results, out, sizeof results));
  for (const auto &row : results) {
    for (double element : row) std::printf("%.0f ", element);
    std::puts("");
  }
}
