//! The state in which instructions are lifted.

use wavelift_ir::{Block, Build, Function, Mark, Op, Stop, Terminator, Value};
use wavelift_isa::{Instruction, Target, WaveSize};

use crate::Kernel;
use crate::fold::fold;
use crate::mode::Mode;
use crate::registers::Registers;

/// An instruction that cannot be lifted. The report names the instruction; the text, if any, says what about it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Unsupported(pub &'static str);

/// The outcome of lifting.
pub(crate) type Result<T = ()> = std::result::Result<T, Unsupported>;

/// A function under construction, and the wave's registers at the current instruction.
pub(crate) struct Lifter<'a> {
    pub kernel: &'a Kernel<'a>,
    pub target: Target,
    pub wave_size: WaveSize,
    pub function: Function,
    /// Where instructions go.
    pub block: Block,
    /// The offset of the current instruction.
    pub pc: u32,
    /// Always known, because code is lifted once for each mode in which it runs.
    pub mode: Mode,
    pub registers: Registers,
}

impl<'a> Lifter<'a> {
    /// Starts in the entry block, with every register zero.
    pub fn new(kernel: &'a Kernel<'a>) -> Self {
        let wave_size = kernel.wave_size();
        let mut function = Function::new(wave_size.lanes());
        let registers = Registers::zeroed(&mut function);
        let (target, pc, mode) = (kernel.target, kernel.entry as u32, Mode::at_entry(kernel));
        Self { kernel, target, wave_size, function, block: Block::ENTRY, pc, mode, registers }
    }

    /// Leaves a mark, if they are wanted.
    pub fn mark(&mut self, mark: Mark, args: &[Value]) -> Option<Value> {
        self.kernel.marks.then(|| self.emit(mark.op(), args))
    }

    /// 32 or 64.
    pub fn lanes(&self) -> u32 {
        self.wave_size.lanes()
    }

    /// A value's bits, if it is a constant.
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        self.function.as_constant(value)
    }

    /// Emits a loop inside one instruction, and gives its last state. `body` maps the state to whether to go round
    /// again, and to the next state. It writes no register.
    pub fn repeat<const N: usize>(
        &mut self,
        first: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> Result<(Value, [Value; N])>,
    ) -> Result<[Value; N]> {
        let header = self.function.add_block();
        self.function.terminate(self.block, Terminator::Jump(header));
        self.block = header;
        let phis = first.map(|value| self.emit(Op::Phi, &[value]));
        let (again, next) = body(self, phis)?;
        let after = self.function.add_block();
        self.function.terminate(self.block, Terminator::Branch(again, [header, after]));
        phis.into_iter().zip(next).for_each(|(phi, value)| self.function[phi].args.push(value));
        self.block = after;
        Ok(next)
    }

    /// As [`Self::repeat`], for a body that cannot be refused.
    pub fn iterate<const N: usize>(
        &mut self,
        first: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> (Value, [Value; N]),
    ) -> [Value; N] {
        self.repeat(first, |l, state| Ok(body(l, state))).expect("the body gives no error")
    }

    /// Emits a branch on a uniform `Bool` inside one instruction, and gives the values of the side that ran. Neither
    /// writes a register.
    pub fn branch<const N: usize>(
        &mut self,
        condition: Value,
        if_true: impl FnOnce(&mut Self) -> [Value; N],
        if_false: impl FnOnce(&mut Self) -> [Value; N],
    ) -> [Value; N] {
        if let Some(holds) = self.as_constant(condition) {
            return if holds != 0 { if_true(self) } else { if_false(self) };
        }
        let [first, second, after] = [(); 3].map(|()| self.function.add_block());
        self.function.terminate(self.block, Terminator::Branch(condition, [first, second]));
        self.block = first;
        let a = if_true(self);
        self.function.terminate(self.block, Terminator::Jump(after));
        self.block = second;
        let b = if_false(self);
        self.function.terminate(self.block, Terminator::Jump(after));
        self.block = after;
        std::array::from_fn(|i| if a[i] == b[i] { a[i] } else { self.emit(Op::Phi, &[a[i], b[i]]) })
    }

    /// Refuses an instruction at run time, for the first reason whose uniform `Bool` holds, if any lane is active.
    pub fn refuse_if(&mut self, inst: &Instruction, reasons: &[(Value, &str)]) {
        let any_holds = reasons.iter().fold(self.bool(false), |others, &(holds, _)| self.or(others, holds));
        let refuse = |l: &mut Self| {
            for &(holds, reason) in reasons {
                let blocks = [(); 2].map(|()| l.function.add_block());
                l.function.terminate(l.block, Terminator::Branch(holds, blocks));
                l.function
                    .terminate(blocks[0], Terminator::Stop(Stop::Unsupported(format!("{inst} ({reason})")), l.pc));
                l.block = blocks[1];
            }
            []
        };
        // The test of EXEC is a branch of its own, which does not keep a wave from running in slices.
        let if_active = |l: &mut Self| {
            let is_active = l.any(l.exec());
            l.branch(is_active, refuse, |_| [])
        };
        self.branch(any_holds, if_active, |_| []);
    }
}

impl Build for Lifter<'_> {
    fn function(&mut self) -> &mut Function {
        &mut self.function
    }

    fn emit(&mut self, op: Op, args: &[Value]) -> Value {
        fold(self, op, args).unwrap_or_else(|| {
            let value = self.function.add_op(op, args, self.pc);
            self.function[self.block].insts.push(value);
            value
        })
    }
}
