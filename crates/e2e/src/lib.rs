//! Drives the built product as a user does, through the `wavelift` command. `docs/testing.md` lists the variables.
//!
//! This is test code: a tool that is missing or fails ends the test with a panic that shows its output.

pub mod conformance;
pub mod hip;
pub mod product;
pub mod products;
pub mod random;
pub mod tools;
