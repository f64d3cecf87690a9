//! Bitwise operations and shifts, with what is known about each bit.

use wavelift_ir::IntOp::{self, *};
use wavelift_ir::{Build, Op, Type, Value};

use super::{NOT, Simplifier};
use crate::bits;
use crate::pattern::both_ways;

impl Simplifier<'_> {
    /// The bits that may be 1.
    fn possible(&self, value: Value) -> u64 {
        !self.range(value).zeros
    }

    fn fields(&self, value: Value) -> Option<[Value; 2]> {
        bits::fields(self.f, value, |part| self.range(part))
    }

    pub(super) fn equal_on(&self, value: Value, wanted: u64) -> Value {
        bits::equal_on(self.f, value, wanted, |part| self.range(part))
    }

    pub(super) fn bitwise(&mut self, op: IntOp, a: Value, b: Value) -> Option<Value> {
        let ones = self.ty(a).ones();
        if a == b {
            return Some(if op == Xor { self.constant_like(a, 0) } else { a });
        }
        for [x, y] in both_ways([a, b]) {
            let is_neutral = match op {
                And => self.possible(x) & !self.range(y).ones == 0,
                Or => self.possible(y) & !self.range(x).ones == 0,
                _ => self.possible(y) == 0,
            };
            if is_neutral {
                return Some(x);
            }
            if self.args(y, NOT) == Some([x]) {
                return Some(self.constant_like(x, if op == And { 0 } else { ones }));
            }
            if let (Op::Int(inner @ (And | Or | Xor)), &[p, q]) = (self.f[y].op, &self.f[y].args[..])
                && let Some([_, other]) = both_ways([p, q]).find(|pair| pair[0] == x)
            {
                match (op, inner) {
                    (And, And) | (Or, Or) => return Some(y),
                    (And, Or) | (Or, And) => return Some(x),
                    (Xor, Xor) => return Some(other),
                    (Xor, And) | (And, Xor) if ones == 1 => {
                        let opposite = self.not(other);
                        return Some(self.and(x, opposite));
                    }
                    _ => {}
                }
            }
        }
        if let Some(bits) = self.bits(b) {
            if op == Xor && bits == ones {
                return Some(self.not(a));
            }
            if let Some((inner, first)) = self.with_constant(a, op) {
                return Some(self.int_imm(op, inner, wavelift_ir::eval::int(op, self.ty(a), first, bits)));
            }
            if op == And {
                return self.keep_bits(a, bits);
            }
        }
        let is_sum = op != And && ones != 1 && self.possible(a) & self.possible(b) == 0;
        (is_sum && self.in_address).then(|| self.add(a, b))
    }

    fn keep_bits(&mut self, value: Value, wanted: u64) -> Option<Value> {
        let simpler = self.equal_on(value, wanted);
        if simpler != value {
            return Some(self.int_imm(And, simpler, wanted));
        }
        let (source, amount) = self.with_constant(value, AShr)?;
        (wanted & !(self.ty(value).ones() >> amount) == 0).then(|| {
            let shifted = self.int_imm(LShr, source, amount);
            self.int_imm(And, shifted, wanted)
        })
    }

    pub(super) fn shift(&mut self, op: IntOp, a: Value, b: Value) -> Option<Value> {
        let (ty, width) = (self.ty(a), u64::from(self.ty(a).bits()));
        if op == AShr && self.is_non_negative(a) {
            return Some(self.lshr(a, b));
        }
        let amount = self.bits(b)?;
        if amount == 0 || amount >= width {
            return Some(if amount == 0 { a } else { self.int_imm(op, a, amount % width) });
        }
        if let Some((inner, first)) = self.with_constant(a, op) {
            let total = first + amount;
            let is_gone = total >= width && op != AShr;
            return Some(if is_gone {
                self.constant_like(a, 0)
            } else {
                self.int_imm(op, inner, total.min(width - 1))
            });
        }
        let read = if op == Shl { ty.ones() >> amount } else { ty.ones() << amount & ty.ones() };
        let simpler = self.equal_on(a, read);
        if simpler != a {
            return Some(self.int(op, simpler, b));
        }
        match op {
            Shl if let Some((base, offset)) = self.with_constant(a, Add).filter(|_| self.in_address) => {
                let scaled = self.shl(base, b);
                Some(self.int_imm(Add, scaled, offset << amount))
            }
            Shl if let Some((inner, factor)) = self.with_constant(a, Mul) => {
                Some(self.int_imm(Mul, inner, factor << amount))
            }
            LShr if let Some((inner, first)) = self.with_constant(a, Shl) => {
                let moved = self.int_imm(if first < amount { LShr } else { Shl }, inner, first.abs_diff(amount));
                Some(self.int_imm(And, moved, ty.ones() >> amount))
            }
            LShr if let Some(parts) = self.fields(a)
                && parts.iter().any(|&part| self.with_constant(part, Shl).is_some_and(|pair| pair.1 >= amount)) =>
            {
                let [x, y] = parts.map(|part| self.lshr(part, b));
                Some(self.or(x, y))
            }
            AShr if let Some((inner, first)) = self.with_constant(a, Shl)
                && first == amount
                && self.fits_signed(inner, (width - amount) as u32) =>
            {
                Some(inner)
            }
            _ if ty == Type::B64 => self.wide_shift(op, a, amount),
            _ => None,
        }
    }

    /// Whether all bits from `width - 1` up are equal.
    fn fits_signed(&self, value: Value, width: u32) -> bool {
        let (ty, limit) = (self.ty(value), 1i64 << (width - 1));
        let (min, max) = self.range(value).signed(ty);
        let shifted =
            self.with_constant(value, AShr).is_some_and(|(_, amount)| amount + u64::from(width) >= ty.bits().into());
        shifted || -limit <= min && max < limit
    }
}
