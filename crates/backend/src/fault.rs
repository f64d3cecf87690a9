//! Why a dispatch did not complete.

use std::fmt;

/// What went wrong in a kernel, and where. A back end fills in as much as it knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What happened.
    pub kind: FaultKind,
    /// The kernel's mangled name. If it is empty, the runtime puts in the kernel that it launched.
    pub kernel: String,
    /// The instruction's offset in the code object's image.
    pub offset: Option<u64>,
    /// The instruction, disassembled.
    pub instruction: Option<String>,
    /// Its source, ready to print: a line for each inlined function, innermost first.
    pub source: Vec<String>,
    /// The workgroup's id.
    pub workgroup: Option<[u32; 3]>,
    /// The wave's index in its workgroup.
    pub wave: Option<u32>,
    /// The lane's index in its wave.
    pub lane: Option<u32>,
}

impl Fault {
    /// A fault with no location yet.
    pub fn new(kind: FaultKind) -> Box<Self> {
        let (kernel, source) = Default::default();
        Box::new(Self {
            kind,
            kernel,
            offset: None,
            instruction: None,
            source,
            workgroup: None,
            wave: None,
            lane: None,
        })
    }
}

/// The kinds of [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    /// An access to memory that the kernel was not given, or a write to read-only memory.
    #[error("memory fault: {access} of {size} bytes at {address:#x}")]
    Memory {
        /// The first byte of the access.
        address: u64,
        /// Its width in bytes.
        size: u32,
        /// Its direction.
        access: AccessKind,
    },
    /// A bad access of which the device does not tell the address. The text is the device's.
    #[error("memory fault: {0}")]
    MemorySomewhere(String),
    /// `s_trap`. Compilers use 2 for `abort`, failed assertions and `__builtin_trap`.
    #[error("trap {id}: the kernel aborted")]
    Trap {
        /// The instruction's operand.
        id: u32,
    },
    /// Bytes that are no instruction of the target, or a jump to where there is no code.
    #[error("illegal instruction: {0}")]
    IllegalInstruction(String),
    /// A valid instruction or kernel that this back end cannot run. The text names it.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// The dispatch needs more of something than there is.
    #[error("out of resources: {0}")]
    OutOfResources(String),
    /// `wavelift check` has given up waiting for the dispatch.
    #[error("the kernel hangs")]
    Hang,
    /// The translator or the device failed.
    #[error("internal error: {0}")]
    Internal(String),
    /// [`Host::is_cancelled`](crate::Host::is_cancelled) asked for the end. This is never reported.
    #[error("cancelled")]
    Cancelled,
}

/// The direction of a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// A load.
    Read,
    /// A store.
    Write,
    /// A read-modify-write.
    Atomic,
}

impl fmt::Display for AccessKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Atomic => "atomic update",
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if !self.kernel.is_empty() {
            // The name comes from the user's file, and this text goes to a terminal.
            write!(f, "\n  kernel:      {}", self.kernel.escape_debug())?;
        }
        match (&self.instruction, self.offset) {
            (Some(text), Some(offset)) => write!(f, "\n  instruction: {text} (at {offset:#x} in the code object)")?,
            (Some(text), None) => write!(f, "\n  instruction: {text}")?,
            (None, Some(offset)) => write!(f, "\n  instruction: at {offset:#x} in the code object")?,
            (None, None) => {}
        }
        for (depth, frame) in self.source.iter().enumerate() {
            write!(f, "\n  {} {frame}", if depth == 0 { "source:     " } else { "inlined in: " })?;
        }
        if let Some([x, y, z]) = self.workgroup {
            write!(f, "\n  where:       workgroup ({x}, {y}, {z})")?;
            for (label, index) in [("wave", self.wave), ("lane", self.lane)] {
                if let Some(index) = index {
                    write!(f, ", {label} {index}")?;
                }
            }
        }
        Ok(())
    }
}

impl std::error::Error for Fault {}
