// Signals, their groups and their handlers.
#include "support.h"

NEWER(uint32_t, signal_wait_all, uint32_t, hsa_signal_t *, hsa_signal_condition_t *, int64_t *, uint64_t, hsa_wait_state_t, int64_t *);

CASE(every_operation_works_in_every_order) {
  start();
  const hsa_signal_t signal = new_signal(0);
#define OPERATIONS(order) \
  hsa_signal_store_relaxed(signal, 10); \
  hsa_signal_add_##order(signal, 5), hsa_signal_subtract_##order(signal, 3); \
  hsa_signal_and_##order(signal, 6), hsa_signal_or_##order(signal, 20), hsa_signal_xor_##order(signal, 5); \
  EQUAL(hsa_signal_exchange_##order(signal, -1), ((12 & 6) | 20) ^ 5); \
  EQUAL(hsa_signal_cas_##order(signal, 0, 9), -1); \
  EQUAL(hsa_signal_cas_##order(signal, -1, INT64_MAX), -1); \
  EQUAL(hsa_signal_load_relaxed(signal), INT64_MAX);
  OPERATIONS(relaxed) OPERATIONS(scacquire) OPERATIONS(screlease) OPERATIONS(scacq_screl)
  OPERATIONS(acquire) OPERATIONS(release) OPERATIONS(acq_rel)
  hsa_signal_store_release(signal, 1);
  EQUAL(hsa_signal_load_acquire(signal), 1);
  hsa_signal_silent_store_screlease(signal, 2);
  EQUAL(hsa_signal_load_scacquire(signal), 2);
}

CASE(a_handle_points_to_an_amd_signal) {
  start();
  const hsa_signal_t signal = new_signal(42);
  const amd_signal_t *block = (amd_signal_t *)signal.handle;
  EQUAL(signal.handle % AMD_SIGNAL_ALIGN_BYTES, 0);
  CHECK(block->kind == AMD_SIGNAL_KIND_USER && block->value == 42 && block->event_mailbox_ptr);
  EQUAL(GET(volatile int64_t *, hsa_amd_signal_value_pointer, signal), &block->value);
}

CASE(creation_checks_the_consumers) {
  hsa_signal_t signal;
  start();
  OK(hsa_signal_create(0, 2, (hsa_agent_t[]){cpu, gpu}, &signal));
  FAILS(hsa_signal_create(0, 2, (hsa_agent_t[]){gpu, gpu}, &signal), INVALID_ARGUMENT);
  FAILS(hsa_signal_create(0, 1, NULL, &signal), INVALID_ARGUMENT);
  FAILS(hsa_signal_create(0, 0, NULL, NULL), INVALID_ARGUMENT);
}

static void *set_soon(void *signal) {
  usleep(5000);
  hsa_signal_store_screlease((hsa_signal_t){(uint64_t)signal}, -5);
  return NULL;
}

static void *write_soon(void *value) {
  usleep(5000);
  __atomic_store_n((int64_t *)value, -5, __ATOMIC_RELEASE);
  return NULL;
}

static void in_thread(void *(*body)(void *), uint64_t argument) {
  EQUAL(pthread_create(&(pthread_t){0}, NULL, body, (void *)argument), 0);
}

CASE(waits_end_on_their_condition_or_their_time) {
  const struct { hsa_signal_condition_t condition; int64_t initial, operand; } waits[] = {
      {HSA_SIGNAL_CONDITION_EQ, 0, -5}, {HSA_SIGNAL_CONDITION_NE, 0, 0},
      {HSA_SIGNAL_CONDITION_LT, 0, 0}, {HSA_SIGNAL_CONDITION_GTE, -6, -5}};
  start();
  for (int i = 0; i < 4; i++) {
    const hsa_signal_t signal = new_signal(waits[i].initial);
    EQUAL(hsa_signal_wait_relaxed(signal, waits[i].condition, waits[i].operand, 1000000, HSA_WAIT_STATE_ACTIVE), waits[i].initial);
    in_thread(set_soon, signal.handle);
    EQUAL(hsa_signal_wait_acquire(signal, waits[i].condition, waits[i].operand, UINT64_MAX - 1, HSA_WAIT_STATE_BLOCKED), -5);
  }
}

CASE(a_write_through_the_value_pointer_ends_a_wait) {
  start();
  const hsa_signal_t signal = GET(hsa_signal_t, hsa_amd_signal_create, 0, 0, NULL, HSA_AMD_SIGNAL_AMD_GPU_ONLY);
  in_thread(write_soon, (uint64_t)GET(volatile int64_t *, hsa_amd_signal_value_pointer, signal));
  await_value(signal, -5);
}

CASE(waits_take_many_signals) {
  start();
  hsa_signal_t signals[] = {new_signal(1), new_signal(1), new_signal(1)}, found;
  hsa_signal_condition_t conditions[] = {HSA_SIGNAL_CONDITION_LT, HSA_SIGNAL_CONDITION_LT, HSA_SIGNAL_CONDITION_LT};
  int64_t operands[3] = {0}, values[3];
  const hsa_signal_group_t group = GET(hsa_signal_group_t, hsa_signal_group_create, 3, signals, 1, &cpu);
  EQUAL(hsa_amd_signal_wait_any(3, signals, conditions, operands, 1000, HSA_WAIT_STATE_BLOCKED, NULL), UINT32_MAX);
  in_thread(set_soon, signals[1].handle);
  OK(hsa_signal_group_wait_any_scacquire(group, conditions, operands, HSA_WAIT_STATE_BLOCKED, &found, values));
  CHECK(found.handle == signals[1].handle && values[0] == -5);
  EQUAL(hsa_amd_signal_wait_any(3, signals, conditions, operands, 0, HSA_WAIT_STATE_BLOCKED, NULL), 1);
  EQUAL(signal_wait_all(3, signals, conditions, operands, 1000, HSA_WAIT_STATE_BLOCKED, NULL), UINT32_MAX);
  in_thread(set_soon, signals[2].handle);
  signals[0].handle = 0;
  EQUAL(signal_wait_all(3, signals, conditions, operands, UINT64_MAX, HSA_WAIT_STATE_BLOCKED, values), 0);
  CHECK(values[0] == 0 && values[1] == -5 && values[2] == -5);
  OK(hsa_signal_group_destroy(group));
  FAILS(hsa_signal_group_create(0, signals, 1, &cpu, &(hsa_signal_group_t){0}), INVALID_ARGUMENT);
}

static hsa_signal_t watched, finished;

// Counts the signal down, one call at a time: by staying registered, and at the end by registering anew.
static bool count_down(int64_t value, void *calls) {
  ++*(int *)calls;
  hsa_signal_store_relaxed(watched, value - 1);
  if (value == 2) OK(hsa_amd_signal_async_handler(watched, HSA_SIGNAL_CONDITION_EQ, 1, count_down, calls));
  if (value == 1) hsa_signal_store_screlease(finished, 0);
  return value > 2;
}

static void finish(void *value) { hsa_signal_store_screlease(finished, (int64_t)value); }

CASE(handlers_stay_leave_and_call_back_in) {
  int calls = 0;
  start();
  watched = new_signal(0), finished = new_signal(1);
  OK(hsa_amd_signal_async_handler(watched, HSA_SIGNAL_CONDITION_GTE, 1, count_down, &calls));
  check_stays(finished, 1);
  hsa_signal_store_screlease(watched, 5);
  await_value(finished, 0);
  hsa_signal_store_screlease(watched, 1);
  OK(hsa_amd_async_function(finish, (void *)9));
  await_value(finished, 9);
  EQUAL(calls, 5);
}
