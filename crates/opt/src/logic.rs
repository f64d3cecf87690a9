//! Each `Bool` as a formula, which holds in every lane.
//!
//! The variables, or *atoms*, are `Bool`s that logic does not explain, such as comparisons. An atom's level is its
//! place in reverse post-order. A formula has only atoms that dominate its value, so "all that is computed after this
//! point" is a range of levels.
//!
//! A phi is an atom between two bounds: `may_hold and (atom or not may_fail)`. In a divergent loop the bounds say
//! that the lanes still running and those that have left are, together, the lanes that entered.

pub(crate) mod bdd;
pub(crate) mod demand;
pub(crate) mod guards;

use bdd::{Bdd, Bdds, FALSE, Level, TRUE};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavelift_ir::{BitOp, Block, Cfg, Function, Input, IntOp, Op, Terminator, Type, Value};

use crate::flow;

/// Each round sees through one more level of nested loops.
const MAX_ROUNDS: usize = 10;
/// The most phis of a header whose joint states are followed.
const MAX_CLUSTER: usize = 3;

/// Where a phi may be true, and where it may be false.
#[derive(Clone, Copy)]
struct Bounds {
    may_hold: Bdd,
    may_fail: Bdd,
}

/// The levels of a block's values.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub start: Level,
    pub after_phis: Level,
    pub end: Level,
}

pub(crate) struct Logic<'a> {
    pub f: &'a Function,
    pub cfg: &'a Cfg,
    pub bdds: Bdds,
    /// By value.
    formulas: Vec<Bdd>,
    /// By value.
    levels: Vec<Level>,
    /// By level.
    atoms: Vec<Value>,
    /// By block.
    spans: Vec<Span>,
    /// By block: what the branch that led straight to it showed.
    facts: Vec<Bdd>,
}

/// The mask of a branch on whether any lane has it, with the targets for some and for none.
pub(crate) fn any_branch(f: &Function, block: Block) -> Option<(Value, [Block; 2])> {
    let Terminator::Branch(condition, targets) = f[block].terminator else { return None };
    matches!(f[condition].op, Op::Any | Op::AnyNear).then(|| (f[condition].args[0], targets))
}

impl<'a> Logic<'a> {
    /// All blocks must be reachable.
    pub fn new(f: &'a Function, cfg: &'a Cfg) -> Self {
        let count = f.values.len();
        let mut logic = Self {
            f,
            cfg,
            bdds: Bdds::new(100_000 + 10 * count),
            formulas: vec![FALSE; count],
            levels: vec![0; count],
            atoms: vec![Value(0); 2],
            spans: vec![Span::default(); f.blocks.len()],
            facts: vec![TRUE; f.blocks.len()],
        };
        logic.number();
        let headers: Vec<Block> = cfg.order.iter().copied().filter(|&block| flow::is_header(f, cfg, block)).collect();
        // Each round's bounds are true, so it is safe to stop after any.
        let mut bounds = FxHashMap::default();
        for _ in 0..MAX_ROUNDS {
            logic.evaluate(&bounds);
            bounds = headers.iter().flat_map(|&header| logic.loop_bounds(header)).collect();
            if bounds.iter().all(|(&phi, &bounds)| logic.rebased(phi, bounds).is_none_or(|new| new == logic.of(phi))) {
                break;
            }
        }
        logic
    }

    fn number(&mut self) {
        for (value, inst) in (0..).map(Value).zip(&self.f.values) {
            match (inst.op, inst.ty) {
                (Op::Const(1), Type::Bool) => self.formulas[value.index()] = TRUE,
                (Op::Input(Input::LaneLive), _) => {
                    (self.atoms[1], self.levels[value.index()]) = (value, 1);
                    self.formulas[value.index()] = self.bdds.variable(1);
                }
                _ => {}
            }
        }
        for &block in &self.cfg.order {
            let start = self.atoms.len() as Level;
            self.atoms.extend(&self.f[block].insts);
            (start..).zip(&self.f[block].insts).for_each(|(level, value)| self.levels[value.index()] = level);
            let after_phis = start + self.f.phis(block).len() as Level;
            self.spans[block.index()] = Span { start, after_phis, end: self.atoms.len() as Level };
        }
    }

