; 16-bit operations, packed math and mixed precision.

case halves_zero_or_keep_the_rest on gfx9
in v1 = 0x12343c00
in v2 = -1
in v3 = -1
in v4 = -1
in v5 = -1
    v_add_f16 v2, v1, v1
    v_fma_f16 v3, v1, v1, v1
    v_mad_u16 v4, v1, 2, v1 op_sel:[1,0,0,1]
    v_sub_u16 v5, 0, v1
out v2 = 2.0h
out v3 = 0xffff4000
out v4 = 0x6068ffff
out v5 = 0xc400

case halves_keep_the_rest on gfx10
in v1 = 0x12343c00
in v2 = -1
in v3 = -1
    v_add_f16 v2, v1, v1
    v_sub_nc_u16 v3, 0, v1
out v2 = 0xffff4000
out v3 = 0xffffc400

case named_halves on gfx1100..
in v1 = 0x42003c00
in v2 = -1
in v5 = 0x11112222
in v6 = 0x3c004000
in vcc = 1, 0
    v_add_f16 v2.h, v1.l, v1.h
    v_cndmask_b16 v3.l, v1.l, -v1.h, VCC
    v_xor_b16 v3.h, v1.l, v1.h
    v_cvt_i32_i16 v4, v2.l
    v_swap_b16 v5.l, v5.h
    v_fmac_f16 v6.h, v1.h, v6.l
    v_mov_b16 v7.h, v1.l
    v_cmp_gt_f16 M[4], v1.h, v1.l
    v_sat_pk_u8_i16 v8.h, v2
    v_cvt_pk_norm_i16_f16 v9, v1.l, -v1.h
out v2 = 0x4400ffff
out v3 = 0x7e00c200, 0x7e003c00
out v4 = -1
out v5 = 0x22221111
out v6 = 0x47004000
out v7 = 0x3c000000
out M[4] = 1
out v8 = 0xff000000
out v9 = 0x80017fff

case short_integers on gfx9 gfx10
in v1 = 0x1234fff0, 0x7fff, 3
    v_lshlrev_b16 v2, 17, v1
    v_lshrrev_b16 v3, 4, v1
    v_ashrrev_i16 v4, 4, v1
    v_mul_lo_u16 v5, v1, v1
    v_min_i16 v6, 5, v1
    v_max_u16 v7, 5, v1
    v_mad_i16 v8, v1, 2, 1 clamp
    v_mad_i32_i16 v9, v1, v1, -1
    v_med3_i16 v10, v1, -2, 9
    v_cmp_lt_i16 VCC, 0, v1
    v_mad_u32_u16 v11, v1, 2, 0 op_sel:[1,0,0,0]
out v2 = 0xffe0, 0xfffe, 6
out v3 = 0xfff, 0x7ff, 0
out v4 = 0xffff, 0x7ff, 0
out v5 = 256, 1, 9
out v6 = 0xfff0, 5, 3
out v7 = 0xfff0, 0x7fff, 5
out v8 = 0xffe1, 0x7fff, 7
out v9 = 255, 0x7fff * 0x7fff - 1, 8
out v10 = 0xfffe, 9, 3
out vcc = 0, 1, 1
out v11 = 0x2468, 0, 0

case half_functions on gfx9 gfx10
in v1 = 4.0h, 0.25h
in v2 = 0x1fffe, 20
    v_rsq_f16 v3, v1
    v_log_f16 v4, v1
    v_ldexp_f16 v5, v1, v2
    v_frexp_exp_i16_f16 v6, v1
    v_fract_f16 v7, -v1
    v_max_f16 v8, 1.0, v1
    v_pack_b32_f16 v9, v1, -v1
    v_div_fixup_f16 v10, v1, v1, -1.0
    v_cmp_class_f16 VCC, -v1, 8
out v3 = 0.5h, 2.0h
out v4 = 2.0h, -2.0h
out v5 = 1.0h, 0x7c00
out v6 = 3, 0xffff
out v7 = 0, 0.75h
out v8 = 4.0h, 1.0h
out v9 = 0xc4004400, 0xb4003400
out v10 = -4.0h, -0.25h
out vcc = 1

case half_overflow_can_clamp
set fp16_ovfl = 1
in v1 = 0x7c007800
    v_pk_mul_f16 v2, v1, -4.0 op_sel_hi:[1,0]
out v2 = 0xfc00fbff

