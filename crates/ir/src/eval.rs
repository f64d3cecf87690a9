//! What the elementwise operations and the atomics compute, one lane at a time. Values are bits, extended with zeros.
//!
//! The functions are inlined, so that a loop over lanes with a constant operation becomes vector code.

mod directed;

use half::{bf16, f16};

use crate::{AtomicOp, BitOp, FloatOp, Format, IntOp, Number, Op, Predicate, Relation, Round, Type};

/// Evaluates an elementwise operation that is not compound. `ty` is the type of its first argument.
#[inline(always)]
pub fn elementwise(op: Op, ty: Type, [a, b, c]: [u64; 3]) -> Option<u64> {
    use FloatOp::{Add, Fma, Mul, Sub};
    Some(match op {
        Op::Int(op) => int(op, ty, a, b),
        Op::Bits(op) => bits(op, ty, a),
        Op::Compare(predicate) => compare(predicate, ty, a, b).into(),
        Op::AddCarry => (a + b + c) >> 32,
        Op::SubBorrow => (a < b + c).into(),
        Op::Select => [c, b][usize::from(a != 0)],
        Op::ZeroExtend => a,
        Op::SignExtend => a as i32 as u64,
        Op::Pack => a | b << 32,
        Op::Low => a & 0xffff_ffff,
        Op::High => a >> 32,
        Op::Float(op @ (Add(round) | Sub(round) | Mul(round) | Fma(round)), format)
            if round != Round::Nearest && format != Format::F16 =>
        {
            directed::arithmetic(op, format, [a, b, c])?
        }
        Op::Float(op, Format::F32) => float32(op, [a as u32, b as u32, c as u32])?.into(),
        Op::Float(op, Format::F64) => float64(op, [a, b, c])?,
        Op::FloatCompare(relation, format) => float_compare(relation, format, a, b).into(),
        Op::Convert { from, to, round } if !op.is_compound() => convert(from, to, round, a),
        _ => return None,
    })
}

/// [`Op::Int`]
#[inline(always)]
pub fn int(op: IntOp, ty: Type, a: u64, b: u64) -> u64 {
    let amount = b as u32 & (ty.bits() - 1);
    ty.ones()
        & match op {
            IntOp::Add => a.wrapping_add(b),
            IntOp::Sub => a.wrapping_sub(b),
            IntOp::Mul => a.wrapping_mul(b),
            IntOp::MulHiU => a.wrapping_mul(b) >> 32,
            IntOp::MulHiS => (ty.signed(a).wrapping_mul(ty.signed(b)) >> 32) as u64,
            IntOp::And => a & b,
            IntOp::Or => a | b,
            IntOp::Xor => a ^ b,
            IntOp::Shl => a << amount,
            IntOp::LShr => a >> amount,
            IntOp::AShr => (ty.signed(a) >> amount) as u64,
            IntOp::UMin => a.min(b),
            IntOp::UMax => a.max(b),
            IntOp::SMin => ty.signed(a).min(ty.signed(b)) as u64,
            IntOp::SMax => ty.signed(a).max(ty.signed(b)) as u64,
        }
}

/// [`Op::Bits`]
#[inline(always)]
pub fn bits(op: BitOp, ty: Type, a: u64) -> u64 {
    let unused = 64 - ty.bits();
    match op {
        BitOp::Not => !a & ty.ones(),
        BitOp::Popcount => a.count_ones().into(),
        BitOp::Clz => (a.leading_zeros() - unused).into(),
        BitOp::Ctz => a.trailing_zeros().min(ty.bits()).into(),
        BitOp::Reverse => a.reverse_bits() >> unused,
    }
}

/// [`Op::Compare`]
#[inline(always)]
pub fn compare(predicate: Predicate, ty: Type, a: u64, b: u64) -> bool {
    match predicate {
        Predicate::Eq => a == b,
        Predicate::Ne => a != b,
        Predicate::ULt => a < b,
        Predicate::ULe => a <= b,
        Predicate::SLt => ty.signed(a) < ty.signed(b),
        Predicate::SLe => ty.signed(a) <= ty.signed(b),
    }
}

