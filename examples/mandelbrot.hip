// An ordinary HIP program: draws the Mandelbrot set on the GPU, and checks every pixel against the CPU.
//
//   hipcc --offload-arch=gfx90a mandelbrot.hip -o mandelbrot
//   wavelift run -- ./mandelbrot
#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

// Both sides must round alike for the comparison to be exact.
#pragma clang fp contract(off)

constexpr int width = 1536, height = 1024, limit = 256;

__host__ __device__ int escape_time(int column, int row) {
  const float re = column / 512.0f - 2.125f, im = row / 448.0f - 1.125f;
  float x = 0, y = 0;
  int steps = 0;
  for (; steps < limit && x * x + y * y <= 4; steps++) {
    const float next = x * x - y * y + re;
    y = 2 * x * y + im;
    x = next;
  }
  return steps;
}

__global__ void draw(int *image) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  image[row * width + column] = escape_time(column, row);
}

void check(hipError_t status) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "HIP error: %s\n", hipGetErrorString(status));
  std::exit(1);
}

template <class Work> double milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

int main() {
  hipDeviceProp_t gpu;
  check(hipGetDeviceProperties(&gpu, 0));
  std::vector<int> image(width * height), expected(width * height);
  int *device_image;
  check(hipMalloc(&device_image, image.size() * sizeof(int)));

  const auto launch = [&] {
    draw<<<dim3(width / 64, height / 4), dim3(64, 4)>>>(device_image);
    check(hipGetLastError());
    check(hipDeviceSynchronize());
  };
  const double first = milliseconds(launch), second = milliseconds(launch);
  check(hipMemcpy(image.data(), device_image, image.size() * sizeof(int), hipMemcpyDeviceToHost));
  check(hipFree(device_image));
  const double host = milliseconds([&] {
    for (int i = 0; i < width * height; i++) expected[i] = escape_time(i % width, i / width);
  });

  for (int row = 24; row < height; row += 48) {
    for (int column = 0; column < width; column += 20) {
      const int steps = image[row * width + column];
      std::putchar(steps >= limit ? '@' : steps >= 24 ? '#' : "  .:-=+*"[(unsigned)steps / 3 % 8]);
    }
    std::putchar('\n');
  }
  std::printf("%s: first launch %.1f ms, second %.1f ms; the same loop on one host thread %.1f ms\n", gpu.gcnArchName,
              first, second, host);
  std::puts(image == expected ? "PASSED: every pixel matches the host's" : "FAILED: the images differ");
  return image != expected;
}
