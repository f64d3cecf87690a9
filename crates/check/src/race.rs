//! Finds LDS accesses by different waves that nothing orders, whichever of them happened to run first.
//!
//! Each access gets a time. It is ordered before another if a barrier lies between them, or if the later wave has
//! since seen a flag or an atomic that the earlier one wrote after it.

use std::ops::Range;

use wavelift_interp::{Touch, lanes_of};

use crate::instrument::Site;

pub(crate) const MOST_WAVES: usize = 32;
/// Reads are only noted, until a write makes them matter or there are this many.
const MOST_DEFERRED: usize = 1024;
/// A write looks through this many at most, so that its cost is bounded.
const MOST_PASSED_OVER: usize = 64;
const RECENT_WRITES: usize = 64;

/// An access. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(u64);

impl Stamp {
    const PROBE_BITS: u32 = 21;

    fn new(time: u64, probe: u32, wave: usize) -> Self {
        Self((time << Self::PROBE_BITS | u64::from(probe) & ((1 << Self::PROBE_BITS) - 1)) << 5 | wave as u64)
    }

    fn time(self) -> u64 {
        self.0 >> (Self::PROBE_BITS + 5)
    }

    pub fn probe(self) -> u32 {
        (self.0 >> 5) as u32 & ((1 << Self::PROBE_BITS) - 1)
    }

    pub fn wave(self) -> usize {
        self.0 as usize % MOST_WAVES
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Stamp,
    /// The last read, and the last by another wave.
    reads: [Stamp; 2],
}

struct Read {
    stamp: Stamp,
    bytes: u8,
    mask: u64,
    addresses: [u32; 64],
    extent: Range<u32>,
}

/// An earlier access that a lane's own conflicts with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conflict {
    pub lane: usize,
    pub earlier: Stamp,
    /// It came before a barrier, or in the same wave, but may not have completed.
    pub is_unfinished: bool,
}

/// One wave's access, within the bounds of LDS.
pub(crate) struct Access<'a> {
    pub site: &'a Site,
    pub probe: u32,
    pub wave: usize,
    pub mask: u64,
    pub addresses: &'a [u32; 64],
    /// Covers every lane's bytes.
    pub extent: Range<u32>,
    /// How many of the wave's latest direct loads may not have arrived.
    pub direct_loads_in_flight: u8,
}

#[derive(Clone)]
struct Wave {
    /// For each other wave, the time up to which its accesses are ordered before this one's.
    seen: [u64; MOST_WAVES],
    /// The time of its last atomic or coherent write.
    released: u64,
    /// For each kind of LDS write, the times of the latest, and how many there have been.
    recent: [([u64; RECENT_WRITES], usize); 2],
    /// For each kind, the time from which its writes were in flight when it came to its latest barrier.
    arriving: [u64; 2],
    /// The same for the last barrier that all waves have passed.
    unfinished: [u64; 2],
}

impl Wave {
    const NEW: Self = Self {
        seen: [0; _],
        released: 0,
        recent: [([0; _], 0); 2],
        arriving: [u64::MAX; 2],
        unfinished: [u64::MAX; 2],
    };

    fn oldest_in_flight(&self, kind: usize, count: u8) -> u64 {
        let (times, total) = &self.recent[kind];
        total.checked_sub(count.into()).filter(|_| count != 0).map_or(u64::MAX, |index| times[index % RECENT_WRITES])
    }
}

#[derive(Default)]
pub(crate) struct Races {
    /// One for each dword, or for each byte once an access has needed that.
    cells: Vec<Cell>,
    by_byte: bool,
    waves: Vec<Wave>,
    now: u64,
    /// The time of the last barrier.
    floor: u64,
    /// Since then: the waves that have written, the bytes that hold all their writes, and reads not yet in `cells`.
    writers: u32,
    written: Range<u32>,
    deferred: Vec<Read>,
    /// Whether some wave passed that barrier with a write in flight.
    has_unfinished: bool,
}

