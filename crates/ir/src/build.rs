//! Short ways to emit instructions.

use crate::{
    BitOp, Block, FloatOp, Format, Function, Input, IntOp, Number, Op, Predicate, Relation, Round, Type, Value,
};

macro_rules! shorthands {
    ($($name:ident($($arg:ident),*) = $op:expr;)*) => {$(
        #[doc = concat!("`", stringify!($op), "`")]
        fn $name(&mut self, $($arg: Value),*) -> Value {
            self.emit($op, &[$($arg),*])
        }
    )*};
}

/// Anything that instructions can be emitted into.
pub trait Build {
    /// The function being built.
    fn function(&mut self) -> &mut Function;

    /// Gives a value equal to the operation's result. It may be an existing one.
    fn emit(&mut self, op: Op, args: &[Value]) -> Value;

    shorthands! {
        add(a, b) = Op::Int(IntOp::Add);
        sub(a, b) = Op::Int(IntOp::Sub);
        mul(a, b) = Op::Int(IntOp::Mul);
        and(a, b) = Op::Int(IntOp::And);
        or(a, b) = Op::Int(IntOp::Or);
        xor(a, b) = Op::Int(IntOp::Xor);
        shl(a, amount) = Op::Int(IntOp::Shl);
        lshr(a, amount) = Op::Int(IntOp::LShr);
        ashr(a, amount) = Op::Int(IntOp::AShr);
        not(a) = Op::Bits(BitOp::Not);
        select(condition, if_true, if_false) = Op::Select;
        zero_extend(a) = Op::ZeroExtend;
        sign_extend(a) = Op::SignExtend;
        pack(low, high) = Op::Pack;
        low(a) = Op::Low;
        high(a) = Op::High;
        any(mask) = Op::Any;
    }

    /// A `Bool` constant.
    fn bool(&mut self, value: bool) -> Value {
        self.function().constant(Type::Bool, value.into())
    }

    /// A `B32` constant.
    fn b32(&mut self, bits: u32) -> Value {
        self.function().constant(Type::B32, bits.into())
    }

    /// A `B64` constant.
    fn b64(&mut self, bits: u64) -> Value {
        self.function().constant(Type::B64, bits)
    }

    /// The constant of this format that is nearest to `value`.
    fn real(&mut self, format: Format, value: f64) -> Value {
        match format {
            Format::F16 => self.b32(half::f16::from_f64(value).to_bits().into()),
            Format::F32 => self.b32((value as f32).to_bits()),
            Format::F64 => self.b64(value.to_bits()),
        }
    }

    /// A constant of the same type as `like`.
    fn constant_like(&mut self, like: Value, bits: u64) -> Value {
        let ty = self.function()[like].ty;
        self.function().constant(ty, bits)
    }

    /// An input.
    fn input(&mut self, input: Input) -> Value {
        self.function().input(input)
    }

    /// [`Op::Int`]
    fn int(&mut self, op: IntOp, a: Value, b: Value) -> Value {
        self.emit(Op::Int(op), &[a, b])
    }

    /// [`Op::Int`], with a constant second argument.
    fn int_imm(&mut self, op: IntOp, a: Value, bits: u64) -> Value {
        let is_shift = matches!(op, IntOp::Shl | IntOp::LShr | IntOp::AShr);
        let b = if is_shift { self.b32(bits as u32) } else { self.constant_like(a, bits) };
        self.int(op, a, b)
    }

    /// [`Op::Compare`]
    fn compare(&mut self, predicate: Predicate, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(predicate), &[a, b])
    }

    /// [`Op::Compare`], with a constant second argument.
    fn compare_imm(&mut self, predicate: Predicate, a: Value, bits: u64) -> Value {
        let b = self.constant_like(a, bits);
        self.compare(predicate, a, b)
    }

    /// [`Op::Float`]
    fn float(&mut self, op: FloatOp, format: Format, args: &[Value]) -> Value {
        self.emit(Op::Float(op, format), args)
    }

    /// [`Op::FloatCompare`]
    fn float_compare(&mut self, relation: Relation, format: Format, a: Value, b: Value) -> Value {
        self.emit(Op::FloatCompare(relation, format), &[a, b])
    }

    /// [`Op::Convert`], rounding to nearest.
    fn convert(&mut self, from: Number, to: Number, a: Value) -> Value {
        self.emit(Op::Convert { from, to, round: Round::Nearest }, &[a])
    }

    /// [`Op::Extract`]
    fn extract(&mut self, tuple: Value, index: usize) -> Value {
        self.emit(Op::Extract(index as u8), &[tuple])
    }

    /// A `Bool` as the `B32` 0 or 1.
    fn count(&mut self, condition: Value) -> Value {
        let (one, zero) = (self.b32(1), self.b32(0));
        self.select(condition, one, zero)
    }

    /// The `B32` sum and its carry, in the shape from which the passes rebuild 64-bit sums.
    fn add_with_carry(&mut self, a: Value, b: Value, carry: Value) -> (Value, Value) {
        let (sum, extra) = (self.add(a, b), self.count(carry));
        (self.add(sum, extra), self.emit(Op::AddCarry, &[a, b, carry]))
    }

    /// The `B32` difference and its borrow, in the shape from which the passes rebuild 64-bit differences.
    fn sub_with_borrow(&mut self, a: Value, b: Value, borrow: Value) -> (Value, Value) {
        let (difference, extra) = (self.sub(a, b), self.count(borrow));
        (self.sub(difference, extra), self.emit(Op::SubBorrow, &[a, b, borrow]))
    }
}

/// Emits at the end of a block, just as asked.
pub struct Append<'a> {
    /// The function being built.
    pub function: &'a mut Function,
    /// Where instructions go.
    pub block: Block,
    /// The machine instruction that they come from.
    pub pc: u32,
}

impl Build for Append<'_> {
    fn function(&mut self) -> &mut Function {
        self.function
    }

    fn emit(&mut self, op: Op, args: &[Value]) -> Value {
        let value = self.function.add_op(op, args, self.pc);
        self.function[self.block].insts.push(value);
        value
    }
}
