//! MFMA, SMFMAC, WMMA and SWMMAC. They read and write every lane, whatever EXEC is.

mod factor;
mod layout;
#[cfg(test)]
mod tests;

use std::ops::Range;

use wavelift_ir::{Build, Element, FloatOp, Format, Input, IntOp, Matrix, Op, Predicate, Round, Slot, Value};
use wavelift_isa::{
    Architecture, Constant, Detail, Generation, Instruction, Matrix as Controls, Operand, Source, Type,
};

use crate::lifter::{Lifter, Result, Unsupported};
use crate::valu::Alu;
use factor::{Factor, flushes_narrow_floats};
use layout::{Layout, Place};

/// What `cbsz` and `blgp` stand for in the `f8f6f4` instructions.
const FORMATS: [Type; 5] = [Type::FP8, Type::BF8, Type::FP6, Type::BF6, Type::FP4];

/// How many steps of `k` share one scale.
const SCALE_BLOCK: usize = 32;

/// Reads `count` dwords, inactive lanes included. A constant stands for every element.
fn read_all(l: &mut Lifter, operand: Operand, ty: Type, count: usize) -> Result<Vec<Value>> {
    if let Operand::Register(register) = operand {
        if !register.is_vector() {
            return Err(Unsupported("a matrix must be in vector registers"));
        }
        return Ok(register.dwords().take(count).map(|dword| l.read32_all_lanes(dword)).collect());
    }
    let value = l.read(operand, ty)?;
    let halves = match ty.bits() {
        64 => [l.low(value), l.high(value)],
        16 => {
            let low = l.int_imm(IntOp::And, value, 0xffff);
            [l.int_imm(IntOp::Mul, low, 0x1_0001); 2]
        }
        _ => [value; 2],
    };
    Ok(halves.into_iter().cycle().take(count).collect())
}

/// Field `item` of the `bits`-wide fields that are packed into `dwords`, extended with zeros.
fn unpack(l: &mut Lifter, dwords: &[Value], item: usize, bits: usize) -> Value {
    let (index, shift) = (item * bits / 32, item * bits % 32);
    let mut field = l.int_imm(IntOp::LShr, dwords[index], shift as u64);
    if shift + bits > 32 {
        let rest = l.int_imm(IntOp::Shl, dwords[index + 1], 32 - shift as u64);
        field = l.or(field, rest);
    }
    l.int_imm(IntOp::And, field, (1 << bits) - 1)
}

/// A and B, ready to be multiplied.
struct Product {
    layout: Layout,
    factors: [Factor; 2],
    accumulator: Element,
}

impl Product {
    /// Adds the terms for these values of `k` to `c`.
    fn add_to(&self, l: &mut Lifter, terms: Range<usize>, c: &[Value]) -> Vec<Value> {
        let (layout, [a, b]) = (&self.layout, &self.factors);
        let slots = |rows: Range<usize>, columns: Range<usize>, stride, place: fn(&Layout, _, _, _) -> Place| {
            let mut slots = Vec::with_capacity(layout.blocks * rows.len() * columns.len());
            for (block, row) in (0..layout.blocks).flat_map(|block| rows.clone().map(move |row| (block, row))) {
                slots.extend(columns.clone().map(|column| {
                    let Place { lane, item } = place(layout, block, row, column);
                    Slot { argument: (item * stride / 32) as u8, lane: lane as u8, shift: (item * stride % 32) as u8 }
                }));
            }
            slots
        };
        let (lines, c_stride) = (0..layout.size, if self.accumulator == Element::F64 { 64 } else { 32 });
        let op = l.function.add_matrix(Matrix {
            blocks: layout.blocks as u16,
            m: layout.size as u16,
            n: layout.size as u16,
            k: terms.len() as u16,
            elements: [a.element, b.element, self.accumulator],
            arguments: [&a.values, &b.values, c].map(|values| values.len() as u8),
            slots: [
                slots(lines.clone(), terms.clone(), a.stride, Layout::a),
                slots(terms, lines.clone(), b.stride, Layout::b),
                slots(lines.clone(), lines, c_stride, Layout::c),
            ],
        });
        let tuple = l.emit(op, &[&a.values, &b.values, c].concat());
        (0..c.len()).map(|index| l.extract(tuple, index)).collect()
    }

