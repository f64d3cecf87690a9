// Queues and packets.
#include "support.h"

NEWER(hsa_status_t, queue_get_info, hsa_queue_t *, int, void *);

CASE(a_queue_is_an_amd_queue) {
  start();
  hsa_queue_t *queue = new_queue(gpu, 1);
  const amd_queue_t *block = (amd_queue_t *)queue;
  EQUAL(queue->size, GET(uint32_t, hsa_agent_get_info, gpu, HSA_AGENT_INFO_QUEUE_MIN_SIZE));
  CHECK(queue->type == HSA_QUEUE_TYPE_MULTI && queue->features == HSA_QUEUE_FEATURE_KERNEL_DISPATCH);
  CHECK(queue->id != new_queue(gpu, 64)->id);
  EQUAL(((hsa_kernel_dispatch_packet_t *)queue->base_address)[63].header, HSA_PACKET_TYPE_INVALID);
  CHECK(block->group_segment_aperture_base_hi == 0x10000 && block->private_segment_aperture_base_hi == 0x20000);
  EQUAL(block->read_dispatch_id_field_base_byte_offset, offsetof(amd_queue_t, read_dispatch_id));
  EQUAL(block->queue_properties, AMD_QUEUE_PROPERTIES_IS_PTR64);
  OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  CHECK(block->queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING);
  const amd_signal_t *doorbell = (amd_signal_t *)queue->doorbell_signal.handle;
  CHECK(doorbell->kind == AMD_SIGNAL_KIND_DOORBELL && (void *)doorbell->queue_ptr == queue);
  run(queue, &(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND});
  CHECK(block->write_dispatch_id == 1 && block->read_dispatch_id == 1 && *doorbell->hardware_doorbell_ptr == 0);
  EQUAL(GET(hsa_agent_t, queue_get_info, queue, 0).handle, gpu.handle);
}

CASE(creation_checks_its_arguments) {
  hsa_queue_t *queue;
  start();
  FAILS(hsa_queue_create(gpu, 100, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue), INVALID_ARGUMENT);
  FAILS(hsa_queue_create(gpu, 0, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue), INVALID_ARGUMENT);
  FAILS(hsa_queue_create(gpu, 64, 9, NULL, NULL, 0, 0, &queue), INVALID_ARGUMENT);
  FAILS(hsa_queue_create(gpu, 1u << 31, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue), OUT_OF_RESOURCES);
  FAILS(hsa_queue_create(cpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue), INVALID_QUEUE_CREATION);
  OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, NULL, NULL, 0, 0, &queue));
  EQUAL(queue->type, HSA_QUEUE_TYPE_COOPERATIVE);
}

