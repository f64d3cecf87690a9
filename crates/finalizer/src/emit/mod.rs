//! Writes a program as LLVM IR for the AMDGPU back end.

mod atomic;
mod convert;
mod dispatch;
mod fbarrier;
mod float;
mod flow;
mod integer;
mod memory;
mod operands;
mod packed;
mod text;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use operands::Lowering;
use text::{Text, list};
use wavelift_isa::Target;

use crate::brig::{Initializer, Routine, Segment, Statement, Variable};
use crate::program::Place;
use crate::{Controls, Dialect, Program, Result, fail};

/// The helper completes the layout. Kernels have no hidden arguments.
const PREAMBLE: &str = r#"target datalayout = "A5-G1"
attributes #0 = { convergent nounwind null_pointer_is_valid "amdgpu-implicitarg-num-bytes"="0" }
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
"#;
/// Each function gets the address of its work-item's module-scope private variables.
const PRIVATES: &str = "ptr addrspace(5) %privates";
const KERNARG_GRANULE: u64 = 16;

/// What all the routines of a program share.
struct Context<'a> {
    program: &'a Program,
    target: Target,
    /// The offsets of the module-scope private variables, and their total size and alignment.
    privates: BTreeMap<Place, u64>,
    private_block: (u64, u64),
    /// The variables that need an LLVM global.
    globals: RefCell<BTreeSet<Place>>,
}

/// A routine while it is written. Registers and local variables are in memory, out of which LLVM takes them.
struct Function<'a> {
    context: &'a Context<'a>,
    module: usize,
    text: Text,
    registers: RefCell<BTreeSet<(u32, u16)>>,
    locals: RefCell<BTreeMap<u32, &'a Variable>>,
    callees: RefCell<BTreeSet<Place>>,
}

/// The kernels, the functions that they reach, and the variables.
pub(crate) fn program(program: &Program, target: Target, controls: &Controls) -> Result<String> {
    let mut context =
        Context { program, target, privates: BTreeMap::new(), private_block: (0, 1), globals: RefCell::default() };
    let mut kernels = Vec::new();
    for &place in program.symbols.values() {
        kernels.extend(program.routine(place).filter(|it| it.is_kernel && it.is_definition).map(|_| place));
        let Some(Variable { shape, .. }) = program.variable(place).filter(|it| it.is_definition) else { continue };
        if shape.segment == Segment::Private {
            let offset = context.private_block.0.next_multiple_of(shape.align);
            context.privates.insert(place, offset);
            context.private_block = (offset + shape.size(), context.private_block.1.max(shape.align));
        } else {
            context.globals.get_mut().insert(place);
        }
    }
    let (mut output, mut calls) = (PREAMBLE.to_owned(), BTreeMap::new());
    for kernel in kernels {
        let (mut pending, mut seen, mut reached) = (vec![kernel], BTreeSet::new(), Vec::new());
        while let Some(place) = pending.pop() {
            let Some(routine) = program.routine(place).filter(|_| seen.insert(place)) else { continue };
            let callees = match calls.remove(&place) {
                Some(callees) => callees,
                None => context.routine(place.module, routine, &mut output)?,
            };
            pending.extend(&*calls.entry(place).or_insert(callees));
            reached.push(routine);
        }
        controls.check(&reached, target.default_wave_size().lanes())?;
    }
    for place in context.globals.take() {
        program.variable(place).map_or(Ok(()), |variable| global(place, variable, &mut output))?;
    }
    Ok(output)
}

fn global_name(place: Place, variable: &Variable) -> String {
    if variable.is_at_module_scope {
        format!("@\"{}\"", variable.name)
    } else {
        format!("@v{}.{}", place.module, place.offset)
    }
}

