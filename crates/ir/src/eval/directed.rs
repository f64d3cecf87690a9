//! Arithmetic that rounds up, down or toward zero, in software: the host's rounding mode is not ours to change.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::{elementwise, widen};
use crate::{FloatOp, Format, Op, Round};

fn direction(round: Round) -> rustc_apfloat::Round {
    match round {
        Round::Nearest => rustc_apfloat::Round::NearestTiesToEven,
        Round::Up => rustc_apfloat::Round::TowardPositive,
        Round::Down => rustc_apfloat::Round::TowardNegative,
        Round::Zero => rustc_apfloat::Round::TowardZero,
    }
}

/// An `F32` or `F64` sum, difference, product or FMA. `None` for any other operation.
#[cold]
pub fn arithmetic(op: FloatOp, format: Format, args: [u64; 3]) -> Option<u64> {
    let (result, nearest) =
        if format == Format::F64 { in_format::<Double>(op, args)? } else { in_format::<Single>(op, args)? };
    // Which NaN comes out does not depend on the direction.
    if widen(format, result).is_nan() {
        elementwise(Op::Float(nearest, format), format.ty(), args)
    } else {
        Some(result)
    }
}

/// The result, and the same operation rounding to nearest.
fn in_format<F: Float>(op: FloatOp, args: [u64; 3]) -> Option<(u64, FloatOp)> {
    let [a, b, c] = args.map(|bits| F::from_bits(bits.into()));
    let (result, nearest) = match op {
        FloatOp::Add(round) => (a.add_r(b, direction(round)), FloatOp::Add(Round::Nearest)),
        FloatOp::Sub(round) => (a.sub_r(b, direction(round)), FloatOp::Sub(Round::Nearest)),
        FloatOp::Mul(round) => (a.mul_r(b, direction(round)), FloatOp::Mul(Round::Nearest)),
        FloatOp::Fma(round) => (a.mul_add_r(b, c, direction(round)), FloatOp::Fma(Round::Nearest)),
        _ => return None,
    };
    Some((result.value.to_bits() as u64, nearest))
}

/// Rounds to `F16` or `F32`.
#[cold]
pub fn narrow(exact: f64, to: Format, round: Round) -> u64 {
    fn into<F: Float>(exact: f64, round: Round) -> u64
    where
        Double: FloatConvert<F>,
    {
        Double::from_bits(exact.to_bits().into()).convert_r(direction(round), &mut false).value.to_bits() as u64
    }
    if to == Format::F16 { into::<Half>(exact, round) } else { into::<Single>(exact, round) }
}
