//! AMD's extensions: `hsa_ext_amd.h` and the vendor headers.

pub(crate) mod agent;
mod copy;
mod hardware;
pub(crate) mod loader;
mod pointer;
mod pool;
mod queue;
mod signal;
mod svm;
mod vmem;
