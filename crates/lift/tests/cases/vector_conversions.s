; Conversions.

case floats_to_integers
in v1 = -1.5, 2.5, 3e9, -3e9, 0x7fc00000
    v_cvt_i32_f32 v2, v1
    v_cvt_u32_f32 v3, v1
    v_cvt_flr_i32_f32 v4, v1
    v_cvt_rpi_i32_f32 v5, v1
    v_cvt_f64_f32 v[6:7], v1
    v_cvt_i32_f64 v8, v[6:7]
    v_cvt_u32_f64 v9, -v[6:7]
    v_cvt_pk_u8_f32 v10, v1, 5, -1
out v2 = -1, 2, 0x7fffffff, 0x80000000, 0
out v3 = 0, 2, 3000000000, 0, 0
out v4 = -2, 2, 0x7fffffff, 0x80000000, 0
out v5 = -1, 3, 0x7fffffff, 0x80000000, 0
out v8 = -1, 2, 0x7fffffff, 0x80000000, 0
out v9 = 1, 0, 0, 3000000000, 0
out v10 = 0xffff00ff, 0xffff02ff, -1, 0xffff00ff, 0xffff00ff

case integers_to_floats
in v1 = -2, 0x01020307
    v_cvt_f32_i32 v2, v1
    v_cvt_f32_u32 v3, v1
    v_cvt_f64_u32 v[4:5], v1
    v_cvt_f32_ubyte2 v6, v1
    v_cvt_off_f32_i4 v7, v1
    v_cvt_pk_i16_i32 v8, v1, 5
    v_cvt_pk_u16_u32 v9, 5, v1
out v2 = -2.0, 16909064.0
out v3 = 4294967296.0, 16909064.0
out v[4:5] = 4294967294.0, 16909063.0
out v6 = 255.0, 2.0
out v7 = -0.125, 0.4375
out v8 = 0x5fffe, 0x57fff
out v9 = 0xffff0005

case pairs_of_halves
in v1 = 0x3f803fff, -1e9, -inf, 0x33ffffff, 0.5
    v_cvt_pkrtz_f16_f32 v2, v1, 2.0
    v_cvt_pknorm_i16_f32 v3, v1, -1.0
    v_cvt_pknorm_u16_f32 v4, 0, v1
out v2 = 0x40003c01, 0x4000fbff, 0x4000fc00, 0x40000001, 0x40003800
out v3 = 0x80017fff, 0x80018001, 0x80018001, 0x80010000, 0x80014000
out v4 = 0xffff0000, 0, 0, 0, 0x80000000

case to_and_from_halves on gfx9 gfx10
in v1 = -2.5, 65520.0, 40000.0
in v5 = 0x1ffff, 2049, 7
    v_cvt_f16_f32 v2, v1
    v_cvt_i16_f16 v3, v2
    v_cvt_u16_f16 v4, v2
    v_cvt_f16_i16 v6, v5
    v_cvt_f16_u16 v7, v5
out v2 = -2.5h, 0x7c00, 40000.0h
out v3 = 0xfffe, 0x7fff, 0x7fff
out v4 = 0, 0xffff, 40000
out v6 = -1.0h, 2048.0h, 7.0h
out v7 = 0x7c00, 2048.0h, 7.0h

case bfloats on gfx950
in v1 = 0x3f808000, 0x3f818000, 0x7f7fffff, 0xff800001
in v4 = -1
in v5 = 0x7fff0000, 0x80000000, 0, 0
    v_cvt_pk_bf16_f32 v2, v1, 2.0
    v_cvt_f32_bf16 v3, v2
    v_cvt_sr_bf16_f32 v4, v1, v5 op_sel:[0,0,1]
    v_cvt_pk_f16_f32 v6, 1.0, v1
    v_cvt_sr_f16_f32 v7, v1, v5
out v2 = 0x40003f80, 0x40003f82, 0x40007f80, 0x4000ffc0
out v3 = 1.0, 0x3f820000, inf, 0xffc00000
out v4 = 0x3f80ffff, 0x3f82ffff, 0x7f7fffff, 0xffc0ffff
out v6 = 0x3c043c00, 0x3c0c3c00, 0x7c003c00, 0xfe003c00
out v7 = 0x3c04, 0x3c0c, 0x7c00, 0xfe00

case to_ocp_bytes on gfx950
in v1 = 1.0, -448.0, 480.0, 0.001953125, -0.0, 1.0625, 1.1875, inf
in v3 = -1
    v_cvt_pk_fp8_f32 v2, v1, v1
    v_cvt_pk_bf8_f32 v3, v1, v100 op_sel:[0,0,1]
