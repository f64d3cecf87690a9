//! Creating signals, finding them by handle, and sharing them between processes.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use wavelift_backend::PAGE;

use super::{AMD_SIGNAL_KIND_DOORBELL, AMD_SIGNAL_KIND_USER, Home, Signal, SignalBlock, WaitList};
use crate::memory::slab::{Slab, Slot};
use crate::memory::{Exposure, Memory, os};
use crate::{HandleTable, IpcHandle, Result, Status};

const SIGNAL_TAG: u32 = u32::from_le_bytes(*b"wlsi");

/// Signals that are waited for together.
pub type SignalGroup = Vec<Arc<Signal>>;

/// All the signals of a runtime.
pub struct Signals {
    table: HandleTable<Signal>,
    /// The signal groups.
    pub groups: HandleTable<SignalGroup>,
    /// The handles of shared signals, by the inodes of their files.
    shared: Mutex<FxHashMap<u64, u64>>,
    slab: Arc<Mutex<Slab>>,
    waits: Arc<WaitList<Signal>>,
    memory: Arc<Memory>,
}

impl Signals {
    pub(crate) fn new(memory: Arc<Memory>) -> Self {
        Self {
            table: HandleTable::new(Status::InvalidSignal),
            groups: HandleTable::new(Status::InvalidSignalGroup),
            shared: Mutex::default(),
            slab: Arc::default(),
            waits: Arc::new(WaitList::new()),
            memory,
        }
    }

    fn at(&self, address: u64, home: Home) -> Arc<Signal> {
        let polled = matches!(home, Home::Shared { .. } | Home::Borrowed { .. }).into();
        Arc::new(Signal { address, home, sleepers: 0.into(), polled, waits: self.waits.clone() })
    }

    fn publish(&self, signal: Arc<Signal>) -> Arc<Signal> {
        self.table.insert(signal.address, signal.clone());
        signal
    }

    /// Creates a signal that no handle names.
    pub(crate) fn create_private(&self, value: i64) -> Result<Arc<Signal>> {
        let slot = Slot::take(&self.slab, &self.memory)?;
        let signal = self.at(slot.address, Home::Slab { _slot: slot });
        let block = signal.block();
        block.kind.store(AMD_SIGNAL_KIND_USER, Relaxed);
        block.event_mailbox_ptr.store(block.spare.as_ptr() as u64, Relaxed);
        block.event_id.store(1, Relaxed);
        block.start_ts.store(0, Relaxed);
        block.end_ts.store(0, Relaxed);
        signal.store_silently(value);
        Ok(signal)
    }

    /// Creates a signal. Its handle is valid until it is destroyed.
    pub fn create(&self, value: i64) -> Result<Arc<Signal>> {
        Ok(self.publish(self.create_private(value)?))
    }

    /// Creates the doorbell of the queue at the start of `queue`, in the zeroed block at `offset`.
    pub(crate) fn create_doorbell(&self, queue: &Arc<Exposure>, offset: u64) -> Arc<Signal> {
        let signal = self.at(queue.address() + offset, Home::Doorbell { _queue: queue.clone() });
        let block = signal.block();
        block.kind.store(AMD_SIGNAL_KIND_DOORBELL, Relaxed);
        block.value.store(block.spare.as_ptr() as i64, Relaxed);
        block.queue_ptr.store(queue.address(), Relaxed);
        signal.store_silently(-1);
        self.publish(signal)
    }

    pub(crate) fn destroy_doorbell(&self, doorbell: &Signal) {
        let _ = self.table.remove(doorbell.address);
    }

    /// The signal that `handle` names.
    pub fn get(&self, handle: u64) -> Result<Arc<Signal>> {
        self.table.get(handle)
    }

    /// The signal that a packet on `device` names. As on hardware, any block that the device can write will do.
    pub(crate) fn named_by_packet(&self, handle: u64, device: usize) -> Option<Arc<Signal>> {
        self.table.get(handle).ok().or_else(|| {
            let view = self.memory.map.view(device);
            let on_host =
                self.memory.pointer_info(handle).and_then(|info| info.pool).is_none_or(|pool| pool.host_accessible);
            let aligned = handle.is_multiple_of(align_of::<SignalBlock>() as u64);
            view.lookup(handle).filter(|span| span.writable && aligned && on_host)?;
            Some(self.at(handle, Home::Borrowed { _view: view }))
        })
    }

    /// Makes `handle` invalid. Packets, copies and handlers that already use the signal keep it alive.
    pub fn destroy(&self, handle: u64) -> Result<()> {
        Status::InvalidArgument.unless(handle != 0)?;
        let signal = self.table.get(handle)?;
        Status::InvalidSignal.unless(!signal.is_doorbell())?;
        if let Home::Shared { inode, references, .. } = &signal.home {
            let mut shared = self.shared.lock();
            if references.fetch_sub(1, Relaxed) > 1 {
                return Ok(());
            }
            shared.remove(inode);
        }
        self.table.remove(handle).map(drop)
    }

    fn map_shared(&self, file: File, shared: &mut FxHashMap<u64, u64>) -> Result<Arc<Signal>> {
        let inode = file.metadata().map_err(|_| Status::OutOfResources)?.ino();
        let page = self.memory.expose_to_all(Box::new(os::Reservation::of_file(&file, PAGE)?), PAGE)?;
        let signal = self.at(page.address(), Home::Shared { _page: page, file, inode, references: AtomicU64::new(1) });
        shared.insert(inode, signal.address);
        Ok(self.publish(signal))
    }

    /// Creates a signal that other processes can attach.
    pub fn create_shareable(&self, value: i64) -> Result<Arc<Signal>> {
        let signal = self.map_shared(os::shareable_memory(PAGE)?, &mut self.shared.lock())?;
        signal.block().kind.store(AMD_SIGNAL_KIND_USER, Relaxed);
        signal.store_silently(value);
        Ok(signal)
    }

    /// The handle by which other processes attach a shareable signal.
    pub fn share(&self, signal: &Signal) -> Result<IpcHandle> {
        let Home::Shared { file, .. } = &signal.home else { return Err(Status::InvalidArgument.into()) };
        IpcHandle::new(SIGNAL_TAG, file, PAGE)
    }

    /// Attaches a shared signal, which must then be destroyed once more. A process has one handle for each.
    pub fn attach(&self, handle: &IpcHandle) -> Result<Arc<Signal>> {
        let file = handle.open(SIGNAL_TAG)?;
        let mut shared = self.shared.lock();
        let Some(&known) = shared.get(&handle.inode()) else { return self.map_shared(file, &mut shared) };
        let signal = self.table.get(known)?;
        if let Home::Shared { references, .. } = &signal.home {
            references.fetch_add(1, Relaxed);
        }
        Ok(signal)
    }

    /// Wakes those who wait for signals that kernels have changed.
    pub(crate) fn rescan(&self) {
        self.waits.rescan();
    }

    /// Ends every wait, now and later.
    pub(crate) fn close(&self) {
        self.waits.close();
    }
}
