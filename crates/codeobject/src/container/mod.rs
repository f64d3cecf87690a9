//! Finds the device code in a file, whatever holds it.
//!
//! [`scan`] reads code objects, offload bundles (plain, zlib, zstd, concatenated), LLVM offload binaries as OpenMP
//! uses them, host executables, libraries and objects, and static archives of all these. It holds one image in memory
//! at a time, and does not read or decompress an image that is not asked for.
//!
//! ```no_run
//! use wavelift_codeobject::{CodeObject, container};
//!
//! container::scan(std::fs::File::open("librocrand.so")?, |image| {
//!     let bytes = image.read()?;
//!     println!("{} kernels", CodeObject::parse(&bytes)?.kernels().len());
//!     Ok::<_, wavelift_codeobject::Error>(())
//! })?;
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! ```

mod bundle;
mod host;
mod input;
mod offload;

use std::fmt;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::{CodeObject, Error, Result, TargetId};
use input::{Input, Source};

/// The most that one compressed bundle may expand to: 16 GiB. It is never in memory as a whole.
pub const MAX_BUNDLE_SIZE: u64 = 16 << 30;
/// The largest image that [`Image::read`] puts in memory: 4 GiB.
pub const MAX_IMAGE_SIZE: u64 = 4 << 30;
/// The most entries in a bundle, or strings in an offload binary.
pub const MAX_ENTRIES: u64 = 4096;
/// The longest id of an entry, in bytes.
pub const MAX_ID_LENGTH: u64 = 4096;

/// What directly holds an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// Nothing: the image is a whole file, section or archive member, or lies among a program's data.
    Bare,
    /// An offload bundle.
    Bundle,
    /// An offload bundle compressed with zlib.
    ZlibBundle,
    /// An offload bundle compressed with zstd.
    ZstdBundle,
    /// An LLVM offload binary.
    OffloadBinary,
}

impl Holder {
    /// A few words for people.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bare => "image",
            Self::Bundle => "bundle",
            Self::ZlibBundle => "zlib bundle",
            Self::ZstdBundle => "zstd bundle",
            Self::OffloadBinary => "offload binary",
        }
    }
}

/// Where an image is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The archive member.
    pub member: Option<String>,
    /// The section of a host ELF file.
    pub section: Option<String>,
    /// What holds the image.
    pub holder: Holder,
    /// Where the holder starts in the file.
    pub holder_offset: u64,
    /// Where the image starts in its holder, after any decompression.
    pub offset: u64,
}

impl Location {
    /// Turns an error about the image's own bytes into one about the file.
    pub fn locate(&self, error: Error) -> Error {
        self.locate_in_holder(error.moved(self.offset))
    }

    /// Compressed bytes have no position in the file, so the error names the bundle and the position inside.
    fn locate_in_holder(&self, error: Error) -> Error {
        match self.holder {
            Holder::ZlibBundle | Holder::ZstdBundle => {
                Error { offset: self.holder_offset, kind: crate::ErrorKind::Compressed(Box::new(error)) }
            }
            _ => error.moved(self.holder_offset),
        }
    }

    fn held_by(&self, holder: Holder, holder_offset: u64) -> Self {
        Self { holder, holder_offset, offset: 0, ..self.clone() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in [&self.member, &self.section].into_iter().flatten() {
            write!(f, "{part}, ")?;
        }
        write!(f, "{} at {:#x}", self.holder.name(), self.holder_offset)
    }
}

/// One piece of device code for an AMD GPU: mostly a code object, but LLVM bitcode before a `-fgpu-rdc` link.
pub struct Image<'a> {
    /// Where it is.
    pub location: Location,
    /// The label on it, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`. A bare code object has none.
    pub id: Option<String>,
    /// Its size in bytes.
    pub size: u64,
    source: &'a mut dyn Source,
}

impl Image<'_> {
    /// The target that the label names.
    pub fn labelled_target(&self) -> Option<TargetId> {
        let id = self.id.as_deref()?;
        id[id.find("-gfx")? + 1..].parse().ok()
    }

    /// Reads the image.
    pub fn read(&mut self) -> Result<Vec<u8>> {
        let bytes = match self.size {
            size @ ..=MAX_IMAGE_SIZE => self.source.read_at(self.location.offset, size, "an image"),
            _ => Err(Error::limit(self.location.offset, "the size of an image", MAX_IMAGE_SIZE)),
        };
        bytes.map_err(|error| self.location.locate_in_holder(error))
    }
}

