//! Bytes to instructions.

mod image;
mod matrix;
mod memory;
mod reader;
mod scalar;
mod vector;

use std::collections::BTreeMap;

use arrayvec::ArrayVec;

use crate::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::instruction::Spelling;
use crate::table::{Encoding, Flag, Row};
use crate::{Detail, Generation, Instruction, Modifiers, Operation, Target, WaveSize};
use reader::Reader;

/// Why bytes are not an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes end before the instruction does.
    #[error("the code ends in the middle of an instruction")]
    Truncated,
    /// No instruction of the target starts with this word.
    #[error("{word:#010x} is not a {target} instruction")]
    UnknownOpcode {
        /// The target.
        target: Target,
        /// The first four bytes.
        word: u32,
    },
    /// The opcode exists, but a field has a value that it cannot take.
    #[error("{mnemonic} has {problem}")]
    BadField {
        /// LLVM's name for the opcode.
        mnemonic: &'static str,
        /// What is wrong, such as "a reserved operand".
        problem: &'static str,
    },
}

/// The high half of the first word of the prefix that gives an MFMA its scales.
const SCALE_PREFIX: u64 = 0xd3ac;

/// Finds the encoding, the opcode, and the length in bytes without a literal or any other extension.
fn classify(generation: Generation, bits: u64) -> Option<(Encoding, u32, u8)> {
    let field = |shift: u32, width: u32| (bits >> shift) as u32 & ((1 << width) - 1);
    let segment = |shift| [Encoding::Flat, Encoding::Scratch, Encoding::Global].get(field(shift, 2) as usize).copied();
    Some(match (field(24, 8), generation) {
        (0x00..=0x7b, _) => (Encoding::Vop2, field(25, 6), 4),
        (0x7c..=0x7d, _) => (Encoding::Vopc, field(17, 8), 4),
        (0x7e..=0x7f, _) => (Encoding::Vop1, field(9, 8), 4),
        (0x80..=0xaf, _) => (Encoding::Sop2, field(23, 7), 4),
        (0xb0..=0xbf, _) => match field(23, 5) {
            29 => (Encoding::Sop1, field(8, 8), 4),
            30 => (Encoding::Sopc, field(16, 7), 4),
            31 => (Encoding::Sopp, field(16, 7), 4),
            opcode => (Encoding::Sopk, opcode, 4),
        },
        (0xc0..=0xc3, Gfx9) | (0xf4..=0xf7, Gfx10 | Gfx11) => (Encoding::Smem, field(18, 8), 8),
        (0xf4..=0xf7, Gfx12) => (Encoding::Smem, field(13, 6), 8),
        (0xd3, Gfx9) if field(23, 1) == 1 => (Encoding::Vop3p, field(16, 7), 8),
        (0xcc, Gfx10 | Gfx11 | Gfx12) => (Encoding::Vop3p, field(16, 8), 8),
        (0xd0..=0xd3, Gfx9) | (0xd4..=0xd7, Gfx10 | Gfx11 | Gfx12) => (Encoding::Vop3, field(16, 10), 8),
        (0xc8..=0xcb, Gfx11 | Gfx12) => (Encoding::Vopd, field(22, 4), 8),
        (0xd8..=0xdb, Gfx9) => (Encoding::Ds, field(17, 8), 8),
        (0xd8..=0xdb, _) => (Encoding::Ds, field(18, 8), 8),
        (0xdc..=0xdf, Gfx9 | Gfx10) => (segment(14)?, field(18, 7), 8),
        (0xdc..=0xdf, Gfx11) => (segment(16)?, field(18, 7), 8),
        (0xec..=0xef, Gfx12) => (segment(24)?, field(14, 8), 12),
        (0xe0..=0xe3, Gfx9) => (Encoding::Buffer, field(18, 7), 8),
        (0xe0..=0xe3, Gfx10 | Gfx11) => (Encoding::Buffer, field(18, 8), 8),
        (0xc4..=0xc7, Gfx12) => (Encoding::Buffer, field(14, 8), 12),
        (0xe8..=0xeb, Gfx9 | Gfx11) => (Encoding::TypedBuffer, field(15, 4), 8),
        (0xe8..=0xeb, Gfx10) => (Encoding::TypedBuffer, field(16, 3) | field(53, 1) << 3, 8),
        (0xf0..=0xf3, Gfx9 | Gfx10) => (Encoding::Image, field(18, 7) | field(0, 1) << 7, 8),
        (0xf0..=0xf3, Gfx11) => (Encoding::Image, field(18, 8), 8),
        (0xd0..=0xd3, Gfx12) => (Encoding::Image, field(14, 8), 12),
        (0xe4..=0xe7, Gfx12) => (Encoding::Sample, field(14, 8), 12),
        (0xc4..=0xc7, Gfx9) | (0xf8..=0xfb, Gfx10 | Gfx11 | Gfx12) => (Encoding::Export, 0, 8),
        (0xd4..=0xd7, Gfx9) | (0xc8..=0xcb, Gfx10) => (Encoding::Interpolate, field(16, 2), 4),
        (0xcd, Gfx11 | Gfx12) => (Encoding::Interpolate, field(16, 7), 8),
        (0xce, Gfx11 | Gfx12) => (Encoding::Parameter, field(20, 2), 4),
        _ => return None,
    })
}

