//! The kernels, variables and functions in a code object's symbol table.

use object::elf;
use object::read::elf::{FileHeader, SectionHeader, Sym};

use crate::elf::LE;
use crate::error::{At, bytes_at};
use crate::{CodeObject, Error, KernelDescriptor, Result};

/// The symbol type of a version 2 kernel.
const STT_AMDGPU_HSA_KERNEL: u8 = 10;
/// Names can share bytes of the string table. This bound, in file sizes, keeps reading them linear.
const MAX_NAME_SHARING: usize = 16;

/// A kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel<'a> {
    /// The kernel's mangled name.
    pub name: &'a str,
    /// The descriptor's symbol, by which HSA finds the kernel: `name.kd`, or just `name` in version 2.
    pub symbol: &'a str,
    /// Whether the symbol is visible outside the object.
    pub global: bool,
    /// Where the descriptor is. Its address is the HSA kernel object.
    pub descriptor_offset: u64,
    /// The descriptor, or what version 2's `amd_kernel_code_t` says in that form.
    pub descriptor: KernelDescriptor,
    /// Where the first instruction is. In a linked object it lies in an executable segment.
    pub entry_offset: u64,
    /// Bytes of code from the entry, or zero if no symbol says.
    pub code_size: u64,
    /// The alignment of the arguments, as the HSA loader reports it: 16 or more.
    pub kernarg_align: u32,
}

/// A variable that a code object defines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable<'a> {
    /// The symbol.
    pub name: &'a str,
    /// Whether the symbol is visible outside the object.
    pub global: bool,
    /// Where it is in the image.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
    /// The alignment of its section.
    pub align: u64,
    /// Whether its section is read-only.
    pub constant: bool,
}

/// A function, or a kernel's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function<'a> {
    /// The symbol.
    pub name: &'a str,
    /// Whether the symbol is visible outside the object.
    pub global: bool,
    /// Where its first instruction is in the image.
    pub offset: u64,
    /// Its size in bytes, or zero if the symbol does not say.
    pub size: u64,
}

/// A symbol that a code object expects from outside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Undefined<'a> {
    /// The symbol.
    pub name: &'a str,
    /// Whether it may stay undefined, and is then null.
    pub weak: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Symbols<'a> {
    pub kernels: Vec<Kernel<'a>>,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
    pub undefined: Vec<Undefined<'a>>,
}

/// Reads symbol names, within the bound of [`MAX_NAME_SHARING`].
pub(crate) struct Names(usize);

impl Names {
    pub fn new(object: &CodeObject) -> Self {
        Self(object.data.len().saturating_mul(MAX_NAME_SHARING))
    }

    pub fn check<'a>(&mut self, name: object::Result<&'a [u8]>, position: u64) -> Result<&'a str> {
        let name = name.at(position)?;
        let over = || Error::limit(position, "the length of all names, in file sizes,", MAX_NAME_SHARING as u64);
        self.0 = self.0.checked_sub(name.len()).ok_or_else(over)?;
        str::from_utf8(name).map_err(|_| Error::malformed(position, "a symbol's name is not UTF-8"))
    }
}

