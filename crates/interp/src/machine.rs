//! What a running wave can reach, and how it fails.

use std::ops::Range;

use wavelift_ir::{Service, Stop, Window};

use crate::observer::Observer;
use crate::step::{Detail, Step, Tables};

/// A range of global memory that a kernel may touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first address.
    pub start: u64,
    /// The number of bytes.
    pub length: u64,
    /// Whether stores and atomics are allowed.
    pub writable: bool,
}

/// The world outside a workgroup.
pub trait Device {
    /// The valid memory around an address, or `None` if touching it is a fault.
    fn lookup(&self, address: u64) -> Option<Span>;

    /// Answers a [`Service`].
    fn service(&self, service: Service, argument: u32) -> u64;
}

/// A workgroup's memory.
///
/// Whoever passes it on promises that the pointers and all of the device's spans are valid for their sizes.
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    /// Global memory.
    pub device: &'a dyn Device,
    /// LDS.
    pub local: *mut u8,
    /// The bytes of LDS. A multiple of 4.
    pub local_size: u32,
    /// Scratch: by wave, then by dword of the private address, then by lane.
    pub private: *mut u8,
    /// The bytes of scratch for each lane. A multiple of 4.
    pub private_size: u32,
    /// One for each access of the program. Each is empty, or lies within a span that the access may touch.
    pub windows: *mut Window,
}

/// The direction of a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Touch {
    Read,
    Write,
    Atomic,
}

/// Why a wave failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A lane touched memory that it may not. Private addresses are given within their aperture.
    #[expect(missing_docs)]
    Memory { lane: u32, address: u64, bytes: u32, touch: Touch },
    /// It reached a terminator that stops the dispatch.
    Stop(Stop),
}

/// What ended a workgroup early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// What happened.
    pub cause: Cause,
    /// The offset of the machine instruction.
    pub pc: u32,
    /// The wave's index in its workgroup.
    pub wave: u32,
}

/// Why a wave has stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Exit,
    Barrier,
    Rendezvous,
    Yield,
    OutOfFuel,
    Failed,
}

/// The state that steps share, apart from the frame.
pub(crate) struct Machine<'a> {
    pub memory: Memory<'a>,
    pub tables: &'a Tables,
    pub observer: Option<&'a mut dyn Observer>,
    pub wave_size: usize,
    /// The lanes being run, as a mask.
    pub lanes: u64,
    /// The work-item in lane 0.
    pub first: usize,
    /// Where dword 0 of lane 0's scratch is.
    pub scratch: *mut u8,
    /// Roughly how many more steps may run before the caller gets a turn.
    pub fuel: i64,
    /// How many more yields to pass over.
    pub patience: u32,
    /// Whether a store or an atomic may have reached global memory.
    pub has_written: bool,
    pub event: Event,
    pub resume: *const Step,
    pub failure: Option<Failure>,
}

impl<'a> Machine<'a> {
    pub fn new(memory: Memory<'a>, tables: &'a Tables, wave_size: u32) -> Self {
        Self {
            memory,
            tables,
            observer: None,
            wave_size: wave_size as usize,
            lanes: 0,
            first: 0,
            scratch: memory.private,
            fuel: 0,
            patience: 0,
            has_written: false,
            event: Event::Exit,
            resume: std::ptr::null(),
            failure: None,
        }
    }

    /// Turns to some work-items of one wave.
    pub fn select(&mut self, items: Range<usize>) {
        let lane = items.start & (self.wave_size - 1);
        let offset = (items.start - lane) * self.memory.private_size as usize + lane * 4;
        (self.first, self.lanes) = (items.start, u64::MAX >> (64 - items.len()));
        self.scratch = self.memory.private.wrapping_add(offset);
    }

    #[inline(always)]
    pub fn detail(&self, step: &Step) -> &'a Detail {
        &self.tables.details[step.extra as usize]
    }

    /// Stops running the wave, which will go on at `resume`.
    pub fn suspend(&mut self, event: Event, resume: *const Step) -> *const Step {
        (self.event, self.resume) = (event, resume);
        std::ptr::null()
    }

    pub fn fail(&mut self, cause: Cause, pc: u32) -> *const Step {
        self.failure = Some(Failure { cause, pc, wave: (self.first / self.wave_size) as u32 });
        self.suspend(Event::Failed, std::ptr::null())
    }

    #[cold]
    pub fn fault(&mut self, detail: &Detail, lane: usize, address: u64, bytes: usize, touch: Touch) {
        let lane = ((self.first + lane) % self.wave_size) as u32;
        self.fail(Cause::Memory { lane, address, bytes: bytes as u32, touch }, detail.pc);
    }
}