/// An instruction with this row's operation and nothing else.
fn blank(target: Target, row: u16) -> Instruction {
    Instruction {
        op: Operation(Row::get(row).operation),
        target,
        size: 0,
        dst: None,
        mask_dst: None,
        src: ArrayVec::new(),
        modifiers: Modifiers::default(),
        immediate: 0,
        detail: Detail::None,
        dual: None,
        spelling: Spelling { row, sdwa: false, has_offset: false },
    }
}

/// Decodes the instruction at the start of `bytes`.
///
/// Like the hardware, and unlike LLVM, it ignores the fields that an opcode does not use.
pub fn decode(target: Target, wave_size: WaveSize, bytes: &[u8]) -> Result<Instruction, DecodeError> {
    let word = u32::from_le_bytes(*bytes.first_chunk().ok_or(DecodeError::Truncated)?);
    let bits = bytes.first_chunk().copied().map_or_else(|| zero_padded(bytes), u128::from_le_bytes);
    let unknown = DecodeError::UnknownOpcode { target, word };

    let (encoding, opcode, mut size) = classify(target.generation(), bits as u64).ok_or(unknown)?;
    let mut row = Row::find(target, encoding, opcode).ok_or(unknown)?;
    if u64::from(word >> 16) == SCALE_PREFIX
        && let Some((Encoding::Vop3p, opcode, _)) = classify(target.generation(), (bits >> 64) as u64)
        && let Some(scaled) = Row::find(target, Encoding::Scaled, opcode)
    {
        (row, size) = (scaled, 16);
    }
    if bytes.len() < size.into() {
        return Err(DecodeError::Truncated);
    }

    let mut instruction = blank(target, row);
    let mut reader = Reader::new(target, wave_size, Row::get(row), bytes, bits, size);
    let (r, inst) = (&mut reader, &mut instruction);
    match r.shape.encoding {
        _ if r.shape.has(Flag::Graphics) => {}
        Encoding::Export | Encoding::Interpolate | Encoding::Parameter => {}
        Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopc | Encoding::Sopk | Encoding::Sopp => scalar::decode(r, inst),
        Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => vector::decode_short(r, inst),
        Encoding::Vop3p if !r.shape.has(Flag::Mfma) => vector::decode_packed(r, inst),
        Encoding::Vop3p | Encoding::Scaled => matrix::decode_mfma(r, inst),
        Encoding::Vop3 => vector::decode_long(r, inst),
        Encoding::Vopd => {
            let second = Row::find(target, Encoding::Vopd, r.field(17, 5)).ok_or(unknown)?;
            vector::decode_dual(r, inst, blank(target, second));
        }
        Encoding::Smem => memory::decode_scalar(r, inst),
        Encoding::Ds => memory::decode_ds(r, inst),
        Encoding::Flat | Encoding::Global | Encoding::Scratch => memory::decode_flat(r, inst),
        Encoding::Buffer | Encoding::TypedBuffer => memory::decode_buffer(r, inst),
        Encoding::Image | Encoding::Sample => image::decode(r, inst),
    }
    instruction.size = reader.finish()?;
    if let Some(second) = &mut instruction.dual {
        second.size = instruction.size;
    }
    Ok(instruction)
}

#[cold]
fn zero_padded(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

/// One encoding of each opcode of a target, in each of its encodings, with every other field zero.
///
/// Tests and coverage reports start from these. The bytes are long enough for any instruction.
pub fn opcode_samples(target: Target) -> Vec<[u8; 20]> {
    // Most opcodes lie in the high half of the first word. Those of long encodings reach down to bit 13, those of
    // VOP1 and SOP1 to bit 8, and two have their top bit elsewhere.
    let words = |range: std::ops::Range<u64>, shift: u32| range.step_by(1 << shift);
    let stray = words(0xe800_0000..0xf400_0000, 16).flat_map(|bits| [bits | 1, bits | 1 << 53]);
    let high = words(0..0xc000_0000, 16).chain(words(0xc000_0000..1 << 32, 13)).chain(stray);
    let low = (0..512).flat_map(|low| [0x7e00_0000, 0xbe80_0000].map(|prefix| prefix | low << 8));
    let mut samples = BTreeMap::new();
    for bits in low.chain(high) {
        let Some((encoding, opcode, _)) = classify(target.generation(), bits) else { continue };
        let mut add = |encoding, opcode, bits: u128| {
            if let Some(row) = Row::find(target, encoding, opcode) {
                samples.entry(row).or_insert(bits);
            }
        };
        match encoding {
            Encoding::Vopd => add(encoding, (bits >> 17 & 31) as u32, bits.into()),
            Encoding::Vop3p => {
                add(encoding, opcode, bits.into());
                add(Encoding::Scaled, opcode, u128::from(bits | 1 << 11) << 64 | u128::from(SCALE_PREFIX << 16));
            }
            _ => add(encoding, opcode, bits.into()),
        }
    }
    samples.into_values().map(|bits| std::array::from_fn(|i| bits.unbounded_shr(8 * i as u32) as u8)).collect()
}