/// Calls `visit` for each image in `file`, in the file's order. Host code and other vendors' code are passed over.
///
/// A file of no known format is an error. A host binary or archive without device code is not.
pub fn scan<E: From<Error>>(
    file: impl Read + Seek,
    mut visit: impl FnMut(&mut Image) -> Result<(), E>,
) -> Result<(), E> {
    let mut file = BufReader::new(file);
    let size = file.seek(SeekFrom::End(0)).map_err(|error| Error::io(0, error))?;
    let mut scanner = Scanner { file: &mut file, visit: &mut visit };
    let place = Location { member: None, section: None, holder: Holder::Bare, holder_offset: 0, offset: 0 };
    let head = scanner.head(&(0..size))?;
    if head.starts_with(&object::archive::MAGIC) || head.starts_with(&object::archive::THIN_MAGIC) {
        return scanner.archive(size, &place);
    }
    if !scanner.file(0..size, &place)? {
        let message = "this is not a code object, offload bundle, offload binary, ELF file or archive";
        return Err(Error::malformed(0, message).into());
    }
    Ok(())
}

/// The targets of the images in `file`, sorted and without repeats. Only labels are read, where there are any.
pub fn targets(file: impl Read + Seek) -> Result<Vec<TargetId>> {
    let mut targets = std::collections::BTreeSet::new();
    scan(file, |image| {
        if let Some(target) = image.labelled_target() {
            targets.insert(target);
        } else if let bytes = image.read()?
            && CodeObject::is_code_object(&bytes)
        {
            targets.insert(CodeObject::parse(&bytes).map_err(|error| image.location.locate(error))?.target().clone());
        }
        Ok::<_, Error>(())
    })?;
    Ok(targets.into_iter().collect())
}

struct Scanner<'a, E> {
    file: &'a mut dyn Input,
    visit: &'a mut dyn FnMut(&mut Image) -> Result<(), E>,
}

impl<E: From<Error>> Scanner<'_, E> {
    /// Enough of the start of `range` to tell its format.
    fn head(&mut self, range: &Range<u64>) -> Result<Vec<u8>> {
        let size = (range.end - range.start).min(64);
        input::Window::new(self.file, range).read_at(0, size, "a header").map_err(|error| error.moved(range.start))
    }

    /// Scans a file or archive member, and says whether its format is known.
    fn file(&mut self, range: Range<u64>, place: &Location) -> Result<bool, E> {
        let head = self.head(&range)?;
        if CodeObject::is_code_object(&head) {
            self.bare(range, None, place)?;
        } else if head.starts_with(&object::elf::ELFMAG) {
            self.host(range, place)?;
        } else if [bundle::MAGIC, bundle::COMPRESSED_MAGIC, offload::MAGIC].iter().any(|m| head.starts_with(m)) {
            self.sequence(range, place)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Scans bundles and offload binaries that follow each other, with the zeros that linkers put between them.
    fn sequence(&mut self, mut range: Range<u64>, place: &Location) -> Result<(), E> {
        loop {
            range.start += input::count_zeros(self.file, &range)?;
            let head = self.head(&range)?;
            range.start += match head {
                _ if head.is_empty() => return Ok(()),
                _ if head.starts_with(bundle::MAGIC) => self.plain_bundle(&range, place)?,
                _ if head.starts_with(bundle::COMPRESSED_MAGIC) => self.compressed_bundle(&range, place)?,
                _ if head.starts_with(offload::MAGIC) => self.offload_binary(&range, place)?,
                _ => return Err(Error::malformed(range.start, "a bundle or offload binary should start here").into()),
            };
        }
    }

    fn bare(&mut self, range: Range<u64>, id: Option<String>, place: &Location) -> Result<(), E> {
        let (location, size) = (place.held_by(Holder::Bare, range.start), range.end - range.start);
        (self.visit)(&mut Image { location, id, size, source: &mut input::Window::new(self.file, &range) })
    }
}

/// Whether the label of a bundle entry or offload binary names AMD's triple.
fn is_for_amd_gpu(id: &str) -> bool {
    id.contains("amdgcn") || id.contains("spirv64-amd")
}
