//! How many waves of a kernel fit on one SIMD of the real GPU.

use wavelift_codeobject::metadata::KernelMetadata;
use wavelift_codeobject::{KernelDescriptor, TargetId};

/// The processors whose vector register file is half as large again.
const LARGE_REGISTER_FILE: [&str; 6] = ["gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201", "gfx12-generic"];

/// Waves on each SIMD.
pub struct Occupancy {
    pub waves: u32,
    /// What the hardware allows.
    pub most: u32,
    /// The resource that runs out first, if `waves` is below `most`.
    pub limited_by: Option<&'static str>,
}

/// The occupancy with the kernel's largest workgroup and no dynamic LDS.
pub fn estimate(target: &TargetId, descriptor: &KernelDescriptor, metadata: Option<&KernelMetadata>) -> Occupancy {
    let processor = target.processor.as_str();
    let is_rdna1 = processor.starts_with("gfx101") || processor == "gfx10-1-generic";
    // Wave slots, then VGPRs in the file and in a block of allocation, for 64 lanes.
    let (most, file, block) = match target.major() {
        _ if target.has_unified_registers() => (8, 512, 8),
        _ if LARGE_REGISTER_FILE.contains(&processor) => (16, 768, 12),
        _ if is_rdna1 => (20, 512, 4),
        10.. => (16, 512, 8),
        _ => (10, 256, 4),
    };
    let halves = 64 / descriptor.wave_size();
    let by_vgprs = file * halves / descriptor.vgpr_count(target).next_multiple_of(block * halves);
    let by_sgprs = match (target.major(), metadata.and_then(|metadata| metadata.sgpr_count)) {
        (8 | 9, Some(101..)) => 7,
        (8 | 9, Some(89..)) => 8,
        (8 | 9, Some(81..)) => 9,
        (..8, Some(used)) => 512 / used.clamp(1, 512).next_multiple_of(8),
        _ => most,
    };

    // What one compute unit or workgroup processor shares among its workgroups.
    let (simds, lds, barriers) = match target.major() {
        10.. if descriptor.wgp_mode() => (4, 128 << 10, 32),
        10.. => (2, 64 << 10, 16),
        _ if processor == "gfx950" => (4, 160 << 10, 16),
        _ => (4, 64 << 10, 16),
    };
    let workgroup = metadata.and_then(|metadata| metadata.max_flat_workgroup_size).unwrap_or(1024).clamp(1, 1024);
    let waves_in_group = workgroup.div_ceil(descriptor.wave_size());
    let waves_of = |groups: u32| (groups * waves_in_group).div_ceil(simds);
    let by_lds = waves_of(lds / descriptor.group_segment_fixed_size.max(1));
    let by_groups = if waves_in_group == 1 { most } else { waves_of((most * simds / waves_in_group).min(barriers)) };

    let limits = [(by_vgprs, "VGPRs"), (by_sgprs, "SGPRs"), (by_lds, "LDS"), (by_groups, "workgroup size")];
    let tightest = limits.into_iter().filter(|&(waves, _)| waves < most).min_by_key(|&(waves, _)| waves);
    Occupancy { waves: tightest.map_or(most, |(waves, _)| waves), most, limited_by: tightest.map(|(_, name)| name) }
}
