// What the C tests of the HSA API share. They are compiled against ROCr's own headers, which are the reference for
// every layout and constant. With no argument a program lists its cases; with a name it runs that one.
#pragma once
#define _GNU_SOURCE
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define EQUAL(actual, expected) equal((int64_t)(actual), (int64_t)(expected), #actual, __FILE__, __LINE__)
#define OK(call) EQUAL(call, HSA_STATUS_SUCCESS)
#define FAILS(call, status) EQUAL(call, HSA_STATUS_ERROR_##status)
// The value of an attribute, from a function whose last parameter receives it.
#define GET(type, function, ...) ({ type value_; OK(function(__VA_ARGS__, &value_)); value_; })
// Waits for what another thread brings about. The harness limits the time.
#define AWAIT(condition) while (__atomic_thread_fence(__ATOMIC_SEQ_CST), !(condition)) usleep(200)

// A function that is newer than the oldest supported headers, under a name that newer ones do not declare.
#define NEWER(type, name, ...) type name(__VA_ARGS__) __asm__("hsa_amd_" #name) __attribute__((weak))

#define CASE(name) \
  static void name(void); \
  __attribute__((constructor)) static void add_##name(void) { cases[case_count++] = (struct test_case){#name, name}; } \
  static void name(void)

static struct test_case { const char *name; void (*run)(void); } cases[64];
static int case_count;

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (int i = 0; i < case_count; i++) {
    if (argc == 1) puts(cases[i].name);
    else if (!strcmp(argv[1], cases[i].name)) return cases[i].run(), 0;
  }
  return argc != 1;
}

static inline void equal(int64_t actual, int64_t expected, const char *text, const char *file, int line) {
  if (actual == expected) return;
  fprintf(stderr, "%s:%d: %s is %ld (%#lx), not %ld (%#lx)\n", file, line, text, actual, actual, expected, expected);
  _exit(1);
}

// Runs `body` in a child process, which must be joined.
static inline pid_t in_child(void (*body)(void)) {
  const pid_t child = fork();
  if (child == 0) body(), _exit(0);
  return child;
}

