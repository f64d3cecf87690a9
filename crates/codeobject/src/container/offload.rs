//! LLVM's offload binaries, in which OpenMP and clang's new driver wrap an image.

use std::ops::Range;

use super::input::{Source, Window, numbers};
use super::{Holder, Image, Location, MAX_ENTRIES, MAX_ID_LENGTH, Scanner, is_for_amd_gpu};
use crate::error::bytes_at;
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];
const HEADER_SIZE: u64 = 32;
const ENTRY_SIZE: u64 = 40;

/// The size of the whole binary, and where its one entry is.
fn read_header(source: &mut dyn Source) -> Result<(u64, u64)> {
    let header = source.read_at(0, HEADER_SIZE, "an offload binary's header")?;
    let version = u32::from_le_bytes(bytes_at(&header, 4));
    if version != 1 {
        return Err(Error::unsupported(4, format!("offload binary version {version}")));
    }
    let [_, size, entry] = numbers(&header);
    source.check(0, size, "an offload binary")?;
    Ok((size, entry))
}

/// The image's offset and size, and a label like a bundle's.
fn read_entry(source: &mut dyn Source, position: u64) -> Result<(u64, u64, String)> {
    let entry = source.read_at(position, ENTRY_SIZE, "an offload binary's entry")?;
    let [_, table, count, offset, size] = numbers(&entry);
    if count > MAX_ENTRIES {
        return Err(Error::limit(position + 16, "the number of strings in an offload binary", MAX_ENTRIES));
    }
    source.check(offset, size, "an image")?;
    let (mut triple, mut arch) = (String::new(), String::new());
    for pair in source.read_at(table, 16 * count, "an offload binary's strings")?.chunks_exact(16) {
        let [key, value] = numbers(pair);
        match read_string(source, key)?.as_str() {
            "triple" => triple = read_string(source, value)?,
            "arch" => arch = read_string(source, value)?,
            _ => {}
        }
    }
    let producer = match u16::from_le_bytes(bytes_at(&entry, 2)) {
        1 => "openmp",
        // LLVM renumbered HIP when it made these flags.
        3 | 4 => "hip",
        _ => "offload",
    };
    Ok((offset, size, format!("{producer}-{triple}--{arch}")))
}

fn read_string(source: &mut dyn Source, offset: u64) -> Result<String> {
    let bytes = source.read_at(offset, source.size().saturating_sub(offset).min(MAX_ID_LENGTH), "a string")?;
    let length = memchr::memchr(0, &bytes).ok_or_else(|| Error::malformed(offset, "a string has no end"))?;
    Ok(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

impl<E: From<Error>> Scanner<'_, E> {
    /// Scans the offload binary that `range` starts with, and returns its size.
    pub(super) fn offload_binary(&mut self, range: &Range<u64>, place: &Location) -> Result<u64, E> {
        let moved = |error: Error| error.moved(range.start);
        let (total_size, entry) = read_header(&mut Window::new(self.file, range)).map_err(moved)?;
        let source = &mut Window::new(self.file, &(range.start..range.start + total_size));
        let (offset, size, id) = read_entry(source, entry).map_err(moved)?;
        if is_for_amd_gpu(&id) {
            let location = Location { offset, ..place.held_by(Holder::OffloadBinary, range.start) };
            (self.visit)(&mut Image { location, id: Some(id), size, source })?;
        }
        Ok(total_size)
    }
}
