// Built without HIP's headers or libraries.
extern "C" __attribute__((global)) void fill(int *out) { *out = 1; }
