//! Which values are the same in every lane.

use crate::{Cfg, Function, Input, Op, Space, Value};

/// For each value, whether all lanes hold the same element. Control flow is scalar, so data flow alone decides.
///
/// A load from a uniform address is uniform under any mask, since lanes outside the mask may hold anything.
#[derive(Clone, Debug)]
pub struct Uniformity(Vec<bool>);

impl Uniformity {
    /// Analyses a function.
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let per_lane = |op| matches!(op, Op::Input(Input::LaneId | Input::LaneLive | Input::LocalId(_)));
        let mut uniform: Vec<bool> = function.values.iter().map(|inst| !per_lane(inst.op)).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &value in cfg.order.iter().flat_map(|&block| &function[block].insts) {
                let inst = &function[value];
                if uniform[value.index()] && !inst.op.keeps_uniform(&inst.args, |arg| uniform[arg.index()]) {
                    (uniform[value.index()], changed) = (false, true);
                }
            }
        }
        Self(uniform)
    }

    /// Whether all lanes hold the same element.
    pub fn is_uniform(&self, value: Value) -> bool {
        self.0[value.index()]
    }
}

impl Op {
    /// Whether the result of an instruction in a block is uniform, given which of its arguments are.
    pub fn keeps_uniform(self, args: &[Value], is_uniform: impl Fn(Value) -> bool) -> bool {
        match self {
            Op::Ballot | Op::Any | Op::AnyNear | Op::ReadLane | Op::ReadFirst | Op::Service(_) => true,
            Op::LaneBit | Op::Send | Op::Matrix(_) | Op::Atomic(..) => false,
            Op::Load(access) => !matches!(access.space, Space::Private | Space::Flat) && is_uniform(args[1]),
            Op::Probe { uniform, .. } => uniform,
            Op::Shuffle => args.iter().any(|&arg| is_uniform(arg)),
            _ => args.iter().all(|&arg| is_uniform(arg)),
        }
    }
}
