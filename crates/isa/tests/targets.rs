//! The target table and target ids.

use std::process::{Command, Stdio};

use wavelift_isa::{FeatureSetting, Target, TargetId};

fn id(text: &str) -> TargetId {
    text.parse().unwrap()
}

/// The `e_flags` that LLVM gives an empty object, with both features on if the processor has them.
fn llvm_flags(target: Target) -> u32 {
    let output = Command::new("llvm-mc-22")
        .args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-mattr=+xnack,+sramecc", &format!("-mcpu={target}")])
        .stdin(Stdio::null())
        .output()
        .expect("llvm-mc-22 runs");
    u32::from_le_bytes(output.stdout[48..52].try_into().unwrap())
}

#[test]
fn numbers_and_features_agree_with_llvm() {
    for target in Target::all() {
        let flags = llvm_flags(target);
        assert_eq!(TargetId::from_elf_flags(flags, 5).unwrap().target, target);
        assert_eq!(
            (flags & 0x300 != 0, flags & 0xc00 != 0),
            (target.supports_xnack(), target.supports_sramecc()),
            "{target}"
        );
    }
}

#[test]
fn names() {
    for (text, expected) in [
        ("GFX90A", "gfx90a"),
        ("mi300x", "gfx942"),
        ("AMD Instinct MI250X", "gfx90a"),
        ("rx7900xtx", "gfx1100"),
        ("Radeon RX 9070 XT", "gfx1201"),
        ("radeon-vii", "gfx906"),
    ] {
        assert_eq!(text.parse::<Target>().unwrap().name(), expected);
    }
    for target in Target::all() {
        assert!(target.marketing_names().iter().all(|name| name.parse() == Ok(target)), "{target} shares a name");
    }
    assert!(["", "gfx803", "radeon"].iter().all(|text| text.parse::<Target>().is_err()));
    assert_eq!((Target::GFX90A.version(), Target::GFX1151.version()), ((9, 0, 10), (11, 5, 1)));
}

#[test]
fn ids_parse_and_print() {
    assert_eq!(id("gfx90a:xnack+:sramecc-").to_string(), "gfx90a:sramecc-:xnack+");
    assert_eq!(
        id("amdgcn-amd-amdhsa--gfx942").with_gpu_defaults().isa_name(),
        "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-"
    );
    for bad in ["gfx1030:xnack+", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "gfx900:sramecc+", "gfx90a:"] {
        assert!(bad.parse::<TargetId>().is_err(), "{bad}");
    }
    assert_eq!(TargetId::from_elf_flags(0xe3f, 5), Ok(id("gfx90a:sramecc+:xnack-")));
    assert_eq!(TargetId::from_elf_flags(0x12f, 3), Ok(id("gfx906:sramecc-:xnack+")));
    assert_eq!(TargetId::from_elf_flags(0x53f, 4).unwrap().xnack, FeatureSetting::Any);
}

#[test]
fn what_loads_where() {
    for (code, gpu, loads) in [
        ("gfx90a", "gfx90a:sramecc+:xnack-", true),
        ("gfx90a:xnack-", "gfx90a:sramecc+:xnack-", true),
        ("gfx90a:xnack+", "gfx90a:sramecc+:xnack-", false),
        ("gfx90a:sramecc-", "gfx90a:sramecc+:xnack-", false),
        ("gfx1031", "gfx1030", false),
        ("gfx11-generic", "gfx1151", true),
        ("gfx9-generic", "gfx906:sramecc+:xnack-", true),
        ("gfx9-generic", "gfx908", false),
        ("gfx9-4-generic:xnack+", "gfx950:xnack-", false),
    ] {
        assert_eq!(id(code).loads_on(id(gpu)), loads, "{code} on {gpu}");
    }
    let mismatch = id("gfx90a:xnack+").check_loads_on(id("gfx90a:xnack-")).unwrap_err();
    assert_eq!(mismatch.to_string(), "the code needs xnack+, and the GPU has xnack-");
}
