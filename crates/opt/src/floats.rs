//! Removes the care for signalling NaNs and denormals where none can arrive.

use wavelift_ir::FloatOp::*;
use wavelift_ir::{Format, Function, Number, Op, Replacements, Value};

use crate::{flow, property};

pub(crate) fn run(f: &mut Function) {
    for format in [Format::F16, Format::F32, Format::F64] {
        let has = |f: &Function, ops: &[_]| {
            f.values.iter().any(|inst| ops.iter().any(|&op| inst.op == Op::Float(op, format)))
        };
        if has(f, &[MinIeee, MaxIeee]) {
            drop_quieting(f, format);
        }
        if has(f, &[Flush]) {
            drop_flushes(f, format);
        }
    }
    f.remove_dead();
}

/// The arguments of which a value is a copy, but for its sign.
fn copied(f: &Function, value: Value, format: Format) -> Option<&[Value]> {
    match f[value].op {
        Op::Phi => Some(&f[value].args),
        Op::Select => Some(&f[value].args[1..]),
        Op::Float(Neg | Abs, of) if of == format => Some(&f[value].args),
        _ => None,
    }
}

/// A constant's bits without the sign, if it has no others than the format's.
fn magnitude(f: &Function, value: Value, format: Format) -> Option<u64> {
    f.as_constant(value).filter(|bits| bits >> 1 < format.sign_bit()).map(|bits| bits & (format.sign_bit() - 1))
}

fn all_values(f: &Function) -> Vec<Value> {
    flow::all_blocks(f).flat_map(|block| &f[block].insts).copied().collect()
}

fn drop_quieting(f: &mut Function, format: Format) {
    let is_quiet = property::solve(f, |value, is_quiet| match f[value].op {
        _ if let Some(sources) = copied(f, value, format) => sources.iter().all(|&source| is_quiet(source)),
        Op::Float(Flush, of) => of == format && is_quiet(f[value].args[0]),
        Op::Float(FrexpExp | FrexpMant | DivFixup, _) => false,
        Op::Float(_, of) | Op::Convert { to: Number::Float(of), .. } => of == format,
        _ => {
            magnitude(f, value, format).is_some_and(|size| size <= format.infinity() || size & format.quiet_bit() != 0)
        }
    });
    let quieted = |f: &Function, value: Value| match (f[value].op, &f[value].args[..]) {
        (Op::Float(Min | Max | MinIeee | MaxIeee, of), &[a, b]) if of == format && a == b => Some(a),
        _ => None,
    };
    let mut replacements = Replacements::new(f);
    for value in all_values(f) {
        if let Some(source) = quieted(f, value) {
            if is_quiet[source.index()] {
                replacements.set(value, source);
            }
        } else if let Op::Float(op @ (MinIeee | MaxIeee), of) = f[value].op
            && of == format
            && f[value].args.iter().all(|arg| is_quiet[arg.index()])
        {
            // These treat all NaNs alike, so their arguments need not be made quiet.
            f[value].op = Op::Float(if op == MinIeee { Min } else { Max }, format);
            f[value].args = f[value].args.iter().map(|&arg| quieted(f, arg).unwrap_or(arg)).collect();
        }
    }
    replacements.apply(f);
}

fn drop_flushes(f: &mut Function, format: Format) {
    let is_flushed = property::solve(f, |value, is_flushed| match f[value].op {
        _ if let Some(sources) = copied(f, value, format) => sources.iter().all(|&source| is_flushed(source)),
        Op::Float(Min | Max | MinIeee | MaxIeee, of) => {
            of == format && f[value].args.iter().all(|&arg| is_flushed(arg))
        }
        Op::Float(Flush | Floor | Ceil | Trunc | RoundEven | Sqrt | SqrtApprox | FrexpMant, of) => of == format,
        Op::Convert { from: Number::Float(from), to, .. } => {
            to == Number::Float(format) && from.sign_bit() < format.sign_bit()
        }
        Op::Convert { to, .. } => to == Number::Float(format),
        _ => magnitude(f, value, format).is_some_and(|size| size == 0 || size >> format.fraction_bits() != 0),
    });
    let mut replacements = Replacements::new(f);
    for value in all_values(f) {
        if f[value].op == Op::Float(Flush, format) && is_flushed[f[value].args[0].index()] {
            replacements.set(value, f[value].args[0]);
        }
    }
    replacements.apply(f);
}
