//! Where each value lives between its definition and its uses.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use wavelift_ir::{Op, Type, Value};

use super::Plan;
use super::class::Class;
use super::lifetimes::Lifetime;

/// The most operations that are repeated at each use of a value, to spare it a place in memory.
const RECOMPUTE_LIMIT: u32 = 4;
/// The most values that share one home. Each pair of them is compared.
const MOST_SHARING: usize = 24;

/// Where a value lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// Nothing needs it.
    Unused,
    /// Each use computes it afresh.
    Recomputed,
    /// Only its own strip reads it, or it is the same for the whole workgroup.
    Register,
    /// A wave's scalar that other strips read, with no barrier in between.
    Variable,
    /// At this offset in memory that the waves use in turn.
    Shared(usize),
    /// At this offset in its wave's frame, because other waves run while it is live.
    Frame(usize),
}

/// The home of every value, and the memory that they take.
#[derive(Default)]
pub struct Homes {
    by_value: Vec<Home>,
    pub shared_bytes: usize,
    pub frame_bytes: usize,
}

impl std::ops::Index<Value> for Homes {
    type Output = Home;
    fn index(&self, value: Value) -> &Home {
        &self.by_value[value.index()]
    }
}

impl Plan {
    /// The bytes of a value's home that each slice takes. The slices of a wave-wide value share theirs.
    pub fn slice_bytes(&self, value: Value) -> usize {
        match (&self.classes[value], self.function[value].ty) {
            (Class::Group | Class::Wave, _) => 0,
            (Class::Vector, ty) => self.geometry.width as usize * if ty == Type::B64 { 8 } else { 4 },
            _ => 8,
        }
    }

    pub(super) fn assign_homes(&self) -> Homes {
        let mut homes = Homes { by_value: self.choose_recomputed(), ..Homes::default() };
        let mut lifetimes = self.lifetimes(&homes.by_value);
        let mut in_memory = Vec::new();
        for values in self.coalesce(&lifetimes).into_values() {
            let joint = values.iter().filter_map(|value| lifetimes[value.index()].take()).reduce(|mut joint, other| {
                joint.cover(other.strips.0);
                joint.cover(other.strips.1);
                Lifetime { crosses_barrier: joint.crosses_barrier || other.crosses_barrier, ..joint }
            });
            in_memory.extend(joint.map(|joint| (values, joint)));
        }
        for (value, lifetime) in (0..).map(Value).zip(lifetimes).filter_map(|(value, life)| Some((value, life?))) {
            homes.by_value[value.index()] = match self.classes[value] {
                _ if !lifetime.leaves_strip || self.function[value].ty == Type::Tuple => Home::Register,
                Class::Group => Home::Register,
                Class::Wave if !lifetime.crosses_barrier => Home::Variable,
                _ => {
                    in_memory.push((vec![value], lifetime));
                    continue;
                }
            };
        }
        self.allocate(in_memory, &mut homes);
        homes
    }

    fn choose_recomputed(&self) -> Vec<Home> {
        let function = &self.function;
        let mut cost: Vec<_> =
            (0..function.values.len() as u32).map(|v| function.is_leaf(Value(v)).then_some(0)).collect();
        let mut homes: Vec<_> = cost.iter().map(|leaf| leaf.map_or(Home::Unused, |_| Home::Recomputed)).collect();
        for &value in self.cfg.order.iter().flat_map(|&block| &function[block].insts) {
            let (inst, class) = (&function[value], &self.classes[value]);
            let total = inst.args.iter().try_fold(1, |sum, arg| Some(sum + cost[arg.index()]?));
            let compares_scalars = matches!(inst.op, Op::Compare(_))
                && *class == Class::Vector
                && inst.args.iter().all(|&arg| self.classes[arg] != Class::Vector);
            if *class == Class::Group {
                cost[value.index()] = Some(0);
            } else if compares_scalars {
                homes[value.index()] = Home::Recomputed;
            } else if inst.op.is_elementwise() && *class != Class::Vector && total.is_some_and(|n| n <= RECOMPUTE_LIMIT)
            {
                (cost[value.index()], homes[value.index()]) = (total, Home::Recomputed);
            }
        }
        homes
    }

    /// Lets a phi share its home with the arguments that are never needed at the same time, which spares the copies.
    /// Gives the sets of values that share, each under one of its members.
    fn coalesce(&self, lifetimes: &[Option<Lifetime>]) -> FxHashMap<Value, Vec<Value>> {
        let (mut sets, mut owners) = (FxHashMap::<Value, Vec<Value>>::default(), FxHashMap::default());
        let is_per_slice = |value: Value| lifetimes[value.index()].is_some() && !self.classes[value].is_wave_wide();
        // Later phis first, and their later arguments first, since those are the ones in loops.
        let phis = self.strips.heads.iter().rev().flat_map(|&head| self.function.phis(head));
        for &phi in phis.filter(|&&phi| is_per_slice(phi)) {
            let mut args: Vec<_> = self.function[phi].args.iter().copied().filter(|&arg| is_per_slice(arg)).collect();
            args.sort_by_key(|arg| lifetimes[arg.index()].map(|lifetime| Reverse(lifetime.defined)));
            for arg in args.into_iter().filter(|&arg| self.classes[arg] == self.classes[phi]) {
                let [own, other] = [phi, arg].map(|value| owners.get(&value).copied().unwrap_or(value));
                let [ours, theirs] = [own, other].map(|owner| sets.get(&owner).cloned().unwrap_or_else(|| vec![owner]));
                let lives = |set: &[Value]| set.iter().filter_map(|value| lifetimes[value.index()]).collect::<Vec<_>>();
                let clashes = || lives(&ours).iter().any(|a| lives(&theirs).iter().any(|b| a.overlaps(b)));
                if own != other && ours.len() + theirs.len() <= MOST_SHARING && !clashes() {
                    owners.extend(theirs.iter().map(|&value| (value, own)));
                    sets.remove(&other);
                    sets.insert(own, [ours, theirs].concat());
                }
            }
        }
        sets
    }

    /// Gives out memory, and gives it out again once its values are dead, to keep the frames in the cache.
    fn allocate(&self, mut sets: Vec<(Vec<Value>, Lifetime)>, homes: &mut Homes) {
        sets.sort_by_key(|(values, lifetime)| (lifetime.strips.0, values[0]));
        let mut taken = FxHashMap::<(bool, usize), BinaryHeap<(Reverse<usize>, usize)>>::default();
        for (values, Lifetime { strips: (first, last), crosses_barrier, .. }) in sets {
            let bytes = (self.slice_bytes(values[0]) * self.geometry.slices() as usize).max(8);
            let slots = taken.entry((crosses_barrier, bytes)).or_default();
            let top = if crosses_barrier { &mut homes.frame_bytes } else { &mut homes.shared_bytes };
            let offset = match slots.peek() {
                Some(&(Reverse(busy), offset)) if busy < first => slots.pop().map_or(0, |_| offset),
                _ => {
                    let offset = top.next_multiple_of(bytes.min(64));
                    *top = offset + bytes;
                    offset
                }
            };
            slots.push((Reverse(last), offset));
            let home = if crosses_barrier { Home::Frame(offset) } else { Home::Shared(offset) };
            values.iter().for_each(|value| homes.by_value[value.index()] = home);
        }
    }
}
