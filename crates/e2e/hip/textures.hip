// Texture objects and surfaces, against the formulas of the CUDA and OpenCL specifications.
#include "testing.h"

#include <cmath>

// Texels in host memory, and the same in an array.
template <class T> struct Array {
  int size[3];
  std::vector<T> texels;
  hipArray_t array = nullptr;

  // A height or depth of 0 leaves that axis out.
  template <class Element>
  Array(int width, int height, int depth, Element element, u32 flags = hipArrayDefault)
      : size{width, std::max(height, 1), std::max(depth, 1)}, texels(tabulate(size[0] * size[1] * size[2], element)) {
    hipChannelFormatDesc format = hipCreateChannelDesc<T>();
    // HIP 5.2 says that it is signed.
    if (std::is_same_v<T, uchar4>) format.f = hipChannelFormatKindUnsigned;
    const size_t row = width * sizeof(T);
    if (!depth) {
      check(hipMallocArray(&array, &format, width, height, flags));
      check(hipMemcpy2DToArray(array, 0, 0, texels.data(), row, row, size[1], hipMemcpyHostToDevice));
      return;
    }
    check(hipMalloc3DArray(&array, &format, make_hipExtent(width, height, depth), flags));
    hipMemcpy3DParms copy = {};
    copy.srcPtr = make_hipPitchedPtr(texels.data(), row, width, height);
    copy.dstArray = array;
    copy.extent = make_hipExtent(width, height, depth);
    copy.kind = hipMemcpyHostToDevice;
    check(hipMemcpy3D(&copy));
  }
  Array(const Array &) = delete;
  ~Array() { (void)hipFreeArray(array); }

  T at(int x, int y, int z = 0) const { return texels[(z * size[1] + y) * size[0] + x]; }

  hipResourceDesc resource() const {
    hipResourceDesc resource = {};
    resource.resType = hipResourceTypeArray;
    resource.res.array.array = array;
    return resource;
  }
};

static hipTextureDesc sampler(hipTextureAddressMode mode = hipAddressModeClamp, bool linear = false, bool normalized = false) {
  hipTextureDesc sampler = {};
  std::fill_n(sampler.addressMode, 3, mode);
  sampler.filterMode = linear ? hipFilterModeLinear : hipFilterModePoint;
  sampler.normalizedCoords = normalized;
  return sampler;
}

// What `fetch(texture, i)` gives in each of `count` threads.
template <class T, class Fetch>
std::vector<T> fetch_each(const hipResourceDesc &resource, const hipTextureDesc &sampler, u32 count, Fetch fetch) {
  hipTextureObject_t texture;
  check(hipCreateTextureObject(&texture, &resource, &sampler, nullptr));
  Buffer<T> results(count);
  T *out = results.data;
  each_thread<<<(count + 63) / 64, 64>>>([=] __device__(u32 i) {
    if (i < count) out[i] = fetch(texture, i);
  });
  const std::vector<T> values = results.read();
  // HIP 5 frees an array along with a texture of it, unless the array has a view.
  if (HIP_VERSION_MAJOR > 5 || resource.resType != hipResourceTypeArray) check(hipDestroyTextureObject(texture));
  return values;
}

template <class Expected>
void expect_near(const std::vector<float> &actual, Expected expected, double tolerance, int line = __builtin_LINE()) {
  for (u32 i = 0; i < actual.size(); i++) {
    if (std::fabs(actual[i] - expected(i)) <= tolerance) continue;
    fail(line, "element " + std::to_string(i) + " is " + std::to_string(actual[i]) + ", not " + std::to_string(expected(i)));
  }
  record(actual);
}

// A whole number below 256, so that blends with weights in eighths are exact.
static float shade(u32 i) { return mix(i) & 255; }

// From over two images before the image to as far after it, in texels. It is an odd number of eighths, so no rounding
// moves it into another texel.
__host__ __device__ inline float place(u32 i, int axis, int size) {
  return (mix(3 * i + axis) % (20 * size) * 2 + 1) / 8.f - 2 * size;
}

// The texel that stands at an index, or -1 for the border.
static int resolve(int index, int size, hipTextureAddressMode mode) {
  const int folded = (index % (2 * size) + 2 * size) % (2 * size);
  if (mode == hipAddressModeWrap) return folded % size;
  if (mode == hipAddressModeMirror) return folded < size ? folded : 2 * size - 1 - folded;
  if (mode == hipAddressModeClamp) return std::clamp(index, 0, size - 1);
  return index >= 0 && index < size ? index : -1;
}

// The sample at `place`, in the first `rank` axes of one layer.
static float sample(const Array<float> &array, int rank, const hipTextureDesc &sampler, u32 i, int layer = 0) {
  const bool linear = sampler.filterMode == hipFilterModeLinear;
  double sum = 0;
  for (int corner = 0; corner < (linear ? 1 << rank : 1); corner++) {
    int index[3] = {0, 0, layer};
    double weight = 1;
    for (int axis = 0; axis < rank; axis++) {
      const double u = place(i, axis, array.size[axis]) - 0.5 * linear, fraction = u - std::floor(u);
      const int step = corner >> axis & 1;
      index[axis] = resolve(int(std::floor(u)) + step, array.size[axis], sampler.addressMode[axis]);
      if (linear) weight *= step ? fraction : 1 - fraction;
    }
    if (*std::min_element(index, index + 3) >= 0) sum += weight * array.at(index[0], index[1], index[2]);
  }
  return sum;
}

