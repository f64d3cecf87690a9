//! Floating-point arithmetic, and what the mode and the output modifiers do to its results.

use wavelift_ir::{Build, FloatOp, Format, IntOp, Number, Op, Predicate, Relation, Round, Value, eval};
use wavelift_isa::{Generation, OutputScale, Type};

use super::{Alu, min_max_steps};
use crate::lifter::{Result, Unsupported};

const INFINITIES: u32 = 0x204;
const ZEROS: u32 = 0x060;

fn unary(stem: &str) -> Option<FloatOp> {
    Some(match stem {
        "floor" => FloatOp::Floor,
        "ceil" => FloatOp::Ceil,
        "trunc" => FloatOp::Trunc,
        "rndne" => FloatOp::RoundEven,
        "frexp_mant" => FloatOp::FrexpMant,
        "rcp" | "rcp_iflag" => FloatOp::Rcp,
        "rsq" => FloatOp::Rsq,
        "sqrt" => FloatOp::SqrtApprox,
        "exp" | "exp_legacy" => FloatOp::Exp2,
        "log" | "log_legacy" => FloatOp::Log2,
        "sin" => FloatOp::Sin,
        "cos" => FloatOp::Cos,
        _ => return None,
    })
}

impl Alu<'_, '_> {
    pub(super) fn float_element(&mut self, format: Format) -> Result<Value> {
        match self.stem {
            "frexp_exp" => {
                let x = self.number(0, format)?;
                Ok(self.float(FloatOp::FrexpExp, format, &[x]))
            }
            "pack" => {
                let halves = self.numbers::<2>(format)?;
                Ok(self.join(&halves, 16))
            }
            // The steps of a division keep denormals, and only its end flushes: so the whole is still one `Div`.
            "div_scale" => {
                let args = self.numbers::<3>(format)?;
                self.write_flag(|alu| alu.float(FloatOp::DivScaleFlag, format, &args));
                let scaled = self.float(FloatOp::DivScale, format, &args);
                Ok(self.modify(format, scaled))
            }
            "div_fmas" => {
                let ([a, b, c], flag) = (self.each(|alu, index| alu.unflushed(index, format))?, self.flag(3)?);
                let quotient = self.float(FloatOp::DivFmas, format, &[a, b, c, flag]);
                Ok(self.modify(format, quotient))
            }
            _ => {
                let result = self.arithmetic(format)?;
                Ok(self.finish(format, result))
            }
        }
    }

    /// The result before flushing and output modifiers.
    pub(super) fn arithmetic(&mut self, format: Format) -> Result<Value> {
        let round = self.l.mode.round(format);
        if let Some(op) = unary(self.stem) {
            let x = self.number(0, format)?;
            return Ok(self.float(op, format, &[x]));
        }
        if let Some(steps) = min_max_steps(self.stem.trim_end_matches("_num")) {
            let first = self.number(0, format)?;
            return steps.iter().zip(1..).try_fold(first, |best, (&lesser, index)| {
                let x = self.number(index, format)?;
                Ok(self.extreme(lesser, format, best, x))
            });
        }
        Ok(match self.stem {
            "add" | "sub" | "subrev" | "mul" => {
                let [a, b] = self.numbers(format)?;
                match self.stem {
                    "add" => self.float(FloatOp::Add(round), format, &[a, b]),
                    "sub" => self.float(FloatOp::Sub(round), format, &[a, b]),
                    "subrev" => self.float(FloatOp::Sub(round), format, &[b, a]),
                    _ => self.float(FloatOp::Mul(round), format, &[a, b]),
                }
            }
            "fma" => {
                let args = self.numbers::<3>(format)?;
                self.float(FloatOp::Fma(round), format, &args)
            }
            "mul_dx9_zero" => {
                let [a, b] = self.numbers(format)?;
                self.product_where_zero_wins(a, b)
            }
            "mad" | "mad_dx9_zero" | "fma_dx9_zero" => self.flushing_multiply_add(format)?,
            "med3" | "med3_num" => self.float_median(format)?,
            "fract" => self.fraction(format)?,
            "ldexp" => self.ldexp(format)?,
            "div_fixup" => {
                let [denominator, numerator] = self.each(|alu, index| alu.number(index + 1, format))?;
                let quotient = self.unflushed(0, format)?;
                self.float(FloatOp::DivFixup, format, &[quotient, denominator, numerator])
            }
            "cubeid" | "cubesc" | "cubetc" | "cubema" => self.cube()?,
            "mullit" => self.lighting_product()?,
            "trig_preop" => self.two_over_pi_segment()?,
            _ => return Err(Unsupported::default()),
        })
    }

