//! Which accesses could tell that a wave's slices run one after another, and not in lock step.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use wavelift_ir::{AtomicOp, Block, Cfg, Function, IntOp, Op, Predicate, Space, Type, Value};

use super::address::{Address, LOCAL_SLACK, Term, Widen, access_bytes};
use super::class::{Class, Classes, is_once_per_wave};
use super::{Geometry, factors};

/// An access that other lanes can see.
pub struct Footprint {
    space: Space,
    writes: bool,
    pc: u32,
    is_remnant: bool,
    /// Set for an atomic whose order does not matter among those of the same kind.
    commutes_as: Option<(AtomicOp, i64)>,
    /// A mask that holds in one lane at most, outside which no lane takes part.
    sole_lane: Option<Value>,
    address: Address,
    /// For each slice, the bytes that it touches, counted from the sum of the terms in lane 0.
    extents: Option<SmallVec<[(i64, i64); 8]>>,
    /// Each lane is further on by one of these.
    shifts: [i64; 2],
}

/// By value index, the accesses that only serve lanes which straddle the end of a buffer: single dwords beside a wider
/// access of the same machine instruction. They nearly never have a lane, and need no order among themselves.
pub fn remnants(function: &Function) -> Vec<bool> {
    let is_lifted_access =
        |value: &Value| function[*value].op.space() == Some(Space::Global) && function[*value].pc != 0;
    let accesses = || function.blocks.iter().flat_map(|block| block.insts.iter().copied()).filter(is_lifted_access);
    let kind = |access: Value| (function[access].pc, std::mem::discriminant(&function[access].op));
    let wide: FxHashSet<_> = accesses().filter(|&access| access_bytes(function, access) > 4).map(kind).collect();
    let mut remnants = vec![false; function.values.len()];
    for access in accesses().filter(|&access| function.as_constant(function[access].args[0]).is_none()) {
        remnants[access.index()] = access_bytes(function, access) == 4 && wide.contains(&kind(access));
    }
    remnants
}

/// The footprint of each access, by value.
pub struct Hazards(Vec<Option<Footprint>>);

impl Hazards {
    /// `classes` must be those for slices as wide as the wave.
    pub fn new(function: &Function, cfg: &Cfg, classes: &Classes, geometry: Geometry, remnants: &[bool]) -> Self {
        let mut footprints: Vec<_> = function.values.iter().map(|_| None).collect();
        let (insts, is_read) =
            (cfg.order.iter().flat_map(|&block| &function[block].insts), super::read_values(function));
        for &value in insts.filter(|_| geometry.slices() > 1) {
            let op = function[value].op;
            let space = match op.space() {
                None | Some(Space::Private) => continue,
                Some(Space::Constant) if classes[value] == Class::Group || is_once_per_wave(op) => continue,
                // Each slice repeats it, and the kernel may write there afterwards.
                Some(Space::Constant) => Space::Global,
                Some(space) => space,
            };
            let (mut address, bytes) = (Address::of(function, classes, value), access_bytes(function, value));
            let shifts = take_wrap(function, &mut address).unwrap_or_default();
            let extent = |slice: &[i64]| {
                let (low, high) = super::bounds(slice);
                (low.wrapping_add(address.constant), (high + bytes).wrapping_add(address.constant))
            };
            let offsets = address.offsets(classes, geometry.wave_size);
            let extents = offsets.map(|offsets| offsets.chunks(geometry.width as usize).map(extent).collect());
            let commutes_as = match op {
                Op::Atomic(op, _) if !is_read[value.index()] && commutes(op) => Some((op, bytes)),
                _ => None,
            };
            let writes = !matches!(op, Op::Load(_));
            footprints[value.index()] = Some(Footprint {
                space,
                writes,
                pc: function[value].pc,
                is_remnant: remnants[value.index()],
                commutes_as,
                sole_lane: factors(function, function[value].args[0])
                    .into_iter()
                    .find(|&mask| names_one_lane(function, classes, mask)),
                address,
                extents,
                shifts,
            });
        }
        Self(footprints)
    }

    /// The footprint of an instruction, if it has one.
    pub fn get(&self, value: Value) -> Option<&Footprint> {
        self.0.get(value.index())?.as_ref()
    }
}

