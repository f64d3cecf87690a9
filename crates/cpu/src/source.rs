//! Where a kernel's IR comes from.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, Weak};

use wavelift_backend::{KernelSource, LoadedCode};
use wavelift_codeobject::{CodeObject, KernelDescriptor};
use wavelift_ir::{Function, Stop, Terminator};
use wavelift_isa::WaveSize;
use wavelift_lift::Module;

use crate::process::lock;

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
        let wave_size = if wave_size == 32 { WaveSize::Wave32 } else { WaveSize::Wave64 };
        Some(wavelift_isa::decode(code.target, wave_size, code.image.get(offset as usize..)?).ok()?.to_string())
    }
}

/// What lifting needs of each code object, read once however many of its kernels run.
#[derive(Default)]
pub(crate) struct Modules(Mutex<Vec<(Weak<LoadedCode>, Arc<Module>)>>);

impl Modules {
    pub fn of(&self, code: &Arc<LoadedCode>) -> Result<Arc<Module>, String> {
        let mut known = lock(&self.0);
        known.retain(|(code, _)| code.strong_count() != 0);
        if let Some((_, module)) = known.iter().find(|(other, _)| other.as_ptr() == Arc::as_ptr(code)) {
            return Ok(module.clone());
        }
        let object = CodeObject::parse(&code.elf).map_err(|error| error.to_string())?;
        let module = Arc::new(Module::new(code.target, &object));
        known.push((Arc::downgrade(code), module.clone()));
        Ok(module)
    }
}

/// A hash of freshly lifted IR. It covers every function that the kernel calls, and nothing else of its code object.
pub(crate) fn fingerprint(function: &Function) -> blake3::Hash {
    digest(|bytes| {
        (function.wave_size, function.group_shape, function.private_size, &function.known, &function.matrices)
            .hash(bytes);
        (function.values.len(), function.blocks.len()).hash(bytes);
        function.values.iter().for_each(|inst| (inst.op, inst.ty, &inst.args, inst.pc).hash(bytes));
        for block in &function.blocks {
            let end = &block.terminator;
            (&block.insts, &block.predecessors, std::mem::discriminant(end), end.successors(), end.condition())
                .hash(bytes);
            if let Terminator::Stop(stop, pc) = end {
                (std::mem::discriminant(stop), pc).hash(bytes);
                match stop {
                    Stop::Trap(number) => number.hash(bytes),
                    Stop::Unsupported(text) => text.hash(bytes),
                    Stop::BadJump => {}
                }
            }
        }
    })
}

/// A cryptographic hash of whatever `feed` hashes.
pub(crate) fn digest(feed: impl FnOnce(&mut Bytes)) -> blake3::Hash {
    let mut bytes = Bytes(Vec::new());
    feed(&mut bytes);
    blake3::hash(&bytes.0)
}

/// Collects what is hashed, since BLAKE3 is fast only on long inputs.
pub(crate) struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Lengths and discriminants are nearly always small.
    #[inline]
    fn write_usize(&mut self, number: usize) {
        self.0.push(number.min(u8::MAX.into()) as u8);
        if number >= u8::MAX.into() {
            self.write(&number.to_le_bytes());
        }
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}
