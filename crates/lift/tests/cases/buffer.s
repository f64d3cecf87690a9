; Buffer descriptors. 0x31027000 is a raw buffer with a format in every generation.

case raw_buffer_checks_each_dword
in mem[0] = 1, 2, 3, 4, 5, 6, 7, 8
in s6 = 24
in v1 = 0, 16, 24, -4
    s_mov_b64 s[4:5], s[96:97]
    s_mov_b32 s7, 0x31027000
    s_mov_b32 s8, 0
    buffer_load_dwordx4 v[2:5], v1, s[4:7], s8 offen
out v2 = 1, 5, 0, 0
out v3 = 2, 6, 0, 0
out v4 = 3, 0, 0, 0
out v5 = 4, 0, 0, 0

case stores_and_atomics_out_of_range_are_dropped
in s6 = 20
in s8 = 4
in v1 = lane * 8
in v[2:3] = 0x200000001
    s_mov_b64 s[4:5], s[96:97]
    s_mov_b32 s7, 0x31027000
    buffer_store_dwordx2 v[2:3], v1, s[4:7], s8 offen offset:4
    buffer_atomic_add v2, v1, s[4:7], s8 offen
out mem[0] = 0, 1, 1, 3, 1, 0, 0

case descriptor_from_memory
in mem[0] = 1, 2, 3, 4
in s6 = 12
in s7 = 0x31027000
in s8 = 0
in v1 = lane % 4 * 4
    s_mov_b64 s[4:5], s[96:97]
    buffer_load_dword v2, v1, s[4:7], s8 offen
    s_and_b32 s7, s7, 0xfff00fff
    buffer_load_dword v3, v1, s[4:7], s8 offen
out v2 = 1, 2, 3, 0
out v3 = 0

case structured_buffer
in mem[0] = 1, 2, 3, 4, 5, 6, 7, 8
in v1 = 0, 1, 2, 3
    s_mov_b32 s4, s96
    s_or_b32 s5, s97, 8 << 16
    s_mov_b32 s6, 3
    s_mov_b32 s7, 0x01027000
    buffer_load_dword v2, v1, s[4:7], s8 idxen offset:4
out v2 = 2, 4, 6, 0

; Records of 8 bytes, with the dwords of eight records interleaved.
case swizzled_buffer on gfx900..gfx1030
in v[2:3] = lane + 100 << 32 | lane
    s_mov_b32 s4, s96
    s_or_b32 s5, s97, 0x80080000
    s_mov_b32 s6, 64
    s_mov_b32 s7, 0x01027000
    buffer_store_dwordx2 v[2:3], v100, s[4:7], s8 idxen
out mem[6] = 6, 7, 100, 101, 102, 103, 104, 105, 106, 107, 8

case scalar_buffer_loads
in mem[0] = 1, 2, 3, 4, 5
in s6 = 16
    s_mov_b64 s[4:5], s[96:97]
    s_buffer_load_dwordx4 s[8:11], s[4:7], 8
out s[8:9] = 4 << 32 | 3
out s[10:11] = 0

case buffer_load_into_lds on gfx900..gfx1030
in mem[0] = 7, 8
in v1 = lane * 4
    s_mov_b64 s[4:5], s[96:97]
    s_mov_b32 s6, 8
    s_mov_b32 s7, 0x31027000
    s_mov_b32 m0, 512
    ds_write_b32 v1, v1 offset:512
    buffer_load_dword v1, s[4:7], s8 offen lds
    ds_read_b32 v2, v1 offset:512
out v2 = lane < 2 ? lane + 7 : 0

case typed_access on gfx1010..
in mem[0] = 0xff003380, 0x3c00c000
in v[10:11] = 0xbf0000003f000000
    s_mov_b64 s[4:5], s[96:97]
    s_mov_b32 s6, 64
    s_mov_b32 s7, 0x31027000
    tbuffer_load_format_xyzw v[2:5], off, s[4:7], s8 format:[BUF_FMT_8_8_8_8_UNORM]
    tbuffer_load_format_xy v[6:7], off, s[4:7], s8 format:[BUF_FMT_16_16_FLOAT] offset:4
    tbuffer_load_format_x v8, off, s[4:7], s8 format:[BUF_FMT_8_SNORM]
    tbuffer_load_format_xy v[12:13], off, s[4:7], s8 format:[BUF_FMT_2_10_10_10_SINT]
    tbuffer_store_format_xy v[10:11], off, s[4:7], s8 format:[BUF_FMT_16_16_UNORM] offset:8
out v3 = 0.2
out v5 = 1.0
out v6 = -2.0
out v7 = 1.0
out v8 = -1.0
out v12 = -128
out v13 = 12
out mem[2] = 0x8000

; 8_8 unsigned integers, selected as (green, one, red, zero).
case format_from_the_descriptor on gfx900..gfx90a
in mem[0] = 0x3412
in s7 = 3 << 15 | 4 << 12 | 4 << 6 | 1 << 3 | 5
    s_mov_b64 s[4:5], s[96:97]
    s_mov_b32 s6, 64
    buffer_load_format_xyzw v[2:5], off, s[4:7], 0
    buffer_load_format_d16_xy v6, off, s[4:7], 0
out v[2:3] = 1 << 32 | 0x34
out v[4:5] = 0x12
out v6 = 0x10034

case stores_saturate_to_their_format on gfx1010..
in v[2:3] = -300 << 32 | 300
in v[4:5] = 0xc00000003f800000
    s_mov_b64 s[4:5], s[96:97]
    s_mov_b32 s6, 64
    s_mov_b32 s7, 0x31027000
    tbuffer_store_format_xy v[2:3], off, s[4:7], s8 format:[BUF_FMT_8_8_SINT]
    tbuffer_store_format_xy v[2:3], off, s[4:7], s8 format:[BUF_FMT_8_8_UINT] offset:2
    tbuffer_store_format_xy v[4:5], off, s[4:7], s8 format:[BUF_FMT_16_16_SNORM] offset:4
    tbuffer_store_format_xyz v[4:6], off, s[4:7], s8 format:[BUF_FMT_10_11_11_FLOAT] offset:8
    tbuffer_store_format_xyz v[2:4], off, s[4:7], s8 format:[BUF_FMT_32_32_32_SINT] offset:12
out mem[0] = 0xffff807f, 0x80017fff, 0x3c0, 300, -300, 1.0, 0
