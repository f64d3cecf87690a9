//! Every allocation with its exact size, who made and freed it, and which of its bits have been written.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use wavelift_backend::{Allocation, AllocationKind, Arena, ArenaBlock, Block as _};

use crate::Check;
use crate::report::{Finding, Place};
use crate::source::HostStack;

const FREED_REMEMBERED: usize = 4096;
/// Registered ranges may overlap, so the one that holds an address need not be the closest below it.
const MOST_OVERLAPS: usize = 32;
/// An address farther than this from every allocation has not just run off the end of one.
const NEAR: u64 = 1 << 20;

/// The functions through which programs allocate, as opposed to the libraries behind them.
const ALLOCATORS: [&str; 9] = [
    "hipMalloc",
    "hipHostMalloc",
    "hipHostAlloc",
    "hipExtMalloc",
    "hipMemAlloc",
    "clCreateBuffer",
    "clSVMAlloc",
    "omp_target_alloc",
    "omp_alloc",
];

thread_local!(static LAST_MADE: Cell<Weak<Block>> = const { Cell::new(Weak::new()) });

/// A live allocation.
pub(crate) struct Block {
    pub allocation: Allocation,
    /// The addresses that kernels may touch.
    pub bounds: Range<u64>,
    pub made: HostStack,
    /// Who made the same thread's next allocation.
    made_next: OnceLock<HostStack>,
    /// For device memory, a 1 for each bit that has been written. It costs memory only where there is one.
    written: Option<ArenaBlock>,
    unwatched: AtomicBool,
    /// For each dword, the last write and read of a workgroup.
    history: OnceLock<Option<ArenaBlock>>,
}

impl Block {
    pub fn new(allocation: Allocation, bounds: Range<u64>, made: HostStack, written: Option<ArenaBlock>) -> Self {
        let (made_next, unwatched, history) = Default::default();
        Self { allocation, bounds, made, made_next, written, unwatched, history }
    }

    #[inline]
    pub fn holds(&self, address: u64, bytes: u64) -> bool {
        address >= self.bounds.start && address.saturating_add(bytes) <= self.bounds.end
    }

    /// What to add to an address to get that of its written bits, if they are known.
    #[inline]
    pub fn shadow_distance(&self) -> Option<u64> {
        let written = self.written.as_ref().filter(|_| !self.unwatched.load(Relaxed))?;
        Some(written.address().wrapping_sub(self.bounds.start))
    }

    /// The record of the dword at an address that it holds, unless there is no room for records.
    pub fn history(&self, arena: &Arena, address: u64) -> Option<&[AtomicU64; 2]> {
        let (first, end) = (self.bounds.start / 4, self.bounds.end.div_ceil(4));
        let records = self.history.get_or_init(|| arena.allocate(16 * (end - first)).ok()).as_ref()?;
        assert!(self.holds(address, 1));
        // SAFETY: there is a zeroed, aligned record for each dword, for as long as the block lives.
        Some(unsafe { &*((records.address() + 16 * (address / 4 - first)) as *const [AtomicU64; 2]) })
    }
}

#[derive(Default)]
pub(crate) struct Allocations {
    pub arena: Arena,
    tables: RwLock<Tables>,
}

#[derive(Default)]
struct Tables {
    /// By start and serial number.
    live: BTreeMap<(u64, u64), Arc<Block>>,
    serial: u64,
    /// With who made and who freed each.
    freed: VecDeque<(Allocation, [HostStack; 2])>,
}

impl Allocations {
    pub fn note(&self, allocation: Allocation, is_new: bool, track_writes: bool) {
        let is_internal = matches!(allocation.kind, AllocationKind::Code | AllocationKind::Runtime);
        let stack = if is_internal { HostStack::default() } else { HostStack::capture() };
        let (start, mut tables) = (allocation.start, self.tables.write());
        if is_new {
            let tracked = track_writes && matches!(allocation.kind, AllocationKind::Device(_));
            let bounds = if is_internal { allocation.pages() } else { start..start + allocation.size };
            let block = Block::new(
                allocation,
                bounds,
                stack,
                tracked.then(|| self.arena.allocate(allocation.size).ok()).flatten(),
            );
            tables.serial += 1;
            let key = (block.bounds.start, tables.serial);
            let block = Arc::new(block);
            if !is_internal
                && let Ok(Some(previous)) = LAST_MADE.try_with(|last| last.replace(Arc::downgrade(&block)).upgrade())
            {
                previous.made_next.get_or_init(|| block.made.clone());
            }
            tables.live.insert(key, block);
            return;
        }
        let mut candidates = tables.live.range((allocation.pages().start, 0)..=(start, u64::MAX));
        let key = candidates.find(|(_, block)| block.allocation == allocation).map(|(&key, _)| key);
        // HIP pins the host's side of each copy for a moment, which is nothing that the program has freed.
        if let Some(block) = key.and_then(|key| tables.live.remove(&key))
            && allocation.kind != AllocationKind::Locked
        {
            if tables.freed.len() == FREED_REMEMBERED {
                tables.freed.pop_front();
            }
            tables.freed.push_back((allocation, [block.made.clone(), stack]));
        }
    }

