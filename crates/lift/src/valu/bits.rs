//! Logic, shifts, bit fields and byte permutes.

use smallvec::SmallVec;
use wavelift_ir::{BitOp, Build, Input, IntOp, Op, Predicate, Value};
use wavelift_isa::Type;

use super::Alu;
use crate::lifter::{Result, Unsupported};

/// The operations that fold their sources from the left.
fn steps(stem: &str) -> Option<&'static [IntOp]> {
    use IntOp::*;
    Some(match stem {
        "and" => &[And],
        "or" => &[Or],
        "xor" => &[Xor],
        "or3" => &[Or, Or],
        "xor3" => &[Xor, Xor],
        "add3" => &[Add, Add],
        "and_or" => &[And, Or],
        "xad" => &[Xor, Add],
        "lshl_or" => &[Shl, Or],
        "lshl_add" => &[Shl, Add],
        "add_lshl" => &[Add, Shl],
        _ => return None,
    })
}

impl Alu<'_, '_> {
    pub(super) fn bit_element(&mut self, ty: Type) -> Result<Value> {
        if (self.stem, ty) == ("lshl_add", Type::U64) {
            return self.wide_shift_add();
        }
        if let Some(steps) = steps(self.stem) {
            let first = self.raw(0, ty)?;
            return steps.iter().zip(1..).try_fold(first, |result, (&op, index)| {
                let x = self.raw(index, ty)?;
                Ok(self.int(op, result, x))
            });
        }
        if let "lshlrev" | "lshrrev" | "ashrrev" = self.stem {
            return self.shift(ty);
        }
        let mut args = [self.b32(0); 3];
        for (index, arg) in args.iter_mut().enumerate().take(self.inst.src.len()) {
            *arg = self.raw(index, ty)?;
        }
        let [a, b, c] = args;
        Ok(match self.stem {
            "not" => self.not(a),
            "xnor" => {
                let differing = self.xor(a, b);
                self.not(differing)
            }
            "bfrev" => self.emit(Op::Bits(BitOp::Reverse), &[a]),
            "clz" => self.first_one(BitOp::Clz, a),
            "ctz" => self.first_one(BitOp::Ctz, a),
            "cls" => {
                let sign = self.int_imm(IntOp::AShr, a, 31);
                let differing = self.xor(a, sign);
                self.first_one(BitOp::Clz, differing)
            }
            "bcnt" => self.count_onto(a, b),
            "mbcnt_lo" => self.count_low_lanes(a, b),
            "mbcnt_hi" => self.count_high_lanes(a, b),
            "bfm" => {
                let ones = self.low_ones(a);
                self.shl(ones, b)
            }
            "bfe" => self.bit_field(a, b, c, ty.is_signed()),
            "bfi" => self.blend(a, b, c),
            "bitop3" => self.truth_table(self.inst.modifiers.truth_table, &args),
            "alignbit" => self.funnel(a, b, c),
            "alignbyte" => {
                let amount = self.int_imm(IntOp::Shl, c, 3);
                self.funnel(a, b, amount)
            }
            "perm" => match self.l.as_constant(c) {
                Some(selectors) => self.known_permute([b, a], selectors as u32),
                None => self.any_permute([b, a], c),
            },
            "prng" => self.next_random(a),
            _ => return Err(Unsupported::default()),
        })
    }

    fn shift(&mut self, ty: Type) -> Result<Value> {
        let mut amount = self.raw(0, if ty.bits() == 16 { Type::U16 } else { Type::U32 })?;
        if ty.bits() == 16 {
            amount = self.int_imm(IntOp::And, amount, 15);
        }
        let (op, x) = match self.stem {
            "lshlrev" => (IntOp::Shl, self.raw(1, ty)?),
            "lshrrev" => (IntOp::LShr, self.integer(1, ty)?),
            _ => (IntOp::AShr, self.integer(1, ty)?),
        };
        Ok(self.int(op, x, amount))
    }

