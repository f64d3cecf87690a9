//! The matrix operation: `D = A * B + C`, with the elements spread over the lanes of its arguments.

use serde::{Deserialize, Serialize};

/// The format of a matrix's elements. The lifter widens the formats that are not here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Element {
    F64,
    F32,
    F16,
    Bf16,
    S32,
    S8,
    U8,
}

/// Where one element is. An `F64` goes on in the next argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot {
    /// The index among that matrix's own arguments.
    pub argument: u8,
    /// The lane.
    pub lane: u8,
    /// The lowest bit.
    pub shift: u8,
}

/// The shape and layout of a product. Its `B32` arguments are those of A, then of B, then of C. D has C's layout.
///
/// Each element of D starts as C's and takes one fused multiply-add in the accumulator's format for each k, in order.
/// Integers wrap. A back end with matrix hardware may add in another order.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Matrix {
    /// The number of independent products.
    pub blocks: u16,
    /// The rows of A and C.
    pub m: u16,
    /// The columns of B and C.
    pub n: u16,
    /// The columns of A, and rows of B.
    pub k: u16,
    /// The formats of A, B and C. C's is `F32`, `F64` or `S32`.
    pub elements: [Element; 3],
    /// How many arguments hold each of A, B and C.
    pub arguments: [u8; 3],
    /// Each element of A, B and C, by block, then row, then column.
    pub slots: [Vec<Slot>; 3],
}
