//! Control flow: finds a kernel's code, and lifts it into SSA form.
//!
//! The targets of a computed jump are only known once the code before it is lifted. So a kernel that has any is lifted
//! in rounds, until a round finds nothing that the one before did not know. Most kernels take one round.

mod code;
mod graph;
mod loops;
mod ssa;
mod trace;

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_ir::{Block, Function, Stop, Terminator};

use self::code::Code;
use self::graph::{Choices, Graph};
use crate::{Kernel, entry};

/// Each round resolves at least one more level of calls. A kernel that needs more is refused.
const MOST_ROUNDS: usize = 64;

pub(crate) fn lift(kernel: &Kernel) -> Function {
    let mut code = Code::new(kernel);
    let (mut choices, mut moved_marks) = (FxHashMap::<u32, Choices>::default(), FxHashSet::default());
    for _ in 0..MOST_ROUNDS {
        let graph = Graph::new(kernel, &mut code, entry::first_instruction(kernel), &choices);
        let lifted = ssa::lift(kernel, &code, &graph, &moved_marks);
        let before = choices.clone();
        for &(pc, selector) in &lifted.selectors {
            let found = trace::trace(&lifted.function, selector, before.contains_key(&pc));
            let known = choices.entry(pc).or_default();
            known.values.extend(found.values);
            known.open |= found.open;
        }
        if choices == before && lifted.moved_marks.is_empty() {
            return lifted.function;
        }
        moved_marks.extend(lifted.moved_marks);
    }
    let mut function = Function::new(kernel.wave_size().lanes());
    let stop = Stop::Unsupported(format!("computed jumps that are nested over {MOST_ROUNDS} deep"));
    function.terminate(Block::ENTRY, Terminator::Stop(stop, kernel.entry as u32));
    function
}
