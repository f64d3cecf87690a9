//! Runs wave IR, a wave at a time.
//!
//! A [`Program`] is a [`Function`](wavelift_ir::Function) flattened into steps over a frame of reused slots. A `Bool`
//! is a 64-bit lane mask, a per-lane value is a row, and a uniform value is one vector with the same element
//! throughout, so one loop serves every mix of them. A [`Workgroup`] runs a program, and can stop and go on. An
//! [`Operation`] runs one step alone, for compiled code. [`run`] does a whole launch over plain buffers.

mod atomic;
mod buffers;
mod control;
mod cross_lane;
mod elementwise;
mod float_mode;
mod machine;
mod memory;
mod observer;
mod operation;
mod program;
mod slots;
mod step;
mod workgroup;

pub use buffers::{Launch, run};
pub use float_mode::DefaultFloatMode;
pub use machine::{Cause, Device, Failure, Memory, Span, Touch};
pub use observer::{Observer, Rows, Words};
pub use operation::{Operation, Scratchpad};
pub use program::Program;
pub use step::{host_is_supported, lanes_of};
pub use workgroup::{Inputs, Progress, Workgroup};
