//! Conversion between the elements of buffers and images, and registers.
//!
//! The format is a uniform value, since a descriptor may come from memory, so the code branches on it. When it is a
//! constant, one path is left.

use std::array::from_fn;
use std::collections::BTreeMap;

use wavelift_codeobject::KernelDescriptor;
use wavelift_ir::{Build, FloatOp, Format, Function, Input, IntOp, Number, Predicate, Relation, Round, Space, Value};
use wavelift_isa::resource::ChannelKind::{self, *};
use wavelift_isa::resource::TexelFormat;
use wavelift_isa::{Register, Target};

use crate::bits::Dwords;
use crate::lifter::Lifter;
use crate::memory::{Location, load_constant, write_half};

pub(crate) const F32: Number = Number::Float(Format::F32);
pub(crate) const F16: Number = Number::Float(Format::F16);

const SIGNED: &[ChannelKind] = &[Snorm, Sscaled, Sint];
const NORMALIZED: &[ChannelKind] = &[Unorm, Snorm, Srgb];

/// An element's dwords, or its channels in the order of memory as integers or `f32`s.
pub(crate) type Four = [Value; 4];

/// A format, as uniform values. One that is not known has no channels and no size.
pub(crate) struct Layout {
    /// Six bits for the width of each channel, then three for the number of channels.
    shape: Value,
    kind: Value,
    /// See [`wavelift_isa::resource::channel_selects`].
    selects: Value,
    pub bytes: Value,
}

/// The entry of `bits` bits that has this key, or zero. Entries are packed into 64-bit constants, to need few choices.
fn look_up(l: &mut Lifter, key: Value, bits: u32, entries: impl Iterator<Item = (u32, u32)>) -> Value {
    let (per_chunk, mut chunks) = (64 / bits, BTreeMap::<u32, u64>::new());
    for (key, entry) in entries {
        *chunks.entry(key / per_chunk).or_default() |= u64::from(entry) << (key % per_chunk * bits);
    }
    let wanted = l.int_imm(IntOp::LShr, key, per_chunk.ilog2().into());
    let chunk = chunks.into_iter().fold(l.b64(0), |others, (index, chunk)| {
        let (found, chunk) = (l.compare_imm(Predicate::Eq, wanted, index.into()), l.b64(chunk));
        l.select(found, chunk, others)
    });
    let position = l.int_imm(IntOp::Mul, key, bits.into());
    let shifted = l.lshr(chunk, position);
    let low = l.low(shifted);
    l.field(low, 0, bits)
}

impl Layout {
    /// The one of `formats` that has this number.
    pub fn new(l: &mut Lifter, formats: &[(u32, TexelFormat)], number: Value, selects: Value) -> Self {
        let mut layouts: Vec<TexelFormat> = formats.iter().map(|&(_, format)| format).collect();
        layouts.sort_by_key(|format| format.widths);
        layouts.dedup_by_key(|format| format.widths);
        let pairs = formats.iter().map(|&(number, format)| {
            let layout = layouts.partition_point(|other| other.widths <= format.widths);
            (number, (layout as u32) << 3 | format.kind as u32)
        });
        let shapes = layouts.iter().map(|format| {
            let widths = format.widths.iter().rev().fold(0, |widths, &width| widths << 6 | u32::from(width));
            widths | (format.widths.iter().filter(|&&width| width != 0).count() as u32) << 24 | format.bytes() << 27
        });
        let pair = look_up(l, number, 8, pairs);
        let layout = l.field(pair, 3, 29);
        let shape = look_up(l, layout, 32, (1..).zip(shapes));
        Self { shape, kind: l.field(pair, 0, 3), selects, bytes: l.field(shape, 27, 5) }
    }

    fn is(&self, l: &mut Lifter, kinds: &[ChannelKind]) -> Value {
        l.is_one_of(self.kind, kinds.iter().map(|&kind| kind as u32))
    }

    pub fn is_integer(&self, l: &mut Lifter) -> Value {
        self.is(l, &[Uint, Sint])
    }

    /// 1, as an integer or an `f32`.
    pub fn one(&self, l: &mut Lifter) -> Value {
        let (is_integer, integer, float) = (self.is_integer(l), l.b32(1), l.real(Format::F32, 1.0));
        l.select(is_integer, integer, float)
    }

