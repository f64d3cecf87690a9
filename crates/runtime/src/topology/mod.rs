//! The agents and their memory pools, which are fixed when the runtime starts.

mod host;
mod pool;
mod visibility;

use std::path::Path;

pub use pool::{Bus, Link, Pool, PoolAccess, PoolKind};
use wavelift_backend::{DeviceInfo, PciAddress};
use wavelift_isa::{Architecture, FeatureSetting, TargetId};

/// Every agent and pool.
#[derive(Debug)]
pub struct Topology {
    /// One CPU agent for each NUMA node, and then the visible GPUs.
    pub agents: Vec<Agent>,
    /// The pools of all agents.
    pub pools: Vec<Pool>,
}

/// A processor that takes part in HSA.
#[derive(Debug)]
pub struct Agent {
    /// Its place in [`Topology::agents`], which is also its node id.
    pub index: usize,
    /// What it is.
    pub kind: AgentKind,
    /// Its data caches, the smallest first.
    pub caches: Vec<Cache>,
}

/// The kinds of [`Agent`].
#[derive(Debug)]
pub enum AgentKind {
    /// The processors of one NUMA node.
    Cpu(CpuNode),
    /// A device that runs kernels.
    Gpu(Gpu),
}

/// One NUMA node of the host.
#[derive(Debug)]
pub struct CpuNode {
    /// The processor's model.
    pub name: String,
    /// Linux's number for the node.
    pub numa_node: u32,
    /// The number of logical processors.
    pub cores: u32,
    /// The clock in MHz, or 0 if unknown.
    pub clock_mhz: u32,
    /// Bytes of memory.
    pub memory_size: u64,
    /// Each node's number and its distance from this one.
    pub distances: Vec<(u32, u32)>,
}

/// A back end's device, presented as an AMD GPU.
#[derive(Debug)]
pub struct Gpu {
    /// The back end's index for it.
    pub device: usize,
    /// What the back end says of it.
    pub info: DeviceInfo,
    /// Its instruction set.
    pub isa: TargetId,
    /// Its place on the PCI bus.
    pub pci: PciAddress,
    /// `GPU-` and 16 hexadecimal digits.
    pub uuid: String,
    /// The index of the closest CPU agent.
    pub nearest_cpu: usize,
}

/// A data cache.
#[derive(Clone, Copy, Debug)]
pub struct Cache {
    /// 1 for the one closest to the processor.
    pub level: u8,
    /// Its size in bytes.
    pub size: u32,
    /// The size of a line in bytes.
    pub line_size: u32,
}

impl Agent {
    /// The GPU, if this agent is one.
    pub fn gpu(&self) -> Option<&Gpu> {
        match &self.kind {
            AgentKind::Gpu(gpu) => Some(gpu),
            AgentKind::Cpu(_) => None,
        }
    }

    /// The back end's index for it, if it is a GPU.
    pub fn device(&self) -> Option<usize> {
        self.gpu().map(|gpu| gpu.device)
    }

    /// The target's name for a GPU, and the model for a CPU.
    pub fn name(&self) -> &str {
        match &self.kind {
            AgentKind::Gpu(gpu) => gpu.isa.target.name(),
            AgentKind::Cpu(node) => &node.name,
        }
    }
}

impl Gpu {
    /// The most work-items in a workgroup, and in each of its dimensions.
    pub const MAX_WORKGROUP_SIZE: u32 = 1024;

    /// The number of compute units. RDNA's come in pairs, and clients count the pairs.
    pub fn compute_units(&self) -> u32 {
        self.info.compute_units.max(1) * if self.isa.target.is_rdna() { 2 } else { 1 }
    }

    /// The number of SIMDs in each compute unit of the real GPU.
    pub fn simds_per_compute_unit(&self) -> u32 {
        if self.isa.target.is_rdna() { 2 } else { 4 }
    }

    /// The number of waves that each compute unit of the real GPU holds.
    pub fn waves_per_compute_unit(&self) -> u32 {
        waves_per_compute_unit(self.isa)
    }

    /// A name that says both what it stands in for and what it is.
    pub fn product_name(&self) -> String {
        format!("wavelift {} on {}", self.isa.target, self.info.name)
    }
}

/// The number of waves that each compute unit holds on GPUs with this instruction set.
pub fn waves_per_compute_unit(isa: TargetId) -> u32 {
    match isa.target.architecture() {
        Architecture::Vega | Architecture::Cdna1 | Architecture::Rdna1 => 40,
        _ => 32,
    }
}

