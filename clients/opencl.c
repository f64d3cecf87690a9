// What OpenCL 2.0 asks of the runtime beyond piglit's tests. It runs the cases named on its command line, or all.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"

enum { COUNT = 128 };

static const char *source =
    "kernel void parent(global int *out) {\n"
    "  int base = 64 * get_global_id(0);\n"
    "  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(64),\n"
    "                 ^{ out[base + get_global_id(0)] = 3 * (base + get_global_id(0)); });\n"
    "}\n"
    "kernel void produce(write_only pipe int p) { int value = get_global_id(0); write_pipe(p, &value); }\n"
    "kernel void consume(global int *out, read_only pipe int p) { int v; if (!read_pipe(p, &v)) out[v] += v + 1; }\n"
    "kernel void scan(global int *out) { out[get_global_id(0)] = work_group_scan_inclusive_add((int)get_global_id(0)); }\n";

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_int status;

static void check(cl_int result, const char *call) {
  if (result != CL_SUCCESS) fprintf(stderr, "error %d from %s\n", result, call), exit(1);
}

#define CHECK(call) check(call, #call)
// The object that a call makes, which reports through `status`.
#define MADE(call)           \
  ({                         \
    __auto_type made = call; \
    check(status, #call);    \
    made;                    \
  })

// Zeroed words of fine-grained shared virtual memory, which the host reads in place.
static int *shared_words(void) {
  void *words = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, COUNT * sizeof(int), 0);
  CHECK(words ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
  return memset(words, 0, COUNT * sizeof(int));
}

// Starts a kernel in one workgroup, with whichever of the two arguments are not null.
static void launch(const char *name, size_t size, int *words, cl_mem pipe) {
  cl_kernel kernel = MADE(clCreateKernel(program, name, &status));
  if (words) CHECK(clSetKernelArgSVMPointer(kernel, 0, words));
  if (pipe) CHECK(clSetKernelArg(kernel, words != NULL, sizeof pipe, &pipe));
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &size, 0, NULL, NULL));
}

static bool workgroup_scan(void) {
  int *out = shared_words();
  launch("scan", COUNT, out, NULL);
  CHECK(clFinish(queue));
  return ALL(COUNT, out[i] == i * (i + 1) / 2);
}

static bool pipes(void) {
  int *out = shared_words();
  cl_mem pipe = MADE(clCreatePipe(context, 0, sizeof(int), COUNT, NULL, &status));
  launch("produce", COUNT, NULL, pipe);
  launch("consume", COUNT, out, pipe);
  CHECK(clFinish(queue));
  return ALL(COUNT, out[i] == i + 1);
}

static bool a_kernel_enqueues_kernels(void) {
  const cl_queue_properties on_device[] = {
      CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
  MADE(clCreateCommandQueueWithProperties(context, device, on_device, &status));
  int *out = shared_words();
  launch("parent", COUNT / 64, out, NULL);
  CHECK(clFinish(queue));
  return ALL(COUNT, out[i] == 3 * i);
}

int main(int argc, char **argv) {
  cl_platform_id platform;
  CHECK(clGetPlatformIDs(1, &platform, NULL));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
  context = MADE(clCreateContext(NULL, 1, &device, NULL, NULL, &status));
  queue = MADE(clCreateCommandQueueWithProperties(context, device, NULL, &status));
  program = MADE(clCreateProgramWithSource(context, 1, &source, NULL, &status));
  CHECK(clBuildProgram(program, 1, &device, "-cl-std=CL2.0", NULL, NULL));
  const struct test cases[] = {CASE(workgroup_scan), CASE(pipes), CASE(a_kernel_enqueues_kernels), {0}};
  return run_cases(cases, argc, argv);
}
