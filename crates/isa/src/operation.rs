//! Canonical operations: one name for one meaning, in every generation and encoding.

use std::fmt;

use crate::table::{OPERATIONS, OperationRow};
use crate::{Condition, Type, Unit};

/// What an instruction does, whatever its generation and encoding.
///
/// A name is a stem and types: `v_cvt_f32_i32` is `v_cvt` with `[F32, I32]`. Names are gfx11's, except that:
///
/// - `_nc` is dropped from vector names, and gfx12's `s_add_co*`, `s_sub_co*` and `v_mad_co*` keep their gfx11 names.
///   gfx12's `_num` forms, which treat NaNs differently, keep their own.
/// - Forms that only differ in where an operand comes from are the general operation, with all its sources.
///   `fmac`, `fmaak` and `fmamk` are `fma`; `mac`, `madak` and `madmk` are `mad`; `dot2c` and `dot2acc` are `dot2`;
///   `v_accvgpr_*` is `v_mov_b32`; `v_dual_x` is `v_x`; `s_movk`, `s_cmovk`, `s_cmpk`, `s_addk` and `s_mulk` lose
///   their `k`; `s_setreg_imm32_b32` is `s_setreg_b32`.
/// - gfx9's `legacy` 16-bit forms are the plain ones, and `legacy_f32` multiplies are `dx9_zero_f32`.
/// - The stems of comparisons are `v_cmp`, `v_cmpx` and `s_cmp`, with a [`Condition`]; and `v_cmp_class` and
///   `v_cmpx_class`.
/// - Memory operations leave their address space to [`Memory::space`](crate::Memory::space), and whether they return
///   a value to [`Instruction::dst`](crate::Instruction::dst). So `ds_add_rtn_u32`, `global_atomic_add` and
///   `s_atomic_add` are all `atomic_add_u32`. The stems are `load`, `load_d16`, `load_d16_hi`, `load_2addr`,
///   `load_addtid`, `load_format_xyzw`, `load_d16_format_x` and so on, the same with `store`, and `atomic_` with `swap`,
///   `swap_2addr`, `cmpswap`, `add`, `sub`, `rsub`, `csub`, `cond_sub`, `min`, `max`, `min_num`, `max_num`, `and`, `or`,
///   `xor`, `mskor`, `inc`, `dec`, `wrap` or `pk_add`. Others, such as `ds_bpermute_b32` and `buffer_gl0_inv`, keep
///   their prefix.
///
/// The second column of `opcodes.txt` has every name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Operation(pub(crate) u16);

impl Operation {
    fn row(self) -> &'static OperationRow {
        &OPERATIONS[usize::from(self.0)]
    }

    /// Every operation of every target, by name.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..OPERATIONS.len() as u16).map(Self)
    }

    /// The whole name, such as `v_cmp_lt_f32`.
    pub fn name(self) -> &'static str {
        self.row().name.get()
    }

    /// The name without its types and condition, such as `v_cmp`, `v_cvt_pk_rtz` or `v_cvt_ubyte0`.
    pub fn stem(self) -> &'static str {
        self.row().stem.get()
    }

    /// The types in the name, in order: the result's comes first. There are at most three.
    pub fn types(self) -> &'static [Type] {
        let row = self.row();
        &row.types[..row.type_count.into()]
    }

    /// What a comparison tests.
    pub fn condition(self) -> Option<Condition> {
        self.row().condition
    }

    /// The kind of work that it does.
    pub fn unit(self) -> Unit {
        self.row().unit
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
