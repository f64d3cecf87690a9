//! Follows what a wave has in flight, along the path that it really takes.
//!
//! What is in flight after a run of instructions depends only on what was before it. So the states are numbered, and
//! each step from one to the next is worked out once for the kernel.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavelift_isa::{Detail, File, Generation, Instruction, Part, Register, Rest, Space, WaitCounts};

/// Beyond this many states, what is in flight is forgotten instead of making another.
const MOST_STATES: usize = 100_000;

/// A way to write LDS that takes time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LdsWrite {
    Store,
    /// A load from memory that goes straight to LDS.
    DirectLoad,
}

impl LdsWrite {
    pub fn of(inst: &Instruction) -> Option<Self> {
        let (memory, stem) = (inst.memory()?, inst.op.stem());
        if memory.lds && stem.starts_with("load") {
            return Some(Self::DirectLoad);
        }
        (memory.space == Space::Lds && (stem.starts_with("store") || stem.starts_with("atomic"))).then_some(Self::Store)
    }

    pub fn queue(self) -> Queue {
        if self == Self::Store { Queue::Lds } else { Queue::Vector }
    }
}

/// What an operation waits in. Vector and LDS operations complete in order; scalar ones do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Queue {
    Vector,
    Lds,
    Scalar,
}

impl Queue {
    /// A wave stalls when a counter is full, so an operation with this many after it has completed.
    fn capacity(self, target: wavelift_isa::Target) -> u8 {
        if self == Self::Lds && !target.is_rdna() { 15 } else { 63 }
    }

