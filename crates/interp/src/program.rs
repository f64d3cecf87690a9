//! Flattens a function into steps.

use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;
use wavelift_ir::{Block, Cfg, Function, Input, Op, Terminator};

use crate::slots::Slots;
use crate::step::{Handler, Line, Operand, Step, Tables};
use crate::{control, elementwise, host_is_supported};

/// A function in the form that the interpreter runs. It serves every workgroup shape that the function does.
#[derive(Debug)]
pub struct Program {
    /// Tells a frame whose constants it holds.
    pub(crate) id: u64,
    pub(crate) wave_size: u32,
    pub(crate) steps: Vec<Step>,
    pub(crate) tables: Tables,
    pub(crate) constants: Vec<(Operand, u64)>,
    pub(crate) inputs: Vec<(Operand, Input)>,
    pub(crate) frame_lines: usize,
}

impl Program {
    /// Flattens a function.
    ///
    /// # Panics
    /// If the function has a compound operation, or [`host_is_supported`] is false.
    pub fn new(function: &Function) -> Self {
        static PROGRAMS: AtomicU64 = AtomicU64::new(1);
        assert!(host_is_supported(), "the interpreter needs AVX2");
        let cfg = Cfg::new(function);
        let slots = Slots::new(function, &cfg);
        let tables = Tables { matrices: function.matrices.clone(), ..Tables::default() };
        let mut writer = Writer { function, cfg: &cfg, slots: &slots, steps: Vec::new(), tables, jumps: Vec::new() };
        let mut starts = vec![0; function.blocks.len()];
        for &block in &cfg.order {
            starts[block.index()] = writer.steps.len();
            writer.block(block);
        }
        let Writer { mut steps, tables, jumps, .. } = writer;
        for (at, target) in jumps {
            steps[at].extra = starts[target.index()].wrapping_sub(at) as u32;
        }
        let (mut constants, mut inputs) = (Vec::new(), Vec::new());
        for &leaf in &slots.leaves {
            match function[leaf].op {
                Op::Input(input) => inputs.push((slots.operand(leaf), input)),
                _ => constants.extend(function.as_constant(leaf).map(|bits| (slots.operand(leaf), bits))),
            }
        }
        steps.shrink_to_fit();
        let (id, frame_lines) =
            (PROGRAMS.fetch_add(1, Ordering::Relaxed), slots.frame_bytes.div_ceil(size_of::<Line>()));
        Self { id, wave_size: function.wave_size, steps, tables, constants, inputs, frame_lines }
    }

    /// How many [`Window`](wavelift_ir::Window)s it needs.
    pub fn window_count(&self) -> usize {
        self.tables.windows as usize
    }

    /// How many steps it has, as a measure of its size.
    pub fn step_count(&self) -> usize {
        self.steps.len()
    }
}

struct Writer<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    slots: &'a Slots,
    steps: Vec<Step>,
    tables: Tables,
    /// The steps that still need the distance to a block.
    jumps: Vec<(usize, Block)>,
}

impl Writer<'_> {
    fn push(&mut self, run: Handler, args: &[Operand], result: Option<Operand>) -> usize {
        self.steps.push(Step::new(run, args, result, self.function.wave_size));
        self.steps.len() - 1
    }

    fn block(&mut self, block: Block) {
        let (function, mut args) = (self.function, Vec::new());
        for &value in &function[block].insts {
            let inst = &function[value];
            if !matches!(inst.op, Op::Phi | Op::Extract(_)) {
                args.clear();
                args.extend(inst.args.iter().map(|&arg| self.slots.operand(arg)));
                let results = self.slots.results(function, value);
                self.steps.push(self.tables.step(inst.op, &args, results, inst.pc, function.wave_size));
            }
        }
        match function[block].terminator {
            Terminator::Jump(target) => self.edge(block, target, true),
            Terminator::Branch(condition, [yes, no]) => {
                let is_next = |target| self.cfg.position(target) == self.cfg.position(block) + 1;
                let (near, far, when_far, unless_far) = match is_next(yes) {
                    true => (yes, no, control::JUMP_UNLESS, control::JUMP_IF),
                    false => (no, yes, control::JUMP_IF, control::JUMP_UNLESS),
                };
                let condition = [self.slots.operand(condition)];
                if self.moves(block, far).is_empty() && !self.cfg.is_retreating(block, far) {
                    let jump = self.push(when_far, &condition, None);
                    self.jumps.push((jump, far));
                } else {
                    let skip = self.push(unless_far, &condition, None);
                    self.edge(block, far, false);
                    self.steps[skip].extra = (self.steps.len() - skip) as u32;
                }
                self.edge(block, near, true);
            }
            Terminator::Exit => _ = self.push(control::EXIT, &[], None),
            Terminator::Stop(ref stop, pc) => {
                let step = self.push(control::STOP, &[], None);
                self.steps[step].extra = self.tables.stops.len() as u32;
                self.tables.stops.push((stop.clone(), pc));
            }
        }
    }

    /// The (destination, source) pairs that set the phis on an edge.
    fn moves(&self, from: Block, to: Block) -> Vec<(Operand, Operand)> {
        let edge = self.function.edge_index(from, to);
        let pair = |&phi| (self.slots.operand(phi), self.slots.operand(self.function[phi].args[edge]));
        self.function.phis(to).iter().map(pair).filter(|(to, from)| to.offset != from.offset).collect()
    }

    /// Sets the phis and jumps. `last` says that the next block's steps follow these.
    fn edge(&mut self, from: Block, to: Block, last: bool) {
        self.move_together(self.moves(from, to));
        if !last || self.cfg.position(to) != self.cfg.position(from) + 1 {
            let jump =
                self.push(if self.cfg.is_retreating(from, to) { control::JUMP_BACK } else { control::JUMP }, &[], None);
            self.jumps.push((jump, to));
        }
    }

    /// Orders moves so that no slot is written before it has been read.
    fn move_together(&mut self, moves: Vec<(Operand, Operand)>) {
        let mut readers: FxHashMap<u32, usize> = FxHashMap::default();
        moves.iter().for_each(|(_, from)| *readers.entry(from.offset).or_default() += 1);
        let mut pending: FxHashMap<_, _> = moves.iter().map(|&(to, from)| (to.offset, (to, from))).collect();
        for (start, _) in &moves {
            let mut offset = start.offset;
            while readers.get(&offset).is_none_or(|&count| count == 0)
                && let Some((to, from)) = pending.remove(&offset)
            {
                self.copy(to, from);
                readers.entry(from.offset).and_modify(|count| *count -= 1);
                offset = from.offset;
            }
        }
        // What is left forms cycles.
        for &(start, _) in &moves {
            if pending.contains_key(&start.offset) {
                let spare = Operand { offset: self.slots.spare, ..start };
                self.copy(spare, start);
                let mut offset = start.offset;
                while let Some((to, from)) = pending.remove(&offset) {
                    self.copy(to, if from.offset == start.offset { spare } else { from });
                    offset = from.offset;
                }
            }
        }
    }

    fn copy(&mut self, to: Operand, from: Operand) {
        self.push(elementwise::copy(to.ty), &[from], Some(to));
    }
}
