//! One dispatch, as the threads that run it share it.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use wavelift_backend::{Dispatch, Fault, FaultKind, Tiering};
use wavelift_check::CheckedLaunch;
use wavelift_interp::Program;

use crate::backend::Shared;
use crate::kernel::{Kernel, Variant, compile_cost};
use crate::pool::Task;
use crate::process::contained;
use crate::specialisation::specialise;
use crate::worker::Worker;

/// A grid has at most this many shapes of workgroup: each dimension may end in a partial one.
pub(crate) const SHAPES: usize = 8;
/// Nanoseconds of work to claim at once: long enough for prefetching to pay, short enough to balance the load.
const CHUNK_TIME: u64 = 100_000;
/// Nanoseconds of work that one thread finishes sooner than several.
const SOLO_TIME: u64 = 5_000;

/// Keeps what all threads write away from what they read.
#[repr(align(128))]
struct Alone<T>(T);

pub(crate) struct Job<'a> {
    pub shared: &'a Shared,
    pub dispatch: &'a Dispatch<'a>,
    pub kernel: &'a Arc<Kernel>,
    pub counts: [u32; 3],
    pub total: u64,
    /// For each dimension, the index of the partial workgroups, or one past the last.
    partial: [u32; 3],
    /// By [`Job::shape_of`]; `None` for a shape that does not occur.
    variants: [Option<Arc<Variant>>; SHAPES],
    /// The interpreted form, unless every variant is compiled.
    pub program: Option<&'a Program>,
    pub checked: Option<CheckedLaunch<'a>>,
    next: Alone<AtomicU64>,
    fault: OnceLock<Box<Fault>>,
}

impl<'a> Job<'a> {
    pub fn new(shared: &'a Shared, dispatch: &'a Dispatch<'a>, kernel: &'a Arc<Kernel>) -> Result<Self, Box<Fault>> {
        let (counts, Dispatch { grid, workgroup, .. }) = (dispatch.workgroup_counts(), dispatch);
        let total = counts.iter().try_fold(1u64, |total, &count| total.checked_mul(count.into()));
        let too_many = || kernel.fault(FaultKind::OutOfResources("the grid has 2^63 workgroups or more".into()));
        let total = total.filter(|total| total >> 63 == 0).ok_or_else(too_many)?;
        let partial: [u32; 3] = std::array::from_fn(|axis| grid[axis] / workgroup[axis]);
        let (mut variants, mut program) = ([const { None }; SHAPES], None);
        for (index, slot) in variants.iter_mut().enumerate() {
            let shape = std::array::from_fn(|axis| match index >> axis & 1 {
                0 => workgroup[axis] * partial[axis].min(1),
                _ => grid[axis] - partial[axis] * workgroup[axis],
            });
            if shape.contains(&0) {
                continue;
            }
            let variant = slot.insert(shared.variant(kernel, specialise(&kernel.source, dispatch, shape)));
            if let (Some(compiler), Tiering::Eager) = (shared.compiler_for(kernel), shared.tiering) {
                compiler.compile_now(kernel, variant).as_ref().map_err(|reason| kernel.internal(reason))?;
            } else if variant.native().is_none() {
                program = Some(kernel.program()?);
            }
        }
        let (next, fault) = (Alone(AtomicU64::new(0)), OnceLock::new());
        let checked = kernel.plan.as_ref().map(|plan| CheckedLaunch::new(plan, dispatch, total));
        Ok(Self { shared, dispatch, kernel, counts, total, partial, variants, program, checked, next, fault })
    }

    /// Runs the dispatch to its end, with whatever help is worth getting.
    pub fn run(self, worker: &mut Worker) -> Result<(), Box<Fault>> {
        let traced =
            wavelift_trace::is_on().then(|| (std::time::Instant::now(), self.main_variant().native().is_some()));
        self.shared.pool.get().share(self.shared.threads - 1, &self, |recruit| {
            self.consider_help(self.main_variant().group_cost().unwrap_or(u64::MAX), recruit);
            self.work(worker, 0, recruit);
        });
        if let Some((start, was_compiled)) = traced {
            let tier = if self.main_variant().native().is_some() { "mixed" } else { "interpreted" };
            wavelift_trace::note_run(start, if was_compiled { "compiled" } else { tier });
        }
        self.fault.into_inner().map_or(Ok(()), Err)
    }

