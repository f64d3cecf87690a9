//! Where a kernel's IR comes from.

use std::sync::Arc;

use wavelift_backend::KernelSource;
use wavelift_codeobject::KernelDescriptor;
use wavelift_ir::Function;
use wavelift_lift::Module;
pub(crate) use wavelift_source::{Modules, digest, fingerprint};

/// IR is large and quick to make, so a kernel keeps this instead.
pub(crate) enum Source {
    Code(KernelSource, Arc<Module>),
    Function(String, Function),
}

impl Source {
    pub fn name(&self) -> &str {
        match self {
            Self::Code(source, _) => &source.name,
            Self::Function(name, _) => name,
        }
    }

    pub fn load_address(&self) -> u64 {
        if let Self::Code(source, _) = self { source.code.load_address } else { 0 }
    }

    /// The size of the kernel's arguments, hidden ones included. `None` for IR, which has no real launch.
    pub fn argument_bytes(&self) -> Option<u32> {
        let Self::Code(source, _) = self else { return None };
        Some(KernelDescriptor::from_bytes(&source.descriptor).kernarg_size)
    }

    pub fn lift(&self) -> Function {
        match self {
            Self::Code(source, module) => {
                module.lift(&source.code.image, &KernelDescriptor::from_bytes(&source.descriptor), source.entry_offset)
            }
            Self::Function(_, function) => function.clone(),
        }
    }

    /// Machine code, with its IR marked for the checker.
    pub fn lift_marked(&self) -> Option<(&KernelSource, Function)> {
        let Self::Code(source, module) = self else { return None };
        let descriptor = KernelDescriptor::from_bytes(&source.descriptor);
        let kernel = module.kernel(&source.code.image, &descriptor, source.entry_offset);
        Some((source, wavelift_lift::lift(&wavelift_lift::Kernel { marks: true, ..kernel })))
    }

    /// The source lines of the instruction at an offset in the image, if there is debug information.
    pub fn lines(&self, offset: u32) -> Vec<String> {
        let Self::Code(KernelSource { code, .. }, _) = self else { return Vec::new() };
        wavelift_check::source_of(&code.elf, offset.into()).iter().map(ToString::to_string).collect()
    }

    /// The instruction at an offset in the image, if there is one.
    pub fn disassemble(&self, offset: u32, wave_size: u32) -> Option<String> {
        let Self::Code(KernelSource { code, .. }, _) = self else { return None };
        wavelift_source::disassemble(code, offset, wave_size)
    }
}
