//! Memory pools, access rights and locking.

use wavelift_runtime::{Agent, Bus, Link, Pool, PoolAccess, PoolKind, Result, Runtime, Status};

use crate::argument::{Address, In, Info, Out, Visitor, Within, required};
use crate::export::{Verdict, traverse};
use crate::handle::Tag;
use crate::hsa::memory::shared_info;

const HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED: u32 = 0;
const HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT: u32 = 1;
const HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT: u32 = 2;
const HSA_AMD_LINK_INFO_TYPE_HYPERTRANSPORT: u32 = 0;
const HSA_AMD_LINK_INFO_TYPE_PCIE: u32 = 2;
const HSA_AMD_LINK_INFO_TYPE_XGMI: u32 = 4;

/// Any of the PCIe, contiguous, executable and uncached flags, all of which every allocation satisfies.
type AllocationFlags = Within<0, 15>;

/// An `hsa_amd_memory_pool_link_info_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct LinkInfo {
    /// Latencies and bandwidths, which are not modelled.
    timing: [u32; 4],
    atomic_support_32bit: bool,
    atomic_support_64bit: bool,
    coherent_support: bool,
    link_type: u32,
    numa_distance: u32,
}

impl From<Link> for LinkInfo {
    fn from(link: Link) -> Self {
        Self {
            timing: [0; 4],
            atomic_support_32bit: link.atomics,
            atomic_support_64bit: link.atomics,
            coherent_support: link.atomics,
            link_type: match link.bus {
                Bus::Socket => HSA_AMD_LINK_INFO_TYPE_HYPERTRANSPORT,
                Bus::Pcie => HSA_AMD_LINK_INFO_TYPE_PCIE,
                Bus::Xgmi => HSA_AMD_LINK_INFO_TYPE_XGMI,
            },
            numa_distance: link.distance,
        }
    }
}

fn lock(runtime: &Runtime, address: u64, size: u64, agents: &In<u64>, count: i32, pool: &Pool) -> Result<u64> {
    Status::InvalidArgument.unless(count >= 0 && agents.is_null() == (count == 0))?;
    let agents = agents.each(count as u32, runtime)?;
    // SAFETY: the caller asks for kernels to have access to this memory of its own.
    unsafe { runtime.memory.lock(address, size, &agents, pool) }
}

exports! {
    fn hsa_amd_agent_iterate_memory_pools(runtime, agent: &Agent, callback: Visitor, data: u64) -> Verdict {
        traverse(runtime.topology.pools_of(agent), |pool| callback.0(Tag::Pool.handle(pool.index), data))
    }

    fn hsa_amd_memory_pool_get_info(_, pool: &Pool, attribute: u32, value: Info) {
        let location = || required((pool.kind != PoolKind::Group).then_some(u32::from(pool.device.is_some())));
        answer!(attribute => value {
            HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL = 15 => pool.device.is_none(),
            HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE = 16 => pool.largest_allocation,
            HSA_AMD_MEMORY_POOL_INFO_LOCATION = 17 => location()?,
            HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE = 18 => pool.recommended_granule(),
        } else {
            shared_info(pool, attribute, &value)
        })
    }

    fn hsa_amd_agent_memory_pool_get_info(runtime, agent: &Agent, pool: &Pool, attribute: u32, value: Info) {
        let link = runtime.topology.link(agent, pool);
        answer!(attribute => value {
            HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS = 0 => match runtime.topology.access(agent, pool) {
                PoolAccess::Never => HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED,
                PoolAccess::ByDefault => HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT,
                PoolAccess::OnRequest => HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT,
            },
            HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS = 1 => u32::from(link.is_some()),
            HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO = 2 => link.map(LinkInfo::from).as_slice(),
        })
    }

    fn hsa_amd_memory_pool_allocate(runtime, pool: &Pool, size: u64, _flags: AllocationFlags, address: Out<u64>) {
        address.write(runtime.memory.allocate(pool, size)?)
    }

    fn hsa_amd_agents_allow_access(runtime, count: u32, agents: In<u64>, flags: In<u32>, address: Address) {
        Status::InvalidArgument.unless(flags.is_null())?;
        runtime.memory.allow_access(&agents.each(count, runtime)?, address.0)
    }

    fn hsa_amd_memory_pool_can_migrate(runtime, from: &Pool, to: &Pool, result: Out<bool>) {
        result.write(runtime.memory.can_migrate(from, to))
    }

    fn hsa_amd_memory_migrate(runtime, address: Address, pool: &Pool, _flags: Within<0, 0>) {
        runtime.memory.migrate(address.0, pool)
    }

    fn hsa_amd_memory_lock(runtime, address: u64, size: u64, agents: In<u64>, count: i32, locked: Out<u64>) {
        let pool = runtime.topology.coarse_pool(&runtime.topology.agents[0]);
        locked.write(lock(runtime, address, size, &agents, count, &pool)?)
    }

    fn hsa_amd_memory_lock_to_pool(
        runtime, address: u64, size: u64, agents: In<u64>, count: i32, pool: &Pool, _flags: AllocationFlags,
        locked: Out<u64>,
    ) {
        locked.write(lock(runtime, address, size, &agents, count, pool)?)
    }

    fn hsa_amd_memory_unlock(runtime, address: u64) {
        runtime.memory.unlock(address);
        Ok(())
    }
}