    fn work(&self, worker: &mut Worker, seat: usize, recruit: &mut dyn FnMut()) -> bool {
        let outcome = contained(|| worker.run(self, seat, recruit));
        outcome.unwrap_or_else(|message| Err(self.kernel.internal(&message))).unwrap_or_else(|fault| {
            _ = self.fault.set(fault);
            true
        })
    }

    /// Calls for help if the workgroups not yet claimed, at this many nanoseconds each, are worth it.
    pub fn consider_help(&self, group_cost: u64, recruit: &mut dyn FnMut()) {
        if self.total > 1 && self.unclaimed().saturating_mul(group_cost) > SOLO_TIME {
            recruit();
        }
    }

    #[inline]
    pub fn shape_of(&self, id: [u32; 3]) -> usize {
        (0..3).map(|axis| usize::from(id[axis] == self.partial[axis]) << axis).sum()
    }

    #[inline]
    pub fn variant(&self, shape: usize) -> &Arc<Variant> {
        self.variants[shape].as_ref().expect("the shape occurs in the grid")
    }

    /// The variant that most workgroups have.
    pub fn main_variant(&self) -> &Arc<Variant> {
        self.variant(self.shape_of([0; 3]))
    }

    pub fn id_of(&self, index: u64) -> [u32; 3] {
        let [x, y, _] = self.counts.map(u64::from);
        if index < x { [index as u32, 0, 0] } else { [index % x, index / x % y, index / x / y].map(|part| part as u32) }
    }

    pub fn unclaimed(&self) -> u64 {
        self.total.saturating_sub(self.next.0.load(Relaxed))
    }

    /// The next workgroups, as many as suit their cost in nanoseconds. None when all are taken.
    pub fn claim(&self, group_cost: Option<u64>) -> Range<u64> {
        let unclaimed = self.unclaimed();
        if unclaimed == 0 {
            return 0..0;
        }
        let count = match group_cost {
            // A workgroup that waits for its predecessor should find that one running.
            Some(cost) if !self.kernel.spins.load(Relaxed) => {
                (CHUNK_TIME / cost.max(1)).min(unclaimed / (2 * self.shared.threads as u64)).max(1)
            }
            _ => 1,
        };
        let start = self.next.0.fetch_add(count, Relaxed);
        start.min(self.total)..(start + count).min(self.total)
    }

    /// Fails if another thread has failed, or the queue is going away.
    pub fn check(&self) -> Result<(), Box<Fault>> {
        let ended = self.fault.get().is_some() || self.dispatch.host.is_cancelled();
        if ended { Err(Fault::new(FaultKind::Cancelled)) } else { Ok(()) }
    }

    /// Records time in the interpreter, and starts compiling if it is due.
    pub fn note_interpreted(&self, variant: &Arc<Variant>, spent: u64, group_cost: u64) {
        if let (Some(compiler), Some(program), None) =
            (self.shared.compiler_for(self.kernel), self.program, variant.requested.get())
        {
            let groups_ahead = if Arc::ptr_eq(variant, self.main_variant()) { self.unclaimed() } else { 0 };
            if variant.note_interpreted(spent, groups_ahead.saturating_mul(group_cost), compile_cost(program)) {
                compiler.request(self.kernel, variant);
            }
        }
    }

    /// Whether this helper should leave its core to LLVM, which gains more with it than the interpreter does.
    pub fn should_step_aside(&self, seat: usize) -> bool {
        let (Some(program), true) = (self.program, seat != 0 && seat + 1 >= self.shared.cores()) else { return false };
        let (variant, patience) = (self.main_variant(), Duration::from_secs(1) + 4 * compile_cost(program));
        variant.compiled.get().is_none() && variant.requested.get().is_some_and(|since| since.elapsed() < patience)
    }
}

impl Task for Job<'_> {
    fn wants_help(&self) -> bool {
        self.unclaimed() != 0 && self.fault.get().is_none()
    }

    fn help(&self, worker: &mut Worker, seat: usize) -> bool {
        self.work(worker, seat, &mut || ())
    }
}
