//! Loading code objects into executables.

mod contents;
mod executable;
mod object;
mod source;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use contents::Contents;
pub use executable::{Executable, ExecutableOptions, Symbol};
pub use object::LoadedObject;
use parking_lot::RwLock;
pub use source::{CodeFile, CodeSource, Storage, SymbolInfo, SymbolKind};

use crate::{HandleTable, Memory, Result, Status, Topology};

/// All the code of a runtime.
pub struct Loader {
    /// The code object readers.
    pub readers: HandleTable<CodeSource>,
    /// The executables.
    pub executables: HandleTable<Executable>,
    /// The loaded code objects of all executables.
    pub objects: HandleTable<LoadedObject>,
    /// The symbols of all executables.
    pub symbols: HandleTable<Symbol>,
    /// The code objects of the deprecated API.
    pub files: HandleTable<CodeFile>,
    /// Their symbols.
    pub file_symbols: HandleTable<SymbolInfo>,
    by_address: RwLock<BTreeMap<u64, Arc<LoadedObject>>>,
    memory: Arc<Memory>,
    topology: Arc<Topology>,
}

impl Loader {
    pub(crate) fn new(memory: Arc<Memory>, topology: Arc<Topology>) -> Self {
        Self {
            readers: HandleTable::new(Status::InvalidCodeObjectReader),
            executables: HandleTable::new(Status::InvalidExecutable),
            objects: HandleTable::new(Status::InvalidCodeObject),
            symbols: HandleTable::new(Status::InvalidExecutableSymbol),
            files: HandleTable::new(Status::InvalidCodeObject),
            file_symbols: HandleTable::new(Status::InvalidCodeSymbol),
            by_address: RwLock::default(),
            memory,
            topology,
        }
    }

    /// Creates an empty executable.
    pub fn create_executable(&self, options: ExecutableOptions) -> Arc<Executable> {
        let executable = Arc::new(Executable::new(options));
        self.executables.insert(executable.handle, executable.clone());
        executable
    }

    /// The loaded code object whose image holds `address`.
    pub fn object_at(&self, address: u64) -> Option<Arc<LoadedObject>> {
        let objects = self.by_address.read();
        objects
            .range(..=address)
            .next_back()
            .map(|(_, object)| object)
            .filter(|object| address < object.image.end)
            .cloned()
    }

    /// Parses a code object for the deprecated API, and returns its handle.
    pub fn open_file(&self, source: CodeSource) -> Result<u64> {
        let source = Arc::new(source);
        let object = source.parse()?;
        let (version, isa) = (object.version(), source::isa_of(&object)?);
        let symbols = source::symbols_of(&object).into_iter().map(Arc::new);
        let symbols = symbols.map(|symbol| (self.file_symbols.add(symbol.clone()), symbol)).collect();
        Ok(self.files.add(Arc::new(CodeFile { source, version, isa, symbols })))
    }

    /// Forgets what [`Loader::open_file`] made.
    pub fn close_file(&self, handle: u64) -> Result<()> {
        self.files
            .remove(handle)?
            .symbols
            .iter()
            .try_for_each(|(symbol, _)| self.file_symbols.remove(*symbol).map(drop))
    }
}
