//! Code objects before they are loaded.

use std::fmt::Write;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavelift_codeobject::{CodeObject, ErrorKind, KernelDescriptor};
use wavelift_isa::TargetId;

use super::Contents;
use crate::{Error, Result, Status};

/// A copy of a code object's file.
pub struct CodeSource {
    /// The ELF file.
    pub bytes: Contents,
    /// Where it came from.
    pub storage: Storage,
    /// The same as a URI, in the form that AMD's debugger and profilers read.
    pub uri: String,
}

/// Where a code object came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// The client's memory.
    Memory,
    /// The client's file with this descriptor.
    File(i32),
}

/// A kernel or variable that a code object defines.
#[derive(Clone, Debug)]
pub struct SymbolInfo {
    /// The symbol. A kernel's ends in `.kd` from code object v3 on, unless it came from HSAIL.
    pub name: String,
    /// Whether it is visible outside its code object.
    pub global: bool,
    /// Where it is in the image.
    pub offset: u64,
    /// What it is.
    pub kind: SymbolKind,
}

/// The kinds of symbol.
#[derive(Clone, Debug)]
pub enum SymbolKind {
    /// A kernel.
    Kernel {
        /// Its descriptor.
        descriptor: KernelDescriptor,
        /// The alignment of its arguments.
        kernarg_align: u32,
    },
    /// A variable.
    Variable {
        /// Its size in bytes.
        size: u64,
        /// Its alignment.
        align: u64,
        /// Whether it is in the read-only segment.
        constant: bool,
    },
}

/// A code object as the deprecated API sees it: parsed, and not loaded.
pub struct CodeFile {
    /// The file.
    pub source: Arc<CodeSource>,
    /// The code object version.
    pub version: u8,
    /// What it runs on.
    pub isa: TargetId,
    /// Its symbols, each with its handle.
    pub symbols: Vec<(u64, Arc<SymbolInfo>)>,
}

impl CodeSource {
    /// Copies a code object from memory.
    pub fn from_memory(bytes: &[u8]) -> Self {
        let uri = format!("memory://{}#offset={:p}&size={}", std::process::id(), bytes.as_ptr(), bytes.len());
        Self { bytes: Contents::of(bytes), storage: Storage::Memory, uri }
    }

    /// Reads `size` bytes of `file` from `offset` on, or all the rest if `size` is 0.
    pub fn from_file(file: &File, offset: u64, size: u64) -> Result<Self> {
        let length = file.metadata().ok().filter(|data| data.is_file()).ok_or(Status::InvalidFile)?.len();
        let rest = length.saturating_sub(offset);
        let size = if size == 0 { rest } else { size };
        Status::InvalidCodeObject.unless((1..=rest).contains(&size))?;
        let bytes = Contents::read(file, offset, size)?;

        let path = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap_or_default();
        let mut uri = "file://".to_owned();
        for &byte in path.as_os_str().as_bytes() {
            let plain = byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte);
            let _ = if plain { uri.write_char(byte.into()) } else { write!(uri, "%{byte:02X}") };
        }
        let _ = write!(uri, "#offset={offset}&size={size}");
        Ok(Self { bytes, storage: Storage::File(file.as_raw_fd()), uri })
    }

    pub(super) fn parse(&self) -> Result<CodeObject<'_>> {
        CodeObject::parse(&self.bytes).map_err(refusal)
    }
}

pub(super) fn refusal(error: wavelift_codeobject::Error) -> Error {
    let undefined = matches!(error.kind, ErrorKind::UndefinedSymbol(_));
    let status = if undefined { Status::VariableUndefined } else { Status::InvalidCodeObject };
    status.because(format_args!("cannot load a code object: {error}"))
}

pub(super) fn isa_of(object: &CodeObject) -> Result<TargetId> {
    let name = object.target().to_string();
    name.parse().map_err(|_| Status::InvalidIsaName.because(format_args!("code for {name} cannot be run")))
}

/// The symbols that HSA shows: every kernel, and the variables that are not local.
pub(super) fn symbols_of(object: &CodeObject) -> Vec<SymbolInfo> {
    let kernels = object.kernels().iter().map(|kernel| SymbolInfo {
        name: kernel.symbol.to_owned(),
        global: kernel.global,
        offset: kernel.descriptor_offset,
        kind: SymbolKind::Kernel { descriptor: kernel.descriptor, kernarg_align: kernel.kernarg_align },
    });
    let variables = object.variables().iter().filter(|variable| variable.global).map(|variable| SymbolInfo {
        name: variable.name.to_owned(),
        global: true,
        offset: variable.offset,
        kind: SymbolKind::Variable { size: variable.size, align: variable.align, constant: variable.constant },
    });
    let mut symbols: Vec<_> = kernels.chain(variables).collect();
    // Only HSAIL's names start so, which spares other code objects the reading of their metadata.
    if symbols.iter().any(|symbol| symbol.name.starts_with('&')) {
        show_as_hsail(object, &mut symbols);
    }
    symbols
}

/// In HSAIL a kernel has no `.kd`, its arguments may need more alignment, and `module::name` has module linkage.
fn show_as_hsail(object: &CodeObject, symbols: &mut [SymbolInfo]) {
    let metadata = object.metadata().ok();
    let kernels = metadata.iter().flat_map(|metadata| metadata.kernels());
    let alignments: FxHashMap<_, _> =
        kernels.filter_map(|kernel| Some((kernel.name.as_str(), kernel.kernarg_segment_align?))).collect();
    for symbol in symbols.iter_mut().filter(|symbol| symbol.name.starts_with('&')) {
        symbol.global = !symbol.name.contains("::");
        if let SymbolKind::Kernel { kernarg_align, .. } = &mut symbol.kind {
            symbol.name = symbol.name.strip_suffix(".kd").unwrap_or(&symbol.name).to_owned();
            *kernarg_align =
                alignments.get(symbol.name.as_str()).map_or(*kernarg_align, |&own| own.max(*kernarg_align));
        }
    }
}
