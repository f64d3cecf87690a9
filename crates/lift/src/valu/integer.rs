//! Integer arithmetic. Narrow operands are extended to 32 bits, and results are cut when they are written.

use wavelift_ir::{Build, IntOp, Op, Predicate, Value};
use wavelift_isa::Type;

use super::{Alu, min_max_steps};
use crate::lifter::Result;

fn min_or_max(lesser: bool, ty: Type) -> IntOp {
    [[IntOp::UMax, IntOp::UMin], [IntOp::SMax, IntOp::SMin]][usize::from(ty.is_signed())][usize::from(lesser)]
}

impl Alu<'_, '_> {
    /// `ty` is the type of the sources.
    pub(super) fn integer_element(&mut self, ty: Type) -> Result<Value> {
        if let Some(steps) = min_max_steps(self.stem) {
            let first = self.integer(0, ty)?;
            return steps.iter().zip(1..).try_fold(first, |best, (&lesser, index)| {
                let x = self.integer(index, ty)?;
                Ok(self.int(min_or_max(lesser, ty), best, x))
            });
        }
        Ok(match self.stem {
            "add" | "sub" | "subrev" => {
                let [a, b] = self.ordered_sources(ty)?;
                self.sum(self.stem == "add", ty, a, b)
            }
            "add_co" | "sub_co" | "subrev_co" | "add_co_ci" | "sub_co_ci" | "subrev_co_ci" => self.carrying_sum()?,
            "mad" if self.types[0].bits() == 64 => self.wide_multiply_add(ty)?,
            "mul" | "mad" => self.multiply_add(ty)?,
            "mul_lo" => {
                let [a, b] = self.each(|alu, index| alu.raw(index, ty))?;
                self.mul(a, b)
            }
            "mul_hi" => {
                let [a, b] = self.integers(ty)?;
                self.int(if ty.is_signed() { IntOp::MulHiS } else { IntOp::MulHiU }, a, b)
            }
            "med3" => {
                let ([a, b, c], min, max) = (self.integers(ty)?, min_or_max(true, ty), min_or_max(false, ty));
                // The bounds are usually constants, and then fold.
                let (low, high) = (self.int(min, b, c), self.int(max, b, c));
                let raised = self.int(max, a, low);
                self.int(min, raised, high)
            }
            "sad" | "sad_hi" | "msad" => {
                let [a, b, addend] = self.integers(Type::U32)?;
                let total = self.absolute_differences(a, b, ty.bits());
                let total = self.int_imm(IntOp::Shl, total, if self.stem == "sad_hi" { 16 } else { 0 });
                self.sum(true, Type::U32, total, addend)
            }
            "lerp" => self.byte_averages()?,
            _ => self.bit_element(ty)?,
        })
    }

    /// The first two sources, swapped in the `rev` forms.
    fn ordered_sources(&mut self, ty: Type) -> Result<[Value; 2]> {
        // Unless it saturates, a sum does not depend on the bits above its width.
        let [a, b] = if self.inst.modifiers.clamp { self.integers(ty)? } else { self.each(|alu, i| alu.raw(i, ty))? };
        Ok(if self.stem.contains("rev") { [b, a] } else { [a, b] })
    }

    /// A sum or a difference, which saturates if the instruction clamps.
    fn sum(&mut self, adds: bool, ty: Type, a: Value, b: Value) -> Value {
        let op = if adds { IntOp::Add } else { IntOp::Sub };
        match ty {
            _ if !self.inst.modifiers.clamp => self.int(op, a, b),
            Type::U32 => {
                let room = if adds { self.not(a) } else { a };
                let b = self.int(IntOp::UMin, b, room);
                self.int(op, a, b)
            }
            Type::I32 => {
                let wrapped = self.int(op, a, b);
                let fell = if adds { [wrapped, a] } else { [a, wrapped] };
                let (moved, should) =
                    (self.emit(Op::Compare(Predicate::SLt), &fell), self.compare_imm(Predicate::SLt, b, 0));
                let (overflowed, sign) = (self.xor(moved, should), self.int_imm(IntOp::AShr, a, 31));
                let limit = self.int_imm(IntOp::Xor, sign, i32::MAX as u64);
                self.select(overflowed, limit, wrapped)
            }
            _ => {
                let exact = self.int(op, a, b);
                self.saturate(exact, ty)
            }
        }
    }

    pub(super) fn clamp_signed(&mut self, x: Value, low: i64, high: i64) -> Value {
        let raised = self.int_imm(IntOp::SMax, x, low as u64);
        self.int_imm(IntOp::SMin, raised, high as u64)
    }

    /// The nearest value of a narrower type to the signed `x`, as a `B32`.
    pub(crate) fn saturate(&mut self, x: Value, ty: Type) -> Value {
        let span = 1i64 << ty.bits();
        let low = if ty.is_signed() { -span / 2 } else { 0 };
        let clamped = self.clamp_signed(x, low, low + span - 1);
        if self.l.function[x].ty.bits() == 64 { self.low(clamped) } else { clamped }
    }

    pub(super) fn extend(&mut self, x: Value, signed: bool) -> Value {
        if signed { self.sign_extend(x) } else { self.zero_extend(x) }
    }

