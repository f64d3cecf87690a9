//! A code object in a device's memory.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use wavelift_backend::{Fault, KernelSource, LoadedCode, PAGE, PreparedKernel};
use wavelift_codeobject::{CodeObject, KernelDescriptor};
use wavelift_isa::Target;

use super::source::refusal;
use crate::handles::fresh_handle;
use crate::{Agent, CodeSource, Memory, Result, Status};

/// A code object that an executable has loaded.
pub struct LoadedObject {
    /// Its handle in the C API.
    pub handle: u64,
    /// The handle of its executable.
    pub executable: u64,
    /// The index of its agent, or `None` for a program code object.
    pub agent: Option<usize>,
    /// Its file.
    pub source: Arc<CodeSource>,
    /// The addresses of its image.
    pub image: Range<u64>,
    /// Its segments: where each starts in the file, and its addresses.
    pub segments: Vec<(u64, Range<u64>)>,
    target: Target,
    /// By the offsets of their descriptors.
    kernels: FxHashMap<u64, LoadedKernel>,
    /// Set once every external symbol is known.
    code: OnceLock<Arc<LoadedCode>>,
    pub(super) frozen: AtomicBool,
    allocation: u64,
    memory: Arc<Memory>,
}

pub(crate) struct LoadedKernel {
    pub(crate) name: String,
    pub(crate) descriptor: KernelDescriptor,
    descriptor_offset: u64,
    entry_offset: u64,
    prepared: OnceLock<std::result::Result<PreparedKernel, Box<Fault>>>,
}

impl LoadedObject {
    /// Finds room for `object` in the memory of `home`.
    pub(super) fn place(
        executable: u64,
        source: &Arc<CodeSource>,
        object: &CodeObject,
        target: Target,
        home: &Agent,
        memory: &Arc<Memory>,
    ) -> Result<Self> {
        let (size, align) = (object.image_size().max(1), object.image_align());
        let allocation = memory.allocate_code(home, size + align - PAGE).map_err(|_| Status::OutOfResources)?;
        let base = allocation.next_multiple_of(align);
        let kernels = object.kernels().iter().map(|kernel| {
            let loaded = LoadedKernel {
                name: kernel.name.to_owned(),
                descriptor: kernel.descriptor,
                descriptor_offset: kernel.descriptor_offset,
                entry_offset: kernel.entry_offset,
                prepared: OnceLock::new(),
            };
            (kernel.descriptor_offset, loaded)
        });
        let segments = object.segments().iter().map(|segment| {
            let position = segment.data.as_ptr().addr().saturating_sub(source.bytes.as_ptr().addr()) as u64;
            (position, base + segment.offset..base + segment.offset + segment.size)
        });
        Ok(Self {
            handle: fresh_handle(),
            executable,
            agent: home.gpu().map(|_| home.index),
            source: source.clone(),
            image: base..base + size,
            segments: segments.collect(),
            target,
            kernels: kernels.collect(),
            code: OnceLock::new(),
            frozen: false.into(),
            allocation,
            memory: memory.clone(),
        })
    }

    pub(super) fn is_linked(&self) -> bool {
        self.code.get().is_some()
    }

    /// Relocates the image and puts it in place. `object` is the parsed source.
    pub(super) fn link(&self, object: &CodeObject, resolve: impl Fn(&str) -> Option<u64>) -> Result<()> {
        let load_address = self.image.start;
        let image = object.image(load_address, resolve).map_err(refusal)?;
        // The rest is zero already, and stays uncommitted.
        for segment in object.segments().iter().filter(|segment| !segment.data.is_empty()) {
            let bytes = &image[segment.offset as usize..][..segment.data.len()];
            // SAFETY: the allocation is as large as the image.
            unsafe {
                self.memory.backend.copy(load_address + segment.offset, bytes.as_ptr() as u64, bytes.len() as u64)
            }?;
        }
        let elf = self.source.bytes.clone();
        self.code.get_or_init(|| Arc::new(LoadedCode { target: self.target, elf, image, load_address }));
        Ok(())
    }

    /// The address of the host's copy of the byte at `address`.
    pub fn host_address(&self, address: u64) -> Option<u64> {
        let byte = self.code.get()?.image.get(address.checked_sub(self.image.start)? as usize)?;
        Some(std::ptr::from_ref(byte) as u64)
    }

    /// The kernel that `kernel_object` names, once the executable is frozen.
    pub(crate) fn kernel_at(&self, kernel_object: u64) -> Option<&LoadedKernel> {
        self.kernels.get(&kernel_object.wrapping_sub(self.image.start)).filter(|_| self.frozen.load(Ordering::Acquire))
    }

    pub(crate) fn prepare<'a>(
        &self,
        kernel: &'a LoadedKernel,
        device: usize,
    ) -> std::result::Result<&'a PreparedKernel, Box<Fault>> {
        let prepare = || {
            let source = KernelSource {
                name: kernel.name.clone(),
                code: self.code.get().expect("freezing links every object").clone(),
                descriptor_offset: kernel.descriptor_offset,
                descriptor: kernel.descriptor.to_bytes(),
                entry_offset: kernel.entry_offset,
            };
            self.memory.backend.prepare(device, source)
        };
        kernel.prepared.get_or_init(prepare).as_ref().map_err(Clone::clone)
    }
}

impl Drop for LoadedObject {
    fn drop(&mut self) {
        self.memory.free_code(self.allocation);
    }
}
