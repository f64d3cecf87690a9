; Vector integer arithmetic and comparisons.

case sums_with_carries on gfx9
in v1 = 0xffffffff, 5, 0, 7
in v2 = 1, 5, 1, 0xffffffff
    v_add_co_u32 v3, vcc, v1, v2
    v_addc_co_u32 v4, M[4], v1, v1, vcc
    v_sub_co_u32 v5, vcc, v1, v2
    v_subb_co_u32 v6, M[6], v2, v2, vcc
    v_subbrev_co_u32 v7, M[8], v1, v2, vcc
    v_subrev_co_u32 v8, M[10], v1, v2
out v3 = 0, 10, 1, 6
out v4 = -1, 10, 0, 15
out M[4] = 1, 0, 0, 0
out v5 = -2, 0, -1, 8
out v6 = 0, 0, -1, -1
out M[6] = 0, 0, 1, 1
out v7 = 2, 0, 0, -9
out M[8] = 1, 0, 0, 0
out v8 = 2, 0, 1, -8

case sums_with_carries_on_rdna on gfx1010..
in v1 = 0xffffffff, 5, 0, 7
in v2 = 1, 5, 1, 0xffffffff
    v_add_co_u32 v3, VCC, v1, v2
    v_add_co_ci_u32 v4, M[4], v1, v1, VCC
    v_sub_co_u32 v5, VCC, v1, v2
    v_sub_co_ci_u32 v6, null, v2, v2, VCC
out v4 = -1, 10, 0, 15
out M[4] = 1, 0, 0, 0
out v6 = 0, 0, -1, -1

case inactive_lanes_carry_and_compare_as_zero
in M[4] = 1, 0
in v1 = -1
in v2 = 9
    s_mov_bW EXEC, M[4]
    v_add_co_u32 v2, M[6], v1, v1
    v_cmp_eq_u32 M[8], v1, v1
    s_mov_bW EXEC, -1
out v2 = -2, 9
out M[6] = 1, 0
out M[8] = 1, 0

case saturating_sums on gfx1010..
in v1 = 0xfffffff0, 5, 0x7fffffff, 0x80000000, 0
in v2 = 0x20, 6, 1, 1, 0x80000000
    v_add_nc_u32 v3, v1, v2 clamp
    v_sub_nc_u32 v4, v1, v2 clamp
    v_add_nc_i32 v5, v1, v2 clamp
    v_sub_nc_i32 v6, v1, v2 clamp
    v_add_co_u32 v7, VCC, v1, v2 clamp
    v_subrev_nc_u32 v8, v1, v2 clamp
out v3 = -1, 11, 0x80000000, 0x80000001, 0x80000000
out v4 = 0xffffffd0, 0, 0x7ffffffe, 0x7fffffff, 0
out v5 = 16, 11, 0x7fffffff, 0x80000001, 0x80000000
out v6 = -48, -1, 0x7ffffffe, 0x80000000, 0x7fffffff
out v7 = -1, 11, 0x80000000, 0x80000001, 0x80000000
out v8 = 0, 1, 0, 0, 0x80000000

case products
in v1 = 0x12ffffff, 0x800000, 3
in v2 = 0xff000002, 0x800000, -5
    v_mul_u32_u24 v3, v1, v2
    v_mul_i32_i24 v4, v1, v2
    v_mul_hi_u32_u24 v5, v1, v2
    v_mul_hi_i32_i24 v6, v1, v2
    v_mul_lo_u32 v7, v1, v2
    v_mul_hi_u32 v8, v1, v2
    v_mul_hi_i32 v9, v1, v2
    v_mad_i32_i24 v10, v1, v2, 7
    v_mad_u32_u24 v11, v1, v2, 7 clamp
    v_mad_i32_i24 v12, v1, v2, 7 clamp
out v3 = 0x1fffffe, 0, 3 * 0xfffffb
out v4 = -2, 0, -15
out v5 = 0, 0x4000, 0
out v6 = -1, 0x4000, -1
out v7 = 0x12ffffff * 0xff000002, 0, -15
out v8 = 0x12ffffff * 0xff000002 >> 32, 0x4000, 2
out v9 = 0x12ffffff * -0xfffffe >> 32, 0x4000, -1
out v10 = 5, 7, -8
out v11 = 0x2000005, -1, 3 * 0xfffffb + 7
out v12 = 5, 0x7fffffff, -8

case wide_multiply_add
in v1 = -1, -1, 2
in v[2:3] = 1, -1, 0x7fffffffffffffff
    v_mad_u64_u32 v[4:5], M[4], v1, v1, v[2:3]
    v_mad_i64_i32 v[6:7], M[6], v1, 3, v[2:3]
    v_mad_u64_u32 v[8:9], M[8], v1, v1, v[2:3] clamp
    v_mad_i64_i32 v[10:11], M[8], v1, 3, v[2:3] clamp
out v[4:5] = 0xfffffffe00000002, 0xfffffffe00000000, 0x8000000000000003
out M[4] = 0, 1, 0
out v[6:7] = -2, -4, 0x8000000000000005
out M[6] = 1, 1, 0
out v[8:9] = 0xfffffffe00000002, -1, 0x8000000000000003
out v[10:11] = -2, -4, 0x7fffffffffffffff

case integer_extremes
in v1 = -1, 5, 9
in v2 = 3, 1, 2
in v3 = 7, 3, 1
    v_min_i32 v4, v1, v2
    v_max_u32 v5, v1, v2
    v_min3_u32 v6, v1, v2, v3
    v_max3_i32 v7, v1, v2, v3
    v_med3_i32 v8, v1, v2, v3
    v_med3_u32 v9, v1, v2, v3
