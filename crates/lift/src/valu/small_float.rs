//! `bf16` and the floats of 8, 6 and 4 bits: conversions to and from `f32`, with scales and stochastic rounding.

use smallvec::SmallVec;
use wavelift_ir::Format::{F16, F32};
use wavelift_ir::{Build, FloatOp, IntOp, Number, Predicate, Round, Value};
use wavelift_isa::{Architecture, Type};

use super::Alu;
use crate::lifter::Result;

/// Whether it is a float that the IR has no format for.
pub(super) fn is_small_float(ty: Type) -> bool {
    ty == Type::BF16 || ty.is_float() && ty.bits() <= 8
}

/// What a format does with the codes that are not ordinary numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Specials {
    /// There are none.
    None,
    /// The code after the largest number is NaN.
    Nan,
    /// The code after the largest number is infinity, and later ones are NaNs.
    Ieee,
    /// The code of -0 is NaN.
    NanForMinusZero,
}

#[derive(Clone, Copy)]
struct Layout {
    bits: u32,
    fraction_bits: u32,
    bias: i32,
    /// The code of the largest number.
    largest: u32,
    specials: Specials,
}

impl Layout {
    /// CDNA 3 has 8-bit formats of its own. Later GPUs have OCP's.
    fn of(ty: Type, architecture: Architecture) -> Self {
        let (fraction_bits, bias, largest, specials) = match (ty, architecture) {
            (Type::FP4, _) => (1, 1, 0x7, Specials::None),
            (Type::FP6, _) => (3, 1, 0x1f, Specials::None),
            (Type::BF6, _) => (2, 3, 0x1f, Specials::None),
            (Type::FP8, Architecture::Cdna3) => (3, 8, 0x7f, Specials::NanForMinusZero),
            (Type::BF8, Architecture::Cdna3) => (2, 16, 0x7f, Specials::NanForMinusZero),
            (Type::FP8, _) => (3, 7, 0x7e, Specials::Nan),
            (Type::BF8, _) => (2, 15, 0x7b, Specials::Ieee),
            (Type::BF16, _) => (7, 127, 0x7f7f, Specials::Ieee),
            _ => (10, 15, 0x7bff, Specials::Ieee),
        };
        Self { bits: ty.bits(), fraction_bits, bias, largest, specials }
    }

    fn sign_bit(self) -> u32 {
        1 << (self.bits - 1)
    }

    /// How many more fraction bits an `f32` has.
    fn dropped_bits(self) -> u32 {
        F32.fraction_bits() - self.fraction_bits
    }

    /// What to add to a normal code to give it an `f32`'s bias.
    fn rebias(self) -> u64 {
        ((F32.bias() - self.bias) as u64) << self.fraction_bits
    }

    /// The exponent of the least denormal.
    fn least_exponent(self) -> i32 {
        1 - self.bias - self.fraction_bits as i32
    }
}

impl Alu<'_, '_> {
    pub(super) fn small_float_conversion(&mut self, to: Type, from: Type) -> Result {
        let has = |word| self.stem.split('_').any(|own| own == word);
        let count = if has("pk32") || has("2xpk16") { 32 } else { 1 + u32::from(has("pk")) };
        let (is_scaled, is_stochastic, narrows) = (has("scalef32"), has("sr"), to.bits() < from.bits());
        let scale = if is_scaled { Some(self.scale_factor()?) } else { None };
        let mut random = if is_stochastic { Some(self.raw(1, Type::U32)?) } else { None };
        // Plain `f32` elements alternate between two sources.
        let sources = if from == Type::F32 && !is_stochastic { 2 } else { 1 };
        let first_bit = match from.bits() * count {
            8 if is_scaled => 8 * u32::from(self.inst.modifiers.op_sel & 3),
            16 if is_scaled => 16 * u32::from(self.inst.modifiers.op_sel & 1),
            _ => 0,
        };

        let mut results = SmallVec::<[Value; 2]>::new();
        for element in 0..count {
            let index = (element % sources) as usize;
            let bits = self.source_bits(index, first_bit + element / sources * from.bits(), from)?;
            let mut x = self.widen_to_single(bits, from);
            if from == Type::F32 && self.l.mode.flushes_inputs(F32) {
                x = self.flush(F32, x);
            }
            if from.bits() >= 16 {
                x = self.with_signs(index, F32, x)?;
            }
            if let Some(scale) = scale {
                x = self.float(if narrows { FloatOp::Div } else { FloatOp::Mul(Round::Nearest) }, F32, &[x, scale]);
            }
            results.push(self.narrow_from_single(x, to, random));
            random = random.map(|state| self.next_random(state));
        }
        match to.bits() * count {
            total @ (8 | 16) => {
                let joined = self.join(&results, to.bits());
                self.write_selected(joined, total)
            }
            _ => self.write_elements(&results, to.bits()),
        }
    }

