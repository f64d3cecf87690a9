//! Scalar ALU and control instructions, and the many spellings of their immediates.

use std::fmt::{self, Formatter};

use super::{Separator, write_joined, write_operand};
use crate::table::{Flag, Role};
use crate::{Architecture, Constant, Detail, Generation, HardwareRegister, Instruction, Operand, Target, symbols};

pub fn print(f: &mut Formatter<'_>, inst: &Instruction) -> fmt::Result {
    let (shape, immediate, generation) = (inst.shape(), inst.immediate, inst.target.generation());
    if inst.op.name() == "s_endpgm" && immediate == 0 {
        return Ok(());
    }
    let mut sources = inst.src.iter().skip(shape.has(Flag::UpdatesDst).into());
    let mut separator = Separator::new();
    for slot in shape.slots() {
        f.write_str(separator.next())?;
        match (slot.role, &inst.detail) {
            (Role::Dst, _) => write!(f, "{}", inst.dst.ok_or(fmt::Error)?.register),
            (Role::Literal, detail) => match sources.next().ok_or(fmt::Error)?.operand {
                Operand::Constant(Constant::Literal(bits))
                    if *detail != Detail::None && (-16..=64).contains(&(bits as i32)) =>
                {
                    write!(f, "{}", bits as i32)
                }
                operand => write!(f, "{operand}"),
            },
            (Role::Src0 | Role::Src1, _) => write_operand(f, sources.next().ok_or(fmt::Error)?.operand, slot),
            (Role::SignedConstant | Role::UnsignedConstant, _) => write!(f, "{immediate:#x}"),
            (_, Detail::Branch(offset)) => write!(f, "{}", (offset / 4) as u16),
            (_, Detail::HardwareRegister(register)) => write_hardware_register(f, inst.target, register),
            (_, Detail::Message(name)) => write_message(f, generation, name, immediate),
            (Role::Wait, _) => write_wait(f, generation, immediate),
            (Role::Dependencies, _) => write_dependencies(f, inst.target, immediate),
            (Role::Delay, _) => write_delay(f, immediate),
            (Role::IndexMode, _) => write_index_mode(f, immediate),
            (Role::Version, _) => write_version(f, immediate),
            _ if slot.hex || (immediate > 64 && inst.op.name() != "s_endpgm") => write!(f, "{immediate:#x}"),
            _ => write!(f, "{immediate}"),
        }?;
    }
    Ok(())
}

fn write_hardware_register(f: &mut Formatter<'_>, target: Target, register: &HardwareRegister) -> fmt::Result {
    match symbols::hardware_register_name(target, register.id) {
        "" => write!(f, "hwreg({}", register.id)?,
        name => write!(f, "hwreg(HW_REG_{name}")?,
    }
    match (register.offset, register.size) {
        (0, 32) => f.write_str(")"),
        (offset, size) => write!(f, ", {offset}, {size})"),
    }
}

fn write_message(f: &mut Formatter<'_>, generation: Generation, name: &str, immediate: u16) -> fmt::Result {
    const GEOMETRY: [&str; 4] = ["NOP", "CUT", "EMIT", "EMIT_CUT"];
    const SYSTEM: [&str; 4] = ["ECC_ERR_INTERRUPT", "REG_RD", "HOST_TRAP_ACK", "TTRACE_PC"];
    let id = symbols::message_id(generation, immediate);
    let (operation, stream) =
        if generation >= Generation::Gfx11 { (0, 0) } else { (immediate >> 4 & 7, immediate >> 8 & 3) };
    match (name, usize::from(operation), stream) {
        ("GS" | "GS_DONE", op @ 1..=3, _) => write!(f, "sendmsg(MSG_{name}, GS_OP_{}, {stream})", GEOMETRY[op]),
        ("GS_DONE", 0, 0) => f.write_str("sendmsg(MSG_GS_DONE, GS_OP_NOP)"),
        ("SYSMSG", op @ (1 | 2 | 4), 0) => write!(f, "sendmsg(MSG_SYSMSG, SYSMSG_OP_{})", SYSTEM[op - 1]),
        (_, 0, 0) if !matches!(name, "" | "GS" | "SYSMSG") => write!(f, "sendmsg(MSG_{name})"),
        _ if immediate == id | operation << 4 | stream << 8 => write!(f, "sendmsg({id}, {operation}, {stream})"),
        _ => write!(f, "{immediate}"),
    }
}

