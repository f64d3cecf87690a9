//! The vector ALU, and the scalar floating-point instructions, which mean the same.
//!
//! Each meaning is written once, for one element. [`Alu`] hides where the element comes from (a half of a packed
//! register, a byte, another lane) and where it goes.

mod bits;
mod compare;
mod convert;
mod dot;
mod float;
mod integer;
mod lanes;
mod moves;
mod operands;
mod packed;
mod small_float;
mod special;

use smallvec::SmallVec;
use wavelift_ir::{Build, Format, Function, Op, Value};
use wavelift_isa::{Instruction, Register, Type};

use crate::lifter::{Lifter, Result, Unsupported};
use operands::Reading;

/// Lifts a vector ALU instruction, or both halves of a VOPD pair.
pub(crate) fn lift(l: &mut Lifter, inst: &Instruction) -> Result {
    let mut writes = Writes::new();
    for inst in std::iter::once(inst).chain(inst.dual.as_deref()) {
        let mut alu = Alu::new(l, inst);
        alu.prepare_dpp();
        alu.lift()?;
        writes.append(&mut alu.writes);
    }
    for (register, value, lanes) in writes {
        l.write_masked(register, value, lanes);
    }
    Ok(())
}

/// Lifts a scalar instruction that computes with floats.
pub(crate) fn scalar_float(l: &mut Lifter, inst: &Instruction) -> Result {
    lift(l, inst)
}

/// Registers, their new values and the lanes that take them. They wait until every source has been read.
type Writes = SmallVec<[(Register, Value, Value); 2]>;

/// One instruction being lifted.
pub(crate) struct Alu<'a, 'k> {
    l: &'a mut Lifter<'k>,
    inst: &'a Instruction,
    /// The operation's stem, without the prefixes that say which unit runs it.
    stem: &'static str,
    types: &'static [Type],
    /// The lanes that are written: EXEC, less those that DPP turns off.
    enabled: Value,
    /// What DPP fetched for the first source.
    fetched: Option<Value>,
    reading: Reading,
    /// The float sources of the current element, which tell a true infinity from an overflow.
    floats: SmallVec<[(Format, Value); 3]>,
    writes: Writes,
}

impl Build for Alu<'_, '_> {
    fn function(&mut self) -> &mut Function {
        self.l.function()
    }

    fn emit(&mut self, op: Op, args: &[Value]) -> Value {
        self.l.emit(op, args)
    }
}

impl<'a, 'k> Alu<'a, 'k> {
    pub(crate) fn new(l: &'a mut Lifter<'k>, inst: &'a Instruction) -> Self {
        let stem = inst.op.stem().trim_start_matches("v_").trim_start_matches("s_");
        let (types, enabled, floats, writes) = (inst.op.types(), l.exec(), SmallVec::new(), Writes::new());
        Self { l, inst, stem, types, enabled, fetched: None, reading: Reading::Plain, floats, writes }
    }

    fn lift(&mut self) -> Result {
        let stem = self.stem;
        match stem {
            "nop" | "pipeflush" | "clrexcp" => Ok(()),
            "illegal" => Err(Unsupported("it is defined to be illegal")),
            "screen_partition_4se" => Err(Unsupported("it is for graphics")),
            "cmp" | "cmpx" | "cmp_class" | "cmpx_class" => self.comparison(),
            "readlane" | "readfirstlane" | "writelane" => self.single_lane(),
            "swap" | "swaprel" | "movreld" | "movrels" | "movrelsd" | "movrelsd_2" => self.register_move(),
            "qsad_pk" | "mqsad_pk" | "mqsad" => self.sliding_differences(),
            "ashr_pk" | "sat_pk" => self.saturating_pack(),
            "dot2" | "dot4" | "dot8" => self.dot_product(),
            _ if stem.starts_with("permlane") => self.permute_lanes(),
            _ if stem.starts_with("cvt") => self.conversion(),
            _ if stem.starts_with("pk_") => self.packed(),
            _ if stem.contains("_mix") => self.mixed(),
            _ => {
                let result = self.element()?;
                // These are named for the elements that they read, and give a whole dword.
                let is_whole = matches!(stem, "sad" | "sad_hi" | "msad" | "lerp");
                self.write(result, if is_whole { Type::B32 } else { self.types[0] })
            }
        }
    }

    /// The result of an operation that has one.
    fn element(&mut self) -> Result<Value> {
        match *self.types {
            [ty, ..] if matches!(self.stem, "mov" | "cndmask") => self.move_or_select(ty),
            [.., ty] if ty.is_float() => self.float_element(format_of(ty)?),
            [.., ty] => self.integer_element(ty),
            [] => Err(Unsupported::default()),
        }
    }
}

fn format_of(ty: Type) -> Result<Format> {
    match ty {
        Type::F16 => Ok(Format::F16),
        Type::F32 => Ok(Format::F32),
        Type::F64 => Ok(Format::F64),
        _ => Err(Unsupported::default()),
    }
}

fn type_of(format: Format) -> Type {
    match format {
        Format::F16 => Type::F16,
        Format::F32 => Type::F32,
        Format::F64 => Type::F64,
    }
}

/// How the three-source forms of minimum and maximum combine: whether each step takes the lesser value.
fn min_max_steps(stem: &str) -> Option<&'static [bool]> {
    Some(match stem {
        "min" | "minimum" => &[true],
        "max" | "maximum" => &[false],
        "min3" | "minimum3" => &[true, true],
        "max3" | "maximum3" => &[false, false],
        "minmax" | "minimummaximum" => &[true, false],
        "maxmin" | "maximumminimum" => &[false, true],
        _ => return None,
    })
}
