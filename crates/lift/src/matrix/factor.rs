//! Prepares A and B for the IR's matrix operation: signs, denormals, formats that it lacks, and sparsity.

use wavelift_ir::{Build, Element, FloatOp, Format, IntOp, Predicate, Value};
use wavelift_isa::{Architecture, Instruction, Type};

use super::{read_all, unpack};
use crate::lifter::{Lifter, Result};
use crate::valu::Alu;

/// The elements of A or B that each lane holds.
pub(super) struct Factor {
    pub values: Vec<Value>,
    pub element: Element,
    /// The distance in bits from one item to the next.
    pub stride: usize,
}

/// Whether this architecture flushes denormals on the way into and out of a product of 16-bit floats.
pub(super) fn flushes_narrow_floats(l: &Lifter, ty: Type) -> bool {
    l.target.architecture() == Architecture::Cdna2 && matches!(ty, Type::F16 | Type::BF16)
}

/// Flushes both halves at once. Adding the exponent mask to an exponent reaches the sign bit unless that is zero.
fn flush_pair(l: &mut Lifter, pair: Value, ty: Type) -> Value {
    let exponent_mask = if ty == Type::F16 { 0x7c00_7c00 } else { 0x7f80_7f80 };
    let exponents = l.int_imm(IntOp::And, pair, exponent_mask);
    let carried = l.int_imm(IntOp::Add, exponents, exponent_mask);
    let normal = l.int_imm(IntOp::And, carried, 0x8000_8000);
    let ones = l.int_imm(IntOp::LShr, normal, 15);
    let magnitudes = l.sub(normal, ones);
    let kept = l.int_imm(IntOp::Or, magnitudes, 0x8000_8000);
    l.and(pair, kept)
}

impl Factor {
    /// Reads the first `items` elements in each lane of A (side 0) or B (side 1).
    pub fn read(l: &mut Lifter, inst: &Instruction, side: usize, ty: Type, items: usize) -> Result<Self> {
        let (source, bits) = (&inst.src[side], ty.bits() as usize);
        let mut values = read_all(l, source.operand, ty, (items * bits).div_ceil(32))?;
        for (index, value) in values.iter_mut().enumerate() {
            let (neg, neg_hi) = (u64::from(source.neg), u64::from(source.neg_hi));
            *value = match ty {
                Type::F64 if index % 2 == 1 => l.int_imm(IntOp::Xor, *value, neg << 31),
                Type::F32 if l.mode.flushes_inputs(Format::F32) => l.float(FloatOp::Flush, Format::F32, &[*value]),
                Type::XF32 => l.int_imm(IntOp::And, *value, 0xffff_e000),
                _ if flushes_narrow_floats(l, ty) => flush_pair(l, *value, ty),
                Type::F16 | Type::BF16 => l.int_imm(IntOp::Xor, *value, neg << 15 | neg_hi << 31),
                _ => *value,
            };
        }
        let element = match ty {
            Type::F64 => Element::F64,
            Type::F16 => Element::F16,
            Type::BF16 => Element::Bf16,
            Type::IU8 | Type::IU4 if !source.neg => Element::U8,
            Type::I8 | Type::IU8 | Type::IU4 => Element::S8,
            _ => Element::F32,
        };
        if ty.bits() >= 16 || matches!(ty, Type::I8 | Type::IU8) {
            return Ok(Self { values, element, stride: bits });
        }
        let widened = (0..items).map(|item| {
            let field = unpack(l, &values, item, bits);
            match element {
                Element::F32 => Alu::new(l, inst).widen_to_single(field, ty),
                Element::U8 => field,
                _ => {
                    let biased = l.int_imm(IntOp::Xor, field, 8);
                    l.int_imm(IntOp::Sub, biased, 8)
                }
            }
        });
        Ok(Self { values: widened.collect(), element, stride: 32 })
    }

    /// Spreads each pair of `items` elements over four places, by the two-bit positions in `indices`.
    pub fn expand(self, l: &mut Lifter, items: usize, indices: Value) -> Self {
        let mut values = Vec::with_capacity(2 * items);
        for pair in (0..items).step_by(2) {
            let kept = [pair, pair + 1]
                .map(|item| (unpack(l, &self.values, item, self.stride), unpack(l, &[indices], item, 2)));
            for position in 0..4 {
                let zero = l.b32(0);
                values.push(kept.iter().rfold(zero, |other, &(value, index)| {
                    let here = l.compare_imm(Predicate::Eq, index, position);
                    l.select(here, value, other)
                }));
            }
        }
        Self { values, element: self.element, stride: 32 }
    }
}
