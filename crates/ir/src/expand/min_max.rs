//! Minimum and maximum: the host's compare-and-select, then only those corrections that the arguments can need.

use smallvec::{SmallVec, smallvec};

use super::Expander;
use crate::eval::widen;
use crate::{Build, FloatOp, Format, IntOp, Number, Op, Predicate, Relation, Value};

/// How many values to look at before assuming that a signalling NaN can arrive.
const SEARCH_LIMIT: usize = 24;

impl Expander<'_> {
    pub(super) fn min_or_max(&mut self, op: FloatOp, format: Format, a: Value, b: Value) -> Value {
        if a == b {
            return self.quiet(format, a);
        }
        let wins = if op == FloatOp::Min { Relation::LESS } else { Relation::GREATER };
        for (x, bound) in [(a, b), (b, a)] {
            let Some(number) = self.function.as_constant(bound).map(|bits| widen(format, bits)) else { continue };
            if !number.is_nan() {
                let loses_ties = number == 0.0 && number.is_sign_positive() == (op == FloatOp::Min);
                let relation = if loses_ties { Relation(wins.0 | Relation::EQUAL.0) } else { wins };
                let x_wins = self.float_compare(relation, format, x, bound);
                return self.select(x_wins, x, bound);
            }
        }
        // Two NaNs give `a`.
        let (a, b) = if self.never_signals(format, b) { (b, a) } else { (a, b) };
        let a_wins = self.float_compare(wins, format, a, b);
        let winner = self.select(a_wins, a, b);
        let is_tie = self.float_compare(Relation::EQUAL, format, a, b);
        let signed_zero = if op == FloatOp::Min { self.or(a, b) } else { self.and(a, b) };
        let winner = self.select(is_tie, signed_zero, winner);
        let (b_is_nan, a) = (self.is_nan(format, b), self.quiet(format, a));
        self.select(b_is_nan, a, winner)
    }

    /// `op`, unless an argument is a signalling NaN.
    pub(super) fn heed_signalling(&mut self, op: FloatOp, format: Format, a: Value, b: Value) -> Value {
        let mut result = self.float(op, format, &[a, b]);
        for x in [b, a] {
            if a != b && !self.never_signals(format, x) {
                // Flipping the quiet bit makes signalling NaNs the greatest magnitudes.
                let x = self.without_high_half(format, x);
                let flipped = self.int_imm(IntOp::Xor, x, format.quiet_bit());
                let size = self.int_imm(IntOp::And, flipped, format.sign_bit() - 1);
                let limit = self.constant_like(x, format.infinity() | format.quiet_bit());
                let signals = self.compare(Predicate::SLt, limit, size);
                result = self.select(signals, flipped, result);
            }
        }
        result
    }

    fn quiet(&mut self, format: Format, x: Value) -> Value {
        if self.never_signals(format, x) {
            return x;
        }
        let (is_nan, quieted) = (self.is_nan(format, x), self.int_imm(IntOp::Or, x, format.quiet_bit()));
        self.select(is_nan, quieted, x)
    }

    /// Whether every source of `x` is arithmetic, or a constant other than a NaN.
    fn never_signals(&self, format: Format, x: Value) -> bool {
        let mut seen: SmallVec<[Value; SEARCH_LIMIT]> = smallvec![x];
        for next in 0..SEARCH_LIMIT {
            let Some(&value) = seen.get(next) else { return true };
            let inst = &self.function[value];
            let sources = match inst.op {
                Op::Const(bits) if !widen(format, bits).is_nan() => continue,
                Op::Float(FloatOp::Neg | FloatOp::Abs | FloatOp::Flush, of) if of == format => &inst.args[..],
                Op::Float(FloatOp::FrexpExp | FloatOp::DivFixup, _) => return false,
                Op::Float(_, of) | Op::Convert { to: Number::Float(of), .. } if of == format => continue,
                Op::Select => &inst.args[1..],
                Op::Phi if inst.args.len() < SEARCH_LIMIT => &inst.args[..],
                _ => return false,
            };
            for source in sources {
                if !seen.contains(source) {
                    seen.push(*source);
                }
            }
        }
        false
    }
}
