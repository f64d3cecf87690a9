//! Host ELF files and static archives.

use std::ops::Range;

use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{ReadCache, elf};

use super::input::{Input, Source, Window};
use super::{Location, Scanner, bundle, is_for_amd_gpu};
use crate::elf::{Header, LE};
use crate::error::At;
use crate::{CodeObject, Error, Result};

/// How a section holds device code.
#[derive(PartialEq)]
enum Contents {
    /// Bundles or offload binaries.
    Sequence,
    /// One image, whose label is in the section's name.
    Entry(String),
    /// A program's constants, among which OpenMP put bare code objects before LLVM 16.
    Constants,
}

/// The sections that may hold device code, with ranges that count from the start of the ELF file.
fn device_sections(file: &mut dyn Input, range: &Range<u64>) -> Result<Vec<(String, Range<u64>, Contents)>> {
    let size = range.end - range.start;
    let ident = Window::new(file, range).read_at(0, size_of::<Header>() as u64, "the ELF header")?;
    if ident[4..6] != [elf::ELFCLASS64, elf::ELFDATA2LSB] {
        // ROCm has only 64-bit little-endian hosts.
        return Ok(Vec::new());
    }
    let header = Header::parse(&*ident).at(0)?;
    let (cache, table) = (ReadCache::new(file), header.e_shoff(LE));
    let data = cache.range(range.start, size);
    let sections = header.section_headers(LE, data).at(table)?;
    if sections.is_empty() {
        return Ok(Vec::new());
    }
    let names = sections.get(header.shstrndx(LE, data).at(table)? as usize).ok_or("the sections have no names");
    let names = names.at(table)?.data(LE, data).at(table)?;
    let (mut found, mut unclaimed, mut is_openmp) = (Vec::new(), size, false);
    for section in sections {
        let name = names.get(section.sh_name(LE) as usize..).ok_or("a section has no name").at(table)?;
        let name = &name[..name.len().min(super::MAX_ID_LENGTH as usize)];
        let name = &name[..memchr::memchr(0, name).unwrap_or(name.len())];
        let contents = match name.strip_prefix(bundle::MAGIC).map(String::from_utf8_lossy) {
            Some(id) if is_for_amd_gpu(&id) => Contents::Entry(id.into_owned()),
            _ if name == b".hip_fatbin" || name.starts_with(b".llvm.offloading") => Contents::Sequence,
            _ if name == b".rodata" => Contents::Constants,
            _ => {
                is_openmp |= name == b"omp_offloading_entries";
                continue;
            }
        };
        let Some((start, length)) = section.file_range(LE) else { continue };
        let name = String::from_utf8_lossy(name).into_owned();
        if start.saturating_add(length) > size || length > unclaimed {
            return Err(Error::malformed(start.min(size), format!("the section {name:?} does not fit in the file")));
        }
        unclaimed -= length;
        found.push((name, start..start + length, contents));
    }
    if !is_openmp || found.iter().any(|(.., contents)| *contents == Contents::Sequence) {
        found.retain(|(.., contents)| *contents != Contents::Constants);
    }
    Ok(found)
}

/// The names and ranges of an archive's members.
fn members(file: &mut dyn Input, size: u64) -> Result<Vec<(String, Range<u64>)>> {
    let cache = ReadCache::new(file);
    let mut position = object::archive::MAGIC.len() as u64;
    let archive = ArchiveFile::parse(&cache).at(position)?;
    if archive.is_thin() {
        return Err(Error::unsupported(0, "a thin archive, whose members are other files,"));
    }
    // An archive that is cut inside its index would otherwise look empty.
    archive.symbols().at(position)?;
    let mut members = Vec::new();
    for member in archive.members() {
        let member = member.at(position)?;
        let name = member.name();
        let name = String::from_utf8_lossy(&name[..name.len().min(super::MAX_ID_LENGTH as usize)]).into_owned();
        let (start, length) = member.file_range();
        position = start.saturating_add(length);
        if position > size {
            return Err(Error::malformed(start, format!("the member {name:?} does not fit in the archive")));
        }
        members.push((name, start..position));
    }
    Ok(members)
}

impl<E: From<Error>> Scanner<'_, E> {
    pub(super) fn archive(&mut self, size: u64, place: &Location) -> Result<(), E> {
        for (name, range) in members(self.file, size)? {
            self.file(range, &Location { member: Some(name), ..place.clone() })?;
        }
        Ok(())
    }

    pub(super) fn host(&mut self, range: Range<u64>, place: &Location) -> Result<(), E> {
        for (name, part, contents) in device_sections(self.file, &range).map_err(|error| error.moved(range.start))? {
            let part = range.start + part.start..range.start + part.end;
            let place = Location { section: Some(name), ..place.clone() };
            match contents {
                Contents::Sequence => self.sequence(part, &place)?,
                Contents::Entry(id) => self.bare(part, Some(id), &place)?,
                Contents::Constants => self.constants(part, &place)?,
            }
        }
        Ok(())
    }

    /// Looks for ELF headers, a block at a time. The linker puts a code object's section table last.
    fn constants(&mut self, mut range: Range<u64>, place: &Location) -> Result<(), E> {
        const BLOCK: u64 = 1 << 16;
        const HEADER: u64 = size_of::<Header>() as u64;
        while range.end - range.start >= HEADER {
            let size = (range.end - range.start).min(BLOCK);
            let block =
                Window::new(self.file, &range).read_at(0, size, "a section").map_err(|e| e.moved(range.start))?;
            let found = memchr::memmem::find_iter(&block, &elf::ELFMAG).find_map(|at| {
                let header = Header::parse(&block[at..]).ok().filter(|_| CodeObject::is_code_object(&block[at..]))?;
                let table_size = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
                let start = range.start + at as u64;
                let end = start.checked_add(header.e_shoff(LE))?.checked_add(table_size)?;
                (start + HEADER..=range.end).contains(&end).then_some(start..end)
            });
            range.start = found.as_ref().map_or(range.start + size - HEADER + 1, |image| image.end);
            if let Some(image) = found {
                self.bare(image, None, place)?;
            }
        }
        Ok(())
    }
}
