//! Loads AMD GPU code objects and launches their kernels, from safe Rust and without an AMD GPU.
//!
//! A [`Device`] runs its launches in order. Arguments are checked against the kernel's metadata, and a kernel that
//! touches memory it was not given ends with [`Error::Fault`]. The `WAVELIFT_*` variables choose the back end.
//!
//! ```no_run
#![doc = include_str!("../examples/saxpy.rs")]
//! ```

mod arguments;
mod buffer;
mod device;
mod error;
mod grid;
mod module;
mod queue;

pub use arguments::{Argument, ByValue, Local};
pub use buffer::Buffer;
pub use bytemuck::Pod;
pub use device::Device;
pub use error::{Error, Result};
pub use grid::Grid;
pub use module::{Kernel, Module};
pub use wavelift_backend::{Engine, Settings, Tiering};
pub use wavelift_codeobject as codeobject;
pub use wavelift_isa::{Target, TargetId};
