//! Waiting that is quick when the wait is short and free when it is long.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// How long a thread stays awake for work or a result before it sleeps. Waking it costs about this much.
pub const SPIN: Duration = Duration::from_micros(50);

static LEAST_SPIN_MICROSECONDS: AtomicU64 = AtomicU64::new(0);

/// Makes the process's waits for signals stay awake this long, for a back end that leaves the cores idle.
pub fn spin_at_least(time: Duration) {
    LEAST_SPIN_MICROSECONDS.store(time.as_micros() as u64, Ordering::Relaxed);
}

/// What [`spin_at_least`] has set.
pub fn least_spin() -> Duration {
    Duration::from_micros(LEAST_SPIN_MICROSECONDS.load(Ordering::Relaxed))
}

/// Polls `ready` for up to `limit`, and says whether it came true.
///
/// After the first microsecond each round yields the core, so a spinning thread never keeps it from one with work.
pub fn spin_until(limit: Duration, mut ready: impl FnMut() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..32 {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() >= limit {
            return false;
        }
        std::thread::yield_now();
    }
}
