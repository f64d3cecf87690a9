//! Loads and stores. Eight lanes that are in range go together; anything else goes lane by lane.

use std::arch::x86_64::*;
use std::mem::transmute;

use wavelift_ir::{ALIAS_BIT, Access, LOCAL_APERTURE, Op, PRIVATE_APERTURE, Space, Window};

use crate::machine::{Machine, Touch};
use crate::step::{CHUNK, Detail, Handler, Operand, Step, handler, lanes_of};

const MOST_BYTES: usize = 64;

/// What one lane's address names.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Global(u64),
    Local(u32),
    Private(u32),
}

impl Place {
    #[inline(always)]
    pub fn new(space: Space, address: u64) -> Self {
        match space {
            Space::Local => Self::Local(address as u32),
            Space::Private => Self::Private(address as u32),
            Space::Flat if address >> 32 == LOCAL_APERTURE >> 32 => Self::Local(address as u32),
            Space::Flat if address >> 32 == PRIVATE_APERTURE >> 32 => Self::Private(address as u32),
            _ => Self::Global(address),
        }
    }
}

impl Machine<'_> {
    #[inline(always)]
    fn window(&self, detail: &Detail) -> Window {
        // SAFETY: `Memory` has a window for each access.
        unsafe { *self.memory.windows.add(detail.window as usize) }
    }

    /// Whether a lane may touch some global memory. If not, the fault is recorded.
    #[inline(always)]
    pub(crate) fn permits(&mut self, detail: &Detail, lane: usize, address: u64, bytes: usize, touch: Touch) -> bool {
        self.window(detail).holds(address, bytes) || self.look_up(detail, lane, address, bytes, touch)
    }

    #[cold]
    fn look_up(&mut self, detail: &Detail, lane: usize, address: u64, bytes: usize, touch: Touch) -> bool {
        let find = |address| {
            let span = self.memory.device.lookup(address).filter(|span| span.writable || touch == Touch::Read)?;
            Some(Window { start: span.start, length: span.length })
        };
        let rest_is_valid = |window: &Window| {
            let end = window.start + window.length;
            window.holds(address, bytes) || find(end).is_some_and(|next| next.holds(address + bytes as u64 - 1, 1))
        };
        let Some(window) = find(address).filter(rest_is_valid) else {
            self.fault(detail, lane, address, bytes, touch);
            return false;
        };
        if address & ALIAS_BIT == 0 {
            // SAFETY: `Memory` has a window for each access.
            unsafe { *self.memory.windows.add(detail.window as usize) = window };
        }
        true
    }

    #[inline(always)]
    fn private_byte(&self, lane: usize, address: u32) -> *mut u8 {
        self.scratch.wrapping_add((address as usize & !3) * self.wave_size + lane * 4 + address as usize % 4)
    }

    /// Loads one lane's bytes. Returns false after a fault.
    #[inline(always)]
    pub(crate) unsafe fn read(&mut self, detail: &Detail, lane: usize, place: Place, into: &mut [u8]) -> bool {
        let (local, local_size) = (self.memory.local, self.memory.local_size);
        // SAFETY: each byte is within a span of the device, or within the sizes that `Memory` gives.
        unsafe {
            match place {
                Place::Global(address) if self.permits(detail, lane, address, into.len(), Touch::Read) => {
                    copy_whole((address & !ALIAS_BIT) as *const u8, into.as_mut_ptr(), into.len());
                }
                Place::Global(_) => return false,
                Place::Local(address) if address as usize + into.len() <= local_size as usize => {
                    copy_whole(local.add(address as usize), into.as_mut_ptr(), into.len());
                }
                Place::Local(address) => {
                    (0..).map(|index| address.wrapping_add(index)).zip(into).for_each(|(at, byte)| {
                        *byte = if at < local_size { *local.add(at as usize) } else { 0 };
                    })
                }
                Place::Private(address) => {
                    for (at, piece) in (0..).map(|index| address.wrapping_add(4 * index)).zip(into.chunks_mut(4)) {
                        if at as usize + piece.len() > self.memory.private_size as usize {
                            piece.fill(0);
                        } else if at as usize % 4 + piece.len() <= 4 {
                            copy_whole(self.private_byte(lane, at), piece.as_mut_ptr(), piece.len());
                        } else {
                            (at..).zip(piece).for_each(|(at, byte)| *byte = *self.private_byte(lane, at));
                        }
                    }
                }
            }
        }
        true
    }

    /// Stores one lane's bytes. Returns false after a fault.
    #[inline(always)]
    pub(crate) unsafe fn write(&mut self, detail: &Detail, lane: usize, place: Place, from: &[u8]) -> bool {
        // SAFETY: each byte is within a writable span of the device, or within the sizes that `Memory` gives.
        unsafe {
            match place {
                Place::Global(address) if self.permits(detail, lane, address, from.len(), Touch::Write) => {
                    copy_whole(from.as_ptr(), (address & !ALIAS_BIT) as *mut u8, from.len());
                }
                Place::Global(_) => return false,
                Place::Local(address) => {
                    for (at, piece) in (0..).map(|index| address.wrapping_add(4 * index)).zip(from.chunks(4)) {
                        if at as usize + piece.len() <= self.memory.local_size as usize {
                            copy_whole(piece.as_ptr(), self.memory.local.add(at as usize), piece.len());
                        }
                    }
                }
                Place::Private(address) if address as usize + from.len() > self.memory.private_size as usize => {
                    self.fault(detail, lane, PRIVATE_APERTURE + u64::from(address), from.len(), Touch::Write);
                    return false;
                }
                Place::Private(address) => {
                    for (at, piece) in (address..).step_by(4).zip(from.chunks(4)) {
                        if at as usize % 4 + piece.len() <= 4 {
                            copy_whole(piece.as_ptr(), self.private_byte(lane, at), piece.len());
                        } else {
                            (at..).zip(piece).for_each(|(at, byte)| *self.private_byte(lane, at) = *byte);
                        }
                    }
                }
            }
        }
        true
    }
}

