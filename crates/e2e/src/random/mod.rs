//! Random kernels: C that clang compiles both for the host and for an AMD GPU, and that must give equal results.
//!
//! The tiers share one lifter, so their agreement says nothing about what an instruction means. The host build does.

mod batch;
mod expression;
mod kernel;

pub use batch::{Batch, Build, Mismatch, Setup};
pub use kernel::source;