/// Writes the counters, given with their largest values, that wait. If none does, it writes them all.
fn write_counters(f: &mut Formatter<'_>, counters: &[(&str, u16, u16)]) -> fmt::Result {
    let all = counters.iter().all(|(_, value, largest)| value == largest);
    let shown = counters.iter().filter(|(_, value, largest)| all || value != largest);
    write_joined(f, shown.map(|(name, value, _)| format!("{name}({value})")), " ")
}

fn write_wait(f: &mut Formatter<'_>, generation: Generation, immediate: u16) -> fmt::Result {
    let (values, largest) = (symbols::wait_fields(generation, immediate), symbols::wait_fields(generation, u16::MAX));
    write_counters(f, &[0, 1, 2].map(|i| (["vmcnt", "expcnt", "lgkmcnt"][i], values[i].into(), largest[i].into())))
}

fn write_dependencies(f: &mut Formatter<'_>, target: Target, immediate: u16) -> fmt::Result {
    const FIELDS: [(&str, u16, u16); 7] = [
        ("depctr_hold_cnt", 7, 1),
        ("depctr_sa_sdst", 0, 1),
        ("depctr_va_vdst", 12, 15),
        ("depctr_va_sdst", 9, 7),
        ("depctr_va_ssrc", 8, 1),
        ("depctr_va_vcc", 1, 1),
        ("depctr_vm_vsrc", 2, 7),
    ];
    let fields = &FIELDS[usize::from(target.architecture() == Architecture::Rdna1)..];
    if fields.iter().fold(immediate, |rest, (_, shift, mask)| rest & !(mask << shift)) != 0 {
        return write!(f, "{immediate:#x}");
    }
    write_counters(
        f,
        &Vec::from_iter(fields.iter().map(|&(name, shift, mask)| (name, immediate >> shift & mask, mask))),
    )
}

fn write_delay(f: &mut Formatter<'_>, immediate: u16) -> fmt::Result {
    let instruction = |id| match id {
        1..=4 => format!("VALU_DEP_{id}"),
        5..=7 => format!("TRANS32_DEP_{}", id - 4),
        8 => "FMA_ACCUM_CYCLE_1".to_owned(),
        9..=11 => format!("SALU_CYCLE_{}", id - 8),
        _ => "/* invalid instid value */".to_owned(),
    };
    let (first, skip, second) = (immediate & 15, immediate >> 4 & 7, immediate >> 7 & 15);
    let distance = match skip {
        0 | 1 => "NEXT".to_owned(),
        2..=5 => format!("SKIP_{}", skip - 1),
        _ => "/* invalid instskip value */".to_owned(),
    };
    if first | skip | second == 0 {
        return f.write_str("0");
    }
    let fields = [
        ("instid0", first, instruction(first)),
        ("instskip", skip, distance),
        ("instid1", second, instruction(second)),
    ];
    write_joined(f, fields.iter().filter(|field| field.1 != 0).map(|(name, _, text)| format!("{name}({text})")), " | ")
}

fn write_index_mode(f: &mut Formatter<'_>, immediate: u16) -> fmt::Result {
    if immediate > 15 {
        return write!(f, "{immediate:#x}");
    }
    f.write_str("gpr_idx(")?;
    write_joined(f, (0..4).filter(|i| immediate >> i & 1 != 0).map(|i| ["SRC0", "SRC1", "SRC2", "DST"][i]), ",")?;
    f.write_str(")")
}

fn write_version(f: &mut Formatter<'_>, immediate: u16) -> fmt::Result {
    let flags = [(13, "W64"), (14, "W32"), (15, "MDP")].into_iter().filter(|(bit, _)| immediate >> bit & 1 != 0);
    let version = match immediate & 0x1fff {
        0 => "UC_VERSION_GFX7".to_owned(),
        4 => "UC_VERSION_GFX10".to_owned(),
        6 => "UC_VERSION_GFX11".to_owned(),
        9 => "UC_VERSION_GFX12".to_owned(),
        version @ ..=255 => version.to_string(),
        _ => return write!(f, "{immediate:#x}"),
    };
    f.write_str(&flags.fold(version, |text, (_, name)| match text.contains('|') {
        true => format!("({text})|UC_VERSION_{name}_BIT"),
        false => format!("{text}|UC_VERSION_{name}_BIT"),
    }))
}
