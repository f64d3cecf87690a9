//! Both dialects of metadata.

use wavelift_codeobject::metadata::{
    Access, AddressSpace, Dialect, KernelMetadata, MAX_DEPTH, Value, ValueKind, ValueType,
};
use wavelift_codeobject::{CodeObject, ErrorKind, Metadata};

use crate::{SAMPLES, Workshop};

#[test]
fn arguments_are_as_the_source_declares() {
    for sample in SAMPLES.iter() {
        let metadata = CodeObject::parse(&sample.bytes).unwrap().metadata().unwrap();
        let kernel = metadata.kernel("add").unwrap();
        assert_eq!(kernel.reqd_workgroup_size.as_deref(), Some(&[64, 1, 1][..]));
        assert_eq!(kernel.group_segment_fixed_size, Some(400));
        let explicit = kernel.args().iter().filter(|argument| !argument.value_kind.is_hidden());
        let layout: Vec<_> =
            explicit.map(|a| (a.name.as_deref().unwrap(), a.offset, a.size, a.value_kind.clone())).collect();
        let expected = [
            ("sums", 0, 8, ValueKind::GlobalBuffer),
            ("terms", 8, 8, ValueKind::GlobalBuffer),
            ("shared", 16, 4, ValueKind::DynamicSharedPointer),
            ("c", 20, 1, ValueKind::ByValue),
            ("n", 24, 8, ValueKind::ByValue),
            ("image", 32, 8, ValueKind::Image),
        ];
        assert_eq!(layout, expected);
        assert_eq!((kernel.args()[0].is_restrict, kernel.args()[1].is_const), (Some(true), Some(true)));
        assert_eq!(kernel.args()[2].address_space, Some(AddressSpace::Local));
        assert_eq!(kernel.args()[5].access, Some(Access::ReadOnly));
    }
}

#[test]
fn the_note_the_assembly_and_llvm_readelf_say_the_same() {
    for sample in SAMPLES.iter() {
        let object = CodeObject::parse(&sample.bytes).unwrap();
        let metadata = object.metadata().unwrap();
        assert_eq!(Metadata::from_assembly(&sample.assembly).unwrap(), (metadata.clone(), object.dialect()));
        let printed = sample.readelf.split_once(" ---\n").unwrap().1;
        assert_eq!(Metadata::from_yaml(printed, object.dialect()).unwrap(), metadata);
        if sample.version > 2 {
            assert_eq!([metadata.to_msgpack()], *object.metadata_notes().unwrap());
        }
    }
}

#[test]
fn llvm_assembles_what_we_print() {
    let workshop = Workshop::new();
    for sample in SAMPLES.iter().filter(|sample| [2, 5].contains(&sample.version)) {
        let object = CodeObject::parse(&sample.bytes).unwrap();
        let mut metadata = object.metadata().unwrap();
        metadata.printf = Some(vec!["1:1:4:x\\72 \"%d\" # é\n".to_owned()]);
        let (llvm, header) = match object.dialect() {
            Dialect::V2 => (15, ".hsa_code_object_version 2,1\n.hsa_code_object_isa"),
            Dialect::V3 => (22, ""),
        };
        workshop.write("m.s", format!("{header}\n{}", metadata.to_assembly(object.dialect())));
        let target =
            format!("-target amdgcn-amd-amdhsa -mcpu={} -mcode-object-version={}", sample.target, sample.version);
        workshop.run(&format!("clang-{llvm} {target} -c m.s -o m.o"));
        assert_eq!(CodeObject::parse(&workshop.read("m.o")).unwrap().metadata().unwrap(), metadata);
    }
}

#[test]
fn objects_linked_together_list_all_their_kernels() {
    let workshop = Workshop::new();
    for name in ["one", "two"] {
        workshop.write("k.cl", format!("kernel void {name}(void) {{}}"));
        workshop.run(&format!("clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -c k.cl -o {name}.o"));
    }
    workshop.run("ld.lld-22 -shared one.o two.o -o both.co");
    let metadata = CodeObject::parse(&workshop.read("both.co")).unwrap().metadata().unwrap();
    assert_eq!(metadata.kernels().iter().map(|kernel| &kernel.name).collect::<Vec<_>>(), ["one", "two"]);
}