/// A UUID that depends only on the address and the target, and whose first digits already differ between GPUs.
fn uuid(pci: PciAddress, isa: TargetId) -> String {
    let place = u64::from(pci.domain) << 32 | u64::from(u32::from_be_bytes([0, pci.bus, pci.device, pci.function]));
    let identity = place | u64::from(isa.target.elf_mach()) << 24;
    // An odd multiplier mixes the bits and maps no two identities to one.
    format!("GPU-{:016x}", identity.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

impl Topology {
    /// Describes this machine and `devices`. `visible` is the value of `ROCR_VISIBLE_DEVICES`.
    pub(crate) fn discover(devices: &[DeviceInfo], visible: Option<&str>) -> Self {
        let root = Path::new("/");
        let nodes = host::cpu_nodes(root);
        let mut unused = host::unused_pci_addresses(root);
        let gpu = |(device, info): (usize, &DeviceInfo)| {
            let pci = info.pci.or_else(|| unused.next()).expect("domains do not run out");
            let isa = info.target.with_gpu_defaults();
            let nearest_cpu = nodes.iter().position(|(node, _)| Some(node.numa_node) == info.numa_node).unwrap_or(0);
            // Programs divide by the clock.
            let clock_mhz = if info.clock_mhz == 0 { nodes[nearest_cpu].0.clock_mhz } else { info.clock_mhz };
            Some(Gpu {
                device,
                info: DeviceInfo { clock_mhz, ..info.clone() },
                isa,
                pci,
                uuid: uuid(pci, isa),
                nearest_cpu,
            })
        };
        let mut gpus: Vec<_> = devices.iter().enumerate().map(gpu).collect();
        let uuids: Vec<_> = gpus.iter().flatten().map(|gpu| gpu.uuid.clone()).collect();
        let order = visible.map_or_else(|| (0..gpus.len()).collect(), |list| visibility::select(list, &uuids));

        let mut topology = Self { agents: Vec::new(), pools: Vec::new() };
        for (node, caches) in nodes {
            topology.add(AgentKind::Cpu(node), caches);
        }
        for gpu in order.into_iter().filter_map(|index| gpus[index].take()) {
            // Kernels use the host's caches on the CPU. Elsewhere, clients still need some size to plan with.
            let host = topology.agents[gpu.nearest_cpu].caches.clone();
            let typical = [(1, 16 << 10), (2, 4 << 20)].map(|(level, size)| Cache { level, size, line_size: 64 });
            let caches = if gpu.info.host_accessible && host.len() >= 2 { host } else { typical.to_vec() };
            topology.add(AgentKind::Gpu(gpu), caches);
        }
        topology
    }

    fn add(&mut self, kind: AgentKind, caches: Vec<Cache>) {
        let owner = self.agents.len();
        let mut add_pool = |kind, device, size, largest_allocation, host_accessible| {
            let index = self.pools.len();
            self.pools.push(Pool { index, owner, device, kind, size, largest_allocation, host_accessible });
        };
        match &kind {
            AgentKind::Cpu(node) => {
                for kind in [PoolKind::Fine, PoolKind::Kernarg, PoolKind::Coarse] {
                    add_pool(kind, None, node.memory_size, host::memory_size(), true);
                }
            }
            AgentKind::Gpu(Gpu { device, info, .. }) => {
                let size = info.memory_size / wavelift_backend::PAGE * wavelift_backend::PAGE;
                let fine = info.host_accessible.then_some(PoolKind::Fine);
                for kind in [PoolKind::Coarse, PoolKind::ExtendedFine].into_iter().chain(fine) {
                    add_pool(kind, Some(*device), size, size, info.host_accessible);
                }
                add_pool(PoolKind::Group, Some(*device), info.target.target.lds_size().into(), 0, false);
            }
        }
        self.agents.push(Agent { index: owner, kind, caches });
    }

    /// The GPU agents.
    pub fn gpus(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter().filter(|agent| agent.gpu().is_some())
    }

    /// Whether the GPUs replay an access after a page fault: `xnack+`.
    pub fn has_xnack(&self) -> bool {
        self.agents.iter().filter_map(Agent::gpu).any(|gpu| gpu.isa.xnack == FeatureSetting::On)
    }

    /// Whether kernels may touch any memory of the program's, registered or not.
    pub fn reaches_pageable_memory(&self) -> bool {
        self.has_xnack() && self.is_unified()
    }

    /// Whether all device memory is host memory, as virtual memory, SVM and sharing between processes need.
    pub fn is_unified(&self) -> bool {
        self.pools.iter().all(|pool| pool.host_accessible || pool.kind == PoolKind::Group)
    }
}
