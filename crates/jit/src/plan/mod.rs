//! Decides how a wave runs on the host: the width of a slice, the strips, and each value's form and home.

pub mod address;
pub mod class;
mod combine;
mod hazard;
pub mod homes;
mod lifetimes;
mod prepare;
mod pressure;
mod print;
pub mod strips;
mod width;

use smallvec::SmallVec;
use wavelift_ir::{Block, Cfg, Function, Op, Scope, Space, Terminator, Value};

use crate::abi::Simd;
use address::Address;
use class::Classes;
use hazard::Hazards;
use homes::{Home, Homes};
use pressure::Pressure;
use strips::{Strips, is_wave_op};

/// The sizes of a workgroup, a wave and a slice.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub shape: [u32; 3],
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
    pub homes: Homes,
    defining_blocks: Vec<Option<Block>>,
    read: Vec<bool>,
    remnants: Vec<bool>,
    in_loop: Vec<bool>,
    can_end: Vec<bool>,
    memory_needed: Vec<bool>,
    size: usize,
}

impl Plan {
    /// Plans an optimised function that has no compound operations.
    pub fn new(mut whole: Function, shape: [u32; 3], simd: Simd) -> Self {
        prepare::prepare(&mut whole);
        let cfg = Cfg::new(&whole);
        let wave = Geometry { shape, wave_size: whole.wave_size, width: whole.wave_size };
        let classes = Classes::new(&whole, &cfg, wave, |_| Default::default());
        cfg.order.iter().for_each(|&block| combine::combine(&mut whole, &classes, block));
        let widest = Geometry { width: width::limit(wave), ..wave };
        let classes = Classes::new(&whole, &cfg, widest, |_| Default::default());
        let mut pressure = Pressure::new(&whole, classes, widest.width);
        let geometry = Geometry { width: width::choose(&whole, &cfg, &pressure, wave, simd), ..wave };
        cfg.order.iter().for_each(|&block| pressure.relieve(&mut whole, block));
        prepare::gather_extracts(&mut whole);
        let wave_classes = Classes::new(&whole, &cfg, wave, |_| Default::default());
        let remnants = hazard::remnants(&whole);
        let hazards = Hazards::new(&whole, &cfg, &wave_classes, geometry, &remnants);
        let mut is_scalar = vec![true; whole.values.len()];
        for &value in cfg.order.iter().flat_map(|&block| &whole[block].insts) {
            is_scalar[value.index()] = wave_classes[value].is_wave_wide() || is_wave_op(&whole, &whole[value]);
        }
        // A branch stays with the slices only if they meet again within the strip. Giving one to the wave adds a cut.
        loop {
            let mut function = whole.clone();
            let strips = Strips::cut(&mut function, &hazards, |value| is_scalar.get(value.index()) != Some(&false));
            let cfg = Cfg::new(&function);
            let meetings = cfg.post_dominators(&function);
            let mut too_wide = Vec::new();
            let classes = Classes::new(&function, &cfg, geometry, |branch| {
                let meeting = meetings[branch.index()];
                match strips.between(&function, branch, meeting) {
                    Some(inside) => return (inside, meeting),
                    None if geometry.slices() > 1 => too_wide.push(strips.origin(branch)),
                    None => {}
                }
                Default::default()
            });
            if too_wide.is_empty() {
                return Self { remnants, ..Self::complete(function, cfg, geometry, simd, strips, classes) };
            }
            too_wide.into_iter().for_each(|block| prepare::decide_for_wave(&mut whole, block));
        }
    }

    fn complete(
        function: Function,
        cfg: Cfg,
        geometry: Geometry,
        simd: Simd,
        strips: Strips,
        classes: Classes,
    ) -> Self {
        let ops = |block: Block| function[block].insts.iter().map(|&value| function[value].op);
        let defining_blocks = function.defining_blocks();
        let mut in_loop = vec![false; function.blocks.len()];
        cfg.loops(&function).iter().flat_map(|found| &found.blocks).for_each(|block| in_loop[block.index()] = true);
        let mut plan = Self {
            in_loop,
            remnants: Vec::new(),
            can_end: leads_to(&function, &cfg, |block| function[block].terminator == Terminator::Exit),
            memory_needed: leads_to(&function, &cfg, |block| ops(block).any(needs_earlier_stores)),
            read: read_values(&function),
            size: defining_blocks.iter().flatten().count(),
            homes: Homes::default(),
            defining_blocks,
            function,
            cfg,
            geometry,
            simd,
            strips,
            classes,
        };
        plan.homes = plan.assign_homes();
        plan
    }

    /// Whether an instruction is in any loop.
    pub fn is_in_loop(&self, value: Value) -> bool {
        self.in_loop[self.block_of(value).index()]
    }

    /// Whether an access hardly ever has a lane to serve.
    pub fn is_remnant(&self, access: Value) -> bool {
        self.remnants[access.index()]
    }

    /// Whether an instruction runs only on the way to a trap, as the message of a failed assertion does.
    pub fn is_doomed(&self, value: Value) -> bool {
        !self.can_end[self.block_of(value).index()]
    }

    /// Whether the wave neither reads global memory nor signals anyone after this store.
    pub fn is_final_store(&self, store: Value) -> bool {
        let data = &self.function[self.block_of(store)];
        let mut later = data.insts.iter().rev().take_while(|&&value| value != store);
        !data.terminator.successors().iter().any(|next| self.memory_needed[next.index()])
            && !later.any(|&value| needs_earlier_stores(self.function[value].op))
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

    /// Whether the kernel is small enough to spend code on speed.
    pub fn is_small(&self) -> bool {
        self.size < 4000
    }

    /// Whether other waves may run when this block is reached.
    pub fn suspends(&self, block: Block) -> bool {
        match self.function[block].insts.first().map(|&first| self.function[first].op) {
            Some(Op::Barrier) => self.geometry.waves() > 1,
            op => op == Some(Op::Yield),
        }
    }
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

/// Whether it may read what the wave has stored to global memory, or tell others to.
fn needs_earlier_stores(op: Op) -> bool {
    match op {
        Op::Store(access) => access.coherent,
        Op::Load(_) | Op::Atomic(..) => matches!(op.space(), Some(Space::Global | Space::Flat)),
        Op::Fence(scope) => scope != Scope::Workgroup,
        _ => matches!(op, Op::Yield | Op::Service(_)),
    }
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
