//! Floating-point helpers with one use each: cube maps, lighting, and the argument reduction of `sin` and `cos`.

use wavelift_ir::Format::{F32, F64};
use wavelift_ir::{Build, FloatOp, IntOp, Number, Predicate, Relation, Round, Value};
use wavelift_isa::Type;

use super::Alu;
use crate::lifter::Result;

/// The first 1201 binary places of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

impl Alu<'_, '_> {
    /// One property of the cube face that a direction points at.
    pub(super) fn cube(&mut self) -> Result<Value> {
        let axes @ [x, y, z] = self.numbers(F32)?.map(|axis| self.flush(F32, axis));
        let [minus_x, minus_y, minus_z] = axes.map(|axis| self.float(FloatOp::Neg, F32, &[axis]));
        // For each axis, the answer on its positive face and on its negative one.
        let faces = match self.stem {
            "cubeid" => [0.0, 2.0, 4.0].map(|id| [self.real(F32, id), self.real(F32, id + 1.0)]),
            "cubesc" => [[minus_z, z], [x, x], [x, minus_x]],
            "cubetc" => [[minus_y, minus_y], [z, minus_z], [minus_y, minus_y]],
            _ => axes.map(|axis| [self.float(FloatOp::Add(Round::Nearest), F32, &[axis, axis]); 2]),
        };
        let [along_x, along_y, along_z] = [0, 1, 2].map(|axis| {
            let is_negative = self.compare_real(Relation::LESS, F32, axes[axis], 0.0);
            self.select(is_negative, faces[axis][1], faces[axis][0])
        });
        let [y_over_x, z_over_x, z_over_y] = [[y, x], [z, x], [z, y]].map(|pair| {
            let [a, b] = pair.map(|axis| self.float(FloatOp::Abs, F32, &[axis]));
            self.float_compare(Relation::GREATER_EQUAL, F32, a, b)
        });
        let (z_is_major, others) = (self.and(z_over_x, z_over_y), self.select(y_over_x, along_y, along_x));
        Ok(self.select(z_is_major, along_z, others))
    }

    pub(super) fn lighting_product(&mut self) -> Result<Value> {
        let [a, b, c] = self.numbers(F32)?;
        let (product, lowest) = (self.product_where_zero_wins(a, b), self.b32(f32::MIN.to_bits()));
        let b_is_usable = self.float_compare(Relation::GREATER, F32, b, lowest);
        let is_lit = self.compare_real(Relation::GREATER, F32, c, 0.0);
        let is_defined = self.and(b_is_usable, is_lit);
        Ok(self.select(is_defined, product, lowest))
    }

    /// `v_trig_preop_f64`: 53 places of 2/π, at their true weight. Places that could only add whole turns to a large
    /// argument are skipped.
    pub(super) fn two_over_pi_segment(&mut self) -> Result<Value> {
        let (x, segment) = (self.unflushed(0, F64)?, self.integer(1, Type::U32)?);
        let (top, segment) = (self.high(x), self.int_imm(IntOp::And, segment, 31));
        let exponent = self.field(top, 20, 11, false);
        let at_least = self.int_imm(IntOp::UMax, exponent, 1077);
        let (skipped, earlier) = (self.int_imm(IntOp::Sub, at_least, 1077), self.int_imm(IntOp::Mul, segment, 53));
        let first_place = self.add(skipped, earlier);

        let word = self.int_imm(IntOp::LShr, first_place, 6);
        let mut window = [self.b64(0); 2];
        for (index, &bits) in TWO_OVER_PI.iter().enumerate() {
            let is_here = self.compare_imm(Predicate::Eq, word, index as u64);
            let words = [self.b64(bits), self.b64(TWO_OVER_PI.get(index + 1).copied().unwrap_or(0))];
            window = [0, 1].map(|half| self.select(is_here, words[half], window[half]));
        }
        let (next, remaining) = (self.int_imm(IntOp::LShr, window[1], 1), self.not(first_place));
        let (upper, lower) = (self.shl(window[0], first_place), self.lshr(next, remaining));
        let places = self.or(upper, lower);
        let places = self.int_imm(IntOp::LShr, places, 64 - 53);
        let [high, low] =
            [self.high(places), self.low(places)].map(|half| self.convert(Number::U32, Number::Float(F64), half));
        let weight = self.real(F64, 4_294_967_296.0);
        let integer = self.float(FloatOp::Fma(Round::Nearest), F64, &[high, weight, low]);

        // The caller scales a huge argument down by 2^128, so that these places need not be denormal.
        let is_moderate = self.compare_imm(Predicate::ULt, exponent, 1968);
        let (plain, raised) = (self.b32(-53i32 as u32), self.b32(128 - 53));
        let scale = self.select(is_moderate, plain, raised);
        let scale = self.sub(scale, first_place);
        Ok(self.float(FloatOp::Ldexp, F64, &[integer, scale]))
    }
}
