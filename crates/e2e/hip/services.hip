// What a kernel or a program asks of the runtime: printf, malloc, a cooperative launch, hiprtc, modules, and queues.
#include <hip/hip_runtime.h>
// These rely on the header above.
#include <hip/hip_cooperative_groups.h>
#include <hip/hiprtc.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/amd_hsa_signal.h>
#include <unistd.h>

#include <cassert>

#include "testing.h"

// The lines that `work` prints, sorted.
template <class Work> std::vector<std::string> printed_by(Work work) {
  FILE *capture = std::tmpfile();
  const int terminal = dup(1);
  dup2(fileno(capture), 1);
  work();
  const hipError_t status = hipDeviceSynchronize();
  std::fflush(stdout);
  dup2(terminal, 1);
  close(terminal);
  check(status);
  std::rewind(capture);
  std::vector<std::string> lines;
  for (char line[256]; std::fgets(line, sizeof line, capture);) lines.push_back(line);
  std::fclose(capture);
  std::sort(lines.begin(), lines.end());
  return lines;
}

CASE(device_printf) {
  const auto print = [](u32 i) {
    if (mix(i) % 4 == 0) printf("thread %03u: %s %#llx %.3f %c\n", i, i % 2 ? "odd" : "even", u64(i) << 36, i / 8.0, 'x');
  };
  const auto expected = printed_by([&] { for (u32 i = 0; i < 300; i++) print(i); });
  EXPECT(!expected.empty() && printed_by([&] { each_thread<<<3, 100>>>(print); }) == expected);
}

CASE(the_last_lane_alone_prints) {
  const auto print = [](u32 i) {
    if (i == 63) printf("thread %u\n", i);
  };
  EXPECT(printed_by([&] { each_thread<<<1, 64>>>(print); }) == std::vector<std::string>{"thread 63\n"});
}

CASE(a_true_assertion_is_silent) {
  Buffer<u32> words(noise(64));
  each_thread<<<1, 64>>>([words = words.data] __device__(u32 i) {
    assert(words[i] == mix(i));
    words[i] = i;
  });
  expect_each(words.read(), [](u32 i) { return i; });
}

CASE(device_malloc) {
  Buffer<u32 *> blocks(96);
  Buffer<u32> sums(96);
  each_thread<<<2, 48>>>([blocks = blocks.data] __device__(u32 i) {
    blocks[i] = static_cast<u32 *>(malloc((i + 1) * sizeof(u32)));
    for (u32 j = 0; j <= i; j++) blocks[i][j] = i + j;
  });
  each_thread<<<2, 48>>>([blocks = blocks.data, sums = sums.data] __device__(u32 i) {
    for (u32 j = 0; j <= i; j++) sums[i] += blocks[i][j];
    free(blocks[i]);
  });
  expect_each(sums.read(), [](u32 i) { return 3 * i * (i + 1) / 2; });
}

__global__ void rotate_across_the_grid(u32 *words, u32 rounds) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (u32 round = 0; round < rounds; round++) {
    const u32 next = words[(global_id() + blockDim.x + 1) % (gridDim.x * blockDim.x)];
    grid.sync();
    words[global_id()] = next + 1;
    grid.sync();
  }
}

// The grid is the largest that HIP allows, so every workgroup that it counts as resident must be.
CASE(cooperative_launch) {
  EXPECT(properties().cooperativeLaunch);
  int per_unit;
  check(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, rotate_across_the_grid, 256, 0));
  const u32 blocks = per_unit * properties().multiProcessorCount, count = blocks * 256;
  EXPECT(blocks > 1);
  Buffer<u32> words(noise(count));
  u32 rounds = 3;
  void *arguments[] = {&words.data, &rounds};
  check(hipLaunchCooperativeKernel(rotate_across_the_grid, dim3(blocks), dim3(256), arguments, 0, nullptr));
  EXPECT(words.read() == tabulate(count, [&](u32 i) { return mix((i + 3 * 257) % count) + 3; }));
}

// A code object with the kernel `scale(words)`, which multiplies by the variable `factor`, and a pointer `scaler` to a
// function that does so too. The kernel `call_back(words, function)` applies any such function.
const std::vector<char> &runtime_compiled() {
  static std::vector<char> code;
  if (!code.empty()) return code;
  const char *source = R"(
    __device__ unsigned factor = 3;
    __device__ unsigned scaled(unsigned word) { return word * factor; }
    __device__ unsigned (*scaler)(unsigned) = scaled;
    extern "C" __global__ void scale(unsigned *words) { words[threadIdx.x] *= factor; }
    extern "C" __global__ void call_back(unsigned *words, unsigned (*function)(unsigned)) {
      words[threadIdx.x] = function(words[threadIdx.x]);
    })";
  const std::string target = std::string("--gpu-architecture=") + properties().gcnArchName;
  const char *options[] = {target.c_str()};
  hiprtcProgram program;
  size_t size;
  EXPECT(hiprtcCreateProgram(&program, source, "scale.hip", 0, nullptr, nullptr) == HIPRTC_SUCCESS);
  EXPECT(hiprtcCompileProgram(program, 1, options) == HIPRTC_SUCCESS);
  EXPECT(hiprtcGetCodeSize(program, &size) == HIPRTC_SUCCESS);
  code.resize(size);
  EXPECT(hiprtcGetCode(program, code.data()) == HIPRTC_SUCCESS);
  hiprtcDestroyProgram(&program);
  return code;
}

