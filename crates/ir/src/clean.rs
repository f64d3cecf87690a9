//! Removes what rewriting leaves behind: phis of one value, and values that nothing needs.

use crate::{Function, Op, Value};

/// Values, each with the one that takes its place.
pub struct Replacements(Vec<Value>);

impl Replacements {
    /// None yet.
    pub fn new(function: &Function) -> Self {
        Self((0..function.values.len() as u32).map(Value).collect())
    }

    /// `old` must be older than these replacements.
    pub fn set(&mut self, old: Value, new: Value) {
        self.0[old.index()] = new;
    }

    /// What stands for a value in the end.
    pub fn get(&mut self, value: Value) -> Value {
        let mut found = value;
        while let Some(&next) = self.0.get(found.index()).filter(|&&next| next != found) {
            if let Some(&after) = self.0.get(next.index()) {
                self.0[found.index()] = after;
            }
            found = next;
        }
        found
    }

    /// Changes all uses.
    pub fn apply(mut self, function: &mut Function) {
        function.replace_uses(|value| self.get(value));
    }
}

impl Function {
    /// Removes dead values and phis of one value.
    pub fn clean(&mut self) {
        // After lifting most phis are dead, so this comes first.
        self.remove_dead();
        if self.replace_trivial_phis() {
            self.remove_dead();
        }
    }

    /// Leaves no uses of phis that have one value besides themselves. Returns whether there were any such phis.
    pub fn replace_trivial_phis(&mut self) -> bool {
        let all =
            self.blocks.iter().flat_map(|block| block.insts.iter().take_while(|&&value| self[value].op == Op::Phi));
        let mut phis: Vec<Value> = all.copied().collect();
        let (mut replacements, count) = (Replacements::new(self), phis.len());
        let mut before = usize::MAX;
        while phis.len() < std::mem::replace(&mut before, phis.len()) {
            phis.retain(|&phi| {
                let mut others = self[phi].args.iter().map(|&arg| replacements.get(arg)).filter(|&arg| arg != phi);
                let only = others.next().filter(|&first| others.all(|other| other == first));
                only.inspect(|&only| replacements.set(phi, only)).is_none()
            });
        }
        if phis.len() < count {
            replacements.apply(self);
        }
        phis.len() < count
    }

    /// Removes the values on which no effect and no branch depends. Returns, by index, which values remain.
    pub fn remove_dead(&mut self) -> Vec<bool> {
        let values = self.blocks.iter().flat_map(|block| &block.insts).copied();
        let conditions = self.blocks.iter().filter_map(|block| block.terminator.condition());
        let mut work: Vec<Value> = values.filter(|&value| self[value].op.has_effect()).chain(conditions).collect();
        let mut live = vec![false; self.values.len()];
        while let Some(value) = work.pop() {
            if !std::mem::replace(&mut live[value.index()], true) {
                work.extend(self[value].args.iter().filter(|arg| !live[arg.index()]));
            }
        }
        self.blocks.iter_mut().for_each(|block| block.insts.retain(|value| live[value.index()]));
        live
    }
}
