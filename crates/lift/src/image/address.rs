//! The address registers of an image instruction.

use wavelift_ir::{Build, IntOp, Predicate, Value};
use wavelift_isa::{Dimension, Generation, Image, Register};

use super::Name;
use super::resource::Resource;
use crate::lifter::Lifter;
use crate::texel::{F16, F32};

/// The most registers that an address can have: an offset, a reference, six gradients, and four for the position.
const MOST_REGISTERS: u8 = 12;

/// What the registers hold, by role.
pub(super) struct Address {
    /// Along x, y, and z or the layers: `f32`s with a sampler, else integers. One that is not in use is zero.
    pub position: [Value; 3],
    /// A uniform `Bool`: both the instruction and the image have a y axis.
    pub has_y: Value,
    /// The same for z, where that is not the layer.
    pub has_z: Value,
    /// The mipmap that an instruction without a sampler asks for.
    pub level: Value,
    /// Six bits in each of three bytes, to add to the position.
    pub offsets: Option<Value>,
    /// What a depth is compared with.
    pub reference: Option<Value>,
}

/// How many coordinates come before the layer, and whether that follows. gfx9 leaves both to the descriptor.
fn shape(l: &mut Lifter, image: &Image, resource: &Resource) -> (Value, Value) {
    let (rank, has_layer) = match image.dimension {
        None if image.array => return (resource.rank, resource.is_array),
        None => return (resource.rank, l.bool(false)),
        Some(Dimension::D1) => (1, false),
        Some(Dimension::D1Array) => (1, true),
        Some(Dimension::D2 | Dimension::D2Msaa) => (2, false),
        Some(Dimension::D2Array | Dimension::D2MsaaArray | Dimension::Cube) => (2, true),
        Some(Dimension::D3) => (3, false),
    };
    (l.b32(rank), l.bool(has_layer))
}

fn registers(l: &mut Lifter, image: &Image) -> Vec<Value> {
    let ranges = image.address.iter().map(|&range| match image.dimension {
        Some(_) => range,
        None => Register { count: MOST_REGISTERS.min((u8::MAX - range.index).saturating_add(1)), ..range },
    });
    let mut values: Vec<Value> = ranges.flat_map(Register::dwords).map(|register| l.read32(register)).collect();
    values.resize(MOST_REGISTERS.into(), l.b32(0));
    values
}

impl Address {
    pub fn read(l: &mut Lifter, name: Name, image: &Image, resource: &Resource) -> Self {
        let ((rank, has_layer), zero, words) = (shape(l, image, resource), l.b32(0), registers(l, image));
        let mut rest = &words[..];
        let [offsets, _bias, reference] =
            ["o", "b", "c"].map(|word| name.has(word).then(|| rest.split_off_first().copied()).flatten());
        // An image has one level, so gradients are only skipped.
        let is_narrow = name.has("g16") || image.a16 && l.target.generation() == Generation::Gfx9;
        let gradients = match (name.has("d") || name.has("cd"), is_narrow) {
            (false, _) => [0, 0, 0],
            (true, false) => [2, 4, 6],
            (true, true) => [2, 2, 4],
        };
        let last_axis = l.int_imm(IntOp::Sub, rank, 1);
        let [x, second, third, fourth] = [0, 1, 2, 3].map(|index| {
            let word = if image.a16 { index / 2 } else { index };
            let word = l.pick(last_axis, &gradients.map(|skipped| rest.get(skipped + word).copied().unwrap_or(zero)));
            if !image.a16 {
                return word;
            }
            let half = l.field(word, 16 * (index as u32 % 2), 16);
            if image.sampler.is_some() { l.convert(F16, F32, half) } else { half }
        });
        let [has_y, has_z] = [1, 2].map(|axis| {
            let axis = l.b32(axis);
            let [stated, described] = [rank, resource.rank].map(|rank| l.compare(Predicate::ULt, axis, rank));
            l.and(stated, described)
        });
        // A layer may pick a slice of a volume, and z a layer: HIP and OpenCL copy every image as an array of planes.
        let is_volume = l.compare_imm(Predicate::Eq, rank, 3);
        let (names_slice, slice) = (l.or(has_layer, is_volume), l.pick(last_axis, &[second, third, third]));
        let has_slice = l.and(names_slice, resource.has_slices);
        let position = [x, l.select(has_y, second, zero), l.select(has_slice, slice, zero)];
        let level = if name.has("mip") {
            let layers = l.count(has_layer);
            let last = l.add(last_axis, layers);
            l.pick(last, &[second, third, fourth])
        } else if name.has("resinfo") {
            x
        } else {
            zero
        };
        Self { position, has_y, has_z, level, offsets, reference }
    }
}
