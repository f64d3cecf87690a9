//! How much each value varies. The less it does, the cheaper its form: most addresses need no vector at all.

use std::rc::Rc;

use wavelift_ir::{Block, Cfg, Function, Input, Inst, IntOp, Op, Space, Type, Value, eval};

use super::Geometry;

/// Each lane's element less that of its slice's first lane.
pub type Offsets = Rc<[i64]>;

/// Over what a value is the same, from the least varying to the most.
#[derive(Clone, Debug, PartialEq)]
pub enum Class {
    /// The workgroup. It is computed once, before any wave starts.
    Group,
    /// The wave.
    Wave,
    /// The slice.
    Slice,
    /// Nothing, but the lanes of a slice are at constant offsets from its first, so one scalar stands for them all.
    Shaped(Offsets),
    /// Nothing.
    Vector,
}

impl Class {
    fn rank(&self) -> u8 {
        match self {
            Self::Group => 0,
            Self::Wave => 1,
            Self::Slice => 2,
            Self::Shaped(_) => 3,
            Self::Vector => 4,
        }
    }

    /// Whether all lanes of a slice are equal.
    pub fn is_flat(&self) -> bool {
        self.rank() <= Self::Slice.rank()
    }

    /// Whether all slices of a wave are equal.
    pub fn is_wave_wide(&self) -> bool {
        self.rank() <= Self::Wave.rank()
    }

    fn max(self, other: Self) -> Self {
        if other.rank() > self.rank() { other } else { self }
    }

    /// The class of something that is one or the other.
    fn join(self, other: Self) -> Self {
        if self == other || self.is_flat() && other.is_flat() { self.max(other) } else { Self::Vector }
    }

    fn from_offsets(ty: Type, offsets: impl Iterator<Item = i64>) -> Self {
        let offsets: Offsets = offsets.map(|offset| ty.signed(offset as u64)).collect();
        if offsets.iter().all(|&offset| offset == 0) { Self::Slice } else { Self::Shaped(offsets) }
    }

    /// The offset of a lane, for any class but `Vector`.
    pub fn offset(&self, lane: usize) -> i64 {
        if let Self::Shaped(offsets) = self { offsets[lane] } else { 0 }
    }

    /// Those of a slice's lanes.
    pub fn offsets(&self, width: u32) -> Vec<i64> {
        (0..width as usize).map(|lane| self.offset(lane)).collect()
    }
}

/// The lowest `count` bits of the first lane's element.
#[derive(Clone, Copy, Debug, PartialEq)]
struct LowBits {
    count: u32,
    bits: u64,
}

impl LowBits {
    const UNKNOWN: Self = Self { count: 0, bits: 0 };

    fn new(count: u32, bits: u64) -> Self {
        let count = count.min(31);
        Self { count, bits: bits & ((1 << count) - 1) }
    }

    fn join(self, other: Self) -> Self {
        Self::new(self.count.min(other.count).min((self.bits ^ other.bits).trailing_zeros()), self.bits)
    }

    fn zeros(self) -> u32 {
        self.bits.trailing_zeros().min(self.count)
    }
}

type Fact = (Class, LowBits);

/// The class of every value.
#[derive(Clone, Default)]
pub struct Classes(Vec<Option<Fact>>);

impl std::ops::Index<Value> for Classes {
    type Output = Class;
    fn index(&self, value: Value) -> &Class {
        &self.0[value.index()].as_ref().expect("a live value has a class").0
    }
}

