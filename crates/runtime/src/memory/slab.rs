//! The memory that signals and descriptors live in.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Exposure, Memory};
use crate::Result;

const CHUNK: u64 = 256 << 10;
/// The size and the alignment of an `amd_signal_t`.
const SLOT: usize = 64;
/// A freed slot waits behind this many others, so that a stale handle is seen to be stale.
const RESTING: usize = 1024;

#[derive(Default)]
pub(crate) struct Slab {
    chunks: Vec<Exposure>,
    free: VecDeque<u64>,
}

/// Room for one object, which returns to the slab when dropped.
pub(crate) struct Slot {
    pub(crate) address: u64,
    slab: Arc<Mutex<Slab>>,
}

impl Slot {
    pub(crate) fn take(slab: &Arc<Mutex<Slab>>, memory: &Memory) -> Result<Self> {
        let mut locked = slab.lock();
        if locked.free.len() <= RESTING {
            let chunk = memory.allocate_internal(CHUNK)?;
            for offset in (0..CHUNK as usize).step_by(SLOT).rev() {
                locked.free.push_front(chunk.address() + offset as u64);
            }
            locked.chunks.push(chunk);
        }
        Ok(Self { address: locked.free.pop_front().expect("just refilled"), slab: slab.clone() })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.slab.lock().free.push_back(self.address);
    }
}
