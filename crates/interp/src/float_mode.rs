//! The host's floating-point mode.

use std::arch::asm;

/// MXCSR with exceptions masked, denormals kept and rounding to nearest.
const DEFAULT_MODE: u32 = 0x1f80;
const EXCEPTION_FLAGS: u32 = 0x3f;

/// While it lives, this thread keeps denormals and rounds to nearest, as the IR's operations need.
///
/// Threads inherit their mode, and a program built with `-ffast-math` flushes denormals from its start.
#[derive(Debug)]
pub struct DefaultFloatMode(Option<u32>);

impl DefaultFloatMode {
    /// Sets the mode.
    pub fn enter() -> Self {
        let mut before = 0u32;
        // SAFETY: stores four bytes to a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut before, options(nostack, preserves_flags)) };
        let differs = before & !EXCEPTION_FLAGS != DEFAULT_MODE;
        if differs {
            set_mode(DEFAULT_MODE);
        }
        Self(differs.then_some(before))
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        self.0.into_iter().for_each(set_mode);
    }
}

fn set_mode(mode: u32) {
    // SAFETY: the mode is either the one that Rust assumes, or the one that this thread had.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack, preserves_flags)) };
}
