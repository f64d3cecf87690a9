//! Rewrites a function for warps. Where the lanes of a wave64 interact, thread `t` holds lanes `t` and `t + 32`.
//!
//! The result's workgroup is one row of whole warps. Of the cross-lane operations it lacks `ReadFirst` and `Send`.

use smallvec::{SmallVec, smallvec};
use wavelift_ir::{
    Append, Args, BitOp, Block, Build, Cfg, Function, Input, IntOp, Matrix, Op, PRIVATE_APERTURE, Predicate, Slot,
    Space, Terminator, Type, Uniformity, Value,
};

/// The threads in a warp.
pub const WARP: u32 = 32;

/// A value for each of a thread's lanes.
type Lanes = SmallVec<[Value; 2]>;

struct Folder<'a> {
    old: &'a Function,
    new: Append<'a>,
    uniformity: Uniformity,
    shape: [u32; 3],
    /// How many lanes a thread holds.
    count: usize,
    /// The bytes of scratch for each lane.
    private_size: u32,
    is_alone: bool,
    values: Vec<Lanes>,
}

/// With `is_alone`, the function has no cross-lane operation but `AnyNear`, and each thread holds one lane.
pub fn fold(old: &Function, shape: [u32; 3], is_alone: bool) -> Function {
    let private_size = old.private_size.next_multiple_of(16);
    let (cfg, count) = (Cfg::new(old), if is_alone { 1 } else { old.wave_size / WARP });
    let mut function = Function::new(WARP);
    function.group_shape = Some([shape.iter().product::<u32>().div_ceil(WARP * count) * WARP, 1, 1]);
    function.private_size = private_size * count;
    (1..old.blocks.len()).for_each(|_| _ = function.add_block());
    let new = Append { function: &mut function, block: Block::ENTRY, pc: 0 };
    let (uniformity, values) = (Uniformity::new(old, &cfg), vec![Lanes::new(); old.values.len()]);
    let mut folder = Folder { old, new, uniformity, shape, count: count as usize, private_size, is_alone, values };
    for leaf in (0..old.values.len() as u32).map(Value).filter(|&value| old.is_leaf(value)) {
        let first = folder.leaf(leaf, 0);
        let is_shared = folder.uniformity.is_uniform(leaf)
            || old[leaf].op == Op::Input(Input::LocalId(0)) && WARP.is_multiple_of(shape[0]);
        folder.values[leaf.index()] =
            folder.each(|folder, half| if half == 0 || is_shared { first } else { folder.leaf(leaf, 1) });
    }
    for &block in &cfg.order {
        folder.new.block = block;
        for &value in &old[block].insts {
            folder.new.pc = old[value].pc;
            folder.values[value.index()] = folder.instruction(value);
        }
        let mut terminator = old[block].terminator.clone();
        if let Terminator::Branch(condition, _) = &mut terminator {
            *condition = folder.values[condition.index()][0];
        }
        folder.new.function.terminate(block, terminator);
    }
    let values = folder.values;
    for &block in &cfg.order {
        let edges: Vec<_> = function[block].predecessors.iter().map(|&from| old.edge_index(from, block)).collect();
        for &phi in old.phis(block) {
            for (half, &new) in values[phi.index()].iter().enumerate() {
                function[new].args = edges.iter().map(|&edge| values[old[phi].args[edge].index()][half]).collect();
            }
        }
    }
    function
}

