//! Samplers: from coordinates to texels, and blending those.
//!
//! A sample reads 1, 2, 4 or 8 texels, its taps. They are a loop, so that the code that fetches one is there once.

use std::array::from_fn;

use wavelift_ir::{Build, FloatOp, Format, IntOp, Number, Predicate, Relation, Round, Value};
use wavelift_isa::resource::sampler::{self, BORDER, EDGE, MIRROR, WRAP};
use wavelift_isa::{Image, Instruction};

use super::address::Address;
use super::resource::{Resource, Words};
use super::{Name, components};
use crate::lifter::{Lifter, Result};
use crate::memory::MISSING;
use crate::texel::{F32, Four};

/// The hardware turns a coordinate into a fixed-point number with this many bits of fraction. AMD's device library
/// relies on that rounding: it names a texel by its edge, `index * rcp(size)`.
const FRACTION_BITS: u64 = 8;
const STEPS: u32 = 1 << FRACTION_BITS;

const MUL: FloatOp = FloatOp::Mul(Round::Nearest);
const FMA: FloatOp = FloatOp::Fma(Round::Nearest);

fn float(l: &mut Lifter, op: FloatOp, args: &[Value]) -> Value {
    l.float(op, Format::F32, args)
}

/// The texels that a sample reads.
struct Footprint<'a> {
    resource: &'a Resource,
    address: &'a Address,
    sampler: Words,
    /// For each axis, the two texels' indices and the weight of the second.
    axes: [[Value; 3]; 3],
    /// A uniform set of three bits: the axes along which both texels count.
    blended: Value,
}

impl<'a> Footprint<'a> {
    fn new(
        l: &mut Lifter,
        inst: &Instruction,
        image: &Image,
        resource: &'a Resource,
        address: &'a Address,
    ) -> Result<Self> {
        let (name, sampler) = (Name(inst.op.name()), Words::read(l, image.sampler.ok_or(MISSING)?));
        refuse_unusual(l, inst, &sampler);
        let (zero, always) = (l.b32(0), l.bool(true));
        let linear = if name.has("gather4") { [always, always, l.bool(false)] } else { filters(l, &sampler, resource) };
        let counts_texels = if image.unorm { always } else { sampler.is_set(l, sampler::UNNORMALIZED) };
        let (present, mut blended) = ([always, address.has_y, address.has_z], zero);
        let axes = from_fn(|axis| {
            let (coordinate, size) = (address.position[axis], resource.size[axis]);
            let is_blended = l.and(linear[axis], present[axis]);
            let bit = l.count(is_blended);
            blended = l.bit_fields(&[(blended, 0), (bit, axis as u32)]);
            let sampled = |l: &mut Lifter| {
                let offset = address.offsets.map_or(zero, |offsets| l.signed_field(offsets, 8 * axis as u32, 6));
                let (extent, one) = (l.convert(Number::S32, F32, size), l.real(Format::F32, 1.0));
                let args = [coordinate, l.select(counts_texels, one, extent), l.convert(Number::S32, F32, offset)];
                let texels = float(l, FMA, &args);
                neighbours(l, &sampler, axis, texels, size, linear[axis])
            };
            let layer = |l: &mut Lifter| {
                let (rounded, last) = (float(l, FloatOp::RoundEven, &[coordinate]), l.int_imm(IntOp::Sub, size, 1));
                let index = l.convert(F32, Number::S32, rounded);
                let index = l.clamp(index, zero, last);
                [index, index, zero]
            };
            l.branch(present[axis], sampled, |l| if axis == 2 { layer(l) } else { [zero; 3] })
        });
        Ok(Self { resource, address, sampler, axes, blended })
    }

    /// Folds the taps into a state, x fastest. `step` gets a tap's channels, and whether it is the second on each axis.
    fn fold(&self, l: &mut Lifter, step: impl FnOnce(&mut Lifter, Four, Four, [Value; 3]) -> Four) -> Four {
        let first = [l.b32(0); 5];
        let [_, state @ ..] = l.iterate(first, |l, [tap, state @ ..]| {
            let is_second = [0, 1, 2].map(|axis| l.is_set(tap, axis, 1));
            let position = from_fn(|axis| l.select(is_second[axis], self.axes[axis][1], self.axes[axis][0]));
            let at = self.resource.locate(l, position);
            let channels = self.resource.fetch(l, &at);
            let mut channels = self.with_border(l, channels, at.mask);
            if let Some(reference) = self.address.reference {
                channels[0] = self.compare(l, reference, channels[0]);
            }
            let [x, y, z, w] = step(l, state, channels, is_second);
            // The next subset of the blended axes.
            let next = l.sub(tap, self.blended);
            let next = l.and(next, self.blended);
            (l.compare_imm(Predicate::Ne, next, 0), [next, x, y, z, w])
        });
        state
    }

