//! Rewrites a per-lane variable that a loop advances by a uniform step as its start plus a uniform counter.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavelift_ir::{Append, Build, Cfg, Function, IntOp, Op, Uniformity, Value};

use crate::flow;
use crate::pattern::{self, both_ways};

/// The uniform values that one turn of the loop adds.
type Steps = SmallVec<[Value; 2]>;

/// The most additions in one turn.
const MAX_STEPS: usize = 4;

pub(crate) fn run(f: &mut Function) {
    flow::run(f);
    let cfg = Cfg::new(f);
    let (uniformity, count) = (Uniformity::new(f, &cfg), f.values.len());
    let is_uniform = |value: Value| value.index() < count && uniformity.is_uniform(value);
    for &header in &cfg.order {
        let &[a, b] = &f[header].predecessors[..] else { continue };
        let Some(back) = [a, b].into_iter().position(|from| cfg.dominates(header, from)) else { continue };
        let (latch, mut counters) = ([a, b][back], FxHashMap::default());
        for &phi in
            f.phis(header).iter().filter(|&&phi| is_uniform(phi) && f.as_constant(f[phi].args[1 - back]) == Some(0))
        {
            counters.extend(steps(f, phi, f[phi].args[back], is_uniform).map(|steps| (steps, phi)));
        }
        for phi in f.phis(header).to_vec().into_iter().filter(|&phi| !is_uniform(phi)) {
            let Some(steps) = steps(f, phi, f[phi].args[back], is_uniform) else { continue };
            let (ty, start, pc) = (f[phi].ty, f[phi].args[1 - back], f[f[phi].args[back]].pc);
            let counter = *counters.entry(steps).or_insert_with_key(|steps| {
                let (counter, zero) = (f.add_phi(header, ty), f.constant(ty, 0));
                let mut at = Append { function: f, block: latch, pc };
                let next = steps.iter().fold(counter, |sum, &step| at.add(sum, step));
                f[counter].args = (0..2).map(|edge| if edge == back { next } else { zero }).collect();
                counter
            });
            (f[phi].op, f[phi].args) = (Op::Int(IntOp::Add), [start, counter].into_iter().collect());
        }
        if !counters.is_empty() {
            flow::phis_first(f, header);
        }
    }
}

fn steps(f: &Function, phi: Value, mut next: Value, is_uniform: impl Fn(Value) -> bool) -> Option<Steps> {
    let mut steps = Steps::new();
    while next != phi && steps.len() < MAX_STEPS {
        let [rest, step] =
            both_ways(pattern::args(f, next, Op::Int(IntOp::Add))?).find(|&[_, step]| is_uniform(step))?;
        steps.push(step);
        next = rest;
    }
    (next == phi && !steps.is_empty()).then_some(steps)
}
