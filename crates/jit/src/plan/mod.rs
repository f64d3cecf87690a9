//! Decides how a wave runs on the host: the width of a slice, the strips, and each value's form and home.

pub mod address;
pub mod class;
mod hazard;
pub mod homes;
mod prepare;
pub mod strips;
mod width;

use wavelift_ir::{Block, Cfg, Function, Op, Value};

use crate::abi::Simd;
use class::Classes;
use hazard::Hazards;
use homes::{Home, Homes};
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
    size: usize,
}

impl Plan {
    /// Plans an optimised function that has no compound operations.
    pub fn new(mut whole: Function, shape: [u32; 3], simd: Simd) -> Self {
        prepare::prepare(&mut whole);
        let cfg = Cfg::new(&whole);
        let wave = Geometry { shape, wave_size: whole.wave_size, width: whole.wave_size };
        let geometry = Geometry { width: width::choose(&whole, &cfg, wave, simd), ..wave };
        let wave_classes = Classes::new(&whole, &cfg, wave, |_| Default::default());
        let hazards = Hazards::new(&whole, &cfg, &wave_classes, geometry);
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
                let (homes, defining_blocks) = (Homes::default(), function.defining_blocks());
                let (read, size) = (read_values(&function), defining_blocks.iter().flatten().count());
                let mut plan =
                    Self { function, cfg, geometry, simd, strips, classes, homes, defining_blocks, read, size };
                plan.homes = plan.assign_homes();
                return plan;
            }
            too_wide.into_iter().for_each(|block| prepare::decide_for_wave(&mut whole, block));
        }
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
