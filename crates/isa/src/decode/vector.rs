//! VOP1, VOP2, VOPC, VOP3, VOP3P and VOPD, with their SDWA and DPP words.

use super::reader::{FIRST_VGPR, Reader};
use crate::table::{Encoding, Flag, Role, Row, Shape, Slot};
use crate::{
    Destination, Detail, Dpp, DppControl, Generation, Instruction, Matrix, OutputScale, Part, Rest, Source, WaveSize,
};

// Codes in the first source field that announce another word.
const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;
const SDWA: u32 = 249;
const DPP16: u32 = 250;

const OUTPUT_SCALES: [OutputScale; 4] = [OutputScale::None, OutputScale::Mul2, OutputScale::Mul4, OutputScale::Div2];

/// The parts in the order of SDWA's selects.
pub const PARTS: [Part; 7] =
    [Part::Byte0, Part::Byte1, Part::Byte2, Part::Byte3, Part::Low16, Part::High16, Part::Whole];

/// The operand codes, wherever the encoding keeps them.
struct Codes {
    dst: u32,
    /// `None` is VCC.
    mask_dst: Option<u32>,
    src: [u32; 2],
    /// `None` is VCC.
    src2: Option<u32>,
    /// Whether bit 7 of a 16-bit operand's VGPR number picks the half.
    halves_in_numbers: bool,
}

impl Codes {
    fn long(r: &Reader) -> Self {
        let src = [r.field(32, 9), r.field(41, 9)];
        Self { dst: r.field(0, 8), mask_dst: None, src, src2: Some(r.field(50, 9)), halves_in_numbers: false }
    }
}

fn half(high: bool) -> Part {
    if high { Part::High16 } else { Part::Low16 }
}

/// Fills in the operands. A 16-bit one takes its half from `op_sel`, unless its number says.
fn operands(r: &mut Reader, shape: &Shape, inst: &mut Instruction, codes: &Codes, op_sel: u32) {
    let split = |slot: &Slot, code: u32, op_sel_bit: u32| match slot.half && codes.halves_in_numbers {
        true if code >= FIRST_VGPR => (code & !128, code & 128 != 0),
        _ => (code, op_sel >> op_sel_bit & 1 != 0),
    };
    for slot in shape.slots() {
        let count = r.count(slot);
        match (slot.role, codes.src2) {
            (Role::Dst, _) => {
                let (code, high) = split(slot, FIRST_VGPR + codes.dst, 3);
                let register = r.vector_register(code - FIRST_VGPR, count, slot.agpr);
                let narrow = shape.has(Flag::NarrowResult) || (slot.half && !shape.has(Flag::RawOpSel));
                let part = half(high || shape.has(Flag::WritesHigh));
                inst.dst =
                    Some(if narrow { Destination { register, part, rest: Rest::Preserve } } else { register.into() });
            }
            (Role::ScalarDst, _) => inst.dst = Some(r.scalar_register(codes.dst, count).into()),
            (Role::MaskDst, _) => {
                inst.mask_dst = Some(codes.mask_dst.map_or(r.vcc(), |code| r.scalar_register(code, count)));
            }
            (Role::Literal, _) => inst.src.push(r.literal().into()),
            (Role::Src2, None) => inst.src.push(r.vcc().into()),
            (role, src2) => {
                let number = role as usize - Role::Src0 as usize;
                let (code, high) = split(slot, [codes.src[0], codes.src[1], src2.unwrap_or(0)][number], number as u32);
                let mut source = Source::from(r.operand(code, count, slot.agpr));
                if high && (slot.half || r.generation < Generation::Gfx11) {
                    source.part = Part::High16;
                }
                inst.src.push(source);
            }
        }
    }
}

/// Adds the sources that are not encoded.
pub fn implicit_sources(r: &Reader, shape: &Shape, inst: &mut Instruction) {
    if let Some(dst) = inst.dst.filter(|_| shape.has(Flag::Accumulates)) {
        inst.src.insert(2, Source { part: dst.part, ..dst.register.into() });
    }
    if shape.has(Flag::ReadsVcc) {
        inst.src.push(r.vcc().into());
    }
    if shape.has(Flag::ImplicitlyPacked) {
        inst.modifiers.op_sel_hi = 7;
        inst.src.iter_mut().for_each(|source| source.neg_hi = source.neg);
    }
}

