//! Decides how a wave runs on the host: the width of a slice, the strips, and each value's form and home.

pub mod accesses;
pub mod address;
mod bounds_tests;
pub mod class;
mod combine;
mod detours;
pub mod guesses;
mod hazard;
pub mod homes;
mod join;
mod lifetimes;
mod prepare;
mod pressure;
mod print;
pub mod steps;
pub mod strips;
mod sums;
mod width;

use smallvec::SmallVec;
use wavelift_ir::{Block, Cfg, Function, IntOp, Loop, Op, Terminator, Value};

use crate::abi::Simd;
use accesses::Facts;
use address::Address;
use class::Classes;
use detours::Detours;
use guesses::Guesses;
use hazard::Hazards;
use homes::{Home, Homes};
use pressure::Pressure;
use strips::{Strips, is_wave_op};

/// The instructions in a kernel or a loop, up to which code is spent on speed.
const SMALL: usize = 4000;

/// The sizes of a workgroup, a wave and a slice.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub shape: [u32; 3],
    /// The lanes that share their control flow: those of one of the GPU's waves, or of all in the workgroup.
    pub wave_size: u32,
    /// The lanes in a slice.
    pub width: u32,
}

impl Geometry {
    /// The slices in a wave.
    pub fn slices(self) -> u32 {
        self.wave_size / self.width
    }

    /// The work-items in a workgroup.
    pub fn items(self) -> u32 {
        self.shape.iter().product()
    }

    /// The waves in a workgroup.
    pub fn waves(self) -> u32 {
        self.items().div_ceil(self.wave_size)
    }

    /// `(step, wrap)`: along this axis, work-item `i` has the id `i / step % wrap`.
    pub fn axis(self, axis: u8) -> (u32, u32) {
        let axis = usize::from(axis);
        let counts_on = axis == 2 && !self.items().is_multiple_of(self.wave_size);
        (self.shape[..axis].iter().product(), if counts_on { 1 << 16 } else { self.shape[axis] })
    }
}

/// Everything that the emitter needs to know.
pub struct Plan {
    pub function: Function,
    pub cfg: Cfg,
    pub geometry: Geometry,
    pub simd: Simd,
    pub strips: Strips,
    pub classes: Classes,
    pub guesses: Guesses,
    pub homes: Homes,
    defining_blocks: Vec<Option<Block>>,
    read: Vec<bool>,
    accesses: Facts,
    loops: Vec<Loop>,
    /// By block, an index into `loops`.
    innermost: Vec<Option<usize>>,
    /// By block, the instructions in its innermost loop, or else in the kernel.
    sizes: Vec<usize>,
    can_end: Vec<bool>,
}

impl Plan {
    /// Plans an optimised function.
    pub fn new(mut whole: Function, shape: [u32; 3], simd: Simd) -> Self {
        prepare::prepare(&mut whole);
        let cfg = Cfg::new(&whole);
        let wave = Geometry { shape, wave_size: whole.wave_size, width: whole.wave_size };
        let width = reshape(&mut whole, &cfg, wave, simd);
        let apart = Geometry { width: width.min(width::limit(wave)), ..wave };
        let wave_classes = Classes::new(&whole, &cfg, wave, |_| Default::default());
        let remnants = hazard::remnants(&whole);
        let hazards = Hazards::new(&whole, &cfg, &wave_classes, apart, &remnants);
        let mut is_scalar = vec![true; whole.values.len()];
        for &value in cfg.order.iter().flat_map(|&block| &whole[block].insts) {
            is_scalar[value.index()] = wave_classes[value].is_wave_wide() || is_wave_op(&whole, &whole[value]);
        }
        let mut geometry = join::joined(&whole, &cfg, apart, width).filter(|_| is_on("join")).unwrap_or(apart);
        // A branch stays with the slices only if they meet again within the strip. If they do not, a strip that starts
        // just before it may do; failing that, each wave decides it.
        let mut fresh_starts = Vec::new();
        loop {
            let mut function = whole.clone();
            let is_scalar = |value: Value| is_scalar.get(value.index()) != Some(&false);
            let strips = Strips::cut(&mut function, &hazards, &fresh_starts, is_scalar);
            let cfg = Cfg::new(&function);
            let meetings = cfg.post_dominators(&function);
            let (mut too_wide, mut detours) = (Vec::new(), Detours::default());
            let classes = Classes::new(&function, &cfg, geometry, |branch| {
                let meeting = meetings[branch.index()];
                match strips.between(&function, branch, meeting) {
                    Some(inside) => {
                        detours.add(branch, &inside, meeting);
                        return (inside, meeting);
                    }
                    None if geometry.slices() > 1 => too_wide.push(strips.origin(branch)),
                    None => {}
                }
                Default::default()
            });
            if too_wide.is_empty() && geometry.slices() > 1 {
                let misleading = detours.misleading(&function, &cfg, &strips, &classes);
                too_wide.extend(misleading.into_iter().map(|branch| strips.origin(branch)));
            }
            if too_wide.is_empty() {
                let plan = Self::complete(function, cfg, geometry, simd, strips, classes, remnants.clone());
                if geometry.wave_size == apart.wave_size || plan.homes.shared.bytes(geometry) <= join::MOST_BYTES {
                    return plan;
                }
                geometry = apart;
                continue;
            }
            let is_for_few =
                |block: &Block| fresh_starts.contains(block) && join::selects_few(&function, &cfg, &classes, *block);
            if geometry.wave_size != apart.wave_size && too_wide.iter().any(is_for_few) {
                geometry = apart;
                continue;
            }
            for block in too_wide {
                if fresh_starts.contains(&block) {
                    prepare::decide_for_wave(&mut whole, block);
                } else {
                    let end = whole[block].insts.len();
                    fresh_starts.push(whole.split_block(block, end));
                }
            }
        }
    }

