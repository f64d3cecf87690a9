//! Local rewrites and value numbering.
//!
//! One walk writes the function anew through [`Simplifier::emit`], which tries the rules on each operation. Rules emit
//! what they need the same way, so that their results are simplified too. Values are numbered in order of creation.

mod bitwise;
mod integer;
mod lanes;
mod logic;
mod memory;
mod wide;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use wavelift_ir::{
    Args, BitOp, Block, Build, Cfg, FloatOp, Format, Function, Input, Inst, IntOp, Op, Predicate, Space, Terminator,
    Type, Uniformity, Value, eval,
};

use crate::flow;
use crate::ranges::{Range, Ranges};

/// How deeply rules may call on each other. What is left waits for the next walk.
const MAX_DEPTH: u32 = 64;
/// The most walks in one run. Each but the first follows the removal of an edge.
const MAX_WALKS: usize = 8;

/// How much a run does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    /// For code in which every write still merges with the old value: pairs of phis and selects stay as they are.
    Light,
    /// Also joins those pairs, and follows ranges around loops.
    Full,
}

pub(crate) fn run(f: &mut Function, effort: Effort) {
    flow::run(f);
    for _ in 0..MAX_WALKS {
        walk(f, effort);
        if !flow::run(f) {
            break;
        }
    }
}

/// What is known about a value of the new function.
#[derive(Clone, Copy)]
struct Known {
    range: Range,
    uniform: bool,
    /// Scalars are parked in its lanes.
    holds_spills: bool,
    block: Block,
}

/// A phi that stands for an operation on other phis. Its arguments are made once theirs are known.
struct Deferred {
    phi: Value,
    op: Op,
    args: Args,
}

struct Simplifier<'a> {
    f: &'a mut Function,
    cfg: &'a Cfg,
    effort: Effort,
    /// By value. Leaves have no true entry.
    known: Vec<Known>,
    /// The result of each operation so far, and the block from which it may be used.
    numbered: FxHashMap<(Op, Args), (Value, Block)>,
    /// Conditions that a branch has decided, under this block.
    decided: FxHashMap<Value, (bool, Block)>,
    /// The elements of values that depend on the lane's index alone.
    lane_tables: FxHashMap<Value, Box<[u64]>>,
    /// By block.
    phis: Vec<Vec<Value>>,
    deferred: VecDeque<Deferred>,
    block: Block,
    pc: u32,
    depth: u32,
    /// Whether the instruction at hand is part of an address. Only those are rearranged, since that can add work.
    in_address: bool,
}

fn walk(f: &mut Function, effort: Effort) {
    let cfg = Cfg::new(f);
    let order = flow::dominator_order(f, &cfg);
    let has_loops = order.iter().any(|&block| flow::is_header(f, &cfg, block));
    let uniformity = has_loops.then(|| Uniformity::new(f, &cfg));
    let ranges = (has_loops && effort == Effort::Full).then(|| Ranges::new(f, &cfg));
    let spills = lanes::find_spills(f, &cfg);
    let addresses = integer::find_addresses(f);

    let old = f.take_values();
    let mut new = vec![None; old.len()];
    let (known, numbered, decided, lane_tables, deferred) = Default::default();
    let phis = vec![Vec::new(); f.blocks.len()];
    let (cfg, block, pc, depth) = (&cfg, Block::ENTRY, 0, 0);
    let mut s = Simplifier {
        f,
        cfg,
        effort,
        known,
        numbered,
        decided,
        lane_tables,
        phis,
        deferred,
        block,
        pc,
        depth,
        in_address: false,
    };
    s.numbered.reserve(s.f.blocks.iter().map(|block| block.insts.len()).sum());
    let translate = |s: &mut Simplifier, new: &mut [Option<Value>], value: Value| {
        *new[value.index()].get_or_insert_with(|| s.leaf(&old[value.index()]))
    };

    let mut open = Vec::new();
    for block in order {
        s.enter(block);
        let is_header = flow::is_header(s.f, cfg, block);
        for value in std::mem::take(&mut s.f[block].insts) {
            let inst = &old[value.index()];
            (s.pc, s.in_address) = (inst.pc, addresses[value.index()]);
            let result = if inst.op == Op::Phi && is_header {
                let range = ranges.as_ref().map_or(Range::full(inst.ty), |ranges| ranges.of(value));
                let uniform = uniformity.as_ref().is_some_and(|uniformity| uniformity.is_uniform(value));
                range.constant().map(|bits| s.f.constant(inst.ty, bits)).unwrap_or_else(|| {
                    let phi = s.open_phi(inst.ty, Known { range, uniform, holds_spills: false, block });
                    open.push((phi, value));
                    phi
                })
            } else {
                let args: Args = inst.args.iter().map(|&arg| translate(&mut s, &mut new, arg)).collect();
                if inst.op == Op::Phi { s.join(args) } else { s.emit(inst.op, &args) }
            };
            if spills.contains(&value) && !s.f.is_leaf(result) {
                s.known[result.index()].holds_spills = true;
            }
            new[value.index()] = Some(result);
        }
        if let Terminator::Branch(condition, [a, b]) = s.f[block].terminator {
            let condition = translate(&mut s, &mut new, condition);
            let condition = s.as_decided(condition);
            s.f[block].terminator = match s.args(condition, NOT) {
                Some([opposite]) => Terminator::Branch(opposite, [b, a]),
                None => Terminator::Branch(condition, [a, b]),
            };
        }
    }
    for (phi, value) in open {
        s.f[phi].args = old[value.index()].args.iter().map(|&arg| translate(&mut s, &mut new, arg)).collect();
    }
    s.finish();
}

