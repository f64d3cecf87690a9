//! Sharing allocations between processes.
//!
//! An allocation moves into an anonymous file when it is first shared. The handle names that file by its owner's
//! process and descriptor, so another process of the same user opens it through `/proc`.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};

use wavelift_backend::{Access, Allocation, AllocationKind, Block, PAGE};

use super::{Memory, Origin, Record, os};
use crate::{Agent, Result, Status};

/// The 32 bytes that name shared memory or a shared signal.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
pub struct IpcHandle {
    tag: u32,
    process: u32,
    descriptor: u32,
    /// The index of the owner's device, or all ones for the host.
    device: u32,
    /// Tells the file from a later one with the same descriptor.
    inode: u64,
    size: u64,
}

const MEMORY_TAG: u32 = u32::from_le_bytes(*b"wlme");

impl IpcHandle {
    pub(crate) fn new(tag: u32, file: &File, size: u64) -> Result<Self> {
        let inode = file.metadata().map_err(|_| Status::OutOfResources)?.ino();
        Ok(Self {
            tag,
            process: std::process::id(),
            descriptor: file.as_raw_fd() as u32,
            device: u32::MAX,
            inode,
            size,
        })
    }

    pub(crate) fn inode(&self) -> u64 {
        self.inode
    }

    pub(crate) fn open(&self, tag: u32) -> Result<File> {
        let Self { process, descriptor, inode, size, .. } = *self;
        let path = format!("/proc/{process}/fd/{descriptor}");
        let is_ours = |data: std::fs::Metadata| data.is_file() && data.ino() == inode && data.len() >= size;
        // Look before opening, because opening whatever else has the descriptor by now could have effects.
        Status::InvalidArgument.unless(self.tag == tag && size != 0 && std::fs::metadata(&path).is_ok_and(is_ours))?;
        let file = File::options().read(true).write(true).open(path).ok();
        Ok(file.filter(|file| file.metadata().is_ok_and(is_ours)).ok_or(Status::InvalidArgument)?)
    }
}

impl Record {
    fn move_to_file(&mut self) -> Result<File> {
        const CHUNK: usize = 16 * PAGE as usize;
        let pages = self.exposure.allocation().pages();
        let file = os::shareable_memory(pages.end - pages.start)?;
        // SAFETY: the record keeps the pages mapped, and the host may read its pool.
        let contents =
            unsafe { std::slice::from_raw_parts(pages.start as *const u8, (pages.end - pages.start) as usize) };
        // Memory that was never written stays uncommitted.
        for (index, chunk) in
            contents.chunks(CHUNK).enumerate().filter(|(_, chunk)| **chunk != [0; CHUNK][..chunk.len()])
        {
            file.write_all_at(chunk, (index * CHUNK) as u64).map_err(|_| Status::OutOfResources)?;
        }
        self.exposure.backing.blocks.insert(0, Box::new(os::Unshare(pages.clone())));
        // SAFETY: the pages are this allocation's.
        unsafe { os::overlay(&pages, &file, 0, libc::MAP_SHARED) }?;
        Ok(file)
    }
}

impl Memory {
    pub(super) fn require_unified(&self, feature: &str) -> Result<()> {
        if self.topology.is_unified() {
            return Ok(());
        }
        Err(Status::NotSupported.because(format_args!("{feature} needs a back end whose memory is the host's")))
    }

    /// Lets other processes attach the whole allocation at `address`. Nothing may write to it during the first call.
    pub fn share(&self, address: u64, size: u64) -> Result<IpcHandle> {
        self.require_unified("sharing memory between processes")?;
        let mut records = self.records.lock();
        let whole = |record: &&mut Record| {
            let allocated = record.exposure.allocation().size;
            record.origin == Origin::Allocated && size.div_ceil(PAGE) == allocated.div_ceil(PAGE)
        };
        let record = records.owned.get_mut(&address).filter(whole).ok_or(Status::InvalidArgument)?;
        let file = match record.shared.take() {
            Some(file) => file,
            None => record.move_to_file()?,
        };
        let handle = IpcHandle::new(MEMORY_TAG, record.shared.insert(file), size)?;
        Ok(IpcHandle { device: record.pool.device.map_or(u32::MAX, |device| device as u32), ..handle })
    }

    /// Maps shared memory for `agents`, or for all if there are none, and returns its address here.
    pub fn attach(&self, handle: &IpcHandle, size: u64, agents: &[&Agent]) -> Result<u64> {
        self.require_unified("sharing memory between processes")?;
        Status::InvalidArgument.unless(size.div_ceil(PAGE) == handle.size.div_ceil(PAGE))?;
        let mapping = os::Reservation::of_file(&handle.open(MEMORY_TAG)?, size.next_multiple_of(PAGE))?;
        let start = mapping.address();
        let allocation = Allocation { start, size, kind: AllocationKind::Mapped };
        let exposure = self.expose_host(allocation, Some(Box::new(mapping)))?;
        exposure.grant(self.chosen_devices(agents), Access::ReadWrite);
        let owner = self.topology.gpus().find(|agent| agent.device() == Some(handle.device as usize));
        let pool = self.topology.coarse_pool(owner.unwrap_or(&self.topology.agents[0]));
        self.records.lock().owned.insert(start, Record::new(exposure, Origin::Attached, pool));
        Ok(start)
    }

    /// Unmaps what [`Memory::attach`] mapped.
    pub fn detach(&self, address: u64) -> Result<()> {
        let record = self.records.lock().take(address, Origin::Attached);
        Status::InvalidArgument.unless(record.is_some())
    }
}
