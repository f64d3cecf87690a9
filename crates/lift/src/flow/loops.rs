//! The order in which nodes are lifted, and the registers that need a phi where a cycle closes.

use wavelift_ir::{Block, Cfg, Function, Terminator};
use wavelift_isa::{File, Instruction, Register, Unit};

use super::code::Code;
use super::graph::{Graph, Node};
use crate::registers::{slot, slots};

/// A set of register slots.
#[derive(Clone, Copy, Default)]
pub(super) struct SlotSet([u64; slot::COUNT.div_ceil(64)]);

impl SlotSet {
    pub fn insert(&mut self, slot: usize) {
        self.0[slot / 64] |= 1 << (slot % 64);
    }

    pub fn contains(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 != 0
    }

    fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(word, more)| *word |= more);
    }

    fn add_register(&mut self, register: Register) {
        slots(register).for_each(|slot| self.insert(slot));
        if register.file == File::Exec {
            self.insert(slot::EXEC);
        }
    }

    /// Adds at least what an instruction writes.
    fn add_writes(&mut self, inst: &Instruction, indexed: bool) {
        let stem = inst.op.stem();
        if let Some(dst) = inst.dst.map(|dst| dst.register) {
            self.add_register(dst);
            if indexed && dst.is_vector() || stem.contains("movreld") || stem.contains("movrelsd") {
                let end = if dst.is_vector() { 256 } else { 106 };
                slots(Register { count: 1, ..dst }).for_each(|first| {
                    (first..first + usize::saturating_sub(end, dst.index.into())).for_each(|slot| self.insert(slot));
                });
            }
        }
        inst.mask_dst.into_iter().for_each(|register| self.add_register(register));
        if stem.ends_with("exec") || stem.starts_with("v_cmpx") {
            self.insert(slot::EXEC);
            if inst.dst.is_some_and(|dst| dst.register.count == 2) {
                self.insert(slot::EXEC_HI);
            }
        }
        match inst.op.unit() {
            Unit::Scalar if stem.starts_with("s_set_gpr_idx") => self.insert(slot::M0),
            Unit::Scalar if stem == "s_setreg" => self.add_register(Register::new(File::FlatScratch, 0, 2)),
            Unit::Vector if stem.starts_with("v_swaprel") => {
                (slot::VGPR..slot::AGPR).for_each(|slot| self.insert(slot))
            }
            Unit::Vector if stem.contains("swap") => {
                inst.src[0].operand.register().into_iter().for_each(|register| self.add_register(register));
            }
            _ => {}
        }
        inst.dual.iter().for_each(|second| self.add_writes(second, indexed));
    }
}

/// The graph's cycles.
pub(super) struct Loops {
    /// The nodes, each after those that lead to it, except along edges that close a cycle.
    pub order: Vec<usize>,
    /// For each node at which a cycle closes, the slots that may differ along the closing edges.
    pub changed: Vec<Option<SlotSet>>,
    /// For each node, the number of edges into it.
    pub edge_counts: Vec<usize>,
    /// Whether some cycle can be entered at more than one node.
    pub irreducible: bool,
}

impl Loops {
    pub fn new(graph: &Graph, code: &Code) -> Self {
        let (shape, edge_counts) = shape(graph);
        let cfg = Cfg::new(&shape);
        let node_of = |block: Block| block.index().checked_sub(1).filter(|&node| node < graph.nodes.len());
        let mut writes = vec![None; graph.nodes.len()];
        let mut seen_by = vec![Block::ENTRY; shape.blocks.len()];
        let mut loops =
            Self { order: Vec::new(), changed: vec![None; graph.nodes.len()], edge_counts, irreducible: false };
        for (header, node) in cfg.order.iter().filter_map(|&block| Some((block, node_of(block)?))) {
            loops.order.push(node);
            let predecessors = |block: Block| shape[block].predecessors.iter().copied();
            let mut work: Vec<_> = predecessors(header).filter(|&from| cfg.is_retreating(from, header)).collect();
            if work.is_empty() {
                continue;
            }
            // Without a single way in, the paths to compare start at the closest dominator.
            let mut boundary = None;
            if !work.iter().all(|&from| cfg.dominates(header, from)) {
                (loops.irreducible, boundary, work) = (true, cfg.dominator(header), predecessors(header).collect());
            }
            let mut changed = SlotSet::default();
            while let Some(block) = work.pop() {
                if Some(block) == boundary || std::mem::replace(&mut seen_by[block.index()], header) == header {
                    continue;
                }
                if let Some(node) = node_of(block) {
                    let written = writes[node].get_or_insert_with(|| written_by(code, &graph.nodes[node]));
                    changed.add_all(written);
                    // Another loop's phis may hold nothing new, but they need not dominate this one.
                    loops.changed[node].iter().for_each(|with_phis| changed.add_all(with_phis));
                }
                if block != header {
                    work.extend(predecessors(block));
                }
            }
            loops.changed[node] = Some(changed);
        }
        loops
    }
}

/// At least the slots that a node writes.
pub(super) fn written_by(code: &Code, node: &Node) -> SlotSet {
    let mut written = SlotSet::default();
    [slot::SCC, slot::SELECTOR].into_iter().for_each(|slot| written.insert(slot));
    for inst in code.decoded[node.run.clone()].iter().flat_map(|decoded| &decoded.inst) {
        written.add_writes(inst, node.mode.indexed != 0);
    }
    written
}

/// An empty function with the graph's edges, for [`Cfg`] to analyse. Node `n` is block `n + 1`.
fn shape(graph: &Graph) -> (Function, Vec<usize>) {
    let mut shape = Function::new(32);
    let condition = shape.constant(wavelift_ir::Type::Bool, 0);
    let blocks: Vec<_> = graph.nodes.iter().map(|_| shape.add_block()).collect();
    let mut edge_counts = vec![0; blocks.len()];
    shape.terminate(Block::ENTRY, Terminator::Jump(blocks[0]));
    edge_counts[0] = 1;
    for (node, &block) in graph.nodes.iter().zip(&blocks) {
        let (successors, mut from) = (node.successors(), block);
        successors.iter().for_each(|&next| edge_counts[next] += 1);
        let Some((&last, others)) = successors.split_last() else { continue };
        let mut end = Terminator::Jump(blocks[last]);
        for (index, &other) in others.iter().enumerate() {
            if index + 1 == others.len() {
                end = Terminator::Branch(condition, [blocks[other], blocks[last]]);
            } else {
                let rest = shape.add_block();
                shape.terminate(from, Terminator::Branch(condition, [blocks[other], rest]));
                from = rest;
            }
        }
        shape.terminate(from, end);
    }
    (shape, edge_counts)
}
