//! Where each floating-point format keeps its fields.

use crate::Format;

impl Format {
    /// The number of stored significand bits.
    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    /// The bits of the least positive normal number.
    pub fn least_normal(self) -> u64 {
        1 << self.fraction_bits()
    }

    /// The bits of +infinity, which are also the mask of the exponent field.
    pub fn infinity(self) -> u64 {
        self.sign_bit() - self.least_normal()
    }

    /// The bit that makes a NaN quiet.
    pub fn quiet_bit(self) -> u64 {
        self.least_normal() >> 1
    }

    /// The exponent field of 1.0.
    pub fn bias(self) -> i32 {
        (self.infinity() >> (self.fraction_bits() + 1)) as i32
    }

    /// The bits of 2 to this power, which must be a normal number.
    pub fn power_of_two(self, exponent: i32) -> u64 {
        ((exponent + self.bias()) as u64) << self.fraction_bits()
    }
}
