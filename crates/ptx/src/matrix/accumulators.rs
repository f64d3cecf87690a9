//! Keeps accumulators in NVIDIA's layout from one product to the next, and round loops.

use rustc_hash::FxHashMap;
use wavelift_ir::{Append, Block, Function, Op, Slot, Type, Value};

use super::gather::{Gatherer, Places};

/// For each register of NVIDIA's fragments, where its elements are in AMD's registers.
pub type Layout = Vec<Places>;

/// An accumulator: the index of its layout, and AMD's registers.
type Key = (usize, Vec<Value>);

#[derive(Default)]
pub struct Accumulators {
    layouts: Vec<Layout>,
    /// The accumulators that exist as fragments already.
    fragments: FxHashMap<Key, Vec<Value>>,
    /// Those that products read, with the copies that stand for their fragments.
    wanted: Vec<(Key, Vec<Value>)>,
}

impl Accumulators {
    fn key(&mut self, layout: &Layout, registers: &[Value]) -> Key {
        let index = self.layouts.iter().position(|known| known == layout).unwrap_or_else(|| {
            self.layouts.push(layout.clone());
            self.layouts.len() - 1
        });
        (index, registers.to_vec())
    }

    /// The fragments of an accumulator.
    pub fn enter(
        &mut self,
        at: &mut Append,
        gatherer: &mut Gatherer,
        layout: &Layout,
        registers: &[Value],
    ) -> Vec<Value> {
        let key = self.key(layout, registers);
        if let Some(fragments) = self.fragments.get(&key) {
            return fragments.clone();
        }
        let copy = |places| {
            let gathered = gatherer.dword(at, registers, places);
            wavelift_ir::Build::or(at, gathered, gathered)
        };
        let copies: Vec<Value> = layout.iter().map(copy).collect();
        self.wanted.push((key, copies.clone()));
        copies
    }

    /// AMD's registers for a product's result. `before` has any lanes that hold no element.
    pub fn leave(
        &mut self,
        at: &mut Append,
        gatherer: &mut Gatherer,
        layout: &Layout,
        fragments: Vec<Value>,
        before: &[Value],
    ) -> Vec<Value> {
        let unchanged = |register| super::each_thread(|lane| slot(fragments.len() + register, lane));
        let mut inverse: Layout = (0..before.len()).map(unchanged).collect();
        for (fragment, places) in layout.iter().enumerate() {
            for (thread, home) in places.iter().enumerate().filter_map(|(thread, home)| Some((thread, (*home)?))) {
                inverse[usize::from(home.argument)][usize::from(home.lane)] = slot(fragment, thread);
            }
        }
        let sources = [&fragments, before].concat();
        let registers: Vec<_> = inverse.iter().map(|places| gatherer.dword(at, &sources, places)).collect();
        let key = self.key(layout, &registers);
        self.fragments.insert(key, fragments);
        registers
    }

    /// Gives each accumulator that is made of phis a twin of fragments, which the products then read.
    pub fn keep_in_fragments(mut self, f: &mut Function, gatherer: &mut Gatherer) {
        let (homes, mut unfinished) = (f.defining_blocks(), Vec::new());
        for (key, copies) in std::mem::take(&mut self.wanted) {
            for (copy, twin) in copies.into_iter().zip(self.twin(f, &homes, key, &mut unfinished).unwrap_or_default()) {
                f[copy].args.fill(twin);
            }
        }
        while let Some((block, (layout, phis), twins)) = unfinished.pop() {
            for (edge, from) in f[block].predecessors.clone().into_iter().enumerate() {
                let incoming: Vec<_> = phis.iter().map(|&phi| f[phi].args[edge]).collect();
                let fragments =
                    self.twin(f, &homes, (layout, incoming.clone()), &mut unfinished).unwrap_or_else(|| {
                        let at = &mut Append { function: f, block: from, pc: 0 };
                        self.layouts[layout].iter().map(|places| gatherer.dword(at, &incoming, places)).collect()
                    });
                twins.iter().zip(fragments).for_each(|(&twin, fragment)| f[twin].args.push(fragment));
            }
        }
    }

    /// The fragments of an accumulator that needs no shuffles. New phis have yet to get their arguments.
    fn twin(
        &mut self,
        f: &mut Function,
        homes: &[Option<Block>],
        key: Key,
        unfinished: &mut Vec<(Block, Key, Vec<Value>)>,
    ) -> Option<Vec<Value>> {
        if !self.fragments.contains_key(&key) {
            let block = (*homes.get(key.1[0].index())?)?;
            key.1.iter().all(|&value| f[value].op == Op::Phi && homes[value.index()] == Some(block)).then_some(())?;
            let twins: Vec<_> = self.layouts[key.0].iter().map(|_| f.add_phi(block, Type::B32)).collect();
            self.fragments.insert(key.clone(), twins.clone());
            unfinished.push((block, key.clone(), twins));
        }
        self.fragments.get(&key).cloned()
    }
}

fn slot(register: usize, lane: usize) -> Option<Slot> {
    Some(Slot { argument: register as u8, lane: lane as u8, shift: 0 })
}
