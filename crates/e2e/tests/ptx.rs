//! NVIDIA's assembler accepts the PTX of every test kernel. It needs no GPU: `make test-ptx` installs `ptxas`.

use std::path::Path;
use std::process::Command;

use wavelift_codeobject::{CodeObject, container};
use wavelift_e2e::hip::Program;
use wavelift_e2e::products;
use wavelift_e2e::random::{Batch, Setup};
use wavelift_e2e::tools::{Outcome, in_parallel, scratch_dir, source, work_dir};
use wavelift_isa::TargetId;
use wavelift_ptx::abi::Launch;

/// Assembles each kernel of a code object, and gives their PTX.
fn assemble(bytes: &[u8]) -> Vec<String> {
    let (object, scratch) = (CodeObject::parse(bytes).unwrap(), scratch_dir());
    let target = TargetId::from_elf_flags(object.flags(), object.version().into()).unwrap().target;
    let (module, image) = (wavelift_lift::Module::new(target, &object), object.image(0, |_| Some(0)).unwrap());
    let kernels = object.kernels().iter().zip([16, 4, 1].into_iter().cycle());
    let translated = kernels.map(|(kernel, pointer_alignment)| {
        let launch = Launch {
            local_size: kernel.descriptor.group_segment_fixed_size,
            private_size: kernel.descriptor.private_segment_fixed_size,
            argument_bytes: kernel.descriptor.kernarg_size,
            pointer_alignment,
            ..Launch::usual([24, 5, 1])
        };
        let text = wavelift_ptx::translate(module.lift(&image, &kernel.descriptor, kernel.entry_offset), &launch).text;
        std::fs::write(scratch.path().join("kernel.ptx"), &text).unwrap();
        let arguments = ["--gpu-name=sm_90", "--opt-level=0", "--warning-as-error", "kernel.ptx"];
        let outcome = Outcome::of(Command::new("ptxas").current_dir(scratch.path()).args(arguments));
        assert!(outcome.status.success(), "{} for {target}: {outcome}", kernel.name);
        text
    });
    translated.collect()
}

fn assemble_file(path: &Path) -> Vec<String> {
    assemble(&std::fs::read(path).unwrap())
}

#[test]
fn hip_programs() {
    let sources = std::fs::read_dir(source("hip")).unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<_> = sources.filter(|path| path.extension().is_some_and(|ending| ending == "hip")).collect();
    in_parallel(&sources, 2, |path| {
        let (program, mut kernels) = (Program::build(path.file_stem().unwrap().to_str().unwrap()), 0);
        let visit = |image: &mut container::Image<'_>| image.read().map(|bytes| kernels += assemble(&bytes).len());
        container::scan(std::fs::File::open(&program.path).unwrap(), visit).unwrap();
        assert!(kernels > 0, "{} has no kernel", path.display());
    });
}

#[test]
fn random_kernels() {
    for batch in Batch::plan(0..70, &Setup::all(), 5) {
        let parent = work_dir().join("random");
        batch.build(&parent).unwrap_or_else(|clang| panic!("{clang}"));
        assert!(!assemble_file(&parent.join(batch.name()).join("kernels.hsaco")).is_empty());
    }
}

#[test]
fn matrix_products_use_tensor_cores() {
    for gpu in products::GPUS {
        let text = assemble_file(&products::code_object(gpu)).concat();
        for types in ["f32.f16.f16.f32", "s32."] {
            assert!(text.contains(&format!(".row.col.{types}")), "no {types} for {gpu}");
        }
    }
}
