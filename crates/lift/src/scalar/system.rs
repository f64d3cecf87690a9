//! Waits, barriers, messages and hardware registers.

use wavelift_ir::{Build, Input, IntOp, LOCAL_APERTURE, Op, PRIVATE_APERTURE, Predicate, Service, Value};
use wavelift_isa::{Constant, Detail, File, HardwareRegister, Instruction, Operand, Register, Status, Type};

use super::write_result;
use crate::lifter::{Lifter, Result, Unsupported};
use crate::mode::indexed_operands;
use crate::registers::{M0, slot};

/// The number of gfx12's workgroup barrier.
const WORKGROUP_BARRIER: i8 = -1;

/// Whether the instruction only concerns timing. Here each instruction completes before the next one starts.
pub(super) fn has_no_effect(inst: &Instruction) -> bool {
    let stem = inst.op.stem();
    stem.starts_with("s_wait")
        || matches!(stem, "s_nop" | "s_delay_alu" | "s_clause" | "s_setprio" | "s_wakeup" | "s_version")
        || matches!(stem, "s_set_inst_prefetch_distance" | "s_icache_inv" | "s_incperflevel" | "s_decperflevel")
        || matches!(stem, "s_ttracedata" | "s_ttracedata_imm")
}

/// Whether an instruction whose name has a type is one of this file's.
pub(super) fn is_typed(inst: &Instruction) -> bool {
    matches!(inst.op.stem(), "s_getpc" | "s_getreg" | "s_setreg" | "s_sendmsg_rtn")
}

pub(super) fn lift(l: &mut Lifter, inst: &Instruction) -> Result {
    match (inst.op.stem(), &inst.detail) {
        ("s_getpc", _) => {
            let address = l.code_address(l.pc.wrapping_add(inst.size.into()));
            write_result(l, inst, address)
        }
        ("s_barrier", _) => l.effect(Op::Barrier),
        // Waiting for all waves to arrive at the wait is stricter than waiting for their signals.
        ("s_barrier_wait", _) if inst.immediate as i8 == WORKGROUP_BARRIER => l.effect(Op::Barrier),
        ("s_barrier_signal", _) if names_workgroup_barrier(inst) => Ok(()),
        ("s_barrier_signal_isfirst", _) if names_workgroup_barrier(inst) => {
            let wave = l.input(Input::WaveId);
            let is_first = l.compare_imm(Predicate::Eq, wave, 0);
            l.set_scc(is_first);
            Ok(())
        }
        ("s_get_barrier_state", _) if names_workgroup_barrier(inst) => {
            let (valid, members) = (l.b32(1), l.input(Input::WaveCount));
            let state = l.bit_fields(&[(valid, 0), (members, 4)]);
            write_result(l, inst, state)
        }
        ("s_sleep" | "s_sleep_var", _) => l.effect(Op::Yield),
        // Only breakpoints get here, and the flow of control takes care of the mode.
        ("s_trap" | "s_round_mode" | "s_denorm_mode" | "s_set_gpr_idx_off", _) => Ok(()),
        (stem @ ("s_set_gpr_idx_on" | "s_set_gpr_idx_idx" | "s_set_gpr_idx_mode"), _) => {
            let mut m0 = l.m0();
            if stem != "s_set_gpr_idx_mode" {
                let index = l.read(inst.src[0].operand, Type::B32)?;
                m0 = l.with_field(m0, 0, 8, index);
            }
            if stem != "s_set_gpr_idx_idx" {
                let operands = l.b32(indexed_operands(inst).into());
                m0 = l.with_field(m0, 12, 4, operands);
            }
            l.write(M0, m0);
            Ok(())
        }
        ("s_setkill" | "s_sethalt", _) if inst.immediate & 1 == 0 => Ok(()),
        ("s_setvskip", _) => {
            let (bits, index) = (l.read(inst.src[0].operand, Type::B32)?, l.read(inst.src[1].operand, Type::B32)?);
            let shifted = l.lshr(bits, index);
            l.registers.0[slot::SELECTOR] = l.field(shifted, 0, 1);
            Ok(())
        }
        ("s_alloc_vgpr", _) => {
            let granted = l.bool(true);
            l.set_scc(granted);
            Ok(())
        }
        ("s_getreg", &Detail::HardwareRegister(register)) => {
            let whole = read_hardware_register(l, register.name)?;
            let field = l.field(whole, register.offset.into(), register.size.into());
            write_result(l, inst, field)
        }
        ("s_setreg", &Detail::HardwareRegister(register)) => {
            let value = l.read(inst.src[0].operand, Type::B32)?;
            write_hardware_register(l, register, value)
        }
        ("s_sendmsg", Detail::Message("INTERRUPT")) => {
            l.emit(Op::Service(Service::Interrupt), &[l.m0()]);
            Ok(())
        }
        ("s_sendmsg", Detail::Message("DEALLOC_VGPRS")) => Ok(()),
        ("s_sendmsg_rtn", &Detail::Message(message)) => {
            let answer = match message {
                "RTN_GET_REALTIME" => l.clock(Service::RealTime),
                "RTN_GET_SE_AID_ID" | "RTN_GET_DOORBELL" => l.b64(0),
                _ => return Err(Unsupported("the message is for trap handlers")),
            };
            write_result(l, inst, answer)
        }
        _ => Err(Unsupported::default()),
    }
}

