//! The process's one runtime, and its reference count.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arc_swap::{ArcSwapOption, Guard};
use wavelift_runtime::{Runtime, Status};

#[derive(Default)]
struct State {
    users: Mutex<i32>,
    runtime: ArcSwapOption<Runtime>,
}

/// Never freed. A forked child has none of the runtime's threads and may find any lock held, so it abandons the
/// state untouched and starts as if `hsa_init` had never been called.
static STATE: AtomicPtr<State> = AtomicPtr::new(null_mut());
static IS_RUNNING: AtomicBool = AtomicBool::new(false);

fn state() -> &'static State {
    extern "C" fn abandon() {
        STATE.store(null_mut(), Ordering::Relaxed);
    }

    loop {
        // SAFETY: the pointer is null or from a box that is never freed.
        if let Some(state) = unsafe { STATE.load(Ordering::Acquire).as_ref() } {
            return state;
        }
        // SAFETY: the handler makes one atomic store, and the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(abandon)) };
        // A thread that loses the race leaks a few bytes.
        let _ = STATE.compare_exchange(null_mut(), Box::into_raw(Box::default()), Ordering::AcqRel, Ordering::Acquire);
    }
}

fn users() -> MutexGuard<'static, i32> {
    state().users.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The runtime, which stays in memory while the guard lives even if it is shut down.
pub(crate) fn current() -> Guard<Option<Arc<Runtime>>> {
    state().runtime.load()
}

/// Whether a process that has no runtime had one when it was forked.
pub(crate) fn lost_runtime_in_fork() -> bool {
    IS_RUNNING.load(Ordering::Relaxed)
}

export!(hsa_init() -> () {
    let mut users = users();
    if *users == 0 {
        state().runtime.store(Some(Arc::new(Runtime::from_env()?)));
        IS_RUNNING.store(true, Ordering::Relaxed);
    }
    *users = users.checked_add(1).ok_or(Status::RefcountOverflow)?;
    Ok(())
});

export!(hsa_shut_down() -> () {
    let mut users = users();
    Status::NotInitialized.unless(*users > 0)?;
    *users -= 1;
    if *users == 0 {
        IS_RUNNING.store(false, Ordering::Relaxed);
        let runtime = state().runtime.swap(None);
        // Callbacks that are still running may call `hsa_init`.
        drop(users);
        runtime.inspect(|runtime| runtime.shut_down());
    }
    Ok(())
});
