//! Dot products of the elements of two dwords.

use wavelift_ir::Format::{F16, F32};
use wavelift_ir::{Build, FloatOp, IntOp, Number, Round, Value};
use wavelift_isa::{Architecture, Constant, Generation, Operand, Type};

use super::{Alu, Reading};
use crate::lifter::Result;

impl Alu<'_, '_> {
    pub(super) fn dot_product(&mut self) -> Result {
        let ty = self.types[0];
        let sum = if ty.is_float() { self.float_dot()? } else { self.integer_dot()? };
        self.write(sum, ty)
    }

    /// The bits of one element of a factor, at the bottom of a `B32`.
    fn factor(&mut self, index: usize, element: u32, ty: Type) -> Result<Value> {
        if self.stem != "dot2" || self.types[0].bits() == 16 {
            let dword = self.whole(index, if ty.bits() == 16 { ty } else { Type::B32 })?;
            return Ok(self.int_imm(IntOp::LShr, dword, (element * ty.bits()).into()));
        }
        self.reading = [Reading::Low, Reading::High][element as usize];
        let is_inline =
            matches!(self.source(index)?.operand, Operand::Constant(Constant::Integer(_) | Constant::Float(_)));
        let repeats_constants = self.l.target.generation() >= Generation::Gfx11
            && (ty == Type::BF16 || self.inst.mnemonic().contains("dot2acc"));
        if is_inline && repeats_constants { self.whole(index, ty) } else { self.raw(index, ty) }
    }

    fn integer_dot(&mut self) -> Result<Value> {
        let (result, ty, saturates) = (self.types[0], self.types[1], self.inst.modifiers.clamp);
        let widen = |alu: &mut Self, x| if saturates { alu.extend(x, result.is_signed()) } else { x };
        let addend = self.whole(2, result)?;
        let mut sum = widen(self, addend);
        for element in 0..32 / ty.bits() {
            let [a, b] = self.each(|alu, index| {
                let signed = ty.is_signed() || matches!(ty, Type::IU4 | Type::IU8) && alu.source(index)?.neg;
                let bits = alu.factor(index, element, ty)?;
                let x = alu.field(bits, 0, ty.bits(), signed);
                Ok(widen(alu, x))
            })?;
            let product = self.mul(a, b);
            sum = self.add(sum, product);
        }
        Ok(if saturates { self.saturate(sum, result) } else { sum })
    }

    /// Each product is exact, and is added to the total in `f32`, rounding to nearest.
    fn float_dot(&mut self) -> Result<Value> {
        use Architecture::*;
        let result = self.types[0];
        let factors = [self.types[1], self.types[self.types.len() - 1]];
        let always_flushes = result == Type::BF16 || matches!(self.l.target.architecture(), Cdna2 | Cdna3 | Cdna4);
        let flush = |alu: &mut Self, format, x| if always_flushes { alu.flush(format, x) } else { x };
        let widen = |alu: &mut Self, index, ty, bits| {
            let x = match ty {
                Type::F16 => {
                    let half = flush(alu, F16, bits);
                    alu.convert(Number::Float(F16), Number::Float(F32), half)
                }
                _ => alu.widen_to_single(bits, ty),
            };
            let x = flush(alu, F32, x);
            alu.with_signs(index, F32, x)
        };

        let mut addend = self.whole(2, result)?;
        if self.stem == "dot4" && self.source(2)?.neg_hi {
            addend = self.float(FloatOp::Abs, F32, &[addend]);
        }
        let mut sum = widen(self, 2, result, addend)?;
        for element in 0..32 / factors[0].bits() {
            let [a, b] = self.each(|alu, index| {
                let bits = alu.factor(index, element, factors[index])?;
                widen(alu, index, factors[index], bits)
            })?;
            sum = self.float(FloatOp::Fma(Round::Nearest), F32, &[a, b, sum]);
        }
        let sum = flush(self, F32, sum);
        Ok(match result {
            Type::F32 if self.l.target.generation() < Generation::Gfx11 => self.modify(F32, sum),
            _ => self.narrow_from_single(sum, result, None),
        })
    }
}