#[test]
fn unknown_keys_and_words_are_kept() {
    let text = "Future: {a: [1, -2, 0.5]}\nKernels:\n- Name: k\n  CodeProps: {NumSGPRs: 9, Novel: yes}\n  \
                Args: [{Size: 4, Align: 4, ValueKind: HiddenNovel, ValueType: F32, Colour: red}]";
    let metadata = Metadata::from_yaml(text, Dialect::V2).unwrap();
    let argument = &metadata.kernels()[0].args()[0];
    assert_eq!(argument.value_kind, ValueKind::Other("HiddenNovel".into()));
    assert_eq!(argument.value_type, Some(ValueType::F32));
    assert_eq!(argument.other, [("Colour".into(), "red".into())]);
    let printed = metadata.to_yaml(Dialect::V2);
    assert!(printed.contains("Novel: \"yes\"") && printed.contains("a: [1, -2, 0.5]"), "{printed}");
    assert_eq!(Metadata::from_yaml(&printed, Dialect::V2).unwrap(), metadata);
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let pieces =
        ["a", "n", "true", "0x1", "1", ".", "-", " ", ": ", "#", "'", "\"", "\\", "\n", "\0", "é", "~", "[", "*"];
    (0..random.usize(..4)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

fn random_value(random: &mut fastrand::Rng, depth: u32) -> Value {
    match random.u8(..if depth == 0 { 6 } else { 8 }) {
        0 => Value::Nil,
        1 => random.bool().into(),
        2 => random.u64(..).into(),
        3 => random.i64(..).into(),
        4 => random.f64().into(),
        5 => random_text(random).into(),
        6 => (0..random.u8(..3)).map(|_| random_value(random, depth - 1)).collect(),
        _ => Value::Map(
            (0..random.u8(..3)).map(|_| (random_text(random).into(), random_value(random, depth - 1))).collect(),
        ),
    }
}

#[test]
fn random_metadata_round_trips_in_every_form() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let other = vec![("extra".into(), random_value(&mut random, 3))];
        let kernel = KernelMetadata { name: random_text(&mut random), other, ..Default::default() };
        let metadata = Metadata { kernels: Some(vec![kernel]), ..Default::default() };
        assert_eq!(Metadata::from_msgpack(&metadata.to_msgpack()).unwrap(), metadata);
        for dialect in [Dialect::V2, Dialect::V3] {
            let text = metadata.to_assembly(dialect);
            assert_eq!(Metadata::from_assembly(&text).expect(&text), (metadata.clone(), dialect));
        }
    }
}

#[test]
fn nesting_is_refused_just_past_the_limit() {
    for (depth, accepted) in [(MAX_DEPTH, true), (MAX_DEPTH + 1, false), (1_000_000, false)] {
        let lists = depth - 1;
        let msgpack = [b"\x81\xa1k", &vec![0x91; lists][..], b"\xa1x"].concat();
        let yaml = format!("k:\n{}x", "- ".repeat(lists));
        for result in [Metadata::from_msgpack(&msgpack), Metadata::from_yaml(&yaml, Dialect::V3)] {
            match result {
                Ok(_) => assert!(accepted, "{depth}"),
                Err(error) => assert!(!accepted && matches!(error.kind, ErrorKind::Limit { .. }), "{depth}: {error}"),
            }
        }
    }
}

#[test]
fn errors_name_the_key_or_the_place() {
    let error = |text| Metadata::from_yaml(text, Dialect::V2).unwrap_err().to_string();
    assert!(error("Kernels: [{Name: k, Args: [{Size: big}]}]").contains("Args item 0 Size is not a 32-bit count"));
    assert_eq!(error("a: &x [1]\nb: *x"), "at offset 0xd: an alias in the metadata is not supported");
    // A list that claims four billion items.
    assert_eq!(Metadata::from_msgpack(b"\x81\xa1k\xdd\xff\xff\xff\xff").unwrap_err().offset, 8);
}
