//! Removes the branch around a few cheap operations, which cost less than testing the mask.
//!
//! It follows `near`, which has proved that a lane outside the mask may take either way.

use wavelift_ir::{FloatOp, Function, Op, Terminator};

use crate::flow;

/// The most operations that are run whatever the mask is.
const MAX_OPERATIONS: usize = 12;

fn is_cheap(op: Op) -> bool {
    op.is_elementwise() && !op.is_compound() && !matches!(op, Op::Float(FloatOp::Div | FloatOp::Sqrt, _))
}

pub(crate) fn run(f: &mut Function) {
    for block in flow::all_blocks(f) {
        if let Terminator::Branch(test, [body, join]) = f[block].terminator
            && f[test].op == Op::AnyNear
            && f[body].terminator == Terminator::Jump(join)
            && f[body].predecessors.len() == 1
            && f[body].insts.len() <= MAX_OPERATIONS
            && f[body].insts.iter().all(|&value| is_cheap(f[value].op))
        {
            f.terminate(block, Terminator::Jump(body));
        }
    }
    f.clean();
}
