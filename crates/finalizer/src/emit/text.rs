//! Writes the instructions of one LLVM function.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display, Write};

/// An LLVM type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Int(u32),
    Float(u32),
    Pointer(u8),
    Other(&'static str),
}

pub const I1: Kind = Kind::Int(1);
pub const I32: Kind = Kind::Int(32);
pub const I64: Kind = Kind::Int(64);
pub const F32: Kind = Kind::Float(32);

impl Kind {
    /// The width of a number.
    pub fn bits(self) -> u32 {
        if let Self::Int(bits) | Self::Float(bits) = self { bits } else { 0 }
    }

    pub fn constant(self, value: impl Into<i128>) -> Value {
        Value { kind: self, name: Name::Integer(value.into()) }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(16) => f.write_str("half"),
            Self::Float(32) => f.write_str("float"),
            Self::Float(_) => f.write_str("double"),
            Self::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Self::Other(name) => f.write_str(name),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Name {
    Temporary(u32),
    Integer(i128),
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Temporary(number) => write!(f, "%t{number}"),
            Self::Integer(value) => write!(f, "{value}"),
        }
    }
}

/// It prints with its type.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub kind: Kind,
    pub name: Name,
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Its methods take `&self`, so that calls can nest as expressions do.
#[derive(Default)]
pub struct Text {
    pub lines: RefCell<String>,
    names: Cell<u32>,
}

impl Text {
    pub fn line(&self, line: impl Display) {
        _ = writeln!(self.lines.borrow_mut(), "  {line}");
    }

    /// A number that no temporary or block has yet.
    pub fn fresh(&self) -> u32 {
        self.names.replace(self.names.get() + 1)
    }

    /// The name of a block that is yet to start.
    pub fn block(&self) -> String {
        format!("b{}", self.fresh())
    }

    pub fn define(&self, kind: Kind, expression: impl Display) -> Value {
        let name = Name::Temporary(self.fresh());
        self.line(format_args!("{name} = {expression}"));
        Value { kind, name }
    }

    pub fn op(&self, op: &str, a: Value, b: Value) -> Value {
        self.define(a.kind, format_args!("{op} {a}, {}", b.name))
    }

    pub fn op_with(&self, op: &str, a: Value, constant: impl Into<i128>) -> Value {
        self.op(op, a, a.kind.constant(constant))
    }

    pub fn compare(&self, predicate: &str, a: Value, b: Value) -> Value {
        let op = if matches!(a.kind, Kind::Float(_)) { "fcmp" } else { "icmp" };
        self.define(I1, format_args!("{op} {predicate} {a}, {}", b.name))
    }

    pub fn compare_with(&self, predicate: &str, a: Value, constant: i64) -> Value {
        let is_float = matches!(a.kind, Kind::Float(_));
        self.compare(
            predicate,
            a,
            if is_float { self.real(a.kind, constant as f64) } else { a.kind.constant(constant) },
        )
    }

    pub fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        self.define(yes.kind, format_args!("select {condition}, {yes}, {no}"))
    }

    pub fn cast(&self, op: &str, value: Value, to: Kind) -> Value {
        if value.kind == to { value } else { self.define(to, format_args!("{op} {value} to {to}")) }
    }

    pub fn to_bits(&self, value: Value) -> Value {
        self.cast("bitcast", value, Kind::Int(value.kind.bits()))
    }

    pub fn resize(&self, integer: Value, bits: u32, is_signed: bool) -> Value {
        let widen = if is_signed { "sext" } else { "zext" };
        self.cast(if bits < integer.kind.bits() { "trunc" } else { widen }, integer, Kind::Int(bits))
    }

    pub fn real(&self, kind: Kind, value: f64) -> Value {
        self.cast("fptrunc", self.cast("bitcast", I64.constant(value.to_bits()), Kind::Float(64)), kind)
    }

    /// Calls an intrinsic, which LLVM declares, and names for the types, by itself.
    pub fn call(&self, result: Kind, name: &str, arguments: &[Value]) -> Value {
        self.define(result, format_args!("call {result} @llvm.{name}({})", list(arguments)))
    }

    /// The same for one that returns its first argument's type.
    pub fn apply(&self, name: &str, arguments: &[Value]) -> Value {
        self.call(arguments[0].kind, name, arguments)
    }

    pub fn perform(&self, name: &str, arguments: &[Value]) {
        self.line(format_args!("call void @llvm.{name}({})", list(arguments)));
    }

    pub fn offset(&self, pointer: Value, bytes: Value) -> Value {
        self.define(pointer.kind, format_args!("getelementptr i8, {pointer}, {bytes}"))
    }

    /// Loads a naturally aligned field.
    pub fn field(&self, kind: Kind, pointer: Value, at: u32) -> Value {
        let pointer = self.offset(pointer, I32.constant(at));
        self.define(kind, format_args!("load {kind}, {pointer}"))
    }

    /// Cuts an integer into pieces, the lowest first.
    pub fn split(&self, whole: Value, piece: Kind) -> Vec<Value> {
        let starts = (0..whole.kind.bits()).step_by(piece.bits() as usize);
        let pieces = starts.map(|start| self.resize(self.op_with("lshr", whole, start), piece.bits(), false));
        pieces.map(|bits| self.cast("bitcast", bits, piece)).collect()
    }

    pub fn join(&self, pieces: &[Value]) -> Value {
        let (width, mut start) = (pieces.iter().map(|piece| piece.kind.bits()).sum(), 0);
        pieces.iter().fold(Kind::Int(width).constant(0), |whole, &piece| {
            let placed = self.op_with("shl", self.resize(self.to_bits(piece), width, false), start);
            start += piece.kind.bits();
            self.op("or", whole, placed)
        })
    }

    /// Ends the block, and starts one that nothing reaches until a label does.
    pub fn terminate(&self, terminator: impl Display) {
        self.line(terminator);
        self.line(format_args!("b{}:", self.fresh()));
    }

    /// Starts a block, into which the current one falls.
    pub fn label(&self, name: impl Display) {
        self.line(format_args!("br label %{name}\n{name}:"));
    }

    /// Goes to the block `name` if `condition` holds.
    pub fn branch_if(&self, condition: Value, name: impl Display) {
        let next = self.fresh();
        self.line(format_args!("br {condition}, label %{name}, label %b{next}\nb{next}:"));
    }
}
