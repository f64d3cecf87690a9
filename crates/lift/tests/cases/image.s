; The image is the memory, with its descriptor in s[8:15] and rows of 64 dwords. A sampler is in s[16:19].
; From gfx10 on, format 6 is 8_SINT, 13 is 16_FLOAT, 20 is 32_UINT and 22 is 32_FLOAT.
; Type 8 is 1D, 9 is 2D, 10 is 3D, and 12 and 13 are arrays.

case loads_outside_the_image_are_zero on gfx1010..gfx1151
in mem[64] = 10, 11, 12, 13
in v1 = 0, 2, 3, -1, 1, 1
in v2 = 1, 1, 1, 1, 2, 1
in v3 = 0, 0, 0, 0, 0, 1
in s9 = 20 << 20 | 2 << 30
in s[10:11] = (9 << 28 | 0x204) << 32 | 1 << 14 | 0
in s[12:13] = 0
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_load_mip v[4:5], v[1:3], s[8:15] dmask:0x9 dim:SQ_RSRC_IMG_2D
    image_get_resinfo v[6:9], v10, s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D
out v4 = 10, 12, 0, 0, 0, 0
out v5 = 1
out v[6:7] = 2 << 32 | 3
out v[8:9] = 1 << 32 | 1

case gfx12_has_its_own_descriptor on gfx12
in mem[128] = 1.0, 3.0
in v[1:2] = 1 << 32 | 1
in v[4:5] = 0x3fc00000 << 32 | 0x3f800000
in s[16:17] = 1 << 15 | 0x92
in s[18:19] = 5 << 20
in s9 = 22 << 17 | 1 << 30
in s[10:11] = (9 << 28 | 0xfac) << 32 | 1 << 14 | 0
in s[12:13] = 127
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_load v3, [v1, v2], s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_2D
    image_sample_lz v6, [v4, v5], s[8:15], s[16:19] dmask:0x1 dim:SQ_RSRC_IMG_2D
out v3 = 3.0
out v6 = 2.0

; A 1D array has its layer second, and its level third.
case gfx9_takes_the_shape_from_the_descriptor on gfx900..gfx90a
in mem[128] = 7, 8
in v2 = 1
in v3 = 2, 3, 2
in v4 = 0, 0, 1
in s9 = 4 << 26 | 4 << 20
in s[10:11] = (12 << 28 | 0xfac) << 32 | 0 << 14 | 1
in s[12:13] = 63 << 13 | 2
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_load_mip v6, v[2:4], s[8:15] dmask:0x1 unorm da
out v6 = 8, 0, 0

; Four gradients come before the position in a plane.
case gfx9_skips_gradients on gfx900..gfx908
in mem[64] = 1.0, 3.0
in v[6:7] = 0x3fc00000 << 32 | 0x3fa00000
in s[16:17] = 1 << 15 | 0x92
in s[18:19] = 5 << 20
in s9 = 7 << 26 | 4 << 20
in s[10:11] = (9 << 28 | 0xfac) << 32 | 1 << 14 | 1
in s[12:13] = 63 << 13 | 0
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_sample_d v10, v[2:7], s[8:15], s[16:19] dmask:0x1
out v10 = 2.5

case sixteen_bit_addresses_and_data on gfx1010..gfx1151
in v1 = 1 << 16 | 3
in v2 = 1.5h
in s9 = 13 << 20 | 3 << 30
in s[10:11] = (9 << 28 | 0x204) << 32 | 1 << 14 | 0
in s[12:13] = 0
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_store v2, v1, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_2D unorm a16 d16
    image_load v3, v1, s[8:15] dmask:0x9 dim:SQ_RSRC_IMG_2D a16 d16
    image_load v4, v1, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_2D a16
out mem[65] = 0x3e000000
out v3 = 0x3c003e00
out v4 = 1.5

case stores_saturate_unless_packed on gfx1010..gfx1151
in v1 = 0, 1, 9
in v2 = 300, -300, 5
in v3 = 2
in v4 = 0x1f0
in s9 = 6 << 20 | 3 << 30
in s[10:11] = (8 << 28 | 0xfac) << 32 | 0 << 14 | 0
in s[12:13] = 0
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_store v2, v1, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D unorm
    image_store_pck v4, v3, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D unorm
    image_load_pck v5, v3, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D
    image_load_pck_sgn v6, v3, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D
out mem[0] = 0xf0807f, 0, 0
out v5 = 0xf0
out v6 = -16

