//! Queues and their indices. One sequentially consistent operation serves every memory order.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use wavelift_runtime::{Agent, Queue, QueueBlock, QueueType, Runtime, Signal, Status};

use crate::argument::{Address, Out, argument, required};
use crate::export::Plain;
use crate::handle::Region;

type ErrorCallback = Option<extern "C" fn(u32, u64, u64)>;
argument!(ErrorCallback, |raw: Self, _| Ok(raw));

exports! {
    fn hsa_queue_create(
        runtime, agent: &Agent, size: u32, kind: QueueType, callback: ErrorCallback, data: u64,
        _private_segment_hint: u32, _group_segment_hint: u32, queue: Out<u64>,
    ) {
        let owner = Arc::downgrade(runtime);
        let on_error = Box::new(move |queue, error| {
            let callback = callback.map(|callback| move |status: Status| callback(status as u32, queue, data));
            Runtime::raise(&owner, &error, callback);
        });
        queue.write(runtime.create_queue(agent, size, kind, on_error)?.address())
    }

    fn hsa_soft_queue_create(
        runtime, region: Region, size: u32, kind: QueueType, features: u32, doorbell: Option<Arc<Signal>>,
        queue: Out<u64>,
    ) {
        queue.write(runtime.create_soft_queue(region.0, size, kind, features, required(doorbell)?)?.address())
    }

    fn hsa_queue_destroy(runtime, queue: Address) {
        runtime.destroy_queue(queue.0)
    }

    fn hsa_queue_inactivate(_, queue: Arc<Queue>) {
        queue.inactivate();
        Ok(())
    }

    fn hsa_queue_load_read_index_relaxed | hsa_queue_load_read_index_scacquire | hsa_queue_load_read_index_acquire(
        _, queue: &QueueBlock,
    ) -> Plain<u64> {
        Ok(Plain(queue.read_index.load(SeqCst)))
    }

    fn hsa_queue_store_read_index_relaxed | hsa_queue_store_read_index_screlease
        | hsa_queue_store_read_index_release(
        _, queue: &QueueBlock, value: u64,
    ) -> Plain<()> {
        queue.read_index.store(value, SeqCst);
        Ok(Plain(()))
    }

    fn hsa_queue_load_write_index_relaxed | hsa_queue_load_write_index_scacquire
        | hsa_queue_load_write_index_acquire(
        _, queue: &QueueBlock,
    ) -> Plain<u64> {
        Ok(Plain(queue.write_index.load(SeqCst)))
    }

    fn hsa_queue_store_write_index_relaxed | hsa_queue_store_write_index_screlease
        | hsa_queue_store_write_index_release(
        _, queue: &QueueBlock, value: u64,
    ) -> Plain<()> {
        queue.write_index.store(value, SeqCst);
        Ok(Plain(()))
    }

    fn hsa_queue_add_write_index_relaxed | hsa_queue_add_write_index_scacquire | hsa_queue_add_write_index_screlease
        | hsa_queue_add_write_index_scacq_screl | hsa_queue_add_write_index_acquire
        | hsa_queue_add_write_index_release | hsa_queue_add_write_index_acq_rel(
        _, queue: &QueueBlock, value: u64,
    ) -> Plain<u64> {
        Ok(Plain(queue.write_index.fetch_add(value, SeqCst)))
    }

    fn hsa_queue_cas_write_index_relaxed | hsa_queue_cas_write_index_scacquire | hsa_queue_cas_write_index_screlease
        | hsa_queue_cas_write_index_scacq_screl | hsa_queue_cas_write_index_acquire
        | hsa_queue_cas_write_index_release | hsa_queue_cas_write_index_acq_rel(
        _, queue: &QueueBlock, expected: u64, value: u64,
    ) -> Plain<u64> {
        let (Ok(seen) | Err(seen)) = queue.write_index.compare_exchange(expected, value, SeqCst, SeqCst);
        Ok(Plain(seen))
    }
}