void expect_module_scales_by(hipModule_t module, u32 factor) {
  Buffer<u32> words(noise(100));
  hipFunction_t scale;
  void *arguments[] = {&words.data};
  check(hipModuleGetFunction(&scale, module, "scale"));
  check(hipModuleLaunchKernel(scale, 1, 1, 1, 100, 1, 1, 0, nullptr, arguments, nullptr));
  expect_each(words.read(), [&](u32 i) { return mix(i) * factor; });
}

CASE(hiprtc) {
  hipModule_t module;
  check(hipModuleLoadData(&module, runtime_compiled().data()));
  expect_module_scales_by(module, 3);
  check(hipModuleUnload(module));
}

// As rocFFT's callbacks do. The last module comes after the kernel's first launch.
CASE(a_kernel_calls_into_other_modules) {
  Buffer<u32> words(noise(100));
  hipModule_t modules[3];
  hipFunction_t call_back;
  check(hipModuleLoadData(&modules[0], runtime_compiled().data()));
  check(hipModuleGetFunction(&call_back, modules[0], "call_back"));
  for (u32 index : {1, 2}) {
    const u32 factor = 3 + 2 * index;
    u32 (*function)(u32);
    void *variable;
    size_t size;
    check(hipModuleLoadData(&modules[index], runtime_compiled().data()));
    check(hipModuleGetGlobal(&variable, &size, modules[index], "factor"));
    check(hipMemcpy(variable, &factor, size, hipMemcpyHostToDevice));
    check(hipModuleGetGlobal(&variable, &size, modules[index], "scaler"));
    check(hipMemcpy(&function, variable, size, hipMemcpyDeviceToHost));
    void *arguments[] = {&words.data, &function};
    check(hipModuleLaunchKernel(call_back, 1, 1, 1, 100, 1, 1, 0, nullptr, arguments, nullptr));
    finish();
  }
  expect_each(words.read(), [](u32 i) { return mix(i) * 35; });
  for (hipModule_t module : modules) check(hipModuleUnload(module));
}

CASE(each_load_of_a_module_has_its_own_variables) {
  FILE *file = std::tmpfile();
  std::fwrite(runtime_compiled().data(), 1, runtime_compiled().size(), file);
  std::fflush(file);
  hipModule_t changed, untouched;
  for (hipModule_t *module : {&changed, &untouched})
    check(hipModuleLoad(module, ("/proc/self/fd/" + std::to_string(fileno(file))).c_str()));
  hipDeviceptr_t factor;
  size_t size;
  u32 eleven = 11;
  check(hipModuleGetGlobal(&factor, &size, changed, "factor"));
  EXPECT(size == sizeof eleven);
  check(hipMemcpyHtoD(factor, &eleven, size));
  expect_module_scales_by(changed, 11);
  expect_module_scales_by(untouched, 3);
  for (hipModule_t module : {changed, untouched}) check(hipModuleUnload(module));
  std::fclose(file);
}

// Copies its own dispatch packet into `queue`, with other arguments and more threads, and rings the doorbell.
__global__ void parent_or_child(u32 *out, hsa_queue_t *queue, void *child_arguments, hsa_signal_t done) {
  if (!queue) {
    out[threadIdx.x] = mix(threadIdx.x);
    return;
  }
  hsa_kernel_dispatch_packet_t packet = *(const hsa_kernel_dispatch_packet_t *)__builtin_amdgcn_dispatch_ptr();
  packet.header = HSA_PACKET_TYPE_INVALID;
  packet.grid_size_x = packet.workgroup_size_x = 128;
  packet.kernarg_address = child_arguments;
  packet.completion_signal = done;
  auto *slot = static_cast<hsa_kernel_dispatch_packet_t *>(queue->base_address);
  *slot = packet;
  const u16 header = HSA_PACKET_TYPE_KERNEL_DISPATCH | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                     HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  __atomic_store_n(&slot->header, header, __ATOMIC_RELEASE);
  // As AMD's device library rings it.
  auto *doorbell = reinterpret_cast<amd_signal_t *>(queue->doorbell_signal.handle);
  __atomic_store_n(doorbell->hardware_doorbell_ptr, 0, __ATOMIC_RELEASE);
}

// HIP has no dynamic parallelism on AMD GPUs, but a kernel can write to an HSA queue.
CASE(a_kernel_dispatches_a_kernel) {
  EXPECT(!properties().arch.hasDynamicParallelism);
  hsa_agent_t gpu;
  const auto first_gpu = [](hsa_agent_t agent, void *found) {
    hsa_device_type_t type;
    hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    *static_cast<hsa_agent_t *>(found) = agent;
    return type == HSA_DEVICE_TYPE_GPU ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
  };
  EXPECT(hsa_iterate_agents(first_gpu, &gpu) == HSA_STATUS_INFO_BREAK);
  hsa_queue_t *queue;
  hsa_signal_t done;
  EXPECT(!hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue));
  EXPECT(!hsa_signal_create(1, 0, nullptr, &done));
  EXPECT(hsa_queue_add_write_index_relaxed(queue, 1) == 0);

  Buffer<u32> out(128);
  Buffer<u32 *> child_arguments(tabulate(64, [&](u32 i) { return i ? nullptr : out.data; }));
  parent_or_child<<<1, 1>>>(out.data, queue, child_arguments.data, done);
  finish();
  while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
  expect_same(out.read(), noise(128));
  EXPECT(!hsa_queue_destroy(queue) && !hsa_signal_destroy(done));
}
