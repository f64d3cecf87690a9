//! The elementwise operations, and the matrix instructions.

use wavelift_ir::{BitOp, Element, FloatOp, Format, IntOp, Matrix, Number, Op, Predicate, Round, Value};

use super::Emitter;
use super::text::{Kind, Register, vector};

/// By [`Relation`](wavelift_ir::Relation), from 1 to 14.
const RELATIONS: [&str; 14] =
    ["lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"];

fn float_type(format: Format) -> &'static str {
    ["f16", "f32", "f64"][format as usize]
}

fn rounding(round: Round) -> &'static str {
    match round {
        Round::Nearest => ".rn",
        Round::Up => ".rp",
        Round::Down => ".rm",
        Round::Zero => ".rz",
    }
}

fn list(registers: &[Register]) -> String {
    vector(registers).trim_matches(['{', '}']).to_owned()
}

impl Emitter<'_> {
    pub(super) fn elementwise(&mut self, value: Value) {
        let (inst, d, args) = (&self.f[value], self.register(value), self.arguments(value));
        let (a, operands, bits, text) = (args[0], list(&args), self.f[inst.args[0]].ty.bits(), &mut self.text);
        match inst.op {
            Op::Int(op) => self.integer(value, op),
            Op::Bits(BitOp::Not) => put!(text, "not.{} {d}, {a}", d.kind),
            Op::Bits(BitOp::Reverse) => put!(text, "brev.b{bits} {d}, {a}"),
            Op::Bits(op) => {
                let source = text.register(a.kind);
                put!(text, "{}.b{bits} {source}, {a}", if op == BitOp::Ctz { "brev" } else { "mov" });
                let name = if op == BitOp::Popcount { "popc" } else { "clz" };
                let count = def!(text, B32, "{name}.b{bits}", "{source}");
                put!(text, "cvt.u{bits}.u32 {d}, {count}");
            }
            Op::Compare(predicate) if a.kind == Kind::Predicate => {
                let [a, b] = [a, args[1]].map(|truth| def!(text, B32, "selp.b32", "-1, 0, {truth}"));
                put!(text, "setp.{}32 {d}, {a}, {b}", comparison(predicate));
            }
            Op::Compare(predicate) => put!(text, "setp.{}{bits} {d}, {operands}", comparison(predicate)),
            Op::AddCarry | Op::SubBorrow => {
                let name = if inst.op == Op::AddCarry { "add" } else { "sub" };
                let [a, b] = [a, args[1]].map(|half| def!(text, B64, "cvt.u64.u32", "{half}"));
                let carry = def!(text, B64, "selp.b64", "1, 0, {}", args[2]);
                let partial = def!(text, B64, "{name}.u64", "{a}, {b}");
                let whole = def!(text, B64, "{name}.u64", "{partial}, {carry}");
                let (_, high) = self.halves(whole);
                put!(self.text, "setp.ne.u32 {d}, {high}, 0");
            }
            Op::Select if d.kind == Kind::Predicate => {
                let chosen = def!(text, Predicate, "and.pred", "{a}, {}", args[1]);
                let other = def!(text, Predicate, "and.pred", "!{a}, {}", args[2]);
                put!(text, "or.pred {d}, {chosen}, {other}");
            }
            Op::Select => put!(text, "selp.{} {d}, {}, {}, {a}", d.kind, args[1], args[2]),
            Op::ZeroExtend => put!(text, "cvt.u64.u32 {d}, {a}"),
            Op::SignExtend => put!(text, "cvt.s64.s32 {d}, {a}"),
            Op::Pack => put!(text, "mov.b64 {d}, {{{operands}}}"),
            Op::Low => put!(text, "cvt.u32.u64 {d}, {a}"),
            Op::High => put!(text, "mov.b64 {{_, {d}}}, {a}"),
            Op::Float(op, format) => self.float(value, op, format),
            Op::FloatCompare(relation, format) => match relation.0 & 15 {
                always @ (0 | 15) => put!(text, "mov.pred {d}, {}", always & 1),
                outcomes => {
                    let (name, operands) = (RELATIONS[usize::from(outcomes) - 1], self.floats(value, format));
                    put!(self.text, "setp.{name}.{} {d}, {operands}", float_type(format));
                }
            },
            Op::Convert { from, to, round } => self.convert(value, from, to, round),
            other => unreachable!("{other:?} is lowered before PTX is written"),
        }
    }

    fn integer(&mut self, value: Value, op: IntOp) {
        let (inst, d, args) = (&self.f[value], self.register(value), self.arguments(value));
        let (bits, a, mut b, text) = (inst.ty.bits(), args[0], args[1], &mut self.text);
        let below = |index: usize, limit: u64| self.ranges.of(inst.args[index]).max < limit;
        let name = match op {
            IntOp::And => return put!(text, "and.{} {d}, {a}, {b}", d.kind),
            IntOp::Or => return put!(text, "or.{} {d}, {a}, {b}", d.kind),
            IntOp::Xor => return put!(text, "xor.{} {d}, {a}, {b}", d.kind),
            IntOp::Mul if bits == 64 && below(0, 1 << 32) && below(1, 1 << 32) => {
                let [a, b] = [a, b].map(|wide| def!(text, B32, "cvt.u32.u64", "{wide}"));
                return put!(text, "mul.wide.u32 {d}, {a}, {b}");
            }
            IntOp::Mul | IntOp::MulHiU if self.wide_products.contains(&inst.args) => {
                let (whole, other) = (def!(text, B64, "mul.wide.u32", "{a}, {b}"), text.register(Kind::B32));
                return put!(
                    text,
                    "mov.b64 {}, {whole}",
                    vector(&if op == IntOp::Mul { [d, other] } else { [other, d] })
                );
            }
            IntOp::Add => "add.s",
            IntOp::Sub => "sub.s",
            IntOp::Mul => "mul.lo.s",
            IntOp::MulHiU => "mul.hi.u",
            IntOp::MulHiS => "mul.hi.s",
            IntOp::Shl => "shl.b",
            IntOp::LShr => "shr.u",
            IntOp::AShr => "shr.s",
            IntOp::UMin => "min.u",
            IntOp::UMax => "max.u",
            IntOp::SMin => "min.s",
            IntOp::SMax => "max.s",
        };
        if matches!(op, IntOp::Shl | IntOp::LShr | IntOp::AShr) && !below(1, bits.into()) {
            b = def!(text, B32, "and.b32", "{b}, {}", bits - 1);
        }
        put!(text, "{name}{bits} {d}, {a}, {b}");
    }

    /// An instruction's arguments as operands of this format.
    fn floats(&mut self, value: Value, format: Format) -> String {
        let f = self.f;
        let operand = |&arg: &Value| match f[arg].op {
            _ if format == Format::F16 => {
                let whole = self.register(arg);
                def!(self.text, B16, "cvt.u16.u32", "{whole}")
            }
            Op::Float(FloatOp::Neg | FloatOp::Abs, of) if of == format => self.modified[&arg],
            _ => self.register(arg),
        };
        list(&f[value].args.iter().map(operand).collect::<Vec<_>>())
    }

    /// Writes `name d, operands`, through a 16-bit register if the result is an `F16`.
    fn write_float(&mut self, d: Register, is_half: bool, name: &str, operands: &str) {
        if is_half {
            let half = def!(self.text, B16, "{name}", "{operands}");
            return put!(self.text, "cvt.u32.u16 {d}, {half}");
        }
        put!(self.text, "{name} {d}, {operands}");
    }

    fn float(&mut self, value: Value, op: FloatOp, format: Format) {
        let (d, ty, operands) = (self.register(value), float_type(format), self.floats(value, format));
        let name = match op {
            FloatOp::Neg | FloatOp::Abs => {
                let (sign, a, modified) = (format.sign_bit(), self.arguments(value)[0], self.text.register(d.kind));
                let (name, bitwise, mask) =
                    if op == FloatOp::Neg { ("neg", "xor", sign) } else { ("abs", "and", sign - 1) };
                put!(self.text, "{bitwise}.{} {d}, {a}, {mask:#x}", d.kind);
                self.modified.insert(value, modified);
                return put!(self.text, "{name}.{ty} {modified}, {operands}");
            }
            FloatOp::Flush => return put!(self.text, "add.rn.ftz.f32 {d}, {operands}, 0f80000000"),
            FloatOp::Add(round) => format!("add{}", rounding(round)),
            FloatOp::Sub(round) => format!("sub{}", rounding(round)),
            FloatOp::Mul(round) => format!("mul{}", rounding(round)),
            FloatOp::Fma(round) => format!("fma{}", rounding(round)),
            FloatOp::Div => "div.rn".into(),
            FloatOp::Sqrt => "sqrt.rn".into(),
            FloatOp::Floor => format!("cvt.rmi.{ty}"),
            FloatOp::Ceil => format!("cvt.rpi.{ty}"),
            FloatOp::Trunc => format!("cvt.rzi.{ty}"),
            FloatOp::RoundEven => format!("cvt.rni.{ty}"),
            FloatOp::Min => "min".into(),
            FloatOp::Max => "max".into(),
            // AMD's flush denormals too.
            FloatOp::Rcp => "rcp.approx.ftz".into(),
            FloatOp::Rsq => "rsqrt.approx.ftz".into(),
            FloatOp::SqrtApprox => "sqrt.approx.ftz".into(),
            FloatOp::Exp2 => "ex2.approx.ftz".into(),
            other => unreachable!("{other:?} is expanded before PTX is written"),
        };
        self.write_float(d, format == Format::F16, &format!("{name}.{ty}"), &operands);
    }

    fn convert(&mut self, value: Value, from: Number, to: Number, round: Round) {
        use {Format::*, Number::*};
        let (d, a) = (self.register(value), self.arguments(value)[0]);
        let operand = if let Float(format) = from { self.floats(value, format) } else { a.to_string() };
        let modifier = match (from, to) {
            _ if from == to => return put!(self.text, "mov.{} {d}, {a}", d.kind),
            (Float(_), S32 | U32) => ".rzi",
            (_, S32 | U32) => ".sat",
            (_, Float(F64)) if matches!(from, Float(_)) => "",
            (Float(F16), _) => "",
            _ => rounding(round),
        };
        let [to_type, from_type] = [to, from].map(|number| match number {
            Float(format) => float_type(format),
            S32 => "s32",
            U32 => "u32",
        });
        self.write_float(d, to == Float(F16), &format!("cvt{modifier}.{to_type}.{from_type}"), &operand);
        // From a double, PTX makes a NaN the least integer.
        if from == Float(F64) && matches!(to, S32 | U32) {
            let is_nan = def!(self.text, Predicate, "setp.nan.f64", "{a}, {a}");
            put!(self.text, "selp.b32 {d}, 0, {d}, {is_nan}");
        }
    }

    /// One of the tiles that [`crate::matrix`] makes, whose arguments are laid out as `mma` wants them.
    pub(super) fn matrix(&mut self, tile: &Matrix, result: Register, args: &[Register]) {
        let [a_type, b_type, c_type] = tile.elements.map(|element| format!("{element:?}").to_lowercase());
        let [a_count, b_count, c_count] = tile.arguments.map(usize::from);
        let results: Vec<_> = (0..c_count).map(|index| result.plus(index)).collect();
        let is_double = tile.elements[2] == Element::F64;
        let mut operand = |dwords: &[Register]| -> Vec<Register> {
            let double = |pair: &[Register]| def!(self.text, B64, "mov.b64", "{}", vector(pair));
            if is_double { dwords.chunks(2).map(double).collect() } else { dwords.to_vec() }
        };
        let [a, b, c] = [&args[..a_count], &args[a_count..][..b_count], &args[a_count + b_count..]].map(&mut operand);
        let d = if is_double { c.iter().map(|_| self.text.register(Kind::B64)).collect() } else { results.clone() };
        let (Matrix { m, n, k, .. }, operands) = (tile, [&d, &a, &b, &c].map(|each| vector(each)).join(", "));
        put!(self.text, "mma.sync.aligned.m{m}n{n}k{k}.row.col.{c_type}.{a_type}.{b_type}.{c_type} {operands}");
        for (pair, double) in results.chunks(2).zip(d).filter(|_| is_double) {
            put!(self.text, "mov.b64 {}, {double}", vector(pair));
        }
    }
}

fn comparison(predicate: Predicate) -> &'static str {
    match predicate {
        Predicate::Eq => "eq.u",
        Predicate::Ne => "ne.u",
        Predicate::ULt => "lt.u",
        Predicate::ULe => "le.u",
        Predicate::SLt => "lt.s",
        Predicate::SLe => "le.s",
    }
}
