//! Makes a flat access global where its address is made of kernel arguments and indices alone.
//!
//! The host has no pointers into LDS or scratch to pass. A pointer that is loaded from other memory may be anything.

use wavelift_ir::{Function, Input, IntOp, LOCAL_APERTURE, Op, Space, Value};

use crate::{flow, pattern, property};

/// Constants up to this size are offsets or scales, which do not reach the apertures from host memory.
const MAX_OFFSET: u64 = LOCAL_APERTURE >> 8;

pub(crate) fn run(f: &mut Function) {
    let is_flat = |f: &Function, value: Value| f[value].op.space() == Some(Space::Flat);
    let accesses: Vec<Value> =
        flow::all_blocks(f).flat_map(|block| &f[block].insts).copied().filter(|&value| is_flat(f, value)).collect();
    if accesses.is_empty() {
        return;
    }
    let is_argument = |half: Value| {
        let load =
            matches!(f[half].op, Op::Extract(_)).then(|| f[half].args[0]).filter(|&load| f[load].op.space().is_some());
        let base = load
            .map(|load| f[load].args[1])
            .map(|at| pattern::with_constant(f, at, IntOp::Add).map_or(at, |(base, _)| base));
        base.is_some_and(|base| f[base].op == Op::Input(Input::Kernarg))
    };
    let is_plain = property::solve(f, |value, is_plain| match (f[value].op, &f[value].args[..]) {
        (Op::Const(bits), _) => (bits as i64).unsigned_abs() < MAX_OFFSET,
        (Op::Input(_) | Op::ZeroExtend | Op::SignExtend, _) => true,
        (Op::Pack, &[_, high]) => is_argument(high),
        (Op::Int(IntOp::Shl), &[scaled, amount]) => {
            is_plain(scaled) && f.as_constant(amount).is_some_and(|amount| amount < 12)
        }
        (Op::Select, [_, sources @ ..]) | (Op::Phi | Op::Int(IntOp::Add | IntOp::Sub | IntOp::Mul), sources) => {
            sources.iter().all(|&source| is_plain(source))
        }
        _ => false,
    });
    for access in accesses {
        if is_plain[f[access].args[1].index()] {
            f[access].op = in_space(f[access].op, Space::Global);
        }
    }
}

/// The same access, to another space.
pub(crate) fn in_space(mut op: Op, new: Space) -> Op {
    match &mut op {
        Op::Load(access) | Op::Store(access) => access.space = new,
        Op::Atomic(_, space) => *space = new,
        _ => {}
    }
    op
}
