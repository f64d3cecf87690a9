//! Lane masks. AVX2 has no mask registers, and LLVM would pack and unpack vectors of `i1` wherever they cross a block
//! boundary. So there a mask is a vector of dwords that are all ones or all zeros, as its comparisons give.

use wavelift_ir::Value;

use super::Emitter;
use super::text::{Elem, I1, I32, I64, Reg, Ty};
use crate::abi::Simd;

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
        let (lanes, half) = (i64::from(mask.ty.lanes), i64::from(mask.ty.lanes / 2));
        if mask.ty.lanes <= self.plan.simd.lanes() {
            return self.packed(mask);
        }
        let source = std::slice::from_ref(mask);
        let (low, high) = (self.out.pick(source, 0..half), self.out.pick(source, half..lanes));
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
    pub(super) fn partial_mask(&mut self, access: Value) -> Option<Reg> {
        let mask = self.plan.function[access].args[0];
        (self.plan.function.as_constant(mask) != Some(1)).then(|| self.vector(mask))
    }

    /// Whether the comparison that gave `flags` is false for all lanes that take part in an access.
    pub(super) fn none_of(&mut self, flags: &Reg, access: Value) -> Reg {
        let mut found = self.mask_from(flags);
        if let Some(mask) = self.partial_mask(access) {
            found = self.out.binary("and", &found, &mask);
        }
        let any = self.any(&found);
        self.out.binary_imm("xor", &any, 1)
    }
}
