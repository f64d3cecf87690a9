//! What the runtime knows of each range that it has handed out or been shown.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use wavelift_backend::{ALIAS_BIT, Access};

use super::vmem::PhysicalMemory;
use super::{Exposure, Memory};
use crate::{Pool, Result, Status};

/// Where a range came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A pool.
    Allocated,
    /// The loader.
    Code,
    /// The client's own memory.
    Locked,
    /// Another process.
    Attached,
    /// Addresses that are reserved, with nothing mapped.
    Reserved,
    /// A mapping in reserved addresses.
    Mapped,
}

/// The answer to a query about a pointer.
#[derive(Clone, Debug)]
pub struct PointerInfo {
    /// Where the range around it came from.
    pub origin: Origin,
    /// The range's first address.
    pub start: u64,
    /// The same, as kernels are told it.
    pub agent_start: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Its pool, which a bare reservation lacks.
    pub pool: Option<Pool>,
    /// What the client attached to it.
    pub user_data: u64,
    /// The indices of the GPU agents that may access it.
    pub accessible: Vec<usize>,
}

/// Something to call when an allocation is freed.
pub struct Notifier {
    /// The address that the client named.
    pub address: u64,
    /// What tells this notifier from others at that address.
    pub key: u64,
    /// What to call.
    pub notify: Box<dyn FnOnce() + Send>,
}

pub(super) struct Record {
    pub(super) exposure: Exposure,
    /// The same memory under its second address.
    pub(super) alias: Option<Exposure>,
    pub(super) origin: Origin,
    pub(super) pool: Pool,
    pub(super) user_data: u64,
    pub(super) notifiers: Vec<Notifier>,
    pub(super) charge: Option<Charge>,
    /// The file behind an allocation that has been shared with other processes.
    pub(super) shared: Option<File>,
    pub(super) mapping: Option<VirtualMapping>,
}

pub(super) struct VirtualMapping {
    pub(super) physical: Arc<PhysicalMemory>,
    /// The HSA permission that each agent was last given.
    pub(super) permissions: BTreeMap<usize, super::Permission>,
}

impl Record {
    pub(super) fn new(exposure: Exposure, origin: Origin, pool: Pool) -> Self {
        Self {
            exposure,
            alias: None,
            origin,
            pool,
            user_data: 0,
            notifiers: Vec::new(),
            charge: None,
            shared: None,
            mapping: None,
        }
    }

    pub(super) fn agent_address(&self) -> u64 {
        self.alias.as_ref().unwrap_or(&self.exposure).address()
    }
}

/// Bytes counted against a pool until this is dropped.
pub(super) struct Charge {
    used: Arc<AtomicU64>,
    bytes: u64,
}

impl Charge {
    pub(super) fn new(used: &Arc<AtomicU64>, bytes: u64, limit: u64) -> Result<Self> {
        let add = |used: u64| used.checked_add(bytes).filter(|&total| total <= limit);
        used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).map_err(|_| Status::OutOfResources)?;
        Ok(Self { used: used.clone(), bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Records {
    /// Ranges that the runtime made, by start. They never overlap.
    pub(super) owned: BTreeMap<u64, Record>,
    /// Locked ranges, which may overlap and even coincide; the latest is last.
    pub(super) locked: BTreeMap<u64, Vec<Record>>,
    /// No live locked range is longer, which bounds the search for the one around an address.
    pub(super) longest_lock: u64,
}

impl Records {
    /// The range that holds `address`.
    pub(super) fn around(&mut self, address: u64) -> Option<&mut Record> {
        let address = address & !ALIAS_BIT;
        let holds = |record: &&mut Record| record.exposure.allocation().contains(address);
        let owned = self.owned.range_mut(..=address).next_back().map(|(_, record)| record).filter(holds);
        let locked = self.locked.range_mut(address.saturating_sub(self.longest_lock)..=address).rev();
        owned.or_else(|| locked.flat_map(|(_, records)| records.iter_mut().rev()).find(holds))
    }

    /// Removes the range that starts at `address`, if it came from `origin`.
    pub(super) fn take(&mut self, address: u64, origin: Origin) -> Option<Record> {
        self.owned.get(&address).filter(|record| record.origin == origin)?;
        self.owned.remove(&address)
    }
}

impl Memory {
    /// Describes the range around `address`, if the runtime knows one.
    pub fn pointer_info(&self, address: u64) -> Option<PointerInfo> {
        let describe = |record: &mut Record| {
            let allocation = record.exposure.allocation();
            let allowed = |device| record.exposure.registration.access(device) != Access::None;
            let accessible = self.topology.gpus().filter(|agent| agent.device().is_some_and(allowed));
            PointerInfo {
                origin: record.origin,
                start: allocation.start,
                agent_start: record.agent_address(),
                size: allocation.size,
                pool: Some(record.pool),
                user_data: record.user_data,
                accessible: accessible.map(|agent| agent.index).collect(),
            }
        };
        let known = self.records.lock().around(address).map(describe);
        known.or_else(|| self.reservation_info(address))
    }

    /// Attaches a value of the client's to the range around `address`.
    pub fn set_user_data(&self, address: u64, user_data: u64) -> Result<()> {
        self.records.lock().around(address).ok_or(Status::InvalidArgument)?.user_data = user_data;
        Ok(())
    }

    /// Has `notifier` called when the allocation around its address is freed.
    pub fn add_notifier(&self, notifier: Notifier) -> Result<()> {
        let mut records = self.records.lock();
        let record = records.around(notifier.address).filter(|record| record.origin == Origin::Allocated);
        record.ok_or(Status::InvalidAllocation)?.notifiers.push(notifier);
        Ok(())
    }

    /// Removes the notifiers with this address and key.
    pub fn remove_notifier(&self, address: u64, key: u64) -> Result<()> {
        let mut records = self.records.lock();
        let notifiers = &mut records.around(address).ok_or(Status::InvalidArgument)?.notifiers;
        let removed = notifiers.extract_if(.., |notifier| notifier.address == address && notifier.key == key).count();
        Status::InvalidArgument.unless(removed > 0)
    }
}
