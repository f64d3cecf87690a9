//! Binary decision diagrams. Later variables are nearer the root, so that adding or forgetting one is cheap.
//!
//! An operation gives `None` when it would take too long.

use rustc_hash::{FxHashMap, FxHashSet};

/// A Boolean function. Equal functions have equal handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bdd(u32);

pub(crate) const FALSE: Bdd = Bdd(0);
pub(crate) const TRUE: Bdd = Bdd(1);

/// A variable. They count from 1.
pub(crate) type Level = u32;

/// The steps that one operation may take. It also bounds the depth of recursion.
const FUEL: usize = 1500;
/// What it may still take when the budget is spent, so that one hard stretch of code does not spoil the rest.
const LEAST_FUEL: usize = 40;
/// The nodes of the largest function that is worth keeping.
const MAX_NODES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub level: Level,
    pub if_true: Bdd,
    pub if_false: Bdd,
}

pub(crate) struct Bdds {
    nodes: Vec<Node>,
    /// By node: how many there would be under it if none were shared.
    weights: Vec<u32>,
    unique: FxHashMap<Node, Bdd>,
    choices: FxHashMap<[Bdd; 3], Bdd>,
    forgotten: FxHashMap<(Bdd, Level), Bdd>,
    fuel: usize,
    budget: usize,
}

impl Bdds {
    /// After `budget` steps in all, only easy operations succeed.
    pub fn new(budget: usize) -> Self {
        let nodes = [FALSE, TRUE].map(|leaf| Node { level: 0, if_true: leaf, if_false: leaf }).to_vec();
        let (unique, choices, forgotten) = Default::default();
        Self { nodes, weights: vec![0; 2], unique, choices, forgotten, fuel: 0, budget }
    }

    pub fn root(&self, f: Bdd) -> Node {
        self.nodes[f.0 as usize]
    }

    pub fn variable(&mut self, level: Level) -> Bdd {
        self.node(level, TRUE, FALSE)
    }

    /// Both branches must be of earlier variables.
    pub fn node(&mut self, level: Level, if_true: Bdd, if_false: Bdd) -> Bdd {
        if if_true == if_false {
            return if_true;
        }
        let node = Node { level, if_true, if_false };
        *self.unique.entry(node).or_insert_with(|| {
            let [a, b] = [if_true, if_false].map(|branch| self.weights[branch.0 as usize]);
            self.weights.push(a.saturating_add(b).saturating_add(1));
            self.nodes.push(node);
            Bdd(self.nodes.len() as u32 - 1)
        })
    }

    /// The function with a variable, which must not be before its root's, set to true and to false.
    pub fn branches(&self, f: Bdd, level: Level) -> [Bdd; 2] {
        let root = self.root(f);
        if root.level == level { [root.if_true, root.if_false] } else { [f, f] }
    }

    /// Its nodes from a level up, but not many more than are worth keeping.
    pub fn nodes_from(&self, f: Bdd, level: Level) -> Vec<Node> {
        let (mut seen, mut nodes, mut work) = (FxHashSet::default(), Vec::new(), vec![f]);
        while let Some(f) = work.pop().filter(|_| nodes.len() <= MAX_NODES) {
            let node = self.root(f);
            if node.level >= level && seen.insert(f) {
                nodes.push(node);
                work.extend([node.if_true, node.if_false]);
            }
        }
        nodes
    }

    pub fn is_small(&self, f: Bdd) -> bool {
        self.weights[f.0 as usize] as usize <= MAX_NODES || self.nodes_from(f, 1).len() <= MAX_NODES
    }

    fn metered<T>(&mut self, operation: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let fuel = self.budget.clamp(LEAST_FUEL, FUEL);
        self.fuel = fuel;
        let result = operation(self);
        self.budget = self.budget.saturating_sub(fuel - self.fuel);
        result
    }

    fn step(&mut self) -> Option<()> {
        self.fuel = self.fuel.checked_sub(1)?;
        Some(())
    }

