//! Operations across lanes, masks held as numbers, and values that depend only on the lane's index.

use rustc_hash::FxHashSet;
use wavelift_ir::IntOp::{Add, And, Mul, Or, Xor};
use wavelift_ir::{Args, Build, Cfg, Function, Input, Op, Predicate, Type, Value, eval};

use super::{NOT, Simplifier};
use crate::pattern;
use crate::ranges::low_bits;

const LANE_ID: Op = Op::Input(Input::LaneId);

/// The vector registers in whose lanes the compiler has parked scalars, with the phis that they pass.
pub(super) fn find_spills(f: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    let values = || cfg.order.iter().flat_map(|&block| &f[block].insts).copied();
    let writes_lane = |&value: &Value| {
        let test = pattern::args(f, value, Op::Select)
            .and_then(|[test, _, _]| pattern::args(f, test, Op::Compare(Predicate::Eq)));
        test.is_some_and(|[lane, index]| f[lane].op == LANE_ID && f.as_constant(index).is_some())
    };
    let mut spills: FxHashSet<Value> = values().filter(writes_lane).collect();
    let mut before = 0;
    while spills.len() > std::mem::replace(&mut before, spills.len()) {
        for value in values().filter(|&value| f[value].op == Op::Phi) {
            if f[value].args.iter().any(|arg| spills.contains(arg)) {
                spills.insert(value);
            }
        }
    }
    spills
}

fn is_bitwise(op: Op) -> bool {
    matches!(op, Op::Int(And | Or | Xor) | NOT)
}

