//! SOP1, SOP2, SOPC, SOPK and SOPP.

use super::reader::Reader;
use crate::table::{Encoding, Flag, Role};
use crate::{Constant, Detail, HardwareRegister, Instruction, Operand, symbols};

pub fn decode(r: &mut Reader, inst: &mut Instruction) {
    let shape = r.shape;
    let immediate = match shape.encoding {
        Encoding::Sop1 => r.field(0, 8),
        Encoding::Sopc => r.field(8, 8),
        _ => r.field(0, 16),
    } as u16;
    let constant = |bits| Operand::Constant(Constant::Literal(bits)).into();
    for slot in shape.slots() {
        let count = r.count(slot);
        match slot.role {
            Role::Dst => inst.dst = Some(r.scalar_register(r.field(16, 7), count).into()),
            Role::Src0 if shape.encoding == Encoding::Sopk => {
                inst.src.push(r.scalar_register(r.field(16, 7), count).into());
            }
            Role::Src0 => inst.src.push(r.operand(r.field(0, 8), count, false).into()),
            Role::Src1 => inst.src.push(r.operand(r.field(8, 8), count, false).into()),
            Role::Literal => inst.src.push(r.literal().into()),
            role => {
                inst.immediate = immediate;
                match role {
                    Role::SignedConstant => inst.src.push(constant(immediate as i16 as u32)),
                    Role::UnsignedConstant => inst.src.push(constant(immediate.into())),
                    _ => inst.detail = immediate_detail(r, role, inst),
                }
            }
        }
    }
    match inst.dst {
        Some(dst) if shape.has(Flag::UpdatesDst) => inst.src.insert(0, dst.register.into()),
        Some(dst) if shape.has(Flag::Accumulates) => inst.src.push(dst.register.into()),
        _ => {}
    }
}

fn immediate_detail(r: &Reader, role: Role, inst: &Instruction) -> Detail {
    let immediate = inst.immediate;
    match role {
        Role::Branch => Detail::Branch(i32::from(immediate as i16) * 4),
        Role::Message => Detail::Message(symbols::message_name(r.generation, immediate)),
        Role::Wait => Detail::Wait(symbols::combined_wait(r.generation, immediate)),
        Role::HardwareRegister => {
            let (id, offset, size) = (r.field(0, 6) as u8, r.field(6, 5) as u8, r.field(11, 5) as u8 + 1);
            let name = symbols::hardware_register_name(r.target, id).trim_start_matches("WAVE_");
            Detail::HardwareRegister(HardwareRegister { name, id, offset, size })
        }
        _ if r.shape.has(Flag::Counter) => Detail::Wait(symbols::named_wait(inst.op.name(), immediate)),
        _ => Detail::None,
    }
}
