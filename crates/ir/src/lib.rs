//! SSA form for one wave of a GPU kernel.
//!
//! A [`Function`] is what one wave executes. Control flow is scalar: the whole wave takes each branch. Divergence is
//! data: a [`Type::Bool`] that differs between lanes is a mask, which memory operations take as an argument and which
//! [`Op::Select`] uses to keep the old value of an inactive lane. There is no EXEC register, and there are no calls.
//!
//! Every value has one element for each lane. A value is *uniform* when all lanes are bound to hold the same element.
//! That is inferred ([`Uniformity`]), never declared: scalar and vector instructions lift to the same operations.
//! Values are untyped bits, as registers are. Operations say how to read them.

mod build;
mod cfg;
mod clean;
pub mod eval;
pub mod expand;
mod function;
mod launch;
mod matrix;
mod op;
mod parse;
mod print;
mod uniformity;
mod verify;
mod window;

pub use build::{Append, Build};
pub use cfg::{Cfg, Loop};
pub use clean::Replacements;
pub use function::{Args, Block, BlockData, Function, Inst, Stop, Terminator, Value};
pub use launch::LaunchInputs;
pub use matrix::{Element, Matrix, Slot};
pub use op::*;
pub use parse::ParseError;
pub use uniformity::Uniformity;
pub use verify::VerifyError;
pub use window::Window;
