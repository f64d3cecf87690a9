//! Instruction sets and their wavefronts.

use wavelift_isa::{TargetId, WaveSize};
use wavelift_runtime::{Agent, Gpu, Result, Status, waves_per_compute_unit};

use crate::argument::{Info, Out, Profile, Visitor, Within, argument};
use crate::export::{Verdict, traverse};
use crate::handle::{Tag, isa_handle};

pub(super) const HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR: u32 = 2;
const HSA_ROUND_METHOD_SINGLE: u32 = 1;

argument!(WaveSize, |raw: u64, _| {
    Ok(Tag::Wavefront
        .index(raw)
        .and_then(|lanes| WaveSize::from_lanes(lanes as u32))
        .ok_or(Status::InvalidWavefront)?)
});

fn info(isa: TargetId, attribute: u32, value: &Info) -> Result<()> {
    // The length counts the NUL, as ROCr's does: rocminfo allocates that much and prints a C string.
    let name = isa.isa_name() + "\0";
    answer!(attribute => value {
        HSA_ISA_INFO_NAME_LENGTH = 0 => name.len() as u32,
        HSA_ISA_INFO_NAME = 1 => name.as_str(),
        HSA_ISA_INFO_CALL_CONVENTION_COUNT = 2 => 1u32,
        HSA_ISA_INFO_CALL_CONVENTION_INFO_WAVEFRONT_SIZE = 3 => isa.target.default_wave_size().lanes(),
        HSA_ISA_INFO_CALL_CONVENTION_INFO_WAVEFRONTS_PER_COMPUTE_UNIT = 4 => waves_per_compute_unit(isa),
        HSA_ISA_INFO_MACHINE_MODELS = 5 => [false, true],
        HSA_ISA_INFO_PROFILES = 6 => [true, false],
        HSA_ISA_INFO_DEFAULT_FLOAT_ROUNDING_MODES = 7
        | HSA_ISA_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES = 8 => [false, false, true],
        HSA_ISA_INFO_FAST_F16_OPERATION = 9 => true,
        HSA_ISA_INFO_WORKGROUP_MAX_DIM = 12 => [Gpu::MAX_WORKGROUP_SIZE as u16; 3],
        HSA_ISA_INFO_WORKGROUP_MAX_SIZE = 13 => Gpu::MAX_WORKGROUP_SIZE,
        HSA_ISA_INFO_GRID_MAX_DIM = 14 => [u32::MAX; 3],
        HSA_ISA_INFO_GRID_MAX_SIZE = 16 => u64::MAX,
        HSA_ISA_INFO_FBARRIER_MAX_SIZE = 17 => 32u32,
    })
}

exports! {
    fn hsa_isa_from_name(_, name: String, isa: Out<u64>) {
        let parsed = name.parse::<TargetId>().ok().filter(|_| name.starts_with("amdgcn-amd-amdhsa--gfx"));
        isa.write(isa_handle(parsed.ok_or(Status::InvalidIsaName)?))
    }

    fn hsa_agent_iterate_isas(_, agent: &Agent, callback: Visitor, data: u64) -> Verdict {
        traverse(agent.gpu(), |gpu| callback.0(isa_handle(gpu.isa), data))
    }

    fn hsa_isa_get_info(_, isa: TargetId, attribute: u32, call_convention: u32, value: Info) {
        Status::InvalidIndex.unless(call_convention == 0)?;
        info(isa, attribute, &value)
    }

    fn hsa_isa_get_info_alt(_, isa: TargetId, attribute: u32, value: Info) {
        info(isa, attribute, &value)
    }

    fn hsa_isa_get_exception_policies(_, _isa: TargetId, _profile: Profile, mask: Out<u16>) {
        mask.write(0)
    }

    fn hsa_isa_get_round_method(_, _isa: TargetId, format: Within<1, 4>, _flush: Within<1, 2>, method: Out<u32>) {
        Status::InvalidArgument.unless(format.0.is_power_of_two())?;
        method.write(HSA_ROUND_METHOD_SINGLE)
    }

    fn hsa_isa_compatible(_, code: TargetId, agent: TargetId, result: Out<bool>) {
        result.write(code.loads_on(agent))
    }

    fn hsa_isa_iterate_wavefronts(_, isa: TargetId, callback: Visitor, data: u64) -> Verdict {
        traverse(isa.target.wave_sizes(), |size| callback.0(Tag::Wavefront.handle(size.lanes() as usize), data))
    }

    fn hsa_wavefront_get_info(_, wavefront: WaveSize, attribute: u32, value: Info) {
        answer!(attribute => value {
            HSA_WAVEFRONT_INFO_SIZE = 0 => wavefront.lanes(),
        })
    }
}