impl Classes {
    /// Classifies values for slices of `geometry.width` lanes. `influence` gives, for a branch that slices may take
    /// differently, the blocks that only some of them run and the block at which they meet again.
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        geometry: Geometry,
        mut influence: impl FnMut(Block) -> (Vec<Block>, Option<Block>),
    ) -> Self {
        let leaf = |inst: &Inst| match inst.op {
            Op::Const(bits) => Some((Class::Group, LowBits::new(64, bits))),
            Op::Input(input) => Some(input_fact(input, geometry)),
            _ => None,
        };
        let mut classes = Self(function.values.iter().map(leaf).collect());
        let [mut diverges, mut partial, mut meeting] = [(); 3].map(|()| vec![false; function.blocks.len()]);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &cfg.order {
                for &value in &function[block].insts {
                    let inst = &function[value];
                    let (mut class, mut low) = classes.transfer(function, inst, geometry.width as usize);
                    let depends_on_path = partial[block.index()] || inst.op == Op::Phi && meeting[block.index()];
                    if depends_on_path && class != Class::Group {
                        class = class.max(Class::Slice);
                    }
                    let old = &mut classes.0[value.index()];
                    if let (Op::Phi, Some((old_class, old_low))) = (inst.op, &old) {
                        (class, low) = (class.join(old_class.clone()), low.join(*old_low));
                    }
                    let new = Some((class, low));
                    changed |= *old != new;
                    *old = new;
                }
                let varies = function[block].terminator.condition().is_some_and(|c| !classes[c].is_wave_wide());
                if varies && !std::mem::replace(&mut diverges[block.index()], true) {
                    let (inside, end) = influence(block);
                    inside.iter().for_each(|block| partial[block.index()] = true);
                    end.inspect(|block| meeting[block.index()] = true);
                    changed = true;
                }
            }
        }
        classes
    }

    /// Classifies a new value as an old one.
    pub fn copy(&mut self, old: Value, new: Value) {
        self.0.resize(self.0.len().max(new.index() + 1), None);
        self.0[new.index()] = self.0[old.index()].clone();
    }

    /// The class that an instruction has by its arguments alone.
    pub fn of(&self, function: &Function, inst: &Inst, width: u32) -> Class {
        self.transfer(function, inst, width as usize).0
    }

    /// Gives a value another class. What is known of its first lane still holds.
    pub fn assume(&mut self, value: Value, class: Class) {
        self.0[value.index()] = Some((class, self.fact(value).1));
    }

    /// Whether the lanes of a slice are in the order of their offsets, as signed and as unsigned numbers.
    pub fn never_wraps(&self, value: Value) -> bool {
        match self.fact(value) {
            (Class::Shaped(offsets), low) => {
                offsets.iter().all(|&offset| (low.bits as i64).wrapping_add(offset) >> low.count == 0)
            }
            (class, _) => class.is_flat(),
        }
    }

    fn fact(&self, value: Value) -> &Fact {
        self.0[value.index()].as_ref().expect("a definition comes before its uses")
    }

    fn transfer(&self, function: &Function, inst: &Inst, width: usize) -> Fact {
        let class = |index: usize| self[inst.args[index]].clone();
        let either = |facts: &mut dyn Iterator<Item = &Fact>| {
            facts.cloned().reduce(|a, b| (a.0.join(b.0), a.1.join(b.1))).expect("one edge comes from an earlier block")
        };
        let class = match inst.op {
            Op::Phi => {
                let (class, low) = either(&mut inst.args.iter().filter_map(|arg| self.0[arg.index()].as_ref()));
                return (class.max(Class::Wave), low);
            }
            Op::Select if class(0).is_flat() => {
                let (either, low) = either(&mut inst.args[1..].iter().map(|&arg| self.fact(arg)));
                return (either.max(class(0)), low);
            }
            op if op.is_elementwise() => {
                return (self.elementwise(function, inst, width), self.low_bits(function, inst));
            }
            Op::Load(access) if !class(1).is_flat() || matches!(access.space, Space::Private | Space::Flat) => {
                Class::Vector
            }
            op if is_once_per_wave(op) => Class::Wave,
            Op::Load(_) if is_launch_constant(function, inst) => Class::Group,
            Op::Load(access) if access.space == Space::Local => class(1).max(Class::Wave),
            Op::Load(access) if access.space == Space::Constant => class(1).max(class(0)).max(Class::Wave),
            // Each slice reads for itself, and another thread may write in between.
            Op::Load(_) => Class::Slice,
            Op::Extract(_) => class(0),
            Op::AnyNear if class(0).is_flat() => class(0).max(Class::Wave),
            Op::AnyNear => Class::Slice,
            Op::Ballot | Op::Any | Op::ReadLane | Op::ReadFirst | Op::Service(_) => Class::Wave,
            Op::Barrier | Op::Rendezvous | Op::Yield | Op::Fence(_) => Class::Wave,
            _ => Class::Vector,
        };
        (class, LowBits::UNKNOWN)
    }

    fn elementwise(&self, function: &Function, inst: &Inst, width: usize) -> Class {
        let widest = inst.args.iter().map(|&arg| self[arg].clone()).reduce(Class::max).expect("it has arguments");
        if !matches!(widest, Class::Shaped(_)) {
            return widest;
        }
        let (a, b) = (inst.args[0], inst.args[inst.args.len() - 1]);
        let by_lane = |offset: &dyn Fn(usize) -> i64| Class::from_offsets(inst.ty, (0..width).map(offset));
        let scaled = |x: Value, factor: u64| by_lane(&|lane| self[x].offset(lane).wrapping_mul(factor as i64));
        match (inst.op, function.as_constant(a), function.as_constant(b)) {
            (Op::Int(IntOp::Add), ..) => by_lane(&|lane| self[a].offset(lane).wrapping_add(self[b].offset(lane))),
            (Op::Int(IntOp::Sub), ..) => by_lane(&|lane| self[a].offset(lane).wrapping_sub(self[b].offset(lane))),
            (Op::Int(IntOp::Mul), Some(factor), _) => scaled(b, factor),
            (Op::Int(IntOp::Mul), _, Some(factor)) => scaled(a, factor),
            (Op::Int(IntOp::Shl), _, Some(amount)) => scaled(a, eval::int(IntOp::Shl, inst.ty, 1, amount)),
            (Op::Bits(wavelift_ir::BitOp::Not), ..) => scaled(a, u64::MAX),
            (Op::Low, ..) => scaled(a, 1),
            (Op::ZeroExtend | Op::SignExtend | Op::Pack | Op::High, ..)
            | (Op::Int(IntOp::And | IntOp::Or | IntOp::Xor), ..)
            | (Op::Int(IntOp::LShr | IntOp::AShr), _, Some(_)) => {
                self.bitwise(function, inst, width).unwrap_or(Class::Vector)
            }
            _ => Class::Vector,
        }
    }

    /// Where the lanes differ in known low bits only, an operation that moves no carries can be tried on those bits.
    fn bitwise(&self, function: &Function, inst: &Inst, width: usize) -> Option<Class> {
        let known = inst.args.iter().map(|&arg| self.fact(arg).1.count).min()?;
        let result = |lane: usize| {
            let mut args = [0; 3];
            for (slot, &arg) in args.iter_mut().zip(&inst.args) {
                let (class, low) = self.fact(arg);
                let element = (LowBits::new(known, low.bits).bits as i64).checked_add(class.offset(lane))?;
                *slot = function.as_constant(arg).or((element >> known == 0).then_some(element as u64))?;
            }
            eval::elementwise(inst.op, function[inst.args[0]].ty, args)
        };
        let results: Vec<u64> = (0..width).map(result).collect::<Option<_>>()?;
        Some(Class::from_offsets(inst.ty, results.iter().map(|result| result.wrapping_sub(results[0]) as i64)))
    }

    fn low_bits(&self, function: &Function, inst: &Inst) -> LowBits {
        let last = inst.args[inst.args.len() - 1];
        let (a, b) = (self.fact(inst.args[0]).1, self.fact(last).1);
        let op = match inst.op {
            Op::Int(op) if inst.ty != Type::Bool => op,
            Op::ZeroExtend | Op::SignExtend | Op::Low | Op::Pack => return a,
            _ => return LowBits::UNKNOWN,
        };
        let amount = function.as_constant(last).map(|amount| amount as u32 % inst.ty.bits());
        let count = match (op, amount) {
            (IntOp::Add | IntOp::Sub | IntOp::Or | IntOp::Xor, _) => a.count.min(b.count),
            (IntOp::And, _) => a.count.min(b.count).max(a.zeros()).max(b.zeros()),
            (IntOp::Mul, _) => (a.count + b.zeros()).min(b.count + a.zeros()),
            (IntOp::Shl, Some(amount)) => a.count + amount,
            (IntOp::Shl, None) => return LowBits::new(a.zeros(), 0),
            (IntOp::LShr | IntOp::AShr, Some(amount)) => a.count.saturating_sub(amount),
            _ => 0,
        };
        LowBits::new(count, eval::int(op, inst.ty, a.bits, b.bits))
    }
}

