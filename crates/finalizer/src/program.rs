//! Modules, and the symbols that they share.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use wavelift_isa::{FeatureSetting, TargetId};
use wavelift_llvm_client::Helper;
use wavelift_llvm_client::protocol::Request;

use crate::brig::{Module, Routine, Variable};
use crate::{Controls, Error, Result, emit, fail, link};

/// The last pass finds the inputs that a kernel does without.
const PASSES: &str = "default<O1>,amdgpu-attributor";

/// What the modules of a program must agree on, in the numbers of the HSA API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// The `hsa_machine_model_t`.
    pub machine_model: u32,
    /// The `hsa_profile_t`.
    pub profile: u32,
    /// The `hsa_default_float_rounding_mode_t`.
    pub rounding: u32,
}

impl Dialect {
    const LARGE: u32 = 1;
    pub(crate) const DEFAULT: u32 = 0;
    pub(crate) const ZERO: u32 = 1;
    pub(crate) const NEAR: u32 = 2;
}

/// A directive of one of a program's modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place {
    pub module: usize,
    pub offset: u32,
}

/// An HSAIL program. It keeps a copy of each module.
#[derive(Debug)]
pub struct Program {
    dialect: Dialect,
    pub(crate) modules: Vec<Module>,
    files: HashSet<Vec<u8>>,
    /// Each symbol's definition, or else its first declaration.
    pub(crate) symbols: BTreeMap<String, Place>,
}

impl Program {
    /// A program with no modules.
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, modules: Vec::new(), files: HashSet::new(), symbols: BTreeMap::new() }
    }

    /// What it was created with.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Adds a BRIG module. A refusal leaves the program as it was.
    pub fn add_module(&mut self, bytes: &[u8]) -> Result {
        let module = Module::read(bytes)?;
        let (ours, theirs) = (self.dialect, module.dialect);
        if self.files.contains(bytes) {
            return Err(Error::AlreadyIncluded(module.name));
        } else if theirs.machine_model != ours.machine_model {
            return Err(Error::IncompatibleModule("machine model"));
        } else if theirs.profile != ours.profile {
            return Err(Error::IncompatibleModule("profile"));
        } else if theirs.rounding != Dialect::DEFAULT && theirs.rounding != ours.rounding {
            return Err(Error::IncompatibleModule("default rounding mode"));
        }
        self.modules.push(module);
        let symbols = self.symbols_of(self.modules.len() - 1).inspect_err(|_| drop(self.modules.pop()))?;
        self.symbols.extend(symbols);
        self.files.insert(bytes.to_vec());
        Ok(())
    }

    /// What a new module changes in the symbol table.
    fn symbols_of(&self, index: usize) -> Result<BTreeMap<String, Place>> {
        let module = &self.modules[index];
        let variables = module.variables.iter().filter(|(_, variable)| variable.is_at_module_scope);
        let variables = variables.map(|(offset, variable)| (offset, &variable.name));
        let mut changes = BTreeMap::new();
        for (&offset, name) in variables.chain(module.routines.iter().map(|(offset, routine)| (offset, &routine.name)))
        {
            let new = Place { module: index, offset };
            let old = *changes.get(name).or(self.symbols.get(name)).unwrap_or(&new);
            let problem = match (self.is_definition(old), self.is_definition(new)) {
                (true, true) if old != new => "is defined twice",
                _ if !self.agree(old, new) => "has declarations that differ",
                (_, defines) => {
                    changes.insert(name.clone(), if defines { new } else { old });
                    continue;
                }
            };
            let first = &self.modules[old.module].name;
            return Err(Error::SymbolMismatch(format!("{name} {problem}, in {first} and in {}", module.name)));
        }
        Ok(changes)
    }

    fn is_definition(&self, place: Place) -> bool {
        self.variable(place).is_some_and(|it| it.is_definition)
            || self.routine(place).is_some_and(|it| it.is_definition)
    }

    fn agree(&self, first: Place, second: Place) -> bool {
        if let (Some(first), Some(second)) = (self.variable(first), self.variable(second)) {
            return first.shape.matches(&second.shape);
        }
        let signature = |place| {
            let routine = self.routine(place)?;
            let shapes = routine.arguments.iter().map(|(_, shape)| (shape.element, shape.length, shape.align));
            Some((routine.is_kernel, routine.outputs, shapes.collect::<Vec<_>>()))
        };
        signature(first) == signature(second)
    }

    pub(crate) fn variable(&self, place: Place) -> Option<&Variable> {
        self.modules[place.module].variables.get(&place.offset)
    }

    pub(crate) fn routine(&self, place: Place) -> Option<&Routine> {
        self.modules[place.module].routines.get(&place.offset)
    }

    /// Compiles the kernels into a code object for `isa`. `helper` is the path of `wavelift-llvm`.
    pub fn finalize(&self, isa: TargetId, controls: &Controls, helper: &Path) -> Result<Vec<u8>> {
        if self.dialect.machine_model != Dialect::LARGE {
            return fail("the small machine model is not supported");
        }
        controls.check_possible()?;
        let features = [("sramecc", isa.sramecc), ("xnack", isa.xnack)].map(|(name, setting)| match setting {
            FeatureSetting::On => format!("+{name},"),
            FeatureSetting::Off => format!("-{name},"),
            FeatureSetting::Any => String::new(),
        });
        let request = Request {
            text: emit::program(self, isa.target, controls)?,
            passes: PASSES.into(),
            triple: "amdgcn-amd-amdhsa".into(),
            cpu: isa.target.name().into(),
            features: features.concat(),
        };
        let running = Helper::start(helper).or_else(|error| fail(format_args!("cannot start {helper:?}: {error}")))?;
        link::link(&running.compile(&request).or_else(fail)?)
    }
}