    fn complete(
        function: Function,
        cfg: Cfg,
        geometry: Geometry,
        simd: Simd,
        strips: Strips,
        classes: Classes,
        remnants: Vec<bool>,
    ) -> Self {
        let size = |blocks: &[Block]| blocks.iter().map(|&block| function[block].insts.len()).sum::<usize>();
        let (loops, blocks) = (cfg.loops(&function), function.blocks.len());
        let (mut innermost, mut sizes) = (vec![None; blocks], vec![size(&cfg.order); blocks]);
        for (index, found) in loops.iter().enumerate() {
            let size = size(&found.blocks);
            found
                .blocks
                .iter()
                .for_each(|block| (innermost[block.index()], sizes[block.index()]) = (Some(index), size));
        }
        let mut plan = Self {
            can_end: leads_to(&function, &cfg, |block| function[block].terminator == Terminator::Exit),
            read: read_values(&function),
            defining_blocks: function.defining_blocks(),
            guesses: Guesses::default(),
            homes: Homes::default(),
            accesses: Facts::default(),
            loops,
            innermost,
            sizes,
            function,
            cfg,
            geometry,
            simd,
            strips,
            classes,
        };
        plan.accesses = Facts::new(&plan, remnants);
        if is_on("guess") {
            plan.guesses = Guesses::new(&plan);
        }
        plan.homes = plan.assign_homes();
        plan
    }

    /// The innermost loop that a block is in.
    pub fn innermost_loop(&self, block: Block) -> Option<&Loop> {
        self.innermost[block.index()].map(|index| &self.loops[index])
    }

    /// The loop inside a strip that a block is the preheader of.
    pub fn loop_after(&self, block: Block) -> Option<&Loop> {
        let Terminator::Jump(header) = self.function[block].terminator else { return None };
        let is_entered = |found: &&Loop| found.header == header && !self.cfg.is_retreating(block, header);
        self.innermost_loop(header).filter(is_entered).filter(|_| self.strips.in_inner_loop(header))
    }

    /// The values that an instruction's code reads.
    pub fn operands(&self, value: Value) -> SmallVec<[Value; 6]> {
        let mut operands = operands(&self.function, &self.classes, value);
        if self.guesses.accesses.contains(&value) {
            for term in Address::of(&self.function, &self.classes, value).terms {
                self.guesses.add_sources(&self.function, term.value, &mut operands);
            }
        }
        operands
    }

    /// Whether an instruction runs only on the way to a trap, as the message of a failed assertion does.
    pub fn is_doomed(&self, value: Value) -> bool {
        !self.can_end[self.block_of(value).index()]
    }

    /// The block of a value that is no leaf.
    pub fn block_of(&self, value: Value) -> Block {
        self.defining_blocks[value.index()].expect("a used value is in a block")
    }

    /// Whether code is emitted for a value where it is defined.
    pub fn is_computed(&self, value: Value) -> bool {
        !matches!(self.homes[value], Home::Unused | Home::Recomputed)
    }

    /// Whether a value has a home for other strips to read.
    pub fn leaves_strip(&self, value: Value) -> bool {
        matches!(self.homes[value], Home::Variable | Home::Shared(_) | Home::Frame(_))
    }

