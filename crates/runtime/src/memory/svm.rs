//! Shared virtual memory: attributes on the client's own pages, which is how HIP makes managed memory.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeMap;
use wavelift_backend::{Access, Allocation, AllocationKind};

use super::{Exposure, Memory, os};
use crate::{Agent, Result, Status};

/// How many ranges each dispatch checks for having been unmapped.
const CHECKS_PER_DISPATCH: usize = 8;

/// An agent's access to shared virtual memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SvmAccess {
    /// It has access, and the pages may move to it.
    Migrating,
    /// It has access to the pages where they are.
    InPlace,
    /// It has none.
    None,
}

/// The attributes of some pages. All memory is the host's, so only `access` and `read_only` have an effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SvmAttributes {
    /// Whether they are coarse-grained.
    pub coarse: bool,
    /// Whether GPUs may only read them.
    pub read_only: bool,
    /// Whether they should stay within one hive of GPUs.
    pub hive_local: bool,
    /// Whether they are seldom written.
    pub read_mostly: bool,
    /// Whether GPUs may run code in them.
    pub executable: bool,
    /// The base-2 logarithm of the number of pages that move together.
    pub granularity: u64,
    /// The index of the agent where they should be.
    pub preferred: Option<usize>,
    /// The index of the agent that they were last prefetched to.
    pub prefetched: Option<usize>,
    access: BTreeMap<usize, SvmAccess>,
}

impl Default for SvmAttributes {
    fn default() -> Self {
        Self {
            coarse: false,
            read_only: false,
            hive_local: false,
            read_mostly: false,
            executable: false,
            granularity: 9,
            preferred: None,
            prefetched: None,
            access: BTreeMap::new(),
        }
    }
}

impl SvmAttributes {
    /// The access that `agent` has.
    pub fn access(&self, agent: &Agent) -> SvmAccess {
        let default = if agent.gpu().is_some() { SvmAccess::None } else { SvmAccess::Migrating };
        self.access.get(&agent.index).copied().unwrap_or(default)
    }

    /// Sets the access that `agent` has.
    pub fn set_access(&mut self, agent: &Agent, access: SvmAccess) {
        self.access.insert(agent.index, access);
    }
}

#[derive(Default)]
pub(super) struct Ranges {
    attributes: RangeMap<u64, SvmAttributes>,
    /// One for each range of `attributes`, by its start.
    exposures: BTreeMap<u64, Exposure>,
    /// Where the search for unmapped ranges goes on.
    next_check: u64,
}

impl Ranges {
    fn pieces(&self, pages: &Range<u64>) -> Vec<(Range<u64>, SvmAttributes)> {
        let clip = |range: &Range<u64>| range.start.max(pages.start)..range.end.min(pages.end);
        let set = self.attributes.overlapping(pages).map(|(range, attributes)| (clip(range), attributes.clone()));
        set.chain(self.attributes.gaps(pages).map(|gap| (gap, SvmAttributes::default()))).collect()
    }
}

impl Memory {
    /// Applies `change` to the attributes of the pages around a range.
    ///
    /// # Safety
    /// Kernels may read and write the pages that this gives a GPU access to.
    pub unsafe fn change_svm(&self, address: u64, size: u64, change: impl Fn(&mut SvmAttributes)) -> Result<()> {
        self.require_unified("shared virtual memory")?;
        let pages = os::pages_around(address, size)?;
        Status::InvalidArgument.unless(os::is_mapped(&pages))?;
        let mut ranges = self.svm.lock();
        for (range, mut attributes) in ranges.pieces(&pages) {
            change(&mut attributes);
            ranges.attributes.insert(range, attributes);
        }
        self.expose_svm(&mut ranges, pages)
    }

    /// The attributes that occur among the pages around a range. There is at least one set.
    pub fn svm_attributes(&self, address: u64, size: u64) -> Result<Vec<SvmAttributes>> {
        let pages = os::pages_around(address, size)?;
        Status::InvalidArgument.unless(os::is_mapped(&pages))?;
        Ok(self.svm.lock().pieces(&pages).into_iter().map(|(_, attributes)| attributes).collect())
    }

    pub(super) fn forget_svm(&self, pages: Range<u64>) -> Result<()> {
        let mut ranges = self.svm.lock();
        ranges.attributes.remove(pages.clone());
        self.expose_svm(&mut ranges, pages)
    }

    /// Brings the memory map in line with the attributes of `changed`.
    fn expose_svm(&self, ranges: &mut Ranges, changed: Range<u64>) -> Result<()> {
        // The neighbours may have been split or merged.
        let touched = changed.start.saturating_sub(1)..changed.end + 1;
        let before = ranges.exposures.range(..touched.end).rev();
        let stale: Vec<_> = before
            .take_while(|(_, old)| old.allocation().pages().end > touched.start)
            .map(|(&start, _)| start)
            .collect();
        // They go only after the new ones are in, so that a running kernel sees no gap.
        let _stale: Vec<_> = stale.iter().map(|start| ranges.exposures.remove(start)).collect();
        for (range, attributes) in ranges.attributes.overlapping(&touched) {
            let allocation =
                Allocation { start: range.start, size: range.end - range.start, kind: AllocationKind::Locked };
            let exposure = self.expose_host(allocation, None)?;
            let allowed = self.topology.gpus().filter(|agent| attributes.access(agent) != SvmAccess::None);
            let access = if attributes.read_only { Access::Read } else { Access::ReadWrite };
            exposure.grant(allowed.filter_map(Agent::device), access);
            ranges.exposures.insert(range.start, exposure);
        }
        Ok(())
    }

    /// Forgets pages that the client has unmapped, which it does without telling us, so that using them faults.
    pub(crate) fn prune_svm(&self) -> Result<()> {
        let mut ranges = self.svm.lock();
        let in_turn = ranges.exposures.range(ranges.next_check..).chain(ranges.exposures.range(..ranges.next_check));
        let checked: Vec<_> =
            in_turn.take(CHECKS_PER_DISPATCH).map(|(_, exposure)| exposure.allocation().pages()).collect();
        ranges.next_check = checked.last().map_or(0, |pages| pages.end);
        let Some(mapped) = checked.iter().any(|pages| !os::is_mapped(pages)).then(os::mapped_ranges).flatten() else {
            return Ok(());
        };
        let unmapped: Vec<_> = ranges.attributes.iter().flat_map(|(range, _)| mapped.gaps(range)).collect();
        for pages in unmapped {
            ranges.attributes.remove(pages.clone());
            self.expose_svm(&mut ranges, pages)?;
        }
        Ok(())
    }
}
