//! The image extension.

use std::sync::Arc;

use wavelift_runtime::{
    Addressing, Agent, ChannelOrder, ChannelType, Geometry, IMAGE_ALIGNMENT, Image, ImageFormat, ImagePlan, ImageShape,
    Pitched, Region, Result, Sampler, Status,
};

use crate::argument::{Address, In, Info, Out, Within, argument, required};
use crate::handle::GpuAgent;

const HSA_EXT_IMAGE_CAPABILITY_READ_ONLY: u32 = 0x1;
const HSA_EXT_IMAGE_CAPABILITY_WRITE_ONLY: u32 = 0x2;
const HSA_EXT_IMAGE_CAPABILITY_READ_WRITE: u32 = 0x4;
const AMD_PCI_VENDOR: u32 = 0x1002;

/// An `hsa_access_permission_t`. Every image can be both read and written.
type Access = Within<1, 3>;
/// An `hsa_ext_image_data_layout_t` that is not opaque.
type Linear = Within<1, 1>;

/// An `hsa_ext_image_format_t`: the type and the order of the channels.
type RawFormat = [u32; 2];

/// An `hsa_ext_image_descriptor_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawShape {
    geometry: u32,
    size: [u64; 4],
    format: RawFormat,
}

fn format([channel_type, order]: RawFormat) -> Option<ImageFormat> {
    Some(ImageFormat { channel_type: ChannelType::from_code(channel_type)?, order: ChannelOrder::from_code(order)? })
}

argument!(Geometry, |raw: u32, _| required(Geometry::from_code(raw)));
argument!(Arc<Image>, |raw: u64, runtime| runtime.images.get(raw));

fn plan(agent: &Agent, shape: &In<RawShape>) -> Result<ImagePlan> {
    let raw = shape.read()?;
    let geometry = required(Geometry::from_code(raw.geometry))?;
    let format = format(raw.format).ok_or(Status::ImageFormatUnsupported)?;
    ImagePlan::new(agent, &ImageShape { geometry, format, size: raw.size })
}

fn capability(agent: &Agent, geometry: Geometry, raw: RawFormat) -> u32 {
    let all =
        HSA_EXT_IMAGE_CAPABILITY_READ_ONLY | HSA_EXT_IMAGE_CAPABILITY_WRITE_ONLY | HSA_EXT_IMAGE_CAPABILITY_READ_WRITE;
    if format(raw).is_some_and(|format| format.is_supported(agent, geometry)) { all } else { 0 }
}

/// The sampler of an `hsa_ext_sampler_descriptor_v2_t`.
fn sampler([coordinates, filter, modes @ ..]: [u32; 5]) -> Result<Sampler> {
    match modes.map(Addressing::from_code) {
        [Some(x), Some(y), Some(z)] if coordinates <= 1 && filter <= 1 => {
            Ok(Sampler { normalized: coordinates == 1, linear: filter == 1, addressing: [x, y, z] })
        }
        _ => Err(Status::SamplerUnsupported.into()),
    }
}

/// Answers the attributes that the extension adds to agents.
pub(crate) fn agent_info(agent: &Agent, attribute: u32, value: &Info) -> Result<()> {
    let has_images = agent.gpu().is_some_and(|gpu| gpu.isa.target.has_images());
    let limit = |limit: u32| if has_images { limit } else { 0 };
    let limits = |geometry: Geometry| geometry.limits().map(limit);
    let (plane, volume) = (limits(Geometry::D2Array), limits(Geometry::D3));
    answer!(attribute => value {
        HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS = 0x3000
        | HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS = 0x3001 => limits(Geometry::D1)[0],
        HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS = 0x3002 => limits(Geometry::Buffer)[0],
        HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS = 0x3003
        | HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS = 0x3004
        | HSA_EXT_AGENT_INFO_IMAGE_2DDEPTH_MAX_ELEMENTS = 0x3005
        | HSA_EXT_AGENT_INFO_IMAGE_2DADEPTH_MAX_ELEMENTS = 0x3006 => &plane[..2],
        HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS = 0x3007 => &volume[..3],
        HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS = 0x3008 => plane[3],
        HSA_EXT_AGENT_INFO_MAX_IMAGE_RD_HANDLES = 0x3009 => limit(128),
        HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES = 0x300A => limit(64),
        HSA_EXT_AGENT_INFO_MAX_SAMPLER_HANDLERS = 0x300B => limit(16),
        HSA_EXT_AGENT_INFO_IMAGE_LINEAR_ROW_PITCH_ALIGNMENT = 0x300C => limit(IMAGE_ALIGNMENT as u32),
    })
}

/// The functions of an `hsa_ext_images_1_pfn_t`. Version 1.0 has the first ten.
pub(crate) fn table(minor: u16) -> Vec<usize> {
    let functions = [
        hsa_ext_image_get_capability as *const (),
        hsa_ext_image_data_get_info as *const (),
        hsa_ext_image_create as *const (),
        hsa_ext_image_destroy as *const (),
        hsa_ext_image_copy as *const (),
        hsa_ext_image_import as *const (),
        hsa_ext_image_export as *const (),
        hsa_ext_image_clear as *const (),
        hsa_ext_sampler_create as *const (),
        hsa_ext_sampler_destroy as *const (),
        hsa_ext_image_get_capability_with_layout as *const (),
        hsa_ext_image_data_get_info_with_layout as *const (),
        hsa_ext_image_create_with_layout as *const (),
        hsa_ext_sampler_create_v2 as *const (),
    ];
    functions
        .into_iter()
        .take(if minor == 0 { 10 } else { functions.len() })
        .map(|function| function as usize)
        .collect()
}

