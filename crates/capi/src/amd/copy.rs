//! Asynchronous copies, fills, and transfers to and from files.

use std::sync::Arc;

use wavelift_runtime::{Agent, Pitched, Result, Runtime, Signal, Status, Transfer};

use super::agent::COPY_ENGINES;
use crate::argument::{In, Out, Within, borrow_file, required};
use crate::handle::GpuAgent;

const ALL_ENGINES: u32 = (1 << COPY_ENGINES) - 1;

/// An `hsa_pitched_ptr_t` and an `hsa_dim3_t`, as one side of a copy of `extent`.
fn side(pointer: &In<[u64; 3]>, offset: &In<[u32; 3]>, extent: [u64; 3]) -> Result<Pitched> {
    let [address, row_pitch, slice_pitch] = pointer.read()?;
    Pitched { address, row_pitch, slice_pitch }.narrow(offset.read()?.map(u64::from), extent)
}

fn start(
    runtime: &Runtime,
    transfer: Transfer,
    agents: &[&Agent],
    dependencies: Vec<Arc<Signal>>,
    completion: Option<Arc<Signal>>,
) -> Result<()> {
    let by_gpu = agents.iter().any(|agent| agent.gpu().is_some());
    // SAFETY: the caller keeps its buffers until the completion signal changes.
    unsafe { runtime.copy_after(transfer, by_gpu, dependencies, required(completion)?) }
}

fn finish_file_transfer(
    (moved, error): (u64, Option<std::io::Error>),
    copied: Option<Out<u64>>,
    status: Option<Out<i32>>,
) -> Result<()> {
    copied.map_or(Ok(()), |copied| copied.write(moved))?;
    status
        .map_or(Ok(()), |status| status.write(-error.as_ref().and_then(std::io::Error::raw_os_error).unwrap_or(0)))?;
    Status::Error.unless(error.is_none())
}

exports! {
    fn hsa_amd_memory_async_copy(
        runtime, to: u64, to_agent: &Agent, from: u64, from_agent: &Agent, size: u64, count: u32, after: In<u64>,
        completion: Option<Arc<Signal>>,
    ) {
        let after = after.each(count, runtime)?;
        start(runtime, Transfer::linear(to, from, size), &[to_agent, from_agent], after, completion)
    }

    fn hsa_amd_memory_async_copy_on_engine(
        runtime, to: u64, to_agent: &Agent, from: u64, from_agent: &Agent, size: u64, count: u32, after: In<u64>,
        completion: Option<Arc<Signal>>, engine: u32, _force: bool,
    ) {
        Status::InvalidArgument.unless(engine.is_power_of_two() && engine & ALL_ENGINES != 0)?;
        let after = after.each(count, runtime)?;
        start(runtime, Transfer::linear(to, from, size), &[to_agent, from_agent], after, completion)
    }

    fn hsa_amd_memory_async_copy_rect(
        runtime, to: In<[u64; 3]>, to_offset: In<[u32; 3]>, from: In<[u64; 3]>, from_offset: In<[u32; 3]>,
        extent: In<[u32; 3]>, agent: GpuAgent, _direction: Within<0, 3>, count: u32, after: In<u64>,
        completion: Option<Arc<Signal>>,
    ) {
        let extent = extent.read()?.map(u64::from);
        let (destination, source) = (side(&to, &to_offset, extent)?, side(&from, &from_offset, extent)?);
        start(runtime, Transfer { destination, source, extent }, &[agent.0], after.each(count, runtime)?, completion)
    }

    fn hsa_amd_memory_copy_engine_status | hsa_amd_memory_get_preferred_copy_engine(
        _, _to: &Agent, _from: &Agent, engines: Out<u32>,
    ) {
        engines.write(ALL_ENGINES)
    }

    fn hsa_amd_memory_fill(runtime, address: u64, value: u32, count: u64) {
        runtime.memory.fill(address, value, count)
    }

    fn hsa_amd_profiling_async_copy_enable(runtime, enabled: bool) {
        runtime.profile_copies(enabled);
        Ok(())
    }

    fn hsa_amd_profiling_get_async_copy_time(_, signal: Arc<Signal>, times: Out<[u64; 2]>) {
        times.write(signal.times())
    }

    fn hsa_amd_ais_file_read(
        runtime, file: i32, address: u64, size: u64, offset: u64, copied: Option<Out<u64>>, status: Option<Out<i32>>,
    ) {
        let file = borrow_file(file, Status::InvalidArgument)?;
        finish_file_transfer(runtime.memory.transfer_file(&file, offset, address, size, false)?, copied, status)
    }

    fn hsa_amd_ais_file_write(
        runtime, file: i32, address: u64, size: u64, offset: u64, copied: Option<Out<u64>>, status: Option<Out<i32>>,
    ) {
        let file = borrow_file(file, Status::InvalidArgument)?;
        finish_file_transfer(runtime.memory.transfer_file(&file, offset, address, size, true)?, copied, status)
    }
}
