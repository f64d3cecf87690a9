//! AMD GPU code objects: ELF, offload bundles, kernel descriptors and metadata.
//!
//! [`CodeObject`] borrows an ELF file of version 2 to 6, lists its symbols and lays out its memory image.
//! Every [`Error`] says at which byte the input went wrong.
#![forbid(unsafe_code)]

pub mod descriptor;
mod elf;
mod error;
mod image;
mod symbols;
mod target;

pub use descriptor::KernelDescriptor;
pub use elf::{CodeObject, Segment};
pub use error::{Error, ErrorKind, Result};
pub use symbols::{Function, Kernel, Undefined, Variable};
pub use target::{Feature, TargetId};
