//! The consumer's side of the AQL ring protocol.
//!
//! A producer reserves an index, waits until the read index lets it have the slot, writes the packet with its header
//! last, and rings the doorbell. The model tests compile this file against loom's primitives.

use std::sync::atomic::Ordering;

use crate::sync::{AtomicU32, AtomicU64};

/// The first word of a slot that holds no packet.
pub(crate) const HSA_PACKET_TYPE_INVALID: u32 = 1;

/// The memory that producers and the consumer share.
pub(crate) trait RingMemory {
    /// The number of slots, a power of two.
    fn size(&self) -> u64;

    /// The first word of the slot for packet `index`.
    fn header(&self, index: u64) -> &AtomicU32;

    fn read_index(&self) -> &AtomicU64;
}

/// How far the consumer has come.
#[derive(Default)]
pub(crate) struct Cursor {
    /// The next packet to take.
    pub(crate) next: u64,
    /// The first packet whose slot has not been given back.
    retired: u64,
    /// The packets before this one have been announced.
    announced: u64,
}

impl Cursor {
    /// Whether `doorbell`, now or earlier, has announced the next packet.
    ///
    /// Until then even a valid header means nothing, because some producers do not write it last.
    pub(crate) fn is_announced(&mut self, doorbell: i64) -> bool {
        self.announced = self.announced.max(doorbell.wrapping_add(1) as u64);
        self.next < self.announced
    }

    /// Whether the next packet is there to be read.
    pub(crate) fn is_ready(&mut self, ring: &impl RingMemory, doorbell: i64) -> bool {
        self.is_announced(doorbell)
            && self.held() < ring.size()
            && ring.header(self.next).load(Ordering::Acquire) & 0xff != HSA_PACKET_TYPE_INVALID
    }

    /// How many slots have been taken and not given back.
    pub(crate) fn held(&self) -> u64 {
        self.next - self.retired
    }

    /// Gives the slots of all packets taken back to the producers.
    pub(crate) fn retire(&mut self, ring: &impl RingMemory) {
        if self.held() != 0 {
            (self.retired..self.next)
                .for_each(|index| ring.header(index).store(HSA_PACKET_TYPE_INVALID, Ordering::Relaxed));
            self.retired = self.next;
            ring.read_index().store(self.retired, Ordering::Release);
        }
    }
}
