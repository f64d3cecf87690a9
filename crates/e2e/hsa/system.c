// Starting and stopping, attributes, instruction sets, extensions and topology.
#include "support.h"

#include <glob.h>

#define AGENT_INFO(type, agent, attribute) GET(type, hsa_agent_get_info, agent, (hsa_agent_info_t)attribute)

COLLECTOR(add_cache, hsa_cache_t)
COLLECTOR(add_isa, hsa_isa_t)
COLLECTOR(add_wavefront, hsa_wavefront_t)

typedef struct { char text[128]; } name_t;

CASE(initialisation_is_counted) {
  uint64_t value;
  FAILS(hsa_shut_down(), NOT_INITIALIZED);
  FAILS(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &value), NOT_INITIALIZED);
  OK(hsa_init());
  OK(hsa_init());
  OK(hsa_shut_down());
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &value));
  OK(hsa_shut_down());
  FAILS(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &value), NOT_INITIALIZED);
}

CASE(a_bad_setting_fails_initialisation) {
  setenv("WAVELIFT_COUNT", "many", 1);
  EQUAL(hsa_init(), HSA_STATUS_ERROR);
  FAILS(hsa_shut_down(), NOT_INITIALIZED);
}

CASE(statuses_have_strings) {
  const char *text = GET(const char *, hsa_status_string, HSA_STATUS_ERROR_INVALID_ISA_NAME);
  EQUAL(strstr(text, "HSA_STATUS_ERROR_INVALID_ISA_NAME: "), text);
  FAILS(hsa_status_string((hsa_status_t)0x7777, &text), INVALID_ARGUMENT);
  FAILS(hsa_status_string(HSA_STATUS_SUCCESS, NULL), INVALID_ARGUMENT);
}

CASE(the_system_describes_itself) {
  start();
  EQUAL(GET(uint16_t, hsa_system_get_info, HSA_SYSTEM_INFO_VERSION_MAJOR), 1);
  EQUAL(GET(hsa_endianness_t, hsa_system_get_info, HSA_SYSTEM_INFO_ENDIANNESS), HSA_ENDIANNESS_LITTLE);
  EQUAL(GET(hsa_machine_model_t, hsa_system_get_info, HSA_SYSTEM_INFO_MACHINE_MODEL), HSA_MACHINE_MODEL_LARGE);
  const uint64_t before = GET(uint64_t, hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP);
  usleep(10000);
  const uint64_t ticks = GET(uint64_t, hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP) - before;
  CHECK(ticks >= GET(uint64_t, hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) / 100);
  FAILS(hsa_system_get_info((hsa_system_info_t)99, &(uint64_t){0}), INVALID_ARGUMENT);
  FAILS(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, NULL), INVALID_ARGUMENT);
}

// Every attribute writes exactly as many bytes as the header gives its type.
CASE(attributes_have_their_sizes) {
#define CORE(name, size) {HSA_AGENT_INFO_##name, size}
#define AMD(name, size) {HSA_AMD_AGENT_INFO_##name, size}
  const struct { int attribute, size; } sizes[] = {
      CORE(NAME, 64), CORE(VENDOR_NAME, 64), CORE(FEATURE, 4), CORE(MACHINE_MODEL, 4), CORE(PROFILE, 4),
      CORE(DEFAULT_FLOAT_ROUNDING_MODE, 4), CORE(BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES, 4),
      CORE(FAST_F16_OPERATION, 1), CORE(WAVEFRONT_SIZE, 4), CORE(WORKGROUP_MAX_DIM, 6), CORE(WORKGROUP_MAX_SIZE, 4),
      CORE(GRID_MAX_DIM, sizeof(hsa_dim3_t)), CORE(GRID_MAX_SIZE, 4), CORE(FBARRIER_MAX_SIZE, 4), CORE(QUEUES_MAX, 4),
      CORE(QUEUE_MIN_SIZE, 4), CORE(QUEUE_MAX_SIZE, 4), CORE(QUEUE_TYPE, 4), CORE(NODE, 4), CORE(DEVICE, 4),
      CORE(CACHE_SIZE, 16), CORE(ISA, 8), CORE(EXTENSIONS, 128), CORE(VERSION_MAJOR, 2), CORE(VERSION_MINOR, 2),
      AMD(CHIP_ID, 4), AMD(CACHELINE_SIZE, 4), AMD(COMPUTE_UNIT_COUNT, 4), AMD(MAX_CLOCK_FREQUENCY, 4),
      AMD(DRIVER_NODE_ID, 4), AMD(MAX_ADDRESS_WATCH_POINTS, 4), AMD(BDFID, 4), AMD(MEMORY_WIDTH, 4),
      AMD(MEMORY_MAX_FREQUENCY, 4), AMD(PRODUCT_NAME, 64), AMD(MAX_WAVES_PER_CU, 4), AMD(NUM_SIMDS_PER_CU, 4),
      AMD(NUM_SHADER_ENGINES, 4), AMD(NUM_SHADER_ARRAYS_PER_SE, 4), AMD(HDP_FLUSH, sizeof(hsa_amd_hdp_flush_t)),
      AMD(DOMAIN, 4), AMD(COOPERATIVE_QUEUES, 1), AMD(UUID, 21), AMD(ASIC_REVISION, 4), AMD(SVM_DIRECT_HOST_ACCESS, 1),
  };
  start();
  for (size_t i = 0; i < 2 * sizeof sizes / sizeof *sizes; i++) {
    unsigned char bytes[256];
    int written = sizeof bytes;
    OK(hsa_agent_get_info(i % 2 ? gpu : cpu, (hsa_agent_info_t)sizes[i / 2].attribute, memset(bytes, 0xa5, sizeof bytes)));
    while (bytes[written - 1] == 0xa5) written--;
    EQUAL(sizes[i / 2].attribute << 8 | written, sizes[i / 2].attribute << 8 | sizes[i / 2].size);
  }
  FAILS(hsa_agent_get_info(gpu, (hsa_agent_info_t)999, &(uint64_t){0}), INVALID_ARGUMENT);
}

