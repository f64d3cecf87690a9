//! Headers, symbols, descriptors and memory images.

use wavelift_codeobject::descriptor::FIELDS;
use wavelift_codeobject::{CodeObject, ErrorKind, KernelDescriptor};

use crate::{SAMPLES, Sample, Workshop};

/// A symbol's value and size, according to `llvm-readelf`.
fn symbol(sample: &Sample, name: &str) -> (u64, u64) {
    let line = sample.readelf.lines().find(|line| line.ends_with(&format!(" {name}"))).expect(name);
    let words: Vec<_> = line.split_whitespace().collect();
    (u64::from_str_radix(words[1], 16).unwrap(), words[2].parse().unwrap())
}

#[test]
fn versions_targets_and_symbols_agree_with_llvm() {
    for sample in SAMPLES.iter() {
        // An odd address, as in a program's array of bytes.
        let shifted = [&[0], &sample.bytes[..]].concat();
        let object = CodeObject::parse(&shifted[1..]).unwrap();
        assert_eq!((object.version(), &*object.target().to_string()), (sample.version, sample.target));
        assert_eq!(object.target(), &sample.target.parse().unwrap());
        assert_eq!(object.generic_version(), u8::from(sample.target.ends_with("generic")));
        assert_eq!(object.kernels().len(), 2);
        for kernel in object.kernels() {
            let (code, size) = symbol(sample, kernel.name);
            let header = if sample.version == 2 { 256 } else { 0 };
            assert_eq!((kernel.entry_offset, kernel.code_size), (code + header, size - header));
            assert_eq!(kernel.descriptor_offset, symbol(sample, kernel.symbol).0);
            assert_eq!(object.function_at(kernel.entry_offset + 4).unwrap().name, kernel.name);
        }
        for (name, constant) in [("counter", false), ("primes", true), ("zeros", false)] {
            let variable = object.variables().iter().find(|variable| variable.name == name).expect(name);
            assert_eq!(((variable.offset, variable.size), variable.constant), (symbol(sample, name), constant));
        }
        assert_eq!(object.undefined().iter().map(|symbol| symbol.name).collect::<Vec<_>>(), ["outside"]);
    }
}

