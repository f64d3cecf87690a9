//! LLVM's names for hardware registers and messages, and the layout of `s_waitcnt`, in each generation.

use crate::Architecture::{Cdna3, Cdna4, Rdna1, Rdna2};
use crate::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::{Generation, Target, WaitCounts};

/// The name that follows `HW_REG_`, or an empty one.
pub fn hardware_register_name(target: Target, id: u8) -> &'static str {
    let architecture = target.architecture();
    let cdna3 = matches!(architecture, Cdna3 | Cdna4);
    match (target.generation(), id) {
        (_, 7) => "IB_STS",
        (Gfx12, 1) => "WAVE_MODE",
        (Gfx12, 2) => "WAVE_STATUS",
        (Gfx12, 4) => "WAVE_STATE_PRIV",
        (Gfx12, 5) => "WAVE_GPR_ALLOC",
        (Gfx12, 6) => "WAVE_LDS_ALLOC",
        (Gfx12, 10) | (Gfx11, 27) => "PERF_SNAPSHOT_DATA",
        (Gfx12, 11) | (Gfx11, 18) => "PERF_SNAPSHOT_PC_LO",
        (Gfx12, 12) | (Gfx11, 19) => "PERF_SNAPSHOT_PC_HI",
        (Gfx12, 15) => "PERF_SNAPSHOT_DATA1",
        (Gfx12, 16) => "PERF_SNAPSHOT_DATA2",
        (Gfx12, 17) => "WAVE_EXCP_FLAG_PRIV",
        (Gfx12, 18) => "WAVE_EXCP_FLAG_USER",
        (Gfx12, 19) => "WAVE_TRAP_CTRL",
        (Gfx12, 20) => "WAVE_SCRATCH_BASE_LO",
        (Gfx12, 21) => "WAVE_SCRATCH_BASE_HI",
        (Gfx12, 23) => "WAVE_HW_ID1",
        (Gfx12, 24) => "WAVE_HW_ID2",
        (Gfx12, 26) => "WAVE_SCHED_MODE",
        (Gfx12, 29) => "SHADER_CYCLES_LO",
        (Gfx12, 30) => "SHADER_CYCLES_HI",
        (Gfx12, 31) => "WAVE_DVGPR_ALLOC_LO",
        (Gfx12, 32) => "WAVE_DVGPR_ALLOC_HI",
        (Gfx12, _) => "",
        (_, 1) => "MODE",
        (_, 2) => "STATUS",
        (_, 3) => "TRAPSTS",
        (Gfx9, 4) => "HW_ID",
        (_, 5) => "GPR_ALLOC",
        (_, 6) => "LDS_ALLOC",
        (_, 15) => "SH_MEM_BASES",
        (Gfx9 | Gfx10, 16) => "TBA_LO",
        (Gfx9 | Gfx10, 17) => "TBA_HI",
        (_, 18) => "TMA_LO",
        (_, 19) => "TMA_HI",
        (_, 20) if cdna3 => "XCC_ID",
        (_, 21) if cdna3 => "SQ_PERF_SNAPSHOT_DATA",
        (_, 22) if cdna3 => "SQ_PERF_SNAPSHOT_DATA1",
        (_, 23) if cdna3 => "SQ_PERF_SNAPSHOT_PC_LO",
        (_, 24) if cdna3 => "SQ_PERF_SNAPSHOT_PC_HI",
        (Gfx9, _) => "",
        (_, 20) => "FLAT_SCR_LO",
        (_, 21) => "FLAT_SCR_HI",
        (_, 22) if architecture == Rdna1 => "XNACK_MASK",
        (_, 23) => "HW_ID1",
        (_, 24) => "HW_ID2",
        (Gfx10, 25) => "POPS_PACKER",
        (generation, 29) if architecture == Rdna2 || generation == Gfx11 => "SHADER_CYCLES",
        _ => "",
    }
}

