//! The memory that kernels may touch: in effect, a page table for each device.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use rangemap::{RangeMap, RangeSet};

use crate::{Block, PAGE, process_mappings};

const FREED_REMEMBERED: usize = 1024;

/// Whole pages that a device may access. Neighbouring allocations with equal rights form one span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first address.
    pub start: u64,
    /// The number of bytes.
    pub length: u64,
    /// Whether stores and atomics are allowed.
    pub writable: bool,
}

/// A device's rights to an allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Any access faults.
    #[default]
    None,
    /// Stores and atomics fault.
    Read,
    /// Nothing faults.
    ReadWrite,
}

/// What an allocation is, for reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationKind {
    /// Memory of the device with this index.
    Device(usize),
    /// Host memory from a system pool.
    System,
    /// The program's own memory, locked or registered.
    Locked,
    /// A mapping made with the virtual memory or IPC calls.
    Mapped,
    /// A loaded code object, its variables included.
    Code,
    /// Queues, signals and doorbells.
    Runtime,
}

/// An allocation with its exact size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// The first address.
    pub start: u64,
    /// The number of bytes asked for.
    pub size: u64,
    /// What it is.
    pub kind: AllocationKind,
}

impl Allocation {
    /// Whether `address` is one of its bytes.
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.size
    }

    /// The pages that it touches.
    pub fn pages(&self) -> Range<u64> {
        self.start / PAGE * PAGE..(self.start + self.size.max(1)).next_multiple_of(PAGE)
    }

    fn distance(&self, address: u64) -> u64 {
        self.start.saturating_sub(address).max((address.saturating_add(1)).saturating_sub(self.start + self.size))
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes of ", self.size)?;
        match self.kind {
            AllocationKind::Device(device) => write!(f, "GPU {device}'s memory")?,
            AllocationKind::System => f.write_str("pinned host memory")?,
            AllocationKind::Locked => f.write_str("registered host memory")?,
            AllocationKind::Mapped => f.write_str("mapped memory")?,
            AllocationKind::Code => f.write_str("a loaded code object")?,
            AllocationKind::Runtime => f.write_str("queues or signals")?,
        }
        write!(f, " at {:#x}", self.start)
    }
}

/// Every allocation that kernels can be given, and which device may touch which.
#[derive(Default)]
pub struct MemoryMap {
    tables: RwLock<Tables>,
    epochs: Mutex<Epochs>,
    /// Present if devices may touch the program's pageable memory, which is all that is mapped but this.
    not_pageable: Option<RwLock<RangeSet<u64>>>,
}

#[derive(Default)]
struct Tables {
    devices: Vec<PageTable>,
    /// Keyed by start and serial number, because locked ranges may coincide.
    allocations: BTreeMap<(u64, u64), Allocation>,
    freed: VecDeque<Allocation>,
    serial: u64,
}

#[derive(Default)]
struct PageTable {
    /// How many allocations let the device read, and write, each page.
    grants: RangeMap<u64, [u32; 2]>,
    writable: RangeMap<u64, bool>,
}

/// Keeps what was freed until the views that might have cached it are gone.
#[derive(Default)]
struct Epochs {
    now: u64,
    /// The epoch in which each live view began, oldest first.
    views: Vec<u64>,
    retired: VecDeque<(u64, Box<dyn Send>)>,
}

impl PageTable {
    fn change(&mut self, pages: Range<u64>, from: Access, to: Access) {
        let mut pieces: Vec<_> = self.grants.gaps(&pages).map(|gap| (gap, [0, 0])).collect();
        let clip = |range: &Range<u64>| range.start.max(pages.start)..range.end.min(pages.end);
        pieces.extend(self.grants.overlapping(&pages).map(|(range, counts)| (clip(range), *counts)));
        for (range, mut counts) in pieces {
            for (count, level) in counts.iter_mut().zip([Access::Read, Access::ReadWrite]) {
                *count = *count + u32::from(to >= level) - u32::from(from >= level);
            }
            if counts[0] == 0 {
                self.grants.remove(range.clone());
                self.writable.remove(range);
            } else {
                self.grants.insert(range.clone(), counts);
                self.writable.insert(range, counts[1] > 0);
            }
        }
    }
}

static WATCHER: OnceLock<fn(Allocation, bool)> = OnceLock::new();

