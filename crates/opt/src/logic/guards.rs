//! The masks that are known to hold in some lane, at each block.

use rustc_hash::FxHashSet;
use wavelift_ir::{Block, Value};

use super::bdd::{Bdd, TRUE};
use super::{Logic, any_branch};

/// How many of a block's guards a question tries, innermost first.
const MAX_TRIES: usize = 16;
/// Loops are first hoped to keep their masks from becoming empty. After this many disappointments, none is.
const MAX_ROUNDS: usize = 4;

/// A mask that is not empty, and the index of the next one out.
#[derive(Clone, Copy)]
struct Guard {
    mask: Bdd,
    outer: Option<usize>,
}

pub(crate) struct Guards {
    guards: Vec<Guard>,
    /// By block.
    innermost: Vec<usize>,
}

impl Guards {
    /// For whole waves.
    pub fn of_wave(logic: &mut Logic) -> Self {
        let live =
            logic.f.values.iter().position(|inst| inst.op == wavelift_ir::Op::Input(wavelift_ir::Input::LaneLive));
        Self::new(logic, live.map_or(TRUE, |live| logic.of(Value(live as u32))), |_| true)
    }

    /// `first` holds from the start. Only the branches at the end of `trusted` blocks tell more.
    pub fn new(logic: &mut Logic, first: Bdd, trusted: impl Fn(Block) -> bool) -> Self {
        let (f, cfg) = (logic.f, logic.cfg);
        let mut refuted = FxHashSet::default();
        for round in 0.. {
            let mut this =
                Self { guards: vec![Guard { mask: first, outer: None }], innermost: vec![0; f.blocks.len()] };
            let mut hoped = Vec::new();
            for &block in &cfg.order {
                let Some(dominator) = cfg.dominator(block) else { continue };
                this.innermost[block.index()] = this.innermost[dominator.index()];
                if let ([_], Some((mask, [some, _]))) = (&f[block].predecessors[..], any_branch(f, dominator))
                    && some == block
                    && trusted(dominator)
                {
                    this.add(logic, block, mask);
                }
                let is_header = crate::flow::is_header(f, cfg, block);
                for phi in
                    logic.bool_phis(block).filter(|phi| !refuted.contains(phi) && (round < MAX_ROUNDS || !is_header))
                {
                    if this.holds_on_edges(logic, block, phi, false, &trusted) {
                        this.add(logic, block, phi);
                        hoped.extend(is_header.then_some((block, phi)));
                    }
                }
            }
            hoped.retain(|&(block, phi)| !this.holds_on_edges(logic, block, phi, true, &trusted));
            if hoped.is_empty() {
                return this;
            }
            refuted.extend(hoped.into_iter().map(|(_, phi)| phi));
        }
        unreachable!("the last round hopes for nothing")
    }

    fn add(&mut self, logic: &mut Logic, block: Block, mask: Value) {
        let mask = logic.of(mask);
        if !self.is_nonempty(logic, block, mask) {
            let outer = Some(std::mem::replace(&mut self.innermost[block.index()], self.guards.len()));
            self.guards.push(Guard { mask, outer });
        }
    }

    /// Whether a phi's argument is not empty on each forward edge, or on each retreating one.
    fn holds_on_edges(
        &self,
        logic: &mut Logic,
        block: Block,
        phi: Value,
        retreating: bool,
        trusted: impl Fn(Block) -> bool,
    ) -> bool {
        let (f, cfg) = (logic.f, logic.cfg);
        let mut edges = f[block]
            .predecessors
            .iter()
            .zip(&f[phi].args)
            .filter(|(from, _)| cfg.is_retreating(**from, block) == retreating);
        edges.all(|(&from, &arg)| {
            let tested = any_branch(f, from).filter(|&(_, [some, _])| some == block && trusted(from));
            tested.is_some_and(|(mask, _)| logic.decide(logic.of(mask), arg) == Some(true))
                || self.is_nonempty(logic, from, logic.of(arg))
        })
    }

    pub fn innermost(&self, block: Block) -> Bdd {
        self.guards[self.innermost[block.index()]].mask
    }

    /// Whether some lane has the mask, whenever the block runs.
    pub fn is_nonempty(&self, logic: &mut Logic, block: Block, mask: Bdd) -> bool {
        let chain = std::iter::successors(Some(self.innermost[block.index()]), |&index| self.guards[index].outer);
        chain.take(MAX_TRIES).chain([0]).any(|index| logic.bdds.implies(self.guards[index].mask, mask, true))
    }
}
