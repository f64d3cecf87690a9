//! Moves, the elements of packed values, and arithmetic element by element.

use super::operands::{Lowering, Offer, choose, kind_of, unsupported, wrong_operands};
use super::text::{F32, I32, Kind, Value};
use crate::Result;
use crate::brig::{Class, Type};

/// For each source, whether its elements are used (`p`) or just its lowest (`s`). Saturating forms follow.
const PACKINGS: [&str; 13] = ["", "pp", "ps", "sp", "ss", "s", "p", "pp", "ps", "sp", "ss", "s", "p"];
const FIRST_SATURATING: u8 = 7;

impl Lowering<'_> {
    fn lanes(&self, index: usize, ty: Type) -> Result<Vec<Value>> {
        Ok(self.split(self.to_bits(self.read(index, ty)?), kind_of(ty.element())))
    }

    /// Arithmetic, comparison and conversion. A scalar is a packed value with one element.
    pub fn arithmetic(&self) -> Result {
        let (name, ty) = (self.inst.name, self.inst.ty);
        let source = if matches!(name, "cmp" | "cvt") { self.inst.source } else { ty };
        if !Self::is_arithmetic(name) {
            return unsupported();
        } else if source.lanes != ty.lanes || ty == Type::NONE || self.inst.operands.len() > 4 {
            return wrong_operands();
        }
        let packing = choose(&PACKINGS, self.inst.pack)?;
        let mut sources = Vec::new();
        for index in 1..self.inst.operands.len() {
            sources.push(match (name, index, packing.as_bytes().get(index - 1)) {
                ("shl" | "shr", 2, _) => vec![self.resize(self.read(2, Type::U32)?, ty.bits, false)],
                (_, _, Some(b's')) => self.lanes(index, source)?[..1].to_vec(),
                _ => self.lanes(index, source)?,
            });
        }
        // With only lowest elements for sources, the destination's others stay.
        let keeps_rest = matches!(packing, "s" | "ss");
        let mut results = Vec::new();
        for lane in 0..if keeps_rest { 1 } else { ty.lanes as usize } {
            let arguments: Vec<_> = sources.iter().map(|lanes| lanes[lane % lanes.len()]).collect();
            results.push(match (name, arguments.as_slice()) {
                ("cmp", &[a, b]) => self.comparison(a, b)?,
                ("cvt", &[a]) => self.conversion(a)?,
                _ if ty.is_float() => self.float(&arguments)?,
                _ => self.integer(&arguments, self.inst.pack >= FIRST_SATURATING)?,
            });
        }
        if keeps_rest {
            results.extend(&self.lanes(0, ty)?[1..]);
        }
        self.write(self.join(&results)).map(drop)
    }

    fn is_arithmetic(name: &str) -> bool {
        let names = "abs add and bitrev bitselect borrow carry ceil cmp copysign cvt div floor fma fract lerp mad mad24 \
                     mad24hi max min mul mul24 mul24hi mulhi ncos neg nexp2 nfma nlog2 not nrcp nrsqrt nsin nsqrt or \
                     rem rint shl shr sqrt sub trunc xor";
        names.split(' ').any(|known| known == name)
    }

    pub fn packed(&self) -> Offer {
        let (ty, source) = (self.inst.ty, self.inst.source);
        let count = ty.lanes as usize;
        let pieces = match self.inst.name {
            "mov" => vec![self.source(1)?],
            "combine" => self.read_vector(1, source)?,
            "expand" if ty.width() >= 32 => {
                return self.write_vector(&self.split(self.read(1, source)?, kind_of(ty))).map(Some);
            }
            "cmov" => {
                let conditions =
                    self.lanes(1, if count == 1 { Type::B1 } else { Type { class: Class::Unsigned, ..ty } })?;
                let (yes, no) = (self.lanes(2, ty)?, self.lanes(3, ty)?);
                (0..count).map(|at| self.select(self.compare_with("ne", conditions[at], 0), yes[at], no[at])).collect()
            }
            "shuffle" if count <= 8 => {
                let (halves, indices) = ([self.lanes(1, ty)?, self.lanes(2, ty)?], self.constant(3)? as usize);
                (0..count)
                    .map(|at| halves[2 * at / count][(indices >> (at * count.ilog2() as usize)) % count])
                    .collect()
            }
            name @ ("unpacklo" | "unpackhi") => {
                let (sources, first) =
                    ([self.lanes(1, ty)?, self.lanes(2, ty)?], if name == "unpacklo" { 0 } else { count / 2 });
                (0..count).map(|at| sources[at % 2][first + at / 2]).collect()
            }
            "pack" => {
                let (old, new) = (self.lanes(1, ty)?, self.resize(self.to_bits(self.read(2, source)?), ty.bits, false));
                let index = self.op_with("and", self.read(3, Type::U32)?, ty.lanes - 1);
                (0..)
                    .zip(old)
                    .map(|(at, old)| self.select(self.compare_with("eq", index, at), new, self.to_bits(old)))
                    .collect()
            }
            "unpack" => vec![self.resize(self.element()?, ty.bits, source.is_signed())],
            "unpackcvt" => vec![self.cast("uitofp", self.element()?, F32)],
            "packcvt" => {
                let byte = |value| self.call(Kind::Int(8), "fptoui.sat", &[self.apply("roundeven", &[value])]);
                (1..=4).map(|index| self.read(index, source).map(byte)).collect::<Result<_>>()?
            }
            name @ ("sad" | "sadhi") => {
                let pairs = self.lanes(1, source)?.into_iter().zip(self.lanes(2, source)?);
                let distances =
                    pairs.map(|(a, b)| self.op("sub", self.apply("umax", &[a, b]), self.apply("umin", &[a, b])));
                let sum = distances
                    .fold(I32.constant(0), |sum, distance| self.op("add", sum, self.resize(distance, 32, false)));
                vec![self.op("add", self.op_with("shl", sum, if name == "sad" { 0 } else { 16 }), self.source(3)?)]
            }
            _ => return Ok(None),
        };
        self.write(self.join(&pieces))
    }

    /// The bits of the element of the first source that the second names.
    fn element(&self) -> Result<Value> {
        let source = self.inst.source;
        let index = self.op_with("and", self.read(2, Type::U32)?, source.lanes - 1);
        let start = self.resize(self.op_with("mul", index, source.bits), source.width(), false);
        Ok(self.resize(self.op("lshr", self.read(1, source)?, start), source.bits, false))
    }
}
