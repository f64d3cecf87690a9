//! The words in an operation's name that have a meaning of their own: types and conditions.

/// A type suffix. `B` is untyped bits, and `IU` is signed or unsigned as the source's `neg` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Type {
    B4, B6, B8, B16, B32, B64, B96, B128, B256, B512,
    U4, U8, U16, U24, U32, U64,
    I4, I8, I16, I24, I32, I64,
    IU4, IU8,
    FP4, FP6, BF6, FP8, BF8, F16, BF16, F32, XF32, F64,
}

impl Type {
    /// The width in bits.
    pub const fn bits(self) -> u32 {
        use Type::*;
        match self {
            B4 | U4 | I4 | IU4 | FP4 => 4,
            B6 | FP6 | BF6 => 6,
            B8 | U8 | I8 | IU8 | FP8 | BF8 => 8,
            B16 | U16 | I16 | F16 | BF16 => 16,
            U24 | I24 => 24,
            B32 | U32 | I32 | F32 | XF32 => 32,
            B64 | U64 | I64 | F64 => 64,
            B96 => 96,
            B128 => 128,
            B256 => 256,
            B512 => 512,
        }
    }

    /// Whether it is a floating-point type.
    pub const fn is_float(self) -> bool {
        self as u8 >= Self::FP4 as u8
    }

    /// Whether it is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I4 | Self::I8 | Self::I16 | Self::I24 | Self::I32 | Self::I64)
    }
}

/// What a comparison tests. As a number, bits 0 to 3 say whether it holds when less, equal, greater and unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// Never.
    F,
    /// Less.
    Lt,
    /// Equal.
    Eq,
    /// Less or equal.
    Le,
    /// Greater.
    Gt,
    /// Less or greater; for integers, "not equal".
    Lg,
    /// Greater or equal.
    Ge,
    /// Ordered: neither is a NaN.
    O,
    /// Unordered.
    U,
    /// Less or unordered.
    Nge,
    /// Equal or unordered.
    Nlg,
    /// Less, equal or unordered.
    Ngt,
    /// Greater or unordered.
    Nle,
    /// Less, greater or unordered.
    Neq,
    /// Greater, equal or unordered.
    Nlt,
    /// Always.
    T,
}

/// The kind of work that an operation does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// Every `s_` operation but memory: arithmetic, branches, waits, messages.
    Scalar,
    /// Every `v_` operation but matrix and graphics ones.
    Vector,
    /// MFMA, SMFMAC, WMMA and SWMMAC.
    Matrix,
    /// Scalar, flat, global, scratch, buffer and DS instructions, which all have [`Memory`](crate::Memory) fields.
    Memory,
    /// Image instructions, which have [`Image`](crate::Image) fields.
    Image,
    /// Exports and interpolation, which no compute kernel holds.
    Graphics,
}
