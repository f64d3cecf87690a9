//! Living inside someone else's process, which has its own signal handlers and may fork.
//!
//! This crate waits only on the standard library's locks, which keep no list of threads for a fork to outdate.

use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

pub(crate) use wavelift_backend::thread::spawn;
pub(crate) use wavelift_source::contained;

static FORKS: AtomicU32 = AtomicU32::new(0);

/// State that owns threads. The child of a fork has none of them, so it abandons its copy and starts afresh.
pub(crate) struct PerProcess<T>(AtomicPtr<(u32, T)>);

impl<T: Default + Send + Sync> PerProcess<T> {
    pub fn new() -> Self {
        static WATCH: Once = Once::new();
        extern "C" fn count() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        // SAFETY: the handler only touches an atomic.
        WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count)) });
        Self(AtomicPtr::new(Self::fresh()))
    }

    fn fresh() -> *mut (u32, T) {
        Box::into_raw(Box::new((FORKS.load(Ordering::Relaxed), T::default())))
    }

    pub fn get(&self) -> &T {
        loop {
            let current = self.0.load(Ordering::Acquire);
            // SAFETY: what was once stored is freed only by `drop`.
            let (forks, state) = unsafe { &*current };
            if *forks == FORKS.load(Ordering::Relaxed) {
                return state;
            }
            _ = self.0.compare_exchange(current, Self::fresh(), Ordering::AcqRel, Ordering::Acquire);
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let current = *self.0.get_mut();
        // SAFETY: it came from a box, and nothing borrows it now.
        unsafe {
            if (*current).0 == FORKS.load(Ordering::Relaxed) {
                drop(Box::from_raw(current));
            }
        }
    }
}

/// Locks a mutex. Nothing here panics halfway through a change, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
