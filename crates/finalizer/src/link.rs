//! Links the one object that LLVM made into a shared object, in which each section's address is its place in the file.

use std::collections::BTreeMap;

use object::elf::{self, FileHeader64, Rela64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, Rela, SectionHeader, Sym};
use object::{LittleEndian as LE, SymbolIndex, U16, U32, U64, bytes_of, bytes_of_slice};

use crate::{Error, Result, fail};

const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_REL32: u32 = 4;
const R_AMDGPU_REL64: u32 = 5;
const R_AMDGPU_GOTPCREL32_LO: u32 = 8;
const R_AMDGPU_GOTPCREL32_HI: u32 = 9;
const R_AMDGPU_REL32_LO: u32 = 10;
const R_AMDGPU_REL32_HI: u32 = 11;

const PAGE: u64 = 4096;
/// Room for the ELF header and the program headers.
const HEADERS: u64 = 512;
/// The sections that linking adds, as indices into the output's. Those of the input follow.
const DYNSYM: usize = 1;
const DYNSTR: usize = 2;
const RELA: usize = 3;
const GOT: usize = 4;
const ENTRY_SIZE: usize = size_of::<Sym64<LE>>();

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Failed(format!("LLVM's object file cannot be read: {error}"))
    }
}

#[derive(Default)]
struct Section<'a> {
    name: &'a [u8],
    kind: u32,
    flags: u32,
    align: u64,
    size: u64,
    data: Vec<u8>,
    address: u64,
}

impl Section<'_> {
    fn permissions(&self) -> u32 {
        let given = |flag, permission| if self.flags & flag != 0 { permission } else { 0 };
        elf::PF_R | given(elf::SHF_WRITE, elf::PF_W) | given(elf::SHF_EXECINSTR, elf::PF_X)
    }
}

pub(crate) fn link(object: &[u8]) -> Result<Vec<u8>> {
    let header = FileHeader64::<LE>::parse(object)?;
    let inputs = header.sections(LE, object)?;
    let table = inputs.symbols(LE, object, elf::SHT_SYMTAB)?;
    let added = |name: &'static [u8], kind, flags| Section {
        name,
        kind,
        flags: flags | elf::SHF_ALLOC,
        align: 8,
        ..Section::default()
    };
    let mut sections = vec![
        Section::default(),
        added(b".dynsym", elf::SHT_DYNSYM, 0),
        added(b".dynstr", elf::SHT_STRTAB, 0),
        added(b".rela.dyn", elf::SHT_RELA, 0),
        added(b".got", elf::SHT_PROGBITS, elf::SHF_WRITE),
    ];
    let mut kept = BTreeMap::new();
    for (index, input) in inputs.enumerate().filter(|(_, input)| input.sh_flags(LE) as u32 & elf::SHF_ALLOC != 0) {
        kept.insert(index.0, sections.len());
        sections.push(Section {
            name: inputs.section_name(LE, input)?,
            kind: input.sh_type(LE),
            flags: input.sh_flags(LE) as u32 & (elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_EXECINSTR),
            align: input.sh_addralign(LE).max(1),
            size: input.sh_size(LE),
            data: input.data(LE, object)?.to_vec(),
            address: 0,
        });
    }
    let home = |symbol: &Sym64<LE>| kept.get(&symbol.st_shndx(LE).into()).copied();

    // The symbols keep their order, in which locals come first. One table holds their names and the sections'.
    let mut names = vec![0];
    let mut add_name = |name: &[u8]| (names.len() as u32, names.extend(name.iter().chain(&[0]))).0;
    let section_names: Vec<_> = sections.iter().map(|section| add_name(section.name)).collect();
    let (mut symbols, mut slots) = (vec![Sym64::default()], BTreeMap::new());
    for (index, symbol) in table.enumerate().skip(1) {
        if symbol.is_undefined(LE) {
            slots.insert(index.0, (slots.len() as u64 * 8, symbols.len() as u32));
        } else if home(symbol).is_none() || !matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_OBJECT) {
            continue;
        }
        symbols.push(Sym64 { st_name: U32::new(LE, add_name(table.symbol_name(LE, symbol)?)), ..*symbol });
    }
    let sizes = [symbols.len() * ENTRY_SIZE, names.len(), slots.len() * ENTRY_SIZE, slots.len() * 8];
    sections[DYNSYM..=GOT].iter_mut().zip(sizes).for_each(|(section, size)| section.size = size as u64);
    let segments = lay_out(&mut sections);

    let addresses: Vec<_> = sections.iter().map(|section| section.address).collect();
    let address = |symbol: &Sym64<LE>| Some(addresses[home(symbol)?] + symbol.st_value(LE));
    for input in inputs.iter() {
        let (Some((relocations, _)), Some(&target)) =
            (input.rela(LE, object)?, kept.get(&(input.sh_info(LE) as usize)))
        else {
            continue;
        };
        for relocation in relocations {
            let (index, kind) = (relocation.r_sym(LE, false) as usize, relocation.r_type(LE, false));
            let goal = match kind {
                R_AMDGPU_GOTPCREL32_LO | R_AMDGPU_GOTPCREL32_HI => {
                    slots.get(&index).map(|slot| addresses[GOT] + slot.0)
                }
                _ => address(table.symbol(SymbolIndex(index))?),
            };
            relocate(&mut sections[target], relocation, goal)?;
        }
    }
    for symbol in &mut symbols {
        if let Some((section, address)) = home(symbol).zip(address(symbol)) {
            (symbol.st_shndx, symbol.st_value) = (U16::new(LE, section as u16), U64::new(LE, address));
        }
    }
    let externals = slots
        .values()
        .map(|&(slot, symbol)| [addresses[GOT] + slot, u64::from(symbol) << 32 | u64::from(R_AMDGPU_ABS64), 0]);
    sections[RELA].data = externals.flatten().flat_map(u64::to_le_bytes).collect();
    sections[DYNSYM].data = bytes_of_slice(&symbols).to_vec();
    sections[DYNSTR].data = names;
    let locals = symbols.iter().filter(|symbol| symbol.is_local()).count();
    Ok(write(header, &sections, &section_names, &segments, locals))
}

