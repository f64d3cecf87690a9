//! Reads a BRIG module, checking its structure. The format is that of ROCr's `Brig.h`.

mod container;
mod instruction;
mod types;

use std::collections::{BTreeMap, HashSet};

use container::{Entry, Sections, invalid};
pub use container::{HEADER_SIZE, module_size};
use instruction::*;
pub use instruction::{Instruction, Operand};
pub use types::{Class, Segment, Type};

use crate::{Dialect, Result};

const NONE: u16 = 0;
const ARG_BLOCK_END: u16 = 0x1000;
const ARG_BLOCK_START: u16 = 0x1001;
const COMMENT: u16 = 0x1002;
const CONTROL: u16 = 0x1003;
const EXTENSION: u16 = 0x1004;
const FBARRIER: u16 = 0x1005;
const FUNCTION: u16 = 0x1006;
const INDIRECT_FUNCTION: u16 = 0x1007;
const KERNEL: u16 = 0x1008;
const LABEL: u16 = 0x1009;
const LOC: u16 = 0x100a;
const MODULE: u16 = 0x100b;
const PRAGMA: u16 = 0x100c;
const SIGNATURE: u16 = 0x100d;
const VARIABLE: u16 = 0x100e;

const LINKAGE_PROGRAM: u8 = 1;
const LINKAGE_MODULE: u8 = 2;
const MAX_VARIABLE_SIZE: u64 = 1 << 32;

/// What declarations of one variable must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub element: Type,
    /// An array's length, which is 0 if it is left open.
    pub length: Option<u64>,
    pub segment: Segment,
    pub align: u64,
    pub constant: bool,
    pub allocation: u8,
}

impl Shape {
    pub fn size(&self) -> u64 {
        self.element.bytes().saturating_mul(self.length.unwrap_or(1))
    }

    pub fn matches(&self, other: &Self) -> bool {
        let is_open = [[self.length, other.length], [other.length, self.length]]
            .iter()
            .any(|pair| matches!(pair, [Some(0), Some(_)]));
        *self == Self { length: if is_open { self.length } else { other.length }, ..*other }
    }
}

#[derive(Debug)]
pub enum Initializer {
    /// The first bytes. The rest are zero.
    Bytes(Vec<u8>),
    ImageOrSampler,
}

#[derive(Debug)]
pub struct Variable {
    /// For a variable at module scope, its symbol in the code object.
    pub name: String,
    pub is_definition: bool,
    pub is_at_module_scope: bool,
    pub shape: Shape,
    pub initializer: Initializer,
}

#[derive(Debug)]
pub enum Statement {
    Label(u32),
    Instruction(Instruction),
}

/// A kernel or a function.
#[derive(Debug)]
pub struct Routine {
    /// Its symbol in the code object.
    pub name: String,
    pub is_definition: bool,
    pub is_kernel: bool,
    pub outputs: usize,
    /// The outputs and then the inputs.
    pub arguments: Vec<(u32, Shape)>,
    pub body: Vec<Statement>,
    /// Each control directive's number, with its operands.
    pub controls: Vec<(u16, Vec<Operand>)>,
}

/// Directives are keyed by their offsets in the code section, which is how operands name them.
#[derive(Debug)]
pub struct Module {
    pub name: String,
    pub dialect: Dialect,
    /// Those of every scope, arguments included.
    pub variables: BTreeMap<u32, Variable>,
    pub routines: BTreeMap<u32, Routine>,
}