    pub(super) fn compare_real(&mut self, relation: Relation, format: Format, x: Value, bound: f64) -> Value {
        let bound = self.real(format, bound);
        self.float_compare(relation, format, x, bound)
    }

    pub(super) fn is_nan(&mut self, format: Format, x: Value) -> Value {
        self.float_compare(Relation::UNORDERED, format, x, x)
    }

    fn either_is_zero(&mut self, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|x| self.compare_real(Relation::EQUAL, Format::F32, x, 0.0));
        self.or(a, b)
    }

    /// DirectX 9's product: zero times anything, even a NaN, is +0.
    pub(super) fn product_where_zero_wins(&mut self, a: Value, b: Value) -> Value {
        let product = self.float(FloatOp::Mul(self.l.mode.round(Format::F32)), Format::F32, &[a, b]);
        let (has_zero, zero) = (self.either_is_zero(a, b), self.b32(0));
        self.select(has_zero, zero, product)
    }

    /// The old multiply-adds, which know no denormals in any mode. `mad` rounds its product.
    fn flushing_multiply_add(&mut self, format: Format) -> Result<Value> {
        let round = self.l.mode.round(format);
        let [a, b, c] = self.numbers(format)?.map(|x| self.flush(format, x));
        let sum = if self.stem == "fma_dx9_zero" {
            let (sum, has_zero) = (self.float(FloatOp::Fma(round), format, &[a, b, c]), self.either_is_zero(a, b));
            self.select(has_zero, c, sum)
        } else {
            let product = match self.stem {
                "mad" => self.float(FloatOp::Mul(round), format, &[a, b]),
                _ => self.product_where_zero_wins(a, b),
            };
            let product = self.flush(format, product);
            self.float(FloatOp::Add(round), format, &[product, c])
        };
        Ok(self.flush(format, sum))
    }

    /// The lesser or greater of two floats, with NaNs treated as this instruction and the mode say.
    fn extreme(&mut self, lesser: bool, format: Format, a: Value, b: Value) -> Value {
        let propagates_nans = self.stem.contains("imum");
        let heeds_signalling = self.l.mode.ieee() && !propagates_nans && !self.stem.ends_with("_num");
        let ops = if heeds_signalling { [FloatOp::MaxIeee, FloatOp::MinIeee] } else { [FloatOp::Max, FloatOp::Min] };
        let result = self.float(ops[usize::from(lesser)], format, &[a, b]);
        if !propagates_nans {
            return result;
        }
        let has_nan = self.float_compare(Relation::UNORDERED, format, a, b);
        let nan = self.float(FloatOp::Add(Round::Nearest), format, &[a, b]);
        self.select(has_nan, nan, result)
    }

    /// With a NaN among the three, it is their minimum.
    fn float_median(&mut self, format: Format) -> Result<Value> {
        let [a, b, c] = self.numbers(format)?;
        let [low, high] = [b, c].map(|bound| self.l.as_constant(bound).map(|bits| eval::widen(format, bits)));
        if low.is_some() && low < high {
            let raised = self.extreme(false, format, a, b);
            return Ok(self.extreme(true, format, raised, c));
        }
        let (low, high) = (self.extreme(true, format, a, b), self.float(FloatOp::Max, format, &[a, b]));
        let capped = self.float(FloatOp::Min, format, &[high, c]);
        let (median, least) = (self.float(FloatOp::Max, format, &[low, capped]), self.extreme(true, format, low, c));
        let (first, last) = (self.float_compare(Relation::UNORDERED, format, a, b), self.is_nan(format, c));
        let has_nan = self.or(first, last);
        Ok(self.select(has_nan, least, median))
    }

    fn fraction(&mut self, format: Format) -> Result<Value> {
        let x = self.number(0, format)?;
        let whole = self.float(FloatOp::Floor, format, &[x]);
        let rest = self.float(FloatOp::Sub(self.l.mode.round(format)), format, &[x, whole]);
        let below_one = self.constant_like(x, format.power_of_two(0) - 1);
        let rounded_up = self.float_compare(Relation::LESS, format, below_one, rest);
        Ok(self.select(rounded_up, below_one, rest))
    }

    fn ldexp(&mut self, format: Format) -> Result<Value> {
        let (mut x, round) = (self.number(0, format)?, self.l.mode.round(format));
        let mut n = if format == Format::F16 {
            // An inline constant is encoded as for an `f16`.
            let bits = self.raw(1, Type::F16)?;
            self.field(bits, 0, 16, true)
        } else {
            self.integer(1, Type::I32)?
        };
        if round == Round::Nearest {
            return Ok(self.float(FloatOp::Ldexp, format, &[x, n]));
        }
        // Rounding several times in one direction is the same as rounding once.
        for _ in 0..3 {
            let (step, one) =
                (self.clamp_signed(n, (1 - format.bias()).into(), format.bias().into()), self.real(format, 1.0));
            let factor = self.float(FloatOp::Ldexp, format, &[one, step]);
            (x, n) = (self.float(FloatOp::Mul(round), format, &[x, factor]), self.sub(n, step));
        }
        Ok(x)
    }

    /// `x` with a denormal made zero. Emits nothing where `x` plainly is no denormal.
    pub(super) fn flush(&mut self, format: Format, x: Value) -> Value {
        use FloatOp::*;
        match self.l.function[x].op {
            Op::Const(bits) if bits & format.infinity() == 0 => self.constant_like(x, bits & format.sign_bit()),
            Op::Const(_) => x,
            Op::Float(Flush | Floor | Ceil | Trunc | RoundEven | FrexpMant, of) if of == format => x,
            Op::Convert { from: Number::S32 | Number::U32 | Number::Float(Format::F16), to, .. }
                if to == Number::Float(format) =>
            {
                x
            }
            _ => self.float(Flush, format, &[x]),
        }
    }

    /// Applies the mode and the output modifiers to a result.
    pub(super) fn finish(&mut self, format: Format, mut x: Value) -> Value {
        if self.l.mode.flushes_results(format) {
            x = self.flush(format, x);
        }
        if format == Format::F16 && self.l.mode.fp16_overflow_clamps() {
            x = self.limit_overflow(x);
        }
        self.modify(format, x)
    }

    /// An infinite `f16` becomes the largest finite one, unless a source made it a true infinity.
    fn limit_overflow(&mut self, x: Value) -> Value {
        let has_pole = matches!(self.stem, "rcp" | "rsq" | "log" | "div_fixup");
        let exempt = self.b32(if has_pole { INFINITIES | ZEROS } else { INFINITIES });
        let size = self.float(FloatOp::Abs, Format::F16, &[x]);
        let mut overflowed = self.compare_imm(Predicate::Eq, size, Format::F16.infinity());
        for (format, source) in self.floats.clone() {
            let explains = self.float(FloatOp::Class, format, &[source, exempt]);
            let does_not = self.not(explains);
            overflowed = self.and(overflowed, does_not);
        }
        let largest = self.int_imm(IntOp::Sub, x, 1);
        self.select(overflowed, largest, x)
    }

    /// Applies `omod` and `clamp`.
    pub(super) fn modify(&mut self, format: Format, mut x: Value) -> Value {
        let (mode, modifiers) = (self.l.mode, self.inst.modifiers);
        let can_scale = self.l.target.generation() >= Generation::Gfx12 || mode.flushes_results(format) && !mode.ieee();
        let factor = match modifiers.omod {
            OutputScale::None => None,
            OutputScale::Mul2 => Some(2.0),
            OutputScale::Mul4 => Some(4.0),
            OutputScale::Div2 => Some(0.5),
        };
        if let Some(factor) = factor.filter(|_| can_scale) {
            let (factor, zero) = (self.real(format, factor), self.real(format, 0.0));
            let scaled = self.float(FloatOp::Mul(mode.round(format)), format, &[x, factor]);
            let flushed = self.flush(format, scaled);
            // The sum turns -0 into +0.
            x = self.float(FloatOp::Add(Round::Nearest), format, &[flushed, zero]);
        }
        if !modifiers.clamp {
            return x;
        }
        let clamped = self.clamp_real(format, x, 0.0);
        if mode.dx10_clamp() {
            return clamped;
        }
        let is_nan = self.is_nan(format, x);
        self.select(is_nan, x, clamped)
    }

    /// Clamps to [`low`, 1]. A NaN gives `low`.
    pub(super) fn clamp_real(&mut self, format: Format, x: Value, low: f64) -> Value {
        let (low, one) = (self.real(format, low), self.real(format, 1.0));
        let raised = self.float(FloatOp::Max, format, &[x, low]);
        self.float(FloatOp::Min, format, &[raised, one])
    }
}
