//! Kernels whose one argument is an array of words.

use wavelift_ir::*;

pub struct Writer<'a> {
    pub b: Append<'a>,
    array: Value,
    pub group: Value,
    pub item: Value,
}

pub fn kernel(body: impl FnOnce(&mut Writer<'_>)) -> Function {
    let mut function = Function::new(32);
    let mut b = Append { function: &mut function, block: Block::ENTRY, pc: 0x40 };
    let (always, kernarg) = (b.bool(true), b.input(Input::Kernarg));
    let tuple = b.emit(Op::Load(Access::plain(Space::Constant, 8)), &[always, kernarg]);
    let (low, high) = (b.extract(tuple, 0), b.extract(tuple, 1));
    let (array, group, item) = (b.pack(low, high), b.input(Input::GroupId(0)), b.input(Input::LocalId(0)));
    body(&mut Writer { b, array, group, item });
    function
}

impl Writer<'_> {
    /// The mask and address of a word of the array, of LDS or of scratch.
    fn word(&mut self, space: Space, index: Value) -> [Value; 2] {
        let index = if space == Space::Global { self.b.zero_extend(index) } else { index };
        let offset = self.b.int_imm(IntOp::Shl, index, 2);
        [self.b.input(Input::LaneLive), if space == Space::Global { self.b.add(self.array, offset) } else { offset }]
    }

    pub fn load(&mut self, space: Space, index: Value) -> Value {
        let args = self.word(space, index);
        let tuple = self.b.emit(Op::Load(Access { space, bytes: 4, coherent: space == Space::Global }), &args);
        self.b.extract(tuple, 0)
    }

    pub fn store(&mut self, space: Space, index: Value, value: Value) {
        let [mask, address] = self.word(space, index);
        self.b.emit(Op::Store(Access { space, bytes: 4, coherent: space == Space::Global }), &[mask, address, value]);
    }

    pub fn add_atomically(&mut self, index: Value, value: Value) {
        let [mask, address] = self.word(Space::Global, index);
        self.b.emit(Op::Atomic(AtomicOp::Add, Space::Global), &[mask, address, value]);
    }

    /// Spins until a word of the array is at least `least`, and gives it.
    pub fn wait_for(&mut self, index: Value, least: u64) -> Value {
        let (spin, after) = (self.b.function.add_block(), self.b.function.add_block());
        self.b.function.terminate(self.b.block, Terminator::Jump(spin));
        self.b.block = spin;
        let seen = self.load(Space::Global, index);
        let short = self.b.compare_imm(Predicate::ULt, seen, least);
        let again = self.b.any(short);
        self.b.function.terminate(spin, Terminator::Branch(again, [spin, after]));
        self.b.block = after;
        seen
    }
}

/// Each workgroup of 64 adds 1 to its words.
pub fn increment() -> Function {
    kernel(|w| {
        let first = w.b.int_imm(IntOp::Mul, w.group, 64);
        let index = w.b.add(first, w.item);
        let old = w.load(Space::Global, index);
        let new = w.b.int_imm(IntOp::Add, old, 1);
        w.store(Space::Global, index, new);
    })
}
