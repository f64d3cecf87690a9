// Kernels as programs have them, in plain OpenCL C. The first argument of each is its result, which it only writes.
// Contraction is off so that every compiler computes the same bits.
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void empty(global int *out) {}

// A 5x5 filter, with the edges clamped.
kernel void convolve(global float *out, global const float *image, constant float *weights, int width, int height) {
  int x = get_global_id(0), y = get_global_id(1);
  float sum = 0;
  for (int dy = -2; dy <= 2; dy++)
    for (int dx = -2; dx <= 2; dx++) {
      float pixel = image[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
      sum = fma(pixel, weights[(dy + 2) * 5 + dx + 2], sum);
    }
  out[y * width + x] = sum;
}

// One radix-2 pass of a Stockham FFT.
kernel void fft_pass(global float2 *out, global const float2 *in, global const float2 *twiddles, uint span) {
  uint i = get_global_id(0), k = i & (span - 1);
  float2 a = in[i], b = in[i + get_global_size(0)], w = twiddles[k];
  float2 turned = (float2)(b.x * w.x - b.y * w.y, b.x * w.y + b.y * w.x);
  out[2 * i - k] = a + turned;
  out[2 * i - k + span] = a - turned;
}

// Each workgroup sorts 512 keys.
kernel void bitonic_sort(global uint *out, global const uint *in) {
  local uint keys[512];
  uint t = get_local_id(0), base = get_group_id(0) * 512;
  keys[t] = in[base + t];
  keys[t + 256] = in[base + t + 256];
  for (uint run = 2; run <= 512; run *= 2)
    for (uint gap = run / 2; gap; gap /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      uint low = 2 * t - (t & (gap - 1)), a = keys[low], b = keys[low + gap];
      if ((a > b) == !(low & run)) {
        keys[low] = b;
        keys[low + gap] = a;
      }
    }
  barrier(CLK_LOCAL_MEM_FENCE);
  out[base + t] = keys[t];
  out[base + t + 256] = keys[t + 256];
}

// SHA-1's compression of one 64-byte block for each work-item.
kernel void sha1_block(global uint *out, global const uint *blocks) {
  size_t id = get_global_id(0);
  uint w[16], a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476, e = 0xc3d2e1f0;
  for (int i = 0; i < 16; i++) w[i] = blocks[id * 16 + i];
#pragma unroll
  for (int i = 0; i < 80; i++) {
    if (i >= 16) w[i % 16] = rotate(w[(i + 13) % 16] ^ w[(i + 8) % 16] ^ w[(i + 2) % 16] ^ w[i % 16], 1u);
    uint f = i < 20   ? ((b & c) | (~b & d)) + 0x5a827999
             : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
             : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                      : (b ^ c ^ d) + 0xca62c1d6;
    uint next = rotate(a, 5u) + f + e + w[i % 16];
    e = d, d = c, c = rotate(b, 30u), b = a, a = next;
  }
  out[id] = a ^ b ^ c ^ d ^ e;
}

// Leapfrog steps of an orbit, in double precision.
kernel void orbit_f64(global double *out, global const float *start, int steps, double dt) {
  size_t id = get_global_id(0);
  double x = 1 + (double)start[id], y = 0, vx = 0, vy = 0.9;
  for (int i = 0; i < steps; i++) {
    double r2 = x * x + y * y, pull = -dt / (r2 * sqrt(r2));
    vx = fma(pull, x, vx), vy = fma(pull, y, vy);
    x = fma(dt, vx, x), y = fma(dt, vy, y);
  }
  out[id] = x * vy + y;
}

// Edge strength of an 8-bit image.
kernel void sobel_u8(global uchar *out, global const uchar *image, int width, int height) {
  int x = get_global_id(0), y = get_global_id(1), strength = 0;
  if (x > 0 && y > 0 && x < width - 1 && y < height - 1) {
    global const uchar *up = image + (y - 1) * width + x, *at = up + width, *down = at + width;
    int across = up[1] - up[-1] + 2 * (at[1] - at[-1]) + down[1] - down[-1];
    int along = down[-1] - up[-1] + 2 * (down[0] - up[0]) + down[1] - up[1];
    strength = min(max(across, -across) + max(along, -along), 255);
  }
  out[y * width + x] = strength;
}

// One RGBA image over another.
kernel void blend_rgba(global uchar4 *out, global const uchar4 *top, global const uchar4 *bottom) {
  size_t i = get_global_id(0);
  uchar4 a = top[i], b = bottom[i];
  uint cover = a.w, rest = 255 - cover;
  out[i] = (uchar4)((a.x * cover + b.x * rest + 127) / 255, (a.y * cover + b.y * rest + 127) / 255,
                    (a.z * cover + b.z * rest + 127) / 255, cover + b.w * rest / 255);
}

typedef struct {
  float x, y, z, vx, vy, vz, mass;
} Particle;

// An array of structures, bouncing off a floor.
kernel void particles_aos(global Particle *out, global const Particle *in, float dt) {
  Particle p = in[get_global_id(0)];
  p.vy -= 9.81f * dt;
  p.vx -= p.vx * dt / (1 + p.mass);
  p.x += p.vx * dt, p.y += p.vy * dt, p.z += p.vz * dt;
  if (p.y < 0.25f) p.y = 0.5f - p.y, p.vy *= -0.8f;
  out[get_global_id(0)] = p;
}

// An optimiser's update, in a grid-stride loop.
kernel void adam_step(global float *out, global const float *weight, global const float *gradient,
                      global const float *moment, global const float *variance, ulong count) {
  for (ulong i = get_global_id(0); i < count; i += get_global_size(0)) {
    float g = gradient[i], m = 0.9f * moment[i] + 0.1f * g, v = 0.999f * variance[i] + 0.001f * g * g;
    out[i] = weight[i] - 0.001f * m / (sqrt(v) + 1e-8f);
  }
}

// The median of a window, by insertion sort in a private array.
kernel void running_median(global float *out, global const float *signal, int window) {
  int id = get_global_id(0);
  float sorted[32];
  for (int i = 0; i < window; i++) {
    float value = signal[id + i];
    int j = i;
    for (; j > 0 && sorted[j - 1] > value; j--) sorted[j] = sorted[j - 1];
    sorted[j] = value;
  }
  out[id] = sorted[window / 2];
}

// A table-driven checksum of each record.
kernel void crc_table(global uint *out, global const uchar *records, constant uint *table, uint length) {
  global const uchar *record = records + get_global_id(0) * length;
  uint crc = ~0u;
  for (uint i = 0; i < length; i++) crc = table[(crc ^ record[i]) & 255] ^ crc >> 8;
  out[get_global_id(0)] = ~crc;
}

kernel void binary_search(global int *out, global const uint *sorted, global const uint *keys, int count) {
  uint key = keys[get_global_id(0)];
  int low = 0, high = count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key) low = middle + 1;
    else high = middle;
  }
  out[get_global_id(0)] = low;
}

// The assignment step of k-means. Points are stored a feature at a time.
kernel void nearest_centre(global int *out, global const float *points, global const float *centres, int features,
                           int clusters) {
  int id = get_global_id(0), count = get_global_size(0), best = 0;
  float least = 1e30f;
  for (int c = 0; c < clusters; c++) {
    float distance = 0;
    for (int f = 0; f < features; f++) {
      float gap = points[f * count + id] - centres[c * features + f];
      distance = fma(gap, gap, distance);
    }
    if (distance < least) least = distance, best = c;
  }
  out[id] = best;
}

// A 64-bit hash of each key, looked up with linear probing in a table where a third of the slots end a chain.
kernel void hash_probe(global uint *out, global const ulong *keys, global const uint *slots, uint mask) {
  ulong hash = keys[get_global_id(0)];
  hash = (hash ^ hash >> 33) * 0xff51afd7ed558ccdul;
  hash = (hash ^ hash >> 33) * 0xc4ceb9fe1a85ec53ul;
  uint at = (hash ^ hash >> 33) & mask;
  while (slots[at] > 0x55555555 && slots[at] != hash >> 32) at = (at + 1) & mask;
  out[get_global_id(0)] = at;
}
