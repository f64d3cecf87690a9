//! Buffer loads and stores that convert between a memory format and registers.

use wavelift_ir::{Build, FloatOp, Format, IntOp, Number, Predicate, Relation, Value};
use wavelift_isa::{Generation, Instruction, Memory};

use self::Kind::*;
use super::buffer::Descriptor;
use super::location::Location;
use super::{MISSING, lds_row, read_dwords, write_dwords, write_half};
use crate::bits::Dwords;
use crate::lifter::{Lifter, Result, Unsupported};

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

/// The channel widths and the kind that a format number stands for.
fn look_up(generation: Generation, number: u32) -> Option<(&'static [u32], Kind)> {
    if generation == Generation::Gfx9 {
        let (widths, kinds, _) = *LAYOUTS.get((number as usize & 15).checked_sub(1)?)?;
        let kind = if number >> 4 == 7 { Float } else { *FIXED.get(number as usize >> 4)? };
        return kinds.contains(&kind).then_some((widths, kind));
    }
    let mut all = LAYOUTS.iter().flat_map(|&(widths, gfx10, gfx11)| {
        let kinds = if generation == Generation::Gfx10 { gfx10 } else { gfx11 };
        kinds.iter().map(move |&kind| (widths, kind))
    });
    all.nth((number as usize).checked_sub(1)?)
}

impl Kind {
    fn is_signed(self) -> bool {
        matches!(self, Snorm | Sscaled | Sint)
    }

    fn is_integer(self) -> bool {
        matches!(self, Uint | Sint)
    }

    fn integer(self) -> Number {
        if self.is_signed() { Number::S32 } else { Number::U32 }
    }

    /// The least and the greatest integer that `width` bits hold.
    fn range(self, width: u32) -> (i64, i64) {
        if self.is_signed() { (-1 << (width - 1), (1 << (width - 1)) - 1) } else { (0, (1 << width) - 1) }
    }

    /// A channel as an integer or an `f32`.
    fn decode(self, l: &mut Lifter, dword: Value, offset: u32, width: u32) -> Value {
        let bits = if self.is_signed() { l.signed_field(dword, offset, width) } else { l.field(dword, offset, width) };
        match self {
            Uint | Sint => bits,
            Float if width == 32 => bits,
            Float => {
                // The small floats are an `f16` without its sign and its last bits.
                let half = l.int_imm(IntOp::Shl, bits, 15u32.saturating_sub(width).into());
                l.convert(F16, F32, half)
            }
            Uscaled | Sscaled => l.convert(self.integer(), F32, bits),
            Unorm | Snorm => {
                let greatest = self.range(width).1;
                let bits = l.int_imm(IntOp::SMax, bits, -greatest as u64);
                let (value, scale) = (l.convert(self.integer(), F32, bits), l.real(Format::F32, greatest as f64));
                l.float(FloatOp::Div, Format::F32, &[value, scale])
            }
        }
    }

    /// The bits of a channel, in the low `width`. Values that it cannot hold saturate.
    fn encode(self, l: &mut Lifter, value: Value, width: u32) -> Value {
        let (mut least, greatest) = self.range(width);
        let integer = match self {
            _ if width == 32 => return value,
            Float if width == 16 => return l.convert(F32, F16, value),
            Float => {
                let (half, zero) = (l.convert(F32, F16, value), l.b32(0));
                let (negative, bits) =
                    (l.float_compare(Relation::LESS, Format::F32, value, zero), l.field(half, 15 - width, width));
                return l.select(negative, zero, bits);
            }
            Uint | Sint => value,
            Uscaled | Sscaled => l.convert(F32, self.integer(), value),
            Unorm | Snorm => {
                least = least.max(-greatest);
                let scale = l.real(Format::F32, greatest as f64);
                let scaled = l.float(FloatOp::Mul(wavelift_ir::Round::Nearest), Format::F32, &[value, scale]);
                let rounded = l.float(FloatOp::RoundEven, Format::F32, &[scaled]);
                l.convert(F32, self.integer(), rounded)
            }
        };
        if self.is_signed() {
            let at_least = l.int_imm(IntOp::SMax, integer, least as u64);
            l.int_imm(IntOp::SMin, at_least, greatest as u64)
        } else {
            l.int_imm(IntOp::UMin, integer, greatest as u64)
        }
    }
}

