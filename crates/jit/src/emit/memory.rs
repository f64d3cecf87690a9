//! Loads, stores and atomics: the test of the address, then the fast path or the interpreter.

use wavelift_ir::{Op, Space, Value};

use super::Emitter;
use super::atomics::is_native_atomic;
use super::locate::Place;
use super::text::{Elem, Heap, I32, I64, Odds, Reg};
use super::transfer::Transfer;
use crate::plan::accesses::{follows_lanes, whole_source};
use crate::plan::address::{Address, access_bytes};

impl Emitter<'_> {
    /// Emits an access, and defines its results.
    pub(super) fn access(&mut self, access: Value) {
        let inst = &self.plan.function[access];
        let mut results = self.checked_access(access);
        if matches!(inst.op, Op::Atomic(..)) {
            self.define(access, results[0].clone());
        } else if self.plan.is_read_whole(access) {
            self.strip_values.insert(access, results[0].clone());
            let (dwords, width) = (self.plan.function.tuple_len(access) as i64, i64::from(self.width));
            results = match self.plan.is_copied(access) {
                true => (0..dwords).map(|part| self.out.pick(&results, part * width..(part + 1) * width)).collect(),
                false => self.out.deinterleave(&results[0], dwords),
            };
        }
        for (part, index) in self.parts_of(access) {
            self.define(part, results[index].clone());
        }
    }

    fn result_elems(&self, access: Value) -> Vec<Elem> {
        match &self.plan.function[access] {
            inst if matches!(inst.op, Op::Atomic(..)) => vec![Elem::Int(inst.ty.bits())],
            _ => vec![I32; self.plan.function.tuple_len(access)],
        }
    }

    fn checked_access(&mut self, access: Value) -> Vec<Reg> {
        let (plan, op) = (self.plan, self.plan.function[access].op);
        let (address, site) = (Address::of(&plan.function, &plan.classes, access), self.site(access));
        let slow = |this: &mut Self| {
            let dwords = this.interpreted_access(access, &address, site);
            this.arranged(plan.is_read_whole(access), dwords)
        };
        if plan.is_doomed(access)
            || matches!(op, Op::Atomic(op, space) if space == Space::Private || !is_native_atomic(op))
        {
            return slow(self);
        }
        if plan.is_remnant(access) {
            return self.unless_idle(access, Odds::AlmostSure, slow);
        }
        if let Some(walk) = plan.row_walk(access) {
            return self
                .unless_idle(access, Odds::Unknown, |this| this.walk_rows((access, &address, site), walk, slow));
        }
        let may_be_nearby = self.may_be_nearby(access, &address);
        let is_covered = may_be_nearby && access_bytes(&plan.function, access) <= 4;
        let may_be_contiguous = !is_covered && follows_lanes(&plan.function, &plan.classes, access);
        let tested = |this: &mut Self, slow: &dyn Fn(&mut Self) -> Vec<Reg>| match this.locate(
            access,
            &address,
            &plan.classes,
            site,
        ) {
            (place, None) => this.native_access(access, place, may_be_contiguous),
            (place, Some(valid)) => {
                this.choose(&valid, Odds::AlmostSure, |this| this.native_access(access, place, may_be_contiguous), slow)
            }
        };
        // Whole slices are often idle, with addresses that fail the test. Only a plain load costs no more than asking.
        let is_plain_load = matches!(op, Op::Load(_))
            && (op.space() == Some(Space::Local) || address.offsets(&plan.classes, self.width).is_some());
        let general = |this: &mut Self| match is_plain_load {
            true => tested(this, &|this| this.unless_idle(access, Odds::Unknown, slow)),
            false => this.unless_idle(access, Odds::Unknown, |this| tested(this, &slow)),
        };
        let irregular = |this: &mut Self| match may_be_nearby {
            true => this.load_if_nearby(access, &address, site, general),
            false => general(this),
        };
        let guessing = |this: &mut Self| this.access_if_regular(access, &address, site, irregular);
        match op {
            _ if !plan.guesses.accesses.contains(&access) => irregular(self),
            Op::Load(_) => guessing(self),
            _ => self.unless_idle(access, Odds::Unknown, guessing),
        }
    }

    /// Skips `body` if no lane of the slice takes part in an access. The odds are those of that.
    fn unless_idle(&mut self, access: Value, odds: Odds, body: impl FnOnce(&mut Self) -> Vec<Reg>) -> Vec<Reg> {
        let mask = self.plan.function[access].args[0];
        if self.plan.function.as_constant(mask) == Some(1) || self.plan.is_for_all_lanes(access) {
            return body(self);
        }
        let (any, lanes) =
            (self.holds_anywhere(mask), if self.plan.classes[access].is_flat() { 0 } else { self.width });
        let elems = self.result_elems(access);
        let nothing = match self.plan.is_read_whole(access) {
            true => vec![I32.by(lanes * elems.len() as u32).of(0)],
            false => elems.iter().map(|elem| elem.by(lanes).of(0)).collect(),
        };
        let idle = self.out.binary_imm("xor", &any, 1);
        self.choose(&idle, odds, |_| nothing, body)
    }

    pub(super) fn native_access(&mut self, access: Value, place: Place, may_be_contiguous: bool) -> Vec<Reg> {
        let inst = &self.plan.function[access];
        let heap = match inst.op.space() {
            Some(Space::Local) => Heap::Local,
            Some(Space::Private) => Heap::Private,
            _ => Heap::Global,
        };
        let coherent = heap == Heap::Global && matches!(inst.op, Op::Load(how) | Op::Store(how) if how.coherent);
        let (bytes, mask) = (access_bytes(&self.plan.function, access), self.partial_mask(access));
        let (unrolled, by_lane) = (self.plan.is_in_small_code(access), self.plan.is_read_whole(access));
        let is_final = heap == Heap::Global
            && matches!(inst.op, Op::Store(_))
            && !coherent
            && unrolled
            && self.plan.is_final_store(access);
        let mut transfer = Transfer {
            place,
            heap,
            bytes,
            mask,
            coherent,
            is_final,
            by_lane,
            unrolled,
            may_be_contiguous,
            ahead: None,
        };
        if let Op::Atomic(op, _) = inst.op {
            return vec![self.atomic(&transfer, op, access)];
        }
        if self.plan.classes[access].is_flat() {
            return self.load_once(&transfer);
        }
        if heap == Heap::Global && !coherent {
            transfer.ahead = self.distance_ahead(access, &transfer.place);
        }
        let data = &inst.args[2..];
        let dwords = (bytes as usize).div_ceil(4);
        // A lane's private dwords are not next to each other.
        let together = if heap == Heap::Private { 1 } else { dwords };
        transfer.bytes = bytes.min(4 * together as i64);
        let mut results = Vec::new();
        for first in (0..dwords).step_by(together) {
            match inst.op {
                Op::Load(_) => results.extend(self.load(&transfer)),
                _ => self.store(&transfer, access, &data[first..first + together]),
            }
            transfer.place.base = self.out.offset(&transfer.place.base, 4 * i64::from(self.plan.function.wave_size));
        }
        results
    }

    fn interpreted_access(&mut self, access: Value, address: &Address, site: usize) -> Vec<Reg> {
        let plan = self.plan;
        let (args, results) = (&plan.function[access].args, self.result_elems(access));
        let address_elem = Elem::Int(plan.function[args[1]].ty.bits());
        let ((base, varying), mut first) = (self.split_address(address, &plan.classes), self.first_item());
        if plan.classes[access].is_flat() {
            let mut mask = self.own(args[0]);
            if mask.ty.lanes > 0 {
                // A fault is to name a lane that takes part.
                let bits = self.mask_bits(&mask);
                let lane = self.lowest_bit(&bits);
                let lane = self.out.binary_imm("and", &lane, (self.width - 1).into());
                (first, mask) = (self.out.binary("add", &first, &lane), self.any(&mask));
            }
            return self.call_out((site, &first, 0), &[mask, base], |_, operands| operands, &results);
        }
        let values: Vec<_> =
            varying.iter().map(|term| term.value).chain([args[0]]).chain(args[2..].iter().copied()).collect();
        let operands: Vec<_> = values.iter().map(|&value| self.own(value)).chain([base]).collect();
        let arguments = |this: &mut Self, mut operands: Vec<Reg>| {
            let base = operands.pop().expect("the base comes last");
            let mut rows: Vec<_> =
                operands.iter().zip(&values).map(|(own, &value)| this.spread(own, &plan.classes[value])).collect();
            let terms: Vec<_> = rows.drain(..varying.len()).zip(&varying).collect();
            if whole_source(&plan.function, access).is_some_and(|(load, _)| plan.is_copied(load)) {
                let by_lane = this.out.concatenate(&rows.split_off(1));
                rows.extend(this.out.deinterleave(&by_lane, args.len() as i64 - 2));
            }
            let sum = terms.iter().fold(base, |sum, (lanes, term)| this.add_term(&sum, lanes, **term));
            let sum = this.out.splat(&sum, this.width);
            debug_assert_eq!(sum.ty.elem, I64);
            rows.insert(1, this.out.resize(&sum, address_elem));
            rows
        };
        self.call_out((site, &first, self.width), &operands, arguments, &results)
    }
}
