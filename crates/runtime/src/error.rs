//! HSA's status codes, and errors that carry one.

use std::ffi::CStr;
use std::fmt;

use wavelift_backend::BackendError;

/// The result of a runtime call.
pub type Result<T> = std::result::Result<T, Error>;

macro_rules! statuses {
    ($($variant:ident: $name:ident = $code:literal, $text:literal;)*) => {
        /// An `hsa_status_t`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum Status {
            $(#[doc = $text] $variant = $code,)*
        }

        impl Status {
            /// The status with this number.
            pub fn from_code(code: u32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// Its name in the headers, and what it means.
            pub fn description(self) -> &'static CStr {
                let text = match self {
                    $(Self::$variant => concat!(stringify!($name), ": ", $text, "\0"),)*
                };
                CStr::from_bytes_with_nul(text.as_bytes()).expect("one final NUL")
            }
        }
    };
}

statuses! {
    Success: HSA_STATUS_SUCCESS = 0x0, "The call succeeded.";
    InfoBreak: HSA_STATUS_INFO_BREAK = 0x1, "A callback ended the traversal early.";
    InvalidMemoryPool: HSA_STATUS_ERROR_INVALID_MEMORY_POOL = 40, "The memory pool is not valid.";
    ApertureViolation: HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION = 41, "An address is outside every aperture.";
    IllegalInstruction: HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION = 42, "A kernel has an instruction that cannot run.";
    MemoryFault: HSA_STATUS_ERROR_MEMORY_FAULT = 43, "A kernel touched memory that it has no access to.";
    CuMaskReduced: HSA_STATUS_CU_MASK_REDUCED = 44, "The mask was set, less the compute units that are switched off.";
    OutOfRegisters: HSA_STATUS_ERROR_OUT_OF_REGISTERS = 45, "A kernel needs more registers than the agent has.";
    ResourceBusy: HSA_STATUS_ERROR_RESOURCE_BUSY = 46, "The resource is in use.";
    NotSupported: HSA_STATUS_ERROR_NOT_SUPPORTED = 47, "The request is not supported.";
    Error: HSA_STATUS_ERROR = 0x1000, "The call failed.";
    InvalidArgument: HSA_STATUS_ERROR_INVALID_ARGUMENT = 0x1001, "An argument is not valid.";
    InvalidQueueCreation: HSA_STATUS_ERROR_INVALID_QUEUE_CREATION = 0x1002, "The agent has no queues of that type.";
    InvalidAllocation: HSA_STATUS_ERROR_INVALID_ALLOCATION = 0x1003, "The allocation is not valid.";
    InvalidAgent: HSA_STATUS_ERROR_INVALID_AGENT = 0x1004, "The agent is not valid.";
    InvalidRegion: HSA_STATUS_ERROR_INVALID_REGION = 0x1005, "The memory region is not valid.";
    InvalidSignal: HSA_STATUS_ERROR_INVALID_SIGNAL = 0x1006, "The signal is not valid.";
    InvalidQueue: HSA_STATUS_ERROR_INVALID_QUEUE = 0x1007, "The queue is not valid.";
    OutOfResources: HSA_STATUS_ERROR_OUT_OF_RESOURCES = 0x1008, "There is not enough memory, or of another resource.";
    InvalidPacketFormat: HSA_STATUS_ERROR_INVALID_PACKET_FORMAT = 0x1009, "An AQL packet is malformed.";
    ResourceFree: HSA_STATUS_ERROR_RESOURCE_FREE = 0x100A, "A resource could not be released.";
    NotInitialized: HSA_STATUS_ERROR_NOT_INITIALIZED = 0x100B, "This process has not called hsa_init.";
    RefcountOverflow: HSA_STATUS_ERROR_REFCOUNT_OVERFLOW = 0x100C, "A reference count is at its limit.";
    IncompatibleArguments: HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS = 0x100D, "The arguments do not fit together.";
    InvalidIndex: HSA_STATUS_ERROR_INVALID_INDEX = 0x100E, "The index is out of range.";
    InvalidIsa: HSA_STATUS_ERROR_INVALID_ISA = 0x100F, "The instruction set is not valid.";
    InvalidCodeObject: HSA_STATUS_ERROR_INVALID_CODE_OBJECT = 0x1010, "The code object is not valid.";
    InvalidExecutable: HSA_STATUS_ERROR_INVALID_EXECUTABLE = 0x1011, "The executable is not valid.";
    FrozenExecutable: HSA_STATUS_ERROR_FROZEN_EXECUTABLE = 0x1012, "The executable is frozen.";
    InvalidSymbolName: HSA_STATUS_ERROR_INVALID_SYMBOL_NAME = 0x1013, "No symbol has that name.";
    VariableAlreadyDefined: HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED = 0x1014, "The variable is already defined.";
    VariableUndefined: HSA_STATUS_ERROR_VARIABLE_UNDEFINED = 0x1015, "A variable has no definition.";
    Exception: HSA_STATUS_ERROR_EXCEPTION = 0x1016, "A kernel raised an exception.";
    InvalidIsaName: HSA_STATUS_ERROR_INVALID_ISA_NAME = 0x1017, "No instruction set has that name.";
    InvalidCodeSymbol: HSA_STATUS_ERROR_INVALID_CODE_SYMBOL = 0x1018, "The code object symbol is not valid.";
    InvalidExecutableSymbol: HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL = 0x1019, "The executable symbol is not valid.";
    InvalidFile: HSA_STATUS_ERROR_INVALID_FILE = 0x1020, "The file descriptor is not valid.";
    InvalidCodeObjectReader: HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER = 0x1021, "The reader is not valid.";
    InvalidCache: HSA_STATUS_ERROR_INVALID_CACHE = 0x1022, "The cache is not valid.";
    InvalidWavefront: HSA_STATUS_ERROR_INVALID_WAVEFRONT = 0x1023, "The wavefront is not valid.";
    InvalidSignalGroup: HSA_STATUS_ERROR_INVALID_SIGNAL_GROUP = 0x1024, "The signal group is not valid.";
    InvalidRuntimeState: HSA_STATUS_ERROR_INVALID_RUNTIME_STATE = 0x1025, "The runtime is in the wrong state for that.";
    Fatal: HSA_STATUS_ERROR_FATAL = 0x1026, "The runtime has failed, and the process should end.";
    InvalidProgram: HSA_EXT_STATUS_ERROR_INVALID_PROGRAM = 0x2000, "The HSAIL program is not valid.";
    InvalidModule: HSA_EXT_STATUS_ERROR_INVALID_MODULE = 0x2001, "The HSAIL module is not valid.";
    IncompatibleModule: HSA_EXT_STATUS_ERROR_INCOMPATIBLE_MODULE = 0x2002, "The module does not match the program.";
    ModuleAlreadyIncluded: HSA_EXT_STATUS_ERROR_MODULE_ALREADY_INCLUDED = 0x2003, "The program already has the module.";
    SymbolMismatch: HSA_EXT_STATUS_ERROR_SYMBOL_MISMATCH = 0x2004, "Declarations of a symbol disagree.";
    FinalizationFailed: HSA_EXT_STATUS_ERROR_FINALIZATION_FAILED = 0x2005, "The program could not be finalized.";
    DirectiveMismatch: HSA_EXT_STATUS_ERROR_DIRECTIVE_MISMATCH = 0x2006, "Control directives disagree.";
    ImageFormatUnsupported: HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED = 0x3000, "The format is not supported.";
    ImageSizeUnsupported: HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED = 0x3001, "The image size is not supported.";
    ImagePitchUnsupported: HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED = 0x3002, "The image pitch is not supported.";
    SamplerUnsupported: HSA_EXT_STATUS_ERROR_SAMPLER_DESCRIPTOR_UNSUPPORTED = 0x3003, "The sampler is not supported.";
}

impl Status {
    /// An error with an explanation for the user.
    pub fn because(self, detail: impl fmt::Display) -> Error {
        Error { status: self, detail: Some(detail.to_string()) }
    }

    /// Fails with this status unless `condition` holds.
    pub fn unless(self, condition: bool) -> Result<()> {
        if condition { Ok(()) } else { Err(self.into()) }
    }
}

/// A failed call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// What the C API returns.
    pub status: Status,
    /// What the user needs to know beyond the status. The C API prints it.
    pub detail: Option<String>,
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self { status, detail: None }
    }
}

impl From<BackendError> for Error {
    fn from(error: BackendError) -> Self {
        match error {
            BackendError::OutOfMemory => Status::OutOfResources.into(),
            BackendError::Device(text) => Status::Error.because(text),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.detail {
            Some(detail) => f.write_str(detail),
            None => f.write_str(&self.status.description().to_string_lossy()),
        }
    }
}

impl std::error::Error for Error {}

/// Tells the user something on standard error, in one write. A closed stream is no reason to fail.
pub fn report(message: impl fmt::Display) {
    let line = format!("wavelift: {message}\n");
    // Not through `std::io::stderr`, whose lock another thread may have held across a fork.
    // SAFETY: the buffer is valid for its length.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}