    /// Runs `body` for the one of `sizes` that the elements have, or else gives zeros.
    pub fn by_size<const N: usize>(
        &self,
        l: &mut Lifter,
        sizes: &[u8],
        body: &impl Fn(&mut Lifter, u8) -> [Value; N],
    ) -> [Value; N] {
        let &[bytes, ref others @ ..] = sizes else { return [l.b32(0); N] };
        let found = l.compare_imm(Predicate::Eq, self.bytes, bytes.into());
        l.branch(found, |l| body(l, bytes), |l| self.by_size(l, others, body))
    }

    /// Channels of 32 bits need no conversion. `narrow` converts the others.
    fn convert(&self, l: &mut Lifter, four: Four, narrow: impl FnOnce(&mut Lifter, [Channel; 4]) -> Four) -> Four {
        let is_whole = l.is_set(self.shape, 5, 1);
        l.branch(
            is_whole,
            |_| four,
            |l| {
                let (is_signed, one, mut end) = (self.is(l, SIGNED), l.b32(1), l.b32(0));
                let sign_bits = l.count(is_signed);
                let channels = [0, 6, 12, 18].map(|offset| {
                    let (start, width) = (end, l.field(self.shape, offset, 6));
                    let limit = l.shl(one, width);
                    let ones = l.sub(limit, one);
                    end = l.add(start, width);
                    Channel { start, width, ones, greatest: l.lshr(ones, sign_bits) }
                });
                narrow(l, channels)
            },
        )
    }

    /// The `f32` by which a channel's number is multiplied in memory.
    fn scale(l: &mut Lifter, channel: Channel, is_normalized: Value) -> Value {
        let one = l.b32(1);
        let scale = l.select(is_normalized, channel.greatest, one);
        l.convert(Number::S32, F32, scale)
    }

    /// Applies a curve to the colours of an sRGB format. It is a loop so that the long expansions are there once.
    fn if_srgb(&self, l: &mut Lifter, channels: Four, curve: fn(&mut Lifter, Value) -> Value) -> Four {
        let (is_srgb, three, [red, green, blue, alpha]) = (self.is(l, &[Srgb]), l.b32(3), channels);
        let each = |l: &mut Lifter| {
            let [_, red, green, blue] = l.iterate([three, red, green, blue], |l, [left, first, second, third]| {
                let left = l.int_imm(IntOp::Sub, left, 1);
                (l.compare_imm(Predicate::Ne, left, 0), [left, second, third, curve(l, first)])
            });
            [red, green, blue, alpha]
        };
        l.branch(is_srgb, each, |_| channels)
    }

    /// An element's channels. Those that it lacks are unspecified.
    pub fn decode(&self, l: &mut Lifter, dwords: Four) -> Four {
        self.convert(l, dwords, |l, channels| {
            let (is_signed, is_long) = (self.is(l, SIGNED), l.compare_imm(Predicate::Eq, self.bytes, 8));
            let (later, zero, all) = (l.select(is_long, dwords[1], dwords[0]), l.b32(0), l.b32(u32::MAX));
            let integers: Four = from_fn(|index| {
                let Channel { start, width, ones, .. } = channels[index];
                let unused = l.sub(zero, width);
                let above = l.sub(unused, start);
                let raised = l.shl(if index < 2 { dwords[0] } else { later }, above);
                let (signed, kept) = (l.ashr(raised, unused), l.select(is_signed, all, ones));
                l.and(signed, kept)
            });
            let floats = |l: &mut Lifter| {
                from_fn(|index| {
                    let missing = channels[index].missing_bits(l);
                    let half = l.shl(integers[index], missing);
                    l.convert(F16, F32, half)
                })
            };
            let fractions = |l: &mut Lifter| {
                let (is_normalized, is_snorm) = (self.is(l, NORMALIZED), self.is(l, &[Snorm]));
                let fractions = from_fn(|index| {
                    let least = channels[index].least(l, is_signed, is_snorm);
                    let integer = l.int(IntOp::SMax, integers[index], least);
                    let parts = [l.convert(Number::S32, F32, integer), Self::scale(l, channels[index], is_normalized)];
                    l.float(FloatOp::Div, Format::F32, &parts)
                });
                self.if_srgb(l, fractions, srgb_to_linear)
            };
            let (is_integer, is_float) = (self.is_integer(l), self.is(l, &[Float]));
            l.branch(is_integer, |_| integers, |l| l.branch(is_float, floats, fractions))
        })
    }

