//! Turns a branch's `Any` into `AnyNear` where a lane outside the mask cannot tell which way the wave went.
//!
//! The *region* of a branch is what lies between it and its post-dominator, the *join*: the body of an `if`, or a whole
//! loop. An *idle* lane is one outside the mask. On any path through the region, an idle lane must have no effect and
//! no part in a cross-lane operation, and each value that it demands at the join must come out the same.

mod origin;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wavelift_ir::{Block, Cfg, Function, Input, IntOp, Op, Space, Terminator, Uniformity, Value};

use crate::flow;
use crate::logic::bdd::{Bdd, FALSE, TRUE};
use crate::logic::demand::Demand;
use crate::logic::guards::Guards;
use crate::logic::{Logic, any_branch};

/// A branch that fails can take others with it. After this many rounds, no branch relies on another's guard.
const MAX_ROUNDS: usize = 3;

pub(crate) fn run(f: &mut Function) {
    flow::run(f);
    // Each branch gets a test of its own, so that any other `Any` is one that the whole wave must agree on.
    for block in flow::all_blocks(f) {
        if let (Some((mask, targets)), Some(old)) = (any_branch(f, block), f[block].terminator.condition()) {
            let test = f.add_op(Op::Any, &[mask], f[old].pc);
            f[block].insts.push(test);
            f[block].terminator = Terminator::Branch(test, targets);
        }
    }
    f.remove_dead();
    for test in prove(f).into_iter().filter_map(|block| f[block].terminator.condition()).collect::<Vec<_>>() {
        f[test].op = Op::AnyNear;
    }
}

/// The blocks whose branch is near.
fn prove(f: &Function) -> FxHashSet<Block> {
    let mut near: FxHashSet<Block> = flow::all_blocks(f).filter(|&block| any_branch(f, block).is_some()).collect();
    if near.is_empty() {
        return near;
    }
    let cfg = Cfg::new(f);
    let (logic, uniformity) = (Logic::new(f, &cfg), Uniformity::new(f, &cfg));
    let mut prover = Prover::new(logic, &uniformity);
    let mut regions: Vec<Region> = cfg.order.iter().rev().filter_map(|&block| prover.region(block)).collect();
    for round in 0..=MAX_ROUNDS {
        keep_closed(f, &mut regions, &mut near);
        // A slice follows the wave at a uniform branch because a lane of its guard has the right condition. Only a
        // near branch shows that the slice has such a lane.
        let guards = Guards::new(&mut prover.logic, TRUE, |block| round < MAX_ROUNDS && near.contains(&block));
        let demand = Demand::new(&mut prover.logic, &guards, &uniformity);
        let before = regions.len();
        regions.retain(|region| prover.keeps_values(region, &demand).is_some());
        if regions.len() == before {
            break;
        }
    }
    keep_closed(f, &mut regions, &mut near);
    near
}

/// Drops the regions that hold an `Any` which is not near. `near` becomes the branches of those that remain.
fn keep_closed(f: &Function, regions: &mut Vec<Region>, near: &mut FxHashSet<Block>) {
    *near = regions.iter().map(|region| region.branch).collect();
    let mut before = usize::MAX;
    while regions.len() < std::mem::replace(&mut before, regions.len()) {
        regions.retain(|region| {
            let is_closed = region.blocks.iter().all(|&block| near.contains(&block) || any_branch(f, block).is_none());
            is_closed || !near.remove(&region.branch)
        });
    }
}

struct Region {
    branch: Block,
    /// `None` if the paths only meet where the wave ends.
    join: Option<Block>,
    blocks: FxHashSet<Block>,
    /// The blocks on the way from the branch to the join when no lane has the mask.
    shortcut: FxHashSet<Block>,
    /// The idle lanes, at the branch.
    idle: Bdd,
    /// For a loop: the blocks that come after its back edge, and the idle lanes there.
    repeated: Option<(FxHashSet<Block>, Bdd)>,
}

impl Region {
    fn idle_in(&self, block: Block) -> Bdd {
        self.repeated.as_ref().filter(|(blocks, _)| blocks.contains(&block)).map_or(self.idle, |repeated| repeated.1)
    }

    /// The edges into a block that can be taken between the branch and the join, with their indices.
    fn edges<'a>(&'a self, f: &'a Function, to: Block) -> impl Iterator<Item = (usize, Block)> + 'a {
        f[to]
            .predecessors
            .iter()
            .copied()
            .enumerate()
            .filter(|(_, from)| *from == self.branch || self.blocks.contains(from))
    }
}

/// The user, if that is no branch, and the block at which it reads.
type Use = (Option<Value>, Block);

