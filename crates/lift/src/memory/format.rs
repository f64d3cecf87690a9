//! Buffer loads and stores that convert between a memory format and registers.

use wavelift_ir::{Build, FloatOp, Format, IntOp, Number, Predicate, Relation, Round, Value};
use wavelift_isa::{Generation, Instruction, Memory};

use self::Kind::*;
use super::buffer::Descriptor;
use super::location::{Bounds, Location};
use super::{MISSING, lds_row, read_dwords, write_dwords, write_half};
use crate::bits::Dwords;
use crate::lifter::{Lifter, Result};

const F32: Number = Number::Float(Format::F32);
const F16: Number = Number::Float(Format::F16);

/// How a channel's bits stand for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
}

const ALL: &[Kind] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
const FIXED: &[Kind] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const SIGNED: &[Kind] = &[Snorm, Sscaled, Sint];
const INTEGER: &[Kind] = &[Uint, Sint];
const WIDE: &[Kind] = &[Uint, Sint, Float];

/// The channel widths of gfx9's data formats from 1 on, lowest first. gfx10 and gfx11 number each pair of layout and
/// kind in the same order, for the kinds listed.
const LAYOUTS: [(&[u32], &[Kind], &[Kind]); 14] = [
    (&[8], FIXED, FIXED),
    (&[16], ALL, ALL),
    (&[8, 8], FIXED, FIXED),
    (&[32], WIDE, WIDE),
    (&[16, 16], ALL, ALL),
    (&[11, 11, 10], ALL, &[Float]),
    (&[10, 11, 11], ALL, &[Float]),
    (&[2, 10, 10, 10], FIXED, &[Unorm, Snorm, Uint, Sint]),
    (&[10, 10, 10, 2], FIXED, FIXED),
    (&[8, 8, 8, 8], FIXED, FIXED),
    (&[32, 32], WIDE, WIDE),
    (&[16, 16, 16, 16], ALL, ALL),
    (&[32, 32, 32], WIDE, WIDE),
    (&[32, 32, 32, 32], WIDE, WIDE),
];

/// Every format's number, its channel widths and its kind.
fn formats(generation: Generation) -> Vec<(u32, &'static [u32], Kind)> {
    let pairs = (1..).zip(LAYOUTS).flat_map(|(layout, (widths, older, gfx11))| {
        let kinds = if generation >= Generation::Gfx11 { gfx11 } else { older };
        kinds.iter().map(move |&kind| (layout | (if kind == Float { 7 } else { kind as u32 }) << 4, widths, kind))
    });
    let number =
        |(position, (pair, widths, kind))| (if generation == Generation::Gfx9 { pair } else { position }, widths, kind);
    (1..).zip(pairs).map(number).collect()
}

/// A format, as uniform values: a descriptor may come from memory. When it is constant, all the choices fold away.
struct Layout {
    /// The first bit and the width of each channel. Missing channels have no width.
    channels: [(Value, Value); 4],
    bits: Value,
    kind: Value,
}

impl Layout {
    fn new(l: &mut Lifter, number: Value) -> Self {
        let packed = formats(l.target.generation()).into_iter().fold(l.b32(0), |others, (known, widths, kind)| {
            let fields = widths.iter().rev().fold(0, |fields, width| fields << 6 | width) | (kind as u32) << 24;
            let (found, fields) = (l.compare_imm(Predicate::Eq, number, known.into()), l.b32(fields));
            l.select(found, fields, others)
        });
        let mut bits = l.b32(0);
        let channels = [0, 6, 12, 18].map(|offset| {
            let (start, width) = (bits, l.field(packed, offset, 6));
            bits = l.add(bits, width);
            (start, width)
        });
        Self { channels, bits, kind: l.field(packed, 24, 3) }
    }

    fn is(&self, l: &mut Lifter, kinds: &[Kind]) -> Value {
        kinds.iter().fold(l.bool(false), |others, &kind| {
            let same = l.compare_imm(Predicate::Eq, self.kind, kind as u64);
            l.or(others, same)
        })
    }

    /// The first value whose kinds include this one, or else `otherwise`.
    fn choose(&self, l: &mut Lifter, choices: &[(&[Kind], Value)], otherwise: Value) -> Value {
        choices.iter().rev().fold(otherwise, |others, &(kinds, value)| {
            let chosen = self.is(l, kinds);
            l.select(chosen, value, others)
        })
    }

    /// The greatest integer that a channel holds, and the number of a dword's bits that it does not use.
    fn extent(&self, l: &mut Lifter, width: Value) -> (Value, Value) {
        let (all, unsigned, signed) = (l.b32(32), l.b32(u32::MAX), l.b32(i32::MAX as u32));
        let (unused, greatest) = (l.sub(all, width), self.choose(l, &[(SIGNED, signed)], unsigned));
        (l.lshr(greatest, unused), unused)
    }

