//! Finds the writes that may be releases. Most AMD GPUs release by waiting for earlier stores, which leaves no IR.

use rustc_hash::FxHashSet;
use wavelift_ir::{Cfg, Function, Op, Scope, Space, Value};

use crate::address::instructions;

/// The atomics and coherent stores that can follow a write to global memory with no fence in between.
pub fn releases(f: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    let is_global = |op: Op| matches!(op.space(), Some(Space::Global | Space::Flat));
    let polls = |op: Op| is_global(op) && matches!(op, Op::Load(access) if access.coherent);
    // Without this, each atomic of a histogram would wait for the one before.
    let has = |wanted: &dyn Fn(Op) -> bool| instructions(f, cfg).any(|value| wanted(f[value].op));
    let communicates = has(&polls) && has(&|op| op == Op::Yield);
    let (mut releases, mut enters_dirty) = (FxHashSet::default(), vec![false; f.blocks.len()]);
    let mut work: Vec<_> = cfg.order.iter().rev().copied().collect();
    while let Some(block) = work.pop() {
        let mut is_dirty = enters_dirty[block.index()];
        for &value in &f[block].insts {
            match f[value].op {
                Op::Fence(Scope::Device | Scope::System) => is_dirty = false,
                op if !is_global(op) => {}
                Op::Store(access) if !access.coherent => is_dirty = true,
                Op::Store(_) | Op::Atomic(..) => {
                    releases.extend(is_dirty.then_some(value));
                    // A fence under the write's own mask leaves the other lanes as they were.
                    is_dirty = communicates || is_dirty && f.as_constant(f[value].args[0]).is_none();
                }
                _ => {}
            }
        }
        for &next in f[block].terminator.successors() {
            if is_dirty && !std::mem::replace(&mut enters_dirty[next.index()], true) {
                work.push(next);
            }
        }
    }
    releases
}