    /// The power of two that the exponent field of the last source stands for: all zeros is 2^-127, all ones a NaN.
    fn scale_factor(&mut self) -> Result<Value> {
        let bits = self.raw(self.inst.src.len() - 1, Type::F32)?;
        let field = self.int_imm(IntOp::And, bits, F32.infinity());
        let power = self.int_imm(IntOp::UMax, field, F32.least_normal() / 2);
        let (is_nan, nan) = (self.compare_imm(Predicate::Eq, field, F32.infinity()), self.b32(f32::NAN.to_bits()));
        Ok(self.select(is_nan, nan, power))
    }

    /// The element at this bit of a source of any length. Higher bits are not cleared.
    fn source_bits(&mut self, index: usize, start: u32, ty: Type) -> Result<Value> {
        let (dword, offset, read_as) = ((start / 32) as u8, start % 32, if ty.bits() < 16 { Type::B32 } else { ty });
        let first = self.dword(index, dword, read_as)?;
        let low = self.int_imm(IntOp::LShr, first, offset.into());
        if offset + ty.bits() <= 32 {
            return Ok(low);
        }
        let second = self.dword(index, dword + 1, read_as)?;
        let high = self.int_imm(IntOp::Shl, second, (32 - offset).into());
        Ok(self.or(low, high))
    }

    /// The `f32` that equals the float in the low bits of `code`.
    pub(crate) fn widen_to_single(&mut self, code: Value, ty: Type) -> Value {
        let layout = match ty {
            Type::F32 => return code,
            Type::F16 => return self.convert(Number::Float(F16), Number::Float(F32), code),
            Type::BF16 => return self.int_imm(IntOp::Shl, code, 16),
            _ => Layout::of(ty, self.l.target.architecture()),
        };
        let size = self.field(code, 0, layout.bits - 1, false);
        let rebiased = self.int_imm(IntOp::Add, size, layout.rebias());
        let normal = self.int_imm(IntOp::Shl, rebiased, layout.dropped_bits().into());
        let (steps, step) = (self.convert(Number::S32, Number::Float(F32), size), self.power(layout.least_exponent()));
        let denormal = self.float(FloatOp::Mul(Round::Nearest), F32, &[steps, step]);
        let is_denormal = self.compare_imm(Predicate::SLt, size, 1 << layout.fraction_bits);
        let mut magnitude = self.select(is_denormal, denormal, normal);

        let (largest, nan) = (self.b32(layout.largest), self.b32(f32::NAN.to_bits()));
        let is_nan = match layout.specials {
            Specials::None => self.bool(false),
            Specials::Nan | Specials::Ieee => self.compare(Predicate::SLt, largest, size),
            Specials::NanForMinusZero => {
                let byte = self.field(code, 0, 8, false);
                self.compare_imm(Predicate::Eq, byte, layout.sign_bit().into())
            }
        };
        magnitude = self.select(is_nan, nan, magnitude);
        if layout.specials == Specials::Ieee {
            let is_infinite = self.compare_imm(Predicate::Eq, size, (layout.largest + 1).into());
            let infinity = self.real(F32, f64::INFINITY);
            magnitude = self.select(is_infinite, infinity, magnitude);
        }
        let top = self.int_imm(IntOp::Shl, code, (32 - layout.bits).into());
        let sign = self.int_imm(IntOp::And, top, F32.sign_bit());
        self.or(magnitude, sign)
    }

