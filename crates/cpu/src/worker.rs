//! One thread's part in a dispatch: it claims workgroups, runs them on the best tier there is, and parks those that wait.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use wavelift_backend::{Dispatch, Fault, FaultKind};
use wavelift_check::{Checker, Watch};
use wavelift_interp::{Device, Inputs, Memory, Progress, Scratchpad, Span, Workgroup};
use wavelift_ir::{LaunchInputs, Service, Window};
use wavelift_jit::abi::Context;

use crate::job::{Job, SHAPES};
use crate::mapping::{LocalMemory, Mapping};
use crate::native::{Native, Owner, execute};

/// With more parked workgroups than this, what they wait for is probably not running, so the thread offers its core.
const FEW_PARKED: usize = 4;
/// The most workgroups that a thread parks, unless the launch is cooperative.
const MOST_PARKED: usize = 256;
/// Scratch beyond this many bytes is given back when its dispatch ends.
const KEPT_SCRATCH: usize = 16 << 20;
/// From this many work-items on, one dword from each fills a last-level cache.
const STREAMING_ITEMS: u128 = 8 << 20;
const REMEMBERED_SPANS: usize = 8;

type Outcome<T = ()> = Result<T, Box<Fault>>;

/// What a thread keeps from one dispatch to the next, so that a dispatch allocates nothing.
#[derive(Default)]
pub(crate) struct Worker {
    local: LocalMemory,
    current: Resident,
    parked: VecDeque<Resident>,
    spare: Vec<Resident>,
    /// For each shape's compiled code, then for the interpreter.
    windows: [Vec<Window>; SHAPES + 1],
    scratchpad: Scratchpad,
}

/// A workgroup that has started.
#[derive(Default)]
struct Resident {
    id: [u32; 3],
    compiled: bool,
    waves: Workgroup,
    watch: Option<Box<Watch>>,
    state: Mapping,
    private: Mapping,
    /// Its LDS while it is parked. Compiled code needs gigabytes of addresses around LDS, so a thread has only one.
    local: Vec<u8>,
}

/// Global memory and the host, with the spans that this thread found last.
struct Outside<'a> {
    dispatch: &'a Dispatch<'a>,
    /// The checker, if there is one but this kernel escapes it.
    unaware: Option<&'a Checker>,
    spans: [Cell<Option<Span>>; REMEMBERED_SPANS],
    oldest: Cell<usize>,
}

impl Device for Outside<'_> {
    fn lookup(&self, address: u64) -> Option<Span> {
        let mut known = self.spans.iter().map_while(Cell::get);
        known.find(|span| address.wrapping_sub(span.start) < span.length).or_else(|| {
            let found = self.dispatch.memory.lookup(address)?;
            self.unaware.inspect(|checker| checker.note_unwatched(found.start, found.length));
            let span = Some(Span { start: found.start, length: found.length, writable: found.writable });
            self.spans[self.oldest.replace((self.oldest.get() + 1) % REMEMBERED_SPANS)].set(span);
            span
        })
    }

    fn service(&self, service: Service, argument: u32) -> u64 {
        match service {
            Service::ShaderClock | Service::RealTime => {
                let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
                // SAFETY: it fills a local. This is the clock, and 100 MHz is the rate, of the runtime's timestamps.
                unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
                now.tv_sec as u64 * 100_000_000 + now.tv_nsec as u64 / 10
            }
            Service::Interrupt => {
                self.dispatch.host.interrupt(argument);
                0
            }
        }
    }
}

/// A worker while it works on one job.
struct Shift<'a> {
    worker: &'a mut Worker,
    job: &'a Job<'a>,
    recruit: &'a mut dyn FnMut(),
    outside: Outside<'a>,
    context: Context,
    /// The lanes of a full workgroup.
    lanes: usize,
    /// One bit for each of the worker's sets of windows that has been cleared for this job.
    cleared: u16,
    claimed: Range<u64>,
    group_cost: Option<u64>,
    /// Since when time has not been accounted for; `None` if there is nothing to learn from it.
    since: Option<Instant>,
    /// How many workgroups have started since then, and the shape of the last that was interpreted.
    started: u64,
    interpreted: Option<usize>,
}

