// Pools, access rights, copies, virtual memory and sharing between processes.
#include "support.h"

typedef struct { hsa_access_permission_t permissions; hsa_agent_t agent; } access_t;
NEWER(hsa_status_t, vmem_address_reserve_align, void **, size_t, uint64_t, uint64_t, uint64_t);
NEWER(hsa_status_t, vmem_address_free, void *, size_t);
NEWER(hsa_status_t, vmem_handle_create, hsa_amd_memory_pool_t, size_t, int, uint64_t, uint64_t *);
NEWER(hsa_status_t, vmem_handle_release, uint64_t);
NEWER(hsa_status_t, vmem_map, void *, size_t, size_t, uint64_t, uint64_t);
NEWER(hsa_status_t, vmem_unmap, void *, size_t);
NEWER(hsa_status_t, vmem_set_access, void *, size_t, const access_t *, size_t);
NEWER(hsa_status_t, vmem_get_access, void *, hsa_access_permission_t *, hsa_agent_t);
NEWER(hsa_status_t, vmem_export_shareable_handle, int *, uint64_t, uint64_t);
NEWER(hsa_status_t, vmem_import_shareable_handle, int, uint64_t *);
NEWER(hsa_status_t, vmem_retain_alloc_handle, uint64_t *, void *);
NEWER(hsa_status_t, ais_file_read, uint64_t, void *, uint64_t, int64_t, uint64_t *, int32_t *);
NEWER(hsa_status_t, ais_file_write, uint64_t, void *, uint64_t, int64_t, uint64_t *, int32_t *);

enum { PAGE = 4096, MIB = 1 << 20, ALLOWED = 0 };
enum { ABSENT = HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT, READ_ONLY = HSA_AMD_MEMORY_FAULT_READ_ONLY };

static hsa_amd_event_t fault;

static hsa_status_t note_fault(const hsa_amd_event_t *event, void *data) {
  fault = *event;
  return HSA_STATUS_SUCCESS;
}

// Has a kernel on `agent` write 5 to `place`, and returns why that faulted, or ALLOWED.
static uint32_t write_on(hsa_agent_t agent, void *place) {
  static int registered;
  if (!registered++) OK(hsa_amd_register_system_event_handler(note_fault, NULL));
  hsa_kernel_dispatch_packet_t packet = packet_for(load(agent, "KERNELS"), agent, "store.kd", place, 5);
  hsa_queue_t *queue = new_queue(agent, 64);
  packet.completion_signal = new_signal(1);
  queue_error.status = HSA_STATUS_SUCCESS;
  submit(queue, &packet);
  AWAIT(queue_error.status != HSA_STATUS_SUCCESS || !hsa_signal_load_scacquire(packet.completion_signal));
  OK(hsa_queue_destroy(queue));
  if (queue_error.status == HSA_STATUS_SUCCESS) return ALLOWED;
  CHECK(fault.event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT && fault.memory_fault.agent.handle == agent.handle);
  EQUAL(fault.memory_fault.virtual_address, place);
  return fault.memory_fault.fault_reason_mask;
}

static hsa_amd_pointer_info_t info_of(void *pointer) {
  hsa_amd_pointer_info_t info = {.size = sizeof info};
  OK(hsa_amd_pointer_info(pointer, &info, NULL, NULL, NULL));
  return info;
}

CASE(regions_and_pools_check_allocations) {
  struct handles regions = {0};
  void *memory;
  int groups = 0;
  start();
  OK(hsa_agent_iterate_regions(gpu, add_region, &regions));
  for (int i = 0; i < regions.count; i++) {
    const hsa_region_t region = {regions.all[i]};
    FAILS(hsa_memory_allocate(region, GET(size_t, hsa_region_get_info, region, HSA_REGION_INFO_ALLOC_MAX_SIZE) + 1, &memory), INVALID_ALLOCATION);
    FAILS(hsa_memory_allocate(region, 0, &memory), INVALID_ARGUMENT);
    if (GET(hsa_region_segment_t, hsa_region_get_info, region, HSA_REGION_INFO_SEGMENT) == HSA_REGION_SEGMENT_GROUP) {
      groups += GET(size_t, hsa_region_get_info, region, HSA_REGION_INFO_SIZE) == 65536;
      continue;
    }
    OK(hsa_memory_allocate(region, 10, &memory));
    EQUAL((uint64_t)memory % GET(size_t, hsa_region_get_info, region, HSA_REGION_INFO_RUNTIME_ALLOC_ALIGNMENT), 0);
    EQUAL(write_on(gpu, memory), ALLOWED);
    FAILS(hsa_memory_free((char *)memory + 1), INVALID_ALLOCATION);
    OK(hsa_memory_free(memory));
    FAILS(hsa_memory_free(memory), INVALID_ALLOCATION);
  }
  EQUAL(groups, 1);
  OK(hsa_memory_free(NULL));
}

