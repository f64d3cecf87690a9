//! Global wave sync: 64 barriers or semaphores, kept in the queue's sync area.
//!
//! Each is one 64-bit word. A barrier holds the number of waves still to come before the last, and above it the number
//! of times it has opened. A semaphore holds its signed count, and above it the number of tickets given to waiters.

use wavelift_ir::{Access, AtomicOp, Build, Input, IntOp, Op, Predicate, Scope, Space, Value};
use wavelift_isa::{Instruction, Memory};

use super::MISSING;
use super::atomic::update;
use super::location::{Location, first_lane};
use crate::lifter::{Lifter, Result, Unsupported};

/// Resources are a cache line apart.
const SPACING: u64 = 64;

pub(super) fn lift(l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
    let (first, area, leader) = (l.field(l.m0(), 16, 6), l.input(Input::SyncArea), first_lane(l));
    let resource = l.int_imm(IntOp::Add, first, memory.offset as u64);
    let resource = l.field(resource, 0, 6);
    let offset = l.int_imm(IntOp::Mul, resource, SPACING);
    let offset = l.zero_extend(offset);
    let at = Location::new(Space::Global, l.add(area, offset), leader);
    let operand = |l: &mut Lifter| {
        let value = l.read32_all_lanes(memory.data.ok_or(MISSING)?);
        Ok(l.emit(Op::ReadFirst, &[l.exec(), value]))
    };
    let (zero, one) = (l.b32(0), l.b32(1));
    match inst.op.stem() {
        "ds_gws_init" => {
            let count = operand(l)?;
            // The upper half stays: a wave of the last round may still be about to look at it.
            l.emit(Op::Atomic(AtomicOp::Swap, Space::Global), &[leader, at.address, count]);
        }
        "ds_gws_barrier" => {
            let reload = operand(l)?;
            let [_, round] = change(l, &at, |l, [to_come, round]| {
                let (is_last, fewer, next) =
                    (l.compare(Predicate::SLe, to_come, zero), l.sub(to_come, one), l.add(round, one));
                [l.select(is_last, reload, fewer), l.select(is_last, next, round)]
            })?;
            wait_while(l, &at, |l, [_, now]| l.compare(Predicate::Eq, now, round))?;
        }
        stem @ ("ds_gws_sema_v" | "ds_gws_sema_br") => {
            let amount = if stem == "ds_gws_sema_v" { one } else { operand(l)? };
            change(l, &at, |l, [count, tickets]| [l.add(count, amount), tickets])?;
        }
        "ds_gws_sema_release_all" => {
            change(l, &at, |l, [count, tickets]| [l.int(IntOp::SMax, count, zero), tickets])?;
        }
        "ds_gws_sema_p" => {
            let [_, ticket] = change(l, &at, |l, [count, tickets]| [l.sub(count, one), l.add(tickets, one)])?;
            wait_while(l, &at, |l, [count, tickets]| {
                let served = l.add(tickets, count);
                let ahead = l.sub(served, ticket);
                l.compare(Predicate::SLe, ahead, zero)
            })?;
        }
        _ => return Err(Unsupported::default()),
    }
    l.effect(Op::Fence(Scope::Device))
}

/// Changes a resource's two halves at once, and gives what they were.
fn change(
    l: &mut Lifter,
    at: &Location,
    new: impl FnOnce(&mut Lifter, [Value; 2]) -> [Value; 2],
) -> Result<[Value; 2]> {
    let old = update(l, at, at.address, |l, old| {
        let halves = [l.low(old), l.high(old)];
        let [low, high] = new(l, halves);
        Ok(l.pack(low, high))
    })?;
    Ok([l.low(old), l.high(old)].map(|half| l.emit(Op::ReadFirst, &[at.mask, half])))
}

fn wait_while(l: &mut Lifter, at: &Location, blocked: impl FnOnce(&mut Lifter, [Value; 2]) -> Value) -> Result {
    let (access, everywhere) = (Access { space: Space::Global, bytes: 8, coherent: true }, l.bool(true));
    let body = |l: &mut Lifter, []: [Value; 0]| {
        l.emit(Op::Yield, &[]);
        let state = l.emit(Op::Load(access), &[everywhere, at.address]);
        let halves = [l.extract(state, 0), l.extract(state, 1)];
        Ok((blocked(l, halves), []))
    };
    l.repeat([], body).map(drop)
}