static hsa_status_t stop_with_odd_status(hsa_agent_t agent, void *calls) {
  ++*(int *)calls;
  return (hsa_status_t)0x4242;
}

CASE(a_callback_ends_a_traversal) {
  int calls = 0;
  start();
  EQUAL(hsa_iterate_agents(stop_with_odd_status, &calls), 0x4242);
  EQUAL(calls, 1);
  FAILS(hsa_iterate_agents(NULL, NULL), INVALID_ARGUMENT);
}

CASE(instruction_sets_have_names_and_wavefronts) {
  struct handles isas = {0}, wavefronts = {0};
  start_with("WAVELIFT_GPU", "gfx1030");
  CHECK(!strcmp(AGENT_INFO(name_t, gpu, HSA_AGENT_INFO_NAME).text, "gfx1030"));
  OK(hsa_agent_iterate_isas(gpu, add_isa, &isas));
  const hsa_isa_t isa = GET(hsa_isa_t, hsa_isa_from_name, "amdgcn-amd-amdhsa--gfx1030");
  EQUAL(isas.all[0], isa.handle);
  CHECK(!strcmp(GET(name_t, hsa_isa_get_info_alt, isa, HSA_ISA_INFO_NAME).text, "amdgcn-amd-amdhsa--gfx1030"));
  OK(hsa_isa_iterate_wavefronts(isa, add_wavefront, &wavefronts));
  EQUAL(GET(uint32_t, hsa_wavefront_get_info, (hsa_wavefront_t){wavefronts.all[0]}, HSA_WAVEFRONT_INFO_SIZE), 32);
  EQUAL(GET(hsa_round_method_t, hsa_isa_get_round_method, isa, HSA_FP_TYPE_32, HSA_FLUSH_MODE_FTZ), HSA_ROUND_METHOD_SINGLE);
  FAILS(hsa_isa_get_round_method(isa, (hsa_fp_type_t)3, HSA_FLUSH_MODE_FTZ, &(hsa_round_method_t){0}), INVALID_ARGUMENT);
  FAILS(hsa_isa_get_info(isa, HSA_ISA_INFO_NAME_LENGTH, 1, &(uint32_t){0}), INVALID_INDEX);
  FAILS(hsa_isa_from_name("amdgcn-amd-amdhsa--gfx1", &(hsa_isa_t){0}), INVALID_ISA_NAME);

  const hsa_isa_t any = GET(hsa_isa_t, hsa_isa_from_name, "amdgcn-amd-amdhsa--gfx90a");
  const hsa_isa_t on = GET(hsa_isa_t, hsa_isa_from_name, "amdgcn-amd-amdhsa--gfx90a:xnack+");
  const hsa_isa_t off = GET(hsa_isa_t, hsa_isa_from_name, "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-");
  CHECK(GET(bool, hsa_isa_compatible, any, off));
  CHECK(!GET(bool, hsa_isa_compatible, on, off));
  CHECK(!GET(bool, hsa_isa_compatible, any, isa));
}

