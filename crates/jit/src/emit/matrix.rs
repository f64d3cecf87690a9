//! Matrix products, each shape as a function of its own.
//!
//! The layouts put a run of a row's columns in consecutive lanes, so a product is the usual outer-product kernel: a
//! vector of B, times a broadcast element of A, into a few rows of sums that stay in registers.

use wavelift_ir::{Element, Matrix, Slot};

use super::text::{Elem, I32, I64, Reg, Text};

/// Larger products go to the interpreter's loop, since the code is unrolled.
const MOST_PRODUCTS: usize = 1 << 14;
/// The rows of sums that are computed side by side.
const ROWS: usize = 4;

/// The definition of `@matrix{index}`, which takes the address of each argument's row and then of each result's.
pub fn matrix_function(index: usize, matrix: &Matrix) -> Option<String> {
    let [blocks, m, n, k] = [matrix.blocks, matrix.m, matrix.n, matrix.k].map(usize::from);
    if blocks * m * n * k > MOST_PRODUCTS {
        return None;
    }
    let [a_rows, b_rows, c_rows] = matrix.arguments.map(usize::from);
    let rows: Vec<_> =
        (0..a_rows + b_rows + 2 * c_rows).map(|row| Elem::Ptr.scalar().named(format!("%row{row}"))).collect();
    let (a, rest) = rows.split_at(a_rows);
    let (b, rest) = rest.split_at(b_rows);
    let (c, d) = rest.split_at(c_rows);
    let mut product = Product { out: Text::default(), matrix, run: n.min(16) };
    for block in 0..blocks {
        let a_places = product.broadcast_places(a, block);
        for left in (0..n).step_by(product.run) {
            let b_runs: Vec<_> = (0..k).map(|step| product.load(b, 1, (block * k + step) * n + left)).collect();
            for top in (0..m).step_by(ROWS) {
                let at = |row: usize| (block * m + top + row) * n + left;
                let mut sums: Vec<_> = (0..ROWS).map(|row| product.load(c, 2, at(row))).collect();
                for (step, b_run) in b_runs.iter().enumerate() {
                    for (row, sum) in sums.iter_mut().enumerate() {
                        *sum = product.add_product(&a_places[(top + row) * k + step], b_run, sum);
                    }
                }
                sums.iter().enumerate().for_each(|(row, sum)| product.store(sum, d, matrix.slots[2][at(row)]));
            }
        }
    }
    product.out.line(format_args!("ret void"));
    let parameters: Vec<_> = rows.iter().map(Reg::to_string).collect();
    Some(format!("define internal void @matrix{index}({}) noinline #0 {}", parameters.join(", "), product.out.finish()))
}

struct Product<'a> {
    out: Text,
    matrix: &'a Matrix,
    /// How many rows of A, or columns of B and C, lie in consecutive lanes.
    run: usize,
}

impl Product<'_> {
    /// The format of the sums.
    fn elem(&self) -> Elem {
        match self.matrix.elements[2] {
            Element::F64 => Elem::Float(64),
            Element::F32 => Elem::Float(32),
            _ => I32,
        }
    }

    /// Loads the run that starts at an element of A, B or C, in the format of the sums.
    fn load(&mut self, rows: &[Reg], operand: usize, element: usize) -> Reg {
        let (slot, ty, elem) = (self.matrix.slots[operand][element], I32.by(self.run as u32), self.elem());
        let out = &mut self.out;
        let mut dwords = |next: usize| out.get(ty, &rows[usize::from(slot.argument) + next], 4 * i64::from(slot.lane));
        let low = dwords(0);
        if self.matrix.elements[operand] == Element::F64 {
            let high = dwords(1);
            let pairs = out.interleave(&[low, high]);
            return out.reinterpret(&pairs, elem.by(ty.lanes));
        }
        let bits = out.binary_imm("lshr", &low, slot.shift.into());
        match self.matrix.elements[operand] {
            Element::F16 => {
                let narrow = out.resize(&bits, Elem::Int(16));
                let half = out.cast("bitcast", &narrow, Elem::Float(16));
                out.cast("fpext", &half, elem)
            }
            Element::Bf16 => {
                let wide = out.binary_imm("shl", &bits, 16);
                out.cast("bitcast", &wide, elem)
            }
            format @ (Element::S8 | Element::U8) => {
                let byte = out.resize(&bits, Elem::Int(8));
                out.cast(if format == Element::S8 { "sext" } else { "zext" }, &byte, elem)
            }
            _ => out.cast("bitcast", &bits, elem),
        }
    }

    /// By row, then column: where each element of one block of A is in memory, in the format of the sums.
    fn broadcast_places(&mut self, a: &[Reg], block: usize) -> Vec<(Reg, i64)> {
        let (m, k, size) = (usize::from(self.matrix.m), usize::from(self.matrix.k), self.elem().scalar().bytes());
        if self.matrix.elements[0] == Element::F32 {
            let place = |slot: &Slot| (a[usize::from(slot.argument)].clone(), 4 * i64::from(slot.lane));
            return self.matrix.slots[0][block * m * k..][..m * k].iter().map(place).collect();
        }
        let (widened, offset) =
            (self.out.variable(self.elem().by((m * k) as u32)), |row, step| (step * m + row) as i64 * size);
        for (step, top) in (0..k).flat_map(|step| (0..m).step_by(m.min(16)).map(move |top| (step, top))) {
            let column = self.load(a, 0, (block * m + top) * k + step);
            self.out.put(&column, &widened, offset(top, step));
        }
        // Once its address has escaped, LLVM leaves the array in memory, from where a broadcast is one load.
        self.out.line(format_args!("call void asm sideeffect \"\", \"r,~{{memory}}\"({widened})"));
        (0..m * k).map(|at| (widened.clone(), offset(at / k, at % k))).collect()
    }

    fn add_product(&mut self, (row, offset): &(Reg, i64), b: &Reg, sum: &Reg) -> Reg {
        let a = self.out.get(self.elem().scalar(), row, *offset);
        let a = self.out.splat(&a, b.ty.lanes);
        if self.elem() != I32 {
            return self.out.intrinsic("fma", sum.ty, &[&a, b, sum]);
        }
        let product = self.out.binary("mul", &a, b);
        self.out.binary("add", sum, &product)
    }

    fn store(&mut self, sum: &Reg, d: &[Reg], slot: Slot) {
        let bits = self.out.cast("bitcast", sum, if sum.ty.elem.bits() == 64 { I64 } else { I32 });
        for dword in 0..sum.ty.elem.bits() as usize / 32 {
            let shifted = self.out.binary_imm("lshr", &bits, 32 * dword as i64);
            let part = self.out.resize(&shifted, I32);
            self.out.put(&part, &d[usize::from(slot.argument) + dword], 4 * i64::from(slot.lane));
        }
    }
}
