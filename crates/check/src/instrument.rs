//! Adds probes and shadow values to a kernel that was lifted with marks.

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_interp::Touch;
use wavelift_ir::{
    Append, AtomicOp, Block, Build, Cfg, Function, Input, IntOp, Mark, Op, Space, Terminator, Type, Uniformity, Value,
};

use crate::shadow::{Shadow, propagate};
use crate::wait::LdsWrite;

/// After this many rounds, every phi that closes a loop gets the most exact shadow, which ends the search.
const MOST_ROUNDS: usize = 4;

/// What a probe stands for.
#[derive(Clone, Debug)]
pub(crate) enum Probe {
    /// The wave has issued these instructions.
    Run(Box<[u32]>),
    /// `(mask, address, undefined address, shadow dwords..., data dwords...)`. A load gives its shadow dwords.
    Access(Site),
    /// `(undefined: Bool)`: a value decides this, at an offset.
    Decision(&'static str, u32),
    Barrier,
    Exit,
}

/// A memory access.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub pc: u32,
    pub space: Space,
    pub bytes: u8,
    pub touch: Touch,
    /// It is atomic or bypasses the caches, so it is meant to be raced on.
    pub coherent: bool,
    /// The wave may learn from it that another has finished something.
    pub acquires: bool,
    pub lds_write: Option<LdsWrite>,
    /// It is the first access of its instruction.
    pub is_first: bool,
    /// Whether this probe checks the access, reads the shadow of memory, and writes that.
    pub checks: bool,
    pub reads_shadow: bool,
    pub writes_shadow: bool,
}

pub(crate) struct Instrumenter<'a> {
    pub shadows_wanted: bool,
    /// How the instruction at an offset writes LDS.
    pub lds_write: &'a dyn Fn(u32) -> Option<LdsWrite>,
}

/// One attempt, given how exact the shadow of each phi must be.
struct Round<'a> {
    b: Append<'a>,
    facts: &'a Facts,
    instrumenter: &'a Instrumenter<'a>,
    probes: Vec<Probe>,
    /// By value. That of a tuple is the probe that gives its shadows.
    shadows: Vec<Shadow>,
    /// The instructions issued since the last probe for them.
    run: Vec<u32>,
    is_first_access: bool,
}

struct Facts {
    uniformity: Uniformity,
    acquiring: FxHashSet<Value>,
    has_direct_loads: bool,
}

impl Instrumenter<'_> {
    pub fn instrument(&self, marked: &Function) -> (Function, Vec<Probe>) {
        let cfg = Cfg::new(marked);
        let insts = || cfg.order.iter().flat_map(|&block| &marked[block].insts).map(|&value| &marked[value]);
        let mut stores = insts().filter(|inst| matches!(inst.op, Op::Store(access) if access.space == Space::Local));
        let facts = Facts {
            uniformity: Uniformity::new(marked, &cfg),
            acquiring: acquiring_accesses(marked, &cfg),
            has_direct_loads: stores.any(|inst| (self.lds_write)(inst.pc) == Some(LdsWrite::DirectLoad)),
        };
        let (mut ranks, mut round) = (FxHashMap::default(), 0);
        loop {
            let mut function = marked.clone();
            let (b, shadows) = (
                Append { function: &mut function, block: Block::ENTRY, pc: 0 },
                vec![Shadow::Clean; marked.values.len()],
            );
            let (probes, run) = (Vec::new(), Vec::new());
            let mut attempt =
                Round { b, facts: &facts, instrumenter: self, probes, shadows, run, is_first_access: true };
            let least_rank = |phi| if round < MOST_ROUNDS { ranks.get(&phi).copied().unwrap_or(0) } else { 2 };
            let phis: Vec<_> = cfg.order.iter().flat_map(|&block| attempt.block(block, &cfg, least_rank)).collect();
            if attempt.close_phis(&phis, &mut ranks) {
                let probes = attempt.probes;
                function.clean();
                return (function, probes);
            }
            round += 1;
        }
    }
}

/// The atomics whose result is used, and the loads on which a loop that may spin branches.
fn acquiring_accesses(f: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    let all = cfg.order.iter().flat_map(|&block| &f[block].insts);
    let used = all.flat_map(|&value| &f[value].args).copied();
    let mut acquiring: FxHashSet<_> = used.filter(|&arg| matches!(f[arg].op, Op::Atomic(..))).collect();
    for body in cfg.loops(f) {
        let values = || body.blocks.iter().flat_map(|&block| &f[block].insts).copied();
        if values().all(|value| f[value].op != Op::Yield) || values().any(|value| f[value].op == Op::Barrier) {
            continue;
        }
        let mut unseen: FxHashSet<_> = values().collect();
        let mut work: Vec<_> = body.blocks.iter().filter_map(|&block| f[block].terminator.condition()).collect();
        while let Some(value) = work.pop() {
            match f[value].op {
                Op::Load(_) => _ = acquiring.insert(value),
                _ if unseen.remove(&value) => work.extend(&f[value].args),
                _ => {}
            }
        }
    }
    acquiring
}

