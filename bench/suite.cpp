// Times the kernels of kernels.cl as an AMD code object on HSA, beside an OpenCL driver that compiles their source.
//
//   suite SOURCE CODE_OBJECT [KERNEL...]
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cmath>
#include <fstream>
#include <sstream>
#include <thread>

#include "cases.hpp"
#include "hsa_client.hpp"
#include "timing.hpp"

namespace {

constexpr int rounds = 9;

void require_cl(cl_int status, int line = __builtin_LINE()) {
  if (status == CL_SUCCESS) return;
  std::fprintf(stderr, "suite.cpp:%d: OpenCL error %d\n", line, status);
  std::exit(2);
}

// Calls an OpenCL function that returns its status through a last argument.
template <class Function, class... Values> auto create(Function function, Values... values) {
  cl_int status;
  const auto made = function(values..., &status);
  require_cl(status);
  return made;
}

// The first OpenCL device that is a CPU.
struct Peer {
  cl_device_id device = nullptr;
  cl_context context;
  cl_command_queue queue;
  cl_program program;

  explicit Peer(const char *path) {
    cl_platform_id platforms[8];
    cl_uint count;
    require_cl(clGetPlatformIDs(8, platforms, &count));
    for (cl_uint i = 0; i < count && !device; i++) clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, nullptr);
    context = create(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
    queue = create(clCreateCommandQueue, context, device, 0);
    std::stringstream file;
    file << std::ifstream(path).rdbuf();
    const std::string source = file.str();
    const char *text = source.c_str();
    program = create(clCreateProgramWithSource, context, 1, &text, nullptr);
    require_cl(clBuildProgram(program, 1, &device, "-cl-fp32-correctly-rounded-divide-sqrt", nullptr, nullptr));
  }

  std::string describe(cl_device_info what) const {
    char text[256];
    require_cl(clGetDeviceInfo(device, what, sizeof text, text, nullptr));
    return text;
  }
};

// One case, with the same inputs on both sides.
class Contest {
public:
  Contest(HsaGpu &gpu, Peer &peer, const Case &test)
      : gpu(gpu), peer(peer), test(test), kernel(create(clCreateKernel, peer.program, test.kernel)) {
    std::mt19937 random(std::random_device{}());
    Arguments packed;
    cl_uint index = 0;
    for (const Argument &argument : test.arguments) {
      if (argument.kind == Argument::scalar) {
        packed.add(&argument.value, argument.size);
        require_cl(clSetKernelArg(kernel, index++, argument.size, &argument.value));
        continue;
      }
      std::vector<uint32_t> contents = argument.contents(random);
      ours.push_back(gpu.allocate(argument.size));
      require(hsa_memory_copy(ours.back(), contents.data(), argument.size));
      packed.add(&ours.back(), sizeof(void *));
      theirs.push_back(create(clCreateBuffer, peer.context, CL_MEM_COPY_HOST_PTR, argument.size, contents.data()));
      require_cl(clSetKernelArg(kernel, index++, sizeof(cl_mem), &theirs.back()));
    }
    gpu.select(test.kernel, {test.grid[0] / test.group[0], test.grid[1] / test.group[1]}, test.group, packed);
  }

  ~Contest() {
    for (void *buffer : ours) require(hsa_memory_free(buffer));
    for (cl_mem buffer : theirs) require_cl(clReleaseMemObject(buffer));
    require_cl(clReleaseKernel(kernel));
  }

  void launch_peer() {
    const size_t grid[] = {test.grid[0], test.grid[1]}, group[] = {test.group[0], test.group[1]};
    require_cl(clEnqueueNDRangeKernel(peer.queue, kernel, grid[1] > 1 ? 2 : 1, nullptr, grid, group, 0, nullptr, nullptr));
    require_cl(clFinish(peer.queue));
  }

  // Compares the results bit for bit, and then clears ours, so that a later launch has to write it again.
  bool agree() {
    const size_t size = test.arguments[0].size;
    std::vector<char> our_result(size), their_result(size);
    require(hsa_memory_copy(our_result.data(), ours[0], size));
    require(hsa_memory_copy(ours[0], their_result.data(), size));
    require_cl(clEnqueueReadBuffer(peer.queue, theirs[0], true, 0, size, their_result.data(), 0, nullptr, nullptr));
    return our_result == their_result;
  }

private:
  HsaGpu &gpu;
  Peer &peer;
  const Case &test;
  cl_kernel kernel;
  std::vector<void *> ours;
  std::vector<cl_mem> theirs;
};

// Both sides' workers spin for a while after a launch, which would slow the other side's next one.
template <class Work> double rested_milliseconds(Work work) {
  std::this_thread::sleep_for(std::chrono::milliseconds(25));
  return seconds(work) * 1e3;
}

} // namespace

int main(int argc, char **argv) {
  if (argc < 3) return std::fprintf(stderr, "usage: %s SOURCE CODE_OBJECT [KERNEL...]\n", argv[0]), 2;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const auto wanted = [&](const Case &test) { return argc == 3 || std::count(argv + 3, argv + argc, std::string(test.kernel)); };
  HsaGpu gpu;
  gpu.load(argv[2]);
  Peer peer(argv[1]);
  std::printf("peer: OpenCL %s on %s\n", peer.describe(CL_DRIVER_VERSION).c_str(), peer.describe(CL_DEVICE_NAME).c_str());
  std::printf("%-16s %10s %12s %8s %16s\n", "kernel", "peer ms", "wavelift ms", "speed", "first launch ms");

  double log_sum = 0, worst = INFINITY;
  int timed = 0, wrong = 0;
  for (const Case &test : cases) {
    if (!wanted(test)) continue;
    Contest contest(gpu, peer, test);
    contest.launch_peer();
    // The first launch may run on another tier than the later ones, so it is checked too.
    const double first = rested_milliseconds([&] { gpu.launch(); });
    bool right = contest.agree();
    std::vector<double> theirs, ours;
    for (int round = 0; round < rounds; round++) {
      theirs.push_back(rested_milliseconds([&] { contest.launch_peer(); }));
      ours.push_back(rested_milliseconds([&] { gpu.launch(); }));
    }
    right &= contest.agree();
    const double speed = median(theirs) / median(ours);
    std::printf("%-16s %10.2f %12.2f %7.2fx %16.1f%s\n", test.kernel, median(theirs), median(ours), speed, first,
                right ? "" : "  WRONG");
    log_sum += std::log(speed), worst = std::min(worst, speed), timed++, wrong += !right;
  }
  if (timed) std::printf("geometric mean %.2fx, worst %.2fx, %d wrong\n", std::exp(log_sum / timed), worst, wrong);

  if (wanted(empty_case)) {
    Contest contest(gpu, peer, empty_case);
    const double ours = median_seconds(5000, [&] { gpu.launch(); });
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
    const double theirs = median_seconds(5000, [&] { contest.launch_peer(); });
    std::printf("empty dispatch and wait: %.2f us; the peer's %.2f us\n", ours * 1e6, theirs * 1e6);
  }
  return wrong != 0;
}
