//! A decoded instruction.

use arrayvec::ArrayVec;

use crate::table::{Flag, Row, Shape};
use crate::{Destination, Operand, Operation, Register, Source, Target};

/// One instruction, with nothing of its encoding left to interpret. `Display` prints it as LLVM does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// What it does.
    pub op: Operation,
    /// The target that it was decoded for.
    pub target: Target,
    /// Its length in bytes, literal included.
    pub size: u8,
    /// Where its result goes. Comparisons, stores, loads into LDS and atomics that return nothing have none.
    pub dst: Option<Destination>,
    /// Where a lane mask goes: a vector comparison's result, a carry, or `v_div_scale`'s flag. An implicit VCC is
    /// spelled out. `v_cmpx` writes EXEC as well, and from gfx10 on it has no `mask_dst`.
    pub mask_dst: Option<Register>,
    /// The sources of an ALU operation, in the manuals' order, with implicit ones spelled out.
    ///
    /// The lane mask of `v_cndmask` and the carry of `v_add_co_ci` are `src[2]`, and the VCC of `v_div_fmas` is
    /// `src[3]`. SCC, EXEC and M0 are not listed, nor is a destination that is only updated in part
    /// (`s_bitset`, `s_cmov`, `v_writelane`). `v_swap` and `v_permlane*_swap` also write `src[0]`.
    pub src: ArrayVec<Source, 5>,
    /// Modifiers of the whole operation.
    pub modifiers: Modifiers,
    /// The 16-bit immediate of a scalar instruction, as encoded: `s_sleep`'s time, `s_trap`'s id.
    pub immediate: u16,
    /// The fields that only some kinds of instruction have.
    pub detail: Detail,
    /// The second half of a VOPD pair. Both halves read their sources before either writes.
    pub dual: Option<Box<Instruction>>,
    pub(crate) spelling: Spelling,
}

/// How an instruction was written, which only the printer needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Spelling {
    /// The row of the opcode table.
    pub row: u16,
    /// It has an SDWA word.
    pub sdwa: bool,
    /// A scalar memory instruction has a constant offset, even if that is zero.
    pub has_offset: bool,
}

impl Instruction {
    /// LLVM's name for it on its target, without an encoding suffix such as `_e32`.
    pub fn mnemonic(&self) -> &'static str {
        Row::get(self.spelling.row).mnemonic.get()
    }

    pub(crate) fn shape(&self) -> &'static Shape {
        Row::get(self.spelling.row).shape()
    }

    /// The bytes that one step of a `2addr` instruction's offset fields stands for.
    pub(crate) fn two_address_unit(&self) -> Option<i32> {
        let stride = if self.shape().has(Flag::Stride64) { 64 } else { 1 };
        self.shape().has(Flag::TwoAddresses).then(|| stride * self.op.types()[0].bits() as i32 / 8)
    }

    /// The fields of a [`Unit::Memory`](crate::Unit::Memory) instruction.
    pub fn memory(&self) -> Option<&Memory> {
        match &self.detail {
            Detail::Memory(memory) => Some(memory),
            _ => None,
        }
    }

    /// Where a branch or `s_call_b64` at `address` goes.
    pub fn branch_target(&self, address: u64) -> Option<u64> {
        match self.detail {
            Detail::Branch(offset) => Some(address.wrapping_add(self.size.into()).wrapping_add_signed(offset.into())),
            _ => None,
        }
    }
}

/// Modifiers of a vector operation as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    /// Clamps a float result to [0, 1], or saturates an integer one.
    pub clamp: bool,
    /// Scales a float result before the clamp.
    pub omod: OutputScale,
    /// Bit `i` is for source `i`, and bit 3 for the destination.
    ///
    /// In packed operations it picks the half that feeds the low result, and in `mix` ones the half that holds an
    /// `f16`. `v_permlane16` reads it as `fi` and `bound_ctrl`, and 8-, 6- and 4-bit float conversions as byte or
    /// word selects (gfx12's `v_cvt_sr` has its `byte_sel` in bits 2 and 3). Everywhere else it is already in the operands' `part`: ignore it.
    pub op_sel: u8,
    /// In packed operations, bit `i` picks the half of source `i` that feeds the high result. In `mix` ones it says
    /// that the source is an `f16`.
    pub op_sel_hi: u8,
    /// The truth table of `v_bitop3`.
    pub truth_table: u8,
    /// Fetches `src[0]` from another lane.
    pub dpp: Option<Dpp>,
}

