//! Puts a `Yield` in each cycle that could be waiting for another wave, another workgroup or the host.
//!
//! It goes on the edges that close the cycle, so that a wave which need not wait pays nothing.

use rustc_hash::FxHashSet;
use wavelift_ir::{Block, Cfg, Function, Op, Space, Value};

pub(crate) fn run(f: &mut Function) {
    let cfg = Cfg::new(f);
    let homes = f.defining_blocks();
    let mut edges = Vec::new();
    for &header in &cfg.order {
        let closes = |&from: &Block| cfg.is_reachable(from) && cfg.is_retreating(from, header);
        let latches: Vec<Block> = f[header].predecessors.iter().copied().filter(closes).collect();
        let has_yield = |&latch: &Block| f[latch].insts.iter().any(|&value| f[value].op == Op::Yield);
        if !latches.iter().all(has_yield) && Cycle::new(f, &cfg, &homes, header, &latches).may_spin(&cfg, &latches) {
            edges.extend(latches.into_iter().map(|latch| (latch, header)));
        }
    }
    for (latch, header) in edges {
        let pc = f[latch].insts.last().map_or(0, |&last| f[last].pc);
        let (block, pause) = (f.split_edge(latch, header), f.add_op(Op::Yield, &[], pc));
        f[block].insts.push(pause);
    }
}

/// The blocks of the cycles whose first block is `header`. They need not form a natural loop.
struct Cycle<'a> {
    f: &'a Function,
    homes: &'a [Option<Block>],
    header: Block,
    blocks: FxHashSet<Block>,
}

impl<'a> Cycle<'a> {
    fn new(f: &'a Function, cfg: &Cfg, homes: &'a [Option<Block>], header: Block, latches: &[Block]) -> Self {
        let (mut blocks, mut work) = (FxHashSet::from_iter([header]), latches.to_vec());
        while let Some(block) = work.pop() {
            if cfg.is_reachable(block) && cfg.position(block) > cfg.position(header) && blocks.insert(block) {
                work.extend(&f[block].predecessors);
            }
        }
        Self { f, homes, header, blocks }
    }

    fn contains(&self, value: Value) -> bool {
        self.homes[value.index()].is_some_and(|block| self.blocks.contains(&block))
    }

    fn values(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|&block| &self.f[block].insts).copied()
    }

    fn may_spin(&self, cfg: &Cfg, latches: &[Block]) -> bool {
        let f = self.f;
        let is_shared = |op: Op| !matches!(op.space(), None | Some(Space::Private));
        let polls = |op: Op| {
            is_shared(op) && matches!(op, Op::Atomic(..) | Op::Load(wavelift_ir::Access { coherent: true, .. }))
        };
        let reads =
            |op: Op| polls(op) || is_shared(op) && matches!(op, Op::Load(access) if access.space != Space::Constant);
        let ops = || self.values().map(|value| f[value].op);
        // A barrier lets the workgroup's other waves run, but nobody else.
        let is_local = !ops().any(|op| polls(op) && op.space() != Some(Space::Local));
        if !ops().any(reads) || is_local && ops().any(|op| op == Op::Barrier) {
            return false;
        }
        let leaves = |block: Block| f[block].terminator.successors().iter().any(|next| !self.blocks.contains(next));
        let exits = || self.blocks.iter().copied().filter(|&block| leaves(block));
        let condition = |block: Block| f[block].terminator.condition();
        let mut all_conditions = Some(self.blocks.iter().copied().filter_map(condition));
        // A cycle with no way out serves requests until the wave is ended.
        let is_endless = exits().next().is_none();
        let is_sometimes = exits().any(|exit| latches.iter().any(|&latch| !cfg.dominates(exit, latch)));
        let mut work: Vec<_> = exits().filter_map(condition).map(|value| (value, false)).collect();
        if is_endless || is_sometimes {
            work.extend(all_conditions.take().into_iter().flatten().map(|value| (value, false)));
        }

        let (advancing, mut seen) = (self.advancing(), FxHashSet::default());
        // A plain load is only a bound, read again and again, if it is compared with something that advances.
        while let Some((value, is_bound)) = work.pop() {
            if !self.contains(value) || !seen.insert((value, is_bound)) {
                continue;
            }
            let inst = &f[value];
            if polls(inst.op) || reads(inst.op) && !is_bound && !advancing.contains(&inst.args[1]) {
                return true;
            }
            let counts = matches!(inst.op, Op::Compare(_)) && inst.args.iter().any(|arg| advancing.contains(arg));
            work.extend(inst.args.iter().map(|&arg| (arg, is_bound || counts)));
            if inst.op == Op::Phi && self.homes[value.index()] != Some(self.header) {
                work.extend(all_conditions.take().into_iter().flatten().map(|value| (value, is_bound)));
            }
        }
        is_endless
    }

    /// The arguments that an active lane's value comes from. A select's last one is most often just the old value.
    fn sources(&self, value: Value) -> &[Value] {
        let inst = &self.f[value];
        match inst.op {
            Op::Select => &inst.args[1..2],
            Op::Load(_) | Op::ReadFirst => &inst.args[1..],
            _ => &inst.args,
        }
    }

    /// The numbers that come from a phi of the header which is worked out from its own last value.
    fn advancing(&self) -> FxHashSet<Value> {
        let f = self.f;
        let feeds_itself = |&phi: &Value| {
            let (mut seen, mut work) =
                (FxHashSet::default(), Vec::from_iter(f[phi].args.iter().map(|&arg| (arg, false))));
            while let Some((value, changed)) = work.pop().filter(|_| seen.len() < MAX_SEARCH) {
                if value == phi && changed {
                    return true;
                }
                let is_copy = matches!(f[value].op, Op::Phi | Op::Select | Op::Pack | Op::Low | Op::High);
                if value != phi && self.contains(value) && seen.insert((value, changed)) {
                    work.extend(self.sources(value).iter().map(|&source| (source, changed || !is_copy)));
                }
            }
            false
        };
        let numbers = f.phis(self.header).iter().copied().filter(|&phi| f[phi].ty.bits() > 1);
        let mut advancing: FxHashSet<Value> = numbers.filter(feeds_itself).collect();
        let mut blocks = Vec::from_iter(&self.blocks);
        blocks.sort_unstable();
        let mut before = 0;
        while advancing.len() > std::mem::replace(&mut before, advancing.len()) {
            for &value in blocks.iter().flat_map(|&&block| &f[block].insts) {
                if f[value].ty != wavelift_ir::Type::Bool
                    && self.sources(value).iter().any(|arg| advancing.contains(arg))
                {
                    advancing.insert(value);
                }
            }
        }
        advancing
    }
}

/// How many values are visited to learn whether one phi advances.
const MAX_SEARCH: usize = 512;
