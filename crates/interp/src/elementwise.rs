//! Elementwise operations: one vector loop for each common one, and a lane-by-lane loop for the rest.

use std::arch::x86_64::*;
use std::mem::transmute;

use wavelift_ir::Format::{F16, F32, F64};
use wavelift_ir::Number::{Float, S32, U32};
use wavelift_ir::{BitOp, FloatOp, IntOp, Op, Predicate, Relation, Round, Type, eval};

use crate::step::{CHUNK, Handler, Operand, Step, handler};

const TWO_TO_31: f32 = 2_147_483_648.0;

/// How a chunk of one type is read from a frame.
trait Read {
    type Lane: Copy + Into<u64>;
    unsafe fn read(step: &Step, frame: *const u8, arg: usize, chunk: usize) -> [Self::Lane; CHUNK];
}

/// How a row of one type is written to a frame, given a way to compute each chunk.
trait Write {
    unsafe fn write(step: &Step, frame: *mut u8, chunk: impl Fn(usize) -> [u64; CHUNK]);
}

macro_rules! each_lane {
    (|$lane:ident| $value:expr) => {
        each_lane!($lane, $value, 0 1 2 3 4 5 6 7)
    };
    ($lane:ident, $value:expr, $($index:literal)*) => {
        [$({ let $lane = $index; $value }),*]
    };
}

macro_rules! rows {
    ($($lane:ty),*) => {$(
        impl Read for $lane {
            type Lane = $lane;
            #[inline(always)]
            unsafe fn read(step: &Step, frame: *const u8, arg: usize, chunk: usize) -> [$lane; CHUNK] {
                // SAFETY: the caller's frame holds the step's operands.
                unsafe { *frame.add(step.args[arg] as usize + chunk * usize::from(step.strides[arg])).cast() }
            }
        }
        impl Write for $lane {
            #[inline(always)]
            unsafe fn write(step: &Step, frame: *mut u8, chunk: impl Fn(usize) -> [u64; CHUNK]) {
                for_chunks(step, #[inline(always)] |index| {
                    let lanes = chunk(index);
                    // SAFETY: the caller's frame holds the step's operands.
                    unsafe {
                        *frame.add(step.result as usize).cast::<[$lane; CHUNK]>().add(index) =
                            each_lane!(|lane| lanes[lane] as $lane);
                    }
                });
            }
        }
    )*};
}
rows!(u32, u64);

#[inline(always)]
fn for_chunks(step: &Step, mut body: impl FnMut(usize)) {
    let mut index = 0;
    loop {
        body(index);
        // The body is a vector already. This keeps the compiler from vectorising across chunks.
        // SAFETY: no instruction.
        unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) };
        index += 1;
        if index >= usize::from(step.chunks) {
            return;
        }
    }
}

/// An argument that the operation does not have.
impl Read for () {
    type Lane = u32;
    #[inline(always)]
    unsafe fn read(_: &Step, _: *const u8, _: usize, _: usize) -> [u32; CHUNK] {
        [0; CHUNK]
    }
}

