//! The three helpers of the compiler's division sequence.
//!
//! The sequence scales both operands, refines a reciprocal and a quotient with FMAs, and undoes the scaling. With these
//! definitions it equals [`FloatOp::Div`] for all operands, which is what lets a pass fold it.

use super::Expander;
use crate::{Build, FloatOp, Format, IntOp, Predicate, Relation, Value};

/// The power of two by which operands are scaled.
fn scale(format: Format) -> f64 {
    2f64.powi(if format == Format::F64 { 128 } else { 64 })
}

impl Expander<'_> {
    /// Whether the quotient is near overflow, and whether it is below the normal range.
    fn extreme_quotient(&mut self, format: Format, denominator: Value, numerator: Value) -> (Value, Value) {
        let (top, bottom) = (self.exponent_field(format, numerator), self.exponent_field(format, denominator));
        let (gap, limit) = (self.sub(top, bottom), self.b32(if format == Format::F64 { 768 } else { 96 }));
        let is_huge = self.compare(Predicate::SLe, limit, gap);
        let quotient = self.float(FloatOp::Div, format, &[numerator, denominator]);
        let exponent = self.int_imm(IntOp::And, quotient, format.infinity());
        (is_huge, self.compare_imm(Predicate::Eq, exponent, 0))
    }

    pub(super) fn div_scale_flag(&mut self, format: Format, denominator: Value, numerator: Value) -> Value {
        let (is_huge, is_tiny) = self.extreme_quotient(format, denominator, numerator);
        let (is_extreme, has_zero) = (self.or(is_huge, is_tiny), self.either_is_zero(format, denominator, numerator));
        let has_no_zero = self.not(has_zero);
        self.and(is_extreme, has_no_zero)
    }

    fn either_is_zero(&mut self, format: Format, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|x| self.compare_real(Relation::EQUAL, format, x, 0.0));
        self.or(a, b)
    }

    pub(super) fn div_scale(&mut self, format: Format, x: Value, denominator: Value, numerator: Value) -> Value {
        let (up, down) = (scale(format), scale(format).recip());
        let (is_huge, is_tiny) = self.extreme_quotient(format, denominator, numerator);
        let (top, bottom) = (self.exponent_field(format, numerator), self.exponent_field(format, denominator));
        let is_denominator = self.compare(Predicate::Eq, x, denominator);

        // From the weakest reason to scale to the strongest. First, a remainder that would not be exact.
        let small_numerator = self.compare_imm(Predicate::SLe, top, (format.fraction_bits() + 1).into());
        let factor = self.select_real(format, small_numerator, up, 1.0);
        let numerator_up = self.select_real(format, is_denominator, 1.0, up);
        let factor = self.select(is_tiny, numerator_up, factor);

        let size = self.fabs(format, denominator);
        let denormal_reciprocal = self.compare_real(Relation::GREATER, format, size, 2f64.powi(format.bias() - 1));
        let (denominator_down, both_down) =
            (self.select_real(format, is_denominator, down, 1.0), self.real(format, down));
        let lowered = self.select(is_tiny, denominator_down, both_down);
        let factor = self.select(denormal_reciprocal, lowered, factor);

        let (denormal_denominator, both_up) = (self.compare_imm(Predicate::Eq, bottom, 0), self.real(format, up));
        let factor = self.select(denormal_denominator, both_up, factor);
        let denominator_up = self.select_real(format, is_denominator, up, 1.0);
        let factor = self.select(is_huge, denominator_up, factor);

        let (scaled, has_zero) = (self.fmul(format, x, factor), self.either_is_zero(format, denominator, numerator));
        let nan = self.constant_like(x, format.sign_bit() | format.infinity() | format.quiet_bit());
        self.select(has_zero, nan, scaled)
    }

    /// The manuals only scale up. The quotient so far, `c`, tells which way the operands were scaled.
    pub(super) fn div_fmas(&mut self, format: Format, [a, b, c]: [Value; 3], is_scaled: Value) -> Value {
        let (sum, size) = (self.fma(format, a, b, c), self.fabs(format, c));
        let is_large = self.compare_real(Relation::GREATER_EQUAL, format, size, 2.0);
        let factor = self.select_real(format, is_large, scale(format), scale(format).recip());
        let scaled = self.fmul(format, sum, factor);
        self.select(is_scaled, scaled, sum)
    }

    /// A true division decides the sign, and every result at or beyond the ends of the normal range. That covers the
    /// special operands, and the denormal quotients that the scaling in `div_fmas` has rounded twice.
    pub(super) fn div_fixup(&mut self, format: Format, quotient: Value, denominator: Value, numerator: Value) -> Value {
        let exact = self.float(FloatOp::Div, format, &[numerator, denominator]);
        let size = self.int_imm(IntOp::And, exact, format.sign_bit() - 1);
        let excess = self.int_imm(IntOp::Sub, size, format.least_normal() + 1);
        let is_ordinary = self.compare_imm(Predicate::ULt, excess, format.infinity() - format.least_normal() - 2);
        let (given, sign) = (self.fabs(format, quotient), self.xor(exact, size));
        let signed = self.or(given, sign);
        self.select(is_ordinary, signed, exact)
    }
}