fn dpp_control(r: &mut Reader, control: u32) -> DppControl {
    let (amount, gfx9) = (control as u8 & 15, r.generation == Generation::Gfx9);
    match control {
        0x000..=0x0ff => DppControl::QuadPermute([0, 2, 4, 6].map(|shift| control as u8 >> shift & 3)),
        0x101..=0x10f => DppControl::RowShiftLeft(amount),
        0x111..=0x11f => DppControl::RowShiftRight(amount),
        0x121..=0x12f => DppControl::RowRotateRight(amount),
        0x130 if gfx9 => DppControl::WaveShiftLeft,
        0x134 if gfx9 => DppControl::WaveRotateLeft,
        0x138 if gfx9 => DppControl::WaveShiftRight,
        0x13c if gfx9 => DppControl::WaveRotateRight,
        0x140 => DppControl::RowMirror,
        0x141 => DppControl::RowHalfMirror,
        0x142 if gfx9 => DppControl::RowBroadcast15,
        0x143 if gfx9 => DppControl::RowBroadcast31,
        0x150..=0x15f if !gfx9 || r.target.has_unified_vector_registers() => DppControl::RowShare(amount),
        0x160..=0x16f if !gfx9 => DppControl::RowXor(amount),
        _ => {
            r.reject("a reserved DPP pattern");
            DppControl::RowMirror
        }
    }
}

/// If the first source announces a DPP word, reads it and puts the real source in `codes`. Returns a DPP16 word.
fn dpp(r: &mut Reader, inst: &mut Instruction, codes: &mut Codes) -> Option<u32> {
    let code = codes.src[0];
    let dpp16 = code == DPP16 && r.shape.has(Flag::Dpp);
    if !(dpp16 || (matches!(code, DPP8 | DPP8_FETCH_INACTIVE) && r.shape.has(Flag::Dpp8))) {
        return None;
    }
    let word = r.extension();
    codes.src[0] = FIRST_VGPR + (word & 255);
    inst.modifiers.dpp = Some(if dpp16 {
        Dpp {
            control: dpp_control(r, word >> 8 & 0x1ff),
            row_mask: (word >> 28) as u8,
            bank_mask: (word >> 24) as u8 & 15,
            bound_ctrl: word >> 19 & 1 != 0,
            fetch_inactive: word >> 18 & 1 != 0 && r.generation != Generation::Gfx9,
        }
    } else {
        let control = DppControl::OctetPermute(std::array::from_fn(|lane| (word >> (8 + 3 * lane)) as u8 & 7));
        Dpp { control, row_mask: 15, bank_mask: 15, bound_ctrl: true, fetch_inactive: code == DPP8_FETCH_INACTIVE }
    });
    dpp16.then_some(word)
}

/// How many of the first two sources are encoded.
fn modifiable_sources(shape: &Shape) -> usize {
    shape.slots().iter().filter(|slot| matches!(slot.role, Role::Src0 | Role::Src1)).count()
}

fn sdwa_part(r: &mut Reader, shift: u32) -> Part {
    PARTS.get(r.field(shift, 3) as usize).copied().unwrap_or_else(|| {
        r.reject("a reserved SDWA select");
        Part::Whole
    })
}

fn decode_sdwa(r: &mut Reader, inst: &mut Instruction, mut codes: Codes) {
    let shape = r.shape;
    r.extension();
    inst.spelling.sdwa = true;
    let vector_unless = |scalar_bit| if r.bit(scalar_bit) { 0 } else { FIRST_VGPR };
    codes.src = [r.field(32, 8) + vector_unless(55), r.field(9, 8) + vector_unless(63)];
    if shape.encoding == Encoding::Vopc && r.bit(47) {
        codes.mask_dst = Some(r.field(40, 7));
    }
    operands(r, shape, inst, &codes, 0);
    r.forbid_literal();
    for (source, at) in inst.src.iter_mut().zip([48, 56]).take(modifiable_sources(shape)) {
        source.part = sdwa_part(r, at);
        (source.sext, source.neg, source.abs) = (r.bit(at + 3), r.bit(at + 4), r.bit(at + 5));
    }
    if let Some(dst) = inst.dst.as_mut().filter(|_| shape.has(Flag::DstSel)) {
        dst.part = sdwa_part(r, 40);
        dst.rest = [Rest::Zero, Rest::SignExtend, Rest::Preserve, Rest::Zero][r.field(43, 2) as usize];
        if r.field(43, 2) == 3 {
            r.reject("a reserved SDWA select");
        }
    }
    if shape.encoding != Encoding::Vopc {
        (inst.modifiers.clamp, inst.modifiers.omod) = (r.bit(45), OUTPUT_SCALES[r.field(46, 2) as usize]);
    }
}

