//! Traces what an idle lane holds in a region back to what it held at the branch.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use wavelift_ir::{Block, Op, Type, Value};

use super::{Prover, Region};
use crate::logic::bdd::{Bdd, FALSE};
use crate::merges::{Seen, look_through};

/// How deeply operations may be nested in an origin. They come from short blocks that the compiler has copied.
const MAX_DEPTH: u32 = 4;

/// A value with the block of the region that reads it, or with `None` if that may come straight after the branch.
pub(super) type Read = (Value, Option<Block>);

/// A value, or its `Low` or `High` half.
type Part = (Value, Option<Op>);

/// What a value is in idle lanes, in terms of the values at the branch.
#[derive(Clone, PartialEq, Eq)]
enum Origin {
    Copy(Seen, Option<Op>),
    /// A `Bool`, together with the lanes in question.
    Formula(Bdd),
    /// An operation, or a half of one, with the origin of each part of each argument.
    Result(Op, Option<Op>, Vec<Origin>),
}

impl Prover<'_> {
    /// Succeeds if all the reads give the same in these idle lanes, on any path.
    pub(super) fn has_one_origin(&mut self, region: &Region, lanes: Bdd, reads: Vec<Read>) -> Option<()> {
        self.halves(reads[0].0)
            .iter()
            .try_for_each(|&half| self.origin(region, lanes, &reads, half, MAX_DEPTH).map(drop))
    }

    fn halves(&self, value: Value) -> &'static [Option<Op>] {
        if self.logic.f[value].ty == Type::B64 { &[Some(Op::Low), Some(Op::High)] } else { &[None] }
    }

    fn origin(&mut self, region: &Region, lanes: Bdd, reads: &[Read], half: Option<Op>, depth: u32) -> Option<Origin> {
        let (f, cfg) = (self.logic.f, self.logic.cfg);
        let mut work: Vec<(Part, Option<Block>)> = reads.iter().map(|&(value, at)| ((value, half), at)).collect();
        let (mut origin, mut visited) = (None, FxHashSet::default());
        while let Some((part @ (value, half), at)) = work.pop() {
            self.spend(1)?;
            let home = self.homes[value.index()].filter(|home| region.blocks.contains(home));
            // In a loop, a read sees the value from before the branch, or one that a later turn made, or either.
            let is_after_back_edge = |at| region.repeated.as_ref().is_some_and(|(blocks, _)| blocks.contains(&at));
            let is_new = |home| !cfg.dominates(home, region.branch) || at.is_some_and(is_after_back_edge);
            let mut found = SmallVec::<[_; 2]>::new();
            if !home.is_some_and(is_new) {
                found.push(self.old_origin(lanes, part)?);
            }
            if let Some(home) = home.filter(|_| visited.insert(part)) {
                let idle = if region.repeated.is_some() { region.idle_in(home) } else { lanes };
                let formula = self.old_formula(region, lanes, value);
                match (formula, self.step(idle, part), f[value].op) {
                    (Some(formula), ..) => found.push(formula),
                    (_, Some((Seen::Value(source), half)), _) => work.push(((source, half), Some(home))),
                    (_, Some((Seen::Constant(1), _)), _) if f[value].ty == Type::Bool => {
                        found.push(Origin::Formula(lanes))
                    }
                    (_, Some(_), _) if f[value].ty == Type::Bool => found.push(Origin::Formula(FALSE)),
                    (_, Some((constant, _)), _) => found.push(Origin::Copy(constant, None)),
                    (.., Op::Phi) => work.extend(
                        region
                            .edges(f, home)
                            .map(|(edge, from)| ((f[value].args[edge], half), (from != region.branch).then_some(from))),
                    ),
                    (.., op) if op.is_elementwise() && region.repeated.is_none() => {
                        let mut args = Vec::new();
                        for &arg in &f[value].args {
                            for &half in self.halves(arg) {
                                args.push(self.origin(
                                    region,
                                    lanes,
                                    &[(arg, Some(home))],
                                    half,
                                    depth.checked_sub(1)?,
                                )?);
                            }
                        }
                        found.push(Origin::Result(op, half, args));
                    }
                    _ => return None,
                }
            }
            found.into_iter().all(|found| *origin.get_or_insert_with(|| found.clone()) == found).then_some(())?;
        }
        origin
    }

    /// For a `Bool` that an `if` makes, its formula in these lanes, if that has only atoms from before the branch.
    fn old_formula(&mut self, region: &Region, lanes: Bdd, value: Value) -> Option<Origin> {
        (self.logic.f[value].ty == Type::Bool && region.repeated.is_none()).then_some(())?;
        let formula = self.logic.bdds.and(lanes, self.logic.of(value))?;
        (self.logic.bdds.root(formula).level < self.logic.span(region.branch).end).then_some(Origin::Formula(formula))
    }

    fn old_origin(&mut self, lanes: Bdd, (value, half): Part) -> Option<Origin> {
        if self.logic.f[value].ty == Type::Bool {
            return self.logic.bdds.and(lanes, self.logic.of(value)).map(Origin::Formula);
        }
        let mut earliest = (Seen::Value(value), half);
        while let (Seen::Value(value), half) = earliest
            && let Some(earlier) = self.step(lanes, (value, half))
        {
            self.spend(1)?;
            earliest = earlier;
        }
        Some(Origin::Copy(earliest.0, earliest.1))
    }

    /// What a part is a copy of, in these lanes.
    fn step(&mut self, lanes: Bdd, (value, half): Part) -> Option<(Seen, Option<Op>)> {
        let inst = &self.logic.f[value];
        let seen = match (inst.op, half) {
            (Op::Const(bits), _) => Seen::Constant(bits),
            (Op::Low | Op::High, _) => return Some((Seen::Value(inst.args[0]), Some(inst.op))),
            (Op::Pack | Op::ZeroExtend | Op::SignExtend, Some(Op::Low)) => {
                return Some((Seen::Value(inst.args[0]), None));
            }
            (Op::Pack, _) => return Some((Seen::Value(inst.args[1]), None)),
            (Op::ZeroExtend, _) => Seen::Constant(0),
            _ => look_through(&mut self.logic, lanes, value)?,
        };
        Some(match (seen, half) {
            (Seen::Constant(bits), Some(Op::High)) => (Seen::Constant(bits >> 32), None),
            (Seen::Constant(bits), _) => (Seen::Constant(bits & 0xffff_ffff), None),
            copy => copy,
        })
    }
}
