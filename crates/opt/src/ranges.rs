//! Known bits and unsigned bounds.

use wavelift_ir::{BitOp, Cfg, FloatOp, Format, Function, Input, IntOp, Number, Op, Predicate, Type, Value};

/// The most work-items in a workgroup.
const MAX_GROUP_SIZE: u64 = 1024;

/// What holds for a value in every lane, active or not.
///
/// Lanes outside a load's mask are unspecified, so they are taken to hold something that the load could give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// The bits that are 0. Those above the type's width are among them.
    pub zeros: u64,
    /// The bits that are 1.
    pub ones: u64,
    /// The least unsigned value.
    pub min: u64,
    /// The greatest unsigned value.
    pub max: u64,
}

/// The bits below `count`.
pub(crate) fn low_bits(count: u32) -> u64 {
    u64::MAX.checked_shr(64 - count.min(64)).unwrap_or(0)
}

impl Range {
    /// Any value of a type.
    pub fn full(ty: Type) -> Self {
        Self::between(0, ty.ones())
    }

    /// One value.
    pub fn exactly(bits: u64) -> Self {
        Self { zeros: !bits, ones: bits, min: bits, max: bits }
    }

    /// The values from `min` to `max`.
    pub fn between(min: u64, max: u64) -> Self {
        Self::new(0, 0, min, max)
    }

    /// Lets the bits and the bounds sharpen each other.
    fn new(zeros: u64, ones: u64, min: u64, max: u64) -> Self {
        let (min, max) = (min.max(ones), max.min(!zeros));
        let shared = !low_bits(64 - (min ^ max).leading_zeros());
        let (zeros, ones) = (zeros | (shared & !min), ones | (shared & min));
        Self { zeros, ones, min, max: max & !low_bits(zeros.trailing_ones()) }
    }

    fn from_bits(ty: Type, zeros: u64, ones: u64) -> Self {
        Self::new(zeros | !ty.ones(), ones & ty.ones(), 0, u64::MAX)
    }

    /// The value, if only one is possible.
    pub fn constant(self) -> Option<u64> {
        (self.min == self.max).then_some(self.min)
    }

    /// Whether the value is possible.
    pub fn contains(self, bits: u64) -> bool {
        (self.min..=self.max).contains(&bits) && bits & self.zeros == 0 && !bits & self.ones == 0
    }

    /// How many low bits are 0, up to 64.
    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// Whether the sign bit of this type is clear.
    pub fn is_non_negative(self, ty: Type) -> bool {
        self.max <= ty.ones() >> 1
    }

    /// The least and the greatest value, read as signed.
    pub fn signed(self, ty: Type) -> (i64, i64) {
        let greatest = (ty.ones() >> 1) as i64;
        let (min, max) = (ty.signed(self.min), ty.signed(self.max));
        if (min < 0) == (max < 0) { (min, max) } else { (!greatest, greatest) }
    }

    /// What holds for a value that is one or the other.
    pub fn union(self, other: Self) -> Self {
        Self::new(self.zeros & other.zeros, self.ones & other.ones, self.min.min(other.min), self.max.max(other.max))
    }

    fn within(self, min: u64, max: u64) -> Self {
        Self::new(self.zeros, self.ones, self.min.max(min), self.max.min(max))
    }

    /// Adds bounds that were worked out without wrapping. They hold if both wrap equally often.
    fn within_wrapped(self, ty: Type, min: i128, max: i128) -> Self {
        let same_lap = min >> ty.bits() == max >> ty.bits();
        if same_lap { self.within(min as u64 & ty.ones(), max as u64 & ty.ones()) } else { self }
    }

    fn not(self, ty: Type) -> Self {
        let ones = ty.ones();
        Self::new(self.ones | !ones, self.zeros & ones, !self.max & ones, !self.min & ones)
    }