impl Simplifier<'_> {
    fn all_lanes(&self) -> u64 {
        low_bits(self.f.wave_size)
    }

    /// One lane's element, if it is known.
    fn element(&self, value: Value, lane: usize) -> Option<u64> {
        match self.f[value].op {
            Op::Const(bits) => Some(bits),
            LANE_ID => Some(lane as u64),
            _ => self.lane_tables.get(&value).map(|table| table[lane]),
        }
    }

    /// Each lane's result, if the arguments depend on the lane's index alone.
    pub(super) fn tabulate(&self, op: Op, args: &[Value]) -> Option<Box<[u64]>> {
        if op.is_compound() || args.is_empty() || args.iter().any(|&arg| self.element(arg, 0).is_none()) {
            return None;
        }
        let result = |lane: usize| {
            let bits =
                std::array::from_fn(|index| args.get(index).and_then(|&arg| self.element(arg, lane)).unwrap_or(0));
            match op {
                Op::LaneBit => Some(bits[0] >> lane & 1),
                Op::Shuffle => self.element(args[0], bits[1] as usize % self.f.wave_size as usize),
                _ => eval::elementwise(op, self.ty(args[0]), bits),
            }
        };
        (0..self.f.wave_size as usize).map(result).collect()
    }

    /// A plainer way to get these elements than the operation.
    pub(super) fn match_table(&mut self, op: Op, args: &[Value], ty: Type, table: &[u64]) -> Option<Value> {
        if table.iter().all(|&bits| bits == table[0]) {
            return Some(self.f.constant(ty, table[0]));
        }
        let is_plain = op == Op::Int(Add) && self.f[args[0]].op == LANE_ID && self.bits(args[1]).is_some();
        (ty == Type::B32 && !is_plain && (table[0]..).zip(table).all(|(expected, &bits)| bits == expected)).then(|| {
            let lane = self.input(Input::LaneId);
            self.int_imm(Add, lane, table[0])
        })
    }

    pub(super) fn cross_lane(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::Any | Op::AnyNear | Op::ReadLane | Op::Shuffle, &[value, ..]) | (Op::ReadFirst, &[_, value])
                if self.is_uniform(value) =>
            {
                Some(value)
            }
            (Op::Any, &[mask]) if self.f[mask].op == Op::Input(Input::LaneLive) => Some(self.bool(true)),
            (Op::Any, &[mask]) => self.known_ballot(mask).map(|bits| self.bool(bits != 0)),
            (Op::Ballot, &[mask]) => self.ballot(mask),
            (Op::ReadFirst, &[mask, value]) => {
                let is_live = self.f[mask].op == Op::Input(Input::LaneLive);
                let first = if is_live { 0 } else { self.known_ballot(mask)?.trailing_zeros() % 64 };
                let lane = self.b32(first);
                Some(self.emit(Op::ReadLane, &[value, lane]))
            }
            (Op::ReadLane, &[value, lane]) => self.read_lane(value, self.bits(lane)? % u64::from(self.f.wave_size)),
            (Op::Shuffle, &[_, lane]) if self.is_uniform(lane) => Some(self.emit(Op::ReadLane, args)),
            (Op::Shuffle, &[value, lane]) => (self.f[lane].op == LANE_ID).then_some(value),
            _ => None,
        }
    }

    fn known_ballot(&self, mask: Value) -> Option<u64> {
        (0..self.f.wave_size as usize).map(|lane| Some(self.element(mask, lane)? << lane)).sum()
    }

    fn ballot(&mut self, mask: Value) -> Option<Value> {
        if let Some(bits) = self.known_ballot(mask) {
            return Some(self.b64(bits));
        }
        let all = self.b64(self.all_lanes());
        if self.is_uniform(mask) {
            let none = self.b64(0);
            return Some(self.select(mask, all, none));
        }
        let [number] = self.args(mask, Op::LaneBit).filter(|&[number]| self.is_uniform(number))?;
        Some(self.and(number, all))
    }

    fn read_lane(&mut self, start: Value, lane: u64) -> Option<Value> {
        const MAX_WRITES: usize = 4096;
        let (mut value, index) = (start, self.b32(lane as u32));
        for _ in 0..MAX_WRITES {
            let Some([test, a, b]) = self.args(value, Op::Select) else { break };
            let Some(truth) = self.element(test, lane as usize) else { break };
            value = if truth != 0 { a } else { b };
        }
        if let Some(bits) = self.element(value, lane as usize) {
            Some(self.b32(bits as u32))
        } else if value != start {
            Some(self.emit(Op::ReadLane, &[value, index]))
        } else if let Some(id) = self.read_from_id(value, lane, 3) {
            Some(id)
        } else {
            let is_spill = self.f[value].op == Op::Phi && self.known[value.index()].holds_spills;
            is_spill.then(|| self.through_phis(Op::ReadLane, &[value, index]))
        }
    }

    /// One lane of a value that a few operations with constants make of the work-item's index, where rows of the
    /// workgroup are whole waves. This is how kernels learn their wave's index.
    fn read_from_id(&mut self, value: Value, lane: u64, steps: u32) -> Option<Value> {
        let ([x, y, z], wave) = (self.f.group_shape?, self.f.wave_size);
        match (self.f[value].op, &self.f[value].args[..]) {
            (Op::Input(Input::LocalId(0)), _) if x.is_multiple_of(wave) && (y * z == 1 || x.is_power_of_two()) => {
                let index = self.input(Input::WaveId);
                let first = self.int_imm(Mul, index, wave.into());
                let in_row = self.int_imm(And, first, (x.next_power_of_two() - 1).into());
                Some(self.int_imm(Add, in_row, lane))
            }
            (Op::Int(op), &[a, b]) if self.bits(b).is_some() => {
                let a = self.read_from_id(a, lane, steps.checked_sub(1)?)?;
                Some(self.int(op, a, b))
            }
            _ => None,
        }
    }

    /// Pushes `LaneBit` through what made a number, in the hope of meeting a `Ballot`.
    pub(super) fn lane_bit(&mut self, number: Value) -> Option<Value> {
        let is_narrow = self.f.wave_size == 32;
        let (op, args) = (self.f[number].op, self.f[number].args.clone());
        let (op, parts): (Op, Args) = match (op, &args[..]) {
            (Op::Ballot, &[mask]) => return Some(mask),
            (Op::Phi, _) => return Some(self.through_phis(Op::LaneBit, &[number])),
            (Op::Pack | Op::SignExtend, &[low, ..]) if is_narrow => {
                let wide = self.zero_extend(low);
                return Some(self.emit(Op::LaneBit, &[wide]));
            }
            (Op::ZeroExtend, &[low]) if is_narrow => return self.lane_bit_of_halves(&[low]),
            (Op::Pack, halves) => return self.lane_bit_of_halves(halves),
            _ if is_bitwise(op) || op == Op::Select => (op, args),
            _ => return None,
        };
        Some(self.on_lane_bits(op, &parts))
    }

    /// The same operation on each number's mask.
    fn on_lane_bits(&mut self, op: Op, parts: &[Value]) -> Value {
        let bit = |&part: &Value| if self.ty(part) == Type::Bool { part } else { self.emit(Op::LaneBit, &[part]) };
        let masks: Args = parts.iter().map(bit).collect();
        self.emit(op, &masks)
    }

    /// For a number in one half, or in two that were made alike.
    fn lane_bit_of_halves(&mut self, halves: &[Value]) -> Option<Value> {
        let (low, high) = (halves[0], halves[halves.len() - 1]);
        let (op, join) = (self.f[low].op, if halves.len() == 1 { Op::ZeroExtend } else { Op::Pack });
        if self.are_sibling_phis(low, high) {
            let whole = self.through_phis(join, halves);
            return Some(self.through_phis(Op::LaneBit, &[whole]));
        }
        let (lows, highs) = (self.f[low].args.clone(), self.f[high].args.clone());
        if op != self.f[high].op || !(is_bitwise(op) || op == Op::Select && lows[0] == highs[0]) {
            return None;
        }
        let whole = |(&low, &high)| {
            if self.ty(low) == Type::Bool { low } else { self.emit(join, &[low, high][..halves.len()]) }
        };
        let parts: Args = lows.iter().zip(&highs).map(whole).collect();
        Some(self.on_lane_bits(op, &parts))
    }

    /// Whether a `Ballot` is close by among what made the number.
    fn is_mask(&self, number: Value, steps: u32) -> bool {
        let inst = &self.f[number];
        let passes = is_bitwise(inst.op) || matches!(inst.op, Op::Low | Op::ZeroExtend | Op::Pack);
        inst.op == Op::Ballot || passes && steps > 0 && inst.args.iter().any(|&arg| self.is_mask(arg, steps - 1))
    }

    /// Whether two numbers differ, where one is a mask and the other a mask or a constant.
    pub(super) fn masks_differ(&mut self, a: Value, b: Value) -> Option<Value> {
        const STEPS: u32 = 4;
        let is_whole = self.ty(a).bits() >= self.f.wave_size;
        let fits = |number| self.is_uniform(number) && self.range(number).max <= self.all_lanes();
        let alike = self.is_mask(a, STEPS) && (self.bits(b).is_some() || self.is_mask(b, STEPS));
        (is_whole && alike && fits(a) && fits(b)).then(|| {
            let numbers =
                [a, b].map(|number| if self.ty(number) == Type::B32 { self.zero_extend(number) } else { number });
            let difference = self.on_lane_bits(Op::Int(Xor), &numbers);
            self.any(difference)
        })
    }
}