impl Races {
    /// Begins a workgroup. Old stamps stay, since they are older than its floor.
    pub fn start(&mut self, local_size: u32, waves: usize, same_launch: bool) {
        if !same_launch || self.now >> 36 != 0 {
            self.cells.clear();
            self.cells.resize(local_size.div_ceil(4) as usize, Cell::default());
            (self.by_byte, self.now) = (false, 0);
        }
        self.waves.resize(waves, Wave::NEW);
        self.waves
            .iter_mut()
            .for_each(|wave| (wave.recent[0].1, wave.recent[1].1, wave.arriving) = (0, 0, [u64::MAX; 2]));
        self.pass_barrier();
    }

    /// A wave comes to a barrier, or ends, with so many writes of each kind in flight.
    pub fn arrive(&mut self, wave: usize, in_flight: [u8; 2]) {
        let wave = &mut self.waves[wave];
        wave.arriving = [0, 1].map(|kind| wave.oldest_in_flight(kind, in_flight[kind]));
    }

    pub fn pass_barrier(&mut self) {
        (self.floor, self.writers, self.written) = (self.now, 0, 0..0);
        self.deferred.clear();
        self.waves.iter_mut().for_each(|wave| wave.unfinished = wave.arriving);
        self.has_unfinished = self.waves.iter().any(|wave| wave.unfinished != [u64::MAX; 2]);
    }

    /// The ordering that an atomic or coherent access gives, in any memory.
    pub fn synchronise(&mut self, site: &Site, wave: usize) {
        if site.acquires {
            (0..self.waves.len()).for_each(|other| self.learn(wave, other, self.waves[other].released));
        }
        if site.touch != Touch::Read {
            self.waves[wave].released = self.now;
        }
    }

