//! Looks at how a value was made.

use wavelift_ir::{Function, IntOp, Op, Value};

/// The arguments of a value, if this operation made it.
pub(crate) fn args<const N: usize>(f: &Function, value: Value, op: Op) -> Option<[Value; N]> {
    if f[value].op == op { f[value].args[..].try_into().ok() } else { None }
}

/// The first argument and the constant second one, if this operation made the value. A shift's is below the width.
pub(crate) fn with_constant(f: &Function, value: Value, op: IntOp) -> Option<(Value, u64)> {
    let [a, b] = args(f, value, Op::Int(op))?;
    let is_shift = matches!(op, IntOp::Shl | IntOp::LShr | IntOp::AShr);
    Some((a, f.as_constant(b)? & if is_shift { u64::from(f[a].ty.bits() - 1) } else { u64::MAX }))
}

/// A pair, and the same the other way round.
pub(crate) fn both_ways<T: Copy>([a, b]: [T; 2]) -> impl Iterator<Item = [T; 2]> {
    [[a, b], [b, a]].into_iter()
}