out v2 = 0x3838, 0xfefe, 0x7f7f, 0x0101, 0x8080, 0x3838, 0x3a3a, 0x7f7f
out v3 = 0x3cffff, 0xdfffff, 0x60ffff, 0x18ffff, 0x80ffff, 0x3cffff, 0x3dffff, 0x7cffff

case to_fnuz_bytes on gfx942
in v1 = 1.0, -240.0, 248.0, 0.0009765625, -0.0, 57344.0
    v_cvt_pk_fp8_f32 v2, v1, v100
    v_cvt_pk_bf8_f32 v3, v1, v100
out v2 = 0x40, 0xff, 0x80, 1, 0, 0x80
out v3 = 0x40, 0xe0, 0x60, 0x18, 0, 0x7f

case bytes_can_saturate on gfx950
set fp16_ovfl = 1
in v1 = -1e9
    v_cvt_pk_fp8_f32 v2, v1, v100
    v_cvt_pk_bf8_f32 v3, v1, v100
out v2 = 0xfe
out v3 = 0xfb

case from_fnuz_bytes on gfx942
in v1 = 0x7f8001c0
    v_cvt_f32_fp8 v2, v1
    v_cvt_f32_fp8_sdwa v3, v1 src0_sel:BYTE_1
    v_cvt_pk_f32_bf8_sdwa v[4:5], v1 src0_sel:WORD_1
    v_cmp_u_f32 VCC, v4, v4
out v2 = -1.0
out v3 = 0.0009765625
out vcc = 1
out v5 = 57344.0

case ocp_bytes_on_rdna on gfx12
in v1 = 0xfc7e01b8
in v6 = 1.0625
in v7 = 0x7fffffff, 0x80000000
in v8 = -1
    v_cvt_f32_fp8 v2, v1 byte_sel:1
    v_cvt_f32_fp8 v3, v1 byte_sel:2
    v_cvt_pk_f32_bf8 v[4:5], v1.h
    v_cvt_sr_fp8_f32 v8, v6, v7 byte_sel:1
    v_cvt_pk_fp8_f32 v9.h, v3, v2
    v_lshrrev_b32 v12, 16, v9
    v_dot4_f32_fp8_bf8 v10, v12, 0x3c40, 1.0
out v2 = 0.001953125
out v3 = 448.0
out v5 = -inf
out v8 = 0xffff38ff, 0xffff39ff
out v9 = 0x017e0000
out v10 = 897.001953125

case scaled_conversions on gfx950
in v1 = 6.0
in v2 = -100.0
in v3 = 4.5
in v5 = -1
    v_cvt_scalef32_pk_fp8_f32 v4, v1, v2, v3
    v_cvt_scalef32_pk_fp4_f32 v5, v1, v2, v3 op_sel:[0,0,1,0]
    v_cvt_scalef32_pk_f32_fp4 v[6:7], v5, 0.5 op_sel:[1,0,0]
    v_cvt_scalef32_pk_f16_fp8 v8, v4, v3
    v_cvt_scalef32_f32_fp8 v9, v4, 1.0 op_sel:[1,0,0]
    v_cvt_scalef32_pk_bf8_f16 v10, v8, 2.0 op_sel:[0,0,1]
    v_cvt_scalef32_pk_bf16_fp8 v11, v4, v3
    v_cvt_scalef32_f16_fp8 v12, v4, v3 op_sel:[0,0,1]
out v4 = 0xdc3c
out v5 = 0xfffff3ff
out v6 = 0.75
out v7 = -3.0
out v8 = 0xd6004600
out v9 = -24.0
out v10 = 0xd2420000
out v11 = 0xc2c040c0
out v12 = 0x46000000

; Elements 0, 1, 5 and 31 are 1.0, -7.5, 1.125 and 0.125. Element 5 lies in two registers.
case six_bit_floats on gfx950
in v0 = 0x40000fc8
in v1 = 2
in v5 = 0x04000000
    v_cvt_scalef32_pk32_f32_fp6 v[8:39], v[0:5], 2.0
    v_cvt_scalef32_pk32_f16_fp6 v[40:55], v[0:5], 1.0
    v_cvt_scalef32_pk32_fp6_f16 v[56:61], v[40:55], 1.0
    v_cvt_scalef32_2xpk16_bf6_f32 v[62:67], v[8:23], v[24:39], 1.0
    v_cvt_scalef32_sr_pk32_fp6_f32 v[68:73], v[8:39], v100, 2.0
out v8 = 2.0
out v9 = -15.0
out v13 = 2.25
out v39 = 0.25
out v40 = 0xc7803c00
out v[56:57] = 0x240000fc8
out v61 = 0x04000000
out v62 = 0x10 | 0x3c << 12
out v67 = 4 << 26
out v[68:69] = 0x240000fc8