/// VOP1, VOP2 and VOPC.
pub fn decode_short(r: &mut Reader, inst: &mut Instruction) {
    let shape = r.shape;
    let src = [r.field(0, 9), FIRST_VGPR + r.field(9, 8)];
    let mut codes = Codes { dst: r.field(17, 8), mask_dst: None, src, src2: None, halves_in_numbers: true };
    if src[0] == SDWA && shape.has(Flag::Sdwa) {
        decode_sdwa(r, inst, codes);
    } else {
        let dpp_word = dpp(r, inst, &mut codes);
        operands(r, shape, inst, &codes, 0);
        if let Some(word) = dpp_word {
            for (source, at) in inst.src.iter_mut().zip([20, 22]).take(modifiable_sources(shape)) {
                (source.neg, source.abs) = (word >> at & 1 != 0, word >> at & 2 != 0);
            }
        }
    }
    implicit_sources(r, shape, inst);
}

/// The operands of VOP3 and VOP3P.
fn long_operands(r: &mut Reader, inst: &mut Instruction, mut codes: Codes, op_sel: u32) {
    dpp(r, inst, &mut codes);
    operands(r, r.shape, inst, &codes, op_sel);
    if r.generation == Generation::Gfx9 || inst.modifiers.dpp.is_some() {
        r.forbid_literal();
    }
    inst.modifiers.clamp = r.bit(15);
}

/// VOP3.
pub fn decode_long(r: &mut Reader, inst: &mut Instruction) {
    let shape = r.shape;
    // A carry's SGPR takes the place of `abs` and `op_sel`, and a truth table that of `neg`, `abs` and `omod`.
    let has_carry = matches!(shape.slots(), [_, Slot { role: Role::MaskDst, .. }, ..]);
    let (mut abs, op_sel) = if has_carry { (0, 0) } else { (r.field(8, 3), r.field(11, 4)) };
    let (mut neg, mut omod) = (r.field(61, 3), r.field(59, 2));
    if shape.has(Flag::TruthTable) {
        inst.modifiers.truth_table = (neg | abs << 3 | omod << 6) as u8;
        (neg, abs, omod) = (0, 0, 0);
    }
    let mask_dst = Some(if has_carry { r.field(8, 7) } else { r.field(0, 8) });
    let halves = if shape.has(Flag::RawOpSel) { 0 } else { op_sel };
    long_operands(r, inst, Codes { mask_dst, ..Codes::long(r) }, halves);
    for (i, source) in inst.src.iter_mut().enumerate() {
        (source.neg, source.abs) = (neg >> i & 1 != 0, abs >> i & 1 != 0);
    }
    (inst.modifiers.op_sel, inst.modifiers.omod) = (op_sel as u8, OUTPUT_SCALES[omod as usize]);
    if shape.has(Flag::ByteSel) && shape.has(Flag::ByteSource) {
        inst.src[0].part = PARTS[((op_sel & 1) << 1 | op_sel >> 1 & 1) as usize];
        inst.modifiers.op_sel = 0;
    }
    implicit_sources(r, shape, inst);
}

/// VOP3P, WMMA included.
pub fn decode_packed(r: &mut Reader, inst: &mut Instruction) {
    let shape = r.shape;
    long_operands(r, inst, Codes::long(r), 0);
    for (source, i) in inst.src.iter_mut().zip(0..) {
        source.neg = r.bit(61 + i);
        *(if shape.has(Flag::Mix) { &mut source.abs } else { &mut source.neg_hi }) = r.bit(8 + i);
    }
    inst.modifiers.op_sel = r.field(11, 3) as u8 & shape.op_sel_mask();
    inst.modifiers.op_sel_hi = if shape.has(Flag::OpSelHi) { (r.field(59, 2) | r.field(14, 1) << 2) as u8 } else { 7 };
    if shape.has(Flag::Wmma) {
        let abid = if shape.has(Flag::IndexKey) { r.field(11, 2) as u8 } else { 0 };
        inst.detail = Detail::Matrix(Matrix { abid, ..Matrix::default() });
    }
    implicit_sources(r, shape, inst);
}

/// VOPD. `second` has only its operation so far.
pub fn decode_dual(r: &mut Reader, first: &mut Instruction, mut second: Instruction) {
    if r.wave_size != WaveSize::Wave32 {
        r.reject("no meaning in wave64");
    }
    // The two destinations differ in their lowest bit, which the second leaves out.
    let dst = r.field(56, 8);
    for (inst, at, dst) in [(&mut *first, 0, dst), (&mut second, 32, r.field(49, 7) << 1 | !dst & 1)] {
        let shape = Row::get(inst.spelling.row).shape();
        let src = [r.field(at, 9), FIRST_VGPR + r.field(at + 9, 8)];
        operands(r, shape, inst, &Codes { dst, mask_dst: None, src, src2: None, halves_in_numbers: false }, 0);
        implicit_sources(r, shape, inst);
    }
    first.dual = Some(Box::new(second));
}
