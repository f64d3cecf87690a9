//! Random functions in the style of lifted code: registers, EXEC, masks as numbers and carry chains.
//!
//! Most follow the compiler's conventions, so that the passes have something to prove. Some break them, as
//! hand-written code may, so that a pass which proves too much is caught.

use fastrand::Rng;
use wavelift_ir::IntOp::*;
use wavelift_ir::{Access, BitOp, Block, Build, Function, Input, Op, Predicate, Space, Terminator, Type, Value};

const VECTORS: usize = 6;
const SCALARS: usize = 6;
/// The places in the state, after the vector and scalar registers. A saved mask takes two.
const EXEC: usize = VECTORS + SCALARS;
const FLAGS: usize = EXEC + 1;
const SPILLS: usize = FLAGS + 2;
const ARRAY: usize = SPILLS + 1;
const ELEMENTS: usize = 12;

pub const PRIVATE_SIZE: u32 = 32;
/// The dwords of the input, and the rows of the output. A row has a dword for each work-item.
pub const INPUTS: usize = 256;
pub const ROWS: usize = 16;
pub const GROUP_SIZE: u32 = 96;

struct Generator {
    random: Rng,
    f: Function,
    block: Block,
    /// Registers. Loops push their counters and masks.
    state: Vec<Value>,
    buffers: [Value; 2],
    is_sloppy: bool,
    crosses_lanes: bool,
    /// An array that is indexed in registers, instead of private memory.
    has_array: bool,
}

impl Build for Generator {
    fn function(&mut self) -> &mut Function {
        &mut self.f
    }

    fn emit(&mut self, op: Op, args: &[Value]) -> Value {
        let value = self.f.add_op(op, args, 0);
        self.f[self.block].insts.push(value);
        value
    }
}