fn relocate(section: &mut Section, relocation: &Rela64<LE>, goal: Option<u64>) -> Result {
    let (offset, kind) = (relocation.r_offset(LE), relocation.r_type(LE, false));
    let distance =
        goal.map(|goal| goal.wrapping_add_signed(relocation.r_addend(LE)).wrapping_sub(section.address + offset));
    let (bytes, part) = match (distance.map(u64::to_le_bytes), kind) {
        (Some(bytes), R_AMDGPU_REL32 | R_AMDGPU_REL32_LO | R_AMDGPU_GOTPCREL32_LO) => (bytes, 0..4),
        (Some(bytes), R_AMDGPU_REL32_HI | R_AMDGPU_GOTPCREL32_HI) => (bytes, 4..8),
        (Some(bytes), R_AMDGPU_REL64) => (bytes, 0..8),
        _ => return fail(format_args!("LLVM made a relocation of type {kind} that cannot be resolved")),
    };
    section.data[offset as usize..][..part.len()].copy_from_slice(&bytes[part]);
    Ok(())
}

struct Segment {
    kind: u32,
    permissions: u32,
    start: u64,
    stored: u64,
    size: u64,
    align: u64,
}

/// Gives the sections their addresses: read-only data, code, variables, and last those that the file leaves out.
fn lay_out(sections: &mut [Section]) -> Vec<Segment> {
    let mut ordered: Vec<_> = sections.iter_mut().skip(1).collect();
    ordered.sort_by_key(|section| (section.permissions(), section.kind == elf::SHT_NOBITS));
    let (mut segments, mut notes, mut end) = (Vec::new(), Vec::new(), HEADERS);
    for group in ordered.chunk_by_mut(|first, second| first.permissions() == second.permissions()) {
        let (permissions, start) =
            (group[0].permissions(), if segments.is_empty() { 0 } else { end.next_multiple_of(PAGE) });
        let mut stored = 0;
        for section in group {
            section.address = end.max(start).next_multiple_of(section.align);
            end = section.address + section.size;
            if section.kind != elf::SHT_NOBITS {
                stored = end - start;
            }
            if section.kind == elf::SHT_NOTE {
                let Section { address: start, size, align, .. } = **section;
                notes.push(Segment { kind: elf::PT_NOTE, permissions, start, stored: size, size, align });
            }
        }
        segments.push(Segment { kind: elf::PT_LOAD, permissions, start, stored, size: end - start, align: PAGE });
    }
    segments.into_iter().chain(notes).filter(|segment| segment.size != 0).collect()
}

fn write(
    input: &FileHeader64<LE>,
    sections: &[Section],
    names: &[u32],
    segments: &[Segment],
    locals: usize,
) -> Vec<u8> {
    let (half, word, long) = (|n: usize| U16::new(LE, n as u16), |n| U32::new(LE, n), |n| U64::new(LE, n));
    let table = segments.iter().map(|segment| segment.start + segment.stored).fold(0, u64::max).next_multiple_of(8);
    let mut file = bytes_of(&FileHeader64 {
        e_type: U16::new(LE, elf::ET_DYN),
        e_phoff: long(size_of_val(input) as u64),
        e_phentsize: half(size_of::<elf::ProgramHeader64<LE>>()),
        e_phnum: half(segments.len()),
        e_shoff: long(table),
        e_shnum: half(sections.len()),
        e_shstrndx: half(DYNSTR),
        ..*input
    })
    .to_vec();
    for &Segment { kind, permissions, start, stored, size, align } in segments {
        file.extend([kind, permissions].into_iter().flat_map(u32::to_le_bytes));
        file.extend([start, start, start, stored, size, align].into_iter().flat_map(u64::to_le_bytes));
    }
    file.resize(table as usize, 0);
    for (index, (section, &name)) in sections.iter().zip(names).enumerate() {
        let offset = section.address.min(table);
        file[offset as usize..][..section.data.len()].copy_from_slice(&section.data);
        let (link, info, entry_size) = match index {
            DYNSYM => (DYNSTR, locals, ENTRY_SIZE),
            RELA => (DYNSYM, 0, ENTRY_SIZE),
            _ => (0, 0, 0),
        };
        file.extend(bytes_of(&SectionHeader64 {
            sh_name: word(if index == 0 { 0 } else { name }),
            sh_type: word(section.kind),
            sh_flags: long(section.flags.into()),
            sh_addr: long(section.address),
            sh_offset: long(offset),
            sh_size: long(section.size),
            sh_link: word(link as u32),
            sh_info: word(info as u32),
            sh_addralign: long(section.align),
            sh_entsize: long(entry_size as u64),
        }));
    }
    file
}