impl Read for bool {
    type Lane = u32;
    #[inline(always)]
    unsafe fn read(step: &Step, frame: *const u8, arg: usize, chunk: usize) -> [u32; CHUNK] {
        // SAFETY: the caller's frame holds the step's operands, and the host has AVX2.
        unsafe {
            let bits = _mm256_set1_epi32((*frame.add(step.args[arg] as usize + chunk)).into());
            let shifted = _mm256_srlv_epi32(bits, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
            transmute(_mm256_and_si256(shifted, _mm256_set1_epi32(1)))
        }
    }
}

impl Write for bool {
    #[inline(always)]
    unsafe fn write(step: &Step, frame: *mut u8, chunk: impl Fn(usize) -> [u64; CHUNK]) {
        let mut mask = 0;
        for_chunks(
            step,
            #[inline(always)]
            |index| {
                let lanes = chunk(index);
                let signs = each_lane!(|lane| (lanes[lane] as u32).wrapping_neg());
                // SAFETY: the host has AVX2.
                let bits = unsafe { _mm256_movemask_ps(transmute::<[u32; CHUNK], __m256>(signs)) };
                mask = mask >> CHUNK | (bits as u64) << (64 - CHUNK);
            },
        );
        // SAFETY: the caller's frame holds the step's operands.
        unsafe { step.set_mask(frame, align_mask(step, mask)) }
    }
}

/// Moves a mask down from the top bits. The last lane is repeated, so a uniform mask is all zeros or all ones.
#[inline(always)]
fn align_mask(step: &Step, mask: u64) -> u64 {
    (mask as i64 >> (64 - usize::from(step.chunks) * CHUNK)) as u64
}

/// A handler that applies an expression to each lane.
macro_rules! map {
    (|$a:ident: $A:ty| -> $R:ty, $value:expr) => { map!(|$a: $A, _b: (), _c: ()| -> $R, $value) };
    (|$a:ident: $A:ty, $b:ident: $B:ty| -> $R:ty, $value:expr) => { map!(|$a: $A, $b: $B, _c: ()| -> $R, $value) };
    (|$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty| -> $R:ty, $value:expr) => {
        handler!(|step, frame, _machine| {
            #[inline]
            fn one($a: u64, $b: u64, $c: u64) -> u64 {
                $value
            }
            let step = &{ *step };
            <$R>::write(step, frame, |chunk| {
                let a = <$A as Read>::read(step, frame, 0, chunk);
                let b = <$B as Read>::read(step, frame, 1, chunk);
                let c = <$C as Read>::read(step, frame, 2, chunk);
                each_lane!(|lane| one(a[lane].into(), b[lane].into(), c[lane].into()))
            })
        })
    };
}

/// A handler that applies an expression to whole masks.
macro_rules! on_masks {
    (|$($name:ident = $index:literal),*| $value:expr) => {
        handler!(|step, frame, _machine| {
            $(let $name = step.mask(frame, $index);)*
            step.set_mask(frame, $value)
        })
    };
}

/// A handler that applies an expression to whole chunks of `B32`.
macro_rules! on_vectors {
    (|$a:ident| $value:expr) => {
        handler!(|step, frame, _machine| u32::write(step, frame, |chunk| {
            let $a = transmute::<[u32; CHUNK], __m256i>(u32::read(step, frame, 0, chunk));
            let lanes = transmute::<__m256i, [u32; CHUNK]>($value);
            each_lane!(|lane| lanes[lane].into())
        }))
    };
}

/// The handler that copies a value, and spreads it if it is uniform.
pub(crate) fn copy(ty: Type) -> Handler {
    match ty {
        Type::Bool => on_masks!(|a = 0| a),
        Type::B64 => map!(|a: u64| -> u64, a),
        _ => map!(|a: u32| -> u32, a),
    }
}

/// The vector loop for an operation, if it has one.
pub(crate) fn tuned(op: Op, args: &[Operand]) -> Option<Handler> {
    let ty = args.first()?.ty;
    // Matches the operations listed, each with a handler in which `OP` is that operation.
    macro_rules! choose {
        ($subject:expr, $Kind:ty, [$($choice:expr),*], $handler:expr) => {
            $({
                const OP: $Kind = $choice;
                if $subject == OP {
                    return Some($handler);
                }
            })*
        };
    }
    macro_rules! integers {
        ($T:ty, $ty:expr) => {{
            use {BitOp::*, IntOp::*, Predicate::*};
            match op {
                Op::Int(op) => {
                    choose!(op, IntOp, [Add, Sub, Mul, And, Or, Xor], map!(|a: $T, b: $T| -> $T, eval::int(OP, $ty, a, b)));
                    choose!(op, IntOp, [Shl, LShr, AShr], map!(|a: $T, b: u32| -> $T, eval::int(OP, $ty, a, b)));
                }
                Op::Bits(op) => {
                    choose!(op, BitOp, [Not, Popcount], map!(|a: $T| -> $T, eval::bits(OP, $ty, a)));
                }
                Op::Compare(predicate) => {
                    choose!(
                        predicate,
                        Predicate,
                        [Eq, Ne, ULt, ULe, SLt, SLe],
                        map!(|a: $T, b: $T| -> bool, eval::compare(OP, $ty, a, b).into())
                    );
                }
                _ => {}
            }
        }};
    }
    macro_rules! floats {
        ($T:ty, $format:expr) => {{
            use {FloatOp::*, Round::Nearest};
            const fn of(op: FloatOp) -> Op {
                Op::Float(op, $format)
            }
            choose!(op, Op, [of(Fma(Nearest))], map!(|a: $T, b: $T, c: $T| -> $T, evaluate(OP, [a, b, c])));
            choose!(
                op,
                Op,
                [of(Add(Nearest)), of(Sub(Nearest)), of(Mul(Nearest)), of(Div)],
                map!(|a: $T, b: $T| -> $T, evaluate(OP, [a, b, 0]))
            );
            choose!(
                op,
                Op,
                [of(Sqrt), of(Neg), of(Abs), of(Floor), of(Ceil), of(Trunc), of(RoundEven)],
                map!(|a: $T| -> $T, evaluate(OP, [a, 0, 0]))
            );
        }};
    }
    const fn convert(from: wavelift_ir::Number, to: wavelift_ir::Number) -> Op {
        Op::Convert { from, to, round: Round::Nearest }
    }

    match ty {
        Type::B32 => integers!(u32, Type::B32),
        Type::B64 => integers!(u64, Type::B64),
        _ => {}
    }
    floats!(u32, F32);
    floats!(u64, F64);
    if let (Op::Int(op), Type::B32) = (op, ty) {
        use IntOp::*;
        choose!(
            op,
            IntOp,
            [MulHiU, MulHiS, UMin, UMax, SMin, SMax],
            map!(|a: u32, b: u32| -> u32, eval::int(OP, Type::B32, a, b))
        );
    }
    if let (Op::Bits(op), Type::B32) = (op, ty) {
        choose!(op, BitOp, [BitOp::Clz, BitOp::Ctz], map!(|a: u32| -> u32, eval::bits(OP, Type::B32, a)));
    }
    choose!(op, Op, [Op::AddCarry, Op::SubBorrow], map!(|a: u32, b: u32, c: bool| -> bool, evaluate(OP, [a, b, c])));
    choose!(op, Op, [Op::Pack], map!(|a: u32, b: u32| -> u64, evaluate(OP, [a, b, 0])));
    choose!(
        op,
        Op,
        [
            Op::ZeroExtend,
            Op::SignExtend,
            convert(Float(F32), Float(F64)),
            convert(S32, Float(F64)),
            convert(U32, Float(F64))
        ],
        map!(|a: u32| -> u64, evaluate(OP, [a, 0, 0]))
    );
    choose!(
        op,
        Op,
        [Op::Low, Op::High, convert(Float(F64), Float(F32)), convert(Float(F64), S32), convert(Float(F64), U32)],
        map!(|a: u64| -> u32, evaluate(OP, [a, 0, 0]))
    );
    choose!(
        op,
        Op,
        [convert(S32, Float(F32)), convert(U32, Float(F32))],
        map!(|a: u32| -> u32, evaluate(OP, [a, 0, 0]))
    );
    Some(match (op, ty) {
        (Op::Int(IntOp::And), Type::Bool) => on_masks!(|a = 0, b = 1| a & b),
        (Op::Int(IntOp::Or), Type::Bool) => on_masks!(|a = 0, b = 1| a | b),
        (Op::Int(IntOp::Xor), Type::Bool) => on_masks!(|a = 0, b = 1| a ^ b),
        (Op::Bits(BitOp::Not), Type::Bool) => on_masks!(|a = 0| !a),
        (Op::Select, _) => match args[1].ty {
            Type::Bool => on_masks!(|a = 0, b = 1, c = 2| a & b | !a & c),
            Type::B64 => map!(|a: bool, b: u64, c: u64| -> u64, if a != 0 { b } else { c }),
            _ => map!(|a: bool, b: u32, c: u32| -> u32, if a != 0 { b } else { c }),
        },
        (Op::FloatCompare(relation, format @ (F32 | F64)), _) => return float_compare(relation, format == F64),
        (Op::Convert { from: Float(F32), to: S32, .. }, _) => on_vectors!(|a| {
            // The instruction gives the least integer for all that is out of range.
            let a = _mm256_castsi256_ps(a);
            let too_large = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_GE_OQ>(a, _mm256_set1_ps(TWO_TO_31)));
            let is_number = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_ORD_Q>(a, a));
            _mm256_and_si256(_mm256_xor_si256(_mm256_cvttps_epi32(a), too_large), is_number)
        }),
        (Op::Convert { from: Float(F32), to: U32, .. }, _) => on_vectors!(|a| {
            // The maximum turns a NaN into its second argument.
            let (a, half) = (_mm256_max_ps(_mm256_castsi256_ps(a), _mm256_setzero_ps()), _mm256_set1_ps(TWO_TO_31));
            let (low, high) = (_mm256_cvttps_epi32(a), _mm256_cvttps_epi32(_mm256_sub_ps(a, half)));
            let too_large = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_GE_OQ>(a, _mm256_add_ps(half, half)));
            _mm256_or_si256(_mm256_or_si256(low, _mm256_and_si256(high, _mm256_srai_epi32::<31>(low))), too_large)
        }),
        (Op::Convert { from: Float(F16), to: Float(F32), .. }, _) => on_vectors!(|a| {
            let halves = _mm256_and_si256(a, _mm256_set1_epi32(0xffff));
            let packed = _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves));
            _mm256_castps_si256(_mm256_cvtph_ps(packed))
        }),
        (Op::Convert { from: Float(F32), to: Float(F16), round }, _) => {
            macro_rules! narrow {
                ($mode:expr) => {
                    on_vectors!(|a| _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<$mode>(_mm256_castsi256_ps(a))))
                };
            }
            match round {
                Round::Nearest => narrow!(_MM_FROUND_TO_NEAREST_INT),
                Round::Up => narrow!(_MM_FROUND_TO_POS_INF),
                Round::Down => narrow!(_MM_FROUND_TO_NEG_INF),
                Round::Zero => narrow!(_MM_FROUND_TO_ZERO),
            }
        }
        _ => return None,
    })
}

