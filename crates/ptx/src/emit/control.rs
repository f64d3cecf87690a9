//! Blocks, branches, and the ways in which a wave ends.

use std::mem::offset_of;

use wavelift_ir::{Block, Op, Stop, Terminator};

use super::text::{Guard, Kind};
use super::{ALL, Emitter};
use crate::abi::{Header, Mailbox};

/// A wave that spins asks the host this seldom whether to give up.
const SPINS_PER_POLL: u32 = 4096;

impl Emitter<'_> {
    pub(super) fn block(&mut self, block: Block) {
        let (f, mut follows_barrier) = (self.f, false);
        self.text.place(&format!("B{}", block.0));
        for &value in &f[block].insts {
            self.instruction(value, follows_barrier);
            follows_barrier = f[value].op == Op::Barrier || follows_barrier && f[value].op.space().is_none();
        }
        match &f[block].terminator {
            &Terminator::Jump(to) => self.edge(block, to),
            &Terminator::Branch(condition, [if_true, if_false]) => {
                let (other, condition) = (self.text.new_label(), self.register(condition));
                put!(self.text, "@!{condition} bra{} {other}", if self.is_alone { "" } else { ".uni" });
                self.edge(block, if_true);
                self.text.place(&other);
                self.edge(block, if_false);
            }
            Terminator::Exit => put!(self.text, "ret"),
            Terminator::Stop(stop, pc) => self.stop(stop.clone(), *pc),
        }
    }

    fn edge(&mut self, from: Block, to: Block) {
        let (f, edge) = (self.f, self.f.edge_index(from, to));
        // One phi may be another's argument, so all are read before any is written.
        let read = |&phi| {
            let (target, source) = (self.register(phi), self.register(f[phi].args[edge]));
            let copy = self.text.register(target.kind);
            put!(self.text, "mov.{} {copy}, {source}", copy.kind);
            (target, copy)
        };
        for (target, copy) in f.phis(to).iter().map(read).collect::<Vec<_>>() {
            put!(self.text, "mov.{} {target}, {copy}", copy.kind);
        }
        put!(self.text, "bra.uni B{}", to.0);
    }

    /// Reports to the host and ends the thread. A trap would take the whole context with it.
    fn stop(&mut self, stop: Stop, pc: u32) {
        self.interface.stops.push((stop, pc));
        let (mailbox, code, at) = (self.mailbox(), self.interface.stops.len(), offset_of!(Mailbox, stop));
        // A load is far cheaper than an atomic, and every thread of the grid may come here.
        let seen = def!(self.text, B32, "ld.relaxed.sys.global.u32", "[{mailbox}+{at}]");
        let is_first = def!(self.text, Predicate, "setp.eq.u32", "{seen}, 0");
        put!(self.text, "@{is_first} atom.relaxed.sys.global.cas.b32 {seen}, [{mailbox}+{at}], 0, {code}");
        put!(self.text, "setp.eq.u32 {is_first}, {seen}, 0");
        let mut fields = vec![(offset_of!(Mailbox, launch), self.header(Kind::B32, offset_of!(Header, launch)))];
        fields.extend((0..3).map(|axis| (offset_of!(Mailbox, group) + 4 * axis, self.group_id(axis))));
        for (offset, field) in fields {
            put!(self.text, "@{is_first} st.global.u32 [{mailbox}+{offset}], {field}");
        }
        put!(self.text, "ret");
    }

    /// Makes the next round of a loop read memory again, and ends the wave if the dispatch has failed or is cancelled.
    pub(super) fn pause(&mut self) {
        put!(self.text, "bar.warp.sync {ALL}");
        put!(self.text, "add.u32 %spins, %spins, 1");
        let is_due = def!(self.text, Predicate, "setp.eq.u32", "%spins, {SPINS_PER_POLL}");
        let poll = |emitter: &mut Self| {
            let (mailbox, text) = (emitter.mailbox(), &mut emitter.text);
            put!(text, "mov.b32 %spins, 0");
            let stop = def!(text, B32, "ld.relaxed.sys.global.u32", "[{mailbox}+{}]", offset_of!(Mailbox, stop));
            let must_end = def!(text, Predicate, "setp.ne.u32", "{stop}, 0");
            put!(text, "@{must_end} ret");
        };
        self.unless(Guard(Some(is_due)), poll, |_| {});
    }
}
