//! Lets every wave read a value that was broadcast through LDS before any wave overwrites it.
//!
//! Real code, rocPRIM's ordered block ids among it, reads such a word straight after a barrier and reuses the memory
//! with no barrier in between. That is a race, but a GPU's waves leave a barrier together and so never lose it. A back
//! end that runs each wave up to its next barrier always would.

use wavelift_ir::{Block, Cfg, Function, Op, Space, Value};

use crate::Ranges;

/// If the function has such a race, follows each barrier with a second one, behind the reads at fixed addresses.
///
/// All barriers are doubled, because waves at different barriers meet each other, and their counts must stay equal.
pub fn finish_broadcasts(function: &mut Function) {
    let cfg = Cfg::new(function);
    let barriers: Vec<_> = cfg.order.iter().flat_map(|&block| barriers_of(function, block)).collect();
    let mut candidates = barriers.iter().filter(|barrier| barrier.read.is_some()).peekable();
    if candidates.peek().is_none() {
        return;
    }
    let ranges = Ranges::new(function, &cfg);
    if candidates.any(|barrier| is_overwritten(function, &ranges, barrier)) {
        for barrier in barriers.iter().rev() {
            let second = function.add_op(Op::Barrier, &[], barrier.pc);
            function[barrier.block].insts.insert(barrier.end, second);
        }
    }
}

/// A barrier, with the reads at fixed addresses that follow it.
struct Barrier {
    block: Block,
    pc: u32,
    /// The position after those reads.
    end: usize,
    /// The bytes from the first to the last that they read.
    read: Option<(u64, u64)>,
}

fn writes_local(op: Op) -> bool {
    !matches!(op, Op::Load(_)) && matches!(op.space(), Some(Space::Local | Space::Flat))
}

fn barriers_of(function: &Function, block: Block) -> Vec<Barrier> {
    let (mut barriers, mut is_open) = (Vec::<Barrier>::new(), false);
    for (at, &value) in function[block].insts.iter().enumerate() {
        let inst = &function[value];
        match (inst.op, barriers.last_mut()) {
            (Op::Barrier, _) => {
                barriers.push(Barrier { block, pc: inst.pc, end: at + 1, read: None });
                is_open = true;
            }
            (op, _) if writes_local(op) => is_open = false,
            (Op::Load(access), Some(barrier)) if is_open && access.space == Space::Local => {
                let Some(start) = function.as_constant(inst.args[1]) else { continue };
                let (low, high) = barrier.read.unwrap_or((start, start));
                (barrier.read, barrier.end) =
                    (Some((low.min(start), high.max(start + u64::from(access.bytes)))), at + 1);
            }
            (Op::Extract(_), Some(barrier)) if barrier.end == at => barrier.end += 1,
            _ => {}
        }
    }
    barriers
}

/// Whether a wave may write what was read after a barrier before it reaches another.
fn is_overwritten(function: &Function, ranges: &Ranges, barrier: &Barrier) -> bool {
    const WIDEST_STORE: u64 = 16;
    let Some((low, high)) = barrier.read else { return false };
    let may_hit = |&value: &Value| {
        let address = || ranges.of(function[value].args[1]);
        let is_near = || address().min < high && address().max.saturating_add(WIDEST_STORE) > low;
        writes_local(function[value].op) && (function[value].op.space() == Some(Space::Flat) || is_near())
    };
    let (mut seen, mut work) = (vec![false; function.blocks.len()], vec![(barrier.block, barrier.end)]);
    while let Some((block, start)) = work.pop() {
        let insts = &function[block].insts[start..];
        let next_barrier = insts.iter().position(|&value| function[value].op == Op::Barrier);
        if insts[..next_barrier.unwrap_or(insts.len())].iter().any(may_hit) {
            return true;
        }
        let successors = function[block].terminator.successors().iter().filter(|_| next_barrier.is_none());
        work.extend(successors.filter(|next| !std::mem::replace(&mut seen[next.index()], true)).map(|&next| (next, 0)));
    }
    false
}