CASE(a_soft_queue_carries_agent_dispatches) {
  start();
  const hsa_signal_t doorbell = new_signal(-1);
  const hsa_region_t region = {host_pool.handle};
  hsa_queue_t *queue = GET(hsa_queue_t *, hsa_soft_queue_create, region, 4, HSA_QUEUE_TYPE_SINGLE, HSA_QUEUE_FEATURE_AGENT_DISPATCH, doorbell);
  CHECK(queue->size == 4 && queue->doorbell_signal.handle == doorbell.handle);
  submit(queue, &(hsa_agent_dispatch_packet_t){.header = HSA_PACKET_TYPE_AGENT_DISPATCH, .type = 7});
  await_value(doorbell, 0);
  EQUAL(((hsa_agent_dispatch_packet_t *)queue->base_address)->type, 7);
  // A kernel has access to the ring, and the host hears of its change to the doorbell.
  const hsa_kernel_dispatch_packet_t ring = kernel("copy.kd", &((amd_signal_t *)doorbell.handle)->value, (uint64_t)queue->base_address);
  submit(new_queue(gpu, 64), &ring);
  await_value(doorbell, HSA_PACKET_TYPE_AGENT_DISPATCH | 7 << 16);
  hsa_queue_store_read_index_screlease(queue, 1);
  EQUAL(hsa_queue_load_read_index_acquire(queue), 1);
#define INDICES(order) \
  hsa_queue_store_write_index_release(queue, 5); \
  EQUAL(hsa_queue_add_write_index_##order(queue, 2), 5); \
  EQUAL(hsa_queue_cas_write_index_##order(queue, 6, 20), 7); \
  EQUAL(hsa_queue_cas_write_index_##order(queue, 7, 30), 7); \
  EQUAL(hsa_queue_load_write_index_scacquire(queue), 30);
  INDICES(relaxed) INDICES(scacquire) INDICES(screlease) INDICES(scacq_screl) INDICES(acquire) INDICES(release) INDICES(acq_rel)
  OK(hsa_queue_destroy(queue));
  OK(hsa_signal_destroy(doorbell));
  FAILS(hsa_soft_queue_create(region, 4, HSA_QUEUE_TYPE_SINGLE, 0, (hsa_signal_t){0}, &queue), INVALID_ARGUMENT);
}

CASE(partial_workgroups_cover_the_grid_once) {
  start();
  uint32_t (*grid)[128] = shared(16 * sizeof *grid);
  hsa_kernel_dispatch_packet_t packet = kernel("cover.kd", grid, 128);
  packet.setup = 2;
  packet.workgroup_size_x = 48, packet.workgroup_size_y = 3, packet.grid_size_x = 101, packet.grid_size_y = 7;
  run(new_queue(gpu, 64), &packet);
  for (int y = 0; y < 16; y++)
    for (int x = 0; x < 128; x++) EQUAL(grid[y][x], x < 101 && y < 7);
}

CASE(barriers_wait_for_all_any_or_a_value) {
  start();
  hsa_queue_t *queue = new_queue(gpu, 64);
  const hsa_signal_t a = new_signal(1), b = new_signal(1), c = new_signal(0x35), done = new_signal(3);
  submit(queue, &(hsa_barrier_or_packet_t){.header = HSA_PACKET_TYPE_BARRIER_OR, .dep_signal = {a, {0}, b}, .completion_signal = done});
  submit(queue, &(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND, .dep_signal = {a, {0}, b}, .completion_signal = done});
  submit(queue, &(hsa_amd_barrier_value_packet_t){.header = {HSA_PACKET_TYPE_VENDOR_SPECIFIC, HSA_AMD_PACKET_TYPE_BARRIER_VALUE},
                                                  .signal = c, .value = 8, .mask = 15, .cond = HSA_SIGNAL_CONDITION_GTE, .completion_signal = done});
  check_stays(done, 3);
  // A blocked queue holds up no other.
  submit(new_queue(gpu, 64), &(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND, .completion_signal = b});
  await_value(done, 2), check_stays(done, 2);
  hsa_signal_store_screlease(a, 0);
  await_value(done, 1), check_stays(done, 1);
  hsa_signal_store_screlease(c, 9);
  await_value(done, 0);
}

CASE(a_packet_waits_for_its_doorbell_and_its_header) {
  start();
  hsa_queue_t *queue = new_queue(gpu, 64);
  hsa_barrier_and_packet_t *slots = queue->base_address;
  const hsa_signal_t done = new_signal(2);
  hsa_queue_store_write_index_relaxed(queue, 2);
  slots[0] = (hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND, .completion_signal = done};
  slots[1].completion_signal = done;
  check_stays(done, 2);
  hsa_signal_store_screlease(queue->doorbell_signal, 1);
  await_value(done, 1), check_stays(done, 1);
  __atomic_store_n(&slots[1].header, HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
  await_value(done, 0);
}

CASE(a_kernel_can_submit_a_packet) {
  start();
  uint64_t *result = shared(8);
  hsa_kernel_dispatch_packet_t *child = shared(sizeof *child);
  *child = kernel("store.kd", result, 77);
  child->completion_signal = new_signal(1);
  const hsa_kernel_dispatch_packet_t parent = kernel("enqueue.kd", new_queue(gpu, 64), (uint64_t)child);
  usleep(5000);  // The child's queue goes to sleep.
  run(new_queue(gpu, 64), &parent);
  EQUAL(*result, 77);
}

CASE(dispatches_are_timed) {
  start();
  hsa_queue_t *queue = new_queue(gpu, 64);
  volatile uint64_t *flags = shared(16);
  hsa_kernel_dispatch_packet_t packet = kernel("spin.kd", flags, (uint64_t)&flags[1]);
  packet.completion_signal = new_signal(1);
  OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
#define NOW GET(uint64_t, hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP)
  const uint64_t before = NOW;
  submit(queue, &packet);
  AWAIT(flags[1]);
  const uint64_t during = NOW;
  usleep(10);
  flags[0] = 1;
  await_value(packet.completion_signal, 0);
  const hsa_amd_profiling_dispatch_time_t time = GET(hsa_amd_profiling_dispatch_time_t, hsa_amd_profiling_get_dispatch_time, gpu, packet.completion_signal);
  CHECK(before <= time.start && time.start <= during && during <= time.end && time.end <= NOW);
  const uint64_t tick = ((amd_signal_t *)packet.completion_signal.handle)->end_ts;
  EQUAL(GET(uint64_t, hsa_amd_profiling_convert_tick_to_system_domain, gpu, tick), time.end);
}

CASE(inactivation_aborts_a_running_kernel) {
  start();
  hsa_queue_t *queue = new_queue(gpu, 64);
  volatile uint64_t *flags = shared(16);
  const hsa_kernel_dispatch_packet_t packet = kernel("spin.kd", flags, (uint64_t)&flags[1]);
  const hsa_signal_t done = new_signal(1);
  submit(queue, &packet);
  AWAIT(flags[1]);
  OK(hsa_queue_inactivate(queue));
  OK(hsa_queue_inactivate(queue));
  submit(queue, &(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND, .completion_signal = done});
  check_stays(done, 1);
  EQUAL(queue_error.status, HSA_STATUS_SUCCESS);
  OK(hsa_queue_destroy(queue));
}

CASE(masks_and_priorities_are_checked) {
  setenv("WAVELIFT_THREADS", "3", 1);
  start_with("WAVELIFT_GPU", "gfx1030");
  hsa_queue_t *queue = new_queue(gpu, 64);
  EQUAL(GET(uint32_t, hsa_amd_queue_cu_get_mask, queue, 32), 0x3f);
  OK(hsa_amd_queue_cu_set_mask(queue, 32, &(uint32_t){0xf3}));
  FAILS(hsa_amd_queue_cu_set_mask(queue, 32, &(uint32_t){0x6}), INVALID_ARGUMENT);
  FAILS(hsa_amd_queue_cu_set_mask(queue, 31, &(uint32_t){0x3}), INVALID_ARGUMENT);
  EQUAL(GET(uint32_t, hsa_amd_queue_cu_get_mask, queue, 32), 0x33);
  OK(hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_HIGH));
  FAILS(hsa_amd_queue_set_priority(queue, (hsa_amd_queue_priority_t)3), INVALID_ARGUMENT);
}

static void check_refused(hsa_kernel_dispatch_packet_t packet, hsa_status_t status) {
  hsa_queue_t *queue = new_queue(gpu, 64);
  queue_error.status = HSA_STATUS_SUCCESS;
  submit(queue, &packet);
  AWAIT(queue_error.status != HSA_STATUS_SUCCESS);
  EQUAL(queue_error.status, status);
  EQUAL(queue_error.queue, queue);
  EQUAL(hsa_queue_load_read_index_scacquire(queue), 0);
  OK(hsa_queue_destroy(queue));
}

CASE(malformed_packets_and_traps_reach_the_callback) {
  start();
  const hsa_kernel_dispatch_packet_t good = kernel("store.kd", shared(8), 1);
  hsa_kernel_dispatch_packet_t bad;
#define REFUSED(change, status) bad = good, bad.change, check_refused(bad, HSA_STATUS_ERROR_##status)
  REFUSED(header = 0x77, INVALID_PACKET_FORMAT);
  REFUSED(header = HSA_PACKET_TYPE_VENDOR_SPECIFIC, INVALID_PACKET_FORMAT);
  REFUSED(header = HSA_PACKET_TYPE_AGENT_DISPATCH, INVALID_PACKET_FORMAT);
  REFUSED(header |= 3 << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE, INVALID_PACKET_FORMAT);
  REFUSED(setup = 0, INCOMPATIBLE_ARGUMENTS);
  REFUSED(workgroup_size_x = 0, INVALID_ARGUMENT);
  REFUSED(workgroup_size_x = 1025, INVALID_ARGUMENT);
  REFUSED(group_segment_size = 1 << 20, INVALID_ALLOCATION);
  REFUSED(private_segment_size = UINT32_MAX, OUT_OF_RESOURCES);
  REFUSED(kernel_object = 0, INVALID_CODE_OBJECT);
  REFUSED(kernel_object += 4, INVALID_CODE_OBJECT);
  REFUSED(completion_signal.handle = 0x1000, INVALID_SIGNAL);
  check_refused(kernel("trap.kd", NULL, 0), HSA_STATUS_ERROR_EXCEPTION);
}

static void destroy_and_shut_down(hsa_status_t status, hsa_queue_t *queue, void *done) {
  OK(hsa_queue_destroy(queue));
  OK(hsa_shut_down());
  __atomic_store_n((int *)done, 1, __ATOMIC_SEQ_CST);
}

CASE(a_callback_may_destroy_its_queue_and_the_runtime) {
  static int done;
  start();
  submit(GET(hsa_queue_t *, hsa_queue_create, gpu, 64, HSA_QUEUE_TYPE_MULTI, destroy_and_shut_down, &done, 0, 0),
         &(hsa_barrier_and_packet_t){.header = 0x77});
  AWAIT(done);
  start();
}

static void trap_without_a_callback(void) {
  start();
  const hsa_kernel_dispatch_packet_t packet = kernel("trap.kd", NULL, 0);
  run(GET(hsa_queue_t *, hsa_queue_create, gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0), &packet);
}

CASE(an_error_that_nobody_hears_aborts) { EQUAL(join(in_child(trap_without_a_callback)), -SIGABRT); }
