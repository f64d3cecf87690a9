//! Clang's offload bundles, plain and compressed.

use std::io::{Read, SeekFrom};
use std::ops::Range;

use super::input::{Source, Stream, Window, numbers};
use super::{Holder, Image, Location, MAX_BUNDLE_SIZE, MAX_ENTRIES, MAX_ID_LENGTH, Scanner, is_for_amd_gpu};
use crate::error::bytes_at;
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(super) const COMPRESSED_MAGIC: &[u8] = b"CCOB";

struct Entry {
    offset: u64,
    size: u64,
    id: String,
}

/// The entries that hold anything, by offset, and the bundle's size.
fn read_table(source: &mut dyn Source) -> Result<(Vec<Entry>, u64)> {
    let header = source.read_at(0, MAGIC.len() as u64 + 8, "a bundle's header")?;
    let Some([count]) = header.strip_prefix(MAGIC).map(numbers) else {
        return Err(Error::malformed(0, "this is not an offload bundle"));
    };
    if count > MAX_ENTRIES {
        return Err(Error::limit(MAGIC.len() as u64, "the number of entries in a bundle", MAX_ENTRIES));
    }
    let mut end = header.len() as u64;
    let mut entries = Vec::new();
    for _ in 0..count {
        let [offset, size, id_length] = numbers(&source.read_at(end, 24, "a bundle's entry")?);
        if id_length > MAX_ID_LENGTH {
            return Err(Error::limit(end + 16, "the length of an entry's id", MAX_ID_LENGTH));
        }
        let id = String::from_utf8_lossy(&source.read_at(end + 24, id_length, "an entry's id")?).into_owned();
        end += 24 + id_length;
        if size != 0 {
            source.check(offset, size, &format!("the entry {id:?}"))?;
            entries.push(Entry { offset, size, id });
        }
    }
    entries.sort_by_key(|entry| entry.offset);
    for entry in &entries {
        if entry.offset < end {
            return Err(Error::malformed(entry.offset, format!("the entry {:?} overlaps what is before it", entry.id)));
        }
        end = entry.offset + entry.size;
    }
    Ok((entries, end))
}

/// Visits a bundle's images and returns its size.
fn visit_bundle<E: From<Error>>(
    source: &mut dyn Source,
    place: &Location,
    visit: &mut dyn FnMut(&mut Image) -> Result<(), E>,
) -> Result<u64, E> {
    let (entries, end) = read_table(source).map_err(|error| place.locate_in_holder(error))?;
    for Entry { offset, size, id } in entries.into_iter().filter(|entry| is_for_amd_gpu(&entry.id)) {
        visit(&mut Image { location: Location { offset, ..place.clone() }, id: Some(id), size, source })?;
    }
    Ok(end)
}

struct CompressedHeader {
    holder: Holder,
    size: u64,
    /// With the header. Version 1 does not say.
    total_size: Option<u64>,
    expanded_size: u64,
}

fn read_compressed_header(source: &mut dyn Source) -> Result<CompressedHeader> {
    let common = source.read_at(0, 8, "a compressed bundle's header")?;
    let half = |offset| u16::from_le_bytes(bytes_at(&common, offset));
    let holder = match half(6) {
        0 => Holder::ZlibBundle,
        1 => Holder::ZstdBundle,
        method => return Err(Error::unsupported(6, format!("compression method {method}"))),
    };
    // The sizes are followed by eight bytes of a hash, which LLVM and HIP do not check either.
    let size = match half(4) {
        1 => 20,
        2 => 24,
        3 => 32,
        version => return Err(Error::unsupported(4, format!("compressed bundle version {version}"))),
    };
    let sizes = source.read_at(8, size - 8, "a compressed bundle's header")?;
    let word = |offset| u64::from(u32::from_le_bytes(bytes_at(&sizes, offset)));
    let (total_size, expanded_size) = match half(4) {
        1 => (None, word(0)),
        2 => (Some(word(0)), word(4)),
        _ => (Some(numbers::<2>(&sizes)[0]), numbers::<2>(&sizes)[1]),
    };
    if total_size.is_some_and(|total| total < size) {
        return Err(Error::malformed(8, "the compressed bundle is smaller than its header"));
    }
    source.check(0, total_size.unwrap_or(size), "a compressed bundle")?;
    if expanded_size > MAX_BUNDLE_SIZE {
        return Err(Error::limit(8, "the size of a decompressed bundle", MAX_BUNDLE_SIZE));
    }
    Ok(CompressedHeader { holder, size, total_size, expanded_size })
}

impl<E: From<Error>> Scanner<'_, E> {
    /// Scans the bundle that `range` starts with, and returns its size.
    pub(super) fn plain_bundle(&mut self, range: &Range<u64>, place: &Location) -> Result<u64, E> {
        visit_bundle(&mut Window::new(self.file, range), &place.held_by(Holder::Bundle, range.start), self.visit)
    }

    /// Scans the compressed bundle that `range` starts with, and returns its size in the file.
    pub(super) fn compressed_bundle(&mut self, range: &Range<u64>, place: &Location) -> Result<u64, E> {
        let header = read_compressed_header(&mut Window::new(self.file, range)).map_err(|e| e.moved(range.start))?;
        let place = place.held_by(header.holder, range.start);
        let failed = |error| Error::io(range.start, error);
        self.file.seek(SeekFrom::Start(range.start + header.size)).map_err(failed)?;
        let available = header.total_size.unwrap_or(range.end - range.start);
        let mut compressed = (&mut *self.file).take(available - header.size);
        let decoder: Box<dyn Read> = if header.holder == Holder::ZlibBundle {
            Box::new(flate2::bufread::ZlibDecoder::new(&mut compressed))
        } else {
            let mut decoder = zstd::Decoder::with_buffer(&mut compressed).map_err(failed)?.single_frame();
            // The bundler matches over long distances, with windows past zstd's default limit.
            decoder.window_log_max(31).map_err(failed)?;
            Box::new(decoder)
        };
        let mut stream = Stream::new(decoder, header.expanded_size);
        visit_bundle(&mut stream, &place, self.visit)?;
        if header.total_size.is_some() {
            return Ok(available);
        }
        stream.finish().map_err(|error| place.locate_in_holder(error))?;
        Ok(available - compressed.limit())
    }
}
