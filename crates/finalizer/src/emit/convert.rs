//! Comparisons and conversions.

use super::operands::{Lowering, choose, kind_of};
use super::text::{Kind, Value};
use crate::Result;
use crate::brig::Type;

/// `BrigCompareOperation` for floats. The second half signal on NaN, which no kernel can observe.
const PREDICATES: [&str; 28] = [
    "oeq", "one", "olt", "ole", "ogt", "oge", "ueq", "une", "ult", "ule", "ugt", "uge", "ord", "uno", //
    "oeq", "one", "olt", "ole", "ogt", "oge", "uge", "ueq", "une", "ult", "ule", "ord", "uno", "ugt",
];
/// Four directions, each plain, saturating, signalling, and both.
const INTEGER_ROUNDINGS: [[&str; 4]; 4] = [["roundeven", "trunc", "ceil", "floor"]; 4];
const FIRST_INTEGER_ROUNDING: u8 = 6;

impl Lowering<'_> {
    pub fn comparison(&self, a: Value, b: Value) -> Result<Value> {
        let (ty, source) = (self.inst.ty, self.inst.source);
        let signed = ["eq", "ne", "slt", "sle", "sgt", "sge"];
        let integers = source.by_sign(signed, ["eq", "ne", "ult", "ule", "ugt", "uge"]);
        let predicate = choose(if source.is_float() { &PREDICATES } else { &integers }, self.inst.operation)?;
        let holds = self.compare(predicate, self.flush(a), self.flush(b));
        Ok(self.cast(if ty.is_float() { "uitofp" } else { "sext" }, holds, kind_of(ty.element())))
    }

    pub fn conversion(&self, value: Value) -> Result<Value> {
        let (ty, source, value) = (self.inst.ty, self.inst.source, self.flush(value));
        let to = kind_of(ty);
        Ok(match (source.is_float(), ty.is_float()) {
            (is_float, _) if ty == Type::B1 => self.compare_with(if is_float { "une" } else { "ne" }, value, 0),
            (false, false) => self.resize(value, ty.bits, if source == Type::B1 { ty } else { source }.is_signed()),
            (false, true) => self.to_float(value, to)?,
            // Without `sat`, a result that is out of range is undefined, and so may saturate too.
            (true, false) => {
                let direction =
                    choose(INTEGER_ROUNDINGS.as_flattened(), self.inst.round.wrapping_sub(FIRST_INTEGER_ROUNDING))?;
                self.call(to, ty.by_sign("fptosi.sat", "fptoui.sat"), &[self.apply(direction, &[value])])
            }
            (true, true) if ty.bits > source.bits => self.cast("fpext", value, to),
            (true, true) => self.flush(self.narrow(value, to, self.rounding()?)),
        })
    }

    fn to_float(&self, value: Value, to: Kind) -> Result<Value> {
        let (source, round) = (self.inst.source, self.rounding()?);
        // An f32 holds exactly every integer that does not overflow an f16.
        let nearest = self.cast(source.by_sign("sitofp", "uitofp"), value, Kind::Float(to.bits().max(32)));
        let back = self.call(value.kind, source.by_sign("fptosi.sat", "fptoui.sat"), &[nearest]);
        let beyond = self.real(nearest.kind, 2f64.powi(source.bits as i32 - i32::from(source.is_signed())));
        let is_high = self.op(
            "or",
            self.compare(source.by_sign("sgt", "ugt"), back, value),
            self.compare("oge", nearest, beyond),
        );
        let is_low = self.compare(source.by_sign("slt", "ult"), back, value);
        Ok(self.narrow(self.step(nearest, is_high, is_low, round), to, round))
    }
}
