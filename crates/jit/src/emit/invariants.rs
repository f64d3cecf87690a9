//! Makes before a loop what it needs from outside, which each of its turns would otherwise recompute or broadcast.

use rustc_hash::FxHashSet;
use wavelift_ir::{Block, Loop, Op};

use super::Emitter;
use crate::plan::class::Class;
use crate::plan::homes::Home;

impl Emitter<'_> {
    pub(super) fn hoist(&mut self, preheader: Block, found: &Loop) {
        let (plan, function) = (self.plan, &self.plan.function);
        let insts = found.blocks.iter().flat_map(|&block| &function[block].insts).copied();
        let mut readers: Vec<_> =
            insts.filter(|&value| plan.is_computed(value) && function[value].op != Op::Phi).collect();
        let mut seen = FxHashSet::default();
        while let Some(reader) = readers.pop() {
            let is_spread = plan.classes[reader] == Class::Vector
                && function[reader].op.is_elementwise()
                && !plan.guesses.spared.contains(&reader);
            for value in plan.operands(reader).into_iter().filter(|&value| function.as_constant(value).is_none()) {
                let is_recomputed = plan.homes[value] == Home::Recomputed;
                let is_outside = function.is_leaf(value) || plan.cfg.dominates(plan.block_of(value), preheader);
                if !is_outside || plan.classes[value] == Class::Vector || function[value].op.is_compound() {
                    readers.extend((is_recomputed && seen.insert(value)).then_some(value));
                } else if (is_spread || is_recomputed) && !self.hoisted.contains_key(&(value, is_spread)) {
                    let made = if is_spread { self.vector(value) } else { self.own(value) };
                    self.hoisted.insert((value, is_spread), (made, preheader));
                }
            }
        }
    }
}