    /// Replaces the zeros of texels outside the image, if the border is not transparent black.
    fn with_border(&self, l: &mut Lifter, channels: Four, is_inside: Value) -> Four {
        let (color, layout) = (self.sampler.get(l, sampler::BORDER_COLOR), &self.resource.layout);
        let opaque = |l: &mut Lifter| {
            let (is_white, one, zero) = (l.compare_imm(Predicate::Eq, color, 2), layout.one(l), l.b32(0));
            let grey = l.select(is_white, one, zero);
            let border = layout.channels(l, &[grey, grey, grey, one]);
            from_fn(|index| l.select(is_inside, channels[index], border[index]))
        };
        let is_opaque = l.compare_imm(Predicate::Ne, color, 0);
        l.branch(is_opaque, opaque, |_| channels)
    }

    /// 1.0 where the sampler's comparison holds, else 0.0.
    fn compare(&self, l: &mut Lifter, reference: Value, depth: Value) -> Value {
        let (wanted, one) = (self.sampler.get(l, sampler::COMPARISON), l.real(Format::F32, 1.0));
        (0..).zip([Relation::LESS, Relation::EQUAL, Relation::GREATER]).fold(l.b32(0), |others, (bit, relation)| {
            let (counts, holds) = (l.is_set(wanted, bit, 1), l.float_compare(relation, Format::F32, reference, depth));
            let passes = l.and(counts, holds);
            l.select(passes, one, others)
        })
    }
}

/// Stops the wave at a sampler that neither HSA nor OpenCL can make.
fn refuse_unusual(l: &mut Lifter, inst: &Instruction, sampler: &Words) {
    let modes_are_known = sampler::ADDRESSING.into_iter().fold(l.bool(true), |others, field| {
        let mode = sampler.get(l, field);
        let is_known = l.is_one_of(mode, [WRAP, MIRROR, EDGE, BORDER]);
        l.and(others, is_known)
    });
    let [magnify, minify] = sampler::LINEAR.map(|field| sampler.is_set(l, field));
    let border = sampler.get(l, sampler::BORDER_COLOR);
    let refusals = [
        (l.not(modes_are_known), "the sampler mirrors once, or clamps to half the border"),
        (l.xor(magnify, minify), "the sampler has different filters to magnify and to minify"),
        (sampler.is_set(l, sampler::REDUCTION), "the sampler takes a minimum or a maximum"),
        (l.compare_imm(Predicate::Eq, border, 3), "the colour of the sampler's border is in a table"),
        (sampler.is_set(l, sampler::FORCE_SRGB), "the sampler forces sRGB"),
    ];
    l.refuse_if(inst, &refusals);
}

/// Whether each axis has a linear filter. Integers are never blended.
fn filters(l: &mut Lifter, sampler: &Words, resource: &Resource) -> [Value; 3] {
    let (in_plane, z_filter) = (sampler.is_set(l, sampler::LINEAR[0]), sampler.get(l, sampler::Z_FILTER));
    let choices = [in_plane, l.bool(false), l.bool(true)];
    let (in_depth, is_integer) = (l.pick(z_filter, &choices), resource.layout.is_integer(l));
    let is_real = l.not(is_integer);
    [in_plane, in_plane, in_depth].map(|is_linear| l.and(is_linear, is_real))
}