const NOT: Op = Op::Bits(BitOp::Not);

fn is_commutative(op: Op) -> bool {
    use IntOp::*;
    match op {
        Op::Int(op) => !matches!(op, Sub | Shl | LShr | AShr),
        op => matches!(op, Op::Compare(Predicate::Eq | Predicate::Ne) | Op::AddCarry),
    }
}

/// Whether two of these with equal arguments have equal results.
fn is_repeatable(op: Op) -> bool {
    match op {
        Op::Load(access) => access.space == Space::Constant && !access.coherent,
        op => !op.has_effect(),
    }
}

fn key(op: Op, args: &[Value]) -> (Op, Args) {
    let mut args = Args::from_slice(args);
    if is_commutative(op) {
        args[..2].sort_unstable();
    }
    (op, args)
}

impl Build for Simplifier<'_> {
    fn function(&mut self) -> &mut Function {
        self.f
    }

    fn emit(&mut self, op: Op, args: &[Value]) -> Value {
        if let Some(result) = self.fold(op, args) {
            return result;
        }
        let args: Args = args.iter().map(|&arg| self.as_decided(arg)).collect();
        let key = is_repeatable(op).then(|| key(op, &args));
        if let Some(&(value, from)) = key.as_ref().and_then(|key| self.numbered.get(key))
            && self.cfg.dominates(from, self.block)
        {
            return value;
        }
        self.depth += 1;
        let rewritten = if self.depth < MAX_DEPTH { self.rewrite(op, &args) } else { None };
        let result = rewritten.unwrap_or_else(|| self.create(op, &args));
        self.depth -= 1;
        self.numbered.extend(key.map(|key| (key, (result, self.block))));
        result
    }
}

