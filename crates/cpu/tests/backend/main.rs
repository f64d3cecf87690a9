//! The back end, on kernels written in IR. The compiled tier needs `wavelift-llvm` to have been built.

mod kernels;
mod scheduling;
mod tiering;

use wavelift_backend::{Engine, Fault, PreparedKernel, Settings, Tiering};
use wavelift_cpu::{CpuBackend, Launch};

/// A back end for each tier.
fn backends(threads: usize) -> [CpuBackend; 2] {
    let settings = |on| Settings { on, threads, tiering: Tiering::Eager, ..Settings::default() };
    [Engine::Interpreter, Engine::Cpu].map(|on| CpuBackend::new(&settings(on)).unwrap())
}

fn launch(
    backend: &CpuBackend,
    kernel: &PreparedKernel,
    groups: u32,
    size: u32,
    data: &mut [u32],
) -> Result<(), Box<Fault>> {
    backend.launch_over(
        kernel,
        [groups * size, 1, 1],
        &Launch::linear(groups, size),
        &mut [bytemuck::cast_slice_mut(data)],
    )
}