/// The indices of the two texels around a coordinate that counts texels, and the weight of the second. Without a linear
/// filter, the first is the one that holds it. An index outside the image stands for the border.
fn neighbours(
    l: &mut Lifter,
    sampler: &Words,
    axis: usize,
    texels: Value,
    size: Value,
    is_linear: Value,
) -> [Value; 3] {
    let (mode, zero) = (sampler.get(l, sampler::ADDRESSING[axis]), l.b32(0));
    let (repeats, period) = (l.is_one_of(mode, [WRAP, MIRROR]), l.shl(size, mode));
    let reduce = |l: &mut Lifter| {
        let period = l.convert(Number::S32, F32, period);
        let turns = float(l, FloatOp::Div, &[texels, period]);
        let args = [float(l, FloatOp::Floor, &[turns]), float(l, FloatOp::Neg, &[period]), texels];
        [float(l, FMA, &args)]
    };
    let [texels] = l.branch(repeats, reduce, |_| [texels]);

    let (truncates, half) = (sampler.is_set(l, sampler::TRUNCATE), l.real(Format::F32, 0.5));
    let args = [texels, l.real(Format::F32, STEPS.into()), l.select(truncates, zero, half)];
    let steps = float(l, FMA, &args);
    let steps = float(l, FloatOp::Floor, &[steps]);
    let steps = l.convert(F32, Number::S32, steps);
    // Far outside is all the same, and must not wrap around.
    let steps = l.int_imm(IntOp::SMax, steps, (-2 * i64::from(STEPS)) as u64);
    let [centre, fraction_mask] = [STEPS / 2, STEPS - 1].map(|bits| {
        let bits = l.b32(bits);
        l.select(is_linear, bits, zero)
    });
    let steps = l.sub(steps, centre);
    let (first, fraction) = (l.int_imm(IntOp::AShr, steps, FRACTION_BITS), l.and(steps, fraction_mask));
    let args = [l.convert(Number::S32, F32, fraction), l.real(Format::F32, 1.0 / f64::from(STEPS))];
    let (indices, weight) = ([first, l.int_imm(IntOp::Add, first, 1)], float(l, MUL, &args));

    let last = l.int_imm(IntOp::Sub, size, 1);
    let fold_back = |l: &mut Lifter| {
        let last_mirrored = l.add(last, size);
        indices.map(|index| {
            // It is at most one period away, and a negative number is large when unsigned.
            let moved = [l.add(index, period), l.sub(index, period)];
            let index = moved.into_iter().fold(index, |index, moved| l.int(IntOp::UMin, index, moved));
            let mirrored = l.sub(last_mirrored, index);
            l.int(IntOp::SMin, index, mirrored)
        })
    };
    let indices = l.branch(repeats, fold_back, |_| indices);
    let has_border = l.compare_imm(Predicate::Eq, mode, BORDER.into());
    let margin = l.count(has_border);
    let (least, greatest) = (l.sub(zero, margin), l.add(last, margin));
    let [first, second] = indices.map(|index| l.clamp(index, least, greatest));
    [first, second, weight]
}

/// `image_sample`: the filtered channels.
pub(super) fn filter(
    l: &mut Lifter,
    inst: &Instruction,
    image: &Image,
    resource: &Resource,
    address: &Address,
) -> Result<Four> {
    let footprint = Footprint::new(l, inst, image, resource, address)?;
    let (is_nearest, one) = (l.compare_imm(Predicate::Eq, footprint.blended, 0), l.real(Format::F32, 1.0));
    Ok(footprint.fold(l, |l, sums, channels, is_second| {
        let blend = |l: &mut Lifter| {
            let shares = footprint.axes.into_iter().zip(is_second).map(|([.., second], is_second)| {
                let first = float(l, FloatOp::Sub(Round::Nearest), &[one, second]);
                l.select(is_second, second, first)
            });
            let weight = shares.collect::<Vec<_>>().into_iter().reduce(|a, b| float(l, MUL, &[a, b])).unwrap_or(one);
            // An infinity with no weight must not make a NaN.
            let counts = l.compare_imm(Predicate::Ne, weight, 0);
            from_fn(|index| {
                let sum = float(l, FMA, &[channels[index], weight, sums[index]]);
                l.select(counts, sum, sums[index])
            })
        };
        l.branch(is_nearest, |_| channels, blend)
    }))
}

/// `image_gather4`: one component of the four texels that a linear filter would read, anticlockwise from the lower left.
pub(super) fn gather(
    l: &mut Lifter,
    inst: &Instruction,
    image: &Image,
    resource: &Resource,
    address: &Address,
) -> Result<Four> {
    let footprint = Footprint { blended: l.b32(0b11), ..Footprint::new(l, inst, image, resource, address)? };
    let component = components(image).next().ok_or(MISSING)?;
    let [upper_left, upper_right, lower_left, lower_right] =
        footprint.fold(l, |l, [_, a, b, c], channels, _| [a, b, c, resource.layout.component(l, channels, component)]);
    Ok([lower_left, lower_right, upper_right, upper_left])
}
