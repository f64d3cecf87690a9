// What the finalizer's tests share: making modules from HSAIL, finalizing them, and running their kernels.
#pragma once
#include "support.h"

#include <hsa/hsa_ext_finalize.h>

#define REFUSED(call, status) EQUAL(call, HSA_EXT_STATUS_ERROR_##status)
#define HSAIL(...) #__VA_ARGS__
#define MODULE(name, ...) assemble("module &" #name ":1:0:$full:$large:$default;" #__VA_ARGS__)

// A case for a wave64 target, and one for a wave32 target. FINALIZER_GPU replaces both.
#define ON_BOTH_WAVE_SIZES(name) \
  static void name(void); \
  CASE(name##_in_wave64) { start_with("WAVELIFT_GPU", getenv("FINALIZER_GPU") ?: "gfx90a"), name(); } \
  CASE(name##_in_wave32) { start_with("WAVELIFT_GPU", getenv("FINALIZER_GPU") ?: "gfx1100"), name(); } \
  static void name(void)

// The harness names the BRIG writer.
static inline hsa_ext_module_t assemble(const char *text) {
  FILE *source = tmpfile();
  fputs(text, source), rewind(source);
  dup2(fileno(source), STDIN_FILENO);
  FILE *writer = popen("\"$WRITE_BRIG\"", "r");
  char *module = malloc(1 << 20);
  const size_t size = fread(module, 1, 1 << 20, writer);
  EQUAL(pclose(writer), 0);
  fclose(source);
  return realloc(module, size);
}

static inline hsa_ext_program_t program_of(hsa_ext_module_t module) {
  const hsa_ext_program_t program = GET(hsa_ext_program_t, hsa_ext_program_create, HSA_MACHINE_MODEL_LARGE,
                                        HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL);
  if (module) OK(hsa_ext_program_add_module(program, module));
  return program;
}

static hsa_ext_control_directives_t controls;
static hsa_code_object_t code;

// Finalizes with `controls`, into `code`.
static inline hsa_status_t finalize(hsa_ext_program_t program) {
  return hsa_ext_program_finalize(program, GET(hsa_isa_t, hsa_agent_get_info, gpu, HSA_AGENT_INFO_ISA),
                                  HSA_EXT_FINALIZER_CALL_CONVENTION_AUTO, controls, NULL, HSA_CODE_OBJECT_TYPE_PROGRAM, &code);
}

static inline hsa_executable_t build_into(hsa_executable_t executable, hsa_ext_program_t program) {
  OK(finalize(program));
  OK(hsa_ext_program_destroy(program));
  OK(hsa_executable_load_code_object(executable, gpu, code, NULL));
  OK(hsa_executable_freeze(executable, NULL));
  return executable;
}

static inline hsa_executable_t build(hsa_ext_module_t module) { return build_into(new_executable(), program_of(module)); }

// A packet for the kernel `&main`, with room for its stack.
static inline hsa_kernel_dispatch_packet_t main_packet(hsa_executable_t executable, uint32_t items, uint16_t group,
                                                       const volatile void *first, uint64_t second) {
  hsa_kernel_dispatch_packet_t packet = packet_for(executable, gpu, "&main", first, second);
  packet.grid_size_x = items, packet.workgroup_size_x = group, packet.private_segment_size += 4096;
  return packet;
}

static inline void dispatch(hsa_kernel_dispatch_packet_t packet) {
  run(GET(hsa_queue_t *, hsa_queue_create, gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX), &packet);
}

// The same sequence in every run.
static inline uint64_t random_bits(void) {
  static uint64_t state = 88172645463325252;
  return state ^= state << 13, state ^= state >> 7, state ^= state << 17;
}
