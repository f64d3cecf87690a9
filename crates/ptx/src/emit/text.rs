//! Registers, labels and lines of PTX.

use std::fmt::{self, Display, Write};

use wavelift_ir::Type;

/// The kinds of register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Predicate,
    B16,
    B32,
    B64,
}

const KINDS: [(&str, &str); 4] = [("p", "pred"), ("h", "b16"), ("r", "b32"), ("d", "b64")];

impl Kind {
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::Predicate,
            Type::B64 => Self::B64,
            _ => Self::B32,
        }
    }
}

/// The type suffix.
impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(KINDS[*self as usize].1)
    }
}

/// A virtual register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register {
    pub kind: Kind,
    index: u32,
}

impl Register {
    /// A later register of the same run.
    pub fn plus(self, count: usize) -> Self {
        Self { index: self.index + count as u32, ..self }
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}{}", KINDS[self.kind as usize].0, self.index)
    }
}

/// The predicate of an instruction, if it has one.
#[derive(Clone, Copy)]
pub struct Guard(pub Option<Register>);

impl Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |predicate| write!(f, "@{predicate} "))
    }
}

/// Registers as a vector operand.
pub fn vector(registers: &[Register]) -> String {
    format!("{{{}}}", registers.iter().map(Register::to_string).collect::<Vec<_>>().join(", "))
}

/// The body of a kernel.
#[derive(Default)]
pub struct Text {
    pub lines: String,
    registers: [u32; 4],
    labels: u32,
}

impl Text {
    /// The first of `count` new registers.
    pub fn run(&mut self, kind: Kind, count: usize) -> Register {
        self.registers[kind as usize] += count as u32;
        Register { kind, index: self.registers[kind as usize] - count as u32 }
    }

    pub fn register(&mut self, kind: Kind) -> Register {
        self.run(kind, 1)
    }

    pub fn new_label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    pub fn place(&mut self, label: &str) {
        _ = writeln!(self.lines, "{label}:");
    }

    pub fn line(&mut self, instruction: fmt::Arguments<'_>) {
        _ = writeln!(self.lines, "  {instruction};");
    }

    pub fn declarations(&self) -> String {
        let declare = |((prefix, ty), count): (&(&str, &str), u32)| format!("  .reg .{ty} %{prefix}<{}>;\n", count + 1);
        KINDS.iter().zip(self.registers).map(declare).collect()
    }

    /// The guard that holds where both do.
    pub fn both(&mut self, guard: Guard, predicate: Register) -> Guard {
        Guard(Some(guard.0.map_or(predicate, |first| def!(self, Predicate, "and.pred", "{first}, {predicate}"))))
    }
}
