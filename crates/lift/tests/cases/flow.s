; Branches, masks, calls and modes.

case if_and_else
in v1 = lane
    v_cmp_gt_u32 VCC, 10, v1
    s_and_saveexec_bW M[4], VCC
    s_xor_bW M[4], EXEC, M[4]
    s_cbranch_execz 1f
    v_mov_b32 v2, 1
1:  s_or_saveexec_bW M[4], M[4]
    s_xor_bW EXEC, EXEC, M[4]
    s_cbranch_execz 2f
    v_add_nc_u32 v2, 2, v2
2:  s_or_bW EXEC, EXEC, M[4]
    v_add_nc_u32 v2, 10, v2
out v2 = lane < 10 ? 11 : 12
shape -Ballot

case divergent_loop_keeps_its_masks_as_booleans
in v1 = lane % 7 + 1
    s_mov_bW M[4], 0
    s_mov_bW M[6], 0
    s_mov_b32 s10, 0
1:  s_add_i32 s10, s10, 1
    v_mov_b32 v2, s10
    v_cmp_eq_u32 VCC, s10, v1
    s_or_bW M[4], VCC, M[4]
    s_xor_bW M[6], M[6], M[4]
    s_andn2_bW EXEC, EXEC, M[4]
    s_cbranch_execnz 1b
    s_or_bW EXEC, EXEC, M[4]
out v2 = lane % 7 + 1
out M[6] = (7 - lane % 7) % 2
shape -Ballot
shape -LaneBit

case scc_of_masks_that_meet_in_phis
in v1 = lane
    v_cmp_gt_u32 M[4], 9, v1
    s_mov_bW M[6], -1
    s_mov_b32 s10, 0
1:  s_and_bW M[4], M[4], M[6]
    s_cbranch_scc0 2f
    s_add_i32 s10, s10, 1
    v_cmp_le_u32 M[6], s10, v1
    s_branch 1b
2:
out s10 = 9
shape -Ballot

case masks_as_numbers on gfx9 gfx1030/64
in s4 = 0x0000ff00
    s_mov_b32 exec_hi, s4
    s_lshl_b32 exec_lo, s4, 4
    v_mov_b32 v1, 1
    s_bcnt1_i32_b64 s5, exec
out v1 = (0x0000ff00000ff000 >> lane) & 1
out s5 = 16

case exec_hi_is_a_plain_register_in_wave32 on gfx1010../32
in s4 = 5
    s_mov_b32 exec_hi, s4
    s_mov_b32 vcc_hi, s4
    s_mov_b32 vcc_lo, 0
    s_mov_b32 s6, exec_hi
    s_cbranch_vccz 1f
    s_mov_b32 s6, 0
1:
out s6 = 5

case inactive_lanes_keep_their_values
in v1 = lane
    s_mov_bW EXEC, 1
    v_mov_b32 v1, 50
    s_mov_bW EXEC, 2
    v_add_nc_u32 v1, 1, v1
    s_mov_bW EXEC, 3
    v_mov_b32 v2, v1
out v2 = lane == 0 ? 50 : lane == 1 ? 2 : 0

case loop_with_two_ways_in
in s4 = 1
in s5 = 5
    s_cmp_eq_u32 s4, 1
    s_mov_b32 s7, 100
    s_cbranch_scc1 2f
    s_mov_b32 s7, 200
1:  s_add_i32 s6, s6, 10
2:  s_add_i32 s6, s6, 1
    s_sub_u32 s5, s5, 1
    s_cbranch_scc0 1b
out s6 = 56
out s7 = 100

case long_branch
    s_getpc_b64 s[30:31]
1:  s_add_u32 s30, s30, 2f-1b
    s_addc_u32 s31, s31, 0
    s_setpc_b64 s[30:31]
    s_trap 2
2:  s_mov_b32 s4, 1
out s4 = 1

case unknown_code_only_fails_when_reached
in s4 = 1
    s_cmp_eq_u32 s4, 1
    s_cbranch_scc1 1f
    .long 0xffffffff
1:  s_trap 3
out s4 = 1

case unknown_code_fails
fails 0xffffffff
    .long 0xffffffff