/// One access, with its format known.
struct Transfer {
    at: Location,
    widths: &'static [u32],
    kind: Kind,
    /// The descriptor's fourth word, unless the instruction has the format and so keeps the channels in order.
    selects: Option<Value>,
    channels: usize,
    d16: bool,
    high: bool,
}

pub(super) fn lift(l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
    let (stem, descriptor) = (inst.op.stem(), Descriptor::read(l, memory.resource.ok_or(MISSING)?));
    let number = match (memory.format, l.field(descriptor.words[3], 12, descriptor.format_width())) {
        (Some(number), _) => number.into(),
        (None, field) => {
            let bits =
                l.as_constant(field).ok_or(Unsupported("the descriptor's format is only known at run time"))? as u32;
            if l.target.generation() == Generation::Gfx9 { bits >> 3 | (bits & 7) << 4 } else { bits }
        }
    };
    let mut at = Location::of(l, inst, memory, memory.offset)?;
    let (widths, kind) = look_up(l.target.generation(), number).unwrap_or_else(|| {
        at.mask = l.bool(false);
        (&[32], Uint)
    });
    // A formatted access is in range as a whole, or not at all.
    at.mask = at.lanes_for(l, 0, widths.iter().sum::<u32>() / 8);
    at.bounds.iter_mut().for_each(|bounds| bounds.unchecked = l.bool(true));
    let (selects, channels) =
        (memory.format.is_none().then_some(descriptor.words[3]), stem.rsplit('_').next().map_or(1, str::len));
    let transfer =
        Transfer { at, widths, kind, selects, channels, d16: stem.contains("d16"), high: stem.contains("_hi_") };
    if stem.starts_with("load") { transfer.load(l, inst, memory) } else { transfer.store(l, memory) }
}

impl Transfer {
    /// The dword, the offset in it and the width of each channel.
    fn fields(&self) -> impl Iterator<Item = (usize, u32, u32)> {
        self.widths.iter().scan(0, |end, &width| {
            *end += width;
            Some(((*end - width) as usize / 32, (*end - width) % 32, width))
        })
    }

    fn bytes(&self) -> u8 {
        (self.widths.iter().sum::<u32>() / 8) as u8
    }

    /// Whether a register's select is this number: 0 for zero, 1 for one, 4 and up for the channels in memory.
    fn selects(&self, l: &mut Lifter, register: usize, number: usize) -> Value {
        let Some(word) = self.selects else { return l.bool(number == 4 + register && register < self.widths.len()) };
        let select = l.field(word, 3 * register as u32, 3);
        l.compare_imm(Predicate::Eq, select, number as u64)
    }

    fn load(&self, l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
        let dwords = self.at.load(l, self.bytes());
        let one = l.b32(if self.kind.is_integer() { 1 } else { 1f32.to_bits() });
        let decoded = self.fields().map(|(dword, offset, width)| self.kind.decode(l, dwords[dword], offset, width));
        let sources: Vec<_> = (4..).zip(decoded).chain([(1, one)]).collect();
        let channel = |register| {
            let value = sources.iter().fold(l.b32(0), |others, &(number, value)| {
                let chosen = self.selects(l, register, number);
                l.select(chosen, value, others)
            });
            if self.d16 && !self.kind.is_integer() { l.convert(F32, F16, value) } else { value }
        };
        let values: Dwords = (0..self.channels).map(channel).collect();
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
        let registers = read_dwords(l, memory.data)?;
        let channel = |index: usize| match (self.d16, 16 * (index as u32 % 2 + u32::from(self.high))) {
            (false, _) => registers[index],
            (true, offset) if self.kind == Sint => l.signed_field(registers[index / 2], offset, 16),
            (true, offset) => {
                let half = l.field(registers[index / 2], offset, 16);
                if self.kind == Uint { half } else { l.convert(F16, F32, half) }
            }
        };
        let values: Dwords = (0..self.channels).map(channel).collect();
        let mut dwords = Dwords::from_elem(l.b32(0), usize::from(self.bytes()).div_ceil(4));
        for (number, (dword, offset, width)) in (4..).zip(self.fields()) {
            let value = values.iter().enumerate().rev().fold(l.b32(0), |others, (register, &value)| {
                let chosen = self.selects(l, register, number);
                l.select(chosen, value, others)
            });
            let bits = self.kind.encode(l, value, width);
            dwords[dword] = l.with_field(dwords[dword], offset, width, bits);
        }
        self.at.store(l, self.bytes(), &dwords);
        Ok(())
    }
}
