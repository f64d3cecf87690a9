//! Finds the host memory that an access touches, and tests that it may.

use std::mem::offset_of;

use wavelift_ir::{Op, Space, Value, Window};

use super::Emitter;
use super::text::{Elem, I1, I32, I64, Reg};
use crate::abi::Site;
use crate::plan::address::{Address, LOCAL_SLACK, Term, Widen, access_bytes};
use crate::plan::bounds;
use crate::plan::class::Classes;

/// Where each lane is, counted from a place's base.
#[derive(Clone)]
pub enum Lanes {
    /// At these offsets. All of them are safe to read, whatever the mask.
    Fixed(Vec<i64>),
    /// At a signed index times a scale. Only the lanes in the mask are safe.
    Indexed(Reg, i64),
}

/// The host memory of an access.
#[derive(Clone)]
pub struct Place {
    pub base: Reg,
    pub lanes: Lanes,
}

impl Emitter<'_> {
    /// The place of an access, and the condition under which it may be used, if there is one.
    pub(super) fn locate(
        &mut self,
        access: Value,
        address: &Address,
        classes: &Classes,
        site: usize,
    ) -> (Place, Option<Reg>) {
        let bytes = access_bytes(&self.plan.function, access);
        match self.plan.function[access].op.space() {
            Some(Space::Local) => self.locate_local(access, address, classes, bytes),
            Some(Space::Private) => self.locate_private(access, address.terms[0].value, bytes),
            _ => {
                let (place, mut valid) = self.locate_global(access, address, classes, bytes, site);
                if matches!(self.plan.function[access].op, Op::Atomic(..)) {
                    let aligned = self.is_aligned(access, &place, bytes);
                    valid = self.out.binary("and", &valid, &aligned);
                }
                (place, Some(valid))
            }
        }
    }

    fn is_aligned(&mut self, access: Value, place: &Place, bytes: i64) -> Reg {
        let base = self.out.cast("ptrtoint", &place.base, I32);
        let steps = match &place.lanes {
            Lanes::Fixed(offsets) if offsets.iter().all(|offset| offset % bytes == 0) => I32.of(0),
            Lanes::Indexed(_, scale) if scale % bytes == 0 => I32.of(0),
            Lanes::Fixed(offsets) => I32.list(offsets.iter().copied()),
            Lanes::Indexed(index, scale) => {
                let index = self.out.resize(index, I32);
                self.out.binary_imm("mul", &index, *scale)
            }
        };
        let base = self.out.splat(&base, steps.ty.lanes);
        let addresses = self.out.binary("add", &base, &steps);
        let within = self.out.binary_imm("and", &addresses, bytes - 1);
        if steps.ty.lanes == 0 {
            return self.out.compare_imm("eq", &within, 0);
        }
        let astray = self.out.compare_imm("ne", &within, 0);
        self.none_of(&astray, access)
    }

    fn locate_local(
        &mut self,
        access: Value,
        address: &Address,
        classes: &Classes,
        bytes: i64,
    ) -> (Place, Option<Reg>) {
        let (position, constant) = (address.terms[0].value, address.constant);
        let is_tested = !matches!(self.plan.function[access].op, Op::Load(_)) && !self.plan.is_in_bounds(access);
        let offsets = address.offsets(classes, self.width);
        let Some(offsets) = offsets.filter(|offsets| offsets.iter().all(|offset| offset.abs() < LOCAL_SLACK)) else {
            let index = self.vector(position);
            let valid = is_tested.then(|| {
                let (start, size) = (self.out.binary_imm("add", &index, constant), self.memory.local_size.clone());
                let outside = self.exceeds(&start, bytes, &size);
                self.none_of(&outside, access)
            });
            let base = self.out.offset(&self.memory.local, constant);
            return (Place { base, lanes: Lanes::Indexed(index, 1) }, valid);
        };
        let (first, (low, high)) = (self.own(position), bounds(&offsets));
        let valid = is_tested.then(|| {
            let (start, size) = (self.out.cast("sext", &first, I64), self.out.resize(&self.memory.local_size, I64));
            let start = self.out.binary_imm("add", &start, constant + low);
            self.fits(&start, high - low + bytes, &size)
        });
        let base = self.out.element(&self.memory.local, &first, 1);
        (Place { base: self.out.offset(&base, constant), lanes: Lanes::Fixed(offsets) }, valid)
    }

    /// Where the running slice's scratch starts.
    pub(super) fn find_scratch(&mut self) -> Reg {
        let (item, wave_size) = (self.first_item(), i64::from(self.plan.function.wave_size));
        let (first, lane) =
            (self.out.binary_imm("and", &item, -wave_size), self.out.binary_imm("and", &item, wave_size - 1));
        let [first, size] = [&first, &self.memory.private_size].map(|number| self.out.resize(number, I64));
        let earlier_waves = self.out.binary("mul", &first, &size);
        let base = self.out.element(&self.memory.private, &earlier_waves, 1);
        self.out.element(&base, &lane, 4)
    }

    /// The place is that of the first dword. The next is a wave's worth of dwords further on.
    fn locate_private(&mut self, access: Value, position: Value, bytes: i64) -> (Place, Option<Reg>) {
        let (wave_size, size) = (i64::from(self.plan.function.wave_size), self.memory.private_size.clone());
        let is_flat = self.plan.classes[position].is_flat();
        let position = if is_flat { self.own(position) } else { self.vector(position) };
        let valid = (!self.plan.is_in_bounds(access)).then(|| {
            // Rotated, a misaligned position is beyond any size.
            let (shift, room) = (I32.of(bytes.min(4).ilog2().into()), self.room(bytes, &size));
            let room = self.out.binary_imm("add", &room, bytes.min(4) - 1);
            let room = self.out.binary("lshr", &room, &shift);
            let (shift, room) = (self.out.splat(&shift, position.ty.lanes), self.out.splat(&room, position.ty.lanes));
            let units = self.out.intrinsic("fshr", position.ty, &[&position, &position, &shift]);
            let unusual = self.out.compare("uge", &units, &room);
            if is_flat { self.out.binary_imm("xor", &unusual, 1) } else { self.none_of(&unusual, access) }
        });
        let base = self.scratch.clone();
        let dword = self.out.binary_imm("and", &position, -4);
        let mut index = self.out.binary_imm("mul", &dword, wave_size);
        if bytes < 4 {
            let within = self.out.binary_imm("and", &position, 3);
            index = self.out.binary("or", &index, &within);
        }
        let offsets = (0..i64::from(self.width)).map(|lane| 4 * lane);
        if is_flat {
            let base = self.out.element(&base, &index, 1);
            return (Place { base, lanes: Lanes::Fixed(offsets.collect()) }, valid);
        }
        let index = self.out.binary("add", &index, &I32.list(offsets));
        (Place { base, lanes: Lanes::Indexed(index, 1) }, valid)
    }

    /// The first address at which a site may touch `bytes`, and the number of such addresses. `usual` is what the
    /// site's other tests ask for.
    pub(super) fn window(&mut self, site: usize, usual: i64, bytes: i64) -> [Reg; 2] {
        if let Site::Op { overhang, .. } = &mut self.layout.sites[site] {
            *overhang = usual as u64 - 1;
        }
        let [start, room] = [offset_of!(Window, start), offset_of!(Window, length)]
            .map(|field| self.out.get(I64.scalar(), &self.memory.windows, (site * size_of::<Window>() + field) as i64));
        [start, if bytes > usual { self.room(bytes - usual + 1, &room) } else { room }]
    }

    pub(super) fn locate_global(
        &mut self,
        access: Value,
        address: &Address,
        classes: &Classes,
        bytes: i64,
        site: usize,
    ) -> (Place, Reg) {
        // A gather reads at least a dword.
        let is_load = matches!(self.plan.function[access].op, Op::Load(_));
        let gathered = if is_load { bytes.max(4) } else { bytes };
        if let Some(offsets) = address.offsets(classes, self.width) {
            let ((mut base, varying), mut valid) = (self.split_address(address, classes), I1.of(1));
            for term in varying {
                let first = self.own(term.value);
                let exact = self.stays_in_range(&first, term, classes);
                (base, valid) = (self.add_term(&base, &first, term), self.out.binary("and", &exact, &valid));
            }
            let (low, high) = bounds(&offsets);
            let span = high - low + bytes;
            let usual = if self.plan.guesses.accesses.contains(&access) { gathered } else { span };
            let ([start, room], lowest) = (self.window(site, usual, span), self.out.binary_imm("add", &base, low));
            let position = self.out.binary("sub", &lowest, &start);
            let fits = self.out.compare("ult", &position, &room);
            let place = Place { base: self.out.cast("inttoptr", &base, Elem::Ptr), lanes: Lanes::Fixed(offsets) };
            return (place, self.out.binary("and", &fits, &valid));
        }
        let ([start, room], (base, index, term)) = (self.window(site, gathered, gathered), self.index_of(address));
        let from = self.out.binary("sub", &start, &base);
        let valid = if term.widen == Widen::Already {
            let (from, room) = (self.out.splat(&from, self.width), self.out.splat(&room, self.width));
            let positions = self.out.binary("sub", &index, &from);
            let outside = self.out.compare("uge", &positions, &room);
            self.none_of(&outside, access)
        } else {
            self.indices_fit(access, &index, term, &from, &room)
        };
        let base = self.out.cast("inttoptr", &base, Elem::Ptr);
        (Place { base, lanes: Lanes::Indexed(index, term.scale) }, valid)
    }

    /// An address whose lanes differ, as a scalar and a vector, with the term that says how the vector counts.
    pub(super) fn index_of(&mut self, address: &Address) -> (Reg, Reg, Term) {
        let (base, varying) = self.split_address(address, &self.plan.classes);
        if let Some(term) = address.sole_index(&self.plan.classes) {
            return (base, self.vector(term.value), term);
        }
        let sum = varying.iter().fold(I64.of(0), |sum, &term| {
            let lanes = self.vector(term.value);
            self.add_term(&sum, &lanes, term)
        });
        (base, sum, Term { widen: Widen::Already, scale: 1, ..varying[0] })
    }

    /// The sum of the terms that are the same across the slice, and the other terms.
    pub(super) fn split_address(&mut self, address: &Address, classes: &Classes) -> (Reg, Vec<Term>) {
        let (flat, varying): (Vec<Term>, _) = address.terms.iter().partition(|term| classes[term.value].is_flat());
        let sum = flat.into_iter().fold(I64.of(0), |sum, term| {
            let own = self.own(term.value);
            self.add_term(&sum, &own, term)
        });
        (self.out.binary_imm("add", &sum, address.constant), varying)
    }

    /// Adds a term whose value is `element`, a scalar or a vector.
    pub(super) fn add_term(&mut self, sum: &Reg, element: &Reg, term: Term) -> Reg {
        let wide = self.out.cast(if term.widen == Widen::Signed { "sext" } else { "zext" }, element, I64);
        let (scaled, sum) = (self.out.binary_imm("mul", &wide, term.scale), self.out.splat(sum, element.ty.lanes));
        self.out.binary("add", &sum, &scaled)
    }

    /// Whether the lanes of a shaped term keep their offsets when widened, which they do unless they wrap.
    fn stays_in_range(&mut self, first: &Reg, term: Term, classes: &Classes) -> Reg {
        let (low, high) = bounds(&classes[term.value].offsets(self.width));
        if term.widen == Widen::Already || classes.never_wraps(term.value) {
            return I1.of(1);
        }
        let lowest = self.out.binary_imm("add", first, low);
        self.has_room(&lowest, term.widen, high - low)
    }

    /// Whether a `B32` can grow by `more` and not wrap, as a number that is widened in this way.
    pub(super) fn has_room(&mut self, number: &Reg, widen: Widen, more: i64) -> Reg {
        let (greatest, at_most) =
            if widen == Widen::Signed { (i32::MAX.into(), "sle") } else { (u32::MAX.into(), "ule") };
        self.out.compare_imm(at_most, number, i64::wrapping_sub(greatest, more))
    }

    /// Whether each index in the mask, times its scale, is one of `room` positions from `from` on. It compares 32 bits.
    fn indices_fit(&mut self, access: Value, index: &Reg, term: Term, from: &Reg, room: &Reg) -> Reg {
        let shift = i64::from(term.scale.ilog2());
        let (lowest, end) = (self.out.binary_imm("add", from, term.scale - 1), self.out.binary("add", from, room));
        let highest = self.out.binary_imm("add", &end, -1);
        let (lowest, highest) =
            (self.out.binary_imm("ashr", &lowest, shift), self.out.binary_imm("ashr", &highest, shift));
        // The lanes before one that takes part must not wrap either, since they may give the start of a run.
        let least = if term.widen == Widen::Signed { i64::from(i32::MIN) + 16 * 64 } else { 0 };
        let lowest = self.out.intrinsic("smax", lowest.ty, &[&lowest, &I64.of(least)]);
        let highest = self.out.intrinsic("smin", highest.ty, &[&highest, &I64.of(i32::MAX.into())]);
        let some = self.out.compare("sle", &lowest, &highest);
        let [lowest, highest] = [lowest, highest].map(|bound| self.out.resize(&bound, I32));
        let (span, lowest) = (self.out.binary("sub", &highest, &lowest), self.out.splat(&lowest, self.width));
        let positions = self.out.binary("sub", index, &lowest);
        let none = self.none_above(&positions, &span, access);
        self.out.binary("and", &some, &none)
    }

    /// The number of positions at which `bytes` fit in `size`.
    fn room(&mut self, bytes: i64, size: &Reg) -> Reg {
        self.out.intrinsic("usub.sat", size.ty, &[size, &size.ty.of(bytes - 1)])
    }

    fn fits(&mut self, position: &Reg, bytes: i64, size: &Reg) -> Reg {
        let room = self.room(bytes, size);
        self.out.compare("ult", position, &room)
    }

    fn exceeds(&mut self, position: &Reg, bytes: i64, size: &Reg) -> Reg {
        let room = self.room(bytes, size);
        let room = self.out.splat(&room, position.ty.lanes);
        self.out.compare("uge", position, &room)
    }
}
