//! A queue's memory, as clients and kernels see it.

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use wavelift_backend::{PAGE, PRIVATE_APERTURE, SHARED_APERTURE};

use super::packet::HSA_PACKET_TYPE_KERNEL_DISPATCH;
use super::ring::{HSA_PACKET_TYPE_INVALID, RingMemory};
use crate::memory::Exposure;
use crate::signal::SignalBlock;
use crate::{Gpu, Memory, Result};

/// The first page holds the `amd_queue_t`, room for its later and longer form, and the doorbell.
pub(super) const DOORBELL_OFFSET: u64 = PAGE - 64;
const SYNC_AREA_OFFSET: u64 = PAGE;
const RING_OFFSET: u64 = 2 * PAGE;
const PACKET_SIZE: u64 = 64;

const AMD_QUEUE_PROPERTIES_IS_PTR64: u32 = 2;
const AMD_QUEUE_PROPERTIES_ENABLE_PROFILING: u32 = 8;

/// An `amd_queue_t`, which begins with the `hsa_queue_t` that a queue's pointer names.
#[derive(Default)]
#[repr(C, align(64))]
pub struct QueueBlock {
    queue_type: u32,
    features: u32,
    base_address: u64,
    doorbell_signal: u64,
    size: u32,
    reserved0: u32,
    id: u64,
    reserved1: [u32; 4],
    /// The index that the next producer gets.
    pub write_index: AtomicU64,
    group_segment_aperture_base_hi: u32,
    private_segment_aperture_base_hi: u32,
    max_cu_id: u32,
    max_wave_id: u32,
    reserved2: [u32; 12],
    /// The index of the first packet whose slot is still in use.
    pub read_index: AtomicU64,
    read_index_offset: u32,
    scratch: [u32; 10],
    properties: AtomicU32,
    reserved3: [u32; 18],
}

/// Whether storing `index` to the signal `handle` announces a kernel dispatch. It needs no runtime and takes no lock,
/// so a forked child may ask about its parent's queues.
///
/// # Safety
/// `handle` is 0, or a signal whose memory is still mapped.
pub unsafe fn rings_for_kernel(handle: u64, index: u64) -> bool {
    // SAFETY: the caller's promise. A doorbell shares its memory with its queue and the ring.
    unsafe {
        let Some(queue) = (handle as *const SignalBlock).as_ref().and_then(SignalBlock::queue) else { return false };
        let block = &*(queue as *const QueueBlock);
        *((block.base_address + index % u64::from(block.size) * PACKET_SIZE) as *const u8)
            == HSA_PACKET_TYPE_KERNEL_DISPATCH
    }
}

/// The block, the ring and what else belongs to one queue.
#[derive(Clone)]
pub(super) struct QueueMemory {
    pub(super) exposure: Arc<Exposure>,
    size: u32,
}

impl QueueMemory {
    pub(super) fn allocate(memory: &Memory, size: u32) -> Result<Self> {
        let exposure = Arc::new(memory.allocate_internal(RING_OFFSET + u64::from(size) * PACKET_SIZE)?);
        let queue = Self { exposure, size };
        (0..size.into()).for_each(|index| queue.header(index).store(HSA_PACKET_TYPE_INVALID, Ordering::Relaxed));
        Ok(queue)
    }

    /// Fills in the block, before anyone else can see it.
    pub(super) fn describe(&mut self, queue_type: u32, features: u32, doorbell_signal: u64, gpu: Option<&Gpu>) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let block = QueueBlock {
            queue_type,
            features,
            base_address: self.packet_address(0),
            doorbell_signal,
            size: self.size,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            group_segment_aperture_base_hi: (SHARED_APERTURE >> 32) as u32,
            private_segment_aperture_base_hi: (PRIVATE_APERTURE >> 32) as u32,
            max_cu_id: gpu.map_or(0, |gpu| gpu.compute_units() - 1),
            max_wave_id: gpu.map_or(0, |gpu| gpu.waves_per_compute_unit() - 1),
            read_index_offset: offset_of!(QueueBlock, read_index) as u32,
            properties: AMD_QUEUE_PROPERTIES_IS_PTR64.into(),
            ..QueueBlock::default()
        };
        // SAFETY: the allocation starts with room for the block, and no reference to it exists yet.
        unsafe { (self.address() as *mut QueueBlock).write(block) };
    }

    pub(super) fn address(&self) -> u64 {
        self.exposure.address()
    }

    pub(super) fn block(&self) -> &QueueBlock {
        // SAFETY: the allocation starts with the block, and only its atomic fields change.
        unsafe { &*(self.address() as *const QueueBlock) }
    }

    pub(super) fn sync_area_address(&self) -> u64 {
        self.address() + SYNC_AREA_OFFSET
    }

    pub(super) fn packet_address(&self, index: u64) -> u64 {
        self.address() + RING_OFFSET + (index & (self.size() - 1)) * PACKET_SIZE
    }

    /// A copy of a packet that the cursor has found ready.
    pub(super) fn packet(&self, index: u64) -> [u64; 8] {
        // SAFETY: the slot is in the ring. A producer that breaks the protocol can only garble the copy.
        unsafe { (self.packet_address(index) as *const [u64; 8]).read_volatile() }
    }

    pub(super) fn is_profiling(&self) -> bool {
        self.block().properties.load(Ordering::Relaxed) & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING != 0
    }

    pub(super) fn set_profiling(&self, enabled: bool) {
        let profiling = if enabled { AMD_QUEUE_PROPERTIES_ENABLE_PROFILING } else { 0 };
        self.block().properties.store(AMD_QUEUE_PROPERTIES_IS_PTR64 | profiling, Ordering::Relaxed);
    }
}

impl RingMemory for QueueMemory {
    fn size(&self) -> u64 {
        self.size.into()
    }

    fn header(&self, index: u64) -> &AtomicU32 {
        // SAFETY: the slot is in the ring, and aligned.
        unsafe { AtomicU32::from_ptr(self.packet_address(index) as *mut u32) }
    }

    fn read_index(&self) -> &AtomicU64 {
        &self.block().read_index
    }
}