CASE(a_gpu_has_access_only_to_what_it_was_given) {
  start_with("WAVELIFT_COUNT", "3");
  char *host = allocate(host_pool, 100), *device = allocate(device_pool, 4 * MIB);
  EQUAL(write_on(gpu, NULL), ABSENT);
  EQUAL(write_on(gpu, malloc(8)), ABSENT);
  EQUAL(write_on(gpu, host), ABSENT);
  OK(hsa_amd_agents_allow_access(1, &gpu, NULL, host));
  EQUAL(write_on(gpu, host), ALLOWED);
  EQUAL(*host, 5);
  EQUAL(write_on(gpu, host + PAGE), ABSENT);
  EQUAL(write_on(gpus[1], device), ABSENT);
  OK(hsa_amd_agents_allow_access(1, &gpus[1], NULL, device));
  EQUAL(write_on(gpus[1], device), ALLOWED);
  OK(hsa_amd_agents_allow_access(1, &gpus[2], NULL, device));
  EQUAL(write_on(gpus[1], device), ABSENT);
  EQUAL(write_on(gpu, device), ALLOWED);
  OK(hsa_amd_memory_migrate(device, pool_of(gpus[1], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED), 0));
  CHECK(info_of(device).agentOwner.handle == gpus[1].handle && write_on(gpus[1], device) == ALLOWED);
  OK(hsa_amd_memory_pool_free(device));
  EQUAL(write_on(gpu, device), ABSENT);
}

CASE(with_xnack_a_gpu_has_access_to_the_programs_memory) {
  start_with("HSA_XNACK", "1");
  CHECK(GET(bool, hsa_system_get_info, (hsa_system_info_t)HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT));
  static uint64_t global;
  uint64_t on_stack = 0, *on_heap = calloc(1, 8);
  CHECK(write_on(gpu, &global) == ALLOWED && write_on(gpu, &on_stack) == ALLOWED && write_on(gpu, on_heap) == ALLOWED);
  CHECK(global == 5 && on_stack == 5 && *on_heap == 5);
  char *pages = map_pages(3 * PAGE, PROT_READ | PROT_WRITE);
  EQUAL(write_on(gpu, pages), ALLOWED);
  CHECK(!mprotect(pages, PAGE, PROT_READ) && !mprotect(pages + PAGE, PAGE, PROT_NONE));
  EQUAL(write_on(gpu, pages), READ_ONLY);
  EQUAL(write_on(gpu, pages + PAGE), ABSENT);
  EQUAL(write_on(gpu, pages + 2 * PAGE), ALLOWED);
  EQUAL(write_on(gpu, NULL), ABSENT);
  // The pools keep their checks.
  char *device = allocate(device_pool, 100);
  EQUAL(write_on(gpu, device + PAGE), ABSENT);
  OK(hsa_amd_memory_pool_free(device));
  EQUAL(write_on(gpu, device), ABSENT);
}

static void fault_without_a_handler(void) {
  start();
  const hsa_kernel_dispatch_packet_t packet = kernel("store.kd", NULL, 0);
  run(new_queue(gpu, 64), &packet);
}

CASE(a_fault_that_no_handler_accepts_aborts) { EQUAL(join(in_child(fault_without_a_handler)), -SIGABRT); }

CASE(locks_nest_and_overlap) {
  start();
  char *pages = map_pages(3 * PAGE, PROT_READ | PROT_WRITE), *constant = map_pages(PAGE, PROT_READ);
  EQUAL(GET(void *, hsa_amd_memory_lock, pages + 8, PAGE, NULL, 0), pages + 8);
  EQUAL(GET(void *, hsa_amd_memory_lock, pages + 8, PAGE, &gpu, 1), pages + 8);
  EQUAL(GET(void *, hsa_amd_memory_lock_to_pool, pages + PAGE, 2 * PAGE, NULL, 0, host_pool, 0), pages + PAGE);
  CHECK(info_of(pages + 9).type == HSA_EXT_POINTER_TYPE_LOCKED && info_of(pages + 9).hostBaseAddress == pages + 8);
  OK(hsa_amd_memory_unlock(pages + 8));
  EQUAL(write_on(gpu, pages + 8), ALLOWED);
  OK(hsa_amd_memory_unlock(pages + 8));
  EQUAL(write_on(gpu, pages + 8), ABSENT);
  EQUAL(write_on(gpu, pages + PAGE), ALLOWED);
  GET(void *, hsa_amd_memory_lock, constant, PAGE, NULL, 0);
  EQUAL(write_on(gpu, constant), READ_ONLY);
  FAILS(hsa_amd_memory_lock((void *)PAGE, PAGE, NULL, 0, &(void *){0}), INVALID_ARGUMENT);
  FAILS(hsa_amd_memory_lock(pages, SIZE_MAX, NULL, 0, &(void *){0}), INVALID_ARGUMENT);
  FAILS(hsa_amd_memory_lock_to_pool(pages, 8, NULL, 0, device_pool, 0, &(void *){0}), INVALID_MEMORY_POOL);
}

