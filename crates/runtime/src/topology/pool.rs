//! Memory pools, which the core API calls regions, and how agents reach them.

use wavelift_backend::{HUGE_PAGE, PAGE};

use super::{Agent, AgentKind, Topology};

/// What a pool holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    /// Global memory that all agents see coherently.
    Fine,
    /// Fine-grained memory that may also hold kernel arguments.
    Kernarg,
    /// Global memory that is coherent between dispatches.
    Coarse,
    /// Global memory whose system-scope atomics are coherent between GPUs.
    ExtendedFine,
    /// LDS, which only a dispatch can allocate.
    Group,
}

/// A memory pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    /// Its place in [`Topology::pools`].
    pub index: usize,
    /// Its agent's place in [`Topology::agents`].
    pub owner: usize,
    /// The back end's device that it is on, or `None` for host memory.
    pub device: Option<usize>,
    /// What it holds.
    pub kind: PoolKind,
    /// Its size in bytes. The global pools of one agent share their memory.
    pub size: u64,
    /// The largest allocation in bytes, or 0 if it allows none.
    pub largest_allocation: u64,
    /// Whether the host may touch its memory in place.
    pub host_accessible: bool,
}

impl Pool {
    /// The unit and alignment of its allocations, or 0 if it allows none.
    pub fn granule(&self) -> u64 {
        if self.kind == PoolKind::Group { 0 } else { PAGE }
    }

    /// The unit in which allocations are most efficient.
    pub fn recommended_granule(&self) -> u64 {
        if self.device.is_some() && self.granule() != 0 { HUGE_PAGE } else { self.granule() }
    }
}

/// Whether an agent can reach a pool's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolAccess {
    /// It cannot.
    Never,
    /// It can.
    ByDefault,
    /// It can, for each allocation that it is given access to.
    OnRequest,
}

/// The connection between two agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// What kind of bus it presents itself as.
    pub bus: Bus,
    /// The distance, where 10 is a NUMA node's to itself.
    pub distance: u32,
    /// Whether atomics work across it.
    pub atomics: bool,
}

/// The kinds of [`Link`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bus {
    /// Between processor sockets.
    Socket,
    /// PCI Express.
    Pcie,
    /// AMD's link between GPUs.
    Xgmi,
}

impl Topology {
    /// The pools that belong to `agent`.
    pub fn pools_of(&self, agent: &Agent) -> impl Iterator<Item = &Pool> {
        self.pools.iter().filter(|pool| pool.owner == agent.index)
    }

    /// The agent's pool for ordinary memory.
    pub fn coarse_pool(&self, agent: &Agent) -> Pool {
        *self.pools_of(agent).find(|pool| pool.kind == PoolKind::Coarse).expect("every agent has one")
    }

    /// The regions that the core API lists for `agent`: its own, and then the host's.
    pub fn regions_of(&self, agent: &Agent) -> impl Iterator<Item = &Pool> {
        let host = self.pools.iter().filter(|pool| pool.device.is_none() && pool.owner != agent.index);
        self.pools_of(agent).chain(host)
    }

    /// Whether `agent` can reach `pool`.
    pub fn access(&self, agent: &Agent, pool: &Pool) -> PoolAccess {
        if pool.owner == agent.index || (pool.device.is_none() && agent.gpu().is_none()) {
            PoolAccess::ByDefault
        } else if agent.gpu().is_none() && wavelift_backend::allocations_are_watched() {
            // Otherwise HIP writes device memory itself, where the checker cannot see it.
            PoolAccess::Never
        } else if pool.host_accessible {
            PoolAccess::OnRequest
        } else {
            PoolAccess::Never
        }
    }

    /// The link from `agent` to `pool`, unless the pool is its own or out of its reach.
    pub fn link(&self, agent: &Agent, pool: &Pool) -> Option<Link> {
        if pool.owner == agent.index || self.access(agent, pool) == PoolAccess::Never {
            return None;
        }
        let between = |from: usize, to: usize| match (&self.agents[from].kind, &self.agents[to].kind) {
            (AgentKind::Cpu(from), AgentKind::Cpu(to)) if from.numa_node != to.numa_node => {
                from.distances.iter().find(|(node, _)| *node == to.numa_node).map_or(20, |&(_, distance)| distance)
            }
            _ => 0,
        };
        let to_host = |gpu: &super::Gpu, cpu| Link {
            bus: Bus::Pcie,
            distance: 20 + between(gpu.nearest_cpu, cpu),
            atomics: gpu.info.host_atomics,
        };
        Some(match (agent.gpu(), self.agents[pool.owner].gpu()) {
            (None, None) => Link { bus: Bus::Socket, distance: between(agent.index, pool.owner), atomics: true },
            (Some(gpu), None) => to_host(gpu, pool.owner),
            (None, Some(gpu)) => to_host(gpu, agent.index),
            (Some(_), Some(_)) => Link { bus: Bus::Xgmi, distance: 15, atomics: true },
        })
    }
}
