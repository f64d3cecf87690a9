//! Operations between the lanes of a wave.

use std::cell::RefCell;

use wavelift_ir::{Op, Type};

use crate::step::{CHUNK, Handler, Operand, handler, lanes_of};

thread_local! {
    /// A matrix operation's arguments and results, side by side.
    static MATRIX_ROWS: RefCell<Vec<[u32; CHUNK]>> = const { RefCell::new(Vec::new()) };
}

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
        Op::Matrix(_) => handler!(|step, frame, machine| {
            let (detail, chunks) = (machine.detail(step), machine.wave_size / CHUNK);
            let Op::Matrix(index) = detail.op else { unreachable!("this is a matrix step") };
            MATRIX_ROWS.with_borrow_mut(|rows| {
                rows.clear();
                for arg in &detail.args {
                    rows.extend((0..chunks).map(|chunk| *arg.chunk::<u32>(frame, chunk)));
                }
                rows.resize(rows.len() + detail.results.len() * chunks, [0; CHUNK]);
                let (arguments, sums) = rows.split_at_mut(detail.args.len() * chunks);
                let matrix = &machine.tables.matrices[usize::from(index)];
                matrix.multiply(machine.wave_size, arguments.as_flattened(), sums.as_flattened_mut());
                for (result, row) in detail.results.iter().zip(sums.chunks(chunks)) {
                    row.iter().enumerate().for_each(|(chunk, lanes)| *result.chunk(frame, chunk) = *lanes);
                }
            });
        }),
        _ => unreachable!("{op:?} has no step"),
    }
}
