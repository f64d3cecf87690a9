//! The image extension, with no format that can be used.
//!
//! GPUs still list it and give the hardware's limits, because `hipMallocPitch` and `hipMalloc3D` fail without them.

use wavelift_runtime::{Agent, Result, Status};

use crate::argument::{Address, Info, Out, Within};

type Geometry = Within<0, 7>;

const HSA_EXT_IMAGE_CAPABILITY_NOT_SUPPORTED: u32 = 0;

/// Answers the attributes that the extension adds to agents.
pub(crate) fn agent_info(agent: &Agent, attribute: u32, value: &Info) -> Result<()> {
    let has_images = agent.gpu().is_some_and(|gpu| gpu.isa.target.has_images());
    let limit = |limit: u32| if has_images { limit } else { 0 };
    answer!(attribute => value {
        HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS = 0x3000
        | HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS = 0x3001 => limit(16384),
        HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS = 0x3002 => limit(u32::MAX),
        HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS = 0x3003
        | HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS = 0x3004
        | HSA_EXT_AGENT_INFO_IMAGE_2DDEPTH_MAX_ELEMENTS = 0x3005
        | HSA_EXT_AGENT_INFO_IMAGE_2DADEPTH_MAX_ELEMENTS = 0x3006 => [limit(16384); 2],
        HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS = 0x3007 => [16384, 16384, 8192].map(limit),
        HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS = 0x3008 => limit(8192),
        HSA_EXT_AGENT_INFO_MAX_IMAGE_RD_HANDLES = 0x3009 => limit(128),
        HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES = 0x300A => limit(64),
        HSA_EXT_AGENT_INFO_MAX_SAMPLER_HANDLERS = 0x300B => limit(16),
        HSA_EXT_AGENT_INFO_IMAGE_LINEAR_ROW_PITCH_ALIGNMENT = 0x300C => limit(256),
    })
}

/// The functions of an `hsa_ext_images_1_pfn_t`. Version 1.0 has the first ten.
pub(crate) fn table(minor: u16) -> Vec<usize> {
    let functions = [
        hsa_ext_image_get_capability as *const (),
        hsa_ext_image_data_get_info as *const (),
        hsa_ext_image_create as *const (),
        hsa_ext_image_destroy as *const (),
        hsa_ext_image_copy as *const (),
        hsa_ext_image_import as *const (),
        hsa_ext_image_export as *const (),
        hsa_ext_image_clear as *const (),
        hsa_ext_sampler_create as *const (),
        hsa_ext_sampler_destroy as *const (),
        hsa_ext_image_get_capability_with_layout as *const (),
        hsa_ext_image_data_get_info_with_layout as *const (),
        hsa_ext_image_create_with_layout as *const (),
        hsa_ext_sampler_create_v2 as *const (),
    ];
    functions
        .into_iter()
        .take(if minor == 0 { 10 } else { functions.len() })
        .map(|function| function as usize)
        .collect()
}

exports! {
    fn hsa_amd_image_get_info_max_dim(_, agent: &Agent, attribute: u32, value: Info) {
        Status::InvalidArgument.unless(attribute <= 0x3008)?;
        agent_info(agent, attribute, &value)
    }

    fn hsa_ext_image_get_capability(_, _agent: &Agent, _geometry: Geometry, _format: Address, mask: Out<u32>) {
        mask.write(HSA_EXT_IMAGE_CAPABILITY_NOT_SUPPORTED)
    }

    fn hsa_ext_image_get_capability_with_layout(
        _, _agent: &Agent, _geometry: Geometry, _format: Address, _layout: Within<1, 1>, mask: Out<u32>,
    ) {
        mask.write(HSA_EXT_IMAGE_CAPABILITY_NOT_SUPPORTED)
    }

    fn hsa_ext_image_data_get_info | hsa_ext_image_data_get_info_with_layout
        | hsa_ext_image_create | hsa_ext_image_create_with_layout | hsa_amd_image_create(_, _agent: &Agent) {
        Err(Status::ImageFormatUnsupported.because("images are not supported"))
    }

    fn hsa_ext_sampler_create | hsa_ext_sampler_create_v2(_, _agent: &Agent) {
        Err(Status::SamplerUnsupported.because("samplers are not supported"))
    }

    // No image or sampler can exist.
    fn hsa_ext_image_destroy | hsa_ext_image_copy | hsa_ext_image_import | hsa_ext_image_export
        | hsa_ext_image_clear | hsa_ext_sampler_destroy(_, _agent: &Agent) {
        Err(Status::InvalidArgument.into())
    }
}
