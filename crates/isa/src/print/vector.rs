//! Vector ALU and matrix instructions.

use std::fmt::{self, Formatter};

use super::{Separator, write_flags, write_joined, write_nonzero, write_operand};
use crate::table::{Encoding, Flag, Role, Slot};
use crate::{Constant, Detail, Dpp, DppControl, Instruction, Matrix, Operand, OutputScale, Part, Rest, Source, Type};

pub fn print(f: &mut Formatter<'_>, inst: &Instruction) -> fmt::Result {
    let (shape, modifiers) = (inst.shape(), inst.modifiers);
    let long = matches!(shape.encoding, Encoding::Vop3 | Encoding::Vop3p);
    f.write_str(match (inst.spelling.sdwa, modifiers.dpp) {
        _ if shape.slots().is_empty() => "",
        (true, _) => "_sdwa",
        (_, Some(_)) if long => "_e64_dpp",
        (_, Some(_)) if shape.encoding == Encoding::Vopc => "",
        (_, Some(_)) => "_dpp",
        _ if !shape.has(Flag::Suffix) => "",
        _ if long => "_e64",
        _ => "_e32",
    })?;

    let mut sources = inst.src.clone();
    if shape.has(Flag::Accumulates) {
        sources.remove(2);
    }
    write_operands(f, inst, &sources)?;
    match (&inst.detail, shape.encoding) {
        (Detail::Matrix(matrix), _) if shape.has(Flag::Mfma) => write_mfma(f, inst, matrix)?,
        (_, Encoding::Vop3p) => write_packed(f, inst, &sources)?,
        (_, Encoding::Vop3) => write_op_sel(f, inst)?,
        _ => {}
    }
    let omod = |scale| modifiers.omod == scale;
    let scales =
        [(omod(OutputScale::Mul2), "mul:2"), (omod(OutputScale::Mul4), "mul:4"), (omod(OutputScale::Div2), "div:2")];
    write_flags(f, &[(modifiers.clamp, "clamp")])?;
    write_flags(f, &scales)?;
    if inst.spelling.sdwa {
        write_sdwa(f, inst)?;
    }
    if let Some(dpp) = modifiers.dpp {
        write_dpp(f, inst, dpp)?;
    }
    inst.dual.iter().try_for_each(|second| write!(f, " :: {second}"))
}

fn write_operands(f: &mut Formatter<'_>, inst: &Instruction, sources: &[Source]) -> fmt::Result {
    let shape = inst.shape();
    // Packed and matrix instructions list their negations after the operands.
    let listed = matches!(shape.encoding, Encoding::Vop3p | Encoding::Scaled) && !shape.has(Flag::Mix);
    let (mut sources, mut separator) = (sources.iter(), Separator::new());
    for slot in shape.slots() {
        f.write_str(separator.next())?;
        match slot.role {
            Role::Dst | Role::ScalarDst => {
                let dst = inst.dst.ok_or(fmt::Error)?;
                let high = dst.part == Part::High16 || (shape.has(Flag::RawOpSel) && inst.modifiers.op_sel & 8 != 0);
                write!(f, "{}{}", dst.register, half_suffix(slot, high))
            }
            Role::MaskDst => write!(f, "{}", inst.mask_dst.ok_or(fmt::Error)?),
            Role::Literal => write!(f, "{}", sources.next().ok_or(fmt::Error)?.operand),
            _ if listed => match sources.next().ok_or(fmt::Error)?.operand {
                // A packed `f16` literal could be an inline constant if its high half is zero.
                literal @ Operand::Constant(Constant::Literal(..=0xc400)) if inst.op.types() == [Type::F16] => {
                    write_operand(f, literal, &Slot { narrow: true, ..*slot })
                }
                operand => write_operand(f, operand, slot),
            },
            _ => write_source(f, sources.next().ok_or(fmt::Error)?, slot),
        }?;
    }
    Ok(())
}

fn half_suffix(slot: &Slot, high: bool) -> &'static str {
    match (slot.half, high) {
        (false, _) => "",
        (true, false) => ".l",
        (true, true) => ".h",
    }
}

fn write_source(f: &mut Formatter<'_>, source: &Source, slot: &Slot) -> fmt::Result {
    let (open, close) = match (source.neg, source.abs) {
        _ if source.sext => ("sext(", ")"),
        (true, false) if matches!(source.operand, Operand::Constant(_)) => ("neg(", ")"),
        (true, false) => ("-", ""),
        (true, true) => ("-|", "|"),
        (false, true) => ("|", "|"),
        (false, false) => ("", ""),
    };
    f.write_str(open)?;
    write_operand(f, source.operand, slot)?;
    if source.operand.register().is_some_and(|register| register.is_vector()) {
        f.write_str(half_suffix(slot, source.part == Part::High16))?;
    }
    f.write_str(close)
}

/// Writes the bits of `value` that are in `mask` as a list, unless they equal those of `default`.
fn write_bits(f: &mut Formatter<'_>, name: &str, value: u8, mask: u8, default: u8) -> fmt::Result {
    if (value ^ default) & mask == 0 {
        return Ok(());
    }
    write!(f, " {name}:[")?;
    write_joined(f, (0..4).filter(|i| mask >> i & 1 != 0).map(|i| value >> i & 1), ",")?;
    f.write_str("]")
}

fn source_bits(sources: &[Source], bit: impl Fn(&Source) -> bool) -> u8 {
    sources.iter().rev().fold(0, |bits, source| bits << 1 | u8::from(bit(source)))
}

