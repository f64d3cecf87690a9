//! The text form.

use std::fmt::{self, Display, Formatter};

use crate::{Block, Cfg, Function, Op, Terminator, Type, Value};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Block {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "b{}", self.0)
    }
}

impl Function {
    fn operand(&self, value: Value) -> String {
        match (self[value].op, self[value].ty) {
            (Op::Const(bits), Type::Bool) => (bits != 0).to_string(),
            (Op::Const(bits), Type::B64) => format!("{bits:#x}L"),
            (Op::Const(bits), _) => format!("{bits:#x}"),
            (Op::Input(input), _) => format!("{input:?}"),
            _ => value.to_string(),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "wave {}", self.wave_size)?;
        for block in Cfg::new(self).order {
            let predecessors: Vec<_> = self[block].predecessors.iter().map(Block::to_string).collect();
            writeln!(f, "{block}: {}", predecessors.join(" "))?;
            for &value in &self[block].insts {
                let args: Vec<_> = self[value].args.iter().map(|&arg| self.operand(arg)).collect();
                writeln!(f, "  {value} = {:?} {}", self[value].op, args.join(", "))?;
            }
            match &self[block].terminator {
                Terminator::Jump(target) => writeln!(f, "  jump {target}"),
                Terminator::Branch(condition, [a, b]) => writeln!(f, "  branch {}, {a}, {b}", self.operand(*condition)),
                Terminator::Exit => writeln!(f, "  exit"),
                Terminator::Stop(stop, _) => writeln!(f, "  stop {stop:?}"),
            }?;
        }
        Ok(())
    }
}