impl Worker {
    /// Works until nothing is left, which gives true, or until the core is needed elsewhere.
    pub fn run(&mut self, job: &Job<'_>, seat: usize, recruit: &mut dyn FnMut()) -> Outcome<bool> {
        self.parked.clear();
        let outcome = Shift::new(self, job, recruit).and_then(|mut shift| shift.run(seat));
        // SAFETY: every x86-64 has it. Compiled code may have stored past the cache.
        unsafe { std::arch::x86_64::_mm_sfence() };
        self.spare.truncate(FEW_PARKED);
        if self.current.private.length() > KEPT_SCRATCH {
            (self.current, self.spare) = Default::default();
        }
        outcome
    }
}

/// The bytes of scratch for each lane. Compiled code may keep arrays there that the kernel had in registers.
fn private_size(job: &Job<'_>, native: Option<&Native>) -> u32 {
    job.dispatch.private_segment_size.max(native.map_or(0, |native| native.layout.private_size)).next_multiple_of(4)
}

#[cold]
fn no_memory(job: &Job<'_>, what: &str, error: io::Error) -> Box<Fault> {
    job.kernel.fault(FaultKind::OutOfResources(format!("no memory for a workgroup's {what}: {error}")))
}

impl<'a> Shift<'a> {
    fn new(worker: &'a mut Worker, job: &'a Job<'a>, recruit: &'a mut dyn FnMut()) -> Outcome<Self> {
        let dispatch = job.dispatch;
        let local_size = dispatch.group_segment_size.next_multiple_of(4);
        let private_size = private_size(job, None);
        let context = Context {
            inputs: LaunchInputs {
                kernarg: dispatch.kernarg_address,
                packet: dispatch.packet_address,
                queue: dispatch.queue_address,
                dispatch_id: dispatch.dispatch_id,
                code_base: job.kernel.source.load_address(),
                sync_area: dispatch.sync_area_address,
            },
            group_id: [0; 3],
            private_size,
            local_size,
            resuming: 0,
            streaming: (dispatch.grid.iter().map(|&size| u128::from(size)).product::<u128>() >= STREAMING_ITEMS).into(),
            local: worker.local.resize(local_size as usize).map_err(|error| no_memory(job, "LDS", error))?,
            private: std::ptr::null_mut(),
            state: std::ptr::null_mut(),
            windows: std::ptr::null_mut(),
            execute,
            owner: std::ptr::null_mut(),
        };
        let lanes = dispatch.workgroup.iter().product::<u32>().next_multiple_of(64) as usize;
        Ok(Self {
            worker,
            job,
            recruit,
            outside: Outside {
                dispatch,
                unaware: job.shared.checker.filter(|_| job.checked.is_none()),
                spans: Default::default(),
                oldest: Cell::new(0),
            },
            context,
            lanes,
            cleared: 0,
            claimed: 0..0,
            group_cost: job.main_variant().group_cost(),
            since: (job.total > 1 || job.program.is_some()).then(Instant::now),
            started: 0,
            interpreted: None,
        })
    }

    fn run(&mut self, seat: usize) -> Outcome<bool> {
        let most_parked = if self.job.dispatch.cooperative { usize::MAX } else { MOST_PARKED };
        loop {
            self.job.check()?;
            let parked = self.worker.parked.len();
            if parked == 0 {
                if self.claimed.is_empty() && self.job.should_step_aside(seat) {
                    return Ok(false);
                } else if !self.start_some()? {
                    self.group_cost.into_iter().for_each(|cost| self.job.main_variant().note_group_cost(cost));
                    return Ok(true);
                }
            } else if !self.resume_parked()? {
                // They may be waiting for workgroups that have not started. Growing by a share keeps the rounds few.
                let mut started = false;
                for _ in 0..(1 + parked / FEW_PARKED).min(most_parked - parked) {
                    started |= self.start_some()?;
                }
                if !started || parked >= FEW_PARKED {
                    std::thread::yield_now();
                }
            }
            self.account();
        }
    }

