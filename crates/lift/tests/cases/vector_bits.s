; Vector logic, shifts, fields and moves.

case logic_of_three
in v1 = 0xf0f0
in v2 = 0xcccc
    v_and_or_b32 v3, v1, v2, 1
    v_or3_b32 v4, v1, v2, 1
    v_xad_u32 v5, v1, v2, 4
    v_add3_u32 v6, v1, v2, -1
    v_lshl_add_u32 v7, v1, 36, v2
    v_add_lshl_u32 v8, v1, v2, 1
    v_lshl_or_b32 v9, v1, 16, v2
    v_bfi_b32 v10, v1, v2, -1
    v_not_b32 v11, v1
out v3 = 0xc0c1
out v4 = 0xfcfd
out v5 = 0x3c40
out v6 = 0xf0f0 + 0xcccc - 1
out v7 = 0xf0f00 + 0xcccc
out v8 = (0xf0f0 + 0xcccc) * 2
out v9 = 0xf0f0cccc
out v10 = 0xffffcfcf
out v11 = 0xffff0f0f

case exclusive_ors on gfx1010..
in v1 = 0xf0f0
    v_xnor_b32 v2, 0xff, v1
    v_xor3_b32 v3, v1, v2, 1
out v2 = 0xffff0ff0
out v3 = 0xffffff01

; With these arguments, the result is the table.
case truth_tables on gfx950
in v1 = 0xf0f0f0f0
in v2 = 0xcccccccc
in v3 = 0xaaaaaaaa
    v_bitop3_b32 v4, v1, v2, v3 bitop3:0x96
    v_bitop3_b32 v5, v1, v2, v3 bitop3:0xca
    v_bitop3_b32 v6, v1, v2, v3 bitop3:0x01
    v_bitop3_b32 v7, v1, v2, v3 bitop3:0xf8
    v_bitop3_b32 v8, v1, v2, v3 bitop3:0x60
    v_bitop3_b16 v9, v1, v2, v3 bitop3:0x1b
    v_prng_b32 v10, v1
out v4 = 0x96969696
out v5 = 0xcacacaca
out v6 = 0x01010101
out v7 = 0xf8f8f8f8
out v8 = 0x60606060
out v9 = 0x1b1b
out v10 = 0xe1e1e1e0 ^ 197

case vector_shifts
in v1 = 0x80000010
in v[2:3] = 0x8000000100000002
    v_lshlrev_b32 v4, v100, v1
    v_lshrrev_b32 v5, v100, v1
    v_ashrrev_i32 v6, v100, v1
    v_lshlrev_b64 v[8:9], v100, v[2:3]
    v_lshrrev_b64 v[10:11], v100, v[2:3]
    v_ashrrev_i64 v[12:13], v100, v[2:3]
    v_alignbit_b32 v14, v3, v1, v100
    v_alignbyte_b32 v15, v3, v1, v100
    v_alignbit_b32 v16, v3, v1, 4
    v_alignbit_b32 v17, v3, v1, 32
out v4 = 0x80000010 << lane % 32
out v5 = 0x80000010 >> lane % 32
out v6 = -0x7ffffff0 >> lane % 32
out v[8:9] = 0x8000000100000002 << lane
out v[10:11] = 0x8000000100000002 >> lane
out v[12:13] = -0x7ffffffefffffffe >> lane
out v14 = 0x8000000180000010 >> lane % 32
out v15 = 0x8000000180000010 >> lane % 4 * 8
out v16 = 0x18000001
out v17 = 0x80000010

case vector_fields
in v1 = 0x9abcdef0
in v2 = 4, 28, 8, 32
in v3 = 8, 8, 0, 37
    v_bfe_u32 v4, v1, v2, v3
    v_bfe_i32 v5, v1, v2, v3
    v_bfm_b32 v6, v3, v2
    v_bfe_i32 v7, v1, 12, 4
out v4 = 0xef, 9, 0, 16
out v5 = -17, -7, 0, -16
out v6 = 0xff0, 0xf0000000, 0, 31
out v7 = -3

case vector_bit_counts
in v1 = 0, -1, 0x00f00000, 0xffff0000
    v_ffbh_u32 v2, v1
    v_ffbl_b32 v3, v1
    v_ffbh_i32 v4, v1
    v_bcnt_u32_b32 v5, v1, 1
    v_bfrev_b32 v6, v1
