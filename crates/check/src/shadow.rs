//! For each operation, which bits of its result depend on bits that were never written.
//!
//! Logic, shifts and moves are followed bit by bit, so that padding and the unused half of a register stay harmless.

use wavelift_ir::{Append, BitOp, Build, FloatOp, Format, IntOp, Number, Op, Predicate, Type, Value};

/// Which bits of a value are undefined. Each form says more, and costs more, than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shadow {
    /// None, ever.
    Clean,
    /// All of them, in the lanes where this `Bool` holds. The shadow of a `Bool` has this form.
    Whole(Value),
    /// Those set in this value, which has the same type.
    Bits(Value),
}

use Shadow::{Bits, Clean, Whole};

impl Shadow {
    pub fn rank(self) -> u8 {
        match self {
            Clean => 0,
            Whole(_) => 1,
            Bits(_) => 2,
        }
    }

    /// A shadow from its bits.
    pub fn of(b: &Append<'_>, bits: Value) -> Self {
        if b.function[bits].ty == Type::Bool { Whole(bits) } else { Bits(bits) }
    }

    /// The `Bool` that says whether any bit is undefined.
    pub fn any(self, b: &mut Append<'_>) -> Value {
        match self {
            Clean => b.bool(false),
            Whole(lanes) => lanes,
            Bits(bits) => b.compare_imm(Predicate::Ne, bits, 0),
        }
    }

    /// The undefined bits of a value of this type.
    pub fn bits(self, b: &mut Append<'_>, ty: Type) -> Value {
        let (none, all) = (b.function.constant(ty, 0), b.function.constant(ty, u64::MAX));
        match self {
            Clean => none,
            Whole(lanes) if ty != Type::Bool => b.select(lanes, all, none),
            Whole(bits) | Bits(bits) => bits,
        }
    }

    fn smeared(self, b: &mut Append<'_>) -> Self {
        if self == Clean { Clean } else { Whole(self.any(b)) }
    }

    /// Undefined where either is, for values of this type.
    fn union(self, other: Self, b: &mut Append<'_>, ty: Type) -> Self {
        match (self, other) {
            (Clean, only) | (only, Clean) => only,
            (Whole(x), Whole(y)) if x == y => self,
            (Whole(x), Whole(y)) => Whole(b.or(x, y)),
            _ => {
                let (x, y) = (self.bits(b, ty), other.bits(b, ty));
                Bits(b.or(x, y))
            }
        }
    }
}

