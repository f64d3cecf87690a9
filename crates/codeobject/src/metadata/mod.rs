//! HSA metadata: YAML in code object version 2, MessagePack from version 3.
//!
//! Both dialects are read into the same types. A key that has no field stays in `other` and is written back.

mod record;
mod types;
mod yaml;

pub use rmpv::Value;
use rmpv::ValueRef;
pub use types::{Access, AddressSpace, Argument, KernelMetadata, Metadata, ValueKind, ValueType};

use crate::error::At;
use crate::{CodeObject, Error, Result};
use record::Node;

/// The deepest nesting of maps and lists that is read. Compilers write five levels.
pub const MAX_DEPTH: usize = 32;

const NT_AMD_HSA_METADATA: u32 = 10;
const NT_AMDGPU_METADATA: u32 = 32;

/// The two spellings of metadata.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Code object version 2: `Kernels`, `ValueKind: GlobalBuffer`.
    V2,
    /// Version 3 and later: `amdhsa.kernels`, `.value_kind: global_buffer`.
    #[default]
    V3,
}

impl Dialect {
    /// The assembler directives that go before and after the YAML.
    fn directives(self) -> (&'static str, &'static str) {
        match self {
            Self::V2 => (".amd_amdgpu_hsa_metadata", ".end_amd_amdgpu_hsa_metadata"),
            Self::V3 => (".amdgpu_metadata", ".end_amdgpu_metadata"),
        }
    }
}

impl Metadata {
    /// Reads the MessagePack of version 3 and later.
    pub fn from_msgpack(bytes: &[u8]) -> Result<Self> {
        let mut rest = bytes;
        // The decoder counts two steps for each level, and three for a string.
        let value = rmpv::decode::read_value_ref_with_max_depth(&mut rest, 2 * MAX_DEPTH + 3);
        let position = (bytes.len() - rest.len()) as u64;
        match value {
            Err(rmpv::decode::Error::DepthLimitExceeded) => Err(too_deep(position)),
            Err(error) => Err(Error::malformed(position, format!("the metadata is not MessagePack: {error}"))),
            Ok(value) if depth(&value) > MAX_DEPTH => Err(too_deep(0)),
            Ok(value) => Self::from_tree(value, Dialect::V3),
        }
    }

    /// Every key and value but the kernels.
    pub fn properties(&self, dialect: Dialect) -> Vec<(Value, Value)> {
        self.entries(dialect, "kernels")
    }

    /// Writes MessagePack as LLVM does, with sorted keys and the shortest encodings.
    pub fn to_msgpack(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &self.to_value(Dialect::V3)).expect("writing to a Vec cannot fail");
        bytes
    }

    /// Reads a YAML document.
    pub fn from_yaml(text: &str, dialect: Dialect) -> Result<Self> {
        Self::from_tree(yaml::parse(text)?.as_ref(), dialect)
    }

    /// Writes a YAML document. Fields that the dialect has no key for are left out.
    pub fn to_yaml(&self, dialect: Dialect) -> String {
        yaml::print(&self.to_value(dialect), dialect)
    }

    /// Reads the YAML between the metadata directives of an assembly file, and says which dialect they name.
    pub fn from_assembly(text: &str) -> Result<(Self, Dialect)> {
        let mut open = None;
        let mut position = 0;
        for line in text.split_inclusive('\n') {
            let word = line.split_whitespace().next();
            match open {
                None => {
                    let dialect = [Dialect::V2, Dialect::V3].into_iter().find(|d| word == Some(d.directives().0));
                    open = dialect.map(|dialect| (dialect, position + line.len()));
                }
                Some((dialect, start)) if word == Some(dialect.directives().1) => {
                    let metadata = Self::from_yaml(&text[start..position], dialect);
                    return Ok((metadata.map_err(|error| error.moved(start as u64))?, dialect));
                }
                Some(_) => {}
            }
            position += line.len();
        }
        let missing = open.map_or("a metadata directive", |(dialect, _)| dialect.directives().1);
        Err(Error::malformed(position as u64, format!("the text ends without {missing}")))
    }

    /// Writes the YAML between its assembler directives.
    pub fn to_assembly(&self, dialect: Dialect) -> String {
        let (begin, end) = dialect.directives();
        format!("\t{begin}\n{}\t{end}\n", self.to_yaml(dialect))
    }

    /// The metadata as a plain tree of maps and lists.
    pub fn to_value(&self, dialect: Dialect) -> Value {
        self.write(dialect)
    }

    /// The kernel with this name or descriptor symbol. The search is linear.
    pub fn kernel(&self, name: &str) -> Option<&KernelMetadata> {
        self.kernels().iter().find(|kernel| kernel.name == name || kernel.symbol.as_deref() == Some(name))
    }

    /// The kernels.
    pub fn kernels(&self) -> &[KernelMetadata] {
        self.kernels.as_deref().unwrap_or_default()
    }

    fn from_tree(value: ValueRef, dialect: Dialect) -> Result<Self> {
        let mut metadata = Self::read(value, dialect).map_err(|error| format!("in the metadata, {error}")).at(0)?;
        if dialect == Dialect::V2 {
            for kernel in metadata.kernels.iter_mut().flatten() {
                kernel.lay_out_arguments().at(0)?;
            }
        }
        Ok(metadata)
    }
}

