//! Watches one workgroup as it runs.

mod access;

use std::sync::Arc;

use wavelift_interp::{Observer, Rows};

use crate::allocations::Block;
use crate::instrument::Probe;
use crate::plan::CheckedLaunch;
use crate::race::Races;
use crate::report::{Finding, Place};
use crate::wait::{Hazard, State};
use crate::{Check, Plan};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Activity {
    #[default]
    Running,
    AtBarrier,
    Ended,
}

#[derive(Clone, Copy, Default)]
struct Wave {
    activity: Activity,
    /// The last instruction that it is known to have issued.
    pc: Option<u32>,
    in_flight: State,
    /// The lanes for which an undefined value has been reported. What follows from it is not.
    spoiled: u64,
}

/// What a probe met last time, to spare it a lock.
#[derive(Clone, Default)]
struct Memo {
    step: Option<(State, State)>,
    block: Option<Arc<Block>>,
}

/// What the checks know of one workgroup. Use it again for the next.
#[derive(Default)]
pub struct Watch {
    /// The number of the first workgroup of the launch that `memos` belongs to.
    launch: u64,
    memos: Vec<Memo>,
    id: [u32; 3],
    waves: Vec<Wave>,
    races: Races,
    /// A 1 for each bit that has been written: of LDS, and of each work-item's scratch in turn.
    local: Vec<u8>,
    private: Vec<u8>,
    /// Whether it may have learnt, through global memory, that other workgroups have got somewhere.
    has_acquired: bool,
}

struct Watcher<'a> {
    watch: &'a mut Watch,
    launch: &'a CheckedLaunch<'a>,
    plan: &'a Plan,
}

impl Watch {
    /// Begins a workgroup of this many work-items.
    pub fn start(&mut self, launch: &CheckedLaunch<'_>, id: [u32; 3], items: u32) {
        let (plan, dispatch) = (launch.plan, launch.dispatch);
        let same_launch = std::mem::replace(&mut self.launch, launch.groups.start) == launch.groups.start;
        if !same_launch {
            self.memos.clear();
            self.memos.resize(plan.probes.len(), Memo::default());
        }
        let waves = items.div_ceil(plan.wave_size) as usize;
        (self.id, self.has_acquired) = (id, false);
        self.waves.clear();
        self.waves.resize(waves, Wave::default());
        self.races.start(dispatch.group_segment_size, waves, same_launch);
        let scratch = waves * plan.wave_size as usize * dispatch.private_segment_size as usize;
        for (shadow, bytes) in [(&mut self.local, dispatch.group_segment_size as usize), (&mut self.private, scratch)] {
            shadow.clear();
            shadow.resize(if plan.checker.wants(Check::Uninit) { bytes } else { 0 }, 0);
        }
    }

    /// What the interpreter calls at this workgroup's probes.
    pub fn observer<'a>(&'a mut self, launch: &'a CheckedLaunch<'a>) -> impl Observer {
        Watcher { watch: self, launch, plan: launch.plan }
    }

    /// Reports a hang, if the launch has gone too long without progress, and says whether it has.
    pub fn is_hung(&self, launch: &CheckedLaunch<'_>) -> bool {
        if !launch.is_overdue() {
            return false;
        }
        let plan = launch.plan;
        plan.report((Check::Hang, 0, 0), || {
            let mut groups: Vec<(Activity, u32, Vec<u32>)> = Vec::new();
            for (index, wave) in (0..).zip(&self.waves).filter(|(_, wave)| wave.activity != Activity::Ended) {
                let pc = wave.pc.unwrap_or(plan.source.entry_offset as u32);
                match groups.iter_mut().find(|group| (group.0, group.1) == (wave.activity, pc)) {
                    Some((.., members)) => members.push(index),
                    None => groups.push((wave.activity, pc, vec![index])),
                }
            }
            groups.sort_by_key(|(activity, _, members)| {
                (*activity == Activity::AtBarrier, self.waves[members[0] as usize].pc.is_none())
            });
            let place = |(activity, pc, members): &(Activity, u32, Vec<u32>)| {
                let state = match activity {
                    Activity::AtBarrier => "waiting at this barrier",
                    _ if self.waves[members[0] as usize].pc.is_none() => "not started",
                    _ => "still looping here",
                };
                let numbers: Vec<_> = members.iter().map(u32::to_string).collect();
                let label = format!("wave{} {}: {state}", if members.len() > 1 { "s" } else { "" }, numbers.join(", "));
                Place { workgroup: Some(self.id), ..plan.place(label, *pc) }
            };
            let has_barrier = groups.iter().any(|(activity, ..)| *activity == Activity::AtBarrier);
            let kind = if has_barrier { "barrier never completes" } else { "no progress" };
            let title = format!("{kind}: no workgroup has ended for {} s", plan.checker.options.patience);
            let notes = vec!["if the kernel is only slow, raise --timeout".into()];
            Finding { places: groups.iter().map(place).collect(), notes, ..Finding::new(Check::Hang, kind, title) }
        });
        true
    }
}

