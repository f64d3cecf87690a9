//! Checks the waiting and ring protocols under every interleaving that loom finds. The code is the runtime's own.

#[allow(dead_code)]
#[path = "../src/queue/ring.rs"]
mod ring;
#[path = "../src/signal/waiting.rs"]
mod waiting;

mod sync {
    pub(crate) use std::sync::Arc;

    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, fence};
    pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard};
}

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicI64;
use loom::thread;
use ring::{Cursor, HSA_PACKET_TYPE_INVALID, RingMemory};
use sync::{Arc, AtomicU32, AtomicU64};
use waiting::{WaitList, Watched};

struct Value {
    value: AtomicI64,
    sleepers: AtomicU32,
}

impl Watched for Value {
    fn value(&self) -> i64 {
        self.value.load(Acquire)
    }

    fn sleepers(&self) -> &AtomicU32 {
        &self.sleepers
    }

    fn is_polled(&self) -> bool {
        false
    }
}

fn value(initial: i64) -> Arc<Value> {
    Arc::new(Value { value: AtomicI64::new(initial), sleepers: AtomicU32::new(0) })
}

/// A lost wake-up shows as a deadlock, which fails the model.
fn model(preemptions: usize, body: impl Fn(Arc<WaitList<Value>>) + Sync + Send + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || body(Arc::new(WaitList::new())));
}

#[test]
fn a_waiter_sees_two_writers_count_down() {
    model(3, |waits| {
        let signal = value(2);
        for _ in 0..2 {
            let (waits, signal) = (waits.clone(), signal.clone());
            thread::spawn(move || {
                signal.value.fetch_sub(1, Release);
                waits.notify(&signal);
            });
        }
        assert!(waits.wait(std::slice::from_ref(&signal), None, || signal.value() == 0));
    });
}

#[test]
fn one_store_wakes_every_waiter() {
    model(3, |waits| {
        let signals = [value(1), value(1)];
        let waiters = [0, 1].map(|first| {
            let (waits, signals) = (waits.clone(), signals.clone());
            thread::spawn(move || waits.wait(&signals[first..], None, || signals[1].value() == 0))
        });
        signals[1].value.store(0, Release);
        waits.notify(&signals[1]);
        assert!(waiters.into_iter().all(|waiter| waiter.join().unwrap()));
    });
}

#[test]
fn a_rescan_finds_what_a_kernel_wrote() {
    model(5, |waits| {
        let signal = value(1);
        let (kernel_waits, written) = (waits.clone(), signal.clone());
        thread::spawn(move || {
            written.value.store(0, Release);
            kernel_waits.rescan();
        });
        assert!(waits.wait(std::slice::from_ref(&signal), None, || signal.value() == 0));
    });
}

#[test]
fn closing_ends_a_wait() {
    model(5, |waits| {
        let closer = waits.clone();
        thread::spawn(move || closer.close());
        assert!(!waits.wait(&[value(1)], None, || false));
    });
}

/// Loom fails the model if two accesses to a body are not ordered.
struct Ring {
    slots: Vec<(AtomicU32, UnsafeCell<u64>)>,
    write_index: AtomicU64,
    read_index: AtomicU64,
}

// SAFETY: that the protocol orders the accesses to the cells is what the model checks.
unsafe impl Sync for Ring {}

impl Ring {
    fn slot(&self, index: u64) -> &(AtomicU32, UnsafeCell<u64>) {
        &self.slots[index as usize % self.slots.len()]
    }

    fn produce(&self, doorbell: &Value, waits: &WaitList<Value>) {
        let index = self.write_index.fetch_add(1, Relaxed);
        while index - self.read_index.load(Acquire) >= self.size() {
            thread::yield_now();
        }
        // SAFETY: the slot is this producer's.
        self.slot(index).1.with_mut(|body| unsafe { *body = 100 + index });
        self.header(index).store(2, Release);
        doorbell.value.fetch_max(index as i64, Release);
        waits.notify(doorbell);
    }
}

impl RingMemory for Ring {
    fn size(&self) -> u64 {
        self.slots.len() as u64
    }

    fn header(&self, index: u64) -> &AtomicU32 {
        &self.slot(index).0
    }

    fn read_index(&self) -> &AtomicU64 {
        &self.read_index
    }
}

/// Two producers submit a packet each. With one slot they wrap around; with two they ring in either order.
#[test]
fn packets_arrive_once_whole_and_in_order() {
    for size in [1, 2] {
        model(2, move |waits| {
            let slots = (0..size).map(|_| (AtomicU32::new(HSA_PACKET_TYPE_INVALID), UnsafeCell::new(0))).collect();
            let ring = Arc::new(Ring { slots, write_index: AtomicU64::new(0), read_index: AtomicU64::new(0) });
            let doorbell = value(-1);
            for _ in 0..2 {
                let (ring, doorbell, waits) = (ring.clone(), doorbell.clone(), waits.clone());
                thread::spawn(move || ring.produce(&doorbell, &waits));
            }
            let mut cursor = Cursor::default();
            for index in 0..2 {
                assert!(
                    waits.wait(std::slice::from_ref(&doorbell), None, || cursor.is_ready(&*ring, doorbell.value()))
                );
                // SAFETY: the slot is the consumer's.
                assert_eq!(ring.slot(index).1.with(|body| unsafe { *body }), 100 + index);
                cursor.next += 1;
                cursor.retire(&*ring);
            }
            assert!(!cursor.is_ready(&*ring, i64::MAX - 1));
        });
    }
}
