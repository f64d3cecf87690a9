//! Integer arithmetic and bit strings. Where HSAIL leaves a result undefined it is some number, never LLVM's poison.

use super::operands::{Lowering, Offer, kind_of, wrong_operands};
use super::text::{I1, I32, Value};
use crate::Result;
use crate::brig::Type;

impl Lowering<'_> {
    pub fn integer(&self, arguments: &[Value], saturates: bool) -> Result<Value> {
        let (name, ty) = (self.inst.name, self.inst.ty);
        let (bits, sign) = (ty.bits, ty.by_sign("s", "u"));
        let wide = |value| self.resize(value, 2 * bits, ty.is_signed());
        let high_product =
            |a, b| self.resize(self.op_with("lshr", self.op("mul", wide(a), wide(b)), bits), bits, false);
        Ok(match (name, arguments) {
            ("add" | "sub", [_, _]) if saturates => self.apply(&format!("{sign}{name}.sat"), arguments),
            ("mul", &[a, b]) if saturates => {
                let mut product = self.op("mul", wide(a), wide(b));
                let greatest = (1i128 << (bits - u32::from(ty.is_signed())).min(64)) - 1;
                if ty.is_signed() {
                    product = self.apply("smax", &[product, product.kind.constant(!greatest)]);
                }
                self.resize(self.apply(&format!("{sign}min"), &[product, product.kind.constant(greatest)]), bits, false)
            }
            ("add" | "sub" | "mul" | "and" | "or" | "xor", &[a, b]) => self.op(name, a, b),
            // These are defined only for factors that fit 24 bits.
            ("mul24", &[a, b]) => self.op("mul", a, b),
            ("mad" | "mad24", &[a, b, c]) => self.op("add", self.op("mul", a, b), c),
            ("mulhi" | "mul24hi", &[a, b]) => high_product(a, b),
            ("mad24hi", &[a, b, c]) => self.op("add", high_product(a, b), c),
            ("div" | "rem", &[a, b]) => {
                let mut is_undefined = self.compare_with("eq", b, 0);
                if ty.is_signed() {
                    let is_least = self.compare("eq", a, a.kind.constant(-1i128 << (bits - 1)));
                    is_undefined =
                        self.op("or", is_undefined, self.op("and", is_least, self.compare_with("eq", b, -1)));
                }
                self.op(&format!("{sign}{name}"), a, self.select(is_undefined, b.kind.constant(1), b))
            }
            ("max" | "min", [_, _]) => self.apply(&format!("{sign}{name}"), arguments),
            ("neg", &[a]) => self.op("sub", a.kind.constant(0), a),
            ("abs", &[a]) => self.apply("abs", &[a, I1.constant(0)]),
            ("carry", &[a, b]) => self.resize(self.compare("ult", self.op("add", a, b), a), bits, false),
            ("borrow", &[a, b]) => self.resize(self.compare("ult", a, b), bits, false),
            ("not", &[a]) => self.op_with("xor", a, -1),
            ("shl", &[a, b]) => self.shift("shl", a, b),
            ("shr", &[a, b]) => self.shift(ty.by_sign("ashr", "lshr"), a, b),
            ("bitrev", [_]) => self.apply("bitreverse", arguments),
            ("bitselect", &[mask, a, b]) => self.blend(mask, a, b),
            ("lerp", &[a, b, c]) => {
                let sum = self.op("add", self.op("add", wide(a), wide(b)), wide(self.op_with("and", c, 1)));
                self.resize(self.op_with("lshr", sum, 1), bits, false)
            }
            _ => return wrong_operands(),
        })
    }

    /// Shifts by a count that is taken modulo the width.
    fn shift(&self, op: &str, value: Value, count: Value) -> Value {
        let bits = value.kind.bits();
        self.op(op, value, self.op_with("and", self.resize(count, bits, false), bits - 1))
    }

    fn blend(&self, mask: Value, ones: Value, zeros: Value) -> Value {
        self.op("xor", zeros, self.op("and", mask, self.op("xor", ones, zeros)))
    }

    pub fn bits(&self) -> Offer {
        let (name, ty, source) = (self.inst.name, self.inst.ty, self.inst.source);
        let count = |index| self.read(index, Type::U32);
        // The ones of the field whose offset and width are the operands from `first` on.
        let field = |first: usize| -> Result<Value> {
            let ones = self.op_with("sub", self.shift("shl", kind_of(ty).constant(1), count(first + 1)?), 1);
            Ok(self.shift("shl", ones, count(first)?))
        };
        self.write(match name {
            "bitmask" if ty.width() >= 32 => field(1)?,
            "bitinsert" => {
                let (old, new) = (self.source(1)?, self.shift("shl", self.source(2)?, count(3)?));
                self.blend(field(3)?, new, old)
            }
            "bitextract" => {
                let (right, value) = (ty.by_sign("ashr", "lshr"), self.source(1)?);
                let width = self.op_with("and", count(3)?, ty.bits - 1);
                let above = self.op("sub", I32.constant(0), width);
                let extracted = self.shift(right, self.shift("shl", self.shift(right, value, count(2)?), above), above);
                self.select(self.compare_with("eq", width, 0), value.kind.constant(0), extracted)
            }
            "bitalign" | "bytealign" => {
                let bits = self.op_with("shl", self.source(3)?, if name == "bitalign" { 0 } else { 3 });
                self.apply("fshr", &[self.source(2)?, self.source(1)?, bits])
            }
            "popcount" => self.resize(self.apply("ctpop", &[self.read(1, source)?]), 32, false),
            "firstbit" | "lastbit" => {
                let mut value = self.read(1, source)?;
                if name == "firstbit" && source.is_signed() {
                    value = self.op("xor", value, self.op_with("ashr", value, source.bits - 1));
                }
                let zeros = self.apply(if name == "firstbit" { "ctlz" } else { "cttz" }, &[value, I1.constant(0)]);
                self.select(self.compare_with("eq", value, 0), I32.constant(-1), self.resize(zeros, 32, false))
            }
            "class" => self.call(I1, "amdgcn.class", &[self.read(1, source)?, count(2)?]),
            _ => return Ok(None),
        })
    }
}
