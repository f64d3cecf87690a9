// Kernels for the C tests of the HSA API. They need no device library.

#define SYSTEM __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES
#define LOAD(place) __opencl_atomic_load((volatile __global atomic_ulong *)(place), __ATOMIC_ACQUIRE, SYSTEM)
#define STORE(place, value) __opencl_atomic_store((volatile __global atomic_ulong *)(place), value, __ATOMIC_RELEASE, SYSTEM)
#define PACKET(type) ((__constant type *)__builtin_amdgcn_dispatch_ptr())

__attribute__((visibility("default"))) __global ulong counter = 40;
__attribute__((visibility("default"))) __constant ulong primes[4] = {2, 3, 5, 7};

__kernel void store(__global ulong *place, ulong value) { *place = value; }

__kernel void copy(__global ulong *to, __global ulong *from) { *to = *from; }

__kernel void count(__global ulong *out, ulong index) { *out = counter += primes[index]; }

__kernel void trap(void) { __builtin_trap(); }

// Adds one to each element of a grid of two dimensions.
__kernel void cover(__global uint *grid, ulong pitch) {
  uint x = __builtin_amdgcn_workgroup_id_x() * PACKET(ushort)[2] + __builtin_amdgcn_workitem_id_x();
  uint y = __builtin_amdgcn_workgroup_id_y() * PACKET(ushort)[3] + __builtin_amdgcn_workitem_id_y();
  grid[y * pitch + x]++;
}

// Sets `*started`, and runs until `*flag` is set.
__kernel void spin(__global ulong *flag, __global ulong *started) {
  STORE(started, 1);
  while (!LOAD(flag)) __builtin_amdgcn_s_sleep(1);
}

// Touches `*data` until `*flag` is set, and counts the rounds in `flag[1]`.
__kernel void scribble(__global ulong *flag, __global ulong *data) {
  for (ulong round = 1; !LOAD(flag); round++) STORE(data, round), STORE(flag + 1, round);
}

// Each packet has its producer and that producer's count in a reserved field. `next[16]` counts those out of turn.
__kernel void check_order(__global uint *next) {
  next[16] += next[PACKET(uint)[12]]++ != PACKET(uint)[13];
}

// Submits `packet` to an `amd_queue_t`, and waits for its completion signal.
__kernel void enqueue(__global ulong *queue, __global ulong *packet) {
  ulong index = __opencl_atomic_fetch_add((volatile __global atomic_ulong *)&queue[7], 1, __ATOMIC_RELAXED, SYSTEM);
  __global ulong *slot = (__global ulong *)queue[1] + index % (uint)queue[3] * 8;
  for (int word = 1; word < 8; word++) slot[word] = packet[word];
  STORE(slot, packet[0]);
  STORE(((__global ulong *)queue[2])[1], index);
  while (LOAD(packet[7] + 8)) __builtin_amdgcn_s_sleep(1);
}