    fn add(self, other: Self, carry: u64, ty: Type) -> Self {
        let most = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let carries_known = !(most ^ self.zeros ^ other.zeros) | (least ^ self.ones ^ other.ones);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & carries_known;
        let sum = |a: u64, b: u64| i128::from(a) + i128::from(b) + i128::from(carry);
        let (min, max) = (sum(self.min, other.min), sum(self.max, other.max));
        Self::from_bits(ty, !most & known, least & known).within_wrapped(ty, min, max)
    }

    fn mul(self, other: Self, ty: Type) -> Self {
        let bits = Self::from_bits(ty, low_bits(self.trailing_zeros() + other.trailing_zeros()), 0);
        match self.max.checked_mul(other.max) {
            Some(max) if max <= ty.ones() => bits.within(self.min * other.min, max),
            _ => bits,
        }
    }

    fn shift(self, op: IntOp, amount: Self, ty: Type) -> Self {
        let width = u64::from(ty.bits());
        let (least, most) = if amount.max < width { (amount.min, amount.max) } else { (0, width - 1) };
        let bits = |zeros, ones| if least == most { Self::from_bits(ty, zeros, ones) } else { Self::full(ty) };
        match op {
            IntOp::Shl => {
                let shifted = bits(self.zeros << least, self.ones << least);
                let zeros = shifted.zeros | low_bits(self.trailing_zeros() + least as u32);
                let shifted = Self::from_bits(ty, zeros, shifted.ones);
                let fits = u128::from(self.max) << most <= ty.ones().into();
                if fits { shifted.within(self.min << least, self.max << most) } else { shifted }
            }
            IntOp::AShr if !self.is_non_negative(ty) => {
                bits((ty.signed(self.zeros) >> least) as u64, (ty.signed(self.ones) >> least) as u64)
            }
            _ => bits(self.zeros >> least, self.ones >> least).within(self.min >> most, self.max >> least),
        }
    }

    fn int(op: IntOp, a: Self, b: Self, ty: Type) -> Self {
        let positive = a.is_non_negative(ty) && b.is_non_negative(ty);
        match op {
            IntOp::Add => a.add(b, 0, ty),
            IntOp::Sub => a.add(b.not(ty), 1, ty),
            IntOp::Mul => a.mul(b, ty),
            IntOp::MulHiS if !positive => Self::full(ty),
            IntOp::MulHiU | IntOp::MulHiS => Self::between((a.min * b.min) >> 32, (a.max * b.max) >> 32),
            IntOp::And => Self::new(a.zeros | b.zeros, a.ones & b.ones, 0, a.max.min(b.max)),
            IntOp::Or => Self::new(a.zeros & b.zeros, a.ones | b.ones, a.min.max(b.min), a.max.saturating_add(b.max)),
            IntOp::Xor => Self::from_bits(ty, a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros),
            IntOp::Shl | IntOp::LShr | IntOp::AShr => a.shift(op, b, ty),
            IntOp::SMax if !positive && (a.is_non_negative(ty) || b.is_non_negative(ty)) => {
                a.union(b).within(0, ty.ones() >> 1)
            }
            IntOp::SMin | IntOp::SMax if !positive => a.union(b),
            IntOp::UMin | IntOp::SMin => a.union(b).within(0, a.max.min(b.max)),
            IntOp::UMax | IntOp::SMax => a.union(b).within(a.min.max(b.min), u64::MAX),
        }
    }

