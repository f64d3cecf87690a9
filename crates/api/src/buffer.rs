//! Device memory.

use std::marker::PhantomData;

use wavelift_runtime::{Status, Transfer};

use crate::{Device, Error, Pod, Result};

/// Items of type `T` in a device's memory. Reading, writing and dropping it first wait for the device's launches.
pub struct Buffer<T> {
    pub(crate) device: Device,
    address: u64,
    length: usize,
    items: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn new(device: &Device, length: usize) -> Result<Self> {
        let size = length.checked_mul(size_of::<T>()).ok_or(Error::Runtime(Status::OutOfResources.into()))?;
        let (memory, pool) = (&device.runtime().memory, device.runtime().topology.coarse_pool(device.agent()));
        let address = if size == 0 { 0 } else { memory.allocate(&pool, size as u64)? };
        Ok(Self { device: device.clone(), address, length, items: PhantomData })
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Where kernels see the first item, for a pointer inside a structure.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Replaces the contents with `items`, which must be as many.
    pub fn write(&self, items: &[T]) -> Result<()> {
        // SAFETY: the slice is valid to read.
        unsafe { self.copy(self.address, items.as_ptr() as u64, items.len()) }
    }

    /// Copies the contents into `items`, which must be as many.
    pub fn read(&self, items: &mut [T]) -> Result<()> {
        // SAFETY: the slice is valid to write, and any bytes are a `T`.
        unsafe { self.copy(items.as_mut_ptr() as u64, self.address, items.len()) }
    }

    /// A copy of the contents.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut items = vec![T::zeroed(); self.length];
        self.read(&mut items).map(|()| items)
    }

    /// # Safety
    /// One side is this buffer, and the other is valid for `length` items.
    unsafe fn copy(&self, destination: u64, source: u64, length: usize) -> Result<()> {
        if length != self.length {
            return Err(Error::Mismatch(format!("the buffer has {} items, and the slice {length}", self.length)));
        }
        let _idle = self.device.idle()?;
        if self.address != 0 {
            let transfer = Transfer::linear(destination, source, (length * size_of::<T>()) as u64);
            // SAFETY: both sides have that size, and no kernel runs meanwhile.
            unsafe { self.device.runtime().memory.copy(&transfer) }?;
        }
        Ok(())
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        self.device.launcher().drain();
        // It can only fail for an address that was not allocated.
        _ = self.device.runtime().memory.free(self.address);
    }
}
