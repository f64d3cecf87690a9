//! Loads and stores. Eight lanes that are in range go together; anything else goes lane by lane.

use wavelift_ir::{ALIAS_BIT, Access, LOCAL_APERTURE, Op, PRIVATE_APERTURE, Space};

use crate::machine::{Machine, Touch, Window};
use crate::step::{CHUNK, Detail, Handler, Step, handler, lanes_of};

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
    /// Lane 0's first dword. The other lanes' follow it. With the bytes from each dword to a lane's next.
    Dense(*mut u8, usize),
    /// Each lane's first dword, and the bytes from each dword to the next.
    Scattered([*mut u8; CHUNK], usize),
    Doubtful,
}

/// Lanes outside `active` get a copy of an active lane's address.
#[inline(always)]
unsafe fn locate(
    step: &Step,
    frame: *mut u8,
    machine: &Machine<'_>,
    access: Access,
    chunk: usize,
    active: u8,
) -> Chunk {
    let bytes = usize::from(access.bytes);
    let row = frame.wrapping_add(step.args[1] as usize + chunk * usize::from(step.strides[1]));
    macro_rules! addresses {
        ($T:ty) => {{
            // SAFETY: the caller's frame holds the step's operands.
            let mut addresses = unsafe { *row.cast::<[$T; CHUNK]>() };
            if active != u8::MAX {
                let spare = addresses[active.trailing_zeros() as usize % CHUNK];
                addresses = std::array::from_fn(|lane| if active >> lane & 1 != 0 { addresses[lane] } else { spare });
            }
            addresses
        }};
    }
    macro_rules! every {
        (|$lane:ident| $holds:expr) => {
            (0..CHUNK).fold(true, |all, $lane| all & $holds)
        };
    }
    let room = |size: u32| size.saturating_sub(bytes as u32 - 1);
    match access.space {
        Space::Local => {
            let (at, room, base) = (addresses!(u32), room(machine.memory.local_size), machine.memory.local);
            if !every!(|lane| at[lane] < room) {
                Chunk::Doubtful
            } else if bytes == 4 && every!(|lane| at[lane] == at[0].wrapping_add(4 * lane as u32)) {
                Chunk::Dense(base.wrapping_add(at[0] as usize), 4)
            } else {
                Chunk::Scattered(at.map(|at| base.wrapping_add(at as usize)), 4)
            }
        }
        Space::Private => {
            let (at, room, pitch) = (addresses!(u32), room(machine.memory.private_size), 4 * machine.wave_size);
            let first = chunk * CHUNK;
            if !every!(|lane| (at[lane] < room) & (at[lane] % bytes.min(4) as u32 == 0)) {
                Chunk::Doubtful
            } else if bytes >= 4 && active == u8::MAX && every!(|lane| at[lane] == at[0]) {
                Chunk::Dense(machine.private_byte(first, at[0]), pitch)
            } else {
                let spare = active.trailing_zeros() as usize;
                let owner = |lane: usize| first + if active >> lane & 1 != 0 { lane } else { spare };
                Chunk::Scattered(std::array::from_fn(|lane| machine.private_byte(owner(lane), at[lane])), pitch)
            }
        }
        _ => {
            let (at, window) = (addresses!(u64), machine.window(machine.detail(step)));
            let dense = bytes == 4 && every!(|lane| at[lane] == at[0].wrapping_add(4 * lane as u64));
            if dense && window.holds(at[0], 4 * CHUNK) {
                Chunk::Dense(at[0] as *mut u8, 4)
            } else if every!(|lane| window.holds(at[lane], bytes)) {
                Chunk::Scattered(at.map(|at| at as *mut u8), 4)
            } else {
                Chunk::Doubtful
            }
        }
    }
}

/// Returns false after a fault.
#[inline(always)]
unsafe fn transfer(step: &Step, frame: *mut u8, machine: &mut Machine<'_>, access: Access, store: bool) -> bool {
    let detail = machine.detail(step);
    let data = if store { &detail.args[2..] } else { &detail.results[..] };
    let data = &data[..access.dwords()];
    // SAFETY: the promises of `Handler`; `locate` has checked the addresses.
    unsafe {
        let mask = step.mask(frame, 0) & machine.lanes;
        for chunk in 0..usize::from(step.chunks) {
            let active = (mask >> (chunk * CHUNK)) as u8;
            let row = |dword: usize| data[dword].chunk::<u32>(frame, chunk);
            if active == 0 {
                if !store && access.bytes < 4 {
                    *row(0) = [0; CHUNK];
                }
                continue;
            }
            match locate(step, frame, machine, access, chunk, active) {
                Chunk::Dense(start, pitch) => (0..data.len()).for_each(|dword| {
                    let at = start.add(dword * pitch).cast::<[u32; CHUNK]>();
                    if store { at.write_unaligned(*row(dword)) } else { *row(dword) = at.read_unaligned() }
                }),
                Chunk::Scattered(starts, pitch) if store => lanes_of(active.into()).for_each(|lane| {
                    let (at, lane) = (starts[lane % CHUNK], lane % CHUNK);
                    match access.bytes {
                        1 => *at = (*row(0))[lane] as u8,
                        2 => at.cast::<u16>().write_unaligned((*row(0))[lane] as u16),
                        _ => (0..data.len())
                            .for_each(|dword| at.add(dword * pitch).cast::<u32>().write_unaligned((*row(dword))[lane])),
                    }
                }),
                Chunk::Scattered(starts, pitch) => (0..data.len()).for_each(|dword| {
                    *row(dword) = starts.map(|at| match access.bytes {
                        1 => (*at).into(),
                        2 => at.cast::<u16>().read_unaligned().into(),
                        _ => at.add(dword * pitch).cast::<u32>().read_unaligned(),
                    });
                }),
                Chunk::Doubtful => {
                    if !store {
                        (0..data.len()).for_each(|dword| *row(dword) = [0; CHUNK]);
                    }
                    if !lane_by_lane(detail, frame, machine, u64::from(active) << (chunk * CHUNK)) {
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

pub(crate) fn load(access: Access, uniform: bool) -> Handler {
    if !uniform {
        return by_access!(access, false);
    }
    handler!(|step, frame, machine| {
        let (detail, mask) = (machine.detail(step), step.mask(frame, 0) & machine.lanes);
        if mask == 0 {
            detail.results.iter().for_each(|result| result.splat(frame, 0));
        } else if !lane_by_lane(detail, frame, machine, mask & mask.wrapping_neg()) {
            return std::ptr::null();
        }
    })
}

pub(crate) fn store(access: Access) -> Handler {
    by_access!(access, true)
}