    /// An element's dwords. Values that a channel cannot hold saturate.
    pub fn encode(&self, l: &mut Lifter, values: Four) -> Four {
        self.convert(l, values, |l, channels| {
            let zero = l.b32(0);
            let floats = |l: &mut Lifter| {
                from_fn(|index| {
                    let (half, missing) = (l.convert(F32, F16, values[index]), channels[index].missing_bits(l));
                    let lacks_sign = l.compare_imm(Predicate::ULt, channels[index].width, 16);
                    let is_negative = l.float_compare(Relation::LESS, Format::F32, values[index], zero);
                    let (lost, narrow) = (l.and(lacks_sign, is_negative), l.lshr(half, missing));
                    l.select(lost, zero, narrow)
                })
            };
            let rounded = |l: &mut Lifter| {
                let (is_normalized, values) = (self.is(l, NORMALIZED), self.if_srgb(l, values, linear_to_srgb));
                from_fn(|index| {
                    let factors = [values[index], Self::scale(l, channels[index], is_normalized)];
                    let scaled = l.float(FloatOp::Mul(Round::Nearest), Format::F32, &factors);
                    let rounded = l.float(FloatOp::RoundEven, Format::F32, &[scaled]);
                    let real = l.select(is_normalized, rounded, scaled);
                    l.convert(F32, Number::S32, real)
                })
            };
            let clamped = |l: &mut Lifter| {
                let (is_integer, is_uint) = (self.is_integer(l), self.is(l, &[Uint]));
                let (is_signed, is_snorm) = (self.is(l, SIGNED), self.is(l, &[Snorm]));
                let (integers, all) = (l.branch(is_integer, |_| values, rounded), l.b32(u32::MAX));
                from_fn(|index| {
                    let (least, greatest) = (channels[index].least(l, is_signed, is_snorm), channels[index].greatest);
                    let limit = l.select(is_uint, greatest, all);
                    let integer = l.int(IntOp::UMin, integers[index], limit);
                    l.clamp(integer, least, greatest)
                })
            };
            let is_float = self.is(l, &[Float]);
            let fields: Four = l.branch(is_float, floats, clamped);
            let [x, y, z, w] = from_fn(|index| {
                let bits = l.and(fields[index], channels[index].ones);
                l.shl(bits, channels[index].start)
            });
            let (earlier, later, is_long) = (l.or(x, y), l.or(z, w), l.compare_imm(Predicate::Eq, self.bytes, 8));
            let both = l.or(earlier, later);
            [l.select(is_long, earlier, both), later, zero, zero]
        })
    }

    /// What a load gives for red, green, blue or alpha.
    pub fn component(&self, l: &mut Lifter, channels: Four, component: usize) -> Value {
        let (select, count) = (l.field(self.selects, 3 * component as u32, 3), l.field(self.shape, 24, 3));
        let (one, zero) = (self.one(l), l.b32(0));
        let (is_one, index) = (l.compare_imm(Predicate::Eq, select, 1), l.int_imm(IntOp::Sub, select, 4));
        let (constant, exists) = (l.select(is_one, one, zero), l.compare(Predicate::ULt, index, count));
        let channel = l.pick(index, &channels);
        l.select(exists, channel, constant)
    }

    /// The channels that a store makes of red, green, blue and alpha, or of the first few.
    pub fn channels(&self, l: &mut Lifter, components: &[Value]) -> Four {
        let selects: Dwords = (0..components.len() as u32).map(|index| l.field(self.selects, 3 * index, 3)).collect();
        [4, 5, 6, 7].map(|number| {
            selects.iter().zip(components).rev().fold(l.b32(0), |others, (&select, &value)| {
                let chosen = l.compare_imm(Predicate::Eq, select, number);
                l.select(chosen, value, others)
            })
        })
    }

    /// Writes components as 16 bits each. One that is left over goes in the `high` or the low half.
    pub fn write_halves(&self, l: &mut Lifter, registers: Register, high: bool, components: &[Value]) {
        let is_integer = self.is_integer(l);
        let narrow = |&value| {
            let half = l.convert(F32, F16, value);
            l.select(is_integer, value, half)
        };
        let halves: Dwords = components.iter().map(narrow).collect();
        for (register, pair) in registers.dwords().zip(halves.chunks(2)) {
            if let [low, high] = *pair {
                let both = l.with_field(low, 16, 16, high);
                l.write(register, both);
            } else {
                write_half(l, register, high, pair[0]);
            }
        }
    }

