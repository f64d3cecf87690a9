//! Regions and memory.

use wavelift_runtime::{Agent, Permission, Pool, PoolKind, Result, Status, Transfer};

use crate::argument::{Address, Info, Out, Visitor};
use crate::export::{Verdict, traverse};
use crate::handle::{Region, Tag};

const HSA_REGION_SEGMENT_GLOBAL: u32 = 0;
const HSA_REGION_SEGMENT_GROUP: u32 = 3;
const HSA_REGION_GLOBAL_FLAG_KERNARG: u32 = 1;
const HSA_REGION_GLOBAL_FLAG_FINE_GRAINED: u32 = 2;
const HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED: u32 = 4;
const HSA_REGION_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED: u32 = 8;

pub(crate) fn global_flags(pool: &Pool) -> u32 {
    match pool.kind {
        PoolKind::Fine => HSA_REGION_GLOBAL_FLAG_FINE_GRAINED,
        PoolKind::Kernarg => HSA_REGION_GLOBAL_FLAG_FINE_GRAINED | HSA_REGION_GLOBAL_FLAG_KERNARG,
        PoolKind::Coarse => HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED,
        PoolKind::ExtendedFine => HSA_REGION_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED,
        PoolKind::Group => 0,
    }
}

/// Answers the attributes that regions and pools share, numbers included.
pub(crate) fn shared_info(pool: &Pool, attribute: u32, value: &Info) -> Result<()> {
    let is_global = pool.kind != PoolKind::Group;
    answer!(attribute => value {
        HSA_REGION_INFO_SEGMENT = 0 => if is_global { HSA_REGION_SEGMENT_GLOBAL } else { HSA_REGION_SEGMENT_GROUP },
        HSA_REGION_INFO_GLOBAL_FLAGS = 1 => global_flags(pool),
        HSA_REGION_INFO_SIZE = 2 => pool.size,
        HSA_REGION_INFO_RUNTIME_ALLOC_ALLOWED = 5 => is_global,
        HSA_REGION_INFO_RUNTIME_ALLOC_GRANULE = 6 | HSA_REGION_INFO_RUNTIME_ALLOC_ALIGNMENT = 7 => pool.granule(),
    })
}

exports! {
    fn hsa_agent_iterate_regions(runtime, agent: &Agent, callback: Visitor, data: u64) -> Verdict {
        traverse(runtime.topology.regions_of(agent), |pool| callback.0(Tag::Pool.handle(pool.index), data))
    }

    fn hsa_region_get_info(_, region: Region, attribute: u32, value: Info) {
        answer!(attribute => value {
            HSA_REGION_INFO_ALLOC_MAX_SIZE = 4 => region.0.largest_allocation,
            HSA_REGION_INFO_ALLOC_MAX_PRIVATE_WORKGROUP_SIZE = 8
            | HSA_AMD_REGION_INFO_BUS_WIDTH = 0xA002
            | HSA_AMD_REGION_INFO_MAX_CLOCK_FREQUENCY = 0xA003 => 0u32,
            HSA_AMD_REGION_INFO_HOST_ACCESSIBLE = 0xA000 => region.0.device.is_none(),
            HSA_AMD_REGION_INFO_BASE = 0xA001 => 0u64,
        } else {
            shared_info(region.0, attribute, &value)
        })
    }

    fn hsa_memory_allocate(runtime, region: Region, size: u64, address: Out<u64>) {
        address.write(runtime.memory.allocate_in_region(region.0, size)?)
    }

    fn hsa_memory_free | hsa_amd_memory_pool_free(runtime, address: u64) {
        runtime.memory.free(address)
    }

    fn hsa_memory_copy(runtime, destination: u64, source: u64, size: u64) {
        // SAFETY: the caller passes buffers of that size.
        unsafe { runtime.memory.copy(&Transfer::linear(destination, source, size)) }
    }

    fn hsa_memory_assign_agent(runtime, address: Address, agent: &Agent, access: Permission) {
        Status::InvalidArgument.unless(access != Permission::None)?;
        runtime.memory.assign(agent, address.0);
        Ok(())
    }

    // Registering is a hint to full-profile agents. It gives a base-profile GPU no access.
    fn hsa_memory_register(_, address: u64, size: u64) {
        Status::InvalidArgument.unless(address == 0 || size != 0)
    }

    fn hsa_memory_deregister(_, _address: u64, _size: u64) {
        Ok(())
    }
}
