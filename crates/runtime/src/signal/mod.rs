//! Signals: 64-bit values that the host, queues and kernels change and wait for.

mod registry;
mod waiting;

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

pub use registry::{SignalGroup, Signals};
use waiting::{WaitList, Watched};
use wavelift_backend::MemoryView;
use wavelift_backend::wait::{SPIN, spin_until};

use crate::clock;
use crate::memory::Exposure;

const AMD_SIGNAL_KIND_USER: i64 = 1;
const AMD_SIGNAL_KIND_DOORBELL: i64 = -1;

/// An `amd_signal_t`, which is what a signal's handle points to. Kernels read and write it in place.
#[repr(C, align(64))]
pub(crate) struct SignalBlock {
    kind: AtomicI64,
    /// For a doorbell, the address of the value.
    value: AtomicI64,
    /// If set, a kernel that changes the value writes `event_id` there and sends an interrupt.
    event_mailbox_ptr: AtomicU64,
    event_id: AtomicU32,
    reserved: AtomicU32,
    start_ts: AtomicU64,
    end_ts: AtomicU64,
    queue_ptr: AtomicU64,
    /// Reserved in the ABI. The mailbox of a signal, and the value of a doorbell, live here.
    spare: AtomicI64,
}

impl SignalBlock {
    /// The address of its queue, if it is a doorbell.
    pub(crate) fn queue(&self) -> Option<u64> {
        (self.kind.load(Relaxed) == AMD_SIGNAL_KIND_DOORBELL).then(|| self.queue_ptr.load(Relaxed))
    }
}

/// How a wait compares a signal's value with another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The signal's value is this.
    Equal(i64),
    /// It is not this.
    NotEqual(i64),
    /// It is less than this.
    Less(i64),
    /// It is this or more.
    AtLeast(i64),
}

impl Condition {
    /// The condition for an `hsa_signal_condition_t` and its operand.
    pub fn from_code(code: u32, operand: i64) -> Option<Self> {
        [Self::Equal, Self::NotEqual, Self::Less, Self::AtLeast].get(code as usize).map(|condition| condition(operand))
    }

    /// Whether `value` meets it.
    pub fn holds(self, value: i64) -> bool {
        match self {
            Self::Equal(operand) => value == operand,
            Self::NotEqual(operand) => value != operand,
            Self::Less(operand) => value < operand,
            Self::AtLeast(operand) => value >= operand,
        }
    }
}

/// What keeps a signal's block in memory.
enum Home {
    Slab {
        _slot: crate::memory::slab::Slot,
    },
    /// A page that other processes can map, with the number of times that this one has yet to destroy the signal.
    Shared {
        _page: Exposure,
        file: File,
        inode: u64,
        references: AtomicU64,
    },
    Doorbell {
        _queue: Arc<Exposure>,
    },
    /// Memory that a packet names as a signal.
    Borrowed {
        _view: MemoryView,
    },
}

/// A signal. Every operation is sequentially consistent, which satisfies each of HSA's memory orders.
pub struct Signal {
    address: u64,
    home: Home,
    sleepers: AtomicU32,
    polled: AtomicBool,
    waits: Arc<WaitList<Signal>>,
}

impl Watched for Signal {
    fn value(&self) -> i64 {
        self.load()
    }

    fn sleepers(&self) -> &AtomicU32 {
        &self.sleepers
    }

    fn is_polled(&self) -> bool {
        self.polled.load(Relaxed)
    }
}

impl Signal {
    /// Its handle in the C API and in packets.
    pub fn handle(&self) -> u64 {
        self.address
    }

    fn block(&self) -> &SignalBlock {
        // SAFETY: `home` keeps the aligned block mapped, and every field is atomic.
        unsafe { &*(self.address as *const SignalBlock) }
    }

    fn is_doorbell(&self) -> bool {
        matches!(self.home, Home::Doorbell { .. })
    }

    fn word(&self) -> &AtomicI64 {
        if self.is_doorbell() { &self.block().spare } else { &self.block().value }
    }

