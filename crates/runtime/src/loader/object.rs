//! A code object in a device's memory.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use wavelift_backend::{Block, Fault, KernelSource, LoadedCode, PAGE, PreparedKernel};
use wavelift_codeobject::{CodeObject, KernelDescriptor};
use wavelift_isa::Target;

use super::source::refusal;
use crate::handles::fresh_handle;
use crate::memory::os::Reservation;
use crate::{Agent, CodeSource, Loader, Memory, Result, Status};

/// How many code objects have been linked whose functions other code objects may call.
static ARRIVALS: AtomicU64 = AtomicU64::new(0);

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
    /// With the count of [`ARRIVALS`] that it is up to date with.
    prepared: Mutex<Option<(u64, Prepared)>>,
}

type Prepared = std::result::Result<PreparedKernel, Box<Fault>>;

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
                prepared: Mutex::default(),
            };
            (kernel.descriptor_offset, loaded)
        });
        let segments = object.segments().iter().map(|segment| {
            let position = source.bytes.position_of(segment.data);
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
        let (load_address, size, contents) = (self.image.start, object.image_size(), &self.source.bytes);
        // What lies between the segments is zero already, and stays uncommitted.
        let segments = || object.segments().iter().filter(|segment| !segment.data.is_empty());
        let build_at = |address: u64| {
            // SAFETY: both callers give pages of their own, as many as the image has, that nothing else uses yet.
            unsafe {
                let image = std::slice::from_raw_parts_mut(address as *mut u8, size as usize);
                for segment in segments() {
                    contents.put(segment.data, &mut image[segment.offset as usize..][..segment.data.len()])?;
                }
                object.relocate(image, load_address, &resolve).map_err(refusal)
            }
        };
        let copy = Reservation::new(size.max(1), 0, PAGE)?;
        build_at(copy.address())?;
        if contents.is_shared() && self.memory.open_code(self.allocation) {
            build_at(load_address)?;
        } else {
            for segment in segments() {
                let (to, from) = (load_address + segment.offset, copy.address() + segment.offset);
                // SAFETY: the allocation is as large as the image.
                unsafe { self.memory.backend.copy(to, from, segment.data.len() as u64) }?;
            }
        }
        let image = Bytes::from_owner(copy);
        let (elf, functions_in_data) = (Bytes::clone(contents), object.functions_in_data().map_err(refusal)?);
        let code = LoadedCode { target: self.target, elf, image, load_address, functions_in_data };
        if !self.code.get_or_init(|| Arc::new(code)).functions_in_data.is_empty() {
            ARRIVALS.fetch_add(1, Ordering::Release);
        }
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

    pub(crate) fn prepare(&self, loader: &Loader, kernel: &LoadedKernel, device: usize) -> Prepared {
        let (backend, arrivals) = (&self.memory.backend, ARRIVALS.load(Ordering::Acquire));
        let mut prepared = kernel.prepared.lock();
        let is_outdated = |(seen, outcome): &mut (u64, Prepared)| {
            std::mem::replace(seen, arrivals) != arrivals
                && outcome.as_ref().is_ok_and(|old| backend.calls_through_pointers(old))
        };
        prepared.take_if(is_outdated);
        let prepare = || {
            let objects = loader.by_address.read();
            let others = objects.values().filter(|other| other.agent == self.agent && other.handle != self.handle);
            let callable =
                others.filter_map(|other| other.code.get()).filter(|code| !code.functions_in_data.is_empty());
            let neighbours = callable.cloned().collect();
            drop(objects);
            let source = KernelSource {
                name: kernel.name.clone(),
                code: self.code.get().expect("freezing links every object").clone(),
                descriptor_offset: kernel.descriptor_offset,
                descriptor: kernel.descriptor.to_bytes(),
                entry_offset: kernel.entry_offset,
                neighbours,
            };
            (arrivals, backend.prepare(device, source))
        };
        prepared.get_or_insert_with(prepare).1.clone()
    }
}

impl Drop for LoadedObject {
    fn drop(&mut self) {
        self.memory.free_code(self.allocation);
    }
}