// The child's exit code, or minus the signal that ended it.
static inline int join(pid_t child) {
  int status;
  EQUAL(waitpid(child, &status, 0), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

// The handles that an iteration shows. Every handle type is a struct of one 64-bit word.
struct handles { int count; uint64_t all[128]; };
#define COLLECTOR(name, type) \
  static inline hsa_status_t name(type item, void *list) { \
    ((struct handles *)list)->all[((struct handles *)list)->count++] = item.handle; \
    return HSA_STATUS_SUCCESS; \
  }
COLLECTOR(add_agent, hsa_agent_t)
COLLECTOR(add_pool, hsa_amd_memory_pool_t)
COLLECTOR(add_region, hsa_region_t)

static hsa_agent_t cpu, gpus[64];
static int gpu_count;
static hsa_amd_memory_pool_t host_pool, device_pool;
#define gpu (gpus[0])

static inline hsa_amd_memory_pool_t pool_of(hsa_agent_t agent, uint32_t flag) {
  struct handles pools = {0};
  OK(hsa_amd_agent_iterate_memory_pools(agent, add_pool, &pools));
  for (int i = 0;; i++) {
    CHECK(i < pools.count);
    const hsa_amd_memory_pool_t pool = {pools.all[i]};
    if (GET(uint32_t, hsa_amd_memory_pool_get_info, pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) & flag) return pool;
  }
}

static inline void start(void) {
  struct handles agents = {0};
  OK(hsa_init());
  OK(hsa_iterate_agents(add_agent, &agents));
  cpu.handle = agents.all[0];
  gpu_count = 0;
  for (int i = 0; i < agents.count; i++) {
    const hsa_agent_t agent = {agents.all[i]};
    if (GET(hsa_device_type_t, hsa_agent_get_info, agent, HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_GPU) gpus[gpu_count++] = agent;
  }
  host_pool = pool_of(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
  if (gpu_count) device_pool = pool_of(gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
}

static inline void start_with(const char *variable, const char *value) {
  setenv(variable, value, 1);
  start();
}

static inline void *allocate(hsa_amd_memory_pool_t pool, size_t size) {
  return GET(void *, hsa_amd_memory_pool_allocate, pool, size, 0);
}

// Zeroed host memory that every GPU may access.
static inline void *shared(size_t size) {
  void *memory = allocate(host_pool, size);
  OK(hsa_amd_agents_allow_access(gpu_count, gpus, NULL, memory));
  return memory;
}

static inline void *map_pages(size_t size, int protection) {
  void *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  return pages;
}

static inline hsa_signal_t new_signal(int64_t value) { return GET(hsa_signal_t, hsa_signal_create, value, 0, NULL); }

static inline void await_value(hsa_signal_t signal, int64_t value) {
  EQUAL(hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, value, UINT64_MAX, HSA_WAIT_STATE_BLOCKED), value);
}

// Gives what should not happen 20 ms in which to happen.
static inline void check_stays(hsa_signal_t signal, int64_t value) {
  EQUAL(hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_NE, value, 20000000, HSA_WAIT_STATE_BLOCKED), value);
}

// The last error of a queue made by `new_queue`.
static struct { hsa_status_t status; hsa_queue_t *queue; } queue_error;

static inline void note_queue_error(hsa_status_t status, hsa_queue_t *queue, void *data) {
  EQUAL(data, &queue_error);
  queue_error.queue = queue;
  __atomic_store_n(&queue_error.status, status, __ATOMIC_SEQ_CST);
}

static inline hsa_queue_t *new_queue(hsa_agent_t agent, uint32_t size) {
  return GET(hsa_queue_t *, hsa_queue_create, agent, size, HSA_QUEUE_TYPE_MULTI, note_queue_error, &queue_error, UINT32_MAX, UINT32_MAX);
}

// Submits 64 bytes as a producer must.
static inline void submit(hsa_queue_t *queue, const void *packet) {
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  AWAIT(index - hsa_queue_load_read_index_scacquire(queue) < queue->size);
  char *slot = (char *)queue->base_address + index % queue->size * 64;
  uint32_t header;
  memcpy(&header, packet, 4);
  memcpy(slot + 4, (const char *)packet + 4, 60);
  __atomic_store_n((uint32_t *)slot, header, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, index);
}

// Submits a packet, and waits for it. Every kind has its completion signal in the same place.
static inline void run(hsa_queue_t *queue, const void *packet) {
  hsa_barrier_and_packet_t copy;
  memcpy(&copy, packet, sizeof copy);
  copy.completion_signal = new_signal(1);
  submit(queue, &copy);
  await_value(copy.completion_signal, 0);
  OK(hsa_signal_destroy(copy.completion_signal));
}

// Opens the code object that the harness names in `variable`.
static inline int open_code(const char *variable) {
  const int file = open(getenv(variable), O_RDONLY);
  CHECK(file >= 0);
  return file;
}

static inline hsa_executable_t new_executable(void) {
  return GET(hsa_executable_t, hsa_executable_create_alt, HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL);
}

// Loads the code object that `variable` names for `agent`, or for the program if that is null.
static inline hsa_status_t load_into(hsa_executable_t executable, const hsa_agent_t *agent, const char *variable) {
  const int file = open_code(variable);
  const hsa_code_object_reader_t reader = GET(hsa_code_object_reader_t, hsa_code_object_reader_create_from_file, file);
  const hsa_status_t status = agent ? hsa_executable_load_agent_code_object(executable, *agent, reader, NULL, NULL)
                                    : hsa_executable_load_program_code_object(executable, reader, NULL, NULL);
  OK(hsa_code_object_reader_destroy(reader));
  close(file);
  return status;
}

static inline hsa_executable_t load(hsa_agent_t agent, const char *variable) {
  const hsa_executable_t executable = new_executable();
  OK(load_into(executable, &agent, variable));
  OK(hsa_executable_freeze(executable, NULL));
  return executable;
}

#define SYMBOL_INFO(type, symbol, attribute) GET(type, hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_##attribute)

// A packet for one work-item of a kernel whose arguments are up to two 64-bit words.
static inline hsa_kernel_dispatch_packet_t packet_for(hsa_executable_t executable, hsa_agent_t agent, const char *name,
                                                      const volatile void *first, uint64_t second) {
  const hsa_executable_symbol_t symbol = GET(hsa_executable_symbol_t, hsa_executable_get_symbol_by_name, executable, name, &agent);
  uint64_t *arguments = shared(512);
  arguments[0] = (uint64_t)first, arguments[1] = second;
  return (hsa_kernel_dispatch_packet_t){
      .header = HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << HSA_PACKET_HEADER_BARRIER |
                HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE,
      .setup = 1,
      .workgroup_size_x = 1, .workgroup_size_y = 1, .workgroup_size_z = 1,
      .grid_size_x = 1, .grid_size_y = 1, .grid_size_z = 1,
      .private_segment_size = SYMBOL_INFO(uint32_t, symbol, KERNEL_PRIVATE_SEGMENT_SIZE),
      .group_segment_size = SYMBOL_INFO(uint32_t, symbol, KERNEL_GROUP_SEGMENT_SIZE),
      .kernel_object = SYMBOL_INFO(uint64_t, symbol, KERNEL_OBJECT),
      .kernarg_address = arguments,
  };
}

// The same for a kernel of kernels.cl on the first GPU.
static inline hsa_kernel_dispatch_packet_t kernel(const char *name, const volatile void *first, uint64_t second) {
  return packet_for(load(gpu, "KERNELS"), gpu, name, first, second);
}
