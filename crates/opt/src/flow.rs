//! Tidies control flow: constant branches, unreachable blocks, empty blocks and straight lines of blocks.

use wavelift_ir::{Block, BlockData, Cfg, Function, Op, Terminator};

/// Returns whether an edge that could have been taken is gone, so that phis may have become simpler.
pub(crate) fn run(f: &mut Function) -> bool {
    let mut changed = false;
    for block in all_blocks(f) {
        if let Terminator::Branch(condition, targets) = f[block].terminator
            && let Some(truth) = f.as_constant(condition)
        {
            f.terminate(block, Terminator::Jump(targets[usize::from(truth == 0)]));
            changed = true;
        }
    }
    let cfg = Cfg::new(f);
    for block in all_blocks(f).filter(|&block| !cfg.is_reachable(block)) {
        f.terminate(block, Terminator::Exit);
        f[block].insts.clear();
    }
    if f.replace_trivial_phis() {
        f.remove_dead();
    }
    cfg.order.iter().rev().for_each(|&block| bypass_if_empty(f, block));
    cfg.order.iter().for_each(|&block| absorb_successors(f, block));
    renumber(f, &cfg.order);
    changed
}

pub(crate) fn all_blocks(f: &Function) -> impl Iterator<Item = Block> + use<> {
    (0..f.blocks.len() as u32).map(Block)
}

/// Sends those who come to a block that only jumps straight to its target.
fn bypass_if_empty(f: &mut Function, block: Block) {
    let Terminator::Jump(target) = f[block].terminator else { return };
    if !f[block].insts.is_empty() || target == block || block == Block::ENTRY {
        return;
    }
    let phis = f.phis(target).to_vec();
    for from in f[block].predecessors.clone() {
        let edge = f.edge_index(block, target);
        let mut terminator = f[from].terminator.clone();
        if terminator.successors().contains(&target) {
            let other = f.edge_index(from, target);
            if phis.iter().any(|&phi| f[phi].args[edge] != f[phi].args[other]) {
                continue;
            }
        } else {
            for &phi in &phis {
                let arg = f[phi].args[edge];
                f[phi].args.push(arg);
            }
        }
        terminator.successors_mut().iter_mut().filter(|next| **next == block).for_each(|next| *next = target);
        f.terminate(from, terminator);
    }
    if f[block].predecessors.is_empty() {
        f.terminate(block, Terminator::Exit);
    }
}

fn absorb_successors(f: &mut Function, block: Block) {
    while let Terminator::Jump(next) = f[block].terminator
        && f[next].predecessors.len() == 1
        && next != block
        && f.phis(next).is_empty()
    {
        let empty = BlockData { insts: Vec::new(), predecessors: Default::default(), terminator: Terminator::Exit };
        let absorbed = std::mem::replace(&mut f[next], empty);
        for &target in absorbed.terminator.successors() {
            let edge = f.edge_index(next, target);
            f[target].predecessors[edge] = block;
        }
        f[block].insts.extend(absorbed.insts);
        f[block].terminator = absorbed.terminator;
    }
}

/// Keeps the blocks that something leads to, in this order.
fn renumber(f: &mut Function, order: &[Block]) {
    let kept: Vec<_> =
        order.iter().copied().filter(|&block| block == Block::ENTRY || !f[block].predecessors.is_empty()).collect();
    let mut names = vec![Block::ENTRY; f.blocks.len()];
    (0..).zip(&kept).for_each(|(name, block)| names[block.index()] = Block(name));
    let mut old: Vec<_> = std::mem::take(&mut f.blocks).into_iter().map(Some).collect();
    f.blocks = kept.iter().filter_map(|block| old[block.index()].take()).collect();
    for data in &mut f.blocks {
        let neighbours = data.predecessors.iter_mut().chain(data.terminator.successors_mut());
        neighbours.for_each(|block| *block = names[block.index()]);
    }
}

/// The reachable blocks, each straight before those that it dominates, and after the starts of its forward edges.
pub(crate) fn dominator_order(f: &Function, cfg: &Cfg) -> Vec<Block> {
    let mut children = vec![Vec::new(); f.blocks.len()];
    for &block in cfg.order.iter().rev() {
        if let Some(parent) = cfg.dominator(block) {
            children[parent.index()].push(block);
        }
    }
    let (mut order, mut stack) = (Vec::with_capacity(cfg.order.len()), vec![Block::ENTRY]);
    while let Some(block) = stack.pop() {
        order.push(block);
        stack.append(&mut children[block.index()]);
    }
    order
}

/// Whether an edge into the block closes a cycle.
pub(crate) fn is_header(f: &Function, cfg: &Cfg, block: Block) -> bool {
    f[block].predecessors.iter().any(|&from| cfg.is_retreating(from, block))
}

/// Moves what has stopped being a phi behind the block's phis.
pub(crate) fn phis_first(f: &mut Function, block: Block) {
    f.blocks[block.index()].insts.sort_by_key(|value| f.values[value.index()].op != Op::Phi);
}
