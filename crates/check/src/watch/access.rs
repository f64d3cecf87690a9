//! The checks of one memory access.

use std::sync::Arc;

use wavelift_backend::{Allocation, AllocationKind};
use wavelift_interp::{Rows, Touch, lanes_of};
use wavelift_ir::{ALIAS_BIT, LOCAL_APERTURE, PRIVATE_APERTURE, Space};

use super::Watcher;
use crate::Check;
use crate::allocations::Block;
use crate::global::{Visit, visit};
use crate::instrument::Site;
use crate::race::{self, Conflict};
use crate::report::{Finding, Place};
use crate::source::HostStack;

/// The arguments of an access's probe.
const MASK: usize = 0;
const ADDRESS: usize = 1;
const UNDEFINED_ADDRESS: usize = 2;
const SHADOW: usize = 3;

/// The LDS addresses that AMD's assembly libraries read on purpose, because out of range gives zero.
const READS_ZERO: std::ops::Range<u32> = 0xf0_0000..0xf1_0000;

impl Site {
    fn dwords(&self) -> usize {
        usize::from(self.bytes).div_ceil(4)
    }

    fn noun(&self) -> &'static str {
        match self.touch {
            Touch::Read => "read",
            Touch::Write => "write",
            Touch::Atomic => "atomic update",
        }
    }

    fn describe(&self) -> String {
        format!("{} of {} byte{}", self.noun(), self.bytes, if self.bytes == 1 { "" } else { "s" })
    }

    /// The bytes that a lane stores.
    fn data(&self, rows: &Rows<'_>, lane: usize) -> impl Iterator<Item = u8> {
        let dwords = (0..self.dwords()).map(move |dword| rows.words(SHADOW + self.dwords() + dword).get(lane));
        dwords.flat_map(u32::to_le_bytes).take(self.bytes.into())
    }
}

/// Moves shadows between the rows and memory's record of written bits.
///
/// # Safety
/// For each lane of the mask, `record` gives a pointer to as many bytes as the access has.
#[inline(always)]
unsafe fn move_shadows(site: &Site, rows: &mut Rows<'_>, mask: u64, record: impl Fn(usize) -> *mut u8) {
    // SAFETY: the caller's promise. Other threads touch the same bytes only where the kernel itself races.
    unsafe {
        if site.reads_shadow {
            for dword in 0..site.dwords() {
                let shadows = rows.result(dword);
                let mut fill = |written: &dyn Fn(*mut u8) -> u32| {
                    lanes_of(mask).for_each(|lane| shadows[lane] = !written(record(lane)))
                };
                match site.bytes {
                    1 => fill(&|at| u32::from(*at) | !0xff),
                    2 => fill(&|at| u32::from(at.cast::<u16>().read_unaligned()) | !0xffff),
                    _ => lanes_of(mask)
                        .for_each(|lane| shadows[lane] = !record(lane).cast::<u32>().add(dword).read_unaligned()),
                }
            }
        } else if site.writes_shadow {
            for dword in 0..site.dwords() {
                let shadows = rows.words(SHADOW + dword);
                lanes_of(mask).for_each(|lane| match (site.bytes, !shadows.get(lane), record(lane)) {
                    (1, written, at) => *at = written as u8,
                    (2, written, at) => at.cast::<u16>().write_unaligned(written as u16),
                    (_, written, at) => at.cast::<u32>().add(dword).write_unaligned(written),
                });
            }
        }
    }
}

/// As [`move_shadows`], for the first `lanes` lanes of a one-dword access, whose records follow each other.
#[inline(always)]
unsafe fn move_row(site: &Site, rows: &mut Rows<'_>, lanes: usize, record: *mut u32) {
    // SAFETY: the caller's promise.
    unsafe {
        if site.reads_shadow {
            for (lane, shadow) in rows.result(0)[..lanes].iter_mut().enumerate() {
                *shadow = !record.add(lane).read_unaligned();
            }
        } else if site.writes_shadow {
            for (lane, shadow) in rows.read_low(SHADOW)[..lanes].iter().enumerate() {
                record.add(lane).write_unaligned(!shadow);
            }
        }
    }
}

