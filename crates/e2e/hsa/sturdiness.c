// What a runtime must survive, and what it must not cost.
#include "support.h"

#include <dirent.h>
#include <malloc.h>
#include <sched.h>

enum { MIB = 1 << 20 };

static int entries_in(const char *folder) {
  DIR *list = opendir(folder);
  int count = 0;
  for (struct dirent *entry; (entry = readdir(list));) count += entry->d_name[0] != '.';
  closedir(list);
  return count;
}

// Field 0 of /proc/self/statm is the address space, and field 1 what is resident.
static long memory_bytes(int field) {
  long pages[2];
  FILE *file = fopen("/proc/self/statm", "r");
  EQUAL(fscanf(file, "%ld %ld", &pages[0], &pages[1]), 2);
  fclose(file);
  return pages[field] * 4096;
}

static int64_t processor_nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool never_called(int64_t value, void *data) { abort(); }

// Starts a kernel that never ends, a barrier and a copy that never start, and a handler that is never called.
static void leave_work_in_flight(void) {
  volatile uint64_t *flags = shared(16);
  const hsa_signal_t never = new_signal(1);
  hsa_kernel_dispatch_packet_t packet = kernel("spin.kd", flags, (uint64_t)&flags[1]);
  packet.grid_size_x = 4;
  submit(new_queue(gpu, 64), &packet);
  submit(new_queue(gpu, 64), &(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND, .dep_signal = {never}});
  OK(hsa_amd_memory_async_copy(shared(8), cpu, shared(8), gpu, 8, 1, &never, new_signal(1)));
  OK(hsa_amd_signal_async_handler(never, HSA_SIGNAL_CONDITION_EQ, 0, never_called, NULL));
  AWAIT(flags[1]);
}

CASE(an_idle_process_uses_no_processor) {
  start_with("WAVELIFT_COUNT", "8");
  const hsa_signal_t never = new_signal(1);
  for (int i = 0; i < 8; i++) {
    const hsa_kernel_dispatch_packet_t packet = packet_for(load(gpus[i], "KERNELS"), gpus[i], "store.kd", shared(8), 1);
    run(new_queue(gpus[i], 64), &packet);
    submit(new_queue(gpus[i], 64), &(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND, .dep_signal = {never}});
  }
  OK(hsa_amd_signal_async_handler(never, HSA_SIGNAL_CONDITION_EQ, 0, never_called, NULL));
  usleep(500000);
  const int64_t before = processor_nanoseconds(), span = 2000000000;
  hsa_signal_wait_scacquire(never, HSA_SIGNAL_CONDITION_EQ, 0, span, HSA_WAIT_STATE_ACTIVE);
  const int64_t used = processor_nanoseconds() - before;
  printf("%ld ns of processor time in %ld\n", used, span);
  CHECK(used < span / 1000);
}

static hsa_status_t unreachable() { abort(); }

