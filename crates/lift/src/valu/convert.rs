//! Conversions between integers and the IEEE formats.

use wavelift_ir::Format::{F16, F32};
use wavelift_ir::{Build, FloatOp, Format, IntOp, Number, Op, Relation, Round, Value};
use wavelift_isa::Type;

use super::small_float::is_small_float;
use super::{Alu, format_of};
use crate::lifter::{Result, Unsupported};

fn integer_kind(ty: Type) -> Number {
    if ty.is_signed() { Number::S32 } else { Number::U32 }
}

impl Alu<'_, '_> {
    pub(super) fn conversion(&mut self) -> Result {
        let (to, from) = (self.types[0], self.types[self.types.len() - 1]);
        if is_small_float(to) || is_small_float(from) || self.stem == "cvt_sr" {
            return self.small_float_conversion(to, from);
        }
        let result = match self.stem {
            "cvt_pk" | "cvt_pkaccum" if to == Type::U8 => return self.insert_byte(),
            "cvt_pk" | "cvt_pk_rtz" | "cvt_pk_norm" => {
                let elements: [Value; 2] = self.each(|alu, index| alu.convert_source(index, to, from))?;
                return self.write_elements(&elements, 16);
            }
            "cvt_ubyte0" | "cvt_ubyte1" | "cvt_ubyte2" | "cvt_ubyte3" => {
                let (bytes, index) = (self.raw(0, Type::B32)?, self.stem.as_bytes()[self.stem.len() - 1] - b'0');
                let byte = self.field(bytes, 8 * u32::from(index), 8, false);
                let number = self.convert(Number::S32, Number::Float(F32), byte);
                self.modify(F32, number)
            }
            "cvt_off" => {
                let nibble = self.integer(0, Type::I4)?;
                let (number, step) =
                    (self.convert(Number::S32, Number::Float(F32), nibble), self.real(F32, 1.0 / 16.0));
                let offset = self.float(FloatOp::Mul(Round::Nearest), F32, &[number, step]);
                self.modify(F32, offset)
            }
            "cvt_hi" => {
                let halves = self.raw(0, Type::F16)?;
                let half = self.field(halves, 16, 16, false);
                let half = if self.l.mode.flushes_inputs(F16) { self.flush(F16, half) } else { half };
                self.converted(F16, F32, half)
            }
            "cvt" | "cvt_floor" | "cvt_nearest" | "cvt_norm" => self.convert_source(0, to, from)?,
            _ => return Err(Unsupported::default()),
        };
        self.write(result, to)
    }

    fn convert_source(&mut self, index: usize, to: Type, from: Type) -> Result<Value> {
        self.floats.clear();
        if from.is_float() {
            let from = format_of(from)?;
            let x = self.number(index, from)?;
            return Ok(if to.is_float() {
                self.converted(from, format_of(to)?, x)
            } else {
                self.float_to_integer(from, to, x)
            });
        }
        let x = self.integer(index, from)?;
        if to.is_float() {
            let format = format_of(to)?;
            let round = if format == Format::F64 { Round::Nearest } else { self.l.mode.round(format) };
            // Signed conversions are the cheaper on the host, and an extended 16-bit integer is never too large for one.
            let from = if from.bits() < 32 { Number::S32 } else { integer_kind(from) };
            let number = self.emit(Op::Convert { from, to: Number::Float(format), round }, &[x]);
            return Ok(self.finish(format, number));
        }
        Ok(match to {
            Type::U16 => self.int_imm(IntOp::UMin, x, u16::MAX.into()),
            Type::I16 => self.saturate(x, to),
            _ => x,
        })
    }

    /// A float in another format, as a finished result.
    pub(super) fn converted(&mut self, from: Format, to: Format, x: Value) -> Value {
        let is_exact = to.fraction_bits() > from.fraction_bits();
        let round = if is_exact || self.stem.starts_with("cvt_pk") { Round::Nearest } else { self.l.mode.round(to) };
        let mut result = self.emit(Op::Convert { from: Number::Float(from), to: Number::Float(to), round }, &[x]);
        if self.stem == "cvt_pk_rtz" {
            // Stepping back when rounding went outward needs no directed rounding from the back end.
            let back = self.convert(Number::Float(to), Number::Float(from), result);
            let [before, after] = [x, back].map(|value| self.float(FloatOp::Abs, from, &[value]));
            let grew = self.float_compare(Relation::LESS, from, before, after);
            let excess = self.count(grew);
            result = self.sub(result, excess);
        }
        self.finish(to, result)
    }

    fn float_to_integer(&mut self, from: Format, to: Type, x: Value) -> Value {
        let x = match self.stem {
            "cvt_norm" | "cvt_pk_norm" => return self.normalized(from, to, x),
            "cvt_floor" => self.float(FloatOp::Floor, from, &[x]),
            "cvt_nearest" => {
                let half = self.real(from, 0.5);
                let raised = self.float(FloatOp::Add(Round::Nearest), from, &[x, half]);
                self.float(FloatOp::Floor, from, &[raised])
            }
            _ => x,
        };
        if to.bits() == 32 {
            return self.convert(Number::Float(from), integer_kind(to), x);
        }
        let wide = self.convert(Number::Float(from), Number::S32, x);
        self.saturate(wide, to)
    }

    /// [0, 1] or [-1, 1] spread over a 16-bit integer.
    fn normalized(&mut self, from: Format, to: Type, x: Value) -> Value {
        let x = if from == F32 { x } else { self.convert(Number::Float(from), Number::Float(F32), x) };
        let (low, steps) = if to.is_signed() { (-1.0, 32767.0) } else { (0.0, 65535.0) };
        // Adding the large constant rounds the exact product to an integer, in the low bits.
        let args = [self.clamp_real(F32, x, low), self.real(F32, steps), self.real(F32, 1.5 * 8_388_608.0)];
        let (bits, is_nan, zero) =
            (self.float(FloatOp::Fma(Round::Nearest), F32, &args), self.is_nan(F32, x), self.b32(0));
        self.select(is_nan, zero, bits)
    }

    /// Rounds a float to a byte, which replaces one byte of a dword.
    fn insert_byte(&mut self) -> Result {
        let (x, position) = (self.number(0, F32)?, self.raw(1, Type::U32)?);
        let old =
            if self.stem == "cvt_pk" { self.raw(2, Type::B32)? } else { self.l.read32(self.destination()?.register) };
        let rounding = match self.l.mode.round(F32) {
            Round::Nearest => FloatOp::RoundEven,
            Round::Up => FloatOp::Ceil,
            Round::Down => FloatOp::Floor,
            Round::Zero => FloatOp::Trunc,
        };
        let whole = self.float(rounding, F32, &[x]);
        let (byte, ones) = (self.float_to_integer(F32, Type::U8, whole), self.b32(0xff));
        let amount = self.int_imm(IntOp::Shl, position, 3);
        let (byte, mask) = (self.shl(byte, amount), self.shl(ones, amount));
        let result = self.blend(mask, byte, old);
        self.write(result, Type::B32)
    }
}
