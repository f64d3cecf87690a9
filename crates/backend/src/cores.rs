//! The cores that the process started with.
//!
//! Programs pin their threads, OpenMP's even before `main`. That does not slow a GPU, so it must not confine ours.

use std::sync::OnceLock;

static AT_START: OnceLock<libc::cpu_set_t> = OnceLock::new();

/// The runtime library is linked so that this runs before any other library's constructor, even the C library's.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    if let Some(set) = own_set() {
        _ = AT_START.set(set);
    }
}

fn own_set() -> Option<libc::cpu_set_t> {
    // SAFETY: any bits are a set, and the call gets its size.
    unsafe {
        let mut set = std::mem::zeroed();
        (libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0).then_some(set)
    }
}

fn move_to(set: Option<&libc::cpu_set_t>) {
    if let Some(set) = set {
        // SAFETY: the call gets the set's size. If it fails, the thread keeps its cores.
        unsafe { libc::sched_setaffinity(0, size_of_val(set), set) };
    }
}

/// Runs `body` with the calling thread free to use them all. A thread that it starts stays so.
pub(crate) fn unpinned<T>(body: impl FnOnce() -> T) -> T {
    let own = own_set();
    move_to(AT_START.get().filter(|_| own.is_some()));
    let result = body();
    move_to(own.as_ref());
    result
}

/// How many there are, or fewer if the control group has a quota.
pub fn core_count() -> usize {
    unpinned(|| std::thread::available_parallelism().map_or(1, usize::from))
}