macro_rules! float_primitives {
    ($name:ident, $float:ty, $bits:ty) => {
        #[inline(always)]
        fn $name(op: FloatOp, args: [$bits; 3]) -> Option<$bits> {
            let (a, b, c) = (<$float>::from_bits(args[0]), <$float>::from_bits(args[1]), <$float>::from_bits(args[2]));
            // The C library's rounding functions need not quiet a NaN.
            let quiet = |x: $float| {
                <$float>::from_bits(x.to_bits() | <$bits>::from(x.is_nan()) << (<$float>::MANTISSA_DIGITS - 2))
            };
            let result = match op {
                FloatOp::Add(Round::Nearest) => a + b,
                FloatOp::Sub(Round::Nearest) => a - b,
                FloatOp::Mul(Round::Nearest) => a * b,
                FloatOp::Fma(Round::Nearest) => a.mul_add(b, c),
                FloatOp::Div => a / b,
                FloatOp::Sqrt => a.sqrt(),
                FloatOp::Neg => -a,
                FloatOp::Abs => a.abs(),
                FloatOp::Floor => quiet(a.floor()),
                FloatOp::Ceil => quiet(a.ceil()),
                FloatOp::Trunc => quiet(a.trunc()),
                FloatOp::RoundEven => quiet(a.round_ties_even()),
                _ => return None,
            };
            Some(result.to_bits())
        }
    };
}
float_primitives!(float32, f32, u32);
float_primitives!(float64, f64, u64);

/// The number that some bits stand for. Every format widens exactly.
#[inline(always)]
pub fn widen(format: Format, bits: u64) -> f64 {
    match format {
        Format::F16 => f16::from_bits(bits as u16).to_f64(),
        Format::F32 => f32::from_bits(bits as u32).into(),
        Format::F64 => f64::from_bits(bits),
    }
}

/// [`Op::FloatCompare`]
#[inline(always)]
pub fn float_compare(relation: Relation, format: Format, a: u64, b: u64) -> bool {
    let (a, b) = (widen(format, a), widen(format, b));
    let outcome = u8::from(a < b) | u8::from(a == b) << 1 | u8::from(a > b) << 2;
    relation.0 & if outcome == 0 { Relation::UNORDERED.0 } else { outcome } != 0
}

#[inline(always)]
fn convert(from: Number, to: Number, round: Round, a: u64) -> u64 {
    let exact = match from {
        Number::Float(format) => widen(format, a),
        Number::S32 => (a as i32).into(),
        Number::U32 => (a as u32).into(),
    };
    match (to, round) {
        (Number::S32, _) => (exact as i32 as u32).into(),
        (Number::U32, _) => (exact as u32).into(),
        (Number::Float(Format::F64), _) => exact.to_bits(),
        (Number::Float(Format::F32), Round::Nearest) => (exact as f32).to_bits().into(),
        (Number::Float(Format::F16), Round::Nearest) => f16::from_f32(exact as f32).to_bits().into(),
        (Number::Float(format), _) => directed::narrow(exact, format, round),
    }
}

/// What an atomic leaves in memory. Only [`AtomicOp::CompareSwap`] reads `expected`.
#[inline(always)]
pub fn atomic(op: AtomicOp, ty: Type, old: u64, operand: u64, expected: u64) -> u64 {
    let integer = |op| int(op, ty, old, operand);
    let format = if ty == Type::B64 { Format::F64 } else { Format::F32 };
    let halves = |add: fn(u16, u16) -> u16| {
        u64::from(add(old as u16, operand as u16)) | u64::from(add((old >> 16) as u16, (operand >> 16) as u16)) << 16
    };
    let extreme = |wanted| {
        let (kept, offered) = (widen(format, old), widen(format, operand));
        if !offered.is_nan() && (kept.is_nan() || offered.total_cmp(&kept) == wanted) { operand } else { old }
    };
    match op {
        AtomicOp::Swap => operand,
        AtomicOp::CompareSwap => [old, operand][usize::from(old == expected)],
        AtomicOp::Add => integer(IntOp::Add),
        AtomicOp::Sub => integer(IntOp::Sub),
        AtomicOp::And => integer(IntOp::And),
        AtomicOp::Or => integer(IntOp::Or),
        AtomicOp::Xor => integer(IntOp::Xor),
        AtomicOp::UMin => integer(IntOp::UMin),
        AtomicOp::UMax => integer(IntOp::UMax),
        AtomicOp::SMin => integer(IntOp::SMin),
        AtomicOp::SMax => integer(IntOp::SMax),
        AtomicOp::Inc if old >= operand => 0,
        AtomicOp::Inc => old + 1,
        AtomicOp::Dec if old == 0 || old > operand => operand,
        AtomicOp::Dec => old - 1,
        AtomicOp::FAdd if ty == Type::B64 => (f64::from_bits(old) + f64::from_bits(operand)).to_bits(),
        AtomicOp::FAdd => (f32::from_bits(old as u32) + f32::from_bits(operand as u32)).to_bits().into(),
        AtomicOp::FMin => extreme(std::cmp::Ordering::Less),
        AtomicOp::FMax => extreme(std::cmp::Ordering::Greater),
        AtomicOp::PackedAddF16 => halves(|a, b| (f16::from_bits(a) + f16::from_bits(b)).to_bits()),
        AtomicOp::PackedAddBf16 => halves(|a, b| (bf16::from_bits(a) + bf16::from_bits(b)).to_bits()),
    }
}
