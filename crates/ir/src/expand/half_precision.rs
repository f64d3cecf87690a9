//! `F16` by way of `F32`.
//!
//! `F32` has more than twice the precision, so rounding twice is harmless for a sum, product, quotient or root. It is
//! not for an FMA or an `F64`: those are first rounded to odd.

use super::Expander;
use crate::Format::{F16, F32, F64};
use crate::{Build, FloatOp, Format, IntOp, Number, Op, Relation, Round, Value};

const SINGLE: Number = Number::Float(F32);

impl Expander<'_> {
    pub(super) fn widen_half(&mut self, x: Value) -> Value {
        self.convert(Number::Float(F16), SINGLE, x)
    }

    /// For work on the bits of `x`: drops those that an `F16` ignores.
    pub(super) fn without_high_half(&mut self, format: Format, x: Value) -> Value {
        if format == F16 { self.int_imm(IntOp::And, x, 0xffff) } else { x }
    }

    pub(super) fn half_operation(&mut self, op: FloatOp, args: &[Value]) -> Value {
        use FloatOp::*;
        let floats = match op {
            Abs => return self.int_imm(IntOp::And, args[0], F16.sign_bit() - 1),
            Neg => {
                let x = self.without_high_half(F16, args[0]);
                return self.int_imm(IntOp::Xor, x, F16.sign_bit());
            }
            Ldexp => 1,
            _ => args.len().min(3),
        };
        let mut wide = crate::Args::from(args);
        wide[..floats].iter_mut().for_each(|arg| *arg = self.widen_half(*arg));
        let result = match op {
            FrexpExp | DivScaleFlag => return self.float(op, F32, &wide),
            Fma(Round::Nearest) => {
                let product = self.fmul(F32, wide[0], wide[1]);
                self.sum_to_odd(product, wide[2])
            }
            _ => self.float(op, F32, &wide),
        };
        let round = if let Add(round) | Sub(round) | Mul(round) | Fma(round) = op { round } else { Round::Nearest };
        self.emit(Op::Convert { from: SINGLE, to: Number::Float(F16), round }, &[result])
    }

    pub(super) fn convert_through_single(&mut self, from: Number, to: Number, round: Round, x: Value) -> Value {
        let mut single = self.convert(from, SINGLE, x);
        if from == Number::Float(F64) {
            let back = self.convert(SINGLE, from, single);
            let [exact, rounded] = [x, back].map(|value| self.fabs(F64, value));
            single = self.round_to_odd(F64, single, exact, rounded);
        }
        self.emit(Op::Convert { from: SINGLE, to, round }, &[single])
    }

    fn sum_to_odd(&mut self, a: Value, b: Value) -> Value {
        // Knuth's two-sum finds the exact error.
        let sum = self.fadd(F32, a, b);
        let b_share = self.fsub(F32, sum, a);
        let a_share = self.fsub(F32, sum, b_share);
        let (a_error, b_error) = (self.fsub(F32, a, a_share), self.fsub(F32, b, b_share));
        let (error, sign) = (self.fadd(F32, a_error, b_error), self.int_imm(IntOp::And, sum, F32.sign_bit()));
        let (outward_error, zero) = (self.xor(error, sign), self.b32(0));
        self.round_to_odd(F32, sum, outward_error, zero)
    }

    /// Turns an `F32` that was rounded to nearest into one rounded to odd. `exact` compares with `rounded` as the
    /// magnitudes before and after that rounding do.
    fn round_to_odd(&mut self, format: Format, nearest: Value, exact: Value, rounded: Value) -> Value {
        let grew = self.float_compare(Relation::LESS, format, exact, rounded);
        let is_inexact = self.float_compare(Relation(Relation::LESS.0 | Relation::GREATER.0), format, exact, rounded);
        let (excess, sticky) = (self.count(grew), self.count(is_inexact));
        let truncated = self.sub(nearest, excess);
        self.or(truncated, sticky)
    }
}
