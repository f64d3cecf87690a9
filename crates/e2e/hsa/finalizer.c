// The finalizer extension: programs, their refusals, and what their kernels do. Arithmetic is in hsail_arithmetic.c.
#include "hsail.h"

#include <hsa/hsa_ext_image.h>

// Starts a kernel: $s0 is the work-item, $d0 its `bytes` of the first argument, and $d1 the second argument.
#define MAIN(bytes) \
  "prog kernel &main(kernarg_u64 %out, kernarg_u64 %in) { workitemflatabsid_u32 $s0; cvt_u64_u32 $d1, $s0;" \
  "ld_kernarg_u64 $d0, [%out]; mad_u64 $d0, $d1, " #bytes ", $d0; ld_kernarg_u64 $d1, [%in];"
#define KERNEL(outside, bytes, ...) \
  assemble("module &m:1:0:$full:$large:$default;" outside MAIN(bytes) #__VA_ARGS__ "ret; };")

static int wave_size(void) { return GET(uint32_t, hsa_agent_get_info, gpu, HSA_AGENT_INFO_WAVEFRONT_SIZE); }

// The steps of Collatz's sequence, with one module for even numbers and one for odd. Both have a `&weight` of their own.
ON_BOTH_WAVE_SIZES(two_modules_call_each_other) {
  const hsa_ext_program_t program = program_of(KERNEL(HSAIL(
    decl prog function &odd(arg_u32 %steps)(arg_u32 %n);
    global_u32 &weight = 1;
    prog function &any(arg_u32 %steps)(arg_u32 %n) {
      ld_arg_u32 $s0, [%n]; mov_b32 $s1, 0;
    @halve:
      and_b32 $s2, $s0, 1; cmp_eq_b1_u32 $c0, $s2, 1; cbr_b1 $c0, @rest;
      shr_u32 $s0, $s0, 1; ld_global_u32 $s2, [&weight]; add_u32 $s1, $s1, $s2; br @halve;
    @rest:
      { arg_u32 %r; arg_u32 %a; st_arg_u32 $s0, [%a]; call &odd(%r)(%a); ld_arg_u32 $s2, [%r]; }
      add_u32 $s1, $s1, $s2; st_arg_u32 $s1, [%steps]; ret;
    };), 4,
    { arg_u32 %r; arg_u32 %a; add_u32 $s0, $s0, 1; st_arg_u32 $s0, [%a]; call &any(%r)(%a); ld_arg_u32 $s0, [%r]; }
    st_global_u32 $s0, [$d0];));
  REFUSED(finalize(program), FINALIZATION_FAILED);
  OK(hsa_ext_program_add_module(program, MODULE(second,
    decl prog function &any(arg_u32 %steps)(arg_u32 %n);
    global_u32 &weight = 1000;
    prog function &odd(arg_u32 %steps)(arg_u32 %n) {
      ld_arg_u32 $s0, [%n]; mov_b32 $s1, 0; cmp_eq_b1_u32 $c0, $s0, 1; cbr_b1 $c0, @done;
      { arg_u32 %r; arg_u32 %a; mad_u32 $s0, $s0, 3, 1; st_arg_u32 $s0, [%a]; call &any(%r)(%a); ld_arg_u32 $s1, [%r]; }
      ld_global_u32 $s2, [&weight]; add_u32 $s1, $s1, $s2;
    @done:
      st_arg_u32 $s1, [%steps]; ret;
    };)));
  uint32_t *out = shared(400);
  dispatch(main_packet(build_into(new_executable(), program), 100, 64, out, 0));
  for (int i = 0; i < 100; i++) {
    uint32_t steps = 0;
    for (uint32_t n = i + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) steps += n % 2 ? 1000 : 1;
    EQUAL(out[i], steps);
  }
}

ON_BOTH_WAVE_SIZES(switches_choose_labels_and_functions) {
  uint32_t (*out)[2] = shared(8 * 70);
  dispatch(main_packet(build(KERNEL(HSAIL(
    private_u32 &state;
    function &twice()() { ld_private_u32 $s0, [&state]; add_u32 $s0, $s0, $s0; st_private_u32 $s0, [&state]; ret; };
    function &square()() { ld_private_u32 $s0, [&state]; mul_u32 $s0, $s0, $s0; st_private_u32 $s0, [&state]; ret; };), 8,
    rem_u32 $s1, $s0, 3; mov_b32 $s2, 0; sbr_u32 $s1 [@a, @b, @c];
    @a: add_u32 $s2, $s2, 100; @b: add_u32 $s2, $s2, 10; @c: add_u32 $s2, $s2, 1;
    st_private_u32 $s0, [&state]; and_b32 $s1, $s0, 1; { scall_u32 $s1 ()() [&twice, &square]; }
    ld_private_u32 $s3, [&state]; st_v2_global_u32 ($s2, $s3), [$d0];)), 70, 70, out, 0));
  for (int i = 0; i < 70; i++) EQUAL(out[i][0], ((int[]){111, 11, 1})[i % 3]), EQUAL(out[i][1], i % 2 ? i * i : 2 * i);
}

ON_BOTH_WAVE_SIZES(segments_hold_variables) {
  int32_t (*out)[8] = shared(32 * 128), *outside = shared(8);
  outside[1] = 77;
  const hsa_executable_t executable = new_executable();
  OK(hsa_executable_agent_global_variable_define(executable, gpu, "&outside", outside));
  build_into(executable, program_of(KERNEL(HSAIL(
    decl prog global_u32 &outside[]; prog readonly_s8 &table[4] = s8(5, -6, 7); prog global_u64 &last[1000];
    group_u32 &tile[128];), 32,
    private_u32 %own[8]; spill_u32 %kept; st_spill_u32 $s0, [%kept];
    shl_u32 $s1, $s0, 2; st_group_u32 $s0, [&tile][$s1]; barrier;
    lda_group_u32 $s2, [&tile][508]; sub_u32 $s2, $s2, $s1; stof_group_u64_u32 $d2, $s2; ld_u32 $s3, [$d2];
    and_b32 $s4, $s1, 28; lda_private_u32 $s5, [%own][$s4]; stof_private_u64_u32 $d3, $s5; st_u32 $s1, [$d3];
    ld_private_u32 $s4, [%own][$s4];
    and_b32 $s5, $s0, 3; cvt_u64_u32 $d4, $s5; ld_readonly_s8 $s5, [&table][$d4]; ld_global_u32 $s6, [&outside][4];
    st_v4_global_u32 ($s3, $s4, $s5, $s6), [$d0];
    ftos_group_u32_u64 $s3, $d2; sub_u32 $s3, $s3, $s2;
    segmentp_group_b1_u64 $c0, $d2; segmentp_private_b1_u64 $c1, $d3; segmentp_global_b1_u64 $c2, $d0;
    segmentp_global_b1_u64 $c3, $d3; and_b1 $c0, $c0, $c1; and_b1 $c0, $c0, $c2; xor_b1 $c0, $c0, $c3; cvt_u32_b1 $s4, $c0;
    nullptr_group_u32 $s5; stof_group_u64_u32 $d2, $s5; cvt_u32_u64 $s5, $d2;
    add_u32 $s6, $s1, 4; alloca_private_u32 $s6, $s6; add_u32 $s6, $s6, $s1; ld_spill_u32 $s7, [%kept];
    st_private_u32 $s7, [$s6]; ld_private_u32 $s6, [$s6]; st_v4_global_u32 ($s3, $s4, $s5, $s6), [$d0 + 16];
    kernargbaseptr_u64 $d2; ld_kernarg_u64 $d2, [$d2 + 8]; st_global_u64 $d2, [&last][7992];)));
  const hsa_kernel_dispatch_packet_t packet = main_packet(executable, 128, 128, out, 12345);
  EQUAL(packet.group_segment_size, 512);
  dispatch(packet);
  for (int i = 0; i < 128; i++) {
    const int32_t expected[8] = {127 - i, 4 * i, ((int[]){5, -6, 7, 0})[i % 4], 77, 0, 1, 0, i};
    for (int j = 0; j < 8; j++) EQUAL(out[i][j], expected[j]);
  }
  const hsa_executable_symbol_t last = GET(hsa_executable_symbol_t, hsa_executable_get_symbol, executable, NULL, "&last", gpu, 0);
  EQUAL(SYMBOL_INFO(uint32_t, last, VARIABLE_SIZE), 8000);
  OK(hsa_memory_copy(outside, SYMBOL_INFO(uint64_t *, last, VARIABLE_ADDRESS) + 999, 8));
  EQUAL(outside[0], 12345);
}

ON_BOTH_WAVE_SIZES(work_items_know_their_places) {
  uint32_t (*out)[16] = shared(64 * 7 * 5 * 3);
  hsa_kernel_dispatch_packet_t packet = main_packet(build(KERNEL("", 64,
    workitemid_u32 $s1, 0; workitemid_u32 $s2, 1; workitemabsid_u32 $s3, 2; workgroupid_u32 $s4, 1;
    st_v4_global_u32 ($s1, $s2, $s3, $s4), [$d0];
    workgroupsize_u32 $s1, 0; currentworkgroupsize_u32 $s2, 0; gridsize_u32 $s3, 1; gridgroups_u32 $s4, 1;
    st_v4_global_u32 ($s1, $s2, $s3, $s4), [$d0 + 16];
    workitemflatid_u32 $s1; currentworkitemflatid_u32 $s2; dim_u32 $s3; maxcuid_u32 $s4;
    st_v4_global_u32 ($s1, $s2, $s3, $s4), [$d0 + 32];
    clock_u64 $d2; packetid_u64 $d3; st_v2_global_u64 ($d2, $d3), [$d0 + 48];)), 7, 4, out, 0);
  packet.setup = 3, packet.grid_size_y = 5, packet.grid_size_z = 3, packet.workgroup_size_y = packet.workgroup_size_z = 2;
  const uint64_t before = GET(uint64_t, hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP) - 10;
  dispatch(packet);
  const uint64_t after = GET(uint64_t, hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP);
  const uint32_t last_unit = ((amd_queue_t *)new_queue(gpu, 64))->max_cu_id;
  for (int i = 0; i < 7 * 5 * 3; i++) {
    const int x = i % 7, y = i / 7 % 5, z = i / 35, width = x < 4 ? 4 : 3, height = y < 4 ? 2 : 1;
    const uint32_t expected[] = {x % 4, y % 2, z, y / 2, 4, width, 5, 3, x % 4 + y % 2 * 4 + z % 2 * 8,
                                 x % 4 + (y % 2 + z % 2 * height) * width, 3, last_unit};
    for (int j = 0; j < 12; j++) EQUAL(out[i][j], expected[j]);
    const uint64_t *wide = (uint64_t *)&out[i][12];
    CHECK(before <= wide[0] && wide[0] <= after && wide[1] == 0);
  }
}

// Every third lane is inactive.
ON_BOTH_WAVE_SIZES(lanes_see_each_other) {
  uint64_t (*out)[4] = shared(32 * 128);
  dispatch(main_packet(build(KERNEL("", 32,
    laneid_u32 $s1; rem_u32 $s2, $s1, 3; cmp_eq_b1_u32 $c0, $s2, 2; cbr_b1 $c0, @skip;
    and_b32 $s3, $s1, 1; cvt_b1_u32 $c1, $s3; activelaneid_u32 $s3; activelanecount_u32_b1 $s4, $c1;
    activelanemask_v4_b64_b1 ($d2, $d3, $d4, $d5), $c1; wavebarrier;
    sub_u32 $s5, $s1, $s2; combine_v2_b64_b32 $d3, ($s0, $s1); cmp_eq_b1_u32 $c1, $s1, 4;
    activelanepermute_b64 $d3, $d3, $s5, 99, $c1;
    st_v4_global_u32 ($s1, WAVESIZE, $s3, $s4), [$d0]; st_v2_global_u64 ($d2, $d3), [$d0 + 16]; @skip:)), 128, 128, out, 0));
  uint64_t odd = 0, size = wave_size();
  for (int lane = 1; lane < size; lane += 2) odd |= (uint64_t)(lane % 3 != 2) << lane;
  for (uint64_t i = 0; i < 128; i++) {
    const uint64_t lane = i % size, back = lane % 3;
    const uint64_t expected[] = {lane | size << 32, (lane - lane / 3) | (uint64_t)__builtin_popcountll(odd) << 32, odd,
                                 lane == 4 ? 99 : (i - back) | (lane - back) << 32};
    for (int j = 0; j < 4; j++) EQUAL(out[i][j], back == 2 ? 0 : expected[j]);
  }
}

ON_BOTH_WAVE_SIZES(atomics_count_every_work_item) {
  uint32_t *tickets = shared(4 * 200), seen[200] = {0};
  int64_t *cells = shared(128);
  cells[5] = -1;
  dispatch(main_packet(build(KERNEL("group_u32 &count;", 4,
    atomic_add_global_rlx_agent_u32 $s1, [$d1], 1; st_global_u32 $s1, [$d0];
    cvt_u64_u32 $d2, $s0; sub_u64 $d3, $d2, 50; atomicnoret_sub_scar_system_s64 [$d1 + 8], $d2;
    atomicnoret_min_global_rlx_agent_s64 [$d1 + 16], $d3; atomicnoret_max_global_rlx_agent_u64 [$d1 + 24], $d3;
    atomicnoret_or_global_screl_agent_b64 [$d1 + 32], $d2; atomicnoret_and_global_rlx_agent_b64 [$d1 + 40], -16;
    atomicnoret_wrapinc_global_rlx_agent_u32 [$d1 + 48], 6; atomicnoret_wrapdec_global_rlx_agent_u64 [$d1 + 56], 6;
    @retry: atomic_ld_global_scacq_agent_b32 $s1, [$d1 + 64]; add_u32 $s2, $s1, 3;
    atomic_cas_global_scar_agent_b32 $s2, [$d1 + 64], $s1, $s2; cmp_ne_b1_u32 $c0, $s1, $s2; cbr_b1 $c0, @retry;
    atomic_exch_global_rlx_agent_b64 $d3, [$d1 + 72], 5; atomicnoret_xor_global_rlx_agent_b64 [$d1 + 80], $d3;
    atomicnoret_st_group_rlx_wg_b32 [&count], 0; barrier; atomicnoret_add_group_rlx_wg_u32 [&count], 1; barrier;
    memfence_scar_system; ld_group_u32 $s1, [&count]; atomicnoret_st_global_screl_system_b32 [$d1 + 88], $s1;)),
    200, 100, tickets, (uint64_t)cells));
  for (int i = 0; i < 200; i++) CHECK(tickets[i] < 200 && !seen[tickets[i]]++);
  const int64_t expected[] = {200, -19900, -50, -1, 255, -16, 200 % 7, 7 - 200 % 7, 600, 5, 5, 100};
  for (int i = 0; i < 12; i++) EQUAL(cells[i], expected[i]);
}

// The first wave sums what the second writes, ten times over. The third joins only to leave.
ON_BOTH_WAVE_SIZES(fbarriers_pair_a_producer_with_a_consumer) {
  const int size = wave_size();
  uint32_t *out = shared(4 * 3 * size);
  dispatch(main_packet(build(KERNEL("group_u32 &box;", 4,
    fbarrier %full; fbarrier %empty; div_u32 $s1, $s0, WAVESIZE; mov_b32 $s2, 0; mov_b32 $s3, 0; ldf_u32 $s5, %empty;
    initfbar %full; initfbar $s5; barrier; joinfbar %full; joinfbar $s5; barrier;
    @round: add_u32 $s2, $s2, 1; sbr_u32 $s1 [@consume, @produce, @leave];
    @consume: waitfbar %full; ld_group_u32 $s4, [&box]; add_u32 $s3, $s3, $s4; arrivefbar %empty; br @next;
    @produce: mul_u32 $s4, $s2, $s2; st_group_u32 $s4, [&box]; arrivefbar %full; waitfbar $s5;
    @next: cmp_lt_b1_u32 $c0, $s2, 10; cbr_b1 $c0, @round; br @end;
    @leave: leavefbar %full; leavefbar %empty;
    @end: st_global_u32 $s3, [$d0];)), 3 * size, 3 * size, out, 0));
  for (int i = 0; i < 3 * size; i++) EQUAL(out[i], i < size ? 385 : 0);
}

ON_BOTH_WAVE_SIZES(kernel_and_host_take_turns_on_a_signal) {
  const hsa_signal_t signal = new_signal(10);
  int64_t *out = shared(32);
  hsa_kernel_dispatch_packet_t packet = main_packet(build(KERNEL("", 0,
    signal_waittimeout_lt_rlx_s64_sig64 $d2, $d1, 0, 100000; signalnoret_sub_screl_s64_sig64 $d1, 3;
    signal_wait_gte_scacq_s64_sig64 $d3, $d1, 20; signal_cas_scar_b64_sig64 $d4, $d1, 25, 30;
    packetcompletionsig_sig64 $d5; st_v4_global_u64 ($d2, $d3, $d4, $d5), [$d0];)), 1, 1, out, signal.handle);
  packet.completion_signal = new_signal(1);
  submit(new_queue(gpu, 64), &packet);
  await_value(signal, 7);
  check_stays(packet.completion_signal, 1);
  hsa_signal_store_screlease(signal, 25);
  await_value(packet.completion_signal, 0);
  await_value(signal, 30);
  EQUAL(out[0], 10), EQUAL(out[1], 25), EQUAL(out[2], 25), EQUAL(out[3], packet.completion_signal.handle);
}

// It writes a barrier packet, whose completion signal it finds in its first argument.
ON_BOTH_WAVE_SIZES(a_kernel_submits_a_packet) {
  hsa_queue_t *queue = new_queue(gpu, 64);
  run(queue, &(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND});
  const hsa_signal_t done = new_signal(1);
  uint64_t *words = shared(24);
  words[0] = done.handle;
  AWAIT(hsa_queue_load_read_index_scacquire(queue) == 1);
  dispatch(main_packet(build(KERNEL("", 0,
    ldqueuereadindex_scacq_u64 $d5, [$d1]; addqueuewriteindex_global_rlx_u64 $d2, [$d1], 1;
    st_v2_global_u64 ($d5, $d2), [$d0 + 8]; ld_global_u64 $d3, [$d1 + 8]; mad_u64 $d3, $d2, 64, $d3;
    ld_global_u64 $d4, [$d0]; st_global_u64 $d4, [$d3 + 56]; atomicnoret_st_global_screl_system_b32 [$d3], 3;
    ld_global_sig64 $d4, [$d1 + 16]; signalnoret_st_screl_b64_sig64 $d4, $d2;)), 1, 1, words, (uint64_t)queue));
  await_value(done, 0);
  EQUAL(words[1], 1), EQUAL(words[2], 1), EQUAL(hsa_queue_load_write_index_relaxed(queue), 2);
}

ON_BOTH_WAVE_SIZES(images_are_stored_and_loaded) {
  const hsa_ext_module_t module = KERNEL("", 16,
    stimage_v4_2d_u32_rwimg_u32 ($s0, 9, 8, 7), $d1, ($s0, 1); imagefence; barrier; sub_u32 $s1, 7, $s0;
    ldimage_v4_2d_u32_rwimg_u32 ($s1, $s2, $s3, $s4), $d1, ($s1, 1); st_v4_global_u32 ($s1, $s2, $s3, $s4), [$d0];);
  const hsa_ext_image_descriptor_t shape = {HSA_EXT_IMAGE_GEOMETRY_2D, 8, 2, 0, 0,
      {HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16, HSA_EXT_IMAGE_CHANNEL_ORDER_RG}};
  hsa_ext_image_data_info_t data;
  if (hsa_ext_image_data_get_info(gpu, &shape, HSA_ACCESS_PERMISSION_RW, &data))
    return REFUSED(finalize(program_of(module)), FINALIZATION_FAILED);
  const hsa_ext_image_t image =
      GET(hsa_ext_image_t, hsa_ext_image_create, gpu, &shape, allocate(device_pool, data.size), HSA_ACCESS_PERMISSION_RW);
  uint32_t (*out)[4] = shared(16 * 8);
  dispatch(main_packet(build(module), 8, 8, out, image.handle));
  for (int i = 0; i < 8; i++) CHECK(!memcmp(out[i], (uint32_t[]){7 - i, 9, 0, 1}, 16));
}

CASE(kernels_have_hsails_names_and_argument_layout) {
  start();
  const hsa_executable_t executable = build(MODULE(m, kernel &k(kernarg_u8 %a, align(64) kernarg_u32 %b) { ret; };));
  const hsa_executable_symbol_t symbol = GET(hsa_executable_symbol_t, hsa_executable_get_symbol, executable, "&m", "&k", gpu, 0);
  EQUAL(SYMBOL_INFO(hsa_symbol_linkage_t, symbol, LINKAGE), HSA_SYMBOL_LINKAGE_MODULE);
  EQUAL(SYMBOL_INFO(uint32_t, symbol, KERNEL_KERNARG_SEGMENT_SIZE), 80);
  EQUAL(SYMBOL_INFO(uint32_t, symbol, KERNEL_KERNARG_SEGMENT_ALIGNMENT), 64);
  GET(hsa_code_symbol_t, hsa_code_object_get_symbol, code, "&m::&k");
}

static hsa_status_t add_module(hsa_ext_program_t program, hsa_ext_module_t module, void *list) {
  return add_agent((hsa_agent_t){(uint64_t)module}, list);
}

CASE(programs_keep_their_attributes_and_modules) {
  FAILS(hsa_ext_program_destroy((hsa_ext_program_t){0}), NOT_INITIALIZED);
  start();
  CHECK(GET(bool, hsa_agent_extension_supported, HSA_EXTENSION_FINALIZER, gpu, 1, 0));
  const hsa_ext_finalizer_1_00_pfn_t table = GET(hsa_ext_finalizer_1_00_pfn_t, hsa_system_get_extension_table, HSA_EXTENSION_FINALIZER, 1, 0);
  hsa_ext_program_t program;
  FAILS(table.hsa_ext_program_create(2, 0, 0, NULL, &program), INVALID_ARGUMENT);
  FAILS(table.hsa_ext_program_create(1, 0, 3, NULL, &program), INVALID_ARGUMENT);
  OK(table.hsa_ext_program_create(HSA_MACHINE_MODEL_LARGE, HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_ZERO, "", &program));
  EQUAL(GET(uint32_t, table.hsa_ext_program_get_info, program, HSA_EXT_PROGRAM_INFO_PROFILE), HSA_PROFILE_BASE);
  EQUAL(GET(uint32_t, table.hsa_ext_program_get_info, program, HSA_EXT_PROGRAM_INFO_DEFAULT_FLOAT_ROUNDING_MODE), HSA_DEFAULT_FLOAT_ROUNDING_MODE_ZERO);
  const hsa_ext_module_t modules[] = {assemble("module &a:1:0:$base:$large:$zero;"), assemble("module &b:1:0:$base:$large:$default;")};
  for (int i = 0; i < 2; i++) OK(table.hsa_ext_program_add_module(program, modules[i]));
  struct handles seen = {0};
  OK(table.hsa_ext_program_iterate_modules(program, add_module, &seen));
  CHECK(seen.count == 2 && !memcmp(seen.all, modules, sizeof modules));
  FAILS(table.hsa_ext_program_finalize(program, (hsa_isa_t){1}, -1, controls, NULL, 0, &code), INVALID_ISA);
  OK(finalize(program));
  OK(table.hsa_ext_program_destroy(program));
  REFUSED(finalize(program), INVALID_PROGRAM);
  REFUSED(table.hsa_ext_program_destroy(program), INVALID_PROGRAM);
}

CASE(mismatched_and_duplicate_modules_are_refused) {
  start();
  const hsa_ext_module_t first = MODULE(a, prog global_u32 &v[4]; prog function &f()(arg_u32 %a) { ret; };);
  const hsa_ext_program_t program = program_of(first);
#define ADD(module) hsa_ext_program_add_module(program, module)
  REFUSED(ADD(first), MODULE_ALREADY_INCLUDED);
  REFUSED(ADD(assemble("module &b:1:0:$full:$small:$default;")), INCOMPATIBLE_MODULE);
  REFUSED(ADD(assemble("module &b:1:0:$base:$large:$default;")), INCOMPATIBLE_MODULE);
  REFUSED(ADD(assemble("module &b:1:0:$full:$large:$zero;")), INCOMPATIBLE_MODULE);
  REFUSED(ADD(assemble("module &b:2:0:$full:$large:$default;")), INVALID_MODULE);
  REFUSED(ADD(NULL), INVALID_MODULE);
  REFUSED(ADD(MODULE(b, prog global_u8 &new; prog global_u32 &v[4];)), SYMBOL_MISMATCH);
  REFUSED(ADD(MODULE(b, decl prog global_u32 &v[5];)), SYMBOL_MISMATCH);
  REFUSED(ADD(MODULE(b, decl prog global_u32 &f;)), SYMBOL_MISMATCH);
  REFUSED(ADD(MODULE(b, decl prog function &f()(arg_u64 %a);)), SYMBOL_MISMATCH);
  OK(ADD(MODULE(b, prog global_u8 &new; decl prog global_u32 &v[]; function &f()() { ret; };)));
  OK(finalize(program));
}

CASE(control_directives_must_agree) {
  start();
  const hsa_ext_program_t program = program_of(KERNEL("function &f()() { requireddim 2; maxflatworkgroupsize 64; ret; };", 0, { call &f()(); }));
  controls = (hsa_ext_control_directives_t){.control_directives_mask = 1 << 5 | 1 << 6, .max_flat_workgroup_size = 32, .required_dim = 2};
  OK(finalize(program));
  controls.max_flat_workgroup_size = 128;
  REFUSED(finalize(program), DIRECTIVE_MISMATCH);
  controls.max_flat_workgroup_size = 64, controls.required_dim = 1;
  REFUSED(finalize(program), DIRECTIVE_MISMATCH);
  controls = (hsa_ext_control_directives_t){.required_dim = 4};
  REFUSED(finalize(program_of(NULL)), DIRECTIVE_MISMATCH);
  controls = (hsa_ext_control_directives_t){.max_flat_workgroup_size = 64, .required_workgroup_size = {16, 8, 1}};
  REFUSED(finalize(program), DIRECTIVE_MISMATCH);
  controls = (hsa_ext_control_directives_t){0};
  REFUSED(finalize(program_of(KERNEL("function &f()() { requireddim 2; ret; };", 0, requireddim 1; { call &f()(); }))), DIRECTIVE_MISMATCH);
}

// The harness reads the messages.
CASE(what_is_unsupported_is_named) {
  start();
  REFUSED(finalize(program_of(KERNEL("", 0, getdetectexcept_u32 $s0;))), FINALIZATION_FAILED);
  REFUSED(finalize(program_of(KERNEL("", 0, add_u64 $d0, $d0, $s0;))), FINALIZATION_FAILED);
  REFUSED(finalize(program_of(KERNEL("group_u8 &big[1000000];", 0, st_group_u8 1, [&big][$s0]; barrier;
    ld_group_u8 $s0, [&big]; st_global_u32 $s0, [$d0];))), FINALIZATION_FAILED);
}

CASE(damaged_modules_cause_no_crash) {
  start();
  const hsa_ext_module_t module = KERNEL("prog global_u32 &v[2] = u32(1, 2); function &f(arg_u32 %r)() { st_arg_u32 1, [%r]; ret; };", 4,
    @again: { arg_u32 %r; call &f(%r)(); ld_arg_u32 $s1, [%r]; } shuffle_u8x4 $s1, $s1, $s0, 27; cvt_up_f32_u32 $s1, $s1;
    atomic_add_global_rlx_agent_u32 $s0, [&v], $s1; cmp_lt_b1_u32 $c0, $s0, 9; cbr_b1 $c0, @again;);
  const uint64_t size = ((uint64_t *)module)[2];
  // Without the helper, finalizing stops after all that runs in this process.
  setenv("WAVELIFT_LLVM", "/dev/null", 1);
  const int log = dup(STDERR_FILENO);
  int refused = 0;
  for (int round = 0; round < 1500; round++) {
    // The copy ends at a page that cannot be read. Its size, at 16, is all that the runtime must trust.
    uint8_t *pages = map_pages(8192, PROT_READ | PROT_WRITE), *copy = memcpy(pages + 4096 - size, module, size);
    mprotect(pages + 4096, 4096, PROT_NONE);
    for (int flips = 1 + round % 3; flips--;) copy[random_bits() % size] ^= 1 << random_bits() % 8;
    memcpy(copy + 16, &size, 8);
    const hsa_ext_program_t program = program_of(NULL);
    close(STDERR_FILENO), open("/dev/null", O_WRONLY);
    const hsa_status_t added = hsa_ext_program_add_module(program, (hsa_ext_module_t)copy), status = added ?: finalize(program);
    dup2(log, STDERR_FILENO);
    CHECK(status >= HSA_EXT_STATUS_ERROR_INVALID_MODULE && status <= HSA_EXT_STATUS_ERROR_DIRECTIVE_MISMATCH);
    refused += added == HSA_EXT_STATUS_ERROR_INVALID_MODULE;
    OK(hsa_ext_program_destroy(program));
    munmap(pages, 8192);
  }
  CHECK(refused > 500);
}
