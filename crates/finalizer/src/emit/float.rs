//! Floating-point arithmetic, in every rounding mode.
//!
//! LLVM's AMDGPU back end only rounds to nearest. Sums and products in other modes are one `v_fma` between changes of
//! the hardware's mode. The rest move the nearest result by one step when their exact error calls for it.

use super::operands::{Lowering, choose, wrong_operands};
use super::text::{F32, I1, I32, Kind, Value, list};
use crate::Result;

/// Classes, for `llvm.is.fpclass`.
const INFINITE: u32 = 0x204;
const SUBNORMAL: u32 = 0x90;

/// The numbers are those of the `MODE` register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    Nearest,
    Up,
    Down,
    Zero,
}

impl Lowering<'_> {
    pub fn rounding(&self) -> Result<Round> {
        let default = if self.function.context.rounds_to_zero() { Round::Zero } else { Round::Nearest };
        choose(&[Round::Nearest, default, Round::Nearest, Round::Zero, Round::Up, Round::Down], self.inst.round)
    }

    fn is_class(&self, value: Value, classes: u32) -> Value {
        self.call(I1, "is.fpclass", &[value, I32.constant(classes)])
    }

    fn signed_zero(&self, like: Value) -> Value {
        self.apply("copysign", &[self.real(like.kind, 0.0), like])
    }

    fn negate(&self, value: Value) -> Value {
        self.define(value.kind, format_args!("fneg {value}"))
    }

    /// Applies the instruction's `ftz`.
    pub fn flush(&self, value: Value) -> Value {
        if !self.inst.modifier || !matches!(value.kind, Kind::Float(_)) {
            return value;
        }
        self.select(self.is_class(value, SUBNORMAL), self.signed_zero(value), value)
    }

    pub fn float(&self, arguments: &[Value]) -> Result<Value> {
        let (name, round) = (self.inst.name, self.rounding()?);
        let arguments: Vec<_> = arguments.iter().map(|&argument| self.flush(argument)).collect();
        let reciprocal = |value: Value| self.op("fdiv", self.real(value.kind, 1.0), value);
        Ok(self.flush(match (name, arguments.as_slice()) {
            ("add", &[a, b]) => self.sum(a, b, round),
            ("sub", &[a, b]) => self.sum(a, self.negate(b), round),
            ("mul", &[a, b]) if round == Round::Nearest => self.op("fmul", a, b),
            // Adding this zero leaves the sign of a zero product alone.
            ("mul", &[a, b]) => {
                self.fused([a, b, self.real(a.kind, if round == Round::Down { 0.0 } else { -0.0 })], round)
            }
            ("fma" | "mad" | "nfma", &[a, b, c]) => self.fused([a, b, c], round),
            ("div", &[a, b]) => self.quotient(a, b, round),
            ("sqrt" | "nsqrt", &[a]) => self.root(a, round),
            ("fract", &[a]) => self.fraction(a, round),
            ("nrcp", &[a]) => reciprocal(a),
            ("nrsqrt", &[a]) => reciprocal(self.root(a, round)),
            ("nsin" | "ncos" | "nexp2" | "nlog2", [a]) if a.kind == F32 => self.apply(&name[1..], &arguments),
            ("neg", &[a]) => self.negate(a),
            ("abs", [_]) => self.apply("fabs", &arguments),
            ("rint", [_]) => self.apply("roundeven", &arguments),
            ("ceil" | "floor" | "trunc", [_]) | ("copysign", [_, _]) => self.apply(name, &arguments),
            ("max" | "min", [_, _]) => self.apply(&format!("{name}imumnum"), &arguments),
            _ => return wrong_operands(),
        }))
    }

    fn sum(&self, a: Value, b: Value, round: Round) -> Value {
        if round == Round::Nearest { self.op("fadd", a, b) } else { self.fused([a, self.real(a.kind, 1.0), b], round) }
    }

    fn fused(&self, operands: [Value; 3], round: Round) -> Value {
        let kind = operands[0].kind;
        if round == Round::Nearest {
            return self.apply("fma", &operands);
        } else if kind.bits() == 16 {
            // Rounding twice in one direction is rounding once.
            return self.narrow(self.fused(operands.map(|value| self.cast("fpext", value, F32)), round), kind, round);
        }
        // The mode has two bits for f32 and two for f64, and takes effect after two wait states.
        let set = |round: Round| format!("s_setreg_imm32_b32 hwreg(1, 0, 4), {}\\0As_nop 1\\0A", round as u32 * 5);
        let code = format!("{}v_fma_f{} $0, $1, $2, $3\\0A{}", set(round), kind.bits(), set(Round::Nearest));
        self.define(kind, format_args!("call {kind} asm \"{code}\", \"=v,v,v,v\"({})", list(operands)))
    }

    /// The fraction, from 1/2 to 1, and the exponent. Errors are found at this scale, where nothing underflows.
    fn normalize(&self, value: Value) -> (Value, Value) {
        let pair = format!("{{{}, i32}}", value.kind);
        let parts = self.define(value.kind, format_args!("call {pair} @llvm.frexp({value})")).name;
        let part = |kind, index| self.define(kind, format_args!("extractvalue {pair} {parts}, {index}"));
        (part(value.kind, 0), part(I32, 1))
    }

    fn quotient(&self, a: Value, b: Value, round: Round) -> Value {
        let nearest = self.op("fdiv", a, b);
        if round == Round::Nearest {
            return nearest;
        }
        let ((a, a_exponent), (b, b_exponent)) = (self.normalize(a), self.normalize(b));
        let scaled = self.apply("ldexp", &[nearest, self.op("sub", b_exponent, a_exponent)]);
        let excess = self.apply("fma", &[scaled, b, self.negate(a)]);
        self.correct(nearest, self.select(self.compare_with("olt", b, 0), self.negate(excess), excess), round)
    }

    fn root(&self, a: Value, round: Round) -> Value {
        let nearest = self.apply("sqrt", &[a]);
        if round == Round::Nearest {
            return nearest;
        }
        let (root, exponent) = self.normalize(nearest);
        let square = self.apply("ldexp", &[a, self.op_with("mul", exponent, -2)]);
        self.correct(nearest, self.apply("fma", &[root, root, self.negate(square)]), round)
    }

    fn fraction(&self, a: Value, round: Round) -> Value {
        let difference = self.apply("fabs", &[self.sum(a, self.negate(self.apply("floor", &[a])), round)]);
        let below_one = self.cast("bitcast", self.op_with("sub", self.to_bits(self.real(a.kind, 1.0)), 1), a.kind);
        let fraction = self.select(self.compare_with("oge", difference, 1), below_one, difference);
        self.select(
            self.op("or", self.is_class(a, INFINITE), self.compare_with("oeq", a, 0)),
            self.signed_zero(a),
            fraction,
        )
    }

    pub fn narrow(&self, value: Value, to: Kind, round: Round) -> Value {
        let nearest = self.cast("fptrunc", value, to);
        self.correct(nearest, self.op("fsub", self.cast("fpext", nearest, value.kind), value), round)
    }

    /// `excess` has the sign of the nearest result minus the exact one. NaN counts as zero.
    fn correct(&self, nearest: Value, excess: Value, round: Round) -> Value {
        self.step(nearest, self.compare_with("ogt", excess, 0), self.compare_with("olt", excess, 0), round)
    }

    pub fn step(&self, nearest: Value, is_high: Value, is_low: Value, round: Round) -> Value {
        let bits = self.to_bits(nearest);
        let is_negative = self.compare_with("slt", bits, 0);
        let (is_wrong, shrinks) = match round {
            Round::Nearest => return nearest,
            Round::Up => (is_low, is_negative),
            Round::Down => (is_high, self.op_with("xor", is_negative, 1)),
            Round::Zero => (self.select(is_negative, is_low, is_high), I1.constant(1)),
        };
        let next = self.op("add", bits, self.select(shrinks, bits.kind.constant(-1), bits.kind.constant(1)));
        self.cast("bitcast", self.select(is_wrong, next, bits), nearest.kind)
    }
}