// Gives `handle` to every function that takes one and has a status for it.
static void check_refused_everywhere(uint64_t handle) {
  uint64_t out[32] = {0};
  void *any = out;
  const hsa_agent_t agent = {handle};
  const hsa_signal_t signal = {handle};
  const hsa_isa_t isa = {handle};
  const hsa_region_t region = {handle};
  const hsa_amd_memory_pool_t pool = {handle};
  const hsa_executable_t executable = {handle};
  const hsa_code_object_t object = {handle};
  const hsa_code_object_reader_t reader = {handle};
  hsa_queue_t *queue = (hsa_queue_t *)handle;
  // The specification gives some null handles another status.
  const hsa_status_t no_queue = handle ? HSA_STATUS_ERROR_INVALID_QUEUE : HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const hsa_status_t no_signal = handle ? HSA_STATUS_ERROR_INVALID_SIGNAL : HSA_STATUS_ERROR_INVALID_ARGUMENT;

  FAILS(hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, any), INVALID_AGENT);
  FAILS(hsa_agent_get_exception_policies(agent, HSA_PROFILE_BASE, any), INVALID_AGENT);
  FAILS(hsa_agent_iterate_caches(agent, unreachable, any), INVALID_AGENT);
  FAILS(hsa_agent_iterate_isas(agent, unreachable, any), INVALID_AGENT);
  FAILS(hsa_agent_iterate_regions(agent, unreachable, any), INVALID_AGENT);
  FAILS(hsa_agent_extension_supported(0, agent, 1, 0, any), INVALID_AGENT);
  FAILS(hsa_agent_major_extension_supported(0, agent, 1, any, any), INVALID_AGENT);
  FAILS(hsa_queue_create(agent, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, any), INVALID_AGENT);
  FAILS(hsa_memory_assign_agent(any, agent, HSA_ACCESS_PERMISSION_RW), INVALID_AGENT);
  FAILS(hsa_executable_agent_global_variable_define(new_executable(), agent, "x", any), INVALID_AGENT);
  FAILS(hsa_amd_agent_iterate_memory_pools(agent, unreachable, any), INVALID_AGENT);
  FAILS(hsa_amd_agents_allow_access(1, &agent, NULL, any), INVALID_AGENT);
  FAILS(hsa_amd_coherency_get_type(agent, any), INVALID_AGENT);
  FAILS(hsa_amd_memory_lock(any, 8, (hsa_agent_t *)&agent, 1, any), INVALID_AGENT);
  FAILS(hsa_amd_memory_async_copy(any, agent, any, cpu, 8, 0, NULL, new_signal(1)), INVALID_AGENT);
  FAILS(hsa_cache_get_info((hsa_cache_t){handle}, HSA_CACHE_INFO_SIZE, any), INVALID_CACHE);
  FAILS(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, any), INVALID_ISA);
  FAILS(hsa_isa_get_exception_policies(isa, HSA_PROFILE_BASE, any), INVALID_ISA);
  FAILS(hsa_isa_iterate_wavefronts(isa, unreachable, any), INVALID_ISA);
  FAILS(hsa_isa_compatible(isa, isa, any), INVALID_ISA);
  FAILS(hsa_wavefront_get_info((hsa_wavefront_t){handle}, HSA_WAVEFRONT_INFO_SIZE, any), INVALID_WAVEFRONT);
  FAILS(hsa_region_get_info(region, HSA_REGION_INFO_SIZE, any), INVALID_REGION);
  FAILS(hsa_memory_allocate(region, 8, any), INVALID_REGION);
  FAILS(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE, any), INVALID_MEMORY_POOL);
  FAILS(hsa_amd_memory_pool_allocate(pool, 8, 0, any), INVALID_MEMORY_POOL);
  FAILS(hsa_amd_memory_pool_can_migrate(pool, host_pool, any), INVALID_MEMORY_POOL);
  EQUAL(hsa_signal_destroy(signal), no_signal);
  EQUAL(hsa_amd_memory_async_copy(any, cpu, any, cpu, 8, 0, NULL, signal), no_signal);
  FAILS(hsa_amd_signal_value_pointer(signal, any), INVALID_SIGNAL);
  FAILS(hsa_amd_signal_async_handler(signal, HSA_SIGNAL_CONDITION_EQ, 0, never_called, any), INVALID_SIGNAL);
  FAILS(hsa_amd_profiling_get_dispatch_time(gpu, signal, any), INVALID_SIGNAL);
  FAILS(hsa_amd_profiling_get_async_copy_time(signal, any), INVALID_SIGNAL);
  hsa_signal_store_relaxed(signal, 1);
  FAILS(hsa_signal_group_destroy((hsa_signal_group_t){handle}), INVALID_SIGNAL_GROUP);
  FAILS(hsa_signal_group_wait_any_relaxed((hsa_signal_group_t){handle}, any, any, HSA_WAIT_STATE_ACTIVE, any, any), INVALID_SIGNAL_GROUP);
  EQUAL(hsa_queue_destroy(queue), no_queue);
  EQUAL(hsa_queue_inactivate(queue), no_queue);
  EQUAL(hsa_amd_profiling_set_profiler_enabled(queue, 1), no_queue);
  FAILS(hsa_amd_queue_cu_set_mask(queue, 32, any), INVALID_QUEUE);
  FAILS(hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_LOW), INVALID_QUEUE);
  FAILS(hsa_code_object_reader_destroy(reader), INVALID_CODE_OBJECT_READER);
  FAILS(hsa_executable_load_agent_code_object(new_executable(), gpu, reader, NULL, NULL), INVALID_CODE_OBJECT_READER);
  FAILS(hsa_executable_destroy(executable), INVALID_EXECUTABLE);
  FAILS(hsa_executable_freeze(executable, NULL), INVALID_EXECUTABLE);
  FAILS(hsa_executable_get_info(executable, HSA_EXECUTABLE_INFO_STATE, any), INVALID_EXECUTABLE);
  FAILS(hsa_executable_validate(executable, any), INVALID_EXECUTABLE);
  FAILS(hsa_executable_get_symbol_by_name(executable, "x", NULL, any), INVALID_EXECUTABLE);
  FAILS(hsa_executable_iterate_symbols(executable, unreachable, any), INVALID_EXECUTABLE);
  FAILS(hsa_executable_symbol_get_info((hsa_executable_symbol_t){handle}, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, any), INVALID_EXECUTABLE_SYMBOL);
  FAILS(hsa_code_object_destroy(object), INVALID_CODE_OBJECT);
  FAILS(hsa_code_object_get_info(object, HSA_CODE_OBJECT_INFO_ISA, any), INVALID_CODE_OBJECT);
  FAILS(hsa_code_object_iterate_symbols(object, unreachable, any), INVALID_CODE_OBJECT);
  FAILS(hsa_code_symbol_get_info((hsa_code_symbol_t){handle}, HSA_CODE_SYMBOL_INFO_TYPE, any), INVALID_CODE_SYMBOL);
}

