//! Scalar integer arithmetic, comparisons, moves and bit manipulation.

use wavelift_ir::{BitOp, Build, IntOp, Op, Predicate, Value};
use wavelift_isa::{Condition, Instruction, Type};

use super::write_result;
use crate::lifter::{Lifter, Result, Unsupported};

pub(super) fn lift(l: &mut Lifter, inst: &Instruction) -> Result {
    let (stem, types) = (inst.op.stem(), inst.op.types());
    let ty = types[types.len() - 1];
    // Shift amounts, bit numbers and field specifications have 32 bits in 64-bit operations too.
    let narrow_sources = match stem {
        "s_bfm" | "s_bitset0" | "s_bitset1" => 0,
        "s_lshl" | "s_lshr" | "s_ashr" | "s_bfe" | "s_bitcmp0" | "s_bitcmp1" => 1,
        _ => 2,
    };
    let mut sources = [l.b32(0); 2];
    for (index, source) in inst.src.iter().enumerate().take(2) {
        let read_as = if index >= narrow_sources || ty.bits() < 32 { Type::B32 } else { ty };
        sources[index] = l.read(source.operand, read_as)?;
    }
    let [a, b] = sources;
    if let Some(condition) = test(l, inst, a, b) {
        l.set_scc(condition);
        return Ok(());
    }
    if stem.starts_with("s_movrel") {
        return move_relative(l, inst);
    }
    let result = if let Some((result, scc)) = with_flag(l, stem, ty, a, b) {
        l.set_scc(scc);
        result
    } else if let Some(result) = with_nonzero_flag(l, stem, ty, a, b) {
        let nonzero = l.compare_imm(Predicate::Ne, result, 0);
        l.set_scc(nonzero);
        result
    } else {
        without_flag(l, inst, ty, a, b)?
    };
    write_result(l, inst, result)
}

/// Operations that only set SCC.
fn test(l: &mut Lifter, inst: &Instruction, a: Value, b: Value) -> Option<Value> {
    use Predicate::*;
    let (less, at_most) = if inst.op.types()[0].is_signed() { (SLt, SLe) } else { (ULt, ULe) };
    Some(match (inst.op.stem(), inst.op.condition()) {
        (_, Some(Condition::Eq)) => l.compare(Eq, a, b),
        (_, Some(Condition::Lg)) => l.compare(Ne, a, b),
        (_, Some(Condition::Lt)) => l.compare(less, a, b),
        (_, Some(Condition::Le)) => l.compare(at_most, a, b),
        (_, Some(Condition::Gt)) => l.compare(less, b, a),
        (_, Some(Condition::Ge)) => l.compare(at_most, b, a),
        (stem @ ("s_bitcmp0" | "s_bitcmp1"), _) => {
            let shifted = l.lshr(a, b);
            let bit = l.int_imm(IntOp::And, shifted, 1);
            l.compare_imm(if stem == "s_bitcmp0" { Eq } else { Ne }, bit, 0)
        }
        _ => return None,
    })
}

/// Operations whose SCC is a carry, an overflow or a choice.
fn with_flag(l: &mut Lifter, stem: &str, ty: Type, a: Value, b: Value) -> Option<(Value, Value)> {
    let no_carry = l.bool(false);
    Some(match (stem, ty) {
        ("s_add", Type::U32) => l.add_with_carry(a, b, no_carry),
        ("s_sub", Type::U32) => l.sub_with_borrow(a, b, no_carry),
        ("s_addc", _) => l.add_with_carry(a, b, l.scc()),
        ("s_subb", _) => l.sub_with_borrow(a, b, l.scc()),
        ("s_add" | "s_sub", Type::I32) => {
            let result = if stem == "s_add" { l.add(a, b) } else { l.sub(a, b) };
            // It overflows if the result moves away from `a` in the direction that `b` does not ask for.
            let (zero, fell) = (l.b32(0), l.compare(Predicate::SLt, result, a));
            let should_fall =
                if stem == "s_add" { l.compare(Predicate::SLt, b, zero) } else { l.compare(Predicate::SLt, zero, b) };
            (result, l.xor(fell, should_fall))
        }
        ("s_min" | "s_max", _) => {
            let (less, min, max) = match ty {
                Type::I32 => (Predicate::SLt, IntOp::SMin, IntOp::SMax),
                _ => (Predicate::ULt, IntOp::UMin, IntOp::UMax),
            };
            let is_less = l.compare(less, a, b);
            if stem == "s_min" { (l.int(min, a, b), is_less) } else { (l.int(max, a, b), l.not(is_less)) }
        }
        ("s_lshl1_add" | "s_lshl2_add" | "s_lshl3_add" | "s_lshl4_add", _) => {
            let amount = u64::from(stem.as_bytes()[6] - b'0');
            let (shifted, lost) = (l.int_imm(IntOp::Shl, a, amount), l.int_imm(IntOp::LShr, a, 32 - amount));
            let (sum, carry) = l.add_with_carry(shifted, b, no_carry);
            let shifted_out = l.compare_imm(Predicate::Ne, lost, 0);
            (sum, l.or(carry, shifted_out))
        }
        _ => return None,
    })
}

