//! Looks through `Select(exec, new, old)`, and through `And` with EXEC, at each use whose lanes all take one side.

use wavelift_ir::{Cfg, Function, IntOp, Op, Type, Uniformity, Value};

use crate::flow;
use crate::logic::Logic;
use crate::logic::bdd::{Bdd, FALSE};
use crate::logic::demand::Demand;
use crate::logic::guards::Guards;
use crate::pattern::both_ways;

/// How far one use looks back.
const MAX_STEPS: usize = 64;

/// What a value is, in some lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Seen {
    Value(Value),
    Constant(u64),
}

pub(crate) fn run(f: &mut Function) {
    flow::run(f);
    let cfg = Cfg::new(f);
    let (mut logic, uniformity) = (Logic::new(f, &cfg), Uniformity::new(f, &cfg));
    let guards = Guards::of_wave(&mut logic);
    let demand = Demand::new(&mut logic, &guards, &uniformity);
    let homes = f.defining_blocks();
    // Every change is justified by the function as it was, so none is made until all are known.
    let mut changes = Vec::new();
    for &block in &cfg.order {
        for &user in &f[block].insts {
            let is_phi = f[user].op == Op::Phi;
            let looks = |arg: Value| is_phi || f[arg].op == Op::Select || f[arg].ty == Type::Bool && !f.is_leaf(arg);
            let mut seen = Vec::new();
            for (index, &arg) in f[user].args.iter().enumerate().filter(|(_, arg)| looks(**arg)) {
                let lanes = demand.of_use(&mut logic, user, index);
                seen.push((index, (lanes != FALSE).then(|| resolve(&mut logic, lanes, arg))));
            }
            // Where nothing is demanded, any value does. One that makes a phi trivial is best.
            let dominates =
                |value: Value| homes[value.index()].is_none_or(|home| home != block && cfg.dominates(home, block));
            let mut wanted =
                seen.iter().filter_map(|&(_, seen)| seen).filter(|&seen| is_phi && seen != Seen::Value(user));
            let filler = wanted.find(|&seen| match seen {
                Seen::Value(value) => dominates(value),
                Seen::Constant(_) => true,
            });
            let filler = filler.unwrap_or(Seen::Constant(0));
            changes.extend(seen.into_iter().map(|(index, seen)| (user, index, seen.unwrap_or(filler))));
        }
    }
    for (user, index, seen) in changes {
        f[user].args[index] = match seen {
            Seen::Value(value) => value,
            Seen::Constant(bits) => f.constant(f[f[user].args[index]].ty, bits),
        };
    }
    f.clean();
}

/// The earliest value that equals this one in these lanes.
fn resolve(logic: &mut Logic, lanes: Bdd, value: Value) -> Seen {
    let mut seen = logic.f.as_constant(value).map_or(Seen::Value(value), Seen::Constant);
    for _ in 0..MAX_STEPS {
        let Seen::Value(value) = seen else { break };
        let Some(earlier) = look_through(logic, lanes, value) else { break };
        seen = earlier;
    }
    seen
}

/// The constant or the argument that a value equals in these lanes.
pub(crate) fn look_through(logic: &mut Logic, lanes: Bdd, value: Value) -> Option<Seen> {
    let (f, inst) = (logic.f, &logic.f[value]);
    if inst.ty == Type::Bool
        && let Some(truth) = logic.decide(lanes, value)
    {
        return Some(Seen::Constant(truth.into()));
    }
    let argument = match (inst.op, &inst.args[..]) {
        (Op::Select, &[condition, a, b]) => {
            if logic.decide(lanes, condition)? {
                a
            } else {
                b
            }
        }
        (Op::Int(op @ (IntOp::And | IntOp::Or | IntOp::Xor)), &[a, b]) if inst.ty == Type::Bool => {
            both_ways([a, b]).find(|&[_, other]| logic.bdds.implies(lanes, logic.of(other), op == IntOp::And))?[0]
        }
        _ => return None,
    };
    Some(f.as_constant(argument).map_or(Seen::Value(argument), Seen::Constant))
}
