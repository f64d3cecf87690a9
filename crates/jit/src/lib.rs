//! Lowers wave IR to LLVM IR for the host's vector unit.

pub mod abi;
