//! Where each value lives between its definition and its uses.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use wavelift_ir::{Op, Type, Value};

use super::accesses::whole_of;
use super::class::Class;
use super::lifetimes::Lifetime;
use super::strips::is_wave_op;
use super::{Geometry, Plan};

/// The most operations that are repeated at each use of a value, to spare it a place in memory.
const RECOMPUTE_LIMIT: u32 = 4;
/// The same for a mask that is made from scalars, which often decide it without a vector.
const MASK_LIMIT: u32 = 8;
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
    /// In memory that the waves use in turn.
    Shared(Spot),
    /// In its wave's frame, because other waves run while it is live.
    Frame(Spot),
}

/// A place in an [`Area`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    /// At this offset, with the slices side by side. Operations on the whole wave need that.
    Row(usize),
    /// At this offset in each slice's block, so that a slice touches few cache lines.
    Own(usize),
}

/// Memory for homes: first the rows, then a block for each slice.
#[derive(Clone, Copy, Default)]
pub struct Area {
    rows: usize,
    block: usize,
}

impl Area {
    /// Where the first slice's block starts, and the bytes from one to the next.
    pub fn blocks(self) -> (usize, usize) {
        (self.rows.next_multiple_of(64), self.block.next_multiple_of(64))
    }

    /// A multiple of 64.
    pub fn bytes(self, geometry: Geometry) -> usize {
        let (first, stride) = self.blocks();
        first + stride * geometry.slices() as usize
    }
}

/// The home of every value, and the memory that they take.
#[derive(Default)]
pub struct Homes {
    by_value: Vec<Home>,
    pub shared: Area,
    pub frame: Area,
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
        // For masks that are made from scalars, how many operations that takes.
        let mut mask_cost = FxHashMap::default();
        for &value in self.cfg.order.iter().flat_map(|&block| &function[block].insts) {
            let (inst, class) = (&function[value], &self.classes[value]);
            let total = inst.args.iter().try_fold(1, |sum, arg| Some(sum + cost[arg.index()]?));
            let part_cost = |arg: &Value| match inst.op {
                Op::Compare(_) => (self.classes[*arg] != Class::Vector).then_some(0),
                Op::Int(_) | Op::Bits(_) if self.classes[*arg].is_flat() => Some(0),
                Op::Int(_) | Op::Bits(_) => mask_cost.get(arg).copied(),
                _ => None,
            };
            let parts = inst.args.iter().map(part_cost).sum::<Option<u32>>();
            let stored_halves = inst.args.get(2..).filter(|_| matches!(inst.op, Op::Store(_))).unwrap_or_default();
            for halves in stored_halves.chunks(2).filter(|halves| whole_of(function, halves).is_some()) {
                if self.classes[halves[0]] == Class::Vector {
                    halves.iter().for_each(|half| homes[half.index()] = Home::Recomputed);
                }
            }
            if inst.op.is_compound() || self.guesses.spared.contains(&value) {
                // It is the rare side of a shortcut.
                homes[value.index()] = Home::Recomputed;
            } else if *class == Class::Group {
                cost[value.index()] = Some(0);
            } else if let (Type::Bool, Class::Vector, Some(parts @ ..MASK_LIMIT)) = (inst.ty, class, parts) {
                mask_cost.insert(value, parts + 1);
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
        let mut is_row = vec![false; self.function.values.len()];
        for &value in self.strips.heads.iter().flat_map(|&head| &self.function[head].insts) {
            let inst = &self.function[value];
            if is_wave_op(&self.function, inst) && inst.op != Op::Any {
                inst.args.iter().chain([&value]).for_each(|value| is_row[value.index()] = true);
            }
        }
        let mut taken = FxHashMap::<(bool, bool, usize), BinaryHeap<(Reverse<usize>, usize)>>::default();
        for (values, Lifetime { strips: (first, last), crosses_barrier, .. }) in sets {
            let slice_bytes = self.slice_bytes(values[0]);
            let is_row = slice_bytes == 0 || values.iter().any(|value| is_row[value.index()]);
            let bytes = if is_row { (slice_bytes * self.geometry.slices() as usize).max(8) } else { slice_bytes };
            let slots = taken.entry((crosses_barrier, is_row, bytes)).or_default();
            let area = if crosses_barrier { &mut homes.frame } else { &mut homes.shared };
            let top = if is_row { &mut area.rows } else { &mut area.block };
            let offset = match slots.peek() {
                Some(&(Reverse(busy), offset)) if busy < first => slots.pop().map_or(0, |_| offset),
                _ => {
                    let offset = top.next_multiple_of(bytes.min(32));
                    *top = offset + bytes;
                    offset
                }
            };
            slots.push((Reverse(last), offset));
            let spot = if is_row { Spot::Row(offset) } else { Spot::Own(offset) };
            let home = if crosses_barrier { Home::Frame(spot) } else { Home::Shared(spot) };
            values.iter().for_each(|value| homes.by_value[value.index()] = home);
        }
    }
}
