// Code objects, executables and symbols.
#include "support.h"

static size_t file_size;

static void *read_code(const char *variable) {
  const int file = open_code(variable);
  file_size = lseek(file, 0, SEEK_END);
  return mmap(NULL, file_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
}

// What a kernel of one argument, or of `count`'s two, writes.
static uint64_t result_of(hsa_executable_t executable, const char *name, uint64_t argument) {
  uint64_t *result = shared(8);
  const hsa_kernel_dispatch_packet_t packet = packet_for(executable, gpu, name, result, argument);
  run(new_queue(gpu, 64), &packet);
  return *result;
}

static hsa_executable_symbol_t symbol_of(hsa_executable_t executable, const char *name, const hsa_agent_t *agent) {
  return GET(hsa_executable_symbol_t, hsa_executable_get_symbol_by_name, executable, name, agent);
}

static hsa_status_t count_symbol(hsa_executable_t executable, hsa_executable_symbol_t symbol, void *counts) {
  ((int *)counts)[SYMBOL_INFO(hsa_symbol_kind_t, symbol, TYPE)]++;
  return HSA_STATUS_SUCCESS;
}

CASE(symbols_describe_kernels_and_variables) {
  start();
  const hsa_executable_t executable = load(gpu, "KERNELS");
  const hsa_executable_symbol_t store = symbol_of(executable, "store.kd", &gpu), counter = symbol_of(executable, "counter", &gpu);
  char name[] = "..........";
  OK(hsa_executable_symbol_get_info(store, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name));
  CHECK(!strcmp(name, "store.kd..") && SYMBOL_INFO(uint32_t, store, NAME_LENGTH) == 8);
  EQUAL(SYMBOL_INFO(hsa_agent_t, store, AGENT).handle, gpu.handle);
  CHECK(SYMBOL_INFO(uint32_t, store, KERNEL_KERNARG_SEGMENT_SIZE) >= 16);
  EQUAL(SYMBOL_INFO(uint32_t, counter, VARIABLE_SIZE), 8);
  EQUAL(SYMBOL_INFO(hsa_variable_allocation_t, counter, VARIABLE_ALLOCATION), HSA_VARIABLE_ALLOCATION_AGENT);
  CHECK(!SYMBOL_INFO(bool, counter, VARIABLE_IS_CONST));
  EQUAL(SYMBOL_INFO(hsa_variable_segment_t, symbol_of(executable, "primes", &gpu), VARIABLE_SEGMENT), HSA_VARIABLE_SEGMENT_READONLY);
  EQUAL(result_of(executable, "count.kd", 2), 45);
  OK(hsa_memory_copy(SYMBOL_INFO(void *, counter, VARIABLE_ADDRESS), &(uint64_t){100}, 8));
  EQUAL(result_of(executable, "count.kd", 3), 107);
  EQUAL(result_of(load(gpu, "KERNELS"), "count.kd", 0), 42);
  int counts[3] = {0};
  OK(hsa_executable_iterate_symbols(executable, count_symbol, counts));
  CHECK(counts[HSA_SYMBOL_KIND_KERNEL] == 9 && counts[HSA_SYMBOL_KIND_VARIABLE] == 2);
  FAILS(hsa_executable_get_symbol_by_name(executable, "absent", &gpu, &(hsa_executable_symbol_t){0}), INVALID_SYMBOL_NAME);
  FAILS(hsa_executable_get_symbol_by_name(executable, "store.kd", NULL, &(hsa_executable_symbol_t){0}), INVALID_SYMBOL_NAME);
}

CASE(freezing_ends_loading) {
  start();
  const hsa_executable_t executable = new_executable();
  OK(load_into(executable, &gpu, "KERNELS"));
  FAILS(load_into(executable, &gpu, "KERNELS"), VARIABLE_ALREADY_DEFINED);
  FAILS(load_into(executable, &gpu, "KERNELS_V3"), INCOMPATIBLE_ARGUMENTS);
  FAILS(load_into(executable, &cpu, "KERNELS"), INCOMPATIBLE_ARGUMENTS);
  FAILS(load_into(executable, NULL, "KERNELS"), INCOMPATIBLE_ARGUMENTS);
  EQUAL(GET(hsa_executable_state_t, hsa_executable_get_info, executable, HSA_EXECUTABLE_INFO_STATE), HSA_EXECUTABLE_STATE_UNFROZEN);
  OK(hsa_executable_freeze(executable, NULL));
  EQUAL(GET(hsa_executable_state_t, hsa_executable_get_info, executable, HSA_EXECUTABLE_INFO_STATE), HSA_EXECUTABLE_STATE_FROZEN);
  FAILS(hsa_executable_freeze(executable, NULL), FROZEN_EXECUTABLE);
  FAILS(load_into(executable, &gpu, "USER"), FROZEN_EXECUTABLE);
  FAILS(hsa_executable_global_variable_define(executable, "outside", shared(8)), FROZEN_EXECUTABLE);
}

CASE(an_external_variable_may_be_defined_after_loading) {
  start();
  uint64_t *outside = shared(8);
  *outside = 99;
  const hsa_executable_t executable = new_executable();
  OK(load_into(executable, &gpu, "USER"));
  CHECK(GET(uint32_t, hsa_executable_validate, executable) != 0);
  FAILS(hsa_executable_freeze(executable, NULL), VARIABLE_UNDEFINED);
  OK(hsa_executable_agent_global_variable_define(executable, gpu, "outside", outside));
  FAILS(hsa_executable_readonly_variable_define(executable, gpu, "outside", outside), VARIABLE_ALREADY_DEFINED);
  EQUAL(GET(uint32_t, hsa_executable_validate_alt, executable, NULL), 0);
  OK(hsa_executable_freeze(executable, NULL));
  EQUAL(result_of(executable, "read_outside.kd", 0), 99);
}

CASE(a_program_code_object_defines_variables_for_all_agents) {
  int counts[3] = {0};
  start();
  const hsa_executable_t executable = new_executable();
  OK(load_into(executable, NULL, "DEFINITION"));
  OK(load_into(executable, &gpu, "USER"));
  OK(hsa_executable_freeze(executable, NULL));
  EQUAL(result_of(executable, "read_outside.kd", 0), 1234);
  EQUAL(SYMBOL_INFO(hsa_variable_allocation_t, symbol_of(executable, "outside", NULL), VARIABLE_ALLOCATION), HSA_VARIABLE_ALLOCATION_PROGRAM);
  OK(hsa_executable_iterate_program_symbols(executable, count_symbol, counts));
  CHECK(counts[HSA_SYMBOL_KIND_KERNEL] == 0 && counts[HSA_SYMBOL_KIND_VARIABLE] == 1);
}

CASE(old_code_objects_run) {
  start_with("WAVELIFT_GPU", "gfx900");
  EQUAL(result_of(load(gpu, "KERNELS_V2"), "count", 1), 43);
  EQUAL(result_of(load(gpu, "KERNELS_V3"), "count.kd", 2), 45);
}

static hsa_status_t allocate_bytes(size_t size, hsa_callback_data_t data, void **address) {
  *address = malloc(size);
  return (hsa_status_t)data.handle;
}

CASE(the_deprecated_calls_load_and_run) {
  void *bytes = read_code("KERNELS"), *copy;
  size_t size;
  start();
  const hsa_code_object_t object = GET(hsa_code_object_t, hsa_code_object_deserialize, bytes, file_size, NULL);
  OK(hsa_code_object_serialize(object, allocate_bytes, (hsa_callback_data_t){0}, NULL, &copy, &size));
  CHECK(size == file_size && !memcmp(copy, bytes, size));
  EQUAL(hsa_code_object_serialize(object, allocate_bytes, (hsa_callback_data_t){0x4242}, NULL, &copy, &size), 0x4242);
  const hsa_isa_t isa = GET(hsa_isa_t, hsa_code_object_get_info, object, HSA_CODE_OBJECT_INFO_ISA);
  CHECK(GET(bool, hsa_isa_compatible, isa, GET(hsa_isa_t, hsa_agent_get_info, gpu, HSA_AGENT_INFO_ISA)));
  const hsa_code_symbol_t primes = GET(hsa_code_symbol_t, hsa_code_object_get_symbol_from_name, object, NULL, "primes");
  EQUAL(GET(uint32_t, hsa_code_symbol_get_info, primes, HSA_CODE_SYMBOL_INFO_VARIABLE_SIZE), 32);
  const hsa_executable_t executable = GET(hsa_executable_t, hsa_executable_create, HSA_PROFILE_FULL, HSA_EXECUTABLE_STATE_UNFROZEN, "");
  OK(hsa_executable_load_code_object(executable, gpu, object, ""));
  OK(hsa_code_object_destroy(object));
  FAILS(hsa_code_symbol_get_info(primes, HSA_CODE_SYMBOL_INFO_TYPE, &size), INVALID_CODE_SYMBOL);
  OK(hsa_executable_freeze(executable, ""));
  EQUAL(GET(hsa_executable_symbol_t, hsa_executable_get_symbol, executable, NULL, "count.kd", gpu, 0).handle, symbol_of(executable, "count.kd", &gpu).handle);
  EQUAL(result_of(executable, "count.kd", 0), 42);
}

CASE(damaged_code_gets_a_status) {
  unsigned char *bytes = read_code("KERNELS");
  int refused = 0;
  start();
  FAILS(hsa_code_object_reader_create_from_file(-1, &(hsa_code_object_reader_t){0}), INVALID_FILE);
  FAILS(hsa_code_object_deserialize(bytes, file_size / 2, NULL, &(hsa_code_object_t){0}), INVALID_CODE_OBJECT);
  srand(1);
  for (int round = 0; round < 2000; round++) {
    // The headers are at the two ends of the file.
    unsigned char *byte = bytes + (round % 2 ? rand() % 600 : file_size - 1 - rand() % 2000), original = *byte;
    *byte = rand();
    const hsa_code_object_reader_t reader = GET(hsa_code_object_reader_t, hsa_code_object_reader_create_from_memory, bytes, file_size);
    const hsa_executable_t executable = new_executable();
    const hsa_status_t status = hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL);
    // A panic would give the generic status.
    CHECK(status != HSA_STATUS_ERROR && hsa_executable_freeze(executable, NULL) != HSA_STATUS_ERROR);
    refused += status == HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
    OK(hsa_executable_destroy(executable));
    OK(hsa_code_object_reader_destroy(reader));
    *byte = original;
  }
  CHECK(refused > 100);
}