pub fn generate(seed: u64) -> Function {
    let mut random = Rng::with_seed(seed);
    let mut f = Function::new(if random.bool() { 32 } else { 64 });
    (f.private_size, f.group_shape) = (PRIVATE_SIZE, random.bool().then_some([GROUP_SIZE, 1, 1]));
    let (is_sloppy, crosses_lanes) = (random.u8(..3) == 0, random.u8(..3) == 0);
    let (state, buffers) = (Vec::new(), [Value(0); 2]);
    let mut g =
        Generator { random, f, block: Block::ENTRY, state, buffers, is_sloppy, crosses_lanes, has_array: false };
    let (all, kernarg, zero) = (g.bool(true), g.input(Input::Kernarg), g.b32(0));
    let arguments = g.emit(Op::Load(Access::plain(Space::Constant, 32)), &[all, kernarg]);
    let words: Vec<Value> = (0..8).map(|dword| g.extract(arguments, dword)).collect();
    g.buffers = [g.pack(words[0], words[1]), g.pack(words[2], words[3])];
    let [item, lane, group, live] =
        [Input::LocalId(0), Input::LaneId, Input::GroupId(0), Input::LaneLive].map(|input| g.input(input));
    let hashed = g.int_imm(Mul, item, 0x9e37_79b9);
    g.state = [&[item, lane, hashed, zero, hashed, item], &words[4..], &[group, zero, live, words[4], words[5], zero]]
        .concat();
    if g.random.u8(..4) == 0 {
        g.has_array = true;
        g.state.extend([zero, hashed, item].repeat(ELEMENTS / 3));
    }
    let length = g.random.usize(3..12);
    g.statements(length, 0);
    for row in 0..VECTORS {
        if g.random.bool() {
            g.store(row, g.state[row]);
        }
    }
    g.f
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn slips(&mut self) -> bool {
        self.is_sloppy && self.random.u8(..6) == 0
    }

    fn scalar(&mut self) -> Value {
        let (any, power) = (self.random.u32(..), 1 << self.random.u32(..32));
        let constant = self.pick(&[0, 1, 2, 4, 8, 16, 24, 31, 32, 0xff, 0xffff, u32::MAX, any, power, power - 1]);
        if self.random.bool() { self.b32(constant) } else { self.state[VECTORS + self.random.usize(..SCALARS)] }
    }

    fn vector(&mut self) -> Value {
        if self.random.u8(..4) == 0 { self.scalar() } else { self.state[self.random.usize(..VECTORS)] }
    }

    fn operand(&mut self, is_vector: bool) -> Value {
        if is_vector { self.vector() } else { self.scalar() }
    }

    fn write(&mut self, is_vector: bool, values: &[Value]) {
        let first = self.random.usize(..=VECTORS - values.len()) + if is_vector { 0 } else { VECTORS };
        for (register, &value) in (first..).zip(values) {
            let is_merged = is_vector && !self.slips();
            self.state[register] =
                if is_merged { self.select(self.state[EXEC], value, self.state[register]) } else { value };
        }
    }

    fn expression(&mut self, is_vector: bool, ty: Type, depth: u32) -> Value {
        if depth == 0 && ty == Type::B32 {
            return self.operand(is_vector);
        }
        let narrow = |g: &mut Self| g.expression(is_vector, Type::B32, depth.saturating_sub(1));
        let same = |g: &mut Self| {
            let depth = g.random.u32(..depth);
            g.expression(is_vector, ty, depth)
        };
        let (op, args) = match (self.random.u8(..10), ty) {
            (0..2, Type::B64) if depth == 0 => {
                let first = self.random.usize(..VECTORS - 1) + if is_vector { 0 } else { VECTORS };
                (Op::Pack, self.state[first..first + 2].to_vec())
            }
            (2, Type::B64) if depth == 0 => {
                let any = self.random.u64(..);
                let bits = self.pick(&[0, 4, u64::MAX, 1 << 32, 0xffff_ffff, any]);
                return self.b64(bits);
            }
            (kind, Type::B64) if depth == 0 || kind == 0 => match self.random.u8(..4) {
                0 | 1 => (self.pick(&[Op::ZeroExtend, Op::SignExtend]), vec![narrow(self)]),
                2 => (Op::Pack, vec![narrow(self), narrow(self)]),
                _ => {
                    let (low, op, amount) = (narrow(self), self.pick(&[LShr, AShr]), self.pick(&[0, 2, 3]));
                    (Op::Pack, vec![self.int_imm(Shl, low, amount), self.int_imm(op, low, (32 - amount).min(31))])
                }
            },
            (0 | 1, Type::B32) => {
                (self.pick(&[Op::Low, Op::High]), vec![self.expression(is_vector, Type::B64, depth - 1)])
            }
            (2, Type::B32) => (Op::Int(self.pick(&[MulHiU, MulHiS])), vec![same(self), same(self)]),
            (3 | 4, _) => (Op::Int(self.pick(&[Shl, LShr, AShr])), vec![same(self), self.scalar()]),
            (5, _) if self.random.bool() => (Op::Select, vec![self.comparison(is_vector), same(self), same(self)]),
            (5, _) => (Op::Bits(self.pick(&[BitOp::Not, BitOp::Popcount, BitOp::Clz, BitOp::Ctz])), vec![same(self)]),
            _ => (
                Op::Int(self.pick(&[Add, Add, Add, Sub, Mul, And, And, Or, Or, Xor, UMin, UMax, SMin, SMax])),
                vec![same(self), same(self)],
            ),
        };
        self.emit(op, &args)
    }

    fn comparison(&mut self, is_vector: bool) -> Value {
        use Predicate::*;
        let (predicate, ty) =
            (self.pick(&[Eq, Ne, ULt, ULe, SLt, SLt, SLe]), self.pick(&[Type::B32, Type::B32, Type::B64]));
        let depth = self.random.u32(..2);
        let (a, b) = (self.expression(is_vector, ty, depth), self.expression(is_vector, ty, 0));
        self.compare(predicate, a, b)
    }

    /// A mask as the scalar registers hold it.
    fn as_number(&mut self, mask: Value) -> [Value; 2] {
        let bits = self.emit(Op::Ballot, &[mask]);
        [self.low(bits), self.high(bits)]
    }

    fn flags(&mut self) -> Value {
        let bits = self.pack(self.state[FLAGS], self.state[FLAGS + 1]);
        self.emit(Op::LaneBit, &[bits])
    }

    /// A condition that is false in inactive lanes.
    fn condition(&mut self) -> Value {
        let condition = match self.random.u8(..6) {
            0 => self.flags(),
            1 => self.comparison(false),
            2 => self.comparison(true),
            _ => {
                let (value, bit) = (self.vector(), self.random.u32(..6));
                let tested = self.int_imm(And, value, 1 << bit);
                self.compare_imm(Predicate::Ne, tested, 0)
            }
        };
        self.and(condition, self.state[EXEC])
    }

    fn address(&mut self, buffer: usize, index: Value) -> Value {
        let wide = self.sign_extend(index);
        let offset = self.int_imm(Shl, wide, 2);
        let [low, high] = self.carry_chain(true, self.buffers[buffer], offset);
        self.pack(low, high)
    }

    fn carry_chain(&mut self, adds: bool, a: Value, b: Value) -> [Value; 2] {
        let (mut carry, step) = (self.bool(false), if adds { Self::add_with_carry } else { Self::sub_with_borrow });
        [Op::Low, Op::High].map(|half| {
            let (a, b) = (self.emit(half, &[a]), self.emit(half, &[b]));
            let result;
            (result, carry) = step(self, a, b, carry);
            result
        })
    }

    fn store(&mut self, row: usize, value: Value) {
        let (item, live) = (self.input(Input::LocalId(0)), self.input(Input::LaneLive));
        let index = self.int_imm(Add, item, row as u64 * u64::from(GROUP_SIZE));
        let (mask, address) = (if self.slips() { live } else { self.state[EXEC] }, self.address(1, index));
        let bytes = self.pick(&[4, 4, 4, 2, 1]);
        self.emit(Op::Store(Access::plain(Space::Global, bytes)), &[mask, address, value]);
    }

    fn load(&mut self, space: Space, address: Value) {
        let (bytes, exec) = (self.pick(&[4, 4, 2, 1]), self.state[EXEC]);
        let tuple = self.emit(Op::Load(Access::plain(space, bytes)), &[exec, address]);
        let (value, register) = (self.extract(tuple, 0), self.random.usize(..VECTORS));
        self.state[register] = self.select(exec, value, self.state[register]);
    }

    fn statements(&mut self, count: usize, depth: u32) {
        (0..count).for_each(|_| self.statement(depth));
    }

    fn body(&mut self, depth: u32) {
        let count = self.random.usize(..5);
        self.statements(count, depth + 1);
    }

    fn statement(&mut self, depth: u32) {
        // A compiler changes no scalar in divergent code that it reads afterwards.
        let is_vector = self.random.u8(..4) != 0 || depth > 0 && !self.slips();
        match self.random.u8(..if depth < 3 { 22 } else { 15 }) {
            2 | 3 | 6 | 11 if self.has_array => self.array_access(),
            0..4 => {
                let value = self.expression(is_vector, Type::B32, 3);
                self.write(is_vector, &[value]);
            }
            4 | 5 => {
                let (a, b, adds) = (
                    self.expression(is_vector, Type::B64, 0),
                    self.expression(is_vector, Type::B64, 1),
                    self.random.u8(..3) != 0,
                );
                let halves = self.carry_chain(adds, a, b);
                self.write(is_vector, &halves);
            }
            6 => {
                let (register, step) = (self.random.usize(..VECTORS), self.scalar());
                let sum = self.add(self.state[register], step);
                self.state[register] = self.select(self.state[EXEC], sum, self.state[register]);
            }
            7..10 => {
                let (row, value) = (self.random.usize(VECTORS..ROWS), self.vector());
                self.store(row, value);
            }
            10 => {
                let value = self.vector();
                let index = self.int_imm(And, value, INPUTS as u64 - 1);
                let address = self.address(0, index);
                self.load(Space::Global, address);
            }
            11 => self.private_access(),
            12 => {
                let (condition, exec) = (self.condition(), self.state[EXEC]);
                let (new, exec) = (self.as_number(condition), self.as_number(exec));
                for half in 0..2 {
                    let inactive = self.not(exec[half]);
                    let kept = self.and(self.state[FLAGS + half], inactive);
                    self.state[FLAGS + half] = self.or(kept, new[half]);
                }
            }
            13 | 14 if self.crosses_lanes => self.cross_lanes(),
            13 | 14 => {
                let (flags, a, b) = (self.flags(), self.vector(), self.vector());
                let chosen = self.select(flags, a, b);
                self.write(true, &[chosen]);
            }
            15..18 => self.divergent_if(depth),
            18 => self.uniform_if(depth),
            19 | 20 => self.divergent_loop(depth),
            _ => self.uniform_loop(depth),
        }
    }

    fn array_access(&mut self) {
        let (source, data, writes) = (self.vector(), self.vector(), self.random.bool());
        let (index, first) = (self.int_imm(And, source, 15), if self.slips() { 2 } else { 0 });
        let mut read = self.state[ARRAY];
        for (number, register) in (0..).zip(ARRAY + first..ARRAY + ELEMENTS) {
            let (is_chosen, old) = (self.compare_imm(Predicate::Eq, index, number), self.state[register]);
            if writes {
                let new = self.select(is_chosen, data, old);
                self.state[register] = self.select(self.state[EXEC], new, old);
            } else {
                read = self.select(is_chosen, old, read);
            }
        }
        let register = ARRAY + self.random.usize(..ELEMENTS);
        match self.random.u8(..6) {
            0 => self.state[register] = self.select(self.state[EXEC], data, self.state[register]),
            1 => self.store(VECTORS, self.state[register]),
            _ => self.store(VECTORS + register % 8, read),
        }
    }

    fn private_access(&mut self) {
        let (offset, index) = (self.random.u32(..PRIVATE_SIZE / 4) * 4, self.vector());
        let address = if self.random.u8(..5) == 0 { self.int_imm(And, index, 12) } else { self.b32(offset) };
        if self.random.bool() {
            return self.load(Space::Private, address);
        }
        let (bytes, value) = (self.pick(&[4, 4, 2, 1]), self.vector());
        self.emit(Op::Store(Access::plain(Space::Private, bytes)), &[self.state[EXEC], address, value]);
    }

    fn cross_lanes(&mut self) {
        let (value, other, exec, slot) = (self.vector(), self.vector(), self.state[EXEC], self.random.u32(..3));
        let (op, args) = match self.random.u8(..8) {
            0 => (Op::Shuffle, vec![value, other]),
            1 => (Op::Send, vec![exec, value, other]),
            2 => (Op::ReadFirst, vec![exec, value]),
            3 => (Op::ReadLane, vec![value, self.scalar()]),
            4 => (Op::ReadLane, vec![self.state[SPILLS], self.b32(slot)]),
            5 => {
                let condition = self.condition();
                let number = self.as_number(condition);
                return self.write(false, &number);
            }
            _ => {
                let (lane, scalar) = (self.input(Input::LaneId), self.scalar());
                let is_slot = self.compare_imm(Predicate::Eq, lane, slot.into());
                self.state[SPILLS] = self.select(is_slot, scalar, self.state[SPILLS]);
                return;
            }
        };
        let result = self.emit(op, &args);
        self.write(matches!(op, Op::Shuffle | Op::Send), &[result]);
    }

    /// Runs `body` if the uniform condition holds.
    fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let (taken, join, skipped) = (self.f.add_block(), self.f.add_block(), self.state.clone());
        self.f.terminate(self.block, Terminator::Branch(condition, [taken, join]));
        self.block = taken;
        body(self);
        self.f.terminate(self.block, Terminator::Jump(join));
        self.block = join;
        self.state = skipped.into_iter().zip(self.state.clone()).map(|(a, b)| self.emit(Op::Phi, &[a, b])).collect();
    }

    fn masked(&mut self, mask: Value, body: impl FnOnce(&mut Self)) {
        self.state[EXEC] = mask;
        let (some, always) = (self.any(mask), self.bool(true));
        let test = self.pick(&[some, some, some, some, always]);
        self.when(test, body);
    }

    fn divergent_if(&mut self, depth: u32) {
        let (saved, condition) = (self.state[EXEC], self.condition());
        self.masked(condition, |g| g.body(depth));
        if self.random.bool() {
            let others = self.xor(saved, condition);
            self.masked(others, |g| g.body(depth));
        }
        if !self.slips() {
            self.state[EXEC] = self.or(self.state[EXEC], saved);
        }
    }

    fn uniform_if(&mut self, depth: u32) {
        let condition = self.comparison(false);
        let vcc = self.and(condition, self.state[EXEC]);
        let some = self.any(vcc);
        let test = self.pick(&[condition, some]);
        self.when(test, |g| g.body(depth));
    }

    /// Repeats `body` while the uniform condition that it gives holds. Now and then the cycle has a second entry.
    fn repeat(&mut self, depth: u32, body: impl FnOnce(&mut Self) -> Value) {
        let (header, exit, before, entering) = (self.f.add_block(), self.f.add_block(), self.block, self.state.clone());
        let side = self.slips().then(|| (self.comparison(false), self.f.add_block()));
        self.f.terminate(
            before,
            side.map_or(Terminator::Jump(header), |(test, side)| Terminator::Branch(test, [side, header])),
        );
        self.block = header;
        let phis: Vec<Value> = entering.iter().map(|&value| self.emit(Op::Phi, &[value])).collect();
        self.state.clone_from(&phis);
        if let Some((_, side)) = side {
            self.body(depth);
            self.f.terminate(self.block, Terminator::Jump(side));
            self.block = side;
            self.state =
                entering.into_iter().zip(self.state.clone()).map(|(a, b)| self.emit(Op::Phi, &[a, b])).collect();
        }
        let more = body(self);
        self.f.terminate(self.block, Terminator::Branch(more, [header, exit]));
        phis.into_iter().zip(&self.state).for_each(|(phi, &next)| self.f[phi].args.push(next));
        self.block = exit;
    }

    fn uniform_loop(&mut self, depth: u32) {
        let (counter, zero) = (self.state.len(), self.b32(0));
        self.state.push(zero);
        self.repeat(depth, |g| {
            g.body(depth);
            g.state[counter] = g.int_imm(Add, g.state[counter], 1);
            g.compare_imm(Predicate::ULt, g.state[counter], 3)
        });
        self.state.truncate(counter);
    }

    fn divergent_loop(&mut self, depth: u32) {
        let (saved, zero, none) = (self.state[EXEC], self.b32(0), self.bool(false));
        let (counter, gone) = (self.state.len(), self.state.len() + 1);
        self.masked(saved, |g| {
            g.state.extend([zero, none]);
            g.repeat(depth, |g| {
                g.body(depth);
                g.state[counter] = g.int_imm(Add, g.state[counter], 1);
                g.write(true, &[g.state[counter]]);
                let (goes_on, condition) = (g.compare_imm(Predicate::ULt, g.state[counter], 4), g.condition());
                let is_last = g.not(goes_on);
                let last = g.and(is_last, g.state[EXEC]);
                let leaving = g.or(condition, last);
                g.state[gone] = g.or(leaving, g.state[gone]);
                let staying = g.not(g.state[gone]);
                g.state[EXEC] = g.and(g.state[EXEC], staying);
                g.any(g.state[EXEC])
            });
            g.state[EXEC] = g.or(g.state[EXEC], g.state[gone]);
            if g.slips() {
                g.write(false, &[g.state[counter]]);
            }
            g.state.truncate(counter);
        });
    }
}
