// Images and samplers, as the host sees them. `hip/textures.hip` has the kernels.
#include "support.h"

#include <hsa/hsa_ext_image.h>

#define REFUSED(call, status) EQUAL(call, HSA_EXT_STATUS_ERROR_##status##_UNSUPPORTED)
#define FORMAT(type, order) ((hsa_ext_image_format_t){HSA_EXT_IMAGE_CHANNEL_TYPE_##type, HSA_EXT_IMAGE_CHANNEL_ORDER_##order})
#define SHAPE(geometry, width, height, depth, layers, format) \
  (&(hsa_ext_image_descriptor_t){HSA_EXT_IMAGE_GEOMETRY_##geometry, width, height, depth, layers, format})
#define REGION(x, y, z, width, height, depth) (&(hsa_ext_image_region_t){{x, y, z}, {width, height, depth}})
#define RW HSA_ACCESS_PERMISSION_RW
#define LINEAR HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR
#define WORDS FORMAT(UNSIGNED_INT32, R)

static hsa_ext_image_t new_image(const hsa_ext_image_descriptor_t *shape) {
  const hsa_ext_image_data_info_t info = GET(hsa_ext_image_data_info_t, hsa_ext_image_data_get_info, gpu, shape, RW);
  return GET(hsa_ext_image_t, hsa_ext_image_create, gpu, shape, allocate(device_pool, info.size), RW);
}

static uint32_t capability(hsa_agent_t agent, hsa_ext_image_geometry_t geometry, hsa_ext_image_format_t format) {
  return GET(uint32_t, hsa_ext_image_get_capability, agent, geometry, &format);
}

CASE(every_format_that_is_offered_can_be_made) {
  int offered[8] = {0};
  hsa_ext_image_t image;
  start();
  void *data = shared(4096);
  for (int geometry = 0; geometry < 8; geometry++)
    for (uint32_t code = 0; code < 17 * 21; code++) {
      const hsa_ext_image_descriptor_t shape = {geometry, 1, 0, 0, 0, {code % 17, code / 17}};
      if (capability(gpu, geometry, shape.format)) {
        offered[geometry]++;
        OK(hsa_ext_image_create(gpu, &shape, data, RW, &image));
        OK(hsa_ext_image_destroy(gpu, image));
      } else REFUSED(hsa_ext_image_create(gpu, &shape, data, RW, &image), IMAGE_FORMAT);
    }
  // ROCr's table: 12 types for A, R, RG, RA and RGBA, 3 for RGB, 4 for BGRA and ARGB, 6 for two greys, sRGBA, 2 depths.
  EQUAL(offered[HSA_EXT_IMAGE_GEOMETRY_3D], 60 + 3 + 8 + 12 + 1 + 2);
  EQUAL(offered[HSA_EXT_IMAGE_GEOMETRY_1DB], 60 + 1 + 8 + 12 + 2);
  EQUAL(offered[HSA_EXT_IMAGE_GEOMETRY_2DADEPTH], 2);
  EQUAL(capability(cpu, HSA_EXT_IMAGE_GEOMETRY_2D, WORDS), 0);
}

CASE(gfx942_has_none) {
  hsa_ext_image_data_info_t info;
  start_with("WAVELIFT_GPU", "gfx942");
  EQUAL(capability(gpu, HSA_EXT_IMAGE_GEOMETRY_2D, WORDS), 0);
  REFUSED(hsa_ext_image_data_get_info(gpu, SHAPE(1D, 1, 0, 0, 0, WORDS), RW, &info), IMAGE_FORMAT);
}

CASE(bad_sizes_pitches_and_handles_are_refused) {
  hsa_ext_image_data_info_t info;
  hsa_ext_image_t image;
  uint32_t texels[4];
  start();
  REFUSED(hsa_ext_image_data_get_info(gpu, SHAPE(2D, 16385, 1, 0, 0, WORDS), RW, &info), IMAGE_SIZE);
  REFUSED(hsa_ext_image_data_get_info(gpu, SHAPE(2D, 4, 4, 2, 0, WORDS), RW, &info), IMAGE_SIZE);
  REFUSED(hsa_ext_image_data_get_info(gpu, SHAPE(1D, 0, 0, 0, 0, WORDS), RW, &info), IMAGE_SIZE);
  FAILS(hsa_ext_image_data_get_info(gpu, NULL, RW, &info), INVALID_ARGUMENT);
  FAILS(hsa_ext_image_data_get_info(gpu, SHAPE(1D, 1, 0, 0, 0, WORDS), 0, &info), INVALID_ARGUMENT);
  const size_t pitches[][2] = {{256, 0}, {516, 0}, {1 << 20, 0}, {SIZE_MAX - 255, 0}, {512, 512}};
  for (int i = 0; i < 5; i++)
    REFUSED(hsa_ext_image_data_get_info_with_layout(gpu, SHAPE(3D, 65, 2, 2, 0, WORDS), RW, LINEAR, pitches[i][0], pitches[i][1], &info), IMAGE_PITCH);
  OK(hsa_ext_image_data_get_info(gpu, SHAPE(3D, 16384, 16384, 8192, 0, WORDS), RW, &info));
  EQUAL(info.size, 1ul << 43);
  FAILS(hsa_ext_image_create(gpu, SHAPE(1D, 1, 0, 0, 0, WORDS), (char *)shared(4096) + 4, RW, &image), INVALID_ARGUMENT);
  image = new_image(SHAPE(2D, 4, 4, 0, 0, WORDS));
  FAILS(hsa_ext_image_export(gpu, image, texels, 0, 0, REGION(3, 0, 0, 2, 1, 1)), INVALID_ARGUMENT);
  FAILS(hsa_ext_image_clear(gpu, image, texels, REGION(0, UINT32_MAX, 0, 1, 2, 1)), INVALID_ARGUMENT);
  FAILS(hsa_ext_image_import(gpu, texels, 0, 0, image, NULL), INVALID_ARGUMENT);
  OK(hsa_ext_image_destroy(gpu, image));
  FAILS(hsa_ext_image_destroy(gpu, image), INVALID_ARGUMENT);
}

CASE(regions_move_between_geometries) {
  uint32_t in[3][4][5], out[2][3] = {0}, line[3];
  start();
  for (int i = 0; i < 60; i++) in[i / 20][i / 5 % 4][i % 5] = 1000 + i;
  const hsa_ext_image_t volume = new_image(SHAPE(3D, 70, 6, 4, 0, WORDS)), plane = new_image(SHAPE(2D, 9, 9, 0, 0, WORDS));
  const hsa_ext_image_t lines = new_image(SHAPE(1DA, 3, 0, 0, 4, WORDS)), buffer = new_image(SHAPE(1DB, 100000, 0, 0, 0, WORDS));
  const hsa_dim3_t origin = {0, 0, 0}, box = {3, 2, 1};
  OK(hsa_ext_image_import(gpu, in, sizeof in[0][0], sizeof in[0], volume, REGION(65, 2, 1, 4, 3, 3)));
  OK(hsa_ext_image_copy(gpu, volume, &(hsa_dim3_t){66, 3, 3}, plane, &(hsa_dim3_t){6, 7, 0}, &box));
  OK(hsa_ext_image_copy(gpu, plane, &(hsa_dim3_t){6, 7, 0}, lines, &(hsa_dim3_t){0, 2, 0}, &box));
  OK(hsa_ext_image_export(gpu, lines, out, 0, 0, REGION(0, 0, 2, 3, 1, 2)));
  for (int i = 0; i < 6; i++) EQUAL(out[i / 3][i % 3], in[2][1 + i / 3][1 + i % 3]);
  OK(hsa_ext_image_clear(gpu, buffer, (uint32_t[4]){7}, REGION(1, 0, 0, 99998, 0, 0)));
  OK(hsa_ext_image_export(gpu, buffer, line, 0, 0, REGION(99997, 0, 0, 3, 0, 0)));
  CHECK(line[0] == 7 && line[1] == 7 && line[2] == 0);
  FAILS(hsa_ext_image_copy(gpu, plane, &origin, new_image(SHAPE(2D, 9, 9, 0, 0, FORMAT(FLOAT, R))), &origin, &box), INVALID_ARGUMENT);
}

CASE(a_linear_layout_is_the_clients_memory) {
  start_with("WAVELIFT_GPU", "gfx1030");
  uint32_t (*rows)[128] = shared(4096), texel;
  const hsa_ext_image_descriptor_t *shape = SHAPE(2D, 10, 8, 0, 0, WORDS);
  const hsa_ext_image_t image = GET(hsa_ext_image_t, hsa_ext_image_create_with_layout, gpu, shape, rows, RW, LINEAR, sizeof *rows, 0);
  OK(hsa_ext_image_clear(gpu, image, (uint32_t[4]){5}, REGION(2, 3, 0, 4, 2, 1)));
  for (int i = 0; i < 1024; i++) EQUAL(rows[i / 128][i % 128], 5 * (i / 128 - 3u < 2 && i % 128 - 2u < 4));

  uint32_t layout[10] = {1, 0x1002 << 16};
  memcpy(layout + 2, (void *)image.handle, 32);
  hsa_ext_image_t twin = GET(hsa_ext_image_t, hsa_amd_image_create, gpu, shape, (void *)layout, rows, RW);
  OK(hsa_ext_image_export(gpu, twin, &texel, 0, 0, REGION(5, 4, 0, 1, 1, 1)));
  EQUAL(texel, 5);
  layout[2 + 3] |= 9 << 20;
  REFUSED(hsa_amd_image_create(gpu, shape, (void *)layout, rows, RW, &twin), IMAGE_FORMAT);
}

static uint64_t cleared(hsa_ext_image_format_t format, const void *components) {
  const hsa_ext_image_t image = new_image(SHAPE(1D, 1, 0, 0, 0, format));
  uint64_t texel = 0;
  OK(hsa_ext_image_clear(gpu, image, components, REGION(0, 0, 0, 1, 1, 1)));
  OK(hsa_ext_image_export(gpu, image, &texel, 0, 0, REGION(0, 0, 0, 1, 1, 1)));
  return texel;
}

CASE(clearing_converts) {
  const float color[] = {2, 0.5f, -1, 0.2f};
  const int32_t integers[] = {300, -300, -5, 70000};
  start();
  EQUAL(cleared(FORMAT(UNORM_INT8, RGBA), color), 0x330080ff);
  EQUAL(cleared(FORMAT(UNORM_INT8, BGRA), color), 0x33ff8000);
  EQUAL(cleared(FORMAT(UNORM_INT8, ARGB), color), 0x0080ff33);
  EQUAL(cleared(FORMAT(UNORM_INT8, SRGBA), color), 0x3300bcff);
  EQUAL(cleared(FORMAT(UNORM_INT16, RA), color), 0x3333ffff);
  EQUAL(cleared(FORMAT(UNORM_INT8, A), color), 0x33);
  EQUAL(cleared(FORMAT(SNORM_INT16, RGBA), color), 0x1999800140007fff);
  EQUAL(cleared(FORMAT(HALF_FLOAT, RGBA), color), 0x3266bc0038004000);
  EQUAL(cleared(FORMAT(UNORM_SHORT_565, RGB), color), 31 << 11 | 32 << 5);
  EQUAL(cleared(FORMAT(UNORM_SHORT_555, RGB), color), 31 << 10 | 16 << 5);
  EQUAL(cleared(FORMAT(UNORM_SHORT_101010, RGB), color), 1023 << 20 | 512 << 10);
  EQUAL(cleared(FORMAT(FLOAT, LUMINANCE), color), 0x40000000);
  EQUAL(cleared(FORMAT(UNORM_INT16, DEPTH), color + 3), 0x3333);
  EQUAL(cleared(FORMAT(SIGNED_INT8, RGBA), integers), 0x7ffb807f);
  EQUAL(cleared(FORMAT(UNSIGNED_INT16, RG), integers), 0xffff012c);
}

CASE(copying_converts_srgb) {
  const hsa_dim3_t origin = {0, 0, 0}, one = {1, 1, 1};
  uint32_t texel = 0x80ffbc0a;
  start();
  const hsa_ext_image_t curved = new_image(SHAPE(1D, 1, 0, 0, 0, FORMAT(UNORM_INT8, SRGBA)));
  const hsa_ext_image_t straight = new_image(SHAPE(1D, 1, 0, 0, 0, FORMAT(UNORM_INT8, RGBA)));
  OK(hsa_ext_image_import(gpu, &texel, 0, 0, curved, REGION(0, 0, 0, 1, 1, 1)));
  OK(hsa_ext_image_copy(gpu, curved, &origin, straight, &origin, &one));
  OK(hsa_ext_image_export(gpu, straight, &texel, 0, 0, REGION(0, 0, 0, 1, 1, 1)));
  EQUAL(texel, 0x80ff8001);
  OK(hsa_ext_image_copy(gpu, straight, &origin, curved, &origin, &one));
  OK(hsa_ext_image_export(gpu, curved, &texel, 0, 0, REGION(0, 0, 0, 1, 1, 1)));
  EQUAL(texel, 0x80ffbc0d);
}

// The second to fifth words of a 100 x 30 BGRA image, from the tables of each generation's manual.
CASE(descriptors_have_the_hardwares_layout) {
  const uint32_t third = 99 >> 2 | 29 << 14, fourth = 6 | 5 << 3 | 4 << 6 | 7 << 9 | 9u << 28, width = 3u << 30;
  const struct { const char *name; uint32_t words[4]; } targets[] = {
      {"gfx906", {10 << 20, 99 | 29 << 14, fourth, 127 << 13}},
      {"gfx1010", {56 << 20 | width, third | 1u << 31, fourth, 0}},
      {"gfx1030", {56 << 20 | width, third | 1u << 31, fourth, 127}},
      {"gfx1100", {42 << 20 | width, third, fourth, 127}},
      {"gfx1201", {42 << 17 | width, third, fourth, 127}},
  };
  for (int i = 0; i < 5; i++) {
    start_with("WAVELIFT_GPU", targets[i].name);
    const void *data = allocate(device_pool, 512 * 30);
    const hsa_ext_image_descriptor_t *shape = SHAPE(2D, 100, 30, 0, 0, FORMAT(UNORM_INT8, BGRA));
    const uint32_t *words = (void *)GET(hsa_ext_image_t, hsa_ext_image_create, gpu, shape, data, RW).handle;
    EQUAL(words[0], (uint32_t)((uint64_t)data >> 8));
    for (int k = 0; k < 4; k++) EQUAL(words[1 + k], targets[i].words[k] | (k ? 0 : (uint64_t)data >> 40));
    CHECK(words[8] == shape->format.channel_type && words[9] == shape->format.channel_order && words[10] == 100);
    OK(hsa_shut_down());
  }
}

CASE(samplers) {
  hsa_ext_sampler_descriptor_t how = {HSA_EXT_SAMPLER_COORDINATE_MODE_UNNORMALIZED, HSA_EXT_SAMPLER_FILTER_MODE_LINEAR,
                                      HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_BORDER};
  start();
  hsa_ext_sampler_t sampler = GET(hsa_ext_sampler_t, hsa_ext_sampler_create, gpu, &how);
  CHECK(!memcmp((void *)sampler.handle, (uint32_t[]){0666 | 1 << 15, 0xfff000, 5 << 20, 0}, 16));
  FAILS(hsa_ext_image_destroy(gpu, (hsa_ext_image_t){sampler.handle}), INVALID_ARGUMENT);
  OK(hsa_ext_sampler_destroy(gpu, sampler));
  FAILS(hsa_ext_sampler_destroy(gpu, sampler), INVALID_ARGUMENT);
  FAILS(hsa_ext_sampler_create(cpu, &how, &sampler), INVALID_AGENT);
  FAILS(hsa_ext_sampler_create(gpu, NULL, &sampler), INVALID_ARGUMENT);
  how.address_mode = 5;
  REFUSED(hsa_ext_sampler_create(gpu, &how, &sampler), SAMPLER_DESCRIPTOR);
}