/// Operations that set SCC if their result is not zero.
fn with_nonzero_flag(l: &mut Lifter, stem: &str, ty: Type, a: Value, b: Value) -> Option<Value> {
    Some(match stem {
        "s_lshl" => l.shl(a, b),
        "s_lshr" => l.lshr(a, b),
        "s_ashr" => l.ashr(a, b),
        "s_bfe" => extract_field(l, ty, a, b),
        "s_abs" | "s_absdiff" => {
            let (value, zero) = (l.sub(a, b), l.b32(0));
            let negated = l.sub(zero, value);
            l.int(IntOp::SMax, value, negated)
        }
        "s_bcnt0" | "s_bcnt1" => {
            let bits = if stem == "s_bcnt0" { l.not(a) } else { a };
            count_bits(l, BitOp::Popcount, bits)
        }
        "s_wqm" => {
            let quads = nonzero_quads(l, a);
            l.int_imm(IntOp::Mul, quads, 15)
        }
        "s_quadmask" => {
            let quads = nonzero_quads(l, a);
            let steps = [(3, 0x0303_0303_0303_0303), (6, 0x000f_000f_000f_000f), (12, 0xff_0000_00ff), (24, 0xffff)];
            steps.into_iter().fold(quads, |bits, (distance, kept)| smear(l, IntOp::LShr, bits, distance, kept))
        }
        _ => return None,
    })
}

/// Operations that leave SCC alone.
fn without_flag(l: &mut Lifter, inst: &Instruction, ty: Type, a: Value, b: Value) -> Result<Value> {
    let stem = inst.op.stem();
    let old =
        |l: &mut Lifter| l.read(wavelift_isa::Operand::Register(inst.dst.ok_or(Unsupported::default())?.register), ty);
    let one = if ty.bits() == 64 { l.b64(1) } else { l.b32(1) };
    Ok(match stem {
        "s_mov" => a,
        "s_cselect" => l.select(l.scc(), a, b),
        "s_cmov" => old(l).map(|old| l.select(l.scc(), a, old))?,
        "s_add" | "s_add_nc" => l.add(a, b),
        "s_sub" | "s_sub_nc" => l.sub(a, b),
        "s_mul" => l.mul(a, b),
        "s_mul_hi" => l.int(if ty.is_signed() { IntOp::MulHiS } else { IntOp::MulHiU }, a, b),
        "s_brev" => l.emit(Op::Bits(BitOp::Reverse), &[a]),
        "s_sext" => l.signed_field(a, 0, ty.bits()),
        "s_bfm" => {
            let power = l.shl(one, a);
            let ones = l.sub(power, one);
            l.shl(ones, b)
        }
        "s_bitset0" | "s_bitset1" => {
            let (old, bit) = (old(l)?, l.shl(one, a));
            let others = l.not(bit);
            if stem == "s_bitset0" { l.and(old, others) } else { l.or(old, bit) }
        }
        "s_ctz" => find_bit(l, BitOp::Ctz, a),
        "s_clz" => find_bit(l, BitOp::Clz, a),
        "s_ff0" => {
            let inverted = l.not(a);
            find_bit(l, BitOp::Ctz, inverted)
        }
        "s_cls" => {
            let sign = l.int_imm(IntOp::AShr, a, (ty.bits() - 1).into());
            let unlike_sign = l.xor(a, sign);
            find_bit(l, BitOp::Clz, unlike_sign)
        }
        "s_pack_ll" | "s_pack_lh" | "s_pack_hl" | "s_pack_hh" => {
            let offset = |letter: usize| if stem.as_bytes()[letter] == b'h' { 16 } else { 0 };
            let (low, high) = (l.field(a, offset(7), 16), l.field(b, offset(8), 16));
            l.bit_fields(&[(low, 0), (high, 16)])
        }
        "s_bitreplicate" => {
            let wide = l.zero_extend(a);
            let spread = [16, 8, 4, 2, 1]
                .into_iter()
                .fold(wide, |bits, distance| smear(l, IntOp::Shl, bits, distance, u64::MAX / ((1 << distance) + 1)));
            l.int_imm(IntOp::Mul, spread, 3)
        }
        _ => return Err(Unsupported::default()),
    })
}