    /// The counter's name in assembly.
    pub fn counter(self, generation: Generation) -> &'static str {
        let names = if generation == Generation::Gfx12 {
            ["loadcnt", "dscnt", "kmcnt"]
        } else {
            ["vmcnt", "lgkmcnt", "lgkmcnt"]
        };
        names[self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Target {
    /// One register, and a bit for each of its halves.
    Register(Register, u8),
    Lds(LdsWrite),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Flight {
    target: Target,
    queue: Queue,
    /// How many later operations are in its queue.
    age: u8,
    pc: u32,
}

/// A register that was used while an earlier instruction's result was on its way to it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hazard {
    pub pc: u32,
    pub is_write: bool,
    pub register: Register,
    pub producer: u32,
    pub queue: Queue,
    /// The count to wait for.
    pub count: u8,
}

/// What a wave has in flight. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct State {
    number: u32,
    /// How many of its latest instructions of each [`LdsWrite`] kind may not have written yet.
    pub lds_writes: [u8; 2],
}

pub(crate) struct Automaton {
    states: Vec<Arc<[Flight]>>,
    numbers: FxHashMap<Arc<[Flight]>, u32>,
    steps: FxHashMap<(u32, u32), (State, Vec<Hazard>)>,
}

impl Default for Automaton {
    fn default() -> Self {
        Self {
            states: vec![Arc::default()],
            numbers: [(Arc::default(), 0)].into_iter().collect(),
            steps: FxHashMap::default(),
        }
    }
}

impl Automaton {
    /// The state after a run of instructions, and the hazards in it. `run` is any number that names it.
    pub fn step(
        &mut self,
        from: State,
        run: u32,
        instructions: impl Iterator<Item = (u32, Instruction)>,
    ) -> &(State, Vec<Hazard>) {
        self.steps.entry((from.number, run)).or_insert_with(|| {
            let (mut flights, mut hazards) = (self.states[from.number as usize].to_vec(), Vec::new());
            instructions.for_each(|(pc, inst)| issue(&mut flights, pc, &inst, &mut hazards));
            if self.states.len() == MOST_STATES && !self.numbers.contains_key(&flights[..]) {
                flights.clear();
            }
            let count = |kind| flights.iter().filter(|flight| flight.target == Target::Lds(kind)).count() as u8;
            let lds_writes = [LdsWrite::Store, LdsWrite::DirectLoad].map(count);
            let number = *self.numbers.entry(flights.into()).or_insert_with_key(|flights| {
                self.states.push(flights.clone());
                self.states.len() as u32 - 1
            });
            (State { number, lds_writes }, hazards)
        })
    }
}

fn halves(part: Part) -> u8 {
    match part {
        Part::Byte0 | Part::Byte1 | Part::Low16 => 1,
        Part::Byte2 | Part::Byte3 | Part::High16 => 2,
        Part::Whole => 3,
    }
}

/// The halves of its data register that a memory instruction moves.
fn moved_halves(inst: &Instruction, is_load: bool) -> u8 {
    let (stem, is_narrow) = (inst.op.stem(), inst.op.types().first().is_some_and(|ty| ty.bits() <= 16));
    if stem.contains("d16_hi") {
        2
    } else if stem.contains("d16") || is_narrow && !is_load {
        1
    } else {
        3
    }
}

/// The queue in which an instruction takes a place, if a wait for a result can depend on that.
fn queue_of(inst: &Instruction) -> Option<Queue> {
    let generation = inst.target.generation();
    match &inst.detail {
        Detail::Memory(memory) => match memory.space {
            Space::Scalar | Space::ScalarBuffer | Space::ScalarScratch => Some(Queue::Scalar),
            Space::Lds | Space::Gds => Some(Queue::Lds),
            // From gfx10 on, writes that return nothing have a counter of their own.
            _ if inst.target.is_rdna() && inst.dst.is_none() && memory.data.is_some() => None,
            _ => Some(Queue::Vector),
        },
        Detail::Image(image) if generation == Generation::Gfx12 && image.sampler.is_some() => None,
        Detail::Image(_) => (!inst.target.is_rdna() || inst.dst.is_some()).then_some(Queue::Vector),
        Detail::Message(_) => Some(Queue::Scalar),
        _ => None,
    }
}

/// Each register that an instruction names, with its halves and whether it is written.
fn uses(inst: &Instruction) -> Vec<(Register, u8, bool)> {
    let is_narrow = inst.op.types().iter().any(|ty| ty.bits() <= 16);
    let source = |source: &wavelift_isa::Source| {
        // Which half of a whole register a 16-bit operation reads is not known here.
        let used = if is_narrow && source.part == Part::Whole { 0 } else { halves(source.part) };
        Some((source.operand.register()?, used, false))
    };
    let mut all: Vec<_> = inst.src.iter().filter_map(source).collect();
    let mut written = inst.dst.map_or(3, |dst| if dst.rest == Rest::Preserve { halves(dst.part) } else { 3 });
    if let Some(memory) = inst.memory() {
        let places = [
            memory.address,
            memory.index,
            memory.base,
            memory.resource,
            memory.soffset.and_then(|offset| offset.register()),
        ];
        all.extend(places.into_iter().flatten().map(|register| (register, 3, false)));
        all.extend(
            [memory.data, memory.data2].into_iter().flatten().map(|data| (data, moved_halves(inst, false), false)),
        );
        written = moved_halves(inst, true);
    }
    if inst.op.stem().starts_with("s_cbranch_vcc") {
        all.push((Register::new(File::Vcc, 0, 1), 3, false));
    }
    all.extend(inst.dst.map(|dst| (dst.register, written, true)));
    all.extend(inst.mask_dst.map(|register| (register, 3, true)));
    all.extend(inst.dual.iter().flat_map(|dual| uses(dual)));
    all.retain(|(register, ..)| register.file != File::Null);
    all
}

fn issue(flights: &mut Vec<Flight>, pc: u32, inst: &Instruction, hazards: &mut Vec<Hazard>) {
    if let Detail::Wait(WaitCounts { load, lds, scalar, .. }) = inst.detail {
        return flights
            .retain(|flight| [load, lds, scalar][flight.queue as usize].is_none_or(|count| flight.age < count));
    }
    let (queue, uses) = (queue_of(inst), uses(inst));
    for &(range, used, is_write) in &uses {
        flights.retain(|flight| {
            let Target::Register(register, pending) = flight.target else { return true };
            let overlaps = register.file == range.file && register.index.wrapping_sub(range.index) < range.count;
            if !overlaps || pending & used == 0 && (used != 0 || pending != 3) {
                return true;
            }
            // A later result from the same queue arrives later.
            if !is_write || queue != Some(flight.queue) || flight.queue == Queue::Scalar {
                hazards.push(Hazard {
                    pc,
                    is_write,
                    register,
                    producer: flight.pc,
                    queue: flight.queue,
                    count: flight.age,
                });
            }
            false
        });
    }
    // A flat access may go either way, and takes a place in both queues.
    let is_flat = inst.memory().is_some_and(|memory| memory.space == Space::Flat);
    flights.retain_mut(|flight| {
        let is_behind =
            Some(flight.queue) == queue && flight.queue != Queue::Scalar || is_flat && flight.queue == Queue::Lds;
        flight.age += u8::from(is_behind);
        flight.age < flight.queue.capacity(inst.target)
    });
    if let Some(queue) = queue {
        let results = uses.iter().filter(|(.., is_write)| *is_write);
        let registers = results
            .flat_map(|&(range, halves, _)| range.dwords().map(move |register| Target::Register(register, halves)));
        flights.extend(registers.chain(LdsWrite::of(inst).map(Target::Lds)).map(|target| Flight {
            target,
            queue,
            age: 0,
            pc,
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Encodings for gfx90a, from `llvm-mc`.
    const READ_V1: &[u32] = &[0xd86c_0000, 0x0100_0000];
    const READ_V2: &[u32] = &[0xd86c_0000, 0x0200_0000];
    const USE_V1: &[u32] = &[0x7e06_0301];
    const WAIT_FOR_ALL_BUT_ONE: &[u32] = &[0xbf8c_c17f];

    fn hazards(code: &[&[u32]]) -> usize {
        let decode = |words: &&[u32]| {
            let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            wavelift_isa::decode("gfx90a".parse().unwrap(), wavelift_isa::WaveSize::Wave64, &bytes).unwrap()
        };
        Automaton::default().step(State::default(), 0, (0..).zip(code.iter().map(decode))).1.len()
    }

    #[test]
    fn a_count_covers_only_the_older_reads() {
        assert_eq!(hazards(&[READ_V1, READ_V2, WAIT_FOR_ALL_BUT_ONE, USE_V1]), 0);
        assert_eq!(hazards(&[READ_V2, READ_V1, WAIT_FOR_ALL_BUT_ONE, USE_V1]), 1);
    }

    #[test]
    fn a_full_counter_is_a_wait() {
        let after = |reads| hazards(&[&[READ_V1][..], &vec![READ_V2; reads], &[USE_V1]].concat());
        assert_eq!((after(14), after(15)), (1, 0));
    }
}
