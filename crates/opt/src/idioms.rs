//! Folds the compiler's expansions of division and square root back into one operation.
//!
//! Each idiom is a file of IR, in `x` and `y`, whose last value equals the operation for all arguments.

use std::sync::LazyLock;

use wavelift_ir::{Block, FloatOp, Format, Function, IntOp, Op, Relation, Value};

use crate::{flow, pattern};

const TEXTS: [(FloatOp, Format, &str); 7] = [
    (FloatOp::Div, Format::F32, include_str!("idioms/divide32.ir")),
    (FloatOp::Div, Format::F32, include_str!("idioms/divide32_flushed.ir")),
    (FloatOp::Div, Format::F64, include_str!("idioms/divide64.ir")),
    (FloatOp::Sqrt, Format::F32, include_str!("idioms/root32.ir")),
    (FloatOp::Sqrt, Format::F32, include_str!("idioms/root32_library.ir")),
    (FloatOp::Sqrt, Format::F64, include_str!("idioms/root64.ir")),
    (FloatOp::Sqrt, Format::F64, include_str!("idioms/root64_library.ir")),
];

struct Idiom {
    op: FloatOp,
    format: Format,
    /// Its first two values are `x` and `y`.
    template: Function,
}

static IDIOMS: LazyLock<[Idiom; TEXTS.len()]> = LazyLock::new(|| {
    TEXTS.map(|(op, format, text)| {
        let like = if format == Format::F64 { "0L" } else { "0" };
        let template =
            format!("x = Bits.Not {like}\ny = Bits.Not {like}\n{text}").parse().expect("idioms are valid IR");
        Idiom { op, format, template }
    })
});

pub(crate) fn run(f: &mut Function) {
    let is_start = |op| matches!(op, Op::Float(FloatOp::DivFixup | FloatOp::SqrtApprox | FloatOp::Rsq, _));
    if !f.values.iter().any(|inst| is_start(inst.op)) {
        return;
    }
    for block in flow::all_blocks(f) {
        for value in f[block].insts.clone() {
            if let Some((op, args)) = IDIOMS.iter().find_map(|idiom| Some((idiom, idiom.arguments(f, value)?))) {
                (f[value].op, f[value].args) = (Op::Float(op.op, op.format), args);
            }
        }
    }
    f.remove_dead();
}

impl Idiom {
    fn values(&self) -> &[Value] {
        &self.template[Block::ENTRY].insts
    }

    /// `x` and, if it is used, `y`, if the value is the result of this idiom.
    fn arguments(&self, f: &Function, value: Value) -> Option<wavelift_ir::Args> {
        let result = *self.values().last().filter(|&&result| self.template[result].op == f[value].op)?;
        let mut bound = vec![None; self.template.values.len()];
        let holes = &self.values()[..2];
        self.matches(f, result, value, &mut bound)
            .then(|| holes.iter().filter_map(|hole| bound[hole.index()]).collect())
    }

    fn matches(&self, f: &Function, wanted: Value, value: Value, bound: &mut Vec<Option<Value>>) -> bool {
        if let Some(known) = bound[wanted.index()] {
            return are_equal(f, self.format, known, value);
        }
        let (pattern, inst) = (&self.template[wanted], &f[value]);
        let mut arguments_match = |swapped: bool| {
            let before = bound.clone();
            let place = |index: usize| if swapped && index < 2 { 1 - index } else { index };
            let all = pattern
                .args
                .iter()
                .enumerate()
                .all(|(index, &arg)| self.matches(f, arg, inst.args[place(index)], bound));
            if !all {
                *bound = before;
            }
            all
        };
        let is_match = pattern.ty == inst.ty
            && (self.values()[..2].contains(&wanted)
                || pattern.op == inst.op && arguments_match(false)
                || mirrored(pattern.op) == Some(inst.op) && arguments_match(true));
        bound[wanted.index()] = is_match.then_some(value);
        is_match
    }
}

/// The operation that gives the same when the first two arguments change places.
fn mirrored(op: Op) -> Option<Op> {
    match op {
        Op::Float(FloatOp::Mul(_) | FloatOp::Fma(_) | FloatOp::DivFmas, _) | Op::Int(IntOp::Or) => Some(op),
        Op::FloatCompare(Relation(outcomes), format) => {
            let (less, greater) = (outcomes & Relation::LESS.0, outcomes & Relation::GREATER.0);
            Some(Op::FloatCompare(Relation(outcomes ^ less ^ greater | less << 2 | greater >> 2), format))
        }
        _ => None,
    }
}