    /// The comparison's result, if it is the same for all possible values.
    pub fn compare(predicate: Predicate, a: Self, b: Self, ty: Type) -> Option<bool> {
        let unsigned = |range: Self| (i128::from(range.min), i128::from(range.max));
        let signed = |range: Self| (i128::from(range.signed(ty).0), i128::from(range.signed(ty).1));
        let less =
            |a: (i128, i128), b: (i128, i128)| if a.1 < b.0 { Some(true) } else { (a.0 >= b.1).then_some(false) };
        match predicate {
            Predicate::Eq if a.zeros & b.ones != 0 || a.ones & b.zeros != 0 => Some(false),
            Predicate::Eq if a.max < b.min || b.max < a.min => Some(false),
            Predicate::Eq => a.constant().and(b.constant()).map(|_| true),
            Predicate::Ne => Self::compare(Predicate::Eq, a, b, ty).map(|equal| !equal),
            Predicate::ULt => less(unsigned(a), unsigned(b)),
            Predicate::ULe => less(unsigned(b), unsigned(a)).map(|greater| !greater),
            Predicate::SLt => less(signed(a), signed(b)),
            Predicate::SLe => less(signed(b), signed(a)).map(|greater| !greater),
        }
    }

    fn input(function: &Function, input: Input) -> Self {
        let wave = u64::from(function.wave_size);
        let shape = function.group_shape.map(|shape| shape.map(|size| u64::from(size.max(1))));
        let items = shape.map(|[x, y, z]| x * y * z);
        let waves = items.unwrap_or(MAX_GROUP_SIZE).div_ceil(wave);
        match (input, shape) {
            (Input::LaneId, _) => Self::between(0, wave - 1),
            (Input::LaneLive, _) if items == Some(waves * wave) => Self::exactly(1),
            (Input::LocalId(2), Some([x, y, _])) => Self::between(0, (waves * wave - 1) / (x * y)),
            (Input::LocalId(axis), Some(shape)) => Self::between(0, shape[usize::from(axis)] - 1),
            (Input::LocalId(_), None) => Self::between(0, MAX_GROUP_SIZE - 1),
            // The lifter relies on this too. HSA promises more.
            (Input::Kernarg | Input::Packet, _) => Self::from_bits(Type::B64, 3, 0),
            (Input::WaveId, _) => Self::between(0, waves - 1),
            (Input::WaveCount, Some(_)) => Self::exactly(waves),
            (Input::WaveCount, None) => Self::between(1, waves),
            _ => Self::full(input.ty()),
        }
    }

    /// The range of a constant or an input.
    pub(crate) fn of_leaf(function: &Function, leaf: Value) -> Self {
        match function[leaf].op {
            Op::Const(bits) => Self::exactly(bits),
            Op::Input(input) => Self::input(function, input),
            _ => Self::full(function[leaf].ty),
        }
    }

    /// The range of an operation's result, given its arguments' ranges.
    pub(crate) fn of_op(function: &Function, op: Op, ty: Type, args: &[Value], of: impl Fn(Value) -> Self) -> Self {
        let arg = |index: usize| of(args[index]);
        let truth = |known: Option<bool>| known.map_or(Self::full(ty), |known| Self::exactly(known.into()));
        match op {
            Op::Phi => args.iter().map(|&arg| of(arg)).reduce(Self::union).unwrap_or(Self::full(ty)),
            Op::Int(op) => Self::int(op, arg(0), arg(1), ty),
            Op::Bits(BitOp::Not) => arg(0).not(ty),
            Op::Bits(BitOp::Popcount) => Self::between(0, arg(0).zeros.count_zeros().into()),
            Op::Bits(BitOp::Clz | BitOp::Ctz) => Self::between(0, u64::from(ty.bits()) - u64::from(arg(0).min != 0)),
            Op::Compare(predicate) => truth(Self::compare(predicate, arg(0), arg(1), function[args[0]].ty)),
            Op::AddCarry => Self::between(
                (arg(0).min + arg(1).min + arg(2).min) >> 32,
                (arg(0).max + arg(1).max + arg(2).max) >> 32,
            ),
            Op::SubBorrow => truth((arg(0).min >= arg(1).max + arg(2).max).then_some(false)),
            Op::Select => arg(1).union(arg(2)),
            Op::ZeroExtend | Op::ReadLane | Op::Shuffle => arg(0),
            Op::ReadFirst => arg(1),
            Op::SignExtend => {
                let (a, extend) = (arg(0), |bits: u64| bits as i32 as u64);
                Self::new(extend(a.zeros), extend(a.ones), extend(a.min), extend(a.max))
            }
            Op::Pack => {
                let (low, high, pack) = (arg(0), arg(1), |low: u64, high: u64| low & 0xffff_ffff | high << 32);
                let (min, max) = (pack(low.min, high.min), pack(low.max, high.max));
                Self::new(pack(low.zeros, high.zeros), pack(low.ones, high.ones), min, max)
            }
            Op::Low => {
                let a = arg(0);
                Self::from_bits(ty, a.zeros, a.ones).within_wrapped(ty, a.min.into(), a.max.into())
            }
            Op::High => arg(0).shift(IntOp::LShr, Self::exactly(32), Type::B64),
            Op::Ballot => Self::between(0, low_bits(function.wave_size)),
            Op::Float(FloatOp::FrexpExp, _) => Self::full(ty),
            Op::Float(FloatOp::Abs, format) => Self::between(0, format.sign_bit() - 1),
            Op::Float(_, Format::F16) | Op::Convert { to: Number::Float(Format::F16), .. } if ty == Type::B32 => {
                Self::between(0, 0xffff)
            }
            Op::Extract(_) => match function[args[0]].op {
                Op::Load(access) if access.bytes < 4 => Self::between(0, low_bits(8 * u32::from(access.bytes))),
                _ => Self::full(ty),
            },
            _ => Self::full(ty),
        }
    }
}

