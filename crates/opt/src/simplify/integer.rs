//! Sums and products. In an address constants move outwards, so that it ends in its offset.

use wavelift_ir::IntOp::{self, *};
use wavelift_ir::{Build, Function, Op, Type, Value};

use super::Simplifier;
use crate::pattern::both_ways;

/// By value, whether it goes into an address, or the lane that a shuffle reads, by way of sums and scalings.
pub(super) fn find_addresses(f: &Function) -> Vec<bool> {
    let insts = f.blocks.iter().flat_map(|block| &block.insts).map(|&value| &f[value]);
    let mut work: Vec<Value> =
        insts.filter(|inst| inst.op.space().is_some() || inst.op == Op::Shuffle).map(|inst| inst.args[1]).collect();
    let mut found = vec![false; f.values.len()];
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut found[value.index()], true) {
            let args = &f[value].args;
            work.extend(match f[value].op {
                Op::Int(Add | Sub | Mul | Or) | Op::Phi | Op::Pack | Op::Low | Op::High => &args[..],
                Op::Int(Shl) | Op::ZeroExtend | Op::SignExtend => &args[..1],
                Op::Int(AShr) if f[value].ty == Type::B64 => &args[..1],
                Op::Select => &args[1..],
                _ => &[],
            });
        }
    }
    found
}

impl Simplifier<'_> {
    pub(super) fn integer(&mut self, op: IntOp, a: Value, b: Value) -> Option<Value> {
        match op {
            Add => self.sum(a, b),
            Sub => self.difference(a, b),
            Mul => self.product(a, b),
            MulHiS if self.is_non_negative(a) && self.is_non_negative(b) => Some(self.int(MulHiU, a, b)),
            MulHiU | MulHiS => None,
            And | Or | Xor => self.bitwise(op, a, b),
            Shl | LShr | AShr => self.shift(op, a, b),
            UMin if self.bits(b).is_some_and(|size| self.is_rest_of_grid(a, size).is_some()) => Some(b),
            UMin | UMax | SMin | SMax => self.extreme(op, a, b),
        }
    }

    pub(super) fn is_non_negative(&self, value: Value) -> bool {
        self.range(value).is_non_negative(self.ty(value))
    }

    /// A value as something and a constant added to it.
    pub(super) fn split_offset(&self, value: Value) -> (Value, u64) {
        self.with_constant(value, Add).unwrap_or((value, 0))
    }

    fn sum(&mut self, a: Value, b: Value) -> Option<Value> {
        let (base, offset) = self.split_offset(a);
        match self.bits(b) {
            Some(0) => return Some(a),
            Some(more) => return (offset != 0).then(|| self.int_imm(Add, base, offset.wrapping_add(more))),
            None => {}
        }
        for [x, y] in both_ways([a, b]) {
            if let Some(high) = self.carry_into(Add, x, y) {
                return Some(high);
            }
            match self.args(y, Op::Int(Sub)) {
                Some([minuend, subtrahend]) if subtrahend == x => return Some(minuend),
                Some([minuend, subtrahend]) if let Some(offset) = self.bits(minuend) => {
                    let difference = self.sub(x, subtrahend);
                    return Some(self.int_imm(Add, difference, offset));
                }
                _ => {}
            }
        }
        self.offsets_outwards(Add, a, b).or_else(|| (a == b).then(|| self.int_imm(Shl, a, 1)))
    }

    fn difference(&mut self, a: Value, b: Value) -> Option<Value> {
        if let Some(bits) = self.bits(b) {
            return Some(self.int_imm(Add, a, bits.wrapping_neg()));
        }
        if a == b {
            return Some(self.constant_like(a, 0));
        }
        if let Some([_, rest]) = self.args(a, Op::Int(Add)).and_then(|pair| both_ways(pair).find(|pair| pair[0] == b)) {
            return Some(rest);
        }
        match self.args(b, Op::Int(Sub)) {
            Some([minuend, rest]) if minuend == a => Some(rest),
            _ => self.carry_into(Sub, a, b).or_else(|| self.offsets_outwards(Sub, a, b)),
        }
    }

    fn offsets_outwards(&mut self, op: IntOp, a: Value, b: Value) -> Option<Value> {
        let ((a, first), (b, second)) = (self.split_offset(a), self.split_offset(b));
        (self.in_address && (first != 0 || second != 0)).then(|| {
            let bare = self.int(op, a, b);
            self.int_imm(Add, bare, if op == Add { first.wrapping_add(second) } else { first.wrapping_sub(second) })
        })
    }

    fn product(&mut self, a: Value, b: Value) -> Option<Value> {
        let factor = self.bits(b)?;
        if factor.is_power_of_two() {
            Some(self.int_imm(Shl, a, factor.trailing_zeros().into()))
        } else if let Some((inner, first)) = self.with_constant(a, Mul) {
            Some(self.int_imm(Mul, inner, first.wrapping_mul(factor)))
        } else {
            let (base, offset) = self.with_constant(a, Add).filter(|_| self.in_address)?;
            let scaled = self.mul(base, b);
            Some(self.int_imm(Add, scaled, offset.wrapping_mul(factor)))
        }
    }

    fn extreme(&mut self, op: IntOp, a: Value, b: Value) -> Option<Value> {
        let bounds = |value| {
            let range = self.range(value);
            let (min, max) = range.signed(self.ty(value));
            if matches!(op, SMin | SMax) {
                (i128::from(min), i128::from(max))
            } else {
                (range.min.into(), range.max.into())
            }
        };
        let [lesser, greater] = both_ways([a, b]).find(|&[a, b]| a == b || bounds(a).1 <= bounds(b).0)?;
        Some(if matches!(op, UMin | SMin) { lesser } else { greater })
    }

    /// `a - b`, if it is a constant that a few steps through the sums and scalings of two `B32` show.
    pub(super) fn constant_distance(&self, a: Value, b: Value) -> Option<u32> {
        const MAX_STEPS: usize = 48;
        debug_assert_eq!(self.ty(a), Type::B32);
        let (mut terms, mut distance) = (vec![(a, 1u32), (b, u32::MAX)], 0u32);
        for _ in 0..MAX_STEPS {
            // No other term is made from the latest, so its factor is complete.
            let Some(latest) = terms.iter().map(|term| term.0).max() else { return Some(distance) };
            let factor = terms.extract_if(.., |term| term.0 == latest).fold(0u32, |sum, term| sum.wrapping_add(term.1));
            match (self.f[latest].op, &self.f[latest].args[..]) {
                _ if factor == 0 => {}
                (Op::Const(bits), _) => distance = distance.wrapping_add(factor.wrapping_mul(bits as u32)),
                (Op::Int(Add), &[x, y]) => terms.extend([(x, factor), (y, factor)]),
                (Op::Int(Sub), &[x, y]) => terms.extend([(x, factor), (y, factor.wrapping_neg())]),
                (Op::Int(Shl), &[x, y]) => terms.push((x, factor.wrapping_shl(self.bits(y)? as u32))),
                (Op::Int(Mul), &[x, y]) => terms.push((x, factor.wrapping_mul(self.bits(y)? as u32))),
                _ => return None,
            }
        }
        None
    }
}
