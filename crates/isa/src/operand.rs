//! Operands: registers, constants and status values, and the parts of them that an instruction uses.

use crate::Type;

/// A set of 32-bit registers. Special registers are files of their own, so that their numbers never show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum File {
    /// `s0` to `s105`.
    Sgpr,
    /// `v0` to `v255`.
    Vgpr,
    /// `a0` to `a255`.
    Agpr,
    /// `ttmp0` to `ttmp15`.
    Ttmp,
    /// `vcc_lo` and `vcc_hi`.
    Vcc,
    /// `exec_lo` and `exec_hi`.
    Exec,
    /// `flat_scratch_lo` and `flat_scratch_hi`.
    FlatScratch,
    /// `xnack_mask_lo` and `xnack_mask_hi`.
    XnackMask,
    /// `m0`.
    M0,
    /// Reads as zero and drops writes, at any width.
    Null,
}

/// Consecutive 32-bit registers, all inside their file. `vcc_hi` is index 1 of [`File::Vcc`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    /// The file.
    pub file: File,
    /// The first register.
    pub index: u8,
    /// How many registers. A lane mask has one in wave32 and two in wave64.
    pub count: u8,
}

impl Register {
    /// `count` registers from `index` on.
    pub const fn new(file: File, index: u8, count: u8) -> Self {
        Self { file, index, count }
    }

    /// The `count` registers that start `skip` registers into this range.
    pub const fn slice(self, skip: u8, count: u8) -> Self {
        Self { file: self.file, index: self.index + skip, count }
    }

    /// Each register of the range, lowest first.
    pub fn dwords(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        (0..self.count).map(move |skip| self.slice(skip, 1))
    }

    /// Whether each lane has its own value.
    pub const fn is_vector(self) -> bool {
        matches!(self.file, File::Vgpr | File::Agpr)
    }
}

/// The inline floating-point constants, in the order of their codes: as `f64`, `f16` and `bf16`.
pub(crate) const INLINE_FLOATS: [(f64, u16, u16); 9] = [
    (0.5, 0x3800, 0x3f00),
    (-0.5, 0xb800, 0xbf00),
    (1.0, 0x3c00, 0x3f80),
    (-1.0, 0xbc00, 0xbf80),
    (2.0, 0x4000, 0x4000),
    (-2.0, 0xc000, 0xc000),
    (4.0, 0x4400, 0x4080),
    (-4.0, 0xc400, 0xc080),
    (f64::from_bits(0x3fc4_5f30_6dc9_c882), 0x3118, 0x3e22),
];

/// A constant. Its bits depend on the type that it is read as: see [`Constant::bits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// An inline integer, -16 to 64.
    Integer(i8),
    /// An inline float: the index of 0.5, -0.5, 1, -1, 2, -2, 4, -4 or 1/(2π).
    Float(u8),
    /// A 32-bit literal, or a 16-bit immediate already extended to 32 bits.
    Literal(u32),
}

impl Constant {
    /// What registers would hold to stand for this constant, when it is read as `ty`.
    ///
    /// That is 64 bits for 64-bit types and 32 for all others, so that a [`Part`] or `op_sel` applies to the
    /// result as it does to a register. For packed operands, `ty` is the element type.
    pub fn bits(self, ty: Type) -> u64 {
        let wide = ty.bits() == 64;
        match self {
            Self::Integer(value) if wide => i64::from(value) as u64,
            Self::Integer(value) => u64::from(i32::from(value) as u32),
            Self::Float(index) => {
                let (value, f16, bf16) = INLINE_FLOATS[usize::from(index)];
                match ty {
                    _ if wide => value.to_bits(),
                    Type::F16 => f16.into(),
                    Type::BF16 => bf16.into(),
                    _ => (value as f32).to_bits().into(),
                }
            }
            Self::Literal(bits) => match ty {
                Type::F64 => u64::from(bits) << 32,
                Type::I64 => i64::from(bits as i32) as u64,
                _ => bits.into(),
            },
        }
    }
}

/// A value that can be read like a register but not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// The first flat address of LDS, a 64-bit value.
    SharedBase,
    /// The last flat address of LDS, a 64-bit value.
    SharedLimit,
    /// The first flat address of scratch, a 64-bit value.
    PrivateBase,
    /// The last flat address of scratch, a 64-bit value.
    PrivateLimit,
    /// For ordered pixel shading.
    PopsExitingWaveId,
    /// 1 if VCC is zero.
    Vccz,
    /// 1 if EXEC is zero.
    Execz,
    /// The scalar condition code.
    Scc,
    /// The LDS value that M0 addresses, the same in every lane.
    LdsDirect,
}

/// Something that an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// One or more registers.
    Register(Register),
    /// An inline constant or a literal.
    Constant(Constant),
    /// A read-only value.
    Status(Status),
}

impl Operand {
    /// The registers, if that is what this is.
    pub const fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(register),
            _ => None,
        }
    }
}

/// The part of a 32-bit register that is used. SDWA selects, true16 halves and unpacked `op_sel` all come to this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Part {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Low16,
    High16,
    /// All of it. An operation on a narrower type uses the low bits.
    #[default]
    Whole,
}

impl Part {
    /// The first bit and the number of bits.
    pub const fn range(self) -> (u32, u32) {
        match self {
            Self::Byte0 | Self::Byte1 | Self::Byte2 | Self::Byte3 => (self as u32 * 8, 8),
            Self::Low16 => (0, 16),
            Self::High16 => (16, 16),
            Self::Whole => (0, 32),
        }
    }
}

/// A source operand with its modifiers, which apply in the order of the fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// What is read.
    pub operand: Operand,
    /// The part of it that is moved down to bit 0.
    pub part: Part,
    /// Whether that part is sign-extended rather than zero-extended.
    pub sext: bool,
    /// Clears the sign bit.
    pub abs: bool,
    /// Flips the sign bit; of the low half in a packed operation. In `iu8` and `iu4` operations it means "signed".
    pub neg: bool,
    /// Flips the sign bit of the high half in a packed operation.
    pub neg_hi: bool,
}

impl From<Operand> for Source {
    fn from(operand: Operand) -> Self {
        Self { operand, part: Part::Whole, sext: false, abs: false, neg: false, neg_hi: false }
    }
}

impl From<Register> for Source {
    fn from(register: Register) -> Self {
        Operand::Register(register).into()
    }
}

/// What becomes of the bits of a destination outside its [`Part`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rest {
    /// They become zero.
    #[default]
    Zero,
    /// Those above take the part's sign, and those below become zero.
    SignExtend,
    /// They keep their value.
    Preserve,
}

/// Where a result goes.
///
/// For vector ALU operations with a 16-bit result, the decoder has applied each generation's rule: the part is
/// [`Part::Whole`] where the result is zero-extended, and a half with [`Rest::Preserve`] where it is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Destination {
    /// The registers.
    pub register: Register,
    /// The part that takes the low bits of the result.
    pub part: Part,
    /// What becomes of the other bits.
    pub rest: Rest,
}

impl From<Register> for Destination {
    fn from(register: Register) -> Self {
        Self { register, part: Part::Whole, rest: Rest::Zero }
    }
}
