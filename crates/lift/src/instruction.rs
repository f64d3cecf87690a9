//! Sends each instruction to the unit that knows it.

use wavelift_ir::{Build, IntOp};
use wavelift_isa::{File, Instruction, Memory, Register, Space, Unit};

use crate::lifter::{Lifter, Result, Unsupported};
use crate::registers::slot;
use crate::{memory, scalar, valu};

/// Lifts any instruction but a branch, jump or call.
pub(crate) fn lift(l: &mut Lifter, inst: &Instruction) -> Result {
    let is_scalar_access =
        |memory: &Memory| matches!(memory.space, Space::Scalar | Space::ScalarBuffer | Space::ScalarScratch);
    match inst.op.unit() {
        Unit::Scalar => scalar::lift(l, inst),
        _ if l.mode.skips_vectors(l.target) && !inst.memory().is_some_and(is_scalar_access) => Ok(()),
        Unit::Memory => memory::lift(l, inst),
        Unit::Vector if l.mode.indexed != 0 && inst.op.stem().contains("swap") => Err(Unsupported("indexing is on")),
        Unit::Vector if l.mode.indexed != 0 => lift_indexed(l, inst),
        Unit::Vector => valu::lift(l, inst),
        Unit::Matrix => crate::matrix::lift(l, inst),
        Unit::Image => crate::image::lift(l, inst),
        Unit::Graphics => Err(Unsupported("it is for graphics")),
    }
}

/// A vector instruction under `s_set_gpr_idx_on`. It runs on borrowed AGPRs that stand in for the indexed operands.
fn lift_indexed(l: &mut Lifter, inst: &Instruction) -> Result {
    const BORROWED: u8 = 240;
    let borrowed = slot::AGPR + usize::from(BORROWED)..slot::COUNT;
    let (mut inst, saved, index) =
        (inst.clone(), l.registers.0[borrowed.clone()].to_vec(), l.int_imm(IntOp::And, l.m0(), 0xff));
    let mut stand_in = |operand: u8, register: Register| {
        let spare = Register::new(File::Agpr, BORROWED + 4 * operand, register.count);
        let is_indexed = l.mode.indexed >> operand & 1 != 0 && register.is_vector() && register.count <= 4;
        is_indexed.then(|| {
            for (from, to) in register.dwords().zip(crate::registers::slots(spare)) {
                l.registers.0[to] = l.read_indexed(from, index);
            }
            spare
        })
    };
    for (operand, source) in (0..3).zip(&mut inst.src) {
        if let Some(spare) = source.operand.register().and_then(|register| stand_in(operand, register)) {
            source.operand = wavelift_isa::Operand::Register(spare);
        }
    }
    let result = inst.dst.as_mut().and_then(|dst| {
        let spare = stand_in(3, dst.register)?;
        Some((std::mem::replace(&mut dst.register, spare), spare))
    });
    let outcome = valu::lift(l, &inst);
    for (to, from) in result.into_iter().flat_map(|(register, spare)| register.dwords().zip(spare.dwords())) {
        let value = l.read32(from);
        l.write_indexed(to, index, value);
    }
    l.registers.0[borrowed].copy_from_slice(&saved);
    outcome
}