impl Round<'_> {
    fn shadow(&self, value: Value) -> Shadow {
        self.shadows[value.index()]
    }

    fn probe(&mut self, probe: Probe, args: &[Value], results: usize, uniform: bool) -> Value {
        self.probes.push(probe);
        self.b.emit(Op::Probe { id: self.probes.len() as u32 - 1, results: results as u8, uniform }, args)
    }

    fn end_run(&mut self) {
        if !self.run.is_empty() {
            let run = Probe::Run(std::mem::take(&mut self.run).into());
            self.probe(run, &[], 0, false);
        }
    }

    /// Checks a `Bool`. It then counts as defined, so that one bug makes one report.
    fn decide(&mut self, what: &'static str, condition: Value, pc: u32) {
        if let Shadow::Whole(undefined) = std::mem::replace(&mut self.shadows[condition.index()], Shadow::Clean) {
            self.probe(Probe::Decision(what, pc), &[undefined], 0, false);
        }
    }

    /// Rewrites a block, and gives its phis with their shadows.
    fn block(&mut self, block: Block, cfg: &Cfg, least_rank: impl Fn(Value) -> u8) -> Vec<(Block, Value, Shadow)> {
        let (mut phis, mut last_pc) = (Vec::new(), None);
        self.b.block = block;
        for value in std::mem::take(&mut self.b.function[block].insts) {
            let inst = self.b.function[value].clone();
            self.b.pc = inst.pc;
            match (Mark::of(inst.op), inst.op) {
                (Some(Mark::Instruction), _) => {
                    self.run.push(inst.pc);
                    (self.is_first_access, last_pc) = (true, Some(inst.pc));
                }
                (Some(Mark::Exec), _) => self.decide("which lanes run", inst.args[0], inst.pc),
                (Some(Mark::Undefined), _) => {
                    let undefined = self.b.bool(true);
                    self.shadows[value.index()] =
                        if self.instrumenter.shadows_wanted { Shadow::Whole(undefined) } else { Shadow::Clean };
                }
                (_, Op::Extract(_)) if Mark::of(self.b.function[inst.args[0]].op).is_some() => {
                    let zero = self.b.b32(0);
                    (self.b.function[value].op, self.b.function[value].args) =
                        (Op::Int(IntOp::Or), [zero; 2][..].into());
                    self.keep(value, self.shadow(inst.args[0]));
                }
                (_, Op::Extract(index)) => {
                    let shadow = match self.shadow(inst.args[0]) {
                        Shadow::Bits(tuple) => Shadow::Bits(self.b.extract(tuple, index.into())),
                        other => other,
                    };
                    self.keep(value, shadow);
                }
                (_, Op::Phi) => {
                    let known = inst.args.iter().map(|&arg| self.shadow(arg).rank()).max().unwrap_or(0);
                    let closes_loop = self.b.function[block]
                        .predecessors
                        .iter()
                        .any(|&from| cfg.is_reachable(from) && cfg.is_retreating(from, block));
                    let shadow = match known.max(if closes_loop { least_rank(value) } else { 0 }) {
                        0 => Shadow::Clean,
                        rank => {
                            let ty = if rank == 1 { Type::Bool } else { inst.ty };
                            let phi = self.b.function.add_phi(block, ty);
                            Shadow::of(&self.b, phi)
                        }
                    };
                    phis.push((block, value, shadow));
                    self.keep(value, shadow);
                }
                (_, Op::Load(_) | Op::Store(_) | Op::Atomic(..)) => self.access(value),
                (_, Op::Barrier) => {
                    self.end_run();
                    self.probe(Probe::Barrier, &[], 0, false);
                    self.keep(value, Shadow::Clean);
                }
                (_, Op::Fence(_) | Op::Yield | Op::Service(_)) => self.keep(value, Shadow::Clean),
                _ => {
                    self.keep(value, Shadow::Clean);
                    let shadows: Vec<_> = inst.args.iter().map(|&arg| self.shadow(arg)).collect();
                    self.shadows[value.index()] = propagate(&mut self.b, value, &shadows);
                }
            }
        }
        self.end_run();
        match self.b.function[block].terminator {
            Terminator::Branch(condition, _) => {
                self.decide("a branch", condition, last_pc.unwrap_or(self.b.function[condition].pc))
            }
            Terminator::Exit => _ = self.probe(Probe::Exit, &[], 0, false),
            _ => {}
        }
        phis
    }

    fn keep(&mut self, value: Value, shadow: Shadow) {
        self.b.function[self.b.block].insts.push(value);
        self.shadows[value.index()] = shadow;
    }

    /// Gives the phis' shadows their arguments, unless one is not exact enough for them.
    fn close_phis(&mut self, phis: &[(Block, Value, Shadow)], ranks: &mut FxHashMap<Value, u8>) -> bool {
        let mut fit = true;
        for &(_, phi, shadow) in phis {
            let needed = self.b.function[phi].args.iter().map(|&arg| self.shadow(arg).rank()).max().unwrap_or(0);
            if needed > shadow.rank() {
                ranks.insert(phi, needed);
                fit = false;
            }
        }
        for &(block, phi, shadow) in phis.iter().filter(|_| fit) {
            let (Shadow::Whole(own) | Shadow::Bits(own)) = shadow else { continue };
            let ty = self.b.function[own].ty;
            for (from, arg) in
                self.b.function[block].predecessors.clone().into_iter().zip(self.b.function[phi].args.clone())
            {
                self.b.block = from;
                let incoming = self.shadow(arg).bits(&mut self.b, ty);
                self.b.function[own].args.push(incoming);
            }
        }
        fit
    }

    fn access(&mut self, value: Value) {
        let inst = self.b.function[value].clone();
        let (mask, address, operands) = (inst.args[0], inst.args[1], &inst.args[2..]);
        let space = inst.op.space().expect("it is an access");
        if space == Space::Constant && is_launch_data(self.b.function, address) {
            return self.keep(value, Shadow::Clean);
        }
        let (touch, bytes, coherent) = match inst.op {
            Op::Load(access) => (Touch::Read, access.bytes, access.coherent),
            Op::Store(access) => (Touch::Write, access.bytes, access.coherent),
            _ => (Touch::Atomic, inst.ty.bits() as u8 / 8, true),
        };
        if touch == Touch::Read && self.facts.has_direct_loads && space == Space::Local {
            self.end_run();
        }
        let (wanted, dwords) = (self.instrumenter.shadows_wanted, usize::from(bytes).div_ceil(4));
        let replaces = matches!(inst.op, Op::Store(_) | Op::Atomic(AtomicOp::Swap, _));
        // A racing writer changes the shadow first and the data second, so the reader must look in the other order.
        let (reads_before, reads_after) = (touch == Touch::Read && !coherent, touch != Touch::Write && coherent);
        let writes_lds = touch != Touch::Read && space == Space::Local;
        let site = Site {
            pc: inst.pc,
            space,
            bytes,
            touch,
            coherent,
            acquires: self.facts.acquiring.contains(&value),
            lds_write: if writes_lds { (self.instrumenter.lds_write)(inst.pc) } else { None },
            is_first: writes_lds && std::mem::take(&mut self.is_first_access),
            checks: true,
            reads_shadow: wanted && reads_before,
            writes_shadow: wanted && replaces,
        };
        let mut args = vec![mask, address, self.shadow(address).any(&mut self.b)];
        if touch == Touch::Write {
            args.extend(operands.iter().map(|&data| self.shadows[data.index()].bits(&mut self.b, Type::B32)));
            args.extend(operands);
        } else if replaces {
            args.extend(vec![self.b.b32(0); dwords]);
        }
        let uniform = self.facts.uniformity.is_uniform(value);
        let mut shadows = self.probe(Probe::Access(site), &args, if site.reads_shadow { dwords } else { 0 }, uniform);
        self.keep(value, Shadow::Clean);
        if wanted && reads_after {
            let site = Site { checks: false, reads_shadow: true, writes_shadow: false, ..site };
            shadows = self.probe(Probe::Access(site), &args[..3], dwords, uniform);
        }
        self.shadows[value.index()] = match inst.ty {
            _ if !wanted || touch == Touch::Write => Shadow::Clean,
            Type::Tuple => Shadow::Bits(shadows),
            Type::B32 => Shadow::Bits(self.b.extract(shadows, 0)),
            _ => {
                let [low, high] = [0, 1].map(|index| self.b.extract(shadows, index));
                Shadow::Bits(self.b.pack(low, high))
            }
        };
    }
}

/// Whether an address is a fixed place in the kernel's arguments, its packet or its queue.
fn is_launch_data(f: &Function, address: Value) -> bool {
    match f[address].op {
        Op::Input(Input::Kernarg | Input::Packet | Input::Queue) => true,
        Op::Int(IntOp::Add) if f.as_constant(f[address].args[1]).is_some() => {
            f.is_leaf(f[address].args[0]) && is_launch_data(f, f[address].args[0])
        }
        _ => false,
    }
}