/// Copies in the widest pieces, so that a racing thread sees each aligned piece whole, as it would on a GPU.
#[inline(always)]
unsafe fn copy_whole(from: *const u8, to: *mut u8, bytes: usize) {
    macro_rules! piece {
        ($at:expr, $class:ident, $load:literal, $store:literal) => {
            // SAFETY: the caller's ranges hold the piece. Assembly, because Rust's own accesses may not race.
            unsafe {
                std::arch::asm!(
                    $load, $store, from = in(reg) from.add($at), to = in(reg) to.add($at), x = out($class) _,
                    options(nostack, preserves_flags),
                )
            }
        };
    }
    let mut at = 0;
    while bytes - at >= 16 {
        piece!(at, xmm_reg, "vmovdqu {x}, [{from}]", "vmovdqu [{to}], {x}");
        at += 16;
    }
    if bytes & 8 != 0 {
        piece!(at, reg, "mov {x}, [{from}]", "mov [{to}], {x}");
        at += 8;
    }
    match bytes & 7 {
        4 => piece!(at, reg, "mov {x:e}, [{from}]", "mov [{to}], {x:e}"),
        2 => piece!(at, reg, "movzx {x:e}, word ptr [{from}]", "mov [{to}], {x:x}"),
        1 => piece!(at, reg, "movzx {x:e}, byte ptr [{from}]", "mov [{to}], {x:l}"),
        _ => {}
    }
}

/// Runs some lanes of any load or store, one after another. Returns false after a fault.
#[target_feature(enable = "avx2,bmi1")]
#[inline(never)]
unsafe fn lane_by_lane(detail: &Detail, frame: *mut u8, machine: &mut Machine<'_>, mask: u64) -> bool {
    let (Op::Load(access) | Op::Store(access)) = detail.op else { unreachable!("chosen for a load or a store") };
    let (bytes, mut dwords) = (usize::from(access.bytes), [0u32; MOST_BYTES / 4]);
    // SAFETY: the promises of `Handler`.
    lanes_of(mask).all(|lane| unsafe {
        let place = Place::new(access.space, detail.args[1].get(frame, lane));
        if detail.results.is_empty() {
            dwords.iter_mut().zip(&detail.args[2..]).for_each(|(dword, arg)| *dword = arg.get(frame, lane) as u32);
            return machine.write(detail, lane, place, &bytemuck::bytes_of(&dwords)[..bytes]);
        }
        let valid = machine.read(detail, lane, place, &mut bytemuck::bytes_of_mut(&mut dwords)[..bytes]);
        for (result, &dword) in detail.results.iter().zip(&dwords) {
            if result.uniform { result.splat(frame, dword.into()) } else { result.set(frame, lane, dword.into()) }
        }
        valid
    })
}

