#define ID __builtin_amdgcn_workitem_id_x()

typedef struct { int scale; long offset; } Line;

kernel void reverse(char pad, Line line, local char *first, local long *second, global long *out) {
  first[ID] = ID;
  second[ID] = line.scale * ID + line.offset + pad;
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  out[ID] = second[127 - ID] + 1000 * first[127 - ID];
}

// The first 24 bytes of hidden arguments and the number of dimensions, where LLVM's documentation puts them.
kernel void hidden(global ushort *out) {
  constant ushort *words = (constant ushort *)__builtin_amdgcn_implicitarg_ptr();
  for (int i = 0; i < 12; i++) out[i] = words[i];
  out[12] = words[32];
}

__attribute__((reqd_work_group_size(1, 1, 1))) kernel void step(global uint *x, uint y, long at) { x[at] = x[at] * 31 + y; }
