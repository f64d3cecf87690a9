//! Comparisons.

use wavelift_ir::{Build, FloatOp, Predicate, Relation, Value};
use wavelift_isa::{Condition, Type, Unit};

use super::{Alu, format_of};
use crate::lifter::Result;

impl Alu<'_, '_> {
    pub(super) fn comparison(&mut self) -> Result {
        let ty = self.types[0];
        let holds = match self.inst.op.condition() {
            Some(Condition::F) => self.bool(false),
            Some(Condition::T) => self.bool(true),
            Some(condition) if ty.is_float() => {
                let format = format_of(ty)?;
                let [a, b] = self.numbers(format)?;
                self.float_compare(Relation(condition as u8), format, a, b)
            }
            Some(condition) => self.compare_integers(condition, ty)?,
            None => {
                let format = format_of(ty)?;
                let (x, classes) = (self.unflushed(0, format)?, self.raw(1, Type::B32)?);
                self.float(FloatOp::Class, format, &[x, classes])
            }
        };
        if self.inst.op.unit() == Unit::Scalar {
            self.l.set_scc(holds);
            return Ok(());
        }
        let mask = self.and(self.enabled, holds);
        self.write_flag(|_| mask);
        if self.stem.starts_with("cmpx") {
            self.l.set_exec(mask);
        }
        Ok(())
    }

    fn compare_integers(&mut self, condition: Condition, ty: Type) -> Result<Value> {
        let [a, b] = self.integers(ty)?;
        let (less, at_most) =
            if ty.is_signed() { (Predicate::SLt, Predicate::SLe) } else { (Predicate::ULt, Predicate::ULe) };
        Ok(match condition {
            Condition::Lt => self.compare(less, a, b),
            Condition::Le => self.compare(at_most, a, b),
            Condition::Gt => self.compare(less, b, a),
            Condition::Ge => self.compare(at_most, b, a),
            Condition::Eq => self.compare(Predicate::Eq, a, b),
            _ => self.compare(Predicate::Ne, a, b),
        })
    }
}
