//! Analyses and optimisation passes over the wave IR.

mod ranges;

pub use ranges::{Range, Ranges};
use wavelift_ir::Function;

/// The cheap pipeline, for the interpreter.
pub fn tidy(_function: &mut Function) {}

/// The full pipeline, for the compiled back ends.
pub fn optimize(_function: &mut Function) {}

/// Local rewrites, value numbering and dead code removal.
pub fn simplify(_function: &mut Function) {}
