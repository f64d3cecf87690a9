//! A plan as text, for reading beside the generated code.

use std::fmt::{self, Display, Formatter};

use super::Plan;
use super::class::Class;
use super::homes::Home;

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.geometry)?;
        for &block in &self.cfg.order {
            writeln!(f, "{block}: strip {}", self.strips.of(block))?;
            for &value in self.function[block].insts.iter().filter(|&&value| self.homes[value] != Home::Unused) {
                let args: Vec<_> = self.function[value].args.iter().map(|&arg| self.function.operand(arg)).collect();
                let class = match &self.classes[value] {
                    Class::Shaped(offsets) => format!("Shaped({}, {}, ..)", offsets[1], offsets[2]),
                    class if self.guesses.accesses.contains(&value) => format!("{class:?}, guessed"),
                    class => format!("{class:?}"),
                };
                writeln!(
                    f,
                    "  {value} = {:?} {} | {class} {:?}",
                    self.function[value].op,
                    args.join(", "),
                    self.homes[value]
                )?;
            }
            writeln!(f, "  {:?}", self.function[block].terminator)?;
        }
        Ok(())
    }
}
