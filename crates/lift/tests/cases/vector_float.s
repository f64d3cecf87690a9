; Arithmetic on f32 and f64, with its modes and modifiers. 0x7fc00000 is a quiet NaN, and 0x7f800001 a signalling one.

case float_arithmetic
in v1 = 1.5, -2.0
in v2 = 4.0, 0.25
    v_add_f32 v3, v1, v2
    v_sub_f32 v4, v1, v2
    v_subrev_f32 v5, v1, v2
    v_mul_f32 v6, -|v1|, v2
    v_fma_f32 v7, v1, v2, -0.5
    v_cndmask_b32 v8, -v1, |v1|, EXEC
out v3 = 5.5, -1.75
out v4 = -2.5, -2.25
out v5 = 2.5, 2.25
out v6 = -6.0, -0.5
out v7 = 5.5, -1.0
out v8 = 1.5, 2.0
shape -Flush

case double_arithmetic
in v[2:3] = 1.5, -2.25
in v1 = 1030, -1074
    v_add_f64 v[4:5], v[2:3], -4.0
    v_mul_f64 v[6:7], |v[2:3]|, v[2:3]
    v_fma_f64 v[8:9], v[2:3], 2.0, -v[2:3]
    v_ldexp_f64 v[10:11], v[2:3], v1
    v_frexp_mant_f64 v[12:13], v[2:3]
    v_frexp_exp_i32_f64 v14, v[2:3]
    v_fract_f64 v[16:17], v[2:3]
    v_rndne_f64 v[18:19], v[2:3]
    v_cmp_lt_f64 VCC, 0x3ff40000, v[2:3]
    v_rsq_f64 v[20:21], 4.0
out v[4:5] = -2.5, -6.25
out v[6:7] = 2.25, -5.0625
out v[8:9] = 1.5, -2.25
out v[10:11] = inf, 0x8000000000000002
out v[12:13] = 0.75, -0.5625
out v14 = 1, 2
out v[16:17] = 0.5, 0.75
out v[18:19] = 2.0, -2.0
out vcc = 1, 0
out v[20:21] = 0.5

; (1 + 2^-12)^2 - 1 shows whether the product was rounded.
case mad_rounds_its_product_and_flushes on gfx900..gfx90a gfx1010
in v1 = 0x3f800800, 1.0
in v2 = 0x3f800800, 1
in v3 = -1.0, 0
    v_mad_f32 v4, v1, v2, v3
    v_fma_f32 v5, v1, v2, v3
    v_madmk_f32 v6, v1, 0x40000000, v3
    v_mac_f32 v3, v1, v2
out v4 = 0x3a000000, 0
out v5 = 0x3a000400, 1
out v6 = 0x3f801000, 2.0
out v3 = 0x3a000000, 0

case zero_wins_in_legacy_products on gfx1030..
in v1 = -0.0, 2.0
in v2 = inf, 3.0
    v_mul_legacy_f32 v3, v1, v2
    v_fma_legacy_f32 v4, v1, v2, 1.0
    v_mullit_f32 v5, v1, v2, v1
out v3 = 0, 6.0
out v4 = 1.0, 7.0
out v5 = 0xff7fffff, 6.0

case rounding_to_integers
in v1 = 2.5, -0.25, 3.5, -1e-10
    v_floor_f32 v2, v1
    v_ceil_f32 v3, v1
    v_trunc_f32 v4, v1
    v_rndne_f32 v5, v1
    v_fract_f32 v6, v1
out v2 = 2.0, -1.0, 3.0, -1.0
out v3 = 3.0, -0.0, 4.0, -0.0
out v4 = 2.0, -0.0, 3.0, -0.0
out v5 = 2.0, -0.0, 4.0, -0.0
out v6 = 0.5, 0.75, 0.5, 0x3f7fffff

case special_arguments_of_approximations
in v1 = -inf, -0.0, 0.0, 4.0, inf
    v_exp_f32 v2, v1
    v_log_f32 v3, v1
    v_rcp_f32 v4, v1
    v_rsq_f32 v5, v1
    v_sqrt_f32 v6, v1
    v_sin_f32 v7, v1
    v_cos_f32 v8, v1
out v2 = 0, 1.0, 1.0, 16.0, inf
out v3 = 0xffc00000, -inf, -inf, 2.0, inf
out v4 = -0.0, -inf, inf, 0.25, 0
out v5 = 0xffc00000, -inf, inf, 0.5, 0
out v6 = 0xffc00000, -0.0, 0, 2.0, inf
out v7 = 0xffc00000, -0.0, 0, 0, 0xffc00000
out v8 = 0xffc00000, 1.0, 1.0, 1.0, 0xffc00000