impl Module {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let sections = Sections::find(bytes)?;
        let mut entries = Vec::new();
        for entry in sections.code.entries()? {
            if !matches!(entry.kind()?, NONE | COMMENT | LOC | PRAGMA) {
                entries.push(entry);
            }
        }
        let Some((&header, mut rest)) = entries.split_first().filter(|(first, _)| first.kind() == Ok(MODULE)) else {
            return invalid("it does not start with a module directive");
        };
        let mut module = Self::with_header(&sections, header)?;
        let mut items = Vec::new();
        while let Some(&entry) = rest.split_off_first() {
            let has_inside = matches!(entry.kind()?, FUNCTION | INDIRECT_FUNCTION | KERNEL | SIGNATURE);
            let end = if has_inside { entry.u32(20)? } else { 0 };
            let (inside, after) = rest.split_at(rest.partition_point(|entry| entry.offset < end));
            rest = after;
            items.push((entry, inside));
        }
        // An operand may name a definition that comes later.
        let outer = items.iter().map(|(entry, _)| entry.offset).collect();
        for (entry, inside) in items {
            match entry.kind()? {
                EXTENSION | SIGNATURE => {}
                FBARRIER => module.add_fbarrier(&sections, entry, true)?,
                VARIABLE => _ = module.add_variable(&sections, entry, true)?,
                FUNCTION | INDIRECT_FUNCTION | KERNEL => module.add_routine(&sections, entry, inside, &outer)?,
                _ => return entry.invalid("an entry that cannot be at module scope"),
            }
        }
        Ok(module)
    }

    fn with_header(sections: &Sections, header: Entry) -> Result<Self> {
        if (header.u32(8)?, header.u32(12)?) != (1, 0) {
            return header.invalid("the HSAIL version is not 1.0");
        }
        let code = |at, meanings: &[Option<u32>], field| {
            header.known(meanings.get(usize::from(header.u8(at)?)).copied().flatten(), field)
        };
        let dialect = Dialect {
            profile: code(16, &[Some(0), Some(1)], "profile")?,
            machine_model: code(17, &[Some(0), Some(1)], "machine model")?,
            rounding: code(
                18,
                &[None, Some(Dialect::DEFAULT), Some(Dialect::NEAR), Some(Dialect::ZERO)],
                "rounding mode",
            )?,
        };
        Ok(Self { name: sections.name(header)?, dialect, variables: BTreeMap::new(), routines: BTreeMap::new() })
    }

    fn symbol(&self, sections: &Sections, directive: Entry, linkage_at: usize) -> Result<String> {
        let name = sections.name(directive)?;
        match directive.u8(linkage_at)? {
            LINKAGE_PROGRAM if name.starts_with('&') => Ok(name),
            LINKAGE_MODULE if self.name.starts_with('&') => Ok(format!("{}::{name}", self.name)),
            _ => directive.invalid("a wrong name or linkage"),
        }
    }

    fn add_variable(&mut self, sections: &Sections, entry: Entry, is_at_module_scope: bool) -> Result<Shape> {
        let (code, modifier) = (entry.u16(12)?, entry.u8(24)?);
        let element = entry.known(Type::decode(code & !Type::ARRAY).filter(|ty| ty.bits >= 8), "type")?;
        let segment = Segment::decode(entry.u8(14)?).filter(|&segment| match segment {
            Segment::None | Segment::Flat => false,
            Segment::Kernarg | Segment::Spill | Segment::Arg => !is_at_module_scope,
            _ => true,
        });
        let shape = Shape {
            element,
            length: (code & Type::ARRAY != 0).then_some(entry.u64(16)?),
            segment: entry.known(segment, "segment")?,
            align: entry.alignment(15)?.max(element.bytes()),
            constant: modifier & 2 != 0,
            allocation: entry.u8(26)?,
        };
        let initializer = sections.initializer(entry.u32(8)?)?;
        if shape.size() > MAX_VARIABLE_SIZE {
            return entry.invalid("a variable is larger than 4 GiB");
        } else if matches!(&initializer, Initializer::Bytes(bytes) if bytes.len() as u64 > shape.size()) {
            return entry.invalid("an initializer is larger than its variable");
        }
        let name = if is_at_module_scope { self.symbol(sections, entry, 25)? } else { sections.name(entry)? };
        let variable = Variable { name, is_definition: modifier & 1 != 0, is_at_module_scope, shape, initializer };
        self.variables.insert(entry.offset, variable);
        Ok(shape)
    }

    /// An fbarrier is a variable in the group segment.
    fn add_fbarrier(&mut self, sections: &Sections, entry: Entry, is_at_module_scope: bool) -> Result {
        let variable = Variable {
            name: if is_at_module_scope { self.symbol(sections, entry, 9)? } else { sections.name(entry)? },
            is_definition: entry.u8(8)? & 1 != 0,
            is_at_module_scope,
            shape: Shape {
                element: Type::U64,
                length: None,
                segment: Segment::Group,
                align: 8,
                constant: false,
                allocation: 0,
            },
            initializer: Initializer::Bytes(Vec::new()),
        };
        self.variables.insert(entry.offset, variable);
        Ok(())
    }

    fn add_routine(&mut self, sections: &Sections, head: Entry, inside: &[Entry], outer: &HashSet<u32>) -> Result {
        let mut routine = Routine {
            name: self.symbol(sections, head, 25)?,
            is_definition: head.u8(24)? & 1 != 0,
            is_kernel: head.kind()? == KERNEL,
            outputs: head.u16(8)?.into(),
            arguments: Vec::new(),
            body: Vec::new(),
            controls: Vec::new(),
        };
        let Some((arguments, body)) = inside.split_at_checked(routine.outputs + usize::from(head.u16(10)?)) else {
            return head.invalid("arguments are missing");
        };
        let segment = if routine.is_kernel { Segment::Kernarg } else { Segment::Arg };
        for &entry in arguments {
            let shape = self.add_variable(sections, entry, false)?;
            if entry.kind()? != VARIABLE || shape.segment != segment {
                return entry.invalid("not an argument");
            }
            routine.arguments.push((entry.offset, shape));
        }
        let is_visible =
            |offset: &u32| outer.contains(offset) || inside.binary_search_by_key(offset, |entry| entry.offset).is_ok();
        for &entry in body {
            match entry.kind()? {
                ARG_BLOCK_START | ARG_BLOCK_END => {}
                FBARRIER => self.add_fbarrier(sections, entry, false)?,
                CONTROL => routine.controls.push((entry.u16(4)?, sections.operands(entry, 8)?)),
                LABEL => routine.body.push(Statement::Label(entry.offset)),
                VARIABLE if entry.u8(14)? != Segment::Kernarg as u8 => _ = self.add_variable(sections, entry, false)?,
                FIRST_KIND..=LAST_KIND => {
                    let instruction = sections.instruction(entry)?;
                    if !instruction.operands.iter().flat_map(Operand::directives).all(is_visible) {
                        return entry.invalid("an operand names something that is not in scope");
                    }
                    routine.body.push(Statement::Instruction(instruction));
                }
                _ => return entry.invalid("an entry that cannot be in a code block"),
            }
        }
        self.routines.insert(head.offset, routine);
        Ok(())
    }
}