/// Where the lanes of a chunk point, if all are known to be in range.
enum Chunk {
    /// Each lane's first dword follows that of the lane before.
    Dense(*mut u8),
    /// All lanes have this address.
    Shared(*mut u8),
    Scattered([*mut u8; CHUNK]),
    Doubtful,
}

#[inline(always)]
unsafe fn all(condition: __m256i) -> bool {
    // SAFETY: the host has AVX2.
    unsafe { _mm256_movemask_epi8(condition) == -1 }
}

/// All ones in each lane that is in `active`.
#[inline(always)]
unsafe fn lane_mask(active: u8) -> __m256i {
    // SAFETY: the host has AVX2.
    unsafe {
        let bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
        _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32(active.into()), bits), bits)
    }
}

/// For LDS and scratch. Lanes outside `active` are given the place of one that is in it.
#[inline(always)]
unsafe fn locate_near(row: *const u32, machine: &Machine<'_>, access: Access, first: usize, active: u8) -> Chunk {
    let (is_local, bytes) = (matches!(access.space, Space::Local), u32::from(access.bytes));
    let size = if is_local { machine.memory.local_size } else { machine.memory.private_size };
    let Some(last) = size.checked_sub(bytes) else { return Chunk::Doubtful };
    // SAFETY: the row has a chunk of addresses, and the host has AVX2.
    unsafe {
        let (leader, mask) = (active.trailing_zeros() as usize, lane_mask(active));
        let lead = *row.add(leader);
        let spare = _mm256_set1_epi32(lead as i32);
        let at = _mm256_blendv_epi8(spare, _mm256_loadu_si256(row.cast()), mask);
        if !all(_mm256_cmpeq_epi32(_mm256_min_epu32(at, _mm256_set1_epi32(last as i32)), at)) {
            return Chunk::Doubtful;
        }
        let (steps, is_shared) = (_mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28), all(_mm256_cmpeq_epi32(at, spare)));
        let (base, offsets) = if is_local {
            if is_shared {
                return Chunk::Shared(machine.memory.local.add(lead as usize));
            } else if bytes == 4 && all(_mm256_cmpeq_epi32(at, _mm256_add_epi32(spare, steps))) {
                return Chunk::Dense(machine.memory.local.add(lead as usize));
            }
            (machine.memory.local, at)
        } else {
            let is_huge = size as usize * machine.wave_size > u32::MAX as usize;
            if is_huge || _mm256_testz_si256(at, _mm256_set1_epi32(bytes.min(4) as i32 - 1)) == 0 {
                return Chunk::Doubtful;
            } else if bytes >= 4 && active == u8::MAX && is_shared {
                return Chunk::Dense(machine.private_byte(first, lead));
            }
            let (three, wave) = (_mm256_set1_epi32(3), _mm256_set1_epi32(machine.wave_size as i32));
            let owner = _mm256_blendv_epi8(_mm256_set1_epi32(4 * leader as i32), steps, mask);
            let dword = _mm256_mullo_epi32(_mm256_andnot_si256(three, at), wave);
            (
                machine.private_byte(first, 0),
                _mm256_add_epi32(dword, _mm256_or_si256(owner, _mm256_and_si256(at, three))),
            )
        };
        let base = _mm256_set1_epi64x(base.expose_provenance() as i64);
        let low = _mm256_add_epi64(base, _mm256_cvtepu32_epi64(_mm256_castsi256_si128(offsets)));
        let high = _mm256_add_epi64(base, _mm256_cvtepu32_epi64(_mm256_extracti128_si256::<1>(offsets)));
        Chunk::Scattered(transmute::<[__m256i; 2], [*mut u8; CHUNK]>([low, high]))
    }
}

