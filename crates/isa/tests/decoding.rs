//! What printing cannot show: the fields that the decoder makes the same in every generation, and bad input.

use std::io::Write;
use std::process::{Command, Stdio};

use wavelift_isa::{
    Condition, Constant, DecodeError, Detail, Instruction, Operand, Operation, Part, Rest, Target, Type, decode,
    opcode_samples,
};

/// Assembles one line with LLVM, and decodes it.
fn instruction(target: Target, line: &str) -> Instruction {
    let mut llvm = Command::new("llvm-mc-22")
        .args(["-triple=amdgcn-amd-amdhsa", "-show-encoding", &format!("-mcpu={target}")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("llvm-mc-22 runs");
    writeln!(llvm.stdin.take().unwrap(), "{line}").unwrap();
    let output = String::from_utf8(llvm.wait_with_output().unwrap().stdout).unwrap();
    let bytes = output.split_once("encoding: [").expect(line).1.trim_end().trim_end_matches(']').split(',');
    let bytes = Vec::from_iter(bytes.map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap()));
    decode(target, target.default_wave_size(), &bytes).unwrap()
}

#[test]
fn forms_become_the_general_operation() {
    for (target, line, expected) in [
        (Target::GFX90A, "v_fmac_f32 v1, v2, v3", "v_fma_f32 v2 v3 v1"),
        (Target::GFX1030, "v_fmamk_f32 v1, v2, 0x1234, v3", "v_fma_f32 v2 0x1234 v3"),
        (Target::GFX900, "v_madak_f32 v1, v2, v3, 0x1234", "v_mad_f32 v2 v3 0x1234"),
        (Target::GFX900, "v_addc_co_u32 v1, vcc, v2, v3, vcc", "v_add_co_ci_u32 v2 v3 vcc"),
        (Target::GFX1100, "v_add_nc_u32 v1, v2, v3", "v_add_u32 v2 v3"),
        (Target::GFX1100, "v_div_fmas_f32 v0, v1, v2, v3", "v_div_fmas_f32 v1 v2 v3 vcc_lo"),
        (Target::GFX1100, "v_dual_cndmask_b32 v0, v1, v2 :: v_dual_mov_b32 v3, v4", "v_cndmask_b32 v1 v2 vcc_lo"),
        (Target::GFX908, "v_accvgpr_read_b32 v0, a1", "v_mov_b32 a1"),
        (Target::GFX900, "s_andn2_b32 s0, s1, s2", "s_and_not1_b32 s1 s2"),
        (Target::GFX1200, "s_addk_co_i32 s3, 0xfffe", "s_add_i32 s3 0xfffffffe"),
        (Target::GFX900, "s_cmpk_lt_u32 s3, 0xfffe", "s_cmp_lt_u32 s3 0xfffe"),
        (Target::GFX1200, "s_add_nc_u64 s[0:1], s[2:3], 1", "s_add_nc_u64 s[2:3] 1"),
        (
            Target::GFX942,
            "v_smfmac_f32_16x16x32_f16 a[0:3], v[0:1], v[2:5], v6",
            "v_smfmac_f32_16x16x32_f16 v[0:1] v[2:5] a[0:3] v6",
        ),
    ] {
        let inst = instruction(target, line);
        assert_eq!(
            inst.src.iter().fold(inst.op.to_string(), |text, source| format!("{text} {}", source.operand)),
            expected
        );
    }
}

#[test]
fn names_split_into_stem_types_and_condition() {
    let find = |name| Operation::all().find(|op| op.name() == name).unwrap();
    let (compare, convert) = (find("v_cmpx_nle_f64"), find("v_cvt_pk_rtz_f16_f32"));
    assert_eq!(
        (compare.stem(), compare.types(), compare.condition()),
        ("v_cmpx", &[Type::F64][..], Some(Condition::Nle))
    );
    assert_eq!(
        (convert.stem(), convert.types(), convert.condition()),
        ("v_cvt_pk_rtz", &[Type::F16, Type::F32][..], None)
    );
}

#[test]
fn compare_and_swap_always_has_the_new_value_first() {
    for (target, line) in [
        (Target::GFX900, "ds_cmpst_rtn_b32 v0, v1, v5, v4"),
        (Target::GFX1100, "ds_cmpstore_rtn_b32 v0, v1, v4, v5"),
        (Target::GFX900, "flat_atomic_cmpswap v0, v[2:3], v[4:5] glc"),
    ] {
        let inst = instruction(target, line);
        let memory = inst.memory().unwrap();
        assert_eq!(inst.op.name(), "atomic_cmpswap_b32");
        assert_eq!(
            [inst.dst.unwrap().register, memory.data.unwrap(), memory.data2.unwrap()].map(|r| r.index),
            [0, 4, 5]
        );
    }
}

#[test]
fn offsets_are_in_bytes() {
    let inst = instruction(Target::GFX906, "ds_read2st64_b64 v[0:3], v4 offset0:1 offset1:3");
    assert_eq!(inst.memory().map(|memory| (memory.offset, memory.offset2)), Some((512, 1536)));
    assert_eq!(instruction(Target::GFX906, "s_branch -3").branch_target(100), Some(92));
}

#[test]
fn waits() {
    for (target, line) in [(Target::GFX900, "s_waitcnt vmcnt(33)"), (Target::GFX1200, "s_wait_loadcnt 33")] {
        let Detail::Wait(counts) = instruction(target, line).detail else { panic!("{line}") };
        assert_eq!((counts.load, counts.lds), (Some(33), None));
    }
}

#[test]
fn narrow_results_follow_each_generation() {
    for (target, line, part, rest) in [
        (Target::GFX900, "v_add_f16 v0, v1, v2", Part::Whole, Rest::Zero),
        (Target::GFX900, "v_fma_legacy_f16 v0, v1, v2, v3", Part::Whole, Rest::Zero),
        (Target::GFX900, "v_fma_f16 v0, v1, v2, v3", Part::Low16, Rest::Preserve),
        (Target::GFX1030, "v_add_f16 v0, v1, v2", Part::Low16, Rest::Preserve),
        (Target::GFX1030, "v_cvt_f32_f16 v0, v1", Part::Whole, Rest::Zero),
        (Target::GFX1100, "v_add_f16 v0.h, v1.l, v2.l", Part::High16, Rest::Preserve),
    ] {
        let dst = instruction(target, line).dst.unwrap();
        assert_eq!((dst.register.index, dst.part, dst.rest), (0, part, rest), "{line} on {target}");
    }
}

#[test]
fn constants_take_the_type_that_reads_them() {
    let Operand::Constant(one) = instruction(Target::GFX900, "v_mov_b32 v0, 1.0").src[0].operand else { panic!() };
    let bits = [Type::F16, Type::BF16, Type::U32, Type::F64].map(|ty| one.bits(ty));
    assert_eq!(bits, [0x3c00, 0x3f80, 0x3f80_0000, 1f64.to_bits()]);
    let bits = [Type::F64, Type::I64, Type::B64].map(|ty| Constant::Literal(0x8000_0000).bits(ty));
    assert_eq!(bits, [1 << 63, 0xffff_ffff_8000_0000, 0x8000_0000]);
    assert_eq!([Type::U32, Type::U64].map(|ty| Constant::Integer(-1).bits(ty)), [0xffff_ffff, u64::MAX]);
}

#[test]
fn random_bytes_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for target in Target::PRINCIPAL {
        let (samples, mut decoded) = (opcode_samples(target), 0);
        for round in 0..60_000 {
            let mut bytes: [u8; 20] = std::array::from_fn(|_| random.u8(..));
            if round % 2 == 0 {
                bytes[2..4].copy_from_slice(&random.choice(&samples).unwrap()[2..4]);
            }
            let wave_size = *random.choice(target.wave_sizes()).unwrap();
            let Ok(inst) = decode(target, wave_size, &bytes) else { continue };
            let size = usize::from(inst.size);
            assert!(inst.to_string().starts_with(inst.mnemonic()));
            assert_eq!(
                decode(target, wave_size, &bytes[..size]).as_ref(),
                Ok(&inst),
                "{bytes:x?} is read past its end"
            );
            // Half of a scaled MFMA is an instruction of its own.
            if !inst.mnemonic().contains("mfma_scale") {
                let cut = decode(target, wave_size, &bytes[..random.usize(..size)]);
                assert_eq!(cut, Err(DecodeError::Truncated), "{bytes:x?}");
            }
            decoded += 1;
        }
        assert!(decoded > 10_000);
    }
}
