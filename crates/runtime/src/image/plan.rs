//! How an image lies in memory, and the descriptor that tells kernels so.

use wavelift_isa::resource::{ImageFields, TexelFormat};
use wavelift_isa::{Generation, Target};

use super::{Geometry, ImageFormat};
use crate::{Agent, Result, Status};

/// What an image's address and its rows are aligned to, in bytes.
pub const IMAGE_ALIGNMENT: u64 = ImageFields::ALIGNMENT as u64;

/// An image as a client describes it.
#[derive(Clone, Copy, Debug)]
pub struct ImageShape {
    /// Its axes.
    pub geometry: Geometry,
    /// Its texels.
    pub format: ImageFormat,
    /// Its width, height, depth and number of layers. All but the width may be 0, for 1.
    pub size: [u64; 4],
}

/// A supported image, less its address. Every image is linear: rows follow each other, and so do slices.
#[derive(Clone, Copy, Debug)]
pub struct ImagePlan {
    target: Target,
    pub(super) geometry: Geometry,
    pub(super) format: ImageFormat,
    pub(super) texel: TexelFormat,
    /// Texels along x, y, and z or the layers.
    pub(super) size: [u64; 3],
    pub(super) row_pitch: u64,
}

/// The target of an agent that has images.
pub(super) fn image_target(agent: &Agent) -> Option<Target> {
    agent.gpu().map(|gpu| gpu.isa.target).filter(|target| target.has_images())
}

impl ImageFormat {
    /// Whether `agent` can read and write such images.
    pub fn is_supported(self, agent: &Agent, geometry: Geometry) -> bool {
        image_target(agent).and(self.texel(geometry)).is_some()
    }
}

impl ImagePlan {
    /// The layout with the least pitches.
    pub fn new(agent: &Agent, &ImageShape { geometry, format, size }: &ImageShape) -> Result<Self> {
        let (target, texel) = image_target(agent).zip(format.texel(geometry)).ok_or(Status::ImageFormatUnsupported)?;
        let fits = size.into_iter().zip(geometry.limits()).all(|(size, limit)| size <= limit.into());
        Status::ImageSizeUnsupported.unless(fits && size[0] != 0)?;
        let [width, height, depth, layers] = size.map(|size| size.max(1));
        let alignment = if geometry == Geometry::Buffer { 1 } else { IMAGE_ALIGNMENT };
        let row_pitch = (width * u64::from(texel.bytes())).next_multiple_of(alignment);
        Ok(Self { target, geometry, format, texel, size: [width, height, depth * layers], row_pitch })
    }

    /// The same image with these pitches in bytes, if the descriptor can state them. 0 stands for the least.
    pub fn with_pitches(mut self, row_pitch: u64, slice_pitch: u64) -> Result<Self> {
        if self.geometry == Geometry::Buffer {
            return Ok(self);
        }
        if ![0, self.row_pitch].contains(&row_pitch) {
            let fits = self.has_pitch_field() && row_pitch / self.texel_bytes() <= 1 << self.fields().pitch.width;
            let is_valid = row_pitch > self.row_pitch && row_pitch.is_multiple_of(IMAGE_ALIGNMENT);
            Status::ImagePitchUnsupported.unless(fits && is_valid)?;
            self.row_pitch = row_pitch;
        }
        Status::ImagePitchUnsupported.unless([0, self.slice_pitch()].contains(&slice_pitch))?;
        Ok(self)
    }

    /// The same image, laid out as a descriptor from another driver says.
    pub fn like_descriptor(self, words: &[u32; 8]) -> Result<Self> {
        let fields = self.fields();
        if self.geometry == Geometry::Buffer {
            return Ok(self);
        }
        if [ImageFields::TILING, fields.last_level, fields.first_layer].iter().any(|field| field.get(words) != 0) {
            return Err(
                Status::ImageFormatUnsupported.because("only whole linear images without mipmaps are supported")
            );
        }
        let texels = if self.has_pitch_field() { u64::from(fields.pitch.get(words)) + 1 } else { 0 };
        self.with_pitches(self.row_pitch.max(texels * self.texel_bytes()), 0)
    }

    /// The memory that it needs.
    pub fn bytes(&self) -> u64 {
        self.slice_pitch() * self.size[2]
    }

    pub(super) fn slice_pitch(&self) -> u64 {
        self.row_pitch * self.size[1]
    }

    pub(super) fn texel_bytes(&self) -> u64 {
        self.texel.bytes().into()
    }

    fn fields(&self) -> ImageFields {
        ImageFields::of(self.target)
    }

    fn has_pitch_field(&self) -> bool {
        !(self.fields().pitch_replaces_depth() && self.geometry.has_slices())
    }

    fn format_number(&self, formats: fn(Generation) -> Vec<(u32, TexelFormat)>) -> u32 {
        let found = formats(self.target.generation()).into_iter().find(|&(_, format)| format == self.texel);
        found.expect("the hardware has every format that is offered").0
    }

    /// What a handle points to: the hardware's eight words, and three more that AMD's device library reads.
    pub(super) fn descriptor(&self, address: u64) -> [u32; 12] {
        let (mut words, fields, [width, height, slices]) = ([0; 12], self.fields(), self.size.map(|size| size as u32));
        words[8..11].copy_from_slice(&[self.format.channel_type as u32, self.format.order as u32, width]);
        let Some(image_type) = self.geometry.image_type() else {
            words[..4].copy_from_slice(&self.buffer_descriptor(address));
            return words;
        };
        let pitch = if self.has_pitch_field() { self.row_pitch / self.texel_bytes() - 1 } else { 0 };
        let values = [
            (ImageFields::ADDRESS[0], (address >> 8) as u32),
            (ImageFields::ADDRESS[1], (address >> 40) as u32),
            (ImageFields::SELECTS, self.format.selects()),
            (ImageFields::TYPE, image_type as u32),
            (fields.format, self.format_number(TexelFormat::of_images)),
            (fields.width, width - 1),
            (fields.height, height - 1),
            (fields.depth, slices - 1),
            (fields.pitch, pitch as u32),
            (fields.resource_level, 1),
        ];
        values.into_iter().for_each(|(field, value)| field.set(&mut words, value));
        words
    }

    /// A structured buffer, with a record for each texel.
    fn buffer_descriptor(&self, address: u64) -> [u32; 4] {
        const RESOURCE_LEVEL: u32 = 1 << 24;
        let number = self.format_number(TexelFormat::of_buffers);
        let format = match self.target.generation() {
            Generation::Gfx9 => (number & 15) << 15 | (number >> 4) << 12,
            Generation::Gfx10 => number << 12 | RESOURCE_LEVEL,
            Generation::Gfx11 | Generation::Gfx12 => number << 12,
        };
        let high = (address >> 32) as u32 & 0xffff | self.texel.bytes() << 16;
        [address as u32, high, self.size[0] as u32, format | self.format.selects()]
    }
}
