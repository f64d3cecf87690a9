//! Reads and writes an instruction's operands.

use std::ops::Deref;

use super::text::{I32, Kind, Text, Value};
use super::{Function, global_name};
use crate::brig::{Instruction, Operand, Segment, Type};
use crate::program::Place;
use crate::{Result, fail};

/// The outcome of offering an instruction to a group: `None` if it is not one of that group's.
pub type Offer = Result<Option<()>>;

pub fn unsupported<T>() -> Result<T> {
    fail("the instruction is not supported")
}

pub fn wrong_operands<T>() -> Result<T> {
    fail("it has the wrong type or operands")
}

/// The meaning of a modifier's number.
pub fn choose<T: Copy>(meanings: &[T], code: u8) -> Result<T> {
    meanings.get(usize::from(code)).copied().map_or_else(|| fail("it has a modifier that does not apply"), Ok)
}

/// How a value of this type is held. Packed elements share an integer.
pub fn kind_of(ty: Type) -> Kind {
    if ty.is_float() && ty.lanes == 1 { Kind::Float(ty.bits) } else { Kind::Int(ty.width()) }
}

/// One instruction, in its function.
pub struct Lowering<'a> {
    pub(super) function: &'a Function<'a>,
    pub inst: &'a Instruction,
}

impl Deref for Lowering<'_> {
    type Target = Text;

    fn deref(&self) -> &Text {
        &self.function.text
    }
}

impl<'a> Lowering<'a> {
    pub fn operand(&self, index: usize) -> Result<&'a Operand> {
        self.inst.operands.get(index).map_or_else(wrong_operands, Ok)
    }

    /// The elements of a vector operand, or else the operand itself.
    pub fn elements(&self, index: usize) -> Result<&'a [Operand]> {
        match self.operand(index)? {
            Operand::Vector(elements) if (2..=4).contains(&elements.len()) => Ok(elements),
            operand => Ok(std::slice::from_ref(operand)),
        }
    }

    /// The width and the address of a register that can hold a `ty`.
    fn register(&self, operand: &Operand, ty: Type) -> Result<(u32, String)> {
        match *operand {
            Operand::Register { bits, number }
                if ty != Type::NONE && bits == if ty == Type::B1 { 1 } else { ty.width().max(32) } =>
            {
                self.function.registers.borrow_mut().insert((bits, number));
                Ok((bits, format!("ptr addrspace(5) %r{bits}.{number}")))
            }
            _ => wrong_operands(),
        }
    }

    pub fn value(&self, operand: &Operand, ty: Type) -> Result<Value> {
        let bits = match *operand {
            Operand::Constant { value, bytes } if bytes == ty.bytes() && bytes != 0 => {
                Kind::Int(128).constant(value as i128)
            }
            Operand::WaveSize if ty != Type::NONE => I32.constant(self.wave_size()),
            _ => {
                let (bits, register) = self.register(operand, ty)?;
                self.define(Kind::Int(bits), format_args!("load i{bits}, {register}"))
            }
        };
        let bits = if ty == Type::B1 { self.compare_with("ne", bits, 0) } else { self.resize(bits, ty.width(), false) };
        Ok(self.cast("bitcast", bits, kind_of(ty)))
    }

    pub fn read(&self, index: usize, ty: Type) -> Result<Value> {
        self.value(self.operand(index)?, ty)
    }

    pub fn read_vector(&self, index: usize, ty: Type) -> Result<Vec<Value>> {
        self.elements(index)?.iter().map(|operand| self.value(operand, ty)).collect()
    }

    /// An operand of the instruction's own type.
    pub fn source(&self, index: usize) -> Result<Value> {
        self.read(index, self.inst.ty)
    }

    pub fn constant(&self, index: usize) -> Result<u32> {
        if let Operand::Constant { value, .. } = *self.operand(index)? { Ok(value as u32) } else { wrong_operands() }
    }

    /// Writes values of the instruction's type to its first operand. Narrow ones are extended.
    pub fn write_vector(&self, values: &[Value]) -> Result {
        let (operands, ty) = (self.elements(0)?, self.inst.ty);
        if operands.len() != values.len() || values.iter().any(|value| value.kind.bits() != ty.width()) {
            return wrong_operands();
        }
        for (operand, &value) in operands.iter().zip(values) {
            let (bits, register) = self.register(operand, ty)?;
            self.line(format_args!("store {}, {register}", self.resize(self.to_bits(value), bits, ty.is_signed())));
        }
        Ok(())
    }

    pub fn write(&self, value: Value) -> Offer {
        self.write_vector(&[value]).map(Some)
    }

    pub fn wave_size(&self) -> u32 {
        self.function.context.target.default_wave_size().lanes()
    }

    /// A pointer into the instruction's segment.
    pub fn address(&self, index: usize) -> Result<Value> {
        let Operand::Address { variable, register, offset } = self.operand(index)? else { return wrong_operands() };
        let (segment, ty) = (self.inst.segment, self.inst.segment.address_type());
        let mut offset = kind_of(ty).constant(*offset);
        if let Some(register) = register {
            offset = self.op("add", self.value(register, ty)?, offset);
        }
        match *variable {
            _ if segment == Segment::None => wrong_operands(),
            Some(variable) => Ok(self.offset(self.variable(variable, segment)?, offset)),
            None => Ok(self.cast("inttoptr", offset, Kind::Pointer(segment.space()))),
        }
    }

    /// A pointer to the variable that a directive declares.
    pub fn variable(&self, offset: u32, segment: Segment) -> Result<Value> {
        let (context, mut place) = (self.function.context, Place { module: self.function.module, offset });
        if let Some(declaration) = context.program.variable(place).filter(|it| it.is_at_module_scope) {
            place = context.program.symbols[&declaration.name];
        }
        let Some(variable) = context.program.variable(place).filter(|it| it.shape.segment == segment) else {
            return wrong_operands();
        };
        let kind = Kind::Pointer(segment.space());
        let (base, offset) = match (segment, context.privates.get(&place)) {
            (_, Some(&offset)) => ("%privates".to_owned(), offset),
            (Segment::Group | Segment::Private, _) if !variable.is_definition => {
                return fail(format_args!("{} is not defined", variable.name));
            }
            (Segment::Global | Segment::Readonly | Segment::Group, _) => {
                context.globals.borrow_mut().insert(place);
                (global_name(place, variable), 0)
            }
            _ => {
                self.function.locals.borrow_mut().insert(offset, variable);
                (format!("%v{offset}"), 0)
            }
        };
        Ok(self.define(kind, format_args!("getelementptr i8, {kind} {base}, i64 {offset}")))
    }
}
