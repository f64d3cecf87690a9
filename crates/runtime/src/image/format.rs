//! HSA's geometries and formats, and what the hardware calls them.

use wavelift_interp::Launch;
use wavelift_isa::resource::{ChannelKind, ImageType, TexelFormat, channel_selects};

use crate::{Result, Status};

macro_rules! enumerations {
    ($(#[$doc:meta] $name:ident { $($variant:ident: $constant:ident = $code:literal,)* })*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $(#[doc = concat!("`", stringify!($constant), "`")] $variant = $code,)*
        }

        impl $name {
            /// The one with this number, if it is supported.
            pub fn from_code(code: u32) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|&each| each as u32 == code)
            }
        }
    )*};
}

enumerations! {
    /// An image's axes.
    Geometry {
        D1: HSA_EXT_IMAGE_GEOMETRY_1D = 0,
        D2: HSA_EXT_IMAGE_GEOMETRY_2D = 1,
        D3: HSA_EXT_IMAGE_GEOMETRY_3D = 2,
        D1Array: HSA_EXT_IMAGE_GEOMETRY_1DA = 3,
        D2Array: HSA_EXT_IMAGE_GEOMETRY_2DA = 4,
        Buffer: HSA_EXT_IMAGE_GEOMETRY_1DB = 5,
        Depth: HSA_EXT_IMAGE_GEOMETRY_2DDEPTH = 6,
        DepthArray: HSA_EXT_IMAGE_GEOMETRY_2DADEPTH = 7,
    }

    /// How channels are stored.
    ChannelType {
        Snorm8: HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT8 = 0,
        Snorm16: HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT16 = 1,
        Unorm8: HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8 = 2,
        Unorm16: HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT16 = 3,
        Unorm555: HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_555 = 5,
        Unorm565: HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565 = 6,
        Unorm101010: HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_101010 = 7,
        Signed8: HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT8 = 8,
        Signed16: HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT16 = 9,
        Signed32: HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT32 = 10,
        Unsigned8: HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 = 11,
        Unsigned16: HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16 = 12,
        Unsigned32: HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32 = 13,
        Half: HSA_EXT_IMAGE_CHANNEL_TYPE_HALF_FLOAT = 14,
        Float: HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT = 15,
    }

    /// Which channels are stored.
    ChannelOrder {
        A: HSA_EXT_IMAGE_CHANNEL_ORDER_A = 0,
        R: HSA_EXT_IMAGE_CHANNEL_ORDER_R = 1,
        Rg: HSA_EXT_IMAGE_CHANNEL_ORDER_RG = 3,
        Ra: HSA_EXT_IMAGE_CHANNEL_ORDER_RA = 5,
        Rgb: HSA_EXT_IMAGE_CHANNEL_ORDER_RGB = 6,
        Rgba: HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA = 8,
        Bgra: HSA_EXT_IMAGE_CHANNEL_ORDER_BGRA = 9,
        Argb: HSA_EXT_IMAGE_CHANNEL_ORDER_ARGB = 10,
        Srgba: HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA = 14,
        Intensity: HSA_EXT_IMAGE_CHANNEL_ORDER_INTENSITY = 16,
        Luminance: HSA_EXT_IMAGE_CHANNEL_ORDER_LUMINANCE = 17,
        Depth: HSA_EXT_IMAGE_CHANNEL_ORDER_DEPTH = 18,
    }

    /// What a sampler finds beyond the image.
    Addressing {
        Undefined: HSA_EXT_SAMPLER_ADDRESSING_MODE_UNDEFINED = 0,
        Edge: HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE = 1,
        Border: HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_BORDER = 2,
        Repeat: HSA_EXT_SAMPLER_ADDRESSING_MODE_REPEAT = 3,
        Mirror: HSA_EXT_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT = 4,
    }
}

impl Geometry {
    /// The greatest width, height, depth and number of layers. It is 1 for an axis that is missing.
    pub fn limits(self) -> [u32; 4] {
        const SIDE: u32 = 16384;
        const SLICES: u32 = 8192;
        match self {
            Self::D1 => [SIDE, 1, 1, 1],
            Self::D2 | Self::Depth => [SIDE, SIDE, 1, 1],
            Self::D3 => [SIDE, SIDE, SLICES, 1],
            Self::D1Array => [SIDE, 1, 1, SLICES],
            Self::D2Array | Self::DepthArray => [SIDE, SIDE, 1, SLICES],
            Self::Buffer => [u32::MAX, 1, 1, 1],
        }
    }