/// Compilers change an operand's sign with a modifier in one instruction, and with bitwise logic for the next.
fn are_equal(f: &Function, format: Format, a: Value, b: Value) -> bool {
    let flushed = |value| pattern::args(f, value, Op::Float(FloatOp::Flush, format));
    let by_logic = |modified: Value, other: Value| {
        let (op, mask) = match f[modified].op {
            Op::Float(FloatOp::Neg, Format::F32) => (IntOp::Xor, Format::F32.sign_bit()),
            Op::Float(FloatOp::Abs, Format::F32) => (IntOp::And, Format::F32.sign_bit() - 1),
            _ => return false,
        };
        pattern::with_constant(f, other, op) == Some((f[modified].args[0], mask))
    };
    let [[a], [b]] = flushed(a).zip(flushed(b)).map_or([[a], [b]], Into::into);
    a == b || by_logic(a, b) || by_logic(b, a)
}

#[cfg(test)]
mod tests {
    use wavelift_interp::{Launch, run};

    use super::*;

    /// Every kind of number, and many near the ends of the range or with long runs of equal bits.
    fn operand(random: &mut fastrand::Rng, format: Format) -> u64 {
        let (fraction_bits, top) = (format.fraction_bits(), format.infinity() >> format.fraction_bits());
        let exponent =
            [random.u64(..=top), random.u64(..3), top - random.u64(..3), top / 2 + random.u64(..2)][random.usize(..4)];
        let fraction =
            [random.u64(..), random.u64(..), random.u64(..3), !random.u64(..3), u64::MAX << random.u32(..52)]
                [random.usize(..5)];
        let sign = if random.u8(..4) == 0 { format.sign_bit() } else { 0 };
        sign | exponent << fraction_bits | fraction & ((1 << fraction_bits) - 1)
    }

    /// Reads x and y from a record of 16 bytes, and writes the result over x.
    fn kernel(format: Format, text: &str) -> Function {
        let (read, write) = match format {
            Format::F64 => ("x = Pack w0, w1\ny = Pack w2, w3", "r0 = Low result\nr1 = High result"),
            _ => ("x = Int.Or w0, 0\ny = Int.Or w2, 0", "r0 = Int.Or result, 0\nr1 = Int.And r0, 0"),
        };
        let source = format!(
            "arguments = Load.Constant.8.false true, Kernarg\na0 = Extract.0 arguments\na1 = Extract.1 arguments
            base = Pack a0, a1\nstart = Int.Shl GroupId.0, 6\nindex = Int.Add start, LaneId\nwide = ZeroExtend index
            offset = Int.Shl wide, 4\naddress = Int.Add base, offset\nrecord = Load.Global.16.false true, address
            w0 = Extract.0 record\nw1 = Extract.1 record\nw2 = Extract.2 record\nw3 = Extract.3 record
            {read}\n{text}\n{write}\nStore.Global.8.false true, address, r0, r1"
        );
        source.parse().unwrap()
    }

    #[test]
    fn each_idiom_is_found_and_equals_the_hosts_operation() {
        const GROUPS: u32 = 400;
        let mut random = fastrand::Rng::with_seed(1);
        for (op, format, text) in TEXTS {
            let mut function = kernel(format, text);
            let inputs: Vec<[u64; 2]> =
                (0..64 * GROUPS).map(|_| [(); 2].map(|()| operand(&mut random, format))).collect();
            let mut memory: Vec<u8> = inputs.iter().flatten().flat_map(|word| word.to_le_bytes()).collect();
            run(&function, &Launch::linear(GROUPS, 64), &mut [&mut memory]).unwrap();
            for (record, [x, y]) in memory.chunks(16).zip(inputs) {
                let (a, b) = (f32::from_bits(x as u32), f32::from_bits(y as u32));
                let expected = match (op, format) {
                    (FloatOp::Div, Format::F32) => (a / b).to_bits().into(),
                    (FloatOp::Div, _) => (f64::from_bits(x) / f64::from_bits(y)).to_bits(),
                    (_, Format::F32) => a.sqrt().to_bits().into(),
                    _ => f64::from_bits(x).sqrt().to_bits(),
                };
                let found = u64::from_le_bytes(record[..8].try_into().unwrap());
                assert_eq!(found, expected, "{x:#x}, {y:#x} in\n{text}");
            }
            crate::optimize(&mut function);
            let floats = function[Block::ENTRY].insts.iter().map(|&value| function[value].op);
            assert_eq!(
                Vec::from_iter(floats.filter(|op| matches!(op, Op::Float(..)))),
                [Op::Float(op, format)],
                "{function}"
            );
        }
    }
}
