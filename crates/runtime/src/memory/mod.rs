//! Allocating memory, and giving GPUs access to it.

mod copy;
mod exposure;
mod ipc;
mod lock;
pub(crate) mod os;
mod record;
pub(crate) mod slab;
mod svm;
mod vmem;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use copy::{Pitched, Transfer};
pub(crate) use exposure::Exposure;
pub use ipc::IpcHandle;
use parking_lot::Mutex;
use record::{Charge, Record, Records};
pub use record::{Notifier, Origin, PointerInfo};
pub use svm::{SvmAccess, SvmAttributes};
pub use vmem::{Permission, PhysicalMemory};
use wavelift_backend::{Access, Allocation, AllocationKind, Arena, Backend, Block, HUGE_PAGE, MemoryMap, PAGE};

use crate::{Agent, HandleTable, Pool, PoolAccess, Result, Status, Topology};

/// All the memory that the runtime manages.
pub struct Memory {
    pub(crate) map: Arc<MemoryMap>,
    records: Mutex<Records>,
    reservations: Mutex<vmem::Reservations>,
    physical: HandleTable<PhysicalMemory>,
    svm: Mutex<svm::Ranges>,
    arena: Arena,
    /// What is added to each allocation of a GPU's memory.
    padding: u64,
    host_used: Arc<AtomicU64>,
    device_used: Vec<Arc<AtomicU64>>,
    topology: Arc<Topology>,
    pub(crate) backend: Arc<dyn Backend>,
}

impl Memory {
    pub(crate) fn new(backend: Arc<dyn Backend>, topology: Arc<Topology>, padding: u64) -> Self {
        let map =
            if topology.reaches_pageable_memory() { MemoryMap::with_pageable_memory() } else { MemoryMap::default() };
        Self {
            map: Arc::new(map),
            records: Mutex::default(),
            reservations: Mutex::default(),
            physical: HandleTable::new(Status::InvalidAllocation),
            svm: Mutex::default(),
            arena: Arena::default(),
            padding,
            host_used: Arc::default(),
            device_used: backend.devices().iter().map(|_| Arc::default()).collect(),
            topology,
            backend,
        }
    }

    fn devices(&self) -> impl Iterator<Item = usize> {
        self.topology.agents.iter().filter_map(Agent::device)
    }

    fn used(&self, pool: &Pool) -> &Arc<AtomicU64> {
        pool.device.map_or(&self.host_used, |device| &self.device_used[device])
    }

    fn charge(&self, pool: &Pool, size: u64) -> Result<Charge> {
        Status::InvalidArgument.unless(size != 0)?;
        Status::InvalidAllocation.unless(size <= pool.largest_allocation)?;
        Charge::new(self.used(pool), size.next_multiple_of(PAGE), pool.largest_allocation)
    }

    /// How many bytes `agent` can still allocate.
    pub fn available(&self, agent: &Agent) -> u64 {
        let pool = self.topology.coarse_pool(agent);
        pool.largest_allocation - self.used(&pool).load(Ordering::Relaxed)
    }

    /// Allocates zeroed memory that only the pool's own agent may access, and returns its address.
    pub fn allocate(&self, pool: &Pool, size: u64) -> Result<u64> {
        self.allocate_as(Origin::Allocated, pool, size, pool.device)
    }

    /// Allocates as the core API does: every GPU may access host memory from the start.
    pub fn allocate_in_region(&self, pool: &Pool, size: u64) -> Result<u64> {
        let devices = self.devices().filter(|&device| pool.device.is_none_or(|owner| owner == device));
        self.allocate_as(Origin::Allocated, pool, size, devices)
    }

    /// Allocates the image of a code object for `agent`.
    pub(crate) fn allocate_code(&self, agent: &Agent, size: u64) -> Result<u64> {
        let pool = self.topology.coarse_pool(agent);
        let devices = self.devices().filter(|&device| pool.host_accessible || pool.device == Some(device));
        self.allocate_as(Origin::Code, &pool, size, devices)
    }

    /// Whether the image at `address` is plain host memory. If so, other pages may from now on be mapped over it.
    pub(crate) fn open_code(&self, address: u64) -> bool {
        let mut records = self.records.lock();
        let Some(record) = records.owned.get_mut(&address).filter(|_| self.topology.is_unified()) else { return false };
        let pages = record.exposure.allocation().pages();
        record.exposure.backing.blocks.insert(0, Box::new(os::Unshare(pages)));
        true
    }

