//! Memory and image instructions.

use std::fmt::{self, Display, Formatter};

use super::{Separator, write_flags, write_joined, write_nonzero};
use crate::table::{Encoding, Flag, Role};
use crate::{Architecture, CachePolicy, Generation, Image, Instruction, Memory, Register};

pub fn print(f: &mut Formatter<'_>, inst: &Instruction, memory: &Memory) -> fmt::Result {
    let shape = inst.shape();
    write_operands(f, inst, memory)?;
    if let Some(format) = memory.format {
        write_format(f, inst.target.generation(), format)?;
    }
    if matches!(shape.encoding, Encoding::Buffer | Encoding::TypedBuffer) {
        write_flags(f, &[(memory.index.is_some(), "idxen"), (memory.address.is_some(), "offen")])?;
    }
    match inst.two_address_unit() {
        Some(unit) => {
            write_nonzero(f, "offset0", memory.offset / unit)?;
            write_nonzero(f, "offset1", memory.offset2 / unit)?;
        }
        None if inst.op.name() == "ds_swizzle_b32" => write_swizzle(f, memory.offset as u16)?,
        None if shape.encoding == Encoding::Smem => {}
        None => write_nonzero(f, "offset", memory.offset)?,
    }
    // LLVM spells a store from LDS with the flag, and a load that only exists for LDS without it.
    let store_from_lds = shape.has(Flag::Lds) && shape.encoding == Encoding::Buffer;
    write_flags(f, &[(memory.space == crate::Space::Gds, "gds"), (store_from_lds, "lds")])?;
    write_cache_policy(f, inst, memory.cache)?;
    write_flags(f, &[(memory.lds && !shape.has(Flag::Lds), "lds"), (memory.tfe, "tfe")])
}

/// The range that covers two adjacent ones.
fn joined(first: Option<Register>, second: Option<Register>) -> Option<Register> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first.slice(0, first.count + second.count)),
        _ => first.or(second),
    }
}

fn signed_hex(value: i32) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs()))
}

fn write_operands(f: &mut Formatter<'_>, inst: &Instruction, memory: &Memory) -> fmt::Result {
    let shape = inst.shape();
    let (data, data2) = match shape.encoding {
        Encoding::Ds if shape.has(Flag::CompareFirst) => (memory.data2, memory.data),
        Encoding::Ds => (memory.data, memory.data2),
        _ => (joined(memory.data, memory.data2), None),
    };
    let offset_is_operand = shape.slots().iter().any(|slot| slot.role == Role::Offset);
    let mut separator = Separator::new();
    for slot in shape.slots() {
        let register = match slot.role {
            Role::Dst if inst.dst.is_none() => continue,
            Role::Dst => inst.dst.map(|dst| dst.register),
            Role::Address if shape.encoding == Encoding::Ds => memory.address.or(data),
            Role::Address => joined(memory.index, memory.address),
            Role::Data => data,
            Role::Data2 => data2,
            Role::Base => memory.base,
            Role::Resource => memory.resource,
            role => {
                f.write_str(separator.next())?;
                let offset = signed_hex(memory.offset);
                // Before gfx12, LLVM takes a zero offset for none at all.
                let has_offset = inst.spelling.has_offset
                    && !offset_is_operand
                    && (memory.offset != 0 || matches!(inst.target.generation(), Generation::Gfx9 | Generation::Gfx12));
                match (role, memory.soffset) {
                    (Role::Immediate, _) if inst.immediate > 64 => write!(f, "{:#x}", inst.immediate),
                    (Role::Immediate, _) => write!(f, "{}", inst.immediate),
                    (Role::Offset, _) => write!(f, "{offset}"),
                    (_, Some(soffset)) if has_offset => write!(f, "{soffset} offset:{offset}"),
                    (_, Some(soffset)) => write!(f, "{soffset}"),
                    (_, None) if has_offset => write!(f, "{offset}"),
                    (_, None) => f.write_str("null"),
                }?;
                continue;
            }
        };
        f.write_str(separator.next())?;
        register.map_or(Ok(()), |register| register.fmt(f))?;
        f.write_str(if register.is_none() { "off" } else { "" })?;
    }
    Ok(())
}

fn write_cache_policy(f: &mut Formatter<'_>, inst: &Instruction, cache: CachePolicy) -> fmt::Result {
    let cdna3 = matches!(inst.target.architecture(), Architecture::Cdna3 | Architecture::Cdna4);
    let [glc, slc, scc] =
        if cdna3 && inst.shape().encoding != Encoding::Smem { ["sc0", "nt", "sc1"] } else { ["glc", "slc", "scc"] };
    write_flags(f, &[(cache.glc, glc), (cache.slc, slc), (cache.dlc, "dlc"), (cache.scc, scc)])?;

    let stores = inst.op.name().contains("store");
    let (kind, last_use) = if stores { ("STORE", "WB") } else { ("LOAD", "LU") };
    match (usize::from(cache.temporal_hint), inst.shape().has(Flag::Atomic)) {
        (0, _) => Ok(()),
        (hint @ 1..=3, true) => write!(f, " th:TH_ATOMIC_{}", ["RETURN", "NT", "NT_RETURN"][hint - 1]),
        (hint, true) if cache.scope >= 2 => {
            write!(f, " th:TH_ATOMIC_CASCADE_{}", if hint & 2 == 0 { "RT" } else { "NT" })
        }
        (hint, true) => write!(f, " th:TH_ATOMIC_{hint:#x}"),
        (7, _) if !stores => f.write_str(" th:0x7"),
        (3, _) if cache.scope == 3 => write!(f, " th:TH_{kind}_BYPASS"),
        (hint, _) => {
            write!(f, " th:TH_{kind}_{}", ["NT", "HT", last_use, "NT_RT", "RT_NT", "NT_HT", "NT_WB"][hint - 1])
        }
    }?;
    f.write_str(["", " scope:SCOPE_SE", " scope:SCOPE_DEV", " scope:SCOPE_SYS"][usize::from(cache.scope & 3)])
}

