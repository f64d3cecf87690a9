//! A kernel that is being checked, and one launch of it.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use wavelift_backend::{Dispatch, KernelSource};
use wavelift_codeobject::demangle;
use wavelift_ir::Function;
use wavelift_isa::{Instruction, WaveSize};

use crate::instrument::{Instrumenter, Probe, Site};
use crate::report::{Finding, Place, Record};
use crate::wait::{Automaton, LdsWrite};
use crate::{Check, Checker, source_of};

/// The check, and the offsets of the one or two instructions, that make a finding a repeat of another.
pub(crate) type Identity = (Check, u32, u32);

/// What the probes of one kernel mean, and what they have found.
pub struct Plan {
    pub(crate) checker: &'static Checker,
    pub(crate) source: KernelSource,
    pub(crate) wave_size: u32,
    pub(crate) probes: Vec<Probe>,
    pub(crate) waits: Mutex<Automaton>,
    /// Each finding's number in the log, and how many repeats are not there yet.
    found: Mutex<FxHashMap<Identity, (u64, u64)>>,
}

impl Plan {
    /// Instruments a kernel that was lifted with marks. Gives what to interpret in its place.
    pub fn new(checker: &'static Checker, source: &KernelSource, marked: &Function) -> (Self, Function) {
        let (waits, found) = Default::default();
        let plan =
            Self { checker, source: source.clone(), wave_size: marked.wave_size, probes: Vec::new(), waits, found };
        let lds_write = &|pc| LdsWrite::of(&plan.instruction(pc)?);
        let (function, probes) =
            Instrumenter { shadows_wanted: checker.wants(Check::Uninit), lds_write }.instrument(marked);
        (Self { probes, ..plan }, function)
    }

    pub(crate) fn instruction(&self, pc: u32) -> Option<Instruction> {
        let code = &self.source.code;
        wavelift_isa::decode(code.target, WaveSize::from_lanes(self.wave_size)?, code.image.get(pc as usize..)?).ok()
    }

    pub(crate) fn site(&self, probe: u32) -> Option<&Site> {
        if let Probe::Access(site) = self.probes.get(probe as usize)? { Some(site) } else { None }
    }

    pub(crate) fn place(&self, label: impl Into<String>, pc: u32) -> Place {
        Place {
            label: label.into(),
            frames: source_of(&self.source.code.elf, pc.into()),
            offset: Some(pc.into()),
            instruction: self.instruction(pc).map(|inst| inst.to_string()),
            ..Place::default()
        }
    }

    /// Logs a finding, or counts it if it is a repeat.
    #[cold]
    pub(crate) fn report(&self, identity: Identity, describe: impl FnOnce() -> Finding) {
        if self.checker.wants(identity.0) {
            self.found.lock().entry(identity).and_modify(|(_, repeats)| *repeats += 1).or_insert_with(|| {
                let (number, kernel) =
                    (RandomState::new().hash_one(identity), Some(demangle(&self.source.name).to_string()));
                self.checker.log(&Record::Found(number, Finding { kernel, ..describe() }));
                (number, 0)
            });
        }
    }
}

/// One launch of a checked kernel. Dropping it brings the counts in the log up to date.
pub struct CheckedLaunch<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) dispatch: &'a Dispatch<'a>,
    /// Its workgroups' numbers, among those of all launches.
    pub(crate) groups: Range<u64>,
    start: Instant,
    /// Milliseconds from the start to the last time that a workgroup ended.
    last_progress: AtomicU64,
}

impl<'a> CheckedLaunch<'a> {
    /// Begins a launch of this many workgroups.
    pub fn new(plan: &'a Plan, dispatch: &'a Dispatch<'a>, groups: u64) -> Self {
        static GROUPS: AtomicU64 = AtomicU64::new(1);
        let first = GROUPS.fetch_add(groups, Relaxed);
        Self { plan, dispatch, groups: first..first + groups, start: Instant::now(), last_progress: AtomicU64::new(0) }
    }

    /// A workgroup has ended.
    pub fn note_progress(&self) {
        let now = self.start.elapsed().as_millis() as u64;
        if now != self.last_progress.load(Relaxed) {
            self.last_progress.store(now, Relaxed);
        }
    }

    pub(crate) fn is_overdue(&self) -> bool {
        let idle = (self.start.elapsed().as_millis() as u64).saturating_sub(self.last_progress.load(Relaxed));
        self.plan.checker.wants(Check::Hang) && idle as f64 > 1000.0 * self.plan.checker.options.patience
    }

    pub(crate) fn number_of(&self, [x, y, z]: [u32; 3]) -> u64 {
        let [width, height, _] = self.dispatch.workgroup_counts().map(u64::from);
        self.groups.start + (u64::from(z) * height + u64::from(y)) * width + u64::from(x)
    }

    pub(crate) fn id_of(&self, number: u64) -> [u32; 3] {
        let ([width, height, _], index) = (self.dispatch.workgroup_counts().map(u64::from), number - self.groups.start);
        [index % width, index / width % height, index / width / height].map(|part| part as u32)
    }
}

impl Drop for CheckedLaunch<'_> {
    fn drop(&mut self) {
        for (number, repeats) in self.plan.found.lock().values_mut().filter(|(_, repeats)| *repeats != 0) {
            self.plan.checker.log(&Record::Repeated(*number, std::mem::take(repeats)));
        }
    }
}
