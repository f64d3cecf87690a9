//! HSAIL programs, as the finalizer extension shows them.

use parking_lot::RwLock;
use wavelift_finalizer::{Controls, Dialect, Error as Refusal, Program};
use wavelift_isa::TargetId;

use crate::{CodeSource, Error, Result, Status};

/// A program, with the addresses by which the client knows its modules.
pub struct HsailProgram(RwLock<(Program, Vec<u64>)>);

impl HsailProgram {
    /// A program with no modules.
    pub fn new(dialect: Dialect) -> Self {
        Self(RwLock::new((Program::new(dialect), Vec::new())))
    }

    /// What it was created with.
    pub fn dialect(&self) -> Dialect {
        self.0.read().0.dialect()
    }

    /// Adds a copy of a BRIG module.
    pub fn add_module(&self, module: &[u8]) -> Result<()> {
        let (program, addresses) = &mut *self.0.write();
        program.add_module(module)?;
        addresses.push(module.as_ptr() as u64);
        Ok(())
    }

    /// Where the modules were when they were added.
    pub fn modules(&self) -> Vec<u64> {
        self.0.read().1.clone()
    }

    /// Compiles it for `isa`.
    pub fn finalize(&self, isa: TargetId, controls: &Controls) -> Result<CodeSource> {
        let helper = wavelift_cpu::Options::from_env()?.helper;
        Ok(CodeSource::from_memory(&self.0.read().0.finalize(isa, controls, &helper)?))
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::InvalidModule(_) => Status::InvalidModule,
            Refusal::IncompatibleModule(_) => Status::IncompatibleModule,
            Refusal::AlreadyIncluded(_) => Status::ModuleAlreadyIncluded,
            Refusal::SymbolMismatch(_) => Status::SymbolMismatch,
            Refusal::DirectiveMismatch(_) => Status::DirectiveMismatch,
            Refusal::Failed(_) => Status::FinalizationFailed,
        };
        status.because(refusal)
    }
}
