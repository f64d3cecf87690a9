//! Rebuilds 64-bit arithmetic from its halves, and narrows it where only a half is read.
//!
//! The low half of a sum is always worked out in 32 bits. The high half becomes `High` of the whole sum, and `Pack`
//! gives that sum once it sees that the low halves agree.

use smallvec::{SmallVec, smallvec};
use wavelift_ir::IntOp::{self, *};
use wavelift_ir::{Build, Op, Type, Value};

use super::{Effort, Simplifier, key};
use crate::pattern::both_ways;

const LOW_HALF: u64 = 0xffff_ffff;

impl Simplifier<'_> {
    /// Whether a `B64` is plainly the extension of its low half.
    pub(super) fn is_extended(&self, value: Value, signed: bool) -> bool {
        match self.f[value].op {
            Op::Const(bits) => bits == if signed { bits as i32 as u64 } else { bits & LOW_HALF },
            Op::SignExtend => signed,
            _ => self.range(value).max <= LOW_HALF >> u32::from(signed) && self.narrows(value),
        }
    }

    /// Whether both halves of a `B64` are at hand.
    fn is_split(&self, value: Value) -> bool {
        matches!(self.f[value].op, Op::Const(_) | Op::Pack | Op::ZeroExtend | Op::SignExtend)
    }

    fn narrows(&self, value: Value) -> bool {
        self.is_split(value) || matches!(self.f[value].op, Op::Int(Add | Sub | Mul | Shl))
    }

    pub(super) fn extension(&mut self, op: Op, value: Value) -> Option<Value> {
        if op == Op::SignExtend {
            return self.is_non_negative(value).then(|| self.zero_extend(value));
        }
        if let Some([whole]) = self.args(value, Op::Low).filter(|&[whole]| self.range(whole).max <= LOW_HALF) {
            return Some(whole);
        }
        let (base, offset) = self.with_constant(value, Add).filter(|_| self.in_address)?;
        let range = self.range(base);
        let laps = (range.min + offset) >> 32;
        ((range.max + offset) >> 32 == laps).then(|| {
            let wide = self.zero_extend(base);
            self.int_imm(Add, wide, offset.wrapping_sub(laps << 32))
        })
    }

    pub(super) fn low_half(&mut self, value: Value) -> Option<Value> {
        let (op, args) = (self.f[value].op, self.f[value].args.clone());
        match (op, &args[..]) {
            (Op::Pack | Op::ZeroExtend | Op::SignExtend, _) => Some(args[0]),
            (Op::Int(Add | Sub | Mul), _) => Some(self.on_halves(Op::Low, op, &args)),
            (Op::Int(And | Or | Xor), &[a, b]) if self.is_split(a) && self.is_split(b) => {
                Some(self.on_halves(Op::Low, op, &args))
            }
            (Op::Int(Shl), &[a, amount]) if self.range(amount).max < 32 => {
                let low = self.low(a);
                Some(self.shl(low, amount))
            }
            (Op::Int(op @ (LShr | AShr)), &[a, amount]) if let Some(amount @ 32..64) = self.bits(amount) => {
                let high = self.high(a);
                Some(self.int_imm(op, high, amount - 32))
            }
            _ => None,
        }
    }

    pub(super) fn high_half(&mut self, value: Value) -> Option<Value> {
        let (op, args) = (self.f[value].op, self.f[value].args.clone());
        match (op, &args[..]) {
            (Op::Pack, &[_, high]) => Some(high),
            (Op::SignExtend, &[low]) => Some(self.int_imm(AShr, low, 31)),
            (Op::Int(And | Or | Xor), &[a, b]) if self.is_split(a) && self.is_split(b) => {
                Some(self.on_halves(Op::High, op, &args))
            }
            (Op::Int(Mul), &[a, b]) => {
                let signed = [false, true]
                    .into_iter()
                    .find(|&signed| self.is_extended(a, signed) && self.is_extended(b, signed))?;
                Some(self.on_halves(Op::Low, Op::Int(if signed { MulHiS } else { MulHiU }), &args))
            }
            _ => None,
        }
    }

    fn on_halves(&mut self, half: Op, op: Op, args: &[Value]) -> Value {
        let halves: SmallVec<[Value; 2]> = args.iter().map(|&arg| self.emit(half, &[arg])).collect();
        self.emit(op, &halves)
    }

    /// A shift of a `B64` by a constant from 1 to 63.
    pub(super) fn wide_shift(&mut self, op: IntOp, value: Value, amount: u64) -> Option<Value> {
        let extend = if op == AShr { Op::SignExtend } else { Op::ZeroExtend };
        match (op, self.f[value].op) {
            (Shl, _) if amount >= 32 => {
                let (zero, low) = (self.b32(0), self.low(value));
                let high = self.int_imm(Shl, low, amount - 32);
                Some(self.pack(zero, high))
            }
            (Shl, _) => None,
            (_, Op::Pack) if amount >= 32 || self.bits(self.f[value].args[0]) == Some(0) => {
                let high = self.high(value);
                let high = self.int_imm(op, high, amount.saturating_sub(32));
                let wide = self.emit(extend, &[high]);
                Some(self.int_imm(Shl, wide, 32u64.saturating_sub(amount)))
            }
            (_, made) if made == extend && amount < 32 => {
                let low = self.low(value);
                let shifted = self.int_imm(op, low, amount);
                Some(self.emit(extend, &[shifted]))
            }
            _ => None,
        }
    }

    /// The low halves whose sum or difference this value is the carry of, as a number.
    fn counted_carry(&self, op: IntOp, value: Value) -> Option<[Value; 2]> {
        let (carry, 1, 0) = self.constant_choice(value)? else { return None };
        let [a, b, carry_in] = self.args(carry, if op == Add { Op::AddCarry } else { Op::SubBorrow })?;
        (self.ty(value) == Type::B32 && self.bits(carry_in) == Some(0)).then_some([a, b])
    }

    /// `rest` plus or minus a carry, as the high half of one wide operation.
    pub(super) fn carry_into(&mut self, op: IntOp, rest: Value, carry: Value) -> Option<Value> {
        let [a, b] = self.counted_carry(op, carry)?;
        // Every way to share `rest` between the two high halves is right. The best gives whole values back.
        let zero = self.b32(0);
        let mut shares: SmallVec<[[Value; 2]; 6]> = smallvec![[rest, zero]];
        shares.extend(self.args(rest, Op::Int(op)));
        if op == Add {
            shares.extend(shares.clone().into_iter().map(|[p, q]| [q, p]));
            shares.extend(self.with_constant(rest, Shl).filter(|pair| pair.1 == 1).map(|(half, _)| [half; 2]));
        } else if let Some((base, offset)) = self.with_constant(rest, Add) {
            shares.push([base, self.b32((offset as u32).wrapping_neg())]);
        }
        let [p, q] = shares.into_iter().max_by_key(|&[p, q]| self.affinity(a, p) + self.affinity(b, q))?;
        let (a, b) = (self.pack(a, p), self.pack(b, q));
        let whole = self.int(op, a, b);
        Some(self.high(whole))
    }

    /// How likely it is that two values are the halves of one.
    fn affinity(&mut self, low: Value, high: Value) -> u32 {
        if self.are_sibling_phis(low, high) {
            return 3;
        }
        let (low_op, high_op) = (self.f[low].op, self.f[high].op);
        let first = |value: Value| self.f[value].args.first().copied();
        match (low_op, high_op) {
            (Op::Extract(first_dword), Op::Extract(next)) if first(low) == first(high) && next == first_dword + 1 => 4,
            (Op::Select, Op::Select) if first(low) == first(high) => 3,
            (Op::Const(_), Op::Const(_)) => 2,
            (_, Op::Const(0)) => 1,
            (_, Op::Const(_)) => 0,
            _ => {
                let whole = self.pack(low, high);
                if self.f[whole].op == Op::Pack { u32::from(self.is_uniform(low) == self.is_uniform(high)) } else { 4 }
            }
        }
    }

    pub(super) fn join_halves(&mut self, low: Value, high: Value) -> Option<Value> {
        if self.bits(high) == Some(0) {
            return Some(self.zero_extend(low));
        }
        if let Some(whole) = self.whole_with(low, high) {
            return Some(whole);
        }
        if let Some((base, offset)) = self.with_constant(high, Add)
            && let Some(whole) = self.whole_with(low, base)
        {
            return Some(self.int_imm(Add, whole, offset << 32));
        }
        if let (Some(bits), Some((condition, a, b))) = (self.bits(low), self.constant_choice(high)) {
            let [a, b] = [a, b].map(|high| self.b64(high << 32 | bits));
            return Some(self.select(condition, a, b));
        }
        if self.effort == Effort::Light || self.is_uniform(low) != self.is_uniform(high) {
            return None;
        }
        if self.are_sibling_phis(low, high) && low != high {
            let whole = self.through_phis(Op::Pack, &[low, high]);
            let block = self.known[whole.index()].block;
            self.numbered
                .extend([(Op::Low, low), (Op::High, high)].map(|(op, half)| (key(op, &[whole]), (half, block))));
            return Some(whole);
        }
        let ([condition, a, b], [other, p, q]) = (self.args(low, Op::Select)?, self.args(high, Op::Select)?);
        (condition == other).then(|| {
            let (if_true, if_false) = (self.pack(a, p), self.pack(b, q));
            self.select(condition, if_true, if_false)
        })
    }

    /// A choice between the same halves of two floating-point results, as a half of the choice.
    pub(super) fn choice_of_halves(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let half = Some(self.f[a].op).filter(|op| matches!(op, Op::Low | Op::High) && self.effort == Effort::Full)?;
        let ([a], [b]) = (self.args(a, half)?, self.args(b, half)?);
        [a, b].iter().any(|&whole| matches!(self.f[whole].op, Op::Float(..))).then(|| {
            let whole = self.select(condition, a, b);
            self.emit(half, &[whole])
        })
    }

    /// A phi of the same half of wide values, or of zero, as a half of a wide phi.
    pub(super) fn join_of_halves(&mut self, args: &[Value]) -> Option<Value> {
        let half = args.iter().map(|&arg| self.f[arg].op).find(|op| matches!(op, Op::Low | Op::High));
        let (half, zero) = (half.filter(|_| self.effort == Effort::Full)?, self.b64(0));
        let whole = |&arg: &Value| match self.args(arg, half) {
            Some([whole]) => matches!(self.f[whole].op, Op::Select | Op::Phi | Op::Float(..)).then_some(whole),
            None => (self.bits(arg) == Some(0)).then_some(zero),
        };
        let whole = self.join(args.iter().map(whole).collect::<Option<_>>()?);
        Some(self.emit(half, &[whole]))
    }

    /// The wide operation of which `high` is the high half, if `low` is its low half or close to it.
    fn whole_with(&mut self, low: Value, high: Value) -> Option<Value> {
        let whole = self.whole_of(high, low)?;
        let own_low = self.low(whole);
        let Some(distance) = self.constant_distance(low, own_low) else {
            // Where the low bits are known to be clear, the compiler sets them with no thought of a carry.
            let (rest, offset) = self.split_offset(low);
            let is_disjoint = |&[a, b]: &[Value; 2]| self.range(a).zeros | self.range(b).zeros == u64::MAX;
            let is_own = |&[own, _]: &[Value; 2]| self.constant_distance(own, own_low) == Some(0);
            let [_, extra] =
                both_ways(self.args(rest, Op::Int(Add)).or(self.args(rest, Op::Int(Or)).filter(is_disjoint))?)
                    .find(is_own)?;
            return (self.range(own_low).max + self.range(extra).max + offset <= LOW_HALF).then(|| {
                let extra = self.zero_extend(extra);
                let sum = self.add(whole, extra);
                self.int_imm(Add, sum, offset)
            });
        };
        let (distance, range) = (i64::from(distance as i32), self.range(own_low));
        let stays = range.min as i64 + distance >= 0 && range.max as i64 + distance <= LOW_HALF as i64;
        stays.then(|| self.int_imm(Add, whole, distance as u64))
    }

    /// A `B64` whose high half is `high`, and whose low half may be `low`.
    fn whole_of(&mut self, high: Value, low: Value) -> Option<Value> {
        if let Some([a, b]) = self.counted_carry(Add, high) {
            return Some(self.widened(Add, Op::ZeroExtend, [a, b]));
        }
        let (op, args) = (self.f[high].op, self.f[high].args.clone());
        match (op, &args[..]) {
            (Op::High, &[whole]) => Some(whole),
            (Op::Int(MulHiU), &[a, b]) => Some(self.widened(Mul, Op::ZeroExtend, [a, b])),
            (Op::Int(MulHiS), &[a, b]) => Some(self.widened(Mul, Op::SignExtend, [a, b])),
            (Op::Int(AShr), &[_, amount]) if self.bits(amount) == Some(31) && self.int_imm(AShr, low, 31) == high => {
                Some(self.sign_extend(low))
            }
            (Op::Int(op @ (LShr | AShr)), &[source, amount]) => {
                let amount = self.bits(amount).filter(|amount| (1..32).contains(amount))?;
                let wide = self.emit(if op == AShr { Op::SignExtend } else { Op::ZeroExtend }, &[source]);
                Some(self.int_imm(Shl, wide, 32 - amount))
            }
            // A funnel shift to the right is the high half of a shift to the left.
            (Op::Low, &[shifted]) => {
                let (source, amount) = self.with_constant(shifted, LShr).filter(|pair| (1..32).contains(&pair.1))?;
                Some(self.int_imm(Shl, source, 32 - amount))
            }
            (Op::Int(Add), _) => self.long_product(high),
            _ => None,
        }
    }

    fn widened(&mut self, op: IntOp, extend: Op, args: [Value; 2]) -> Value {
        let [a, b] = args.map(|arg| self.emit(extend, &[arg]));
        self.int(op, a, b)
    }

    /// The wide product, perhaps with something added, whose high half is this sum: what the product of the low halves
    /// spills over, and the products of a low half with a high one.
    fn long_product(&mut self, high: Value) -> Option<Value> {
        const MAX_TERMS: usize = 4;
        let mut terms: SmallVec<[Value; MAX_TERMS]> = smallvec![high];
        while let Some(index) =
            terms.iter().position(|&term| self.f[term].op == Op::Int(Add)).filter(|_| terms.len() < MAX_TERMS)
        {
            let sum = terms.remove(index);
            terms.extend_from_slice(&self.f[sum].args);
        }
        let spilled = terms.iter().position(|&term| matches!(self.f[term].op, Op::Int(MulHiU) | Op::High))?;
        let spilled = terms.remove(spilled);
        let (lows, addends) = match self.args(spilled, Op::High) {
            Some([whole]) => self.short_product_in(whole, 2)?,
            None => (self.args(spilled, Op::Int(MulHiU))?, SmallVec::new()),
        };
        let mut highs = [None; 2];
        for term in terms {
            let (side, factor) = (0..2).filter(|&side| highs[side].is_none()).find_map(|side| {
                let [_, factor] = both_ways(self.args(term, Op::Int(Mul))?).find(|pair| pair[0] == lows[1 - side])?;
                Some((side, factor))
            })?;
            highs[side] = Some(factor);
        }
        let zero = self.b32(0);
        let [a, b] = [0, 1].map(|side| self.pack(lows[side], highs[side].unwrap_or(zero)));
        let product = self.mul(a, b);
        Some(addends.into_iter().fold(product, |sum, addend| self.add(sum, addend)))
    }

    /// The factors of an unsigned product of two `B32` in a wide sum, and the sum's other terms.
    fn short_product_in(&mut self, sum: Value, depth: u32) -> Option<([Value; 2], SmallVec<[Value; 2]>)> {
        if let Some(factors) = self.args::<2>(sum, Op::Int(Mul)) {
            let is_short = factors.iter().all(|&factor| self.is_extended(factor, false));
            return is_short.then(|| (factors.map(|factor| self.low(factor)), SmallVec::new()));
        }
        both_ways(self.args(sum, Op::Int(Add))?).find_map(|[part, addend]| {
            let (factors, mut addends) = self.short_product_in(part, depth.checked_sub(1)?)?;
            addends.push(addend);
            Some((factors, addends))
        })
    }
}