/// The output modifier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum OutputScale {
    #[default]
    None,
    Mul2,
    Mul4,
    Div2,
}

/// Data-parallel primitives: which lane `src[0]` comes from, and which lanes are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp {
    /// The pattern.
    pub control: DppControl,
    /// Bit `i` lets row `i` (16 lanes) be written. All set for DPP8.
    pub row_mask: u8,
    /// Bit `i` lets lanes `4i` to `4i + 3` of each row be written. All set for DPP8.
    pub bank_mask: u8,
    /// A lane whose source is missing or inactive reads zero. Without this it is not written. Set for DPP8.
    pub bound_ctrl: bool,
    /// Inactive lanes are read like active ones.
    pub fetch_inactive: bool,
}

/// A DPP pattern. "Left" reads from higher lanes: under `RowShiftLeft(1)`, lane 0 reads lane 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DppControl {
    /// Lane `i` of each four reads lane `self[i]` of them.
    QuadPermute([u8; 4]),
    /// DPP8: lane `i` of each eight reads lane `self[i]` of them.
    OctetPermute([u8; 8]),
    /// `row_shl`.
    RowShiftLeft(u8),
    /// `row_shr`.
    RowShiftRight(u8),
    /// `row_ror`.
    RowRotateRight(u8),
    /// `wave_shl:1`.
    WaveShiftLeft,
    /// `wave_rol:1`.
    WaveRotateLeft,
    /// `wave_shr:1`.
    WaveShiftRight,
    /// `wave_ror:1`.
    WaveRotateRight,
    /// `row_mirror`.
    RowMirror,
    /// `row_half_mirror`.
    RowHalfMirror,
    /// `row_bcast:15`: each row reads the last lane of the row before.
    RowBroadcast15,
    /// `row_bcast:31`: rows 2 and 3 read lane 31.
    RowBroadcast31,
    /// `row_share` and `row_newbcast`: each row reads this lane of itself.
    RowShare(u8),
    /// `row_xmask`: each lane reads the lane whose number differs in these bits.
    RowXor(u8),
}

/// The fields that only some kinds of instruction have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// No more fields.
    #[default]
    None,
    /// A branch or `s_call_b64`: the distance in bytes from the next instruction.
    Branch(i32),
    /// `s_waitcnt` and all its relatives that wait for memory.
    Wait(WaitCounts),
    /// `s_getreg` and `s_setreg`.
    HardwareRegister(HardwareRegister),
    /// `s_sendmsg*`: LLVM's name without `MSG_`, such as `INTERRUPT` or `RTN_GET_REALTIME`. Empty if it has none.
    Message(&'static str),
    /// A memory instruction.
    Memory(Memory),
    /// An image instruction.
    Image(Box<Image>),
    /// A matrix instruction.
    Matrix(Matrix),
}

/// How many operations of each kind may still be in flight after a wait. `None` does not wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaitCounts {
    /// Vector loads: `vmcnt`, `loadcnt`.
    pub load: Option<u8>,
    /// Vector stores: `vscnt`, `storecnt`. On gfx9, `load` counts stores too.
    pub store: Option<u8>,
    /// LDS: `lgkmcnt`, `dscnt`.
    pub lds: Option<u8>,
    /// Scalar memory and messages: `lgkmcnt`, `kmcnt`.
    pub scalar: Option<u8>,
    /// Exports: `expcnt`.
    pub export: Option<u8>,
}

/// A bit field of a hardware register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HardwareRegister {
    /// LLVM's name without `HW_REG_` or `HW_REG_WAVE_`, such as `MODE` or `FLAT_SCR_LO`. Empty if it has none.
    pub name: &'static str,
    /// Its number on this target.
    pub id: u8,
    /// The first bit.
    pub offset: u8,
    /// The number of bits, 1 to 32.
    pub size: u8,
}

/// How a memory instruction finds its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// `s_`: the 64-bit `base` + `soffset` + `offset`.
    Scalar,
    /// `s_buffer_`: `soffset` + `offset` into `resource`.
    ScalarBuffer,
    /// `s_scratch_`: the 64-bit `base` + 64 × `soffset` + `offset`.
    ScalarScratch,
    /// `flat_`: the 64-bit `address` + `offset`, which may land in LDS or scratch.
    Flat,
    /// `global_`: the 64-bit `address` + `offset`, or the 64-bit `base` + the 32-bit `address` + `offset`.
    Global,
    /// `scratch_`: the 32-bit `base` + `address` + `offset`, where either register may be missing.
    Scratch,
    /// `buffer_` and `tbuffer_`: `index`, `address` + `offset`, and `soffset`, into `resource`.
    Buffer,
    /// `ds_`: `address` + `offset` in LDS.
    Lds,
    /// `ds_` with the `gds` bit, global wave sync included.
    Gds,
}