case packed_halves
in v1 = 0x40003c00
in v2 = 0x44004200
    v_pk_add_f16 v3, v1, v2
    v_pk_mul_f16 v4, v1, v2 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[1,0]
    v_pk_fma_f16 v5, v1, 0.5, v2 op_sel_hi:[1,0,1] neg_lo:[0,0,1]
    v_pk_max_f16 v6, v1, v2 neg_lo:[0,1]
    v_pk_mul_f16 v7, v1, v1 neg_lo:[0,1] clamp
out v3 = 0x46004400
out v4 = 0xc2004600
out v5 = 0x4500c100
out v6 = 0x44003c00
out v7 = 0x3c000000

case packed_accumulation on gfx908..
in v1 = 0x40003c00
in v2 = 0x44004200
    v_pk_fmac_f16 v2, v1, v1
out v2 = 0x48004400

case packed_integers
in v1 = 0x8001fffe
in v2 = 0x00020003
    v_pk_add_u16 v3, v1, v2
    v_pk_add_u16 v4, v1, v2 clamp
    v_pk_sub_i16 v5, v1, v2 clamp
    v_pk_ashrrev_i16 v6, v2, v1
    v_pk_lshrrev_b16 v7, v2, v1
    v_pk_lshlrev_b16 v8, 1, v1 op_sel_hi:[0,1]
    v_pk_mad_u16 v9, v1, v2, v2
    v_pk_min_i16 v10, v1, v2 op_sel:[1,0] op_sel_hi:[0,1]
    v_pk_add_u16 v11, v2, -3
    v_pk_sub_u16 v12, v2, v1 clamp
out v3 = 0x80030001
out v4 = 0x8003ffff
out v5 = 0x8000fffb
out v6 = 0xe000ffff
out v7 = 0x20001fff
out v8 = 0x0002fffc
out v9 = 0x0004fffd
out v10 = 0xfffe8001
out v11 = 0x00010000
out v12 = 0

case packed_singles on gfx90a..gfx950
in v2 = 1.0
in v3 = 2.0
in s4 = 3.0
in s5 = 5.0
    v_pk_add_f32 v[4:5], v[2:3], s[4:5] neg_hi:[0,1]
    v_pk_mul_f32 v[6:7], v[2:3], 4.0 op_sel_hi:[1,0]
    v_pk_mov_b32 v[8:9], v[2:3], s[4:5] op_sel:[1,0]
    v_pk_fma_f32 v[2:3], v[2:3], s[4:5], v[2:3] op_sel:[1,0,0] op_sel_hi:[0,1,0]
out v4 = 4.0
out v5 = -3.0
out v6 = 4.0
out v7 = 8.0
out v8 = 2.0
out v9 = 3.0
out v2 = 7.0
out v3 = 6.0

case mixed_precision on gfx906..
in v1 = 0xc0004200
in v2 = 0.5
in v4 = -1
in v5 = -1
    v_fma_mix_f32 v3, v1, v1, v2 op_sel:[1,0,0] op_sel_hi:[1,1,0]
    v_fma_mixlo_f16 v4, |v1|, v2, -v2 op_sel:[1,0,0] op_sel_hi:[1,0,0]
    v_fma_mixhi_f16 v5, v1, v2, v2 op_sel_hi:[1,0,0] clamp
out v3 = -5.5
out v4 = 0xffff3800
out v5 = 0x3c00ffff

case mixed_precision_without_fusing on gfx900
in v1 = 0xc0004200
in v2 = 0.5
    v_mad_mix_f32 v3, v1, v1, v2 op_sel:[1,0,0] op_sel_hi:[1,1,0]
out v3 = -5.5

case dot_product_of_halves on gfx906..gfx950 gfx1030..
in v1 = 0xc0004200
in v2 = 0x44003800
    v_dot2_f32_f16 v3, v1, v2, 1.0
    v_dot2_f32_f16 v4, v1, v2, 0 neg_hi:[1,0,0]
out v3 = -5.5
out v4 = 9.5

case narrow_dot_products on gfx1100..
in v1 = 0xc0004200
in v2 = 0xc0004040
    v_dot2_f16_f16 v3.h, v1, v1, v1.l
    v_dot2_bf16_bf16 v4.l, v2, v2, v2.h
    v_dot2_f32_bf16 v5, v2, v2, 1.0
    v_dot2_f32_bf16 v6, v2, 2.0, 0
out v3 = 0x4c000000
out v4 = 0x4130
out v5 = 14.0
out v6 = 2.0