/// The [`Range`] of each value.
#[derive(Clone, Debug)]
pub struct Ranges(Vec<Range>);

impl Ranges {
    /// Rounds in which phis may lose known bits one by one, before any that still change are given up.
    const PATIENCE: usize = 6;

    /// Analyses a function.
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut ranges: Vec<_> =
            (0..function.values.len() as u32).map(|leaf| Range::of_leaf(function, Value(leaf))).collect();
        let loops = |block, from| cfg.is_reachable(from) && cfg.is_retreating(from, block);
        // The first round hopes that back edges bring nothing new. Later ones widen until that is so.
        for round in 0.. {
            let mut changed = false;
            for &block in &cfg.order {
                let predecessors = &function[block].predecessors;
                let is_header = predecessors.iter().any(|&from| loops(block, from));
                for &value in &function[block].insts {
                    let (inst, old) = (&function[value], ranges[value.index()]);
                    ranges[value.index()] = if inst.op != Op::Phi || !is_header {
                        Range::of_op(function, inst.op, inst.ty, &inst.args, |arg| ranges[arg.index()])
                    } else {
                        let edges = predecessors.iter().zip(&inst.args).filter(|(from, _)| cfg.is_reachable(**from));
                        let seen = edges.filter(|(from, _)| round > 0 || !loops(block, **from));
                        let new = seen.map(|(_, arg)| ranges[arg.index()]).reduce(Range::union).unwrap_or(old);
                        let new = if round == 0 { new } else { Self::widen(old, new.union(old), inst.ty, round) };
                        changed |= round == 0 || new != old;
                        if round > 2 * Self::PATIENCE { Range::full(inst.ty) } else { new }
                    };
                }
            }
            if !changed || round > 2 * Self::PATIENCE {
                break;
            }
        }
        Self(ranges)
    }

    fn widen(old: Range, new: Range, ty: Type, round: usize) -> Range {
        if new == old {
            old
        } else if round >= Self::PATIENCE {
            Range::full(ty)
        } else if new.max > old.max {
            // A value that grows keeps only its low bits.
            let kept = low_bits((new.zeros | new.ones).trailing_ones());
            Range::from_bits(ty, new.zeros & kept, new.ones & kept)
        } else {
            let kept = low_bits((new.zeros | new.ones).trailing_ones());
            Range::new(new.zeros & kept, new.ones & kept, 0, new.max)
        }
    }

    /// What is known about a value.
    pub fn of(&self, value: Value) -> Range {
        self.0[value.index()]
    }
}
