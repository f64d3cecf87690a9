//! Finds the values that have a property which passes from arguments to results, also round loops.

use wavelift_ir::{Function, Value};

/// Sweeps in which values may lose the property one by one. After them, no phi has it.
const MAX_SWEEPS: usize = 12;

/// By value, whether it has the property. `has` decides that for one value, given the answers for the others.
pub(crate) fn solve(f: &Function, has: impl Fn(Value, &dyn Fn(Value) -> bool) -> bool) -> Vec<bool> {
    let values = (0..f.values.len() as u32).map(Value);
    let mut holds: Vec<bool> = values.map(|value| !f.is_leaf(value) || has(value, &|_| false)).collect();
    let order = wavelift_ir::Cfg::new(f).order;
    for sweep in 0.. {
        let mut changed = false;
        for &value in order.iter().flat_map(|&block| &f[block].insts) {
            let is_given_up = sweep >= MAX_SWEEPS && f[value].op == wavelift_ir::Op::Phi;
            if holds[value.index()] && (is_given_up || !has(value, &|other| holds[other.index()])) {
                (holds[value.index()], changed) = (false, true);
            }
        }
        if !changed {
            break;
        }
    }
    holds
}