    /// Whether a phi's argument is in the phi's home already.
    pub fn shares_home(&self, phi: Value, arg: Value) -> bool {
        let is_in_memory = matches!(self.homes[phi], Home::Shared(_) | Home::Frame(_));
        phi == arg || is_in_memory && self.strips.is_head(self.block_of(phi)) && self.homes[phi] == self.homes[arg]
    }

    /// Whether any instruction has a value as an argument.
    pub fn is_read(&self, value: Value) -> bool {
        self.read[value.index()]
    }

    /// Whether an instruction's loop, or else the kernel, is small enough to spend code on speed.
    pub fn is_in_small_code(&self, value: Value) -> bool {
        self.sizes[self.block_of(value).index()] < SMALL
    }

    /// Whether the kernel has a barrier.
    pub fn has_barrier(&self) -> bool {
        let starts_with_barrier =
            |head: Block| self.function[head].insts.iter().any(|&v| self.function[v].op == Op::Barrier);
        self.strips.heads.iter().copied().any(starts_with_barrier)
    }

    /// Whether other waves may run when this block is reached.
    pub fn suspends(&self, block: Block) -> bool {
        match self.function[block].insts.first().map(|&first| self.function[first].op) {
            Some(Op::Barrier | Op::Rendezvous) => self.geometry.waves() > 1,
            op => op == Some(Op::Yield),
        }
    }
}

/// Rewrites a function to suit the host, and gives the width of slice that would suit the result.
fn reshape(function: &mut Function, cfg: &Cfg, wave: Geometry, simd: Simd) -> u32 {
    let classify =
        |function: &Function, width| Classes::new(function, cfg, Geometry { width, ..wave }, |_| Default::default());
    if is_on("combine") {
        let classes = classify(function, wave.width);
        cfg.order.iter().for_each(|&block| combine::combine(function, &classes, block));
    }
    let widest = width::limit(wave);
    let mut classes = classify(function, widest);
    if is_on("addresses") {
        let splits = cfg.order.iter().filter(|&&block| bounds_tests::split(function, &classes, block)).count();
        if sums::flatten(function, cfg, &classes) || splits > 0 {
            classes = classify(function, widest);
        }
    }
    let mut pressure = Pressure::new(function, classes, widest);
    let width = width::choose(function, cfg, &pressure, simd);
    if is_on("reorder") {
        cfg.order.iter().for_each(|&block| pressure.relieve(function, block));
    }
    prepare::gather_extracts(function);
    debug_assert_eq!(function.verify().map_err(|error| error.to_string()), Ok(()));
    width
}

fn is_on(pass: &str) -> bool {
    !wavelift_opt::Options::from_env().off.contains(&pass)
}

/// The values that an instruction's code reads. An access reads the terms of its address.
fn operands(function: &Function, classes: &Classes, value: Value) -> SmallVec<[Value; 6]> {
    let mut operands: SmallVec<_> = function[value].args.iter().copied().collect();
    if function[value].op.space().is_some() {
        operands.remove(1);
        operands.extend(Address::of(function, classes, value).terms.iter().map(|term| term.value));
    }
    operands
}

/// By block index, whether a path leads from it to a block that `is_goal`.
fn leads_to(function: &Function, cfg: &Cfg, is_goal: impl Fn(Block) -> bool) -> Vec<bool> {
    let mut leads = vec![false; function.blocks.len()];
    let mut work: Vec<_> = cfg.order.iter().copied().filter(|&block| is_goal(block)).collect();
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut leads[block.index()], true) {
            work.extend(&function[block].predecessors);
        }
    }
    leads
}

/// Some of the masks of which this one is the conjunction, and itself.
fn factors(function: &Function, mask: Value) -> SmallVec<[Value; 16]> {
    let (mut found, mut next) = (SmallVec::<[Value; 16]>::from_elem(mask, 1), 0);
    while let Some(&mask) = found.get(next).filter(|_| found.len() < 15) {
        found.extend(function[mask].args.iter().copied().filter(|_| function[mask].op == Op::Int(IntOp::And)));
        next += 1;
    }
    found
}

/// By value index, whether any instruction has it as an argument.
fn read_values(function: &Function) -> Vec<bool> {
    let mut read = vec![false; function.values.len()];
    let insts = function.blocks.iter().flat_map(|block| &block.insts);
    insts.flat_map(|&value| &function[value].args).for_each(|arg| read[arg.index()] = true);
    read
}

/// The least and the greatest of some offsets.
pub fn bounds(offsets: &[i64]) -> (i64, i64) {
    offsets.iter().fold((i64::MAX, i64::MIN), |(low, high), &offset| (low.min(offset), high.max(offset)))
}