CASE(null_stale_and_foreign_handles_are_refused) {
  start();
  const hsa_executable_t earlier = new_executable();
  OK(hsa_shut_down());
  start();
  const hsa_signal_t signal = new_signal(0);
  hsa_queue_t *queue = new_queue(gpu, 64);
  const hsa_signal_t doorbell = queue->doorbell_signal;
  const hsa_signal_group_t group = GET(hsa_signal_group_t, hsa_signal_group_create, 1, &signal, 1, &cpu);
  const hsa_executable_t executable = load(gpu, "KERNELS");
  const hsa_executable_symbol_t symbol = GET(hsa_executable_symbol_t, hsa_executable_get_symbol_by_name, executable, "store.kd", &gpu);
  // Live handles of the wrong type.
  FAILS(hsa_signal_destroy((hsa_signal_t){gpu.handle}), INVALID_SIGNAL);
  FAILS(hsa_signal_destroy(doorbell), INVALID_SIGNAL);
  FAILS(hsa_executable_destroy((hsa_executable_t){symbol.handle}), INVALID_EXECUTABLE);
  FAILS(hsa_agent_get_info((hsa_agent_t){host_pool.handle}, HSA_AGENT_INFO_NODE, &(uint32_t){0}), INVALID_AGENT);
  OK(hsa_signal_group_destroy(group));
  OK(hsa_signal_destroy(signal));
  OK(hsa_queue_destroy(queue));
  OK(hsa_executable_destroy(executable));
  const uint64_t handles[] = {0, 1, UINT64_MAX, (uint64_t)&signal, gpu.handle + 1000, earlier.handle, signal.handle,
                              doorbell.handle, (uint64_t)queue, group.handle, executable.handle, symbol.handle};
  for (size_t i = 0; i < sizeof handles / sizeof *handles; i++) check_refused_everywhere(handles[i]);
}

CASE(a_thousand_lives_leak_nothing) {
  // One heap, so that the C library's own reservations do not look like a leak.
  mallopt(M_ARENA_MAX, 1);
  long heap = 0, space = 0, descriptors = 0;
  for (int life = 0; life < 1020; life++) {
    start();
    GET(hsa_amd_ipc_memory_t, hsa_amd_ipc_memory_create, allocate(device_pool, 4096), 4096);
    const hsa_kernel_dispatch_packet_t packet = kernel("store.kd", allocate(device_pool, 8), 1);
    run(new_queue(gpu, 64), &packet);
    if (life % 50 == 0) leave_work_in_flight();
    OK(hsa_shut_down());
    if (life == 20) heap = mallinfo2().uordblks, space = memory_bytes(0), descriptors = entries_in("/proc/self/fd");
  }
  printf("the heap grew by %ld bytes, the address space by %ld\n", mallinfo2().uordblks - heap, memory_bytes(0) - space);
  CHECK((long)mallinfo2().uordblks - heap < 16000);
  CHECK(memory_bytes(0) - space < 64 * MIB);
  EQUAL(entries_in("/proc/self/fd"), descriptors);
  AWAIT(entries_in("/proc/self/task") == 1);
}

