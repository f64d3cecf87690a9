// The OpenCL built-ins that kernels.cl uses, for nvcc. bench/nvidia rewrites the qualifiers and vector literals.
typedef unsigned char uchar;
typedef unsigned int uint;
typedef unsigned long ulong;
#define ALONG(builtin, axis) ((size_t)((axis) ? builtin.y : builtin.x))
#define get_local_id(axis) ALONG(threadIdx, axis)
#define get_group_id(axis) ALONG(blockIdx, axis)
#define get_global_size(axis) (ALONG(gridDim, axis) * ALONG(blockDim, axis))
#define get_global_id(axis) (get_group_id(axis) * ALONG(blockDim, axis) + get_local_id(axis))
#define barrier(memory) __syncthreads()
#define clamp(x, low, high) min(max(x, low), high)
#define rotate(x, by) __funnelshift_l(x, x, by)
__device__ inline float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__device__ inline float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