/// The shadow of an operation that is elementwise or cross-lane.
pub(crate) fn propagate(b: &mut Append<'_>, value: Value, shadows: &[Shadow]) -> Shadow {
    if shadows.iter().all(|&shadow| shadow == Clean) {
        return Clean;
    }
    let inst = b.function[value].clone();
    let (args, ty, first) = (&inst.args[..], inst.ty, shadows[0]);
    let types: Vec<_> = args.iter().map(|&arg| b.function[arg].ty).collect();
    // The operation itself, with one argument replaced by its shadow. Any other undefined argument spoils it all.
    let moved = |b: &mut Append<'_>, data: usize| {
        let others = shadows.iter().enumerate().filter(|&(index, _)| index != data && types[index] != Type::Bool);
        let spoiled = smear_all(b, others.map(|(_, &shadow)| shadow));
        if shadows[data] == Clean {
            return spoiled;
        }
        let mut args = inst.args.clone();
        args[data] = shadows[data].bits(b, types[data]);
        let bits = b.emit(inst.op, &args);
        Shadow::of(b, bits).union(spoiled, b, ty)
    };
    match inst.op {
        Op::Int(op @ (IntOp::And | IntOp::Or)) => {
            // A defined 0 settles an and, and a defined 1 an or.
            let open = |b: &mut Append<'_>, index: usize| {
                let unsettling = if op == IntOp::And { args[index] } else { b.not(args[index]) };
                let own = (shadows[index] != Clean).then(|| shadows[index].bits(b, ty));
                (own, own.map_or(unsettling, |own| b.or(unsettling, own)))
            };
            let bits = match shadows.iter().position(|&shadow| shadow == Clean) {
                Some(clean) => {
                    let (undefined, (_, open)) = (shadows[1 - clean].bits(b, ty), open(b, clean));
                    b.and(undefined, open)
                }
                None => {
                    let [(x, x_open), (y, y_open)] = [open(b, 0), open(b, 1)];
                    let (either, both_open) =
                        (b.or(x.expect("it is not clean"), y.expect("it is not clean")), b.and(x_open, y_open));
                    b.and(either, both_open)
                }
            };
            Shadow::of(b, bits)
        }
        Op::Int(IntOp::Mul) if matches!(first, Bits(_)) && b.function.as_constant(args[1]).is_some() => {
            let (factor, bits) = (b.function.as_constant(args[1]).unwrap_or(0), first.bits(b, ty));
            Bits(b.int_imm(IntOp::Mul, bits, factor & factor.wrapping_neg()))
        }
        // Carries are not followed: compilers add whole registers of which they want only the low bits.
        Op::Int(IntOp::Add | IntOp::Sub | IntOp::Mul | IntOp::Xor) => first.union(shadows[1], b, ty),
        Op::Bits(BitOp::Not) | Op::Float(FloatOp::Neg | FloatOp::Abs, _) => first,
        Op::Low | Op::High | Op::SignExtend if matches!(first, Whole(_)) => first,
        Op::Low | Op::High | Op::SignExtend | Op::ZeroExtend | Op::Bits(BitOp::Reverse) => moved(b, 0),
        Op::Int(IntOp::Shl | IntOp::LShr | IntOp::AShr) | Op::Ballot | Op::LaneBit | Op::ReadLane | Op::Shuffle => {
            moved(b, 0)
        }
        Op::ReadFirst | Op::Send if shadows[1] == Clean => Clean,
        Op::ReadFirst | Op::Send => {
            let mut args = inst.args.clone();
            args[1] = shadows[1].bits(b, Type::B32);
            Bits(b.emit(inst.op, &args))
        }
        Op::Pack => {
            let [low, high] = [0, 1].map(|half| shadows[half].bits(b, Type::B32));
            Bits(b.pack(low, high))
        }
        Op::Select => {
            let chosen = match shadows[1].rank().max(shadows[2].rank()) {
                0 => Clean,
                rank => {
                    let form = if rank == 1 { Type::Bool } else { ty };
                    let [yes, no] = [1, 2].map(|index| shadows[index].bits(b, form));
                    let bits = b.select(args[0], yes, no);
                    Shadow::of(b, bits)
                }
            };
            chosen.union(first, b, ty)
        }
        Op::Any | Op::AnyNear => {
            let undefined = first.any(b);
            let defined = b.not(undefined);
            let surely = b.and(args[0], defined);
            let (settled, open) = (b.any(surely), b.any(undefined));
            let unsettled = b.not(settled);
            Whole(b.and(open, unsettled))
        }
        Op::Compare(predicate) if shadows.iter().any(|shadow| matches!(shadow, Bits(_))) => {
            Whole(compare(b, predicate, [args[0], args[1]], [first, shadows[1]]))
        }
        Op::Float(..) | Op::FloatCompare(..) | Op::Convert { .. } => {
            let (reads_halves, writes_half) = match inst.op {
                Op::Convert { from, to, .. } => (from == Number::Float(Format::F16), to == Number::Float(Format::F16)),
                Op::Float(_, Format::F16) | Op::FloatCompare(_, Format::F16) => (true, ty == Type::B32),
                _ => (false, false),
            };
            let used = |&shadow: &Shadow| match shadow {
                Bits(bits) if reads_halves => Bits(b.int_imm(IntOp::And, bits, 0xffff)),
                other => other,
            };
            let used: Vec<_> = shadows.iter().map(used).collect();
            let spoiled = smear_all(b, used.into_iter());
            if !writes_half {
                return spoiled;
            }
            let (lanes, half, none) = (spoiled.any(b), b.b32(0xffff), b.b32(0));
            Bits(b.select(lanes, half, none))
        }
        Op::Matrix(_) => Clean,
        _ => smear_all(b, shadows.iter().copied()),
    }
}