/// For global memory. Lanes outside `active` are given the place of one that is in it.
#[inline(always)]
unsafe fn locate_far(row: *const u64, window: Window, bytes: usize, active: u8) -> Chunk {
    // SAFETY: the row has a chunk of addresses, and the host has AVX2.
    unsafe {
        let lead = *row.add(active.trailing_zeros() as usize);
        let spare = _mm256_set1_epi64x(lead as i64);
        let (mut low, mut high) = (_mm256_loadu_si256(row.cast()), _mm256_loadu_si256(row.add(4).cast()));
        if active != u8::MAX {
            let mask = lane_mask(active);
            low = _mm256_blendv_epi8(spare, low, _mm256_cvtepi32_epi64(_mm256_castsi256_si128(mask)));
            high = _mm256_blendv_epi8(spare, high, _mm256_cvtepi32_epi64(_mm256_extracti128_si256::<1>(mask)));
        }
        let low_follows = _mm256_cmpeq_epi64(low, _mm256_add_epi64(spare, _mm256_setr_epi64x(0, 4, 8, 12)));
        let high_follows = _mm256_cmpeq_epi64(high, _mm256_add_epi64(spare, _mm256_setr_epi64x(16, 20, 24, 28)));
        if bytes == 4 && all(_mm256_and_si256(low_follows, high_follows)) && window.holds(lead, 4 * CHUNK) {
            return Chunk::Dense(lead as *mut u8);
        }
        // AVX2 compares signed numbers only, so both sides are moved by half the range.
        let start = _mm256_set1_epi64x(window.start as i64 ^ i64::MIN);
        let room = _mm256_set1_epi64x(window.length.saturating_sub(bytes as u64 - 1) as i64 ^ i64::MIN);
        let low_fits = _mm256_cmpgt_epi64(room, _mm256_sub_epi64(low, start));
        match all(_mm256_and_si256(low_fits, _mm256_cmpgt_epi64(room, _mm256_sub_epi64(high, start)))) {
            true => Chunk::Scattered(transmute::<[__m256i; 2], [*mut u8; CHUNK]>([low, high])),
            false => Chunk::Doubtful,
        }
    }
}

#[inline(always)]
unsafe fn read_element(at: *const u8, bytes: u8) -> u32 {
    // SAFETY: the caller has checked the address.
    unsafe {
        match bytes {
            1 => (*at).into(),
            2 => at.cast::<u16>().read_unaligned().into(),
            _ => at.cast::<u32>().read_unaligned(),
        }
    }
}

/// Stores what one lane of a chunk has for it. Up to 16 bytes go in one piece: before gfx942, nothing marks a store as
/// atomic.
#[inline(always)]
unsafe fn write_lane(
    at: *mut u8,
    pitch: usize,
    bytes: u8,
    data: &[Operand],
    frame: *mut u8,
    (chunk, lane): (usize, usize),
) {
    // SAFETY: the frame holds the operands, and the caller has checked the address.
    unsafe {
        let dword = |index: usize| *data[index].chunk::<i32>(frame, chunk).cast::<i32>().add(lane);
        match (bytes, pitch) {
            (1, _) => *at = dword(0) as u8,
            (2, _) => at.cast::<u16>().write_unaligned(dword(0) as u16),
            (8, 4) => {
                let whole = _mm_setr_epi32(dword(0), dword(1), 0, 0);
                std::arch::asm!("vmovq [{}], {}", in(reg) at, in(xmm_reg) whole, options(nostack, preserves_flags));
            }
            (16, 4) => {
                let whole = _mm_setr_epi32(dword(0), dword(1), dword(2), dword(3));
                std::arch::asm!("vmovdqu [{}], {}", in(reg) at, in(xmm_reg) whole, options(nostack, preserves_flags));
            }
            _ => (0..data.len()).for_each(|index| at.add(index * pitch).cast::<i32>().write_unaligned(dword(index))),
        }
    }
}

