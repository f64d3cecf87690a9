//! Removes what lifting leaves behind: phis of one value, and values that nothing needs.

use wavelift_ir::{Function, Op, Value};

/// Values, each with the one that takes its place.
pub(crate) struct Replacements(Vec<Value>);

impl Replacements {
    pub fn new(function: &Function) -> Self {
        Self((0..function.values.len() as u32).map(Value).collect())
    }

    pub fn set(&mut self, old: Value, new: Value) {
        self.0[old.index()] = new;
    }

    /// Values made after `new` stand for themselves.
    fn get(&mut self, value: Value) -> Value {
        let mut found = value;
        while let Some(&next) = self.0.get(found.index()).filter(|&&next| next != found) {
            if let Some(&after) = self.0.get(next.index()) {
                self.0[found.index()] = after;
            }
            found = next;
        }
        found
    }

    pub fn apply(mut self, function: &mut Function) {
        function.replace_uses(|value| self.get(value));
    }
}

pub(crate) fn clean(function: &mut Function) {
    // Most phis are dead, so this comes first.
    remove_dead(function);
    if replace_trivial_phis(function) {
        remove_dead(function);
    }
}

fn replace_trivial_phis(f: &mut Function) -> bool {
    let all = f.blocks.iter().flat_map(|block| block.insts.iter().take_while(|&&value| f[value].op == Op::Phi));
    let mut phis: Vec<Value> = all.copied().collect();
    let (mut replacements, count) = (Replacements::new(f), phis.len());
    let mut before = usize::MAX;
    while phis.len() < std::mem::replace(&mut before, phis.len()) {
        phis.retain(|&phi| {
            let mut others = f[phi].args.iter().map(|&arg| replacements.get(arg)).filter(|&arg| arg != phi);
            let only = others.next().filter(|&first| others.all(|other| other == first));
            only.inspect(|&only| replacements.set(phi, only)).is_none()
        });
    }
    if phis.len() < count {
        replacements.apply(f);
    }
    phis.len() < count
}

fn remove_dead(f: &mut Function) {
    let effects = f.blocks.iter().flat_map(|block| &block.insts).copied().filter(|&value| f[value].op.has_effect());
    let mut work: Vec<Value> =
        effects.chain(f.blocks.iter().filter_map(|block| block.terminator.condition())).collect();
    let mut live = vec![false; f.values.len()];
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut live[value.index()], true) {
            work.extend(f[value].args.iter().filter(|arg| !live[arg.index()]));
        }
    }
    f.blocks.iter_mut().for_each(|block| block.insts.retain(|value| live[value.index()]));
}