    fn carrying_sum(&mut self) -> Result<Value> {
        let ([a, b], adds) = (self.ordered_sources(Type::U32)?, self.stem.starts_with("add"));
        let carry = if self.stem.ends_with("_ci") { self.flag(2)? } else { self.bool(false) };
        let (result, carry) = if adds { self.add_with_carry(a, b, carry) } else { self.sub_with_borrow(a, b, carry) };
        self.write_flag(|_| carry);
        if !self.inst.modifiers.clamp {
            return Ok(result);
        }
        let limit = self.b32(if adds { u32::MAX } else { 0 });
        Ok(self.select(carry, limit, result))
    }

    /// A product of 16- or 24-bit factors, with an addend of the result's type in `mad`.
    fn multiply_add(&mut self, factor: Type) -> Result<Value> {
        let (result, saturates) = (self.types[0], self.inst.modifiers.clamp);
        let [a, b] = self.integers(factor)?;
        let addend = if self.stem == "mad" { self.integer(2, result)? } else { self.b32(0) };
        let [a, b, addend] = [a, b, addend].map(|x| if saturates { self.extend(x, factor.is_signed()) } else { x });
        let product = self.mul(a, b);
        let sum = self.add(product, addend);
        Ok(if saturates { self.saturate(sum, result) } else { sum })
    }

    /// The flag is bit 64 of the exact result.
    fn wide_multiply_add(&mut self, factor: Type) -> Result<Value> {
        let signed = factor.is_signed();
        let [a, b] = self.integers(factor)?.map(|x| self.extend(x, signed));
        let (product, addend) = (self.mul(a, b), self.integer(2, self.types[0])?);
        let sum = self.add(product, addend);
        let overflowed = |alu: &mut Self| {
            let fell = alu.compare(if signed { Predicate::SLt } else { Predicate::ULt }, sum, addend);
            let should = if signed { alu.compare_imm(Predicate::SLt, product, 0) } else { alu.bool(false) };
            alu.xor(fell, should)
        };
        self.write_flag(|alu| {
            let sign = if signed { alu.compare_imm(Predicate::SLt, sum, 0) } else { alu.bool(false) };
            let overflowed = overflowed(alu);
            alu.xor(overflowed, sign)
        });
        if !self.inst.modifiers.clamp {
            return Ok(sum);
        }
        let (overflowed, sign) = (overflowed(self), self.int_imm(IntOp::AShr, product, 63));
        let limit = if signed { self.int_imm(IntOp::Xor, sign, i64::MAX as u64) } else { self.b64(u64::MAX) };
        Ok(self.select(overflowed, limit, sum))
    }

    /// The sum of the distances between unsigned elements. The masked forms skip the zeros of `reference`.
    fn absolute_differences(&mut self, x: Value, reference: Value, bits: u32) -> Value {
        let zero = self.b32(0);
        (0..32).step_by(bits as usize).fold(zero, |total, start| {
            let [a, b] = [x, reference].map(|word| self.field(word, start, bits, false));
            let (high, low) = (self.int(IntOp::UMax, a, b), self.int(IntOp::UMin, a, b));
            let mut distance = self.sub(high, low);
            if self.stem.starts_with('m') {
                let is_skipped = self.compare_imm(Predicate::Eq, b, 0);
                distance = self.select(is_skipped, zero, distance);
            }
            self.add(total, distance)
        })
    }

    /// Four sums of differences, with the reference laid over eight bytes at each of the first four offsets.
    pub(super) fn sliding_differences(&mut self) -> Result {
        let (bytes, reference, ty) = (self.integer(0, Type::U64)?, self.integer(1, Type::U32)?, self.types[0]);
        let sums: [Value; 4] = self.each(|alu, offset| {
            let (shifted, start) = (alu.int_imm(IntOp::LShr, bytes, 8 * offset as u64), offset as u32 * ty.bits());
            let (window, addends) = (alu.low(shifted), alu.dword(2, (start / 32) as u8, Type::U32)?);
            let (total, addend) =
                (alu.absolute_differences(window, reference, 8), alu.field(addends, start % 32, ty.bits(), false));
            Ok(alu.sum(true, ty, total, addend))
        })?;
        self.write_elements(&sums, ty.bits())
    }

    /// The low bit of each byte of the third source says whether that average rounds up.
    fn byte_averages(&mut self) -> Result<Value> {
        let [a, b, rounding] = self.integers(Type::U32)?;
        let (common, differing) = (self.and(a, b), self.xor(a, b));
        let (halved, odd) = (self.int_imm(IntOp::LShr, differing, 1), self.and(differing, rounding));
        let (halved, odd) = (self.int_imm(IntOp::And, halved, 0x7f7f_7f7f), self.int_imm(IntOp::And, odd, 0x0101_0101));
        let floor = self.add(common, halved);
        Ok(self.add(floor, odd))
    }

    /// Two integers, each saturated to a byte.
    pub(super) fn saturating_pack(&mut self) -> Result {
        let elements = if self.stem == "sat_pk" {
            let halves = self.integer(0, Type::U32)?;
            [0, 16].map(|start| self.field(halves, start, 16, true))
        } else {
            let [a, b, amount] = self.integers(Type::I32)?;
            [a, b].map(|x| self.ashr(x, amount))
        };
        let bytes = elements.map(|x| self.saturate(x, self.types[0]));
        let joined = self.join(&bytes, 8);
        if self.stem == "sat_pk" { self.write(joined, Type::B16) } else { self.write_selected(joined, 16) }
    }
}
