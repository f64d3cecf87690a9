//! Random waves whose lanes talk through memory and shuffles must give the same bytes sliced as in lock step.
//!
//! Compilers seldom emit such code, so the random C kernels do not reach most of the planner. `SEEDS=N` runs more.

use fastrand::Rng;
use wavelift_cpu::{Tier, run_function};
use wavelift_interp::Launch;
use wavelift_ir::{
    Access, Append, AtomicOp, Block, Build, Function, Input, IntOp, Op, Predicate, Space, Terminator, Type, Value,
};

/// Each wave has this much global memory, LDS and, for each lane, scratch to itself.
const REGION: u32 = 8192;
/// Indices stay below this, so that the widest access with the widest stride stays in its region.
const INDEX_LIMIT: u32 = 128;
const SHAPES: [[u32; 3]; 7] = [[64, 1, 1], [128, 1, 1], [100, 1, 1], [16, 8, 1], [8, 8, 2], [24, 3, 1], [4, 4, 4]];

struct Generator<'a> {
    b: Append<'a>,
    rng: Rng,
    /// What the kernel has computed. Control flow merges each slot.
    slots: Vec<Value>,
    exec: Value,
    memory: Value,
    /// The index of the lane and of its wave. If they come from the work-item's, the waves may be joined.
    lane: Value,
    wave: Value,
    /// Each lane's dword at the start of the wave's LDS.
    ring: Value,
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn slot(&mut self) -> Value {
        self.slots[self.rng.usize(..self.slots.len())]
    }

    fn set(&mut self, value: Value) {
        let at = self.rng.usize(..self.slots.len());
        self.slots[at] = self.b.select(self.exec, value, self.slots[at]);
    }

    /// A number below [`INDEX_LIMIT`]: mostly a pattern of the lane's position, else data.
    fn index(&mut self) -> Value {
        let (x, y) = (self.b.input(Input::LocalId(0)), self.b.input(Input::LocalId(1)));
        let start =
            if self.rng.u8(..4) == 0 { self.slot() } else { self.pick(&[self.lane, self.lane, x, y, self.wave]) };
        if self.rng.u8(..3) == 0 {
            let (bent, op) = (self.bent(start), self.pick(&[IntOp::And, IntOp::UMin]));
            return self.b.int_imm(op, bent, (INDEX_LIMIT - 1).into());
        }
        let (op, amount) =
            (self.pick(&[IntOp::Add, IntOp::Xor, IntOp::LShr, IntOp::And, IntOp::Or]), self.pick(&[0, 1, 3, 16, 31]));
        let index = if self.rng.bool() { start } else { self.b.int_imm(op, start, amount) };
        self.b.int_imm(IntOp::And, index, (INDEX_LIMIT - 1).into())
    }

    /// A number that differs between waves, and is often near a place where lanes wrap.
    fn scalar(&mut self) -> Value {
        let step = self.pick(&[1, 7, 32, 64]);
        let step = self.b.int_imm(IntOp::Mul, self.wave, step);
        let start: i32 = self.pick(&[0, 0, 5, 6, 31, 32, 63, 64, 127, -1, -9, -32, -64, i32::MAX - 20, i32::MIN]);
        self.b.int_imm(IntOp::Add, step, (start as u32).into())
    }

    /// Sends a number through clamps, wrap-arounds and masks, which leave some slices regular.
    fn bent(&mut self, start: Value) -> Value {
        use {IntOp::*, Predicate::*};
        let (shift, direction) = (self.scalar(), self.pick(&[Add, Add, Add, Sub]));
        let (index, bound) = (self.b.int(direction, shift, start), self.scalar());
        let other = self.pick(&[bound, bound, start]);
        let bent = match self.rng.u8(..8) {
            0..3 => {
                let (predicate, moved) = (self.pick(&[ULt, ULe, SLt, SLe, Eq, Ne]), self.b.int(Sub, index, bound));
                let sides = [(); 2].map(|()| self.pick(&[index, moved, bound]));
                let [a, b] = self.pick(&[[index, other], [other, index]]);
                let holds = self.b.compare(predicate, a, b);
                self.b.select(holds, sides[0], sides[1])
            }
            3 => {
                let wide = if self.rng.bool() { self.b.sign_extend(index) } else { self.b.zero_extend(index) };
                let (low, high) = (self.b.low(wide), self.b.high(wide));
                self.b.add(low, high)
            }
            4 => {
                let (op, inverse) = (self.pick(&[And, LShr, AShr]), self.b.not(bound));
                let upper = self.b.int(op, index, if op == And { inverse } else { bound });
                self.b.add(upper, start)
            }
            _ => {
                let op = self.pick(&[SMin, SMax, UMin, UMax, And, Or, Xor]);
                self.b.int(op, index, other)
            }
        };
        if self.rng.u8(..4) == 0 { self.bent(bent) } else { bent }
    }

    /// A place in a ring that all accesses share, a constant away from where a lane would be without the wrap.
    fn ring_address(&mut self, bytes: u8) -> Value {
        let (wraps, [zero, back]) =
            (self.condition(), [0, self.pick(&[-64, -256, -512])].map(|k: i32| self.b.b32(k as u32)));
        let wrap = self.b.select(wraps, back, zero);
        let place = self.b.add(wrap, self.ring);
        let offset = 512 + u64::from(bytes) * self.pick(&[0, 0, 16, 64, 128]);
        self.b.int_imm(IntOp::Add, place, offset)
    }

    fn condition(&mut self) -> Value {
        let (index, predicate) =
            (self.index(), self.pick(&[Predicate::ULt, Predicate::SLt, Predicate::Ne, Predicate::Eq]));
        let index = if self.rng.u8(..4) == 0 {
            let (op, other) = (self.pick(&[IntOp::SMin, IntOp::SMax, IntOp::UMin, IntOp::UMax]), self.index());
            self.b.int(op, index, other)
        } else {
            index
        };
        let holds = self.b.compare_imm(predicate, index, self.rng.u64(..48));
        self.b.and(holds, self.exec)
    }

    fn address(&mut self, space: Space, bytes: u8) -> Value {
        if space == Space::Local && bytes == 4 && self.rng.bool() {
            return self.ring_address(bytes);
        }
        let (index, stride) = (self.index(), u64::from(bytes) * self.pick(&[1, 1, 1, 2, 3]));
        let (offset, wave) = (self.b.int_imm(IntOp::Mul, index, stride), self.wave);
        let offset = self.b.int_imm(IntOp::Add, offset, u64::from(bytes) * self.rng.u64(..20));
        let region = self.b.int_imm(IntOp::Mul, wave, REGION.into());
        let position = self.b.add(region, offset);
        match space {
            Space::Private => offset,
            Space::Local => position,
            _ if bytes >= 4 && self.rng.bool() => {
                let (first, dwords) =
                    (self.b.int_imm(IntOp::LShr, region, 2), self.b.int_imm(IntOp::Mul, index, stride / 4));
                let index = self.b.add(first, if self.rng.bool() { index } else { dwords });
                let wide = self.b.sign_extend(index);
                let wide = self.b.int_imm(IntOp::Shl, wide, 2);
                self.b.add(self.memory, wide)
            }
            _ => {
                let wide = self.b.sign_extend(position);
                self.b.add(self.memory, wide)
            }
        }
    }

    fn access(&mut self) {
        let (space, bytes) = (
            self.pick(&[Space::Global, Space::Local, Space::Local, Space::Private]),
            self.pick(&[1, 2, 4, 4, 4, 8, 12, 16]),
        );
        let (access, mask) = (Access::plain(space, bytes), if self.rng.bool() { self.exec } else { self.condition() });
        let mut args = vec![mask, self.address(space, bytes)];
        let results = match self.rng.u8(..5) {
            0 if bytes == 4 && space != Space::Private => {
                let op = self.pick(&[AtomicOp::Add, AtomicOp::Add, AtomicOp::Swap, AtomicOp::SMax, AtomicOp::Inc]);
                args.push(self.slot());
                let old = self.b.emit(Op::Atomic(op, space), &args);
                self.rng.bool().then_some(old).into_iter().collect()
            }
            0..3 => {
                args.extend((0..access.dwords()).map(|_| self.slot()));
                self.b.emit(Op::Store(access), &args);
                Vec::new()
            }
            _ => {
                let tuple = self.b.emit(Op::Load(access), &args);
                (0..access.dwords()).map(|dword| self.b.extract(tuple, dword)).collect::<Vec<_>>()
            }
        };
        for result in results {
            let old = self.slot();
            let merged = self.b.select(mask, result, old);
            self.set(merged);
        }
    }

    /// Copies 8 or 16 bytes, as they are or with a 64-bit sum.
    fn wide_copy(&mut self) {
        let (bytes, [from, to]) = (self.pick(&[8, 16]), [(); 2].map(|()| self.pick(&[Space::Global, Space::Local])));
        let (source, mut args) = (self.address(from, bytes), vec![self.exec, self.address(to, bytes)]);
        let (tuple, adds) = (self.b.emit(Op::Load(Access::plain(from, bytes)), &[self.exec, source]), self.rng.bool());
        for first in (0..usize::from(bytes) / 4).step_by(2) {
            let mut halves = [first, first + 1].map(|dword| self.b.extract(tuple, dword));
            if adds {
                let whole = self.b.pack(halves[0], halves[1]);
                let shifted = self.b.int_imm(IntOp::LShr, whole, 7);
                let sum = self.b.xor(whole, shifted);
                halves = [self.b.low(sum), self.b.high(sum)];
            }
            args.extend(halves);
        }
        self.b.emit(Op::Store(Access::plain(to, bytes)), &args);
    }

    /// A loop in which each lane reads along a row of its own, in some turns.
    fn row_walk(&mut self) {
        let (bytes, zero, [body, end]) =
            (self.pick(&[1, 2, 4, 8]), self.b.b32(0), [(); 2].map(|()| self.b.function.add_block()));
        let (row, step, sum) = (self.address(Space::Global, 16), self.pick(&[bytes, bytes, 8]), self.slot());
        self.go_to(Terminator::Jump(body), body);
        let phis = self.phis(&[zero, sum]);
        let (offset, index) = (self.b.sign_extend(phis[0]), self.index());
        let (address, has_started) = (self.b.add(row, offset), self.b.compare(Predicate::ULe, index, phis[0]));
        let mask = if self.rng.bool() { self.exec } else { self.b.and(self.exec, has_started) };
        let tuple = self.b.emit(Op::Load(Access::plain(Space::Global, bytes)), &[mask, address]);
        let (dword, tripled) = (self.b.extract(tuple, usize::from(bytes) / 8), self.b.int_imm(IntOp::Mul, phis[1], 3));
        let (sum, next) = (self.b.add(tripled, dword), self.b.int_imm(IntOp::Add, phis[0], step.into()));
        let (sum, more) =
            (self.b.select(mask, sum, phis[1]), self.b.compare_imm(Predicate::ULt, next, self.rng.u64(1..100)));
        self.go_to(Terminator::Branch(more, [body, end]), end);
        self.add_arguments(&phis, &[next, sum]);
        self.set(sum);
    }

    /// Four neighbouring dwords of LDS, one at a time.
    fn dword_run(&mut self) {
        let (first, dword, is_store) =
            (self.address(Space::Local, 16), Access::plain(Space::Local, 4), self.rng.bool());
        let (step, mut loaded) = (self.pick(&[4, 4, 8]), Vec::new());
        for index in self.pick(&[[0, 1, 2, 3], [2, 3, 0, 1], [0, 1, 1, 2]]) {
            let (address, data) = (self.b.int_imm(IntOp::Add, first, step * index), self.slot());
            if is_store {
                self.b.emit(Op::Store(dword), &[self.exec, address, data]);
            } else {
                let tuple = self.b.emit(Op::Load(dword), &[self.exec, address]);
                loaded.push(self.b.extract(tuple, 0));
            }
        }
        loaded.into_iter().for_each(|value| self.set(value));
    }

    fn cross_lane(&mut self) {
        let (value, index, mask) = (self.slot(), self.index(), self.condition());
        let result = match self.rng.u8(..4) {
            0 => self.b.emit(Op::ReadFirst, &[mask, value]),
            1 => self.b.emit(Op::Send, &[mask, value, index]),
            2 => {
                let bits = self.b.emit(Op::Ballot, &[mask]);
                self.b.low(bits)
            }
            _ => self.b.emit(Op::Shuffle, &[value, index]),
        };
        self.set(result);
    }

    fn go_to(&mut self, terminator: Terminator, next: Block) {
        self.b.function.terminate(self.b.block, terminator);
        self.b.block = next;
    }

    /// A phi for each of `values`, with it as the first argument.
    fn phis(&mut self, values: &[Value]) -> Vec<Value> {
        let phi = |&value: &Value| {
            let phi = self.b.function.add_phi(self.b.block, self.b.function[value].ty);
            self.b.function[phi].args.push(value);
            phi
        };
        values.iter().map(phi).collect()
    }

    fn add_arguments(&mut self, phis: &[Value], values: &[Value]) {
        phis.iter().zip(values).for_each(|(&phi, &value)| self.b.function[phi].args.push(value));
    }

    /// Runs `inside` for the lanes of a mask, if there are any.
    fn conditional(&mut self, mask: Value, inside: impl FnOnce(&mut Self)) {
        let (outer, before, [body, end]) =
            (self.exec, self.slots.clone(), [(); 2].map(|()| self.b.function.add_block()));
        self.exec = mask;
        let any = self.b.any(self.exec);
        self.go_to(Terminator::Branch(any, [body, end]), body);
        inside(self);
        self.go_to(Terminator::Jump(end), end);
        let (phis, after) = (self.phis(&before), self.slots.clone());
        self.add_arguments(&phis, &after);
        (self.slots, self.exec) = (phis, outer);
    }

    /// Loads one of the words that nothing writes.
    fn table_word(&mut self, mask: Value, index: Value) -> Value {
        let offset = self.b.int_imm(IntOp::And, index, 0xfc);
        let offset = self.b.int_imm(IntOp::Add, offset, (REGION - 0x100).into());
        let (offset, coherent) = (self.b.zero_extend(offset), self.rng.u8(..3) == 0);
        let address = self.b.add(self.memory, offset);
        let tuple = self.b.emit(Op::Load(Access { coherent, ..Access::plain(Space::Global, 4) }), &[mask, address]);
        self.b.extract(tuple, 0)
    }

    /// Some lanes load a uniform word, and later follow it as an index and as a condition.
    fn uniform_chase(&mut self, depth: u32) {
        let (others, start) = (self.condition(), self.b.b32(self.rng.u32(..)));
        let mask = self.b.xor(others, self.exec);
        self.slots.push(start);
        if self.rng.bool() {
            self.conditional(mask, |this| *this.slots.last_mut().unwrap() = this.table_word(mask, start));
        } else {
            *self.slots.last_mut().unwrap() = self.table_word(mask, start);
        }
        let word = self.slots.pop().unwrap();
        self.conditional(mask, |this| {
            let next = this.table_word(mask, word);
            this.set(next);
            let steering = this.pick(&[word, next]);
            let is_small = this.b.compare_imm(Predicate::ULt, steering, 1 << 31);
            let chosen = this.b.and(mask, is_small);
            this.conditional(chosen, |this| this.statements(depth + 2));
        });
    }

    /// A loop that each lane leaves after its own number of turns.
    fn repetition(&mut self, depth: u32) {
        let (outer, index, [body, end]) = (self.exec, self.index(), [(); 2].map(|()| self.b.function.add_block()));
        let before = [self.slots.clone(), vec![outer, self.b.int_imm(IntOp::And, index, 3)]].concat();
        self.go_to(Terminator::Jump(body), body);
        let phis = self.phis(&before);
        let (left, slots) = (phis[phis.len() - 1], phis.len() - 2);
        (self.slots, self.exec) = (phis[..slots].to_vec(), phis[slots]);
        self.statements(depth + 1);
        let more = self.b.compare_imm(Predicate::Ne, left, 0);
        let (staying, left) = (self.b.and(more, self.exec), self.b.int_imm(IntOp::Sub, left, 1));
        let any = self.b.any(staying);
        self.go_to(Terminator::Branch(any, [body, end]), end);
        self.add_arguments(&phis, &[self.slots.clone(), vec![staying, left]].concat());
        self.exec = outer;
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..if depth == 0 { 14 } else { self.rng.u32(1..5) } {
            match self.rng.u8(..22) {
                21 if depth < 2 => self.uniform_chase(depth),
                18 => self.row_walk(),
                19 | 20 => self.wide_copy(),
                16 | 17 => self.dword_run(),
                0 | 1 if depth < 2 => {
                    let mask = self.condition();
                    self.conditional(mask, |this| this.statements(depth + 1));
                }
                2 | 3 if depth < 2 => self.repetition(depth),
                4 if depth == 0 => _ = self.b.emit(Op::Barrier, &[]),
                5 if self.b.function.is_leaf(self.lane) => self.cross_lane(),
                6..10 => {
                    let (op, a, b) =
                        (self.pick(&[IntOp::Add, IntOp::Mul, IntOp::Xor, IntOp::MulHiU]), self.slot(), self.index());
                    let result = self.b.int(op, a, b);
                    self.set(result);
                }
                _ => self.access(),
            }
        }
    }

    /// Gives LDS and scratch known contents.
    fn clear(&mut self) {
        let (all, zero, lane, wave) = (self.b.bool(true), self.b.b32(0), self.lane, self.wave);
        let ([body, end], wave_size) = ([(); 2].map(|()| self.b.function.add_block()), self.b.function.wave_size);
        self.go_to(Terminator::Jump(body), body);
        let at = self.phis(&[zero])[0];
        let (region, column) = (
            self.b.int_imm(IntOp::Mul, wave, REGION.into()),
            self.b.int_imm(IntOp::Mul, lane, (REGION / wave_size).into()),
        );
        let (start, within) =
            (self.b.add(region, column), self.b.int_imm(IntOp::And, at, (REGION / wave_size - 1).into()));
        let address = self.b.add(start, within);
        self.b.emit(Op::Store(Access::plain(Space::Local, 4)), &[all, address, address]);
        self.b.emit(Op::Store(Access::plain(Space::Private, 4)), &[all, at, at]);
        let next = self.b.int_imm(IntOp::Add, at, 4);
        let more = self.b.compare_imm(Predicate::ULt, next, REGION.into());
        self.go_to(Terminator::Branch(more, [body, end]), end);
        self.add_arguments(&[at], &[next]);
    }
}

