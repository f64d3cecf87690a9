//! Scalar instructions other than memory access.

mod alu;
mod logic;
mod system;

use wavelift_ir::{Build, Value};
use wavelift_isa::Instruction;

use crate::lifter::{Lifter, Result, Unsupported};
use crate::valu;

pub(crate) fn lift(l: &mut Lifter, inst: &Instruction) -> Result {
    if system::has_no_effect(inst) {
        Ok(())
    } else if inst.op.types().iter().any(|ty| ty.is_float()) {
        valu::scalar_float(l, inst)
    } else if let Some(operation) = logic::Logic::of(inst) {
        operation.lift(l, inst)
    } else if inst.op.types().is_empty() || system::is_typed(inst) {
        system::lift(l, inst)
    } else {
        alu::lift(l, inst)
    }
}

/// Whether a conditional branch is taken.
pub(crate) fn branch_condition(l: &mut Lifter, inst: &Instruction) -> Result<Value> {
    let test = inst.op.stem().strip_prefix("s_cbranch_").unwrap_or_default();
    let holds = match test {
        "scc0" | "scc1" => l.scc(),
        "execz" | "execnz" => l.any(l.exec()),
        "vccz" | "vccnz" => {
            let mask = l.read_mask_register(l.vcc());
            l.any(mask)
        }
        _ if test.starts_with("cdbg") => l.bool(false),
        _ => return Err(Unsupported::default()),
    };
    Ok(if matches!(test, "scc0" | "execz" | "vccz") { l.not(holds) } else { holds })
}

/// Writes the result of an instruction that has one.
fn write_result(l: &mut Lifter, inst: &Instruction, value: Value) -> Result {
    l.write(inst.dst.ok_or(Unsupported("it has no destination"))?.register, value);
    Ok(())
}
