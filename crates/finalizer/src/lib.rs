//! Turns HSAIL programs into AMD code objects.
//!
//! `brig` reads modules, a [`Program`] matches their symbols, `emit` writes LLVM IR, the LLVM helper compiles that for
//! an AMD GPU, and `link` makes its object loadable. The tests are `wavelift-e2e`'s, which run the results.

#![forbid(unsafe_code)]

mod brig;
mod controls;
mod emit;
mod link;
mod program;

pub use brig::{HEADER_SIZE, module_size};
pub use controls::Controls;
pub use program::{Dialect, Program};

/// Why a module was refused, or a program not finalized. Each has its status in the HSA API.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The module is damaged.
    #[error("not a valid BRIG module: {0}")]
    InvalidModule(String),
    /// The module's dialect is not the program's.
    #[error("the module's {0} is not the program's")]
    IncompatibleModule(&'static str),
    /// The program has the module already.
    #[error("the program already has module {0}")]
    AlreadyIncluded(String),
    /// A symbol is defined twice, or its declarations differ.
    #[error("{0}")]
    SymbolMismatch(String),
    /// Control directives contradict each other.
    #[error("{0}")]
    DirectiveMismatch(String),
    /// The program is incomplete, or needs something that is not supported.
    #[error("{0}")]
    Failed(String),
}

/// The result of this crate's functions.
pub type Result<T = ()> = std::result::Result<T, Error>;

fn fail<T>(reason: impl ToString) -> Result<T> {
    Err(Error::Failed(reason.to_string()))
}
