//! Which lane holds each element of a matrix, and as which of that lane's items.

use wavelift_isa::{Generation, Instruction, Matrix as Controls, Type};

/// A lane, and an index among the elements that the lane holds.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub lane: usize,
    pub item: usize,
}

/// How the `k` dimension of A or B is dealt out to groups of lanes.
#[derive(Clone, Copy)]
struct Deal {
    groups: usize,
    /// How many consecutive elements a group takes before the next has its turn.
    run: usize,
    /// Whether the second and third groups take each other's turns.
    swapped: bool,
}

/// The shape and layout of one instruction. A sparse A counts as expanded to its full width.
pub(super) struct Layout {
    pub blocks: usize,
    /// Both `m` and `n`.
    pub size: usize,
    pub k: usize,
    generation: Generation,
    lanes: usize,
    /// How many consecutive rows of C one lane holds, on CDNA.
    height: usize,
    deals: [Deal; 2],
    /// Broadcasts of A and permutations of B. Zero where those fields mean something else.
    controls: Controls,
}

impl Layout {
    /// `types` are those of A and B.
    pub fn new(inst: &Instruction, lanes: usize, types: [Type; 2], sparse: bool, controls: Controls) -> Self {
        let shape = inst.op.stem().split('_').find(|word| word.contains('x')).expect("matrix names have a shape");
        let mut dimensions = shape.split('x').map(|number| number.parse().expect("a shape is three numbers"));
        let [size, _, k]: [usize; 3] = std::array::from_fn(|_| dimensions.next().unwrap_or(0));
        let generation = inst.target.generation();
        let double = types[0] == Type::F64;
        let results = (usize::from(inst.dst.map_or(0, |dst| dst.register.count)) * lanes) >> u32::from(double);
        let blocks = if generation == Generation::Gfx9 { results / (size * size) } else { 1 };
        let deals = [0, 1].map(|side| {
            let (bits, compression) = (types[side].bits() as usize, if sparse && side == 0 { 2 } else { 1 });
            let (groups, longest_run) = match generation {
                Generation::Gfx9 => (64 / (size * blocks), if bits < 8 { k } else { 128 * compression / bits }),
                // No lane takes less than a whole register.
                Generation::Gfx12 => {
                    ((lanes / 16).min(k * bits / compression / 32), if bits == 16 { k / 4 } else { k })
                }
                // Every 16 lanes hold a copy of the whole matrix.
                _ => (1, k),
            };
            let swapped = generation == Generation::Gfx12 && bits != 16 && groups == 4;
            Deal { groups, run: (k / groups).min(longest_run), swapped }
        });
        Self { blocks, size, k, generation, lanes, height: if double { 1 } else { 4 }, deals, controls }
    }

    /// How many elements of A (side 0) or B (side 1) each lane holds.
    pub fn input_items(&self, side: usize) -> usize {
        self.k / self.deals[side].groups
    }

    /// How many elements of C each lane holds.
    pub fn output_items(&self) -> usize {
        self.blocks * self.size * self.size / self.lanes
    }

    fn input(&self, side: usize, block: usize, line: usize, k: usize) -> Place {
        let Deal { groups, run, swapped } = self.deals[side];
        let turn = k / run % groups;
        let group = if swapped { [0, 2, 1, 3][turn] } else { turn };
        Place { lane: line + self.size * (block + self.blocks * group), item: k % run + run * (k / (run * groups)) }
    }

    pub fn a(&self, block: usize, row: usize, k: usize) -> Place {
        let Place { lane, item } = self.input(0, block, row, k);
        // CBSZ counts blocks, and broadcasts within each aligned set of that many.
        let set = (1 << self.controls.cbsz).min(self.blocks);
        let source = block - block % set + usize::from(self.controls.abid) % set;
        Place { lane: lane - self.size * block + self.size * source, item }
    }

    pub fn b(&self, block: usize, k: usize, column: usize) -> Place {
        let Place { lane, item } = self.input(1, block, column, k);
        let lane = match usize::from(self.controls.blgp) {
            0 => lane,
            half @ (1 | 2) => lane % 32 + 32 * (half - 1),
            3 => (lane + 16) % 64,
            quarter => lane % 16 + 16 * (quarter - 4),
        };
        Place { lane, item }
    }

    pub fn c(&self, block: usize, row: usize, column: usize) -> Place {
        let groups = self.lanes / self.size;
        let (group, item) = match self.generation {
            // The four blocks of the smallest `f64` product lie side by side, as those of its inputs do.
            Generation::Gfx9 if self.height == 1 && self.blocks > 1 => (block + self.blocks * row, 0),
            Generation::Gfx9 => {
                let strip = (block * self.size + row) / self.height;
                (strip % groups, row % self.height + self.height * (strip / groups))
            }
            Generation::Gfx12 if self.lanes == 32 => (row / 8, row % 8),
            Generation::Gfx12 => (row / 8 + 2 * (row / 4 % 2), row % 4),
            _ => (row % groups, row / groups),
        };
        Place { lane: column + self.size * group, item }
    }
}