/// Takes the wrap-around of a ring buffer out of an LDS address, and gives the two constants that it may add.
fn take_wrap(function: &Function, address: &mut Address) -> Option<[i64; 2]> {
    let [Term { value, widen: Widen::Signed, scale: 1 }] = &mut address.terms[..] else { return None };
    let sum = Some(&function[*value]).filter(|sum| sum.op == Op::Int(IntOp::Add))?;
    let side = (0..2).find(|&side| function[sum.args[side]].op == Op::Select)?;
    let choice = |index: usize| {
        let bits = function.as_constant(function[sum.args[side]].args[index])?;
        Some(Type::B32.signed(bits)).filter(|shift| shift.abs() < LOCAL_SLACK)
    };
    let shifts = [choice(1)?, choice(2)?];
    *value = sum.args[1 - side];
    Some(shifts)
}

fn names_one_lane(function: &Function, classes: &Classes, mask: Value) -> bool {
    let counts_up =
        |value: Value| matches!(&classes[value], Class::Shaped(offsets) if offsets.is_sorted_by(|a, b| a < b));
    let picks =
        |counter: usize| counts_up(function[mask].args[counter]) && classes[function[mask].args[1 - counter]].is_flat();
    function[mask].op == Op::Compare(Predicate::Eq) && (picks(0) || picks(1))
}

fn commutes(op: AtomicOp) -> bool {
    use AtomicOp::*;
    matches!(op, Add | Sub | And | Or | Xor | UMin | UMax | SMin | SMax)
}

impl Footprint {
    /// Whether it matters that an early slice makes the `later` access before a late slice makes this one.
    /// `is_fixed` tells which values are the same at both.
    fn conflicts(&self, later: &Self, is_fixed: impl Fn(Value) -> bool) -> bool {
        let is_one_instruction = later.is_remnant && self.pc == later.pc;
        let may_meet = self.space == later.space || self.space == Space::Flat || later.space == Space::Flat;
        if !may_meet
            || is_one_instruction
            || self.sole_lane.is_some_and(|mask| later.sole_lane == Some(mask) && is_fixed(mask))
            || !(self.writes || later.writes)
            || self.commutes_as.is_some_and(|k| later.commutes_as == Some(k))
        {
            return false;
        }
        let terms = &self.address.terms;
        match (&self.extents, &later.extents) {
            (Some(own), Some(other)) if *terms == later.address.terms && terms.iter().all(|t| is_fixed(t.value)) => {
                let meets = |late: usize, shift: i64| {
                    other[..late].iter().any(|early| early.0 + shift < own[late].1 && own[late].0 < early.1 + shift)
                };
                let mut shifts = later.shifts.into_iter().flat_map(|theirs| self.shifts.map(|ours| theirs - ours));
                shifts.any(|shift| (0..own.len()).any(|late| meets(late, shift)))
            }
            _ => true,
        }
    }
}

/// The accesses of a strip or a loop.
#[derive(Default)]
pub struct Accesses<'a> {
    reads: Vec<&'a Footprint>,
    writes: Vec<&'a Footprint>,
}

impl<'a> Accesses<'a> {
    /// Past this many writes, comparing each pair would take quadratic time.
    const MOST_WRITES: usize = 64;

    pub fn add(&mut self, access: &'a Footprint) {
        if access.writes { &mut self.writes } else { &mut self.reads }.push(access);
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a Footprint> {
        self.writes.iter().chain(&self.reads).copied()
    }

    /// Whether all slices must have made these accesses before any makes the `later` one.
    pub fn must_precede(&self, later: &Footprint) -> bool {
        self.conflict(later, |_| true)
    }

    /// Whether, as the body of a loop, they must keep in step from one iteration to the next.
    pub fn conflict_in_loop(&self, defining_blocks: &[Option<Block>], in_loop: impl Fn(Block) -> bool) -> bool {
        self.iter().any(|later| self.conflict(later, |value| !defining_blocks[value.index()].is_some_and(&in_loop)))
    }

    fn conflict(&self, later: &Footprint, is_fixed: impl Fn(Value) -> bool) -> bool {
        let reads = if later.writes { &self.reads[..] } else { &[] };
        self.writes.len() > Self::MOST_WRITES
            || self.writes.iter().chain(reads).any(|own| own.conflicts(later, &is_fixed))
    }
}
