//! Anonymous mappings: for code, for scratch, and for LDS with the zeros around it.

use std::io;
use std::ops::Range;

use wavelift_jit::abi::LOCAL_REACH;

pub(crate) const PAGE: usize = wavelift_backend::PAGE as usize;

/// Pages that start as zeros, and cost memory only where they are written.
#[derive(Debug, Default)]
pub(crate) struct Mapping {
    start: usize,
    length: usize,
}

impl Mapping {
    pub fn new(length: usize, protection: i32) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping at an address of the kernel's choice disturbs nothing.
        match unsafe { libc::mmap(std::ptr::null_mut(), length, protection, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start: start.expose_provenance(), length }),
        }
    }

    pub fn start(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.start)
    }

    pub fn length(&self) -> usize {
        self.length
    }

    /// Makes it writable memory of at least this size. If it must grow, its contents are lost.
    #[inline]
    pub fn reserve(&mut self, length: usize) -> io::Result<()> {
        if length > self.length {
            *self = Self::new(length.next_power_of_two().max(16 * PAGE), libc::PROT_READ | libc::PROT_WRITE)?;
        }
        Ok(())
    }

    pub fn protect(&mut self, bytes: Range<usize>, protection: i32) -> io::Result<()> {
        assert!(bytes.end <= self.length);
        // SAFETY: the range is within this mapping, to which there are no references.
        match unsafe { libc::mprotect(self.start().add(bytes.start).cast(), bytes.len(), protection) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.length != 0 {
            // SAFETY: the mapping is ours alone.
            unsafe { libc::munmap(self.start().cast(), self.length) };
        }
    }
}

/// One thread's LDS. Every address that a load can form is readable, and all beyond the size in use are zero.
#[derive(Debug, Default)]
pub(crate) struct LocalMemory {
    reach: Mapping,
    writable: usize,
    in_use: usize,
}

impl LocalMemory {
    /// Sets the size in use, and gives address 0.
    pub fn resize(&mut self, bytes: usize) -> io::Result<*mut u8> {
        if self.reach.length == 0 {
            self.reach = Mapping::new(2 * LOCAL_REACH, libc::PROT_READ)?;
        }
        // One page more, so that a masked store near the end never meets a page that it may not write.
        let wanted = bytes.next_multiple_of(PAGE) + PAGE;
        if wanted > self.writable {
            self.reach.protect(LOCAL_REACH - PAGE..LOCAL_REACH + wanted, libc::PROT_READ | libc::PROT_WRITE)?;
            self.writable = wanted;
        }
        let start = self.reach.start().wrapping_add(LOCAL_REACH);
        if bytes < self.in_use {
            // SAFETY: what was in use is writable.
            unsafe { start.add(bytes).write_bytes(0, self.in_use - bytes) };
        }
        self.in_use = bytes;
        Ok(start)
    }
}