case unsupported_instruction_is_named on gfx9
fails s_rfe_b64
    s_rfe_b64 s[0:1]

case skipping_vector_instructions on gfx9
in s4 = 4
    s_setvskip s4, 2
    v_mov_b32 v1, 1
    s_load_dword s5, s[0:1], 0
    s_setvskip s4, 1
    v_mov_b32 v2, 2
    s_cmp_eq_u32 s5, s96
out v[1:2] = 2 << 32
out scc = 1

case trap
fails Trap
    s_trap 2

case each_call_gets_its_own_copy
in v1 = lane
    s_call_b64 s[30:31], fn_double
    s_call_b64 s[30:31], fn_double_twice
out v1 = lane * 8
shape -branch
functions
fn_double:
    v_lshlrev_b32 v1, 1, v1
    s_setpc_b64 s[30:31]
fn_double_twice:
    v_writelane_b32 v40, s30, 0
    v_writelane_b32 v40, s31, 1
    s_call_b64 s[30:31], fn_double
    v_readlane_b32 s30, v40, 0
    v_readlane_b32 s31, v40, 1
    s_getpc_b64 s[4:5]
1:  s_sub_u32 s4, s4, 1b-fn_double
    s_subb_u32 s5, s5, 0
    s_setpc_b64 s[4:5]

case address_computed_outside_a_loop_and_chosen_by_a_branch
in s4 = 3
in s5 = 1
    s_getpc_b64 s[10:11]
1:  s_add_u32 s10, s10, add_one-1b
    s_cmp_eq_u32 s5, 1
    s_cbranch_scc0 2f
    s_add_u32 s10, s10, add_two-add_one
2:  s_swappc_b64 s[20:21], s[10:11]
    s_sub_u32 s4, s4, 1
    s_cbranch_scc0 2b
out s6 = 8
functions
add_one:
    s_add_u32 s6, s6, 1
    s_setpc_b64 s[20:21]
add_two:
    s_add_u32 s6, s6, 2
    s_setpc_b64 s[20:21]

case function_pointers_and_indirect_tail_calls
in s4 = 8
in s5 = 0
    s_getpc_b64 s[10:11]
1:  s_add_u32 s10, s10, fn_add_three-1b
    s_add_u32 s12, s10, s4
    s_mov_b32 s13, s11
    s_swappc_b64 s[30:31], s[12:13]
    s_add_u32 s12, s10, s5
    s_call_b64 s[30:31], fn_forward
    s_call_b64 s[30:31], fn_forward
out s6 = 11
functions
fn_add_three:
    s_add_u32 s6, s6, 3
    s_setpc_b64 s[30:31]
fn_add_five:
    s_add_u32 s6, s6, 5
    s_setpc_b64 s[30:31]
fn_forward:
    s_setpc_b64 s[12:13]

case null_function_pointer
in s[4:5] = 0x7ffffff0
fails BadJump
    s_swappc_b64 s[30:31], s[4:5]

case return_through_another_register
    s_call_b64 s[30:31], fn_moves_its_link
    s_call_b64 s[30:31], fn_moves_its_link
out s6 = 2
functions
fn_moves_its_link:
    s_add_u32 s6, s6, 1
    v_writelane_b32 v40, s30, 3
    v_readlane_b32 s4, v40, 3
    s_mov_b32 s5, s31
    s_setpc_b64 s[4:5]

; Fibonacci, with the return address and the argument on a stack.
case recursion on gfx900..gfx1030
in s4 = 10
set enable_sgpr_private_segment_buffer = 1
set user_sgpr_count = 6
    s_mov_b64 s[40:41], s[0:1]
    s_call_b64 s[30:31], fn_fibonacci
out s6 = 55
shape -Flat
functions
fn_fibonacci:
    s_cmp_lt_u32 s4, 2
    s_cbranch_scc0 1f
    s_add_u32 s6, s6, s4
    s_setpc_b64 s[30:31]