case atomics on gfx1010..gfx1151
in mem[0] = 100, 5, 9
in v1 = 0
in v2 = 1
in v3 = 1, 3
in v4 = -lane
in v5 = 2
in v[6:7] = 9 << 32 | lane + 50
in s9 = 20 << 20 | 2 << 30
in s[10:11] = (8 << 28 | 0xfac) << 32 | 0 << 14 | 0
in s[12:13] = 0
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_atomic_add v2, v1, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D unorm glc
    image_atomic_smin v4, v3, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D unorm
    image_atomic_cmpswap v[6:7], v5, s[8:15] dmask:0x3 dim:SQ_RSRC_IMG_1D unorm
out v2 = 100 + lane
out mem[0] = 100 + lanes, 2 - lanes, 50, 0

; The offset is one texel back, and the comparison is "less".
case offsets_and_depth_comparison on gfx1010..gfx1151
in mem[0] = 0.25, 0.75, 0.0
in v1 = 63
in v2 = 0.5
in v3 = 1.5, 1.75, 2.5
in s[16:17] = 1 << 15 | 1 << 12 | 0x92
in s[18:19] = 5 << 20
in s9 = 22 << 20 | 2 << 30
in s[10:11] = (8 << 28 | 0xfac) << 32 | 0 << 14 | 0
in s[12:13] = 0
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_sample_c_lz_o v4, v[1:3], s[8:15], s[16:19] dmask:0x1 dim:SQ_RSRC_IMG_1D
out v4 = 0.0, 0.25, 1.0

; Infinity and NaN must stay inside the image, and a texel with no weight does not count.
case odd_coordinates_and_texels on gfx1010..gfx1151
in mem[0] = 2.0, 0x7f800000, 4.0
in v1 = 0.5, 0x7f800000, 0xff800000, 0x7fc00000, 1.0
in s[16:17] = 1 << 15 | 0x92
in s[18:19] = 5 << 20
in s9 = 22 << 20 | 2 << 30
in s[10:11] = (8 << 28 | 0xfac) << 32 | 0 << 14 | 0
in s[12:13] = 0
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_sample_lz v2, v1, s[8:15], s[16:19] dmask:0x1 dim:SQ_RSRC_IMG_1D
out v2 = 2.0, 4.0, 2.0, 2.0, 0x7f800000

; OpenCL 5.7 has such samplers. The texel is 8_8_8_8_UNORM on gfx10, selected as ARGB.
case an_opaque_black_border on gfx1010..gfx1030
in mem[0] = 0xff00
in v1 = 0.5, 1.0, 9.0
in s[16:17] = 1 << 15 | 0x1b6
in s[18:19] = 1 << 62 | 5 << 20
in s9 = 56 << 20
in s[10:11] = (8 << 28 | 0x9f5) << 32
in s[12:13] = 0
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_sample_lz v[2:3], v1, s[8:15], s[16:19] dmask:0x9 dim:SQ_RSRC_IMG_1D
out v2 = 1.0, 0.5, 0.0
out v3 = 0.0, 0.5, 1.0

case volumes_blend_eight_texels on gfx1010..gfx1151
in mem[0] = 8.0, 16.0
in mem[64] = 24.0, 32.0
in mem[128] = 40.0, 48.0
in mem[192] = 56.0, 64.0
in v1 = 0.5, 0.0
in v2 = 0.5, 0.25
in v3 = 0.5, 0.75
in s[16:17] = 0
in s[18:19] = 5 << 20
in s9 = 22 << 20 | 1 << 30
in s[10:11] = (10 << 28 | 0xfac) << 32 | 1 << 14 | 0
in s[12:13] = 1
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_sample_lz v4, v[1:3], s[8:15], s[16:19] dmask:0x1 dim:SQ_RSRC_IMG_3D
out v4 = 36.0, 44.0

case an_unbound_image_is_zero on gfx1010..gfx1151
in v2 = 7
in s[8:9] = 0
in s[10:11] = 0
in s[12:13] = 0
    image_store v2, v3, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D unorm
    image_load v2, v3, s[8:15] dmask:0x8 dim:SQ_RSRC_IMG_1D
out v2 = 0

case a_tiled_image_is_refused on gfx1010..gfx1151
in s9 = 20 << 20 | 1 << 30
in s[10:11] = (9 << 28 | 9 << 20 | 0xfac) << 32 | 1 << 14 | 0
in s[12:13] = 0
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_load v3, v[1:2], s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_2D
fails the image is tiled

case a_minimum_filter_is_refused on gfx1010..gfx1151
in s[16:17] = 1 << 29
in s[18:19] = 5 << 20
in s9 = 22 << 20 | 1 << 30
in s[10:11] = (8 << 28 | 0xfac) << 32 | 0 << 14 | 0
in s[12:13] = 0
    s_lshr_b64 s[4:5], s[96:97], 8
    s_mov_b32 s8, s4
    s_or_b32 s9, s9, s5
    image_sample_lz v2, v1, s[8:15], s[16:19] dmask:0x1 dim:SQ_RSRC_IMG_1D
fails takes a minimum