CASE(extensions_have_names_and_tables) {
  uint16_t minor;
  start();
  CHECK(!strcmp(GET(const char *, hsa_extension_get_name, HSA_EXTENSION_AMD_LOADER), "HSA_EXTENSION_AMD_LOADER"));
  CHECK(GET(bool, hsa_system_major_extension_supported, HSA_EXTENSION_AMD_LOADER, 1, &minor));
  EQUAL(minor, 3);
  CHECK(!GET(bool, hsa_system_extension_supported, HSA_EXTENSION_AMD_LOADER, 2, 0));
  CHECK(!GET(bool, hsa_agent_extension_supported, HSA_EXTENSION_AMD_AQLPROFILE, gpu, 1, 0));
  FAILS(hsa_system_extension_supported(77, 1, 0, &(bool){0}), INVALID_ARGUMENT);

  hsa_ven_amd_loader_1_03_pfn_t table = {0};
  OK(hsa_system_get_extension_table(HSA_EXTENSION_AMD_LOADER, 1, 0, &table));
  CHECK(table.hsa_ven_amd_loader_query_executable && !table.hsa_ven_amd_loader_executable_iterate_loaded_code_objects);
  OK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof(hsa_ven_amd_loader_1_02_pfn_t), &table));
  CHECK(table.hsa_ven_amd_loader_loaded_code_object_get_info && !table.hsa_ven_amd_loader_iterate_executables);
}

CASE(the_cpu_has_its_real_caches) {
  struct handles caches = {0};
  start();
  OK(hsa_agent_iterate_caches(cpu, add_cache, &caches));
  for (int i = 0; i < caches.count && i < 2; i++) {
    const hsa_cache_t cache = {caches.all[i]};
    EQUAL(GET(uint8_t, hsa_cache_get_info, cache, HSA_CACHE_INFO_LEVEL), i + 1);
    // The C library asks the processor, where the runtime asks Linux.
    const long size = sysconf(i ? _SC_LEVEL2_CACHE_SIZE : _SC_LEVEL1_DCACHE_SIZE);
    EQUAL(GET(uint32_t, hsa_cache_get_info, cache, HSA_CACHE_INFO_SIZE), size);
  }
  EQUAL(caches.count > 0, access("/sys/devices/system/cpu/cpu0/cache/index0", F_OK) == 0);
}

CASE(gpus_have_addresses_of_their_own_and_reach_each_other) {
  start_with("WAVELIFT_COUNT", "8");
  EQUAL(gpu_count, 8);
  for (int i = 0; i < 8; i++) {
    const uint32_t address = AGENT_INFO(uint32_t, gpus[i], HSA_AMD_AGENT_INFO_BDFID);
    const name_t uuid = AGENT_INFO(name_t, gpus[i], HSA_AMD_AGENT_INFO_UUID);
    char real[64];
    sprintf(real, "/sys/bus/pci/devices/%04x:%02x:*", AGENT_INFO(uint32_t, gpus[i], HSA_AMD_AGENT_INFO_DOMAIN), address >> 8);
    EQUAL(glob(real, 0, NULL, &(glob_t){0}), GLOB_NOMATCH);
    CHECK(strlen(uuid.text) == 20 && !strncmp(uuid.text, "GPU-", 4));
    if (i == 0) continue;
    CHECK(address > AGENT_INFO(uint32_t, gpus[i - 1], HSA_AMD_AGENT_INFO_BDFID));
    CHECK(strcmp(uuid.text, AGENT_INFO(name_t, gpus[i - 1], HSA_AMD_AGENT_INFO_UUID).text));
#define TO_POOL(type, attribute) GET(type, hsa_amd_agent_memory_pool_get_info, gpus[i], device_pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_##attribute)
    EQUAL(TO_POOL(hsa_amd_memory_pool_access_t, ACCESS), HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT);
    EQUAL(TO_POOL(uint32_t, NUM_LINK_HOPS), 1);
    const hsa_amd_memory_pool_link_info_t link = TO_POOL(hsa_amd_memory_pool_link_info_t, LINK_INFO);
    CHECK(link.link_type == HSA_AMD_LINK_INFO_TYPE_XGMI && link.atomic_support_64bit && link.numa_distance == 15);
  }
}

CASE(visible_devices_keep_their_identity) {
  start_with("WAVELIFT_COUNT", "4");
  const uint32_t last = AGENT_INFO(uint32_t, gpus[3], HSA_AMD_AGENT_INFO_BDFID);
  const uint32_t second = AGENT_INFO(uint32_t, gpus[1], HSA_AMD_AGENT_INFO_BDFID);
  char list[256];
  sprintf(list, "3,%s", AGENT_INFO(name_t, gpus[1], HSA_AMD_AGENT_INFO_UUID).text);
  OK(hsa_shut_down());
  start_with("ROCR_VISIBLE_DEVICES", list);
  EQUAL(gpu_count, 2);
  EQUAL(AGENT_INFO(uint32_t, gpus[0], HSA_AMD_AGENT_INFO_BDFID), last);
  EQUAL(AGENT_INFO(uint32_t, gpus[1], HSA_AMD_AGENT_INFO_BDFID), second);
  uint64_t *result = shared(8);
  const hsa_kernel_dispatch_packet_t packet = kernel("store.kd", result, 7);
  run(new_queue(gpu, 64), &packet);
  EQUAL(*result, 7);
  OK(hsa_shut_down());
  start_with("ROCR_VISIBLE_DEVICES", "");
  EQUAL(gpu_count, 0);
}