    /// The terms for these values of `k`, on their own.
    fn alone(&self, l: &mut Lifter, terms: Range<usize>) -> Vec<Value> {
        let zeros = vec![l.b32(0); self.layout.output_items()];
        self.add_to(l, terms, &zeros)
    }

    /// Adds each block's dot products to `sums`, times 2 to the sum of their row's and column's exponents.
    fn add_scaled(&self, l: &mut Lifter, scales: &[Source], mut sums: Vec<Value>) -> Result<Vec<Value>> {
        let (size, lane) = (self.layout.size as u64, l.input(Input::LaneId));
        let (row_scales, column_scales) = (read_scale(l, &scales[0])?, read_scale(l, &scales[1])?);
        let column = l.int_imm(IntOp::And, lane, size - 1);
        let group = l.int_imm(IntOp::LShr, lane, size.ilog2().into());
        let first_row = l.int_imm(IntOp::Shl, group, 2);
        for block in 0..self.layout.k / SCALE_BLOCK {
            // The scale of a block's line is in lane `line + size * block`. It gives the exponent, and whether it is NaN.
            let scale = |l: &mut Lifter, scales, line, skip| {
                let lane = l.int_imm(IntOp::Add, line, skip + size * block as u64);
                let scale = l.emit(Op::Shuffle, &[scales, lane]);
                (l.int_imm(IntOp::Sub, scale, 127), l.compare_imm(Predicate::Eq, scale, 255))
            };
            let of_column = scale(l, column_scales, column, 0);
            let products = self.alone(l, block * SCALE_BLOCK..(block + 1) * SCALE_BLOCK);
            for ((sum, product), item) in sums.iter_mut().zip(products).zip(0..) {
                let of_row = scale(l, row_scales, first_row, item % 4 + item / 4 * (256 / size));
                let (exponent, is_nan) = (l.add(of_row.0, of_column.0), l.or(of_row.1, of_column.1));
                let (scaled, nan) = (l.float(FloatOp::Ldexp, Format::F32, &[product, exponent]), l.b32(0xffc0_0000));
                let term = l.select(is_nan, nan, scaled);
                *sum = l.float(FloatOp::Add(Round::Nearest), Format::F32, &[*sum, term]);
            }
        }
        Ok(sums)
    }
}

/// Each lane's biased exponent. An inline float gives its own.
fn read_scale(l: &mut Lifter, source: &Source) -> Result<Value> {
    let bits = match source.operand {
        Operand::Register(register) => l.read32_all_lanes(register),
        operand => l.read(operand, Type::F32)?,
    };
    let is_float = matches!(source.operand, Operand::Constant(Constant::Float(_)));
    let shifted = l.int_imm(IntOp::LShr, bits, if is_float { 23 } else { source.part.range().0.into() });
    Ok(l.int_imm(IntOp::And, shifted, 255))
}

/// Which 16-bit field of its registers holds each item of a 16-bit C or D. gfx11 uses one half of each register.
fn narrow_field(inst: &Instruction, item: usize) -> usize {
    match inst.target.generation() {
        Generation::Gfx11 => 2 * item + usize::from(inst.modifiers.op_sel >> 2 & 1),
        _ => item,
    }
}

/// Reads C, in the accumulator's format.
fn read_c(l: &mut Lifter, inst: &Instruction, ty: Type, items: usize, dwords: usize) -> Result<Vec<Value>> {
    let source = &inst.src[2];
    let mut values = read_all(l, source.operand, ty, dwords)?;
    if ty.bits() == 16 {
        let widened = (0..items).map(|item| {
            let half = unpack(l, &values, narrow_field(inst, item), 16);
            Alu::new(l, inst).widen_to_single(half, ty)
        });
        values = widened.collect();
    }
    if ty.is_float() {
        let words = if ty == Type::F64 { 2 } else { 1 };
        for value in values.iter_mut().skip(words - 1).step_by(words) {
            // On C, `neg_hi` means `abs`.
            let magnitude = l.int_imm(IntOp::And, *value, u64::from(u32::MAX >> u32::from(source.neg_hi)));
            *value = l.int_imm(IntOp::Xor, magnitude, u64::from(source.neg) << 31);
        }
    }
    Ok(values)
}

