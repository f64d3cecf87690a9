//! Where each value lives between its definition and its uses.

use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use wavelift_ir::{Block, Op, Type, Value};

use super::Plan;
use super::class::Class;
use super::strips::is_wave_op;

/// The most operations that are repeated at each use of a value, to spare it a place in memory.
const RECOMPUTE_LIMIT: u32 = 4;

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

/// The strips in which a value's memory is in use.
#[derive(Clone, Copy)]
struct Lifetime {
    first: usize,
    last: usize,
    leaves_strip: bool,
    crosses_barrier: bool,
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
        let lifetimes = self.lifetimes(&mut homes.by_value);
        let mut in_memory = Vec::new();
        for (value, lifetime) in (0..).map(Value).zip(lifetimes).filter_map(|(value, life)| Some((value, life?))) {
            homes.by_value[value.index()] = match self.classes[value] {
                _ if !lifetime.leaves_strip || self.function[value].ty == Type::Tuple => Home::Register,
                Class::Group => Home::Register,
                Class::Wave if !lifetime.crosses_barrier => Home::Variable,
                _ => {
                    in_memory.push((value, lifetime));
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

    /// By block: blocks of one phase have no barrier or yield between a definition and its use.
    fn phases(&self) -> Vec<Block> {
        let mut starts: Vec<_> = (0..self.function.blocks.len() as u32).map(|b| self.suspends(Block(b))).collect();
        for found in self.cfg.loops(&self.function) {
            starts[found.header.index()] |= found.blocks.iter().any(|&block| self.suspends(block));
        }
        let any_suspends = starts.contains(&true);
        let mut phases = vec![Block::ENTRY; starts.len()];
        for &block in self.cfg.order[1..].iter().filter(|_| any_suspends) {
            let entering = self.function[block].predecessors.iter().filter(|&&from| !self.cfg.dominates(block, from));
            let mut sources =
                entering.map(|&from| (!self.cfg.is_retreating(from, block)).then(|| phases[from.index()]));
            let first = sources.next().flatten();
            let common = first.filter(|_| !starts[block.index()] && sources.all(|other| other == first));
            phases[block.index()] = common.unwrap_or(block);
        }
        phases
    }

    /// The lifetime of each value that is needed and not recomputed.
    fn lifetimes(&self, homes: &mut [Home]) -> Vec<Option<Lifetime>> {
        let (function, strips, phases) = (&self.function, &self.strips, self.phases());
        let mut lifetimes: Vec<Option<Lifetime>> = vec![None; function.values.len()];
        let mut uses = Vec::new();
        for &block in &self.cfg.order {
            let effects = function[block].insts.iter().copied().filter(|&value| function[value].op.has_effect());
            uses.extend(effects.chain(function[block].terminator.condition()).map(|value| (value, block)));
        }
        while let Some((value, user)) = uses.pop() {
            if homes[value.index()] == Home::Recomputed {
                uses.extend(function[value].args.iter().map(|&arg| (arg, user)));
                continue;
            }
            let (inst, block) = (&function[value], self.block_of(value));
            let strip = strips.of(block);
            let lifetime = lifetimes[value.index()].get_or_insert_with(|| {
                let mut lifetime = Lifetime { first: strip, last: strip, leaves_strip: false, crosses_barrier: false };
                if inst.op == Op::Phi {
                    uses.extend(inst.args.iter().copied().zip(function[block].predecessors.iter().copied()));
                    let sources = function[block].predecessors.iter().map(|&from| strips.of(from));
                    sources.for_each(|source| lifetime.cover(source));
                    lifetime.leaves_strip = strips.is_head(block);
                } else {
                    uses.extend(
                        super::operands(function, &self.classes, value).into_iter().map(|operand| (operand, block)),
                    );
                    lifetime.leaves_strip = is_wave_op(function, inst) && self.classes[value] == Class::Vector;
                }
                lifetime
            });
            lifetime.cover(strips.of(user));
            lifetime.crosses_barrier |= phases[user.index()] != phases[block.index()];
        }
        lifetimes
    }

    /// Gives out memory, and gives it out again once its value is dead, to keep the frames in the cache.
    fn allocate(&self, mut values: Vec<(Value, Lifetime)>, homes: &mut Homes) {
        // For each strip, the last strip that jumps back to it.
        let mut loop_end: Vec<usize> = (0..self.strips.heads.len()).collect();
        for (end, &head) in loop_end.iter_mut().zip(&self.strips.heads) {
            *end = self.function[head].predecessors.iter().map(|&from| self.strips.of(from)).fold(*end, usize::max);
        }
        let loops: Vec<_> = loop_end.into_iter().enumerate().filter(|(start, end)| end > start).collect();
        values.sort_by_key(|(_, lifetime)| lifetime.first);
        let mut taken = FxHashMap::<(bool, usize), BinaryHeap<(std::cmp::Reverse<usize>, usize)>>::default();
        for (value, mut lifetime) in values {
            let defined = self.strips.of(self.block_of(value));
            for &(start, end) in &loops[loops.partition_point(|&(start, _)| start <= defined)..] {
                if start > lifetime.last {
                    break;
                }
                lifetime.last = lifetime.last.max(end);
            }
            let bytes = (self.slice_bytes(value) * self.geometry.slices() as usize).max(8);
            let slots = taken.entry((lifetime.crosses_barrier, bytes)).or_default();
            let top = if lifetime.crosses_barrier { &mut homes.frame_bytes } else { &mut homes.shared_bytes };
            let offset = match slots.peek() {
                Some(&(std::cmp::Reverse(last), offset)) if last < lifetime.first => slots.pop().map_or(0, |_| offset),
                _ => {
                    let offset = top.next_multiple_of(bytes.min(64));
                    *top = offset + bytes;
                    offset
                }
            };
            slots.push((std::cmp::Reverse(lifetime.last), offset));
            homes.by_value[value.index()] =
                if lifetime.crosses_barrier { Home::Frame(offset) } else { Home::Shared(offset) };
        }
    }
}

impl Lifetime {
    fn cover(&mut self, strip: usize) {
        self.leaves_strip |= strip != self.first || strip != self.last;
        (self.first, self.last) = (self.first.min(strip), self.last.max(strip));
    }
}
