//! Simplifies masks by their formulas: EXEC after an `if` or a loop becomes the EXEC before it, and an `Any` becomes a
//! uniform condition where some lane is known to be active.

use rustc_hash::FxHashMap;
use wavelift_ir::{Append, Block, Build, Cfg, Function, Op, Replacements, Type, Uniformity, Value};

use crate::flow;
use crate::logic::Logic;
use crate::logic::bdd::{Bdd, FALSE, TRUE};
use crate::logic::guards::Guards;

/// The most selects that stand in for one `Any`.
const MAX_CHOICES: usize = 8;

/// What takes a value's place.
enum Simpler {
    Constant(bool),
    Existing(Value),
    Choice(Value, Box<[Simpler; 2]>),
}

pub(crate) fn run(f: &mut Function) {
    flow::run(f);
    let cfg = Cfg::new(f);
    let (mut logic, uniformity) = (Logic::new(f, &cfg), Uniformity::new(f, &cfg));
    let guards = Guards::of_wave(&mut logic);
    let mut available: FxHashMap<Bdd, (Value, Block)> = FxHashMap::default();
    let mut changes: FxHashMap<Value, Simpler> = FxHashMap::default();
    for block in flow::dominator_order(f, &cfg) {
        for &value in f[block].insts.iter().filter(|&&value| f[value].ty == Type::Bool) {
            let formula = logic.of(value);
            let earlier = available.get(&formula).filter(|(_, home)| cfg.dominates(*home, block)).map(|known| known.0);
            let root = logic.bdds.root(formula);
            let atom = ((root.if_true, root.if_false) == (TRUE, FALSE)).then(|| logic.atom(root.level));
            let is_as_uniform =
                |&other: &Value| other != value && (uniformity.is_uniform(other) || !uniformity.is_uniform(value));
            let simpler = match (formula, f[value].op) {
                (TRUE | FALSE, _) => Some(Simpler::Constant(formula == TRUE)),
                (_, Op::Any) => uniform_any(&mut logic, &guards, &uniformity, block, f[value].args[0]),
                _ => atom.or(earlier).filter(is_as_uniform).map(Simpler::Existing),
            };
            match simpler {
                Some(simpler) => drop(changes.insert(value, simpler)),
                None => drop(available.insert(formula, (value, block))),
            }
        }
    }

    let mut replacements = Replacements::new(f);
    for block in flow::all_blocks(f) {
        for value in std::mem::take(&mut f[block].insts) {
            match changes.remove(&value) {
                Some(simpler) => {
                    replacements.set(value, build(&mut Append { pc: f[value].pc, function: f, block }, simpler))
                }
                None => f[block].insts.push(value),
            }
        }
    }
    replacements.apply(f);
    f.remove_dead();
}

/// `Any` of a mask that, for each setting of its uniform atoms, holds nowhere or in some lane.
fn uniform_any(
    logic: &mut Logic,
    guards: &Guards,
    uniformity: &Uniformity,
    block: Block,
    mask: Value,
) -> Option<Simpler> {
    let mask = logic.of(mask);
    if guards.is_nonempty(logic, block, mask) {
        return Some(Simpler::Constant(true));
    }
    let mut uniform = FxHashMap::default();
    for node in logic.bdds.nodes_from(mask, 1) {
        if uniformity.is_uniform(logic.atom(node.level)) {
            uniform.insert(node.level, logic.bdds.variable(node.level));
        }
    }
    let possible = logic.bdds.substitute(mask, 1, |level| uniform.get(&level).copied())?;
    let unless_impossible = logic.bdds.select(possible, mask, TRUE)?;
    guards.is_nonempty(logic, block, unless_impossible).then_some(())?;
    let mut allowance = MAX_CHOICES;
    as_choices(logic, possible, &mut allowance)
}

fn as_choices(logic: &Logic, formula: Bdd, allowance: &mut usize) -> Option<Simpler> {
    if formula == TRUE || formula == FALSE {
        return Some(Simpler::Constant(formula == TRUE));
    }
    *allowance = allowance.checked_sub(1)?;
    let root = logic.bdds.root(formula);
    let branches = [as_choices(logic, root.if_true, allowance)?, as_choices(logic, root.if_false, allowance)?];
    Some(Simpler::Choice(logic.atom(root.level), Box::new(branches)))
}

fn build(at: &mut Append, simpler: Simpler) -> Value {
    match simpler {
        Simpler::Constant(truth) => at.bool(truth),
        Simpler::Existing(value) => value,
        Simpler::Choice(condition, branches) => {
            let [a, b] = branches.map(|branch| build(at, branch));
            at.select(condition, a, b)
        }
    }
}
