//! Memory instructions. An instruction's space gives a [`Location`], and its name says what is done there.

mod atomic;
mod buffer;
mod format;
mod location;
mod permute;
mod sync;

use wavelift_ir::{Access, Build, Input, IntOp, Op, Scope, Service, Space, Value};
use wavelift_isa::{self as isa, Architecture, Instruction, Memory, Operand, Register, Type};

pub(crate) use self::atomic::apply as apply_atomic;
pub(crate) use self::buffer::{SCRATCH_MARK, scratch_descriptor};
pub(crate) use self::location::Location;
use crate::bits::Dwords;
use crate::lifter::{Lifter, Result, Unsupported};

pub(crate) const MISSING: Unsupported = Unsupported("an operand is missing");

pub(crate) fn lift(l: &mut Lifter, inst: &Instruction) -> Result {
    let (stem, memory) = (inst.op.stem(), inst.memory().ok_or(MISSING)?);
    if memory.tfe {
        return Err(Unsupported("texture fault status is not supported"));
    }
    match stem {
        _ if stem.starts_with("ds_gws") => sync::lift(l, inst, memory),
        _ if memory.space == isa::Space::Gds => Err(Unsupported("HSA gives a kernel no GDS")),
        _ if stem.contains("_format") => format::lift(l, inst, memory),
        _ if stem.ends_with("_src2") => atomic::lift_in_place(l, inst, memory),
        _ if stem.starts_with("atomic") || stem == "ds_condxchg32_rtn" => atomic::lift(l, inst, memory),
        "load" | "load_addtid" | "load_d16" | "load_d16_hi" | "load_2addr" => load(l, inst, memory),
        "store" | "store_addtid" | "store_d16_hi" | "store_2addr" | "store_lds" => store(l, inst, memory),
        "load_block" | "store_block" => move_block(l, inst, memory),
        "load_tr" => permute::load_transposed(l, inst, memory),
        "ds_bpermute" | "ds_bpermute_fi" | "ds_permute" | "ds_swizzle" => permute::lift(l, inst, memory),
        "ds_append" | "ds_consume" => atomic::lift_counter(l, inst, memory),
        "s_memtime" | "s_memrealtime" => {
            let time = l.clock(if stem == "s_memtime" { Service::ShaderClock } else { Service::RealTime });
            write_dwords(l, inst, &[time])
        }
        "s_get_waveid_in_workgroup" => {
            let wave = l.input(Input::WaveId);
            write_dwords(l, inst, &[wave])
        }
        "ds_nop" | "s_atc_probe" | "s_atc_probe_buffer" | "s_dcache_discard" | "s_dcache_discard_x2" => Ok(()),
        _ if stem.contains("prefetch") => Ok(()),
        _ => l.effect(Op::Fence(fence_scope(inst, memory).ok_or(Unsupported::default())?)),
    }
}

/// How far away the memory is that a cache-control instruction catches up with.
fn fence_scope(inst: &Instruction, memory: &Memory) -> Option<Scope> {
    let cache = memory.cache;
    Some(match inst.op.stem() {
        "buffer_gl0_inv" => Scope::Workgroup,
        "buffer_wbinvl1" | "buffer_wbinvl1_vol" if inst.target.architecture() == Architecture::Cdna2 => Scope::Device,
        "buffer_inv" | "buffer_wbl2" if inst.target.architecture() != Architecture::Cdna2 => {
            match (cache.scc, cache.glc) {
                (true, true) => Scope::System,
                (true, false) => Scope::Device,
                (false, _) => Scope::Workgroup,
            }
        }
        "global_inv" | "global_wb" | "global_wbinv" => {
            [Scope::Workgroup, Scope::Workgroup, Scope::Device, Scope::System][usize::from(cache.scope & 3)]
        }
        "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "buffer_gl1_inv" | "buffer_invl2" | "buffer_wbl2" => Scope::System,
        "s_dcache_inv" | "s_dcache_inv_vol" | "s_dcache_wb" | "s_dcache_wb_vol" | "s_gl1_inv" => Scope::System,
        _ => return None,
    })
}

/// A dword that the dispatch does not change.
pub(crate) fn load_constant(l: &mut Lifter, address: Value) -> Value {
    let everywhere = l.bool(true);
    let tuple = l.emit(Op::Load(Access::plain(Space::Constant, 4)), &[everywhere, address]);
    l.extract(tuple, 0)
}

