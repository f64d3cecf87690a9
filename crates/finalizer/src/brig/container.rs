//! A module's header, its three sections, and the entries in them.

use std::cell::Cell;

use super::Type;
use crate::{Error, Result};

/// The size of the header with which a module starts.
pub const HEADER_SIZE: usize = 104;
const MAX_MODULE_SIZE: u64 = 1 << 30;
/// Entries can share data. This bound on what they refer to, in module sizes, keeps reading linear.
const MAX_SHARING: usize = 256;

pub fn invalid<T>(problem: impl ToString) -> Result<T> {
    Err(Error::InvalidModule(problem.to_string()))
}

/// The size of the module that starts with `header`.
pub fn module_size(header: &[u8]) -> Result<usize> {
    let header = Entry { bytes: header, offset: 0, section: "the header" };
    if !header.bytes.starts_with(b"HSA BRIG") {
        return invalid("it does not start with \"HSA BRIG\"");
    }
    match (header.u32(8)?, header.u32(12)?, header.u64(16)?) {
        (1, 0, size) if (HEADER_SIZE as u64..=MAX_MODULE_SIZE).contains(&size) => Ok(size as usize),
        (1, 0, size) => invalid(format_args!("its size, {size}, is not between {HEADER_SIZE} bytes and 1 GiB")),
        (major, minor, _) => invalid(format_args!("its version is {major}.{minor}, and only 1.0 is supported")),
    }
}

/// A record, or a whole section.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    bytes: &'a [u8],
    pub offset: u32,
    section: &'static str,
}

impl<'a> Entry<'a> {
    pub fn invalid<T>(self, problem: &str) -> Result<T> {
        invalid(format_args!("{problem}, at {:#x} in {}", self.offset, self.section))
    }

    /// Passes on a field's meaning, if it has one.
    pub fn known<T>(self, meaning: Option<T>, field: &str) -> Result<T> {
        meaning.map_or_else(|| self.invalid(&format!("an unknown {field}")), Ok)
    }

    fn slice(self, at: usize, size: usize) -> Result<&'a [u8]> {
        self.bytes.get(at..).and_then(|rest| rest.get(..size)).map_or_else(|| self.invalid("data is cut short"), Ok)
    }

    fn number(self, at: usize, size: usize) -> Result<u64> {
        Ok(little_endian(self.slice(at, size)?) as u64)
    }

    pub fn u8(self, at: usize) -> Result<u8> {
        Ok(self.number(at, 1)? as u8)
    }

    pub fn u16(self, at: usize) -> Result<u16> {
        Ok(self.number(at, 2)? as u16)
    }

    pub fn u32(self, at: usize) -> Result<u32> {
        Ok(self.number(at, 4)? as u32)
    }

    pub fn u64(self, at: usize) -> Result<u64> {
        self.number(at, 8)
    }

    pub fn ty(self, at: usize) -> Result<Type> {
        self.known(Type::decode(self.u16(at)?), "type")
    }

    /// The bytes of an alignment field, which is 1 if there is none.
    pub fn alignment(self, at: usize) -> Result<u64> {
        let code = self.u8(at)?;
        self.known((code <= 9).then(|| 1 << code.saturating_sub(1)), "alignment")
    }

    pub fn kind(self) -> Result<u16> {
        self.u16(2)
    }

    /// The record at `offset` in this section.
    pub fn entry(self, offset: u32) -> Result<Self> {
        let place = Self { offset, ..self };
        let size = place.u16(offset as usize)?;
        if offset < self.u32(8)? || !offset.is_multiple_of(4) || size == 0 || !size.is_multiple_of(4) {
            return place.invalid("no entry");
        }
        Ok(Self { bytes: place.slice(offset as usize, size.into())?, ..place })
    }

    /// All the records of this section.
    pub fn entries(self) -> Result<Vec<Self>> {
        let (mut offset, mut entries) = (self.u32(8)?, Vec::new());
        while (offset as usize) < self.bytes.len() {
            let entry = self.entry(offset)?;
            offset += entry.bytes.len() as u32;
            entries.push(entry);
        }
        Ok(entries)
    }
}

/// The number in the first 16 bytes at most.
pub fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u128::from(byte))
}

pub struct Sections<'a> {
    data: Entry<'a>,
    pub code: Entry<'a>,
    pub operands: Entry<'a>,
    allowance: Cell<usize>,
}

impl<'a> Sections<'a> {
    pub fn find(bytes: &'a [u8]) -> Result<Self> {
        let whole = Entry { bytes, offset: 0, section: "the module" };
        let whole = Entry { bytes: whole.slice(0, module_size(bytes)?)?, ..whole };
        let section = |index: usize, name: &'static str| {
            let table = Entry { bytes: whole.slice(whole.u64(96)? as usize, 24)?, ..whole };
            let start = table.u64(index * 8)? as usize;
            let section = Entry { bytes: whole.slice(start, whole.u64(start)? as usize)?, offset: 0, section: name };
            let is_named = whole.u32(92)? >= 3 && section.slice(16, section.u32(12)? as usize)? == name.as_bytes();
            if is_named { Ok(section) } else { invalid(format_args!("it has no section {name}")) }
        };
        Ok(Self {
            data: section(0, "hsa_data")?,
            code: section(1, "hsa_code")?,
            operands: section(2, "hsa_operand")?,
            allowance: Cell::new(bytes.len() * MAX_SHARING),
        })
    }

    /// The bytes that the field `at` of `entry` refers to.
    pub fn data(&self, entry: Entry, at: usize) -> Result<&'a [u8]> {
        let offset = entry.u32(at)?;
        if offset == 0 {
            return Ok(&[]);
        }
        let place = Entry { offset, ..self.data };
        let bytes = place.slice(offset as usize + 4, place.u32(offset as usize)? as usize)?;
        let Some(rest) = self.allowance.get().checked_sub(bytes.len()) else {
            return invalid(format_args!("its entries refer to more than {MAX_SHARING} times its size"));
        };
        self.allowance.set(rest);
        Ok(bytes)
    }

    /// The same, as a list of offsets.
    pub fn list(&self, entry: Entry, at: usize) -> Result<impl Iterator<Item = u32>> {
        Ok(self.data(entry, at)?.chunks(4).map(|offset| little_endian(offset) as u32))
    }

    /// The name of a directive. It has only characters that are safe in LLVM IR and on a terminal.
    pub fn name(&self, directive: Entry) -> Result<String> {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte);
        match self.data(directive, 4)? {
            name @ ([] | [b'&' | b'%', ..]) if name.iter().skip(1).all(is_plain) => {
                Ok(String::from_utf8_lossy(name).into())
            }
            _ => directive.invalid("a name is not an identifier"),
        }
    }
}