    fn learn(&mut self, wave: usize, other: usize, time: u64) {
        if time > self.waves[wave].seen[other].max(self.floor) {
            let mut theirs = self.waves[other].seen;
            theirs[other] = time;
            self.waves[wave].seen.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours = theirs.max(*ours));
        }
    }

    /// Calls `visit` with each lane and each of its cells, but not again for a lane that repeats the one before.
    #[inline(always)]
    fn each_cell(
        cells: &mut [Cell],
        by_byte: bool,
        (mask, addresses, bytes): (u64, &[u32; 64], u8),
        mut visit: impl FnMut(usize, &mut Cell),
    ) {
        let (shift, mut previous) = (if by_byte { 0 } else { 2 }, u32::MAX);
        for lane in lanes_of(mask) {
            let address = addresses[lane % 64];
            if std::mem::replace(&mut previous, address) != address {
                for cell in &mut cells[address as usize >> shift..][..usize::from(bytes) >> shift] {
                    visit(lane, cell);
                }
            }
        }
    }

    /// Enters the deferred reads that are `wanted` in the cells.
    fn record_reads(&mut self, wanted: impl Fn(&Read) -> bool) {
        let mut index = 0;
        while let Some(read @ Read { stamp, bytes, mask, addresses, .. }) = self.deferred.get(index) {
            if !wanted(read) {
                index += 1;
                continue;
            }
            Self::each_cell(&mut self.cells, self.by_byte, (*mask, addresses, *bytes), |_, cell| {
                let [last, other] = cell.reads;
                let (newer, older) = (last.max(*stamp), last.min(*stamp));
                cell.reads = [newer, if last.wave() == stamp.wave() { other } else { other.max(older) }];
            });
            self.deferred.swap_remove(index);
        }
    }

    /// Records an access, and gives a conflict if it has one. `is_unchanged` says whether a lane stores what is there.
    #[inline(always)]
    pub fn access<'a>(
        &mut self,
        access: &Access<'_>,
        site_of: impl Fn(u32) -> Option<&'a Site>,
        is_unchanged: impl Fn(usize) -> bool,
    ) -> Option<Conflict> {
        let &Access { site, wave, mask, addresses, ref extent, .. } = access;
        let all_bits = (0..64).fold(u32::from(site.bytes), |bits, lane| bits | addresses[lane]);
        if !self.by_byte && all_bits % 4 != 0 {
            (self.cells, self.by_byte) = (self.cells.iter().flat_map(|&cell| [cell; 4]).collect(), true);
        }
        self.now += 1;
        let (stamp, lanes, floor) =
            (Stamp::new(self.now, access.probe, wave), (mask, addresses, site.bytes), self.floor);
        let (mut conflict, mut flags) = (None, [0; MOST_WAVES]);
        let seen = &self.waves[wave].seen;
        let is_unordered = |other: Stamp, seen: &[u64; MOST_WAVES]| {
            other.time() > floor && other.wave() != wave && other.time() > seen[other.wave()]
        };
        let is_plain =
            |other: Stamp| site_of(other.probe()).is_some_and(|other| other.touch != Touch::Atomic && !other.acquires);

        if site.touch == Touch::Read {
            let meets_writes = self.writers & !(1 << wave) != 0 && overlap(extent, &self.written);
            if meets_writes || self.has_unfinished || access.direct_loads_in_flight != 0 {
                let own_in_flight = [u64::MAX, self.waves[wave].oldest_in_flight(1, access.direct_loads_in_flight)];
                let may_be_unfinished = self.has_unfinished || access.direct_loads_in_flight != 0;
                Self::each_cell(&mut self.cells, self.by_byte, lanes, |lane, &mut Cell { write: earlier, .. }| {
                    if is_unordered(earlier, seen) {
                        flags[earlier.wave()] = earlier.time().max(flags[earlier.wave()]);
                        if !site.acquires && is_plain(earlier) {
                            conflict = conflict.or(Some(Conflict { lane, earlier, is_unfinished: false }));
                        }
                    } else if may_be_unfinished
                        && let Some(kind) = site_of(earlier.probe()).and_then(|other| other.lds_write)
                        && (earlier.wave() == wave || earlier.time() <= floor)
                        && let Some(writer) = self.waves.get(earlier.wave())
                        && earlier.time()
                            >= if earlier.wave() == wave { own_in_flight } else { writer.unfinished }[kind as usize]
                    {
                        conflict = conflict.or(Some(Conflict { lane, earlier, is_unfinished: true }));
                    }
                });
            }
            if site.acquires {
                (0..self.waves.len()).for_each(|other| self.learn(wave, other, flags[other]));
                self.synchronise(site, wave);
            } else {
                if self.deferred.len() == MOST_DEFERRED {
                    self.record_reads(|_| true);
                }
                self.deferred.push(Read {
                    stamp,
                    bytes: site.bytes,
                    mask,
                    addresses: *addresses,
                    extent: extent.clone(),
                });
            }
            return conflict;
        }

        let is_atomic = site.touch == Touch::Atomic;
        if is_atomic {
            self.synchronise(site, wave);
        } else {
            let is_crowded = self.deferred.len() > MOST_PASSED_OVER;
            self.record_reads(|read| is_crowded || read.stamp.wave() != wave && overlap(&read.extent, extent));
        }
        let seen = &self.waves[wave].seen;
        Self::each_cell(&mut self.cells, self.by_byte, lanes, |lane, cell| {
            let earlier = std::mem::replace(&mut cell.write, stamp);
            // Code for a relaxed atomic load or store of LDS is that of a plain one, so an atomic races with neither
            // reads nor, if it is being waited on, writes.
            if is_unordered(earlier, seen) {
                flags[earlier.wave()] = earlier.time().max(flags[earlier.wave()]);
                let is_benign = if is_atomic {
                    site.acquires || !is_plain(earlier)
                } else {
                    !is_plain(earlier) || is_unchanged(lane)
                };
                if !is_benign {
                    conflict = conflict.or(Some(Conflict { lane, earlier, is_unfinished: false }));
                }
            }
            if let Some(&earlier) = cell.reads.iter().find(|&&read| !is_atomic && is_unordered(read, seen)) {
                conflict = conflict.or(Some(Conflict { lane, earlier, is_unfinished: false }));
            }
        });
        if site.acquires {
            (0..self.waves.len()).for_each(|other| self.learn(wave, other, flags[other]));
        }
        let start = if self.writers == 0 { extent.start } else { self.written.start.min(extent.start) };
        (self.writers, self.written) = (self.writers | 1 << wave, start..self.written.end.max(extent.end));
        conflict
    }

    /// A wave issues an instruction that writes LDS, whether or not any lane takes part.
    pub fn issue_write(&mut self, wave: usize, kind: crate::wait::LdsWrite) {
        let (times, total) = &mut self.waves[wave].recent[kind as usize];
        times[*total % RECENT_WRITES] = self.now + 1;
        *total += 1;
    }
}

fn overlap(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start < b.end && b.start < a.end
}
