//! Loaded code, and its kernels.

use std::io::Cursor;
use std::sync::Arc;

use wavelift_codeobject::metadata::KernelMetadata;
use wavelift_codeobject::{CodeObject, KernelDescriptor, Metadata, container, demangle};
use wavelift_runtime::{CodeSource, Executable, ExecutableOptions, SymbolKind};

use crate::arguments::{Context, lay_out};
use crate::queue::Launch;
use crate::{Argument, Device, Error, Grid, Result, TargetId};

const HSA_PROFILE_FULL: u32 = 1;
const HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT: u32 = 0;
/// Bytes of stack for each work-item of a kernel whose compiler could not bound it.
const DYNAMIC_STACK: u32 = 16 << 10;

/// A code object that is loaded on a device. It stays so while any of its kernels is kept.
pub struct Module(Arc<Loaded>);

struct Loaded {
    device: Device,
    executable: Arc<Executable>,
    metadata: Metadata,
    version: u8,
}

/// A kernel of a [`Module`].
#[derive(Clone)]
pub struct Kernel {
    module: Arc<Loaded>,
    index: usize,
    address: u64,
    descriptor: KernelDescriptor,
}

impl Module {
    pub(crate) fn load(device: &Device, file: &[u8]) -> Result<Self> {
        let bytes = select(file, device.target())?;
        let object = CodeObject::parse(&bytes)?;
        let (metadata, loader) = (object.metadata()?, &device.runtime().loader);
        let options =
            ExecutableOptions { profile: HSA_PROFILE_FULL, rounding_mode: HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT };
        let executable = loader.create_executable(options);
        let module = Self(Arc::new(Loaded { device: device.clone(), executable, metadata, version: object.version() }));
        loader.load(&module.0.executable, Some(device.agent()), &Arc::new(CodeSource::from_memory(&bytes)))?;
        module.0.executable.freeze()?;
        for (index, _) in module.kernels().iter().enumerate().filter(|(_, k)| k.kind.as_deref() == Some("init")) {
            module.kernel_at(index)?.launch(Grid::items([1], [1]), &[])?;
        }
        Ok(module)
    }

    /// What the compiler says of each kernel.
    pub fn kernels(&self) -> &[KernelMetadata] {
        self.0.metadata.kernels()
    }

    /// The kernel with this symbol, or else the only one with this C++ name: `saxpy` finds `_Z5saxpyfPKfPf`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        if let Some(index) = self.kernels().iter().position(|kernel| kernel.name == name) {
            return self.kernel_at(index);
        }
        let is_called = |&index: &usize| {
            let declaration = demangle(&self.kernels()[index].name);
            let rest = declaration.trim_start_matches("void ").strip_prefix(name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('('))
        };
        match (0..self.kernels().len()).filter(is_called).collect::<Vec<_>>()[..] {
            [index] => self.kernel_at(index),
            [] => Err(Error::NotFound(format!("none of the {} kernels is called {name:?}", self.kernels().len()))),
            _ => Err(Error::NotFound(format!("several kernels are called {name:?}: add the parameter types"))),
        }
    }

    fn kernel_at(&self, index: usize) -> Result<Kernel> {
        let entry = &self.kernels()[index];
        let name = entry.symbol.as_ref().filter(|_| self.0.version > 2).unwrap_or(&entry.name);
        let symbol = self.0.executable.symbol(name, Some(self.0.device.agent()))?;
        let SymbolKind::Kernel { descriptor, .. } = symbol.info.kind else {
            return Err(Error::NotFound(format!("{name:?} is a variable")));
        };
        Ok(Kernel { module: self.0.clone(), index, address: symbol.address, descriptor })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.device.launcher().drain();
        // It can only fail for an executable that is already destroyed.
        _ = self.device.runtime().loader.destroy_executable(self.executable.handle);
    }
}

/// The first code object in `file` that loads on `gpu`.
fn select(file: &[u8], gpu: TargetId) -> Result<Vec<u8>> {
    let (mut found, mut others) = (None, std::collections::BTreeSet::new());
    let mut suits = |target: &wavelift_codeobject::TargetId| {
        others.insert(target.to_string());
        target.to_string().parse::<TargetId>().is_ok_and(|code| code.loads_on(gpu))
    };
    container::scan(Cursor::new(file), |image| {
        if found.is_none() && image.labelled_target().is_none_or(|target| suits(&target)) {
            let bytes = image.read()?;
            if CodeObject::is_code_object(&bytes) && suits(CodeObject::parse(&bytes)?.target()) {
                found = Some(bytes);
            }
        }
        Ok::<_, Error>(())
    })?;
    found.ok_or_else(|| Error::NotFound(format!("the file has no code object for {gpu}; its targets are {others:?}")))
}

impl Kernel {
    /// What the compiler says of the kernel and its arguments.
    pub fn metadata(&self) -> &KernelMetadata {
        &self.module.metadata.kernels()[self.index]
    }

    /// Checks the grid and the arguments, and queues the kernel behind the device's earlier launches.
    ///
    /// `arguments` are those in the kernel's source. [`Device::wait`] waits for the launch and returns its fault.
    pub fn launch(&self, grid: Grid, arguments: &[&dyn Argument]) -> Result<()> {
        let (device, metadata, descriptor) = (&self.module.device, self.metadata(), &self.descriptor);
        let mismatch = |problem| Error::Mismatch(format!("{}: {problem}", demangle(&metadata.name).escape_debug()));
        grid.check(metadata).map_err(mismatch)?;
        let mut launcher = device.launcher();
        let queue = launcher.ready_queue(device)?;
        let fixed_lds = descriptor.group_segment_fixed_size;
        let context = Context { device, grid: &grid, fixed_lds, queue_address: queue.address() };
        let layout = lay_out(metadata, arguments, &context).map_err(mismatch)?;
        let stack = if descriptor.uses_dynamic_stack() { DYNAMIC_STACK } else { 0 };
        let scratch = descriptor.private_segment_fixed_size.saturating_add(stack);
        queue.submit(device, &Launch { kernel_object: self.address, grid, scratch, layout })
    }
}
