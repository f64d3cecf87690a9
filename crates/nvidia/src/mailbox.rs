//! The host's side of a stream's [`Mailbox`].

use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use wavelift_backend::{AccessKind, ArenaBlock, BackendError, Block, FaultKind, MemoryView, PAGE};
use wavelift_ir::{Type, eval};
use wavelift_ptx::abi::{ATOMICS, Mailbox, REQUESTS, WIDE};

use crate::backend::Shared;
use crate::host_memory::Mapping;
use crate::memory::DeviceBlock;

/// A mailbox, and the locks on its requests.
pub struct MappedMailbox {
    // Fields drop in order, and the mapping must go before its memory.
    mapping: Mapping,
    _memory: ArenaBlock,
    pub locks: DeviceBlock,
}

impl MappedMailbox {
    pub fn new(shared: &Shared, device: usize) -> Result<Self, BackendError> {
        let size = (size_of::<Mailbox>() as u64).next_multiple_of(PAGE);
        let (memory, locks) = (shared.arena.allocate(size)?, shared.memory.allocate(device, 4 * REQUESTS as u64)?);
        Ok(Self { mapping: shared.host.map(memory.address()..memory.address() + size, false)?, _memory: memory, locks })
    }

    pub fn address(&self) -> u64 {
        self.mapping.address()
    }

    /// Does the atomics that are waiting, and tells whether there were any.
    pub fn serve(&self, memory: &MemoryView) -> Result<bool, FaultKind> {
        let mut has_served = false;
        for request in &self.requests {
            let operation = request.operation.load(Acquire);
            let Some(&op) = ATOMICS.get(((operation & !WIDE) as usize).wrapping_sub(1)) else { continue };
            let (ty, size) = if operation & WIDE == 0 { (Type::B32, 4) } else { (Type::B64, 8) };
            let [address, operand, expected] =
                [&request.address, &request.value, &request.expected].map(|word| word.load(Relaxed));
            if !address.is_multiple_of(size.into()) || !memory.lookup(address).is_some_and(|span| span.writable) {
                return Err(FaultKind::Memory { address, size, access: AccessKind::Atomic });
            }
            let new = |old: u64| eval::atomic(op, ty, old, operand, expected);
            // SAFETY: the word is aligned, the view keeps it mapped, and kernels ask only about the host's memory.
            let old = unsafe {
                match ty {
                    Type::B32 => AtomicU32::from_ptr(address as *mut u32)
                        .update(SeqCst, SeqCst, |old| new(old.into()) as u32)
                        .into(),
                    _ => AtomicU64::from_ptr(address as *mut u64).update(SeqCst, SeqCst, new),
                }
            };
            request.value.store(old, Relaxed);
            request.operation.store(0, Release);
            has_served = true;
        }
        Ok(has_served)
    }
}

impl Deref for MappedMailbox {
    type Target = Mailbox;

    fn deref(&self) -> &Mailbox {
        // SAFETY: the memory is ours, aligned and large enough. It started as zeros, and all fields are atomics.
        unsafe { &*(self.address() as *const Mailbox) }
    }
}
