//! AMD GPU targets, and a table-driven decoder and printer for their instructions.

mod decode;
mod instruction;
mod operand;
mod operation;
mod print;
pub mod resource;
mod symbols;
mod table;
mod target;
mod target_id;
mod types;

pub use decode::{DecodeError, decode, opcode_samples};
pub use instruction::{
    CachePolicy, Detail, Dimension, Dpp, DppControl, HardwareRegister, Image, Instruction, Matrix, Memory, Modifiers,
    OutputScale, Space, WaitCounts,
};
pub use operand::{Constant, Destination, File, Operand, Part, Register, Rest, Source, Status};
pub use operation::Operation;
pub use target::{Architecture, Generation, Target, TargetError, WaveSize};
pub use target_id::{FeatureSetting, Mismatch, TargetId};
pub use types::{Condition, Type, Unit};
