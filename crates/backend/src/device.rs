//! The trait that every back end implements.

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;
use wavelift_isa::{Target, TargetId};

use crate::{Dispatch, Fault, Host};

/// A set of devices that run kernels. One instance serves the process; `device` indexes [`Backend::devices`].
///
/// Dropping it ends every thread that it started.
pub trait Backend: Send + Sync {
    /// The devices, each of which becomes one GPU agent.
    fn devices(&self) -> &[DeviceInfo];

    /// Allocates zeroed, page-aligned device memory. The runtime enforces [`DeviceInfo::memory_size`].
    fn allocate(&self, device: usize, size: u64) -> Result<Box<dyn Block>, BackendError>;

    /// Makes host memory reachable from every device, at the same address, until the result is dropped.
    /// Ranges that the client has lent may overlap. `None` means that there is nothing to undo.
    fn map_host(&self, address: u64, size: u64, is_lent: bool) -> Result<Option<Box<dyn Block>>, BackendError>;

    /// Copies between any two of device memory and host memory, mapped or not, and returns when done.
    ///
    /// # Safety
    /// Both ranges are valid for `size` bytes and do not overlap.
    unsafe fn copy(&self, destination: u64, source: u64, size: u64) -> Result<(), BackendError>;

    /// Writes `value` to `count` consecutive 32-bit words, and returns when done.
    ///
    /// # Safety
    /// The range is valid, writable and aligned to four bytes.
    unsafe fn fill(&self, destination: u64, value: u32, count: u64) -> Result<(), BackendError>;

    /// Called for each kernel before its first dispatch. Loading a code object never calls it.
    fn prepare(&self, device: usize, source: KernelSource) -> Result<PreparedKernel, Box<Fault>>;

    /// Whether a kernel may call through pointers. It is then prepared again whenever it has a new neighbour.
    fn calls_through_pointers(&self, kernel: &PreparedKernel) -> bool;

    /// Creates the stream behind one HSA queue. Streams make progress independently of each other.
    fn create_stream(&self, device: usize) -> Result<Box<dyn Stream>, BackendError>;
}

/// Runs one queue's dispatches in order, on behalf of that queue's thread.
pub trait Stream: Send {
    /// Starts a dispatch after all earlier ones. A back end may run it to the end here, on the calling thread.
    ///
    /// The packet, the kernel arguments and all memory in `dispatch.memory` stay valid until [`Stream::finish`].
    fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<(), Box<Fault>>;

    /// Waits until everything launched has ended and its writes are visible to the host. The runtime calls it
    /// before it signals completion, before a barrier packet, and when the queue runs dry.
    fn finish(&mut self, host: &dyn Host) -> Result<(), Box<Fault>>;

    /// Whether launches overlap with the host. If so the runtime makes several before it calls [`Stream::finish`].
    fn is_asynchronous(&self) -> bool {
        false
    }
}

/// Memory that is released when this is dropped. The runtime drops it only after every dispatch that could
/// have seen it has ended.
pub trait Block: Send + Sync {
    /// The address of the first byte, as kernels see it.
    fn address(&self) -> u64;

    /// Gives up the contents early. The addresses must stay harmless to touch.
    fn discard(&self) {}

    /// The host address space that this was carved from, if that outlives it and holds nothing of the program's.
    fn reserve(&self) -> Option<std::ops::Range<u64>> {
        None
    }
}

/// A back end's own record of a kernel, handed back in each [`Dispatch`].
pub type PreparedKernel = Arc<dyn Any + Send + Sync>;

/// What a back end knows of one device.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// What does the work, such as the processor's model name.
    pub name: String,
    /// The AMD GPU that the device stands in for: [`Settings::gpu`](crate::Settings::gpu).
    pub target: TargetId,
    /// How many workgroups make progress at once, at the least. The runtime derives the compute unit count from it.
    pub compute_units: u32,
    /// The clock in MHz, or 0 if unknown.
    pub clock_mhz: u32,
    /// Bytes of device memory.
    pub memory_size: u64,
    /// Whether device memory is ordinary host memory, which the host may read and write in place.
    pub host_accessible: bool,
    /// Whether a kernel's atomics on host memory are atomic with the host's own.
    pub host_atomics: bool,
    /// The address of a real device. Without one the runtime makes up an address that no device has.
    pub pci: Option<PciAddress>,
    /// The nearest NUMA node, if there is one.
    pub numa_node: Option<u32>,
}

/// Where a device sits on the PCI bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciAddress {
    /// The domain, or segment.
    pub domain: u32,
    /// The bus.
    pub bus: u8,
    /// The device, below 32.
    pub device: u8,
    /// The function, below 8.
    pub function: u8,
}

/// A code object as loaded for one device.
#[derive(Debug)]
pub struct LoadedCode {
    /// The target to decode it for.
    pub target: Target,
    /// The ELF file.
    pub elf: Bytes,
    /// A host copy of the relocated image as it was when the executable was frozen.
    pub image: Bytes,
    /// Where kernels see `image[0]`.
    pub load_address: u64,
    /// The offsets of the functions whose addresses it holds as data, and so can hand to other code objects.
    pub functions_in_data: Vec<u64>,
}

/// One kernel of a loaded code object.
#[derive(Clone, Debug)]
pub struct KernelSource {
    /// The symbol's name, mangled, without `.kd`.
    pub name: String,
    /// The code object that holds it.
    pub code: Arc<LoadedCode>,
    /// Where in the image its descriptor (or, for code object v2, its `amd_kernel_code_t`) starts.
    pub descriptor_offset: u64,
    /// The 64-byte kernel descriptor. For code object v2 it is converted from `amd_kernel_code_t`.
    pub descriptor: [u8; 64],
    /// Where in the image its first instruction is: the descriptor's offset plus its entry offset.
    pub entry_offset: u64,
    /// The device's other code objects that have [`LoadedCode::functions_in_data`].
    pub neighbours: Vec<Arc<LoadedCode>>,
}

/// Why a back end could not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BackendError {
    /// There is not enough memory or address space.
    #[error("out of memory")]
    OutOfMemory,
    /// The device, its driver or the operating system refused.
    #[error("{0}")]
    Device(String),
}
