// A kernel that needs a variable from outside, or with -DDEFINITION that variable alone.

#ifdef DEFINITION
__attribute__((visibility("default"))) __global ulong outside = 1234;
#else
extern __attribute__((visibility("default"))) __global ulong outside;

__kernel void read_outside(__global ulong *out) { *out = outside; }
#endif
