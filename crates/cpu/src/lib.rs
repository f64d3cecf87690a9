//! The CPU back end: scheduling, tiering and the kernel cache. `docs/cpu.md` describes the behaviour.

mod backend;
mod compiler;
mod functions;
mod job;
mod kernel;
mod loader;
mod mapping;
mod native;
mod options;
mod pool;
mod process;
mod source;
mod specialisation;
mod transfer;
mod worker;

pub use backend::CpuBackend;
pub use functions::{Tier, run_function};
pub use options::Options;
pub use wavelift_interp::Launch;
