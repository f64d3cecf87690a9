//! `libhsa-runtime64.so.1`: the HSA runtime's C interface, with ROCr's ABI.
//!
//! Each export converts its arguments, calls `wavelift_runtime`, and converts the result. The headers that ROCr
//! installs are the documentation of the functions.

#[macro_use]
mod export;

mod amd;
mod argument;
mod finalizer;
mod handle;
mod hsa;
mod image;
mod process;
