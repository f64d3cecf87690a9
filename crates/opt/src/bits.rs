//! Drops work on bits that nothing reads, such as keeping the other half of a register around a 16-bit operation.

use wavelift_ir::IntOp::*;
use wavelift_ir::{BitOp, Cfg, FloatOp, Format, Function, Number, Op, Replacements, Type, Value};

use crate::pattern::{self, both_ways};
use crate::ranges::{Range, Ranges, low_bits};

/// How many operations [`equal_on`] looks through.
const MAX_STEPS: usize = 16;

pub(crate) fn run(f: &mut Function) {
    let cfg = Cfg::new(f);
    let ranges = Ranges::new(f, &cfg);
    let values: Vec<Value> = cfg.order.iter().flat_map(|&block| &f[block].insts).copied().collect();
    // A sum of fields has no carries only while all its bits are as they were.
    for &value in &values {
        if f[value].op == Op::Int(Add) && fields(f, value, |part| ranges.of(part)).is_some() {
            f[value].op = Op::Int(Or);
        }
    }
    let mut read = vec![0; f.values.len()];
    cfg.order.iter().filter_map(|&block| f[block].terminator.condition()).for_each(|test| read[test.index()] = 1);
    let mut work = values.clone();
    while let Some(user) = work.pop() {
        for (index, &arg) in f[user].args.iter().enumerate() {
            let bits = read_through(f, user, index, read[user.index()]) & f[arg].ty.ones();
            if bits & !read[arg.index()] != 0 {
                read[arg.index()] |= bits;
                work.push(arg);
            }
        }
    }
    let mut replacements = Replacements::new(f);
    for value in values {
        let (ty, range, wanted) = (f[value].ty, ranges.of(value), read[value.index()]);
        if matches!(ty, Type::B32 | Type::B64) && wanted != ty.ones() {
            let is_known = wanted & !(range.zeros | range.ones) == 0;
            let simpler =
                if is_known { f.constant(ty, range.ones) } else { equal_on(f, value, wanted, |part| ranges.of(part)) };
            replacements.set(value, simpler);
        }
    }
    replacements.apply(f);
    f.clean();
}

/// The bits of an argument that decide the `wanted` bits of an instruction's result, and its effect.
fn read_through(f: &Function, user: Value, index: usize, wanted: u64) -> u64 {
    let inst = &f[user];
    if let Some(bits) = read_by(f, inst.op, &inst.args, index) {
        return bits;
    }
    let (ones, up_to_highest) = (inst.ty.ones(), low_bits(64 - wanted.leading_zeros()));
    let constant = inst.args.get(1).and_then(|&arg| f.as_constant(arg));
    let amount = constant.map(|amount| amount % u64::from(inst.ty.bits().max(1)));
    match (inst.op, index, amount) {
        (Op::Int(And), 0, _) => wanted & constant.unwrap_or(ones),
        (Op::Int(And | Or | Xor) | Op::Bits(BitOp::Not) | Op::Phi | Op::Low | Op::ZeroExtend, ..) => wanted,
        (Op::Select | Op::ReadFirst, 1.., _) | (Op::ReadLane | Op::Shuffle | Op::Pack, 0, _) => wanted,
        (Op::Int(Add | Sub | Mul), ..) | (Op::Int(Shl), 0, None) => up_to_highest,
        (Op::Int(Shl), 0, Some(amount)) => wanted >> amount,
        (Op::Int(LShr), 0, Some(amount)) => wanted << amount,
        (Op::Int(AShr), 0, Some(amount)) if wanted <= ones >> amount => wanted << amount,
        (Op::Int(AShr), 0, Some(amount)) => ones << amount,
        (Op::High, ..) => wanted << 32,
        (Op::Pack, ..) => wanted >> 32,
        _ => u64::MAX,
    }
}

/// The bits that an operation ever reads of an argument, if those are not all.
pub(crate) fn read_by(f: &Function, op: Op, args: &[Value], index: usize) -> Option<u64> {
    match (op, index) {
        (Op::Int(Shl | LShr | AShr), 1) => Some(u64::from(f[args[0]].ty.bits() - 1)),
        (Op::ReadLane | Op::Shuffle, 1) | (Op::Send, 2) => Some(u64::from(f.wave_size - 1)),
        (Op::Store(access), 2) if access.bytes < 4 => Some(low_bits(8 * u32::from(access.bytes))),
        (Op::Float(FloatOp::Ldexp | FloatOp::Class, _), 1) | (Op::Float(FloatOp::DivFmas, _), 3) => None,
        (Op::Float(_, Format::F16) | Op::FloatCompare(_, Format::F16), _) => Some(0xffff),
        (Op::Convert { from: Number::Float(Format::F16), .. }, _) => Some(0xffff),
        _ => None,
    }
}

/// The two parts of a value that is their `Or`, however it is written.
pub(crate) fn fields(f: &Function, value: Value, range: impl Fn(Value) -> Range) -> Option<[Value; 2]> {
    let [a, b] = [Add, Or, Xor].into_iter().find_map(|op| pattern::args(f, value, Op::Int(op)))?;
    (f[value].op == Op::Int(Or) || range(a).zeros | range(b).zeros == u64::MAX).then_some([a, b])
}

/// An earlier value with the same bits where `wanted` has ones.
pub(crate) fn equal_on(f: &Function, mut value: Value, wanted: u64, range: impl Fn(Value) -> Range) -> Value {
    let up_to_highest = low_bits(64 - wanted.leading_zeros());
    for _ in 0..MAX_STEPS {
        let (Op::Int(op), &[a, b]) = (f[value].op, &f[value].args[..]) else { break };
        let is_neutral = |other| match op {
            And => wanted & !range(other).ones == 0,
            Or | Xor => wanted & !range(other).zeros == 0,
            Add if fields(f, value, &range).is_some() => wanted & !range(other).zeros == 0,
            Add => up_to_highest & !range(other).zeros == 0,
            _ => false,
        };
        value = match both_ways([a, b]).find(|&[_, other]| is_neutral(other)) {
            Some([kept, _]) => kept,
            None if let (AShr, Some((inner, amount))) = (op, pattern::with_constant(f, a, Shl))
                && f.as_constant(b) == Some(amount)
                && wanted <= f[a].ty.ones() >> amount =>
            {
                inner
            }
            None => break,
        };
    }
    value
}
