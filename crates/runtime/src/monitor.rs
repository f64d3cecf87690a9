//! Notices signals and doorbells that running kernels change without sending an interrupt.
//!
//! The thread ticks only while kernels run, so an idle process costs nothing.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread::{JoinHandle, Thread};
use std::time::Duration;

use parking_lot::Mutex;

use crate::{Result, Signals, thread};

const TICK: Duration = Duration::from_millis(4);

#[derive(Default)]
pub(crate) struct Monitor {
    begun: AtomicU64,
    ended: AtomicU64,
    asleep: AtomicBool,
    stopped: AtomicBool,
    waker: OnceLock<Thread>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// Kernels may be running while one of these exists.
pub(crate) struct Activity(Arc<Monitor>);

impl Drop for Activity {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, SeqCst);
    }
}

impl Monitor {
    /// Starts the thread, if it is not running.
    pub(crate) fn start(self: &Arc<Self>, signals: &Arc<Signals>) -> Result<()> {
        let mut thread = self.thread.lock();
        if thread.is_none() && !self.stopped.load(SeqCst) {
            let (monitor, signals) = (self.clone(), signals.clone());
            let started = thread.insert(thread::spawn("wavelift-watch", move || monitor.watch(&signals))?);
            self.waker.get_or_init(|| started.thread().clone());
        }
        Ok(())
    }

    pub(crate) fn begin(self: &Arc<Self>) -> Activity {
        self.begun.fetch_add(1, SeqCst);
        if self.asleep.load(SeqCst) {
            self.wake();
        }
        Activity(self.clone())
    }

    pub(crate) fn stop(&self) {
        self.stopped.store(true, SeqCst);
        let thread = self.thread.lock().take();
        self.wake();
        thread::join(thread);
    }

    fn wake(&self) {
        if let Some(thread) = self.waker.get() {
            thread.unpark();
        }
    }

    fn watch(&self, signals: &Signals) {
        // The activities that had ended before the last scan.
        let mut covered = 0;
        while !self.stopped.load(SeqCst) {
            self.asleep.store(true, SeqCst);
            if self.begun.load(SeqCst) == covered {
                std::thread::park();
                continue;
            }
            self.asleep.store(false, SeqCst);
            std::thread::park_timeout(TICK);
            covered = self.ended.load(SeqCst);
            signals.rescan();
        }
    }
}
