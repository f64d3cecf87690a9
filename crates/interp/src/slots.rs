//! Gives each value a place in the frame. Values that are never live together share one, to keep the frame in cache.

use wavelift_ir::{Cfg, Function, Op, Type, Uniformity, Value};

use crate::step::{CHUNK, Operand};

const NONE: u32 = u32::MAX;
const CLASSES: usize = 5;

/// Where each value is kept. A *variable* is a value, or one dword of a tuple; those come after the values.
pub(crate) struct Slots {
    /// By value, its variable: an extract's is its tuple's dword, and a tuple's is its first dword.
    variable: Vec<u32>,
    /// By variable.
    operands: Vec<Operand>,
    /// The constants and inputs that are used. Their slots are never shared.
    pub leaves: Vec<Value>,
    /// Room for a value of any type, through which a cycle of moves is broken.
    pub spare: u32,
    pub frame_bytes: usize,
}

/// Hands out slots, in classes of one size each. Slots of different classes never overlap.
#[derive(Default)]
struct Frame {
    wave_size: usize,
    bytes: usize,
    free: [Vec<u32>; CLASSES],
    /// The line that masks are being packed into.
    next_mask: usize,
}

impl Frame {
    fn class(operand: Operand) -> usize {
        match operand.ty {
            Type::Bool => 0,
            ty => 1 + usize::from(ty == Type::B64) + 2 * usize::from(!operand.uniform),
        }
    }

    fn fresh(&mut self, class: usize) -> u32 {
        if class == 0 {
            if self.next_mask.is_multiple_of(32) {
                self.next_mask = self.fresh(1) as usize;
            }
            self.next_mask += 8;
            return self.next_mask as u32 - 8;
        }
        let size = [0, 4 * CHUNK, 8 * CHUNK, 4 * self.wave_size, 8 * self.wave_size][class];
        self.bytes += size;
        u32::try_from(self.bytes - size).expect("a frame is smaller than 4 GiB")
    }

    /// Takes `wanted` if it was freed lately, else the slot freed last.
    fn take(&mut self, class: usize, wanted: u32) -> u32 {
        let free = &mut self.free[class];
        match free.iter().rev().take(16).position(|&offset| offset == wanted) {
            Some(depth) => free.remove(free.len() - 1 - depth),
            None => free.pop().unwrap_or_else(|| self.fresh(class)),
        }
    }
}

impl Slots {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let uniformity = Uniformity::new(function, cfg);
        let operand =
            |value: Value| Operand { offset: NONE, ty: function[value].ty, uniform: uniformity.is_uniform(value) };
        let values = 0..function.values.len() as u32;
        let mut slots = Self {
            variable: values.clone().collect(),
            operands: values.map(Value).map(operand).collect(),
            leaves: Vec::new(),
            spare: 0,
            frame_bytes: 0,
        };
        for &value in cfg.order.iter().flat_map(|&block| &function[block].insts) {
            if let Op::Extract(index) = function[value].op {
                slots.variable[value.index()] = slots.variable[function[value].args[0].index()] + u32::from(index);
            } else if function[value].ty == Type::Tuple {
                slots.variable[value.index()] = slots.operands.len() as u32;
                let dword = Operand { ty: Type::B32, ..operand(value) };
                slots.operands.extend(std::iter::repeat_n(dword, function.tuple_len(value)));
            }
        }
        slots.assign(function, cfg);
        slots
    }

    pub fn operand(&self, value: Value) -> Operand {
        self.operands[self.variable[value.index()] as usize]
    }

    /// What an instruction that is not an extract writes.
    pub fn results(&self, function: &Function, value: Value) -> &[Operand] {
        &self.operands[self.defined(function, value)]
    }

    fn defined(&self, function: &Function, value: Value) -> std::ops::Range<usize> {
        let first = self.variable[value.index()] as usize;
        match function[value].ty {
            Type::Tuple => first..first + function.tuple_len(value),
            Type::Void => 0..0,
            _ if matches!(function[value].op, Op::Extract(_)) => 0..0,
            _ => first..first + 1,
        }
    }

    /// A linear scan. Each instruction has two positions: it reads at the first, and the second comes after it.
    fn assign(&mut self, function: &Function, cfg: &Cfg) {
        let count = self.operands.len();
        let (mut last_use, mut partner) = (vec![0; count], vec![NONE; count]);
        let mut definitions = Vec::new();
        let mut extent = vec![(0, 0); function.blocks.len()];
        let mut position = 0;
        for &block in &cfg.order {
            let start = position + 1;
            position = start;
            for &value in &function[block].insts {
                let inst = &function[value];
                if inst.op != Op::Phi {
                    position += 2;
                    for arg in &inst.args {
                        last_use[self.variable[arg.index()] as usize] = position;
                    }
                }
                // An elementwise step reads each chunk before it writes it, so it may overwrite a dying argument.
                let written = position + u32::from(inst.op.is_elementwise());
                definitions.extend(self.defined(function, value).map(|variable| (written, variable)));
            }
            position += 2;
            let terminator = &function[block].terminator;
            for &target in terminator.successors() {
                let edge = function.edge_index(block, target);
                for &phi in function.phis(target) {
                    let source = self.variable[function[phi].args[edge].index()];
                    last_use[source as usize] = position;
                    if cfg.is_retreating(block, target) {
                        partner[source as usize] = phi.0;
                    } else {
                        partner[phi.index()] = source;
                    }
                }
            }
            if let Some(condition) = terminator.condition() {
                last_use[self.variable[condition.index()] as usize] = position;
            }
            extent[block.index()] = (start, position);
        }

        let mut back_edges = Vec::new();
        for &block in &cfg.order {
            let targets = function[block].terminator.successors().iter().filter(|&&to| cfg.is_retreating(block, to));
            back_edges.extend(targets.map(|target| (extent[target.index()].0, extent[block.index()].1)));
        }
        back_edges.sort_unstable();
        let mut deaths: Vec<_> = definitions
            .iter()
            .map(|&(written, variable)| {
                // A value that is live at a loop's header is live until the jump back to it.
                let mut end = last_use[variable].max(written);
                for &(header, jump) in &back_edges[back_edges.partition_point(|&(header, _)| header <= written)..] {
                    if header > end {
                        break;
                    }
                    end = end.max(jump);
                }
                (end, variable)
            })
            .collect();
        deaths.sort_unstable();

        let mut frame = Frame { wave_size: function.wave_size as usize, ..Frame::default() };
        self.spare = frame.fresh(CLASSES - 1);
        let mut deaths = deaths.into_iter().peekable();
        for (written, variable) in definitions {
            while let Some((_, dead)) = deaths.next_if(|&(end, _)| end < written) {
                frame.free[Frame::class(self.operands[dead])].push(self.operands[dead].offset);
            }
            let wanted = self.operands.get(partner[variable] as usize).map_or(NONE, |partner| partner.offset);
            self.operands[variable].offset = frame.take(Frame::class(self.operands[variable]), wanted);
        }
        let values = (0..function.values.len() as u32).map(Value);
        self.leaves = values.filter(|&value| function.is_leaf(value) && last_use[value.index()] != 0).collect();
        for leaf in &self.leaves {
            self.operands[leaf.index()].offset = frame.fresh(Frame::class(self.operands[leaf.index()]));
        }
        self.frame_bytes = frame.bytes;
    }
}
