//! Finds the accesses that could tell that the lanes of a wave do not run in lock step.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_ir::{AtomicOp, Cfg, Function, Input, Op, Space, Uniformity, Value};
use wavelift_opt::Ranges;

use crate::address::{Roots, Sum, access_bytes, instructions, launch_address};

/// Past this many pending accesses their addresses are forgotten, so that time stays linear.
const MOST_PENDING: usize = 48;

/// What lock step means to a function.
#[derive(Default)]
pub struct Hazards {
    /// The accesses before which every lane must have made all earlier ones.
    pub waits: FxHashSet<Value>,
    /// The pairs of pointer arguments that are taken to point into different allocations.
    pub apart: BTreeSet<[u32; 2]>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Footprint {
    space: Space,
    root: Option<u32>,
    writes: bool,
    /// Set for an atomic whose order does not matter among those of the same kind.
    commutes_as: Option<AtomicOp>,
    /// The first and last byte that it could touch.
    bounds: (u64, u64),
    /// The address and the width, if every term is uniform or a lane's index.
    place: Option<(Sum, u32)>,
}

impl Footprint {
    fn blurred(self) -> Self {
        Self { bounds: (0, u64::MAX), place: None, ..self }
    }
}

struct Finder<'a> {
    f: &'a Function,
    may_alias: bool,
    /// For each list of terms, the distances between the addresses of two lanes of a wave.
    distances: FxHashMap<Vec<(Input, i32)>, BTreeSet<i32>>,
    hazards: Hazards,
}

/// Analyses a function that has a workgroup shape.
pub fn hazards(f: &Function, cfg: &Cfg, may_alias: bool) -> Hazards {
    let (footprints, homes) = (footprints(f, cfg), f.defining_blocks());
    let mut finder = Finder { f, may_alias, distances: FxHashMap::default(), hazards: Hazards::default() };
    let mut entering = vec![FxHashSet::<Footprint>::default(); f.blocks.len()];
    let mut work: BTreeSet<usize> = (0..cfg.order.len()).collect();
    while let Some(block) = work.pop_first().map(|position| cfg.order[position]) {
        let mut pending = entering[block.index()].clone();
        for &value in &f[block].insts {
            if f[value].op == Op::Barrier {
                pending.clear();
            }
            let Some(access) = footprints.get(&value) else { continue };
            if finder.hazards.waits.contains(&value) || pending.iter().any(|earlier| finder.conflict(earlier, access)) {
                finder.hazards.waits.insert(value);
                pending.clear();
            }
            pending.insert(access.clone());
            if pending.len() > MOST_PENDING {
                pending = pending.into_iter().map(Footprint::blurred).collect();
            }
        }
        for &next in f[block].terminator.successors() {
            let is_redefined = |&(term, _): &(Value, i32)| {
                cfg.is_retreating(block, next)
                    && homes[term.index()].is_some_and(|home| cfg.position(home) >= cfg.position(next))
            };
            for mut access in pending.iter().cloned() {
                access.place.take_if(|(sum, _)| sum.terms.iter().any(is_redefined));
                let known = &mut entering[next.index()];
                if known.insert(if known.len() > MOST_PENDING { access.blurred() } else { access }) {
                    work.insert(cfg.position(next));
                }
            }
        }
    }
    finder.hazards
}

fn footprints(f: &Function, cfg: &Cfg) -> FxHashMap<Value, Footprint> {
    let (uniformity, ranges, roots) = (Uniformity::new(f, cfg), Ranges::new(f, cfg), Roots::new(f, cfg));
    let read: FxHashSet<Value> = instructions(f, cfg).flat_map(|value| f[value].args.iter().copied()).collect();
    let footprint = |value: Value| {
        use AtomicOp::*;
        let (op, space) = (f[value].op, f[value].op.space().filter(|&space| space != Space::Private)?);
        let (address, bytes) = (f[value].args[1], access_bytes(f, value));
        if launch_address(f, address).is_some() {
            return None;
        }
        let commutes_as = match op {
            Op::Atomic(op @ (Add | Sub | And | Or | Xor | UMin | UMax | SMin | SMax | FAdd | FMin | FMax), _) => {
                Some(op).filter(|_| !read.contains(&value))
            }
            _ => None,
        };
        let (sum, range) = (Sum::of(f, address), ranges.of(address));
        let is_known = sum.terms.iter().all(|&(term, _)| uniformity.is_uniform(term) || f.is_leaf(term));
        let footprint = Footprint {
            space: if space == Space::Constant { Space::Global } else { space },
            root: roots.of(address),
            writes: !matches!(op, Op::Load(_)),
            commutes_as,
            bounds: (range.min, range.max.saturating_add(u64::from(bytes) - 1)),
            place: is_known.then_some((sum, bytes)),
        };
        Some((value, footprint))
    };
    instructions(f, cfg).filter_map(footprint).collect()
}

impl Finder<'_> {
    /// Whether one lane's `earlier` access and another's `later` one could meet, and their order matter.
    fn conflict(&mut self, earlier: &Footprint, later: &Footprint) -> bool {
        if !(earlier.writes || later.writes) || earlier.commutes_as.is_some_and(|op| later.commutes_as == Some(op)) {
            return false;
        }
        if earlier.space != later.space {
            return earlier.space == Space::Flat || later.space == Space::Flat;
        }
        if earlier.bounds.1 < later.bounds.0 || later.bounds.1 < earlier.bounds.0 {
            return false;
        }
        if let (Some(a), Some(b), false) = (earlier.root, later.root, self.may_alias)
            && a != b
        {
            self.hazards.apart.insert([a.min(b), a.max(b)]);
            return false;
        }
        match (&earlier.place, &later.place) {
            (Some((a, a_bytes)), Some((b, b_bytes))) if a.terms == b.terms => {
                let (gap, distances) = (b.constant.wrapping_sub(a.constant), self.distances(a));
                (1 - *b_bytes as i32..*a_bytes as i32).any(|overlap| distances.contains(&overlap.wrapping_sub(gap)))
            }
            _ => true,
        }
    }

    fn distances(&mut self, sum: &Sum) -> &BTreeSet<i32> {
        let (f, [width, height, depth]) = (self.f, self.f.group_shape.expect("translation specialises on the shape"));
        let input = |&(term, scale): &(Value, i32)| match f[term].op {
            Op::Input(input @ (Input::LaneId | Input::LocalId(_))) => Some((input, scale)),
            _ => None,
        };
        self.distances.entry(sum.terms.iter().filter_map(input).collect()).or_insert_with_key(|terms| {
            let offset = |item: u32| {
                let ids = [item % width, item / width % height, item / (width * height)];
                terms.iter().fold(0_i32, |sum, &(input, scale)| {
                    let id = if let Input::LocalId(axis) = input { ids[usize::from(axis)] } else { item % f.wave_size };
                    sum.wrapping_add(scale.wrapping_mul(id as i32))
                })
            };
            let offsets: Vec<i32> = (0..width * height * depth).map(offset).collect();
            let from_first = |wave: &[i32]| wave.iter().map(|offset| offset.wrapping_sub(wave[0])).collect();
            let waves: FxHashSet<Vec<i32>> = offsets.chunks(f.wave_size as usize).map(from_first).collect();
            let mut distances = BTreeSet::new();
            for wave in &waves {
                for (lane, &own) in wave.iter().enumerate() {
                    let others = wave[..lane].iter();
                    distances.extend(others.flat_map(|&other| [own.wrapping_sub(other), other.wrapping_sub(own)]));
                }
            }
            distances
        })
    }
}