#[test]
fn every_processor_that_llvm_knows_has_its_name() {
    let workshop = Workshop::new();
    workshop.write("empty.s", "");
    let help = std::process::Command::new("llvm-mc-22").args(["-triple=amdgcn", "-mcpu=help", "/dev/null"]).output();
    let help = String::from_utf8(help.unwrap().stderr).unwrap();
    let processors = help.lines().filter(|line| line.ends_with("processor.")).flat_map(|l| l.split_whitespace().next());
    let processors: Vec<_> = processors.filter(|name| name.starts_with("gfx")).collect();
    assert!(processors.len() > 50, "{help}");
    for processor in processors {
        workshop.run(&format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={processor} -filetype=obj empty.s -o e.o"));
        assert_eq!(CodeObject::parse(&workshop.read("e.o")).unwrap().target().to_string(), processor);
    }
}

#[test]
fn an_image_has_its_data_and_relocations() {
    for sample in SAMPLES.iter() {
        let object = CodeObject::parse(&sample.bytes).unwrap();
        let (base, outside) = (0x7f12_3456_0000, 0x1122_3344_5566);
        let image = object.image(base, |name| (name == "outside").then_some(outside)).unwrap();
        let variable = |name| &image[symbol(sample, name).0 as usize..][..symbol(sample, name).1 as usize];
        assert_eq!(variable("counter"), 7i32.to_le_bytes());
        assert_eq!(variable("pointers"), [base + symbol(sample, "counter").0, outside].map(u64::to_le_bytes).concat());
        assert_eq!(variable("zeros"), [0; 100_000]);
        let error = object.image(base, |_| None).unwrap_err();
        assert!(matches!(&error.kind, ErrorKind::UndefinedSymbol(name) if name == "outside"), "{error}");
    }
}

#[test]
fn an_unlinked_object_is_listed_but_not_loaded() {
    for sample in SAMPLES.iter() {
        let (linked, unlinked) =
            (CodeObject::parse(&sample.bytes).unwrap(), CodeObject::parse(&sample.unlinked).unwrap());
        let start = |object: &CodeObject| {
            let kernel = object.kernel("add").unwrap();
            (kernel.code_size, object.bytes_from(kernel.entry_offset).unwrap()[..8].to_vec())
        };
        assert_eq!(start(&unlinked), start(&linked));
        assert!(unlinked.image(0, |_| Some(0)).unwrap_err().to_string().contains("not linked"));
    }
}

#[test]
fn version_2_headers_give_what_the_assembly_says() {
    for sample in SAMPLES.iter().filter(|sample| sample.version == 2) {
        let object = CodeObject::parse(&sample.bytes).unwrap();
        let descriptor = object.kernel("add").unwrap().descriptor;
        let stated = |name: &str| {
            let value = sample.assembly.lines().find_map(|line| line.trim().strip_prefix(&format!("{name} = ")));
            value.map(|value| value.parse::<u32>().unwrap())
        };
        assert_eq!(Some(descriptor.kernarg_size), stated("kernarg_segment_byte_size"));
        assert_eq!(Some(descriptor.group_segment_fixed_size), stated("workgroup_group_segment_byte_size"));
        assert_eq!(Some(descriptor.private_segment_fixed_size), stated("workitem_private_segment_byte_size"));
        let named: Vec<_> = FIELDS.iter().filter_map(|&field| Some((field, stated(field.name)?))).collect();
        assert!(named.len() > 15);
        for (field, value) in named.into_iter().filter(|(field, _)| field.applies_to(object.target())) {
            assert_eq!(descriptor.get(field), value, "{}", field.name);
        }
    }
}

#[test]
fn each_assembler_directive_sets_the_field_of_its_name() {
    // The processor, the directive and its value, then the field and its value.
    #[rustfmt::skip]
    let cases = [
        ("gfx900", "float_round_mode_32 2", "float_round_mode_32", 2),
        ("gfx900", "float_round_mode_16_64 3", "float_round_mode_16_64", 3),
        ("gfx900", "float_denorm_mode_32 1", "float_denorm_mode_32", 1),
        ("gfx900", "float_denorm_mode_16_64 2", "float_denorm_mode_16_64", 2),
        ("gfx900", "dx10_clamp 0", "enable_dx10_clamp", 0),
        ("gfx900", "ieee_mode 0", "enable_ieee_mode", 0),
        ("gfx900", "fp16_overflow 1", "fp16_ovfl", 1),
        ("gfx900", "user_sgpr_count 13", "user_sgpr_count", 13),
        ("gfx900", "user_sgpr_private_segment_buffer 1", "enable_sgpr_private_segment_buffer", 1),
        ("gfx900", "user_sgpr_dispatch_ptr 1", "enable_sgpr_dispatch_ptr", 1),
        ("gfx900", "user_sgpr_queue_ptr 1", "enable_sgpr_queue_ptr", 1),
        ("gfx900", "user_sgpr_kernarg_segment_ptr 1", "enable_sgpr_kernarg_segment_ptr", 1),
        ("gfx900", "user_sgpr_dispatch_id 1", "enable_sgpr_dispatch_id", 1),
        ("gfx900", "user_sgpr_flat_scratch_init 1", "enable_sgpr_flat_scratch_init", 1),
        ("gfx900", "user_sgpr_private_segment_size 1", "enable_sgpr_private_segment_size", 1),
        ("gfx900", "uses_dynamic_stack 1", "uses_dynamic_stack", 1),
        ("gfx900", "system_sgpr_workgroup_id_x 0", "enable_sgpr_workgroup_id_x", 0),
        ("gfx900", "system_sgpr_workgroup_id_y 1", "enable_sgpr_workgroup_id_y", 1),
        ("gfx900", "system_sgpr_workgroup_id_z 1", "enable_sgpr_workgroup_id_z", 1),
        ("gfx900", "system_sgpr_workgroup_info 1", "enable_sgpr_workgroup_info", 1),
        ("gfx900", "system_vgpr_workitem_id 2", "enable_vgpr_workitem_id", 2),
        ("gfx900", "exception_fp_ieee_invalid_op 1", "enable_exception_ieee_754_fp_invalid_operation", 1),
        ("gfx900", "exception_fp_denorm_src 1", "enable_exception_fp_denormal_source", 1),
        ("gfx900", "exception_fp_ieee_div_zero 1", "enable_exception_ieee_754_fp_division_by_zero", 1),
        ("gfx900", "exception_fp_ieee_overflow 1", "enable_exception_ieee_754_fp_overflow", 1),
        ("gfx900", "exception_fp_ieee_underflow 1", "enable_exception_ieee_754_fp_underflow", 1),
        ("gfx900", "exception_fp_ieee_inexact 1", "enable_exception_ieee_754_fp_inexact", 1),
        ("gfx900", "exception_int_div_zero 1", "enable_exception_int_divide_by_zero", 1),
        ("gfx942", "accum_offset 24", "accum_offset", 5),
        ("gfx942", "accum_offset 4\n.amdhsa_tg_split 1", "tg_split", 1),
        ("gfx942", "accum_offset 4\n.amdhsa_enable_private_segment 1", "enable_private_segment", 1),
        ("gfx942", "accum_offset 4\n.amdhsa_user_sgpr_kernarg_preload_length 9", "kernarg_preload_length", 9),
        ("gfx942", "accum_offset 4\n.amdhsa_user_sgpr_kernarg_preload_offset 300", "kernarg_preload_offset", 300),
        ("gfx1030", "wavefront_size32 1", "enable_wavefront_size32", 1),
        ("gfx1030", "workgroup_processor_mode 0", "wgp_mode", 0),
        ("gfx1030", "memory_ordered 0", "mem_ordered", 0),
        ("gfx1030", "forward_progress 0", "fwd_progress", 0),
        ("gfx1100", "inst_pref_size 45", "inst_pref_size_gfx11", 45),
        ("gfx1200", "inst_pref_size 200", "inst_pref_size", 200),
        ("gfx1200", "round_robin_scheduling 1", "enable_wg_rr_en", 1),
    ];
    let workshop = Workshop::new();
    for (processor, directive, name, value) in cases {
        let registers = ".amdhsa_next_free_vgpr 41\n.amdhsa_next_free_sgpr 8";
        workshop.write(
            "k.s",
            format!("k: s_endpgm\n.rodata\n.amdhsa_kernel k\n{registers}\n.amdhsa_{directive}\n.end_amdhsa_kernel\n"),
        );
        workshop.run(&format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={processor} -filetype=obj k.s -o k.o"));
        let bytes = workshop.read("k.o");
        let object = CodeObject::parse(&bytes).unwrap();
        let descriptor = object.kernels()[0].descriptor;
        let field = *FIELDS.iter().find(|field| field.name == name).unwrap();
        assert_eq!((descriptor.get(field), field.applies_to(object.target())), (value, true), "{name}");
        assert_eq!(descriptor.vgpr_count(object.target()), if processor == "gfx900" { 44 } else { 48 });
    }
}

#[test]
fn descriptors_round_trip_and_a_field_changes_only_its_bits() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let bytes = std::array::from_fn(|_| random.u8(..));
        let original = KernelDescriptor::from_bytes(&bytes);
        assert_eq!(original.to_bytes(), bytes);
        for &field in FIELDS {
            let (mut changed, value) = (original, random.u32(..1 << field.width));
            changed.set(field, value);
            assert_eq!(changed.get(field), value);
            changed.set(field, original.get(field));
            assert_eq!(changed, original);
        }
    }
}