fn float_compare(relation: Relation, wide: bool) -> Option<Handler> {
    macro_rules! by_relation {
        ($($relation:literal => $predicate:ident),*) => {
            match (relation.0, wide) {
                $(($relation, false) => handler!(|step, frame, _machine| bool::write(step, frame, |chunk| {
                    let read = |arg| transmute::<[u32; CHUNK], __m256>(u32::read(step, frame, arg, chunk));
                    let holds = transmute::<__m256, [u32; CHUNK]>(_mm256_cmp_ps::<$predicate>(read(0), read(1)));
                    each_lane!(|lane| (holds[lane] >> 31).into())
                })),
                ($relation, true) => handler!(|step, frame, _machine| bool::write(step, frame, |chunk| {
                    let read = |arg| transmute::<[u64; CHUNK], [__m256d; 2]>(u64::read(step, frame, arg, chunk));
                    let ([a, b], [c, d]) = (read(0), read(1));
                    let holds = [_mm256_cmp_pd::<$predicate>(a, c), _mm256_cmp_pd::<$predicate>(b, d)];
                    let holds = transmute::<[__m256d; 2], [u64; CHUNK]>(holds);
                    each_lane!(|lane| holds[lane] >> 63)
                })),)*
                _ => return None,
            }
        };
    }
    Some(by_relation!(
        1 => _CMP_LT_OQ, 2 => _CMP_EQ_OQ, 3 => _CMP_LE_OQ, 4 => _CMP_GT_OQ, 5 => _CMP_NEQ_OQ, 6 => _CMP_GE_OQ,
        7 => _CMP_ORD_Q, 8 => _CMP_UNORD_Q, 9 => _CMP_NGE_UQ, 10 => _CMP_EQ_UQ, 11 => _CMP_NGT_UQ,
        12 => _CMP_NLE_UQ, 13 => _CMP_NEQ_UQ, 14 => _CMP_NLT_UQ
    ))
}

/// For the operations whose meaning does not depend on their argument's type.
#[inline(always)]
fn evaluate(op: Op, args: [u64; 3]) -> u64 {
    eval::elementwise(op, Type::B32, args).unwrap_or_default()
}

/// Runs any elementwise operation that is not compound.
pub(crate) const GENERAL: Handler = handler!(|step, frame, machine| {
    let detail = machine.detail(step);
    let (op, result, mut mask) = (detail.op, detail.results[0], 0);
    for lane in 0..if result.uniform { 1 } else { usize::from(step.chunks) * CHUNK } {
        let args = std::array::from_fn(|index| detail.args.get(index).map_or(0, |arg| arg.get(frame, lane)));
        let bits = eval::elementwise(op, detail.args[0].ty, args).expect("it is not compound");
        match result.ty {
            _ if result.uniform => result.splat(frame, bits),
            Type::Bool => mask |= bits << lane,
            _ => result.set(frame, lane, bits),
        }
    }
    if result.ty == Type::Bool && !result.uniform {
        step.set_mask(frame, mask);
    }
});