static void note_deallocation(void *pointer, void *noted) { *(void **)noted = pointer; }

CASE(pointers_are_described_and_their_end_is_announced) {
  start();
  char *memory = allocate(device_pool, 1000);
  void *first = NULL, *second = NULL;
  hsa_agent_t *agents;
  uint32_t count;
  OK(hsa_amd_pointer_info_set_userdata(memory, &count));
  struct { hsa_amd_pointer_info_t info; uint64_t canary; } asked = {{.size = sizeof asked.info}, 77};
  OK(hsa_amd_pointer_info(memory + 999, &asked.info, malloc, &count, &agents));
  const hsa_amd_pointer_info_t info = asked.info;
  CHECK(info.type == HSA_EXT_POINTER_TYPE_HSA && info.agentBaseAddress == memory && info.sizeInBytes == 1000);
  CHECK(info.userData == &count && info.agentOwner.handle == gpu.handle && asked.canary == 77);
  EQUAL(info.global_flags, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
  CHECK(count == 1 && agents[0].handle == gpu.handle);
  EQUAL(info_of(&count).type, HSA_EXT_POINTER_TYPE_UNKNOWN);
  OK(hsa_amd_register_deallocation_callback(memory + 1, note_deallocation, &first));
  OK(hsa_amd_register_deallocation_callback(memory + 2, note_deallocation, &second));
  OK(hsa_amd_deregister_deallocation_callback(memory + 2, note_deallocation));
  FAILS(hsa_amd_deregister_deallocation_callback(memory + 2, note_deallocation), INVALID_ARGUMENT);
  OK(hsa_amd_memory_pool_free(memory));
  CHECK(first == memory + 1 && second == NULL);
}

CASE(copies_wait_for_their_dependencies_only) {
  start();
  uint32_t *from = shared(8 * MIB), *device = allocate(device_pool, 8 * MIB), *back = shared(8 * MIB), *other = shared(8);
  for (int i = 0; i < 2 * MIB; i++) from[i] = i;
  const hsa_signal_t gate = new_signal(1), there = new_signal(1), done = new_signal(1), independent = new_signal(1);
  OK(hsa_amd_profiling_async_copy_enable(true));
  OK(hsa_amd_memory_async_copy(back, cpu, device, gpu, 8 * MIB, 1, &there, done));
  OK(hsa_amd_memory_async_copy(device, gpu, from, cpu, 8 * MIB, 1, &gate, there));
  OK(hsa_amd_memory_async_copy(other, cpu, from + 3, cpu, 4, 0, NULL, independent));
  await_value(independent, 0), check_stays(done, 1);
  EQUAL(*other, 3);
  hsa_signal_store_screlease(gate, 0);
  await_value(done, 0);
  CHECK(!memcmp(from, back, 8 * MIB));
#define TIME(signal) GET(hsa_amd_profiling_async_copy_time_t, hsa_amd_profiling_get_async_copy_time, signal)
  CHECK(0 < TIME(there).start && TIME(there).start < TIME(there).end && TIME(there).end <= TIME(done).start);

  FAILS(hsa_amd_memory_async_copy(device, gpu, malloc(8), cpu, 8, 0, NULL, done), INVALID_ARGUMENT);
  FAILS(hsa_amd_memory_async_copy(device, gpu, from, cpu, 8, 0, NULL, (hsa_signal_t){0}), INVALID_ARGUMENT);
  FAILS(hsa_memory_copy(other, from, 2 * PAGE), INVALID_ARGUMENT);
  OK(hsa_memory_copy(from + 1, from, 400));
  CHECK(from[1] == 0 && from[100] == 99 && from[101] == 101);
}

CASE(boxes_are_copied_and_words_are_filled) {
  start();
  uint32_t (*from)[8][16] = shared(4 * sizeof *from), (*to)[6][10] = shared(3 * sizeof *to);
  for (int i = 0; i < 4 * 8 * 16; i++) ((uint32_t *)from)[i] = i;
  OK(hsa_amd_memory_fill(to, 9999, 3 * 6 * 10));
  const hsa_signal_t done = new_signal(1);
  const hsa_pitched_ptr_t source = {from, sizeof **from, sizeof *from}, target = {to, sizeof **to, sizeof *to};
#define COPY(...) hsa_amd_memory_async_copy_rect(&target, &(hsa_dim3_t){4, 2, 1}, &source, &(hsa_dim3_t){12, 1, 2}, \
                                                 &(hsa_dim3_t){__VA_ARGS__}, gpu, hsaHostToDevice, 0, NULL, done)
  OK(COPY(20, 3, 2));
  await_value(done, 0);
  for (int z = 0; z < 3; z++)
    for (int y = 0; y < 6; y++)
      for (int x = 0; x < 10; x++)
        EQUAL(to[z][y][x], x >= 1 && x < 6 && y >= 2 && y < 5 && z >= 1 ? from[z + 1][y - 1][x + 2] : 9999);
  FAILS(COPY(40, 3, 2), INVALID_ARGUMENT);
  FAILS(COPY(20, 3, UINT32_MAX), INVALID_ARGUMENT);
  FAILS(hsa_amd_memory_fill((char *)to + 1, 0, 1), INVALID_ARGUMENT);
  FAILS(hsa_amd_memory_fill(to, 0, SIZE_MAX / 2), INVALID_ALLOCATION);
  FAILS(hsa_amd_memory_fill(malloc(8), 0, 1), INVALID_ALLOCATION);
}