/// From now on, `watcher` hears of each allocation of this process: with true on the thread that registers it, and with
/// false on the thread that drops it. Only the first watcher counts.
pub fn watch_allocations(watcher: fn(Allocation, bool)) {
    WATCHER.get_or_init(|| watcher);
}

/// Whether [`watch_allocations`] has been called.
pub fn allocations_are_watched() -> bool {
    WATCHER.get().is_some()
}

impl MemoryMap {
    /// A map in which devices may also touch whatever the program has mapped, as GPUs with XNACK may.
    pub fn with_pageable_memory() -> Self {
        Self { not_pageable: Some(RwLock::default()), ..Self::default() }
    }

    /// Keeps the address space around `block` from counting as the program's, so that stray accesses to it fault.
    pub fn exclude_from_pageable(&self, block: &dyn Block) {
        if let Some(not_pageable) = &self.not_pageable {
            not_pageable.write().extend(block.reserve());
        }
    }

    /// Records an allocation, to which no device has access yet. It must not wrap around the address space.
    pub fn register(self: &Arc<Self>, allocation: Allocation) -> Registration {
        WATCHER.get().inspect(|watcher| watcher(allocation, true));
        let mut tables = self.tables.write();
        tables.serial += 1;
        let serial = tables.serial;
        tables.allocations.insert((allocation.start, serial), allocation);
        Registration { map: self.clone(), allocation, serial, rights: Mutex::default() }
    }

    /// The span around `address` that `device` may access now.
    pub fn lookup(&self, device: usize, address: u64) -> Option<Span> {
        self.granted(device, address).or_else(|| self.pageable(address))
    }

    fn pageable(&self, address: u64) -> Option<Span> {
        let not_pageable = self.not_pageable.as_ref()?;
        let mut mappings = process_mappings()?;
        not_pageable.read().iter().for_each(|range| mappings.remove(range.clone()));
        let (range, &access) = mappings.get_key_value(&address).filter(|&(_, &access)| access != Access::None)?;
        Some(Span { start: range.start, length: range.end - range.start, writable: access == Access::ReadWrite })
    }

    fn granted(&self, device: usize, address: u64) -> Option<Span> {
        let tables = self.tables.read();
        let (range, &writable) = tables.devices.get(device)?.writable.get_key_value(&address)?;
        Some(Span { start: range.start, length: range.end - range.start, writable })
    }

    /// Begins a dispatch's use of the map.
    pub fn view(self: &Arc<Self>, device: usize) -> MemoryView {
        let mut epochs = self.epochs.lock();
        let epoch = epochs.now;
        epochs.views.push(epoch);
        MemoryView { map: self.clone(), device, epoch }
    }

    /// Drops `owner` once every view that exists now is gone. Unregister its memory first.
    pub fn retire(&self, owner: Box<dyn Send>) {
        let mut epochs = self.epochs.lock();
        if !epochs.views.is_empty() {
            let epoch = epochs.now;
            epochs.retired.push_back((epoch, owner));
            epochs.now += 1;
        }
    }

    /// Whether any view exists, which is to say whether a kernel may be running.
    pub fn is_viewed(&self) -> bool {
        !self.epochs.lock().views.is_empty()
    }

    /// The live allocation that holds `address`, or else the one closest to it.
    pub fn nearest(&self, address: u64) -> Option<Allocation> {
        let tables = self.tables.read();
        let below = tables.allocations.range(..=(address, u64::MAX)).next_back();
        let above = tables.allocations.range((address, u64::MAX)..).next();
        below.into_iter().chain(above).map(|(_, found)| *found).min_by_key(|found| found.distance(address))
    }

    /// The allocation that last held `address`, if it is among those freed lately.
    pub fn freed(&self, address: u64) -> Option<Allocation> {
        self.tables.read().freed.iter().rev().find(|freed| freed.pages().contains(&address)).copied()
    }
}

/// An allocation's entry in a [`MemoryMap`]. Dropping it takes all access away.
pub struct Registration {
    map: Arc<MemoryMap>,
    allocation: Allocation,
    serial: u64,
    rights: Mutex<Vec<Access>>,
}

impl Registration {
    /// What was registered.
    pub fn allocation(&self) -> Allocation {
        self.allocation
    }

    /// The rights that `device` has through this entry.
    pub fn access(&self, device: usize) -> Access {
        self.rights.lock().get(device).copied().unwrap_or_default()
    }

