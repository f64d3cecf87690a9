// The OpenCL built-ins that kernels.cl uses, so that clang needs no device library for the target.
#define ALONG(builtin, axis) ((size_t)((axis) ? __builtin_amdgcn_##builtin##_y() : __builtin_amdgcn_##builtin##_x()))
#define get_local_id(axis) ALONG(workitem_id, axis)
#define get_group_id(axis) ALONG(workgroup_id, axis)
#define get_global_size(axis) ALONG(grid_size, axis)
#define get_global_id(axis) (get_group_id(axis) * ALONG(workgroup_size, axis) + get_local_id(axis))
#define barrier(memory)                                                                  \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \
   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#define fma __builtin_elementwise_fma
#define sqrt __builtin_elementwise_sqrt
#define min __builtin_elementwise_min
#define max __builtin_elementwise_max
#define clamp(x, low, high) min(max(x, low), high)
#define rotate __builtin_rotateleft32