impl Operand {
    /// The directives that it names.
    pub fn directives(&self) -> &[u32] {
        match self {
            Self::Address { variable, .. } => variable.as_slice(),
            Self::Directives(offsets) => offsets,
            _ => &[],
        }
    }
}

impl Sections<'_> {
    fn initializer(&self, offset: u32) -> Result<Initializer> {
        let mut bytes = Vec::new();
        let parts = match (offset != 0).then(|| self.operands.entry(offset)).transpose()? {
            None => Vec::new(),
            Some(whole) if whole.kind()? == OPERAND_AGGREGATE => self.list(whole, 8)?.collect(),
            Some(_) => vec![offset],
        };
        for offset in parts {
            let part = self.operands.entry(offset)?;
            match part.kind()? {
                OPERAND_BYTES => bytes.extend(self.data(part, 8)?),
                OPERAND_ALIGN => bytes.resize(bytes.len().next_multiple_of(part.alignment(4)? as usize), 0),
                // Only arrays of those nest in an aggregate.
                OPERAND_IMAGE | OPERAND_SAMPLER | OPERAND_AGGREGATE => return Ok(Initializer::ImageOrSampler),
                _ => return part.invalid("an initializer is not a constant"),
            }
        }
        Ok(Initializer::Bytes(bytes))
    }
}