    /// Runs the claimed workgroups, or newly claimed ones, until one is parked. Gives false if there are none.
    fn start_some(&mut self) -> Outcome<bool> {
        if self.claimed.is_empty() {
            self.claimed = self.job.claim(self.group_cost);
            if self.claimed.is_empty() {
                return Ok(false);
            }
        }
        let job = self.job;
        while !self.claimed.is_empty() {
            let id = job.id_of(self.claimed.start);
            let shape = job.shape_of(id);
            let native = job.variant(shape).native();
            self.worker.current.id = id;
            self.make_room(native)?;
            let ended = if let Some(native) = native {
                self.run_row(native, shape)?
            } else {
                (self.claimed.start, self.started) = (self.claimed.start + 1, self.started + 1);
                self.interpret(shape, true)?
            };
            if !ended {
                job.kernel.spins.store(true, Relaxed);
                self.park();
                break;
            }
        }
        Ok(true)
    }

    /// Readies the current workgroup to start in compiled code, or else in the interpreter.
    fn make_room(&mut self, native: Option<&Native>) -> Outcome {
        let (job, current) = (self.job, &mut self.worker.current);
        current.compiled = native.is_some();
        let scratch = self.lanes * private_size(job, native) as usize;
        current.private.reserve(scratch).map_err(|error| no_memory(job, "scratch", error))?;
        let state = native.map_or(0, |native| native.layout.state_bytes);
        current.state.reserve(state).map_err(|error| no_memory(job, "registers", error))
    }

    /// Runs claimed workgroups of one shape along x, from the current one. Gives false if the last has not ended.
    fn run_row(&mut self, native: &Native, shape: usize) -> Outcome<bool> {
        let (job, first) = (self.job, self.worker.current.id);
        let last_is_partial = job.shape_of([job.counts[0] - 1, first[1], first[2]]) != shape;
        let row = u64::from(job.counts[0] - u32::from(last_is_partial) - first[0]);
        let ended = self.call(native, shape, row.min(self.claimed.end - self.claimed.start) as u32, false)?;
        let started = u64::from(self.worker.current.id[0] - first[0]) + 1;
        (self.claimed.start, self.started) = (self.claimed.start + started, self.started + started);
        Ok(ended)
    }

