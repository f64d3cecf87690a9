//! The checkers behind `wavelift check`, and their reports. `docs/check.md` describes what they find.
//!
//! A kernel's IR is instrumented with probes, and with shadow values that say which bits were never written. The
//! interpreter runs it and calls a [`Watch`] at each probe. Findings go to a log, which the command reads at the end.

mod allocations;
mod checker;
mod global;
mod instrument;
mod plan;
mod race;
pub mod report;
mod shadow;
mod source;
mod wait;
mod watch;

pub use checker::{Check, Checker, Options};
pub use plan::{CheckedLaunch, Plan};
pub use source::source_of;
pub use watch::Watch;
