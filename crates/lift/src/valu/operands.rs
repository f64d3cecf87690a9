//! Reading sources and writing results, with their parts and modifiers.

use wavelift_ir::{Build, FloatOp, Format, IntOp, Number, Op, Value};
use wavelift_isa::{Destination, File, Operand, Part, Register, Rest, Source, Type};

use super::{Alu, type_of};
use crate::fold::implies;
use crate::lifter::{Result, Unsupported};

/// Which element of each source is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// The only one.
    Plain,
    /// The one that `op_sel` picks, for the low result of a packed operation.
    Low,
    /// The one that `op_sel_hi` picks, for the high result.
    High,
    /// An `f32` or a widened `f16`, as the `mix` instructions choose.
    Mixed,
}

impl Alu<'_, '_> {
    pub(super) fn source(&self, index: usize) -> Result<Source> {
        self.inst.src.get(index).copied().ok_or(Unsupported("a source is missing"))
    }

    pub(super) fn source_register(&self, index: usize) -> Result<Register> {
        let register = self.source(index)?.operand.register().filter(|register| register.is_vector());
        register.ok_or(Unsupported("a source must be a vector register"))
    }

    pub(super) fn destination(&self) -> Result<Destination> {
        self.inst.dst.ok_or(Unsupported("the destination is missing"))
    }

    /// `bits` bits of a `B32` from `start` on, extended to 32.
    pub(super) fn field(&mut self, x: Value, start: u32, bits: u32, signed: bool) -> Value {
        if signed {
            return self.l.signed_field(x, start, bits);
        }
        let is_clean = match self.l.function[x].op {
            Op::Float(FloatOp::FrexpExp, _) => false,
            Op::Float(_, Format::F16) | Op::Convert { to: Number::Float(Format::F16), .. } => bits >= 16,
            _ => false,
        };
        if is_clean && start == 0 { x } else { self.l.field(x, start, bits) }
    }

    /// The low `bits` bits of `x`, moved up to `start` among zeros.
    pub(super) fn place(&mut self, x: Value, start: u32, bits: u32) -> Value {
        let x = if start + bits >= 32 { x } else { self.field(x, 0, bits, false) };
        self.int_imm(IntOp::Shl, x, start.into())
    }

    /// The low `bits` bits of each element, side by side in one `B32`.
    pub(super) fn join(&mut self, elements: &[Value], bits: u32) -> Value {
        let zero = self.b32(0);
        elements.iter().zip(0..).fold(zero, |joined, (&element, index)| {
            let placed = self.place(element, index * bits, bits);
            self.or(joined, placed)
        })
    }

    /// One dword of a source that may have several. A constant is only in the first.
    pub(super) fn dword(&mut self, index: usize, dword: u8, ty: Type) -> Result<Value> {
        match (self.source(index)?.operand, self.fetched) {
            (_, Some(fetched)) if index == 0 && self.l.function[fetched].ty.bits() == 64 => {
                Ok(if dword == 0 { self.low(fetched) } else { self.high(fetched) })
            }
            _ if dword == 0 => self.whole(index, ty),
            (Operand::Register(register), _) if dword < register.count => Ok(self.l.read32(register.slice(dword, 1))),
            (operand, _) => {
                let wide = self.l.read(operand, Type::B64)?;
                Ok(if matches!(operand, Operand::Status(_)) { self.high(wide) } else { self.b32(0) })
            }
        }
    }

    /// A source's selected part. Bits above a narrow type's width are whatever the register holds.
    pub(super) fn whole(&mut self, index: usize, ty: Type) -> Result<Value> {
        let source = self.source(index)?;
        let value = match self.fetched {
            Some(fetched) if index == 0 => fetched,
            _ => self.l.read(source.operand, ty)?,
        };
        if source.part == Part::Whole || ty.bits() == 64 {
            return Ok(value);
        }
        let (start, bits) = source.part.range();
        // What lies above a half does not matter to a 16-bit operation.
        Ok(if start == 0 && bits >= ty.bits() { value } else { self.field(value, start, bits, source.sext) })
    }

    /// The element of a source that is being read, without modifiers.
    pub(super) fn raw(&mut self, index: usize, ty: Type) -> Result<Value> {
        let selects = match self.reading {
            Reading::Plain => return self.whole(index, ty),
            Reading::Mixed if ty == Type::F32 => 0,
            Reading::Low | Reading::Mixed => self.inst.modifiers.op_sel,
            Reading::High => self.inst.modifiers.op_sel_hi,
        };
        let half = selects >> index & 1;
        if ty.bits() == 32 {
            return self.dword(index, half, ty);
        }
        let value = self.whole(index, ty)?;
        Ok(self.int_imm(IntOp::LShr, value, (16 * half).into()))
    }

    /// An integer source, extended to 32 bits as its type says.
    pub(super) fn integer(&mut self, index: usize, ty: Type) -> Result<Value> {
        let value = self.raw(index, ty)?;
        Ok(if ty.bits() < 32 { self.field(value, 0, ty.bits(), ty.is_signed()) } else { value })
    }

    /// The first `N` sources, as [`Self::integer`] reads each.
    pub(super) fn integers<const N: usize>(&mut self, ty: Type) -> Result<[Value; N]> {
        self.each(|alu, index| alu.integer(index, ty))
    }

