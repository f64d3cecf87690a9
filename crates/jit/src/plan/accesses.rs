//! What is known about each load, store and atomic, beyond the form of its address.

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_ir::{Block, Cfg, Function, Op, Scope, Space, Uniformity, Value};
use wavelift_opt::Ranges;

use super::address::{Address, Term, access_bytes};
use super::class::{Class, Classes};
use super::steps::{RowWalk, Steps, row_walks};
use super::{Plan, leads_to};

/// How many values are searched for the lane's position, before it is assumed to be there.
const SEARCH_LIMIT: usize = 64;

/// The facts about a function's accesses.
#[derive(Default)]
pub struct Facts {
    remnants: Vec<bool>,
    in_bounds: FxHashSet<Value>,
    for_all_lanes: FxHashSet<Value>,
    read_whole: FxHashSet<Value>,
    copied: FxHashSet<Value>,
    /// The terms of the addresses of loads from global memory.
    load_terms: FxHashSet<Value>,
    row_walks: FxHashMap<Value, RowWalk>,
    /// For the accesses in loops inside strips.
    turn_steps: FxHashMap<Value, Option<i64>>,
    group_steps: Steps,
    memory_needed: Vec<bool>,
}

impl Facts {
    pub fn new(plan: &Plan, remnants: Vec<bool>) -> Self {
        let (function, cfg) = (&plan.function, &plan.cfg);
        let (mut walks, mut turn_steps) = (FxHashMap::default(), FxHashMap::default());
        for found in plan.loops.iter().filter(|found| plan.strips.in_inner_loop(found.header)) {
            let nested = |block| plan.innermost_loop(block).is_some_and(|inner| inner.header != found.header);
            walks.extend(row_walks(function, &plan.classes, plan.geometry.width, found, nested));
            let (steps, insts) =
                (Steps::between_turns(function, found), found.blocks.iter().flat_map(|&block| &function[block].insts));
            let accesses = insts.filter(|&&value| function[value].op.space().is_some());
            turn_steps.extend(accesses.map(|&access| (access, steps.of(function[access].args[1]))));
        }
        let needs_stores = |block: Block| function[block].insts.iter().any(|&v| needs_earlier_stores(function[v].op));
        let insts = cfg.order.iter().flat_map(|&block| &function[block].insts);
        let is_global_load =
            |value: &&Value| matches!(function[**value].op, Op::Load(how) if how.space == Space::Global);
        let terms =
            insts.clone().filter(is_global_load).flat_map(|&load| Address::of(function, &plan.classes, load).terms);
        let uniformity = Uniformity::new(function, cfg);
        let is_for_all = |&load: &Value| {
            plan.classes[load].is_flat()
                && uniformity.is_uniform(load)
                && !uniformity.is_uniform(function[load].args[0])
        };
        Self {
            remnants,
            for_all_lanes: insts.clone().filter(is_global_load).copied().filter(is_for_all).collect(),
            load_terms: terms.map(|term| term.value).collect(),
            in_bounds: in_bounds(function, cfg),
            read_whole: insts.filter_map(|&value| Some(whole_source(function, value)?.0)).collect(),
            copied: copied_loads(function, cfg),
            row_walks: walks,
            turn_steps,
            group_steps: Steps::between_groups(function, cfg),
            memory_needed: leads_to(function, cfg, needs_stores),
        }
    }
}

impl Plan {
    /// Whether an access hardly ever has a lane to serve.
    pub fn is_remnant(&self, access: Value) -> bool {
        self.accesses.remnants[access.index()] && !self.is_for_all_lanes(access)
    }

    /// Whether a slice needs a load's result though it has no lane in the mask. The passes let every lane use what is
    /// loaded from a uniform address.
    pub fn is_for_all_lanes(&self, access: Value) -> bool {
        self.accesses.for_all_lanes.contains(&access)
    }

    /// Whether every lane's bytes are within LDS or scratch, and in scratch aligned.
    pub fn is_in_bounds(&self, access: Value) -> bool {
        self.accesses.in_bounds.contains(&access)
    }

    /// Whether something wants a load's dwords side by side, as they are in memory.
    pub fn is_read_whole(&self, load: Value) -> bool {
        self.accesses.read_whole.contains(&load) && self.classes[load] == Class::Vector
    }

    /// Whether a load's data is only stored again as it is. Its extracts then stand for equal parts of all that data,
    /// lane after lane, and not for one dword of each lane.
    pub fn is_copied(&self, load: Value) -> bool {
        self.accesses.copied.contains(&load) && self.is_read_whole(load)
    }

    pub fn row_walk(&self, load: Value) -> Option<&RowWalk> {
        self.accesses.row_walks.get(&load)
    }

    /// Whether a loop has a row walk.
    pub fn walks_rows(&self, header: Block) -> bool {
        self.accesses.row_walks.values().any(|walk| walk.header == header)
    }

    /// The bytes by which an address moves with each turn of its loop inside a strip, or else with each workgroup.
    pub fn step(&self, access: Value) -> Option<i64> {
        let by_group = || self.accesses.group_steps.of(self.function[access].args[1]);
        self.accesses.turn_steps.get(&access).copied().unwrap_or_else(by_group)
    }

