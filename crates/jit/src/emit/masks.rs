//! Lane masks. AVX2 has no mask registers, and LLVM would pack and unpack vectors of `i1` wherever they cross a block
//! boundary. So there a mask is a vector of dwords that are all ones or all zeros, as its comparisons give.

use wavelift_ir::{BitOp, IntOp, Op, Predicate, Value};

use super::Emitter;
use super::arithmetic::predicate_name;
use super::text::{Elem, I1, I32, I64, Odds, Reg, Ty};
use super::transfer::Mask;
use crate::abi::Simd;
use crate::plan::bounds;
use crate::plan::homes::Home;

impl Emitter<'_> {
    pub(super) fn mask_ty(&self) -> Ty {
        if self.plan.simd == Simd::Avx2 { I32 } else { I1 }.by(self.width)
    }

    /// The mask for what a comparison gives. A scalar passes through.
    pub(super) fn mask_from(&mut self, flags: &Reg) -> Reg {
        if flags.ty.lanes == 0 { flags.clone() } else { self.out.cast("sext", flags, self.mask_ty().elem) }
    }

    /// A mask or a scalar condition, as `select` takes it.
    pub(super) fn flags(&mut self, mask: &Reg) -> Reg {
        if mask.ty.elem == I1 { mask.clone() } else { self.out.compare_imm("slt", mask, 0) }
    }

    /// A `B64` with one bit for each lane of the slice.
    pub(super) fn mask_bits(&mut self, mask: &Reg) -> Reg {
        let bits = self.packed(mask);
        self.out.resize(&bits, I64)
    }

    fn packed(&mut self, mask: &Reg) -> Reg {
        let flags = self.flags(mask);
        self.out.reinterpret(&flags, Elem::Int(mask.ty.lanes).scalar())
    }

    /// Combines a mask's host vectors into one, and gives its bits.
    fn folded(&mut self, op: &str, mask: &Reg) -> Reg {
        if mask.ty.lanes <= self.plan.simd.lanes() {
            return self.packed(mask);
        }
        let [low, high] = self.halves(mask);
        let both = self.out.binary(op, &low, &high);
        self.folded(op, &both)
    }

    /// Whether any lane is set. A scalar passes through.
    pub(super) fn any(&mut self, mask: &Reg) -> Reg {
        if mask.ty.lanes == 0 {
            return mask.clone();
        }
        let bits = self.folded("or", mask);
        self.out.compare_imm("ne", &bits, 0)
    }

    pub(super) fn all(&mut self, mask: &Reg) -> Reg {
        let bits = self.folded("and", mask);
        self.out.compare_imm("eq", &bits, -1)
    }

    /// The mask that the bits of a `B64` stand for.
    pub(super) fn lane_bit(&mut self, bits: Value) -> Reg {
        let is_flat = self.plan.classes[bits].is_flat();
        let (bits, first) = (if is_flat { self.own(bits) } else { self.vector(bits) }, self.first_lane());
        let first = self.out.resize(&first, I64);
        let first = self.out.splat(&first, bits.ty.lanes);
        let own = self.out.binary("lshr", &bits, &first);
        let elem = Elem::Int(self.width.max(32));
        let own = self.out.resize(&own, elem);
        let own = self.out.splat(&own, self.width);
        let bit = self.out.binary("and", &own, &elem.list((0..self.width).map(|lane| 1 << lane)));
        let flags = self.out.compare_imm("ne", &bit, 0);
        self.mask_from(&flags)
    }

    /// The mask of an access, unless all lanes take part.
    pub(super) fn partial_mask(&mut self, access: Value) -> Option<Mask> {
        let mask = self.plan.function[access].args[0];
        let is_partial = self.plan.function.as_constant(mask) != Some(1);
        is_partial.then(|| Mask { lanes: self.vector(mask), is_full: self.by_scalars(mask, true) })
    }

    /// Whether a `Bool` holds in any lane of the slice.
    pub(super) fn holds_anywhere(&mut self, mask: Value) -> Reg {
        let by_lanes = |this: &mut Self| {
            let mask = this.own(mask);
            vec![this.any(&mask)]
        };
        self.by_scalars(mask, false).unwrap_or_else(|| match self.by_scalars(mask, true) {
            Some(is_full) => self.choose(&is_full, Odds::Likely, |_| vec![I1.of(1)], by_lanes).remove(0),
            None => by_lanes(self).remove(0),
        })
    }

    /// Whether a `Bool` holds in `every` lane of the slice, or else in any, where its first and last lanes can tell.
    fn by_scalars(&mut self, mask: Value, every: bool) -> Option<Reg> {
        let (inst, classes, width) = (&self.plan.function[mask], &self.plan.classes, self.width);
        if classes[mask].is_flat() {
            return Some(self.own(mask));
        }
        let has_flat_side = inst.args.iter().any(|&arg| classes[arg].is_flat());
        match inst.op {
            _ if self.plan.homes[mask] != Home::Recomputed => None,
            Op::Bits(BitOp::Not) => {
                self.by_scalars(inst.args[0], !every).map(|holds| self.out.binary_imm("xor", &holds, 1))
            }
            Op::Int(op @ (IntOp::And | IntOp::Or)) if has_flat_side || every == (op == IntOp::And) => {
                let (a, b) = (self.by_scalars(inst.args[0], every)?, self.by_scalars(inst.args[1], every)?);
                Some(self.integer(op, &a, &b))
            }
            Op::Compare(predicate) if has_flat_side && inst.args.iter().all(|&arg| classes.never_wraps(arg)) => {
                let offsets = |arg: Value| classes[arg].offsets(width);
                let (left, right) = (bounds(&offsets(inst.args[0])), bounds(&offsets(inst.args[1])));
                let (a, b) = (self.own(inst.args[0]), self.own(inst.args[1]));
                if matches!(predicate, Predicate::Eq | Predicate::Ne) {
                    // Only whether two are equal somewhere is a matter of ranges, and only if the lanes leave no gap.
                    let counts_up = |&arg: &Value| offsets(arg).into_iter().eq(0..self.width.into());
                    if every == (predicate == Predicate::Eq) || !inst.args.iter().any(counts_up) {
                        return None;
                    }
                    let distance =
                        if left.1 == 0 { self.out.binary("sub", &a, &b) } else { self.out.binary("sub", &b, &a) };
                    return Some(self.out.compare_imm(if every { "uge" } else { "ult" }, &distance, self.width.into()));
                }
                let (left, right) = if every { (left.1, right.0) } else { (left.0, right.1) };
                let (a, b) = (self.out.binary_imm("add", &a, left), self.out.binary_imm("add", &b, right));
                Some(self.out.compare(predicate_name(predicate), &a, &b))
            }
            _ => None,
        }
    }

    /// Whether a number is zero in all lanes that take part in an access.
    pub(super) fn is_zero_where_active(&mut self, numbers: &Reg, access: Value) -> Reg {
        let numbers = self.zero_where_idle(numbers, access);
        let union = self.out.intrinsic("vector.reduce.or", numbers.ty.elem.scalar(), &[&numbers]);
        self.out.compare_imm("eq", &union, 0)
    }

    /// Whether unsigned dwords are at most `limit` in all lanes that take part in an access.
    pub(super) fn none_above(&mut self, numbers: &Reg, limit: &Reg, access: Value) -> Reg {
        let mut numbers = self.zero_where_idle(numbers, access);
        while numbers.ty.lanes > self.plan.simd.lanes() {
            let [low, high] = self.halves(&numbers);
            numbers = self.out.intrinsic("umax", low.ty, &[&low, &high]);
        }
        let limit = self.out.splat(limit, numbers.ty.lanes);
        let within = self.out.compare("ule", &numbers, &limit);
        self.all(&within)
    }

    fn zero_where_idle(&mut self, numbers: &Reg, access: Value) -> Reg {
        let Some(mask) = self.partial_mask(access) else { return numbers.clone() };
        let wide = self.out.cast("sext", &mask.lanes, numbers.ty.elem);
        self.out.binary("and", numbers, &wide)
    }

    fn halves(&mut self, vector: &Reg) -> [Reg; 2] {
        let half = i64::from(vector.ty.lanes / 2);
        [0, half].map(|first| self.out.pick(std::slice::from_ref(vector), first..first + half))
    }

    /// Whether the comparison that gave `flags` is false for all lanes that take part in an access.
    pub(super) fn none_of(&mut self, flags: &Reg, access: Value) -> Reg {
        let mut found = self.mask_from(flags);
        if let Some(mask) = self.partial_mask(access) {
            found = self.out.binary("and", &found, &mask.lanes);
        }
        let any = self.any(&found);
        self.out.binary_imm("xor", &any, 1)
    }
}
