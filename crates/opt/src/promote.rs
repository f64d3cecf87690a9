//! Keeps private memory at constant addresses in values: register spills, and the variables of unoptimised code.

use rustc_hash::FxHashMap;
use wavelift_ir::{
    Append, Block, Build, Cfg, Function, Input, IntOp, Op, PRIVATE_APERTURE, Replacements, Space, Type, Value,
};

use crate::flow;
use crate::ranges::{Ranges, low_bits};

/// The most dwords times blocks.
const MAX_STATES: usize = 4_000_000;

/// An access that can become operations on values.
struct Fixed {
    first: usize,
    count: usize,
    /// For a part of a dword: its lowest bit, and its width.
    field: Option<(u32, u32)>,
}

pub(crate) fn run(f: &mut Function) {
    if !f.values.iter().any(|inst| inst.op.space() == Some(Space::Private)) {
        return;
    }
    flow::run(f);
    let cfg = Cfg::new(f);
    let accesses = find(f, &cfg);
    let mut slots: Vec<usize> = accesses.values().flat_map(|fixed| fixed.first..fixed.first + fixed.count).collect();
    slots.sort_unstable();
    slots.dedup();
    if !slots.is_empty() && slots.len() * f.blocks.len() <= MAX_STATES {
        rewrite(f, &cfg, &accesses, &slots);
    }
}

/// Whether a flat address can lead to private memory: only if the kernel has the aperture to make one from.
pub(crate) fn escapes(f: &Function, values: &[Value]) -> bool {
    let names_aperture = |&arg: &Value| match (f[arg].op, f[arg].ty) {
        (Op::Const(bits), Type::B32) => bits == PRIVATE_APERTURE >> 32,
        (Op::Const(bits), _) => bits.abs_diff(PRIVATE_APERTURE) >> 32 == 0,
        (op, _) => op == Op::Input(Input::Queue),
    };
    let computes = |value: &&Value| !matches!(f[**value].op, Op::Compare(_));
    values.iter().any(|&value| f[value].op.space() == Some(Space::Flat))
        && values.iter().filter(computes).any(|&value| f[value].args.iter().any(names_aperture))
}

/// The accesses to dwords that no other kind of access can touch.
fn find(f: &Function, cfg: &Cfg) -> FxHashMap<Value, Fixed> {
    let values: Vec<Value> = cfg.order.iter().flat_map(|&block| &f[block].insts).copied().collect();
    let mut accesses = FxHashMap::default();
    if escapes(f, &values) {
        return accesses;
    }
    let (ranges, dwords) = (Ranges::new(f, cfg), f.private_size as usize / 4);
    let mut pinned = Vec::new();
    for value in values.into_iter().filter(|&value| f[value].op.space() == Some(Space::Private)) {
        let (range, (bytes, is_plain)) = (
            ranges.of(f[value].args[1]),
            if let Op::Load(access) | Op::Store(access) = f[value].op {
                (access.bytes.into(), true)
            } else {
                (8, false)
            },
        );
        let last_byte = range.max + bytes - 1;
        let (first, end) = (if last_byte >> 32 == 0 { range.min as usize / 4 } else { 0 }, last_byte as usize / 4 + 1);
        if is_plain && range.constant().is_some_and(|address| address % bytes.min(4) == 0) && end <= dwords {
            let field = (bytes < 4).then_some((8 * (range.min as u32 % 4), 8 * bytes as u32));
            accesses.insert(value, Fixed { first, count: end - first, field });
        } else {
            pinned.push(first..end);
        }
    }
    // An access stays whole, so one pinned dword pins its others. Overlapping stretches are taken together.
    let mut stretches: Vec<_> =
        accesses.iter().map(|(&value, fixed)| (fixed.first..fixed.first + fixed.count, Some(value))).collect();
    stretches.extend(pinned.into_iter().map(|stretch| (stretch, None)));
    stretches.sort_by_key(|(stretch, _)| stretch.start);
    let mut end = 0;
    let overlapping = |a: &(std::ops::Range<usize>, _), b: &(std::ops::Range<usize>, _)| {
        end = end.max(a.0.end);
        b.0.start < end
    };
    for group in stretches.chunk_by(overlapping).filter(|group| group.iter().any(|(_, value)| value.is_none())) {
        for value in group.iter().filter_map(|(_, value)| *value) {
            accesses.remove(&value);
        }
    }
    accesses
}

fn rewrite(f: &mut Function, cfg: &Cfg, accesses: &FxHashMap<Value, Fixed>, slots: &[usize]) {
    let (mut replacements, zero) = (Replacements::new(f), f.constant(Type::B32, 0));
    let mut at_end: Vec<Vec<Value>> = vec![Vec::new(); f.blocks.len()];
    let mut phis: Vec<(Block, usize, Value)> = Vec::new();
    for &block in &cfg.order {
        let (predecessors, is_header) = (f[block].predecessors.clone(), flow::is_header(f, cfg, block));
        let old = std::mem::take(&mut f[block].insts);
        let at_start = |slot: usize| {
            let mut incoming = predecessors.iter().map(|from| at_end[from.index()][slot]);
            let only = if is_header { None } else { incoming.next().or(Some(zero)) };
            only.filter(|&first| incoming.all(|other| other == first)).unwrap_or_else(|| {
                let phi = f.add_phi(block, Type::B32);
                phis.push((block, slot, phi));
                phi
            })
        };
        let mut state: Vec<Value> = (0..slots.len()).map(at_start).collect();
        let mut loaded: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        for value in old {
            let inst = f[value].clone();
            if let Some(fixed) = accesses.get(&value) {
                let first = slots.partition_point(|&slot| slot < fixed.first);
                let (dwords, mut at) =
                    (&mut state[first..first + fixed.count], Append { function: f, block, pc: inst.pc });
                if matches!(inst.op, Op::Load(_)) {
                    loaded.insert(value, dwords.iter().map(|&dword| read(&mut at, dword, fixed.field)).collect());
                }
                for (dword, &data) in dwords.iter_mut().zip(&inst.args[2..]) {
                    let new = written(&mut at, *dword, data, fixed.field);
                    *dword = at.select(inst.args[0], new, *dword);
                }
            } else if let (Op::Extract(dword), Some(dwords)) =
                (inst.op, inst.args.first().and_then(|tuple| loaded.get(tuple)))
            {
                replacements.set(value, dwords[usize::from(dword)]);
            } else {
                f[block].insts.push(value);
            }
        }
        at_end[block.index()] = state;
    }
    for (block, slot, phi) in phis {
        f[phi].args = f[block].predecessors.iter().map(|from| at_end[from.index()][slot]).collect();
    }
    replacements.apply(f);
    f.clean();
}

fn read(at: &mut Append, dword: Value, field: Option<(u32, u32)>) -> Value {
    let Some((start, width)) = field else { return dword };
    let shifted = at.int_imm(IntOp::LShr, dword, start.into());
    at.int_imm(IntOp::And, shifted, low_bits(width))
}

fn written(at: &mut Append, dword: Value, data: Value, field: Option<(u32, u32)>) -> Value {
    let Some((start, width)) = field else { return data };
    let (kept, data) =
        (at.int_imm(IntOp::And, dword, !(low_bits(width) << start)), at.int_imm(IntOp::And, data, low_bits(width)));
    let placed = at.int_imm(IntOp::Shl, data, start.into());
    at.or(kept, placed)
}
