//! Device memory. It all lies in one reserved range, so that a kernel can tell it from the host's by its address.
//!
//! A large block is mapped by itself, with an unmapped gap after it. Small ones share the pages of a chunk.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rangemap::{RangeMap, RangeSet};
use rustc_hash::FxHashMap;
use wavelift_backend::{BackendError, Block, HUGE_PAGE, PAGE};
use wavelift_ptx::abi::DEVICE_SPAN;

use crate::device::{Device, THREAD_STREAM};
use crate::driver::{Error, Location, Permission, Properties};

const PINNED: u32 = 1;
const READ_WRITE: u32 = 3;

pub struct DeviceMemory {
    pub start: u64,
    pub devices: Vec<Arc<Device>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The ranges that are taken, with their gaps, and the device of each.
    taken: RangeMap<u64, usize>,
    /// The search for room goes on from here, so that a freed address stays unmapped for long.
    cursor: u64,
    /// By device and size, the small blocks that are free.
    free: FxHashMap<(usize, u64), VecDeque<u64>>,
    chunks: RangeSet<u64>,
}

pub struct DeviceBlock {
    memory: Arc<DeviceMemory>,
    device: usize,
    address: u64,
    size: u64,
}

impl DeviceMemory {
    pub fn new(devices: Vec<Arc<Device>>) -> Result<Arc<Self>, Error> {
        let mut start = 0;
        // SAFETY: it takes only address space.
        unsafe { devices[0].driver.reserve(&mut start, DEVICE_SPAN, HUGE_PAGE, 0, 0) }?;
        Ok(Arc::new(Self { start, devices, state: Mutex::default() }))
    }

    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < DEVICE_SPAN
    }

    /// The device whose memory an address is in.
    pub fn owner(&self, address: u64) -> Option<usize> {
        self.contains(address).then(|| self.state.lock().taken.get(&address).copied())?
    }

    /// A zeroed block.
    pub fn allocate(self: &Arc<Self>, device: usize, size: u64) -> Result<DeviceBlock, BackendError> {
        let size = match size {
            DEVICE_SPAN.. => return Err(BackendError::OutOfMemory),
            ..HUGE_PAGE => size.max(PAGE).next_power_of_two(),
            _ => size.next_multiple_of(HUGE_PAGE),
        };
        let address = if size < HUGE_PAGE { self.take_small(device, size)? } else { self.map(device, size)? };
        let block = DeviceBlock { memory: self.clone(), device, address, size };
        // SAFETY: the block is mapped, and nobody else has it.
        unsafe { self.fill(device, address, 0, size / 4) }?;
        Ok(block)
    }

    /// # Safety
    /// The words are memory of this device.
    pub unsafe fn fill(&self, device: usize, address: u64, value: u32, count: u64) -> Result<(), Error> {
        let driver = self.devices[device].enter()?;
        // SAFETY: the caller's promise.
        unsafe { driver.fill(address, value, count, THREAD_STREAM).and_then(|()| driver.synchronize(THREAD_STREAM)) }
    }

    fn take_small(&self, device: usize, size: u64) -> Result<u64, BackendError> {
        if let Some(address) = self.state.lock().free.get_mut(&(device, size)).and_then(VecDeque::pop_front) {
            return Ok(address);
        }
        let chunk = self.map(device, HUGE_PAGE)?;
        let mut state = self.state.lock();
        state.chunks.insert(chunk..chunk + HUGE_PAGE);
        state.free.entry((device, size)).or_default().extend((chunk + size..chunk + HUGE_PAGE).step_by(size as usize));
        Ok(chunk)
    }

    fn map(&self, device: usize, size: u64) -> Result<u64, BackendError> {
        let (owner, length) = (&self.devices[device], size + HUGE_PAGE);
        let (driver, mut memory) = (owner.enter()?, 0);
        let reaches = |peer: &&Arc<Device>| {
            let mut answer = 0;
            // SAFETY: it only writes the answer, which stays 0 if the call fails.
            _ = unsafe { driver.can_access_peer(&mut answer, peer.ordinal, owner.ordinal) };
            answer != 0 || peer.ordinal == owner.ordinal
        };
        let permit = |peer: &Arc<Device>| Permission { location: Location::device(peer.ordinal), flags: READ_WRITE };
        let permissions: Vec<_> = self.devices.iter().filter(reaches).map(permit).collect();
        let properties =
            Properties { kind: PINNED, handle_types: 0, location: Location::device(owner.ordinal), unused: [0; 2] };
        let address = self.claim(device, length).ok_or(BackendError::OutOfMemory)?;
        // SAFETY: the addresses are reserved and ours alone. The mapping keeps the memory once its handle is released.
        let mapped = unsafe {
            driver.create_memory(&mut memory, size, &properties, 0).and_then(|()| {
                let mapped = driver.map(address, size, 0, memory, 0);
                driver.release_memory(memory).and(mapped)?;
                driver.set_access(address, size, permissions.as_ptr(), permissions.len())
            })
        };
        Ok(mapped.map(|()| address).inspect_err(|_| self.unmap(address..address + size))?)
    }

    fn claim(&self, device: usize, length: u64) -> Option<u64> {
        let (mut state, end) = (self.state.lock(), self.start + DEVICE_SPAN);
        let room_from = |from: u64| state.taken.gaps(&(from..end)).find(|gap| gap.end - gap.start >= length);
        let address = room_from(self.start + state.cursor).or_else(|| room_from(self.start))?.start;
        state.taken.insert(address..address + length, device);
        state.cursor = (address + length - self.start) % DEVICE_SPAN;
        Some(address)
    }

    fn unmap(&self, block: Range<u64>) {
        // SAFETY: nothing uses the block any more. After a fault the driver refuses, and the memory goes with the process.
        _ = unsafe { self.devices[0].driver.unmap(block.start, block.end - block.start) };
        self.state.lock().taken.remove(block.start..block.end + HUGE_PAGE);
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        std::mem::take(&mut self.state.get_mut().chunks).into_iter().for_each(|chunk| self.unmap(chunk));
        // SAFETY: each block holds this, so none is left.
        _ = unsafe { self.devices[0].driver.unreserve(self.start, DEVICE_SPAN) };
    }
}

impl Block for DeviceBlock {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for DeviceBlock {
    fn drop(&mut self) {
        if self.size >= HUGE_PAGE {
            return self.memory.unmap(self.address..self.address + self.size);
        }
        self.memory.state.lock().free.entry((self.device, self.size)).or_default().push_back(self.address);
    }
}