1:  v_writelane_b32 v40, s30, 0
    v_writelane_b32 v40, s4, 1
    buffer_store_dword v40, off, s[0:3], s32
    s_addk_i32 s32, 0x100
    s_sub_u32 s4, s4, 1
    s_mov_b64 s[0:1], s[40:41]
    s_call_b64 s[30:31], fn_fibonacci
    s_sub_u32 s33, s32, 0x100
    buffer_load_dword v40, off, s[0:3], s33
    v_readlane_b32 s4, v40, 1
    s_sub_u32 s4, s4, 2
    s_call_b64 s[30:31], fn_fibonacci
    s_sub_u32 s32, s32, 0x100
    buffer_load_dword v40, off, s[0:3], s32
    v_readlane_b32 s30, v40, 0
    s_setpc_b64 s[30:31]

; 1 + 2^-30 is 1 unless it is rounded up.
case mode_differs_between_paths
in v1 = 1.0
in v2 = 0x30800000
in s4 = 1
1:  v_mov_b32 v4, v3
    v_add_f32 v3, v1, v2
    s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1
    s_sub_u32 s4, s4, 1
    s_cbranch_scc0 1b
    s_getreg_b32 s5, hwreg(HW_REG_MODE, 0, 8)
out v4 = 1.0
out v3 = 0x3f800001
out s5 = 0xf1

case mode_from_memory_then_restored
in v1 = 1.0
in v2 = 0x30800000
in s4 = 1
    s_getreg_b32 s5, hwreg(HW_REG_MODE)
    s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s4
    v_add_f32 v3, v1, v2
    s_setreg_b32 hwreg(HW_REG_MODE), s5
    v_add_f32 v4, v1, v2
out v3 = 0x3f800001
out v4 = 1.0

case denormal_and_round_mode_instructions on gfx1010..
in v1 = 1
    v_add_f32 v2, v1, v1
    s_denorm_mode 12
    v_add_f32 v3, v1, v1
    s_round_mode 2
    v_sub_f32 v4, 1.0, 1.0
out v2 = 2
out v3 = 0
out v4 = 0x80000000

case barrier on gfx900..gfx1151
launch 1 256
    v_lshlrev_b32 v1, 2, v100
    ds_write_b32 v1, v100
    s_barrier
    v_xor_b32 v1, 0x3fc, v1
    ds_read_b32 v2, v1
out v2 = 255 - lane

case split_barrier on gfx12
launch 1 256
    v_lshlrev_b32 v1, 2, v100
    ds_write_b32 v1, v100
    s_barrier_signal -1
    v_xor_b32 v1, 0x3fc, v1
    s_barrier_wait -1
    ds_read_b32 v2, v1
out v2 = 255 - lane

; Every workgroup counts itself, waits for the others, and then sees all three. Twice.
case grid_barrier on gfx900 gfx90a gfx1030 gfx1100
launch 3 1
    s_mov_b32 m0, 0
    v_mov_b32 v2, 2
    v_mov_b32 v4, 1
    v_mov_b32 v6, 0
    global_atomic_add v8, v6, v4, s[96:97] offset:8 glc
    v_cmp_eq_u32 VCC, 0, v8
    s_cbranch_vccz 1f
    ds_gws_init v2 gds
1:  global_atomic_add v6, v4, s[96:97]
    ds_gws_barrier v2 gds
    global_load_dword v8, v6, s[96:97] glc
    global_atomic_add v6, v8, s[96:97] offset:4
    ds_gws_barrier v2 gds
    global_load_dword v8, v6, s[96:97] offset:4 glc
    global_atomic_add v6, v8, s[96:97] offset:12
out mem[0] = 3, 9, 3, 27

; The first workgroup waits for the second.
case semaphore on gfx900 gfx1030
set enable_sgpr_workgroup_id_x = 1
launch 2 1
    v_mov_b32 v1, 0
    v_mov_b32 v2, 7
    s_cmp_eq_u32 s2, 0
    s_cbranch_scc1 1f
    global_store_dword v1, v2, s[96:97]
    ds_gws_sema_v offset:5 gds
    s_endpgm
1:  ds_gws_sema_p offset:5 gds
    global_load_dword v2, v1, s[96:97] glc
    global_store_dword v1, v2, s[96:97] offset:4
out mem[0] = 7, 7
