//! Atomics and fences, and the signals and queue indices that are made of them.

use super::operands::{Lowering, Offer, choose, kind_of, wrong_operands};
use super::text::{I32, I64, Kind, Value};
use crate::Result;
use crate::brig::Type;

/// `BrigAtomicOperation`, in LLVM's words. The four conditions of waits follow, and then the same with a timeout.
const OPERATIONS: [&str; 13] =
    ["add", "and", "cmpxchg", "xchg", "load", "max", "min", "or", "store", "sub", "udec_wrap", "uinc_wrap", "xor"];
const CONDITIONS: [&str; 4] = ["eq", "ne", "slt", "sge"];
const SYSTEM: &str = "";
const GLOBAL: Kind = Kind::Pointer(1);

/// Fields of `amd_queue_t` and `amd_signal_t`.
const WRITE_INDEX: u32 = 56;
const READ_INDEX: u32 = 128;
const SIGNAL_VALUE: u32 = 8;
const SIGNAL_MAILBOX: u32 = 16;
const SIGNAL_EVENT_ID: u32 = 24;
const MESSAGE_INTERRUPT: u32 = 1;

impl Lowering<'_> {
    pub fn atomic(&self) -> Offer {
        let name = self.inst.name;
        let scope = || choose(&[SYSTEM, "singlethread", "wavefront", "workgroup", "agent", SYSTEM], self.inst.scope);
        let has_result = !name.ends_with("noret") && !name.starts_with("st");
        let first = usize::from(has_result);
        let index = |operation, at: u32| {
            self.access(operation, self.offset(self.address(first)?, I32.constant(at)), first + 1, SYSTEM)
        };
        let result = match name {
            "memfence" => {
                self.line(format_args!("fence syncscope(\"{}\") {}", scope()?, self.ordering()?));
                return Ok(Some(()));
            }
            "atomic" | "atomicnoret" => {
                self.access(choose(&OPERATIONS, self.inst.operation)?, self.address(first)?, first + 1, scope()?)?
            }
            "signal" | "signalnoret" => self.signal(first)?,
            "addqueuewriteindex" => index("add", WRITE_INDEX)?,
            "casqueuewriteindex" => index("cmpxchg", WRITE_INDEX)?,
            "ldqueuewriteindex" => index("load", WRITE_INDEX)?,
            "stqueuewriteindex" => index("store", WRITE_INDEX)?,
            "ldqueuereadindex" => index("load", READ_INDEX)?,
            "stqueuereadindex" => index("store", READ_INDEX)?,
            _ => return Ok(None),
        };
        if has_result { self.write(result) } else { Ok(Some(())) }
    }

    /// HSAIL's acquires and releases are sequentially consistent.
    fn ordering(&self) -> Result<&'static str> {
        choose(&["monotonic", "seq_cst", "seq_cst", "seq_cst"], self.inst.order.wrapping_sub(1))
    }

    /// Does one atomic operation, on the operands from `first` on.
    fn access(&self, operation: &str, pointer: Value, first: usize, scope: &str) -> Result<Value> {
        let (ty, kind) = (self.inst.ty, kind_of(self.inst.ty));
        if !matches!(kind, I32 | I64) {
            return wrong_operands();
        }
        let (order, align) = (format!("syncscope(\"{scope}\") {}", self.ordering()?), ty.bytes());
        if operation == "load" {
            return Ok(self.define(kind, format_args!("load atomic {kind}, {pointer} {order}, align {align}")));
        }
        let value = self.source(first)?;
        let expression = match operation {
            "store" => {
                self.line(format_args!("store atomic {value}, {pointer} {order}, align {align}"));
                return Ok(value);
            }
            "cmpxchg" => return Ok(self.compare_and_swap([pointer, value, self.source(first + 1)?], &order)),
            "max" | "min" => format!("atomicrmw {}{operation} {pointer}, {value} {order}", ty.by_sign("", "u")),
            _ => format!("atomicrmw {operation} {pointer}, {value} {order}"),
        };
        Ok(self.define(kind, expression))
    }

    /// Returns the value that it found.
    pub fn compare_and_swap(&self, [pointer, old, new]: [Value; 3], order: &str) -> Value {
        let on_failure = order.rsplit(' ').next().unwrap_or(order);
        let pair = self.define(old.kind, format_args!("cmpxchg {pointer}, {old}, {new} {order} {on_failure}")).name;
        self.define(old.kind, format_args!("extractvalue {{{}, i1}} {pair}, 0", old.kind))
    }

    fn signal(&self, first: usize) -> Result<Value> {
        let signal = self.cast("inttoptr", self.read(first, Type::U64)?, GLOBAL);
        // A doorbell, whose kind is negative, has the address of its value in place of the value.
        let is_doorbell = self.compare_with("slt", self.field(I64, signal, 0), 0);
        let (indirect, direct) =
            (self.field(GLOBAL, signal, SIGNAL_VALUE), self.offset(signal, I32.constant(SIGNAL_VALUE)));
        let value = self.select(is_doorbell, indirect, direct);
        let Some(&operation) = OPERATIONS.get(usize::from(self.inst.operation)) else {
            return self.wait(value, self.inst.operation - OPERATIONS.len() as u8);
        };
        let result = self.access(operation, value, first + 1, SYSTEM)?;
        if operation != "load" {
            self.wake_host(signal, is_doorbell);
        }
        Ok(result)
    }

    fn wake_host(&self, signal: Value, is_doorbell: Value) {
        let (mailbox, event) = (self.field(I64, signal, SIGNAL_MAILBOX), self.field(I32, signal, SIGNAL_EVENT_ID));
        let (interrupt, done) = (self.block(), self.block());
        self.branch_if(is_doorbell, &interrupt);
        self.branch_if(self.compare_with("eq", mailbox, 0), &done);
        let (letter, mailbox) = (self.resize(event, 64, false), self.cast("inttoptr", mailbox, GLOBAL));
        self.line(format_args!("store atomic {letter}, {mailbox} release, align 8"));
        self.label(interrupt);
        let event = self.apply("amdgcn.readfirstlane", &[self.op_with("and", event, 0xff)]);
        self.perform("amdgcn.s.sendmsg", &[I32.constant(MESSAGE_INTERRUPT), event]);
        self.label(done);
    }

    fn wait(&self, pointer: Value, form: u8) -> Result<Value> {
        let (condition, goal) = (CONDITIONS[usize::from(form % 4)], self.source(2)?);
        let timeout =
            if choose(&[false, true], form / 4)? { Some((self.clock(), self.read(3, Type::U64)?)) } else { None };
        let (again, done) = (self.block(), self.block());
        self.label(&again);
        let value = self.access("load", pointer, 0, SYSTEM)?;
        self.branch_if(self.compare(condition, value, goal), &done);
        if let Some((start, timeout)) = timeout {
            self.branch_if(self.compare("uge", self.op("sub", self.clock(), start), timeout), &done);
        }
        self.sleep_and_repeat(&again, &done);
        Ok(value)
    }

    /// Ends a loop that waits, and starts the block after it.
    pub fn sleep_and_repeat(&self, again: &str, done: &str) {
        self.perform("amdgcn.s.sleep", &[I32.constant(1)]);
        self.line(format_args!("br label %{again}\n{done}:"));
    }
}
