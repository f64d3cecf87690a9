//! Locking: giving GPUs access to the client's own memory.

use std::sync::LazyLock;

use wavelift_backend::{ALIAS_BIT, Access, Allocation, AllocationKind, PAGE};

use super::{Memory, Origin, Record, os};
use crate::{Agent, Pool, PoolKind, Result, Status};

/// Whether registered memory must have a second address for kernels, as it has under ROCr.
///
/// HIP 5.2 aborts in `hipHostUnregister` if the two addresses are equal; HIP 5.7 does not. Kernels reach the second
/// address one lane at a time, so no other client gets one.
fn client_needs_alias() -> bool {
    static IS_OLD_HIP: LazyLock<bool> = LazyLock::new(|| {
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        let minor = |rest: &str| rest.split('.').next()?.parse::<u32>().ok();
        String::from_utf8_lossy(&maps).split("/libamdhip64.so.5.").skip(1).filter_map(minor).any(|minor| minor < 7)
    });
    *IS_OLD_HIP
}

impl Memory {
    /// Gives `agents`, or all if there are none, access to the client's own memory. Locks nest.
    /// Returns the address that kernels should use.
    ///
    /// # Safety
    /// Kernels may read and write the range until it is unlocked.
    pub unsafe fn lock(&self, address: u64, size: u64, agents: &[&Agent], pool: &Pool) -> Result<u64> {
        Status::InvalidMemoryPool.unless(pool.device.is_none())?;
        let pages = os::pages_around(address, size)?;
        Status::InvalidArgument.unless(os::is_mapped(&pages))?;
        let read_only = os::is_read_only(pages.start) && os::is_read_only(pages.end - PAGE);
        let (devices, access) = (self.chosen_devices(agents), if read_only { Access::Read } else { Access::ReadWrite });
        let allocation = Allocation { start: address, size, kind: AllocationKind::Locked };
        let mut record = Record::new(self.expose_host(allocation, None)?, Origin::Locked, *pool);
        if pool.kind == PoolKind::Fine && client_needs_alias() {
            record.alias = Some(self.expose(Allocation { start: address | ALIAS_BIT, ..allocation }, Vec::new()));
        }
        record.alias.iter().chain([&record.exposure]).for_each(|each| each.grant(devices.iter().copied(), access));
        let agent_address = record.agent_address();
        let mut records = self.records.lock();
        records.longest_lock = if records.locked.is_empty() { size } else { records.longest_lock.max(size) };
        records.locked.entry(address).or_default().push(record);
        Ok(agent_address)
    }

    /// Undoes one lock at `address`, if there is one.
    pub fn unlock(&self, address: u64) {
        let address = address & !ALIAS_BIT;
        let mut records = self.records.lock();
        let Some(locks) = records.locked.get_mut(&address) else { return };
        // The call does not say which lock it means. Keeping the longer ones takes no access that is still in use.
        let shortest = (0..locks.len()).rev().min_by_key(|&index| locks[index].exposure.allocation().size);
        let _record = shortest.map(|index| locks.remove(index));
        if locks.is_empty() {
            records.locked.remove(&address);
        }
    }
}