const NUMBER_FORMATS: [&str; 8] = ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT"];

/// Each data format, with the number formats that gfx10 and gfx11 pair it with, as bits.
const DATA_FORMATS: [(&str, u8, u8); 16] = [
    ("INVALID", 0, 0),
    ("8", 0x3f, 0x3f),
    ("16", 0xbf, 0xbf),
    ("8_8", 0x3f, 0x3f),
    ("32", 0xb0, 0xb0),
    ("16_16", 0xbf, 0xbf),
    ("10_11_11", 0xbf, 0x80),
    ("11_11_10", 0xbf, 0x80),
    ("10_10_10_2", 0x3f, 0x33),
    ("2_10_10_10", 0x3f, 0x3f),
    ("8_8_8_8", 0x3f, 0x3f),
    ("32_32", 0xb0, 0xb0),
    ("16_16_16_16", 0xbf, 0xbf),
    ("32_32_32", 0xb0, 0xb0),
    ("32_32_32_32", 0xb0, 0xb0),
    ("RESERVED_15", 0, 0),
];

fn write_format(f: &mut Formatter<'_>, generation: Generation, format: u8) -> fmt::Result {
    let (data, number) = (usize::from(format & 15), usize::from(format >> 4 & 7));
    if format == 1 {
        return Ok(());
    }
    if generation == Generation::Gfx9 {
        let data = (data != 1).then(|| format!("BUF_DATA_FORMAT_{}", DATA_FORMATS[data].0));
        let number = (number != 0).then(|| format!("BUF_NUM_FORMAT_{}", NUMBER_FORMATS[number]));
        f.write_str(" format:[")?;
        write_joined(f, data.iter().chain(&number), ",")?;
        return f.write_str("]");
    }
    let mut pairs = DATA_FORMATS.iter().flat_map(|&(data, gfx10, gfx11)| {
        let numbers = if generation == Generation::Gfx10 { gfx10 } else { gfx11 };
        (0..8).filter(move |i| numbers >> i & 1 != 0).map(move |i| (data, NUMBER_FORMATS[i]))
    });
    match usize::from(format).checked_sub(1).map(|index| pairs.nth(index)) {
        None => f.write_str(" format:[BUF_FMT_INVALID]"),
        Some(Some((data, number))) => write!(f, " format:[BUF_FMT_{data}_{number}]"),
        Some(None) => write!(f, " format:{format}"),
    }
}

fn write_swizzle(f: &mut Formatter<'_>, pattern: u16) -> fmt::Result {
    let (and, or, xor) = (pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31);
    let group = 32 - and;
    let arguments = match pattern {
        0 => return Ok(()),
        0xe000.. => format!("FFT,{and}"),
        0xc000.. => format!("ROTATE,{},{or}", xor & 1),
        0x8100.. => return write!(f, " offset:{pattern}"),
        0x8000.. => format!("QUAD_PERM,{},{},{},{}", pattern & 3, pattern >> 2 & 3, pattern >> 4 & 3, pattern >> 6 & 3),
        _ if and == 31 && or == 0 && xor.is_power_of_two() => format!("SWAP,{xor}"),
        _ if and == 31 && or == 0 && xor != 0 && (xor + 1).is_power_of_two() => format!("REVERSE,{}", xor + 1),
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => format!("BROADCAST,{group},{or}"),
        _ => {
            // What each bit of the lane number becomes, when it is 0 and when it is 1.
            let (zeros, ones) = (or ^ xor, (and | or) ^ xor);
            let letter = |bit: u16| ['0', 'p', 'i', '1'][usize::from((zeros >> bit & 1) << 1 | ones >> bit & 1)];
            format!("BITMASK_PERM,\"{}\"", String::from_iter((0..5).rev().map(letter)))
        }
    };
    write!(f, " offset:swizzle({arguments})")
}

pub fn print_image(f: &mut Formatter<'_>, inst: &Instruction, image: &Image) -> fmt::Result {
    let data = image.data.or(inst.dst.map(|dst| dst.register)).ok_or(fmt::Error)?;
    write!(f, " {data}, ")?;
    let (open, close) = if image.address.len() > 1 { ("[", "]") } else { ("", "") };
    f.write_str(open)?;
    write_joined(f, &image.address, ", ")?;
    write!(f, "{close}, {}", image.resource)?;
    image.sampler.iter().try_for_each(|sampler| write!(f, ", {sampler}"))?;
    if inst.shape().has(Flag::RayTracing) {
        return write_flags(f, &[(image.a16, "a16")]);
    }
    if image.dmask != 0 {
        write!(f, " dmask:{:#x}", image.dmask)?;
    }
    if let Some(dimension) = image.dimension {
        let names = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];
        write!(f, " dim:SQ_RSRC_IMG_{}", names[dimension as usize])?;
    }
    write_flags(f, &[(image.unorm, "unorm")])?;
    write_cache_policy(f, inst, image.cache)?;
    let Image { r128, a16, tfe, lwe, array, d16, .. } = *image;
    write_flags(f, &[(r128, "r128"), (a16, "a16"), (tfe, "tfe"), (lwe, "lwe"), (array, "da"), (d16, "d16")])
}
