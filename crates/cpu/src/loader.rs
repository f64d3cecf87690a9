//! Loads the object files that LLVM makes of kernels: code and constants, with calls to the C library at most.

use std::error::Error;
use std::ffi::CString;

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, SymbolIndex};
use rustc_hash::FxHashMap;

use crate::mapping::{Mapping, PAGE};

/// `jmp [rip + 2]` and padding. The target's address follows, and serves as its entry in the global offset table too.
const STUB: [u8; 8] = [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc];
const STUB_BYTES: usize = 16;

/// Executable memory that holds an object file.
#[derive(Debug)]
pub(crate) struct Image {
    pub memory: Mapping,
    /// The address of the symbol that was asked for.
    pub entry: usize,
}

impl Image {
    pub fn load(file: &[u8], entry: &str) -> Result<Self, Box<dyn Error>> {
        let sections = FileHeader64::<LE>::parse(file)?.sections(LE, file)?;
        let symbols = sections.symbols(LE, file, elf::SHT_SYMTAB)?;
        let (mut offsets, mut size) = (FxHashMap::default(), 0usize);
        for (index, section) in sections.enumerate() {
            let flags = section.sh_flags(LE) as u32;
            if flags & elf::SHF_WRITE != 0 {
                return Err("the object file has writable data".into());
            } else if flags & elf::SHF_ALLOC != 0 {
                size = size.next_multiple_of(section.sh_addralign(LE).clamp(1, PAGE as u64) as usize);
                offsets.insert(index, size);
                size += section.data(LE, file)?.len();
            }
        }
        let stubs = size.next_multiple_of(STUB_BYTES);
        size = stubs + symbols.len() * STUB_BYTES;
        let mut memory = Mapping::new(size, libc::PROT_READ | libc::PROT_WRITE)?;
        // SAFETY: the mapping is new, writable and of this size.
        let image = unsafe { std::slice::from_raw_parts_mut(memory.start(), size) };
        let base = memory.start().addr();
        for (&index, &offset) in &offsets {
            let contents = sections.section(index)?.data(LE, file)?;
            image[offset..][..contents.len()].copy_from_slice(contents);
        }

        let address_of = |index: SymbolIndex| -> Result<usize, Box<dyn Error>> {
            let symbol = symbols.symbol(index)?;
            match symbols.symbol_section(LE, symbol, index)? {
                Some(section) => {
                    Ok(base + offsets.get(&section).ok_or("a symbol is not loaded")? + symbol.st_value(LE) as usize)
                }
                None => from_libc(symbols.symbol_name(LE, symbol)?),
            }
        };
        for section in sections.iter() {
            let (Some((relocations, _)), Some(&start)) = (section.rela(LE, file)?, offsets.get(&section.info_link(LE)))
            else {
                continue;
            };
            for relocation in relocations {
                let (symbol, kind) = (SymbolIndex(relocation.r_sym(LE, false) as usize), relocation.r_type(LE, false));
                let (address, stub) = (address_of(symbol)?, stubs + symbol.0 * STUB_BYTES);
                image[stub..][..STUB_BYTES].copy_from_slice([STUB, address.to_le_bytes()].as_flattened());
                let target = match kind {
                    elf::R_X86_64_PLT32 if symbols.symbol(symbol)?.is_undefined(LE) => base + stub,
                    elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => address,
                    elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                        base + stub + STUB.len()
                    }
                    _ => return Err(format!("the object file has a relocation of type {kind}").into()),
                };
                let place = start + relocation.r_offset.get(LE) as usize;
                let distance = i32::try_from(target as i64 + relocation.r_addend.get(LE) - (base + place) as i64)?;
                image
                    .get_mut(place..place + 4)
                    .ok_or("a relocation is out of range")?
                    .copy_from_slice(&distance.to_le_bytes());
            }
        }
        let named = symbols.enumerate().find(|(_, symbol)| symbols.symbol_name(LE, symbol) == Ok(entry.as_bytes()));
        let entry = address_of(named.ok_or_else(|| format!("the object file lacks {entry}"))?.0)?;
        memory.protect(0..size, libc::PROT_READ | libc::PROT_EXEC)?;
        Ok(Self { memory, entry })
    }
}

fn from_libc(name: &[u8]) -> Result<usize, Box<dyn Error>> {
    let name = CString::new(name)?;
    // SAFETY: the name is a C string.
    match unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.addr() {
        0 => Err(format!("the object file needs {name:?}").into()),
        address => Ok(address),
    }
}