struct Prover<'a> {
    logic: Logic<'a>,
    uniformity: &'a Uniformity,
    homes: Vec<Option<Block>>,
    joins: Vec<Option<Block>>,
    /// By block: the masks of its accesses, or `None` if it needs the whole wave.
    masks: Vec<Option<SmallVec<[Value; 2]>>>,
    /// For each value, its uses in other blocks; and all of them, if it is uniform.
    uses: FxHashMap<Value, SmallVec<[Use; 2]>>,
    budget: usize,
}

impl<'a> Prover<'a> {
    fn new(logic: Logic<'a>, uniformity: &'a Uniformity) -> Self {
        let (f, homes) = (logic.f, logic.f.defining_blocks());
        let mut uses: FxHashMap<_, SmallVec<_>> = FxHashMap::default();
        let mut masks = Vec::new();
        for block in flow::all_blocks(f) {
            let (condition, mut own) = (f[block].terminator.condition(), Some(SmallVec::new()));
            for &value in &f[block].insts {
                let inst = &f[value];
                for (index, &arg) in inst.args.iter().enumerate() {
                    let at = if inst.op == Op::Phi { f[block].predecessors[index] } else { block };
                    if homes[arg.index()].is_some_and(|home| home != at || uniformity.is_uniform(arg)) {
                        uses.entry(arg).or_default().push((Some(value), at));
                    }
                }
                let is_own_test = inst.op == Op::Any && condition == Some(value);
                if inst.op.is_cross_lane() && !is_own_test || matches!(inst.op, Op::Barrier | Op::Service(_)) {
                    own = None;
                }
                if let Some(own) = own.as_mut().filter(|own| inst.op.has_effect() && own.last() != inst.args.first()) {
                    own.extend(inst.args.first().copied());
                }
            }
            condition.into_iter().for_each(|condition| uses.entry(condition).or_default().push((None, block)));
            masks.push(own);
        }
        Self { joins: joins(f), budget: 100_000 + 50 * f.values.len(), logic, uniformity, homes, masks, uses }
    }

    fn spend(&mut self, steps: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(steps)?;
        Some(())
    }

    /// The blocks that these lead to, short of any that `stops`. Fails at one that needs the whole wave.
    fn reach(&mut self, starts: &[Block], stops: impl Fn(Block) -> bool) -> Option<FxHashSet<Block>> {
        let (mut blocks, mut work) = (FxHashSet::default(), starts.to_vec());
        while let Some(block) = work.pop() {
            if !stops(block) && blocks.insert(block) {
                self.spend(1 + self.masks[block.index()].as_ref()?.len())?;
                work.extend(self.logic.f[block].terminator.successors());
            }
        }
        Some(blocks)
    }

    /// A branch's region, if idle lanes have no effect in it.
    fn region(&mut self, branch: Block) -> Option<Region> {
        let (f, cfg, join) = (self.logic.f, self.logic.cfg, self.joins[branch.index()]);
        let (mask, targets) = any_branch(f, branch)?;
        let blocks = self.reach(&targets, |block| Some(block) == join)?;
        let shortcut = self.reach(&targets[1..], |block| Some(block) == join)?;
        // A slice may take the shortcut when the wave does not, so it must come through.
        shortcut.iter().all(|&block| self.is_harmless(block, join)).then_some(())?;
        let idle = self.logic.bdds.not(self.logic.of(mask))?;
        let mut region = Region { branch, join, blocks, shortcut, idle, repeated: None };

        let dominators = region.blocks.iter().copied().filter(|&block| cfg.dominates(block, branch));
        if let Some(header) = dominators.min_by_key(|&block| cfg.position(block)) {
            let early = self.reach(&targets, |block| Some(block) == join || block == header)?;
            early.iter().all(|&block| !cfg.dominates(block, branch)).then_some(())?;
            let repeated = region.blocks.difference(&early).copied().collect();
            region.repeated = Some((repeated, self.idle_at_header(&region, header)?));
        } else if region.blocks.iter().any(|&block| cfg.position(block) < cfg.position(branch)) {
            return None;
        }
        for &block in &region.blocks {
            for &mask in self.masks[block.index()].as_ref()? {
                self.logic.bdds.implies(region.idle_in(block), self.logic.of(mask), false).then_some(())?;
            }
        }
        Some(region)
    }

    fn is_harmless(&self, block: Block, join: Option<Block>) -> bool {
        let f = self.logic.f;
        let can_fault = |&value: &Value| {
            let is_argument = |address| {
                let base = crate::pattern::with_constant(f, address, IntOp::Add).map_or(address, |(base, _)| base);
                f[base].op == Op::Input(Input::Kernarg)
            };
            f[value].op.space() == Some(Space::Constant) && !is_argument(f[value].args[1])
        };
        let goes_on = |&next: &Block| Some(next) == join || !self.logic.cfg.is_retreating(block, next);
        let terminator = &f[block].terminator;
        !matches!(terminator, Terminator::Stop(..))
            && terminator.successors().iter().all(goes_on)
            && !f[block].insts.iter().any(can_fault)
    }

