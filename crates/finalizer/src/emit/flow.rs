//! Branches, calls and barriers.

use super::PRIVATES;
use super::operands::{Lowering, Offer, wrong_operands};
use super::text::{Value, list};
use crate::brig::Segment;
use crate::program::Place;
use crate::{Result, fail};

impl Lowering<'_> {
    pub fn flow(&self) -> Offer {
        let only =
            |index| if let &[offset] = self.operand(index)?.directives() { Ok(offset) } else { wrong_operands() };
        match self.inst.name {
            "nop" => {}
            "ret" => self.terminate("ret void"),
            "br" => self.terminate(format_args!("br label %label{}", only(0)?)),
            "cbr" => self.branch_if(self.source(0)?, format_args!("label{}", only(1)?)),
            "sbr" => {
                self.switch(self.source(0)?, self.operand(1)?.directives().iter().map(|label| format!("label{label}")))?
            }
            "call" => self.call_function(only(1)?)?,
            "scall" => {
                let (callees, join) = (self.operand(3)?.directives(), self.fresh());
                self.switch(self.source(1)?, (0..callees.len()).map(|index| format!("case{join}.{index}")))?;
                for (index, &callee) in callees.iter().enumerate() {
                    self.label(format_args!("case{join}.{index}"));
                    self.call_function(callee)?;
                    self.terminate(format_args!("br label %b{join}"));
                }
                self.label(format_args!("b{join}"));
            }
            "barrier" => self.barrier("amdgcn.s.barrier", "workgroup"),
            "wavebarrier" => self.barrier("amdgcn.wave.barrier", "wavefront"),
            "debugtrap" => self.perform("debugtrap", &[]),
            _ => return Ok(None),
        }
        Ok(Some(()))
    }

    /// An index out of range, for which HSAIL defines nothing, goes to the first block.
    fn switch(&self, index: Value, mut blocks: impl Iterator<Item = String>) -> Result {
        let Some(first) = blocks.next() else { return wrong_operands() };
        let cases: String =
            (1..).zip(blocks).map(|(case, block)| format!(" {} {case}, label %{block}", index.kind)).collect();
        self.terminate(format_args!("switch {index}, label %{first} [{cases}]"));
        Ok(())
    }

    pub fn barrier(&self, intrinsic: &str, scope: &str) {
        self.line(format_args!("fence syncscope(\"{scope}\") release"));
        self.perform(intrinsic, &[]);
        self.line(format_args!("fence syncscope(\"{scope}\") acquire"));
    }

    fn call_function(&self, offset: u32) -> Result {
        let (program, module) = (self.function.context.program, self.function.module);
        let Some(declaration) = program.routine(Place { module, offset }).filter(|it| !it.is_kernel) else {
            return wrong_operands();
        };
        let (name, place) = (&declaration.name, program.symbols[&declaration.name]);
        if program.routine(place).is_none_or(|callee| !callee.is_definition) {
            return fail(format_args!("{name} is not defined"));
        }
        let (outputs, inputs) = (self.operand(0)?.directives(), self.operand(2)?.directives());
        if outputs.len() != declaration.outputs || outputs.len() + inputs.len() != declaration.arguments.len() {
            return fail(format_args!("the arguments are not those of {name}"));
        }
        let mut arguments = vec![PRIVATES.to_owned()];
        for (&offset, (_, formal)) in outputs.iter().chain(inputs).zip(&declaration.arguments) {
            if program.variable(Place { module, offset }).is_none_or(|actual| actual.shape.size() < formal.size()) {
                return fail(format_args!("an argument is too small for {name}"));
            }
            arguments.push(self.variable(offset, Segment::Arg)?.to_string());
        }
        self.function.callees.borrow_mut().insert(place);
        self.line(format_args!("call void @\"{name}\"({})", list(arguments)));
        Ok(())
    }
}
