// A little of everything that a code object can hold.
extern __attribute__((visibility("default"))) global int outside;
global int counter = 7;
global int *global pointers[2] = {&counter, &outside};
constant int primes[4] = {2, 3, 5, 7};
global char zeros[100000];

__attribute__((noinline)) int twice(int x) { return 2 * x + primes[x & 3]; }

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void add(global float *restrict sums, const global int *terms, local char *shared, char c, long n,
                read_only image2d_t image) {
  local int table[100];
  table[c] = twice(n);
  sums[n] = terms[n] + shared[n] + table[n] + zeros[n];
}

// YAML would read this name as "false".
kernel void n(void) { counter++; }