    /// Sets the rights of `device`.
    pub fn set_access(&self, device: usize, access: Access) {
        let mut rights = self.rights.lock();
        if rights.len() <= device {
            rights.resize(device + 1, Access::None);
        }
        let before = std::mem::replace(&mut rights[device], access);
        if before != access {
            let devices = &mut self.map.tables.write().devices;
            devices.resize_with(devices.len().max(device + 1), PageTable::default);
            devices[device].change(self.allocation.pages(), before, access);
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        WATCHER.get().inspect(|watcher| watcher(self.allocation, false));
        let mut tables = self.map.tables.write();
        for (table, &access) in tables.devices.iter_mut().zip(self.rights.get_mut().iter()) {
            table.change(self.allocation.pages(), access, Access::None);
        }
        tables.allocations.remove(&(self.allocation.start, self.serial));
        if tables.freed.len() == FREED_REMEMBERED {
            tables.freed.pop_front();
        }
        tables.freed.push_back(self.allocation);
    }
}

/// One device's view of the [`MemoryMap`] for the length of a dispatch.
///
/// A span that [`MemoryView::lookup`] returned may be cached while the view lives: if the runtime's memory in it is
/// freed meanwhile, it stays mapped and is given to no one else.
pub struct MemoryView {
    map: Arc<MemoryMap>,
    device: usize,
    epoch: u64,
}

impl MemoryView {
    /// The span around `address`, or `None` if touching it is a fault.
    pub fn lookup(&self, address: u64) -> Option<Span> {
        self.map.lookup(self.device, address)
    }

    /// The whole map, for reports and checkers.
    pub fn map(&self) -> &MemoryMap {
        &self.map
    }
}

impl Drop for MemoryView {
    fn drop(&mut self) {
        let mut epochs = self.map.epochs.lock();
        let position = epochs.views.partition_point(|&epoch| epoch < self.epoch);
        epochs.views.remove(position);
        let oldest = epochs.views.first().copied().unwrap_or(u64::MAX);
        let expired = epochs.retired.partition_point(|&(epoch, _)| epoch < oldest);
        let owners: Vec<_> = epochs.retired.drain(..expired).collect();
        // An owner may retire more as it goes.
        drop(epochs);
        drop(owners);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_grants_match_a_page_by_page_model() {
        let mut random = fastrand::Rng::with_seed(2);
        let map = Arc::new(MemoryMap::default());
        let mut live: Vec<Registration> = Vec::new();
        for _ in 0..1000 {
            let (start, size) = (random.u64(PAGE..30 * PAGE), random.u64(1..4 * PAGE));
            live.push(map.register(Allocation { start, size, kind: AllocationKind::Locked }));
            let access = [Access::None, Access::Read, Access::ReadWrite][random.usize(..3)];
            live[random.usize(..live.len())].set_access(random.usize(..2), access);
            if live.len() > 8 {
                live.swap_remove(random.usize(..live.len()));
            }
            for (device, page) in (0..2).flat_map(|device| (0..36).map(move |page| (device, page))) {
                let touches = |a: Allocation| (a.start / PAGE..=(a.start + a.size - 1) / PAGE).contains(&page);
                let expected = live.iter().filter(|r| touches(r.allocation())).map(|r| r.access(device)).max();
                let found = map.lookup(device, page * PAGE + 7).map(|span| span.writable);
                assert_eq!(found, expected.filter(|&a| a != Access::None).map(|a| a == Access::ReadWrite));
            }
        }
    }

    #[test]
    fn retired_memory_outlives_only_older_views() {
        let map = Arc::new(MemoryMap::default());
        let owner = Arc::new(());
        let older = map.view(0);
        map.retire(Box::new(owner.clone()));
        let _newer = map.view(0);
        assert_eq!(Arc::strong_count(&owner), 2);
        drop(older);
        assert_eq!(Arc::strong_count(&owner), 1);
    }

    #[test]
    fn reports_find_the_nearest_and_the_freed() {
        let map = Arc::new(MemoryMap::default());
        let at = |start| Allocation { start, size: 100, kind: AllocationKind::System };
        let (_low, high) = (map.register(at(0x10000)), map.register(at(0x20000)));
        assert_eq!(map.nearest(0x11000), Some(at(0x10000)));
        assert_eq!(map.nearest(0x1f000), Some(at(0x20000)));
        drop(high);
        assert_eq!((map.freed(0x20010), map.freed(0x10010)), (Some(at(0x20000)), None));
    }
}
