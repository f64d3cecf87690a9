//! AMD GPU code objects: ELF, offload bundles, kernel descriptors and metadata.
//!
//! [`CodeObject`] borrows an ELF file of version 2 to 6, lists its symbols and lays out its memory image.
//! [`Metadata`] is parsed only on request. The `container` module finds code objects in other files.
//! Every [`Error`] says at which byte the input went wrong.
#![forbid(unsafe_code)]

#[cfg(feature = "containers")]
pub mod container;
mod demangle;
pub mod descriptor;
mod elf;
mod error;
mod image;
pub mod metadata;
mod symbols;
mod target;

pub use demangle::demangle;
pub use descriptor::KernelDescriptor;
pub use elf::{CodeObject, Segment};
pub use error::{Error, ErrorKind, Result};
pub use metadata::Metadata;
pub use symbols::{Function, Kernel, Undefined, Variable};
pub use target::{Feature, TargetId};