/// The fields of a memory instruction, by role. What it loads or returns goes to [`Instruction::dst`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// How the other fields make an address.
    pub space: Space,
    /// The VGPRs with each lane's address or byte offset.
    pub address: Option<Register>,
    /// The VGPR with each lane's buffer index.
    pub index: Option<Register>,
    /// The SGPRs with the base address (`saddr`, `sbase`).
    pub base: Option<Register>,
    /// The four SGPRs with the buffer descriptor.
    pub resource: Option<Register>,
    /// A scalar byte offset.
    pub soffset: Option<Operand>,
    /// The constant offset in bytes, sign-extended and scaled. For `ds_swizzle_b32` it is the pattern.
    pub offset: i32,
    /// The byte offset of the second access of a `2addr` operation. `stride64` is already applied to both.
    pub offset2: i32,
    /// What is stored, or an atomic's operand. For `atomic_cmpswap` it is always the new value.
    pub data: Option<Register>,
    /// The second value of a `2addr` store, `mskor` or `wrap`. For `atomic_cmpswap` it is always the value compared.
    pub data2: Option<Register>,
    /// The cache policy.
    pub cache: CachePolicy,
    /// The load writes to LDS, at M0, and not to registers.
    pub lds: bool,
    /// One more register than the data needs is written, with a status.
    pub tfe: bool,
    /// The format of a `tbuffer_` instruction, which replaces the descriptor's, numbered as this generation's
    /// descriptors number it. On gfx9 that is `dfmt | nfmt << 4`.
    pub format: Option<u8>,
}

/// Which caches an access uses. An atomic's "return" bit is here as encoded, too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CachePolicy {
    /// `glc`, or `sc0` on CDNA 3 and 4.
    pub glc: bool,
    /// `slc`, or `nt` on CDNA 3 and 4.
    pub slc: bool,
    /// `dlc`.
    pub dlc: bool,
    /// `scc`, or `sc1` on CDNA 3 and 4.
    pub scc: bool,
    /// gfx12's temporal hint.
    pub temporal_hint: u8,
    /// gfx12's scope: compute unit, shader engine, device or system.
    pub scope: u8,
}

impl CachePolicy {
    /// Whether the access bypasses a cache in order to see, or be seen by, other waves, as atomic and volatile ones do.
    pub const fn is_coherent(self) -> bool {
        self.glc || self.dlc || self.scc || self.scope != 0
    }
}

/// The shape of an image, as an instruction states it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Dimension {
    D1,
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
    D2Msaa,
    D2MsaaArray,
}

/// The fields of an image instruction. What it loads or returns goes to [`Instruction::dst`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The address VGPRs in order, as one range or several (NSA).
    ///
    /// gfx9 does not encode how many there are: that follows from the descriptor, and this is only the first few.
    pub address: Vec<Register>,
    /// What is stored, or an atomic's operands.
    pub data: Option<Register>,
    /// The SGPRs with the image descriptor.
    pub resource: Register,
    /// The SGPRs with the sampler descriptor.
    pub sampler: Option<Register>,
    /// Which of the four channels are moved.
    pub dmask: u8,
    /// The shape. gfx9 leaves it to the descriptor.
    pub dimension: Option<Dimension>,
    /// gfx9's `da`: the address has an array index.
    pub array: bool,
    /// Coordinates are not normalised.
    pub unorm: bool,
    /// The descriptor is 128 bits long.
    pub r128: bool,
    /// Addresses are 16 bits each.
    pub a16: bool,
    /// Channels are 16 bits each.
    pub d16: bool,
    /// A status is written after the data.
    pub tfe: bool,
    /// The status also reports a clamped level of detail.
    pub lwe: bool,
    /// The cache policy.
    pub cache: CachePolicy,
}

/// The fields of a matrix instruction.
///
/// Its sources are A, B and C; then the sparsity index, or the scales of A and B. A sparse instruction's C is its
/// destination.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Matrix {
    /// Broadcasts one block of A to 2^`cbsz` blocks. In `f8f6f4` forms it is A's format.
    pub cbsz: u8,
    /// The block of A that is broadcast, or the set of sparsity indices that is used (`index_key` too).
    pub abid: u8,
    /// Permutes the lanes of B. In `f8f6f4` forms it is B's format.
    pub blgp: u8,
}
