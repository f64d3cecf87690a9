//! The finalizer extension.

use std::sync::Arc;

use wavelift_finalizer::{Controls, Dialect, HEADER_SIZE, module_size};
use wavelift_isa::TargetId;
use wavelift_runtime::{HsailProgram, Status};

use crate::argument::{In, Info, Out, PartVisitor, Profile, Within, argument};
use crate::export::{Verdict, traverse};

const HSA_EXT_FINALIZER_CALL_CONVENTION_AUTO: i32 = -1;

/// An `hsa_ext_control_directives_t`.
#[repr(C)]
pub(crate) struct ControlDirectives {
    mask: u64,
    break_exceptions_mask: u16,
    detect_exceptions_mask: u16,
    max_dynamic_group_size: u32,
    max_flat_grid_size: u64,
    max_flat_workgroup_size: u32,
    reserved1: u32,
    required_grid_size: [u64; 3],
    required_workgroup_size: [u32; 3],
    required_dim: u8,
    reserved2: [u8; 75],
}

argument!(Controls, |raw: ControlDirectives, _| {
    let mut fields = [
        vec![raw.break_exceptions_mask.into()],
        vec![raw.detect_exceptions_mask.into()],
        vec![raw.max_dynamic_group_size.into()],
        vec![raw.max_flat_grid_size],
        vec![raw.max_flat_workgroup_size.into()],
        vec![raw.required_dim.into()],
        raw.required_grid_size.into(),
        raw.required_workgroup_size.map(u64::from).into(),
        vec![],
    ]
    .map(Some);
    // A directive that is disabled must be zero, and the HSA Foundation's own tests set values without their bits.
    for (bit, field) in (1..).zip(&mut fields) {
        field.take_if(|values| raw.mask >> bit & 1 == 0 && values.iter().all(|&value| value == 0));
    }
    Ok(Controls(fields))
});

argument!(Arc<HsailProgram>, |raw: u64, runtime| runtime.programs.get(raw));

exports! {
    fn hsa_ext_program_create(
        runtime, model: Within<0, 1>, profile: Profile, rounding: Within<0, 2>, _options: u64, program: Out<u64>,
    ) {
        let dialect = Dialect { machine_model: model.0, profile: profile.0, rounding: rounding.0 };
        program.write(runtime.programs.add(Arc::new(HsailProgram::new(dialect))))
    }

    fn hsa_ext_program_destroy(runtime, program: u64) {
        runtime.programs.remove(program).map(drop)
    }

    fn hsa_ext_program_add_module(_, program: Arc<HsailProgram>, module: In<u8>) {
        Status::InvalidModule.unless(!module.is_null())?;
        let size = module_size(module.slice(HEADER_SIZE as u64)?)?;
        program.add_module(module.slice(size as u64)?)
    }

    fn hsa_ext_program_iterate_modules(runtime, program: u64, callback: PartVisitor, data: u64) -> Verdict {
        traverse(runtime.programs.get(program)?.modules(), |module| callback.0(program, module, data))
    }

    fn hsa_ext_program_get_info(_, program: Arc<HsailProgram>, attribute: u32, value: Info) {
        answer!(attribute => value {
            HSA_EXT_PROGRAM_INFO_MACHINE_MODEL = 0 => program.dialect().machine_model,
            HSA_EXT_PROGRAM_INFO_PROFILE = 1 => program.dialect().profile,
            HSA_EXT_PROGRAM_INFO_DEFAULT_FLOAT_ROUNDING_MODE = 2 => program.dialect().rounding,
        })
    }

    fn hsa_ext_program_finalize(
        runtime, program: Arc<HsailProgram>, isa: TargetId, call_convention: i32, controls: Controls, _options: u64,
        _kind: Within<0, 0>, code_object: Out<u64>,
    ) {
        Status::InvalidArgument.unless(matches!(call_convention, HSA_EXT_FINALIZER_CALL_CONVENTION_AUTO | 0))?;
        code_object.write(runtime.loader.open_file(program.finalize(isa, &controls)?)?)
    }
}

/// An `hsa_ext_finalizer_1_00_pfn_t`.
pub(crate) fn table(_minor: u16) -> Vec<usize> {
    let functions = [
        hsa_ext_program_create as *const (),
        hsa_ext_program_destroy as *const (),
        hsa_ext_program_add_module as *const (),
        hsa_ext_program_iterate_modules as *const (),
        hsa_ext_program_get_info as *const (),
        hsa_ext_program_finalize as *const (),
    ];
    functions.map(|function| function as usize).into()
}