impl Simplifier<'_> {
    fn leaf(&mut self, inst: &Inst) -> Value {
        match inst.op {
            Op::Const(bits) => self.f.constant(inst.ty, bits),
            Op::Input(input) => {
                let value = self.f.input(input);
                self.range(value).constant().map_or(value, |bits| self.f.constant(inst.ty, bits))
            }
            _ => unreachable!("a value's block dominates its uses"),
        }
    }

    fn enter(&mut self, block: Block) {
        self.block = block;
        if let [from] = self.f[block].predecessors[..]
            && let Terminator::Branch(condition, [taken, _]) = self.f[from].terminator
            && !self.f.is_leaf(condition)
        {
            self.decided.insert(condition, (block == taken, block));
        }
    }

    fn as_decided(&mut self, value: Value) -> Value {
        if self.ty(value) == Type::Bool
            && let Some(&(truth, from)) = self.decided.get(&value)
            && self.cfg.dominates(from, self.block)
        {
            return self.bool(truth);
        }
        value
    }

    fn fold(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        if !op.is_elementwise() || op.is_compound() || !args.iter().all(|&arg| self.bits(arg).is_some()) {
            return None;
        }
        let bits = std::array::from_fn(|index| args.get(index).and_then(|&arg| self.bits(arg)).unwrap_or(0));
        let result = eval::elementwise(op, self.ty(args[0]), bits)?;
        let ty = op.result_type(|index| self.ty(args[index]));
        Some(self.f.constant(ty, result))
    }

    fn rewrite(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        if is_commutative(op) && self.bits(args[0]).is_some() && self.bits(args[1]).is_none() {
            let mut swapped = Args::from_slice(args);
            swapped.swap(0, 1);
            return Some(self.emit(op, &swapped));
        }
        if let Some(simpler) = self.fold(op, args).or_else(|| self.drop_unread_bits(op, args)) {
            return Some(simpler);
        }
        match (op, args) {
            (Op::Int(op), &[a, b]) => self.integer(op, a, b),
            (NOT, &[a]) => self.complement(a),
            (Op::Compare(predicate), &[a, b]) => self.comparison(predicate, a, b),
            (Op::Select, &[condition, a, b]) => self.choice(condition, a, b),
            (Op::Pack, &[low, high]) => self.join_halves(low, high),
            (Op::Low, &[a]) => self.low_half(a),
            (Op::High, &[a]) => self.high_half(a),
            (Op::ZeroExtend | Op::SignExtend, &[a]) => self.extension(op, a),
            (Op::Float(op @ (FloatOp::Neg | FloatOp::Abs), format), &[a]) if format != Format::F16 => {
                let is = |inner| self.args(a, Op::Float(inner, format));
                match (op, is(FloatOp::Neg).or(is(FloatOp::Abs).filter(|_| op == FloatOp::Abs))?) {
                    (FloatOp::Neg, [inner]) => Some(inner),
                    (_, [inner]) => Some(self.float(op, format, &[inner])),
                }
            }
            (Op::Extract(dword), &[tuple]) => self.loaded_dword(tuple, dword),
            (Op::Load(_) | Op::Store(_) | Op::Atomic(..), _) => self.access(op, args),
            (Op::LaneBit, &[number]) => self.lane_bit(number),
            _ if op.is_cross_lane() => self.cross_lane(op, args),
            _ => None,
        }
    }

    /// Drops work that only changes bits which the operation does not read.
    fn drop_unread_bits(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let read = |index| crate::bits::read_by(self.f, op, args, index);
        let (index, simpler) = args.iter().enumerate().find_map(|(index, &arg)| {
            Some((index, self.equal_on(arg, read(index)?))).filter(|&(_, simpler)| simpler != arg)
        })?;
        let mut args = Args::from_slice(args);
        args[index] = simpler;
        Some(self.emit(op, &args))
    }

    /// The operation as it stands, unless what is known about its result says more.
    fn create(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = op.result_type(|index| self.ty(args[index]));
        let range = Range::of_op(self.f, op, ty, args, |arg| self.range(arg));
        if let Some(bits) = range.constant().filter(|_| ty.bits() > 0) {
            return self.f.constant(ty, bits);
        }
        let table = self.tabulate(op, args);
        if let Some(simpler) = table.as_ref().and_then(|table| self.match_table(op, args, ty, table)) {
            return simpler;
        }
        let range = table.iter().flatten().map(|&bits| Range::exactly(bits)).reduce(Range::union).unwrap_or(range);
        let uniform = op.keeps_uniform(args, |arg| self.is_uniform(arg));
        let block = if matches!(op, Op::Extract(_)) { self.known[args[0].index()].block } else { self.block };
        let value = self.add_value(op, ty, args, Known { range, uniform, holds_spills: false, block });
        self.f[block].insts.push(value);
        self.lane_tables.extend(table.map(|table| (value, table)));
        value
    }

    fn add_value(&mut self, op: Op, ty: Type, args: &[Value], known: Known) -> Value {
        let value = self.f.add_value(Inst { op, ty, args: Args::from_slice(args), pc: self.pc });
        self.known.resize(value.index() + 1, known);
        value
    }

    /// A phi with no arguments yet.
    fn open_phi(&mut self, ty: Type, known: Known) -> Value {
        let phi = self.add_value(Op::Phi, ty, &[], known);
        self.phis[known.block.index()].push(phi);
        phi
    }

    /// A phi of the current block, all of whose arguments are known.
    fn join(&mut self, args: Args) -> Value {
        if args.iter().all(|&arg| arg == args[0]) {
            return args[0];
        }
        if let Some(half) = self.join_of_halves(&args) {
            return half;
        }
        let (ty, key) = (self.ty(args[0]), (Op::Phi, args));
        if let Some(&(phi, block)) = self.numbered.get(&key)
            && block == self.block
        {
            return phi;
        }
        let range = Range::of_op(self.f, Op::Phi, ty, &key.1, |arg| self.range(arg));
        let uniform = key.1.iter().all(|&arg| self.is_uniform(arg));
        let phi = self.open_phi(ty, Known { range, uniform, holds_spills: false, block: self.block });
        self.f[phi].args = key.1.clone();
        self.numbered.insert(key, (phi, self.block));
        phi
    }

    /// The operation as a phi of its results on each edge. Its arguments are phis of one block, or constants.
    fn through_phis(&mut self, op: Op, args: &[Value]) -> Value {
        let block = self.known[args[0].index()].block;
        let ty = op.result_type(|index| self.ty(args[index]));
        // The walk may have left the block in which this was first asked for, so the key says that it is a phi's.
        let key = (op, args.iter().chain(&args[..1]).copied().collect());
        if let Some(&(phi, _)) = self.numbered.get(&key) {
            return phi;
        }
        let range = Range::of_op(self.f, op, ty, args, |arg| self.range(arg));
        let uniform = op.keeps_uniform(args, |arg| self.is_uniform(arg));
        let phi = self.open_phi(ty, Known { range, uniform, holds_spills: false, block });
        self.numbered.insert(key, (phi, block));
        self.deferred.push_back(Deferred { phi, op, args: Args::from_slice(args) });
        phi
    }

    fn finish(mut self) {
        let mut joined = Vec::new();
        while let Some(Deferred { phi, op, args }) = self.deferred.pop_front() {
            let block = self.known[phi.index()].block;
            for (edge, from) in self.f[block].predecessors.clone().into_iter().enumerate() {
                (self.block, self.pc) = (from, self.f[phi].pc);
                let on_edge: Args = args.iter().map(|&arg| *self.f[arg].args.get(edge).unwrap_or(&arg)).collect();
                let result = self.emit(op, &on_edge);
                self.f[phi].args.push(result);
            }
            if op == Op::Pack {
                joined.extend([(args[0], Op::Low, phi), (args[1], Op::High, phi)]);
            }
        }
        let f = self.f;
        f.blocks.iter_mut().zip(self.phis).for_each(|(block, phis)| drop(block.insts.splice(..0, phis)));
        let is_idle = |inst: &Inst| matches!(inst.op, Op::Load(_)) && f.values[inst.args[0].index()].op == Op::Const(0);
        f.blocks.iter_mut().for_each(|block| block.insts.retain(|value| !is_idle(&f.values[value.index()])));
        let live = f.remove_dead();
        // A joined phi that is in use takes over from its halves, so that the loop carries them only once.
        joined.retain(|&(half, _, whole)| live[half.index()] && live[whole.index()]);
        if !joined.is_empty() {
            for (half, op, whole) in joined.into_iter().rev() {
                (f[half].op, f[half].args) = (op, Args::from_slice(&[whole]));
            }
            flow::all_blocks(f).for_each(|block| flow::phis_first(f, block));
            f.remove_dead();
        }
    }

    fn ty(&self, value: Value) -> Type {
        self.f[value].ty
    }

    fn bits(&self, value: Value) -> Option<u64> {
        self.f.as_constant(value)
    }

    fn range(&self, value: Value) -> Range {
        if self.f.is_leaf(value) { Range::of_leaf(self.f, value) } else { self.known[value.index()].range }
    }

    fn is_uniform(&self, value: Value) -> bool {
        match self.f[value].op {
            Op::Const(_) => true,
            Op::Input(input) => !matches!(input, Input::LaneId | Input::LaneLive | Input::LocalId(_)),
            _ => self.known[value.index()].uniform,
        }
    }

    /// The arguments of a value, if this operation made it.
    fn args<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        crate::pattern::args(self.f, value, op)
    }

    /// The first argument and the constant second one, if this operation made the value.
    fn with_constant(&self, value: Value, op: IntOp) -> Option<(Value, u64)> {
        crate::pattern::with_constant(self.f, value, op)
    }

    /// Whether both are phis, of one block.
    fn are_sibling_phis(&self, a: Value, b: Value) -> bool {
        let block = |value: Value| (self.f[value].op == Op::Phi).then(|| self.known[value.index()].block);
        block(a).is_some() && block(a) == block(b)
    }
}
