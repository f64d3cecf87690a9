//! The address space, as Linux manages it.

use std::ffi::c_void;
use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};

use wavelift_backend::{Block, HUGE_PAGE, PAGE, process_mappings};

use crate::{Result, Status};

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;
const ANONYMOUS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
/// No user address is this high.
const ADDRESS_LIMIT: u64 = 1 << 56;

/// The whole pages around a range that a client names, unless it is empty or cannot exist.
pub(super) fn pages_around(address: u64, size: u64) -> Result<Range<u64>> {
    let end = address.checked_add(size).filter(|&end| address != 0 && size != 0 && end < ADDRESS_LIMIT);
    Ok(address / PAGE * PAGE..end.ok_or(Status::InvalidArgument)?.next_multiple_of(PAGE))
}

/// Whether the process has something mapped at every one of `pages`.
pub(super) fn is_mapped(pages: &Range<u64>) -> bool {
    // SAFETY: an asynchronous `msync` does nothing but check its range.
    unsafe { libc::msync(pages.start as *mut c_void, (pages.end - pages.start) as usize, libc::MS_ASYNC) == 0 }
}

/// Whether the page at `page` can be read but not written.
pub(super) fn is_read_only(page: u64) -> bool {
    // SAFETY: populating a page changes none of its bytes.
    let populate = |advice| unsafe { libc::madvise(page as *mut c_void, PAGE as usize, advice) == 0 };
    !populate(libc::MADV_POPULATE_WRITE) && populate(libc::MADV_POPULATE_READ)
}

/// Everything that the process has mapped.
pub(super) fn mapped_ranges() -> Option<rangemap::RangeSet<u64>> {
    Some(process_mappings()?.into_iter().map(|(range, _)| range).collect())
}

/// Creates zeroed memory that can be mapped more than once, and by other processes.
pub(crate) fn shareable_memory(size: u64) -> Result<File> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it only fills the structure.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    // To exceed the limit would raise a signal.
    Status::OutOfResources.unless(size <= limit.rlim_cur)?;
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"wavelift".as_ptr(), libc::MFD_CLOEXEC) };
    Status::OutOfResources.unless(descriptor >= 0)?;
    // SAFETY: the descriptor is new and ours.
    let file = unsafe { File::from_raw_fd(descriptor) };
    file.set_len(size).map_err(|_| Status::OutOfResources)?;
    Ok(file)
}

/// Puts `file` from `offset` on in place of `pages`. `sharing` is `MAP_SHARED` or `MAP_PRIVATE`.
///
/// # Safety
/// The pages belong to the caller.
pub(crate) unsafe fn overlay(pages: &Range<u64>, file: &File, offset: u64, sharing: i32) -> Result<()> {
    let (start, length) = (pages.start as *mut c_void, (pages.end - pages.start) as usize);
    let flags = sharing | libc::MAP_FIXED;
    // SAFETY: the caller owns what this replaces.
    let result = unsafe { libc::mmap(start, length, READ_WRITE, flags, file.as_raw_fd(), offset as i64) };
    Status::OutOfResources.unless(result != libc::MAP_FAILED)
}

/// Puts untouched private memory in place of `pages`, which a late access from a kernel cannot harm.
///
/// # Safety
/// The pages belong to the caller.
pub(super) unsafe fn blank(pages: &Range<u64>) {
    let (start, length) = (pages.start as *mut c_void, pages.end - pages.start);
    let advice = if length >= HUGE_PAGE { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
    // SAFETY: the caller owns what this replaces.
    unsafe {
        libc::mmap(start, length as usize, READ_WRITE, ANONYMOUS | libc::MAP_FIXED, -1, 0);
        libc::madvise(start, length as usize, advice);
    }
}

/// Makes shared pages private again before their block is used for something else.
pub(super) struct Unshare(pub Range<u64>);

impl Block for Unshare {
    fn address(&self) -> u64 {
        self.0.start
    }
}

impl Drop for Unshare {
    fn drop(&mut self) {
        // SAFETY: the block that owns the pages is released after this.
        unsafe { blank(&self.0) };
    }
}

/// Address space of our own, unmapped when dropped.
pub(crate) struct Reservation {
    whole: Range<u64>,
    start: u64,
    size: usize,
}

impl Reservation {
    /// Reserves `size` bytes at `hint` if that is free, and otherwise anywhere. `alignment` is a power of two.
    pub(crate) fn new(size: u64, hint: u64, alignment: u64) -> Result<Self> {
        Status::OutOfResources.unless(size < ADDRESS_LIMIT && alignment < ADDRESS_LIMIT)?;
        let reserve = |hint: u64, length: u64| {
            // SAFETY: without MAP_FIXED, a new mapping disturbs nothing.
            let base = unsafe { libc::mmap(hint as *mut c_void, length as usize, READ_WRITE, ANONYMOUS, -1, 0) };
            let whole = (base != libc::MAP_FAILED).then(|| base as u64..base as u64 + length)?;
            Some(Self { start: whole.start.next_multiple_of(alignment), whole, size: size as usize })
        };
        let hinted = (hint != 0 && hint.is_multiple_of(alignment)).then(|| reserve(hint, size)).flatten();
        let anywhere = || reserve(0, size + alignment.saturating_sub(PAGE));
        Ok(hinted.filter(|found| found.whole.start == hint).or_else(anywhere).ok_or(Status::OutOfResources)?)
    }

    /// Maps the first `size` bytes of `file` somewhere.
    pub(crate) fn of_file(file: &File, size: u64) -> Result<Self> {
        let reservation = Self::new(size, 0, PAGE)?;
        // SAFETY: the pages were just reserved.
        unsafe { overlay(&reservation.whole, file, 0, libc::MAP_SHARED) }?;
        Ok(reservation)
    }
}

impl AsRef<[u8]> for Reservation {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the range is mapped. Whoever hands out its address does not also borrow it.
        unsafe { std::slice::from_raw_parts(self.start as *const u8, self.size) }
    }
}

impl Block for Reservation {
    fn address(&self) -> u64 {
        self.start
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the range is ours.
        unsafe { libc::munmap(self.whole.start as *mut c_void, (self.whole.end - self.whole.start) as usize) };
    }
}
