//! The MODE register.

use wavelift_ir::{Format, Round};
use wavelift_isa::Generation;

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
}
