// A code object of 32 MiB, with a variable and a pointer to it amid the data.

#define WORDS (2 << 20)

typedef struct {
  ulong before[WORDS], total;
  __global ulong *pointer;
  ulong after[WORDS];
} Data;

__attribute__((visibility("default"))) __global Data data = {.total = 7, .pointer = &data.total};

__kernel void advance(__global ulong *out, ulong amount) { *out = *data.pointer += amount; }
