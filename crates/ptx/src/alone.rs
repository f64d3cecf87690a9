//! Lets each lane run as a thread of its own, where no lane can tell what the others of its wave do.

use rustc_hash::FxHashMap;
use wavelift_ir::{BitOp, Block, Cfg, Function, IntOp, Op, Space, Terminator, Type, Uniformity, Value};

use crate::abi::Launch;
use crate::address::{instructions, launch_address};
use crate::lock_step;

/// How many operations deep a branch's condition is taken apart.
const DEPTH: u32 = 4;

/// The function for threads that branch for themselves, and the pairs of pointers that must be apart for that.
pub fn attempt(whole: &Function, launch: &Launch) -> Option<(Function, Vec<[u32; 2]>)> {
    let cfg = Cfg::new(whole);
    let needs_wave = |op: Op| op.is_cross_lane() && op != Op::AnyNear || matches!(op, Op::Yield | Op::Service(_));
    if instructions(whole, &cfg).any(|value| needs_wave(whole[value].op)) {
        return None;
    }
    let hazards = lock_step::hazards(whole, &cfg, launch.may_alias);
    if !hazards.waits.is_empty() {
        return None;
    }
    let (mut f, uniformity) = (whole.clone(), Uniformity::new(whole, &cfg));
    use_branches(&mut f, &cfg);
    f.clean();
    // Every lane gets what is loaded from a uniform address, also one outside the mask.
    for value in instructions(&f, &cfg).filter(|&value| uniformity.is_uniform(value)).collect::<Vec<_>>() {
        let (Op::Load(access), &[mask, address]) = (f[value].op, &f[value].args[..]) else { continue };
        if access.space == Space::Local || launch_address(&f, address).is_some_and(|(_, offset)| offset.is_some()) {
            f[value].args[0] = f.constant(Type::Bool, 1);
        } else if !f.is_leaf(mask) && !uniformity.is_uniform(mask) {
            return None;
        }
    }
    Some((f, hazards.apart.into_iter().collect()))
}

/// A thread that has taken a branch knows its mask. This puts that in the mask's place.
fn use_branches(f: &mut Function, cfg: &Cfg) {
    let truths = [0, 1].map(|truth| f.constant(Type::Bool, truth));
    let on_edge = |f: &Function, from: Block, to: Block| {
        let mut facts = Vec::new();
        if let Terminator::Branch(condition, [if_true, _]) = f[from].terminator {
            learn(f, condition, to == if_true, DEPTH, &mut facts);
        }
        facts
    };
    let mut known = FxHashMap::<Value, Vec<(Block, bool)>>::default();
    for &block in &cfg.order {
        if let [from] = f[block].predecessors[..] {
            on_edge(f, from, block)
                .into_iter()
                .for_each(|(mask, truth)| known.entry(mask).or_default().push((block, truth)));
        }
    }
    let at = |value: Value, block: Block| {
        let fact = known.get(&value)?.iter().find(|&&(start, _)| cfg.dominates(start, block))?;
        Some(truths[usize::from(fact.1)])
    };
    for &block in &cfg.order {
        for value in f[block].insts.clone() {
            for (index, arg) in f[value].args.clone().into_iter().enumerate() {
                let truth = match f[value].op {
                    _ if f[arg].ty != Type::Bool => None,
                    Op::Phi => {
                        Some(f[block].predecessors[index]).filter(|&from| cfg.is_reachable(from)).and_then(|from| {
                            let fact = on_edge(f, from, block).into_iter().find(|fact| fact.0 == arg);
                            fact.map(|fact| truths[usize::from(fact.1)]).or_else(|| at(arg, from))
                        })
                    }
                    _ => at(arg, block),
                };
                f[value].args[index] = truth.unwrap_or(arg);
            }
        }
    }
}

fn learn(f: &Function, mask: Value, truth: bool, depth: u32, facts: &mut Vec<(Value, bool)>) {
    facts.extend(f.as_constant(mask).is_none().then_some((mask, truth)));
    let of_arguments = match (f[mask].op, truth) {
        _ if depth == 0 => return,
        (Op::AnyNear, _) | (Op::Int(IntOp::And), true) | (Op::Int(IntOp::Or), false) => truth,
        (Op::Bits(BitOp::Not), _) => !truth,
        _ => return,
    };
    f[mask].args.iter().for_each(|&arg| learn(f, arg, of_arguments, depth - 1, facts));
}
