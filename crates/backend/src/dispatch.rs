//! One launch of a kernel.

use crate::{MemoryView, PreparedKernel};

pub use wavelift_ir::{ALIAS_BIT, LOCAL_APERTURE as SHARED_APERTURE, PRIVATE_APERTURE};

/// The size of each aperture.
pub const APERTURE_SIZE: u64 = 1 << 32;

/// A kernel dispatch packet that the runtime has checked: no size is zero, and all are within the agent's limits.
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    /// What [`Backend::prepare`](crate::Backend::prepare) returned.
    pub kernel: &'a PreparedKernel,
    /// The grid in work-items. It need not be a multiple of the workgroup.
    pub grid: [u32; 3],
    /// A full workgroup in work-items.
    pub workgroup: [u32; 3],
    /// Bytes of LDS for each workgroup, static and dynamic together.
    pub group_segment_size: u32,
    /// Bytes of scratch for each work-item.
    pub private_segment_size: u32,
    /// The address of the kernel arguments.
    pub kernarg_address: u64,
    /// The address of the AQL packet.
    pub packet_address: u64,
    /// The address of the `amd_queue_t`.
    pub queue_address: u64,
    /// The address of 4 KiB that kernels may write, zeroed when the queue was made, which stands in for GWS.
    pub sync_area_address: u64,
    /// The packet's index in its queue.
    pub dispatch_id: u64,
    /// Whether all workgroups must make progress together, as a grid-wide barrier needs.
    pub cooperative: bool,
    /// The memory that the kernel may touch.
    pub memory: &'a MemoryView,
    /// The way back to the runtime.
    pub host: &'a dyn Host,
}

impl Dispatch<'_> {
    /// The number of workgroups in each dimension, partial ones included.
    pub fn workgroup_counts(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.grid[axis].div_ceil(self.workgroup[axis]))
    }
}

/// What a running kernel can ask of the runtime, from any thread.
pub trait Host: Sync {
    /// Whether the queue is being destroyed. Poll it between workgroups and in waves that spin, and then end the
    /// dispatch with [`FaultKind::Cancelled`](crate::FaultKind::Cancelled). It costs one load.
    fn is_cancelled(&self) -> bool;

    /// `s_sendmsg sendmsg(MSG_INTERRUPT)`: the kernel has changed a signal. `event` is the value of `m0`.
    ///
    /// Doorbells, and signals changed without a message, need no call: the runtime watches them while kernels run.
    fn interrupt(&self, event: u32);
}