/// The number of lanes, if they are the wave's first and touch one dword after another.
#[inline(always)]
fn dense_lanes<T: Copy + Into<u64>>(site: &Site, mask: u64, addresses: &[T; 64]) -> Option<usize> {
    let lanes = mask.trailing_ones() as usize;
    let follows = |all, pair: (&T, &T)| all & ((*pair.0).into().wrapping_add(4) == (*pair.1).into());
    let is_row = site.bytes == 4 && lanes > 1 && lanes == mask.count_ones() as usize;
    (is_row && addresses.iter().zip(&addresses[1..lanes]).fold(true, follows)).then_some(lanes)
}

/// Whether every bit of a record says "written".
#[inline(always)]
fn all_written(record: &[u8]) -> bool {
    record.iter().fold(u8::MAX, |all, byte| all & byte) == u8::MAX
}

/// Gives lanes outside the mask the address of its first, so that whole rows can be worked on.
#[inline(always)]
fn spread<T: Copy>(addresses: &mut [T; 64], mask: u64) {
    let spare = addresses[mask.trailing_zeros() as usize];
    match mask {
        u64::MAX => {}
        0xffff_ffff => addresses[32..].fill(spare),
        _ => (0..64).for_each(|lane| addresses[lane] = if mask >> lane & 1 != 0 { addresses[lane] } else { spare }),
    }
}

