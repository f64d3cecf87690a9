//! The way for a checker to see a running workgroup. A function without probes pays nothing for it.

use wavelift_ir::{Op, Type};

use crate::step::{CHUNK, Detail, Handler, handler};

/// Gives [`Op::Probe`] its meaning.
pub trait Observer {
    /// A wave has come to a probe. Its results must be set.
    fn probe(&mut self, id: u32, rows: &mut Rows<'_>);

    /// All the waves that have not ended have come to a barrier, and go on now.
    fn barrier_passed(&mut self);
}

/// The arguments and results of a probe.
pub struct Rows<'a> {
    detail: &'a Detail,
    frame: *mut u8,
    local: &'a [u8],
    lanes: u64,
    wave: usize,
    wave_size: usize,
}

/// A `B32` argument.
#[derive(Clone, Copy, Debug)]
pub struct Words<'a>(&'a [u32]);

impl Words<'_> {
    /// One lane's element.
    #[inline]
    pub fn get(self, lane: usize) -> u32 {
        self.0[lane & (self.0.len() - 1)]
    }
}

impl Rows<'_> {
    /// The wave's index in its workgroup.
    #[inline]
    pub fn wave(&self) -> usize {
        self.wave
    }

    /// The workgroup's LDS.
    #[inline]
    pub fn local(&self) -> &[u8] {
        self.local
    }

    /// Whether an argument is the same in all lanes.
    #[inline]
    pub fn is_uniform(&self, arg: usize) -> bool {
        self.detail.args[arg].uniform
    }

    /// A `Bool` argument, with a bit for each lane.
    #[inline]
    pub fn mask(&self, arg: usize) -> u64 {
        // SAFETY: the frame holds the operand, and no slot is smaller than this.
        self.lanes & unsafe { *self.frame.add(self.detail.args[arg].offset as usize).cast::<u64>() }
    }

    /// A `B32` argument.
    #[inline]
    pub fn words(&self, arg: usize) -> Words<'_> {
        Words(self.row(arg, Type::B32))
    }

    /// A copy of a `B32` or `B64` argument. What it has beyond the wave means nothing.
    #[inline(always)]
    pub fn read(&self, arg: usize) -> [u64; 64] {
        let (operand, mut all) = (self.detail.args[arg], [0; 64]);
        match operand.ty {
            // SAFETY: the frame holds the operand.
            _ if operand.uniform => all = [unsafe { operand.get(self.frame, 0) }; 64],
            Type::B64 => self.convert(arg, Type::B64, &mut all, |bits: u64| bits),
            _ => self.convert(arg, Type::B32, &mut all, |bits: u32| bits.into()),
        }
        all
    }

    /// As [`Rows::read`], but only the low 32 bits.
    #[inline(always)]
    pub fn read_low(&self, arg: usize) -> [u32; 64] {
        let (operand, mut all) = (self.detail.args[arg], [0; 64]);
        match operand.ty {
            // SAFETY: the frame holds the operand.
            _ if operand.uniform => all = [unsafe { operand.get(self.frame, 0) } as u32; 64],
            Type::B64 => self.convert(arg, Type::B64, &mut all, |bits: u64| bits as u32),
            _ => self.convert(arg, Type::B32, &mut all, |bits: u32| bits),
        }
        all
    }

    /// Works in halves, whose fixed size keeps the copy inline.
    #[inline(always)]
    fn convert<T: Copy, U>(&self, arg: usize, ty: Type, into: &mut [U; 64], convert: impl Fn(T) -> U) {
        for (from, to) in self.row(arg, ty).as_chunks::<32>().0.iter().zip(into.as_chunks_mut::<32>().0) {
            for lane in 0..32 {
                to[lane] = convert(from[lane]);
            }
        }
    }

    #[inline]
    fn row<T>(&self, arg: usize, ty: Type) -> &[T] {
        let operand = self.detail.args[arg];
        assert!(operand.ty == ty);
        let length = if operand.uniform { CHUNK } else { self.wave_size };
        // SAFETY: the frame holds that many elements of the operand, apart from every result.
        unsafe { std::slice::from_raw_parts(operand.chunk::<T>(self.frame, 0).cast(), length) }
    }

    /// One dword of the result. Of a uniform one, set lane 0 and then call [`Rows::spread_results`].
    #[inline]
    pub fn result(&mut self, dword: usize) -> &mut [u32] {
        let operand = self.detail.results[dword];
        let length = if operand.uniform { CHUNK } else { self.wave_size };
        // SAFETY: the frame holds that many elements of the operand, apart from every other.
        unsafe { std::slice::from_raw_parts_mut(operand.chunk::<u32>(self.frame, 0).cast(), length) }
    }

    /// Sets every result to zero.
    #[inline(always)]
    pub fn clear_results(&mut self) {
        for dword in 0..self.detail.results.len() {
            match self.result(dword).as_chunks_mut::<32>() {
                ([], uniform) => uniform[..CHUNK].fill(0),
                ([half], _) => *half = [0; 32],
                (halves, _) => halves[..2].fill([0; 32]),
            }
        }
    }

    /// Gives all lanes the results of lane 0.
    #[inline(always)]
    pub fn spread_results(&mut self) {
        for dword in 0..self.detail.results.len() {
            let row = self.result(dword);
            row.fill(row[0]);
        }
    }
}

pub(crate) const PROBE: Handler = handler!(|step, frame, machine| {
    let detail = machine.detail(step);
    let Op::Probe { id, .. } = detail.op else { unreachable!("chosen for a probe") };
    let local = std::slice::from_raw_parts(machine.memory.local, machine.memory.local_size as usize);
    let (lanes, wave_size) = (machine.lanes, machine.wave_size);
    let mut rows = Rows { detail, frame, local, lanes, wave: machine.first >> wave_size.ilog2(), wave_size };
    match &mut machine.observer {
        Some(observer) => observer.probe(id, &mut rows),
        None => rows.clear_results(),
    }
});