    /// The hardware shifts by at most 4, and by 0 if asked for more.
    fn wide_shift_add(&mut self) -> Result<Value> {
        let (x, amount, addend) = (self.raw(0, Type::U64)?, self.raw(1, Type::U32)?, self.raw(2, Type::U64)?);
        let (amount, zero) = (self.int_imm(IntOp::And, amount, 7), self.b32(0));
        let is_supported = self.compare_imm(Predicate::ULe, amount, 4);
        let amount = self.select(is_supported, amount, zero);
        let shifted = self.shl(x, amount);
        Ok(self.add(shifted, addend))
    }

    /// A count of zeros, or -1 if there is no one.
    fn first_one(&mut self, op: BitOp, x: Value) -> Value {
        let (count, is_zero, none) =
            (self.emit(Op::Bits(op), &[x]), self.compare_imm(Predicate::Eq, x, 0), self.b32(!0));
        self.select(is_zero, none, count)
    }

    fn count_onto(&mut self, bits: Value, addend: Value) -> Value {
        let count = self.emit(Op::Bits(BitOp::Popcount), &[bits]);
        self.add(count, addend)
    }

    /// `count` ones, modulo 32.
    fn low_ones(&mut self, count: Value) -> Value {
        let ones = self.b32(!0);
        let above = self.shl(ones, count);
        self.not(above)
    }

    fn count_low_lanes(&mut self, bits: Value, addend: Value) -> Value {
        let (lane, is_wave32) = (self.input(Input::LaneId), self.l.lanes() == 32);
        if self.l.as_constant(bits) == Some(u32::MAX.into()) {
            let count = if is_wave32 { lane } else { self.int_imm(IntOp::UMin, lane, 32) };
            return self.add(count, addend);
        }
        let earlier = self.low_ones(lane);
        let mut counted = self.and(bits, earlier);
        if !is_wave32 {
            let is_low = self.compare_imm(Predicate::ULt, lane, 32);
            counted = self.select(is_low, counted, bits);
        }
        self.count_onto(counted, addend)
    }

    fn count_high_lanes(&mut self, bits: Value, addend: Value) -> Value {
        if self.l.lanes() == 32 {
            return addend;
        }
        let (lane, half) = (self.input(Input::LaneId), self.b32(32));
        let low_count = &self.l.function[addend];
        let counts_all = self.l.as_constant(bits) == Some(u32::MAX.into());
        // This pair is how a program asks for its lane's index, which the passes need to see plainly.
        if counts_all && low_count.op == Op::Int(IntOp::UMin) && low_count.args[..] == [lane, half] {
            return lane;
        }
        let at_least_half = self.int(IntOp::UMax, lane, half);
        let high_lanes = self.sub(at_least_half, half);
        if counts_all {
            return self.add(high_lanes, addend);
        }
        let earlier = self.low_ones(high_lanes);
        let counted = self.and(bits, earlier);
        self.count_onto(counted, addend)
    }

    fn bit_field(&mut self, x: Value, start: Value, width: Value, signed: bool) -> Value {
        let shifted = self.int(if signed { IntOp::AShr } else { IntOp::LShr }, x, start);
        if !signed {
            let ones = self.low_ones(width);
            return self.and(shifted, ones);
        }
        let (width, all, zero) = (self.int_imm(IntOp::And, width, 31), self.b32(32), self.b32(0));
        let unused = self.sub(all, width);
        let top = self.shl(shifted, unused);
        let (field, is_empty) = (self.ashr(top, unused), self.compare_imm(Predicate::Eq, width, 0));
        self.select(is_empty, zero, field)
    }

    /// Each bit from `if_one` or `if_zero`, as `mask` says.
    pub(super) fn blend(&mut self, mask: Value, if_one: Value, if_zero: Value) -> Value {
        let inverse = self.not(mask);
        let (ones, zeros) = (self.and(mask, if_one), self.and(inverse, if_zero));
        self.or(ones, zeros)
    }

