//! AQL queues.

mod layout;
mod packet;
mod processor;
mod ring;

use std::sync::Arc;
use std::thread::JoinHandle;

use layout::{DOORBELL_OFFSET, QueueMemory};
pub use layout::{QueueBlock, rings_for_kernel};
use parking_lot::Mutex;
use processor::{Processor, QueueHost};
use ring::RingMemory;

use crate::{Agent, Gpu, Pool, QueueError, Result, Runtime, Signal, Status, thread};

const HSA_QUEUE_FEATURE_KERNEL_DISPATCH: u32 = 1;

/// An `hsa_queue_type_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueType {
    /// For any number of producers.
    Multi = 0,
    /// For one producer.
    Single = 1,
    /// For kernels whose workgroups all wait for each other.
    Cooperative = 2,
}

/// Called on a queue's thread, with the queue's address, when the queue fails.
pub type ErrorHandler = Box<dyn FnOnce(u64, QueueError) + Send>;

/// A ring of AQL packets.
pub struct Queue {
    memory: QueueMemory,
    doorbell: Arc<Signal>,
    /// A soft queue has none: the client consumes its packets.
    service: Option<Service>,
}

struct Service {
    agent: usize,
    stop: Arc<Signal>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// One bit for each compute unit.
    cu_mask: Mutex<Vec<u32>>,
}

impl Queue {
    /// The fewest packets that a GPU's queue holds.
    pub const MIN_SIZE: u32 = 64;
    /// The most packets that a GPU's queue holds.
    pub const MAX_SIZE: u32 = 1 << 17;

    /// The address of its `hsa_queue_t`.
    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Its indices.
    pub fn block(&self) -> &QueueBlock {
        self.memory.block()
    }

    /// The number of slots.
    pub fn size(&self) -> u64 {
        self.memory.size()
    }

    /// The address of the slot for packet `index`.
    pub fn packet_address(&self, index: u64) -> u64 {
        self.memory.packet_address(index)
    }

    /// The signal that takes the index of each packet written.
    pub fn doorbell(&self) -> &Arc<Signal> {
        &self.doorbell
    }

    fn service(&self) -> Result<&Service> {
        Ok(self.service.as_ref().ok_or(Status::InvalidQueue)?)
    }

    /// The index of its GPU agent. A soft queue has none.
    pub fn agent(&self) -> Result<usize> {
        Ok(self.service()?.agent)
    }

    /// Turns the timestamps in its completion signals on or off.
    pub fn set_profiling(&self, enabled: bool) {
        self.memory.set_profiling(enabled);
    }

    /// The compute units that it was told to use.
    pub fn cu_mask(&self) -> Result<Vec<u32>> {
        Ok(self.service()?.cu_mask.lock().clone())
    }

    pub(crate) fn cancel(&self) {
        if let Some(service) = &self.service {
            service.stop.store(1);
        }
    }

    /// Aborts what is running, and ignores all later packets.
    pub fn inactivate(&self) {
        self.cancel();
        thread::join(self.service.as_ref().and_then(|service| service.thread.lock().take()));
    }
}

/// The mask of all of a GPU's compute units.
fn all_compute_units(gpu: &Gpu) -> Vec<u32> {
    let count = gpu.compute_units();
    (0..count).step_by(32).map(|first| u32::MAX >> 32u32.saturating_sub(count - first)).collect()
}

impl Runtime {
    /// Creates a queue on a GPU. `size` is a power of two.
    pub fn create_queue(
        &self,
        agent: &Agent,
        size: u32,
        kind: QueueType,
        on_error: ErrorHandler,
    ) -> Result<Arc<Queue>> {
        Status::InvalidArgument.unless(size.is_power_of_two())?;
        let gpu = agent.gpu().ok_or(Status::InvalidQueueCreation)?;
        Status::OutOfResources.unless(size <= Queue::MAX_SIZE)?;
        self.monitor.start(&self.signals)?;
        let mut memory = QueueMemory::allocate(&self.memory, size.max(Queue::MIN_SIZE))?;
        let (stream, stop) = (self.memory.backend.create_stream(gpu.device)?, self.signals.create_private(0)?);
        let doorbell = self.signals.create_doorbell(&memory.exposure, DOORBELL_OFFSET);
        memory.describe(kind as u32, HSA_QUEUE_FEATURE_KERNEL_DISPATCH, doorbell.handle(), Some(gpu));
        let processor = Processor {
            stream,
            in_flight: Vec::new(),
            cursor: ring::Cursor::default(),
            ring: memory.clone(),
            doorbell: doorbell.clone(),
            host: QueueHost { stop: stop.clone(), signals: self.signals.clone() },
            agent: agent.index,
            cooperative: kind == QueueType::Cooperative,
            topology: self.topology.clone(),
            memory: self.memory.clone(),
            loader: self.loader.clone(),
            monitor: self.monitor.clone(),
        };
        let address = memory.address();
        let serve = move || processor.serve().map_or((), |error| on_error(address, error));
        let thread =
            thread::spawn("wavelift-queue", serve).inspect_err(|_| self.signals.destroy_doorbell(&doorbell))?;
        let cu_mask = all_compute_units(gpu).into();
        let service = Service { agent: agent.index, stop, thread: Some(thread).into(), cu_mask };
        Ok(self.add_queue(Queue { memory, doorbell, service: Some(service) }))
    }

    /// Creates a queue whose packets the client consumes itself.
    pub fn create_soft_queue(
        &self,
        region: &Pool,
        size: u32,
        kind: QueueType,
        features: u32,
        doorbell: Arc<Signal>,
    ) -> Result<Arc<Queue>> {
        Status::InvalidArgument.unless(size.is_power_of_two() && kind != QueueType::Cooperative)?;
        Status::InvalidRegion.unless(region.host_accessible)?;
        Status::OutOfResources.unless(u64::from(size) * 64 <= region.largest_allocation)?;
        let mut memory = QueueMemory::allocate(&self.memory, size)?;
        memory.describe(kind as u32, features, doorbell.handle(), None);
        Ok(self.add_queue(Queue { memory, doorbell, service: None }))
    }

    fn add_queue(&self, queue: Queue) -> Arc<Queue> {
        let queue = Arc::new(queue);
        self.queues.insert(queue.address(), queue.clone());
        queue
    }

    /// The queue at `address`.
    pub fn queue(&self, address: u64) -> Result<Arc<Queue>> {
        self.queues.get(address)
    }

    /// Inactivates the queue at `address`, and forgets it.
    pub fn destroy_queue(&self, address: u64) -> Result<()> {
        let queue = self.queues.remove(address)?;
        queue.inactivate();
        if queue.service.is_some() {
            self.signals.destroy_doorbell(&queue.doorbell);
        }
        Ok(())
    }

    /// Records which compute units a queue should use; an empty mask means all. Back ends schedule as they see fit.
    pub fn set_cu_mask(&self, queue: &Queue, mask: &[u32]) -> Result<()> {
        let service = queue.service()?;
        let gpu = self.topology.agents[service.agent].gpu().ok_or(Status::InvalidQueue)?;
        let mut chosen = all_compute_units(gpu);
        if !mask.is_empty() {
            chosen.iter_mut().enumerate().for_each(|(index, word)| *word &= mask.get(index).unwrap_or(&0));
        }
        let splits_a_pair = |word: &u32| (word ^ word >> 1) & 0x5555_5555 != 0;
        Status::InvalidArgument.unless(!(gpu.isa.target.is_rdna() && chosen.iter().any(splits_a_pair)))?;
        *service.cu_mask.lock() = chosen;
        Ok(())
    }
}