impl Observer for Watcher<'_> {
    fn probe(&mut self, id: u32, rows: &mut Rows<'_>) {
        let index = rows.wave();
        match &self.plan.probes[id as usize] {
            Probe::Run(offsets) => {
                let wave = &mut self.watch.waves[index];
                wave.pc = offsets.last().copied();
                match self.watch.memos[id as usize].step {
                    Some((from, to)) if from == wave.in_flight => wave.in_flight = to,
                    _ => self.step(id, index, offsets),
                }
            }
            // SAFETY: the interpreter runs only on hosts that have AVX2 and BMI2.
            Probe::Access(site) => unsafe { self.access(id, site, rows) },
            &Probe::Decision(what, pc) => self.decide(what, pc, index, rows.mask(0)),
            Probe::Barrier => {
                self.watch.waves[index].activity = Activity::AtBarrier;
                self.watch.races.arrive(index, self.watch.waves[index].in_flight.lds_writes);
            }
            Probe::Exit => {
                self.watch.waves[index].activity = Activity::Ended;
                self.watch.races.arrive(index, [0; 2]);
            }
        }
    }

    fn barrier_passed(&mut self) {
        let waiting = self.watch.waves.iter_mut().filter(|wave| wave.activity == Activity::AtBarrier);
        waiting.for_each(|wave| wave.activity = Activity::Running);
        self.watch.races.pass_barrier();
    }
}

impl Watcher<'_> {
    fn place(&self, label: impl Into<String>, pc: u32, wave: usize, lane: Option<usize>) -> Place {
        let (workgroup, wave, lane) = (Some(self.watch.id), Some(wave as u32), lane.map(|lane| lane as u32));
        Place { workgroup, wave, lane, ..self.plan.place(label, pc) }
    }

    fn step(&mut self, id: u32, wave: usize, offsets: &[u32]) {
        let (plan, from) = (self.plan, self.watch.waves[wave].in_flight);
        let instructions = offsets.iter().filter_map(|&pc| Some((pc, plan.instruction(pc)?)));
        let (to, hazards) = match plan.checker.wants(Check::Wait) {
            true => plan.waits.lock().step(from, id, instructions).clone(),
            false => (from, Vec::new()),
        };
        self.watch.waves[wave].in_flight = to;
        self.watch.memos[id as usize].step = hazards.is_empty().then_some((from, to));
        for Hazard { pc, is_write, register, producer, queue, count } in hazards {
            plan.report((Check::Wait, pc, 0), || {
                let verb = if is_write { "overwritten" } else { "read" };
                let counter = queue.counter(plan.source.code.target.generation());
                Finding {
                    places: vec![
                        self.place(format!("{verb} here"), pc, wave, None),
                        plan.place("the result is requested here", producer),
                    ],
                    notes: vec![format!("a wait for {counter} to be {count} belongs between the two")],
                    ..Finding::new(
                        Check::Wait,
                        "missing wait",
                        format!("{register} is {verb} before its value has arrived"),
                    )
                }
            });
        }
    }

    /// A value decides something, and is undefined in these lanes.
    #[inline]
    fn decide(&mut self, what: &'static str, pc: u32, wave: usize, undefined: u64) {
        let news = undefined & !self.watch.waves[wave].spoiled;
        if news != 0 {
            // A branch that the whole wave takes may follow from what one lane has been reported for.
            let follows = what == "a branch" && self.watch.waves[wave].spoiled != 0;
            self.watch.waves[wave].spoiled |= news;
            if !follows {
                self.plan.report((Check::Uninit, pc, 0), || Finding {
                    places: vec![self.place("decided here", pc, wave, Some(news.trailing_zeros() as usize))],
                    notes: vec![
                        "it comes from device memory, LDS, scratch or a register that nothing has written".into(),
                    ],
                    ..Finding::new(
                        Check::Uninit,
                        "uninitialised value",
                        format!("a value that was never written decides {what}"),
                    )
                });
            }
        }
    }
}