    fn power(&mut self, exponent: i32) -> Value {
        self.b32(F32.power_of_two(exponent) as u32)
    }

    /// Rounds an `f32` to nearest. With `random`, it adds the top bits of that below the last place, and truncates.
    pub(crate) fn narrow_from_single(&mut self, x: Value, ty: Type, random: Option<Value>) -> Value {
        let saturates = self.l.mode.fp16_overflow_clamps();
        let layout = match ty {
            Type::F32 => return x,
            Type::F16 if random.is_none() && !saturates => {
                return self.convert(Number::Float(F32), Number::Float(F16), x);
            }
            _ => Layout::of(ty, self.l.target.architecture()),
        };
        let size = self.int_imm(IntOp::And, x, F32.sign_bit() - 1);
        let code = self.round_magnitude(size, layout, random);
        // In each format that has one, the code after the largest is what an overflow gives.
        let has_room = !saturates && layout.specials != Specials::None;
        let mut code = self.int_imm(IntOp::UMin, code, (layout.largest + u32::from(has_room)).into());
        if saturates && layout.bits == 16 {
            let is_infinite = self.compare_imm(Predicate::Eq, size, F32.infinity());
            let step = self.count(is_infinite);
            code = self.add(code, step);
        }
        let nan = match layout.specials {
            Specials::None => self.b32(layout.largest),
            Specials::Nan | Specials::NanForMinusZero => self.b32(layout.largest + 1),
            Specials::Ieee => {
                let payload = self.field(x, layout.dropped_bits(), layout.fraction_bits, false);
                self.int_imm(IntOp::Or, payload, ((layout.largest + 1) | 1 << (layout.fraction_bits - 1)).into())
            }
        };
        let is_nan = self.is_nan(F32, x);
        let (code, top) = (self.select(is_nan, nan, code), self.int_imm(IntOp::LShr, x, (32 - layout.bits).into()));
        let sign = self.int_imm(IntOp::And, top, layout.sign_bit().into());
        let signed = self.or(code, sign);
        if layout.specials != Specials::NanForMinusZero {
            return signed;
        }
        let is_zero = self.compare_imm(Predicate::Eq, code, 0);
        self.select(is_zero, code, signed)
    }

    /// The code for the magnitude of an `f32`, as if the exponent had no upper limit.
    fn round_magnitude(&mut self, size: Value, layout: Layout, random: Option<Value>) -> Value {
        let dropped = layout.dropped_bits();
        let increment = match random {
            Some(random) => self.int_imm(IntOp::LShr, random, (32 - dropped).into()),
            None => {
                let is_odd = self.field(size, dropped, 1, false);
                self.int_imm(IntOp::Add, is_odd, (1 << (dropped - 1)) - 1)
            }
        };
        let truncate = |alu: &mut Self, bits| {
            let raised = alu.add(bits, increment);
            alu.int_imm(IntOp::LShr, raised, dropped.into())
        };
        let rounded = truncate(self, size);
        if layout.bias == F32.bias() {
            return rounded;
        }
        let denormal = if random.is_some() {
            let scale = self.power(dropped as i32 - layout.least_exponent());
            let scaled = self.float(FloatOp::Mul(Round::Nearest), F32, &[size, scale]);
            let fixed = self.convert(Number::Float(F32), Number::S32, scaled);
            truncate(self, fixed)
        } else {
            // The last place of this constant is the least denormal, so the sum does the rounding.
            let shifter = self.power(layout.least_exponent() + F32.fraction_bits() as i32);
            let shifted = self.float(FloatOp::Add(Round::Nearest), F32, &[size, shifter]);
            self.sub(shifted, shifter)
        };
        let normal = self.int_imm(IntOp::Sub, rounded, layout.rebias());
        let is_denormal = self.compare_imm(Predicate::SLt, size, F32.power_of_two(1 - layout.bias));
        self.select(is_denormal, denormal, normal)
    }
}
