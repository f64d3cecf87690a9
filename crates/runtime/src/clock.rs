//! The system's timestamps, and the GPU agents' slower clock.

/// System timestamps count nanoseconds.
pub const SYSTEM_FREQUENCY: u64 = 1_000_000_000;
/// The rate of `s_memrealtime` and of the timestamps in signals.
pub const AGENT_FREQUENCY: u64 = 100_000_000;

/// The system timestamp, which is `CLOCK_MONOTONIC`.
pub fn system_now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid to write, and this clock always exists.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * SYSTEM_FREQUENCY + time.tv_nsec as u64
}

/// The GPU agents' clock.
pub fn agent_now() -> u64 {
    system_now() / (SYSTEM_FREQUENCY / AGENT_FREQUENCY)
}

/// Converts a GPU agent's tick to a system timestamp.
pub fn agent_to_system(tick: u64) -> u64 {
    tick.wrapping_mul(SYSTEM_FREQUENCY / AGENT_FREQUENCY)
}