    /// The component in one half of some dwords.
    pub fn widen(&self, l: &mut Lifter, dwords: &[Value], half: usize) -> Value {
        let (dword, offset) = (dwords[half / 2], 16 * (half as u32 % 2));
        let (signed, unsigned) = (l.signed_field(dword, offset, 16), l.field(dword, offset, 16));
        let (is_sint, is_integer) = (self.is(l, &[Sint]), self.is_integer(l));
        let (integer, float) = (l.select(is_sint, signed, unsigned), l.convert(F16, F32, unsigned));
        l.select(is_integer, integer, float)
    }
}

/// A channel of under 32 bits.
#[derive(Clone, Copy)]
struct Channel {
    start: Value,
    width: Value,
    ones: Value,
    /// The greatest integer that it holds.
    greatest: Value,
}

impl Channel {
    /// The least integer that it holds. In `Snorm`, the one below means the same.
    fn least(self, l: &mut Lifter, is_signed: Value, is_snorm: Value) -> Value {
        let (lowest, step, zero) = (l.not(self.greatest), l.count(is_snorm), l.b32(0));
        let signed = l.add(lowest, step);
        l.select(is_signed, signed, zero)
    }

    /// How far a float is from being an `f16`: the small ones lack its sign and its last bits.
    fn missing_bits(self, l: &mut Lifter) -> Value {
        let (full, width) = (l.b32(15), l.int_imm(IntOp::UMin, self.width, 15));
        l.sub(full, width)
    }
}

fn line(l: &mut Lifter, x: Value, slope: f64, offset: f64) -> Value {
    let args = [x, l.real(Format::F32, slope), l.real(Format::F32, offset)];
    l.float(FloatOp::Fma(Round::Nearest), Format::F32, &args)
}

fn power(l: &mut Lifter, base: Value, exponent: f64) -> Value {
    let logarithm = l.float(FloatOp::Log2, Format::F32, &[base]);
    let scaled = line(l, logarithm, exponent, 0.0);
    l.float(FloatOp::Exp2, Format::F32, &[scaled])
}

/// `curved`, but a line through zero up to `knee`.
fn with_toe(l: &mut Lifter, x: Value, knee: f64, slope: f64, curved: Value) -> Value {
    let (knee, straight) = (l.real(Format::F32, knee), line(l, x, slope, 0.0));
    let is_dark = l.float_compare(Relation::LESS_EQUAL, Format::F32, x, knee);
    l.select(is_dark, straight, curved)
}

fn srgb_to_linear(l: &mut Lifter, x: Value) -> Value {
    // Measured from white, which then stays exactly 1.
    let below_white = line(l, x, 1.0, -1.0);
    let base = line(l, below_white, 1.0 / 1.055, 1.0);
    let curved = power(l, base, 2.4);
    with_toe(l, x, 0.04045, 1.0 / 12.92, curved)
}

fn linear_to_srgb(l: &mut Lifter, x: Value) -> Value {
    let root = power(l, x, 1.0 / 2.4);
    let curved = line(l, root, 1.055, -0.055);
    with_toe(l, x, 0.0031308, 12.92, curved)
}

/// A kernel with which the host converts texels as kernels do. Its one argument points to 16 bytes for each work-item
/// of one workgroup. It reads each as `from`, and stores it there as `to`, through `selects`.
pub fn recode_texels(from: TexelFormat, to: TexelFormat, selects: u32) -> Function {
    let descriptor = &KernelDescriptor::from_bytes(&[0; KernelDescriptor::SIZE]);
    let module = crate::Module { target: Target::GFX900, sramecc: false, functions: Vec::new() };
    let kernel = module.kernel(&[], descriptor, 0);
    let mut lifter = Lifter::new(&kernel);
    let l = &mut lifter;
    let (zero, selects, arguments) = (l.b32(0), l.b32(selects), l.input(Input::Kernarg));
    let [from, to] = [from, to].map(|format| Layout::new(l, &[(0, format)], zero, selects));
    let [low, high] = [0, 4].map(|offset| {
        let address = l.int_imm(IntOp::Add, arguments, offset);
        load_constant(l, address)
    });
    let (base, item) = (l.pack(low, high), l.input(Input::LocalId(0)));
    let offset = l.int_imm(IntOp::Shl, item, 4);
    let offset = l.zero_extend(offset);
    let at = Location::new(Space::Global, l.add(base, offset), l.input(Input::LaneLive));
    let dwords = at.load(l, 16);
    let components = from.decode(l, from_fn(|index| dwords[index]));
    let channels = to.channels(l, &components);
    let dwords = to.encode(l, channels);
    at.store(l, 16, &dwords);
    lifter.function.clean();
    lifter.function
}