    pub(crate) fn free_code(&self, address: u64) {
        let _record = self.records.lock().take(address, Origin::Code);
    }

    fn allocate_as(
        &self,
        origin: Origin,
        pool: &Pool,
        size: u64,
        devices: impl IntoIterator<Item = usize>,
    ) -> Result<u64> {
        let is_padded = origin == Origin::Allocated && pool.device.is_some() && size != 0;
        let size = if is_padded { size.saturating_add(self.padding) } else { size };
        let charge = self.charge(pool, size)?;
        let kind = pool.device.map_or(AllocationKind::System, AllocationKind::Device);
        let kind = if origin == Origin::Code { AllocationKind::Code } else { kind };
        let exposure = if let Some(device) = pool.device {
            let block = self.backend.allocate(device, size)?;
            self.expose(Allocation { start: block.address(), size, kind }, vec![block])
        } else {
            let block = self.arena.allocate(size)?;
            self.expose_host(Allocation { start: block.address(), size, kind }, Some(Box::new(block)))?
        };
        exposure.grant(devices, Access::ReadWrite);
        let address = exposure.address();
        self.records
            .lock()
            .owned
            .insert(address, Record { charge: Some(charge), ..Record::new(exposure, origin, *pool) });
        Ok(address)
    }

    /// Frees an allocation, after calling its notifiers. Address 0 is ignored.
    pub fn free(&self, address: u64) -> Result<()> {
        if address != 0 {
            let mut record = self.records.lock().take(address, Origin::Allocated).ok_or(Status::InvalidAllocation)?;
            record.notifiers.drain(..).for_each(|notifier| (notifier.notify)());
        }
        Ok(())
    }

    /// Gives `agents` access to the range around `address`. Other agents lose theirs, but for its owner.
    pub fn allow_access(&self, agents: &[&Agent], address: u64) -> Result<()> {
        let mut records = self.records.lock();
        let record = records.around(address).ok_or(Status::InvalidArgument)?;
        let reachable = |agent: &&Agent| self.topology.access(agent, &record.pool) != PoolAccess::Never;
        Status::InvalidArgument.unless(!agents.is_empty() && agents.iter().all(reachable))?;
        // ROCr packs small device allocations together and can only add to their rights. Programs rely on that.
        let small = record.pool.device.is_some() && record.exposure.allocation().size < HUGE_PAGE;
        if record.origin == Origin::Allocated && !small {
            let keeps = |device| record.pool.device == device || agents.iter().any(|agent| agent.device() == device);
            record.exposure.grant(self.devices().filter(|&device| !keeps(Some(device))), Access::None);
        }
        agents.iter().for_each(|agent| record.permit(agent, Permission::ReadWrite));
        Ok(())
    }

    /// Whether [`Memory::migrate`] can move an allocation between two pools.
    pub fn can_migrate(&self, from: &Pool, to: &Pool) -> bool {
        from.host_accessible && to.host_accessible
    }

    /// Moves the allocation at `address` to `pool`, whose agent gains access. The address stays the same.
    pub fn migrate(&self, address: u64, pool: &Pool) -> Result<()> {
        let mut records = self.records.lock();
        let record = records.owned.get_mut(&address).filter(|record| record.origin == Origin::Allocated);
        let record = record.ok_or(Status::InvalidArgument)?;
        Status::InvalidMemoryPool.unless(self.can_migrate(&record.pool, pool))?;
        if record.pool.device != pool.device {
            let charge = self.charge(pool, record.exposure.allocation().size);
            record.charge = Some(charge.map_err(|_| Status::OutOfResources)?);
        }
        record.pool = *pool;
        record.exposure.grant(pool.device, Access::ReadWrite);
        Ok(())
    }

    /// Makes `agent` a user of the allocation around `address`. Host memory of the client's own needs no such step.
    pub fn assign(&self, agent: &Agent, address: u64) {
        let mut records = self.records.lock();
        let reachable = |record: &&mut Record| self.topology.access(agent, &record.pool) != PoolAccess::Never;
        if let Some(record) = records.around(address).filter(reachable) {
            record.permit(agent, Permission::ReadWrite);
        }
    }

    /// The devices of `agents`, where an empty list means all.
    fn chosen_devices(&self, agents: &[&Agent]) -> Vec<usize> {
        if agents.is_empty() { self.devices().collect() } else { agents.iter().filter_map(|a| a.device()).collect() }
    }
}