    /// How far a float channel is from being an `f16`: the small ones lack its sign and its last bits.
    fn missing_bits(l: &mut Lifter, width: Value) -> Value {
        let (full, width) = (l.b32(15), l.int_imm(IntOp::UMin, width, 15));
        l.sub(full, width)
    }

    /// A channel, from the low bits of `bits`, as an integer or an `f32`.
    fn decode(&self, l: &mut Lifter, bits: Value, width: Value) -> Value {
        let (greatest, unused) = self.extent(l, width);
        let raised = l.shl(bits, unused);
        let (signed, unsigned) = (l.ashr(raised, unused), l.lshr(raised, unused));
        let integer = self.choose(l, &[(SIGNED, signed)], unsigned);
        let (scaled, scale) = (l.convert(Number::S32, F32, integer), l.convert(Number::S32, F32, greatest));
        let (ratio, least) = (l.float(FloatOp::Div, Format::F32, &[scaled, scale]), l.real(Format::F32, -1.0));
        let normalised = l.float(FloatOp::Max, Format::F32, &[ratio, least]);
        let missing = Self::missing_bits(l, width);
        let half = l.shl(integer, missing);
        let (widened, is_whole) = (l.convert(F16, F32, half), l.compare_imm(Predicate::Eq, width, 32));
        let float = l.select(is_whole, integer, widened);
        self.choose(
            l,
            &[(&[Unorm], ratio), (&[Snorm], normalised), (&[Uscaled, Sscaled], scaled), (&[Float], float)],
            integer,
        )
    }

    /// The bits of a channel. Values that it cannot hold saturate.
    fn encode(&self, l: &mut Lifter, value: Value, width: Value) -> Value {
        let ((greatest, unused), zero) = (self.extent(l, width), l.b32(0));
        let scale = l.convert(Number::S32, F32, greatest);
        let scaled = l.float(FloatOp::Mul(Round::Nearest), Format::F32, &[value, scale]);
        let rounded = l.float(FloatOp::RoundEven, Format::F32, &[scaled]);
        let real = self.choose(l, &[(&[Unorm, Snorm], rounded)], value);
        let converted = l.convert(F32, Number::S32, real);
        let (integer, symmetric, lowest) =
            (self.choose(l, &[(INTEGER, value)], converted), l.sub(zero, greatest), l.not(greatest));
        let least = self.choose(l, &[(&[Snorm], symmetric), (SIGNED, lowest)], zero);
        let raised = l.int(IntOp::SMax, integer, least);
        let (clamped, unsigned) = (l.int(IntOp::SMin, raised, greatest), l.int(IntOp::UMin, value, greatest));
        let (half, missing) = (l.convert(F32, F16, value), Self::missing_bits(l, width));
        let (is_small, is_negative) =
            (l.compare_imm(Predicate::ULt, width, 16), l.float_compare(Relation::LESS, Format::F32, value, zero));
        let (lost, narrow, is_whole) =
            (l.and(is_small, is_negative), l.lshr(half, missing), l.compare_imm(Predicate::Eq, width, 32));
        let narrow = l.select(lost, zero, narrow);
        let float = l.select(is_whole, value, narrow);
        let bits = self.choose(l, &[(&[Float], float), (&[Uint], unsigned)], clamped);
        let raised = l.shl(bits, unused);
        l.lshr(raised, unused)
    }
}

/// One access.
struct Transfer {
    at: Location,
    layout: Layout,
    /// The descriptor's fourth word, unless the instruction has the format and so keeps the channels in order.
    selects: Option<Value>,
    registers: usize,
    d16: bool,
    high: bool,
}

pub(super) fn lift(l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
    let (stem, descriptor) = (inst.op.stem(), Descriptor::read(l, memory.resource.ok_or(MISSING)?));
    let number = memory.format.map(|number| l.b32(number.into())).unwrap_or_else(|| descriptor.format(l));
    let transfer = Transfer {
        at: Location::of(l, inst, memory, memory.offset)?,
        layout: Layout::new(l, number),
        selects: memory.format.is_none().then_some(descriptor.words[3]),
        registers: stem.rsplit('_').next().map_or(1, str::len),
        d16: stem.contains("d16"),
        high: stem.contains("_hi_"),
    };
    if stem.starts_with("load") { transfer.load(l, inst, memory) } else { transfer.store(l, memory) }
}