CASE(a_large_code_object_is_not_copied_for_each_load) {
  start();
  const long descriptors = entries_in("/proc/self/fd"), resident = memory_bytes(1);
  const int file = open_code("LARGE");
  const size_t size = lseek(file, 0, SEEK_END);
  void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  const hsa_code_object_reader_t reader = GET(hsa_code_object_reader_t, hsa_code_object_reader_create_from_memory, bytes, size);
  munmap(bytes, size), close(file);
  const hsa_executable_t executables[] = {new_executable(), new_executable(), load(gpu, "LARGE")};
  for (int index = 0; index < 2; index++) {
    OK(hsa_executable_load_agent_code_object(executables[index], gpu, reader, NULL, NULL));
    OK(hsa_executable_freeze(executables[index], NULL));
  }
  OK(hsa_code_object_reader_destroy(reader));
  CHECK(memory_bytes(1) - resident < size);

  // Each load has variables and relocations of its own.
  uint64_t *result = shared(8);
  hsa_queue_t *queue = new_queue(gpu, 64);
  for (int turn = 0; turn < 6; turn++) {
    const hsa_kernel_dispatch_packet_t packet = packet_for(executables[turn % 3], gpu, "advance.kd", result, 10);
    run(queue, &packet);
    EQUAL(*result, 7 + 10 * (1 + turn / 3));
  }
  for (int index = 0; index < 3; index++) OK(hsa_executable_destroy(executables[index]));
  OK(hsa_shut_down());
  CHECK(entries_in("/proc/self/fd") <= descriptors);
}

// Pins the main thread before the constructors of libraries run. Under OMP_PROC_BIND, one of those does it.
static cpu_set_t cores_at_start, one_core;

static void pin(int count, char **arguments) {
  if (count < 2 || !strstr(arguments[1], "pinned")) return;
  sched_getaffinity(0, sizeof cores_at_start, &cores_at_start);
  CPU_SET(sched_getcpu(), &one_core);
  sched_setaffinity(0, sizeof one_core, &one_core);
}

__attribute__((used, section(".preinit_array"))) static void (*pin_early)(int, char **) = pin;

CASE(a_pinned_program_has_a_gpu_on_all_cores) {
  start();
  const hsa_kernel_dispatch_packet_t packet = kernel("store.kd", shared(8), 0);
  run(new_queue(gpu, 64), &packet);
  CHECK(entries_in("/proc/self/task") > 1);
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *entry; (entry = readdir(tasks));) {
    const int task = atoi(entry->d_name);
    cpu_set_t cores;
    if (task && !sched_getaffinity(task, sizeof cores, &cores)) CHECK(CPU_EQUAL(&cores, task == getpid() ? &one_core : &cores_at_start));
  }
}

CASE(exit_with_work_in_flight_is_clean) {
  start();
  leave_work_in_flight();
}

static void shut_down(void) { OK(hsa_shut_down()); }

