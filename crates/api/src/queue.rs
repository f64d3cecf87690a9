//! Writes dispatch packets to a device's queue, and waits for them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use wavelift_runtime::{Condition, PoolKind, Queue, QueueType, Runtime, Signal, Transfer};

use crate::arguments::Layout;
use crate::{Device, Error, Grid, Result};

/// Launches that may be outstanding. The next waits for them all.
const DEPTH: u32 = 256;
/// The argument blocks of the outstanding launches share one allocation of this size.
const KERNARG_SPACE: u64 = 2 << 20;
const KERNARG_ALIGN: u64 = 256;
/// A kernel dispatch with the barrier bit, and system-scope fences before and after.
const HEADER: u64 = 2 | 1 << 8 | 2 << 9 | 2 << 11;

pub(crate) struct Launch {
    pub kernel_object: u64,
    pub grid: Grid,
    pub scratch: u32,
    pub layout: Layout,
}

/// A device's queue, which is made at the first launch and again after a fault.
#[derive(Default)]
pub(crate) struct Launcher(Option<OpenQueue>);

pub(crate) struct OpenQueue {
    queue: Arc<Queue>,
    /// The number of outstanding launches, or far below zero after a fault.
    outstanding: Arc<Signal>,
    fault: Arc<OnceLock<String>>,
    kernarg: u64,
    /// Packets and bytes of arguments since the queue was last empty.
    used: (u32, u64),
}

impl Launcher {
    /// The queue, with room for any one launch.
    pub fn ready_queue(&mut self, device: &Device) -> Result<&mut OpenQueue> {
        if self.0.as_ref().is_some_and(|open| open.used.0 == DEPTH || open.used.1 > KERNARG_SPACE / 2) {
            self.finish(device.runtime())?;
        }
        let open = self.0.take().map_or_else(|| OpenQueue::new(device), Ok)?;
        Ok(self.0.insert(open))
    }

    /// Waits until nothing runs. A fault is kept for [`finish`](Self::finish).
    pub fn drain(&mut self) {
        if let Some(open) = &self.0 {
            while open.outstanding.wait(Condition::Less(1), None) > 0 {}
        }
    }

    /// Waits until nothing runs, and returns any fault.
    pub fn finish(&mut self, runtime: &Runtime) -> Result<()> {
        self.drain();
        let Some(open) = &mut self.0 else { return Ok(()) };
        open.used = (0, 0);
        let Some(report) = open.fault.get().cloned() else { return Ok(()) };
        let (queue, signal, kernarg) = (open.queue.address(), open.outstanding.handle(), open.kernarg);
        self.0 = None;
        runtime.destroy_queue(queue).and(runtime.signals.destroy(signal)).and(runtime.memory.free(kernarg))?;
        Err(Error::Fault(report))
    }
}

impl OpenQueue {
    fn new(device: &Device) -> Result<Self> {
        let runtime = device.runtime();
        let pool = runtime.topology.pools.iter().find(|pool| pool.kind == PoolKind::Kernarg);
        let kernarg = runtime.memory.allocate_in_region(pool.expect("every CPU has a kernarg pool"), KERNARG_SPACE)?;
        let (outstanding, fault) = (runtime.signals.create(0)?, Arc::new(OnceLock::new()));
        let (signal, report) = (outstanding.clone(), fault.clone());
        let on_error = Box::new(move |_, error: wavelift_runtime::QueueError| {
            report.get_or_init(|| error.to_string());
            signal.store(i64::MIN / 2);
        });
        let queue = runtime.create_queue(device.agent(), DEPTH, QueueType::Single, on_error)?;
        Ok(Self { queue, outstanding, fault, kernarg, used: (0, 0) })
    }

    pub fn address(&self) -> u64 {
        self.queue.address()
    }

    pub fn submit(&mut self, device: &Device, launch: &Launch) -> Result<()> {
        let Launch { kernel_object, grid, scratch, layout } = launch;
        let (kernarg, size) = (self.kernarg + self.used.1, layout.kernarg.len() as u64);
        // SAFETY: the source is a `Vec` of that size, and no outstanding launch has this part of the destination.
        unsafe { device.runtime().memory.copy(&Transfer::linear(kernarg, layout.kernarg.as_ptr() as u64, size)) }?;
        self.used = (self.used.0 + 1, self.used.1 + size.next_multiple_of(KERNARG_ALIGN));

        let ([x, y, z], items) = (grid.workgroup.map(u64::from), grid.items);
        let packet = [
            HEADER | u64::from(grid.dimensions) << 16 | x << 32 | y << 48,
            z | items[0] << 32,
            items[1] | items[2] << 32,
            u64::from(*scratch) | u64::from(layout.lds) << 32,
            *kernel_object,
            kernarg,
            0,
            self.outstanding.handle(),
        ];
        self.outstanding.update(|count| count.fetch_add(1, Ordering::AcqRel));
        let index = self.queue.block().write_index.fetch_add(1, Ordering::AcqRel);
        // SAFETY: the queue keeps its slots mapped and aligned, and they are only ever accessed atomically.
        let slot = unsafe { &*(self.queue.packet_address(index) as *const [AtomicU64; 8]) };
        // The header goes last, because it hands the packet over.
        slot.iter().zip(packet).rev().for_each(|(word, value)| word.store(value, Ordering::Release));
        self.queue.doorbell().store(index as i64);
        Ok(())
    }
}
