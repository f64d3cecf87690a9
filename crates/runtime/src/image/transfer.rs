//! Copying to, from and between images, and clearing them.

use wavelift_isa::resource::{ChannelKind, TexelFormat};

use super::{ChannelOrder, Geometry, Image, ImageFormat, Images};
use crate::{Pitched, Result, Status, Transfer};

/// How many texels of a row are cleared at a time. Only a buffer has more.
const CLEAR_RUN: u64 = 1 << 16;

/// A box of texels: an `hsa_ext_image_region_t`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Region {
    /// Its first texel.
    pub offset: [u32; 3],
    /// Its size. Along an axis that the image lacks, 0 stands for 1.
    pub range: [u32; 3],
}

impl Region {
    fn extent(&self, axes: usize) -> [u64; 3] {
        std::array::from_fn(|axis| self.range[axis].max((axis >= axes).into()).into())
    }
}

impl Image {
    /// How many of red, green, blue and alpha a kernel reads and writes.
    pub fn components(&self) -> u32 {
        if self.plan.format.order == ChannelOrder::Depth { 1 } else { 4 }
    }

    /// Where a box starts, if it is inside the image.
    fn window(&self, offset: [u32; 3], extent: [u64; 3]) -> Result<Pitched> {
        let (plan, [x, y, z], mut size) = (&self.plan, offset.map(u64::from), self.plan.size);
        // The header counts the layers of a 1D array in z, and ROCr in y. They are rows either way.
        if plan.geometry == Geometry::D1Array && z + extent[2] <= 1 {
            size.swap(1, 2);
        }
        if (0..3).any(|axis| [x, y, z][axis] + extent[axis] > size[axis]) {
            let problem = format!("{extent:?} texels at {offset:?} are not inside an image of {size:?}");
            return Err(Status::InvalidArgument.because(problem));
        }
        let (row_pitch, slice_pitch) = (plan.row_pitch, plan.slice_pitch());
        let address = self.address + x * plan.texel_bytes() + y * row_pitch + z * slice_pitch;
        Ok(Pitched { address, row_pitch, slice_pitch })
    }

    fn transfer(&self, destination: Pitched, source: Pitched, [width, rows, slices]: [u64; 3]) -> Transfer {
        let extent = [width * self.plan.texel_bytes(), rows, slices];
        Transfer { destination: destination.unaliased(), source: source.unaliased(), extent }
    }

    /// The export of a region. Pitches that are too small for it are raised.
    fn export(&self, region: &Region, memory: Pitched) -> Result<Transfer> {
        let extent = region.extent(self.plan.geometry.axes());
        let source = self.window(region.offset, extent)?;
        let row_pitch = memory.row_pitch.max(extent[0] * self.plan.texel_bytes());
        let [row_pitch, slice_pitch] = match self.plan.geometry {
            Geometry::D1Array => [memory.slice_pitch.max(row_pitch); 2],
            _ => [row_pitch, memory.slice_pitch.max(row_pitch.saturating_mul(extent[1]))],
        };
        Ok(self.transfer(Pitched { row_pitch, slice_pitch, ..memory }, source, extent))
    }
}

impl Images {
    /// Copies a region to memory.
    ///
    /// # Safety
    /// The image's data is still there, and so is `memory`, for the whole region.
    pub unsafe fn export(&self, image: &Image, region: &Region, memory: Pitched) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.memory.copy(&image.export(region, memory)?) }
    }

    /// Fills a region from memory.
    ///
    /// # Safety
    /// As for [`Images::export`].
    pub unsafe fn import(&self, image: &Image, region: &Region, memory: Pitched) -> Result<()> {
        let Transfer { destination, source, extent } = image.export(region, memory)?;
        // SAFETY: the caller's promise.
        unsafe { self.memory.copy(&Transfer { destination: source, source: destination, extent }) }
    }

    /// Copies a region to an image of the same format, or between RGBA and sRGBA, which converts.
    ///
    /// # Safety
    /// The data of both images is still there.
    pub unsafe fn copy(&self, from: &Image, region: &Region, to: &Image, offset: [u32; 3]) -> Result<()> {
        let [source, destination] = [from, to].map(|image| match image.plan.format {
            format @ ImageFormat { order: ChannelOrder::Srgba, .. } => {
                ImageFormat { order: ChannelOrder::Rgba, ..format }
            }
            format => format,
        });
        Status::InvalidArgument.unless(source == destination)?;
        let extent = region.extent(from.plan.geometry.axes().min(to.plan.geometry.axes()));
        let transfer = from.transfer(to.window(offset, extent)?, from.window(region.offset, extent)?, extent);
        if from.plan.format == to.plan.format || transfer.bytes() == 0 {
            // SAFETY: the caller's promise.
            return unsafe { self.memory.copy(&transfer) };
        }
        let mut table: Vec<[u8; 16]> = (0..=u8::MAX).map(|byte| [byte; 16]).collect();
        to.plan.format.recode(from.plan.texel, to.plan.texel, &mut table)?;
        let [bytes, rows, slices] = transfer.extent;
        let mut staging = vec![0u8; bytes as usize];
        for (row, slice) in (0..slices).flat_map(|slice| (0..rows).map(move |row| (row, slice))) {
            let start = |side: Pitched| side.address + row * side.row_pitch + slice * side.slice_pitch;
            // SAFETY: the caller's promise, and the staging buffer holds one row.
            unsafe { self.memory.copy(&Transfer::linear(staging.as_mut_ptr() as u64, start(transfer.source), bytes)) }?;
            staging.iter_mut().enumerate().for_each(|(index, byte)| *byte = table[usize::from(*byte)][index % 4]);
            // SAFETY: as above.
            unsafe {
                self.memory.copy(&Transfer::linear(start(transfer.destination), staging.as_ptr() as u64, bytes))
            }?;
        }
        Ok(())
    }

    /// Sets a region's texels as a kernel's store of `components` would.
    ///
    /// # Safety
    /// The image's data is still there.
    pub unsafe fn clear(&self, image: &Image, region: &Region, components: &[u32]) -> Result<()> {
        let (plan, mut texel) = (&image.plan, [[0; 16]]);
        let extent @ [width, rows, slices] = region.extent(plan.geometry.axes());
        let window = image.window(region.offset, extent)?;
        texel[0].iter_mut().zip(bytemuck::cast_slice(components)).for_each(|(byte, &given)| *byte = given);
        plan.format.recode(TexelFormat { widths: [32; 4], kind: ChannelKind::Uint }, plan.texel, &mut texel)?;
        let run = texel[0][..plan.texel_bytes() as usize].repeat(width.clamp(1, CLEAR_RUN) as usize);
        let source = Pitched { address: run.as_ptr() as u64, row_pitch: 0, slice_pitch: 0 };
        for x in (0..width).step_by(CLEAR_RUN as usize) {
            let destination = Pitched { address: window.address + x * plan.texel_bytes(), ..window };
            let transfer = image.transfer(destination, source, [CLEAR_RUN.min(width - x), rows, slices]);
            // SAFETY: the caller's promise, and every row of the source is `run`.
            unsafe { self.memory.copy(&transfer) }?;
        }
        Ok(())
    }
}
