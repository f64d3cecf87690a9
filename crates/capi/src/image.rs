//! The image extension, which no agent supports.

use wavelift_runtime::{Agent, Result, Status};

use crate::argument::Info;

/// Answers the attributes that the extension adds to agents.
pub(crate) fn agent_info(attribute: u32, value: &Info) -> Result<()> {
    answer!(attribute => value {
        HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS = 0x3000
        | HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS = 0x3001
        | HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS = 0x3002
        | HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS = 0x3008
        | HSA_EXT_AGENT_INFO_MAX_IMAGE_RD_HANDLES = 0x3009
        | HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES = 0x300A
        | HSA_EXT_AGENT_INFO_MAX_SAMPLER_HANDLERS = 0x300B
        | HSA_EXT_AGENT_INFO_IMAGE_LINEAR_ROW_PITCH_ALIGNMENT = 0x300C => 0u32,
        HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS = 0x3003
        | HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS = 0x3004
        | HSA_EXT_AGENT_INFO_IMAGE_2DDEPTH_MAX_ELEMENTS = 0x3005
        | HSA_EXT_AGENT_INFO_IMAGE_2DADEPTH_MAX_ELEMENTS = 0x3006 => [0u32; 2],
        HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS = 0x3007 => [0u32; 3],
    })
}

exports! {
    fn hsa_amd_image_get_info_max_dim(_, _agent: &Agent, attribute: u32, value: Info) {
        Status::InvalidArgument.unless(attribute <= 0x3008)?;
        agent_info(attribute, &value)
    }

    fn hsa_ext_image_get_capability | hsa_ext_image_get_capability_with_layout
        | hsa_ext_image_data_get_info | hsa_ext_image_data_get_info_with_layout
        | hsa_ext_image_create | hsa_ext_image_create_with_layout | hsa_amd_image_create | hsa_ext_image_destroy
        | hsa_ext_image_copy | hsa_ext_image_import | hsa_ext_image_export | hsa_ext_image_clear
        | hsa_ext_sampler_create | hsa_ext_sampler_create_v2 | hsa_ext_sampler_destroy(_, _agent: &Agent) {
        Err(Status::NotSupported.because("images and samplers are not supported"))
    }
}
