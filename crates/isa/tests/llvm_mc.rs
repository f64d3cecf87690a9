//! The decoder and printer agree with llvm-mc on random variations of every opcode.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use wavelift_isa::{DecodeError, Generation, Target, Unit, WaveSize, decode, opcode_samples};

/// Variations of each opcode. `make decoder-check` sets `VARIATIONS` higher.
const DEFAULT_VARIATIONS: usize = 6;

/// What llvm-mc makes of some lines: its text for each that it accepts, under the bytes that it would encode.
fn llvm_mc(mode: &str, target: Target, wave_size: WaveSize, lines: &[String]) -> BTreeMap<Vec<u8>, String> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(lines.join("\n").as_bytes()).unwrap();
    input.rewind().unwrap();
    let true16 = if target.generation() >= Generation::Gfx11 { ",+real-true16" } else { "" };
    let output = Command::new("llvm-mc-22")
        .args(["-triple=amdgcn-amd-amdhsa", mode, "-show-encoding", &format!("-mcpu={target}")])
        .arg(format!("-mattr=+wavefrontsize{}{true16}", wave_size.lanes()))
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin(input)
        .stderr(Stdio::null())
        .output()
        .expect("llvm-mc-22 runs");
    if output.status.code().is_none() {
        // Some invalid operands crash it. Keep what it says of the others.
        let halves = lines.chunks(lines.len().div_ceil(2)).filter(|_| lines.len() > 1);
        return halves.flat_map(|half| llvm_mc(mode, target, wave_size, half)).collect();
    }
    let parse = |line: &str| {
        let (text, bytes) = line.split_once("; encoding: [")?;
        let bytes = bytes.split(']').next()?.split(',').map(|byte| u8::from_str_radix(byte.get(2..)?, 16).ok());
        Some((bytes.collect::<Option<_>>()?, Vec::from_iter(text.split_whitespace()).join(" ")))
    };
    String::from_utf8(output.stdout).unwrap().lines().filter_map(parse).collect()
}

/// Flips bits below the encoding's prefix, few or many, and often asks for an SDWA, DPP or literal word.
fn vary(sample: &[u8; 20], random: &mut fastrand::Rng) -> [u8; 20] {
    let mut bytes = *sample;
    let sparseness = random.usize(1..=4);
    for (at, byte) in bytes.iter_mut().enumerate() {
        // The opcode, which is mostly in byte 2, should mostly survive.
        if at != 3 && (at != 2 || random.u8(..4) == 0) {
            *byte ^= (0..sparseness).fold(255, |mask, _| mask & random.u8(..));
        }
    }
    let first_source = if bytes[3] < 0xc0 { 0 } else { 4 };
    match random.u8(..4) {
        0 => {
            bytes[first_source] = random.choice([233, 234, 249, 249, 250, 250, 255]).unwrap();
            bytes[first_source + 1] &= !1;
        }
        1 if first_source == 4 => (bytes[5], bytes[6], bytes[7]) = (bytes[5] | 1, bytes[6] | 2, bytes[7] | 4),
        _ => {}
    }
    bytes
}

/// Whether LLVM prints what it would not assemble, or what the hardware does not have.
fn is_invalid(target: Target, text: &str) -> bool {
    ["/*", "src_flat_scratch_base", " nv", " scale_offset"].iter().any(|word| text.contains(word))
        || (text.starts_with("v_") && text.contains("_e64 src_"))
        || (target.generation() == Generation::Gfx9 && text.contains("null"))
}

fn check(target: Target, wave_size: WaveSize) {
    let variations = std::env::var("VARIATIONS").map_or(DEFAULT_VARIATIONS, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(target.elf_mach().into());
    let samples = opcode_samples(target);
    let mut encodings = BTreeSet::new();
    for sample in &samples {
        for bytes in (0..variations).map(|_| vary(sample, &mut random)).chain([*sample]) {
            match decode(target, wave_size, &bytes) {
                // A misplaced literal crashes LLVM.
                Ok(instruction)
                    if bytes.contains(&255)
                        && (instruction.op.unit() == Unit::Graphics || instruction.mnemonic().contains("barrier")) =>
                {
                    continue;
                }
                Ok(instruction) => encodings.insert(bytes[..instruction.size.into()].to_vec()),
                Err(DecodeError::BadField { problem, .. })
                    if problem.contains("literal") || problem.contains("matrix") || bytes[4] == 255 =>
                {
                    continue;
                }
                Err(_) => encodings.insert(bytes[..8].to_vec()),
            };
        }
    }
    let disassemble = |encodings: Vec<&Vec<u8>>| {
        let lines = Vec::from_iter(encodings.iter().map(|bytes| format!("{bytes:?}")));
        let mut texts = llvm_mc("-disassemble", target, wave_size, &lines);
        texts.retain(|_, text| !is_invalid(target, text));
        texts
    };
    // The disassembler is lenient, so only what the assembler can also write is compared.
    let texts = Vec::from_iter(disassemble(encodings.iter().collect()).into_values());
    let stable = disassemble(llvm_mc("-assemble", target, wave_size, &texts).keys().collect());
    assert!(stable.len() > samples.len() * variations / 8, "only {} encodings were compared", stable.len());

    let mut differences = Vec::new();
    for (bytes, expected) in &stable {
        let ours = match decode(target, wave_size, bytes) {
            Ok(instruction) if usize::from(instruction.size) != bytes.len() => format!("{} bytes", instruction.size),
            Ok(instruction)
                if instruction.op.unit() == Unit::Graphics && expected.starts_with(instruction.mnemonic()) =>
            {
                continue;
            }
            Ok(instruction) => instruction.to_string(),
            Err(error) => error.to_string(),
        };
        if ours != **expected {
            differences.push(format!("{target} {bytes:02x?}\n  LLVM {expected}\n  ours {ours}"));
        }
    }
    println!("{target} {wave_size:?}: {} encodings compared", stable.len());
    assert!(differences.is_empty(), "{} differences:\n{}", differences.len(), differences.join("\n"));
}

macro_rules! agree {
    ($($name:ident: $target:literal $wave_size:ident,)*) => {$(
        #[test]
        fn $name() {
            check($target.parse().unwrap(), WaveSize::$wave_size);
        }
    )*};
}

agree! {
    gfx900: "gfx900" Wave64,
    gfx906: "gfx906" Wave64,
    gfx908: "gfx908" Wave64,
    gfx90a: "gfx90a" Wave64,
    gfx942: "gfx942" Wave64,
    gfx950: "gfx950" Wave64,
    gfx1010: "gfx1010" Wave32,
    gfx1012_wave64: "gfx1012" Wave64,
    gfx1030: "gfx1030" Wave32,
    gfx1100: "gfx1100" Wave32,
    gfx1103_wave64: "gfx1103" Wave64,
    gfx1151: "gfx1151" Wave32,
    gfx1200: "gfx1200" Wave32,
    gfx1201_wave64: "gfx1201" Wave64,
}
