//! Atomics. Those that the IR lacks become a loop around compare-and-swap.

use wavelift_ir::{AtomicOp, BitOp, Build, Format, IntOp, Op, Predicate, Relation, Space, Value};
use wavelift_isa::{Instruction, Memory, Type};

use super::location::{Location, first_lane};
use super::{MISSING, read_whole, write_dwords};
use crate::bits::Dwords;
use crate::lifter::{Lifter, Result, Unsupported};

fn native(name: &str, ty: Type) -> Option<AtomicOp> {
    use AtomicOp::*;
    let by_type = |float, signed, unsigned| match ty {
        _ if ty.is_float() => float,
        _ if ty.is_signed() => signed,
        _ => unsigned,
    };
    Some(match name {
        "swap" | "swap_2addr" => Swap,
        "cmpswap" if !ty.is_float() => CompareSwap,
        "add" => by_type(FAdd, Add, Add),
        "sub" => Sub,
        "and" => And,
        "or" => Or,
        "xor" => Xor,
        "inc" => Inc,
        "dec" => Dec,
        "min" | "min_num" => by_type(FMin, SMin, UMin),
        "max" | "max_num" => by_type(FMax, SMax, UMax),
        "pk_add" if ty == Type::F16 => PackedAddF16,
        "pk_add" => PackedAddBf16,
        _ => return None,
    })
}

/// What the other atomics leave in memory.
fn updated(l: &mut Lifter, name: &str, old: Value, operands: &[Value]) -> Result<Value> {
    Ok(match (name, operands) {
        ("rsub", &[a]) => l.sub(a, old),
        ("cmpswap", &[new, expected]) => {
            let format = if l.function[old].ty == wavelift_ir::Type::B64 { Format::F64 } else { Format::F32 };
            let equal = l.float_compare(Relation::EQUAL, format, old, expected);
            l.select(equal, new, old)
        }
        ("mskor", &[cleared, set]) => {
            let kept = l.not(cleared);
            let rest = l.and(old, kept);
            l.or(rest, set)
        }
        ("csub" | "cond_sub" | "wrap", &[amount, ..]) => {
            let (fits, difference) = (l.compare(Predicate::ULe, amount, old), l.sub(old, amount));
            let otherwise = match name {
                "csub" => l.b32(0),
                "cond_sub" => old,
                _ => l.add(old, *operands.get(1).ok_or(MISSING)?),
            };
            l.select(fits, difference, otherwise)
        }
        ("ds_condxchg32_rtn", &[offer]) => {
            let [low, high] = [Op::Low, Op::High].map(|half| {
                let (old, offer, zero) = (l.emit(half, &[old]), l.emit(half, &[offer]), l.b32(0));
                let (wanted, new) = (l.compare(Predicate::SLt, offer, zero), l.field(offer, 0, 31));
                l.select(wanted, new, old)
            });
            l.pack(low, high)
        }
        _ => return Err(Unsupported::default()),
    })
}

/// Replaces what is at each lane's address with a function of it, atomically, and gives the old contents.
pub(super) fn update(
    l: &mut Lifter,
    at: &Location,
    like: Value,
    new: impl FnOnce(&mut Lifter, Value) -> Result<Value>,
) -> Result<Value> {
    let first_guess = l.constant_like(like, 0);
    let [_, old] = l.repeat([at.mask, first_guess], |l, [pending, guess]| {
        let new = new(l, guess)?;
        let found = l.emit(Op::Atomic(AtomicOp::CompareSwap, at.space), &[pending, at.address, new, guess]);
        let missed = l.compare(Predicate::Ne, found, guess);
        let still_pending = l.and(pending, missed);
        Ok((l.any(still_pending), [still_pending, l.select(pending, found, guess)]))
    })?;
    Ok(old)
}

/// Does one atomic, and gives the old contents.
pub(crate) fn apply(l: &mut Lifter, name: &str, ty: Type, at: Location, operands: &[Value]) -> Result<Value> {
    let mask = at.lanes_for(l, 0, l.function[operands[0]].ty.bits() / 8);
    let old = match native(name, ty) {
        Some(op) => {
            let args: Dwords = [mask, at.address].iter().chain(operands).copied().collect();
            l.emit(Op::Atomic(op, at.space), &args)
        }
        None => update(l, &Location { mask, ..at.clone() }, operands[0], |l, old| updated(l, name, old, operands))?,
    };
    let zero = l.constant_like(old, 0);
    Ok(if at.bounds.is_some() { l.select(mask, old, zero) } else { old })
}

pub(super) fn lift(l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
    let (stem, ty) = (inst.op.stem(), inst.op.types()[0]);
    let name = stem.strip_prefix("atomic_").unwrap_or(stem);
    let registers = [memory.data.ok_or(MISSING)?].into_iter().chain(memory.data2);
    let operands: Dwords = registers.map(|register| read_whole(l, register)).collect();
    let first = Location::of(l, inst, memory, memory.offset)?;
    let (mask, mut old) = (first.mask, Dwords::new());
    if name == "swap_2addr" {
        let second = Location::of(l, inst, memory, memory.offset2)?;
        for (at, &operand) in [first, second].into_iter().zip(&operands) {
            let value = apply(l, name, ty, at, &[operand])?;
            old.extend(l.split(value));
        }
    } else {
        let value = apply(l, name, ty, first, &operands)?;
        old = l.split(value);
    }
    match inst.dst {
        Some(dst) if dst.register.is_vector() => write_dwords(l, inst, &old),
        Some(_) => {
            old.iter_mut().for_each(|dword| *dword = l.emit(Op::ReadFirst, &[mask, *dword]));
            write_dwords(l, inst, &old)
        }
        None => Ok(()),
    }
}

/// The `src2` forms, whose operand is in LDS too, at a distance in dwords.
pub(super) fn lift_in_place(l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
    let (ty, packed) = (inst.op.types()[0], l.read32(memory.address.ok_or(MISSING)?));
    let (address, distance) = if memory.offset & 0x8000 != 0 {
        (l.field(packed, 0, 17), l.signed_field(packed, 17, 15))
    } else {
        (packed, l.b32((memory.offset << 17 >> 17) as u32))
    };
    let bytes = l.int_imm(IntOp::Shl, distance, 2);
    let source = l.add(address, bytes);
    let operand = match Location::new(Space::Local, source, l.exec()).load(l, (ty.bits() / 8) as u8)[..] {
        [low, high] => l.pack(low, high),
        ref single => single[0],
    };
    let name = inst.op.stem().trim_end_matches("_src2").strip_prefix("atomic_").unwrap_or("swap");
    apply(l, name, ty, Location::new(Space::Local, address, l.exec()), &[operand]).map(drop)
}

/// `ds_append` and `ds_consume`, which move a counter by the number of active lanes.
pub(super) fn lift_counter(l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
    let (active, base, leader) = (l.emit(Op::Ballot, &[l.exec()]), l.field(l.m0(), 0, 16), first_lane(l));
    let count = l.emit(Op::Bits(BitOp::Popcount), &[active]);
    let (count, at) = (l.low(count), Location::new(Space::Local, base, leader).moved(l, memory.offset));
    let old = apply(l, if inst.op.stem() == "ds_append" { "add" } else { "sub" }, Type::U32, at, &[count])?;
    let old = l.emit(Op::ReadFirst, &[leader, old]);
    write_dwords(l, inst, &[old])
}