impl<'a> Symbols<'a> {
    pub fn read(object: &CodeObject<'a>) -> Result<Self> {
        let table_of = |kind| object.sections.symbols(LE, object.data, kind).at(object.header.e_shoff(LE));
        let mut table = table_of(elf::SHT_SYMTAB)?;
        if table.is_empty() {
            table = table_of(elf::SHT_DYNSYM)?;
        }
        let mut symbols = Self::default();
        let mut names = Names::new(object);
        for (index, symbol) in table.enumerate().skip(1) {
            let position = object.position(symbol);
            let kind = symbol.st_type();
            if !symbol.is_undefined(LE) && !matches!(kind, elf::STT_OBJECT | elf::STT_FUNC | STT_AMDGPU_HSA_KERNEL) {
                continue;
            }
            let name = names.check(table.symbol_name(LE, symbol), position)?;
            if symbol.is_undefined(LE) {
                symbols.undefined.push(Undefined { name, weak: symbol.is_weak() });
                continue;
            }
            // Absolute symbols and LDS variables have no place in the image.
            let Some(section) = table.symbol_section(LE, symbol, index).at(position)? else { continue };
            let section = object.sections.section(section).at(position)?;
            if section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) == 0 {
                continue;
            }
            let (mut offset, size, global) = (symbol.st_value(LE), symbol.st_size(LE), !symbol.is_local());
            if !object.is_linked() {
                offset = offset.saturating_add(section.sh_offset(LE));
            } else if size != 0 && object.segment_at(offset).is_none_or(|at| size > at.offset + at.size - offset) {
                return Err(Error::malformed(position, format!("symbol {name:?} lies outside the segments")));
            }
            if kind == elf::STT_FUNC {
                symbols.functions.push(Function { name, global, offset, size });
            } else if kind == STT_AMDGPU_HSA_KERNEL || name.ends_with(".kd") {
                let kernel = read_kernel(object, name, global, offset, kind == STT_AMDGPU_HSA_KERNEL, position)?;
                if kind == STT_AMDGPU_HSA_KERNEL {
                    let size = offset.saturating_add(size).saturating_sub(kernel.entry_offset);
                    symbols.functions.push(Function { name, global, offset: kernel.entry_offset, size });
                }
                symbols.kernels.push(kernel);
            } else {
                let constant = section.sh_flags(LE) & u64::from(elf::SHF_WRITE) == 0;
                let align = section.sh_addralign(LE).max(1);
                symbols.variables.push(Variable { name, global, offset, size, align, constant });
            }
        }
        symbols.functions.sort_by_key(|function| (function.offset, function.size));
        if !object.is_linked() {
            symbols.find_entries_by_name();
        }
        for kernel in &mut symbols.kernels {
            let before = symbols.functions.partition_point(|function| function.offset <= kernel.entry_offset);
            let code = symbols.functions[..before].last().filter(|function| function.offset == kernel.entry_offset);
            kernel.code_size = code.map_or(0, |function| function.size);
        }
        Ok(symbols)
    }

    /// Until it is linked, a descriptor's entry offset is only a relocation.
    fn find_entries_by_name(&mut self) {
        let offsets: std::collections::HashMap<_, _> = self.functions.iter().map(|f| (f.name, f.offset)).collect();
        for kernel in &mut self.kernels {
            kernel.entry_offset = offsets.get(kernel.name).copied().unwrap_or(kernel.entry_offset);
        }
    }
}

fn read_kernel<'a>(
    object: &CodeObject<'a>,
    symbol: &'a str,
    global: bool,
    descriptor_offset: u64,
    v2: bool,
    position: u64,
) -> Result<Kernel<'a>> {
    let size = if v2 { KernelDescriptor::V2_SIZE } else { KernelDescriptor::SIZE };
    let Some(bytes) = object.bytes_from(descriptor_offset).and_then(|bytes| bytes.get(..size)) else {
        return Err(Error::malformed(position, format!("the descriptor of {symbol:?} lies outside the file")));
    };
    let (name, descriptor, kernarg_align) = if v2 {
        let log2_kernarg_align = bytes[100].clamp(4, 31);
        (symbol, KernelDescriptor::from_amd_kernel_code(&bytes_at(bytes, 0)), 1 << log2_kernarg_align)
    } else {
        (&symbol[..symbol.len() - ".kd".len()], KernelDescriptor::from_bytes(&bytes_at(bytes, 0)), 16)
    };
    let entry_offset = descriptor_offset.wrapping_add_signed(descriptor.kernel_code_entry_byte_offset);
    let is_code = entry_offset.is_multiple_of(4)
        && object.segment_at(entry_offset).is_some_and(|segment| segment.executable)
        && object.bytes_from(entry_offset).is_some_and(|code| code.len() >= 4);
    if object.is_linked() && !is_code {
        let message = format!("the entry point of {name:?}, {entry_offset:#x}, is not in the code");
        return Err(Error::malformed(object.position(bytes) + 16, message));
    }
    Ok(Kernel { name, symbol, global, descriptor_offset, descriptor, entry_offset, code_size: 0, kernarg_align })
}
