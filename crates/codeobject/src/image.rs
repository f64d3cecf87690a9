//! Lays out a code object in memory and applies its relocations.

use std::collections::{BTreeSet, HashMap};

use object::elf;
use object::read::elf::{Rela, SectionHeader, Sym};

use crate::elf::LE;
use crate::error::At;
use crate::symbols::Names;
use crate::{CodeObject, Error, ErrorKind, Result};

const R_AMDGPU_NONE: u32 = 0;
const R_AMDGPU_ABS32_LO: u32 = 1;
const R_AMDGPU_ABS32_HI: u32 = 2;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_REL32: u32 = 4;
const R_AMDGPU_REL64: u32 = 5;
const R_AMDGPU_ABS32: u32 = 6;
const R_AMDGPU_REL32_LO: u32 = 10;
const R_AMDGPU_REL32_HI: u32 = 11;
const R_AMDGPU_RELATIVE64: u32 = 13;

impl<'a> CodeObject<'a> {
    /// The largest image that [`image`](Self::image) puts in a `Vec`: 4 GiB.
    pub const MAX_VEC_IMAGE_SIZE: u64 = 1 << 32;

    /// The size of the memory image.
    pub fn image_size(&self) -> u64 {
        self.segments().last().map_or(0, |segment| segment.offset + segment.size)
    }

    /// The alignment that the image's base needs: a page, or more if a section asks for it.
    pub fn image_align(&self) -> u64 {
        let loaded = self.sections.iter().filter(|section| section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0);
        let asked = loaded.map(|section| section.sh_addralign(LE));
        asked.filter(|&align| align.is_power_of_two() && align <= self.image_size()).fold(4096, u64::max)
    }

    /// The memory image as it must look at address `base`. See [`relocate`](Self::relocate).
    pub fn image(&self, base: u64, resolve: impl FnMut(&'a str) -> Option<u64>) -> Result<Vec<u8>> {
        if self.image_size() > Self::MAX_VEC_IMAGE_SIZE {
            return Err(Error::limit(0, "the size of the memory image", Self::MAX_VEC_IMAGE_SIZE));
        }
        let mut image = vec![0; self.image_size() as usize];
        for segment in self.segments() {
            image[segment.offset as usize..][..segment.data.len()].copy_from_slice(segment.data);
        }
        self.relocate(&mut image, base, resolve)?;
        Ok(image)
    }

    /// Relocates `image`, which holds the segments, for address `base`. It touches nothing else.
    ///
    /// `resolve` gives the address of an external symbol, and is asked once for each.
    ///
    /// # Panics
    /// If `image` is shorter than [`image_size`](Self::image_size).
    pub fn relocate(&self, image: &mut [u8], base: u64, mut resolve: impl FnMut(&'a str) -> Option<u64>) -> Result<()> {
        if !self.is_linked() {
            return Err(Error::unsupported(16, "loading an object that is not linked (use ld.lld -shared)"));
        }
        let image = &mut image[..self.image_size() as usize];
        if let Some(section) = self.sections_of_type(elf::SHT_REL)?.into_iter().find(is_loaded) {
            return Err(Error::unsupported(section.sh_offset(LE), "a relocation table without addends"));
        }
        let table = self.sections.symbols(LE, self.data, elf::SHT_DYNSYM).at(0)?;
        let mut names = Names::new(self);
        let mut externals = HashMap::new();
        for section in self.sections_of_type(elf::SHT_RELA)?.into_iter().filter(is_loaded) {
            for relocation in section.data_as_array::<elf::Rela64<_>, _>(LE, self.data).at(section.sh_offset(LE))? {
                let position = self.position(relocation);
                let address = match relocation.symbol(LE, false) {
                    None => 0,
                    Some(index) => match (table.symbol(index).at(position)?, externals.get(&index)) {
                        (_, Some(&address)) => address,
                        (symbol, _) if symbol.is_absolute(LE) => symbol.st_value(LE),
                        (symbol, _) if !symbol.is_undefined(LE) => base.wrapping_add(symbol.st_value(LE)),
                        (symbol, _) => {
                            let name = names.check(table.symbol_name(LE, symbol), position)?;
                            let Some(address) = resolve(name).or(symbol.is_weak().then_some(0)) else {
                                return Err(Error { offset: position, kind: ErrorKind::UndefinedSymbol(name.into()) });
                            };
                            externals.insert(index, address);
                            address
                        }
                    },
                };
                relocate(image, base, relocation, address, position)?;
            }
        }
        Ok(())
    }

    /// The offsets of the functions, other than kernels, whose addresses the image holds as data. They are sorted.
    pub fn functions_in_data(&self) -> Result<Vec<u64>> {
        let (table, mut offsets) = (self.sections.symbols(LE, self.data, elf::SHT_DYNSYM).at(0)?, BTreeSet::new());
        for section in self.sections_of_type(elf::SHT_RELA)?.into_iter().filter(is_loaded) {
            for relocation in section.data_as_array::<elf::Rela64<_>, _>(LE, self.data).at(section.sh_offset(LE))? {
                let symbol = relocation.symbol(LE, false).map(|index| table.symbol(index)).transpose();
                let start = symbol.at(self.position(relocation))?.map_or(0, |symbol| symbol.st_value(LE));
                offsets.insert(start.wrapping_add_signed(relocation.r_addend(LE)));
            }
        }
        self.kernels().iter().for_each(|kernel| _ = offsets.remove(&kernel.entry_offset));
        offsets.retain(|&offset| self.function_at(offset).is_some_and(|function| function.offset == offset));
        Ok(offsets.into_iter().collect())
    }
}

/// Tables that are not loaded come from `--emit-relocs`, and the linker has applied them.
fn is_loaded(section: &&elf::SectionHeader64<object::LittleEndian>) -> bool {
    section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0
}

fn relocate(
    image: &mut [u8],
    base: u64,
    relocation: &elf::Rela64<object::LittleEndian>,
    symbol: u64,
    position: u64,
) -> Result<()> {
    let (offset, addend) = (relocation.r_offset(LE), relocation.r_addend(LE));
    let absolute = symbol.wrapping_add_signed(addend);
    let relative = absolute.wrapping_sub(base.wrapping_add(offset));
    let (value, size) = match relocation.r_type(LE, false) {
        R_AMDGPU_NONE => return Ok(()),
        R_AMDGPU_ABS32_LO | R_AMDGPU_ABS32 => (absolute, 4),
        R_AMDGPU_ABS32_HI => (absolute >> 32, 4),
        R_AMDGPU_ABS64 => (absolute, 8),
        R_AMDGPU_REL32 | R_AMDGPU_REL32_LO => (relative, 4),
        R_AMDGPU_REL32_HI => (relative >> 32, 4),
        R_AMDGPU_REL64 => (relative, 8),
        R_AMDGPU_RELATIVE64 => (base.wrapping_add_signed(addend), 8),
        other => return Err(Error::unsupported(position, format!("relocation type {other}"))),
    };
    let place = usize::try_from(offset).ok().and_then(|offset| image.get_mut(offset..)?.get_mut(..size));
    let outside = || Error::malformed(position, format!("a relocation at {offset:#x} lies outside the image"));
    place.ok_or_else(outside)?.copy_from_slice(&value.to_le_bytes()[..size]);
    Ok(())
}