    /// The allocation that holds these bytes.
    pub fn holding(&self, address: u64, bytes: u64) -> Option<Arc<Block>> {
        let tables = self.tables.read();
        let mut below = tables.live.range(..=(address, u64::MAX)).rev().take(MOST_OVERLAPS);
        below.find(|(_, block)| block.holds(address, bytes)).map(|(_, block)| block.clone())
    }

    /// Says what is wrong with an access that no allocation holds: the kind, a note, and the host stacks that matter.
    pub fn explain(&self, address: u64, bytes: u64) -> (&'static str, String, Vec<(&'static str, HostStack)>) {
        let tables = self.tables.read();
        let below = tables.live.range(..=(address, u64::MAX)).next_back().map(|(_, block)| block);
        let above = tables.live.range((address, u64::MAX)..).next().map(|(_, block)| block);
        let distance = |block: &&Arc<Block>| {
            block.bounds.start.saturating_sub(address).max(address.saturating_sub(block.bounds.end))
        };
        let nearest = below.into_iter().chain(above).min_by_key(distance).filter(|block| distance(block) < NEAR);
        let freed = tables.freed.iter().rev().find(|(freed, _)| freed.contains(address));
        match (freed, nearest) {
            (Some((freed, [made, released])), _)
                if nearest.is_none_or(|block| !block.allocation.pages().contains(&address)) =>
            {
                let note =
                    format!("{address:#x} is {} bytes into {freed}, which has been freed", address - freed.start);
                ("use after free", note, vec![("freed here", released.clone()), ("allocated here", made.clone())])
            }
            (_, Some(block)) => {
                let relation = match (address.checked_sub(block.bounds.end), block.bounds.start.checked_sub(address)) {
                    (Some(past), _) => format!("is {past} bytes after"),
                    (_, Some(before @ 1..)) => format!("is {before} bytes before"),
                    _ => format!(
                        "starts an access that runs {} bytes past the end of",
                        address + bytes - block.bounds.end
                    ),
                };
                let note = format!("{address:#x} {relation} {}", block.allocation);
                ("out of bounds", note, vec![("allocated here", block.made.clone())])
            }
            _ if address < NEAR => ("null pointer", format!("the address is {address:#x}"), Vec::new()),
            _ if is_mapped_on_host(address) => {
                ("host pointer", format!("{address:#x} is in no allocation that the GPU was given"), Vec::new())
            }
            _ => ("wild pointer", format!("there is no memory at {address:#x}"), Vec::new()),
        }
    }

    pub fn note_written(&self, destination: u64, source: Option<u64>, size: u64) {
        // The runtime copies within whole pages, so the range may run past the allocation's end.
        let shadow = |address: u64| {
            let block = self.holding(address, 1)?;
            let (start, room) = (address.wrapping_add(block.shadow_distance()?), block.bounds.end - address);
            Some((start as *mut u8, size.min(room) as usize, block))
        };
        let Some((to, bytes, _keep)) = shadow(destination) else { return };
        // SAFETY: each range is within the shadow of a block that is held here.
        unsafe {
            match source.and_then(shadow) {
                Some((from, available, _keep)) => to.copy_from(from, bytes.min(available)),
                None => to.write_bytes(u8::MAX, bytes),
            }
        }
    }

    pub fn note_unwatched(&self, range: Range<u64>) {
        let tables = self.tables.read();
        tables.live.range((range.start, 0)..(range.end, 0)).for_each(|(_, block)| block.unwatched.store(true, Relaxed));
    }

    /// What the program allocated and has not freed, with one finding for each stack.
    pub fn leaks(&self) -> Vec<Finding> {
        let (tables, mut totals) = (self.tables.read(), FxHashMap::<_, (u64, u64)>::default());
        for block in tables.live.values() {
            // A library that sets itself up during the program's first call allocates for the program last.
            let is_set_up = || block.made_next.get().is_some_and(|next| next.shares_call_with(&block.made));
            if matches!(block.allocation.kind, AllocationKind::Device(_) | AllocationKind::System) && !is_set_up() {
                let (count, bytes) = totals.entry(&block.made).or_default();
                (*count, *bytes) = (*count + 1, *bytes + block.allocation.size);
            }
        }
        let leak = |(stack, (count, bytes)): (&HostStack, _)| {
            let frames = stack.frames();
            let caller = frames.first()?;
            let is_allocator = |name: &str| ALLOCATORS.iter().any(|allocator| name.starts_with(allocator));
            let is_program = caller.module.as_deref() == std::env::current_exe().ok()?.to_str();
            (is_program || caller.function.as_deref().is_some_and(is_allocator)).then(|| Finding {
                count,
                places: vec![Place { label: "allocated here".into(), frames, ..Place::default() }],
                ..Finding::new(Check::Leak, "leak", format!("{bytes} bytes were never freed"))
            })
        };
        totals.into_iter().filter_map(leak).collect()
    }
}

fn is_mapped_on_host(address: u64) -> bool {
    // SAFETY: it only asks about one page, and writes one byte.
    unsafe { libc::mincore((address & !(wavelift_backend::PAGE - 1)) as _, 1, &mut 0) == 0 }
}
