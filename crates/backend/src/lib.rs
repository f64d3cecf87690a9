//! What the runtime asks of a device that runs kernels.
//!
//! A [`Backend`] owns device memory and turns kernels into something that it can run. Each HSA queue feeds one
//! [`Stream`] with [`Dispatch`]es, which either complete or end in a [`Fault`]. The [`MemoryMap`] says which
//! addresses a kernel may touch.

mod arena;
mod cores;
mod device;
mod dispatch;
mod fault;
mod map;
mod process;
mod settings;
pub mod thread;
pub mod wait;

pub use arena::{Arena, ArenaBlock, HUGE_PAGE, PAGE};
pub use cores::core_count;
pub use device::{
    Backend, BackendError, Block, DeviceInfo, KernelSource, LoadedCode, PciAddress, PreparedKernel, Stream,
};
pub use dispatch::{ALIAS_BIT, APERTURE_SIZE, Dispatch, Host, PRIVATE_APERTURE, SHARED_APERTURE};
pub use fault::{AccessKind, Fault, FaultKind};
pub use map::{
    Access, Allocation, AllocationKind, MemoryMap, MemoryView, Registration, Span, allocations_are_watched,
    watch_allocations,
};
pub use process::process_mappings;
pub use settings::{Engine, MAX_DEVICES, Settings, SettingsError, Tiering, parse_size};