impl Transfer {
    /// Each size in bytes that an element may have, with the lanes that move one. It is in range as a whole or not at all.
    fn sizes(&self, l: &mut Lifter) -> [(u8, Location); 6] {
        [1, 2, 4, 8, 12, 16].map(|bytes| {
            let (fits, in_range) = (
                l.compare_imm(Predicate::Eq, self.layout.bits, 8 * u64::from(bytes)),
                self.at.lanes_for(l, 0, bytes.into()),
            );
            let bounds = self.at.bounds.map(|bounds| Bounds { unchecked: l.bool(true), ..bounds });
            (bytes, Location { mask: l.and(in_range, fits), bounds, ..self.at.clone() })
        })
    }

    /// Whether a register's select is this number: 0 for zero, 1 for one, 4 and up for the channels in memory.
    fn selects(&self, l: &mut Lifter, register: usize, number: usize) -> Value {
        let Some(word) = self.selects else { return l.bool(number == 4 + register) };
        let select = l.field(word, 3 * register as u32, 3);
        l.compare_imm(Predicate::Eq, select, number as u64)
    }

    /// Whether a channel exists, and is in this dword.
    fn is_in(l: &mut Lifter, (start, width): (Value, Value), dword: usize) -> Value {
        let (index, exists) = (l.field(start, 5, 27), l.compare_imm(Predicate::Ne, width, 0));
        let here = l.compare_imm(Predicate::Eq, index, dword as u64);
        l.and(here, exists)
    }

    fn load(&self, l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
        let (layout, zero) = (&self.layout, l.b32(0));
        let mut dwords = [zero; 4];
        for (bytes, at) in self.sizes(l) {
            dwords.iter_mut().zip(at.load(l, bytes)).for_each(|(dword, loaded)| *dword = l.or(*dword, loaded));
        }
        let decoded = layout.channels.map(|channel @ (start, width)| {
            let holder = (0..4).fold(zero, |others, index| {
                let here = Self::is_in(l, channel, index);
                l.select(here, dwords[index], others)
            });
            let (bits, exists) = (l.lshr(holder, start), l.compare_imm(Predicate::Ne, width, 0));
            let value = layout.decode(l, bits, width);
            l.select(exists, value, zero)
        });
        let (integer_one, float_one) = (l.b32(1), l.real(Format::F32, 1.0));
        let one = layout.choose(l, &[(INTEGER, integer_one)], float_one);
        let register = |register| {
            let value = (4..).zip(decoded).chain([(1, one)]).fold(zero, |others, (number, value)| {
                let chosen = self.selects(l, register, number);
                l.select(chosen, value, others)
            });
            let narrow = l.convert(F32, F16, value);
            if self.d16 { layout.choose(l, &[(INTEGER, value)], narrow) } else { value }
        };
        let values: Dwords = (0..self.registers).map(register).collect();
        if memory.lds {
            lds_row(l, memory, 1).store(l, 4, &values[..1]);
        } else if self.d16 {
            for (register, pair) in inst.dst.ok_or(MISSING)?.register.dwords().zip(values.chunks(2)) {
                if let [low, high] = *pair {
                    let both = l.with_field(low, 16, 16, high);
                    l.write(register, both);
                } else {
                    write_half(l, register, self.high, pair[0]);
                }
            }
        } else {
            write_dwords(l, inst, &values)?;
        }
        Ok(())
    }

    fn store(&self, l: &mut Lifter, memory: &Memory) -> Result {
        let (registers, zero) = (read_dwords(l, memory.data)?, l.b32(0));
        let widen = |index: usize| {
            let (register, offset) = (registers[index / 2], 16 * (index as u32 % 2 + u32::from(self.high)));
            let (signed, half) = (l.signed_field(register, offset, 16), l.field(register, offset, 16));
            let float = l.convert(F16, F32, half);
            self.layout.choose(l, &[(&[Sint], signed), (&[Uint], half)], float)
        };
        let values: Dwords = if self.d16 { (0..self.registers).map(widen).collect() } else { registers.clone() };
        let mut dwords = [zero; 4];
        for (number, channel @ (start, width)) in (4..).zip(self.layout.channels) {
            let value = values.iter().enumerate().rev().fold(zero, |others, (register, &value)| {
                let chosen = self.selects(l, register, number);
                l.select(chosen, value, others)
            });
            let bits = self.layout.encode(l, value, width);
            let placed = l.shl(bits, start);
            for (index, dword) in dwords.iter_mut().enumerate() {
                let (here, merged) = (Self::is_in(l, channel, index), l.or(*dword, placed));
                *dword = l.select(here, merged, *dword);
            }
        }
        for (bytes, at) in self.sizes(l) {
            at.store(l, bytes, &dwords[..usize::from(bytes).div_ceil(4)]);
        }
        Ok(())
    }
}
