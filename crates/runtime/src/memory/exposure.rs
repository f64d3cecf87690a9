//! Memory while it is in the kernels' memory map.

use std::sync::Arc;

use wavelift_backend::{Access, Allocation, AllocationKind, Block, MemoryMap, Registration};

use super::Memory;
use crate::Result;

/// A range in the memory map, with whatever keeps it alive.
///
/// Dropping it takes access away at once, but keeps the addresses until the dispatches in flight have ended.
pub(crate) struct Exposure {
    // Fields drop in order, and access must end first.
    pub(super) registration: Registration,
    pub(super) backing: Backing,
}

pub(super) struct Backing {
    map: Arc<MemoryMap>,
    /// Released from first to last.
    pub(super) blocks: Vec<Box<dyn Block>>,
}

impl Drop for Backing {
    fn drop(&mut self) {
        if self.map.is_viewed() {
            self.blocks.iter().for_each(|block| block.discard());
        }
        self.map.retire(Box::new(std::mem::take(&mut self.blocks)));
    }
}

impl Exposure {
    pub(crate) fn allocation(&self) -> Allocation {
        self.registration.allocation()
    }

    pub(crate) fn address(&self) -> u64 {
        self.allocation().start
    }

    pub(super) fn grant(&self, devices: impl IntoIterator<Item = usize>, access: Access) {
        devices.into_iter().for_each(|device| self.registration.set_access(device, access));
    }
}

impl Memory {
    pub(super) fn expose(&self, allocation: Allocation, blocks: Vec<Box<dyn Block>>) -> Exposure {
        blocks.iter().for_each(|block| self.map.exclude_from_pageable(block.as_ref()));
        Exposure { registration: self.map.register(allocation), backing: Backing { map: self.map.clone(), blocks } }
    }

    /// Enters host memory in the map, with no access yet. `owner` keeps it alive, unless the client does.
    pub(super) fn expose_host(&self, allocation: Allocation, owner: Option<Box<dyn Block>>) -> Result<Exposure> {
        let pages = allocation.pages();
        let mapping = self.backend.map_host(pages.start, pages.end - pages.start, owner.is_none())?;
        Ok(self.expose(allocation, mapping.into_iter().chain(owner).collect()))
    }

    /// Enters a block of host memory in the map as the runtime's own, for every GPU to read and write.
    pub(crate) fn expose_to_all(&self, block: Box<dyn Block>, size: u64) -> Result<Exposure> {
        let allocation = Allocation { start: block.address(), size, kind: AllocationKind::Runtime };
        let exposure = self.expose_host(allocation, Some(block))?;
        exposure.grant(self.devices(), Access::ReadWrite);
        Ok(exposure)
    }

    /// Allocates zeroed host memory for queues or signals.
    pub(crate) fn allocate_internal(&self, size: u64) -> Result<Exposure> {
        self.expose_to_all(Box::new(self.arena.allocate(size)?), size)
    }
}
