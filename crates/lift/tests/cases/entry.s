; The registers with which a wave starts.

case work_item_ids
set enable_vgpr_workitem_id = 2
launch 1 5 7 3
    v_lshlrev_b32 v3, 2, v100
    global_store_dword v3, v100, s[96:97]
out mem[100] = 100, 101, 102, 103, 104, 0

case separate_work_item_ids on gfx900..gfx908 gfx10
set enable_vgpr_workitem_id = 2
launch 1 5 7 3
out v0 = lane % 5
out v1 = lane / 5 % 7
out v2 = lane / 35

case packed_work_item_ids on gfx90a..gfx950 gfx1100..
set enable_vgpr_workitem_id = 2
launch 1 5 7 3
out v0 = lane % 5 | lane / 5 % 7 << 10 | lane / 35 << 20

case system_sgprs_follow_the_user_sgprs on gfx900..gfx1151
set enable_sgpr_private_segment_size = 1
set user_sgpr_count = 5
set enable_sgpr_workgroup_id_x = 1
launch 3 1
    s_lshl_b32 s10, s5, 2
    s_add_u32 s11, s2, s5
    v_mov_b32 v1, s10
    v_mov_b32 v2, s11
    global_store_dword v1, v2, s[96:97]
out mem[0] = 1024, 1025, 1026, 0

case workgroup_id_in_a_trap_register on gfx12 gfx942
launch 3 1
    s_lshl_b32 s10, ttmp9, 2
    s_or_b32 s11, ttmp8, ttmp9
    v_mov_b32 v1, s11
    v_lshlrev_b32 v1, 2, v1
    v_mov_b32 v2, 7
    global_store_dword v1, v2, s[96:97]
out mem[0] = 7, 7, 7, 0

case wave_id_in_a_trap_register on gfx12
launch 1 192
    s_bfe_u32 s4, ttmp8, 0x50019
out s4 = lane / lanes

case workgroup_info on gfx942 gfx1100
set enable_sgpr_workgroup_info = 1
launch 1 192
out s2 = (lane < lanes) << 31 | lane / lanes << 20 | 192 / lanes

case preloaded_arguments on gfx942
set kernarg_preload_length = 2
set kernarg_preload_offset = 2
set user_sgpr_count = 4
    s_cmp_eq_u64 s[2:3], s[98:99]
out scc = 1

case a_partial_wave_starts_with_a_partial_exec
launch 1 5
    s_mov_b32 s4, exec_lo
out s4 = 31