CASE(files_are_read_and_written) {
  start();
  const int file = memfd_create("data", 0);
  char *from = strcpy(shared(16), "wavelift"), *to = shared(16);
  uint64_t moved;
  int32_t status;
  OK(ais_file_write(file, from, 8, 100, &moved, &status));
  OK(ais_file_read(file, to, 16, 104, &moved, &status));
  CHECK(moved == 4 && status == 0 && !strcmp(to, "lift"));
}

CASE(virtual_memory_is_mapped_shared_and_protected) {
  char *base;
  uint64_t physical, imported, retained;
  int file;
  hsa_access_permission_t permission;
  start();
  OK(vmem_address_reserve_align((void **)&base, 4 * MIB, 0, 64 * MIB, 0));
  EQUAL((uint64_t)base % (64 * MIB), 0);
  OK(vmem_handle_create(device_pool, 2 * MIB, 1, 0, &physical));
  OK(vmem_export_shareable_handle(&file, physical, 0));
  OK(vmem_import_shareable_handle(file, &imported));
  OK(vmem_map(base, 2 * MIB, 0, physical, 0));
  FAILS(vmem_map(base + MIB, 2 * MIB, 0, imported, 0), INVALID_ARGUMENT);
  FAILS(vmem_map(base + 3 * MIB, 2 * MIB, 0, imported, 0), INVALID_ARGUMENT);
  OK(vmem_map(base + 2 * MIB, 2 * MIB, 0, imported, 0));
  OK(vmem_handle_release(physical));
  FAILS(vmem_handle_release(physical), INVALID_ALLOCATION);
  OK(vmem_retain_alloc_handle(&retained, base + 5));
  EQUAL(retained, physical);
  EQUAL(write_on(gpu, base), ABSENT);
  OK(vmem_set_access(base, 4 * MIB, (access_t[]){{HSA_ACCESS_PERMISSION_RW, gpu}, {HSA_ACCESS_PERMISSION_RW, cpu}}, 2));
  // One access may span two mappings. Both show the same memory.
  EQUAL(write_on(gpu, base + 2 * MIB - 4), ALLOWED);
  EQUAL(base[4 * MIB - 4], 5);
  OK(vmem_set_access(base, 2 * MIB, &(access_t){HSA_ACCESS_PERMISSION_RO, gpu}, 1));
  OK(vmem_get_access(base + 8, &permission, gpu));
  CHECK(permission == HSA_ACCESS_PERMISSION_RO && write_on(gpu, base) == READ_ONLY);
  FAILS(vmem_address_free(base, 4 * MIB), RESOURCE_FREE);
  FAILS(vmem_unmap(base, MIB), INVALID_ARGUMENT);
  OK(vmem_unmap(base, 4 * MIB));
  EQUAL(write_on(gpu, base + 2 * MIB), ABSENT);
  OK(vmem_address_free(base, 4 * MIB));
}

