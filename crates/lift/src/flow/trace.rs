//! Finds the values that the operand of a computed jump, call or mode change can take.

use rustc_hash::FxHashSet;
use wavelift_ir::{Function, Input, Op, Value, eval};

use super::graph::Choices;

/// How many operations may lie between the operand and its constants, not counting phis and selects.
const DEPTH: u32 = 8;
/// With more values than this, the operand counts as unknown.
const MOST_VALUES: usize = 256;
/// How many values one search may visit.
const FUEL: usize = 100_000;

/// The values of a `B32` that do not depend on where the image is loaded.
///
/// A callee saves and restores SGPRs through lanes of a VGPR, in ways that cannot be followed. With `trust_restores`,
/// such a value is taken to be one that was found before, when the call was still stepped over.
pub(super) fn trace(function: &Function, value: Value, trust_restores: bool) -> Choices {
    // What a register held on a path that never uses it drops out, because it changes with the image's address.
    let [first, second] = [0, 0x2468_ace0].map(|base| {
        let mut search = Search { function, base, trust_restores, open: false, fuel: FUEL };
        let values = search.values(value, DEPTH).into_iter().map(|bits| bits as u32).collect();
        Choices { values, open: search.open }
    });
    Choices { values: &first.values & &second.values, open: first.open }
}

struct Search<'a> {
    function: &'a Function,
    base: u64,
    trust_restores: bool,
    open: bool,
    fuel: usize,
}

impl Search<'_> {
    fn values(&mut self, root: Value, depth: u32) -> Vec<u64> {
        let f = self.function;
        let (mut work, mut seen, mut found) = (vec![root], FxHashSet::default(), Vec::new());
        while let Some(value) = work.pop() {
            self.fuel = self.fuel.saturating_sub(1);
            let inst = &f[value];
            match inst.op {
                _ if !seen.insert(value) => {}
                _ if self.fuel == 0 => self.open = true,
                Op::Const(bits) => found.push(bits),
                Op::Input(Input::CodeBase) => found.push(self.base),
                Op::ReadLane if self.trust_restores => {}
                Op::Phi => work.extend(&inst.args),
                Op::Select => work.extend(&inst.args[1..]),
                Op::Int(_) | Op::Bits(_) | Op::Low | Op::ZeroExtend if depth > 0 => {
                    let left = self.values(inst.args[0], depth - 1);
                    let right = inst.args.get(1).map_or(vec![0], |&arg| self.values(arg, depth - 1));
                    let pairs = left.iter().flat_map(|&a| right.iter().map(move |&b| [a, b, 0]));
                    found.extend(pairs.filter_map(|args| eval::elementwise(inst.op, f[inst.args[0]].ty, args)));
                }
                _ => self.open = true,
            }
        }
        found.sort_unstable();
        found.dedup();
        if found.len() > MOST_VALUES {
            (self.open, found) = (true, Vec::new());
        }
        found
    }
}
