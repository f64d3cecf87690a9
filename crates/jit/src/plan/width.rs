//! Chooses how many lanes a slice has.
//!
//! Wide slices spread the scalar work (addresses, their tests, branches) over more lanes, and their host vectors hide
//! each other's latency. Narrow ones spill less, compile faster, and leave a divergent loop sooner.

use wavelift_ir::{Cfg, Function, Loop, Op, Terminator};

use super::Geometry;
use super::pressure::Pressure;
use crate::abi::Simd;

/// The host vectors of code, that is instructions times vectors in a slice, up to which slices may be widened.
const CODE_BUDGET: usize = 4800;

/// The widest slice that does not span rows of the workgroup, where its addresses would no longer be contiguous.
pub fn limit(wave: Geometry) -> u32 {
    let row = wave.shape[0];
    if row.is_multiple_of(8) && wave.items() > row {
        wave.wave_size.min(1 << row.trailing_zeros())
    } else {
        wave.wave_size
    }
}

/// The widest slice that the registers, the loops and the size of the code allow.
pub fn choose(function: &Function, cfg: &Cfg, pressure: &Pressure, wave: Geometry, simd: Simd) -> u32 {
    let loops = cfg.loops(function);
    let diverges = loops.iter().any(|found| leaves_by_lane(function, found));
    let carried = |found: &Loop| function.phis(found.header).iter().map(|&phi| pressure.weight(function, phi)).sum();
    let carried: u32 = loops.iter().filter(|found| !has_barrier(function, found)).map(carried).max().unwrap_or(0);
    let peak = cfg.order.iter().map(|&block| pressure.peak(function, &function[block].insts)).fold(carried, u32::max);
    let size: usize = cfg.order.iter().map(|&block| function[block].insts.len()).sum();

    let registers = 2 * simd.lanes();
    // Spilling is cheap while most of it is to the operands of instructions, so a slice may overfill the registers.
    let suits = |vectors: u32| vectors * peak <= 3 * registers && vectors as usize * size <= CODE_BUDGET;
    let vectors = match () {
        _ if 4 * carried >= 3 * registers => 1,
        _ if diverges => 2,
        _ => [8, 4].into_iter().find(|&vectors| suits(vectors) && vectors * carried <= registers).unwrap_or(2),
    };
    (vectors * simd.lanes()).min(limit(wave))
}

/// Whether lanes leave the loop at different times.
fn leaves_by_lane(function: &Function, found: &Loop) -> bool {
    let is_near = |end: &&Terminator| end.condition().is_some_and(|condition| function[condition].op == Op::AnyNear);
    let ends = found.blocks.iter().map(|&block| &function[block].terminator);
    ends.filter(is_near).flat_map(Terminator::successors).any(|target| !found.blocks.contains(target))
}

/// The values that such a loop carries rest in memory in any case.
fn has_barrier(function: &Function, found: &Loop) -> bool {
    found.blocks.iter().flat_map(|&block| &function[block].insts).any(|&value| function[value].op == Op::Barrier)
}