CASE(the_loader_extension_finds_loaded_code) {
  const char *bytes = read_code("KERNELS");
  start();
  const hsa_ven_amd_loader_1_03_pfn_t loader = GET(hsa_ven_amd_loader_1_03_pfn_t, hsa_system_get_major_extension_table, HSA_EXTENSION_AMD_LOADER, 1, sizeof loader);
  const int file = memfd_create("code object", 0);
  EQUAL(pwrite(file, bytes, file_size, 100), file_size);
  const hsa_code_object_reader_t reader = GET(hsa_code_object_reader_t, loader.hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size, file, 100, file_size);
  const hsa_executable_t executable = new_executable();
  const hsa_loaded_code_object_t loaded = GET(hsa_loaded_code_object_t, hsa_executable_load_agent_code_object, executable, gpu, reader, NULL);
  OK(hsa_executable_freeze(executable, NULL));

  void *primes = SYMBOL_INFO(void *, symbol_of(executable, "primes", &gpu), VARIABLE_ADDRESS);
  EQUAL(((const uint64_t *)GET(const void *, loader.hsa_ven_amd_loader_query_host_address, primes))[3], 7);
  EQUAL(GET(hsa_executable_t, loader.hsa_ven_amd_loader_query_executable, primes).handle, executable.handle);
  FAILS(loader.hsa_ven_amd_loader_query_executable(bytes, &(hsa_executable_t){0}), INVALID_ARGUMENT);
#define LOADED(type, attribute) GET(type, loader.hsa_ven_amd_loader_loaded_code_object_get_info, loaded, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_##attribute)
  CHECK((uint64_t)primes - LOADED(uint64_t, LOAD_BASE) < LOADED(uint64_t, LOAD_SIZE));
  EQUAL(LOADED(int, CODE_OBJECT_STORAGE_FILE), file);
  char uri[256] = {0};
  OK(loader.hsa_ven_amd_loader_loaded_code_object_get_info(loaded, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI, uri));
  CHECK(strlen(uri) == LOADED(uint32_t, URI_LENGTH) && strstr(uri, "code%20object") && strstr(uri, "#offset=100&size="));

  hsa_ven_amd_loader_segment_descriptor_t segments[8];
  size_t count = 0;
  OK(loader.hsa_ven_amd_loader_query_segment_descriptors(NULL, &count));
  CHECK(count >= 2 && count <= 8);
  OK(loader.hsa_ven_amd_loader_query_segment_descriptors(segments, &count));
  const void *code = GET(const void *, loader.hsa_ven_amd_loader_query_host_address, segments[1].segment_base);
  CHECK(segments[1].agent.handle == gpu.handle && segments[1].code_object_storage_size == file_size);
  CHECK(!memcmp(code, bytes + segments[1].code_object_storage_offset, segments[1].segment_size));
}
