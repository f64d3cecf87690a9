//! The meaning of each AMD GPU instruction, as wave IR. `docs/lifting.md` explains the method.

mod bits;
mod clean;
mod entry;
mod flow;
mod fold;
mod instruction;
mod lifter;
mod masks;
mod memory;
mod mode;
mod registers;
mod valu;
mod scalar;

use wavelift_codeobject::KernelDescriptor;
use wavelift_ir::Function;
use wavelift_isa::{Target, WaveSize};

/// A kernel, and the code around it. Offsets count from the start of the image.
#[derive(Clone, Copy, Debug)]
pub struct Kernel<'a> {
    /// What the code is built for.
    pub target: Target,
    /// Whether registers have ECC: the target has it, and the code is not built with `sramecc-`.
    pub sramecc: bool,
    /// The code object as loaded. Only instructions are read, so the result does not depend on where that is.
    pub image: &'a [u8],
    /// How the kernel starts.
    pub descriptor: &'a KernelDescriptor,
    /// The offset of its first instruction.
    pub entry: u64,
    /// The offsets of the functions that are not kernels: where a function pointer may lead.
    pub functions: &'a [u64],
}

impl Kernel<'_> {
    fn wave_size(&self) -> WaveSize {
        let narrow = self.target.is_rdna() && self.descriptor.enable_wavefront_size32();
        if narrow { WaveSize::Wave32 } else { WaveSize::Wave64 }
    }
}

/// Gives what each wave of the kernel executes.
///
/// It cannot fail: code that is damaged or not supported becomes a [`wavelift_ir::Terminator::Stop`], which matters
/// only if a wave gets there.
pub fn lift(kernel: &Kernel) -> Function {
    let mut function = flow::lift(kernel);
    clean::clean(&mut function);
    if masks::recover(&mut function) {
        clean::clean(&mut function);
    }
    function
}