fn smear_all(b: &mut Append<'_>, shadows: impl Iterator<Item = Shadow>) -> Shadow {
    shadows.fold(Clean, |all, shadow| shadow.smeared(b).union(all, b, Type::Bool))
}

/// Whether the undefined bits could change a comparison's outcome.
fn compare(b: &mut Append<'_>, predicate: Predicate, values: [Value; 2], shadows: [Shadow; 2]) -> Value {
    let ty = b.function[values[0]].ty;
    if matches!(predicate, Predicate::Eq | Predicate::Ne) {
        let undefined = shadows[0].union(shadows[1], b, ty);
        let (bits, difference) = (undefined.bits(b, ty), b.xor(values[0], values[1]));
        let known = b.or(difference, bits);
        let (open, unsettled) = (undefined.any(b), b.compare(Predicate::Eq, known, bits));
        return b.and(open, unsettled);
    }
    // Compilers test a field in the high bits by comparing the whole register with a constant.
    if values.iter().all(|&value| b.function.as_constant(value).is_none()) {
        return smear_all(b, shadows.into_iter()).any(b);
    }
    let side = usize::from(shadows[0] == Clean);
    let bits = shadows[side].bits(b, ty);
    let sign = if matches!(predicate, Predicate::SLt | Predicate::SLe) { 1 << (ty.bits() - 1) } else { 0 };
    let (ones, undefined_sign) = (b.or(values[side], bits), b.int_imm(IntOp::And, bits, sign));
    let greatest = b.xor(ones, undefined_sign);
    let [high, low] = [greatest, b.xor(greatest, bits)].map(|extreme| {
        let mut values = values;
        values[side] = extreme;
        b.compare(predicate, values[0], values[1])
    });
    b.xor(high, low)
}

#[cfg(test)]
mod tests {
    use wavelift_ir::{Block, Function, eval};

    use super::*;

    fn evaluate(f: &Function, value: Value) -> u64 {
        let args = &f[value].args;
        let bits = || std::array::from_fn(|index| args.get(index).map_or(0, |&arg| evaluate(f, arg)));
        f.as_constant(value).unwrap_or_else(|| eval::elementwise(f[value].op, f[args[0]].ty, bits()).unwrap())
    }

    #[test]
    fn exact_rules_mark_just_the_bits_that_undefined_bits_can_change() {
        let mut random = fastrand::Rng::with_seed(8);
        let integers = [IntOp::And, IntOp::Or, IntOp::Xor, IntOp::Shl, IntOp::LShr, IntOp::AShr].map(Op::Int);
        let predicates = [Predicate::Eq, Predicate::Ne, Predicate::ULt, Predicate::ULe, Predicate::SLt, Predicate::SLe];
        for op in integers.into_iter().chain(predicates.map(Op::Compare)).cycle().take(12_000) {
            let mut few_bits = || (0..3).fold(0, |bits, _| bits | 1u32 << [0, 1, 9, 30, 31][random.usize(..5)]);
            let (values, undefined) = ([few_bits(), few_bits()], few_bits());
            let side = usize::from(random.bool() && !matches!(op, Op::Int(IntOp::Shl | IntOp::LShr | IntOp::AShr)));
            let outcome = |garbage: u32| {
                let mut args = [values[0].into(), values[1].into(), 0];
                args[side] ^= u64::from(garbage);
                eval::elementwise(op, Type::B32, args).unwrap()
            };
            let subsets = std::iter::successors(Some(undefined), |&subset| Some(subset.checked_sub(1)? & undefined));
            let changeable = subsets.fold(0, |bits, garbage| bits | outcome(garbage) ^ outcome(0));

            let b = &mut Append { function: &mut Function::new(32), block: Block::ENTRY, pc: 0 };
            let (args, mut shadows) = (values.map(|bits| b.b32(bits)), [Clean; 2]);
            shadows[side] = Bits(b.b32(undefined));
            let value = b.emit(op, &args);
            let ty = b.function[value].ty;
            let marked = propagate(b, value, &shadows).bits(b, ty);
            assert_eq!(evaluate(b.function, marked), changeable, "{op:?} {values:x?}, side {side} {undefined:x}");
        }
    }
}