out v4 = -1, 1, 2
out v5 = -1, 5, 9
out v6 = 3, 1, 1
out v7 = 7, 5, 9
out v8 = 3, 3, 2
out v9 = 7, 3, 2

case min_then_max on gfx1100..
in v1 = -1, 5
    v_minmax_i32 v2, v1, 3, 0
    v_maxmin_u32 v3, v1, 6, 9
out v2 = 0, 3
out v3 = 9, 6

case integer_comparisons
in v1 = -1, 2, 3
in v[2:3] = -1, 0x100000000, 2
    v_cmp_lt_i32 M[4], v1, 2
    v_cmp_le_u32 M[6], v1, 2
    v_cmp_gt_i32 M[8], v1, 2
    v_cmp_ge_u32 M[10], v1, 3
    v_cmp_ne_u32 VCC, 2, v1
    v_cmp_gt_i64 M[12], v[2:3], 2
    v_cmp_eq_u64 M[14], v[2:3], -1
    v_cndmask_b32 v4, 5, v1, VCC
out M[4] = 1, 0, 0
out M[6] = 0, 1, 0
out M[8] = 0, 0, 1
out M[10] = 1, 0, 1
out M[12] = 0, 1, 0
out M[14] = 1, 0, 0
out v4 = -1, 5, 3

case compare_into_exec_and_a_mask on gfx9
    v_cmpx_gt_u32 M[4], 3, v100
    v_mov_b32 v1, 1
    s_mov_bW EXEC, -1
out v1 = lane < 3
out M[4] = lane < 3

case compare_into_exec_alone on gfx1010..
in vcc = 0, 1
    v_cmpx_gt_u32 3, v100
    v_mov_b32 v1, 1
    s_mov_bW EXEC, -1
out v1 = lane < 3
out vcc = 0, 1

case sums_of_differences
in v1 = 0x01ff1005
in v2 = 0x04001001
    v_sad_u8 v3, v1, v2, 10
    v_sad_hi_u8 v4, v1, v2, 10
    v_msad_u8 v5, v1, v2, 10
    v_sad_u16 v6, v1, v2, 10
    v_sad_u32 v7, -5, 0, 0
    v_sad_u32 v8, v1, v2, -1 clamp
    v_lerp_u8 v9, v1, v2, -1
    v_lerp_u8 v10, v1, v2, 0
out v3 = 3 + 255 + 4 + 10
out v4 = (262 << 16) + 10
out v5 = 17
out v6 = 0x400 - 0x1ff + 4 + 10
out v7 = -5
out v8 = -1
out v9 = 0x03801003
out v10 = 0x027f1003

case sliding_differences
in v[2:3] = 0x0807060504030201
in v1 = 0x00010101
in v[4:5] = 0x0040003000200010
in v[6:7] = 0
    v_qsad_pk_u16_u8 v[8:9], v[2:3], v1, v[4:5]
    v_mqsad_pk_u16_u8 v[10:11], v[2:3], v1, v[4:5]
    v_mqsad_u32_u8 v[12:15], v[2:3], v1, v[4:7]
out v[8:9] = 0x0053003f002b0017
out v[10:11] = 0x004c003900260013
out v[12:13] = 0x0040003600200013
out v[14:15] = 0x0000000c00000009

case integer_dot_products on gfx906..gfx950 gfx1030
in v1 = 0xff02fe01
in v2 = 0x03fffe04
in v7 = 100
    v_dot4_i32_i8 v3, v1, v2, 10
    v_dot4_u32_u8 v4, v1, v2, 10
    v_dot2_i32_i16 v5, v1, v2, 10
    v_dot2_u32_u16 v6, v1, v1, 10 clamp
    v_dot8_i32_i4 v7, v1, v2, v7
    v_dot8_u32_u4 v8, v1, v2, 0
out v3 = 4 + 4 - 2 - 3 + 10
out v4 = 4 + 254 * 254 + 2 * 255 + 255 * 3 + 10
out v5 = -511 * -508 - 254 * 1023 + 10
out v6 = -1
out v7 = 100 + 4 + 4 + 1 - 2 - 3
out v8 = 4 + 196 + 225 + 30 + 45

case accumulating_dot_product on gfx908..gfx950 gfx1030
in v1 = 0xff02fe01
in v3 = 100
    v_dot4c_i32_i8 v3, v1, v1
out v3 = 110

case dot_products_of_mixed_sign on gfx1100..
in v1 = 0xff02fe01
in v2 = 0x03fffe04
    v_dot4_i32_iu8 v3, v1, v2, 0 neg_lo:[1,0,0]
    v_dot8_i32_iu4 v4, v1, v2, 0 neg_lo:[1,1,0]
out v3 = 4 - 2 * 254 + 2 * 255 - 3
out v4 = 4

case shifted_wide_sum on gfx942 gfx950
in v[2:3] = 0x80000001
    v_lshl_add_u64 v[4:5], v[2:3], 2, v[2:3]
    v_mov_b64 v[6:7], v[4:5]
    v_mov_b64 v[8:9], -2
out v[6:7] = 5 * 0x80000001
out v[8:9] = -2

case shift_and_pack_bytes on gfx950
in v1 = 1000, -1000, 20
in v2 = 0xaaaabbbb
in v3 = 0xaaaabbbb
    v_ashr_pk_i8_i32 v2, v1, -8, 2
    v_ashr_pk_u8_i32 v3, v1, -8, 1 op_sel:[0,0,0,1]
out v2 = 0xaaaafe7f, 0xaaaafe80, 0xaaaafe05
out v3 = 0x00ffbbbb, 0x0000bbbb, 0x000abbbb