    /// Calls compiled code for `count` workgroups along x, or until one yields, which gives false.
    fn call(&mut self, native: &Native, shape: usize, count: u32, resuming: bool) -> Outcome<bool> {
        self.context.windows = self.windows(shape, native.layout.sites.len());
        let (Worker { current, scratchpad, .. }, context) = (&mut *self.worker, &mut self.context);
        (context.private, context.state) = (current.private.start(), current.state.start());
        context.private_size = private_size(self.job, Some(native));
        (context.group_id, context.resuming) = (current.id, resuming.into());
        let mut owner = Owner { native, device: &self.outside, scratchpad, failure: None };
        for x in current.id[0]..current.id[0] + count {
            (context.group_id[0], current.id[0]) = (x, x);
            // SAFETY: the memory has been reserved for this kernel, and the windows are this variant's in this job.
            if !unsafe { owner.call(context) }.map_err(|failure| self.job.kernel.explain(failure, current.id))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Interprets the current workgroup until it ends, which gives true, or yields. If compiled code arrives before it
    /// has written anything, it starts again there.
    fn interpret(&mut self, shape: usize, fresh: bool) -> Outcome<bool> {
        let (job, id) = (self.job, self.worker.current.id);
        let program = job.program.expect("a job with a variant that is not compiled has a program");
        let windows = self.windows(SHAPES, program.window_count());
        let (local, local_size, private_size) = (self.context.local, self.context.local_size, private_size(job, None));
        if fresh {
            let shape = job.variant(shape).launch.shape;
            let inputs = Inputs { launch: self.context.inputs, group_id: id, shape };
            self.worker.current.waves.start(program, &inputs);
            if let Some(launch) = &job.checked {
                self.worker.current.watch.get_or_insert_default().start(launch, id, shape.iter().product());
            }
        }
        loop {
            if let Some(native) = job.variant(shape).native().filter(|_| !self.worker.current.waves.has_written()) {
                self.make_room(Some(native))?;
                return self.call(native, shape, 1, false);
            }
            self.interpreted = Some(shape);
            let Resident { waves, private, watch, .. } = &mut self.worker.current;
            let memory =
                Memory { device: &self.outside, local, local_size, private: private.start(), private_size, windows };
            let mut watched = watch.as_mut().zip(job.checked.as_ref());
            let progress = {
                let mut observer = watched.as_mut().map(|(watch, launch)| watch.observer(launch));
                // SAFETY: the memory has been reserved for this job, and the dispatch's view keeps its spans mapped.
                unsafe { waves.run_observed(program, memory, observer.as_mut().map(|observer| observer as _)) }
            };
            let progress = progress.map_err(|failure| job.kernel.explain(failure, id))?;
            match watched {
                Some((_, launch)) if progress == Progress::Done => launch.note_progress(),
                Some((watch, launch)) if watch.is_hung(launch) => return Err(job.kernel.fault(FaultKind::Hang)),
                _ => {}
            }
            match progress {
                Progress::Paused => {
                    self.account();
                    job.check()?;
                }
                progress => return Ok(progress == Progress::Done),
            }
        }
    }

    fn windows(&mut self, set: usize, count: usize) -> *mut Window {
        let windows = &mut self.worker.windows[set];
        if self.cleared & 1 << set == 0 {
            self.cleared |= 1 << set;
            windows.clear();
            windows.resize(count, Window::default());
        }
        windows.as_mut_ptr()
    }

    fn local(&mut self) -> &'a mut [u8] {
        // SAFETY: this thread's LDS has this size, and no workgroup is running.
        unsafe { std::slice::from_raw_parts_mut(self.context.local, self.context.local_size as usize) }
    }

    fn park(&mut self) {
        let (local, next) = (self.local(), self.worker.spare.pop().unwrap_or_default());
        local.clone_into(&mut self.worker.current.local);
        self.worker.parked.push_back(std::mem::replace(&mut self.worker.current, next));
    }

    /// Gives each parked workgroup a turn, oldest first, and says whether any ended.
    fn resume_parked(&mut self) -> Outcome<bool> {
        let before = self.worker.parked.len();
        for _ in 0..before {
            let resident = self.worker.parked.pop_front().expect("it was counted");
            self.local().copy_from_slice(&resident.local);
            let (shape, compiled) = (self.job.shape_of(resident.id), resident.compiled);
            self.worker.spare.push(std::mem::replace(&mut self.worker.current, resident));
            let ended = match self.job.variant(shape).native().filter(|_| compiled) {
                Some(native) => self.call(native, shape, 1, true)?,
                None => self.interpret(shape, false)?,
            };
            if !ended {
                self.park();
            }
        }
        Ok(self.worker.parked.len() < before)
    }

    /// Learns from the time since the last call: how much to claim, whether to get help, and whether to compile.
    fn account(&mut self) {
        let Some(since) = &mut self.since else { return };
        let now = Instant::now();
        let spent = (now - std::mem::replace(since, now)).as_nanos() as u64;
        let cost = match std::mem::take(&mut self.started) {
            0 => self.group_cost.unwrap_or(0).max(spent),
            started => spent / started,
        };
        self.group_cost = Some(cost);
        self.job.consider_help(cost, self.recruit);
        if let Some(shape) = self.interpreted.take() {
            self.job.note_interpreted(self.job.variant(shape), spent, cost);
        }
    }
}
