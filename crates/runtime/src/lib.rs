//! The HSA runtime's objects, in Rust.