    /// The number of coordinates, with the layer.
    pub(super) fn axes(self) -> usize {
        self.limits().into_iter().filter(|&limit| limit > 1).count()
    }

    pub(super) fn has_slices(self) -> bool {
        self.limits()[2..] != [1, 1]
    }

    /// `None` for a buffer, which has a buffer's descriptor.
    pub(super) fn image_type(self) -> Option<ImageType> {
        Some(match self {
            Self::D1 => ImageType::D1,
            Self::D2 | Self::Depth => ImageType::D2,
            Self::D3 => ImageType::D3,
            Self::D1Array => ImageType::D1Array,
            Self::D2Array | Self::DepthArray => ImageType::D2Array,
            Self::Buffer => return None,
        })
    }
}

/// What an image's texels hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFormat {
    /// How channels are stored.
    pub channel_type: ChannelType,
    /// Which ones.
    pub order: ChannelOrder,
}

impl ImageFormat {
    /// How it lies in memory, if ROCr offers it for this geometry.
    pub(super) fn texel(self, geometry: Geometry) -> Option<TexelFormat> {
        use {ChannelOrder::*, ChannelType::*};
        let (bits, kind) = match self.channel_type {
            Snorm8 => (8, ChannelKind::Snorm),
            Snorm16 => (16, ChannelKind::Snorm),
            Unorm8 => (8, ChannelKind::Unorm),
            Unorm16 => (16, ChannelKind::Unorm),
            Unorm555 | Unorm565 | Unorm101010 => (0, ChannelKind::Unorm),
            Signed8 => (8, ChannelKind::Sint),
            Signed16 => (16, ChannelKind::Sint),
            Signed32 => (32, ChannelKind::Sint),
            Unsigned8 => (8, ChannelKind::Uint),
            Unsigned16 => (16, ChannelKind::Uint),
            Unsigned32 => (32, ChannelKind::Uint),
            Half => (16, ChannelKind::Float),
            Float => (32, ChannelKind::Float),
        };
        let is_buffer = geometry == Geometry::Buffer;
        let widths = match (self.order, self.channel_type) {
            (Depth, Unorm16 | Float) => [bits, 0, 0, 0],
            _ if matches!(geometry, Geometry::Depth | Geometry::DepthArray) => return None,
            (Rgb, Unorm555) if !is_buffer => [5, 5, 5, 1],
            (Rgb, Unorm565) if !is_buffer => [5, 6, 5, 0],
            (Rgb, Unorm101010) => [10, 10, 10, 2],
            (_, Unorm555 | Unorm565 | Unorm101010) => return None,
            (A | R, _) | (Intensity | Luminance, Snorm8 | Snorm16 | Unorm8 | Unorm16 | Half | Float) => [bits, 0, 0, 0],
            (Rg | Ra, _) => [bits, bits, 0, 0],
            (Rgba, _) | (Bgra | Argb, Snorm8 | Unorm8 | Signed8 | Unsigned8) => [bits; 4],
            (Srgba, Unorm8) if !is_buffer => return Some(TexelFormat { widths: [8; 4], kind: ChannelKind::Srgb }),
            _ => return None,
        };
        Some(TexelFormat { widths, kind })
    }

    /// Where red, green, blue and alpha come from.
    pub(super) fn selects(self) -> u32 {
        channel_selects(match self.order {
            ChannelOrder::A => b"000x",
            ChannelOrder::R => b"x001",
            ChannelOrder::Rg => b"xy01",
            ChannelOrder::Ra => b"x00y",
            ChannelOrder::Rgb => b"zyx1",
            ChannelOrder::Rgba | ChannelOrder::Srgba => b"xyzw",
            ChannelOrder::Bgra => b"zyxw",
            ChannelOrder::Argb => b"yzwx",
            ChannelOrder::Intensity => b"xxxx",
            ChannelOrder::Luminance => b"xxx1",
            ChannelOrder::Depth => b"x000",
        })
    }

    /// Converts up to 256 texels in place from another layout to `to`, with the code that kernels use.
    pub(super) fn recode(self, from: TexelFormat, to: TexelFormat, texels: &mut [[u8; 16]]) -> Result<()> {
        let function = wavelift_lift::recode_texels(from, to, self.selects());
        wavelift_interp::run(&function, &Launch::linear(1, texels.len() as u32), &mut [texels.as_flattened_mut()])
            .map_err(|failure| Status::Error.because(format_args!("converting texels failed: {failure:?}")))
    }
}