fn write_op_sel(f: &mut Formatter<'_>, inst: &Instruction) -> fmt::Result {
    let (shape, op_sel) = (inst.shape(), inst.modifiers.op_sel);
    if shape.has(Flag::TruthTable) {
        match inst.modifiers.truth_table {
            table @ ..=10 => write_nonzero(f, "bitop3", table)?,
            table => write!(f, " bitop3:{table:#x}")?,
        }
    }
    if shape.has(Flag::ByteSel) {
        return write_nonzero(
            f,
            "byte_sel",
            if shape.has(Flag::ByteSource) { inst.src[0].part as u8 } else { op_sel >> 2 },
        );
    }
    if inst.op.name().ends_with("_swap_b32") {
        return write_flags(f, &[(op_sel & 2 != 0, "bound_ctrl:1"), (op_sel & 1 != 0, "fi:1")]);
    }
    // A comparison's list has an unused third entry, except under DPP.
    let unused = if inst.dst.is_none() && inst.modifiers.dpp.is_some() { 4 } else { 0 };
    write_bits(f, "op_sel", op_sel, shape.op_sel_mask() & !unused, 0)
}

fn write_packed(f: &mut Formatter<'_>, inst: &Instruction, sources: &[Source]) -> fmt::Result {
    let (shape, mask) = (inst.shape(), (1 << sources.len()) - 1);
    let mix = shape.has(Flag::Mix);
    write_bits(f, "op_sel", inst.modifiers.op_sel, mask, 0)?;
    write_bits(f, "op_sel_hi", inst.modifiers.op_sel_hi, mask, if mix { 0 } else { 7 })?;
    if let Detail::Matrix(matrix) = inst.detail {
        write_nonzero(f, "index_key", matrix.abid)?;
    }
    if !mix {
        write_bits(f, "neg_lo", source_bits(sources, |source| source.neg), mask, 0)?;
        write_bits(f, "neg_hi", source_bits(sources, |source| source.neg_hi), mask, 0)?;
    }
    Ok(())
}

fn write_mfma(f: &mut Formatter<'_>, inst: &Instruction, matrix: &Matrix) -> fmt::Result {
    if let scales @ [a, b] = &inst.src[3..] {
        write!(f, ", {}, {}", a.operand, b.operand)?;
        write_bits(f, "op_sel", source_bits(scales, |scale| scale.part as u8 & 1 != 0), 7, 0)?;
        write_bits(f, "op_sel_hi", source_bits(scales, |scale| scale.part as u8 & 2 != 0), 7, 7)?;
    }
    write_nonzero(f, "cbsz", matrix.cbsz)?;
    write_nonzero(f, "abid", matrix.abid)?;
    write_nonzero(f, "blgp", matrix.blgp)?;
    write_bits(f, "neg", source_bits(&inst.src, |source| source.neg), 7, 0)
}

fn write_sdwa(f: &mut Formatter<'_>, inst: &Instruction) -> fmt::Result {
    let name = |part: Part| ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"][part as usize];
    if let Some(dst) = inst.dst.filter(|_| inst.shape().has(Flag::DstSel)) {
        let rest = match dst.rest {
            Rest::Zero => "PAD",
            Rest::SignExtend => "SEXT",
            Rest::Preserve => "PRESERVE",
        };
        write!(f, " dst_sel:{} dst_unused:UNUSED_{rest}", name(dst.part))?;
    }
    inst.src.iter().take(2).enumerate().try_for_each(|(i, source)| write!(f, " src{i}_sel:{}", name(source.part)))
}

fn write_dpp(f: &mut Formatter<'_>, inst: &Instruction, dpp: Dpp) -> fmt::Result {
    let mut write_lanes = |name, lanes: &[u8]| {
        write!(f, " {name}:[")?;
        write_joined(f, lanes, ",")?;
        f.write_str("]")
    };
    match dpp.control {
        DppControl::OctetPermute(lanes) => {
            write_lanes("dpp8", &lanes)?;
            return write_flags(f, &[(dpp.fetch_inactive, "fi:1")]);
        }
        DppControl::QuadPermute(lanes) => write_lanes("quad_perm", &lanes),
        DppControl::RowShiftLeft(amount) => write!(f, " row_shl:{amount}"),
        DppControl::RowShiftRight(amount) => write!(f, " row_shr:{amount}"),
        DppControl::RowRotateRight(amount) => write!(f, " row_ror:{amount}"),
        DppControl::WaveShiftLeft => f.write_str(" wave_shl:1"),
        DppControl::WaveRotateLeft => f.write_str(" wave_rol:1"),
        DppControl::WaveShiftRight => f.write_str(" wave_shr:1"),
        DppControl::WaveRotateRight => f.write_str(" wave_ror:1"),
        DppControl::RowMirror => f.write_str(" row_mirror"),
        DppControl::RowHalfMirror => f.write_str(" row_half_mirror"),
        DppControl::RowBroadcast15 => f.write_str(" row_bcast:15"),
        DppControl::RowBroadcast31 => f.write_str(" row_bcast:31"),
        DppControl::RowShare(lane) if inst.target.is_rdna() => write!(f, " row_share:{lane}"),
        DppControl::RowShare(lane) => write!(f, " row_newbcast:{lane}"),
        DppControl::RowXor(mask) => write!(f, " row_xmask:{mask}"),
    }?;
    write!(f, " row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask)?;
    write_flags(f, &[(dpp.bound_ctrl, "bound_ctrl:1"), (dpp.fetch_inactive, "fi:1")])
}