fn write_d(l: &mut Lifter, inst: &Instruction, ty: Type, mut values: Vec<Value>) -> Result {
    let register = inst.dst.ok_or(Unsupported(""))?.register;
    if ty.bits() == 16 {
        let mut dwords = read_all(l, Operand::Register(register), ty, register.count.into())?;
        for (item, value) in values.into_iter().enumerate() {
            let half = Alu::new(l, inst).narrow_from_single(value, ty, None);
            let field = narrow_field(inst, item);
            let shift = field as u64 % 2 * 16;
            let (kept, placed) =
                (l.int_imm(IntOp::And, dwords[field / 2], 0xffff_0000 >> shift), l.int_imm(IntOp::Shl, half, shift));
            dwords[field / 2] = l.or(kept, placed);
        }
        values = dwords;
    }
    let every_lane = l.bool(true);
    register.dwords().zip(values).for_each(|(dword, value)| l.write_masked(dword, value, every_lane));
    Ok(())
}

pub(crate) fn lift(l: &mut Lifter, inst: &Instruction) -> Result {
    let (Detail::Matrix(controls), Some(dst)) = (&inst.detail, inst.dst) else { return Err(Unsupported("")) };
    let sparse = ["v_smfmac", "v_swmmac"].iter().any(|prefix| inst.op.stem().starts_with(prefix));
    let (result_type, types, permutes) = match *inst.op.types() {
        [d] => (d, [controls.cbsz, controls.blgp].map(|format| FORMATS[usize::from(format)]), false),
        [d, both] => (d, [both; 2], !sparse && both != Type::F64),
        [d, a, b] => (d, [a, b], !sparse),
        _ => return Err(Unsupported("")),
    };
    let layout =
        Layout::new(inst, l.lanes() as usize, types, sparse, if permutes { *controls } else { Controls::default() });

    let a_items = layout.input_items(0) >> u32::from(sparse);
    let mut a = Factor::read(l, inst, 0, types[0], a_items)?;
    if sparse {
        // The register holds as many sets of indices as fit.
        let set = if controls.cbsz & 3 == 0 { usize::from(controls.abid) } else { 0 };
        let sets = read_all(l, inst.src[3].operand, Type::B32, 1)?;
        let indices = unpack(l, &sets, set % (16 / a_items), 2 * a_items);
        a = a.expand(l, a_items, indices);
    }
    let b = Factor::read(l, inst, 1, types[1], layout.input_items(1))?;
    let accumulator = match result_type {
        Type::F64 => Element::F64,
        Type::I32 => Element::S32,
        _ => Element::F32,
    };

    // From CDNA 3 on, C and D always keep their denormals.
    let follows_mode =
        types[0] == Type::F32 && matches!(l.target.architecture(), Architecture::Cdna1 | Architecture::Cdna2);
    let flush_if = |l: &mut Lifter, mode_says: bool, values: &mut [Value]| {
        if flushes_narrow_floats(l, types[0]) || (follows_mode && mode_says) {
            values.iter_mut().for_each(|value| *value = l.float(FloatOp::Flush, Format::F32, &[*value]));
        }
    };
    let mut c = read_c(l, inst, result_type, layout.output_items(), dst.register.count.into())?;
    flush_if(l, l.mode.flushes_inputs(Format::F32), &mut c);

    let (terms, product) = (0..layout.k, Product { layout, factors: [a, b], accumulator });
    let mut d = if inst.src.len() == 5 {
        product.add_scaled(l, &inst.src[3..], c)?
    } else if inst.modifiers.clamp && accumulator == Element::S32 {
        let sums = product.alone(l, terms).into_iter().zip(c).map(|(sum, c)| {
            let (sum, c) = (l.sign_extend(sum), l.sign_extend(c));
            let exact = l.add(sum, c);
            Alu::new(l, inst).saturate(exact, Type::I32)
        });
        sums.collect()
    } else {
        product.add_to(l, terms, &c)
    };
    flush_if(l, l.mode.flushes_results(Format::F32), &mut d);
    write_d(l, inst, result_type, d)
}