// It can neither gather, nor blend in arrays with a depth.
static bool is_gfx90a() { return !std::strncmp(properties().gcnArchName, "gfx90a", 6); }

// Tries every sampler on an array. `fetch` takes a texture, three coordinates and a layer.
template <class Fetch> void check_samplers(const Array<float> &array, int rank, Fetch fetch) {
  const int width = array.size[0], height = array.size[1], depth = array.size[2], layers = rank < 3 ? depth : 1;
  const bool can_blend = depth == 1 || !is_gfx90a();
  for (const auto mode : {hipAddressModeWrap, hipAddressModeClamp, hipAddressModeMirror, hipAddressModeBorder}) {
    for (int choices = 0; choices < 4; choices++) {
      const bool linear = choices & 1, normalized = choices & 2;
      if ((linear && !can_blend) || (!normalized && (mode == hipAddressModeWrap || mode == hipAddressModeMirror))) continue;
      const hipTextureDesc how = sampler(mode, linear, normalized);
      const auto values = fetch_each<float>(array.resource(), how, 200, [=] __device__(hipTextureObject_t texture, u32 i) {
        const auto along = [&](int axis, int size) { return place(i, axis, size) / (normalized ? size : 1); };
        return fetch(texture, along(0, width), along(1, height), along(2, depth), i % layers);
      });
      expect_each(values, [&](u32 i) { return sample(array, rank, how, i, i % layers); });
    }
  }
}

CASE(the_device_reports_images) {
  int supported = 0;
  check(hipDeviceGetAttribute(&supported, hipDeviceAttributeImageSupport, 0));
  EXPECT(supported && properties().maxTexture2D[0] == 16384 && properties().maxTexture3D[2] == 8192);
}

CASE(samplers_in_one_dimension) {
  check_samplers(Array<float>(41, 0, 0, shade), 1,
                 [] __device__(hipTextureObject_t texture, float x, float, float, int) { return tex1D<float>(texture, x); });
}

CASE(samplers_in_two_dimensions) {
  check_samplers(Array<float>(67, 7, 0, shade), 2,
                 [] __device__(hipTextureObject_t texture, float x, float y, float, int) { return tex2D<float>(texture, x, y); });
}

CASE(samplers_in_three_dimensions) {
  check_samplers(Array<float>(5, 3, 6, shade), 3,
                 [] __device__(hipTextureObject_t texture, float x, float y, float z, int) { return tex3D<float>(texture, x, y, z); });
}

CASE(samplers_in_layers) {
  check_samplers(Array<float>(9, 5, 3, shade, hipArrayLayered), 2,
                 [] __device__(hipTextureObject_t texture, float x, float y, float, int layer) {
                   return tex2DLayered<float>(texture, x, y, layer);
                 });
}

// The device library moves a coordinate to its texel's edge, with a rounding error that grows with the width.
CASE(every_texel_of_a_wide_image_is_found) {
  const u32 width = 16381;
  const Array<u32> array(width, 0, 0, [](u32 i) { return mix(i); });
  expect_same(fetch_each<u32>(array.resource(), sampler(hipAddressModeClamp, false, true), width,
                              [] __device__(hipTextureObject_t texture, u32 i) { return tex1D<u32>(texture, (i + .5f) / width); }),
              array.texels);
}

// All channels are equal, because versions of HIP differ in which one they gather.
CASE(gather_reads_the_corners_except_on_gfx90a) {
  if (is_gfx90a()) return;
  const Array<float4> array(8, 8, 0, [](u32 i) { return float4(shade(i), shade(i), shade(i), shade(i)); });
  const auto values = fetch_each<float>(array.resource(), sampler(hipAddressModeClamp, true), 4 * 49, [] __device__(hipTextureObject_t texture, u32 i) {
    float4 corners(0, 0, 0, 0);
#ifndef __gfx90a__
    corners = tex2Dgather<float4>(texture, i / 4 % 7 + 1, i / 28 + 1);
#endif
    return reinterpret_cast<const float *>(&corners)[i % 4];
  });
  expect_each(values, [&](u32 i) { return shade(8 * (i / 28 + (i % 4 < 2)) + i / 4 % 7 + (i % 4 == 1 || i % 4 == 2)); });
}

template <class Vector, class Scalar> Vector random_texel(u32 i) {
  Vector texel;
  for (u32 k = 0; k < sizeof texel / sizeof(Scalar); k++) reinterpret_cast<Scalar *>(&texel)[k] = mix(4 * i + k);
  return texel;
}

