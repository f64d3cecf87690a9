//! The opcode tables that build.rs makes from opcodes.txt.

use crate::target::{TARGET_COUNT, same_text};
use crate::{Condition, Target, Type, Unit};

#[allow(clippy::all)]
mod generated {
    use super::*;
    include!(concat!(env!("OUT_DIR"), "/tables.rs"));
}
use generated::{ENCODING_STARTS, PROCESSORS, ROWS, SHAPES, TEXTS};
pub use generated::{Encoding, OPERATIONS};

/// For each processor, encoding and opcode, the number of its row as two bytes.
static INDEX: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/index.bin"));

/// Where each target's stretch of the index starts.
const TARGET_STARTS: [usize; TARGET_COUNT] = {
    let mut starts = [0; TARGET_COUNT];
    let mut target = 0;
    while target < TARGET_COUNT {
        let mut processor = 0;
        while !same_text(PROCESSORS[processor], Target::from_index(target).opcode_list()) {
            processor += 1;
        }
        starts[target] = processor * ENCODING_STARTS[ENCODING_STARTS.len() - 1];
        target += 1;
    }
    starts
};

/// The start and length of a name.
#[derive(Clone, Copy)]
pub struct Text(u32, u8);

impl Text {
    pub fn get(self) -> &'static str {
        &TEXTS[self.0 as usize..][..self.1.into()]
    }
}

pub struct OperationRow {
    pub name: Text,
    pub stem: Text,
    pub types: [Type; 3],
    pub type_count: u8,
    pub condition: Option<Condition>,
    pub unit: Unit,
}

/// One opcode in one encoding.
pub struct Row {
    pub mnemonic: Text,
    pub operation: u16,
    shape: u16,
}

impl Row {
    /// The number of the row for an opcode, if the target has it.
    pub fn find(target: Target, encoding: Encoding, opcode: u32) -> Option<u16> {
        let at = ENCODING_STARTS[encoding as usize] + opcode as usize;
        if at >= ENCODING_STARTS[encoding as usize + 1] {
            return None;
        }
        let row = u16::from_le_bytes(INDEX.as_chunks().0[TARGET_STARTS[target.index()] + at]);
        (row != u16::MAX).then_some(row)
    }

    pub fn get(number: u16) -> &'static Self {
        &ROWS[usize::from(number)]
    }

    pub fn shape(&self) -> &'static Shape {
        &SHAPES[usize::from(self.shape)]
    }
}

/// The operands and flags that many rows share.
pub struct Shape {
    pub encoding: Encoding,
    flags: u64,
    slots: [Slot; 5],
    slot_count: u8,
}

impl Shape {
    /// The operands, in the order in which they are printed.
    pub fn slots(&self) -> &[Slot] {
        &self.slots[..self.slot_count.into()]
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags >> flag as u64 & 1 != 0
    }

    /// The bits of `op_sel` that LLVM prints.
    pub fn op_sel_mask(&self) -> u8 {
        (self.flags >> Flag::OpSel0 as u64) as u8 & 15
    }
}

/// One operand of an opcode.
#[derive(Clone, Copy)]
pub struct Slot {
    pub role: Role,
    /// How many registers it has, in wave32 and in wave64.
    pub counts: [u8; 2],
    /// A VGPR here is a true16 half.
    pub half: bool,
    /// A vector register here is an AGPR.
    pub agpr: bool,
    /// LLVM prints an inline float, or an immediate above 64, in hexadecimal.
    pub hex: bool,
    /// LLVM prints only 16 bits of a literal.
    pub narrow: bool,
}

/// What an operand is for. With the encoding, that says which field holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Dst,
    /// An SGPR in a vector instruction's destination field.
    ScalarDst,
    MaskDst,
    Src0,
    Src1,
    Src2,
    /// The literal that `fmaak` and its like always have.
    Literal,

    // The ways to read a scalar instruction's immediate.
    Immediate,
    SignedConstant,
    UnsignedConstant,
    Branch,
    HardwareRegister,
    Message,
    Wait,
    Dependencies,
    Delay,
    IndexMode,
    Version,

    Address,
    Base,
    Resource,
    Sampler,
    Soffset,
    Offset,
    Data,
    Data2,
}

/// What else the decoder and printer need to know of an opcode.
#[derive(Clone, Copy)]
pub enum Flag {
    /// No compute kernel holds it, so only its name and length are decoded.
    Graphics,
    /// LLVM adds `_e32` or `_e64` to the mnemonic.
    Suffix,
    /// The destination is also the third source.
    Accumulates,
    /// The destination is also the first source.
    UpdatesDst,
    /// VCC is a last source that is not printed.
    ReadsVcc,
    /// It waits for the counters in its name.
    Counter,

    // The forms and modifiers that a vector opcode has.
    Sdwa,
    DstSel,
    Dpp,
    Dpp8,
    OpSel0,
    OpSel1,
    OpSel2,
    OpSel3,
    OpSelHi,
    ByteSel,
    IndexKey,
    TruthTable,
    /// `op_sel` means something other than halves.
    RawOpSel,
    /// `byte_sel` picks a byte of the source.
    ByteSource,
    /// It is packed, in an encoding without `op_sel_hi`.
    ImplicitlyPacked,
    /// `neg_hi` means `abs`.
    Mix,
    /// The result is 16 bits, and the other half of the register is kept.
    NarrowResult,
    WritesHigh,
    Mfma,
    Wmma,
    /// `cbsz` and `blgp` give the formats, and so the widths, of A and B.
    Formats,

    Atomic,
    CompareSwap,
    /// The first data field is the value compared.
    CompareFirst,
    TwoAddresses,
    Stride64,
    /// It always moves data between memory and LDS.
    Lds,
    Typed,
    ScalarScratch,

    // What an image instruction's data and address hold.
    FourChannels,
    RayTracing,
    TexelOffset,
    Bias,
    DepthCompare,
    Gradients,
    NarrowGradients,
    Coordinates,
    Level,
}
