//! Atomics: PTX's own, loops for those that it lacks, and requests to the host.

use std::mem::offset_of;

use wavelift_ir::{AtomicOp, Value};

use super::Emitter;
use super::locate::Place;
use super::text::{Guard, Kind, Register};
use crate::abi::{ATOMICS, DEVICE_SPAN, Header, Mailbox, REQUESTS, Request, WIDE};

/// The function that has the host do an atomic.
pub fn host_function() -> String {
    let numbers = [
        ("REQUESTS_AT", offset_of!(Mailbox, requests)),
        ("REQUEST_COUNT", REQUESTS),
        ("REQUEST_SIZE", size_of::<Request>()),
        ("STOP", offset_of!(Mailbox, stop)),
        ("OPERATION", offset_of!(Request, operation)),
        ("ADDRESS", offset_of!(Request, address)),
        ("VALUE", offset_of!(Request, value)),
        ("EXPECTED", offset_of!(Request, expected)),
    ];
    numbers.iter().fold(include_str!("host_atomic.ptx").into(), |text: String, (name, number)| {
        text.replace(name, &number.to_string())
    })
}

impl Emitter<'_> {
    pub(super) fn atomic(&mut self, atomic: Value, op: AtomicOp) {
        let (place, old, args) = (self.locate(atomic), self.register(atomic), self.arguments(atomic));
        let operands = [args[2], args[args.len() - 1]];
        put!(self.text, "mov.{} {old}, 0", old.kind);
        match place.space {
            ".local" => self.private_atomic(place, op, old, operands),
            ".global" | "" if self.interface.calls_host => {
                let start = self.header(Kind::B64, offset_of!(Header, device_memory));
                let offset = def!(self.text, B64, "sub.u64", "{}, {start}", place.address);
                let mut is_host = def!(self.text, Predicate, "setp.ge.u64", "{offset}, {DEVICE_SPAN}");
                if place.space.is_empty() {
                    let is_global = def!(self.text, Predicate, "isspacep.global", "{}", place.address);
                    is_host = def!(self.text, Predicate, "and.pred", "{is_host}, {is_global}");
                }
                let is_host = self.text.both(place.guard, is_host);
                let on_host = |emitter: &mut Self| emitter.host_atomic(place.address, op, old, operands);
                self.unless(is_host, on_host, |emitter| emitter.device_atomic(place, op, old, operands));
            }
            _ => self.device_atomic(place, op, old, operands),
        }
    }

    fn device_atomic(&mut self, place: Place, op: AtomicOp, old: Register, operands: [Register; 2]) {
        if !place.space.is_empty() {
            return self.shared_atomic(place, op, old, operands);
        }
        let is_private = def!(self.text, Predicate, "isspacep.local", "{}", place.address);
        let is_private = self.text.both(place.guard, is_private);
        let alone = |emitter: &mut Self| emitter.private_atomic(place, op, old, operands);
        self.unless(is_private, alone, |emitter| emitter.shared_atomic(place, op, old, operands));
    }

    fn private_atomic(&mut self, place: Place, op: AtomicOp, old: Register, operands: [Register; 2]) {
        let (Place { space, address, guard, .. }, kind) = (place, old.kind);
        put!(self.text, "{guard}ld{space}.{kind} {old}, [{address}]");
        let new = self.updated(op, old, operands);
        put!(self.text, "{guard}st{space}.{kind} [{address}], {new}");
    }

    fn shared_atomic(&mut self, place: Place, op: AtomicOp, old: Register, [mut operand, expected]: [Register; 2]) {
        let (Place { space, address, guard, .. }, kind, bits) = (place, old.kind, bits(old));
        let atom = format!("atom.relaxed.{}{space}", if space == ".shared" { "cta" } else { "sys" });
        let name = match op {
            AtomicOp::CompareSwap => {
                return put!(self.text, "{guard}{atom}.cas.{kind} {old}, [{address}], {expected}, {operand}");
            }
            AtomicOp::Sub => {
                let amount = std::mem::replace(&mut operand, self.text.register(kind));
                put!(self.text, "neg.s{bits} {operand}, {amount}");
                format!("add.u{bits}")
            }
            AtomicOp::Swap => format!("exch.{kind}"),
            AtomicOp::Inc if bits == 32 => "inc.u32".into(),
            AtomicOp::Dec if bits == 32 => "dec.u32".into(),
            AtomicOp::FAdd => format!("add.f{bits}"),
            AtomicOp::PackedAddF16 => "add.noftz.f16x2".into(),
            AtomicOp::Inc | AtomicOp::Dec | AtomicOp::FMin | AtomicOp::FMax | AtomicOp::PackedAddBf16 => {
                let (again, done) = (self.text.new_label(), self.text.new_label());
                guard.0.into_iter().for_each(|is_active| put!(self.text, "@!{is_active} bra {done}"));
                put!(self.text, "ld.volatile{space}.{kind} {old}, [{address}]");
                self.text.place(&again);
                let (new, found) = (self.updated(op, old, [operand, expected]), self.text.register(kind));
                put!(self.text, "{atom}.cas.{kind} {found}, [{address}], {old}, {new}");
                let has_changed = def!(self.text, Predicate, "setp.ne.{kind}", "{found}, {old}");
                put!(self.text, "mov.{kind} {old}, {found}");
                put!(self.text, "{}bra {again}", Guard(Some(has_changed)));
                return self.text.place(&done);
            }
            _ => format!("{}{bits}", instruction(op)),
        };
        put!(self.text, "{guard}{atom}.{name} {old}, [{address}], {operand}");
    }

    /// What an atomic leaves in memory.
    fn updated(&mut self, op: AtomicOp, old: Register, [operand, expected]: [Register; 2]) -> Register {
        let (kind, bits, text) = (old.kind, bits(old), &mut self.text);
        let new = text.register(kind);
        match op {
            AtomicOp::Swap => return operand,
            AtomicOp::CompareSwap => {
                let matches = def!(text, Predicate, "setp.eq.{kind}", "{old}, {expected}");
                put!(text, "selp.{kind} {new}, {operand}, {old}, {matches}");
            }
            AtomicOp::Inc => {
                let wraps = def!(text, Predicate, "setp.ge.u{bits}", "{old}, {operand}");
                put!(text, "add.u{bits} {new}, {old}, 1");
                put!(text, "selp.{kind} {new}, 0, {new}, {wraps}");
            }
            AtomicOp::Dec => {
                put!(text, "sub.u{bits} {new}, {old}, 1");
                put!(text, "min.u{bits} {new}, {new}, {operand}");
            }
            AtomicOp::PackedAddF16 => put!(text, "add.rn.f16x2 {new}, {old}, {operand}"),
            AtomicOp::PackedAddBf16 => {
                let ones = def!(text, B32, "mov.b32", "0x3f803f80");
                put!(text, "fma.rn.bf16x2 {new}, {old}, {ones}, {operand}");
            }
            _ => put!(text, "{}{bits} {new}, {old}, {operand}", instruction(op)),
        }
        new
    }

    fn host_atomic(&mut self, address: Register, op: AtomicOp, old: Register, operands: [Register; 2]) {
        let (bits, index) = (bits(old), ATOMICS.iter().position(|&listed| listed == op).expect("all are listed"));
        let operation = def!(self.text, B64, "mov.b64", "{}", index as u64 + 1 + if bits == 64 { WIDE } else { 0 });
        let [value, expected] = operands.map(|operand| def!(self.text, B64, "cvt.u64.u{bits}", "{operand}"));
        let (mailbox, locks) = (self.mailbox(), self.header(Kind::B64, offset_of!(Header, locks)));
        let answer = self.text.register(Kind::B64);
        put!(
            self.text,
            "call ({answer}), host_atomic, ({mailbox}, {locks}, {operation}, {address}, {value}, {expected})"
        );
        put!(self.text, "cvt.u{bits}.u64 {old}, {answer}");
    }
}

fn bits(register: Register) -> u32 {
    if register.kind == Kind::B64 { 64 } else { 32 }
}

/// The instruction that does the same to registers, without its width.
fn instruction(op: AtomicOp) -> &'static str {
    match op {
        AtomicOp::Add => "add.u",
        AtomicOp::Sub => "sub.u",
        AtomicOp::And => "and.b",
        AtomicOp::Or => "or.b",
        AtomicOp::Xor => "xor.b",
        AtomicOp::UMin => "min.u",
        AtomicOp::UMax => "max.u",
        AtomicOp::SMin => "min.s",
        AtomicOp::SMax => "max.s",
        AtomicOp::FAdd => "add.rn.f",
        AtomicOp::FMin => "min.f",
        AtomicOp::FMax => "max.f",
        other => unreachable!("{other:?} takes more than one instruction"),
    }
}