/// The bits of `s_sendmsg`'s immediate that say which message it is.
pub fn message_id(generation: Generation, immediate: u16) -> u16 {
    immediate & if generation >= Gfx11 { 0xff } else { 0xf }
}

/// The name that follows `MSG_`, or an empty one.
pub fn message_name(generation: Generation, immediate: u16) -> &'static str {
    match (generation, message_id(generation, immediate)) {
        (_, 1) => "INTERRUPT",
        (Gfx9 | Gfx10, 2) => "GS",
        (Gfx9 | Gfx10, 3) => "GS_DONE",
        (_, 2) => "HS_TESSFACTOR",
        (_, 3) => "DEALLOC_VGPRS",
        (Gfx9 | Gfx10, 4) => "SAVEWAVE",
        (Gfx9 | Gfx10 | Gfx11, 5) => "STALL_WAVE_GEN",
        (Gfx9 | Gfx10 | Gfx11, 6) => "HALT_WAVES",
        (Gfx9 | Gfx10, 7) => "ORDERED_PS_DONE",
        (Gfx9 | Gfx10, 8) => "EARLY_PRIM_DEALLOC",
        (_, 9) => "GS_ALLOC_REQ",
        (Gfx9 | Gfx10, 10) => "GET_DOORBELL",
        (Gfx10, 11) => "GET_DDID",
        (Gfx9 | Gfx10, 15) => "SYSMSG",
        (_, 128) => "RTN_GET_DOORBELL",
        (_, 129) => "RTN_GET_DDID",
        (_, 130) => "RTN_GET_TMA",
        (_, 131) => "RTN_GET_REALTIME",
        (_, 132) => "RTN_SAVE_WAVE",
        (_, 133) => "RTN_GET_TBA",
        (_, 134) => "RTN_GET_TBA_TO_PC",
        (Gfx12, 135) => "RTN_GET_SE_AID_ID",
        _ => "",
    }
}

/// The `vmcnt`, `expcnt` and `lgkmcnt` of an `s_waitcnt`.
pub fn wait_fields(generation: Generation, immediate: u16) -> [u8; 3] {
    let lgkm_mask = if generation == Gfx9 { 15 } else { 63 };
    let fields = if generation >= Gfx11 {
        [immediate >> 10, immediate & 7, immediate >> 4 & 63]
    } else {
        [immediate & 15 | immediate >> 14 << 4, immediate >> 4 & 7, immediate >> 8 & lgkm_mask]
    };
    fields.map(|field| field as u8)
}

/// What an `s_waitcnt` waits for. A field at its largest value does not wait.
pub fn combined_wait(generation: Generation, immediate: u16) -> WaitCounts {
    let (fields, largest) = (wait_fields(generation, immediate), wait_fields(generation, u16::MAX));
    let [load, export, lds] = [0, 1, 2].map(|i| (fields[i] != largest[i]).then_some(fields[i]));
    WaitCounts { load, export, lds, scalar: lds, store: None }
}

/// What an instruction that names its counters waits for.
pub fn named_wait(name: &str, immediate: u16) -> WaitCounts {
    let (low, high) = (Some(immediate as u8 & 63), Some((immediate >> 8) as u8 & 63));
    let none = WaitCounts::default();
    match name {
        "s_waitcnt_vscnt" | "s_wait_storecnt" => WaitCounts { store: low, ..none },
        "s_waitcnt_expcnt" | "s_wait_expcnt" => WaitCounts { export: low, ..none },
        "s_waitcnt_lgkmcnt" => WaitCounts { lds: low, scalar: low, ..none },
        "s_wait_dscnt" => WaitCounts { lds: low, ..none },
        "s_wait_kmcnt" => WaitCounts { scalar: low, ..none },
        "s_wait_loadcnt_dscnt" => WaitCounts { load: high, lds: low, ..none },
        "s_wait_storecnt_dscnt" => WaitCounts { store: high, lds: low, ..none },
        _ => WaitCounts { load: low, ..none },
    }
}
