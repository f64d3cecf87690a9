//! Lifts the nodes of a graph in order, and joins their registers with phis.

use rustc_hash::FxHashSet;
use wavelift_ir::{Block, Build, Function, Input, Mark, Predicate, Stop, Terminator, Value};

use super::code::{Code, Flow};
use super::graph::{End, Graph, Node};
use super::loops::{Loops, SlotSet, written_by};
use crate::lifter::{Lifter, Unsupported};
use crate::memory::SCRATCH_MARK;
use crate::registers::{Registers, slot};
use crate::{Kernel, entry, instruction, scalar};

/// One attempt at lifting a kernel.
pub(super) struct Lifted {
    pub function: Function,
    /// The offset and the selector of each computed jump, call and mode change.
    pub selectors: Vec<(u32, Value)>,
    /// The loops, by offset, and the slots in which the scratch descriptor was wrongly taken to stay.
    pub moved_marks: Vec<(u32, usize)>,
}

/// What has arrived at a node so far.
struct Join {
    block: Block,
    /// Taken when the node is lifted. Edges after that only add to the phis.
    registers: Option<Registers>,
    phis: Vec<(usize, Value)>,
    has_phi: SlotSet,
    /// Slots that a loop writes, but that are taken to hold [`SCRATCH_MARK`] whenever it starts over.
    marks: Vec<usize>,
}

struct Builder<'a> {
    l: Lifter<'a>,
    code: &'a Code<'a>,
    graph: &'a Graph,
    loops: Loops,
    joins: Vec<Option<Join>>,
    selectors: Vec<(u32, Value)>,
    moved_marks: Vec<(u32, usize)>,
}

pub(super) fn lift(kernel: &Kernel, code: &Code, graph: &Graph, moved_marks: &FxHashSet<(u32, usize)>) -> Lifted {
    let (l, loops, joins) = (Lifter::new(kernel), Loops::new(graph, code), graph.nodes.iter().map(|_| None).collect());
    let mut builder = Builder { l, code, graph, loops, joins, selectors: Vec::new(), moved_marks: Vec::new() };
    entry::set_up(&mut builder.l);
    builder.goto(0);
    for index in std::mem::take(&mut builder.loops.order) {
        if builder.enter(index, moved_marks) {
            builder.lift_node(&graph.nodes[index]);
        }
    }
    Lifted { function: builder.l.function, selectors: builder.selectors, moved_marks: builder.moved_marks }
}

impl Join {
    /// Gives a slot a phi, with its value so far for each of the first `edges` edges.
    fn add_phi(&mut self, function: &mut Function, slot: usize, edges: usize) -> Value {
        let held = &mut self.registers.as_mut().expect("the node is not lifted yet").0[slot];
        let phi = function.add_op(wavelift_ir::Op::Phi, &[*held], 0);
        function[phi].args.resize(edges, *held);
        function[self.block].insts.push(phi);
        *held = phi;
        self.phis.push((slot, phi));
        self.has_phi.insert(slot);
        phi
    }
}

