//! The runtime's one copy of a code object's file, from which images are made.
//!
//! It cannot do without that copy: programs free their buffer, or write the file anew, while the code is loaded.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use wavelift_backend::PAGE;

use crate::memory::os::{self, Reservation};
use crate::{Result, Status};

/// From this size on, a code object is worth a file descriptor.
const SHARED_FROM: u64 = 8 << 20;
const CHUNK: u64 = 256 << 10;

/// The bytes of a code object.
pub struct Contents {
    bytes: Bytes,
    /// An anonymous file that holds them, and whose pages the images share until they write to them.
    file: Option<File>,
}

impl Deref for Contents {
    type Target = Bytes;
    fn deref(&self) -> &Bytes {
        &self.bytes
    }
}

impl Contents {
    pub(super) fn of(bytes: &[u8]) -> Self {
        let shared = Self::shared(bytes.len() as u64, |file| file.write_all_at(bytes, 0));
        shared.unwrap_or_else(|| Self { bytes: Bytes::copy_from_slice(bytes), file: None })
    }

    pub(super) fn read(source: &File, offset: u64, size: u64) -> Result<Self> {
        let copy = |file: &File| {
            let mut buffer = vec![0; CHUNK as usize];
            (0..size).step_by(CHUNK as usize).try_for_each(|at| {
                let chunk = &mut buffer[..CHUNK.min(size - at) as usize];
                source.read_exact_at(chunk, offset + at)?;
                file.write_all_at(chunk, at)
            })
        };
        if let Some(shared) = Self::shared(size, copy) {
            return Ok(shared);
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize).map_err(|_| Status::OutOfResources)?;
        bytes.resize(size as usize, 0);
        source.read_exact_at(&mut bytes, offset).map_err(|_| Status::InvalidFile)?;
        Ok(Self { bytes: bytes.into(), file: None })
    }

    /// `None` for a small one, and where the process may have no such file.
    fn shared(size: u64, fill: impl FnOnce(&File) -> io::Result<()>) -> Option<Self> {
        let file = (size >= SHARED_FROM).then(|| os::shareable_memory(size))?.ok()?;
        fill(&file).ok()?;
        Some(Self { bytes: Bytes::from_owner(Reservation::of_file(&file, size).ok()?), file: Some(file) })
    }

    pub(super) fn is_shared(&self) -> bool {
        self.file.is_some()
    }

    /// Where a part of the bytes starts.
    pub(super) fn position_of(&self, part: &[u8]) -> u64 {
        part.as_ptr().addr().saturating_sub(self.as_ptr().addr()) as u64
    }

    /// Makes `place` a copy of a part of the bytes.
    ///
    /// # Safety
    /// If the contents are shared, the whole pages of `place` may be replaced with others.
    pub(super) unsafe fn put(&self, part: &[u8], place: &mut [u8]) -> Result<()> {
        let (start, position) = (place.as_mut_ptr() as u64, self.position_of(part));
        let pages = start.next_multiple_of(PAGE)..(start + part.len() as u64) / PAGE * PAGE;
        let Some(file) = self.file.as_ref().filter(|_| !pages.is_empty() && start % PAGE == position % PAGE) else {
            place.copy_from_slice(part);
            return Ok(());
        };
        let [head, tail] = [pages.start, pages.end].map(|address| (address - start) as usize);
        // SAFETY: the caller's promise.
        unsafe { os::overlay(&pages, file, position + head as u64, libc::MAP_PRIVATE) }?;
        place[..head].copy_from_slice(&part[..head]);
        place[tail..].copy_from_slice(&part[tail..]);
        Ok(())
    }
}
