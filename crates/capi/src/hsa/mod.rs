//! The core API: `hsa.h`.

mod agent;
mod code_object;
mod executable;
mod isa;
pub(crate) mod memory;
mod queue;
pub(crate) mod signal;
pub(crate) mod system;
