//! Writes a planned kernel as LLVM IR.

mod arithmetic;
mod atomics;
mod callout;
mod control;
mod guesses;
mod invariants;
mod load;
mod locate;
mod masks;
mod matrix;
mod memory;
mod nearby;
mod prefetch;
mod rows;
mod scheduler;
mod shuffles;
mod store;
mod text;
mod transfer;
mod values;
mod wave;

use rustc_hash::FxHashMap;
use wavelift_ir::{Block, Op, Value};

use crate::abi::{ENTRY_SYMBOL, Layout, Module, Simd};
use crate::plan::Plan;
use text::{Elem, I32, Label, Odds, Reg, Text};

/// The offset of a field of the [`Context`](crate::abi::Context).
macro_rules! field {
    ($name:ident) => {
        std::mem::offset_of!(crate::abi::Context, $name) as i64
    };
}
use field;

/// The state of writing one kernel.
struct Emitter<'a> {
    plan: &'a Plan,
    out: Text,
    layout: Layout,
    /// The lanes in a slice.
    width: u32,
    context: Reg,
    memory: Memory,
    /// The running wave's index and frame, and the running slice's index.
    wave: Reg,
    frame: Reg,
    slice: Reg,
    /// The running slice's scratch.
    scratch: Reg,
    /// What is the same for the whole workgroup.
    group_values: FxHashMap<Value, Reg>,
    /// What the current strip has defined.
    strip_values: FxHashMap<Value, Reg>,
    /// What a loop needs from outside, each by whether it is spread to a vector, with the block that made it.
    hoisted: FxHashMap<(Value, bool), (Reg, Block)>,
    /// By the header of each loop that walks along rows.
    turn_counters: FxHashMap<Block, Reg>,
    home_variables: FxHashMap<Value, Reg>,
    phi_variables: FxHashMap<Value, Reg>,
    /// The extracts of each tuple that are needed.
    parts: FxHashMap<Value, Vec<Value>>,
    /// The number of each function for cold paths, by its body.
    callouts: FxHashMap<String, usize>,
    /// The function for each of the kernel's matrix products, if it has one.
    matrices: Vec<Option<String>>,
    /// Returns from a dispatch that must stop.
    stopped: Label,
}

/// The areas that the context points to, the start of the kernel's state being for passing lanes through memory.
struct Memory {
    local: Reg,
    local_size: Reg,
    private: Reg,
    private_size: Reg,
    state: Reg,
    windows: Reg,
    staging: Reg,
}

/// Lowers a kernel.
pub fn emit(plan: &Plan) -> Module {
    let (mut out, pointer) = (Text::default(), Elem::Ptr.scalar());
    let context = pointer.named("%context");
    let state = out.get(pointer, &context, field!(state));
    let memory = Memory {
        local: out.get(pointer, &context, field!(local)),
        local_size: out.get(I32.scalar(), &context, field!(local_size)),
        private: out.get(pointer, &context, field!(private)),
        private_size: out.get(I32.scalar(), &context, field!(private_size)),
        state: out.offset(&state, callout::STAGING_BYTES),
        windows: out.get(pointer, &context, field!(windows)),
        staging: state,
    };
    let mut parts = FxHashMap::<_, Vec<_>>::default();
    for &value in plan.cfg.order.iter().flat_map(|&block| &plan.function[block].insts) {
        if matches!(plan.function[value].op, Op::Extract(_)) && plan.is_computed(value) {
            parts.entry(plan.function[value].args[0]).or_default().push(value);
        }
    }
    let mut emitter = Emitter {
        plan,
        stopped: out.label(),
        out,
        layout: Layout {
            private_size: plan.function.private_size,
            matrices: plan.function.matrices.clone(),
            ..Layout::default()
        },
        width: plan.geometry.width,
        context,
        wave: I32.of(0),
        frame: memory.state.clone(),
        slice: I32.of(0),
        scratch: memory.private.clone(),
        memory,
        group_values: FxHashMap::default(),
        strip_values: FxHashMap::default(),
        hoisted: FxHashMap::default(),
        turn_counters: FxHashMap::default(),
        home_variables: FxHashMap::default(),
        phi_variables: FxHashMap::default(),
        parts,
        callouts: FxHashMap::default(),
        matrices: plan
            .function
            .matrices
            .iter()
            .enumerate()
            .map(|(index, shape)| matrix::matrix_function(index, shape))
            .collect(),
    };
    emitter.workgroup();
    emitter.finish()
}

impl Emitter<'_> {
    fn finish(self) -> Module {
        let mut text = format!("define i32 @{ENTRY_SYMBOL}(ptr %context) #0 {}", self.out.finish());
        let mut callouts: Vec<_> = self.callouts.into_iter().collect();
        callouts.sort_by_key(|&(_, number)| number);
        for (body, number) in callouts {
            text += &format!("{} {body}", callout::header(&format!("callout{number}")));
        }
        text.extend(self.matrices.into_iter().flatten());
        text += &callout::execute_function();
        let (cpu, bits) = if self.plan.simd == Simd::Avx512 { ("x86-64-v4", 512) } else { ("x86-64-v3", 256) };
        // LLVM would put a `vzeroupper` at the end of each callout, and so destroy the registers that it has kept.
        text += &format!(
            "attributes #0 = {{ nounwind \"target-cpu\"=\"{cpu}\" \"tune-cpu\"=\"{cpu}\" \"probe-stack\"=\"inline-asm\" \
             \"target-features\"=\"+fast-gather,-slow-3ops-lea,-vzeroupper\" \"prefer-vector-width\"=\"{bits}\" \"min-legal-vector-width\"=\"{bits}\" }}\n"
        );
        Module { text: text + &text::metadata(), layout: self.layout }
    }

    /// Emits both sides of a condition, and merges what they give.
    fn choose(
        &mut self,
        condition: &Reg,
        odds: Odds,
        yes: impl FnOnce(&mut Self) -> Vec<Reg>,
        no: impl FnOnce(&mut Self) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let otherwise = self.out.label();
        self.out.require(condition, otherwise, odds);
        let first = yes(self);
        self.or_else(first, otherwise, no)
    }

    /// Merges what the code so far gives with what `no` does, to which that code has left by the label `otherwise`.
    fn or_else(&mut self, first: Vec<Reg>, otherwise: Label, no: impl FnOnce(&mut Self) -> Vec<Reg>) -> Vec<Reg> {
        let (first_end, end) = (self.out.current(), self.out.label());
        self.out.jump(end);
        self.out.start(otherwise);
        let (second, second_end) = (no(self), self.out.current());
        self.out.enter(end);
        first.iter().zip(&second).map(|(a, b)| self.out.phi((a, first_end), (b, second_end))).collect()
    }

    /// As [`Self::choose`], for sides that give nothing.
    fn either(&mut self, condition: &Reg, odds: Odds, yes: impl FnOnce(&mut Self), no: impl FnOnce(&mut Self)) {
        fn giving_nothing<T>(side: impl FnOnce(&mut T)) -> impl FnOnce(&mut T) -> Vec<Reg> {
            |this| {
                side(this);
                Vec::new()
            }
        }
        self.choose(condition, odds, giving_nothing(yes), giving_nothing(no));
    }

    /// Emits code that runs if the condition holds.
    fn when(&mut self, condition: &Reg, body: impl FnOnce(&mut Self)) {
        let end = self.out.label();
        self.out.require(condition, end, Odds::Unknown);
        body(self);
        self.out.enter(end);
    }
}