impl KernelMetadata {
    /// The arguments, the hidden ones last.
    pub fn args(&self) -> &[Argument] {
        self.args.as_deref().unwrap_or_default()
    }

    /// The kernel as a plain tree of maps and lists.
    pub fn to_value(&self, dialect: Dialect) -> Value {
        self.write(dialect)
    }

    /// Every key and value but the arguments.
    pub fn properties(&self, dialect: Dialect) -> Vec<(Value, Value)> {
        self.entries(dialect, "args")
    }

    /// Version 2 gives alignments where later versions give offsets.
    fn lay_out_arguments(&mut self) -> Result<(), String> {
        let mut end = 0u32;
        for argument in self.args.iter_mut().flatten() {
            let offset = end.checked_next_multiple_of(argument.align.unwrap_or(1).max(1));
            (argument.offset, end) = offset
                .and_then(|offset| Some((offset, offset.checked_add(argument.size)?)))
                .ok_or_else(|| format!("the arguments of {:?} take over 4 GiB", self.name))?;
        }
        Ok(())
    }
}

impl CodeObject<'_> {
    /// The dialect of this object's metadata.
    pub fn dialect(&self) -> Dialect {
        if self.version() == 2 { Dialect::V2 } else { Dialect::V3 }
    }

    /// The raw metadata notes. There are several if the object was linked from several.
    pub fn metadata_notes(&self) -> Result<Vec<&[u8]>> {
        match self.dialect() {
            Dialect::V2 => self.notes(b"AMD", NT_AMD_HSA_METADATA),
            Dialect::V3 => self.notes(b"AMDGPU", NT_AMDGPU_METADATA),
        }
    }

    /// Parses the metadata, anew on each call, and merges the kernels of all notes. It is empty if there is no note.
    pub fn metadata(&self) -> Result<Metadata> {
        let mut merged: Option<Metadata> = None;
        for note in self.metadata_notes()? {
            let parsed = match self.dialect() {
                Dialect::V2 => str::from_utf8(note)
                    .map_err(|error| Error::malformed(error.valid_up_to() as u64, "the metadata is not UTF-8"))
                    .and_then(|text| Metadata::from_yaml(text.trim_end_matches('\0'), Dialect::V2)),
                Dialect::V3 => Metadata::from_msgpack(note),
            };
            let parsed = parsed.map_err(|error| error.moved(self.position(note)))?;
            let Some(merged) = &mut merged else {
                merged = Some(parsed);
                continue;
            };
            merged.kernels.get_or_insert_default().extend(parsed.kernels.into_iter().flatten());
            if let Some(formats) = parsed.printf {
                merged.printf.get_or_insert_default().extend(formats);
            }
        }
        Ok(merged.unwrap_or_default())
    }
}

fn too_deep(position: u64) -> Error {
    Error::limit(position, "the nesting of the metadata", MAX_DEPTH as u64)
}

fn depth(value: &ValueRef) -> usize {
    match value {
        ValueRef::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        ValueRef::Map(pairs) => 1 + pairs.iter().map(|(key, value)| depth(key).max(depth(value))).max().unwrap_or(0),
        _ => 0,
    }
}
