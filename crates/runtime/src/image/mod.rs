//! Images and samplers. A handle is the address of a descriptor, which the host and every GPU may read.

mod format;
mod plan;
mod transfer;

use std::sync::Arc;

pub use format::{Addressing, ChannelOrder, ChannelType, Geometry, ImageFormat};
use parking_lot::Mutex;
pub use plan::{IMAGE_ALIGNMENT, ImagePlan, ImageShape};
pub use transfer::Region;
use wavelift_isa::resource::sampler;

use crate::memory::slab::{Slab, Slot};
use crate::{Agent, HandleTable, Memory, Result, Status};

/// An image in memory that stays the client's.
pub struct Image {
    plan: ImagePlan,
    address: u64,
    _descriptor: Slot,
}

/// How a sampler reads an image.
#[derive(Clone, Copy, Debug)]
pub struct Sampler {
    /// Whether the image spans the coordinates from 0 to 1, and not one for each texel.
    pub normalized: bool,
    /// Whether it blends the nearest texels.
    pub linear: bool,
    /// For x, y and z.
    pub addressing: [Addressing; 3],
}

/// All images and samplers.
pub struct Images {
    images: HandleTable<Image>,
    samplers: HandleTable<Slot>,
    slab: Arc<Mutex<Slab>>,
    memory: Arc<Memory>,
}

impl Images {
    pub(crate) fn new(memory: Arc<Memory>) -> Self {
        let (images, samplers) = (HandleTable::new(Status::InvalidArgument), HandleTable::new(Status::InvalidArgument));
        Self { images, samplers, slab: Arc::default(), memory }
    }

    fn publish(&self, descriptor: [u32; 12]) -> Result<Slot> {
        let slot = Slot::take(&self.slab, &self.memory)?;
        // SAFETY: the slot is aligned host memory with room for 16 words, and nothing else uses it.
        unsafe { (slot.address as *mut [u32; 12]).write(descriptor) };
        Ok(slot)
    }

    /// Makes an image of the memory at `address`, and returns its handle.
    pub fn create(&self, plan: ImagePlan, address: u64) -> Result<u64> {
        Status::InvalidArgument.unless(address.is_multiple_of(IMAGE_ALIGNMENT) && address >> 48 == 0)?;
        let descriptor = self.publish(plan.descriptor(address))?;
        let handle = descriptor.address;
        self.images.insert(handle, Arc::new(Image { plan, address, _descriptor: descriptor }));
        Ok(handle)
    }

    /// The image that `handle` names.
    pub fn get(&self, handle: u64) -> Result<Arc<Image>> {
        self.images.get(handle)
    }

    /// Destroys an image, but not its data.
    pub fn destroy(&self, handle: u64) -> Result<()> {
        self.images.remove(handle).map(drop)
    }

    /// Makes a sampler, and returns its handle.
    pub fn create_sampler(&self, agent: &Agent, Sampler { normalized, linear, addressing }: Sampler) -> Result<u64> {
        let (target, mut words) = (plan::image_target(agent).ok_or(Status::SamplerUnsupported)?, [0; 12]);
        for (field, mode) in sampler::ADDRESSING.into_iter().zip(addressing) {
            let code = match mode {
                Addressing::Undefined | Addressing::Repeat => sampler::WRAP,
                Addressing::Mirror => sampler::MIRROR,
                Addressing::Edge => sampler::EDGE,
                Addressing::Border => sampler::BORDER,
            };
            field.set(&mut words, code);
        }
        sampler::UNNORMALIZED.set(&mut words, (!normalized).into());
        sampler::LINEAR.into_iter().for_each(|field| field.set(&mut words, linear.into()));
        sampler::last_level(target.generation()).set(&mut words, 0xfff);
        let descriptor = self.publish(words)?;
        let handle = descriptor.address;
        self.samplers.insert(handle, Arc::new(descriptor));
        Ok(handle)
    }

    /// Destroys a sampler.
    pub fn destroy_sampler(&self, handle: u64) -> Result<()> {
        self.samplers.remove(handle).map(drop)
    }
}
