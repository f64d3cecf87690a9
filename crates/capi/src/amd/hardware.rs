//! What has no meaning without an AMD GPU and its kernel driver. Each function gives the status that ROCr gives on
//! a GPU without the feature.

use wavelift_runtime::{Agent, Status};

use crate::argument::{Address, Visitor};
use crate::handle::GpuAgent;

/// Where a debugger looks for loaded code: a `struct r_debug`, whose version 0 says that there is no list.
#[unsafe(no_mangle)]
static mut _amdgpu_r_debug: [u64; 5] = [0; 5];
versioned!(_amdgpu_r_debug);

exports! {
    // No descriptor can be a graphics driver's buffer for these agents.
    fn hsa_amd_interop_map_buffer | hsa_amd_interop_unmap_buffer(_) {
        Err(Status::InvalidArgument.because("graphics interop needs an AMD GPU"))
    }

    fn hsa_amd_portable_export_dmabuf | hsa_amd_portable_export_dmabuf_v2(
        runtime, address: Address, _size: u64, _descriptor: Address, _offset: Address,
    ) {
        runtime.memory.pointer_info(address.0).ok_or(Status::InvalidAllocation)?;
        Err(Status::InvalidAgent.because("exporting a dma-buf needs an AMD GPU"))
    }

    fn hsa_amd_portable_close_dmabuf(_) {
        Err(Status::ResourceFree.into())
    }

    fn hsa_amd_spm_acquire | hsa_amd_spm_release | hsa_amd_spm_set_dest_buffer(_, _agent: GpuAgent) {
        Err(Status::Error.because("performance counters need an AMD GPU"))
    }

    fn hsa_amd_agent_set_async_scratch_limit(_, _agent: GpuAgent) {
        Err(Status::InvalidArgument.into())
    }

    // The logs are of hardware packets.
    fn hsa_amd_enable_logging(_) {
        Err(Status::NotSupported.into())
    }

    // There is no configuration, so no session can be created and none exists.
    fn hsa_ven_amd_pcs_iterate_configuration(_, _agent: &Agent, _callback: Visitor) {
        Ok(())
    }

    fn hsa_ven_amd_pcs_create | hsa_ven_amd_pcs_create_from_id | hsa_ven_amd_pcs_destroy
        | hsa_ven_amd_pcs_start | hsa_ven_amd_pcs_stop | hsa_ven_amd_pcs_flush(_) {
        Err(Status::InvalidArgument.because("PC sampling needs an AMD GPU"))
    }
}
