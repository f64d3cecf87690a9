//! The finalizer extension, which is not supported.

use wavelift_runtime::Status;

exports! {
    fn hsa_ext_program_create(_) {
        Err(Status::NotSupported.because("finalizing HSAIL is not supported"))
    }

    // No program can exist.
    fn hsa_ext_program_destroy | hsa_ext_program_add_module | hsa_ext_program_iterate_modules
        | hsa_ext_program_get_info | hsa_ext_program_finalize(_) {
        Err(Status::InvalidProgram.into())
    }
}