/// Returns false after a fault. There are no closures here, because they would lose the caller's vector instructions.
#[inline(always)]
unsafe fn transfer(step: &Step, frame: *mut u8, machine: &mut Machine<'_>, access: Access, store: bool) -> bool {
    let (detail, bytes) = (machine.detail(step), access.bytes);
    let data = &(if store { &detail.args[2..] } else { &detail.results[..] })[..usize::from(bytes).div_ceil(4)];
    let pitch = if matches!(access.space, Space::Private) { 4 * machine.wave_size } else { 4 };
    // SAFETY: the promises of `Handler`; a chunk that is not doubtful has had its addresses checked.
    unsafe {
        let mask = step.mask(frame, 0) & machine.lanes;
        machine.has_written |= store && mask != 0 && !matches!(access.space, Space::Local | Space::Private);
        for chunk in 0..usize::from(step.chunks) {
            let active = (mask >> (chunk * CHUNK)) as u8;
            let row = frame.add(step.args[1] as usize + chunk * usize::from(step.strides[1]));
            let located = match access.space {
                _ if active == 0 => Chunk::Doubtful,
                Space::Local | Space::Private => locate_near(row.cast(), machine, access, chunk * CHUNK, active),
                _ => locate_far(row.cast(), machine.window(detail), bytes.into(), active),
            };
            match located {
                Chunk::Dense(start) => {
                    for (dword, operand) in data.iter().enumerate() {
                        let (at, row) = (start.add(dword * pitch).cast::<[u32; CHUNK]>(), operand.chunk(frame, chunk));
                        if store { at.write_unaligned(*row) } else { *row = at.read_unaligned() }
                    }
                }
                Chunk::Shared(at) if store => {
                    write_lane(at, pitch, bytes, data, frame, (chunk, active.ilog2() as usize))
                }
                Chunk::Shared(at) => {
                    for (dword, operand) in data.iter().enumerate() {
                        *operand.chunk(frame, chunk) = [read_element(at.add(dword * pitch), bytes); CHUNK];
                    }
                }
                Chunk::Scattered(starts) if store => {
                    for (lane, &at) in starts.iter().enumerate() {
                        if active >> lane & 1 != 0 {
                            write_lane(at, pitch, bytes, data, frame, (chunk, lane));
                        }
                    }
                }
                Chunk::Scattered(starts) => {
                    for (dword, operand) in data.iter().enumerate() {
                        let mut values = [0; CHUNK];
                        for lane in 0..CHUNK {
                            values[lane] = read_element(starts[lane].add(dword * pitch), bytes);
                        }
                        *operand.chunk(frame, chunk) = values;
                    }
                }
                Chunk::Doubtful => {
                    for operand in if store { &[] } else { data } {
                        *operand.chunk(frame, chunk) = [0u32; CHUNK];
                    }
                    if active != 0 && !lane_by_lane(detail, frame, machine, u64::from(active) << (chunk * CHUNK)) {
                        return false;
                    }
                }
            }
        }
    }
    true
}

macro_rules! by_access {
    ($access:expr, $store:literal) => {
        match ($access.space, $access.bytes) {
            _ if $access.coherent && $access.bytes > 4 => handler!(|step, frame, machine| {
                if !lane_by_lane(machine.detail(step), frame, machine, step.mask(frame, 0) & machine.lanes) {
                    return std::ptr::null();
                }
            }),
            (Space::Local, 4) => by_access!(@ $store, |_access| Access::plain(Space::Local, 4)),
            (Space::Local, _) => by_access!(@ $store, |access| Access::plain(Space::Local, access.bytes)),
            (Space::Private, _) => by_access!(@ $store, |access| Access::plain(Space::Private, access.bytes)),
            (_, 4) => by_access!(@ $store, |_access| Access::plain(Space::Global, 4)),
            _ => by_access!(@ $store, |access| Access::plain(Space::Global, access.bytes)),
        }
    };
    (@ $store:literal, |$name:ident| $known:expr) => {
        handler!(|step, frame, machine| {
            let (Op::Load($name) | Op::Store($name)) = machine.detail(step).op else { unreachable!("not an access") };
            if !transfer(step, frame, machine, $known, $store) {
                return std::ptr::null();
            }
        })
    };
}

/// Where a uniform load of whole dwords points, if it is plainly in range and nothing races with it.
#[inline(always)]
unsafe fn plain_uniform_place(detail: &Detail, frame: *mut u8, machine: &Machine<'_>) -> Option<*const u8> {
    let Op::Load(Access { space, bytes: bytes @ 4.., coherent: false }) = detail.op else { return None };
    // SAFETY: the frame holds the operand.
    let address = unsafe { detail.args[1].get(frame, 0) };
    if matches!(space, Space::Local) {
        let fits = address + u64::from(bytes) <= machine.memory.local_size.into();
        return fits.then_some(machine.memory.local.wrapping_add(address as usize));
    }
    machine.window(detail).holds(address, bytes.into()).then_some(address as *const u8)
}

pub(crate) fn load(access: Access, uniform: bool) -> Handler {
    if !uniform {
        return by_access!(access, false);
    }
    handler!(|step, frame, machine| {
        let (detail, mask) = (machine.detail(step), step.mask(frame, 0) & machine.lanes);
        if mask == 0 {
            for result in &detail.results {
                *result.chunk(frame, 0) = [0u32; CHUNK];
            }
        } else if let Some(at) = plain_uniform_place(detail, frame, machine) {
            for (dword, result) in detail.results.iter().enumerate() {
                *result.chunk(frame, 0) = [read_element(at.add(4 * dword), 4); CHUNK];
            }
        } else if !lane_by_lane(detail, frame, machine, mask & mask.wrapping_neg()) {
            return std::ptr::null();
        }
    })
}

pub(crate) fn store(access: Access) -> Handler {
    by_access!(access, true)
}