fn names_workgroup_barrier(inst: &Instruction) -> bool {
    inst.src[0].operand == Operand::Constant(Constant::Integer(WORKGROUP_BARRIER))
}

/// The half of FLAT_SCRATCH that a hardware register stands for.
fn flat_scratch(name: &str) -> Option<Register> {
    let half = match name {
        "FLAT_SCR_LO" | "SCRATCH_BASE_LO" => 0,
        "FLAT_SCR_HI" | "SCRATCH_BASE_HI" => 1,
        _ => return None,
    };
    Some(Register::new(File::FlatScratch, half, 1))
}

/// Whether it records exceptions or hints at scheduling, neither of which happens here.
fn is_inert(name: &str) -> bool {
    matches!(name, "TRAPSTS" | "EXCP_FLAG_USER" | "EXCP_FLAG_PRIV" | "TRAP_CTRL" | "SCHED_MODE" | "XNACK_MASK")
}

fn read_hardware_register(l: &mut Lifter, name: &str) -> Result<Value> {
    Ok(match name {
        "MODE" => l.b32(l.mode.register(l.target)),
        "SH_MEM_BASES" => l.b32((LOCAL_APERTURE >> 32 | PRIVATE_APERTURE >> 48) as u32),
        "STATUS" => {
            let mut flag = |status| l.read(Operand::Status(status), Type::B32);
            let (scc, execz, vccz) = (flag(Status::Scc)?, flag(Status::Execz)?, flag(Status::Vccz)?);
            let valid = l.b32(1);
            match l.target.generation() {
                wavelift_isa::Generation::Gfx12 => l.bit_fields(&[(execz, 9), (vccz, 10), (valid, 16)]),
                _ => l.bit_fields(&[(scc, 0), (execz, 9), (vccz, 10), (valid, 16)]),
            }
        }
        "SHADER_CYCLES" | "SHADER_CYCLES_LO" | "SHADER_CYCLES_HI" => {
            let cycles = l.clock(Service::ShaderClock);
            let half = if name.ends_with("HI") { l.high(cycles) } else { l.low(cycles) };
            l.field(half, 0, if name == "SHADER_CYCLES" { 20 } else { 32 })
        }
        // Every wave is the first on the first compute unit, with nothing in flight.
        "HW_ID" | "HW_ID1" | "HW_ID2" | "XCC_ID" | "IB_STS" | "IB_STS2" => l.b32(0),
        _ if is_inert(name) => l.b32(0),
        _ => l.read32(flat_scratch(name).ok_or(Unsupported("the hardware register is not modelled"))?),
    })
}

fn write_hardware_register(l: &mut Lifter, register: HardwareRegister, value: Value) -> Result {
    let (offset, size) = (u32::from(register.offset), u32::from(register.size));
    if register.name == "MODE" {
        l.registers.0[slot::SELECTOR] = l.int_imm(IntOp::And, value, (1 << size) - 1);
    } else if !is_inert(register.name) {
        let half = flat_scratch(register.name).ok_or(Unsupported("the hardware register is not modelled"))?;
        let old = l.read32(half);
        let new = l.with_field(old, offset, size, value);
        l.write(half, new);
    }
    Ok(())
}
