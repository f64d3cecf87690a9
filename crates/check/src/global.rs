//! Finds global accesses by different workgroups of one launch that nothing orders.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const PROBE_BITS: u32 = 20;

/// A workgroup's access to a dword. Workgroups are numbered through all launches, from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Visit {
    pub group: u64,
    pub probe: u32,
}

/// Records a visit in a dword's last write and read. Gives the earlier one that it conflicts with, if that was by
/// another of `peers`. A write of what is there already conflicts with no other write.
pub(crate) fn visit(
    history: &[AtomicU64; 2],
    own: Visit,
    write: Option<bool>,
    peers: &std::ops::Range<u64>,
) -> Option<Visit> {
    let stamp = own.group << PROBE_BITS | u64::from(own.probe) & ((1 << PROBE_BITS) - 1);
    let foreign = |stamp: u64| {
        let earlier = Visit { group: stamp >> PROBE_BITS, probe: stamp as u32 & ((1 << PROBE_BITS) - 1) };
        (earlier.group != own.group && peers.contains(&earlier.group)).then_some(earlier)
    };
    let [last_write, last_read] = history;
    match write {
        Some(changes) => {
            foreign(last_write.swap(stamp, Relaxed)).filter(|_| changes).or(foreign(last_read.load(Relaxed)))
        }
        None => {
            // Another workgroup's read is the one that this workgroup's later write would conflict with.
            if foreign(last_read.load(Relaxed)).is_none() {
                last_read.store(stamp, Relaxed);
            }
            foreign(last_write.load(Relaxed))
        }
    }
}