/// Writes values to the destination's registers, in order.
pub(crate) fn write_dwords(l: &mut Lifter, inst: &Instruction, values: &[Value]) -> Result {
    let dst = inst.dst.ok_or(MISSING)?.register;
    for (&value, skip) in values.iter().zip(0..dst.count) {
        l.write(dst.slice(skip, dst.count - skip), value);
    }
    Ok(())
}

pub(crate) fn read_dwords(l: &mut Lifter, register: Option<Register>) -> Result<Dwords> {
    Ok(register.ok_or(MISSING)?.dwords().map(|dword| l.read32(dword)).collect())
}

/// A register of one or two dwords as one value.
fn read_whole(l: &mut Lifter, register: Register) -> Value {
    if register.count > 1 { l.read64(register) } else { l.read32(register) }
}

fn read_soffset(l: &mut Lifter, memory: &Memory) -> Result<Value> {
    l.read(memory.soffset.unwrap_or(Operand::Constant(isa::Constant::Integer(0))), Type::B32)
}

/// Puts 16 loaded bits in half of a register.
pub(crate) fn write_half(l: &mut Lifter, register: Register, high: bool, value: Value) {
    // With ECC, registers are only written whole.
    let old = if l.kernel.sramecc { l.b32(0) } else { l.read32(register) };
    let merged = l.with_field(old, if high { 16 } else { 0 }, 16, value);
    l.write(register, merged);
}

fn load(l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
    let (stem, ty) = (inst.op.stem(), inst.op.types()[0]);
    let bytes = (ty.bits() / 8) as u8;
    let mut values = Location::of(l, inst, memory, memory.offset)?.load(l, bytes);
    if stem == "load_2addr" {
        values.extend(Location::of(l, inst, memory, memory.offset2)?.load(l, bytes));
    }
    if ty.is_signed() {
        values[0] = l.signed_field(values[0], 0, ty.bits());
    }
    if memory.lds {
        lds_row(l, memory, values.len()).store(l, 4 * values.len() as u8, &values);
    } else if stem.starts_with("load_d16") {
        write_half(l, inst.dst.ok_or(MISSING)?.register, stem.ends_with("hi"), values[0]);
    } else {
        write_dwords(l, inst, &values)?;
    }
    Ok(())
}

/// Where in LDS each lane's dwords are, in a transfer between it and memory.
fn lds_row(l: &mut Lifter, memory: &Memory, dwords: usize) -> Location {
    let address_bits = if l.target.architecture() == Architecture::Cdna4 { 18 } else { 16 };
    let (base, lane) = (l.field(l.m0(), 0, address_bits), l.input(Input::LaneId));
    let step = l.int_imm(IntOp::Mul, lane, 4 * dwords.next_power_of_two() as u64);
    let address = l.add(base, step);
    Location::new(Space::Local, address, l.exec()).moved(l, memory.offset)
}

fn store(l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
    let (stem, bytes) = (inst.op.stem(), (inst.op.types()[0].bits() / 8) as u8);
    let mut values = if memory.lds { lds_row(l, memory, 1).load(l, 4) } else { read_dwords(l, memory.data)? };
    if stem == "store_d16_hi" {
        values[0] = l.field(values[0], 16, 16);
    }
    Location::of(l, inst, memory, memory.offset)?.store(l, bytes, &values);
    if stem == "store_2addr" {
        let second = read_dwords(l, memory.data2)?;
        Location::of(l, inst, memory, memory.offset2)?.store(l, bytes, &second);
    }
    Ok(())
}

/// Moves those of 32 registers whose bit is set in M0.
fn move_block(l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
    let (first, registers) = (Location::of(l, inst, memory, memory.offset)?, inst.dst.map(|dst| dst.register));
    for (index, register) in (0..).zip(registers.or(memory.data).ok_or(MISSING)?.dwords()) {
        let bit = l.field(l.m0(), index, 1);
        let wanted = l.compare_imm(wavelift_ir::Predicate::Ne, bit, 0);
        let mut location = first.clone().moved(l, 4 * index as i32);
        location.mask = l.and(location.mask, wanted);
        if l.as_constant(wanted) == Some(0) {
            continue;
        } else if registers.is_some() {
            let value = location.load(l, 4)[0];
            l.write_masked(register, value, location.mask);
        } else {
            let value = l.read32(register);
            location.store(l, 4, &[value]);
        }
    }
    Ok(())
}
