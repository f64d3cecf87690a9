//! One request, through LLVM's C API.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::{Once, OnceLock};

use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::error_handling::LLVMInstallFatalErrorHandler;
use llvm_sys::ir_reader::LLVMParseIRInContext2;
use llvm_sys::prelude::LLVMDiagnosticInfoRef;
use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use wavelift_llvm_client::protocol::{Answer, HOST_CPU, Request};

static ON_FATAL_ERROR: OnceLock<fn(String)> = OnceLock::new();

/// Something that LLVM allocated, with the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: it is ours alone, and locals drop in the reverse of the order in which they depend on each other.
            unsafe { self.1(self.0) }
        }
    }
}

impl Owned<c_char> {
    fn message(text: *mut c_char) -> Self {
        Self(text, LLVMDisposeMessage)
    }

    fn text(&self) -> String {
        // SAFETY: LLVM's messages are C strings.
        if self.0.is_null() { String::new() } else { unsafe { CStr::from_ptr(self.0) }.to_string_lossy().into_owned() }
    }
}

/// Calls a function of the kind that returns true for failure, and then explains through its last argument.
fn checked(call: impl FnOnce(*mut *mut c_char) -> i32) -> Result<(), String> {
    let mut message = Owned::message(null_mut());
    if call(&mut message.0) == 0 { Ok(()) } else { Err(message.text()) }
}

/// Sets LLVM up. `on_fatal_error` gets LLVM's last words.
pub fn initialise(on_fatal_error: fn(String)) {
    extern "C" fn report(reason: *const c_char) {
        // SAFETY: LLVM passes a C string.
        let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
        ON_FATAL_ERROR.wait()(reason.into_owned());
    }
    ON_FATAL_ERROR.get_or_init(|| on_fatal_error);
    // SAFETY: these only fill LLVM's own registries.
    unsafe {
        LLVMInstallFatalErrorHandler(Some(report));
        // Kernels come with their addresses reduced. A second go makes more induction variables than there are registers.
        let options = [c"wavelift-llvm".as_ptr(), c"-disable-lsr".as_ptr()];
        LLVMParseCommandLineOptions(options.len() as i32, options.as_ptr(), c"".as_ptr());
        LLVMInitializeX86TargetInfo();
        LLVMInitializeX86Target();
        LLVMInitializeX86TargetMC();
        LLVMInitializeX86AsmPrinter();
        LLVMInitializeX86AsmParser();
    }
}

/// Only the finalizer asks for this target.
fn initialise_amdgpu() {
    static ONCE: Once = Once::new();
    // SAFETY: these only fill LLVM's own registries.
    ONCE.call_once(|| unsafe {
        LLVMInitializeAMDGPUTargetInfo();
        LLVMInitializeAMDGPUTarget();
        LLVMInitializeAMDGPUTargetMC();
        LLVMInitializeAMDGPUAsmPrinter();
        LLVMInitializeAMDGPUAsmParser();
    });
}

/// Keeps a back end's first error, such as a limit that a kernel exceeds. Left alone, LLVM would print it and exit.
extern "C" fn note_error(diagnostic: LLVMDiagnosticInfoRef, first: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic, and the pointer that `compile` gave it.
    unsafe {
        if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
            (*first.cast::<OnceLock<String>>())
                .get_or_init(|| Owned::message(LLVMGetDiagInfoDescription(diagnostic)).text());
        }
    }
}

/// Parses, verifies and optimises the module, and gives position-independent code.
pub fn compile(request: &Request) -> Answer {
    let c_string = |text: &str| CString::new(text).map_err(|error| error.to_string());
    let (text, triple, passes) = (c_string(&request.text)?, c_string(&request.triple)?, c_string(&request.passes)?);
    if request.triple.starts_with("amdgcn") {
        initialise_amdgpu();
    }
    let first_error = OnceLock::<String>::new();
    // SAFETY: each call gets live objects of the kinds that it documents, and C strings that outlive their use.
    unsafe {
        let (cpu, features) = if request.cpu == HOST_CPU {
            let own = Owned::message(LLVMGetHostCPUFeatures()).text();
            (Owned::message(LLVMGetHostCPUName()).text(), format!("{own},{}", request.features))
        } else {
            (request.cpu.clone(), request.features.clone())
        };
        let mut target = null_mut();
        checked(|error| LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, error))?;
        let machine = LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            c_string(&cpu)?.as_ptr(),
            c_string(features.trim_end_matches(','))?.as_ptr(),
            LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
            LLVMRelocMode::LLVMRelocPIC,
            LLVMCodeModel::LLVMCodeModelSmall,
        );
        let machine = Owned(machine, LLVMDisposeTargetMachine);

        let context = Owned(LLVMContextCreate(), LLVMContextDispose);
        LLVMContextSetDiagnosticHandler(context.0, Some(note_error), (&raw const first_error).cast_mut().cast());
        let source = LLVMCreateMemoryBufferWithMemoryRange(text.as_ptr(), text.count_bytes(), c"kernel".as_ptr(), 1);
        let source = Owned(source, LLVMDisposeMemoryBuffer);
        let mut module = Owned(null_mut(), LLVMDisposeModule);
        checked(|error| LLVMParseIRInContext2(context.0, source.0, &mut module.0, error))?;
        LLVMSetTarget(module.0, triple.as_ptr());
        LLVMSetModuleDataLayout(module.0, Owned(LLVMCreateTargetDataLayout(machine.0), LLVMDisposeTargetData).0);
        checked(|error| LLVMVerifyModule(module.0, LLVMVerifierFailureAction::LLVMReturnStatusAction, error))?;

        if !passes.is_empty() {
            let options = Owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
            let error = LLVMRunPasses(module.0, passes.as_ptr(), machine.0, options.0);
            if !error.is_null() {
                return Err(Owned(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage).text());
            }
        }
        let (kind, mut object) = (LLVMCodeGenFileType::LLVMObjectFile, Owned(null_mut(), LLVMDisposeMemoryBuffer));
        checked(|error| LLVMTargetMachineEmitToMemoryBuffer(machine.0, module.0, kind, error, &mut object.0))?;
        if let Some(error) = first_error.get() {
            return Err(error.clone());
        }
        Ok(std::slice::from_raw_parts(LLVMGetBufferStart(object.0).cast(), LLVMGetBufferSize(object.0)).to_vec())
    }
}
