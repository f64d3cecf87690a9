//! Texel formats, and the fields of the descriptors of images and samplers.

use self::ChannelKind::*;
use crate::Generation::{self, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::{Architecture, Target};

/// How a channel's bits stand for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelKind {
    /// From 0 to 1.
    Unorm,
    /// From -1 to 1.
    Snorm,
    /// An unsigned integer that is read as a float.
    Uscaled,
    /// A signed integer that is read as a float.
    Sscaled,
    /// An unsigned integer.
    Uint,
    /// A signed integer.
    Sint,
    /// As `Unorm`, with the sRGB curve on all channels but the fourth.
    Srgb,
    /// A float. Those of under 16 bits have no sign.
    Float,
}

/// What an element of a buffer or an image holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexelFormat {
    /// The bits of each channel, lowest first. Missing channels have none.
    pub widths: [u8; 4],
    /// What they mean.
    pub kind: ChannelKind,
}

const ALL: &[ChannelKind] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
const FIXED: &[ChannelKind] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const WIDE: &[ChannelKind] = &[Uint, Sint, Float];

/// The channel widths of gfx9's data formats from 1 on. gfx10 and gfx11 number each pair of layout and kind in the same
/// order, for the kinds listed.
const LAYOUTS: [([u8; 4], &[ChannelKind], &[ChannelKind]); 14] = [
    ([8, 0, 0, 0], FIXED, FIXED),
    ([16, 0, 0, 0], ALL, ALL),
    ([8, 8, 0, 0], FIXED, FIXED),
    ([32, 0, 0, 0], WIDE, WIDE),
    ([16, 16, 0, 0], ALL, ALL),
    ([11, 11, 10, 0], ALL, &[Float]),
    ([10, 11, 11, 0], ALL, &[Float]),
    ([2, 10, 10, 10], FIXED, &[Unorm, Snorm, Uint, Sint]),
    ([10, 10, 10, 2], FIXED, FIXED),
    ([8, 8, 8, 8], FIXED, FIXED),
    ([32, 32, 0, 0], WIDE, WIDE),
    ([16, 16, 16, 16], ALL, ALL),
    ([32, 32, 32, 0], WIDE, WIDE),
    ([32, 32, 32, 32], WIDE, WIDE),
];

/// Formats that buffers lack, with their numbers on gfx9, on gfx10 and from gfx11 on.
const IMAGES_ONLY: [([u8; 4], ChannelKind, [u32; 3]); 3] = [
    ([8, 8, 8, 8], Srgb, [9 << 6 | 10, 130, 66]),
    ([5, 6, 5, 0], Unorm, [16, 133, 68]),
    ([5, 5, 5, 1], Unorm, [17, 134, 69]),
];

impl TexelFormat {
    /// Its size.
    pub fn bytes(self) -> u32 {
        self.widths.into_iter().map(u32::from).sum::<u32>() / 8
    }

    /// Every buffer format, with its number. On gfx9 that is `dfmt | nfmt << 4`.
    pub fn of_buffers(generation: Generation) -> Vec<(u32, Self)> {
        Self::shared(generation, 4).collect()
    }

    /// The image formats that HSA has, and those that buffers have too, each with its value of [`ImageFields::format`].
    pub fn of_images(generation: Generation) -> Vec<(u32, Self)> {
        let column = usize::from(generation >= Gfx10) + usize::from(generation >= Gfx11);
        let others = IMAGES_ONLY.map(|(widths, kind, numbers)| (numbers[column], Self { widths, kind }));
        Self::shared(generation, 6).filter(|(_, format)| format.bytes().is_power_of_two()).chain(others).collect()
    }

    fn shared(generation: Generation, layout_bits: u32) -> impl Iterator<Item = (u32, Self)> {
        let pairs = (1..).zip(LAYOUTS).flat_map(move |(layout, (widths, older, newer))| {
            let kinds = if generation >= Gfx11 { newer } else { older };
            kinds.iter().map(move |&kind| (layout | (kind as u32) << layout_bits, Self { widths, kind }))
        });
        (1..)
            .zip(pairs)
            .map(move |(position, (pair, format))| (if generation == Gfx9 { pair } else { position }, format))
    }
}

/// The four 3-bit selects that start a descriptor's fourth word. Each register's letter is `x`, `y`, `z` or `w` for a
/// channel in memory, or else the constant `0` or `1`.
pub fn channel_selects(letters: &[u8; 4]) -> u32 {
    let code = |letter| b"01..xyzw".iter().position(|known| known == letter).expect("a channel or a constant") as u32;
    letters.iter().rev().fold(0, |selects, letter| selects << 3 | code(letter))
}

/// Up to 32 bits of a descriptor, which may span two words. One that a generation lacks has no width, and reads as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its first bit, counted through all the words.
    pub start: u32,
    /// How many bits it has.
    pub width: u32,
}

const fn field(start: u32, width: u32) -> Field {
    Field { start, width }
}

impl Field {
    fn bits(self) -> impl Iterator<Item = (u32, usize, u32)> {
        (0..self.width).map(move |bit| (bit, ((self.start + bit) / 32) as usize, (self.start + bit) % 32))
    }

