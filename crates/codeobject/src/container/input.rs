//! Bounded reading, from a part of a file or from a decompressor.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::error::bytes_at;
use crate::{Error, Result};

pub(super) trait Input: BufRead + Seek {}

impl<T: BufRead + Seek> Input for T {}

/// The bytes of one holder. Offsets, those in errors too, count from its start.
pub(super) trait Source {
    /// The number of bytes that there are, or are said to be.
    fn size(&self) -> u64;

    /// A reader that stands at `offset`.
    fn reader_at(&mut self, offset: u64) -> io::Result<&mut dyn Read>;

    /// Fails unless `what` fits.
    fn check(&self, offset: u64, size: u64, what: &str) -> Result<()> {
        match self.size().checked_sub(offset) {
            Some(left) if size <= left => Ok(()),
            _ => Err(Error::malformed(
                offset.min(self.size()),
                format!("{what} takes {size} bytes, but only {} are left", self.size().saturating_sub(offset)),
            )),
        }
    }

    /// Memory grows with what really arrives, not with the size that a header claims.
    fn read_at(&mut self, offset: u64, size: u64, what: &str) -> Result<Vec<u8>> {
        self.check(offset, size, what)?;
        let mut bytes = Vec::with_capacity(size.min(1 << 24) as usize);
        let read = self.reader_at(offset).and_then(|reader| reader.take(size).read_to_end(&mut bytes));
        let reached = offset + bytes.len() as u64;
        read.map_err(|error| Error::io(reached, error))?;
        if reached < offset + size {
            return Err(Error::malformed(reached, format!("the data ends inside {what}")));
        }
        Ok(bytes)
    }
}

/// The little-endian 64-bit numbers that `bytes` starts with.
pub(super) fn numbers<const N: usize>(bytes: &[u8]) -> [u64; N] {
    std::array::from_fn(|index| u64::from_le_bytes(bytes_at(bytes, 8 * index)))
}

/// A range of a file.
pub(super) struct Window<'a> {
    file: &'a mut dyn Input,
    range: Range<u64>,
}

impl<'a> Window<'a> {
    pub fn new(file: &'a mut dyn Input, range: &Range<u64>) -> Self {
        Self { file, range: range.clone() }
    }
}

impl Source for Window<'_> {
    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn reader_at(&mut self, offset: u64) -> io::Result<&mut dyn Read> {
        self.file.seek(SeekFrom::Start(self.range.start + offset))?;
        Ok(self.file)
    }
}

/// A decompressor's output, which can only be read forwards.
pub(super) struct Stream<R> {
    /// Its limit counts down from `size`.
    reader: io::Take<R>,
    size: u64,
}

impl<R: Read> Stream<R> {
    pub fn new(reader: R, size: u64) -> Self {
        Self { reader: reader.take(size), size }
    }

    /// Reads to the end, and fails unless the output has the stated size.
    pub fn finish(mut self) -> Result<()> {
        let extra = self.reader_at(self.size).map(drop).and_then(|()| self.reader.get_mut().read(&mut [0]));
        let reached = self.size - self.reader.limit();
        if extra.map_err(|error| Error::io(reached, error))? != 0 || reached != self.size {
            return Err(Error::malformed(reached, format!("the data is not {} bytes, as stated", self.size)));
        }
        Ok(())
    }
}

impl<R: Read> Source for Stream<R> {
    fn size(&self) -> u64 {
        self.size
    }

    fn reader_at(&mut self, offset: u64) -> io::Result<&mut dyn Read> {
        let position = self.size - self.reader.limit();
        let gap = offset.checked_sub(position).ok_or_else(|| io::Error::other("the bytes were already read"))?;
        io::copy(&mut self.reader.by_ref().take(gap), &mut io::sink())?;
        Ok(&mut self.reader)
    }
}

/// The number of zero bytes that `range` starts with.
pub(super) fn count_zeros(file: &mut dyn Input, range: &Range<u64>) -> Result<u64> {
    let mut count = || {
        file.seek(SeekFrom::Start(range.start))?;
        let (mut rest, mut zeros) = ((&mut *file).take(range.end - range.start), 0);
        loop {
            let run = rest.fill_buf()?.iter().take_while(|&&byte| byte == 0).count();
            if run == 0 {
                return Ok(zeros);
            }
            rest.consume(run);
            zeros += run as u64;
        }
    };
    count().map_err(|error| Error::io(range.start, error))
}