fn global(place: Place, variable: &Variable, output: &mut String) -> Result {
    let shape = variable.shape;
    let Initializer::Bytes(bytes) = &variable.initializer else {
        return fail(format_args!(
            "{} is initialized with an image or a sampler, which is not supported",
            variable.name
        ));
    };
    let contents = match shape.segment {
        _ if !variable.is_definition => format!("[{} x i8]", shape.size()),
        Segment::Group => format!("[{} x i8] poison", shape.size()),
        _ if bytes.is_empty() => format!("[{} x i8] zeroinitializer", shape.size()),
        _ => {
            let (given, rest) = (bytes.len(), shape.size() - bytes.len() as u64);
            let escaped: String = bytes.iter().map(|byte| format!("\\{byte:02x}")).collect();
            format!(
                "{{[{given} x i8], [{rest} x i8]}} {{[{given} x i8] c\"{escaped}\", [{rest} x i8] zeroinitializer}}"
            )
        }
    };
    let is_shown = variable.is_at_module_scope && shape.segment != Segment::Group;
    let (linkage, kind) = match shape.segment {
        _ if !variable.is_definition => ("external", "global"),
        _ if !is_shown => ("internal", "global"),
        // The host may write to it between dispatches.
        Segment::Readonly => ("protected", "externally_initialized constant"),
        _ => ("protected", "externally_initialized global"),
    };
    let (name, space, align) = (global_name(place, variable), shape.segment.space(), shape.align);
    _ = writeln!(output, "{name} = {linkage} addrspace({space}) {kind} {contents}, align {align}");
    Ok(())
}

impl<'a> Context<'a> {
    /// Writes a routine, and returns those that it calls.
    fn routine(&'a self, module: usize, routine: &Routine, output: &mut String) -> Result<BTreeSet<Place>> {
        let (text, registers, locals, callees) = Default::default();
        let function = Function { context: self, module, text, registers, locals, callees };
        for statement in &routine.body {
            match statement {
                Statement::Label(offset) => function.text.label(format_args!("label{offset}")),
                Statement::Instruction(inst) => Lowering { function: &function, inst }.lower().or_else(|error| {
                    fail(format_args!("{inst} in {} (at {:#x} in hsa_code): {error}", routine.name, inst.offset))
                })?,
            }
        }
        let mut locals = function.locals.take();
        routine.arguments.iter().for_each(|(offset, _)| _ = locals.remove(offset));
        _ = writeln!(output, "define {} #0 {{", head(routine));
        let mut allocate = |name: &str, (size, align): (u64, u64)| {
            _ = writeln!(output, "  %{name} = alloca [{size} x i8], align {align}, addrspace(5)");
        };
        if routine.is_kernel {
            allocate("privates", self.private_block);
        }
        locals.iter().for_each(|(offset, it)| allocate(&format!("v{offset}"), (it.shape.size(), it.shape.align)));
        // A register that is read before it is written must still have one value, which LLVM's `undef` has not.
        for (bits, number) in function.registers.take() {
            _ = writeln!(output, "  %r{bits}.{number} = alloca i{bits}, addrspace(5)");
            _ = writeln!(output, "  store i{bits} 0, ptr addrspace(5) %r{bits}.{number}");
        }
        _ = writeln!(output, "{}  ret void\n}}", function.text.lines.take());
        Ok(function.callees.take())
    }

    /// Whether the default rounding is toward zero. No module's own default differs from the program's.
    fn rounds_to_zero(&self) -> bool {
        self.program.dialect().rounding == Dialect::ZERO
    }
}

/// Arguments, outputs too, are passed by their addresses.
fn head(routine: &Routine) -> String {
    if !routine.is_kernel {
        let arguments = routine.arguments.iter().map(|(offset, _)| format!("ptr addrspace(5) %v{offset}"));
        return format!(
            "internal void @\"{}\"({})",
            routine.name,
            list([PRIVATES.to_owned()].into_iter().chain(arguments))
        );
    }
    let kernarg = |size, align| format!("ptr addrspace(4) byref([{size} x i8]) align {align}");
    let (mut end, mut arguments) = (0u64, Vec::new());
    for (offset, shape) in &routine.arguments {
        end = end.next_multiple_of(shape.align) + shape.size();
        arguments.push(format!("{} %v{offset}", kernarg(shape.size(), shape.align)));
    }
    let padding = end.next_multiple_of(KERNARG_GRANULE) - end;
    arguments.extend((padding != 0).then(|| kernarg(padding, 1) + " %padding"));
    format!("protected amdgpu_kernel void @\"{}\"({})", routine.name, list(arguments))
}

impl Lowering<'_> {
    /// Each group of instructions passes on the names that it does not know.
    fn lower(&self) -> Result {
        let groups = [Self::flow, Self::fbarrier, Self::memory, Self::atomic, Self::dispatch, Self::packed, Self::bits];
        groups.iter().find_map(|group| group(self).transpose()).unwrap_or_else(|| self.arithmetic())
    }
}