    /// Its value.
    pub fn get(self, words: &[u32]) -> u32 {
        self.bits().map(|(bit, word, place)| (words[word] >> place & 1) << bit).sum()
    }

    /// Puts the low bits of `value` into it, where it is still zero.
    pub fn set(self, words: &mut [u32], value: u32) {
        self.bits().for_each(|(bit, word, place)| words[word] |= (value >> bit & 1) << place);
    }
}

/// The values of [`ImageFields::TYPE`] that HSA has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum ImageType {
    D1 = 8,
    D2 = 9,
    D3 = 10,
    D1Array = 12,
    D2Array = 13,
}

/// Where a target keeps the fields of an image's eight words. Sizes count texels, less one.
#[derive(Clone, Copy, Debug)]
pub struct ImageFields {
    /// See [`TexelFormat::of_images`].
    pub format: Field,
    /// The size in x.
    pub width: Field,
    /// The size in y.
    pub height: Field,
    /// The size in z, or the number of layers.
    pub depth: Field,
    /// The distance between rows. If it is less than the width or missing, rows are aligned to [`Self::ALIGNMENT`].
    pub pitch: Field,
    /// The number of the smallest mipmap.
    pub last_level: Field,
    /// The first layer of a view.
    pub first_layer: Field,
    /// Must be 1 on gfx10.
    pub resource_level: Field,
}

impl ImageFields {
    /// What the address and the rows of a linear image are aligned to, in bytes.
    pub const ALIGNMENT: u32 = 256;
    /// Bits 8 to 39 and 40 to 47 of the address.
    pub const ADDRESS: [Field; 2] = [field(0, 32), field(32, 8)];
    /// See [`channel_selects`].
    pub const SELECTS: Field = field(96, 12);
    /// Zero for a linear image.
    pub const TILING: Field = field(116, 5);
    /// See [`ImageType`].
    pub const TYPE: Field = field(124, 4);

    /// Those of `target`.
    pub fn of(target: Target) -> Self {
        let gfx11 = Self {
            format: field(52, 8),
            width: field(62, 14),
            height: field(78, 14),
            depth: field(128, 13),
            pitch: field(128, 14),
            last_level: field(112, 4),
            first_layer: field(144, 13),
            resource_level: field(95, 0),
        };
        let gfx10 = Self { format: field(52, 9), resource_level: field(95, 1), ..gfx11 };
        match target.generation() {
            Gfx9 => Self {
                format: field(52, 10),
                width: field(64, 14),
                pitch: field(141, 16),
                first_layer: field(160, 13),
                ..gfx11
            },
            Gfx10 if target.architecture() == Architecture::Rdna1 => Self { pitch: field(128, 0), ..gfx10 },
            Gfx10 => gfx10,
            Gfx11 => gfx11,
            Gfx12 => Self {
                format: field(49, 8),
                width: field(62, 16),
                height: field(78, 16),
                depth: field(128, 14),
                pitch: field(128, 16),
                last_level: field(111, 5),
                ..gfx11
            },
        }
    }

    /// Whether the pitch takes the place of the depth, so that only images without slices have one.
    pub fn pitch_replaces_depth(&self) -> bool {
        self.pitch.start == self.depth.start
    }
}

/// The fields of a sampler's four words.
pub mod sampler {
    use super::{Field, Generation, field};

    /// What lies beyond the image in x, y and z: one of the next four values.
    pub const ADDRESSING: [Field; 3] = [field(0, 3), field(3, 3), field(6, 3)];
    /// Copies of the image.
    pub const WRAP: u32 = 0;
    /// Copies of the image, every other one reversed.
    pub const MIRROR: u32 = 1;
    /// The nearest texel.
    pub const EDGE: u32 = 2;
    /// The border's colour.
    pub const BORDER: u32 = 6;

    /// When a depth comparison holds: 1 for less, plus 2 for equal, plus 4 for greater.
    pub const COMPARISON: Field = field(12, 3);
    /// Coordinates count texels.
    pub const UNNORMALIZED: Field = field(15, 1);
    /// Every format is read as sRGB.
    pub const FORCE_SRGB: Field = field(20, 1);
    /// Coordinates are rounded down, not to nearest, as they become fixed-point numbers.
    pub const TRUNCATE: Field = field(27, 1);
    /// Zero to blend texels, and not to take their minimum or maximum.
    pub const REDUCTION: Field = field(29, 2);
    /// Whether the filter in x and y is linear, for magnification and for minification.
    pub const LINEAR: [Field; 2] = [field(84, 1), field(86, 1)];
    /// The filter in z: 0 for that of x and y, 1 for nearest, 2 for linear.
    pub const Z_FILTER: Field = field(88, 2);
    /// 0 for transparent black, 1 for opaque black, 2 for white, and 3 for a colour from a table.
    pub const BORDER_COLOR: Field = field(126, 2);

    /// The greatest level of detail.
    pub fn last_level(generation: Generation) -> Field {
        if generation >= Generation::Gfx12 { field(45, 13) } else { field(44, 12) }
    }
}
