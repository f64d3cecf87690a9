//! Loads by which each lane walks along its own row. Every few turns, the next bytes of all rows are read and transposed.

use wavelift_ir::{Block, Op, Value};

use super::Emitter;
use super::locate::Place;
use super::text::{Heap, I32, I64, Odds, Reg};
use super::transfer::Transfer;
use crate::plan::address::{Address, Widen, access_bytes};
use crate::plan::steps::{READ_AHEAD, RowWalk};

impl Emitter<'_> {
    /// The variable that counts the turns of a loop with row walks, through all the times that it runs.
    fn turn_counter(&mut self, header: Block) -> Reg {
        self.turn_counters.entry(header).or_insert_with(|| self.out.counter()).clone()
    }

    /// Counts a turn of a loop, or as it is entered so many that whatever has been read ahead is used up.
    pub(super) fn count_turns(&mut self, header: Block, is_entered: bool) {
        if self.plan.walks_rows(header) {
            let counter = self.turn_counter(header);
            let turn = self.out.get(I64.scalar(), &counter, 0);
            let next = self.out.binary_imm("add", &turn, if is_entered { READ_AHEAD } else { 1 });
            self.out.put(&next, &counter, 0);
        }
    }

    /// Makes a load of which some lane takes part. `slow` makes it where the rows cannot be read ahead.
    pub(super) fn walk_rows(
        &mut self,
        (access, address, site): (Value, &Address, usize),
        walk: &RowWalk,
        slow: impl FnOnce(&mut Self) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let (bytes, row_bytes) = (access_bytes(&self.plan.function, access), 4 * i64::from(self.width));
        let buffer = self.out.variable(I32.by(READ_AHEAD as u32 / 4 * self.width));
        let (filled_at, filled_for) = (self.out.counter(), self.out.variable(self.mask_ty()));
        let [fill, take, refused] = [(); 3].map(|()| self.out.label());
        let (counter, mask) = (self.turn_counter(walk.header), self.partial_mask(access));
        let turn = self.out.get(I64.scalar(), &counter, 0);
        let bytes_used = |this: &mut Self| {
            let since = this.out.get(I64.scalar(), &filled_at, 0);
            let turns = this.out.binary("sub", &turn, &since);
            this.out.binary_imm("mul", &turns, walk.step)
        };
        let used = bytes_used(self);
        let is_left = self.out.compare_imm("ule", &used, READ_AHEAD - bytes);
        self.out.require(&is_left, fill, Odds::Likely);
        if mask.is_some() {
            let served = self.out.get(self.mask_ty(), &filled_for, 0);
            let unserved = self.out.binary_imm("xor", &served, -1);
            let are_served = self.none_of(&unserved, access);
            self.out.require(&are_served, fill, Odds::Likely);
        }
        self.out.jump(take);

        self.out.start(fill);
        for &extension in &walk.extensions {
            let inst = &self.plan.function[extension];
            let widen = if inst.op == Op::SignExtend { Widen::Signed } else { Widen::Unsigned };
            let narrow = self.vector(inst.args[0]);
            let has_room = self.has_room(&narrow, widen, 8 * READ_AHEAD);
            let may_wrap = self.out.binary_imm("xor", &has_room, 1);
            let cannot_wrap = self.none_of(&may_wrap, access);
            self.out.require(&cannot_wrap, refused, Odds::AlmostSure);
        }
        let (place, valid) = self.locate_global(access, address, &self.plan.classes, READ_AHEAD, site);
        self.out.require(&valid, refused, Odds::AlmostSure);
        let mut quads = Transfer { bytes: 16, mask, unrolled: true, ..Transfer::plain(place, Heap::Global) };
        for half in 0..READ_AHEAD / 16 {
            for (dword, lanes) in (4 * half..).zip(self.gather(&quads)) {
                self.out.put(&lanes, &buffer, dword * row_bytes);
            }
            quads.place = Place { base: self.out.offset(&quads.place.base, 16), ..quads.place };
        }
        self.out.put(&turn, &filled_at, 0);
        quads.mask.inspect(|mask| self.out.put(&mask.lanes, &filled_for, 0));
        self.out.enter(take);

        let used = bytes_used(self);
        let dword = self.out.binary_imm("lshr", &used, 2);
        let row = self.out.element(&buffer, &dword, row_bytes);
        let mut dwords: Vec<_> =
            (0..(bytes + 3) / 4).map(|at| self.out.get(I32.by(self.width), &row, at * row_bytes)).collect();
        if bytes < 4 {
            let (used, ones) = (self.out.resize(&used, I32), (1 << (8 * bytes)) - 1);
            let byte = self.out.binary_imm("and", &used, 3);
            let shift = self.out.binary_imm("shl", &byte, 3);
            let shift = self.out.splat(&shift, self.width);
            let shifted = self.out.binary("lshr", &dwords[0], &shift);
            dwords[0] = self.out.binary_imm("and", &shifted, ones);
        }
        let taken = self.arranged(self.plan.is_read_whole(access), dwords);
        self.or_else(taken, refused, slow)
    }
}
