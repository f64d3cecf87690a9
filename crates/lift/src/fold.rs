//! What is simplified as it is emitted: constants, identities, and the round trips through registers.

use wavelift_ir::{BitOp, Build, Function, Input, IntOp, Op, Predicate, Type, Value, eval};

use crate::lifter::Lifter;

/// A simpler value that equals the operation's result, if one is in plain sight.
pub(crate) fn fold(l: &mut Lifter, op: Op, args: &[Value]) -> Option<Value> {
    let f = &mut l.function;
    if op.is_elementwise() && args.len() <= 3 && args.iter().all(|&arg| f.as_constant(arg).is_some()) {
        let bits = std::array::from_fn(|index| args.get(index).and_then(|&arg| f.as_constant(arg)).unwrap_or(0));
        let result = eval::elementwise(op, f[args[0]].ty, bits)?;
        let ty = op.result_type(|index| f[args[index]].ty);
        return Some(f.constant(ty, result));
    }
    match (op, args) {
        (Op::Int(op), &[a, b]) => integer(l, op, a, b),
        (Op::Bits(BitOp::Not), &[a]) => argument_of(f, op, a),
        (Op::Select, &[condition, a, b]) => select(l, condition, a, b),
        (Op::Compare(predicate @ (Predicate::Eq | Predicate::Ne)), &[a, b]) => {
            let differ = differ(l, a, b)?;
            Some(if predicate == Predicate::Ne { differ } else { l.not(differ) })
        }
        (Op::Pack, &[low, high]) => {
            let whole = argument_of(f, Op::Low, low).filter(|&x| argument_of(f, Op::High, high) == Some(x));
            whole.or_else(|| (l.as_constant(high) == Some(0)).then(|| l.zero_extend(low)))
        }
        (Op::Low, &[a]) => matches!(f[a].op, Op::Pack | Op::ZeroExtend | Op::SignExtend).then(|| f[a].args[0]),
        (Op::High, &[a]) => match f[a].op {
            Op::Pack => Some(f[a].args[1]),
            Op::ZeroExtend => Some(l.b32(0)),
            _ => None,
        },
        (Op::LaneBit, &[a]) => known_mask(f, a).or_else(|| chosen_mask(l, a)),
        (Op::Ballot, &[mask]) => {
            let all = u64::MAX >> (64 - f.wave_size);
            f.as_constant(mask).map(|bit| l.b64(bit * all))
        }
        (Op::Any, &[mask]) if f[mask].op == Op::Input(Input::LaneLive) => Some(l.bool(true)),
        (Op::Any | Op::ReadLane | Op::Shuffle, &[a, ..]) | (Op::ReadFirst, &[_, a]) => f.as_constant(a).map(|_| a),
        _ => None,
    }
}

/// The first argument of `value`, if `op` made it.
pub(crate) fn argument_of(f: &Function, op: Op, value: Value) -> Option<Value> {
    (f[value].op == op).then(|| f[value].args[0])
}

/// The mask that a number was made from, if the number has one bit for each lane and no others.
pub(crate) fn ballot_of(f: &Function, number: Value) -> Option<Value> {
    match f[number].op {
        Op::Ballot => Some(f[number].args[0]),
        Op::Low | Op::ZeroExtend if f.wave_size == 32 => ballot_of(f, f[number].args[0]),
        _ => None,
    }
}

/// The mask that a number stands for, where that takes no instruction.
pub(crate) fn known_mask(f: &mut Function, number: Value) -> Option<Value> {
    let all = u64::MAX >> (64 - f.wave_size);
    match f.as_constant(number).map(|bits| bits & all) {
        Some(bits) if bits == 0 || bits == all => Some(f.constant(Type::Bool, bits)),
        _ => ballot_of(f, number),
    }
}

/// The mask for a choice between two masks, which is how a uniform condition becomes one.
fn chosen_mask(l: &mut Lifter, number: Value) -> Option<Value> {
    let f = &mut l.function;
    let choice = argument_of(f, Op::ZeroExtend, number).filter(|_| f.wave_size == 32).unwrap_or(number);
    let condition = argument_of(f, Op::Select, choice)?;
    let (a, b) = (known_mask(f, f[choice].args[1])?, known_mask(f, f[choice].args[2])?);
    Some(l.select(condition, a, b))
}

/// Whether `wide` holds wherever `narrow` does, as far as a few steps show.
pub(crate) fn implies(f: &Function, narrow: Value, wide: Value) -> bool {
    fn within(f: &Function, narrow: Value, wide: Value, steps: u32) -> bool {
        narrow == wide
            || steps > 0
                && f[narrow].op == Op::Int(IntOp::And)
                && f[narrow].args.iter().any(|&part| within(f, part, wide, steps - 1))
    }
    within(f, narrow, wide, 4)
}

fn integer(l: &mut Lifter, op: IntOp, a: Value, b: Value) -> Option<Value> {
    use IntOp::*;
    let f = &l.function;
    let ty = f[a].ty;
    if f.as_constant(a).is_some() && matches!(op, Add | Mul | And | Or | Xor) {
        return Some(l.int(op, b, a));
    }
    match (op, f.as_constant(b)) {
        (Add | Sub | Or | Xor | Shl | LShr | AShr, Some(0)) | (Mul, Some(1)) => Some(a),
        (And | Mul, Some(0)) => Some(b),
        (And, Some(bits)) if bits == ty.ones() => Some(a),
        (Or, Some(bits)) if bits == ty.ones() => Some(b),
        (Xor, Some(bits)) if bits == ty.ones() => Some(l.not(a)),
        (Xor | Sub, _) if a == b => Some(l.constant_like(a, 0)),
        (And | Or, _) if implies(f, a, b) => Some(if op == And { a } else { b }),
        (And | Or, _) if implies(f, b, a) => Some(if op == And { b } else { a }),
        _ => None,
    }
}

fn select(l: &mut Lifter, condition: Value, a: Value, b: Value) -> Option<Value> {
    let f = &l.function;
    match f.as_constant(condition) {
        Some(0) => Some(b),
        Some(_) => Some(a),
        None if a == b => Some(a),
        None if argument_of(f, Op::Select, b) == Some(condition) => Some(l.select(condition, a, l.function[b].args[2])),
        None if f[a].ty != Type::Bool => None,
        None => match (f.as_constant(a), f.as_constant(b)) {
            (_, Some(0)) => Some(l.and(condition, a)),
            (Some(0), Some(1)) => Some(l.not(condition)),
            _ => None,
        },
    }
}

/// Whether two numbers differ, where one is a mask and the other a mask or zero.
fn differ(l: &mut Lifter, a: Value, b: Value) -> Option<Value> {
    let mask = ballot_of(&l.function, a)?;
    let other = if l.as_constant(b) == Some(0) { l.bool(false) } else { ballot_of(&l.function, b)? };
    let difference = l.xor(mask, other);
    Some(l.any(difference))
}
