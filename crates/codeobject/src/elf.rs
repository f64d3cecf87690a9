//! A code object's ELF header, segments and notes.

use object::LittleEndian;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable};

use crate::error::{At, bytes_at, slice};
use crate::symbols::Symbols;
use crate::{Error, Function, Kernel, Result, TargetId, Undefined, Variable};

pub(crate) type Header = FileHeader64<LittleEndian>;
pub(crate) type Sections<'a> = SectionTable<'a, Header>;
pub(crate) const LE: LittleEndian = LittleEndian;

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMD_HSA_CODE_OBJECT_VERSION: u32 = 1;
const NT_AMD_HSA_ISA_VERSION: u32 = 3;

/// A loadable part of a code object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment<'a> {
    /// Where it starts in the image.
    pub offset: u64,
    /// Its size in the image. What `data` does not cover is zero.
    pub size: u64,
    /// Its first bytes, before relocation.
    pub data: &'a [u8],
    /// Whether it holds code.
    pub executable: bool,
    /// Whether kernels may write to it.
    pub writable: bool,
}

/// An AMD HSA code object of version 2 to 6, borrowed from its file's bytes.
///
/// Parsing reads the headers and the symbol table and nothing else. All offsets are positions in the memory image,
/// which are the ELF's virtual addresses. An object that is not linked has no image, and gives positions in the file.
#[derive(Debug)]
pub struct CodeObject<'a> {
    pub(crate) data: &'a [u8],
    pub(crate) header: &'a Header,
    pub(crate) sections: Sections<'a>,
    version: u8,
    target: TargetId,
    segments: Vec<Segment<'a>>,
    symbols: Symbols<'a>,
}

impl<'a> CodeObject<'a> {
    /// The largest memory image that a code object may ask for: 1 TiB.
    pub const MAX_IMAGE_SIZE: u64 = 1 << 40;

    /// Whether `data` starts like an ELF file for an AMD GPU. Twenty bytes are enough.
    pub fn is_code_object(data: &[u8]) -> bool {
        data.starts_with(&elf::ELFMAG) && data.get(18..20) == Some(&elf::EM_AMDGPU.to_le_bytes())
    }