    fn choose(&mut self, condition: Bdd, a: Bdd, b: Bdd) -> Option<Bdd> {
        let (a, b) = (if a == condition { TRUE } else { a }, if b == condition { FALSE } else { b });
        match (condition, a, b) {
            (TRUE, ..) => return Some(a),
            (FALSE, ..) => return Some(b),
            (_, TRUE, FALSE) => return Some(condition),
            _ if a == b => return Some(a),
            _ => {}
        }
        let key = [condition, a, b];
        if let Some(&known) = self.choices.get(&key) {
            return Some(known);
        }
        self.step()?;
        let level = key.map(|f| self.root(f).level).into_iter().max()?;
        let [c, a, b] = key.map(|f| self.branches(f, level));
        let (if_true, if_false) = (self.choose(c[0], a[0], b[0])?, self.choose(c[1], a[1], b[1])?);
        let result = self.node(level, if_true, if_false);
        self.choices.insert(key, result);
        Some(result)
    }

    pub fn select(&mut self, condition: Bdd, a: Bdd, b: Bdd) -> Option<Bdd> {
        self.metered(|bdds| bdds.choose(condition, a, b))
    }

    pub fn and(&mut self, a: Bdd, b: Bdd) -> Option<Bdd> {
        self.select(a, b, FALSE)
    }

    pub fn or(&mut self, a: Bdd, b: Bdd) -> Option<Bdd> {
        self.select(a, TRUE, b)
    }

    pub fn not(&mut self, a: Bdd) -> Option<Bdd> {
        self.select(a, FALSE, TRUE)
    }

    /// `a`, where `b` has this truth.
    pub fn and_is(&mut self, a: Bdd, b: Bdd, truth: bool) -> Option<Bdd> {
        if truth { self.select(b, a, FALSE) } else { self.select(b, FALSE, a) }
    }

    /// Whether `b` is shown to have this truth wherever `a` holds.
    pub fn implies(&mut self, a: Bdd, b: Bdd, truth: bool) -> bool {
        self.and_is(a, b, !truth) == Some(FALSE)
    }

    /// The truth that `b` has wherever `a` holds.
    pub fn decides(&mut self, a: Bdd, b: Bdd) -> Option<bool> {
        [false, true].into_iter().find(|&truth| self.implies(a, b, truth))
    }

    /// Where some setting of the variables from this level up makes the function true.
    pub fn forget_from(&mut self, f: Bdd, level: Level) -> Option<Bdd> {
        fn forget(bdds: &mut Bdds, f: Bdd, level: Level) -> Option<Bdd> {
            let root = bdds.root(f);
            if root.level < level {
                return Some(f);
            }
            if let Some(&known) = bdds.forgotten.get(&(f, level)) {
                return Some(known);
            }
            bdds.step()?;
            let (a, b) = (forget(bdds, root.if_true, level)?, forget(bdds, root.if_false, level)?);
            let result = bdds.choose(a, TRUE, b)?;
            bdds.forgotten.insert((f, level), result);
            Some(result)
        }
        self.metered(|bdds| forget(bdds, f, level))
    }

    /// Puts functions in the place of all variables from a level up, at once. One with no function is forgotten.
    pub fn substitute(&mut self, f: Bdd, from: Level, function: impl Fn(Level) -> Option<Bdd>) -> Option<Bdd> {
        type Done = FxHashMap<Bdd, Bdd>;
        fn walk(
            bdds: &mut Bdds,
            f: Bdd,
            from: Level,
            function: &dyn Fn(Level) -> Option<Bdd>,
            done: &mut Done,
        ) -> Option<Bdd> {
            let root = bdds.root(f);
            if root.level < from {
                return Some(f);
            }
            if let Some(&known) = done.get(&f) {
                return Some(known);
            }
            bdds.step()?;
            let a = walk(bdds, root.if_true, from, function, done)?;
            let b = walk(bdds, root.if_false, from, function, done)?;
            let result = match function(root.level) {
                Some(condition) => bdds.choose(condition, a, b)?,
                None => bdds.choose(a, TRUE, b)?,
            };
            done.insert(f, result);
            Some(result)
        }
        self.metered(|bdds| walk(bdds, f, from, &function, &mut Done::default()))
    }
}
