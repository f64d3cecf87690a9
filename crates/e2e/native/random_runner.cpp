// Runs generated kernels on the host and through HSA, and compares every word that they write.
//
//   PROGRAM CODE_OBJECT [FIRST]    prints "same NAME" or "differs NAME: ..." for each kernel from index FIRST on
#include <ucontext.h>

#include <random>

#include "hsa_client.hpp"
#include "random_kernel.h"

extern "C" const Kernel kernels[];

namespace {

struct Memory {
  u64 out[MOST_THREADS * OUTPUT_WORDS];
  u32 counters[COUNTERS];
  alignas(64) u32 in[INPUT_WORDS];
  f32 reals[INPUT_WORDS];
};

constexpr u32 scalar = 0x9d2c5680;
Memory initial, host, device;

// Mostly ordinary values, with the edges of each type among them.
void fill(Memory &memory) {
  std::mt19937 random(1);
  const u32 edges[] = {0, 1, 2, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 0x7fffffff, 0x80000000, 0xffffffff};
  const f32 real_edges[] = {0, -0.0f, 1, -1, 0.5, 2.5, 1e-40, -3e-8, 65504, 3e38, __builtin_inff(), __builtin_nanf("")};
  for (u32 &word : memory.in) {
    const u32 kind = random() % 8, bits = random();
    word = kind == 0 ? edges[bits % 12] : kind == 1 ? bits >> random() % 32 : bits;
  }
  for (f32 &real : memory.reals) {
    const u32 kind = random() % 16, bits = random();
    real = kind == 0 ? real_edges[bits % 12] : s32(bits) / f32(1u << (16 + kind));
  }
}

// The host's workgroup. A thread runs until it reaches a barrier, and then the next one does.
const Kernel *kernel;
u32 group, thread, finished;
ucontext_t scheduler, contexts[MOST_THREADS];
char stacks[MOST_THREADS][1 << 16];
u32 offered[MOST_THREADS];

void thread_main() {
  kernel->run(host.out, host.in, host.reals, host.counters, scalar);
  finished++;
}

void run_on_host() {
  const u32 threads = kernel->width * kernel->height;
  for (group = 0; group < kernel->groups; group++) {
    for (thread = 0; thread < threads; thread++) {
      getcontext(&contexts[thread]);
      contexts[thread].uc_stack = {stacks[thread], 0, sizeof stacks[thread]};
      contexts[thread].uc_link = &scheduler;
      makecontext(&contexts[thread], thread_main, 0);
    }
    for (finished = 0; finished < threads;)
      for (thread = 0; thread < threads; thread++) swapcontext(&scheduler, &contexts[thread]);
  }
}

bool report() {
  for (u32 i = 0; i < MOST_THREADS * OUTPUT_WORDS; i++) {
    if (device.out[i] == host.out[i]) continue;
    std::printf("differs %s: thread %u, word %u is %#lx, not %#lx\n", kernel->name, i / OUTPUT_WORDS, i % OUTPUT_WORDS,
                device.out[i], host.out[i]);
    return false;
  }
  const bool same = !std::memcmp(&device, &host, sizeof host);
  std::printf(same ? "same %s\n" : "differs %s: in the atomic counters or the inputs\n", kernel->name);
  return same;
}

} // namespace

extern "C" {
u32 host_thread() { return thread; }
u32 group_id() { return group; }
void barrier() { swapcontext(&contexts[thread], &scheduler); }

u32 host_exchange(u32 value, u32 from) {
  offered[thread] = value;
  barrier();
  value = offered[from];
  barrier();
  return value;
}

u64 host_ballot(bool vote, u32 wave_size) {
  offered[thread] = vote;
  barrier();
  u64 mask = 0;
  for (u32 lane = 0; lane < wave_size; lane++) mask |= u64(offered[thread / wave_size * wave_size + lane]) << lane;
  barrier();
  return mask;
}
}

int main(int argc, char **argv) {
  if (argc < 2) return std::fprintf(stderr, "usage: %s CODE_OBJECT [FIRST]\n", argv[0]), 2;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  HsaGpu gpu;
  gpu.load(argv[1]);
  gpu.dynamic_stack = 8192;
  Memory *const memory = static_cast<Memory *>(gpu.allocate(sizeof(Memory)));
  Arguments arguments;
  for (void *array : std::array<void *, 4>{memory->out, memory->in, memory->reals, memory->counters})
    arguments.add(&array, sizeof array);
  arguments.add(&scalar, sizeof scalar);
  fill(initial);

  bool all_same = true;
  for (kernel = &kernels[argc > 2 ? std::atoi(argv[2]) : 0]; kernel->name; kernel++) {
    host = initial;
    run_on_host();
    require(hsa_memory_copy(memory, &initial, sizeof initial));
    gpu.select(kernel->name, {kernel->groups, 1}, {kernel->width, kernel->height}, arguments);
    gpu.launch();
    require(hsa_memory_copy(&device, memory, sizeof device));
    all_same &= report();
  }
  return !all_same;
}