    /// Its value.
    pub fn load(&self) -> i64 {
        self.word().load(SeqCst)
    }

    /// Sets its value. A doorbell keeps the highest, because producers ring in any order.
    pub fn store(&self, value: i64) {
        if self.is_doorbell() {
            self.update(|word| word.fetch_max(value, SeqCst));
        } else {
            self.update(|word| word.store(value, Release));
        }
    }

    /// Sets its value and wakes nobody.
    pub fn store_silently(&self, value: i64) {
        self.word().store(value, Release);
    }

    /// Applies an atomic operation to its value, and wakes those who wait for it.
    pub fn update<T>(&self, operation: impl FnOnce(&AtomicI64) -> T) -> T {
        let result = operation(self.word());
        self.waits.notify(self);
        result
    }

    /// The address of its value. A write there wakes nobody, so from now on those who wait for it poll.
    pub fn value_address(&self) -> u64 {
        self.set_polled(true);
        self.update(|word| word.as_ptr() as u64)
    }

    pub(crate) fn set_polled(&self, polled: bool) {
        self.polled.store(polled, Relaxed);
    }

    /// Marks the end of a packet or a copy that began at the agent tick `start`.
    pub(crate) fn complete(&self, start: Option<u64>) {
        if let Some(start) = start {
            self.block().start_ts.store(start, Relaxed);
            // Clients take an empty interval for a missing one.
            self.block().end_ts.store(clock::agent_now().max(start + 1), Relaxed);
        }
        self.update(|word| word.fetch_sub(1, SeqCst));
    }

    /// When the packet or copy that last completed it, with profiling on, began and ended, as system timestamps.
    pub fn times(&self) -> [u64; 2] {
        [&self.block().start_ts, &self.block().end_ts].map(|tick| clock::agent_to_system(tick.load(Acquire)))
    }

    /// Waits until `condition` holds or the time is up, and returns the value last seen.
    pub fn wait(self: &Arc<Self>, condition: Condition, timeout: Option<Duration>) -> i64 {
        let mut value = 0;
        wait_until(std::slice::from_ref(self), SPIN, timeout, || {
            value = self.load();
            condition.holds(value)
        });
        value
    }
}

/// Waits until any signal meets its condition, and returns its index and value, or `None` if the time is up.
pub fn wait_any(signals: &[Arc<Signal>], conditions: &[Condition], timeout: Option<Duration>) -> Option<(usize, i64)> {
    let mut found = None;
    wait_until(signals, SPIN, timeout, || {
        let mut values = signals.iter().map(|signal| signal.load()).zip(conditions).enumerate();
        found =
            values.find(|(_, (value, condition))| condition.holds(*value)).map(|(index, (value, _))| (index, value));
        found.is_some()
    });
    found
}

/// Waits until each signal has met its condition at some time, and returns the values that did.
pub fn wait_all(signals: &[Arc<Signal>], conditions: &[Condition], timeout: Option<Duration>) -> Vec<Option<i64>> {
    let mut met = vec![None; signals.len()];
    wait_until(signals, SPIN, timeout, || {
        for ((met, signal), condition) in met.iter_mut().zip(signals).zip(conditions) {
            *met = met.or_else(|| Some(signal.load()).filter(|&value| condition.holds(value)));
        }
        met.iter().all(Option::is_some)
    });
    met
}

/// Spins for up to `spin` and then sleeps on `signals`, until `ready` holds. Says whether it did.
pub(crate) fn wait_until(
    signals: &[Arc<Signal>],
    spin: Duration,
    timeout: Option<Duration>,
    mut ready: impl FnMut() -> bool,
) -> bool {
    if ready() {
        return true;
    }
    let spin = spin.max(wavelift_backend::wait::least_spin());
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let spin = timeout.map_or(spin, |timeout| timeout.min(spin));
    (!spin.is_zero() && spin_until(spin, &mut ready))
        || signals.first().is_some_and(|first| first.waits.wait(signals, deadline, ready))
}