case extremes_in_ieee_mode on gfx900..gfx1151
in v1 = 1.0, -0.0, 0x7fc00000, 0x7f800001, 3.0
in v2 = 2.0, 0.0, 2.0, 2.0, 0.5
    v_min_f32 v3, v1, v2
    v_max_f32 v4, v1, v2
    v_med3_f32 v5, v1, v2, 4.0
    v_med3_f32 v6, v1, 0.5, 2.0
    v_max3_f32 v7, v1, v2, 1.0
    v_max_f32 v8, v1, v1
out v3 = 1.0, -0.0, 2.0, 0x7fc00001, 0.5
out v4 = 2.0, 0.0, 2.0, 0x7fc00001, 3.0
out v5 = 2.0, 0.0, 2.0, 4.0, 3.0
out v6 = 1.0, 0.5, 0.5, 2.0, 2.0
out v7 = 2.0, 1.0, 2.0, 1.0, 3.0
out v8 = 1.0, -0.0, 0x7fc00000, 0x7fc00001, 3.0

case extremes_ignore_signalling_nans on gfx900..gfx1151
set enable_ieee_mode = 0
in v1 = 0x7f800001
    v_min_f32 v2, 2.0, v1
out v2 = 2.0

case extremes_of_ieee_2019 on gfx12
in v1 = 1.0, -0.0, 0x7f800001
    v_min_num_f32 v2, 0, v1
    v_minimum_f32 v3, 0, v1
    v_maximum3_f32 v4, v1, -1.0, 0.5
    v_maxmin_num_f32 v5, v1, 0.5, 2.0
    v_minimummaximum_f32 v6, v1, 0.5, -1.0
out v2 = 0, -0.0, 0
out v3 = 0, -0.0, 0x7fc00001
out v4 = 1.0, 0.5, 0x7fc00001
out v5 = 1.0, 0.5, 0.5
out v6 = 0.5, -0.0, 0x7fc00001

case float_comparisons
in v1 = 1.0, 2.0, 3.0, 0x7fc00000, 1
in v2 = 0x102
    v_cmp_lt_f32 M[4], v1, 2.0
    v_cmp_nlt_f32 M[6], v1, 2.0
    v_cmp_lg_f32 M[8], v1, 2.0
    v_cmp_neq_f32 M[10], v1, 2.0
    v_cmp_nle_f32 M[12], v1, 2.0
    v_cmp_u_f32 M[14], v1, v1
    v_cmp_class_f32 M[16], v1, v2
    v_cmp_class_f32 M[18], -v1, 16
out M[4] = 1, 0, 0, 0, 1
out M[6] = 0, 1, 1, 1, 0
out M[8] = 1, 0, 1, 0, 1
out M[10] = 1, 0, 1, 1, 1
out M[12] = 0, 0, 1, 1, 0
out M[14] = 0, 0, 0, 1, 0
out M[16] = 1, 1, 1, 1, 0
out M[18] = 0, 0, 0, 0, 1

case clamp_makes_nan_zero
in v1 = -0.0, 0.25, 7.0, 0x7fc00000
    v_mul_f32 v2, v1, 2.0 clamp
out v2 = 0, 0.5, 1.0, 0

case clamp_keeps_nan_without_dx10 on gfx900..gfx1151
set enable_dx10_clamp = 0
in v1 = 7.0, 0x7fc00000
    v_mul_f32 v2, v1, 2.0 clamp
out v2 = 1.0, 0x7fc00000

case output_scale
set enable_ieee_mode = 0
set float_denorm_mode_32 = 0
in v1 = 0.375, -0.0, 0x00800000
    v_add_f32 v2, v1, v1 mul:4
    v_mul_f32 v3, v1, 1.0 div:2
    v_add_f32 v4, v1, v1 clamp mul:2
out v2 = 3.0, 0, 0x02000000
out v3 = 0.1875, 0, 0
out v4 = 1.0, 0, 0x01800000

case output_scale_is_ignored_with_denormals on gfx900..gfx1151
in v1 = 1.0
    v_add_f32 v2, v1, v1 mul:4
out v2 = 2.0

case denormal_results_are_flushed
set float_denorm_mode_32 = 1
in v1 = 0x80400000, 0x80800000
    v_mul_f32 v2, 2.0, v1
    v_mul_f32 v3, 0.5, v1
out v2 = 0x80800000, 0x81000000
out v3 = -0.0