fn generate(seed: u64, wave_size: u32, shape: [u32; 3]) -> Function {
    let mut function = Function::new(wave_size);
    let mut b = Append { function: &mut function, block: Block::ENTRY, pc: 0 };
    let (all, kernarg) = (b.bool(true), b.input(Input::Kernarg));
    let arguments = b.emit(Op::Load(Access::plain(Space::Constant, 16)), &[all, kernarg]);
    let words: Vec<_> = (0..4).map(|dword| b.extract(arguments, dword)).collect();
    let (memory, results) = (b.pack(words[0], words[1]), b.pack(words[2], words[3]));
    let (exec, mut lane, mut wave) = (b.input(Input::LaneLive), b.input(Input::LaneId), b.input(Input::WaveId));
    if seed % 4 >= 2 {
        let item = (0..3).rev().fold(b.b32(0), |outer, axis| {
            let (rows, id) =
                (b.int_imm(IntOp::Mul, outer, shape[usize::from(axis)].into()), b.input(Input::LocalId(axis)));
            b.add(rows, id)
        });
        (lane, wave) = (
            b.int_imm(IntOp::And, item, (wave_size - 1).into()),
            b.int_imm(IntOp::LShr, item, wave_size.ilog2().into()),
        );
        (b.function.local_size, b.function.private_size) = (4 * REGION, REGION);
    }
    let slots = vec![lane, wave, b.int_imm(IntOp::Mul, lane, 0x9e37_79b9), b.function.constant(Type::B32, seed)];
    let (region, dword) = (b.int_imm(IntOp::Mul, wave, REGION.into()), b.int_imm(IntOp::Shl, lane, 2));
    let ring = b.add(region, dword);
    let mut generator = Generator { b, rng: Rng::with_seed(seed), slots, exec, memory, lane, wave, ring };
    generator.clear();
    generator.statements(0);
    let Generator { mut b, slots, .. } = generator;
    let first = b.int_imm(IntOp::Mul, wave, wave_size.into());
    let item = b.add(first, lane);
    let (offset, store) = (b.int_imm(IntOp::Mul, item, 16), Op::Store(Access::plain(Space::Global, 16)));
    let offset = b.zero_extend(offset);
    let address = b.add(results, offset);
    b.emit(store, &[&[exec, address], &slots[..]].concat());
    function
}

#[test]
fn slices_give_what_lock_step_gives() {
    let seeds = std::env::var("SEEDS").map_or(56, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let shape = SHAPES[seed as usize % SHAPES.len()];
        let function = generate(seed, 32 << (seed % 2), shape);
        let launch = Launch { shape, local_size: 4 * REGION, private_size: REGION, ..Launch::linear(1, 1) };
        let mut rng = Rng::with_seed(seed);
        let start: Vec<u8> = (0..4 * REGION).map(|_| rng.u8(..)).collect();
        let ([mut expected, mut found], [mut expected_results, mut found_results]) =
            ([start.clone(), start], [[0; 2048]; 2]);
        wavelift_interp::run(&function, &launch, &mut [&mut expected, &mut expected_results]).unwrap();
        let tier = if seed % 3 == 2 { Tier::CompiledOtherwise } else { Tier::Compiled };
        run_function(&function, tier, &launch, &mut [&mut found, &mut found_results]).unwrap();
        assert!(found == expected && found_results == expected_results, "seed {seed} differs:\n{function}");
    }
}
