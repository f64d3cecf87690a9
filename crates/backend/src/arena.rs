//! Host memory for kernels, carved from reserved address space.
//!
//! The whole arena stays mapped and writable, and costs memory only where it has been written. So a stale access is
//! harmless, and guard gaps need no page protection: they are simply absent from the memory map.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rangemap::RangeSet;

use crate::{BackendError, Block};

/// The unit in which memory is given to kernels.
pub const PAGE: u64 = 4096;
/// Blocks of this size or more are aligned to it and backed by huge pages.
pub const HUGE_PAGE: u64 = 2 << 20;

const CHUNK: u64 = 1 << 30;
const LARGEST_BLOCK: u64 = 1 << 46;
/// Freed addresses rest before they are used again, so that a use after free faults.
const QUARANTINE_BLOCKS: usize = 256;
const QUARANTINE_BYTES: u64 = 16 << 30;

/// An allocator of zeroed, page-aligned blocks with a guard gap after each.
#[derive(Clone, Default)]
pub struct Arena {
    small: Arc<Mutex<Zone>>,
    huge: Arc<Mutex<Zone>>,
}

/// Memory from an [`Arena`], which returns to it when dropped.
pub struct ArenaBlock {
    zone: Arc<Mutex<Zone>>,
    /// The block and the gap after it.
    slot: Range<u64>,
}

#[derive(Default)]
struct Zone {
    mappings: Vec<Range<u64>>,
    free: RangeSet<u64>,
    /// The ranges of `free` as (length, start), for best fit.
    free_by_length: BTreeSet<(u64, u64)>,
    quarantine: VecDeque<Range<u64>>,
    quarantined_bytes: u64,
}

impl Arena {
    /// Allocates `size` bytes, rounded up to whole pages.
    pub fn allocate(&self, size: u64) -> Result<ArenaBlock, BackendError> {
        if size > LARGEST_BLOCK {
            return Err(BackendError::OutOfMemory);
        }
        let huge = size >= HUGE_PAGE;
        let (zone, unit, gap) = if huge { (&self.huge, HUGE_PAGE, HUGE_PAGE) } else { (&self.small, PAGE, 15 * PAGE) };
        let length = size.max(1).next_multiple_of(unit) + gap;
        let mut locked = zone.lock();
        let slot = locked.take(length).or_else(|| {
            if !locked.grow(length, huge) {
                locked.end_quarantine(0, 0);
            }
            locked.take(length)
        });
        Ok(ArenaBlock { zone: zone.clone(), slot: slot.ok_or(BackendError::OutOfMemory)? })
    }
}

impl Zone {
    fn take(&mut self, length: u64) -> Option<Range<u64>> {
        let &(available, start) = self.free_by_length.range((length, 0)..).next()?;
        self.free_by_length.remove(&(available, start));
        if available > length {
            self.free_by_length.insert((available - length, start + length));
        }
        self.free.remove(start..start + length);
        Some(start..start + length)
    }

    fn give(&mut self, range: Range<u64>) {
        for neighbour in [range.start - 1, range.end].iter().filter_map(|address| self.free.get(address)) {
            self.free_by_length.remove(&(neighbour.end - neighbour.start, neighbour.start));
        }
        self.free.insert(range.clone());
        let merged = self.free.get(&range.start).expect("just inserted");
        self.free_by_length.insert((merged.end - merged.start, merged.start));
    }

    fn grow(&mut self, length: u64, huge: bool) -> bool {
        let usable = length.max(CHUNK);
        // Room to align, and for a gap before the first block.
        let total = usable + 2 * HUGE_PAGE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new anonymous mapping at an address of the kernel's choice disturbs nothing.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), total as usize, protection, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return false;
        }
        let advice = if huge { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
        // SAFETY: advice on our own mapping. A kernel without huge pages refuses it, which costs only speed.
        unsafe { libc::madvise(base, total as usize, advice) };
        let base = base as u64;
        self.mappings.push(base..base + total);
        let start = base.next_multiple_of(HUGE_PAGE) + HUGE_PAGE;
        self.give(start..start + usable);
        true
    }

    fn end_quarantine(&mut self, keep_blocks: usize, keep_bytes: u64) {
        while self.quarantine.len() > keep_blocks || self.quarantined_bytes > keep_bytes {
            let oldest = self.quarantine.pop_front().expect("over a limit, so not empty");
            self.quarantined_bytes -= oldest.end - oldest.start;
            self.give(oldest);
        }
    }
}

impl Drop for Zone {
    fn drop(&mut self) {
        for mapping in &self.mappings {
            // SAFETY: each block holds the zone, so none is left.
            unsafe { libc::munmap(mapping.start as *mut c_void, (mapping.end - mapping.start) as usize) };
        }
    }
}

impl Block for ArenaBlock {
    fn address(&self) -> u64 {
        self.slot.start
    }

    fn discard(&self) {
        let length = (self.slot.end - self.slot.start) as usize;
        // SAFETY: the slot is ours alone. It stays mapped, and reads as zeros afterwards.
        unsafe { libc::madvise(self.slot.start as *mut c_void, length, libc::MADV_DONTNEED) };
    }

    fn reserve(&self) -> Option<Range<u64>> {
        self.zone.lock().mappings.iter().find(|mapping| mapping.contains(&self.slot.start)).cloned()
    }
}

impl Drop for ArenaBlock {
    fn drop(&mut self) {
        self.discard();
        let mut zone = self.zone.lock();
        zone.quarantined_bytes += self.slot.end - self.slot.start;
        zone.quarantine.push_back(self.slot.clone());
        zone.end_quarantine(QUARANTINE_BLOCKS, QUARANTINE_BYTES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_blocks_are_zeroed_aligned_and_apart() {
        let mut random = fastrand::Rng::with_seed(1);
        let arena = Arena::default();
        let mut live: Vec<(ArenaBlock, u64)> = Vec::new();
        for _ in 0..2000 {
            let size = if random.u8(..50) == 0 { random.u64(HUGE_PAGE..3 * HUGE_PAGE) } else { random.u64(1..100_000) };
            let block = arena.allocate(size).unwrap();
            let start = block.address();
            assert_eq!(start % if size >= HUGE_PAGE { HUGE_PAGE } else { PAGE }, 0);
            assert!(live.iter().all(|(b, s)| start + size + PAGE <= b.address() || b.address() + s + PAGE <= start));
            // SAFETY: the first byte of a live block.
            assert_eq!(unsafe { (start as *mut u8).replace(0xff) }, 0);
            live.push((block, size));
            if live.len() > 40 {
                live.swap_remove(random.usize(..live.len()));
            }
        }
    }

    #[test]
    fn a_freed_address_rests() {
        let arena = Arena::default();
        let first = arena.allocate(100).unwrap().address();
        assert!((0..100).all(|_| arena.allocate(100).unwrap().address() != first));
    }

    #[test]
    fn an_absurd_size_is_an_error() {
        assert_eq!(Arena::default().allocate(u64::MAX).err(), Some(BackendError::OutOfMemory));
    }
}
