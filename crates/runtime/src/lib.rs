//! The HSA runtime's objects, in Rust.
//!
//! A [`Runtime`] owns a [`Topology`] of agents and pools, their [`Memory`], the [`Signals`], the [`Loader`] and the
//! [`Queue`]s. Each queue has a thread that reads AQL packets and hands kernels to the back end.

pub mod clock;
mod error;
mod events;
mod finalizer;
mod handles;
mod image;
mod loader;
mod memory;
mod monitor;
mod queue;
mod reactor;
mod runtime;
mod signal;
mod thread;
mod topology;

/// The primitives of the protocols that the model tests check, where loom's take their place.
mod sync {
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, fence};
    pub(crate) use std::sync::{Arc, Condvar, Mutex, MutexGuard};
}

pub use error::{Error, Result, Status, report};
pub use events::{MemoryFault, QueueError};
pub use finalizer::HsailProgram;
pub use handles::HandleTable;
pub use image::{
    Addressing, ChannelOrder, ChannelType, Geometry, IMAGE_ALIGNMENT, Image, ImageFormat, ImagePlan, ImageShape,
    Images, Region, Sampler,
};
pub use loader::{
    CodeFile, CodeSource, Executable, ExecutableOptions, LoadedObject, Loader, Storage, Symbol, SymbolInfo, SymbolKind,
};
pub use memory::{
    IpcHandle, Memory, Notifier, Origin, Permission, PhysicalMemory, Pitched, PointerInfo, SvmAccess, SvmAttributes,
    Transfer,
};
pub use queue::{ErrorHandler, Queue, QueueBlock, QueueType, rings_for_kernel};
pub use runtime::Runtime;
pub use signal::{Condition, Signal, SignalGroup, Signals, wait_all, wait_any};
pub use topology::{
    Agent, AgentKind, Bus, Cache, CpuNode, Gpu, Link, Pool, PoolAccess, PoolKind, Topology, waves_per_compute_unit,
};
