//! The lanes in which each value can matter.
//!
//! A value's demand is a formula of the atoms that are known where it is defined. If every value is right in the
//! lanes of its demand, every effect is right, whatever the other lanes hold.

use std::collections::BinaryHeap;

use wavelift_ir::{BitOp, Block, IntOp, Op, Space, Type, Uniformity, Value};

use super::Logic;
use super::bdd::{Bdd, FALSE, TRUE};
use super::guards::Guards;

/// How often a value's demand may grow before it is taken to be all lanes.
const MAX_GROWTH: u8 = 24;

pub(crate) struct Demand<'a> {
    guards: &'a Guards,
    uniformity: &'a Uniformity,
    homes: Vec<Option<Block>>,
    /// By value.
    lanes: Vec<Bdd>,
    /// By value: how often it serves as a mask.
    mask_uses: Vec<u32>,
}

impl<'a> Demand<'a> {
    pub fn new(logic: &mut Logic, guards: &'a Guards, uniformity: &'a Uniformity) -> Self {
        let (f, count) = (logic.f, logic.f.values.len());
        let (homes, lanes, mask_uses) = (f.defining_blocks(), vec![FALSE; count], vec![0; count]);
        let mut this = Self { guards, uniformity, homes, lanes, mask_uses };
        let (mut work, mut queued, mut visits) = (BinaryHeap::new(), vec![false; count], vec![0u8; count]);
        for &value in logic.cfg.order.iter().flat_map(|&block| &f[block].insts) {
            let op = f[value].op;
            if op.space().is_some() || matches!(op, Op::Select | Op::Any | Op::AnyNear) {
                this.mask_uses[f[value].args[0].index()] += 1;
            }
            if op.has_effect() || op.space().is_some() {
                queued[value.index()] = true;
                work.push(logic.level(value));
            }
        }
        for &block in &logic.cfg.order {
            if let Some(condition) = f[block].terminator.condition()
                && this.grow(logic, condition, guards.innermost(block))
                && !std::mem::replace(&mut queued[condition.index()], true)
            {
                work.push(logic.level(condition));
            }
        }
        // Later values go first, so that outside loops each is visited once.
        while let Some(value) = work.pop().map(|level| logic.atom(level)) {
            queued[value.index()] = false;
            visits[value.index()] += 1;
            if visits[value.index()] == MAX_GROWTH {
                this.lanes[value.index()] = TRUE;
            }
            for (index, &arg) in f[value].args.iter().enumerate().filter(|(_, arg)| !f.is_leaf(**arg)) {
                let lanes = this.of_use(logic, value, index);
                if this.grow(logic, arg, lanes) && !std::mem::replace(&mut queued[arg.index()], true) {
                    work.push(logic.level(arg));
                }
            }
        }
        this
    }

    fn grow(&mut self, logic: &mut Logic, value: Value, lanes: Bdd) -> bool {
        let old = self.lanes[value.index()];
        if old == TRUE || logic.f.is_leaf(value) {
            return false;
        }
        let known = self.as_known_at(logic, value, lanes);
        let new =
            known.and_then(|known| logic.bdds.or(old, known)).filter(|&new| new == old || logic.bdds.is_small(new));
        self.lanes[value.index()] = new.unwrap_or(TRUE);
        new != Some(old)
    }

    pub fn of(&self, value: Value) -> Bdd {
        self.lanes[value.index()]
    }

    /// Forgets the atoms that come after a value. A block's phis all get their values at once.
    fn as_known_at(&self, logic: &mut Logic, value: Value, lanes: Bdd) -> Option<Bdd> {
        let after_phis = self.homes[value.index()].map_or(0, |home| logic.span(home).after_phis);
        logic.bdds.forget_from(lanes, after_phis.max(logic.level(value) + 1))
    }

    /// The part of a value's demand that comes from one user.
    pub fn of_uses(&self, logic: &mut Logic, user: Value, value: Value) -> Option<Bdd> {
        let args = &logic.f[user].args;
        (0..args.len()).filter(|&index| args[index] == value).try_fold(FALSE, |lanes, index| {
            let more = self.of_use(logic, user, index);
            let more = self.as_known_at(logic, value, more)?;
            logic.bdds.or(lanes, more)
        })
    }

    /// The lanes in which one argument of an instruction can matter.
    pub fn of_use(&self, logic: &mut Logic, user: Value, index: usize) -> Bdd {
        let (inst, lanes) = (&logic.f[user], self.lanes[user.index()]);
        let block = self.homes[user.index()].expect("a user is in a block");
        let mask = logic.of(inst.args[0]);
        let narrowed = match (inst.op, index) {
            (Op::Load(access), _) if access.space == Space::Constant && self.uniformity.is_uniform(user) => {
                // It can fault, so its address must be right whenever it runs.
                logic.bdds.or(lanes, self.guards.innermost(block))
            }
            (Op::Load(_), 1) if self.uniformity.is_uniform(user) => logic.bdds.or(lanes, mask),
            (Op::Load(_) | Op::Store(_) | Op::Atomic(..), 1..) => Some(mask),
            (Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Service(_), _) => None,
            _ if lanes == FALSE => Some(FALSE),
            (Op::Phi, _) => self.on_edge(logic, block, lanes, index),
            (Op::Select, 1..) => logic.bdds.and_is(lanes, mask, index == 1).or(Some(lanes)),
            (Op::Int(op @ (IntOp::And | IntOp::Or)), _)
                if inst.ty == Type::Bool && index != self.controller(logic, user) =>
            {
                logic.bdds.and_is(lanes, logic.of(inst.args[1 - index]), op == IntOp::And).or(Some(lanes))
            }
            (Op::Send, 1..) => Some(mask),
            (Op::ReadFirst, 1) => self.guards.is_nonempty(logic, block, mask).then_some(mask),
            (Op::Shuffle, 1) => Some(lanes),
            (op, _) => (!op.is_cross_lane()).then_some(lanes),
        };
        narrowed.unwrap_or(TRUE)
    }

    /// Which argument of an `And` or `Or` is kept right everywhere, so that the other need not be: the likelier EXEC.
    fn controller(&self, logic: &Logic, value: Value) -> usize {
        let rank = |index: usize| {
            let arg = logic.f[value].args[index];
            let [plain] = crate::pattern::args(logic.f, arg, Op::Bits(BitOp::Not)).unwrap_or([arg]);
            (self.mask_uses[plain.index()], std::cmp::Reverse(logic.bdds.root(logic.of(arg)).level))
        };
        usize::from(rank(1) > rank(0))
    }

    /// A formula at the start of a block, as one at the end of a predecessor.
    fn on_edge(&self, logic: &mut Logic, block: Block, lanes: Bdd, edge: usize) -> Option<Bdd> {
        let (f, start) = (logic.f, logic.span(block).start);
        let (atoms, formulas) = (&logic.atoms, &logic.formulas);
        let incoming = |level| Some(formulas[f[atoms[level as usize]].args[edge].index()]);
        let lanes = logic.bdds.substitute(lanes, start, incoming)?;
        let fact = logic.edge_fact(f[block].predecessors[edge], block);
        logic.bdds.and(lanes, fact).or(Some(lanes))
    }
}