impl Watcher<'_> {
    /// A closure that is written here would have these features, and could not be inlined into library code.
    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub(super) fn access(&mut self, id: u32, site: &Site, rows: &mut Rows<'_>) {
        self.any_space(id, site, rows);
    }

    #[inline(always)]
    fn any_space(&mut self, id: u32, site: &Site, rows: &mut Rows<'_>) {
        let (mut mask, wave) = (rows.mask(MASK), rows.wave());
        rows.clear_results();
        if let (Some(kind), true) = (site.lds_write, site.is_first && site.checks) {
            self.watch.races.issue_write(wave, kind);
        }
        if mask == 0 {
            return;
        }
        if site.checks {
            self.decide("an address", site.pc, wave, rows.mask(UNDEFINED_ADDRESS) & mask);
        }
        let is_shared = site.touch == Touch::Read
            && rows.is_uniform(ADDRESS)
            && !matches!(site.space, Space::Private | Space::Flat);
        if is_shared {
            mask = 1;
        }
        if site.checks && site.touch == Touch::Atomic {
            self.check_alignment(site, wave, mask, &rows.read(ADDRESS));
        }
        match site.space {
            Space::Local => self.local(id, site, rows, mask, rows.read_low(ADDRESS)),
            Space::Private => self.private(site, rows, mask, rows.read_low(ADDRESS)),
            Space::Global | Space::Constant => self.global(id, site, rows, mask, &mut rows.read(ADDRESS)),
            Space::Flat => self.flat(id, site, rows, mask),
        }
        if is_shared {
            rows.spread_results();
        }
    }

    #[inline(always)]
    fn flat(&mut self, id: u32, site: &Site, rows: &mut Rows<'_>, mask: u64) {
        let mut addresses = rows.read(ADDRESS);
        let within = |aperture: u64| {
            (0..64).map(|lane| u64::from(addresses[lane] >> 32 == aperture >> 32) << lane).sum::<u64>() & mask
        };
        let (local, private) = (within(LOCAL_APERTURE), within(PRIVATE_APERTURE));
        if local != 0 {
            self.local(id, site, rows, local, rows.read_low(ADDRESS));
        }
        if private != 0 {
            self.private(site, rows, private, rows.read_low(ADDRESS));
        }
        if mask != local | private {
            self.global(id, site, rows, mask & !(local | private), &mut addresses);
        }
    }

    fn check_alignment(&self, site: &Site, wave: usize, mask: u64, addresses: &[u64; 64]) {
        if let Some(lane) = lanes_of(mask).find(|&lane| addresses[lane] & u64::from(site.bytes - 1) != 0) {
            self.plan.report((Check::Memory, site.pc, 1), || Finding {
                places: vec![self.place(site.describe(), site.pc, wave, Some(lane))],
                notes: vec![format!("{:#x} is not a multiple of {}", addresses[lane], site.bytes)],
                ..Finding::new(Check::Memory, "misaligned atomic", format!("misaligned {}", site.describe()))
            });
        }
    }

    /// The lanes that stay within `size` bytes, and the bytes that hold all their accesses. The others are reported.
    #[inline(always)]
    fn bound(
        &self,
        site: &Site,
        wave: usize,
        mut mask: u64,
        addresses: &mut [u32; 64],
        (name, size): (&str, u32),
    ) -> (u64, std::ops::Range<u32>) {
        let fits = |address: u32| u64::from(address) + u64::from(site.bytes) <= size.into();
        spread(addresses, mask);
        let mut highest = addresses.iter().fold(0, |highest, &address| address.max(highest));
        if !fits(highest) {
            let outside: u64 = lanes_of(mask).map(|lane| u64::from(!fits(addresses[lane])) << lane).sum();
            let asks_for_zero = |lane: usize| {
                site.space == Space::Local && site.touch == Touch::Read && READS_ZERO.contains(&addresses[lane])
            };
            if let Some(lane) = lanes_of(outside).find(|&lane| site.checks && !asks_for_zero(lane)) {
                self.plan.report((Check::Memory, site.pc, 0), || Finding {
                    places: vec![self.place(site.describe(), site.pc, wave, Some(lane))],
                    notes: vec![format!(
                        "the address is {}, and there are {size} bytes of {name}",
                        addresses[lane] as i32
                    )],
                    ..Finding::new(
                        Check::Memory,
                        "out of bounds",
                        format!("out of bounds: {} in {name}", site.describe()),
                    )
                });
            }
            mask &= !outside;
            if mask == 0 {
                return (0, 0..0);
            }
            spread(addresses, mask);
            highest = addresses.iter().fold(0, |highest, &address| address.max(highest));
        }
        (mask, addresses.iter().fold(highest, |lowest, &address| address.min(lowest))..highest + u32::from(site.bytes))
    }

    #[inline(always)]
    fn local(&mut self, id: u32, site: &Site, rows: &mut Rows<'_>, mask: u64, mut addresses: [u32; 64]) {
        let (wave, plan) = (rows.wave(), self.plan);
        let (mask, extent) =
            self.bound(site, wave, mask, &mut addresses, ("LDS", self.launch.dispatch.group_segment_size));
        if mask == 0 {
            return;
        }
        if site.reads_shadow || site.writes_shadow {
            let (record, used) = (&mut self.watch.local, extent.start as usize..extent.end as usize);
            if site.writes_shadow || used.len() > 64 * usize::from(site.bytes) * 4 || !all_written(&record[used]) {
                let start = record.as_mut_ptr();
                // SAFETY: the record has the size of LDS, within which the lanes of the mask stay.
                unsafe {
                    match dense_lanes(site, mask, &addresses) {
                        Some(lanes) => move_row(site, rows, lanes, start.add(addresses[0] as usize).cast()),
                        None => move_shadows(site, rows, mask, |lane| start.add(addresses[lane % 64] as usize)),
                    }
                }
            }
        }
        if !site.checks {
            return;
        }
        let direct_loads_in_flight = self.watch.waves[wave].in_flight.lds_writes[1];
        let access =
            race::Access { site, probe: id, wave, mask, addresses: &addresses, extent, direct_loads_in_flight };
        let is_unchanged = |lane: usize| {
            site.data(rows, lane).eq(rows.local()[addresses[lane] as usize..][..site.bytes.into()].iter().copied())
        };
        if let Some(conflict) = self.watch.races.access(&access, |probe| plan.site(probe), is_unchanged) {
            self.report_conflict(site, wave, addresses[conflict.lane], conflict);
        }
    }

    #[cold]
    fn report_conflict(
        &self,
        site: &Site,
        wave: usize,
        address: u32,
        Conflict { lane, earlier, is_unfinished }: Conflict,
    ) {
        let Some(other) = self.plan.site(earlier.probe()) else { return };
        let check = if is_unfinished { Check::Wait } else { Check::Race };
        self.plan.report((check, site.pc.min(other.pc), site.pc.max(other.pc)), || {
            let places = vec![
                self.place(site.describe(), site.pc, wave, Some(lane)),
                self.place(other.describe(), other.pc, earlier.wave(), None),
            ];
            let (kind, title, note) = match other.lds_write.filter(|_| is_unfinished) {
                Some(write) => {
                    let counter = write.queue().counter(self.plan.source.code.target.generation());
                    let before = if earlier.wave() == wave { "the read" } else { "the barrier" };
                    let note = format!("the writing wave must wait for {counter} before {before}");
                    ("missing wait", format!("LDS address {address} is read before its value has arrived"), note)
                }
                None => {
                    let title =
                        format!("{} and {} of LDS address {address} by different waves", site.noun(), other.noun());
                    ("race", title, "no barrier lies between them".into())
                }
            };
            Finding { places, notes: vec![note], ..Finding::new(check, kind, title) }
        });
    }

    #[inline(always)]
    fn private(&mut self, site: &Site, rows: &mut Rows<'_>, mask: u64, mut addresses: [u32; 64]) {
        let size = self.launch.dispatch.private_segment_size;
        let (mask, _) = self.bound(site, rows.wave(), mask, &mut addresses, ("scratch", size));
        let (first, start) = (rows.wave() * self.plan.wave_size as usize, self.watch.private.as_mut_ptr());
        // SAFETY: when there are shadows, the record has `size` bytes for each lane, within which these lanes stay.
        unsafe {
            move_shadows(site, rows, mask, |lane| {
                start.add((first + lane) * size as usize + addresses[lane % 64] as usize)
            })
        };
    }

    #[inline(always)]
    fn global(&mut self, id: u32, site: &Site, rows: &mut Rows<'_>, mut mask: u64, addresses: &mut [u64; 64]) {
        if site.checks && (site.coherent || site.acquires) {
            self.watch.races.synchronise(site, rows.wave());
            self.watch.has_acquired |= site.acquires;
        }
        // Compilers widen scalar loads, to the end of what they know to be readable on a GPU.
        let needed = if site.space == Space::Constant { 1 } else { site.bytes.into() };
        spread(addresses, mask);
        let mut has_strayed = false;
        while let Some(lane) = lanes_of(mask).next() {
            let address = addresses[lane];
            let known = self.watch.memos[id as usize].block.take().filter(|block| block.holds(address, needed));
            let Some(block) = known.or_else(|| self.find(address, needed)) else {
                if site.checks && !std::mem::replace(&mut has_strayed, true) {
                    self.report_stray(site, rows.wave(), lane, address);
                }
                mask &= !(1 << lane);
                continue;
            };
            let (start, room) =
                (block.bounds.start, (block.bounds.end - block.bounds.start).saturating_sub(u64::from(site.bytes) - 1));
            let fits = |address: &u64| address.wrapping_sub(start) < room;
            let inside = match addresses.iter().fold(true, |all, address| all & fits(address)) {
                true => mask,
                false => lanes_of(mask).map(|lane| u64::from(fits(&addresses[lane])) << lane).sum(),
            };
            if let Some(distance) = block.shadow_distance() {
                // SAFETY: the block's record has its size, within which these lanes stay.
                unsafe {
                    match dense_lanes(site, inside, addresses) {
                        Some(lanes) => move_row(site, rows, lanes, addresses[0].wrapping_add(distance) as *mut u32),
                        None => move_shadows(site, rows, inside, |lane| {
                            addresses[lane % 64].wrapping_add(distance) as *mut u8
                        }),
                    }
                };
            }
            if site.checks && self.plan.checker.wants(Check::GlobalRace) {
                self.check_workgroups(id, site, rows, inside, addresses, &block);
            }
            self.watch.memos[id as usize].block = Some(block);
            mask &= !(inside | 1 << lane);
        }
    }

    #[cold]
    fn find(&self, address: u64, bytes: u64) -> Option<Arc<Block>> {
        let memory = self.launch.dispatch.memory;
        self.plan.checker.allocations.holding(address, bytes).or_else(|| {
            // Under XNACK, a kernel may touch the program's own heap and stacks.
            let is_in_allocation = memory.map().nearest(address).is_some_and(|near| near.pages().contains(&address));
            let span = (!is_in_allocation).then(|| memory.lookup(address))??;
            let allocation = Allocation { start: span.start, size: span.length, kind: AllocationKind::Locked };
            Some(Arc::new(Block::new(allocation, span.start..span.start + span.length, HostStack::default(), None)))
        })
    }

    #[cold]
    fn report_stray(&self, site: &Site, wave: usize, lane: usize, address: u64) {
        self.plan.report((Check::Memory, site.pc, 0), || {
            let (kind, note, stacks) = self.plan.checker.allocations.explain(address, site.bytes.into());
            let mut places = vec![self.place(site.describe(), site.pc, wave, Some(lane))];
            places.extend(stacks.iter().map(|(label, stack)| Place {
                label: (*label).into(),
                frames: stack.frames(),
                ..Place::default()
            }));
            Finding {
                places,
                notes: vec![note],
                ..Finding::new(Check::Memory, kind, format!("{kind}: {} in global memory", site.describe()))
            }
        });
    }

    #[inline(never)]
    fn check_workgroups(&self, id: u32, site: &Site, rows: &Rows<'_>, mask: u64, addresses: &[u64; 64], block: &Block) {
        if site.coherent
            || site.acquires
            || site.bytes < 4
            || self.launch.dispatch.memory.lookup(block.bounds.start).is_none()
        {
            return;
        }
        let (own, mut conflict) = (Visit { group: self.launch.number_of(self.watch.id), probe: id }, None);
        for lane in lanes_of(mask).filter(|&lane| addresses[lane].is_multiple_of(4)) {
            // SAFETY: the bytes are within an allocation that the kernel may read, which the launch keeps mapped.
            let old =
                unsafe { std::slice::from_raw_parts((addresses[lane] & !ALIAS_BIT) as *const u8, site.bytes.into()) };
            let write = (site.touch == Touch::Write).then(|| site.data(rows, lane).ne(old.iter().copied()));
            for address in (addresses[lane]..).step_by(4).take(site.dwords()) {
                let history = block.history(&self.plan.checker.allocations.arena, address);
                let earlier = history.and_then(|history| visit(history, own, write, &self.launch.groups));
                conflict = conflict.or(earlier.map(|earlier| (lane, address, earlier)));
            }
        }
        let Some((lane, address, earlier)) = conflict.filter(|_| !self.watch.has_acquired) else { return };
        let Some(other) = self.plan.site(earlier.probe) else { return };
        self.plan.report((Check::GlobalRace, site.pc.min(other.pc), site.pc.max(other.pc)), || {
            let theirs = Place {
                workgroup: Some(self.launch.id_of(earlier.group)),
                ..self.plan.place(other.describe(), other.pc)
            };
            let title = format!("{} and {} of global memory by different workgroups", site.noun(), other.noun());
            Finding {
                places: vec![self.place(site.describe(), site.pc, rows.wave(), Some(lane)), theirs],
                notes: vec![format!(
                    "{address:#x} is {} bytes into {}",
                    address - block.bounds.start,
                    block.allocation
                )],
                ..Finding::new(Check::GlobalRace, "race", title)
            }
        });
    }
}
