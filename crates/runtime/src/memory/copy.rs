//! Copies and fills, checked against the allocations that they touch.

use std::fs::File;
use std::os::unix::fs::FileExt;

use wavelift_backend::ALIAS_BIT;

use super::{Memory, Origin};
use crate::{Result, Status};

/// How much of a file passes through host memory at a time.
const FILE_CHUNK: u64 = 4 << 20;

/// One side of a [`Transfer`].
#[derive(Clone, Copy, Debug)]
pub struct Pitched {
    /// The first byte.
    pub address: u64,
    /// Bytes from one row to the next.
    pub row_pitch: u64,
    /// Bytes from one slice to the next.
    pub slice_pitch: u64,
}

impl Pitched {
    /// Moves the start by bytes, rows and slices, after checking that a box of `extent` fits the pitches there.
    pub fn narrow(self, offset: [u64; 3], extent: [u64; 3]) -> Result<Self> {
        let fits = offset[0] + extent[0] <= self.row_pitch
            && (offset[2] + extent[2] <= 1
                || (offset[1] + extent[1]).saturating_mul(self.row_pitch) <= self.slice_pitch);
        let address = self.at(offset).filter(|_| fits && self.address != 0).ok_or(Status::InvalidArgument)?;
        Ok(Self { address, ..self }.unaliased())
    }

    /// The same memory, by the name that the host uses.
    pub(crate) fn unaliased(self) -> Self {
        Self { address: self.address & !ALIAS_BIT, ..self }
    }

    fn at(self, [byte, row, slice]: [u64; 3]) -> Option<u64> {
        let offset = row.checked_mul(self.row_pitch)?.checked_add(slice.checked_mul(self.slice_pitch)?)?;
        self.address.checked_add(byte)?.checked_add(offset)
    }
}

/// A copy of a box of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// Where to.
    pub destination: Pitched,
    /// Where from.
    pub source: Pitched,
    /// Bytes in a row, rows in a slice, and slices.
    pub extent: [u64; 3],
}

impl Transfer {
    /// A copy of `size` consecutive bytes.
    pub fn linear(destination: u64, source: u64, size: u64) -> Self {
        let side = |address: u64| Pitched { address: address & !ALIAS_BIT, row_pitch: size, slice_pitch: size };
        Self { destination: side(destination), source: side(source), extent: [size, 1, 1] }
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.extent.into_iter().fold(1, u64::saturating_mul)
    }
}

impl Memory {
    /// Refuses a transfer that leaves an allocation or touches a freed one. With `by_gpu` it also refuses memory
    /// that no GPU was given, on which a real copy engine would fault.
    pub(crate) fn check_transfer(&self, transfer: &Transfer, by_gpu: bool) -> Result<()> {
        for side in [transfer.destination, transfer.source] {
            Status::InvalidArgument.unless(side.address != 0)?;
            if transfer.bytes() != 0 {
                let [bytes, rows, slices] = transfer.extent;
                let end = side.at([bytes, rows - 1, slices - 1]).ok_or(Status::InvalidArgument)?;
                self.check_range(side.address, end, by_gpu)?;
            }
        }
        Ok(())
    }

    fn check_range(&self, start: u64, end: u64, by_gpu: bool) -> Result<()> {
        let refuse = |problem: &dyn std::fmt::Display| {
            Err(Status::InvalidArgument
                .because(format_args!("a copy of {} bytes at {start:#x} {problem}", end - start)))
        };
        let around = self.records.lock().around(start).map(|record| (record.origin, record.exposure.allocation()));
        match around {
            Some((_, allocation)) if end <= allocation.pages().end => return Ok(()),
            Some((Origin::Allocated | Origin::Code | Origin::Attached, allocation)) => {
                return refuse(&format_args!("runs past the end of {allocation}"));
            }
            _ => {}
        }
        let mut at = start;
        while at < end {
            match self.devices().find_map(|device| self.map.lookup(device, at)) {
                Some(span) => at = span.start + span.length,
                None if by_gpu => return refuse(&"touches memory that no GPU has access to"),
                None => return Ok(()),
            }
        }
        Ok(())
    }

