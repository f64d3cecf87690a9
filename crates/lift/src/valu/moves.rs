//! Moves, selects and swaps, with registers that M0 may index.

use wavelift_ir::{Build, Format, Value};
use wavelift_isa::{Destination, Part, Rest, Type};

use super::Alu;
use crate::lifter::{Result, Unsupported};

impl Alu<'_, '_> {
    /// These take `abs` and `neg`, but are not arithmetic: no NaN is made quiet, and no denormal flushed.
    pub(super) fn move_or_select(&mut self, ty: Type) -> Result<Value> {
        let format = match ty.bits() {
            16 => Format::F16,
            32 => Format::F32,
            _ => Format::F64,
        };
        let read = |alu: &mut Self, index| {
            let x = alu.raw(index, ty)?;
            alu.with_signs(index, format, x)
        };
        if self.stem == "mov" {
            return read(self, 0);
        }
        let ([if_false, if_true], condition) = (self.each(read)?, self.flag(2)?);
        Ok(self.select(condition, if_true, if_false))
    }

    pub(super) fn register_move(&mut self) -> Result {
        if self.stem == "swap" {
            return self.swap();
        }
        let destination = self.destination()?;
        if self.fetched.is_some() || destination.part != Part::Whole || self.source(0)?.part != Part::Whole {
            return Err(Unsupported("an indexed move has DPP or SDWA"));
        }
        let m0 = self.l.m0();
        let [from, to] = match self.stem {
            "movrelsd_2" | "swaprel" => [0, 16].map(|start| self.field(m0, start, 10, false)),
            _ => [m0, m0],
        };
        let value = match self.stem {
            "movreld" => self.raw(0, Type::B32)?,
            _ => self.l.read_indexed(self.source_register(0)?, from),
        };
        let value = self.with_signs(0, Format::F32, value)?;
        match self.stem {
            "movrels" => return self.write(value, Type::B32),
            "swaprel" => {
                let old = self.l.read_indexed(destination.register, to);
                self.l.write_indexed(self.source_register(0)?, from, old);
            }
            _ => {}
        }
        self.l.write_indexed(destination.register, to, value);
        Ok(())
    }

    fn swap(&mut self) -> Result {
        let (ty, destination, register) = (self.types[0], self.destination()?, self.source_register(0)?);
        let part = match self.source(0)?.part {
            Part::Whole if ty == Type::B16 => Part::Low16,
            part => part,
        };
        let (value, old, (start, bits)) =
            (self.raw(0, ty)?, self.l.read32(destination.register), destination.part.range());
        let old = self.field(old, start, bits, false);
        self.write_to(destination, value);
        // The two may be halves of one register, so the second write must see the first.
        for (register, value, lanes) in std::mem::take(&mut self.writes) {
            self.l.write_masked(register, value, lanes);
        }
        self.write_to(Destination { register, part, rest: Rest::Preserve }, old);
        Ok(())
    }
}
