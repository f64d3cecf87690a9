//! A GPU.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use wavelift_runtime::{Agent, Gpu, Runtime, Status};

use crate::queue::Launcher;
use crate::{Buffer, Error, Module, Pod, Result, Settings, TargetId};

/// One GPU, with its own runtime. Clones are the same device, and threads may share it.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    launcher: Mutex<Launcher>,
    runtime: Runtime,
    agent: usize,
}

impl Device {
    /// Opens a stand-in for `gpu`, such as `gfx90a` or `mi300x`. The other settings come from the environment.
    pub fn open(gpu: &str) -> Result<Self> {
        let variable = |name: &str| if name == "WAVELIFT_GPU" { Some(gpu.into()) } else { std::env::var_os(name) };
        let settings = Settings::from_lookup(variable).map_err(|error| match error.variable {
            "WAVELIFT_GPU" => Error::Settings(error.problem),
            _ => Error::Settings(error.to_string()),
        })?;
        Self::with_settings(&settings)
    }

    /// Opens the first GPU of a runtime with these settings.
    pub fn with_settings(settings: &Settings) -> Result<Self> {
        let runtime = Runtime::new(settings)?;
        let agent =
            runtime.topology.gpus().next().ok_or_else(|| Status::InvalidAgent.because("there is no GPU"))?.index;
        Ok(Self(Arc::new(Shared { launcher: Mutex::default(), runtime, agent })))
    }

    /// The AMD GPU that the device stands in for.
    pub fn target(&self) -> TargetId {
        self.gpu().isa
    }

    /// The hardware that does the work.
    pub fn name(&self) -> &str {
        &self.gpu().info.name
    }

    /// Loads a code object, or the first one that suits this device from a bundle, library or other container.
    /// Constructors of its global variables are launched.
    pub fn load(&self, file: &[u8]) -> Result<Module> {
        Module::load(self, file)
    }

    /// Allocates `length` zeroed items.
    pub fn zeroed<T: Pod>(&self, length: usize) -> Result<Buffer<T>> {
        Buffer::new(self, length)
    }

    /// Allocates a copy of `items`.
    pub fn upload<T: Pod>(&self, items: &[T]) -> Result<Buffer<T>> {
        let buffer = self.zeroed(items.len())?;
        buffer.write(items).map(|()| buffer)
    }

    /// Waits for every launch so far. A fault is returned once, here or by the next call that waits, and the device
    /// can be used again afterwards.
    pub fn wait(&self) -> Result<()> {
        self.idle().map(drop)
    }

    /// Waits, and keeps other threads from launching while the result is held.
    pub(crate) fn idle(&self) -> Result<MutexGuard<'_, Launcher>> {
        let mut launcher = self.launcher();
        launcher.finish(self.runtime()).map(|()| launcher)
    }

    pub(crate) fn launcher(&self) -> MutexGuard<'_, Launcher> {
        self.0.launcher.lock()
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        &self.0.runtime
    }

    pub(crate) fn agent(&self) -> &Agent {
        &self.runtime().topology.agents[self.0.agent]
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn gpu(&self) -> &Gpu {
        self.agent().gpu().expect("the agent was chosen among the GPUs")
    }
}
