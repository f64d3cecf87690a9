//! The meaning of each AMD GPU instruction, as wave IR.