    /// Copies, and returns when done. Either side may be memory that the runtime does not know.
    ///
    /// # Safety
    /// A side that is the client's own memory is valid for its whole extent.
    pub unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        self.check_transfer(transfer, false)?;
        // SAFETY: checked, or the caller's promise.
        unsafe { self.copy_checked(transfer) }
    }

    /// # Safety
    /// Both sides are valid for their whole extent.
    pub(crate) unsafe fn copy_checked(&self, transfer: &Transfer) -> Result<()> {
        let Transfer { destination, source, extent: [mut bytes, mut rows, slices] } = *transfer;
        if transfer.bytes() == 0 {
            return Ok(());
        }
        if destination.row_pitch == bytes && source.row_pitch == bytes {
            (bytes, rows) = (bytes * rows, 1);
        }
        for (row, slice) in (0..slices).flat_map(|slice| (0..rows).map(move |row| (row, slice))) {
            let [to, from] =
                [destination, source].map(|side| side.address + row * side.row_pitch + slice * side.slice_pitch);
            if to.abs_diff(from) >= bytes {
                // SAFETY: the caller's promise, and the rows do not overlap.
                unsafe { self.backend.copy(to, from, bytes) }?;
            } else if to != from {
                let mut staging = Vec::<u8>::new();
                staging.try_reserve_exact(bytes as usize).map_err(|_| Status::OutOfResources)?;
                // SAFETY: the caller's promise, and the staging buffer has room and overlaps neither row.
                unsafe {
                    self.backend.copy(staging.as_mut_ptr() as u64, from, bytes)?;
                    self.backend.copy(to, staging.as_ptr() as u64, bytes)?;
                }
            }
        }
        Ok(())
    }

    /// Refuses a range that is not inside one that the runtime knows.
    fn check_known(&self, address: u64, size: Option<u64>) -> Result<()> {
        let known = self.records.lock().around(address).map(|record| record.exposure.allocation().pages().end);
        let end = size.and_then(|size| address.checked_add(size));
        Status::InvalidAllocation.unless(known.zip(end).is_some_and(|(limit, end)| end <= limit))
    }

    /// Sets `count` 32-bit words of an allocation to `value`.
    pub fn fill(&self, address: u64, value: u32, count: u64) -> Result<()> {
        Status::InvalidArgument.unless(address != 0 && address.is_multiple_of(4))?;
        let address = address & !ALIAS_BIT;
        let _in_use = self.map.view(0);
        if count != 0 {
            self.check_known(address, count.checked_mul(4))?;
            // SAFETY: the range is inside an allocation, which the view keeps mapped.
            unsafe { self.backend.fill(address, value, count) }?;
        }
        Ok(())
    }

    /// Moves up to `size` bytes between an allocation and `file` at `offset`. Returns how many were moved, which is
    /// fewer at the end of the file, and the error that stopped it, if any.
    pub fn transfer_file(
        &self,
        file: &File,
        offset: u64,
        address: u64,
        size: u64,
        to_file: bool,
    ) -> Result<(u64, Option<std::io::Error>)> {
        Status::InvalidArgument.unless(address != 0 && size != 0)?;
        let address = address & !ALIAS_BIT;
        let _in_use = self.map.view(0);
        self.check_known(address, Some(size))?;
        let mut buffer = vec![0; size.min(FILE_CHUNK) as usize];
        let mut done = 0;
        while done < size {
            let chunk = &mut buffer[..(size - done).min(FILE_CHUNK) as usize];
            let position = offset.saturating_add(done);
            let moved = if to_file {
                // SAFETY: one side is the buffer, and the other is inside an allocation that the view keeps mapped.
                unsafe { self.backend.copy(chunk.as_mut_ptr() as u64, address + done, chunk.len() as u64) }?;
                file.write_at(chunk, position)
            } else {
                file.read_at(chunk, position)
            };
            let moved = match moved {
                Ok(0) => break,
                Ok(moved) => moved as u64,
                Err(error) => return Ok((done, Some(error))),
            };
            if !to_file {
                // SAFETY: as above.
                unsafe { self.backend.copy(address + done, chunk.as_ptr() as u64, moved) }?;
            }
            done += moved;
        }
        Ok((done, None))
    }
}