static void *wait_for_ever(void *signal) {
  hsa_signal_wait_scacquire(*(hsa_signal_t *)signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
  return NULL;
}

CASE(shut_down_from_atexit_is_clean) {
  static hsa_signal_t never;
  atexit(shut_down);
  start();
  leave_work_in_flight();
  never = new_signal(1);
  EQUAL(pthread_create(&(pthread_t){0}, NULL, wait_for_ever, &never), 0);
}

static hsa_signal_t parents_signal;

static void start_afresh(void) {
  FAILS(hsa_signal_create(0, 0, NULL, &(hsa_signal_t){0}), NOT_INITIALIZED);
  wait_for_ever(&parents_signal);
  start();
  uint64_t *result = shared(8);
  const hsa_kernel_dispatch_packet_t packet = kernel("store.kd", result, 3);
  run(new_queue(gpu, 64), &packet);
  EQUAL(*result, 3);
  OK(hsa_shut_down());
}

static hsa_queue_t *parents_queue;
static hsa_barrier_and_packet_t late_packet;

static void submit_to_parent(void) { submit(parents_queue, &late_packet); }

static void *hold_locks(void *queue) {
  for (;;) {
    OK(hsa_amd_memory_pool_free(shared(8)));
    run(queue, &(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND});
  }
  return NULL;
}

CASE(a_forked_child_gets_errors_and_can_start_afresh) {
  start();
  parents_signal = new_signal(1);
  for (int i = 0; i < 2; i++) EQUAL(pthread_create(&(pthread_t){0}, NULL, hold_locks, new_queue(gpu, 64)), 0);
  for (int i = 0; i < 20; i++) EQUAL(join(in_child(start_afresh)), 0);
  parents_queue = new_queue(gpu, 64);
  // HIP submits a barrier as it exits, which loses no work.
  late_packet.header = HSA_PACKET_TYPE_BARRIER_AND;
  EQUAL(join(in_child(submit_to_parent)), 0);
  late_packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH;
  EQUAL(join(in_child(submit_to_parent)), -SIGABRT);
}

enum { PRODUCERS = 16, PACKETS_EACH = 62500 };
static hsa_queue_t *contended;
static hsa_kernel_dispatch_packet_t ordered;

static void *produce(void *producer) {
  hsa_kernel_dispatch_packet_t packet = ordered;
  for (uint64_t turn = 0; turn < PACKETS_EACH; turn++) packet.reserved2 = (uint64_t)producer | turn << 32, submit(contended, &packet);
  return NULL;
}

CASE(sixteen_producers_lose_and_reorder_nothing) {
  start();
  uint32_t *next = shared(4 * (PRODUCERS + 1));
  pthread_t threads[PRODUCERS];
  contended = new_queue(gpu, 4096);
  ordered = kernel("check_order.kd", next, 0);
  ordered.completion_signal = new_signal(PRODUCERS * PACKETS_EACH);
  for (long i = 0; i < PRODUCERS; i++) EQUAL(pthread_create(&threads[i], NULL, produce, (void *)i), 0);
  for (int i = 0; i < PRODUCERS; i++) pthread_join(threads[i], NULL);
  await_value(ordered.completion_signal, 0);
  for (int i = 0; i < PRODUCERS; i++) EQUAL(next[i], PACKETS_EACH);
  EQUAL(next[PRODUCERS], 0);
}

CASE(memory_runs_out_with_a_status_and_is_committed_on_use) {
  const size_t gib = 1 << 30;
  start_with("WAVELIFT_MEMORY", "192G");
  EQUAL(GET(size_t, hsa_amd_memory_pool_get_info, device_pool, HSA_AMD_MEMORY_POOL_INFO_SIZE), 192 * gib);
  const long before = memory_bytes(1);
  char *most = allocate(device_pool, 190 * gib);
  EQUAL(hsa_amd_memory_fill(most + 100 * gib, 1, 1), HSA_STATUS_SUCCESS);
  CHECK(memory_bytes(1) - before < 16 * MIB);
  FAILS(hsa_amd_memory_pool_allocate(device_pool, 3 * gib, 0, &(void *){0}), OUT_OF_RESOURCES);
  OK(hsa_amd_memory_pool_free(most));
  allocate(device_pool, 192 * gib);
}

static hsa_status_t accept_fault(const hsa_amd_event_t *event, void *data) { return HSA_STATUS_SUCCESS; }

CASE(memory_freed_under_a_running_kernel_harms_nothing) {
  start();
  OK(hsa_amd_register_system_event_handler(accept_fault, NULL));
  volatile uint64_t *flags = shared(16);
  void *victim = allocate(device_pool, 8);
  const hsa_kernel_dispatch_packet_t packet = kernel("scribble.kd", flags, (uint64_t)victim);
  submit(new_queue(gpu, 64), &packet);
  AWAIT(flags[1]);
  OK(hsa_amd_memory_pool_free(victim));
  for (int i = 0; i < 2000; i++) {
    void *other = allocate(device_pool, 8);
    CHECK(other != victim || queue_error.status != HSA_STATUS_SUCCESS);
    OK(hsa_amd_memory_pool_free(other));
  }
  OK(hsa_shut_down());
}
