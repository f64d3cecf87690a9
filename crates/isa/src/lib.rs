//! AMD GPU targets, and a table-driven decoder and printer for their instructions.

mod target;
mod target_id;

pub use target::{Architecture, Generation, Target, TargetError, WaveSize};
pub use target_id::{FeatureSetting, Mismatch, TargetId};