exports! {
    fn hsa_amd_image_get_info_max_dim(_, agent: &Agent, attribute: u32, value: Info) {
        Status::InvalidArgument.unless(attribute <= 0x3008)?;
        agent_info(agent, attribute, &value)
    }

    fn hsa_ext_image_get_capability(_, agent: &Agent, geometry: Geometry, format: In<RawFormat>, mask: Out<u32>) {
        mask.write(capability(agent, geometry, format.read()?))
    }

    fn hsa_ext_image_get_capability_with_layout(
        _, agent: &Agent, geometry: Geometry, format: In<RawFormat>, _layout: Linear, mask: Out<u32>,
    ) {
        mask.write(capability(agent, geometry, format.read()?))
    }

    fn hsa_ext_image_data_get_info(_, agent: &Agent, shape: In<RawShape>, _access: Access, info: Out<[u64; 2]>) {
        info.write([plan(agent, &shape)?.bytes(), IMAGE_ALIGNMENT])
    }

    fn hsa_ext_image_data_get_info_with_layout(
        _, agent: &Agent, shape: In<RawShape>, _access: Access, _layout: Linear, row_pitch: u64, slice_pitch: u64,
        info: Out<[u64; 2]>,
    ) {
        info.write([plan(agent, &shape)?.with_pitches(row_pitch, slice_pitch)?.bytes(), IMAGE_ALIGNMENT])
    }

    fn hsa_ext_image_create(
        runtime, agent: &Agent, shape: In<RawShape>, data: Address, _access: Access, image: Out<u64>,
    ) {
        image.write(runtime.images.create(plan(agent, &shape)?, data.0)?)
    }

    fn hsa_ext_image_create_with_layout(
        runtime, agent: &Agent, shape: In<RawShape>, data: Address, _access: Access, _layout: Linear, row_pitch: u64,
        slice_pitch: u64, image: Out<u64>,
    ) {
        image.write(runtime.images.create(plan(agent, &shape)?.with_pitches(row_pitch, slice_pitch)?, data.0)?)
    }

    fn hsa_amd_image_create(
        runtime, agent: &Agent, shape: In<RawShape>, layout: In<u32>, data: Address, _access: Access, image: Out<u64>,
    ) {
        // A version and a PCI id, which say whether the eight words of a descriptor follow.
        let header = layout.slice(2u32)?;
        Status::ImageFormatUnsupported.unless(header[0] == 1 && header[1] >> 16 == AMD_PCI_VENDOR)?;
        let descriptor = required(layout.slice(10u32)?.last_chunk())?;
        image.write(runtime.images.create(plan(agent, &shape)?.like_descriptor(descriptor)?, data.0)?)
    }

    fn hsa_ext_image_destroy(runtime, _agent: &Agent, image: u64) {
        runtime.images.destroy(image)
    }

    fn hsa_ext_image_copy(
        runtime, _agent: &Agent, from: Arc<Image>, from_offset: In<[u32; 3]>, to: Arc<Image>, to_offset: In<[u32; 3]>,
        range: In<[u32; 3]>,
    ) {
        let region = Region { offset: from_offset.read()?, range: range.read()? };
        // SAFETY: the header has the caller keep an image's data for as long as the image.
        unsafe { runtime.images.copy(&from, &region, &to, to_offset.read()?) }
    }

    fn hsa_ext_image_import(
        runtime, _agent: &Agent, memory: Address, row_pitch: u64, slice_pitch: u64, image: Arc<Image>,
        region: In<Region>,
    ) {
        // SAFETY: as for a copy, and the caller passes memory that holds the region.
        unsafe { runtime.images.import(&image, &region.read()?, Pitched { address: memory.0, row_pitch, slice_pitch }) }
    }

    fn hsa_ext_image_export(
        runtime, _agent: &Agent, image: Arc<Image>, memory: Address, row_pitch: u64, slice_pitch: u64,
        region: In<Region>,
    ) {
        // SAFETY: as for an import.
        unsafe { runtime.images.export(&image, &region.read()?, Pitched { address: memory.0, row_pitch, slice_pitch }) }
    }

    fn hsa_ext_image_clear(runtime, _agent: &Agent, image: Arc<Image>, components: In<u32>, region: In<Region>) {
        // SAFETY: as for a copy.
        unsafe { runtime.images.clear(&image, &region.read()?, components.slice(image.components())?) }
    }

    fn hsa_ext_sampler_create(runtime, agent: GpuAgent, descriptor: In<[u32; 3]>, handle: Out<u64>) {
        let [coordinates, filter, mode] = descriptor.read()?;
        handle.write(runtime.images.create_sampler(agent.0, sampler([coordinates, filter, mode, mode, mode])?)?)
    }

    fn hsa_ext_sampler_create_v2(runtime, agent: GpuAgent, descriptor: In<[u32; 5]>, handle: Out<u64>) {
        handle.write(runtime.images.create_sampler(agent.0, sampler(descriptor.read()?)?)?)
    }

    fn hsa_ext_sampler_destroy(runtime, _agent: &Agent, handle: u64) {
        runtime.images.destroy_sampler(handle)
    }
}