    /// Bit `i` of the table is the result where the arguments' bits, first argument highest, spell `i`.
    fn truth_table(&mut self, table: u8, args: &[Value]) -> Value {
        let [first, rest @ ..] = args else { return self.b32(if table & 1 == 0 { 0 } else { !0 }) };
        let rows = 1 << rest.len();
        let all = (1 << rows) - 1;
        let (if_zero, if_one) = (table & all, table >> rows & all);
        let (op, other) = match (if_zero, if_one) {
            _ if if_zero == if_one => return self.truth_table(if_zero, rest),
            (0, _) => (IntOp::And, if_one),
            _ if if_one == all => (IntOp::Or, if_zero),
            _ => {
                let (base, change) = (self.truth_table(if_zero, rest), self.truth_table(if_zero ^ if_one, rest));
                let change = self.and(*first, change);
                return self.xor(base, change);
            }
        };
        let other = self.truth_table(other, rest);
        self.int(op, *first, other)
    }

    /// The low dword of `high:low`, shifted right by `amount` modulo 32.
    fn funnel(&mut self, high: Value, low: Value, amount: Value) -> Value {
        let upper = match self.l.as_constant(amount).map(|amount| amount % 32) {
            Some(0) => return low,
            Some(amount) => self.int_imm(IntOp::Shl, high, 32 - amount),
            None => {
                let (doubled, remaining) = (self.int_imm(IntOp::Shl, high, 1), self.not(amount));
                self.shl(doubled, remaining)
            }
        };
        let lower = self.lshr(low, amount);
        self.or(upper, lower)
    }

    /// Selectors 0 to 7 pick a byte, 8 to 11 repeat the sign of a half, 12 is zeros, and the rest are ones. Bytes that
    /// move the same distance move together.
    fn known_permute(&mut self, words: [Value; 2], selectors: u32) -> Value {
        let mut moves = SmallVec::<[((Value, i32), u32); 4]>::new();
        for (selector, to) in selectors.to_le_bytes().into_iter().zip(0..) {
            let source = match usize::from(selector) {
                byte @ 0..8 => (words[byte / 4], to - byte as i32 % 4),
                half @ 8..12 => (self.field(words[half / 2 % 2], half as u32 % 2 * 16 + 15, 1, true), 0),
                12 => continue,
                _ => (self.b32(!0), 0),
            };
            match moves.iter_mut().find(|(known, _)| *known == source) {
                Some((_, mask)) => *mask |= 0xff << (8 * to),
                None => moves.push((source, 0xff << (8 * to))),
            }
        }
        let zero = self.b32(0);
        moves.into_iter().fold(zero, |result, ((word, distance), mask)| {
            let op = if distance < 0 { IntOp::LShr } else { IntOp::Shl };
            let moved = self.int_imm(op, word, (8 * distance.unsigned_abs()).into());
            let bytes = self.int_imm(IntOp::And, moved, mask.into());
            self.or(result, bytes)
        })
    }

    fn any_permute(&mut self, words: [Value; 2], selectors: Value) -> Value {
        // Selectors 8 to 15 index these two words as 0 to 7 index the sources.
        let table = [words[0], words[1], self.known_permute(words, 0x0b0a_0908), self.b32(0xffff_ff00)];
        let bytes = [0, 8, 16, 24].map(|start| {
            let selector = self.field(selectors, start, 8, false);
            let selector = self.int_imm(IntOp::UMin, selector, 13);
            let word = (0..3).rev().fold(table[3], |later, index| {
                let is_here = self.compare_imm(Predicate::SLt, selector, 4 * (index as u64 + 1));
                self.select(is_here, table[index], later)
            });
            let amount = self.int_imm(IntOp::Shl, selector, 3);
            self.lshr(word, amount)
        });
        self.join(&bytes, 8)
    }

    /// One step of the linear feedback shift register that stochastic rounding uses.
    pub(super) fn next_random(&mut self, state: Value) -> Value {
        let (shifted, carry) = (self.int_imm(IntOp::Shl, state, 1), self.int_imm(IntOp::AShr, state, 31));
        let feedback = self.int_imm(IntOp::And, carry, 197);
        self.xor(shifted, feedback)
    }
}