impl Builder<'_> {
    /// Makes a node the current one, unless nothing leads to it.
    fn enter(&mut self, index: usize, moved_marks: &FxHashSet<(u32, usize)>) -> bool {
        let (Some(join), node) = (&mut self.joins[index], &self.graph.nodes[index]) else { return false };
        if let Some(changed) = &self.loops.changed[index] {
            let edges = self.l.function[join.block].predecessors.len();
            let mark = self.l.b32(SCRATCH_MARK);
            for slot in (0..slot::COUNT).filter(|&slot| changed.contains(slot)) {
                // Each call copies the descriptor into place again, which must not hide it from the loop's accesses.
                let is_mark = self.graph.has_calls && join.registers.as_ref().is_some_and(|held| held.0[slot] == mark);
                if is_mark && !moved_marks.contains(&(node.pc, slot)) {
                    join.marks.push(slot);
                } else if !join.has_phi.contains(slot) {
                    join.add_phi(&mut self.l.function, slot, edges);
                }
            }
        }
        self.l.registers = join.registers.take().expect("each node is lifted once");
        (self.l.block, self.l.mode, self.l.pc) = (join.block, node.mode, node.pc);
        true
    }

    /// Hands the current registers to a node, along the edge that the caller makes next to the block returned.
    fn arrive(&mut self, index: usize) -> Block {
        let l = &mut self.l;
        let Some(join) = &mut self.joins[index] else {
            let block = l.function.add_block();
            self.start_join(index, block);
            return block;
        };
        if let Some(held) = &join.registers {
            let differs = |&slot: &usize| held.0[slot] != l.registers.0[slot] && !join.has_phi.contains(slot);
            let edges = l.function[join.block].predecessors.len();
            for slot in (0..slot::COUNT).filter(differs).collect::<Vec<_>>() {
                join.add_phi(&mut l.function, slot, edges);
            }
        }
        join.phis.iter().for_each(|&(slot, phi)| l.function[phi].args.push(l.registers.0[slot]));
        let moved = join.marks.iter().filter(|&&slot| l.as_constant(l.registers.0[slot]) != Some(SCRATCH_MARK.into()));
        self.moved_marks.extend(moved.map(|&slot| (self.graph.nodes[index].pc, slot)));
        join.block
    }

    fn start_join(&mut self, index: usize, block: Block) {
        let (registers, (phis, has_phi, marks)) = (Some(self.l.registers.clone()), Default::default());
        self.joins[index] = Some(Join { block, registers, phis, has_phi, marks });
    }

    fn terminate(&mut self, terminator: Terminator) {
        self.l.function.terminate(self.l.block, terminator);
    }

    fn goto(&mut self, index: usize) {
        if self.loops.edge_counts[index] == 1 {
            return self.start_join(index, self.l.block);
        }
        let block = self.arrive(index);
        self.terminate(Terminator::Jump(block));
    }

    /// A condition's value, if the edge not taken may be left out. In an irreducible graph that edge could be the only
    /// one that reaches its target in time.
    fn decided(&self, condition: Value) -> Option<u64> {
        self.l.as_constant(condition).filter(|_| !self.loops.irreducible)
    }

    /// Ends the path here. Returns whether lifting must go on regardless, for the reason in [`Self::decided`].
    fn refuse(&mut self, inst: &wavelift_isa::Instruction, Unsupported(reason): Unsupported) -> bool {
        let text = if reason.is_empty() { inst.to_string() } else { format!("{inst} ({reason})") };
        let stop = Terminator::Stop(Stop::Unsupported(text), self.l.pc);
        if self.loops.irreducible {
            let (always, blocks) = (self.l.bool(true), [(); 2].map(|()| self.l.function.add_block()));
            self.terminate(Terminator::Branch(always, blocks));
            self.l.function.terminate(blocks[0], stop);
            self.l.block = blocks[1];
        } else {
            self.terminate(stop);
        }
        self.loops.irreducible
    }

    fn lift_node(&mut self, node: &Node) {
        let (mut condition, before) = (self.l.bool(false), cfg!(debug_assertions).then(|| self.l.registers.clone()));
        for decoded in &self.code.decoded[node.run.clone()] {
            self.l.pc = decoded.pc;
            let Ok(inst) = &decoded.inst else { break };
            self.l.mark(Mark::Instruction, &[]);
            let exec = self.l.exec();
            let outcome = match decoded.flow {
                Flow::Next | Flow::SetMode => instruction::lift(&mut self.l, inst),
                Flow::Branch(_) => scalar::branch_condition(&mut self.l, inst).map(|taken| condition = taken),
                Flow::Jump | Flow::Call(_) => self.transfer(inst, node.link),
                Flow::Goto(_) | Flow::Exit | Flow::Trap(_) | Flow::Invalid => Ok(()),
            };
            if outcome.is_err_and(|reason| !self.refuse(inst, reason)) {
                return;
            }
            if self.l.exec() != exec {
                self.l.mark(Mark::Exec, &[self.l.exec()]);
            }
        }
        if let Some(before) = before {
            let written = written_by(self.code, node);
            let missed =
                (0..slot::COUNT).find(|&slot| before.0[slot] != self.l.registers.0[slot] && !written.contains(slot));
            assert_eq!(missed, None, "the code at {:#x} writes a slot that would get no phi in a loop", node.pc);
        }
        let selector = self.l.registers.0[slot::SELECTOR];
        if node.is_computed {
            self.selectors.push((self.l.pc, selector));
        }
        match node.end {
            End::Exit => self.terminate(Terminator::Exit),
            End::Stop(ref stop) => self.terminate(Terminator::Stop(stop.clone(), self.l.pc)),
            End::Goto(next) => self.goto(next),
            End::Branch([taken, next]) => match self.decided(condition) {
                Some(0) => self.goto(next),
                None if taken != next => {
                    let blocks = [taken, next].map(|index| self.arrive(index));
                    self.terminate(Terminator::Branch(condition, blocks));
                }
                _ => self.goto(taken),
            },
            End::Switch { ref cases, otherwise } => {
                let rest = self.l.function.add_block();
                self.switch(selector, cases, rest);
                self.l.block = rest;
                self.goto(otherwise);
            }
        }
    }

    /// The effect of a jump or call on the registers.
    fn transfer(&mut self, inst: &wavelift_isa::Instruction, link: u32) -> crate::lifter::Result {
        let l = &mut self.l;
        if let Some(source) = inst.src.first() {
            let (target, base) = (l.read(source.operand, wavelift_isa::Type::B32)?, l.input(Input::CodeBase));
            let base = l.low(base);
            l.registers.0[slot::SELECTOR] = l.sub(target, base);
        }
        if let Some(dst) = inst.dst {
            let address = l.code_address(link);
            l.write(dst.register, address);
        }
        Ok(())
    }

    /// A binary search for the selector among sorted cases.
    fn switch(&mut self, selector: Value, cases: &[(u32, usize)], rest: Block) {
        match *cases {
            [] => self.terminate(Terminator::Jump(rest)),
            [(value, index)] => {
                let (found, block) = (self.l.compare_imm(Predicate::Eq, selector, value.into()), self.arrive(index));
                self.terminate(Terminator::Branch(found, [block, rest]));
            }
            _ => {
                let (lower, upper) = cases.split_at(cases.len() / 2);
                let below = self.l.compare_imm(Predicate::ULt, selector, upper[0].0.into());
                let blocks = [(); 2].map(|()| self.l.function.add_block());
                self.terminate(Terminator::Branch(below, blocks));
                for (block, half) in blocks.into_iter().zip([lower, upper]) {
                    self.l.block = block;
                    self.switch(selector, half, rest);
                }
            }
        }
    }
}
