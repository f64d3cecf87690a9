// The least HSA client that can load a code object and launch its kernels. Any error ends the process.
#pragma once
#include <hsa/hsa.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <string>
#include <unistd.h>
#include <vector>

inline void require(hsa_status_t status, const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (status == HSA_STATUS_SUCCESS || status == HSA_STATUS_INFO_BREAK) return;
  std::fprintf(stderr, "%s:%d: HSA status %#x\n", file, line, status);
  std::exit(2);
}

// A kernel's explicit arguments, each at its natural alignment.
struct Arguments {
  std::vector<char> bytes;

  void add(const void *value, size_t size) {
    bytes.resize((bytes.size() + size - 1) / size * size);
    bytes.insert(bytes.end(), static_cast<const char *>(value), static_cast<const char *>(value) + size);
  }
};

class HsaGpu {
public:
  using Size = std::array<uint32_t, 2>;

  HsaGpu() {
    require(hsa_init());
    require(hsa_iterate_agents(note_gpu, this));
    require(hsa_agent_iterate_regions(agent, note_region, this));
    const auto on_error = [](hsa_status_t status, hsa_queue_t *, void *) {
      std::fprintf(stderr, "queue error %#x\n", status);
      _exit(3);
    };
    require(hsa_queue_create(agent, 64, HSA_QUEUE_TYPE_SINGLE, on_error, nullptr, UINT32_MAX, UINT32_MAX, &queue));
    require(hsa_signal_create(0, 0, nullptr, &running));
    require(hsa_memory_allocate(kernarg_region, kernarg_size, &kernarg));
  }

  void load(const char *path) {
    hsa_code_object_reader_t reader;
    require(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &reader));
    require(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
    require(hsa_executable_load_agent_code_object(executable, agent, reader, nullptr, nullptr));
    require(hsa_executable_freeze(executable, nullptr));
  }

  void *allocate(size_t size) {
    void *memory;
    require(hsa_memory_allocate(device_region, size, &memory));
    return memory;
  }

  // Host memory that the GPU can reach.
  void *allocate_pinned(size_t size) {
    void *memory;
    require(hsa_memory_allocate(kernarg_region, size, &memory));
    return memory;
  }

  // Sets what `launch` runs. The code object must be of version 5, for the layout of the hidden arguments.
  void select(const std::string &kernel, Size groups, Size group, const Arguments &arguments) {
    hsa_executable_symbol_t symbol;
    require(hsa_executable_get_symbol_by_name(executable, (kernel + ".kd").c_str(), &agent, &symbol));
    const auto get = [&](hsa_executable_symbol_info_t what, void *value) {
      require(hsa_executable_symbol_get_info(symbol, what, value));
    };
    get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object);
    get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &packet.group_segment_size);
    get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &packet.private_segment_size);
    packet.private_segment_size += dynamic_stack;
    packet.header = HSA_PACKET_TYPE_INVALID;
    packet.setup = 2;
    packet.workgroup_size_x = group[0], packet.workgroup_size_y = group[1], packet.workgroup_size_z = 1;
    packet.grid_size_x = groups[0] * group[0], packet.grid_size_y = groups[1] * group[1], packet.grid_size_z = 1;
    packet.kernarg_address = kernarg;
    packet.completion_signal = running;

    const struct {
      uint32_t block_count[3];
      uint16_t group_size[3];
    } hidden = {{groups[0], groups[1], 1}, {packet.workgroup_size_x, packet.workgroup_size_y, 1}};
    char *block = static_cast<char *>(std::memset(kernarg, 0, kernarg_size));
    std::copy(arguments.bytes.begin(), arguments.bytes.end(), block);
    std::memcpy(block + (arguments.bytes.size() + 7) / 8 * 8, &hidden, 18);
  }

  // Runs the selected kernel, and waits for it.
  void launch() {
    hsa_signal_store_relaxed(running, 1);
    const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    auto *slot = static_cast<hsa_kernel_dispatch_packet_t *>(queue->base_address) + index % queue->size;
    *slot = packet;
    __atomic_store_n(&slot->header, dispatch_header, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, index);
    while (hsa_signal_wait_scacquire(running, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
  }

  // Bytes of stack for each work-item beyond what the kernel declares, for recursion and indirect calls.
  uint32_t dynamic_stack = 0;

private:
  static constexpr size_t kernarg_size = 4096;
  static constexpr uint16_t dispatch_header = HSA_PACKET_TYPE_KERNEL_DISPATCH |
                                              HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                                              HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

  static hsa_status_t note_gpu(hsa_agent_t agent, void *self) {
    hsa_device_type_t type;
    require(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type != HSA_DEVICE_TYPE_GPU) return HSA_STATUS_SUCCESS;
    static_cast<HsaGpu *>(self)->agent = agent;
    return HSA_STATUS_INFO_BREAK;
  }

  static hsa_status_t note_region(hsa_region_t region, void *self) {
    hsa_region_segment_t segment;
    uint32_t flags = 0;
    require(hsa_region_get_info(region, HSA_REGION_INFO_SEGMENT, &segment));
    if (segment == HSA_REGION_SEGMENT_GLOBAL) require(hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags));
    HsaGpu &gpu = *static_cast<HsaGpu *>(self);
    if (flags & HSA_REGION_GLOBAL_FLAG_KERNARG) gpu.kernarg_region = region;
    if (flags & HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED && !gpu.device_region.handle) gpu.device_region = region;
    return HSA_STATUS_SUCCESS;
  }

  hsa_agent_t agent{};
  hsa_region_t kernarg_region{}, device_region{};
  hsa_executable_t executable{};
  hsa_queue_t *queue = nullptr;
  hsa_signal_t running{};
  void *kernarg = nullptr;
  hsa_kernel_dispatch_packet_t packet{};
};
