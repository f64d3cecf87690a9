// OpenMP target regions that check themselves. It runs the cases named on its command line, or all, and needs two GPUs.
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"

#ifdef UNIFIED
#pragma omp requires unified_shared_memory
#endif

enum { COUNT = 3001 };

static bool runs_on_the_gpu(void) {
  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  return !on_host && omp_get_num_devices() == 2;
}

static bool collapsed_loop_with_math(void) {
  static double out[40][50];
#pragma omp target teams distribute parallel for collapse(2) map(from : out)
  for (int y = 0; y < 40; y++)
    for (int x = 0; x < 50; x++) out[y][x] = sqrt(y) * sin(x);
  return ALL(2000, fabs(out[i / 50][i % 50] - sqrt(i / 50) * sin(i % 50)) < 1e-13);
}

static bool reduction_across_teams(void) {
  long sum = 0;
  double largest = 0;
#pragma omp target teams distribute parallel for num_teams(7) reduction(+ : sum) reduction(max : largest)
  for (int i = 0; i < COUNT; i++) sum += i, largest = fmax(largest, i % 1000 * 0.5);
  return sum == COUNT * (COUNT - 1) / 2 && largest == 499.5;
}

// Out of line and with a side effect, so that the caller stays a generic-mode kernel: one wave leads, the rest wait.
__attribute__((noinline)) static int sum_of_multiples(int factor, int *calls) {
  int sum = 0;
#pragma omp atomic
  ++*calls;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < 300; i++) sum += i * factor;
  return sum;
}

static bool serial_code_between_parallel_regions(void) {
  int sums[10], calls = 0;
#pragma omp target teams distribute num_teams(3) map(from : sums) map(calls)
  for (int i = 0; i < 10; i++) sums[i] = sum_of_multiples(i, &calls) - sum_of_multiples(1, &calls);
  return calls == 20 && ALL(10, sums[i] == (i - 1) * 44850);
}

static bool barriers_and_team_memory(void) {
  int out[4 * 100];
#pragma omp target teams num_teams(4) thread_limit(100) map(from : out)
  {
    int tile[100];
#pragma omp parallel
    {
#pragma omp for
      for (int i = 0; i < 100; i++) tile[i] = 100 * omp_get_team_num() + i;
#pragma omp for
      for (int i = 0; i < 100; i++) out[100 * omp_get_team_num() + i] = tile[99 - i];
    }
  }
  return ALL(400, out[i] == i / 100 * 100 + 99 - i % 100);
}

static bool dynamic_schedule(void) {
  int visits[COUNT] = {0};
#pragma omp target parallel for schedule(dynamic, 7) map(visits)
  for (int i = 0; i < COUNT; i++) visits[i]++;
  return ALL(COUNT, visits[i] == 1);
}

static bool atomics_and_critical_sections(void) {
  float added = 0;
  int guarded = 0;
#pragma omp target teams distribute parallel for num_teams(3) map(added, guarded)
  for (int i = 0; i < 500; i++) {
#pragma omp atomic
    added += 0.5f;
#pragma omp critical
    guarded += i;
  }
  return added == 250 && guarded == 124750;
}

#pragma omp declare target
int offset = 1;
static int fibonacci(int n) { return n < 2 ? n * offset : fibonacci(n - 1) + fibonacci(n - 2); }
#pragma omp end declare target

static bool globals_and_recursion(void) {
  int out[10];
  offset = 5;
#pragma omp target update to(offset)
#pragma omp target parallel for map(from : out)
  for (int i = 0; i < 10; i++) out[i] = fibonacci(i);
  return ALL(10, out[i] == fibonacci(i)) && out[9] == 170;
}

static bool dependent_asynchronous_regions(void) {
  int a[COUNT] = {0};
#pragma omp target enter data map(to : a) nowait depend(out : a)
  for (int step = 1; step <= 5; step++) {
#pragma omp target teams distribute parallel for nowait depend(inout : a)
    for (int i = 0; i < COUNT; i++) a[i] = a[i] * 10 + step;
  }
#pragma omp target exit data map(from : a) nowait depend(inout : a)
#pragma omp taskwait
  return ALL(COUNT, a[i] == 12345);
}

static bool host_threads_offload_at_once(void) {
  int sums[8] = {0};
#pragma omp parallel for num_threads(4)
  for (int job = 0; job < 8; job++) {
    int sum = 0;
#pragma omp target parallel for device(job % 2) reduction(+ : sum) map(sum)
    for (int i = 0; i < 100; i++) sum += job;
    sums[job] = sum;
  }
  return ALL(8, sums[i] == 100 * i);
}

// Large enough that the plugin pins the host's memory instead of staging the copy.
static bool large_copy_between_gpus(void) {
  enum { WORDS = 1 << 19 };
  static int words[WORDS];
  for (int i = 0; i < WORDS; i++) words[i] = i;
  int *first = omp_target_alloc(sizeof words, 0), *second = omp_target_alloc(sizeof words, 1);
  int failed = omp_target_memcpy(first, words, sizeof words, 0, 0, 0, omp_get_initial_device());
  failed |= omp_target_memcpy(second, first, sizeof words, 0, 0, 1, 0);
#pragma omp target device(1) is_device_ptr(second)
  second[WORDS - 1] = -1;
  memset(words, 0, sizeof words);
  failed |= omp_target_memcpy(words, second, sizeof words, 0, 0, omp_get_initial_device(), 1);
  omp_target_free(first, 0);
  omp_target_free(second, 1);
  return !failed && words[WORDS - 1] == -1 && ALL(WORDS - 1, words[i] == i);
}

static bool host_and_shared_allocations(void) {
  const omp_allocator_handle_t kinds[] = {llvm_omp_target_host_mem_alloc, llvm_omp_target_shared_mem_alloc};
  bool right = true;
  for (int kind = 0; kind < 2; kind++) {
    int *words = omp_alloc(100 * sizeof *words, kinds[kind]);
#pragma omp target parallel for is_device_ptr(words)
    for (int i = 0; i < 100; i++) words[i] = i * i;
    right &= ALL(100, words[i] == i * i);
    omp_free(words, kinds[kind]);
  }
  return right;
}

#ifdef UNIFIED
static bool unmapped_heap_and_stack(void) {
  struct node {
    struct node *next;
    int value;
  } last = {NULL, 20}, *first = malloc(sizeof *first);
  *first = (struct node){&last, 10};
#pragma omp target
  for (struct node *node = first; node; node = node->next) node->value++;
  const bool right = first->value == 11 && last.value == 21;
  free(first);
  return right;
}
#endif

static const struct test cases[] = {
    CASE(runs_on_the_gpu),
    CASE(collapsed_loop_with_math),
    CASE(reduction_across_teams),
    CASE(serial_code_between_parallel_regions),
    CASE(barriers_and_team_memory),
    CASE(dynamic_schedule),
    CASE(atomics_and_critical_sections),
    CASE(globals_and_recursion),
    CASE(dependent_asynchronous_regions),
    CASE(host_threads_offload_at_once),
    CASE(large_copy_between_gpus),
    CASE(host_and_shared_allocations),
#ifdef UNIFIED
    CASE(unmapped_heap_and_stack),
#endif
    {0},
};

int main(int argc, char **argv) { return run_cases(cases, argc, argv); }
