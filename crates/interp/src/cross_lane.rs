//! Operations between the lanes of a wave.

use wavelift_ir::{Op, Type};

use crate::step::{CHUNK, Handler, Operand, handler, lanes_of};

/// The handler for an operation on masks that needs no detail.
pub(crate) fn tuned(op: Op, args: &[Operand]) -> Option<Handler> {
    Some(match op {
        Op::Ballot => handler!(|step, frame, machine| {
            Operand { offset: step.result, ty: Type::B64, uniform: true }
                .splat(frame, step.mask(frame, 0) & machine.lanes)
        }),
        Op::Any | Op::AnyNear => handler!(|step, frame, machine| {
            step.set_mask(frame, u64::from(step.mask(frame, 0) & machine.lanes != 0).wrapping_neg())
        }),
        Op::LaneBit if args[0].uniform => handler!(|step, frame, _machine| step.set_mask(frame, step.mask(frame, 0))),
        _ => return None,
    })
}

pub(crate) fn handler(op: Op) -> Handler {
    match op {
        Op::LaneBit => handler!(|step, frame, machine| {
            let (bits, first) = (machine.detail(step).args[0], machine.first % machine.wave_size);
            let own = |lane| (bits.get(frame, lane) >> (first + lane) & 1) << lane;
            step.set_mask(frame, lanes_of(machine.lanes).map(own).sum());
        }),
        Op::ReadLane => handler!(|step, frame, machine| {
            let detail = machine.detail(step);
            let lane = detail.args[1].get(frame, 0) as usize & (machine.wave_size - 1);
            detail.results[0].splat(frame, detail.args[0].get(frame, lane));
        }),
        Op::ReadFirst => handler!(|step, frame, machine| {
            let detail = machine.detail(step);
            let lane = lanes_of(step.mask(frame, 0) & machine.lanes).next().unwrap_or(0);
            detail.results[0].splat(frame, detail.args[1].get(frame, lane));
        }),
        Op::Shuffle => handler!(|step, frame, machine| {
            let detail = machine.detail(step);
            let values = detail.args[0].chunk::<u32>(frame, 0).cast::<u32>();
            let last = if detail.args[0].uniform { 0 } else { machine.wave_size - 1 };
            for chunk in 0..step.chunks.into() {
                let sources: [u32; CHUNK] = *detail.args[1].chunk(frame, chunk);
                *detail.results[0].chunk(frame, chunk) = sources.map(|source| *values.add(source as usize & last));
            }
        }),
        Op::Send => handler!(|step, frame, machine| {
            let detail = machine.detail(step);
            (0..step.chunks.into()).for_each(|chunk| *detail.results[0].chunk(frame, chunk) = [0u32; CHUNK]);
            for lane in lanes_of(step.mask(frame, 0) & machine.lanes) {
                let receiver = detail.args[2].get(frame, lane) as usize & (machine.wave_size - 1);
                detail.results[0].set(frame, receiver, detail.args[1].get(frame, lane));
            }
        }),
        _ => unreachable!("{op:?} has no step"),
    }
}
