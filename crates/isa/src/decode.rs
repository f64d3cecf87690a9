//! Bytes to instructions.

use crate::{Instruction, Target, WaveSize};

/// Why bytes are not an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes end before the instruction does.
    #[error("the code ends in the middle of an instruction")]
    Truncated,
    /// No instruction of the target starts with this word.
    #[error("{word:#010x} is not a {target} instruction")]
    UnknownOpcode {
        /// The target.
        target: Target,
        /// The first four bytes.
        word: u32,
    },
    /// The opcode exists, but a field has a value that it cannot take.
    #[error("{mnemonic} has {problem}")]
    BadField {
        /// LLVM's name for the opcode.
        mnemonic: &'static str,
        /// What is wrong, such as "a reserved operand".
        problem: &'static str,
    },
}

/// Decodes the instruction at the start of `bytes`.
pub fn decode(target: Target, _wave_size: WaveSize, bytes: &[u8]) -> Result<Instruction, DecodeError> {
    let word = u32::from_le_bytes(*bytes.first_chunk().ok_or(DecodeError::Truncated)?);
    Err(DecodeError::UnknownOpcode { target, word })
}

impl std::fmt::Display for Instruction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.op.fmt(f)
    }
}
