//! Agents and their caches.

use wavelift_runtime::{Agent, Cache, Gpu, Queue, Status};

use super::isa::HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR;
use super::system::extension_mask;
use crate::amd;
use crate::argument::{Info, Out, Profile, Visitor, argument, padded};
use crate::export::{Verdict, traverse};
use crate::handle::{Tag, agent_handle, isa_handle};

/// The number of queues that clients plan with. Only memory and threads limit how many there can be.
const QUEUES: u32 = 128;

struct AgentCache<'r>(&'r Agent, &'r Cache);
argument!(AgentCache<'r>, |raw: u64, runtime| {
    let find = |index: usize| {
        let agent = runtime.topology.agents.get(index >> 8)?;
        Some(Self(agent, agent.caches.get(index & 0xff)?))
    };
    Ok(Tag::Cache.index(raw).and_then(find).ok_or(Status::InvalidCache)?)
});

exports! {
    fn hsa_iterate_agents(runtime, callback: Visitor, data: u64) -> Verdict {
        traverse(&runtime.topology.agents, |agent| callback.0(agent_handle(agent.index), data))
    }

    fn hsa_agent_get_info(runtime, agent: &Agent, attribute: u32, value: Info) {
        let (gpu, is_gpu) = (agent.gpu(), agent.gpu().is_some());
        let on_gpu = |limit: u32| if is_gpu { limit } else { 0 };
        let cache_size = |level| agent.caches.iter().find(|cache| cache.level == level).map_or(0, |cache| cache.size);
        answer!(attribute => value {
            HSA_AGENT_INFO_NAME = 0 => padded::<64>(agent.name()),
            HSA_AGENT_INFO_VENDOR_NAME = 1 => padded::<64>(if is_gpu { "AMD" } else { "CPU" }),
            HSA_AGENT_INFO_FEATURE = 2 | HSA_AGENT_INFO_DEVICE = 17 => u32::from(is_gpu),
            HSA_AGENT_INFO_MACHINE_MODEL = 3 => 1u32,
            HSA_AGENT_INFO_PROFILE = 4 => u32::from(!is_gpu),
            HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE = 5
            | HSA_AGENT_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES = 23 => HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR,
            HSA_AGENT_INFO_WAVEFRONT_SIZE = 6 => gpu.map_or(0, |gpu| gpu.isa.target.default_wave_size().lanes()),
            HSA_AGENT_INFO_WORKGROUP_MAX_DIM = 7 => [on_gpu(Gpu::MAX_WORKGROUP_SIZE) as u16; 3],
            HSA_AGENT_INFO_WORKGROUP_MAX_SIZE = 8 => on_gpu(Gpu::MAX_WORKGROUP_SIZE),
            HSA_AGENT_INFO_GRID_MAX_DIM = 9 => [on_gpu(u32::MAX); 3],
            HSA_AGENT_INFO_GRID_MAX_SIZE = 10 => on_gpu(u32::MAX),
            HSA_AGENT_INFO_FBARRIER_MAX_SIZE = 11 => on_gpu(32),
            HSA_AGENT_INFO_QUEUES_MAX = 12 => on_gpu(QUEUES),
            HSA_AGENT_INFO_QUEUE_MIN_SIZE = 13 => on_gpu(Queue::MIN_SIZE),
            HSA_AGENT_INFO_QUEUE_MAX_SIZE = 14 => on_gpu(Queue::MAX_SIZE),
            HSA_AGENT_INFO_QUEUE_TYPE = 15 => 0u32,
            HSA_AGENT_INFO_NODE = 16 => agent.index as u32,
            HSA_AGENT_INFO_CACHE_SIZE = 18 => [1, 2, 3, 4].map(cache_size),
            HSA_AGENT_INFO_ISA = 19 => gpu.map_or(0, |gpu| isa_handle(gpu.isa)),
            HSA_AGENT_INFO_EXTENSIONS = 20 => extension_mask(Some(agent)),
            HSA_AGENT_INFO_VERSION_MAJOR = 21 | HSA_AGENT_INFO_VERSION_MINOR = 22 => 1u16,
            HSA_AGENT_INFO_FAST_F16_OPERATION = 24 => is_gpu,
        } else {
            amd::agent::info(runtime, agent, attribute, &value)
        })
    }

    fn hsa_agent_get_exception_policies(_, _agent: &Agent, _profile: Profile, mask: Out<u16>) {
        mask.write(0)
    }

    fn hsa_agent_iterate_caches(_, agent: &Agent, callback: Visitor, data: u64) -> Verdict {
        traverse(0..agent.caches.len(), |cache| callback.0(Tag::Cache.handle(agent.index << 8 | cache), data))
    }

    fn hsa_cache_get_info(_, found: AgentCache, attribute: u32, value: Info) {
        let AgentCache(agent, cache) = found;
        let name = format!("{} L{}\0", agent.name(), cache.level);
        answer!(attribute => value {
            HSA_CACHE_INFO_NAME_LENGTH = 0 => name.len() as u32,
            HSA_CACHE_INFO_NAME = 1 => name.as_str(),
            HSA_CACHE_INFO_LEVEL = 2 => cache.level,
            HSA_CACHE_INFO_SIZE = 3 => cache.size,
        })
    }
}
