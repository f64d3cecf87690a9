//! Chooses how many lanes a slice has.

use wavelift_ir::{Cfg, Function};

use super::Geometry;
use crate::abi::Simd;

/// Two host vectors hide each other's latency. A slice should not span rows of the workgroup, though: its addresses
/// would no longer be contiguous.
pub fn choose(_function: &Function, _cfg: &Cfg, wave: Geometry, simd: Simd) -> u32 {
    if let Ok(width) = std::env::var("WAVELIFT_WIDTH") {
        let row = wave.shape[0];
        return width.parse::<u32>().unwrap().min(wave.wave_size).min(1 << row.trailing_zeros());
    }
    let row = wave.shape[0];
    let widest = 2 * simd.lanes();
    if row.is_multiple_of(8) && wave.items() > row { widest.min(1 << row.trailing_zeros()) } else { widest }
}
