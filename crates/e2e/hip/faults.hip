// Programs with a bug. Each case must end the process; one that returns has failed, although it prints "ok".
// The culprit is always thread 7 of workgroup 2. A memory case first prints the address that it will touch.
#include <sys/mman.h>

#include <cassert>

#include "testing.h"

__device__ bool is_culprit() { return blockIdx.x == 2 && threadIdx.x == 31; }

extern "C" __global__ void stray_store(u32 *good, u32 *bad) { *(is_culprit() ? bad : good + global_id()) = 1; }

extern "C" __global__ void stray_load(u32 *good, u32 *bad) { good[global_id()] = *(is_culprit() ? bad : good + 256); }

extern "C" __global__ void stray_atomic(u32 *good, u32 *bad) { atomicAdd(is_culprit() ? bad : good, 1u); }

extern "C" __global__ void trapping() {
  if (is_culprit()) __builtin_trap();
}

extern "C" __global__ void asserting(u32 limit) { assert(!is_culprit() || threadIdx.x < limit); }

extern "C" __global__ void undecodable() {
  if (blockIdx.x == 2) asm volatile(".long 0xbfff0000");
}

void touch(void (*kernel)(u32 *, u32 *), void *bad, Buffer<u32> &&good = Buffer<u32>(257)) {
  std::printf("%#llx\n", reinterpret_cast<u64>(bad));
  kernel<<<4, 64>>>(good.data, static_cast<u32 *>(bad));
  finish();
}

CASE(null_pointer) { touch(stray_store, reinterpret_cast<void *>(16)); }

CASE(malloc_pointer) { touch(stray_store, std::vector<u32>(100).data()); }

CASE(stack_pointer) {
  u32 local = 0;
  touch(stray_atomic, &local);
}

CASE(freed_memory) {
  Buffer<u32> good(257);
  void *freed;
  check(hipMalloc(&freed, 8 << 20));
  check(hipFree(freed));
  touch(stray_load, freed, std::move(good));
}

CASE(unregistered_memory) {
  void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  check(hipHostRegister(page, 4096, hipHostRegisterDefault));
  check(hipHostUnregister(page));
  touch(stray_load, page);
}

CASE(past_the_end) {
  Buffer<u8> block(2 << 20);
  touch(stray_store, block.data + block.bytes());
}

CASE(trap) { trapping<<<4, 64>>>(); }

CASE(failed_assertion) { asserting<<<4, 64>>>(5); }

CASE(unknown_instruction) { undecodable<<<4, 64>>>(); }