    /// Checks and indexes `data`, which needs no alignment.
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        slice(data, 0, size_of::<Header>() as u64, "the ELF header")?;
        let header = Header::parse(data).at(0)?;
        if !Self::is_code_object(data) || !header.is_little_endian() {
            return Err(Error::malformed(18, "the ELF file is not for an AMD GPU"));
        }
        let ident = header.e_ident();
        if ident.os_abi != ELFOSABI_AMDGPU_HSA {
            return Err(Error::unsupported(7, format!("OS ABI {} (amdhsa is 64)", ident.os_abi)));
        }
        if ident.abi_version > 4 {
            return Err(Error::unsupported(8, format!("code object version {}", u32::from(ident.abi_version) + 2)));
        }
        let version = ident.abi_version + 2;
        let mut object = Self {
            data,
            header,
            sections: header.sections(LE, data).at(header.e_shoff(LE))?,
            version,
            target: TargetId::from_flags(header.e_flags(LE), version),
            segments: read_segments(header, data)?,
            symbols: Symbols::default(),
        };
        if version == 2 {
            object.target = object.read_v2_target()?;
        }
        object.symbols = Symbols::read(&object)?;
        Ok(object)
    }

    /// The file.
    pub fn data(&self) -> &'a [u8] {
        self.data
    }

    /// The code object version, 2 to 6.
    pub fn version(&self) -> u8 {
        self.version
    }

    /// The processor and features that the code needs.
    pub fn target(&self) -> &TargetId {
        &self.target
    }

    /// The ELF header's `e_flags`, whose low byte is the processor's number.
    pub fn flags(&self) -> u32 {
        self.header.e_flags(LE)
    }

    /// The version of a `gfx*-generic` target, or zero for any other.
    pub fn generic_version(&self) -> u8 {
        (self.flags() >> 24) as u8
    }

    /// Whether a linker has made the object loadable. The output of `clang -c` is not.
    pub fn is_linked(&self) -> bool {
        self.header.e_type(LE) != elf::ET_REL
    }

    /// The loadable segments, in order and without overlap.
    pub fn segments(&self) -> &[Segment<'a>] {
        &self.segments
    }

    /// The kernels, in the order of the symbol table.
    pub fn kernels(&self) -> &[Kernel<'a>] {
        &self.symbols.kernels
    }

    /// The kernel with this name or descriptor symbol. The search is linear.
    pub fn kernel(&self, name: &str) -> Option<&Kernel<'a>> {
        self.kernels().iter().find(|kernel| kernel.name == name || kernel.symbol == name)
    }

    /// The variables that the object defines.
    pub fn variables(&self) -> &[Variable<'a>] {
        &self.symbols.variables
    }

    /// The function symbols, the kernels' code among them, sorted by offset.
    pub fn functions(&self) -> &[Function<'a>] {
        &self.symbols.functions
    }

    /// The function whose code holds `offset`.
    pub fn function_at(&self, offset: u64) -> Option<&Function<'a>> {
        let before = self.functions().partition_point(|function| function.offset <= offset);
        self.functions()[..before].last().filter(|function| offset - function.offset < function.size.max(1))
    }

    /// The symbols that the object expects from outside.
    pub fn undefined(&self) -> &[Undefined<'a>] {
        &self.symbols.undefined
    }

    /// The file's bytes from `offset` in the image to the end of that segment's data, before relocation.
    pub fn bytes_from(&self, offset: u64) -> Option<&'a [u8]> {
        if !self.is_linked() {
            return self.data.get(usize::try_from(offset).ok()?..);
        }
        let segment = self.segment_at(offset)?;
        segment.data.get(usize::try_from(offset - segment.offset).ok()?..)
    }

    /// The contents of the section called `name`, such as `.debug_line`.
    pub fn section(&self, name: &str) -> Result<Option<&'a [u8]>> {
        let found = self.sections.section_by_name(LE, name.as_bytes());
        found.map(|(_, section)| section.data(LE, self.data).at(section.sh_offset(LE))).transpose()
    }

    /// The segment that holds `offset`, or ends there.
    pub(crate) fn segment_at(&self, offset: u64) -> Option<&Segment<'a>> {
        let before = self.segments.partition_point(|segment| segment.offset <= offset);
        self.segments[..before].last().filter(|segment| offset - segment.offset <= segment.size)
    }

    /// Where `part`, which is borrowed from the file, starts in it.
    pub(crate) fn position<T: ?Sized>(&self, part: &T) -> u64 {
        (std::ptr::from_ref(part).addr() - self.data.as_ptr().addr()) as u64
    }

    /// The contents of each note with this owner and type.
    pub(crate) fn notes(&self, owner: &[u8], kind: u32) -> Result<Vec<&'a [u8]>> {
        let mut found = Vec::new();
        for section in self.sections_of_type(elf::SHT_NOTE)? {
            let offset = section.sh_offset(LE);
            let Some(mut notes) = section.notes(LE, self.data).at(offset)? else { continue };
            while let Some(note) = notes.next().at(offset)? {
                if note.name() == owner && note.n_type(LE) == kind {
                    found.push(note.desc());
                }
            }
        }
        Ok(found)
    }

    /// The sections of one type. They may not add up to more than the file, which keeps a walk over them linear.
    pub(crate) fn sections_of_type(&self, kind: u32) -> Result<Vec<&'a elf::SectionHeader64<LittleEndian>>> {
        let sections: Vec<_> = self.sections.iter().filter(|section| section.sh_type(LE) == kind).collect();
        let total = sections.iter().fold(0u64, |total, section| total.saturating_add(section.sh_size(LE)));
        if total > self.data.len() as u64 {
            return Err(Error::malformed(self.header.e_shoff(LE), "the sections are larger than the file"));
        }
        Ok(sections)
    }

    fn read_v2_target(&self) -> Result<TargetId> {
        let word = |note: &[u8], offset| u32::from_le_bytes(bytes_at(note, offset));
        let versions = self.notes(b"AMD", NT_AMD_HSA_CODE_OBJECT_VERSION)?;
        if let Some(&note) = versions.iter().find(|note| note.len() >= 4 && word(note, 0) != 2) {
            return Err(Error::unsupported(self.position(note), format!("code object version {}", word(note, 0))));
        }
        match self.notes(b"AMD", NT_AMD_HSA_ISA_VERSION)?.first() {
            Some(note) if note.len() >= 16 => {
                Ok(TargetId::from_isa_version(word(note, 4), word(note, 8), word(note, 12)))
            }
            _ => Err(Error::malformed(self.header.e_shoff(LE), "the version 2 code object has no ISA note")),
        }
    }
}

fn read_segments<'a>(header: &Header, data: &'a [u8]) -> Result<Vec<Segment<'a>>> {
    let table = header.e_phoff(LE);
    let mut segments: Vec<Segment> = Vec::new();
    let mut unclaimed = data.len() as u64;
    for (index, entry) in header.program_headers(LE, data).at(table)?.iter().enumerate() {
        let (offset, size, stored) = (entry.p_vaddr(LE), entry.p_memsz(LE), entry.p_filesz(LE));
        if entry.p_type(LE) != elf::PT_LOAD || size == 0 {
            continue;
        }
        let position = table + (index * size_of_val(entry)) as u64;
        if offset.saturating_add(size) > CodeObject::MAX_IMAGE_SIZE {
            return Err(Error::limit(position, "the size of the memory image", CodeObject::MAX_IMAGE_SIZE));
        }
        if stored > size {
            return Err(Error::malformed(position, "a segment is larger in the file than in memory"));
        }
        let data = slice(data, entry.p_offset(LE), stored, "a segment")?;
        if segments.last().is_some_and(|last| last.offset + last.size > offset) || stored > unclaimed {
            return Err(Error::malformed(position, "segments overlap or are out of order"));
        }
        unclaimed -= stored;
        let flags = entry.p_flags(LE);
        let (executable, writable) = (flags & elf::PF_X != 0, flags & elf::PF_W != 0);
        segments.push(Segment { offset, size, data, executable, writable });
    }
    Ok(segments)
}
