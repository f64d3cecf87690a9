; DPP, permutes, and single lanes.

case dpp_patterns
in v1 = lane + 1
in v4 = 99
    v_mov_b32_dpp v2, v1 quad_perm:[1,0,3,3]
    v_mov_b32_dpp v3, v1 row_shl:3 bound_ctrl:1
    v_mov_b32_dpp v4, v1 row_shr:2
    v_mov_b32_dpp v5, v1 row_ror:5
    v_mov_b32_dpp v6, v1 row_mirror
    v_mov_b32_dpp v7, v1 row_half_mirror
    v_add_nc_u32 v8, v1, v1 row_shr:1 row_mask:0xa bank_mask:0x3 bound_ctrl:1
out v2 = lane % 4 < 2 ? (lane ^ 1) + 1 : (lane | 3) + 1
out v3 = lane % 16 < 13 ? lane + 4 : 0
out v4 = lane % 16 < 2 ? 99 : lane - 1
out v5 = lane / 16 * 16 + (lane + 11) % 16 + 1
out v6 = lane / 16 * 16 + 16 - lane % 16
out v7 = lane / 8 * 8 + 8 - lane % 8
out v8 = (lane & 24) != 16 ? 0 : lane % 16 ? 2 * lane + 1 : lane + 1

case dpp_across_the_wave on gfx9
in v1 = lane + 1
    v_mov_b32_dpp v2, v1 wave_shl:1
    v_mov_b32_dpp v3, v1 wave_rol:1
    v_mov_b32_dpp v4, v1 wave_shr:1
    v_mov_b32_dpp v5, v1 wave_ror:1
    v_mov_b32_dpp v6, v1 row_bcast:15
    v_mov_b32_dpp v7, v1 row_bcast:31
out v2 = lane < 63 ? lane + 2 : 0
out v3 = (lane + 1) % 64 + 1
out v4 = lane
out v5 = lane ? lane : 64
out v6 = lane / 16 * 16
out v7 = lane / 32 * 32

case dpp_of_doubles on gfx90a..gfx950
in v[2:3] = 1.0, 2.5
in v[4:5] = 4.0
    v_fmac_f64_dpp v[4:5], -v[2:3], v[2:3] row_newbcast:1
out v[4:5] = 1.5, -2.25

case dpp_from_inactive_lanes
in M[4] = 1, 0, 1, 1
in v1 = 1.0, 2.0, 3.0, 4.0
in v2 = 9.0
in v3 = 9.0
    s_mov_bW EXEC, M[4]
    v_add_f32_dpp v2, -v1, v1 quad_perm:[1,0,3,2]
    v_add_f32_dpp v3, v1, v1 quad_perm:[1,0,3,2] bound_ctrl:1
    s_mov_bW EXEC, -1
out v2 = 9.0, 9.0, -1.0, 1.0
out v3 = 1.0, 9.0, 7.0, 7.0

case dpp_on_rdna on gfx1010..
in M[4] = 1, 0
in v1 = lane + 1
    v_mov_b32_dpp v2, v1 row_share:3
    v_mov_b32_dpp v3, v1 row_xmask:5
    v_mov_b32_dpp v4, v1 dpp8:[7,0,1,2,3,4,5,6]
    s_mov_bW EXEC, M[4]
    v_mov_b32 v1, 0
    v_mov_b32_dpp v5, v1 row_xmask:1 fi:1
    v_mov_b32_dpp v6, v1 dpp8:[1,1,1,1,1,1,1,1] fi:1
    v_not_b32_dpp v7, v1 dpp8:[1,1,1,1,1,1,1,1]
    s_mov_bW EXEC, -1
out v2 = lane / 16 * 16 + 4
out v3 = (lane ^ 5) + 1
out v4 = lane / 8 * 8 + (lane + 7) % 8 + 1
out v5 = lane % 2 ? 0 : lane + 2
out v6 = lane % 2 ? 0 : lane / 8 * 8 + 2
out v7 = -1, 0

case dpp_in_comparisons_and_long_encodings on gfx1100..
in v1 = lane
    v_cmp_lt_u32_dpp VCC, v1, v1 row_shr:1
    v_add3_u32_e64_dpp v2, v1, v1, v1 row_xmask:1
out vcc = lane % 16 != 0
out v2 = (lane ^ 1) + 2 * lane

case permutes_of_rows on gfx1010..
in v1 = lane + 1
in s4 = 0x89abcdef
in s5 = 0x01234567
in M[6] = 1, 0
in v4 = 99
in v5 = 99
    v_permlane16_b32 v2, v1, s4, s5
    v_permlanex16_b32 v3, v1, s4, s5
    s_mov_bW EXEC, M[6]
    v_permlane16_b32 v4, v1, s4, s5
    v_permlane16_b32 v5, v1, s4, s5 op_sel:[0,1]
    v_permlane16_b32 v6, v1, s4, s5 op_sel:[1,0]
    s_mov_bW EXEC, -1
out v2 = (lane ^ 15) + 1
out v3 = (lane ^ 31) + 1
out v4 = 99
out v5 = 0, 99
out v6 = lane % 2 ? 0 : (lane ^ 15) + 1

case swap_halves_of_the_wave on gfx1100..
in v2 = 99
    v_permlane64_b32 v2, v100
out v2 = lanes == 64 ? lane ^ 32 : 99

case permutes_with_a_select_in_each_lane on gfx12
in v1 = lane * 3
    v_permlane16_var_b32 v2, v100, v1
    v_permlanex16_var_b32 v3, v100, v1
out v2 = lane / 16 * 16 + lane * 3 % 16
out v3 = (lane / 16 ^ 1) * 16 + lane * 3 % 16

case swaps_of_rows on gfx950
in v1 = lane
in v2 = lane + 100
in v3 = lane
in v4 = lane + 100
    v_permlane16_swap_b32 v1, v2
    v_permlane32_swap_b32 v3, v4
out v1 = lane & 16 ? lane + 84 : lane
out v2 = lane & 16 ? lane + 100 : lane + 16
out v3 = lane & 32 ? lane + 68 : lane
out v4 = lane & 32 ? lane + 100 : lane + 32

case single_lanes_ignore_exec
in v1 = lane + 10
in s4 = 67
in M[6] = 0, 0, 1, 0
    s_mov_bW EXEC, M[6]
    v_add_nc_u32 v1, 64, v1
    v_readfirstlane_b32 s8, v1
    v_readlane_b32 s9, v1, s4
    v_writelane_b32 v2, s4, 5
    s_mov_bW EXEC, 0
    v_readfirstlane_b32 s10, v1
    s_mov_bW EXEC, -1
out s8 = 76
out s9 = 13
out s10 = 10
out v2 = lane == 5 ? 67 : 0
