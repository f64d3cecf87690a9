"""Canonical operation names, and what a mnemonic says that probing cannot find."""

import re

Rules = list[tuple[str, str]]

ALU_RULES: Rules = [
    (r"^v_dual_", "v_"),
    (r"^v_accvgpr_\w+", "v_mov_b32"),
    (r"^(v_\w+)_nc_", r"\1_"),
    (r"^v_addc_co", "v_add_co_ci"),
    (r"^v_subb(rev|)_co", r"v_sub\1_co_ci"),
    (r"^v_mad_co_", "v_mad_"),
    (r"^s_add_co_ci_", "s_addc_"),
    (r"^s_sub_co_ci_", "s_subb_"),
    (r"^(s_\w+)_co_", r"\1_"),
    (r"_legacy(_[fiu]16)", r"\1"),
    (r"_(mul|mad|mac|fma|fmac)_legacy_", r"_\1_dx9_zero_"),
    (r"_fma(c|ak|mk)_", "_fma_"),
    (r"_ma(c|dak|dmk)_", "_mad_"),
    (r"_dot(\d)(c|acc)_", r"_dot\1_"),
    (r"^s_(c?mov)k_i32", r"s_\1_b32"),
    (r"^s_(cmp|add|mul)k_", r"s_\1_"),
    (r"_imm32_", "_"),
    (r"_(and|or)n2_", r"_\1_not1_"),
    (r"_(and|or)n1_", r"_\1_not0_"),
    (r"^s_ff1_", "s_ctz_"),
    (r"^s_flbit_i32_b", "s_clz_i32_u"),
    (r"^s_flbit_", "s_cls_"),
    (r"^v_ffbh_u32", "v_clz_i32_u32"),
    (r"^v_ffbh_i32", "v_cls_i32"),
    (r"^v_ffbl_b32", "v_ctz_i32_b32"),
    (r"_cvt_flr_", "_cvt_floor_"),
    (r"_cvt_rpi_", "_cvt_nearest_"),
    (r"_cvt_pk(rtz|norm)_", r"_cvt_pk_\1_"),
    (r"(_cmpx?)_tru_", r"\1_t_"),
    (r"(_cmpx?)_ne_", r"\1_lg_"),
    (r"^s_inst_prefetch", "s_set_inst_prefetch_distance"),
    (r"^s_wait_alu", "s_waitcnt_depctr"),
    (r"(mfma_[fi]\d\d_\d+x\d+x\d+)(?=[a-z])", r"\1_"),
    (r"(mfma_.*)_(\d+b_|1k$)", r"\1_"),
    (r"_$", ""),
    (r"^(image_atomic_(add|sub|inc|dec))_uint", r"\1"),
    (r"^image_atomic_(min|max)_int", r"image_atomic_s\1"),
    (r"^image_atomic_(min|max)_uint", r"image_atomic_u\1"),
]

MEMORY_RULES: Rules = [
    (r"^(s_buffer|s_scratch|s|flat|global|scratch|t?buffer)_(?=load|store|atomic)", ""),
    (r"^ds_(read|load)", "load"),
    (r"^ds_(wrxchg|storexchg)", "atomic_swap"),
    (r"^ds_(write|store)", "store"),
    (r"^ds_cmpst(ore)?", "atomic_cmpswap"),
    (r"^ds_(?=(add|r?sub|inc|dec|min|max|and|x?or|mskor|wrap|pk_add|cond_sub)_(?!gs_reg))", "atomic_"),
    (r"^(atomic_.*)_rtn", r"\1"),
    (r"^(load|store|atomic_swap)2(st64)?", r"\1_2addr"),
    (r"_stride64", ""),
    (r"^load_lds_", "load_"),
    (r"_ubyte", "_u8"),
    (r"_sbyte", "_i8"),
    (r"_ushort", "_u16"),
    (r"_sshort", "_i16"),
    (r"_byte", "_b8"),
    (r"_short", "_b16"),
    *((f"_dwordx{count}$", f"_b{count * 32}") for count in (2, 3, 4, 8, 16)),
    (r"_dword", "_b32"),
    (r"^load_u16_d16", "load_b16_d16"),
    (r"^(load|store)_([biu]\d+|format)_(d16_hi|d16|addtid)", r"\1_\3_\2"),
    (r"^load_(b\d+)_tr_(b\d+)", r"load_tr_\1_\2"),
    (r"_sub_clamp_", "_csub_"),
    (r"^atomic_(swap|cmpswap|and|x?or)(_x2|)$", r"atomic_\1_b32\2"),
    (r"^atomic_(add|c?sub|inc|dec)(_x2|)$", r"atomic_\1_u32\2"),
    (r"^atomic_s(min|max)(_x2|)$", r"atomic_\1_i32\2"),
    (r"^atomic_([uf])(min|max|cmpswap)(_x2|)$", r"atomic_\2_\g<1>32\3"),
    (r"32_x2$", "64"),
]

