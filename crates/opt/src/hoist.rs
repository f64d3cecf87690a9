//! Moves cross-lane operations whose arguments a loop does not change out of it, so that the loop can run in slices.

use rustc_hash::FxHashSet;
use wavelift_ir::{Cfg, Function, Op, Value};

use crate::flow;

pub(crate) fn run(f: &mut Function) {
    let is_worth_moving = |op: Op| op.is_cross_lane() && !matches!(op, Op::Any | Op::AnyNear | Op::Matrix(_));
    if !f.values.iter().any(|inst| is_worth_moving(inst.op)) {
        return;
    }
    flow::run(f);
    let cfg = Cfg::new(f);
    let mut budget = 100_000 + 20 * f.values.len();
    for natural in cfg.loops(f) {
        let values: Vec<Value> = natural.blocks.iter().flat_map(|&block| &f[block].insts).copied().collect();
        let (Some(before), Some(left)) = (cfg.dominator(natural.header), budget.checked_sub(values.len())) else {
            return;
        };
        budget = left;
        let mut varying = FxHashSet::default();
        for &value in &values {
            let op = f[value].op;
            let is_pure = op.is_elementwise() || op == Op::LaneBit || is_worth_moving(op);
            if !is_pure || f[value].args.iter().any(|arg| varying.contains(arg)) {
                varying.insert(value);
            }
        }
        let (mut needed, mut moved) = (FxHashSet::default(), Vec::new());
        for &value in values.iter().rev().filter(|value| !varying.contains(value)) {
            if is_worth_moving(f[value].op) || needed.contains(&value) {
                needed.extend(f[value].args.iter().copied().chain([value]));
                moved.push(value);
            }
        }
        natural.blocks.iter().for_each(|&block| f[block].insts.retain(|value| !needed.contains(value)));
        f[before].insts.extend(moved.into_iter().rev());
    }
}
