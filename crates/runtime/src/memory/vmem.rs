//! Virtual memory management: reserved addresses, physical memory, and mappings of the one to the other.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use wavelift_backend::{Access, Allocation, AllocationKind, Block, HUGE_PAGE, PAGE};

use super::record::{Charge, Records, VirtualMapping};
use super::{Memory, Origin, PointerInfo, Record, os};
use crate::handles::fresh_handle;
use crate::{Agent, Pool, Result, Status};

/// Reserved addresses by their start, each with its size.
pub(super) type Reservations = BTreeMap<u64, (u64, os::Reservation)>;

/// An `hsa_access_permission_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// No access.
    None = 0,
    /// Reading.
    Read = 1,
    /// Writing, which page tables cannot allow without reading.
    Write = 2,
    /// Both.
    ReadWrite = 3,
}

/// Memory that has no address until it is mapped.
pub struct PhysicalMemory {
    /// Its handle in the C API.
    pub handle: u64,
    /// The pool that it came from.
    pub pool: Pool,
    /// Whether the client asked for pinned memory.
    pub pinned: bool,
    file: File,
    size: u64,
    /// How many times the client has yet to release the handle.
    references: Mutex<u64>,
    _charge: Option<Charge>,
}

impl PhysicalMemory {
    /// A new descriptor that [`Memory::import_physical`] takes, in any process.
    pub fn export(&self) -> Result<File> {
        Ok(self.file.try_clone().map_err(|_| Status::OutOfResources)?)
    }
}

impl Record {
    pub(super) fn permit(&mut self, agent: &Agent, permission: Permission) {
        let access = match permission {
            Permission::None => Access::None,
            Permission::Read => Access::Read,
            Permission::Write | Permission::ReadWrite => Access::ReadWrite,
        };
        self.exposure.grant(agent.device(), access);
        if let Some(mapping) = &mut self.mapping {
            mapping.permissions.insert(agent.index, permission);
        }
    }
}

impl Records {
    /// The starts of the mappings that make up `size` bytes at `address` exactly.
    fn tiling(&self, address: u64, size: u64) -> Result<Vec<u64>> {
        let (mut starts, mut covered) = (Vec::new(), 0);
        while covered < size {
            let record = self.owned.get(&(address + covered)).filter(|record| record.origin == Origin::Mapped);
            let missing = if covered == 0 { Status::InvalidAllocation } else { Status::InvalidArgument };
            starts.push(address + covered);
            covered += record.ok_or(missing)?.exposure.allocation().size;
        }
        Status::InvalidArgument.unless(size != 0 && covered == size)?;
        Ok(starts)
    }

    fn overlaps(&self, range: &Range<u64>) -> bool {
        let last = self.owned.range(..range.end).next_back();
        last.is_some_and(|(_, record)| record.exposure.allocation().pages().end > range.start)
    }
}

fn reserved_around(reservations: &Reservations, address: u64) -> Option<Range<u64>> {
    let (&start, (size, _)) = reservations.range(..=address).next_back()?;
    Some(start..start + size).filter(|range| range.contains(&address))
}

impl Memory {
    /// Reserves `size` bytes of address space, at `hint` if possible. An alignment of 0 leaves the choice to us.
    pub fn reserve(&self, size: u64, hint: u64, alignment: u64) -> Result<u64> {
        Status::InvalidArgument.unless(size != 0 && (alignment == 0 || alignment.is_power_of_two()))?;
        let natural = if size >= HUGE_PAGE && hint == 0 { HUGE_PAGE } else { PAGE };
        let reservation = os::Reservation::new(size, hint, alignment.max(natural))?;
        let start = reservation.address();
        self.reservations.lock().insert(start, (size, reservation));
        Ok(start)
    }

    /// Gives back a whole reservation in which nothing is mapped.
    pub fn unreserve(&self, address: u64, size: u64) -> Result<()> {
        let mut reservations = self.reservations.lock();
        let (reserved, _) = reservations.get(&address).ok_or(Status::InvalidAllocation)?;
        Status::InvalidArgument.unless(size == *reserved)?;
        Status::ResourceFree.unless(!self.records.lock().overlaps(&(address..address + size)))?;
        self.forget_svm(os::pages_around(address, size)?)?;
        self.map.retire(Box::new(reservations.remove(&address)));
        Ok(())
    }

    pub(super) fn reservation_info(&self, address: u64) -> Option<PointerInfo> {
        let Range { start, end } = reserved_around(&self.reservations.lock(), address)?;
        let origin = Origin::Reserved;
        Some(PointerInfo {
            origin,
            start,
            agent_start: start,
            size: end - start,
            pool: None,
            user_data: 0,
            accessible: Vec::new(),
        })
    }

    fn add_physical(&self, pool: Pool, pinned: bool, file: File, size: u64, charge: Option<Charge>) -> u64 {
        let handle = fresh_handle();
        let physical = PhysicalMemory { handle, pool, pinned, file, size, references: Mutex::new(1), _charge: charge };
        self.physical.insert(handle, Arc::new(physical));
        handle
    }

