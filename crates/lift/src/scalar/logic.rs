//! Bitwise operations, which are also how lane masks and EXEC are computed.

use wavelift_ir::{Build, IntOp, Op, Predicate, Value};
use wavelift_isa::{File, Instruction, Operand, Register};

use super::write_result;
use crate::fold::ballot_of;
use crate::lifter::{Lifter, Result};

/// What an instruction does with EXEC.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exec {
    Nothing,
    /// EXEC is the second source and takes the result. The destination gets the old EXEC.
    Save,
    /// Likewise, but the destination gets the result too.
    Write,
}

/// `op` on two sources, any of which may be inverted, as may the result.
#[derive(Clone, Copy)]
pub(super) struct Logic {
    op: IntOp,
    inverted: [bool; 3],
    exec: Exec,
}

impl Logic {
    pub fn of(inst: &Instruction) -> Option<Self> {
        let stem = inst.op.stem();
        let (stem, exec) = match (stem.strip_suffix("_saveexec"), stem.strip_suffix("_wrexec")) {
            (Some(stem), _) => (stem, Exec::Save),
            (_, Some(stem)) => (stem, Exec::Write),
            _ => (stem, Exec::Nothing),
        };
        let (op, inverted) = match stem {
            "s_and" => (IntOp::And, [false; 3]),
            "s_or" => (IntOp::Or, [false; 3]),
            "s_xor" => (IntOp::Xor, [false; 3]),
            "s_and_not0" => (IntOp::And, [true, false, false]),
            "s_or_not0" => (IntOp::Or, [true, false, false]),
            "s_and_not1" => (IntOp::And, [false, true, false]),
            "s_or_not1" => (IntOp::Or, [false, true, false]),
            "s_nand" => (IntOp::And, [false, false, true]),
            // `s_not` has one source, which stands for both.
            "s_nor" | "s_not" => (IntOp::Or, [false, false, true]),
            "s_xnor" => (IntOp::Xor, [false, false, true]),
            _ => return None,
        };
        Some(Self { op, inverted, exec })
    }

    fn apply(self, l: &mut Lifter, [a, b]: [Value; 2]) -> Value {
        let invert = |l: &mut Lifter, index: usize, value| if self.inverted[index] { l.not(value) } else { value };
        let (a, b) = (invert(l, 0, a), invert(l, 1, b));
        let result = l.int(self.op, a, b);
        invert(l, 2, result)
    }

    pub fn lift(self, l: &mut Lifter, inst: &Instruction) -> Result {
        let ty = inst.op.types()[0];
        let exec = Register::new(File::Exec, 0, (ty.bits() / 32) as u8);
        let second =
            if self.exec == Exec::Nothing { inst.src[inst.src.len() - 1].operand } else { Operand::Register(exec) };
        let operands = [inst.src[0].operand, second];
        let numbers = [l.read(operands[0], ty)?, l.read(second, ty)?];
        let is_exec = |register: Option<Register>| register == Some(exec);
        let on_masks = ty.bits() == l.lanes()
            && (operands.iter().any(|operand| is_exec(operand.register()))
                || is_exec(inst.dst.map(|dst| dst.register))
                || numbers.iter().any(|&number| ballot_of(&l.function, number).is_some()));
        let (result, nonzero) = if on_masks {
            let masks = [l.read_mask(operands[0])?, l.read_mask(second)?];
            let mask = self.apply(l, masks);
            let bits = l.emit(Op::Ballot, &[mask]);
            (if ty.bits() == 32 { l.low(bits) } else { bits }, l.any(mask))
        } else {
            let result = self.apply(l, numbers);
            (result, l.compare_imm(Predicate::Ne, result, 0))
        };
        l.set_scc(nonzero);
        write_result(l, inst, if self.exec == Exec::Save { numbers[1] } else { result })?;
        if self.exec != Exec::Nothing {
            l.write(exec, result);
        }
        Ok(())
    }
}