impl Folder<'_> {
    fn each(&mut self, mut make: impl FnMut(&mut Self, usize) -> Value) -> Lanes {
        (0..self.count).map(|half| make(self, half)).collect()
    }

    fn everywhere(&self, value: Value) -> Lanes {
        smallvec![value; self.count]
    }

    fn leaf(&mut self, leaf: Value, half: u32) -> Value {
        let (wave_size, [width, height, depth]) = (self.old.wave_size, self.shape);
        let input = match self.old[leaf].op {
            Op::Input(input) => input,
            _ => return self.new.function.constant(self.old[leaf].ty, self.old.as_constant(leaf).unwrap_or(0)),
        };
        let (items, thread) = (width * height * depth, self.new.input(Input::LocalId(0)));
        let (b, span) = (&mut self.new, WARP * self.count as u32);
        let lane = b.int_imm(IntOp::And, thread, (WARP - 1).into());
        let lane = b.int_imm(IntOp::Or, lane, (half * WARP).into());
        let item = if self.count == 1 {
            thread
        } else {
            let warp = b.int_imm(IntOp::LShr, thread, 5);
            let first = b.int_imm(IntOp::Shl, warp, 6);
            b.or(first, lane)
        };
        match input {
            Input::LaneId if self.count > 1 => lane,
            Input::LaneId => b.int_imm(IntOp::And, item, (wave_size - 1).into()),
            Input::LaneLive if items % span == 0 => b.bool(true),
            Input::LaneLive => b.compare_imm(Predicate::ULt, item, items.into()),
            Input::WaveId => {
                let warp = b.input(Input::WaveId);
                divide(b, warp, wave_size / span)
            }
            Input::PrivateSize => b.b32(self.private_size),
            Input::WaveCount => b.b32(items.div_ceil(wave_size)),
            Input::LocalId(0) => remainder(b, item, width),
            Input::LocalId(1) => {
                let row = divide(b, item, width);
                remainder(b, row, height)
            }
            Input::LocalId(_) => divide(b, item, width * height),
            other => b.input(other),
        }
    }

    fn instruction(&mut self, value: Value) -> Lanes {
        let old = self.old;
        let (inst, is_uniform) = (&old[value], self.uniformity.is_uniform(value));
        if inst.op == Op::Phi {
            let phi = |folder: &mut Self| folder.new.function.add_phi(folder.new.block, inst.ty);
            let first = phi(self);
            return self.each(|folder, half| if half == 0 || is_uniform { first } else { phi(folder) });
        }
        let mut args: Vec<Lanes> = inst.args.iter().map(|arg| self.values[arg.index()].clone()).collect();
        let once = match inst.op {
            Op::AnyNear if self.is_alone => self.new.emit(Op::AnyNear, &args[0]),
            Op::Any | Op::AnyNear => self.any(&args[0]),
            Op::Ballot => self.ballot(&args[0]),
            Op::ReadLane => self.read(Op::ReadLane, &args[0], args[1][0]),
            Op::ReadFirst => {
                let mask = self.ballot(&args[0]);
                let first = self.new.emit(Op::Bits(BitOp::Ctz), &[mask]);
                let first = self.new.low(first);
                self.read(Op::ReadLane, &args[1], first)
            }
            Op::Shuffle if self.uniformity.is_uniform(inst.args[0]) => args[0][0],
            Op::Shuffle => return self.each(|folder, half| folder.read(Op::Shuffle, &args[0], args[1][half])),
            Op::Send => return self.send(&args[0], &args[1], &args[2]),
            Op::LaneBit => return self.each(|folder, half| folder.lane_bit(args[0][half], half)),
            Op::Matrix(index) => self.matrix(&old.matrices[usize::from(index)], &args),
            Op::Extract(index) if matches!(old[inst.args[0]].op, Op::Matrix(_)) => {
                let dwords = old.tuple_len(inst.args[0]);
                return self.each(|folder, half| folder.new.extract(args[0][0], half * dwords + usize::from(index)));
            }
            op => {
                if is_uniform && matches!(op, Op::Load(_)) && !self.is_alone {
                    let any = self.any(&args[0]);
                    args[0] = self.everywhere(any);
                }
                return self.lane_by_lane(op, &args);
            }
        };
        self.everywhere(once)
    }

    fn lane_by_lane(&mut self, op: Op, args: &[Lanes]) -> Lanes {
        let of = |half: usize| -> Args { args.iter().map(|lanes| lanes[half]).collect() };
        let is_private = matches!(op.space(), Some(Space::Private | Space::Flat));
        let is_shared = !is_private && !matches!(op, Op::Atomic(..)) && of(self.count - 1) == of(0);
        let first = self.new.emit(op, &of(0));
        self.each(|folder, half| {
            let mut args = of(half);
            if half == 0 || is_shared {
                return first;
            }
            if is_private {
                args[1] = folder.upper_scratch(args[1]);
            }
            folder.new.emit(op, &args)
        })
    }

    /// A thread's scratch holds that of its first lane, and then that of its second.
    fn upper_scratch(&mut self, address: Value) -> Value {
        let (b, start) = (&mut self.new, self.private_size.into());
        let moved = b.int_imm(IntOp::Add, address, start);
        if b.function[address].ty == Type::B32 {
            return moved;
        }
        let high = b.high(address);
        let is_private = b.compare_imm(Predicate::Eq, high, PRIVATE_APERTURE >> 32);
        b.select(is_private, moved, address)
    }

    fn any(&mut self, mask: &Lanes) -> Value {
        let either = if let [low, high] = mask[..] { self.new.or(low, high) } else { mask[0] };
        self.new.any(either)
    }

    fn ballot(&mut self, mask: &Lanes) -> Value {
        let ballots = self.each(|folder, half| folder.new.emit(Op::Ballot, &[mask[half]]));
        let [low, high] = ballots[..] else { return ballots[0] };
        let (low, high) = (self.new.low(low), self.new.low(high));
        self.new.pack(low, high)
    }

    fn lane_bit(&mut self, bits: Value, half: usize) -> Value {
        if !self.is_alone {
            let bits = self.new.int_imm(IntOp::LShr, bits, half as u64 * u64::from(WARP));
            return self.new.emit(Op::LaneBit, &[bits]);
        }
        let thread = self.new.input(Input::LocalId(0));
        let lane = self.new.int_imm(IntOp::And, thread, (self.old.wave_size - 1).into());
        let shifted = self.new.lshr(bits, lane);
        let low = self.new.low(shifted);
        self.has_bit(low, 1)
    }

    fn has_bit(&mut self, value: Value, bit: u32) -> Value {
        let bit = self.new.int_imm(IntOp::And, value, bit.into());
        self.new.compare_imm(Predicate::Ne, bit, 0)
    }

    /// `ReadLane` or `Shuffle` over the whole wave.
    fn read(&mut self, op: Op, value: &Lanes, lane: Value) -> Value {
        let [low, high] = value[..] else { return self.new.emit(op, &[value[0], lane]) };
        let is_high = self.has_bit(lane, WARP);
        if op == Op::ReadLane {
            let chosen = self.new.select(is_high, high, low);
            return self.new.emit(op, &[chosen, lane]);
        }
        let [low, high] = [low, high].map(|half| self.new.emit(op, &[half, lane]));
        self.new.select(is_high, high, low)
    }

    /// Each lane finds its senders from one ballot for each bit of the targets, and reads from the highest.
    fn send(&mut self, mask: &Lanes, value: &Lanes, target: &Lanes) -> Lanes {
        let active = self.ballot(mask);
        let mut senders = self.everywhere(active);
        let thread = self.new.input(Input::LocalId(0));
        for bit in (0..self.old.wave_size.ilog2()).map(|place| 1 << place) {
            let has_bit = self.each(|folder, half| folder.has_bit(target[half], bit));
            let with = self.ballot(&has_bit);
            let without = self.new.not(with);
            senders = self.each(|folder, half| {
                let own = if bit == WARP { folder.new.bool(half == 1) } else { folder.has_bit(thread, bit) };
                let matching = folder.new.select(own, with, without);
                folder.new.and(senders[half], matching)
            });
        }
        self.each(|folder, half| {
            let above = folder.new.emit(Op::Bits(BitOp::Clz), &[senders[half]]);
            let above = folder.new.low(above);
            let highest = folder.new.int_imm(IntOp::Xor, above, 63);
            let (sent, zero) = (folder.read(Op::Shuffle, value, highest), folder.new.function.constant(Type::B32, 0));
            let has_none = folder.new.compare_imm(Predicate::Eq, senders[half], 0);
            folder.new.select(has_none, zero, sent)
        })
    }

    /// The same product, with the upper lanes' arguments after those of the lower ones.
    fn matrix(&mut self, matrix: &Matrix, mut args: &[Lanes]) -> Value {
        let (mut folded, mut all) = (matrix.clone(), Args::new());
        for (count, slots) in folded.arguments.iter_mut().zip(&mut folded.slots) {
            let own = args.split_off(..usize::from(*count)).expect("a product has all its arguments");
            all.extend((0..self.count).flat_map(|half| own.iter().map(move |lanes| lanes[half])));
            for slot in slots {
                let (half, lane) = (slot.lane / WARP as u8, slot.lane % WARP as u8);
                *slot = Slot { argument: half * *count + slot.argument, lane, ..*slot };
            }
            *count *= self.count as u8;
        }
        let op = self.new.function.add_matrix(folded);
        self.new.emit(op, &all)
    }
}

/// `value / divisor`, for values below 2048 and divisors up to 1024.
fn divide(b: &mut Append, value: Value, divisor: u32) -> Value {
    if divisor.is_power_of_two() {
        return b.int_imm(IntOp::LShr, value, divisor.ilog2().into());
    }
    let product = b.int_imm(IntOp::Mul, value, (1_u64 << 22).div_ceil(divisor.into()));
    b.int_imm(IntOp::LShr, product, 22)
}

fn remainder(b: &mut Append, value: Value, divisor: u32) -> Value {
    if divisor.is_power_of_two() {
        return b.int_imm(IntOp::And, value, (divisor - 1).into());
    }
    let quotient = divide(b, value, divisor);
    let multiple = b.int_imm(IntOp::Mul, quotient, divisor.into());
    let rest = b.sub(value, multiple);
    // This changes nothing, but shows the range.
    b.int_imm(IntOp::UMin, rest, (divisor - 1).into())
}
