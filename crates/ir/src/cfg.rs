//! The shape of a function's control flow: order, dominators and loops.

use crate::{Block, Function};

const NONE: u32 = u32::MAX;

/// A natural loop.
#[derive(Clone, Debug)]
pub struct Loop {
    /// The block that dominates the others, and that the back edges go to.
    pub header: Block,
    /// Its blocks, those of inner loops too, in reverse post-order.
    pub blocks: Vec<Block>,
}

/// Facts about the reachable blocks. Any change to an edge outdates them.
#[derive(Clone, Debug)]
pub struct Cfg {
    /// The reachable blocks in reverse post-order: each comes after its dominators.
    pub order: Vec<Block>,
    position: Vec<u32>,
    /// By position in `order`.
    dominator: Vec<u32>,
    /// By position: the interval that a walk of the dominator tree spends under that block.
    span: Vec<(u32, u32)>,
}

impl Cfg {
    /// Analyses a function.
    pub fn new(function: &Function) -> Self {
        let (order, position, dominator) = dominator_tree(
            function.blocks.len(),
            Block::ENTRY,
            |b| function[b].terminator.successors(),
            |b| &function[b].predecessors,
        );
        let mut size = vec![1; order.len()];
        for node in (1..order.len()).rev() {
            size[dominator[node] as usize] += size[node];
        }
        let mut span = vec![(0, size[0]); order.len()];
        let mut next_free = vec![1; order.len()];
        for node in 1..order.len() {
            let start = next_free[dominator[node] as usize];
            next_free[dominator[node] as usize] += size[node];
            (span[node], next_free[node]) = ((start, start + size[node]), start + 1);
        }
        Self { order, position, dominator, span }
    }

    /// How many blocks the function had. Nothing is known of later ones.
    pub fn block_count(&self) -> usize {
        self.position.len()
    }

    /// Whether the entry leads to it.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.position[block.index()] != NONE
    }

    /// A reachable block's place in [`Self::order`].
    pub fn position(&self, block: Block) -> usize {
        self.position[block.index()] as usize
    }

    /// The closest other block that every path from the entry passes.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        (block != Block::ENTRY).then(|| self.order[self.dominator[self.position(block)] as usize])
    }

    /// Whether every path to `b` passes `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (start, end) = self.span[self.position(a)];
        (start..end).contains(&self.span[self.position(b)].0)
    }

    /// Whether the edge closes a cycle. Every cycle has such an edge, also one that is no natural loop.
    pub fn is_retreating(&self, from: Block, to: Block) -> bool {
        self.position(to) <= self.position(from)
    }

    /// The natural loops, outer ones first.
    pub fn loops(&self, function: &Function) -> Vec<Loop> {
        let mut seen_by = vec![None; function.blocks.len()];
        let reachable_predecessors =
            |block: Block| function[block].predecessors.iter().copied().filter(|&from| self.is_reachable(from));
        let body = |header: Block| {
            let mut work: Vec<_> =
                reachable_predecessors(header).filter(|&from| self.dominates(header, from)).collect();
            let mut blocks = (!work.is_empty()).then(|| vec![header])?;
            seen_by[header.index()] = Some(header);
            while let Some(block) = work.pop() {
                if seen_by[block.index()].replace(header) != Some(header) {
                    blocks.push(block);
                    work.extend(reachable_predecessors(block));
                }
            }
            blocks.sort_by_key(|&block| self.position(block));
            Some(Loop { header, blocks })
        };
        self.order.iter().copied().filter_map(body).collect()
    }

    /// By block index, the closest other block that every path to the wave's end passes.
    pub fn post_dominators(&self, function: &Function) -> Vec<Option<Block>> {
        let end = Block(function.blocks.len() as u32);
        let last_blocks: Vec<_> =
            self.order.iter().copied().filter(|&block| function[block].terminator.successors().is_empty()).collect();
        let ends = [end];
        let (order, _, dominator) = dominator_tree(
            function.blocks.len() + 1,
            end,
            |block| if block == end { &last_blocks } else { &function[block].predecessors },
            |block| match function[block].terminator.successors() {
                [] => &ends,
                successors => successors,
            },
        );
        let mut result = vec![None; function.blocks.len()];
        for (block, &parent) in order.iter().zip(&dominator).filter(|(_, parent)| **parent != 0) {
            result[block.index()] = Some(order[parent as usize]);
        }
        result
    }
}

/// Cooper, Harvey and Kennedy's algorithm. Gives the order, each block's position, and each position's dominator.
fn dominator_tree<'a>(
    count: usize,
    root: Block,
    forward: impl Fn(Block) -> &'a [Block],
    backward: impl Fn(Block) -> &'a [Block],
) -> (Vec<Block>, Vec<u32>, Vec<u32>) {
    let (mut order, mut position) = (Vec::new(), vec![NONE; count]);
    let mut stack = vec![(root, forward(root).iter())];
    position[root.index()] = 0;
    while let Some((block, rest)) = stack.last_mut() {
        match rest.next_back() {
            Some(&next) if position[next.index()] == NONE => {
                position[next.index()] = 0;
                stack.push((next, forward(next).iter()));
            }
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    (0..).zip(&order).for_each(|(place, block)| position[block.index()] = place);

    let mut dominator = vec![NONE; order.len()];
    dominator[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (node, &block) in order.iter().enumerate().skip(1) {
            let meet = |mut a: u32, mut b: u32| {
                while a != b {
                    (a, b) = (dominator[a.max(b) as usize], a.min(b));
                }
                a
            };
            let places = backward(block).iter().map(|from| position[from.index()]);
            let common = places.filter(|&place| place != NONE && dominator[place as usize] != NONE).reduce(meet);
            let common = common.expect("a reachable block has an earlier predecessor");
            changed |= std::mem::replace(&mut dominator[node], common) != common;
        }
    }
    (order, position, dominator)
}
