//! A thread that runs tasks as the signals that they wait for change. It starts with its first task.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use crate::signal::wait_until;
use crate::{Condition, Result, Signal, Signals, Status, thread};

/// Work that waits for signals.
pub(crate) struct Task {
    /// What has yet to come true, from last to first.
    pending: Vec<(Arc<Signal>, Condition)>,
    /// The last wait that came true, and the value that met it.
    met: Option<(Arc<Signal>, Condition, i64)>,
    /// Takes that value, and says whether to wait for the same once more.
    run: Box<dyn FnMut(i64) -> bool + Send>,
}

impl Task {
    pub(crate) fn new(pending: Vec<(Arc<Signal>, Condition)>, run: impl FnMut(i64) -> bool + Send + 'static) -> Self {
        Self { pending, met: None, run: Box::new(run) }
    }

    pub(crate) fn is_ready(&mut self) -> bool {
        while let Some((signal, condition)) = self.pending.last() {
            let value = signal.load();
            if !condition.holds(value) {
                return false;
            }
            self.met = self.pending.pop().map(|(signal, condition)| (signal, condition, value));
        }
        true
    }

    /// Runs a task that is ready, and says whether it stays.
    pub(crate) fn run(&mut self) -> bool {
        let met = self.met.take();
        let stays = (self.run)(met.as_ref().map_or(0, |met| met.2));
        self.pending.extend(met.map(|(signal, condition, _)| (signal, condition)));
        stays
    }
}

pub(crate) struct Reactor {
    name: &'static str,
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

struct Shared {
    inbox: Mutex<Vec<Task>>,
    /// Counts the changes to `inbox` and `stopped`.
    bell: Arc<Signal>,
    unfinished: AtomicUsize,
    stopped: AtomicBool,
}

impl Reactor {
    pub(crate) fn new(name: &'static str, signals: &Signals) -> Result<Self> {
        let bell = signals.create_private(0)?;
        let shared = Shared { inbox: Mutex::default(), bell, unfinished: 0.into(), stopped: false.into() };
        Ok(Self { name, shared: Arc::new(shared), thread: Mutex::default() })
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.shared.unfinished.load(Ordering::Acquire) == 0
    }

    /// Tasks that are ready together run in the order of submission. One that waits holds up no other.
    pub(crate) fn submit(&self, task: Task) -> Result<()> {
        let mut thread = self.thread.lock();
        Status::NotInitialized.unless(!self.shared.stopped.load(Ordering::Relaxed))?;
        if thread.is_none() {
            let shared = self.shared.clone();
            *thread = Some(thread::spawn(self.name, move || shared.serve())?);
        }
        drop(thread);
        self.shared.unfinished.fetch_add(1, Ordering::Relaxed);
        self.shared.inbox.lock().push(task);
        self.shared.ring();
        Ok(())
    }

    /// Lets the running task end, and drops the rest.
    pub(crate) fn stop(&self) {
        self.shared.stopped.store(true, Ordering::Relaxed);
        self.shared.ring();
        let thread = self.thread.lock().take();
        thread::join(thread);
    }
}

impl Shared {
    fn ring(&self) {
        self.bell.update(|count| count.fetch_add(1, Ordering::SeqCst));
    }

    fn serve(&self) {
        let mut tasks: Vec<Task> = Vec::new();
        let is_stopped = || self.stopped.load(Ordering::Relaxed);
        loop {
            let rings = self.bell.load();
            tasks.append(&mut self.inbox.lock());
            // No lock is held here, because handlers call back into the runtime.
            tasks.retain_mut(|task| {
                let stays = is_stopped() || !task.is_ready() || task.run();
                self.unfinished.fetch_sub(usize::from(!stays), Ordering::Release);
                stays
            });
            if is_stopped() {
                return;
            }
            let awaited = || tasks.iter().filter_map(|task| task.pending.last());
            let watched: Vec<_> = awaited().map(|(signal, _)| signal).chain([&self.bell]).cloned().collect();
            let progress =
                || self.bell.load() != rings || awaited().any(|(signal, wanted)| wanted.holds(signal.load()));
            wait_until(&watched, Duration::ZERO, None, progress);
        }
    }
}