    pub(super) fn each<const N: usize>(
        &mut self,
        mut read: impl FnMut(&mut Self, usize) -> Result<Value>,
    ) -> Result<[Value; N]> {
        let mut values = [self.enabled; N];
        for (index, value) in values.iter_mut().enumerate() {
            *value = read(self, index)?;
        }
        Ok(values)
    }

    /// Applies a source's `abs` and `neg`.
    pub(super) fn with_signs(&mut self, index: usize, format: Format, mut x: Value) -> Result<Value> {
        let source = self.source(index)?;
        if source.abs {
            x = self.float(FloatOp::Abs, format, &[x]);
        }
        if if self.reading == Reading::High { source.neg_hi } else { source.neg } {
            x = self.float(FloatOp::Neg, format, &[x]);
        }
        Ok(x)
    }

    /// A float source with its signs, whose denormals are kept.
    pub(super) fn unflushed(&mut self, index: usize, format: Format) -> Result<Value> {
        let x = self.raw(index, type_of(format))?;
        self.with_signs(index, format, x)
    }

    /// A float source, as arithmetic sees it in the current mode.
    pub(super) fn number(&mut self, index: usize, format: Format) -> Result<Value> {
        let is_half = self.reading == Reading::Mixed && self.inst.modifiers.op_sel_hi >> index & 1 != 0;
        let stored = if is_half { Format::F16 } else { format };
        let mut x = self.raw(index, type_of(stored))?;
        if self.l.mode.flushes_inputs(stored) {
            x = self.flush(stored, x);
        }
        if is_half {
            x = self.convert(Number::Float(stored), Number::Float(format), x);
        }
        self.floats.push((format, x));
        self.with_signs(index, format, x)
    }

    /// The first `N` sources, as [`Self::number`] reads each.
    pub(super) fn numbers<const N: usize>(&mut self, format: Format) -> Result<[Value; N]> {
        self.each(|alu, index| alu.number(index, format))
    }

    /// A source that is a lane mask. Like any other, it is only right in active lanes.
    pub(super) fn flag(&mut self, index: usize) -> Result<Value> {
        let mask = self.l.read_mask(self.source(index)?.operand)?;
        let f = &self.l.function;
        let is_masked = f[mask].op == Op::Int(IntOp::And) && implies(f, self.l.exec(), f[mask].args[0]);
        Ok(if is_masked { f[mask].args[1] } else { mask })
    }

    /// Writes the lane mask result, if anything can read it. Lanes that are not enabled get zero.
    pub(super) fn write_flag(&mut self, flag: impl FnOnce(&mut Self) -> Value) {
        if let Some(register) = self.inst.mask_dst.filter(|register| register.file != File::Null) {
            let flag = flag(self);
            let mask = self.and(self.enabled, flag);
            self.l.write_mask(register, mask);
        }
    }

    /// Writes the result. Bits above the width of its type are ignored.
    pub(super) fn write(&mut self, value: Value, ty: Type) -> Result {
        let destination = self.destination()?;
        let is_narrower = ty.bits() < destination.part.range().1;
        let value = if is_narrower { self.field(value, 0, ty.bits(), false) } else { value };
        self.write_to(destination, value);
        Ok(())
    }

    pub(super) fn write_to(&mut self, Destination { register, part, rest }: Destination, value: Value) {
        let (start, bits) = part.range();
        let value = match rest {
            _ if part == Part::Whole => value,
            Rest::Zero => self.place(value, start, bits),
            Rest::SignExtend => {
                let extended = self.field(value, 0, bits, true);
                self.int_imm(IntOp::Shl, extended, start.into())
            }
            Rest::Preserve => {
                let (old, new) = (self.l.read32(register), self.place(value, start, bits));
                let kept = self.int_imm(IntOp::And, old, !(((1 << bits) - 1) << start));
                self.or(kept, new)
            }
        };
        self.writes.push((register, value, self.enabled));
    }

    /// Writes a result of 8 or 16 bits where the top of `op_sel` says, and keeps the rest of the register.
    pub(super) fn write_selected(&mut self, value: Value, bits: u32) -> Result {
        let select = usize::from(self.inst.modifiers.op_sel >> 2 & 3);
        let part = match bits {
            8 => [Part::Byte0, Part::Byte1, Part::Byte2, Part::Byte3][select],
            _ => [Part::Low16, Part::High16][select >> 1],
        };
        self.write_to(Destination { part, rest: Rest::Preserve, ..self.destination()? }, value);
        Ok(())
    }

    /// Writes elements of `bits` bits each, side by side across the destination's registers.
    pub(super) fn write_elements(&mut self, elements: &[Value], bits: u32) -> Result {
        let destination = self.destination()?;
        for (register, first_bit) in destination.register.dwords().zip((0..).step_by(32)) {
            let mut dword = self.b32(0);
            for (&element, start) in elements.iter().zip((0..).step_by(bits as usize)) {
                let piece = if (first_bit..first_bit + 32).contains(&start) {
                    self.place(element, start - first_bit, bits)
                } else if (start..start + bits).contains(&first_bit) {
                    self.field(element, first_bit - start, start + bits - first_bit, false)
                } else {
                    continue;
                };
                dword = self.or(dword, piece);
            }
            self.write_to(Destination { register, ..destination }, dword);
        }
        Ok(())
    }
}
