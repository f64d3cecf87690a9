//! Comparisons and selects.

use wavelift_ir::Predicate::{self, *};
use wavelift_ir::{Build, IntOp, Op, Type, Value, eval};

use super::{NOT, Simplifier};

impl Simplifier<'_> {
    pub(super) fn complement(&mut self, value: Value) -> Option<Value> {
        self.args(value, NOT).map(|[inner]| inner)
    }

    /// The condition, and the constants that it chooses between.
    pub(super) fn constant_choice(&self, value: Value) -> Option<(Value, u64, u64)> {
        let [condition, a, b] = self.args(value, Op::Select)?;
        Some((condition, self.bits(a)?, self.bits(b)?))
    }

    pub(super) fn comparison(&mut self, predicate: Predicate, a: Value, b: Value) -> Option<Value> {
        let (ty, is_equality) = (self.ty(a), matches!(predicate, Eq | Ne));
        if a == b {
            return Some(self.bool(matches!(predicate, Eq | ULe | SLe)));
        }
        let holds = |x, y| eval::compare(predicate, ty, x, y);
        let outcomes = match (self.constant_choice(a), self.bits(b), self.bits(a), self.constant_choice(b)) {
            (Some((condition, p, q)), Some(y), ..) => Some((condition, [holds(p, y), holds(q, y)])),
            (.., Some(x), Some((condition, p, q))) => Some((condition, [holds(x, p), holds(x, q)])),
            _ => None,
        };
        if let Some((condition, outcomes)) = outcomes {
            let [if_true, if_false] = outcomes.map(|outcome| self.bool(outcome));
            return Some(self.select(condition, if_true, if_false));
        }
        if is_equality {
            if let Some(differ) = self.masks_differ(a, b) {
                return Some(if predicate == Ne { differ } else { self.not(differ) });
            }
            if self.bits(b) == Some(0)
                && let Some([x, y]) = self.args(a, Op::Int(IntOp::Xor)).or(self.args(a, Op::Int(IntOp::Sub)))
            {
                return Some(self.compare(predicate, x, y));
            }
        }
        if let (true, Some([low, high]), Some(0)) = (is_equality, self.args(a, Op::Pack), self.bits(b))
            && self.bits(low) == Some(0)
        {
            return Some(self.compare(predicate, high, low));
        }
        if ty != Type::B64 {
            return None;
        }
        let narrow = if self.is_extended(a, false) && self.is_extended(b, false) {
            match predicate {
                SLt => ULt,
                SLe => ULe,
                same => same,
            }
        } else {
            (self.is_extended(a, true) && self.is_extended(b, true)).then_some(predicate)?
        };
        let [a, b] = [a, b].map(|value| self.low(value));
        Some(self.compare(narrow, a, b))
    }

    pub(super) fn choice(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(truth) = self.bits(condition) {
            return Some(if truth != 0 { a } else { b });
        }
        if a == b {
            return Some(a);
        }
        if let Some([opposite]) = self.args(condition, NOT) {
            return Some(self.select(opposite, b, a));
        }
        match (self.args(a, Op::Select), self.args(b, Op::Select)) {
            (Some([inner, a, _]), _) if self.implies(condition, inner) => return Some(self.select(condition, a, b)),
            (_, Some([inner, _, b])) if self.implies(inner, condition) => return Some(self.select(condition, a, b)),
            _ => {}
        }
        if self.ty(a) != Type::Bool {
            return self.choice_of_equals(condition, a, b).or_else(|| self.choice_of_halves(condition, a, b));
        }
        let (op, inverted, other) = match (self.bits(a), self.bits(b)) {
            (Some(1), _) => (IntOp::Or, false, b),
            (_, Some(0)) => (IntOp::And, false, a),
            (Some(_), _) => (IntOp::And, true, b),
            (_, Some(_)) => (IntOp::Or, true, a),
            _ => return None,
        };
        let condition = if inverted { self.not(condition) } else { condition };
        Some(self.int(op, condition, other))
    }

    fn implies(&self, narrow: Value, wide: Value) -> bool {
        narrow == wide || self.args::<2>(narrow, Op::Int(IntOp::And)).is_some_and(|parts| parts.contains(&wide))
    }

    /// A choice between two values that turns on whether they are equal.
    fn choice_of_equals(&self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let compares = |predicate| {
            self.args(condition, Op::Compare(predicate)).is_some_and(|pair| pair == [a, b] || pair == [b, a])
        };
        if compares(Eq) { Some(b) } else { compares(Ne).then_some(a) }
    }
}