out v2 = -1, 0, 8, 0
out v3 = -1, 0, 20, 16
out v4 = -1, -1, 8, 16
out v5 = 1, 33, 5, 17
out v6 = 0, -1, 0xf00, 0xffff

case counts_of_earlier_lanes
in s4 = 0x55555555
    v_mbcnt_lo_u32_b32 v1, -1, 0
    v_mbcnt_hi_u32_b32 v2, -1, v1
    v_mbcnt_lo_u32_b32 v3, s4, 5
    v_mbcnt_hi_u32_b32 v4, s4, v3
    v_mbcnt_hi_u32_b32 v5, -1, 0
out v1 = lane < 32 ? lane : 32
out v2 = lane
out v4 = 5 + (lane + 1) / 2
out v5 = lane < 32 ? 0 : lane - 32

case byte_permutes
in v1 = 0x77669544
in v2 = 0xb3221100
in v3 = 0x00010607, 0x0b0a0908, 0x0c0dff04, 0x05040302
    v_perm_b32 v4, v1, v2, v3
    s_mov_b32 s4, 0x00010607
    v_perm_b32 v5, v1, v2, s4
    s_mov_b32 s4, 0x0c0dff04
    v_perm_b32 v6, v1, v2, s4
    s_mov_b32 s4, 0x05040302
    v_perm_b32 v7, v1, v2, s4
out v4 = 0x00116677, 0x00ffff00, 0x00ffff44, 0x9544b322
out v5 = 0x00116677
out v6 = 0x00ffff44
out v7 = 0x9544b322

case sub_dword_addressing on gfx9 gfx10
in v1 = 0x80f17f02
in v2 = 0xaaaaaaaa
in v7 = 0x4000bc00
    v_mov_b32_sdwa v2, v1 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_1
    v_mov_b32_sdwa v3, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_2
    v_or_b32_sdwa v4, v1, v1 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_0 src1_sel:WORD_1
    v_mul_i32_i24_sdwa v5, sext(v1), v1 dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:BYTE_3 src1_sel:BYTE_0
    v_cmp_lt_i32_sdwa M[4], sext(v1), v1 src0_sel:WORD_1 src1_sel:WORD_0
    v_cvt_f32_f16_sdwa v6, -v7 dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:WORD_1
    v_add_f16_sdwa v8, |v7|, v7 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:WORD_0 src1_sel:WORD_1
    v_cmp_eq_u16_sdwa M[6], v1, v5 src0_sel:BYTE_3 src1_sel:DWORD
out v2 = 0xaa7faaaa
out v3 = 0xfffff100
out v4 = 0x80f30000
out v5 = -256
out M[4] = 1
out v6 = -2.0
out v8 = 0x42000000
out M[6] = 0

case swap_registers
in v1 = 1
in v2 = 2
in M[4] = 1, 0
    s_mov_bW EXEC, M[4]
    v_swap_b32 v1, v2
    s_mov_bW EXEC, -1
out v1 = 2, 1
out v2 = 1, 2

case accumulation_registers on gfx90a..gfx950
in v1 = lane
    v_accvgpr_write_b32 a3, v1
    v_accvgpr_mov_b32 a4, a3
    v_accvgpr_read_b32 v2, a4
out v2 = lane

case relative_moves on gfx1010..
in s4 = 2
in s5 = 0x10002
in v3 = 30
in v4 = 40
in v11 = 110
    s_mov_b32 m0, s4
    v_movrels_b32 v5, v1
    v_movreld_b32 v4, 7
    v_movrelsd_b32 v5, v2
    s_mov_b32 m0, s5
    v_movrelsd_2_b32 v7, v1
    v_swaprel_b32 v10, v2
out v5 = 30
out v6 = 7
out v7 = 40
out v8 = 30
out v11 = 40
out v4 = 110

case dual_halves_read_before_either_writes on gfx11/32 gfx12/32
in v0 = 2.0
in v1 = 3.0
in v2 = 10.0
in vcc = 1, 0
    v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0
    v_dual_fmac_f32 v2, v0, v1 :: v_dual_cndmask_b32 v3, v1, v2
    v_dual_fmaak_f32 v4, v0, v1, 0x41000000 :: v_dual_lshlrev_b32 v5, 1, v100
out v0 = 3.0
out v1 = 2.0
out v2 = 16.0
out v3 = 10.0, 2.0
out v4 = 14.0
out v5 = 2 * lane