fn input_fact(input: Input, geometry: Geometry) -> Fact {
    let width = geometry.width;
    let counting = |step: u32, wrap: u32| {
        let offsets = (0..width).map(|lane| (lane / step % wrap).into());
        let low = if wrap <= width / step { 64 } else { ((width / step) | wrap).trailing_zeros() };
        (Class::from_offsets(Type::B32, offsets), LowBits::new(low, 0))
    };
    match input {
        Input::LaneId => counting(1, geometry.wave_size),
        Input::LocalId(axis) => match geometry.axis(axis) {
            (_, 1) => (Class::Group, LowBits::new(64, 0)),
            (step, _) if step % geometry.wave_size == 0 => (Class::Wave, LowBits::UNKNOWN),
            (step, _) if step % width == 0 => (Class::Slice, LowBits::UNKNOWN),
            (step, wrap)
                if width.is_multiple_of(step)
                    && (wrap.is_multiple_of(width / step) || (width / step).is_multiple_of(wrap)) =>
            {
                counting(step, wrap)
            }
            _ => (Class::Vector, LowBits::UNKNOWN),
        },
        Input::LaneLive => (Class::Vector, LowBits::UNKNOWN),
        Input::WaveId => (Class::Wave, LowBits::UNKNOWN),
        _ => (Class::Group, LowBits::UNKNOWN),
    }
}

/// Whether it loads from a fixed place in the kernel's arguments or its packet.
fn is_launch_constant(function: &Function, load: &Inst) -> bool {
    let is_base = |value: Value| matches!(function[value].op, Op::Input(Input::Kernarg | Input::Packet));
    let address = &function[load.args[1]];
    let is_offset = address.op == Op::Int(IntOp::Add) && function.as_constant(address.args[1]).is_some();
    load.op.space() == Some(Space::Constant)
        && function.as_constant(load.args[0]) == Some(1)
        && (is_base(load.args[1]) || is_offset && is_base(address.args[0]))
}

/// Whether it is a coherent load that `prepare` gave to the wave as a whole.
pub fn is_once_per_wave(op: Op) -> bool {
    matches!(op, Op::Load(access) if access.coherent && access.space == Space::Constant)
}
