; Scalar arithmetic and bit manipulation.

case add_carries_into_addc
in s[4:5] = 0x1ffffffff
in s[6:7] = 0xfffffffe00000002
    s_add_u32 s8, s4, s6
    s_addc_u32 s9, s5, s7
out s[8:9] = 1
out scc = 1

case sub_borrows_from_subb
in s[4:5] = 0x500000000
in s[6:7] = 0x100000001
    s_sub_u32 s8, s4, s6
    s_subb_u32 s9, s5, s7
out s[8:9] = 0x3ffffffff
out scc = 0

case signed_overflow
in s4 = 0x7fffffff
in s5 = 0x80000000
in s6 = -1
    s_add_i32 s10, s4, 1
    s_cselect_b32 s11, 1, 0
    s_add_i32 s12, s6, s6
    s_cselect_b32 s13, 1, 0
    s_sub_i32 s14, s5, 1
    s_cselect_b32 s15, 1, 0
    s_sub_i32 s16, 0, s5
    s_cselect_b32 s17, 1, 0
    s_sub_i32 s18, s6, s5
    s_cselect_b32 s19, 1, 0
out s[10:11] = 0x180000000
out s[12:13] = 0x0fffffffe
out s[14:15] = 0x17fffffff
out s[16:17] = 0x180000000
out s[18:19] = 0x07fffffff

case sixteen_bit_immediates
in s4 = 10
in s5 = 10
    s_addk_i32 s4, 0xfffd
    s_mulk_i32 s5, 0xfffe
    s_movk_i32 s6, 0x8000
out s4 = 7
out s5 = -20
out s6 = -32768

case min_max_and_products
in s4 = -3
in s5 = 7
    s_min_i32 s6, s4, s5
    s_max_u32 s7, s4, s5
    s_mul_hi_i32 s8, s4, s5
    s_mul_hi_u32 s9, s4, s5
    s_absdiff_i32 s10, s4, s5
    s_abs_i32 s11, s4
    s_min_u32 s12, s4, s5
out s6 = -3
out s7 = -3
out s8 = -1
out s9 = 6
out s10 = 10
out s11 = 3
out s12 = 7
out scc = 0

case shifted_add_reports_lost_bits
in s4 = 0x40000001
    s_lshl2_add_u32 s5, s4, 3
out s5 = 7
out scc = 1

case shifts_take_the_amount_modulo_the_width
in s[4:5] = 0x8000000000000010
in s6 = 68
    s_lshr_b64 s[8:9], s[4:5], s6
    s_ashr_i64 s[10:11], s[4:5], s6
    s_lshl_b32 s12, s4, s6
out s[8:9] = 0x0800000000000001
out s[10:11] = 0xf800000000000001
out s12 = 0x100

case bit_fields
in s[4:5] = 0x00000000f2345a78
in s6 = 4 << 16 | 8
in s7 = 8 << 16 | 28
    s_bfe_u32 s10, s4, s6
    s_bfe_i32 s11, s4, s6
    s_bfe_i32 s12, s4, s7
    s_bfe_u32 s13, s4, 5
    s_bfe_i64 s[14:15], s[4:5], 0x200000
    s_bfm_b64 s[16:17], 36, 4
out s10 = 0xa
out s11 = -6
out s12 = -1
out s13 = 0
out s[14:15] = 0xfffffffff2345a78
out s[16:17] = 0xfffffffff0

case counting_bits
in s[4:5] = 0x0000f00000000000
in s6 = 0xffff0fff
    s_ff1_i32_b64 s10, s[4:5]
    s_ff1_i32_b32 s11, s4
    s_flbit_i32_b64 s12, s[4:5]
    s_flbit_i32 s13, s6
    s_bcnt0_i32_b64 s14, s[4:5]
    s_bcnt1_i32_b32 s15, s6
    s_brev_b32 s16, s6
out s10 = 44
out s11 = -1
out s12 = 16
out s13 = 16
out s14 = 60
out s15 = 28
out s16 = 0xfff0ffff

case spreading_and_packing_bits
in s[4:5] = 0x8000000010200081
    s_wqm_b64 s[10:11], s[4:5]
    s_quadmask_b64 s[12:13], s[4:5]
    s_bitreplicate_b64_b32 s[14:15], s4
    s_pack_lh_b32_b16 s16, s4, s5
    s_sext_i32_i8 s17, s4
    s_bitset1_b64 s[4:5], 33
    s_bitset0_b32 s4, 0
    s_bitcmp1_b64 s[4:5], 63
out s[10:11] = 0xf0000000f0f000ff
out s[12:13] = 0x80a3
out s[14:15] = 0x03000c000000c003
out s16 = 0x80000081
out s17 = -127
out s[4:5] = 0x8000000210200080
out scc = 1

case logic_on_numbers
in s4 = 0xff00
in s5 = 0x0ff0
    s_andn2_b32 s6, s4, s5
    s_orn2_b32 s7, s4, s5
    s_nand_b32 s8, s4, s5
    s_nor_b32 s9, s4, s5
    s_xnor_b32 s10, s4, s5
    s_not_b32 s11, s4
    s_and_b32 s12, s4, 15
out s6 = 0xf000
out s7 = ~0x00f0
out s8 = ~0x0f00
out s9 = ~0xfff0
out s10 = ~0xf0f0
out s11 = ~0xff00
out scc = 0

case comparisons_and_conditional_moves
in s4 = -1
    s_cmp_gt_u32 s4, 1
    s_cmov_b32 s5, 5
    s_cmp_ge_i32 s4, 1
    s_cmov_b32 s6, 6
out s5 = 5
out s6 = 0

case wide_arithmetic on gfx12
in s[4:5] = 0x1ffffffff
    s_add_nc_u64 s[6:7], s[4:5], 1
    s_sub_nc_u64 s[8:9], 0, s[4:5]
    s_mul_u64 s[10:11], s[4:5], s[4:5]
out s[6:7] = 0x200000000
out s[8:9] = -0x1ffffffff
out s[10:11] = 0xfffffffc00000001

case relative_moves
in s4 = 2
in s12 = 77
    s_mov_b32 m0, s4
    s_movrels_b32 s5, s10
    s_movreld_b32 s20, s5
out s5 = 77
out s[20:21] = 0
out s22 = 77

case indexed_vector_registers on gfx9
in s4 = 2
in v12 = lane
    s_set_gpr_idx_on s4, gpr_idx(SRC0)
    v_mov_b32 v5, v10
    s_set_gpr_idx_mode gpr_idx(DST)
    v_add_u32 v20, 1, v5
    s_set_gpr_idx_off
    v_mov_b32 v6, 9
out v5 = lane
out v20 = 0
out v22 = lane + 1
out v6 = 9

case apertures_in_a_hardware_register on gfx900..gfx1030
    s_getreg_b32 s4, hwreg(HW_REG_SH_MEM_BASES, 16, 16)
    s_lshl_b32 s4, s4, 16
    s_mov_b64 s[6:7], src_shared_base
    s_cmp_eq_u32 s4, s7
out scc = 1