case denormal_sources_are_flushed
set float_denorm_mode_32 = 2
in v1 = 0x80400000, 0x80800000
    v_mul_f32 v2, 0.5, v1
    v_cmp_eq_f32 VCC, 0, v1
    v_cmp_class_f32 M[4], v1, 16
    v_mov_b32 v3, v1
out v2 = -0.0, 0x80400000
out vcc = 1, 0
out M[4] = 1, 0
out v3 = 0x80400000, 0x80800000

case rounding_up_and_toward_zero
set float_round_mode_32 = 1
set float_round_mode_16_64 = 3
in v1 = 1.0, -1.0
in v2 = 1e-30
in v3 = 0x1000001
in v4 = -200, 200
in v[6:7] = 1.0, -1.0
in v[8:9] = 1e-30
    v_add_f32 v10, v1, v2
    v_cvt_f32_u32 v11, v3
    v_ldexp_f32 v12, v1, v4
    v_fma_f64 v[14:15], v[8:9], v[8:9], v[6:7]
    v_cvt_f32_f64 v16, v[14:15]
out v10 = 0x3f800001, 0xbf7fffff
out v11 = 0x4b800001
out v12 = 1, 0xff7fffff
out v[14:15] = 1.0, 0xbfefffffffffffff
out v16 = 1.0, 0xbf7fffff

case division_sequence
in v1 = 1.0, 3e38, 3, 1e-40, 0.0, -6.0
in v2 = 3.0, 1e-3, 2.0, 1e-40, 0.0, 0.0
    v_div_scale_f32 v3, M[4], v2, v2, v1
    v_div_scale_f32 v4, VCC, v1, v2, v1
    v_rcp_f32 v5, v3
    v_fma_f32 v6, -v3, v5, 1.0
    v_fma_f32 v5, v6, v5, v5
    v_mul_f32 v6, v4, v5
    v_fma_f32 v7, -v3, v6, v4
    v_fma_f32 v6, v7, v5, v6
    v_fma_f32 v7, -v3, v6, v4
    v_div_fmas_f32 v7, v7, v5, v6
    v_div_fixup_f32 v7, v7, v2, v1
out v7 = 0x3eaaaaab, inf, 2, 1.0, 0xffc00000, -inf
out vcc = 0, 1, 1, 0, 0, 0

case cube_faces
in v1 = 4.0, -4.0, 1.0, 1.0, 1.0, 2.0
in v2 = 2.0, 2.0, 4.0, -4.0, 2.0, 2.0
in v3 = 1.0, 1.0, 2.0, 2.0, 4.0, -2.0
    v_cubeid_f32 v4, v1, v2, v3
    v_cubesc_f32 v5, v1, v2, v3
    v_cubetc_f32 v6, v1, v2, v3
    v_cubema_f32 v7, v1, v2, v3
out v4 = 0, 1.0, 2.0, 3.0, 4.0, 5.0
out v5 = -1.0, 1.0, 1.0, 1.0, 1.0, -2.0
out v6 = -2.0, -2.0, 2.0, -2.0, -2.0, -2.0
out v7 = 8.0, -8.0, 8.0, -8.0, 8.0, -4.0

; The values are those that LLVM's constant folder gives.
case segments_of_two_over_pi
in v[2:3] = 1.0, 1.0, 1e100, 1e308
in v1 = 0, 1, 2, 2
    v_trig_preop_f64 v[4:5], v[2:3], v1
out v[4:5] = 0x3fe45f306dc9c882, 0x3c94a7f09d5f47d4, 0x27efc3bd63962534, 0x4b2ea6bfb5fb11f

case scalar_floats on gfx1151..
in s4 = 1.5
in s5 = 0x4000bc00
in s8 = 1.0
    s_mul_f32 s6, s4, 4.0
    s_fmac_f32 s8, s4, s4
    s_cvt_hi_f32_f16 s9, s5
    s_add_f16 s10, s5, 4.0
    s_cvt_i32_f32 s11, s6
    s_cvt_pk_rtz_f16_f32 s12, s4, s6
    s_floor_f32 s13, s4
    s_cmp_nlt_f32 s6, s4
out s8 = 3.25
out s9 = 2.0
out s10 = 3.0h
out s11 = 6
out s12 = 0x46003e00
out s13 = 1.0
out scc = 1

case scalar_approximations on gfx12
in s4 = 4.0
in s5 = 4.0h
    v_s_rsq_f32 s6, s4
    v_s_exp_f16 s7, s5
out s6 = 0.5
out s7 = 16.0h

case approximations_flush_denormals
in v1 = 0x00400000, 0x80400000, 0x7f000000
    v_rcp_f32 v2, v1
out v2 = inf, -inf, 0