// Reads every channel of a small array as `Result`, which has as many channels as `Vector`.
template <class Vector, class Scalar, class Result, class Channel>
std::vector<Channel> read_channels(const Array<Vector> &array, const hipTextureDesc &how) {
  constexpr u32 channels = sizeof(Vector) / sizeof(Scalar);
  const u32 width = array.size[0];
  return fetch_each<Channel>(array.resource(), how, array.texels.size() * channels, [=] __device__(hipTextureObject_t texture, u32 i) {
    const Result texel = tex2D<Result>(texture, i / channels % width, i / channels / width);
    return reinterpret_cast<const Channel *>(&texel)[i % channels];
  });
}

template <class Vector, class Scalar, class Floats> void check_integers() {
  const Array<Vector> array(33, 3, 0, random_texel<Vector, Scalar>);
  const Scalar *stored = reinterpret_cast<const Scalar *>(array.texels.data());
  expect_each(read_channels<Vector, Scalar, Vector, Scalar>(array, sampler()), [&](u32 i) { return stored[i]; });
  hipTextureDesc how = sampler();
  how.readMode = hipReadModeNormalizedFloat;
  expect_each(read_channels<Vector, Scalar, Floats, float>(array, how),
              [&](u32 i) { return std::max(-1.f, float(stored[i]) / std::numeric_limits<Scalar>::max()); });
}

CASE(integers_as_they_are_and_normalized) {
  check_integers<u8, u8, float>();
  check_integers<char4, signed char, float4>();
  check_integers<short2, short, float2>();
  check_integers<ushort4, u16, float4>();
}

CASE(srgb_becomes_linear) {
  const Array<uchar4> array(256, 1, 0, [](u32 i) { return uchar4(i, 255 - i, i ^ 85, i); });
  hipTextureDesc how = sampler();
  how.readMode = hipReadModeNormalizedFloat;
  how.sRGB = 1;
  expect_near(read_channels<uchar4, u8, float4, float>(array, how), [&](u32 i) {
    const double x = reinterpret_cast<const u8 *>(array.texels.data())[i] / 255.;
    return i % 4 == 3 ? x : x <= 0.04045 ? x / 12.92 : std::pow((x + 0.055) / 1.055, 2.4);
  }, 1e-6);
}

CASE(linear_memory_reads_zero_past_its_end) {
  const Buffer<u32> memory(noise(300));
  hipResourceDesc resource = {};
  resource.resType = hipResourceTypeLinear;
  resource.res.linear = {memory.data, hipCreateChannelDesc<ushort2>(), 250 * sizeof(u32)};
  const auto values = fetch_each<u32>(resource, sampler(), 300, [] __device__(hipTextureObject_t texture, u32 i) {
    const ushort2 texel = tex1Dfetch<ushort2>(texture, i);
    return u32(texel.y) << 16 | texel.x;
  });
  expect_each(values, [](u32 i) { return i < 250 ? mix(i) : 0; });
}

CASE(pitched_memory) {
  // RDNA 1 has only the least pitch.
  const u32 pitch = std::strncmp(properties().gcnArchName, "gfx101", 6) ? 192 : 64;
  const Buffer<u32> memory(noise(pitch * 5));
  hipResourceDesc resource = {};
  resource.resType = hipResourceTypePitch2D;
  resource.res.pitch2D = {memory.data, hipCreateChannelDesc<u32>(), 20, 5, pitch * sizeof(u32)};
  const auto values = fetch_each<u32>(resource, sampler(), 100,
                                      [] __device__(hipTextureObject_t texture, u32 i) { return tex2D<u32>(texture, i % 20, i / 20); });
  expect_each(values, [&](u32 i) { return mix(i / 20 * pitch + i % 20); });
}

// Copies one surface to another upside down. The grid is wider than both.
template <class Vector, class Scalar> void check_surfaces() {
  const u32 width = 50, height = 6, row = width * sizeof(Vector);
  const Array<Vector> from(width, height, 0, random_texel<Vector, Scalar>);
  Array<Vector> to(width, height, 0, [](u32) { return Vector(); });
  const hipResourceDesc resources[] = {from.resource(), to.resource()};
  hipSurfaceObject_t source, destination;
  check(hipCreateSurfaceObject(&source, &resources[0]));
  check(hipCreateSurfaceObject(&destination, &resources[1]));
  each_thread<<<height, 128>>>([=] __device__(u32) {
    Vector texel;
    surf2Dread(&texel, source, threadIdx.x * sizeof texel, blockIdx.x);
    surf2Dwrite(texel, destination, threadIdx.x * sizeof texel, height - 1 - blockIdx.x);
  });
  finish();
  std::vector<u8> bytes(row * height);
  check(hipMemcpy2DFromArray(bytes.data(), row, to.array, 0, 0, row, height, hipMemcpyDeviceToHost));
  expect_each(bytes, [&](u32 i) { return reinterpret_cast<const u8 *>(from.texels.data())[(height - 1 - i / row) * row + i % row]; });
  check(hipDestroySurfaceObject(source));
  check(hipDestroySurfaceObject(destination));
}

CASE(surfaces) {
  check_surfaces<float, float>();
  check_surfaces<float4, float>();
#if HIP_VERSION_MAJOR > 5  // The headers of HIP 5 take an integer texel for a float.
  check_surfaces<uchar4, u8>();
  check_surfaces<short2, short>();
  check_surfaces<int4, int>();
#endif
}
