//! Queue attributes, priorities, compute unit masks and profiling.

use std::sync::Arc;

use wavelift_runtime::{Queue, Signal, Status};

use crate::argument::{In, Info, Out, Within};
use crate::handle::{GpuAgent, agent_handle};

exports! {
    fn hsa_amd_profiling_set_profiler_enabled(_, queue: Arc<Queue>, enabled: i32) {
        queue.set_profiling(enabled != 0);
        Ok(())
    }

    fn hsa_amd_profiling_get_dispatch_time(_, _agent: GpuAgent, signal: Arc<Signal>, times: Out<[u64; 2]>) {
        times.write(signal.times())
    }

    fn hsa_amd_queue_cu_set_mask(runtime, queue: u64, bits: u32, mask: In<u32>) {
        let queue = runtime.queue(queue)?;
        Status::InvalidArgument.unless(bits.is_multiple_of(32))?;
        runtime.set_cu_mask(&queue, mask.slice(bits / 32)?)
    }

    fn hsa_amd_queue_cu_get_mask(runtime, queue: u64, bits: u32, mask: Out<u32>) {
        let mut words = runtime.queue(queue)?.cu_mask()?;
        Status::InvalidArgument.unless(bits != 0 && bits.is_multiple_of(32))?;
        words.resize(bits as usize / 32, 0);
        mask.write_all(&words)
    }

    // A priority is a hint, and every queue has a thread of its own.
    fn hsa_amd_queue_set_priority(runtime, queue: u64, _priority: Within<0, 2>) {
        runtime.queue(queue)?.agent().map(drop)
    }

    fn hsa_amd_queue_get_info(_, queue: Arc<Queue>, attribute: u32, value: Info) {
        answer!(attribute => value {
            HSA_AMD_QUEUE_INFO_AGENT = 0 => agent_handle(queue.agent()?),
            HSA_AMD_QUEUE_INFO_DOORBELL_ID = 1 => queue.doorbell().handle(),
        })
    }
}
