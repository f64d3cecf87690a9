//! The protocol by which threads sleep until a signal changes.
//!
//! A sleeper announces itself and then checks its condition; a writer changes the value and then looks for sleepers.
//! A full fence on each side makes at least one of them see the other. The model tests compile this file against
//! loom's primitives, which is why they all come from `crate::sync`.

use std::sync::PoisonError;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crate::sync::{Arc, AtomicBool, AtomicU32, Condvar, Mutex, MutexGuard, fence};

/// A value that nobody announces changes to is looked at this often, at first and at last.
const FIRST_POLL: Duration = Duration::from_micros(50);
const LAST_POLL: Duration = Duration::from_millis(2);

/// A value that threads can sleep on.
pub(crate) trait Watched {
    fn value(&self) -> i64;

    /// How many threads sleep on it.
    fn sleepers(&self) -> &AtomicU32;

    /// Whether it can change with no call of `notify` or `rescan`.
    fn is_polled(&self) -> bool;
}

/// The sleeping threads.
pub(crate) struct WaitList<W> {
    sleepers: Mutex<Vec<Arc<Sleeper<W>>>>,
    closed: AtomicBool,
}

struct Sleeper<W> {
    /// What it waits on, with the values that it saw last.
    seen: Vec<(Arc<W>, i64)>,
    woken: Mutex<bool>,
    wake: Condvar,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<W: Watched> WaitList<W> {
    pub(crate) fn new() -> Self {
        Self { sleepers: Mutex::new(Vec::new()), closed: AtomicBool::new(false) }
    }

    /// Sleeps until `ready` holds, and says whether it did before the deadline or the list's closing.
    /// `ready` may depend only on `watched`, and on what is written before one of them is notified.
    pub(crate) fn wait(&self, watched: &[Arc<W>], deadline: Option<Instant>, mut ready: impl FnMut() -> bool) -> bool {
        let mut poll = FIRST_POLL;
        loop {
            let seen = watched.iter().map(|each| (each.clone(), each.value())).collect();
            let sleeper = Arc::new(Sleeper { seen, woken: Mutex::new(false), wake: Condvar::new() });
            lock(&self.sleepers).push(sleeper.clone());
            watched.iter().for_each(|each| _ = each.sleepers().fetch_add(1, Ordering::Relaxed));
            fence(Ordering::SeqCst);

            let is_ready = ready();
            let remaining = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let is_over = is_ready || remaining == Some(Duration::ZERO) || self.closed.load(Ordering::Relaxed);
            if !is_over {
                let next_poll = watched.iter().any(|each| each.is_polled()).then_some(poll);
                sleeper.sleep(remaining.into_iter().chain(next_poll).min());
                poll = LAST_POLL.min(poll * 2);
            }

            watched.iter().for_each(|each| _ = each.sleepers().fetch_sub(1, Ordering::Relaxed));
            lock(&self.sleepers).retain(|other| !Arc::ptr_eq(other, &sleeper));
            if is_over {
                return is_ready;
            }
            if ready() {
                return true;
            }
        }
    }

    /// Wakes those who sleep on `changed`. It costs a fence and a load when nobody does.
    pub(crate) fn notify(&self, changed: &W) {
        fence(Ordering::SeqCst);
        if changed.sleepers().load(Ordering::Relaxed) != 0 {
            self.wake(|watched, _| std::ptr::eq(watched, changed));
        }
    }

    /// Wakes those whose values were changed in place, as kernels change them.
    pub(crate) fn rescan(&self) {
        self.wake(|watched, seen| watched.value() != seen);
    }

    /// Ends every wait, now and later.
    pub(crate) fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
        self.wake(|_, _| true);
    }

    fn wake(&self, concerned: impl Fn(&W, i64) -> bool) {
        let is_due = |sleeper: &&Arc<Sleeper<W>>| sleeper.seen.iter().any(|(watched, seen)| concerned(watched, *seen));
        let due: Vec<_> = lock(&self.sleepers).iter().filter(is_due).cloned().collect();
        for sleeper in due {
            if !std::mem::replace(&mut *lock(&sleeper.woken), true) {
                sleeper.wake.notify_one();
            }
        }
    }
}

impl<W> Sleeper<W> {
    /// May return early, which the caller's loop allows for.
    fn sleep(&self, limit: Option<Duration>) {
        let woken = lock(&self.woken);
        match limit {
            _ if *woken => {}
            Some(limit) => drop(self.wake.wait_timeout(woken, limit)),
            None => drop(self.wake.wait(woken)),
        }
    }
}