    /// Whether a store may go past the cache: the wave neither reads global memory nor signals anyone after it.
    pub fn is_final_store(&self, store: Value) -> bool {
        let data = &self.function[self.block_of(store)];
        let mut later = data.insts.iter().rev().take_while(|&&value| value != store);
        !data.terminator.successors().iter().any(|next| self.accesses.memory_needed[next.index()])
            && !later.any(|&value| needs_earlier_stores(self.function[value].op))
            && !self.has_loads_below(store)
    }

    /// Whether the workgroup's next row loads at the same index. Rows are often whole pages apart, and a load then waits
    /// for any unfinished store at its offset in a page.
    fn has_loads_below(&self, store: Value) -> bool {
        let is_index = |term: &Term| !self.classes[term.value].is_flat();
        let index = Address::of(&self.function, &self.classes, store).terms.into_iter().find(is_index);
        self.geometry.items() > self.geometry.shape[0]
            && index.is_some_and(|term| self.accesses.load_terms.contains(&term.value))
    }
}

/// Whether neighbouring lanes may well have neighbouring addresses. Those that come from loaded data alone seldom do.
pub fn follows_lanes(function: &Function, classes: &Classes, access: Value) -> bool {
    let (mut seen, mut work) = (FxHashSet::default(), vec![function[access].args[1]]);
    while let Some(value) = work.pop() {
        let inst = &function[value];
        match inst.op {
            _ if classes[value].is_flat() || !seen.insert(value) => {}
            _ if classes[value] != Class::Vector || seen.len() > SEARCH_LIMIT => return true,
            Op::Load(access) if access.space != Space::Private => {}
            Op::Select => work.extend(&inst.args[1..]),
            op if op.is_elementwise() || matches!(op, Op::Phi | Op::Extract(_)) => work.extend(&inst.args),
            _ => return true,
        }
    }
    false
}

/// For a `Pack` or a store of two or four dwords in a row of one load: that load, and the first dword's index.
pub fn whole_source(function: &Function, reader: Value) -> Option<(Value, u8)> {
    let parts = match function[reader].op {
        Op::Pack => &function[reader].args[..],
        Op::Store(access) if access.bytes > 4 && access.space != Space::Private => &function[reader].args[2..],
        _ => return None,
    };
    let Op::Extract(first) = function[parts[0]].op else { return None };
    let load = function[parts[0]].args[0];
    let is_next =
        |(index, &part): (u8, &Value)| function[part].op == Op::Extract(index) && function[part].args[0] == load;
    let is_wide =
        matches!(function[load].op, Op::Load(how) if matches!(how.bytes, 8 | 16) && how.space != Space::Private);
    (is_wide && usize::from(first) % parts.len() == 0 && (first..).zip(parts).all(is_next)).then_some((load, first))
}

fn copied_loads(function: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    let (mut copied, mut taken_apart) = (FxHashSet::default(), FxHashSet::default());
    for &value in cfg.order.iter().flat_map(|&block| &function[block].insts) {
        let inst = &function[value];
        let is_copy =
            |&load: &Value| matches!(inst.op, Op::Store(_)) && inst.args.len() == 2 + function.tuple_len(load);
        let source = whole_source(function, value).map(|(load, _)| load).filter(is_copy);
        let parts = inst.args[..if source.is_some() { 2 } else { inst.args.len() }].iter().map(|&arg| &function[arg]);
        taken_apart.extend(parts.filter(|part| matches!(part.op, Op::Extract(_))).map(|part| part.args[0]));
        copied.extend(source);
    }
    &copied - &taken_apart
}

/// The `B64` whose halves these are.
pub fn whole_of(function: &Function, halves: &[Value]) -> Option<Value> {
    let &[low, high] = halves else { return None };
    let (low, high) = (&function[low], &function[high]);
    (low.op == Op::Low && high.op == Op::High && low.args == high.args).then(|| low.args[0])
}

fn in_bounds(function: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    let ranges = std::cell::LazyCell::new(|| Ranges::new(function, cfg));
    let is_in_bounds = |&access: &Value| {
        let (size, alignment) = match function[access].op.space() {
            Some(Space::Local) if !matches!(function[access].op, Op::Load(_)) => (function.local_size, 1),
            Some(Space::Private) => (function.private_size, access_bytes(function, access).min(4)),
            _ => return false,
        };
        let range = ranges.of(function[access].args[1]);
        range.max + access_bytes(function, access) as u64 <= size.into() && range.trailing_zeros() >= alignment.ilog2()
    };
    cfg.order.iter().flat_map(|&block| &function[block].insts).copied().filter(is_in_bounds).collect()
}

/// Whether it may read what the wave has stored to global memory, or tell others to.
fn needs_earlier_stores(op: Op) -> bool {
    match op {
        Op::Store(access) => access.coherent,
        Op::Load(_) | Op::Atomic(..) => matches!(op.space(), Some(Space::Global | Space::Flat)),
        Op::Fence(scope) => scope != Scope::Workgroup,
        _ => matches!(op, Op::Yield | Op::Service(_)),
    }
}