/// `(bits | bits shifted) & kept`
fn smear(l: &mut Lifter, shift: IntOp, bits: Value, distance: u64, kept: u64) -> Value {
    let shifted = l.int_imm(shift, bits, distance);
    let both = l.or(bits, shifted);
    l.int_imm(IntOp::And, both, kept)
}

/// The lowest bit of each group of four tells whether any of the four is set.
fn nonzero_quads(l: &mut Lifter, bits: Value) -> Value {
    let pairs = smear(l, IntOp::LShr, bits, 1, u64::MAX);
    smear(l, IntOp::LShr, pairs, 2, 0x1111_1111_1111_1111)
}

fn count_bits(l: &mut Lifter, op: BitOp, bits: Value) -> Value {
    let count = l.emit(Op::Bits(op), &[bits]);
    if l.function[count].ty == wavelift_ir::Type::B64 { l.low(count) } else { count }
}

/// The number of zeros before the first one, or -1 if there is none.
fn find_bit(l: &mut Lifter, op: BitOp, bits: Value) -> Value {
    let (count, found, none) = (count_bits(l, op, bits), l.compare_imm(Predicate::Ne, bits, 0), l.b32(u32::MAX));
    l.select(found, count, none)
}

/// `s_bfe`. A field that is as wide as the type, or wider, has all the bits from its offset on.
fn extract_field(l: &mut Lifter, ty: Type, value: Value, specification: Value) -> Value {
    let shift = if ty.is_signed() { IntOp::AShr } else { IntOp::LShr };
    let offset = l.int_imm(IntOp::And, specification, (ty.bits() - 1).into());
    let (shifted, width, all) = (l.int(shift, value, offset), l.field(specification, 16, 7), l.b32(ty.bits()));
    let width = l.int(IntOp::UMin, width, all);
    let unused = l.sub(all, width);
    let field = if ty.is_signed() {
        let raised = l.shl(shifted, unused);
        l.ashr(raised, unused)
    } else {
        let ones = l.constant_like(value, u64::MAX);
        let kept = l.lshr(ones, unused);
        l.and(shifted, kept)
    };
    let (is_empty, zero) = (l.compare_imm(Predicate::Eq, width, 0), l.constant_like(value, 0));
    l.select(is_empty, zero, field)
}

/// Moves whose source or destination is M0 registers further on.
fn move_relative(l: &mut Lifter, inst: &Instruction) -> Result {
    let (dst, m0) = (inst.dst.ok_or(Unsupported::default())?.register, l.m0());
    let (from, to) = match inst.op.stem() {
        "s_movrels" => (Some(m0), None),
        "s_movreld" => (None, Some(m0)),
        _ => (Some(l.field(m0, 0, 10)), Some(l.field(m0, 16, 10))),
    };
    let values: Vec<_> = match (from, inst.src[0].operand.register()) {
        (Some(index), Some(base)) => base.dwords().map(|dword| l.read_indexed(dword, index)).collect(),
        (Some(_), None) => return Err(Unsupported("the source is not a register")),
        (None, _) => l.read(inst.src[0].operand, inst.op.types()[0]).map(|value| l.split(value).to_vec())?,
    };
    for (dword, value) in dst.dwords().zip(values) {
        match to {
            Some(index) => l.write_indexed(dword, index, value),
            None => l.write(dword, value),
        }
    }
    Ok(())
}
