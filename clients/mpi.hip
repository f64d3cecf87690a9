// Each MPI rank takes the GPU of its number. The ranks pass a vector round a ring, through the host and then by IPC.
#include <hip/hip_runtime.h>
#include <mpi.h>

#include <cstdio>
#include <vector>

#define EXPECT(condition) \
  ((condition) ? 0 : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), MPI_Abort(MPI_COMM_WORLD, 1)))

constexpr unsigned count = 4096, bytes = count * sizeof(unsigned);

__global__ void append_digit(unsigned *out, const unsigned *in, unsigned digit) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] * 10 + digit;
}

int main(int argc, char **argv) {
  int rank, ranks, gpus;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  EXPECT(hipGetDeviceCount(&gpus) == hipSuccess && gpus == ranks && ranks > 1);
  EXPECT(hipSetDevice(rank) == hipSuccess);
  const auto before = [&](int steps) { return (rank + steps * (ranks - 1)) % ranks; };
  const auto pass_on = [&](void *data, int size) {
    MPI_Sendrecv_replace(data, size, MPI_BYTE, (rank + 1) % ranks, 0, before(1), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  };

  // The processes must agree on which GPU is which.
  int bus, their_bus;
  EXPECT(hipDeviceGetAttribute(&bus, hipDeviceAttributePciBusId, rank) == hipSuccess);
  EXPECT(hipDeviceGetAttribute(&their_bus, hipDeviceAttributePciBusId, before(1)) == hipSuccess && their_bus != bus);
  pass_on(&bus, sizeof bus);
  EXPECT(bus == their_bus);

  std::vector<unsigned> values(count);
  for (unsigned i = 0; i < count; i++) values[i] = i;
  unsigned *mine, *theirs, *result;
  EXPECT(hipMalloc(&mine, bytes) == hipSuccess && hipMalloc(&result, bytes) == hipSuccess);
  for (int round = 0; round < 2; round++) {
    EXPECT(hipMemcpy(mine, values.data(), bytes, hipMemcpyHostToDevice) == hipSuccess);
    append_digit<<<count / 256, 256>>>(mine, mine, rank + 1);
    EXPECT(hipMemcpy(values.data(), mine, bytes, hipMemcpyDeviceToHost) == hipSuccess);
    pass_on(values.data(), bytes);
  }

  hipIpcMemHandle_t handle;
  EXPECT(hipIpcGetMemHandle(&handle, mine) == hipSuccess);
  pass_on(&handle, sizeof handle);
  EXPECT(hipIpcOpenMemHandle((void **)&theirs, handle, hipIpcMemLazyEnablePeerAccess) == hipSuccess);
  append_digit<<<count / 256, 256>>>(result, theirs, rank + 1);
  EXPECT(hipMemcpy(values.data(), result, bytes, hipMemcpyDeviceToHost) == hipSuccess);
  EXPECT(hipIpcCloseMemHandle(theirs) == hipSuccess);
  for (unsigned i = 0; i < count; i++) EXPECT(values[i] == 1000 * i + 100 * before(2) + 10 * before(1) + rank + 111);
  std::printf("ok rank %d\n", rank);
  MPI_Finalize();
}
