//! Prints instructions as LLVM does. It works from the decoded fields, so agreement with LLVM checks those too.

mod memory;
mod scalar;
mod vector;

use std::fmt::{self, Display, Formatter};

use crate::operand::INLINE_FLOATS;
use crate::table::{Flag, Slot};
use crate::{Constant, Detail, File, Instruction, Operand, Register, Status, Unit};

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.mnemonic())?;
        match (&self.detail, self.op.unit()) {
            (Detail::Memory(memory), _) => memory::print(f, self, memory),
            (Detail::Image(image), _) => memory::print_image(f, self, image),
            (_, Unit::Scalar) => scalar::print(f, self),
            _ if self.shape().has(Flag::Graphics) => Ok(()),
            _ => vector::print(f, self),
        }
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (name, numbered) = match self.file {
            File::Sgpr => ("s", true),
            File::Vgpr => ("v", true),
            File::Agpr => ("a", true),
            File::Ttmp => ("ttmp", true),
            File::Vcc => ("vcc", false),
            File::Exec => ("exec", false),
            File::FlatScratch => ("flat_scratch", false),
            File::XnackMask => ("xnack_mask", false),
            File::M0 => return f.write_str("m0"),
            File::Null => return f.write_str("null"),
        };
        let first = u32::from(self.index);
        match (numbered, self.count) {
            (true, 1) => write!(f, "{name}{first}"),
            (true, count) => write!(f, "{name}[{first}:{}]", first + u32::from(count) - 1),
            (false, 1) => write!(f, "{name}_{}", if first == 0 { "lo" } else { "hi" }),
            (false, _) => f.write_str(name),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(register) => register.fmt(f),
            Self::Constant(Constant::Integer(value)) => value.fmt(f),
            Self::Constant(Constant::Float(8)) => f.write_str("0.15915494"),
            Self::Constant(Constant::Float(index)) => write!(f, "{:.1}", INLINE_FLOATS[usize::from(index)].0),
            Self::Constant(Constant::Literal(bits)) => write!(f, "{bits:#x}"),
            Self::Status(status) => f.write_str(match status {
                Status::SharedBase => "src_shared_base",
                Status::SharedLimit => "src_shared_limit",
                Status::PrivateBase => "src_private_base",
                Status::PrivateLimit => "src_private_limit",
                Status::PopsExitingWaveId => "src_pops_exiting_wave_id",
                Status::Vccz => "src_vccz",
                Status::Execz => "src_execz",
                Status::Scc => "src_scc",
                Status::LdsDirect => "src_lds_direct",
            }),
        }
    }
}

/// Writes an ALU source. LLVM marks a literal that an inline constant could stand for.
fn write_operand(f: &mut Formatter<'_>, operand: Operand, slot: &Slot) -> fmt::Result {
    let wide = slot.counts[0] == 2;
    match operand {
        Operand::Constant(Constant::Float(index)) if slot.hex => {
            write!(f, "{:#x}", INLINE_FLOATS[usize::from(index)].1)
        }
        Operand::Constant(Constant::Float(8)) if wide => f.write_str("0.15915494309189532"),
        Operand::Constant(Constant::Literal(bits)) => {
            let is_float = |&(value, f16, _): &(f64, u16, u16)| match (wide, slot.narrow) {
                (true, _) => false,
                (_, true) => bits == f16.into() && !slot.hex,
                _ => bits == (value as f32).to_bits(),
            };
            let bits = if slot.narrow { bits & 0xffff } else { bits };
            let integer = if slot.narrow { (bits as i16).into() } else { bits as i32 };
            let could_be_inline =
                (if wide { 0 } else { -16 }..=64).contains(&integer) || INLINE_FLOATS.iter().any(is_float);
            if could_be_inline { write!(f, "lit({bits:#x})") } else { write!(f, "{bits:#x}") }
        }
        _ => operand.fmt(f),
    }
}

/// Gives a space before the first operand and a comma before each of the others.
struct Separator(&'static str);

impl Separator {
    fn new() -> Self {
        Self(" ")
    }

    fn next(&mut self) -> &'static str {
        std::mem::replace(&mut self.0, ", ")
    }
}

/// Writes the names whose flags are set.
fn write_flags(f: &mut Formatter<'_>, flags: &[(bool, &str)]) -> fmt::Result {
    flags.iter().filter(|(set, _)| *set).try_for_each(|(_, name)| write!(f, " {name}"))
}

/// Writes `name:value` unless the value is zero.
fn write_nonzero(f: &mut Formatter<'_>, name: &str, value: impl Into<i64>) -> fmt::Result {
    match value.into() {
        0 => Ok(()),
        value => write!(f, " {name}:{value}"),
    }
}

/// Writes the items with `separator` between them.
fn write_joined<T: Display>(f: &mut Formatter<'_>, items: impl IntoIterator<Item = T>, separator: &str) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(i, item)| write!(f, "{}{item}", if i == 0 { "" } else { separator }))
}