static hsa_amd_svm_attribute_pair_t svm_query(void *pages, size_t size, uint64_t attribute) {
  hsa_amd_svm_attribute_pair_t pair = {attribute, gpu.handle};
  OK(hsa_amd_svm_attributes_get(pages, size, &pair, 1));
  return pair;
}

CASE(shared_virtual_memory_follows_its_attributes) {
#define SET(pages, size, attribute, value) OK(hsa_amd_svm_attributes_set(pages, size, &(hsa_amd_svm_attribute_pair_t){HSA_AMD_SVM_ATTRIB_##attribute, value}, 1))
  start();
  char *pages = map_pages(4 * PAGE, PROT_READ | PROT_WRITE);
  EQUAL(svm_query(pages, PAGE, HSA_AMD_SVM_ATTRIB_ACCESS_QUERY).attribute, HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS);
  SET(pages, 4 * PAGE, AGENT_ACCESSIBLE, gpu.handle);
  SET(pages + PAGE, PAGE, READ_ONLY, 1);
  SET(pages + PAGE, PAGE, GLOBAL_FLAG, HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED);
  EQUAL(svm_query(pages, 4 * PAGE, HSA_AMD_SVM_ATTRIB_ACCESS_QUERY).attribute, HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE);
  EQUAL(svm_query(pages, 4 * PAGE, HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG).value, HSA_AMD_SVM_GLOBAL_FLAG_INDETERMINATE);
  EQUAL(svm_query(pages + PAGE, 1, HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG).value, HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED);
  CHECK(write_on(gpu, pages) == ALLOWED && write_on(gpu, pages + PAGE) == READ_ONLY);
  const hsa_signal_t done = new_signal(1);
  OK(hsa_amd_svm_prefetch_async(pages, 4 * PAGE, gpu, 0, NULL, done));
  await_value(done, 0);
  EQUAL(svm_query(pages, 4 * PAGE, HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION).value, gpu.handle);
  munmap(pages + 3 * PAGE, PAGE);
  CHECK(write_on(gpu, pages + 3 * PAGE) == ABSENT && write_on(gpu, pages + 2 * PAGE) == ALLOWED);
}

static struct { hsa_amd_ipc_memory_t memory; hsa_amd_ipc_signal_t signal; } exported;

static void attach_and_answer(void) {
  start();
  const hsa_signal_t signal = GET(hsa_signal_t, hsa_amd_ipc_signal_attach, &exported.signal);
  EQUAL(GET(hsa_signal_t, hsa_amd_ipc_signal_attach, &exported.signal).handle, signal.handle);
  OK(hsa_signal_destroy(signal));
  uint64_t *memory = GET(void *, hsa_amd_ipc_memory_attach, &exported.memory, 4 * MIB, 0, NULL);
  CHECK(memory[0] == 11 && info_of(memory).type == HSA_EXT_POINTER_TYPE_IPC);
  EQUAL(write_on(gpu, memory + 1), ALLOWED);
  hsa_signal_store_screlease(signal, 0);
  OK(hsa_amd_ipc_memory_detach(memory));
  FAILS(hsa_amd_ipc_memory_detach(memory), INVALID_ARGUMENT);
}

CASE(memory_and_signals_are_shared_between_processes) {
  start();
  uint64_t *memory = allocate(device_pool, 4 * MIB);
  const hsa_signal_t signal = GET(hsa_signal_t, hsa_amd_signal_create, 1, 0, NULL, HSA_AMD_SIGNAL_IPC);
  memory[0] = 11;
  FAILS(hsa_amd_ipc_memory_create(memory, MIB, &exported.memory), INVALID_ARGUMENT);
  FAILS(hsa_amd_ipc_signal_create(new_signal(0), &exported.signal), INVALID_ARGUMENT);
  OK(hsa_amd_ipc_memory_create(memory, 4 * MIB, &exported.memory));
  OK(hsa_amd_ipc_signal_create(signal, &exported.signal));
  const pid_t child = in_child(attach_and_answer);
  await_value(signal, 0);
  EQUAL(memory[1], 5);
  EQUAL(join(child), 0);
  OK(hsa_amd_memory_pool_free(memory));
  FAILS(hsa_amd_ipc_memory_attach(&exported.memory, 4 * MIB, 0, NULL, &(void *){0}), INVALID_ARGUMENT);
  FAILS(hsa_amd_ipc_memory_attach(&(hsa_amd_ipc_memory_t){{0}}, PAGE, 0, NULL, &(void *){0}), INVALID_ARGUMENT);
}