    /// What is known of an idle lane when it comes round the loop. It must show that the lane stays idle.
    fn idle_at_header(&mut self, region: &Region, header: Block) -> Option<Bdd> {
        let (f, logic) = (self.logic.f, &mut self.logic);
        let mut idle = logic.bdds.forget_from(region.idle, logic.span(header).start)?;
        for phi in logic.bool_phis(header) {
            let mut truths = region.edges(f, header).map(|(edge, _)| logic.decide(region.idle, f[phi].args[edge]));
            if let Some(truth) = truths.next().flatten().filter(|&first| truths.all(|truth| truth == Some(first))) {
                idle = logic.bdds.and_is(idle, logic.of(phi), truth)?;
            }
        }
        logic.bdds.implies(idle, region.idle, true).then_some(idle)
    }

    /// Succeeds if all that an idle lane demands after the region is the same on every path.
    fn keeps_values(&mut self, region: &Region, demand: &Demand) -> Option<()> {
        let (f, cfg) = (self.logic.f, self.logic.cfg);
        let Some(join) = region.join else { return Some(()) };
        for &phi in f.phis(join) {
            let mut lanes = FALSE;
            for (edge, from) in region.edges(f, join) {
                let is_direct = from == region.branch && f[from].terminator.successors()[1] == join;
                if is_direct || region.shortcut.contains(&from) {
                    let wanted = demand.of_use(&mut self.logic, phi, edge);
                    let wanted = self.logic.bdds.forget_from(wanted, self.logic.span(region.branch).end)?;
                    lanes = self.logic.bdds.or(lanes, wanted)?;
                }
            }
            let lanes = self.logic.bdds.and(lanes, region.idle)?;
            let reads = || {
                region.edges(f, join).map(|(edge, from)| (f[phi].args[edge], (from != region.branch).then_some(from)))
            };
            if lanes != FALSE {
                self.has_one_origin(region, lanes, reads().collect())?;
            }
            if self.uniformity.is_uniform(phi)
                && reads().any(|read| Some(read.0) != reads().next().map(|first| first.0) || region.repeated.is_some())
            {
                self.stays_in_slices(phi)?;
            }
        }
        for &block in region.blocks.iter().filter(|&&block| cfg.dominates(block, region.branch)) {
            self.spend(f[block].insts.len())?;
            for &value in &f[block].insts {
                let mut lanes = FALSE;
                for &(user, _) in
                    self.uses.get(&value).into_iter().flatten().filter(|(_, at)| !region.blocks.contains(at))
                {
                    let wanted = user.map_or(Some(TRUE), |user| demand.of_uses(&mut self.logic, user, value))?;
                    lanes = self.logic.bdds.or(lanes, wanted)?;
                }
                let idle = self.logic.bdds.and(lanes, region.idle)?;
                if idle != FALSE {
                    self.has_one_origin(region, idle, vec![(value, None)])?;
                }
                if lanes != FALSE && self.uniformity.is_uniform(value) {
                    self.stays_in_slices(value)?;
                }
            }
        }
        Some(())
    }

    /// Slices may disagree about this uniform value. Succeeds if neither it, nor anything uniform that is made from
    /// it, lives through a block at which the slices come together.
    fn stays_in_slices(&mut self, start: Value) -> Option<()> {
        if self.masks.iter().all(Option::is_some) {
            return Some(());
        }
        let f = self.logic.f;
        let (mut tainted, mut work) = (FxHashSet::from_iter([start]), vec![start]);
        while let Some(value) = work.pop() {
            let (home, uses) = (self.homes[value.index()]?, self.uses.get(&value).cloned().unwrap_or_default());
            let (mut live, mut blocks) = (FxHashSet::default(), Vec::new());
            for (user, at) in uses {
                work.extend(user.filter(|&user| self.uniformity.is_uniform(user) && tainted.insert(user)));
                blocks.push(at);
            }
            while let Some(block) = blocks.pop() {
                self.masks[block.index()].as_ref()?;
                self.spend(1)?;
                if block != home && live.insert(block) {
                    blocks.extend(&f[block].predecessors);
                }
            }
        }
        Some(())
    }
}

/// By block, its post-dominator. Paths that stop the dispatch do not count, since nothing follows them.
fn joins(f: &Function) -> Vec<Option<Block>> {
    let mut skeleton = Function::new(f.wave_size);
    skeleton.blocks.clone_from(&f.blocks);
    for block in flow::all_blocks(f).filter(|&block| matches!(f[block].terminator, Terminator::Stop(..))) {
        skeleton.terminate(block, Terminator::Jump(block));
    }
    Cfg::new(&skeleton).post_dominators(&skeleton)
}