    /// A `Bool`'s formula.
    pub fn of(&self, value: Value) -> Bdd {
        self.formulas[value.index()]
    }

    pub fn level(&self, value: Value) -> Level {
        self.levels[value.index()]
    }

    pub fn atom(&self, level: Level) -> Value {
        self.atoms[level as usize]
    }

    pub fn span(&self, block: Block) -> Span {
        self.spans[block.index()]
    }

    /// The truth that a `Bool` has wherever the condition holds.
    pub fn decide(&mut self, condition: Bdd, value: Value) -> Option<bool> {
        self.bdds.decides(condition, self.of(value))
    }

    /// What holds in every lane when this edge is taken.
    pub fn edge_fact(&mut self, from: Block, to: Block) -> Bdd {
        match any_branch(self.f, from) {
            Some((mask, [_, none])) if none == to => self.bdds.not(self.of(mask)).unwrap_or(TRUE),
            _ if self.f[from].terminator == Terminator::Jump(to) => self.facts[from.index()],
            _ => TRUE,
        }
    }

    pub fn bool_phis(&self, block: Block) -> impl Iterator<Item = Value> + use<'a> {
        let f = self.f;
        f.phis(block).iter().copied().filter(|&phi| f[phi].ty == Type::Bool)
    }

    /// The first level that does not dominate the block.
    fn horizon(&self, block: Block) -> Level {
        self.cfg.dominator(block).map_or(1, |dominator| self.span(dominator).end)
    }

    fn evaluate(&mut self, loop_bounds: &FxHashMap<Value, Bounds>) {
        let f = self.f;
        for &block in &self.cfg.order {
            if let [from] = f[block].predecessors[..] {
                self.facts[block.index()] = self.edge_fact(from, block);
            }
            let is_header = flow::is_header(f, self.cfg, block);
            for &value in f[block].insts.iter().filter(|&&value| f[value].ty == Type::Bool) {
                let formula = match f[value].op {
                    Op::Phi if is_header => loop_bounds.get(&value).and_then(|&bounds| self.rebased(value, bounds)),
                    Op::Phi => self.join_bounds(block, value).and_then(|bounds| self.between(value, bounds)),
                    _ => self.connective(value),
                };
                let formula = formula.filter(|&formula| self.bdds.is_small(formula));
                self.formulas[value.index()] = formula.unwrap_or_else(|| self.opaque(value));
            }
        }
    }

    fn connective(&mut self, value: Value) -> Option<Bdd> {
        let args: SmallVec<[Bdd; 3]> = self.f[value].args.iter().take(3).map(|&arg| self.of(arg)).collect();
        match self.f[value].op {
            Op::Int(IntOp::And) => self.bdds.and(args[0], args[1]),
            Op::Int(IntOp::Or) => self.bdds.or(args[0], args[1]),
            Op::Int(IntOp::Xor) => self.bdds.not(args[1]).and_then(|not| self.bdds.select(args[0], not, args[1])),
            Op::Bits(BitOp::Not) => self.bdds.not(args[0]),
            Op::Select => self.bdds.select(args[0], args[1], args[2]),
            _ => None,
        }
    }

    /// The value as an atom. A conjunction that is too large stays within its older part, which tends to be EXEC.
    fn opaque(&mut self, value: Value) -> Bdd {
        let parts = self.f[value].args.iter().filter(|_| self.f[value].op == Op::Int(IntOp::And));
        let older = parts.map(|&part| self.of(part)).min_by_key(|&part| self.bdds.root(part).level);
        self.bdds.node(self.level(value), older.unwrap_or(TRUE), FALSE)
    }

    fn between(&mut self, phi: Value, Bounds { may_hold, may_fail }: Bounds) -> Option<Bdd> {
        let must_hold = self.bdds.and_is(may_hold, may_fail, false)?;
        Some(self.bdds.node(self.level(phi), may_hold, must_hold))
    }

    /// As `between`, for bounds from an earlier round, in which less was known about their atoms.
    fn rebased(&mut self, phi: Value, bounds: Bounds) -> Option<Bdd> {
        let formula = |level: Level| Some(self.formulas[self.atoms[level as usize].index()]);
        let may_hold = self.bdds.substitute(bounds.may_hold, 1, formula)?;
        let may_fail = self.bdds.substitute(bounds.may_fail, 1, formula)?;
        self.between(phi, Bounds { may_hold, may_fail })
    }

    fn join_bounds(&mut self, block: Block, phi: Value) -> Option<Bounds> {
        let (f, mut possible) = (self.f, [FALSE; 2]);
        for (&from, &arg) in f[block].predecessors.iter().zip(&f[phi].args) {
            let fact = self.edge_fact(from, block);
            for (possible, truth) in possible.iter_mut().zip([true, false]) {
                let here = self.bdds.and_is(fact, self.of(arg), truth)?;
                let here = self.bdds.forget_from(here, self.horizon(block))?;
                *possible = self.bdds.or(*possible, here)?;
            }
        }
        Some(Bounds { may_hold: possible[0], may_fail: possible[1] })
    }

    fn loop_bounds(&mut self, header: Block) -> Vec<(Value, Bounds)> {
        let phis = self.bool_phis(header);
        let bounds = |phi| {
            let states = self.reachable_states(header, &self.cluster(header, phi))?;
            let states = self.bdds.forget_from(states, self.level(phi) + 1)?;
            let [may_hold, may_fail] = self.bdds.branches(states, self.level(phi));
            Some((phi, Bounds { may_hold, may_fail }))
        };
        phis.filter_map(bounds).collect()
    }

    /// A phi, and a few of its header's on which its next value depends.
    fn cluster(&self, header: Block, phi: Value) -> SmallVec<[Value; MAX_CLUSTER]> {
        let (span, mut members): (_, SmallVec<[Value; MAX_CLUSTER]>) = (self.span(header), smallvec![phi]);
        let mut done = 0;
        while let Some(&member) = members.get(done) {
            for node in self.f[member].args.iter().flat_map(|&arg| self.bdds.nodes_from(self.of(arg), span.start)) {
                let atom = self.atom(node.level);
                if node.level < span.after_phis && members.len() < MAX_CLUSTER && !members.contains(&atom) {
                    members.push(atom);
                }
            }
            done += 1;
        }
        members
    }

    /// The settings that these phis of a header can have together.
    fn reachable_states(&mut self, header: Block, phis: &[Value]) -> Option<Bdd> {
        let (f, horizon) = (self.f, self.horizon(header));
        // Each state that an edge can lead to, with the condition for that.
        let (mut entries, mut steps) = (Vec::new(), Vec::new());
        for (edge, &from) in f[header].predecessors.iter().enumerate() {
            let is_back = self.cfg.dominates(header, from);
            let mut outcomes = vec![(TRUE, TRUE)];
            for &phi in phis {
                let (atom, arg) = (self.bdds.variable(self.level(phi)), self.of(f[phi].args[edge]));
                for (state, condition) in std::mem::take(&mut outcomes) {
                    for truth in [false, true] {
                        outcomes
                            .push((self.bdds.and_is(state, atom, truth)?, self.bdds.and_is(condition, arg, truth)?));
                    }
                }
                outcomes.retain(|&(_, condition)| condition != FALSE);
            }
            for (state, condition) in outcomes {
                let (list, from) =
                    if is_back { (&mut steps, self.span(header).after_phis) } else { (&mut entries, horizon) };
                list.push((state, self.bdds.forget_from(condition, from)?));
            }
        }
        let mut reached = FALSE;
        for (state, condition) in entries {
            let entered = self.bdds.and(state, condition)?;
            reached = self.bdds.or(reached, entered)?;
        }
        let mut before = FALSE;
        while reached != std::mem::replace(&mut before, reached) {
            for &(state, condition) in &steps {
                let sources = self.bdds.and(reached, condition)?;
                let possible = self.bdds.forget_from(sources, horizon)?;
                let entered = self.bdds.and(state, possible)?;
                reached = self.bdds.or(reached, entered)?;
            }
        }
        Some(reached)
    }
}
