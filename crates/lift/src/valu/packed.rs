//! Packed math, which is one operation done twice, and the multiply-adds of mixed precision.

use wavelift_ir::{Format, Value};
use wavelift_isa::Type;

use super::{Alu, Reading};
use crate::lifter::Result;

impl Alu<'_, '_> {
    pub(super) fn packed(&mut self) -> Result {
        self.stem = self.stem.trim_start_matches("pk_");
        let elements: [Value; 2] = self.each(|alu, half| {
            if alu.stem == "mov" {
                // Each half has a source of its own.
                alu.reading = Reading::Low;
                return alu.raw(half, Type::B32);
            }
            alu.reading = [Reading::Low, Reading::High][half];
            alu.floats.clear();
            alu.element()
        })?;
        self.write_elements(&elements, self.types[0].bits())
    }

    /// An `f16` result is rounded twice: to `f32` first.
    pub(super) fn mixed(&mut self) -> Result {
        self.stem = if self.stem.starts_with("fma") { "fma" } else { "mad" };
        self.reading = Reading::Mixed;
        let sum = self.arithmetic(Format::F32)?;
        let result = match self.types[0] {
            Type::F16 => self.converted(Format::F32, Format::F16, sum),
            _ => self.finish(Format::F32, sum),
        };
        self.write(result, self.types[0])
    }
}
