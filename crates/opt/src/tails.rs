//! Undoes tail duplication.
//!
//! The compiler copies the short block that follows an `if` into both paths, to save a jump. The paths then no longer
//! meet where the `if` ends, and nothing can be proved about it. Here blocks that end in the same branch share it again.

use rustc_hash::FxHashMap;
use wavelift_ir::{Append, Args, Block, Build, Cfg, Function, Op, Terminator, Value};

use crate::flow;
use crate::logic::any_branch;

pub(crate) fn run(f: &mut Function) {
    flow::run(f);
    let cfg = Cfg::new(f);
    let mut groups: FxHashMap<_, Vec<Block>> = FxHashMap::default();
    for &block in &cfg.order {
        if let Terminator::Branch(_, targets) = f[block].terminator {
            // A loop's guard and its latch are not copies that need undoing.
            let closes_cycle = targets.map(|target| cfg.is_retreating(block, target));
            groups.entry((targets, closes_cycle, any_branch(f, block).is_some())).or_default().push(block);
        }
    }
    let follows_divergence = |blocks: &[Block]| {
        let mut dominators = std::iter::successors(Some(blocks[0]), |&block| cfg.dominator(block));
        let common = dominators.find(|&dominator| blocks.iter().all(|&block| cfg.dominates(dominator, block)));
        common.is_some_and(|common| any_branch(f, common).is_some())
    };
    let mut groups: Vec<_> = groups
        .into_iter()
        .filter(|((.., is_any), blocks)| blocks.len() > 1 && (*is_any || follows_divergence(blocks)))
        .collect();
    groups.sort_by_key(|(_, blocks)| blocks[0]);
    for ((targets, _, is_any), blocks) in groups {
        share_branch(f, &blocks, targets, is_any);
    }
    f.clean();
}

fn share_branch(f: &mut Function, blocks: &[Block], targets: [Block; 2], is_any: bool) {
    let shared = f.add_block();
    let tests: Args = blocks.iter().filter_map(|&block| f[block].terminator.condition()).collect();
    let mut at = Append { pc: f[tests[0]].pc, function: f, block: shared };
    let mut outgoing: Vec<(Value, Value)> = Vec::new();
    for target in targets {
        let edges: Vec<usize> = blocks.iter().map(|&block| at.function.edge_index(block, target)).collect();
        for phi in at.function.phis(target).to_vec() {
            let args: Args = edges.iter().map(|&edge| at.function[phi].args[edge]).collect();
            outgoing.push((phi, at.emit(Op::Phi, &args)));
        }
    }
    let tested: Args = tests.iter().map(|&test| if is_any { at.function[test].args[0] } else { test }).collect();
    let tested = at.emit(Op::Phi, &tested);
    let test = if is_any { at.any(tested) } else { tested };
    blocks.iter().for_each(|&block| f.terminate(block, Terminator::Jump(shared)));
    f.terminate(shared, Terminator::Branch(test, targets));
    outgoing.into_iter().for_each(|(phi, arg)| f[phi].args.push(arg));
}