#: How the 16-bit immediate of a scalar instruction is read. The first match counts.
IMMEDIATE_ROLES: Rules = [
    (r"s_(c?branch|call|subvector)", "Branch"),
    (r"s_[gs]etreg", "HardwareRegister"),
    (r"s_sendmsg", "Message"),
    (r"s_waitcnt$", "Wait"),
    (r"s_(waitcnt_depctr|wait_alu)", "Dependencies"),
    (r"s_delay_alu", "Delay"),
    (r"s_set_gpr_idx_(on|mode)", "IndexMode"),
    (r"s_version", "Version"),
    (r"s_cmpk_\w+_u32", "UnsignedConstant"),
    (r"s_(c?mov|cmp|add|mul)k_", "SignedConstant"),
    (r"", "Immediate"),
]

#: Flags that follow from the mnemonic. `Flag` in src/table.rs says what each means.
MNEMONIC_FLAGS: Rules = [
    (r"^[sv]_(dual_|pk_)?(f?mac|dot\d(c|acc))_|^v_(smfmac|swmmac)_", "Accumulates"),
    (r"^s_(add|mul)k_", "UpdatesDst"),
    (r"^s_wait\w+cnt$", "Counter"),
    (r"^v_(div_fmas|dual_cndmask)", "ReadsVcc"),
    (r"^v_(dual_|pk_)?(dot\d(c|acc)|fmac(?<=pk_fmac))_", "ImplicitlyPacked"),
    (r"^v_.*_mix", "Mix"),
    (r"^v_.*_mixhi", "WritesHigh"),
    (r"^v_cvt_f32_(fp|bf)8", "ByteSource"),
    (r"^v_bitop3", "TruthTable"),
    (r"^v_permlane|^v_cvt_(scalef32|sr)_|^v_cvt_pk_(fp|bf)8|^v_ashr_pk", "RawOpSel"),
    (r"^v_s?mfma(?!_ld)|^v_smfmac", "Mfma"),
    (r"f8f6f4", "Formats"),
    (r"^v_s?wmma", "Wmma"),
    (r"^ds_(\w+2(st64)?_(rtn_)?b\d+$(?<!src2_b..)(?<!32_rtn_b64)(?<!pop2_rtn_b64)|\w+_2addr)", "TwoAddresses"),
    (r"^ds_.*(st|stride)64", "Stride64"),
    (r"^ds_cmpst_", "CompareFirst"),
    (r"_atomic_", "Atomic"),
    (r"_atomic_f?cmpswap|^ds_cmpst", "CompareSwap"),
    (r"_(load|store)_lds_", "Lds"),
    (r"^tbuffer_", "Typed"),
    (r"^s_scratch_", "ScalarScratch"),
    (r"^image_(gather4|msaa_load)", "FourChannels"),
    (r"^image_.*bvh", "RayTracing"),
    (r"^image_(sample|gather4)\w*_c?d(_|$)", "Gradients"),
    (r"^image_.*_g16", "NarrowGradients"),
    (r"^image_(?!get_resinfo)", "Coordinates"),
    (r"^image_(\w*_(mip|l|cl)(_|$)|get_resinfo)", "Level"),
    (r"^image_\w*_o(_|$)", "TexelOffset"),
    (r"^image_\w*_b(_|$)", "Bias"),
    (r"^image_\w*_c(_|$)", "DepthCompare"),
]

GRAPHICS = re.compile(r"exp(ort)?$|v_interp_|l?ds_(param|direct)_load")
NARROW_RESULT = re.compile(
    r"v_(?!cmp|pk_|pack|sad|s_|swap|cvt_(pk|scalef32|sr)|\w*(qsad|wmma))((?!_[biuf]+\d+(_|$)).)*_(bf|[biuf])16(_|$)"
)


def canonical_name(mnemonic: str, is_memory: bool) -> str:
    """Returns the name that the operation has in every generation."""
    for pattern, replacement in MEMORY_RULES if is_memory else ALU_RULES:
        mnemonic = re.sub(pattern, replacement, mnemonic)
    return mnemonic


def immediate_role(mnemonic: str) -> str:
    """Returns the role of a scalar instruction's immediate."""
    return next(role for pattern, role in IMMEDIATE_ROLES if re.match(pattern, mnemonic))


def mnemonic_flags(mnemonic: str) -> set[str]:
    """Returns the flags that follow from the mnemonic."""
    flags = {flag for pattern, flag in MNEMONIC_FLAGS if re.search(pattern, mnemonic)}
    return flags | {"NarrowResult"} if NARROW_RESULT.match(mnemonic) else flags