    /// Allocates whole pages of physical memory, and returns their handle.
    pub fn create_physical(&self, pool: &Pool, size: u64, pinned: bool) -> Result<u64> {
        self.require_unified("virtual memory management")?;
        Status::InvalidArgument.unless(size.is_multiple_of(PAGE))?;
        Status::OutOfResources.unless(size <= pool.largest_allocation || pool.largest_allocation == 0)?;
        let charge = self.charge(pool, size)?;
        Ok(self.add_physical(*pool, pinned, os::shareable_memory(size)?, size, Some(charge)))
    }

    /// Returns a handle for what [`PhysicalMemory::export`] exported.
    pub fn import_physical(&self, file: &File) -> Result<u64> {
        self.require_unified("virtual memory management")?;
        let size = file.metadata().ok().filter(|data| data.is_file()).map_or(0, |data| data.len());
        Status::InvalidArgument.unless(size != 0 && size.is_multiple_of(PAGE))?;
        let pool = self.topology.coarse_pool(self.topology.gpus().next().ok_or(Status::InvalidAgent)?);
        Ok(self.add_physical(pool, true, file.try_clone().map_err(|_| Status::OutOfResources)?, size, None))
    }

    /// The physical memory that `handle` names.
    pub fn physical(&self, handle: u64) -> Result<Arc<PhysicalMemory>> {
        self.physical.get(handle)
    }

    /// Releases a handle once. The memory lives on while it is mapped.
    pub fn release_physical(&self, handle: u64) -> Result<()> {
        let physical = self.physical.get(handle)?;
        let mut references = physical.references.lock();
        *references = references.checked_sub(1).ok_or(Status::InvalidAllocation)?;
        if *references == 0 {
            self.physical.remove(handle)?;
        }
        Ok(())
    }

    /// Returns the handle of what is mapped at `address`, which must then be released once more.
    pub fn retain_physical(&self, address: u64) -> Result<u64> {
        let mapped =
            self.records.lock().around(address).and_then(|record| Some(record.mapping.as_ref()?.physical.clone()));
        let physical = mapped.ok_or(Status::InvalidAllocation)?;
        let mut references = physical.references.lock();
        *references += 1;
        self.physical.insert(physical.handle, physical.clone());
        Ok(physical.handle)
    }

    /// Maps `size` bytes of physical memory, from `offset` on, to reserved addresses. No GPU has access yet.
    pub fn map_physical(&self, address: u64, size: u64, offset: u64, handle: u64) -> Result<()> {
        let physical = self.physical.get(handle).map_err(|_| Status::InvalidArgument)?;
        let pages = os::pages_around(address, size)?;
        let reservations = self.reservations.lock();
        let mut records = self.records.lock();
        Status::InvalidArgument.unless(
            (address | size | offset).is_multiple_of(PAGE)
                && offset.checked_add(size).is_some_and(|end| end <= physical.size)
                && reserved_around(&reservations, address).is_some_and(|reserved| pages.end <= reserved.end)
                && !records.overlaps(&pages),
        )?;
        // SAFETY: the pages are reserved and hold no other mapping.
        unsafe { os::overlay(&pages, &physical.file, offset, libc::MAP_SHARED) }?;
        let exposure = self.expose_host(Allocation { start: address, size, kind: AllocationKind::Mapped }, None)?;
        let mut record = Record::new(exposure, Origin::Mapped, physical.pool);
        record.mapping = Some(VirtualMapping { physical, permissions: BTreeMap::new() });
        records.owned.insert(address, record);
        Ok(())
    }

    /// Removes one or more whole, adjacent mappings.
    pub fn unmap_physical(&self, address: u64, size: u64) -> Result<()> {
        let mut records = self.records.lock();
        for start in records.tiling(address, size)? {
            records.owned.remove(&start);
        }
        // SAFETY: the pages are in a reservation, which cannot end while the records are locked.
        unsafe { os::blank(&(address..address + size)) };
        Ok(())
    }

    /// Sets agents' rights to one or more whole, adjacent mappings.
    pub fn set_permissions(&self, address: u64, size: u64, permissions: &[(&Agent, Permission)]) -> Result<()> {
        let mut records = self.records.lock();
        for start in records.tiling(address, size)? {
            let record = records.owned.get_mut(&start).expect("part of the tiling");
            permissions.iter().for_each(|&(agent, permission)| record.permit(agent, permission));
        }
        Ok(())
    }

    /// The rights of `agent` to the mapping around `address`.
    pub fn permission(&self, address: u64, agent: &Agent) -> Result<Permission> {
        let mut records = self.records.lock();
        let mapping = records.around(address).and_then(|record| record.mapping.as_ref());
        Ok(mapping.ok_or(Status::InvalidAllocation)?.permissions.get(&agent.index).copied().unwrap_or(Permission::None))
    }
}
