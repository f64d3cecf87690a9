//! The [`Backend`] whose devices are this machine's cores.

use std::arch::x86_64::__cpuid;
use std::sync::{Arc, OnceLock};

use wavelift_backend::{
    Arena, Backend, BackendError, Block, DeviceInfo, Dispatch, Engine, Fault, FaultKind, Host, KernelSource, PAGE,
    PreparedKernel, Settings, Stream, Tiering,
};
use wavelift_check::Checker;

use crate::Options;
use crate::compiler::Compiler;
use crate::job::Job;
use crate::kernel::{Kernel, Variant};
use crate::pool::Pool;
use crate::process::PerProcess;
use crate::source::{Modules, Source};
use crate::specialisation::Specialisation;
use crate::transfer::in_pieces;
use crate::worker::Worker;

/// Runs kernels on the CPU. Its threads start when they are first needed, and end when it and its streams are gone.
pub struct CpuBackend {
    devices: Vec<DeviceInfo>,
    arena: Arena,
    modules: Modules,
    pub(crate) shared: Arc<Shared>,
}

/// What all streams share.
pub(crate) struct Shared {
    /// How many threads run a dispatch, its own included.
    pub threads: usize,
    pub tiering: Tiering,
    /// `None` if only the interpreter is wanted.
    compiler: Option<Compiler>,
    pub checker: Option<&'static Checker>,
    pub pool: PerProcess<Pool>,
    cores: OnceLock<usize>,
}

impl Shared {
    /// `None` for a kernel that must stay in the interpreter.
    pub fn compiler_for(&self, kernel: &Kernel) -> Option<&Compiler> {
        self.compiler.as_ref().filter(|_| kernel.plan.is_none())
    }

    /// A kernel's variant for a specialisation. A new one starts compiled if the disk cache has it.
    pub fn variant(&self, kernel: &Kernel, launch: Specialisation) -> Arc<Variant> {
        kernel.variant(launch, || self.compiler_for(kernel)?.cached(kernel, launch))
    }

    pub fn cores(&self) -> usize {
        *self.cores.get_or_init(wavelift_backend::core_count)
    }
}

struct CpuStream {
    shared: Arc<Shared>,
    worker: Worker,
}

impl CpuBackend {
    /// A back end with the [`Options`] of the process's environment.
    pub fn new(settings: &Settings) -> Result<Self, BackendError> {
        Self::with_options(settings, Options::from_env()?)
    }

    /// A back end. It fails on a processor without AVX2.
    pub fn with_options(settings: &Settings, options: Options) -> Result<Self, BackendError> {
        if !wavelift_interp::host_is_supported() {
            let needs = "running kernels on the CPU needs AVX2, FMA, F16C and BMI2 (x86-64-v3)";
            return Err(BackendError::Device(format!("{needs}, which {} lacks", processor_name())));
        }
        let checker = Checker::of_process().map_err(BackendError::Device)?;
        let threads = settings.threads.max(1);
        let device = DeviceInfo {
            name: processor_name(),
            target: settings.gpu,
            compute_units: threads as u32,
            clock_mhz: 0,
            // SAFETY: it only reads a figure.
            memory_size: settings
                .memory
                .unwrap_or_else(|| unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64 * PAGE),
            host_accessible: true,
            host_atomics: true,
            pci: None,
            numa_node: None,
        };
        let compiler = (settings.on != Engine::Interpreter).then(|| Compiler::new(settings, options));
        let shared = Shared {
            threads,
            tiering: settings.tiering,
            compiler,
            checker,
            pool: PerProcess::new(),
            cores: OnceLock::new(),
        };
        let devices = vec![device; settings.count.unwrap_or(1)];
        Ok(Self { devices, arena: Arena::default(), modules: Modules::default(), shared: Arc::new(shared) })
    }
}

/// Makes what a [`Dispatch`] names.
pub(crate) fn prepare(source: Source, checker: Option<&'static Checker>) -> Result<PreparedKernel, Box<Fault>> {
    let kernel = Kernel::new(source, checker).map_err(|message| Fault::new(FaultKind::Internal(message)))?;
    // The inner count is for the compiler's threads.
    Ok(Arc::new(Arc::new(kernel)))
}

fn processor_name() -> String {
    let parts =
        [0x8000_0002, 0x8000_0003, 0x8000_0004].map(__cpuid).map(|part| [part.eax, part.ebx, part.ecx, part.edx]);
    let bytes: Vec<u8> = parts.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
    String::from_utf8_lossy(&bytes).trim_matches([' ', '\0']).to_owned()
}

impl Backend for CpuBackend {
    fn devices(&self) -> &[DeviceInfo] {
        &self.devices
    }

    fn allocate(&self, _device: usize, size: u64) -> Result<Box<dyn Block>, BackendError> {
        Ok(Box::new(self.arena.allocate(size)?))
    }

    fn map_host(&self, _address: u64, _size: u64, _is_lent: bool) -> Result<Option<Box<dyn Block>>, BackendError> {
        Ok(None)
    }

    unsafe fn copy(&self, destination: u64, source: u64, size: u64) -> Result<(), BackendError> {
        self.shared.checker.inspect(|checker| checker.note_written(destination, Some(source), size));
        in_pieces(self.shared.pool.get(), self.shared.threads, size as usize, |piece| {
            let (from, to) = (source as *const u8, destination as *mut u8);
            // SAFETY: the piece is within the caller's ranges.
            unsafe { to.add(piece.start).copy_from_nonoverlapping(from.add(piece.start), piece.len()) }
        });
        Ok(())
    }

    unsafe fn fill(&self, destination: u64, value: u32, count: u64) -> Result<(), BackendError> {
        self.shared.checker.inspect(|checker| checker.note_written(destination, None, 4 * count));
        in_pieces(self.shared.pool.get(), self.shared.threads, count as usize * 4, |piece| {
            // SAFETY: the piece is within the caller's range, and starts at a whole word.
            unsafe {
                std::slice::from_raw_parts_mut((destination as usize + piece.start) as *mut u32, piece.len() / 4)
            }
            .fill(value);
        });
        Ok(())
    }

    fn prepare(&self, _device: usize, source: KernelSource) -> Result<PreparedKernel, Box<Fault>> {
        let module = self.modules.of(&source.code).map_err(|message| Fault::new(FaultKind::Internal(message)))?;
        prepare(Source::Code(source, module), self.shared.checker)
    }

    fn calls_through_pointers(&self, kernel: &PreparedKernel) -> bool {
        kernel.downcast_ref::<Arc<Kernel>>().is_some_and(|kernel| kernel.calls_through_pointers)
    }

    fn create_stream(&self, _device: usize) -> Result<Box<dyn Stream>, BackendError> {
        Ok(Box::new(CpuStream { shared: self.shared.clone(), worker: Worker::default() }))
    }
}

impl Stream for CpuStream {
    fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<(), Box<Fault>> {
        let foreign = || Fault::new(FaultKind::Internal("another back end prepared this kernel".into()));
        Job::new(&self.shared, dispatch, dispatch.kernel.downcast_ref().ok_or_else(foreign)?)?.run(&mut self.worker)
    }

    fn finish(&mut self, _host: &dyn Host) -> Result<(), Box<Fault>> {
        Ok(())
    }
}
