//! The MODE register.

use wavelift_ir::{Format, Round};
use wavelift_isa::{Detail, Generation, HardwareRegister, Instruction, Operand, Target, Type};

use crate::Kernel;

/// The bits of the MODE register that change what instructions mean, where gfx9 has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mode {
    pub bits: u32,
    /// Under `s_set_gpr_idx_on`, which operands M0 indexes: bits 0 to 2 for the sources, bit 3 for the destination.
    pub indexed: u8,
}

const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;
const FP16_OVERFLOW: u32 = 1 << 23;
const VSKIP_BIT: u8 = 28;

impl Mode {
    pub fn at_entry(kernel: &Kernel) -> Self {
        let descriptor = kernel.descriptor;
        // gfx12 has no switches for these two. It always behaves as if they were on.
        let fixed = kernel.target.generation() >= Generation::Gfx12;
        let bits = (descriptor.compute_pgm_rsrc1 >> 12 & 0xff)
            | (DX10_CLAMP * u32::from(fixed || descriptor.enable_dx10_clamp()))
            | (IEEE * u32::from(fixed || descriptor.enable_ieee_mode()))
            | (FP16_OVERFLOW * u32::from(descriptor.fp16_ovfl()));
        Self { bits, indexed: 0 }
    }

    /// The two-bit field for `format`, of the pair at bit `first`.
    fn field(self, first: u32, format: Format) -> u32 {
        self.bits >> (first + if format == Format::F32 { 0 } else { 2 }) & 3
    }

    pub fn round(self, format: Format) -> Round {
        [Round::Nearest, Round::Up, Round::Down, Round::Zero][self.field(0, format) as usize]
    }

    /// Whether denormal sources are read as zero.
    pub fn flushes_inputs(self, format: Format) -> bool {
        self.field(4, format) & 1 == 0
    }

    /// Whether denormal results become zero.
    pub fn flushes_results(self, format: Format) -> bool {
        self.field(4, format) & 2 == 0
    }

    /// Whether clamping turns NaN into zero.
    pub fn dx10_clamp(self) -> bool {
        self.bits & DX10_CLAMP != 0
    }

    /// Whether signalling NaNs are treated as IEEE 754 asks.
    pub fn ieee(self) -> bool {
        self.bits & IEEE != 0
    }

    /// Whether an `f16` overflow gives the largest finite value.
    pub fn fp16_overflow_clamps(self) -> bool {
        self.bits & FP16_OVERFLOW != 0
    }

    /// Whether vector instructions, memory ones included, do nothing.
    pub fn skips_vectors(self, target: Target) -> bool {
        self.bits >> VSKIP_BIT & 1 != 0 && target.generation() == Generation::Gfx9
    }

    /// What `s_getreg` reads.
    pub fn register(self, target: Target) -> u32 {
        self.bits & writable(target)
    }
}

fn writable(target: Target) -> u32 {
    if target.generation() >= Generation::Gfx12 { !(DX10_CLAMP | IEEE) } else { u32::MAX }
}

/// What an instruction does to the mode.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ModeChange {
    /// Writes `size` bits at `offset`, from the selector unless the value is given.
    Field { offset: u8, size: u8, value: Option<u32> },
    /// Turns indexing on with these operands, or off.
    Indexing(Option<u8>),
    /// Changes the indexed operands, if indexing is on.
    IndexedOperands(u8),
}

/// In [`Mode::indexed`], tells that indexing is on, even for no operand.
const INDEXING: u8 = 1 << 4;

impl ModeChange {
    pub fn of(inst: &Instruction) -> Option<Self> {
        let nibble = |offset| Self::Field { offset, size: 4, value: Some(inst.immediate.into()) };
        Some(match (inst.op.stem(), &inst.detail) {
            ("s_setreg", &Detail::HardwareRegister(HardwareRegister { name: "MODE", offset, size, .. })) => {
                Self::Field { offset, size, value: None }
            }
            ("s_setvskip", _) => Self::Field { offset: VSKIP_BIT, size: 1, value: None },
            ("s_round_mode", _) => nibble(0),
            ("s_denorm_mode", _) => nibble(4),
            ("s_set_gpr_idx_on", _) => Self::Indexing(Some(indexed_operands(inst))),
            ("s_set_gpr_idx_off", _) => Self::Indexing(None),
            ("s_set_gpr_idx_mode", _) => Self::IndexedOperands(indexed_operands(inst)),
            _ => return None,
        })
    }

    /// The operand, if the change does not depend on a source.
    pub fn operand(self) -> Option<u32> {
        if let Self::Field { value, .. } = self { value } else { Some(0) }
    }

    pub fn apply(self, mode: Mode, operand: u32, target: Target) -> Mode {
        match self {
            Self::Field { offset, size, .. } => {
                let mask = u32::MAX >> (32 - size) << offset & writable(target);
                Mode { bits: mode.bits & !mask | operand << offset & mask, ..mode }
            }
            Self::Indexing(operands) => Mode { indexed: operands.map_or(0, |operands| operands | INDEXING), ..mode },
            Self::IndexedOperands(_) if mode.indexed == 0 => mode,
            Self::IndexedOperands(operands) => Mode { indexed: operands | INDEXING, ..mode },
        }
    }

    /// What to allow for when the operand is only known at run time: any value in the field's low four bits, with the
    /// others as they are.
    pub fn likely_operands(self, mode: Mode, target: Target) -> impl Iterator<Item = u32> {
        let (offset, size) = if let Self::Field { offset, size, .. } = self { (offset, size) } else { (0, 1) };
        let current = mode.register(target) >> offset & u32::MAX >> (32 - size);
        (0..1 << size.min(4)).map(move |low| current & !15 | low)
    }
}

/// The operand bits of `s_set_gpr_idx_on` and `s_set_gpr_idx_mode`.
pub(crate) fn indexed_operands(inst: &Instruction) -> u8 {
    let bits = match inst.src.get(1).map(|source| source.operand) {
        Some(Operand::Constant(constant)) => constant.bits(Type::B32),
        _ => inst.immediate.into(),
    };
    bits as u8 & 15
}
