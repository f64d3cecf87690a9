//! Image instructions, whose operand widths follow from their other fields.

use super::memory::{CacheBits, cache_policy, returns_old_value};
use super::reader::{ABSENT, Reader};
use crate::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::table::{Encoding, Flag, Role};
use crate::{Detail, Dimension, File, Image, Instruction, Register};

/// Each dimension with its number of coordinates and of gradients.
const DIMENSIONS: [(Dimension, u8, u8); 8] = [
    (Dimension::D1, 1, 2),
    (Dimension::D2, 2, 4),
    (Dimension::D3, 3, 6),
    (Dimension::Cube, 3, 4),
    (Dimension::D1Array, 2, 2),
    (Dimension::D2Array, 3, 4),
    (Dimension::D2Msaa, 3, 4),
    (Dimension::D2MsaaArray, 4, 4),
];

/// Where an encoding keeps its fields.
struct Layout {
    dmask: u32,
    dimension: u32,
    /// `da`, `unorm`, `r128`, `a16`, `d16`, `tfe` and `lwe`.
    flags: [u32; 7],
    cache: CacheBits,
}

const NO: u32 = ABSENT;
const GFX9: Layout = Layout { dmask: 8, dimension: NO, flags: [14, 12, NO, 15, 63, 16, 17], cache: [13, 25, NO, 7] };
const GFX10: Layout = Layout { dmask: 8, dimension: 3, flags: [NO, 12, 15, 62, 63, 16, 17], cache: [13, 25, 7, NO] };
const GFX11: Layout = Layout { dmask: 8, dimension: 2, flags: [NO, 7, 15, 16, 17, 53, 54], cache: [14, 12, 13, NO] };
const GFX12_IMAGE: Layout = Layout { dmask: 22, dimension: 0, flags: [NO, NO, 4, 6, 5, 55, NO], cache: [NO; 4] };
const GFX12_SAMPLE: Layout = Layout { dmask: 22, dimension: 0, flags: [NO, 13, 4, 6, 5, 3, 40], cache: [NO; 4] };

/// The width of each address operand, where there is room for every one of them.
fn address_widths(r: &Reader, name: &str, a16: bool, (_, coordinates, gradients): (Dimension, u8, u8)) -> Vec<u8> {
    let count = |flag| u8::from(r.shape.has(flag));
    if r.shape.has(Flag::RayTracing) {
        // The node, the ray's extent, origin and direction, and its inverse direction or the nodes to visit.
        let mut widths = match name {
            "image_bvh_intersect_ray" => vec![1, 1, 3, 3, 3],
            "image_bvh64_intersect_ray" => vec![2, 1, 3, 3, 3],
            "image_bvh8_intersect_ray" => return vec![2, 2, 3, 3, 1],
            _ => return vec![2, 2, 3, 3, 2],
        };
        widths.truncate(5 - usize::from(a16));
        return if r.generation == Gfx10 { vec![1; widths.iter().sum::<u8>().into()] } else { widths };
    }
    let position = count(Flag::Coordinates) * coordinates + count(Flag::Level);
    let gradients = if r.shape.has(Flag::NarrowGradients) { (gradients / 2).next_multiple_of(2) } else { gradients };
    let total = count(Flag::TexelOffset)
        + count(Flag::Bias)
        + count(Flag::DepthCompare)
        + count(Flag::Gradients) * gradients
        + if a16 { position.div_ceil(2) } else { position };
    vec![1; total.into()]
}

/// Reads the address fields. If there are fewer fields than operands, the last holds all that remain.
fn addresses(r: &mut Reader, widths: &[u8]) -> Vec<Register> {
    let mut fields = match r.generation {
        Gfx12 if r.shape.encoding == Encoding::Sample => [64, 72, 80, 88].map(|at| r.field(at, 8)).to_vec(),
        Gfx12 => [64, 72, 80, 88, 56].map(|at| r.field(at, 8)).to_vec(),
        _ => vec![r.field(32, 8)],
    };
    let extra_words = match r.generation {
        Gfx10 => r.field(1, 2),
        Gfx11 => r.field(0, 1),
        _ => 0,
    };
    for _ in 0..extra_words {
        fields.extend(r.extension().to_le_bytes().map(u32::from));
    }
    if r.generation == Gfx10 && extra_words != 0 && fields.len() < widths.len() {
        r.reject("too few address registers");
    }
    fields.truncate(widths.len());
    let last = fields.len() - 1;
    let width = |i: usize| if i == last { widths[i..].iter().sum() } else { widths[i] };
    fields.iter().enumerate().map(|(i, &index)| r.vector_register(index, width(i), false)).collect()
}

pub fn decode(r: &mut Reader, inst: &mut Instruction) {
    let (shape, gfx12) = (r.shape, r.generation == Gfx12);
    let layout = match r.generation {
        Gfx9 => GFX9,
        Gfx10 => GFX10,
        Gfx11 => GFX11,
        Gfx12 if shape.encoding == Encoding::Image => GFX12_IMAGE,
        Gfx12 => GFX12_SAMPLE,
    };
    let [array, unorm, r128, a16, d16, tfe_bit, lwe] = layout.flags.map(|position| r.bit(position));
    // On CDNA 2 the `tfe` bit picks AGPRs.
    let agpr = tfe_bit && r.target.has_unified_vector_registers();
    let dimension = (layout.dimension != ABSENT).then(|| DIMENSIONS[r.field(layout.dimension, 3) as usize]);
    let mut image = Image {
        address: Vec::new(),
        data: None,
        resource: Register::new(File::Null, 0, 8),
        sampler: None,
        dmask: r.field(layout.dmask, 4) as u8,
        dimension: dimension.map(|row| row.0),
        array,
        unorm,
        r128,
        a16,
        d16,
        tfe: tfe_bit && !agpr,
        lwe,
        cache: cache_policy(r, layout.cache),
    };
    for slot in shape.slots() {
        let count = r.count(slot);
        match slot.role {
            Role::Dst | Role::Data => {
                let channels = if shape.has(Flag::FourChannels) { 4 } else { image.dmask.count_ones().max(1) as u8 };
                let data_count = if d16 { channels.div_ceil(2) } else { channels } + u8::from(image.tfe);
                let count = if shape.has(Flag::RayTracing) { count } else { data_count };
                let register = r.vector_register(r.field(if gfx12 { 32 } else { 40 }, 8), count, agpr);
                if slot.role == Role::Dst || (shape.has(Flag::Atomic) && returns_old_value(image.cache)) {
                    inst.dst = Some(register.into());
                }
                image.data = (slot.role == Role::Data).then_some(register);
            }
            Role::Address => {
                let widths = dimension.map_or(vec![count], |row| address_widths(r, inst.op.name(), a16, row));
                image.address = addresses(r, &widths);
            }
            Role::Resource => {
                image.resource = r.scalar_register(if gfx12 { r.field(41, 7) } else { r.field(48, 5) * 4 }, count)
            }
            _ => {
                let code = match r.generation {
                    Gfx12 => r.field(55, 7),
                    Gfx11 => r.field(58, 5) * 4,
                    _ => r.field(53, 5) * 4,
                };
                image.sampler = Some(r.scalar_register(code, count));
            }
        }
    }
    inst.detail = Detail::Image(Box::new(image));
}
