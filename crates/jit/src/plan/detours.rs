//! A slice that leaves the wave's way at a near branch may end up with other uniform values than the wave.
//!
//! That is harmless while the strip's later branches keep it away from their uses. In the next strip it is back with
//! the wave, so they must steer nothing there.

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_ir::{Block, Cfg, Function, Op, Space, Uniformity, Value};

use super::class::Classes;
use super::strips::Strips;

/// The branches that slices take for themselves.
#[derive(Default)]
pub struct Detours {
    /// By block, the branches that let slices skip or repeat it.
    around: FxHashMap<Block, Vec<Block>>,
    /// By block, the branches whose ways meet at it.
    ending: FxHashMap<Block, Vec<Block>>,
}

impl Detours {
    pub fn add(&mut self, branch: Block, inside: &[Block], meeting: Option<Block>) {
        inside.iter().for_each(|&block| self.around.entry(block).or_default().push(branch));
        meeting.into_iter().for_each(|block| self.ending.entry(block).or_default().push(branch));
    }

    /// The near branches that can change which way another strip goes, or where it loads from for all lanes.
    pub fn misleading(&self, function: &Function, cfg: &Cfg, strips: &Strips, classes: &Classes) -> Vec<Block> {
        let (uniformity, homes) = (Uniformity::new(function, cfg), function.defining_blocks());
        let is_near = |condition: Value| function[condition].op == Op::AnyNear;
        // A value, the block that reads it, and whether a strip ends between there and what it steers.
        let mut work = Vec::new();
        for &block in &cfg.order {
            let insts = function[block].insts.iter().map(|&value| &function[value]);
            let unmasked = insts.filter(|inst| inst.op == Op::Any || inst.op.space() == Some(Space::Constant));
            let steering = unmasked.flat_map(|inst| inst.args.iter().copied());
            work.extend(steering.chain(function[block].terminator.condition()).map(|value| (value, block, false)));
        }
        let (mut seen, mut found) = (FxHashSet::default(), FxHashSet::default());
        while let Some((value, reader, is_across)) = work.pop() {
            let (inst, Some(home)) = (&function[value], homes[value.index()]) else { continue };
            let starts_strip = inst.op == Op::Phi && strips.is_head(home);
            let is_across = is_across || starts_strip || strips.of(home) != strips.of(reader);
            let may_stray = uniformity.is_uniform(value) && !classes[value].is_wave_wide() && !is_near(value);
            if !may_stray || !seen.insert((value, is_across)) {
                continue;
            }
            let ending = self.ending.get(&home).filter(|_| inst.op == Op::Phi);
            for &branch in self.around.get(&home).into_iter().chain(ending).flatten().filter(|_| is_across) {
                match function[branch].terminator.condition().expect("a detour starts at a branch") {
                    condition if is_near(condition) => _ = found.insert(branch),
                    condition => work.push((condition, branch, true)),
                }
            }
            work.extend(inst.args.iter().map(|&arg| (arg, home, is_across)));
        }
        found.into_iter().collect()
    }
}
